// A product of floating-point rows and block-quantised weights, which are dequantised in registers. A work-item makes M0×4
// results, over a chunk of the blocks of the depth.

#define BLOCK_QUANTISED_LIST(V, M) \
    BLOCK_LIST(V) V(int, depth) V(int, chunk) LISTED_INPUT(V, M, X, x) V(int, pitch) WEIGHTS_LIST(V, M) EPILOGUE_LIST(V, M)

kernel void gemm_block_quantised(PARAMETERS(BLOCK_QUANTISED_LIST)) {
    LOCATE_BLOCK;
    int block = split * chunk, k = block * block_size, end = min(depth, k + chunk * block_size);
    uint word = CODES_AT(ID(0), block * block_steps), param = PARAMS_AT(ID(0), block);

    uint starts[M0];
    float4 sums[M0];
    EACH_ROW {
        starts[i] = x_at + min(at.z + i, rows - 1) * pitch;
        sums[i] = 0.0f;
    }

    do {
        global const P4 *params = (global const P4 *)codes + param;
        float4 scale = SCALES(params), bias = SYMMETRIC ? (float4)-0.0f : OFFSETS(params) * scale;
        param += KINDS * RUN;
        int last = min(end, k + block_size);
        NO_UNROLL do {
            UNROLL for (int first = 0; first < 8; first += 4) {
                uint4 bits = WORDS_AFTER(codes + word, first);
                float4 w[4];
                UNROLL for (int d = 0; d < 4; d++) w[d] = levels(bits, first + d) * scale + bias;
                EACH_ROW {
                    float4 v = FETCH_INPUTS(PAST(X, x + (starts[i] + k), first), last - k - first);
                    sums[i] += v.x * w[0];
                    sums[i] += v.y * w[1];
                    sums[i] += v.z * w[2];
                    sums[i] += v.w * w[3];
                }
            }
            word += WORDS * RUN;
            k += 8;
        } while (k < last);
        k = last;
    } while (k < end);
    STORE_BLOCK(sums);
}
