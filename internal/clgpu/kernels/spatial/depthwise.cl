// A convolution in which each output channel reads one input channel. A work-item makes four channels of one pixel.
// The weights are [taps, channels]. SIDE, unless it is 0, is the size of a square window, whose loads can then all be
// under way at once.

#define DEPTHWISE_LIST(V, M)                                                                                      \
    V(int, channels) V(int, multiplier) V(int, taps) LISTED_INPUT(V, M, X, x) V(int, pitch) V(int, aligned)       \
    LISTED_INPUT(V, M, W, weights) WINDOW_LIST(V) EPILOGUE_LIST(V, M)

DECLARE_PACK(DEPTHWISE_LIST)
kernel void depthwise(PARAMETERS(DEPTHWISE_LIST)) {
    UNPACK(DEPTHWISE_LIST);
    if (get_global_id(0) >= (uint)items)
        return;
    uint across = (channels + 3) / 4, pixel = (uint)get_global_id(0) / across;
    int channel = ((uint)get_global_id(0) - pixel * across) * 4, count = channels - channel;
    window w = THE_WINDOW;
#if SIDE
    w.size = SIDE;
    taps = SIDE * SIDE;
#endif
    origin o = locate(w, pixel);
    x += x_at;
    weights += weights_at + channel;
    float4 sum = 0.0f;
    axes tap = 0;
    if (aligned) {
#if SIDE
        UNROLL
#endif
        for (int t = 0; t < taps; t++, tap = next_tap(w, tap)) {
            int from = source(w, o, tap);
            float4 v = LOAD4(X, x + max(from, 0) * pitch + channel);
            sum += (from < 0 ? (float4)0.0f : v) * LOAD4(W, weights + t * channels);
        }
    } else {
        int4 c = min(channel + (int4)(0, 1, 2, 3), (int4)(channels - 1)) / multiplier;
        for (int t = 0; t < taps; t++, tap = next_tap(w, tap)) {
            int from = source(w, o, tap);
            if (from < 0)
                continue;
            global const X *p = x + from * pitch;
            sum += X_WIDEN4((X4)(p[c.x], p[c.y], p[c.z], p[c.w])) *
                   W_WIDEN4(FETCH4(W, weights + t * channels, 1, count, false));
        }
    }
    store_results(sum, (int4)(0, 0, pixel, channel), count, EPILOGUE);
}
