// Folds [outer, length, inner] to [outer, pieces, inner], where a piece covers chunk of the length. KIND is the
// reduction, and DIVIDE the division that ends a mean of integers.

#ifndef DIVIDE
#define DIVIDE(x, y) ((x) / (y))
#endif

kernel void reduce(int lines, int length, int inner, int items_per_line, int pieces, int chunk, int divisor,
                   INPUT(X, x), OUTPUT(Y, y)) {
    local VALUE scratch[GROUP];
    LOCATE_MEMBER;
    int4 at = unravel(min(own_line, lines - 1), (int4)(0, INT_MAX, pieces, inner));
    int own = own_line < lines ? min(chunk, length - at.z * chunk) : 0;
    x += x_at + (at.y * length + at.z * chunk) * inner + at.w;
    VALUE result = KIND == LARGEST ? LOWEST : KIND == SMALLEST ? HIGHEST : KIND == PRODUCT ? 1 : 0;
    EACH_OWN(own) result = fold(KIND, result, LOAD(X, x + i * inner));
    result = ALL_REDUCE(KIND, result);
    if (own_line < lines && member == 0)
        STORE(Y, y + y_at + own_line, KIND == MEAN ? DIVIDE(result, (VALUE)divisor) : result);
}
