// ops.Rotary. A work-item turns one pair, or copies two of the elements that follow the pairs. The grid runs over those, the
// tokens, and the heads of all entries.

#define ROTARY_LIST(V, M)                                                                                        \
    V(int4, x_strides) V(int4, y_strides) V(int2, positions_strides) V(int, heads) V(int, size) V(int, angles)   \
    V(int, table_rows) V(int, interleaved) LISTED_INPUT(V, M, X, x) LISTED_INPUT(V, M, C, cosines)               \
    LISTED_INPUT(V, M, S, sines) LISTED_INPUT(V, M, int2, positions) LISTED_OUTPUT(V, M, Y, y) FAULT_LIST(V, M)

DECLARE_PACK(ROTARY_LIST)
kernel void rotary(PARAMETERS(ROTARY_LIST)) {
    UNPACK(ROTARY_LIST);
    if (OUTSIDE_GRID)
        return;
    int entry = ID(2), pair = ID(0);
    int head = peel(&entry, heads);
    int position = saturated(positions[positions_at + entry * positions_strides.x + ID(1) * positions_strides.y]);
    if ((uint)position >= (uint)table_rows) {
        RECORD_FAULT;
        return;
    }

    bool adjacent = interleaved || pair >= angles;
    int4 first = (int4)(entry, head, ID(1), adjacent ? 2 * pair : pair), second = first;
    second.w = min(first.w + (adjacent ? 1 : angles), size - 1);
    float2 v = (float2)(LOAD(X, x + (x_at + place(first, x_strides))), LOAD(X, x + (x_at + place(second, x_strides))));
    if (pair < angles) {
        int angle = position * angles + pair;
        float cosine = LOAD(C, cosines + (cosines_at + angle)), sine = LOAD(S, sines + (sines_at + angle));
        v = (float2)(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
    }
    STORE(Y, y + (y_at + place(first, y_strides)), v.x);
    STORE(Y, y + (y_at + place(second, y_strides)), v.y);
}
