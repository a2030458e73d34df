// ops.DynamicQuantise in two stages, which are the bits of an argument. First each work-group leaves the range of its elements. Then
// each merges all the ranges for itself, and quantises its elements. One launch can take both only if all its groups run at once.
//
// A range is the negated least and the greatest of some elements and zero, so that both ends are folded alike.

#define GROUP_RANGE(own) all_reduce(get_local_id(0), get_local_size(0), 1, scratch, LARGEST, own)

// A work-item takes a quad at a time, a whole grid apart. QUAD_AT has zeros past the end.
#define EACH_OWN_QUAD for (int i = 4 * get_global_id(0); i < length; i += 4 * get_global_size(0))
#define QUAD_AT(i) X_WIDEN4(FETCH4(X, x + (x_at + (i)), 1, length - (i), aligned))

// fmax also takes a NaN to the least value.
#define TO_BYTES(v) fmin(fmax(v, 0.0f), 255.0f)

// meet returns once each of so many groups has called it. The two counters are 0 before and after.
INLINE void meet(volatile global int *counters, int groups) {
    publish();
    atomic_inc(counters);
    while (counters[0] < groups) {
    }
    publish();
    if (atomic_inc(counters + 1) == groups - 1)
        counters[0] = counters[1] = 0;
}

#define QUANTISE_LIST(V, M)                                                                                           \
    V(int, stages) V(int, length) V(int, aligned) LISTED_INPUT(V, M, X, x) M(volatile global float *, ranges)         \
    V(int, ranges_at) LISTED_OUTPUT(V, M, uchar, y) LISTED_OUTPUT(V, M, float, scale)                                 \
    LISTED_OUTPUT(V, M, uchar, zero_point) M(global int *, counters)

DECLARE_PACK(QUANTISE_LIST)
kernel void dynamic_quantise(PARAMETERS(QUANTISE_LIST)) {
    UNPACK(QUANTISE_LIST);
    local float2 scratch[GROUP];
    ranges += ranges_at;
    float2 range = 0.0f;
    if (stages & 1) {
        EACH_OWN_QUAD {
            float4 v = QUAD_AT(i);
            range = LARGER(range, LARGER((float2)(-v.x, v.x), (float2)(-v.y, v.y)));
            range = LARGER(range, LARGER((float2)(-v.z, v.z), (float2)(-v.w, v.w)));
        }
    }
    range = GROUP_RANGE(range);
    if (stages & 1 && get_local_id(0) == 0) {
        ranges[2 * get_group_id(0)] = range.x;
        ranges[2 * get_group_id(0) + 1] = range.y;
        if (PTX && stages & 2)
            meet(counters, items.x);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    for (int i = get_local_id(0); i < (stages & 2 ? items.x : 0); i += get_local_size(0)) {
        float2 other = (float2)(ranges[2 * i], ranges[2 * i + 1]);
        range = LARGER(range, other);
    }
    range = GROUP_RANGE(range);
    if (!(stages & 2))
        return;

    float span = range.x + range.y, step = span == 0.0f ? 1.0f : span / 255.0f;
    float zero = TO_BYTES(rint(range.x / step));
    if (get_global_id(0) == 0) {
        scale[scale_at] = step;
        zero_point[zero_point_at] = (uchar)zero;
    }
    y += y_at;
    EACH_OWN_QUAD {
        uchar4 bytes = convert_uchar4(TO_BYTES(rint(QUAD_AT(i) / step) + zero));
        if (aligned)
            *(global uchar4 *)(y + i) = bytes;
        for (int j = i; !aligned && j < min(i + 4, length); j++, bytes = bytes.yzwx)
            y[j] = bytes.x;
    }
}
