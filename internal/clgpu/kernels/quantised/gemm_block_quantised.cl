// A product of floating-point rows and block-quantised weights of BITS bits. A work-item makes M0×4 results, over a chunk
// of the words of its columns. A block of the depth starts a word, and takes block_words of them. The weights lie in
// panels, RUN quads of columns wide, as [panel, word, column]. The quant_params are [block, 2, column]: the scales, then
// the zero points. With ALIGNED, the rows can be read in quads and a block is whole quads.

#define PER_WORD (32 / BITS)

#define BLOCK_QUANTISED_LIST(V, M)                                                                          \
    BLOCK_LIST(V) V(int, depth) V(int, block_size) V(int, block_words) V(int, words) V(int, chunk)          \
    LISTED_INPUT(V, M, X, x) V(int, pitch) LISTED_INPUT(V, M, uint4, quantised)                             \
    LISTED_INPUT(V, M, float4, quant_params) EPILOGUE_LIST(V, M)

kernel void gemm_block_quantised(PARAMETERS(BLOCK_QUANTISED_LIST)) {
    LOCATE_BLOCK;
    int word = split * chunk, end = min(words, word + chunk), block = word;
    int skipped = peel(&block, block_words);
    quantised += ((uint)ID(0) / RUN * words + word) * RUN + (uint)ID(0) % RUN;

    uint starts[M0];
    float4 sums[M0];
    EACH_ROW {
        starts[i] = x_at + min(at.z + i, rows - 1) * pitch;
        sums[i] = 0.0f;
    }

    for (; word < end; block++, skipped = 0) {
        uint params = 2 * block * items.x + ID(0);
        float4 scale = quant_params[params], zero = quant_params[params + items.x];
        int k = block * block_size + skipped * PER_WORD, last = min(depth, (block + 1) * block_size);
        for (int stop = min(end, (block + 1) * block_words); word < stop; word++, quantised += RUN) {
            uint4 bits = *quantised;
            NO_UNROLL for (int stop = min(k + PER_WORD, last); k < stop; k += 4) {
                float4 w[4];
                UNROLL for (int q = 0; q < 4; q++, bits >>= BITS)
                    w[q] = (convert_float4(bits & ((1u << BITS) - 1)) - zero) * scale;
                EACH_ROW {
                    float4 v = X_WIDEN4(FETCH4(X, x + (starts[i] + k), 1, last - k, ALIGNED));
                    sums[i] += v.x * w[0];
                    sums[i] += v.y * w[1];
                    sums[i] += v.z * w[2];
                    sums[i] += v.w * w[3];
                }
            }
        }
    }
    STORE_BLOCK(sums);
}
