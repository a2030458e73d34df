// A tree reduction in local memory, for kernels that work along the middle axis of [outer, length, inner]. A power of
// two of a work-group's items shares each line, and reduces values of type VALUE. A reducer is one work-item's place
// among those items.

typedef struct {
    int line;         // may be past the last, and such a member must still reach each barrier
    int member, size; // the item's index among those that share the line, and their number
    int spacing;      // between those items, in the work-group
} reducer;

// reducer_of puts side by side the work-items that read neighbouring elements.
INLINE reducer reducer_of(int size, int inner) {
    reducer t;
    uint item = get_local_id(0);
    t.size = min(size, (int)get_local_size(0));
    uint lines_per_group = (uint)get_local_size(0) / t.size;
    t.spacing = inner == 1 ? 1 : lines_per_group;
    t.member = inner == 1 ? item % t.size : item / lines_per_group;
    t.line = get_group_id(0) * lines_per_group + (inner == 1 ? item / t.size : item % lines_per_group);
    return t;
}

enum { SUM, MEAN, LARGEST, SMALLEST, PRODUCT }; // as in ops.Reduction

// WRAPPING is the type in which sums and products of VALUE wrap round.
INLINE VALUE fold(int kind, VALUE x, VALUE y) {
    return kind <= MEAN       ? (VALUE)((WRAPPING)x + (WRAPPING)y)
           : kind == LARGEST  ? LARGER(x, y)
           : kind == SMALLEST ? SMALLER(x, y)
                              : (VALUE)((WRAPPING)x * (WRAPPING)y);
}

// all_reduce returns to every member the reduction of all the members' values.
INLINE VALUE all_reduce(reducer t, local VALUE *scratch, int kind, VALUE own) {
    int item = get_local_id(0);
    scratch[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int rest = t.size / 2; rest > 0; rest /= 2) {
        if (t.member < rest)
            scratch[item] = fold(kind, scratch[item], scratch[item + rest * t.spacing]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    VALUE all = scratch[item - t.member * t.spacing];
    barrier(CLK_LOCAL_MEM_FENCE);
    return all;
}

#define EACH_OWN(length) for (int i = t.member; i < (length); i += t.size)
