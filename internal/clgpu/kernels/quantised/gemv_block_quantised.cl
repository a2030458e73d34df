// One row times block-quantised weights, as in decoding. A work-group takes width quads of columns over the whole depth, so
// that no second launch adds partial sums. Its other items, the members, take STEPS steps of a block in turn, and then add
// their sums in local memory. The grid counts work-groups along the columns, and the rows.
//
// With PACKED, a launch may do neighbouring steps too, as clruntime/combine.go describes. If it is paired, it has twice the
// work-groups with half the width, and the first half of each computes the product of the step before. The last work-group to
// finish runs the small steps that follow.

#define GEMV_LIST(V, M)                                                                                      \
    V(int, columns) V(int, depth) V(int, width) LISTED_INPUT(V, M, X, x) V(int, pitch) WEIGHTS_LIST(V, M)    \
    EPILOGUE_LIST(V, M)

#if PACKED
#define PAIR_LIST(V, M)                                                                                      \
    V(int, paired) V(float, first_gain) LISTED_INPUT(V, M, uint4, first_codes) FLOAT_OUTPUT(V, M, first_out) \
    V(int, first_pitch)
#define UNPACKED_LIST(V, M) GEMV_LIST(V, M) PAIR_LIST(V, M)
#define WHOLE_LIST(V, M) UNPACKED_LIST(V, M) M(global int *, split_counters) SMALL_STEPS_LIST(V, M)
#else
#define UNPACKED_LIST GEMV_LIST
#define WHOLE_LIST GEMV_LIST
#endif

DECLARE_PACK(WHOLE_LIST)
kernel void gemv_block_quantised(PARAMETERS(WHOLE_LIST)) {
    UNPACK(UNPACKED_LIST);
    local float4 scratch[GROUP];
    int member = (int)get_local_id(0) >> LOG2(width), members = (int)get_local_size(0) >> LOG2(width);
#if PACKED
    local int arrival;
    width >>= paired;
    member = (int)get_local_id(0) >> LOG2(width) & (members - 1);
    bool is_first = paired && 2 * get_local_id(0) < get_local_size(0);
    codes = is_first ? first_codes : codes;
    gain = is_first ? first_gain : gain;
#endif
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
    bool stores = member == 0 && 4 * quad < columns;
#if PACKED
    if (paired) {
        UNROLL for (int i = 0; i < 4; i++, sum = sum.yzwx) {
            if (stores && is_first && 4 * quad + i < columns)
                STORE_FLOAT(first_out, row * first_pitch + 4 * quad + i, sum.x);
        }
        stores = stores && !is_first;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
#endif
    if (stores)
        store_rows(&sum, (int4)(0, 0, row, 4 * quad), 1, 1, columns - 4 * quad, EPILOGUE);
#if PACKED
    if (STEP_KIND(0) != NO_STEP && arrives_last(split_counters, get_num_groups(0) * get_num_groups(1), &arrival))
        RUN_SMALL_STEPS(scratch)
#endif
}
