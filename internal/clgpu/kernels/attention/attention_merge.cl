// Merges the parts that attention_decode.cl has left. The grid runs over the quads of columns, the queries, and the heads of
// all entries.

kernel void attention_merge(int4 items, int heads PARTS_LIST(AS_VALUE, AS_MEMORY) GROUPED_LIST(AS_VALUE, AS_MEMORY),
                            EPILOGUE_PARAMETERS) {
    if (OUTSIDE_GRID)
        return;
    int entry = ID(2), query = ID(1), column = 4 * ID(0);
    int head = peel(&entry, heads);
    READ_BOUNDS(entry);
    global const float4 *first = PART(ID(2) * items.y + query, 0);
    MERGE_PARTS(first, parts_in_row, column);
    STORE_RESULT(entry, head, query, column, scale, sum);
}
