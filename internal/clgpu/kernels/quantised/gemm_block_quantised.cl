// A product of floating-point rows and block-quantised weights of BITS bits. A work-item makes up to ROWS×4 results,
// over a chunk of the words of its columns. A block of the depth starts a word; the weights lie in panels, run quads of
// columns wide, as [panel, word, column]. The quant_params are [block, 2, column]: the scales, then the zero points.

#define PER_WORD (32 / BITS) // in a word

kernel void gemm_block_quantised(int items, int rows, int columns, int depth, int block, int words, int chunk, int run,
                                 int aligned, INPUT(X, x), int pitch, INPUT(uint4, quantised),
                                 INPUT(float4, quant_params), EPILOGUE_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    int across = (columns + 3) / 4, each = (block + PER_WORD - 1) / PER_WORD;
    int4 at = unravel(get_global_id(0), (int4)(0, 1, (rows + ROWS - 1) / ROWS, across));
    quantised += at.w / run * words * run + at.w % run;
    quant_params += at.w;
    at.zw *= (int2)(ROWS, 4);
    x += x_at + at.z * pitch;
    int left = min(ROWS, rows - at.z), end = min(words, (at.x + 1) * chunk);
    float4 sums[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++) sums[i] = 0.0f;
    for (int word = at.x * chunk, b = word / each; word < end; b++) {
        float4 scale = quant_params[2 * b * across], zero = quant_params[(2 * b + 1) * across];
        int k = b * block + (word - b * each) * PER_WORD, last = min(depth, (b + 1) * block);
        for (; word < min(end, (b + 1) * each); word++) {
            uint4 bits = quantised[word * run];
            UNROLL for (int quad = 0; quad < PER_WORD / 4; quad++, k += 4) {
                float4 w[4];
                UNROLL for (int j = 0; j < 4; j++, bits >>= BITS)
                    w[j] = (convert_float4(bits & ((1u << BITS) - 1)) - zero) * scale;
                UNROLL for (int i = 0; i < ROWS; i++) {
                    if (i < left && k < last) {
                        float4 v = X_WIDEN4(FETCH4(X, x + i * pitch + k, 1, last - k, aligned));
                        sums[i] += v.x * w[0] + v.y * w[1] + v.z * w[2] + v.w * w[3];
                    }
                }
            }
        }
    }
    for (; left > 0; left--, at.z++) {
        store_results(sums[0], at, columns - at.w, EPILOGUE);
        UNROLL for (int i = 1; i < ROWS; i++) sums[i - 1] = sums[i];
    }
}
