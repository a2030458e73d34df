// A tree reduction in local memory, for kernels that work along the middle axis of [outer, length, inner]. A power of
// two of a work-group's items shares each line, and reduces values of type VALUE.

// LOCATE_MEMBER puts side by side the work-items that read neighbouring elements. It declares:
//
//     own_line         which may be past the last, and such a member must still reach each barrier
//     member, members  the item's index among those that share the line, and their number
//     spacing          between those items, in the work-group
//
// They are no struct, which Adreno's compiler would put in private memory. The sizes are powers of two.
#define LOG2(n) (31 - clz((int)(n)))
#define LOCATE_MEMBER                                                                          \
    int members = min(items_per_line, (int)get_local_size(0));                                 \
    int lines_per_group = (int)get_local_size(0) >> LOG2(members);                             \
    int spacing = inner == 1 ? 1 : lines_per_group;                                            \
    int member = (int)get_local_id(0) >> LOG2(spacing) & (members - 1);                        \
    int own_line = (int)get_group_id(0) * lines_per_group +                                    \
                   ((int)get_local_id(0) >> (inner == 1 ? LOG2(members) : 0) & (lines_per_group - 1))

enum { SUM, MEAN, LARGEST, SMALLEST, PRODUCT }; // as in ops.Reduction

// WRAPPING is the type in which sums and products of VALUE wrap round.
INLINE VALUE fold(int kind, VALUE x, VALUE y) {
    return kind <= MEAN       ? (VALUE)((WRAPPING)x + (WRAPPING)y)
           : kind == LARGEST  ? LARGER(x, y)
           : kind == SMALLEST ? SMALLER(x, y)
                              : (VALUE)((WRAPPING)x * (WRAPPING)y);
}

// ALL_REDUCE returns to every member the reduction of all the members' values.
#define ALL_REDUCE(kind, own) all_reduce(member, members, spacing, scratch, kind, own)
INLINE VALUE all_reduce(int member, int members, int spacing, local VALUE *scratch, int kind, VALUE own) {
    int item = get_local_id(0);
    scratch[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int rest = members >> 1; rest > 0; rest >>= 1) {
        if (member < rest)
            scratch[item] = fold(kind, scratch[item], scratch[item + rest * spacing]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    VALUE all = scratch[item - member * spacing];
    barrier(CLK_LOCAL_MEM_FENCE);
    return all;
}

#define EACH_OWN(length) for (int i = member; i < (length); i += members)
