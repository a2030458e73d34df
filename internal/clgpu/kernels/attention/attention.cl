// Attention that never stores the scores. A work-group of 8×16 items takes 32 queries and 64 columns of the values, and
// walks the keys 64 at a time. It keeps each query's largest score so far, and rescales its sums when that grows.
//
// All three operands are [batch, batch, lines, depth], with any strides. The epilogue's formula makes a score of a
// product, and its output is the kernel's. The bits of aligned say which of q, k and v can be read in quads.
//
// With GROUPED the two batch axes are the entries and the heads, and a work-group walks only the keys that its queries see.
//
// This is the tiling of FlashAttention (Dao et al., 2022), with the online softmax of Milakov and Gimelshein (2018).

#define QUERIES 32
#define KEYS 64
#define DEPTH 32 // of one slice of the queries and keys

// FETCH gives four elements along the depth of a line, with zeros beyond either limit.
#define FETCH(T, x, line, lines, at, depth, bit)                                                                       \
    T##_WIDEN4((line) < (lines) && (at) < (depth) ? FETCH4(T, x + ((line) * x##_strides.z + (at) * x##_strides.w),     \
                                                           x##_strides.w, (depth) - (at), aligned & (bit))             \
                                                  : (T##4)0)

// accumulate adds an outer product. Each of the four sums is a column.
INLINE void accumulate(float4 *sum, float4 rows, float4 columns) {
    sum[0] += rows * columns.x;
    sum[1] += rows * columns.y;
    sum[2] += rows * columns.z;
    sum[3] += rows * columns.w;
}

INLINE void store_column(local float4 *rows, int pitch, int line, float4 v) {
    local float *to = (local float *)rows + line;
    to[0] = v.x;
    to[4 * pitch] = v.y;
    to[8 * pitch] = v.z;
    to[12 * pitch] = v.w;
}

kernel __attribute__((reqd_work_group_size(128, 1, 1))) void
attention(int items, int4 size, int queries, int keys, int depth, int width, int zero_nan, int aligned, INPUT(Q, q),
          int4 q_strides, INPUT(K, k), int4 k_strides, INPUT(V, v), int4 v_strides
          GROUPED_LIST(AS_VALUE, AS_MEMORY), EPILOGUE_PARAMETERS) {
    // These hold slices of the queries and of the keys, transposed; and then the weights and the values.
    local float4 left[KEYS][QUERIES / 4 + 1], right[KEYS][KEYS / 4 + 1];
    local float4 scratch[16][QUERIES / 4 + 1];
    int4 tile = unravel(get_group_id(0), size);
    int item = get_local_id(0), down = item / 16, across = item % 16;
    int first = tile.z * QUERIES, column = tile.w * KEYS + across * 4;
    int own_line = item / 2 % 16, own_depth = (item / 32 * 2 + item % 2) * 4; // so that no two stores share a bank
    READ_BOUNDS(tile.x);
    q += q_at + place((int4)(tile.xy, 0, 0), q_strides);
    k += k_at + place((int4)(tile.x, tile.y / sharers, 0, 0), k_strides);
    v += v_at + place((int4)(tile.x, tile.y / sharers, 0, 0), v_strides);

    // The lanes of these are the item's four queries.
    float4 largest = SINK(tile.y), total = SINKS && across == 0 ? 1.0f : 0.0f;
    float4 sum[4] = {(float4)0.0f, (float4)0.0f, (float4)0.0f, (float4)0.0f};
    int4 row = min(first + down * 4 + (int4)(0, 1, 2, 3), (int4)(queries - 1)), row_end = KEY_ENDS(row);
    int end = KEY_END(min(first + QUERIES, queries) - 1);
    for (int start = KEY_FIRST(KEY_END(first)); start < end; start += KEYS) {
        float4 score[4] = {(float4)0.0f, (float4)0.0f, (float4)0.0f, (float4)0.0f};
        for (int d = own_depth; d - own_depth < depth; d += DEPTH) {
            float4 from_q[QUERIES / 16], from_k[KEYS / 16];
            UNROLL for (int i = 0; i < QUERIES / 16; i++)
                from_q[i] = FETCH(Q, q, first + own_line + 16 * i, queries, d, depth, 1);
            UNROLL for (int i = 0; i < KEYS / 16; i++)
                from_k[i] = FETCH(K, k, start + own_line + 16 * i, end, d, depth, 2);
            barrier(CLK_LOCAL_MEM_FENCE);
            UNROLL for (int i = 0; i < QUERIES / 16; i++)
                store_column(left[own_depth], QUERIES / 4 + 1, own_line + 16 * i, from_q[i]);
            UNROLL for (int i = 0; i < KEYS / 16; i++)
                store_column(right[own_depth], KEYS / 4 + 1, own_line + 16 * i, from_k[i]);
            barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
            for (int i = 0; i < DEPTH; i++)
                accumulate(score, left[i][down], right[i][across]);
        }
        float4 from_v[KEYS / 8], own_largest = -INFINITY;
        UNROLL for (int i = 0; i < KEYS / 8; i++) from_v[i] = FETCH(V, v, start + down + 8 * i, end, column, width, 4);
        UNROLL for (int j = 0; j < 4; j++) {
            int key = start + across * 4 + j;
#define SCORE(lane) IF_SEEN(key, row_end.lane, apply(score[j].lane, (int4)(tile.xy, row.lane, min(key, end - 1)), EPILOGUE))
            score[j] = (float4)(SCORE(x), SCORE(y), SCORE(z), SCORE(w));
            own_largest = fmax(own_largest, score[j]);
        }
        scratch[across][down] = own_largest;
        barrier(CLK_LOCAL_MEM_FENCE);
        float4 before = largest;
        for (int i = 0; i < 16; i++)
            largest = fmax(largest, scratch[i][down]);
        // While all of a query's keys have been masked, there is nothing to subtract.
        float4 shift = select(largest, (float4)0.0f, largest == -INFINITY), scale = exp(before - shift);
        total *= scale;
        UNROLL for (int j = 0; j < 4; j++) {
            float4 weight = exp(score[j] - shift);
            left[j * 16 + across][down] = weight; // out of order, for the banks' sake
            total += weight;
            sum[j] *= scale;
        }
        UNROLL for (int i = 0; i < KEYS / 8; i++) right[down + 8 * i][across] = from_v[i];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
        for (int i = 0; i < KEYS; i++)
            accumulate(sum, left[i % 4 * 16 + i / 4][down], right[i][across]);
    }
    scratch[across][down] = total; // the last barrier came after all reads of the scratch
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0.0f;
    for (int i = 0; i < 16; i++)
        total += scratch[i][down];
    UNROLL for (int j = 0; j < 4; j++) {
        float4 result = select(sum[j] / total, (float4)0.0f, !(total > 0.0f) & -zero_nan);
        result = UNLESS_BLIND(result, row_end);
        int last = column + j < width ? min(first + down * 4 + 4, queries) : 0;
        for (int i = first + down * 4; i < last; i++, result = result.yzwx)
            STORE(OUT, out + (out_at + place((int4)(tile.xy, i, column + j), out_strides)), result.x);
    }
}
