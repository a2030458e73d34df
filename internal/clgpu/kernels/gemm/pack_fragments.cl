// Rewrites matrices [batch, batch, lines, depth] as the halves that gemm_tensor.cl reads. A block of 32 lines by 32 of
// the depth is four fragments, and a work-item writes one lane's words in each: lane 4g+t has lines 4g to 4g+3, and 8t
// to 8t+7 of the depth. Taps are padded as in pack_blocks.cl.

kernel void pack_fragments(int items, int4 size, int lines, int taps, int channels, INPUT(X, x), int4 strides,
                           OUTPUT(Y, y)) {
    if (get_global_id(0) >= (uint)items)
        return;
    uint item = get_global_id(0), lane = item % 32, padded = (channels + 3) & ~3;
    int4 at = unravel(item / 32, size);
    int line = at.z * 32 + lane / 4 * 4;
    x += x_at + place((int4)(at.xy, line, 0), strides);
    uint2 words[2][4];
    UNROLL for (int i = 0; i < 2; i++) {
        uint k = at.w * 32 + lane % 4 * 8 + i * 4;
        int tap = k / max(padded, 4u), channel = k - tap * padded;
        UNROLL for (int j = 0; j < 4; j++) {
            X4 v = 0;
            if (line + j < lines && tap < taps && channel < channels)
                v = FETCH4(X, x + (j * strides.z + (tap * channels + channel) * strides.w), strides.w,
                           channels - channel, false);
            words[i][j] = as_uint2(narrow4(X_WIDEN4(v)));
        }
    }
    global uint4 *block = (global uint4 *)(y + y_at) + item / 32 * 128 + lane;
    UNROLL for (int i = 0; i < 4; i++) {
        uint2 upper = words[i / 2][i % 2 * 2], lower = words[i / 2][i % 2 * 2 + 1];
        block[i * 32] = (uint4)(upper.x, lower.x, upper.y, lower.y);
    }
}
