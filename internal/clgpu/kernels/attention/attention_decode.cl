// Grouped attention for few queries, and on phones for any number. The keys are divided among work-groups, whose partial
// results are then merged, as in Flash-Decoding (Dao, Haziza, Massa and Sizov, 2023).
//
// A row is one query of one head. The rows that share a head of keys are numbered query by query, and a work-group takes
// 4·row_quads of them, so that it reads each key once for all. The grid counts work-groups: the tiles of rows, the splits of
// the keys, and the shared heads of all entries. The splits take the visible keys in turn, a step at a time.
//
// A team of work-items takes four rows, and in each step a key for each of its lanes. A lane scores its key, and then sums
// one quad of columns over all the team's keys. The teams of the same rows merge their results at the end.
//
// The operands are [batch, heads, lines, depth] with the depth contiguous, and with ALIGNED in quads. The epilogue's formula
// makes a score of a product. A work-group has at most GROUP items, and a team at least BATCH; all sizes are powers of two.
// DEPTH_BATCH divides the quads of the depth.

#define MAX_ROWS 16
#define LOG2(n) (31 - clz((int)(n)))
#define FETCH(T, x, at, count) T##_WIDEN4(FETCH4(T, x + (uint)(at), 1, count, ALIGNED))
#define EACH_LANE(function, x) (float4)(function((x).s0), function((x).s1), function((x).s2), function((x).s3))

#if FUSED_SPLIT_K
#define COUNTERS_LIST(V, M) M(global int *split_counters)
#else
#define COUNTERS_LIST(V, M)
#endif

#define DECODE_LIST(V, M)                                                                                              \
    V(int4, q_strides) V(int4, k_strides) V(int4, v_strides) V(int, shared_heads) V(int, queries) V(int, keys)         \
    V(int, depth) V(int, width) V(int, zero_nan) V(int, row_quads) V(int, most_lanes) LISTED_INPUT(V, M, Q, q)         \
    LISTED_INPUT(V, M, K, k) LISTED_INPUT(V, M, U, v) M(global float *all_parts) V(int, parts_at) GROUPED_LIST(V, M)  \
    EPILOGUE_LIST(V, M) COUNTERS_LIST(V, M)

// PARTS_OF points at the parts of a row, and RESULT_OF at its result.
#define PARTS_OF(row) \
    ((global float4 *)(all_parts + parts_at) + (((entry * shared_heads * sharers + (row).x) * queries + (row).y) * items.y * PART_QUADS))
#define RESULT_OF(row, column) (out + (uint)(out_at + place((int4)(entry, (row).xy, 0), out_strides) + (column)))

