// Fetches the elements of [outer, length, inner] that sorted lines of entries name, and writes their places as int64. An
// element is WORDS of type X.

kernel void top_k(int4 items, int length, INPUT(uint, entries), INPUT(X, x), OUTPUT(Y, y), OUTPUT(uint, places)) {
    if (OUTSIDE_GRID)
        return;
    int k = items.x, inner = items.y, to = (ID(2) * k + ID(0)) * inner + ID(1);
    int place = PLACE_OF(ENTRIES(entries)[(ID(2) * inner + ID(1)) * k + ID(0)]);
    int from = (ID(2) * length + place) * inner + ID(1);
    UNROLL for (int word = 0; word < WORDS; word++)
        STORE(Y, y + (y_at + WORDS * to + word), LOAD(X, x + (x_at + WORDS * from + word)));
    vstore2((uint2)(place, 0), to, places + places_at);
}
