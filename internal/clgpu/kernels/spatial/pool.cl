// The largest element or the mean of each window. A work-item makes four channels of one pixel. A mean divides by the
// number of taps between the places counted_from and counted_to. The largest of no elements is lowest.

// taps_before returns, for each axis, how many taps fall before a place.
INLINE axes taps_before(window w, origin o, axes limit) {
    return min(w.size, max(limit - o.start + w.dilation - 1, (axes)0) / w.dilation);
}

#if VOLUME
INLINE float volume(axes sides) { return (float)sides.x * sides.y * sides.z; }
#define EACH_PLANE for (tap.z = first.z; tap.z < end.z; tap.z++)
#else
INLINE float volume(axes sides) { return (float)sides.x * sides.y; }
#define EACH_PLANE
#endif
#define EACH_TAP EACH_PLANE for (tap.y = first.y; tap.y < end.y; tap.y++) for (tap.x = first.x; tap.x < end.x; tap.x++)

INLINE float4 read_quad(global const X *p, int count, int aligned) {
    return convert_float4(X_WIDEN4(FETCH4(X, p, 1, count, aligned)));
}
#define READ(tap) read_quad(x + source(w, o, tap) * pitch, count, aligned)

kernel void pool(int items, int channels, int average, float lowest, INPUT(X, x), int pitch, int aligned,
                 axes counted_from, axes counted_to, WINDOW_PARAMETERS, EPILOGUE_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    uint across = (channels + 3) / 4, pixel = (uint)get_global_id(0) / across;
    int channel = ((uint)get_global_id(0) - pixel * across) * 4, count = channels - channel;
    window w = THE_WINDOW;
    origin o = locate(w, pixel);
    axes first = taps_before(w, o, (axes)0), end = taps_before(w, o, w.in), tap = 0;
    float taps = volume(max(end - first, (axes)0));
    x += x_at + channel;

    float4 result;
    if (average) {
        float counted = volume(taps_before(w, o, counted_to) - taps_before(w, o, counted_from));
        // Padding that counts is zeros, which add nothing to either sum if the pivot is 0 too.
        float4 pivot = 0.0f, sum = 0.0f, differences = 0.0f;
        if (taps > 0.0f && taps == counted)
            pivot = READ(first);
        EACH_TAP {
            float4 v = READ(tap);
            sum += v;
            differences += v - pivot;
        }
#define AVERAGE(lane) average_of(sum.lane, differences.lane, pivot.lane, fmax(counted, 1.0f))
        result = (float4)(AVERAGE(x), AVERAGE(y), AVERAGE(z), AVERAGE(w));
    } else {
        result = taps > 0.0f ? -INFINITY : lowest;
        EACH_TAP {
            float4 v = READ(tap);
#define LARGEST(lane) larger(result.lane, v.lane)
            result = (float4)(LARGEST(x), LARGEST(y), LARGEST(z), LARGEST(w));
        }
    }
    store_results(result, (int4)(0, 0, pixel, channel), count, EPILOGUE);
}
