// ops.CacheWrite. An item writes one element, and the grid runs over the columns, the rows, and the heads of all entries. In
// place, the grid's rows are only the new ones, and the past is not read.

#define CACHE_WRITE_LIST(V, M)                                                                                      \
    V(int4, past_strides) V(int4, x_strides) V(int4, y_strides) V(int, heads) V(int, past_rows) V(int, new_rows)    \
    V(int, length) V(int, in_place) FLOAT_INPUT(V, M, past) FLOAT_INPUT(V, M, x) FLOAT_OUTPUT(V, M, y)              \
    ENTRY_LIST(V, M, starts) ENTRY_LIST(V, M, ends) FAULT_LIST(V, M)

INLINE void cache_write_item(int4 id CACHE_WRITE_LIST(AS_VALUE, AS_MEMORY)) {
    int entry = id.z;
    int head = peel(&entry, heads);
    int start = FOR_ENTRY(starts, entry, 0), end = FOR_ENTRY(ends, entry, 0);
    if (start < 0 || start > past_rows || end < max(start, 1) || end > length || end - start > new_rows) {
        RECORD_FAULT;
        return;
    }

    int4 at = (int4)(entry, head, in_place ? start + id.y : id.y, id.x);
    float element = 0.0f;
    if (at.z < start)
        element = LOAD_FLOAT(past, place(at, past_strides));
    else if (at.z < end)
        element = LOAD_FLOAT(x, place(at - (int4)(0, 0, start, 0), x_strides));
    else if (in_place)
        return;
    STORE_FLOAT(y, place(at, y_strides), element);
}
