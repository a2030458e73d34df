// The largest element of each window, or with AVERAGE its mean. A work-item makes four channels of one pixel, which are a
// quad if ALIGNED is set. The largest of no elements is lowest. A mean divides by the number of taps between the
// places counted_from and counted_to, which are given for x, y and z.

// taps_between returns how many of an axis's taps fall between two places.
INLINE float taps_between(int from, int to, int output, int4 course, int2 taps) {
    int2 distances = max((int2)(from, to) - under(output, 0, course, taps), (int2)0);
    if (taps.y > 1)
        distances = as_int2(as_uint2(distances + taps.y - 1) / taps.y);
    distances = min(distances, (int2)taps.x);
    return distances.y - distances.x;
}

#define POOL_LIST(V, M)                                                                                      \
    BLOCK_LIST(V) V(float, lowest) V(int4, counted_from) V(int4, counted_to) LISTED_INPUT(V, M, X, x)        \
    V(int, pitch) EPILOGUE_LIST(V, M)

DECLARE_PACK(POOL_LIST)
kernel void pool(PARAMETERS(POOL_LIST)) {
    UNPACK(POOL_LIST);
    LOCATE_BLOCK;
    float4 largest = -INFINITY, pivot = 0.0f, sum = 0.0f, differences = 0.0f;
    int taps = 0;
    EACH_TAP_LINE {
        int line = INPUT_LINE;
        int along = under(pixel.x, 0, x_course, x_taps);
        uint element = x_at + at.w + PIXEL_AT(line, along) * pitch;
        for (int tap_x = 0; tap_x < x_taps.x; tap_x++, along += x_taps.y, element += x_taps.y * pitch) {
            if (!IS_INSIDE(line, along))
                continue;
            float4 v = convert_float4(X_WIDEN4(FETCH4(X, x + element, 1, columns - at.w, ALIGNED)));
            largest = (float4)(larger(largest.x, v.x), larger(largest.y, v.y), larger(largest.z, v.z),
                               larger(largest.w, v.w));
            pivot = taps == 0 ? v : pivot;
            sum += v;
            differences += v - pivot;
            taps++;
        }
    }

    float4 result = taps > 0 ? largest : (float4)lowest;
    if (AVERAGE) {
        float counted = taps_between(counted_from.x, counted_to.x, pixel.x, x_course, x_taps) *
                        taps_between(counted_from.y, counted_to.y, pixel.y, y_course, y_taps);
        if (VOLUME)
            counted *= taps_between(counted_from.z, counted_to.z, pixel.z, z_course, z_taps);
        if (counted != taps) // padding that counts is not in the differences
            differences = sum;
#define MEAN(lane) average_of(sum.lane, differences.lane, pivot.lane, fmax(counted, 1.0f))
        result = (float4)(MEAN(x), MEAN(y), MEAN(z), MEAN(w));
    }
    STORE_BLOCK(&result);
}
