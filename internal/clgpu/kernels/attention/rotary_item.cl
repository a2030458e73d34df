// ops.Rotary. An item turns one pair, or copies two of the elements that follow the pairs. The grid runs over those, the tokens,
// and the heads of all entries.

#define ROTARY_LIST(V, M)                                                                                           \
    V(int4, x_strides) V(int4, y_strides) V(int2, positions_strides) V(int, heads) V(int, size) V(int, angles)      \
    V(int, table_rows) V(int, interleaved) FLOAT_INPUT(V, M, x) FLOAT_INPUT(V, M, cosines) FLOAT_INPUT(V, M, sines) \
    FLOAT_OUTPUT(V, M, y) LISTED_INPUT(V, M, int2, positions) FAULT_LIST(V, M)

INLINE void rotary_item(int4 id ROTARY_LIST(AS_VALUE, AS_MEMORY)) {
    int entry = id.z, pair = id.x;
    int head = peel(&entry, heads);
    int position = saturated(positions[positions_at + entry * positions_strides.x + id.y * positions_strides.y]);
    if ((uint)position >= (uint)table_rows) {
        RECORD_FAULT;
        return;
    }

    bool adjacent = interleaved || pair >= angles;
    int4 first = (int4)(entry, head, id.y, adjacent ? 2 * pair : pair), second = first;
    second.w = min(first.w + (adjacent ? 1 : angles), size - 1);
    float2 v = (float2)(LOAD_FLOAT(x, place(first, x_strides)), LOAD_FLOAT(x, place(second, x_strides)));
    if (pair < angles) {
        int angle = position * angles + pair;
        float cosine = LOAD_FLOAT(cosines, angle), sine = LOAD_FLOAT(sines, angle);
        v = (float2)(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
    }
    STORE_FLOAT(y, place(first, y_strides), v.x);
    STORE_FLOAT(y, place(second, y_strides), v.y);
}
