// Rewrites matrices [batch, batch, lines, depth] in the blocks of layout Y, with zeros for padding. A work-item moves a
// quad of the depth of one line. The depth is a number of taps, each of whose channels are padded to whole quads.

kernel void pack_blocks(int4 items, int inner_batch, int lines, int taps, int channels, INPUT(X, x), int4 x_strides,
                        OUTPUT(Y, y), int4 y_strides) {
    if (OUTSIDE_GRID)
        return;
    int line = ID(0), tap = ID(1), batch = ID(2);
    int channel = 4 * peel(&tap, max((channels + 3) >> 2, 1));
    int inner = peel(&batch, inner_batch);

    float4 v = 0.0f;
    if (line < lines && tap < taps && channel < channels) {
        x += x_at + place((int4)(batch, inner, line, tap * channels + channel), x_strides);
        v = X_WIDEN4(FETCH4(X, x, x_strides.w, channels - channel, false));
    }

    y += y_at + place((int4)(batch, inner, ROW_OF(Y, line), 0), y_strides) + LINE_START(Y, line) + QUAD_PLACE(Y, ID(1));
    STORE(Y, y, v.x);
    STORE(Y, y + DEPTH_PLACE(Y, 1), v.y);
    STORE(Y, y + DEPTH_PLACE(Y, 2), v.z);
    STORE(Y, y + DEPTH_PLACE(Y, 3), v.w);
}
