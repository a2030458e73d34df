// Kernels that work along the middle axis of [outer, length, inner]. A team of work-items, a power of two that is at
// most the group, shares each line, and folds values of type VALUE through local memory.

typedef struct {
    int line;         // may be past the last, and such a member must still reach each barrier
    int member, size; // in the team
    int spacing;      // between the team's members, in the group
} team;

// join puts side by side the work-items that read neighbouring elements.
INLINE team join(int size, int inner) {
    team t;
    uint item = get_local_id(0);
    t.size = min(size, (int)get_local_size(0));
    uint teams = (uint)get_local_size(0) / t.size;
    t.spacing = inner == 1 ? 1 : teams;
    t.member = inner == 1 ? item % t.size : item / teams;
    t.line = get_group_id(0) * teams + (inner == 1 ? item / t.size : item % teams);
    return t;
}

enum { SUM, MEAN, LARGEST, SMALLEST, PRODUCT }; // as in ir.Reduction

// RING is the type in which sums and products of VALUE wrap round.
INLINE VALUE fold(int kind, VALUE x, VALUE y) {
    return kind <= MEAN       ? (VALUE)((RING)x + (RING)y)
           : kind == LARGEST  ? LARGER(x, y)
           : kind == SMALLEST ? SMALLER(x, y)
                              : (VALUE)((RING)x * (RING)y);
}

// agree returns to every member the fold of the whole team's values.
INLINE VALUE agree(team t, local VALUE *board, int kind, VALUE own) {
    int item = get_local_id(0);
    board[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int rest = t.size / 2; rest > 0; rest /= 2) {
        if (t.member < rest)
            board[item] = fold(kind, board[item], board[item + rest * t.spacing]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    VALUE all = board[item - t.member * t.spacing];
    barrier(CLK_LOCAL_MEM_FENCE);
    return all;
}

#define EACH_OWN(length) for (int i = t.member; i < (length); i += t.size)
