// ops.CacheWrite. A work-item writes one element, and the grid runs over the columns, the rows, and the heads of all entries.
// In place, the grid's rows are only the new ones, and the past is not read. The type of the past is an argument, since a
// cache that the caller gave as float32 is halves from then on.

#define CACHE_WRITE_LIST(V, M)                                                                                      \
    V(int4, past_strides) V(int4, x_strides) V(int4, y_strides) V(int, heads) V(int, past_rows) V(int, new_rows)    \
    V(int, length) V(int, in_place) V(int, past_is_half) LISTED_INPUT(V, M, ushort, past) LISTED_INPUT(V, M, X, x)  \
    LISTED_OUTPUT(V, M, Y, y) ENTRY_LIST(V, M, starts) ENTRY_LIST(V, M, ends) FAULT_LIST(V, M)

DECLARE_PACK(CACHE_WRITE_LIST)
kernel void cache_write(PARAMETERS(CACHE_WRITE_LIST)) {
    UNPACK(CACHE_WRITE_LIST);
    if (OUTSIDE_GRID)
        return;
    int entry = ID(2);
    int head = peel(&entry, heads);
    int start = FOR_ENTRY(starts, entry, 0), end = FOR_ENTRY(ends, entry, 0);
    if (start < 0 || start > past_rows || end < max(start, 1) || end > length || end - start > new_rows) {
        RECORD_FAULT;
        return;
    }

    int4 at = (int4)(entry, head, in_place ? start + ID(1) : ID(1), ID(0));
    float element = 0.0f;
    if (at.z < start) {
        int from = past_at + place(at, past_strides);
        element = past_is_half ? widen(past[from]) : ((global const float *)past)[from];
    } else if (at.z < end) {
        element = LOAD(X, x + (x_at + place(at - (int4)(0, 0, start, 0), x_strides)));
    } else if (in_place) {
        return;
    }
    STORE(Y, y + (y_at + place(at, y_strides)), element);
}