DECLARE_PACK(DECODE_LIST)
kernel void attention_decode(PARAMETERS(DECODE_LIST)) {
    UNPACK(DECODE_LIST);
    local int4 rows[MAX_ROWS]; // the head, the query and the end of its keys; those past the last repeat it
    local float4 scores[GROUP], weights[GROUP], sums[4 * GROUP];
    int item = get_local_id(0), size = get_local_size(0), split = get_group_id(1), entry = get_group_id(2);
    int shared_head = peel(&entry, shared_heads);
    int first_row = (int)get_group_id(0) * row_quads * 4;
    int row_count = min(row_quads * 4, queries * sharers - first_row);

    READ_BOUNDS(entry);
    NO_UNROLL for (int i = item; i < row_quads * 4; i += size) {
        int query = first_row + min(i, row_count - 1);
        int head = shared_head * sharers + peel(&query, sharers);
        rows[i] = (int4)(head, query, KEY_END(query), 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int step = size >> LOG2(row_quads), lanes = min(most_lanes, step);
    int lane = item & (lanes - 1), team = item - lane, own_key = item & (step - 1);
    int begin = KEY_FIRST(rows[0].z), end = rows[row_count - 1].z;
    local const int4 *own_rows = rows + (item >> LOG2(step)) * 4;
#if FUSED_SPLIT_K
    int splits = clamp((end - begin + step - 1) >> LOG2(step), 1, items.y);
    if (split >= splits)
        return;
#else
    int splits = items.y;
#endif
    q_at += entry * q_strides.x;
    k_at += entry * k_strides.x + shared_head * k_strides.y;
    v_at += entry * v_strides.x + shared_head * v_strides.y;

    // This turns once, unless a team has too few lanes for the columns.
    for (int first_column = 0; first_column < width; first_column += 4 * lanes) {
        int column = min(first_column + 4 * lane, (width - 1) & ~3);
        float4 largest = -INFINITY, total = 0.0f, sum[4] = {(float4)0.0f, (float4)0.0f, (float4)0.0f, (float4)0.0f};
        if (has_sinks && split == 0 && own_key < lanes) {
            largest = (float4)(SINK(own_rows[0].x), SINK(own_rows[1].x), SINK(own_rows[2].x), SINK(own_rows[3].x));
            total = 1.0f;
        }

        for (int start = begin + split * step; start < end; start += splits * step) {
            int key = start + own_key;
            float4 score = -INFINITY;
            if (key < end) {
#define QUERY_AT(i) (q_at + own_rows[i].x * q_strides.y + own_rows[i].y * q_strides.z)
                int4 query_at = (int4)(QUERY_AT(0), QUERY_AT(1), QUERY_AT(2), QUERY_AT(3));
                int key_at = k_at + key * k_strides.z;
                score = 0.0f;
                IN_BATCHES(quad, (depth + 3) / 4, DEPTH_BATCH) {
                    int d = 4 * quad;
                    float4 from_k = FETCH(K, k, key_at + d, depth - d);
#define ADD_PRODUCT(i)                                                                                        \
    {                                                                                                         \
        float4 from_q = FETCH(Q, q, query_at.i + d, depth - d);                                               \
        score.i = score.i + from_q.x * from_k.x + from_q.y * from_k.y + from_q.z * from_k.z + from_q.w * from_k.w; \
    }
                    ADD_PRODUCT(x) ADD_PRODUCT(y) ADD_PRODUCT(z) ADD_PRODUCT(w)
                }

                // The grid's fourth size is 1. It hides the loop's length from Mesa, which would repeat the formula.
                for (local const int4 *row = own_rows; row < own_rows + 4 * (BATCH > 1 ? 1 : items.w); row++) {
                    float scored = apply(score.x, (int4)(entry, (*row).xy, key), EPILOGUE);
                    score = (float4)(score.yzw, IF_SEEN(key, (*row).z, scored));
                }
            }
            scores[item] = score;
            barrier(CLK_LOCAL_MEM_FENCE);

            float4 before = largest;
            IN_BATCHES(i, lanes, BATCH) largest = fmax(largest, scores[team + i]);
            float4 shift = EACH_LANE(shift_for, largest), scale = EACH_LANE(decay, shift - before);
            weights[item] = EACH_LANE(decay, shift - score);
            barrier(CLK_LOCAL_MEM_FENCE);

            total *= scale;
            sum[0] *= scale.x;
            sum[1] *= scale.y;
            sum[2] *= scale.z;
            sum[3] *= scale.w;
            int count = min(lanes, end - (key - lane)), value_at = v_at + (key - lane) * v_strides.z + column;
            IN_BATCHES(i, count, BATCH) {
                float4 weight = weights[team + i], value = FETCH(U, v, value_at, width - column);
                value_at += BATCH == 1 || i + 1 < count ? v_strides.z : 0; // a key past the last has no weight
                total += weight;
                sum[0] += weight.x * value;
                sum[1] += weight.y * value;
                sum[2] += weight.z * value;
                sum[3] += weight.w * value;
            }
        }

        barrier(CLK_LOCAL_MEM_FENCE);
        scores[item] = largest;
        weights[item] = total;
        UNROLL for (int i = 0; i < 4; i++) sums[i * GROUP + item] = sum[i];
        barrier(CLK_LOCAL_MEM_FENCE);

        // Each team now takes a row at a time.
        column = first_column + 4 * lane;
        for (int r = item >> LOG2(lanes); r < row_count && column < width; r += size >> LOG2(lanes)) {
            float2 scale = (float2)(-INFINITY, 0.0f);
            float4 merged = 0.0f;
            for (int i = r / 4 * step + lane; i < (r / 4 + 1) * step; i += lanes) {
                float2 other = (float2)(((local float *)scores)[4 * i + r % 4], ((local float *)weights)[4 * i + r % 4]);
                merge(&scale, &merged, other, sums[r % 4 * GROUP + i]);
            }

            int4 row = rows[r];
            if (row.z == 0) { // it sees no key
                scale = (float2)(0.0f, 1.0f);
                merged = 0.0f;
            }
            if (splits == 1) {
                store_result(RESULT_OF(row, column), width - column, quads, zero_nan, scale.y, merged);
                continue;
            }
            global float4 *part = PARTS_OF(row) + split * PART_QUADS;
            part[1 + column / 4] = merged;
            if (column == 0)
                part[0] = scale.xyxy;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#if FUSED_SPLIT_K
    local int arrival;
    if (splits == 1 || !arrives_last(split_counters + get_group_id(2) * items.x + get_group_id(0), splits, &arrival))
        return;
    for (int r = item >> LOG2(lanes); r < row_count; r += size >> LOG2(lanes)) {
        for (int column = 4 * lane; column < width; column += 4 * lanes) {
            const volatile global float4 *parts = PARTS_OF(rows[r]);
            MERGE_PARTS(parts, splits, column);
            store_result(RESULT_OF(rows[r], column), width - column, quads, zero_nan, scale.y, sum);
        }
    }
#endif
}
