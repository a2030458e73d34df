// Makes a line of entries for each line along the middle axis of [outer, length, inner]. The bits of flip reverse the order.

kernel void sort_keys(int4 items, uint2 encoding, uint flip, INPUT(X, x), OUTPUT(uint, entries)) {
    if (OUTSIDE_GRID)
        return;
    int length = items.x, inner = items.y, place = ID(0);
    uint2 key = order_key(x + (x_at + WORDS * ((ID(2) * length + place) * inner + ID(1))), encoding) ^ flip;
    NEW_ENTRIES(entries)[(ID(2) * inner + ID(1)) * length + place] = ENTRY(key, place);
}
