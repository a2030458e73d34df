// Layer normalisation. The variance is taken round the mean, in a pass of its own, so that a large mean costs no
// digits.

kernel void norm(int lines, int length, int inner, int items_per_line, int rms, float epsilon, int scaled, int shifted,
                 INPUT(X, x), INPUT(S, scale), INPUT(B, bias), OUTPUT(Y, y)) {
    local float2 scratch[GROUP];
    LOCATE_MEMBER;
    int start = min(own_line, lines - 1) * length, own = own_line < lines ? length : 0;
    x += x_at + start;
    y += y_at + start;

    float pivot = LOAD(X, x);
    float2 sums = 0.0f;
    EACH_OWN(rms ? 0 : own) {
        float v = LOAD(X, x + i);
        sums += (float2)(v, v - pivot);
    }
    sums = ALL_REDUCE(SUM, sums);
    float mean = average_of(sums.x, sums.y, pivot, length), squares = 0.0f;
    EACH_OWN(own) {
        float v = LOAD(X, x + i) - mean;
        squares += v * v;
    }
    float factor = rsqrt(ALL_REDUCE(SUM, (float2)(squares, 0.0f)).x / length + epsilon);

    EACH_OWN(own) {
        float v = (LOAD(X, x + i) - mean) * factor;
        if (scaled)
            v *= LOAD(S, scale + scale_at + i);
        if (shifted)
            v += LOAD(B, bias + bias_at + i);
        STORE(Y, y + i, v);
    }
}
