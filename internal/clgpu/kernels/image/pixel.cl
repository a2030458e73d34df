// What is done to 8-bit images a pixel at a time, in one pass: luma and chroma become colours, the image is resized or
// warped, its channels are mixed, and its levels become the elements of a tensor. Any of those may be left out.

// Where each part of the table of numbers starts, in quads.
#define DECODING 0      // for each of luma and the two chromas, its weight in each channel
#define OUTSIDE 3       // the colour of bars or of a border
#define COLOUR_MATRIX 4 // for each channel its weight in each new one, then what is added to those
#define NORMALISATION 9 // the same, to make elements
#define BOUNDS 14       // the least and the greatest element, and the luma of black

#define WEIGHT_BITS 22
#define WARP_BITS 10

INLINE int4 rounded(float4 levels) { return convert_int4(clamp(levels + 0.5f, (float4)(0.0f), (float4)(255.0f))); }

// colour_at returns the pixel at a place. The argument chroma has the pitch of each chroma, and the bytes from one of
// its pixels to the next. The arguments are no struct, which Adreno's compiler would put in private memory.
#define COLOUR_AT(left, top) \
    colour_at((int2)(left, top), x + x_at, size.z, size.w, first + first_at, second + second_at, chroma, \
              sampling, table)
INLINE int4 colour_at(int2 where, global const uchar *bytes, int channels, int pitch, global const uchar *first,
                      global const uchar *second, int4 chroma, int4 sampling, global const float4 *table) {
    global const uchar *at = bytes + (where.y * pitch + where.x * channels);
#ifdef DECODE
    global const float4 *w = table + DECODING;
    int2 c = (where + sampling.zw) >> sampling.xy;
    float u = first[c.y * chroma.x + c.x * chroma.z], v = second[c.y * chroma.y + c.x * chroma.z];
    int4 colour = rounded(max(*at - table[BOUNDS].z, 0.0f) * w[0] + (u - 128.0f) * w[1] + (v - 128.0f) * w[2]);
    return (int4)(colour.xyz, 255);
#else
    if (channels == 4)
        return convert_int4(vload4(0, at));
    return (int4)(at[0], channels > 1 ? at[1] : 0, channels > 2 ? at[2] : 0, 0);
#endif
}

INLINE int4 whole_level(int4 sum) {
    return clamp((sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS, (int4)(0), (int4)(255));
}

INLINE float4 mixed(float4 v, global const float4 *m) {
    return v.x * m[0] + v.y * m[1] + v.z * m[2] + v.w * m[3] + m[4];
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
    global const float4 *table = (global const float4 *)(numbers + numbers_at);
    int row = (uint)get_global_id(0) / (uint)size.x, column = (int)get_global_id(0) - row * size.x;
    int4 colour = convert_int4(table[OUTSIDE]);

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
                sum += inner[1 + i] * COLOUR_AT(across[0] + (details.w ? j : i), down[0] + (details.w ? i : j));
            // Unrounded, seven places of the first sum and fifteen of the second weight make up the whole.
            total += details.z ? whole_level(sum) * outer[1 + j]
                               : ((sum + (1 << 14)) >> 15) * ((outer[1 + j] + 64) >> 7);
        }
        colour = whole_level(total);
    }
#elif defined(WARP)
    int4 at = ((global const int4 *)(columns + columns_at))[column] + ((global const int4 *)(rows + rows_at))[row];
    int2 corner = at.xz + (at.yw >> WARP_BITS), fraction = details.y ? at.yw & ((1 << WARP_BITS) - 1) : (int2)(0);
    int4 total = 0;
    for (int i = 0; i <= 3 * details.y; i++) {
        int2 side = (int2)(i & 1, i >> 1), share = select((1 << WARP_BITS) - fraction, fraction, -side);
        int left = source(details.x, corner.x + side.x, place.x), top = source(details.x, corner.y + side.y, place.y);
        total += share.x * share.y * (left < 0 || top < 0 ? colour : COLOUR_AT(left, top));
    }
    colour = whole_level(total << (WEIGHT_BITS - 2 * WARP_BITS));
#else
    colour = COLOUR_AT(column, row);
#endif

    if (alpha != 0) {
        int by = colour.w;
        bool multiply = alpha == 1 || by == 0;
        int divisor = multiply ? 255 : by;
        // The half keeps an inexact quotient of floats on the right side of each whole number.
        float3 dividend = convert_float3(colour.xyz * (multiply ? by : 255) + (divisor >> 1)) + 0.5f;
        colour.xyz = min(convert_int3(dividend * (1.0f / divisor)), (int3)(255));
    }
    float4 levels = convert_float4(rounded(mixed(convert_float4(colour), table + COLOUR_MATRIX)));
    float4 elements = mixed(levels, table + NORMALISATION);
#ifndef REAL
    elements = clamp(floor(elements + 0.5f), table[BOUNDS].xxxx, table[BOUNDS].yyyy);
#endif
    y += y_at + row * y_strides.x + column * y_strides.y;
    for (int c = 0; c < size.y; c++, elements = elements.yzwx)
        STORE(Y, y + c * y_strides.z, elements.x);
}
