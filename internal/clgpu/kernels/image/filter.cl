// The filters of 8-bit images. They treat each channel by itself, so that a row is just bytes, whose neighbours are a
// pixel apart. A work-item makes eight bytes in each of ROWS rows, which share most of what they read.

#define ROWS 4

typedef struct {
    global const uchar *bytes;
    int height, width, channels, pitch, border, colour;
} Picture;

// beyond is eight for bytes that are not all inside the image. There, the first is at least a margin before the row.
// It is not inlined, since that makes a program take several times as long to build.
static __attribute__((noinline)) uchar8 beyond(Picture p, int row, int first, int margin) {
    uchar8 levels = (uchar8)(0);
    int at = first + margin * p.channels, pixel = at / p.channels, channel = at - pixel * p.channels;
    for (int i = 0; i < 8; i++) {
        int x = source(p.border, pixel - margin, p.width);
        levels = levels.s12345670;
        levels.s7 = row < 0 || x < 0 ? p.colour >> 8 * channel : p.bytes[row * p.pitch + x * p.channels + channel];
        if (++channel == p.channels)
            channel = 0, pixel++;
    }
    return levels;
}

// eight returns the bytes that lie some pixels to the side of those at a place. The row is one that source has found.
INLINE uchar8 eight(const Picture *p, int row, int at, int side) {
    at += side * p->channels;
    if (row >= 0 && at >= 0 && at + 8 <= p->width * p->channels)
        return vload8(0, p->bytes + (row * p->pitch + at));
    return beyond(*p, row, at, (int)abs(side));
}

INLINE uchar8 middle(uchar8 a, uchar8 b, uchar8 c) { return max(min(a, b), min(max(a, b), c)); }

// For a convolution, details are the number of kernels and whether to drop the sign. The numbers are the offset, then
// for each kernel whether it is separate, and its column and row or else all its weights. For a threshold, details are
// the level, then what is kept and set, a byte each, above the level and for the rest.
kernel void filter(int items, int4 size, int4 window, int4 details, INPUT(float, numbers), INPUT(uchar, x),
                   OUTPUT(uchar, y), int y_pitch) {
    if (get_global_id(0) >= (uint)items)
        return;
    Picture p = {x + x_at, size.x, size.y, size.z, size.w, window.z, window.w};
    int length = p.width * p.channels, in_row = (length + 7) / 8, height = window.x, width = window.y;
    // The items at the left and right edges take much longer, and so come last, where they hold up no others.
    int left = (width / 2 * p.channels + 7) / 8, edges = min(2 * left + 1, in_row), inner = in_row - edges;
    int id = get_global_id(0), all_inner = items / in_row * inner, among = id < all_inner ? inner : edges;
    int rank = id < all_inner ? id : id - all_inner, top = rank / among, column = rank - top * among;
    int at = 8 * (column + (id < all_inner ? left : column < left ? 0 : inner));
    top *= ROWS;
#define ROW(j) source(p.border, top + (j) - height / 2, p.height)
#define READ(row, i) eight(&p, row, at, (i) - width / 2)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define EACH_ROW_OVER(j) EACH_ROW if ((uint)(j - r) < (uint)height)
    uchar8 results[ROWS];

#if defined(CONVOLVE)
    EACH_ROW results[r] = (uchar8)(0);
    global const float *weights = numbers + numbers_at + 1;
    for (int k = 0; k < details.x; k++) {
        bool separate = *weights++ != 0.0f;
        float8 sums[ROWS];
        EACH_ROW sums[r] = numbers[numbers_at];
        for (int j = 0; j < height + ROWS - 1; j++) {
            int row = ROW(j);
            float8 across = 0.0f;
            for (int i = 0; i < width; i++) {
                float8 levels = convert_float8(READ(row, i));
                if (separate)
                    across += weights[height + i] * levels;
                else
                    EACH_ROW_OVER(j) sums[r] += weights[(j - r) * width + i] * levels;
            }
            if (separate)
                EACH_ROW_OVER(j) sums[r] += weights[j - r] * across;
        }
        EACH_ROW results[r] = add_sat(results[r], convert_uchar8_sat((details.y ? fabs(sums[r]) : sums[r]) + 0.5f));
        weights += separate ? height + width : height * width;
    }
#elif defined(EXTREME)
    // The greatest level is the least of their complements.
    uchar8 flip = (uchar8)((uchar)details.x);
    EACH_ROW results[r] = (uchar8)(255);
    for (int j = 0; j < height + ROWS - 1; j++) {
        int row = ROW(j);
        uchar8 across = (uchar8)(255);
        for (int i = 0; i < width; i++)
            across = min(across, READ(row, i) ^ flip);
        EACH_ROW_OVER(j) results[r] = min(results[r], across);
    }
    EACH_ROW results[r] ^= flip;
#elif defined(MEDIAN_OF_NINE)
    // With each row sorted, it is the median of their greatest low, their median middle and their least high.
    uchar8 low[ROWS + 2], mid[ROWS + 2], high[ROWS + 2];
    UNROLL for (int j = 0; j < ROWS + 2; j++) {
        int row = ROW(j);
        uchar8 a = READ(row, 0), b = READ(row, 1), c = READ(row, 2);
        low[j] = min(min(a, b), c), mid[j] = middle(a, b, c), high[j] = max(max(a, b), c);
    }
    EACH_ROW results[r] = middle(max(max(low[r], low[r + 1]), low[r + 2]), middle(mid[r], mid[r + 1], mid[r + 2]),
                                 min(min(high[r], high[r + 1]), high[r + 2]));
#elif defined(MEDIAN)
    // From the highest, each bit is set if more than half of the levels reach the result with it. A true test is -1.
    EACH_ROW results[r] = (uchar8)(0);
    for (uchar bit = 128; bit != 0; bit >>= 1) {
        char8 lacking[ROWS];
        EACH_ROW lacking[r] = (char8)((char)(height * width / 2));
        for (int j = 0; j < height + ROWS - 1; j++)
            for (int i = 0, row = ROW(j); i < width; i++) {
                uchar8 levels = READ(row, i);
                EACH_ROW_OVER(j) lacking[r] += levels >= (results[r] | (uchar8)(bit));
            }
        EACH_ROW results[r] |= as_uchar8(lacking[r] < (char8)(0)) & (uchar8)(bit);
    }
#else
    EACH_ROW {
        uchar8 levels = READ(ROW(r), 0);
        uchar8 above = (levels & (uchar8)((uchar)details.y)) | (uchar8)((uchar)(details.y >> 8));
        uchar8 rest = (levels & (uchar8)((uchar)details.z)) | (uchar8)((uchar)(details.z >> 8));
        results[r] = select(rest, above, levels > (uchar8)((uchar)details.x));
    }
#endif

    EACH_ROW if (top + r < p.height) {
        global uchar *to = y + (y_at + (top + r) * y_pitch + at);
        if (at + 8 <= length) {
            vstore8(results[r], 0, to);
        } else {
            uchar levels[8];
            vstore8(results[r], 0, levels);
            for (int i = 0; i < length - at; i++)
                to[i] = levels[i];
        }
    }
}
