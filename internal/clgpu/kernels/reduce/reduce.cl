// Folds [outer, length, inner] to [outer, pieces, inner], where a piece covers chunk of the length.

kernel void reduce(int lines, int length, int inner, int items_per_line, int pieces, int chunk, int kind, int divisor,
                   INPUT(X, x), OUTPUT(Y, y)) {
    local VALUE scratch[GROUP];
    reducer t = reducer_of(items_per_line, inner);
    int4 at = unravel(min(t.line, lines - 1), (int4)(0, INT_MAX, pieces, inner));
    int own = t.line < lines ? min(chunk, length - at.z * chunk) : 0;
    x += x_at + (at.y * length + at.z * chunk) * inner + at.w;
    VALUE result = kind == LARGEST ? LOWEST : kind == SMALLEST ? HIGHEST : kind == PRODUCT ? 1 : 0;
    EACH_OWN(own) result = fold(kind, result, LOAD(X, x + i * inner));
    result = all_reduce(t, scratch, kind, result);
    if (t.line < lines && t.member == 0)
        STORE(Y, y + y_at + t.line, divisor == 1 ? result : result / (VALUE)divisor);
}
