// The filters of 8-bit images. They treat each channel by itself, so that a row is just bytes, whose neighbours are a
// pixel apart. A work-item makes BYTES bytes in each of ROWS rows, which share most of what they read.

// OF_RUN(uchar) is the vector of BYTES of them, and so on. Short runs are for phones, whose programs must be short too.
#if BYTES == 8
#define OF_RUN(name) name##8
#define SATURATED convert_uchar8_sat
#define ROTATED s12345670
#define LAST s7
#define UNROLLED_ON_DESKTOPS UNROLL
#define ROLLED_ON_PHONES
#define CALLED_ON_DESKTOPS static __attribute__((noinline))
#else
#define OF_RUN(name) name##4
#define SATURATED convert_uchar4_sat
#define ROTATED s1230
#define LAST s3
#define UNROLLED_ON_DESKTOPS NO_UNROLL
#define ROLLED_ON_PHONES NO_UNROLL
#define CALLED_ON_DESKTOPS INLINE
#endif
typedef OF_RUN(uchar) bytes;
typedef OF_RUN(char) counts;
typedef OF_RUN(float) floats;

// An image's size is its height, width, channels and pitch, and outside is its border and that border's colour. They
// are no struct, which Adreno's compiler would put in private memory.

// beyond is run_at for bytes that are not all inside the image. There, the first is at least a margin before the row.
// Inlined in unrolled loops, it makes a program take several times as long to build. But on Adreno a call needs private
// memory.
CALLED_ON_DESKTOPS bytes beyond(global const uchar *image, int4 size, int2 outside, int row, int first, int margin) {
    bytes levels = (bytes)(0);
    int pixel = first + margin * size.z, channel = peel(&pixel, size.z);
    ROLLED_ON_PHONES for (int i = 0; i < BYTES; i++) {
        int x = source(outside.x, pixel - margin, size.y);
        levels = levels.ROTATED;
        levels.LAST = row < 0 || x < 0 ? outside.y >> 8 * channel : image[row * size.w + x * size.z + channel];
        if (++channel == size.z)
            channel = 0, pixel++;
    }
    return levels;
}

// run_at returns the bytes that lie some pixels to the side of those at a place. The row is one that source has found.
INLINE bytes run_at(global const uchar *image, int4 size, int2 outside, int row, int at, int side) {
    at += side * size.z;
    if (row >= 0 && at >= 0 && at + BYTES <= size.y * size.z)
        return OF_RUN(vload)(0, image + (row * size.w + at));
    return beyond(image, size, outside, row, at, (int)abs(side));
}

INLINE bytes middle(bytes a, bytes b, bytes c) { return max(min(a, b), min(max(a, b), c)); }

