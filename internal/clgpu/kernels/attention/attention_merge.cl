// Merges the parts that attention_decode.cl has left. The grid runs over the quads of columns, the queries, and the heads of
// all entries.

kernel void attention_merge(int4 items, int heads, int width, int splits, int zero_nan, INPUT(float, all_parts),
                            EPILOGUE_PARAMETERS) {
    if (OUTSIDE_GRID)
        return;
    int entry = ID(2), column = 4 * ID(0);
    int head = peel(&entry, heads);
    global const float4 *parts = (global const float4 *)(all_parts + all_parts_at);
    parts += (ID(2) * items.y + ID(1)) * splits * PART_QUADS;
    MERGE_PARTS(parts, splits, column);
    out += out_at + place((int4)(entry, head, ID(1), 0), out_strides) + column;
    store_result(out, width - column, quads, zero_nan, scale.y, sum);
}
