// Grouped attention for few queries, and on phones for any number. The keys are divided among work-groups, whose partial
// results are then merged, as in Flash-Decoding (Dao, Haziza, Massa and Sizov, 2023).
//
// A row is one query of one head. The rows that share a head of keys are numbered query by query, and a work-group takes
// 4·row_quads of them, so that it reads each key once for all. The grid counts work-groups: the tiles of rows, the splits of
// the keys, and the shared heads of all entries. The splits take the visible keys in turn, a step at a time.
//
// So many teams of work-items share each quad of rows. In a step each lane of a team scores one key, and then sums one quad
// of columns over all the team's keys. Each team leaves a part for attention_merge.cl. With FUSED_SPLIT_K the teams merge in
// local memory instead, and the last work-group to finish merges the splits.
//
// The operands are [batch, heads, lines, depth] with the depth contiguous, and with ALIGNED in quads. The epilogue's formula
// makes a score of a product. A work-group has at most GROUP items, and a team at least BATCH; all are powers of two.
// DEPTH_BATCH divides the quads of the depth.

#define MAX_ROWS 16
#define LOG2(n) (31 - clz((int)(n)))
#define EACH_LANE(function, x) (float4)(function((x).s0), function((x).s1), function((x).s2), function((x).s3))
#define EACH_OF_FOUR UNROLL for (int i = 0; i < 4; i++)

// products returns those of a key and four queries.
INLINE float4 products(global const Q *q, int4 query_at, global const K *k, int key_at, int depth) {
    float4 sums = 0.0f;
#if ALIGNED
    IN_BATCHES(quad, depth / 4, DEPTH_BATCH) {
        float4 from_k = LOAD4(K, k + (uint)key_at + 4 * quad);
#define ADD_PRODUCTS(i)                                                                                           \
    {                                                                                                             \
        float4 from_q = LOAD4(Q, q + (uint)query_at.i + 4 * quad);                                                \
        sums.i = sums.i + from_q.x * from_k.x + from_q.y * from_k.y + from_q.z * from_k.z + from_q.w * from_k.w;  \
    }
        ADD_PRODUCTS(x) ADD_PRODUCTS(y) ADD_PRODUCTS(z) ADD_PRODUCTS(w)
    }
#else
    NO_UNROLL for (int d = 0; d < depth; d++) {
#define QUERY_ELEMENT(at) LOAD(Q, q + (uint)((at) + d))
        sums += EACH_LANE(QUERY_ELEMENT, query_at) * LOAD(K, k + (uint)(key_at + d));
    }
#endif
    return sums;
}

// fetch_values returns four columns, of which those past count repeat the last.
INLINE float4 fetch_values(global const U *v, int at, int count) {
#define VALUE_ELEMENT(i) LOAD(U, v + (uint)(at + min(i, count - 1)))
    return ALIGNED ? LOAD4(U, v + (uint)at) : EACH_LANE(VALUE_ELEMENT, (int4)(0, 1, 2, 3));
}

#if FUSED_SPLIT_K
#define COUNTERS_LIST(V, M) M(global int *, split_counters)
#else
#define COUNTERS_LIST(V, M)
#endif

#define STRIDES_LIST(V, x) V(int, x##_entry_step) V(int, x##_head_step) V(int, x##_line_step)
#define DECODE_LIST(V, M)                                                                                              \
    STRIDES_LIST(V, q) STRIDES_LIST(V, k) STRIDES_LIST(V, v) V(int, shared_heads) V(int, queries) V(int, depth)        \
    V(int, row_quads) V(int, teams) LISTED_INPUT(V, M, Q, q) LISTED_INPUT(V, M, K, k) LISTED_INPUT(V, M, U, v)         \
    PARTS_LIST(V, M) GROUPED_LIST(V, M) EPILOGUE_LIST(V, M) COUNTERS_LIST(V, M)

// ROW_NUMBER counts the rows of all heads and entries, in the order of the result.
#define ROW_NUMBER(row) ((entry * shared_heads * sharers + (row).x) * queries + (row).y)

