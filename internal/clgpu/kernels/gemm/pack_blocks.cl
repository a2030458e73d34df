// Rewrites matrices [batch, batch, lines, depth] in blocks, one element for each work-item; gemm/layout.go describes
// the result. The depth is a number of taps of some channels each, and each tap is padded to a multiple of four
// channels.

kernel void pack_blocks(int items, int4 size, int lines, int taps, int channels, int block_lines, int block_depth,
                        int run, int deep, int interleave, INPUT(X, x), int4 strides, OUTPUT(Y, y)) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), size);
    int minor = deep ? block_depth : block_lines, major = deep ? block_lines : block_depth;
    int4 part = unravel(at.w, interleave ? (int4)(0, major, run, minor) : (int4)(0, run, major, minor));
    int block = interleave ? part.z : part.y, vector = interleave ? part.y : part.z;
    int line = (at.z * run + block) * block_lines + (deep ? vector : part.w);
    int k = part.x * block_depth + (deep ? part.w : vector);
    int padded = (channels + 3) & ~3, tap = k / padded, channel = k - tap * padded;
    float v = 0.0f;
    if (line < lines && tap < taps && channel < channels)
        v = LOAD(X, x + x_at + place((int4)(at.xy, line, tap * channels + channel), strides));
    STORE(Y, y + y_at + get_global_id(0), v);
}
