// The attention of one query to some of its keys, for a quad of the values' columns. Its scale is the largest score and the
// total of the weights, and its sum is that of the weighted values. Any such parts can be merged.
//
// In memory a part is its scale in one quad, and then its sums. The parts of a row lie together.

#define PARTS_LIST(V, M) V(int, keys) V(int, width) V(int, parts_in_row) M(global float *, parts) V(int, parts_at)
#define PART_QUADS (1 + ((uint)width + 3) / 4)
#define PART(row, i) ((global float4 *)(parts + parts_at) + ((row) * parts_in_row + (i)) * PART_QUADS)

// While all of a query's keys have been masked, there is nothing to subtract.
INLINE float shift_for(float largest) { return largest == -INFINITY ? 0.0f : largest; }

INLINE void merge(float2 *scale, float4 *sum, float2 other_scale, float4 other_sum) {
    float largest = fmax((*scale).x, other_scale.x), shift = shift_for(largest);
    float own = decay(shift - (*scale).x), other = decay(shift - other_scale.x);
    *scale = (float2)(largest, (*scale).y * own + other_scale.y * other);
    *sum = *sum * own + other_sum * other;
}

INLINE void store_part(global float4 *part, int column, float2 scale, float4 sum) {
    part[1 + (uint)column / 4] = sum;
    if (column == 0)
        part[0] = scale.xyxy;
}

// STORE_RESULT takes the merged parts of all the keys, and adds the sink. A query that sees no key gives zeros.
#define STORE_RESULT(entry, head, query, column, scale, sum)                                                         \
    do {                                                                                                             \
        if (SINKS)                                                                                               \
            merge(&scale, &sum, (float2)(SINK(head), 1.0f), 0.0f);                                                   \
        bool is_zero = KEY_END(query) == 0 || (ZERO_NAN && !(scale.y > 0.0f));                                       \
        store_columns(out + (uint)(out_at + place((int4)(entry, head, query, 0), out_strides) + column),             \
                      width - column, quads, is_zero ? (float4)0.0f : sum * (1.0f / scale.y));                       \
    } while (false)

// store_columns stores the first count of four columns.
INLINE void store_columns(global OUT *to, int count, int quads, float4 result) {
    if (quads)
        STORE4(OUT, to, result);
    NO_UNROLL for (count = quads ? 0 : min(count, 4); count > 0; count--, result = result.yzwx)
        STORE(OUT, to++, result.x);
}

// IN_BATCHES counts from 0 up to a limit, and on to the end of a batch. The loads of a batch wait together.
#define IN_BATCHES(i, limit, batch) \
    NO_UNROLL for (int i##_base = 0; i##_base < (limit); i##_base += (batch)) \
        UNROLL for (int i = i##_base, n = 0; n < (batch); i++, n++)

// MERGE_PARTS declares scale and sum, and merges into them the first count parts of a query.
#define MERGE_PARTS(first, count, column)                                                                     \
    float2 scale = (float2)(-INFINITY, 0.0f);                                                                 \
    float4 sum = 0.0f;                                                                                        \
    IN_BATCHES(i, count, BATCH) {                                                                             \
        int at = min(i, (count) - 1) * PART_QUADS;                                                            \
        float4 other = (first)[at];                                                                           \
        merge(&scale, &sum, (float2)(i < (count) ? other.x : -INFINITY, other.y), (first)[at + 1 + (column) / 4]); \
    }
