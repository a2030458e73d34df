// Folds [outer, length, inner] to [outer, pieces, inner] pairs: the mean of a piece, which covers chunk of the length, and the sum
// of its squared deviations.

kernel void channel_moments(int lines, int length, int inner, int items_per_line, int pieces, int chunk, INPUT(X, x),
                            OUTPUT(float, y)) {
    local float2 scratch[GROUP];
    LOCATE_MEMBER;
    int4 at = unravel(min(own_line, lines - 1), (int4)(0, INT_MAX, pieces, inner));
    int own = min(chunk, length - at.z * chunk);
    x += x_at + (at.y * length + at.z * chunk) * inner + at.w;

    float pivot = LOAD(X, x);
    float2 sums = 0.0f;
    EACH_OWN(own) {
        float v = LOAD(X, x + i * inner);
        sums += (float2)(v, v - pivot);
    }
    sums = ALL_REDUCE(SUM, sums);
    float mean = average_of(sums.x, sums.y, pivot, own);

    float squares = 0.0f;
    EACH_OWN(own) {
        float v = LOAD(X, x + i * inner) - mean;
        squares += v * v;
    }
    squares = ALL_REDUCE(SUM, (float2)(squares, 0.0f)).x;
    if (own_line < lines && member == 0)
        vstore2((float2)(mean, squares), own_line, y + y_at);
}
