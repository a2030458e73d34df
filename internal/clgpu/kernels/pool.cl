// The largest element or the mean of each window. A work-item makes four channels of one pixel. A mean divides by the
// number of taps between the places counted_from and counted_to.

// taps_before returns, for each axis, how many taps fall before a place.
INLINE axes taps_before(window w, origin o, axes limit) {
    return min(w.size, max(limit - o.start + w.dilation - 1, (axes)0) / w.dilation);
}

kernel void pool(int items, int channels, int average, float lowest, INPUT(X, x), int pitch, int aligned,
                 axes counted_from, axes counted_to, WINDOW_PARAMETERS, TAIL_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    uint across = (channels + 3) / 4, pixel = (uint)get_global_id(0) / across;
    int channel = ((uint)get_global_id(0) - pixel * across) * 4, count = channels - channel;
    window w = THE_WINDOW;
    origin o = locate(w, pixel);
    axes first = taps_before(w, o, (axes)0), end = taps_before(w, o, w.in), tap = 0;
    float4 result = average ? 0.0f : lowest;
#if VOLUME
    for (tap.z = first.z; tap.z < end.z; tap.z++)
#endif
        for (tap.y = first.y; tap.y < end.y; tap.y++)
            for (tap.x = first.x; tap.x < end.x; tap.x++) {
                global const X *p = x + x_at + source(w, o, tap) * pitch + channel;
                float4 v = convert_float4(X_WIDEN4(FETCH4(X, p, 1, count, aligned)));
                result = average ? result + v : fmax(result, v);
            }
    if (average) {
        axes counted = taps_before(w, o, counted_to) - taps_before(w, o, counted_from);
        float divisor = (float)counted.x * counted.y;
#if VOLUME
        divisor *= counted.z;
#endif
        result /= fmax(divisor, 1.0f);
    }
    finish(result, (int4)(0, 0, pixel, channel), count, TAIL);
}