// For a convolution, details are the number of kernels and whether to drop the sign. The numbers are the offset, then
// for each kernel whether it is separate, and its column and row or else all its weights. For a threshold, details are
// the level, then what is kept and set, a byte each, above the level and for the rest.
kernel void filter(int items, int4 size, int4 window, int4 details, INPUT(float, numbers), INPUT(uchar, x),
                   OUTPUT(uchar, y), int y_pitch) {
    if (get_global_id(0) >= (uint)items)
        return;
    int length = size.y * size.z, in_row = (length + BYTES - 1) / BYTES, height = window.x, width = window.y;
    // The items at the left and right edges take much longer, and so come last, where they hold up no others.
    int left = (width / 2 * size.z + BYTES - 1) / BYTES, edges = min(2 * left + 1, in_row), inner = in_row - edges;
    int id = get_global_id(0), all_inner = (size.x + ROWS - 1) / ROWS * inner, among = id < all_inner ? inner : edges;
    int top = id < all_inner ? id : id - all_inner, column = peel(&top, among);
    int at = BYTES * (column + (id < all_inner ? left : column < left ? 0 : inner));
    top *= ROWS;
#define ROW(j) source(window.z, top + (j) - height / 2, size.x)
#define READ(row, i) run_at(x + x_at, size, window.zw, row, at, (i) - width / 2)
#define EACH_ROW UNROLL for (int r = 0; r < ROWS; r++)
#define EACH_ROW_OVER(j) EACH_ROW if ((uint)(j - r) < (uint)height)
// A loop that holds another reaches only the ends of the results, so that they stay in registers if it is not unrolled.
#define MOVE_UP UNROLL for (int next = 1; next < ROWS; next++) results[next - 1] = results[next]
    bytes results[ROWS];
    EACH_ROW results[r] = (bytes)(0);

#if defined(CONVOLVE)
    global const float *weights = numbers + numbers_at + 1;
    for (int k = 0; k < details.x; k++) {
        bool separate = *weights++ != 0.0f;
        floats sums[ROWS];
        EACH_ROW sums[r] = numbers[numbers_at];
        for (int j = 0; j < height + ROWS - 1; j++) {
            int row = ROW(j);
            floats across = 0.0f;
            for (int i = 0; i < width; i++) {
                floats levels = OF_RUN(convert_float)(READ(row, i));
                if (separate)
                    across += weights[height + i] * levels;
                else
                    EACH_ROW_OVER(j) sums[r] += weights[(j - r) * width + i] * levels;
            }
            if (separate)
                EACH_ROW_OVER(j) sums[r] += weights[j - r] * across;
        }
        EACH_ROW results[r] = add_sat(results[r], SATURATED((details.y ? fabs(sums[r]) : sums[r]) + 0.5f));
        weights += separate ? height + width : height * width;
    }
#elif defined(EXTREME)
    // The greatest level is the least of their complements.
    bytes flip = (bytes)((uchar)details.x);
    EACH_ROW results[r] = (bytes)(255);
    for (int j = 0; j < height + ROWS - 1; j++) {
        int row = ROW(j);
        bytes across = (bytes)(255);
        for (int i = 0; i < width; i++)
            across = min(across, READ(row, i) ^ flip);
        EACH_ROW_OVER(j) results[r] = min(results[r], across);
    }
    EACH_ROW results[r] ^= flip;
#elif defined(MEDIAN_OF_NINE)
    // With each row sorted, it is the median of their greatest low, their median middle and their least high.
    bytes none = (bytes)(0), low0 = none, mid0 = none, high0 = none, low1 = none, mid1 = none, high1 = none;
    UNROLLED_ON_DESKTOPS for (int j = 0; j < ROWS + 2; j++) {
        int row = ROW(j);
        bytes a = none, b = none, c = none;
        UNROLLED_ON_DESKTOPS for (int i = 0; i < 3; i++)
            a = b, b = c, c = READ(row, i);

        bytes low = min(min(a, b), c), mid = middle(a, b, c), high = max(max(a, b), c);
        MOVE_UP;
        results[ROWS - 1] = middle(max(max(low0, low1), low), middle(mid0, mid1, mid), min(min(high0, high1), high));
        low0 = low1, mid0 = mid1, high0 = high1;
        low1 = low, mid1 = mid, high1 = high;
    }
#elif defined(MEDIAN)
    // From the highest, each bit is set if more than half of the levels reach the result with it. A true test is -1.
    for (uchar bit = 128; bit != 0; bit >>= 1) {
        counts lacking[ROWS];
        EACH_ROW lacking[r] = (counts)((char)(height * width / 2));
        for (int j = 0; j < height + ROWS - 1; j++)
            for (int i = 0, row = ROW(j); i < width; i++) {
                bytes levels = READ(row, i);
                EACH_ROW_OVER(j) lacking[r] += levels >= (results[r] | (bytes)(bit));
            }
        EACH_ROW results[r] |= OF_RUN(as_uchar)(lacking[r] < (counts)(0)) & (bytes)(bit);
    }
#else
    UNROLLED_ON_DESKTOPS for (int r = 0; r < ROWS; r++) {
        bytes levels = READ(ROW(r), 0);
        bytes above = (levels & (bytes)((uchar)details.y)) | (bytes)((uchar)(details.y >> 8));
        bytes rest = (levels & (bytes)((uchar)details.z)) | (bytes)((uchar)(details.z >> 8));
        MOVE_UP;
        results[ROWS - 1] = select(rest, above, levels > (bytes)((uchar)details.x));
    }
#endif

    UNROLLED_ON_DESKTOPS for (int r = 0; r < ROWS; r++) {
        if (top + r >= size.x)
            return;
        bytes levels = results[0];
        MOVE_UP;
        global uchar *to = y + (y_at + (top + r) * y_pitch + at);
        if (at + BYTES <= length) {
            OF_RUN(vstore)(levels, 0, to);
        } else {
            for (int i = 0; i < length - at; i++, levels = levels.ROTATED)
                to[i] = levels.s0;
        }
    }
}
