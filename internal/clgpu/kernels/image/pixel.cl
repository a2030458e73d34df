// What is done to 8-bit images a pixel at a time, in one pass: luma and chroma become colours, the image is resized or
// warped, its channels are mixed, and its levels become the elements of a tensor. Any of those may be left out.

// Where each part of the table of numbers starts.
#define DECODING 0 // the luma of black, then for each of luma and the two chromas its weight in each channel
#define OUTSIDE 13 // the colour of bars or of a border
#define COLOUR_MATRIX 17   // for each channel its weight in each new one, then what is added to those
#define NORMALISATION 37   // the same, to make elements; then the least and the greatest of those

#define WEIGHT_BITS 22
#define WARP_BITS 10

typedef struct {
    global const uchar *bytes, *first, *second;
    int channels, pitch;
    int4 chroma, sampling; // the first has the pitch of each chroma, and the bytes from one of its pixels to the next
    global const float *numbers;
} Picture;

INLINE int4 rounded(float4 levels) { return convert_int4(clamp(levels + 0.5f, (float4)(0.0f), (float4)(255.0f))); }

INLINE int4 colour_at(const Picture *p, int x, int y) {
    global const uchar *at = p->bytes + (y * p->pitch + x * p->channels);
#ifdef DECODE
    global const float *w = p->numbers + DECODING;
    int2 c = ((int2)(x, y) + p->sampling.zw) >> p->sampling.xy;
    float first = p->first[c.y * p->chroma.x + c.x * p->chroma.z];
    float second = p->second[c.y * p->chroma.y + c.x * p->chroma.z];
    int4 colour = rounded(max(*at - w[0], 0.0f) * vload4(0, w + 1) + (first - 128.0f) * vload4(1, w + 1) +
                          (second - 128.0f) * vload4(2, w + 1));
    return (int4)(colour.xyz, 255);
#else
    if (p->channels == 4)
        return convert_int4(vload4(0, at));
    return (int4)(at[0], p->channels > 1 ? at[1] : 0, p->channels > 2 ? at[2] : 0, 0);
#endif
}

INLINE int4 whole_level(int4 sum) {
    return clamp((sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS, (int4)(0), (int4)(255));
}

INLINE float4 mixed(float4 v, global const float *m) {
    return v.x * vload4(0, m) + v.y * vload4(1, m) + v.z * vload4(2, m) + v.w * vload4(3, m) + vload4(4, m);
}

// For a resize, place is the part of the result that is not bars, and details are the taps across and down, whether
// the first axis is rounded, and whether that is down. Each output has in its table a first tap, then the weights.
// For a warp, place starts with the input's width and height, details with the border and whether to blend, and the
// tables hold the terms. The size is the result's width and channels, then the input's channels and pitch.
kernel void pixel(int items, int4 size, int4 place, int4 details, int alpha, INPUT(float, numbers), INPUT(int, columns),
                  INPUT(int, rows), INPUT(uchar, x), INPUT(uchar, first), INPUT(uchar, second), int4 chroma,
                  int4 sampling, OUTPUT(Y, y), int4 y_strides) {
    if (get_global_id(0) >= (uint)items)
        return;
    numbers += numbers_at;
    Picture p = {x + x_at, first + first_at, second + second_at, size.z, size.w, chroma, sampling, numbers};
    int row = get_global_id(0) / size.x, column = get_global_id(0) - row * size.x;
    int4 colour = convert_int4(vload4(0, numbers + OUTSIDE));

#if defined(RESIZE)
    if ((uint)(column - place.x) < (uint)place.z && (uint)(row - place.y) < (uint)place.w) {
        global const int *across = columns + (columns_at + (column - place.x) * (details.x + 1));
        global const int *down = rows + (rows_at + (row - place.y) * (details.y + 1));
        global const int *inner = details.w ? down : across, *outer = details.w ? across : down;
        int2 taps = details.w ? details.yx : details.xy;
        int4 total = 0;
        for (int j = 0; j < taps.y; j++) {
            int4 sum = 0;
            for (int i = 0; i < taps.x; i++)
                sum += inner[1 + i] * colour_at(&p, across[0] + (details.w ? j : i), down[0] + (details.w ? i : j));
            // Unrounded, seven places of the first sum and fifteen of the second weight make up the whole.
            total += details.z ? whole_level(sum) * outer[1 + j]
                               : ((sum + (1 << 14)) >> 15) * ((outer[1 + j] + 64) >> 7);
        }
        colour = whole_level(total);
    }
#elif defined(WARP)
    int4 at = vload4(column, columns + columns_at) + vload4(row, rows + rows_at);
    int2 corner = at.xz + (at.yw >> WARP_BITS), fraction = details.y ? at.yw & ((1 << WARP_BITS) - 1) : (int2)(0);
    int4 total = 0;
    for (int i = 0; i <= 3 * details.y; i++) {
        int2 side = (int2)(i & 1, i >> 1), share = select((1 << WARP_BITS) - fraction, fraction, -side);
        int left = source(details.x, corner.x + side.x, place.x), top = source(details.x, corner.y + side.y, place.y);
        total += share.x * share.y * (left < 0 || top < 0 ? colour : colour_at(&p, left, top));
    }
    colour = whole_level(total << (WEIGHT_BITS - 2 * WARP_BITS));
#else
    colour = colour_at(&p, column, row);
#endif

    if (alpha != 0) {
        int by = colour.w;
        colour.xyz = alpha == 1 || by == 0 ? (colour.xyz * by + 127) / 255
                                           : min((colour.xyz * 255 + by / 2) / by, (int3)(255));
    }
    float4 levels = convert_float4(rounded(mixed(convert_float4(colour), numbers + COLOUR_MATRIX)));
    float4 elements = mixed(levels, numbers + NORMALISATION);
#ifndef REAL
    elements = clamp(floor(elements + 0.5f), (float4)(numbers[NORMALISATION + 20]), (float4)(numbers[NORMALISATION + 21]));
#endif
    y += y_at + row * y_strides.x + column * y_strides.y;
    for (int c = 0; c < size.y; c++, elements = elements.yzwx)
        STORE(Y, y + c * y_strides.z, elements.x);
}