DECLARE_PACK(DECODE_LIST)
kernel void attention_decode(PARAMETERS(DECODE_LIST)) {
    UNPACK(DECODE_LIST);
    // A row is its head, its query, the end of its keys, and its place in q. Those past the last repeat it.
    local int4 rows[MAX_ROWS];
    // An item's largest scores and its totals wait here too, since Mali has no registers for them while it scores a key.
    local float4 scores[GROUP], weights[GROUP], all_largest[GROUP], totals[GROUP];
#if FUSED_SPLIT_K
    local float4 sums[4 * GROUP];
    local int arrival;
#endif
    int item = get_local_id(0), size = get_local_size(0), split = get_group_id(1), entry = get_group_id(2);
    int shared_head = peel(&entry, shared_heads);
    int first_row = (int)get_group_id(0) * row_quads * 4;
    int row_count = min(row_quads * 4, queries * sharers - first_row);

    READ_BOUNDS(entry);
    NO_UNROLL for (int i = item; i < row_quads * 4; i += size) {
        int query = first_row + min(i, row_count - 1);
        int head = shared_head * sharers + peel(&query, sharers);
        rows[i] = (int4)(head, query, KEY_END(query), q_at + entry * q_entry_step + head * q_head_step + query * q_line_step);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int step = size >> LOG2(row_quads), lanes = step >> LOG2(teams);
    int lane = item & (lanes - 1), first_own_row = (item >> LOG2(step)) * 4;
    int begin = KEY_FIRST(rows[0].z), end = rows[row_count - 1].z;
#if FUSED_SPLIT_K
    int splits = clamp((end - begin + step - 1) >> LOG2(step), 1, items.y);
    if (split >= splits)
        return;
#else
    int splits = items.y;
#endif
    k_at += entry * k_entry_step + shared_head * k_head_step;
    v_at += entry * v_entry_step + shared_head * v_head_step;

    // This turns once, unless a team has too few lanes for the columns.
    for (int column = 4 * lane; column - 4 * lane < width; column += 4 * lanes) {
        all_largest[item] = -INFINITY;
        totals[item] = 0.0f;
        float4 sum[4];
        EACH_OF_FOUR sum[i] = 0.0f;

        for (int start = begin + split * step; start < end; start += splits * step) {
            int key = start + (item & (step - 1));
            float4 score = -INFINITY;
            if (key < end) {
                local const int4 *own = rows + first_own_row;
                score = products(q, (int4)(own[0].w, own[1].w, own[2].w, own[3].w), k, k_at + key * k_line_step, depth);

                // The grid's fourth size is 1. It hides the loop's length from Mesa, which would repeat the formula.
                for (int i = 0; i < 4 * (BATCH > 1 ? 1 : items.w); i++) {
                    float scored = apply(score.x, (int4)(entry, own[i].xy, key), EPILOGUE);
                    score = (float4)(score.yzw, IF_SEEN(key, own[i].z, scored));
                }
            }
            scores[item] = score;
            barrier(CLK_LOCAL_MEM_FENCE);

            float4 before = all_largest[item], largest = before;
            IN_BATCHES(i, lanes, BATCH) largest = fmax(largest, scores[item - lane + i]);
            float4 shift = EACH_LANE(shift_for, largest), scale = EACH_LANE(decay, shift - before);
            all_largest[item] = largest;
            float4 total = totals[item] * scale;
            sum[0] *= scale.x;
            sum[1] *= scale.y;
            sum[2] *= scale.z;
            sum[3] *= scale.w;
            weights[item] = EACH_LANE(decay, shift - scores[item]);
            barrier(CLK_LOCAL_MEM_FENCE);

            int count = column < width ? min(lanes, end - (key - lane)) : 0;
            int value_at = v_at + (key - lane) * v_line_step + column;
            IN_BATCHES(i, count, BATCH) {
                float4 weight = weights[item - lane + i], value = fetch_values(v, value_at, width - column);
                value_at += BATCH == 1 || i + 1 < count ? v_line_step : 0; // a key past the last has no weight
                total += weight;
                sum[0] += weight.x * value;
                sum[1] += weight.y * value;
                sum[2] += weight.z * value;
                sum[3] += weight.w * value;
            }
            totals[item] = total;
        }

#if FUSED_SPLIT_K
        EACH_OF_FOUR sums[i * GROUP + item] = sum[i];
        barrier(CLK_LOCAL_MEM_FENCE);

        // Each team now takes a row at a time.
        for (int r = item >> LOG2(lanes); r < row_count && column < width; r += row_quads * teams) {
            float2 scale = (float2)(-INFINITY, 0.0f);
            float4 merged = 0.0f;
            for (int i = r / 4 * step + lane; i < (r / 4 + 1) * step; i += lanes) {
                float2 other = (float2)(((local float *)all_largest)[4 * i + r % 4], ((local float *)totals)[4 * i + r % 4]);
                merge(&scale, &merged, other, sums[r % 4 * GROUP + i]);
            }
            if (splits == 1)
                STORE_RESULT(entry, rows[r].x, rows[r].y, column, scale, merged);
            else
                store_part(PART(ROW_NUMBER(rows[r]), split), column, scale, merged);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#else
        float4 largest = all_largest[item], total = totals[item];
        int part = split * teams + ((item & (step - 1)) >> LOG2(lanes));
        for (int r = first_own_row; r < min(first_own_row + 4, row_count) && column < width; r++) {
            store_part(PART(ROW_NUMBER(rows[r]), part), column, (float2)(largest.x, total.x), sum[0]);
            largest = largest.yzwx;
            total = total.yzwx;
            UNROLL for (int i = 0; i < 3; i++) sum[i] = sum[i + 1];
        }
#endif
    }

#if FUSED_SPLIT_K
    if (splits == 1 || !arrives_last(split_counters + get_group_id(2) * items.x + get_group_id(0), splits, &arrival))
        return;
    for (int r = item >> LOG2(lanes); r < row_count; r += row_quads * teams) {
        for (int column = 4 * lane; column < width; column += 4 * lanes) {
            const volatile global float4 *first = PART(ROW_NUMBER(rows[r]), 0);
            MERGE_PARTS(first, splits, column);
            STORE_RESULT(entry, rows[r].x, rows[r].y, column, scale, sum);
        }
    }
#endif
}
