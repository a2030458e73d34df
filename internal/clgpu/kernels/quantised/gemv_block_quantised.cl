// One row times block-quantised weights, as in decoding. A work-group takes width quads of columns over the whole depth, so
// that no second launch adds partial sums. Its other items, the members, take STEPS steps of a block in turn, and then add
// their sums in local memory. The grid counts work-groups along the columns, and the rows.

#define GEMV_LIST(V, M)                                                                                      \
    V(int, columns) V(int, depth) V(int, width) LISTED_INPUT(V, M, X, x) V(int, pitch) WEIGHTS_LIST(V, M)    \
    EPILOGUE_LIST(V, M)

DECLARE_PACK(GEMV_LIST)
kernel void gemv_block_quantised(PARAMETERS(GEMV_LIST)) {
    UNPACK(GEMV_LIST);
    local float4 scratch[GROUP];
    int member = (int)get_local_id(0) >> LOG2(width), members = (int)get_local_size(0) >> LOG2(width);
    int quad = (int)get_group_id(0) * width + ((int)get_local_id(0) & (width - 1)), row = get_group_id(1);
    x_at += row * pitch;
    global const uint4 *all_words = CODES(quad, 0);
    global const P4 *all_params = PARAMS(quad, 0);

    float4 sum = 0.0f;
    NO_UNROLL for (int step = member * STEPS; step < (ALIGNED ? depth >> 3 : blocks * block_steps); step += members * STEPS) {
        int block = step >> LOG2(block_steps), k = 8 * step, count = 8 * STEPS;
        if (!ALIGNED) {
            block = step;
            int skipped = 8 * peel(&block, block_steps);
            k = block * block_size + skipped;
            count = min(block_size - skipped, depth - k);
        }

        global const uint4 *words = all_words + (uint)step * (WORDS * RUN);
        global const P4 *params = all_params + (uint)min(block, blocks - 1) * (KINDS * RUN);
        float4 scale = SCALES(params), offset = SYMMETRIC ? (float4)0.0f : OFFSETS(params), products = 0.0f, inputs = 0.0f;
        UNROLL for (int first = 0; first < 8 * STEPS; first += 4) {
            uint4 bits = WORDS_AFTER(words, first);
            float4 v = FETCH_INPUTS(PAST(X, x + (uint)(x_at + k), first), count - first);
            products += v.x * levels(bits, first % 8);
            products += v.y * levels(bits, first % 8 + 1);
            products += v.z * levels(bits, first % 8 + 2);
            products += v.w * levels(bits, first % 8 + 3);
            inputs += v;
        }
        if (!SYMMETRIC)
            products += offset * (inputs.x + inputs.y + inputs.z + inputs.w);
        sum += products * scale;
    }

    sum = all_reduce(member, members, width, scratch, SUM, sum);
    if (member == 0 && 4 * quad < columns)
        store_rows(&sum, (int4)(0, 0, row, 4 * quad), 1, 1, columns - 4 * quad, EPILOGUE);
}
