// Transforms the weights for Winograd's F(4,3), at the points 0, ±1, ±2 and infinity. A work-item turns one 3×3 filter into
// an element of 36 right operands. Both are packed in one layout, in a row of which a tap has items.x elements.

INLINE void spread_taps(float *v, int step) {
    float a = v[0], b = v[step], c = v[2 * step];
    v[0] = 0.25f * a;
    v[step] = (-1.0f / 6.0f) * (a + c + b);
    v[2 * step] = (-1.0f / 6.0f) * (a + c - b);
    v[3 * step] = (1.0f / 24.0f) * (a + 4.0f * c + 2.0f * b);
    v[4 * step] = (1.0f / 24.0f) * (a + 4.0f * c - 2.0f * b);
    v[5 * step] = c;
}

kernel void winograd_filters(int4 items, INPUT(B, b), int b_pitch, OUTPUT(float, y), int y_pitch) {
    if (OUTSIDE_GRID)
        return;
    float v[36];
    uint from = b_at + ID(1) * b_pitch + ID(0);
    UNROLL for (int i = 0; i < 9; i++, from += items.x) v[i / 3 * 6 + i % 3] = LOAD(B, b + from);

    UNROLL for (int i = 0; i < 3; i++) spread_taps(v + 6 * i, 1);
    UNROLL for (int i = 0; i < 6; i++) spread_taps(v + i, 6);

    uint to = y_at + ID(1) * y_pitch + ID(0);
    UNROLL for (int i = 0; i < 6; i++)
        UNROLL for (int j = 0; j < 6; j++, to += items.y * y_pitch) y[to] = v[6 * i + j];
}
