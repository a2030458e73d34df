// A convolution of 8-bit operands in which each output channel reads one input channel. A work-item makes four channels
// of one pixel. The weights are [taps, channels], and their zero points lie a step of 0 or 1 apart.

kernel void depthwise_int8(int items, int channels, int multiplier, int taps, INPUT(X, x), int pitch, int aligned,
                              INPUT(W, weights), INPUT(X, zero), INPUT(W, zeros), int step, WINDOW_PARAMETERS,
                              EPILOGUE_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    uint across = (channels + 3) / 4, pixel = (uint)get_global_id(0) / across;
    int channel = ((uint)get_global_id(0) - pixel * across) * 4, count = channels - channel, x0 = zero[zero_at];
    int4 w0 = convert_int4(FETCH4(W, zeros + zeros_at + channel * step, step, count, false)), c = channel, sums = 0;
    if (!aligned)
        c = min(c + (int4)(0, 1, 2, 3), (int4)(channels - 1)) / multiplier;
    window w = THE_WINDOW;
    origin o = locate(w, pixel);
    axes tap = 0;
    for (int t = 0; t < taps; t++, tap = next_tap(w, tap)) {
        int from = source(w, o, tap);
        if (from < 0)
            continue;
        global const X *p = x + x_at + from * pitch;
        X4 v = aligned ? LOAD4(X, p + channel) : (X4)(p[c.x], p[c.y], p[c.z], p[c.w]);
        W4 weight = FETCH4(W, weights + weights_at + t * channels + channel, 1, count, aligned);
        sums = mad24(convert_int4(v) - x0, convert_int4(weight) - w0, sums);
    }
    store_int32_results(sums, (int4)(0, 0, pixel, channel), count, EPILOGUE);
}
