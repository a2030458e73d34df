// Finds the place of the largest or the smallest element of each line, as a 64-bit integer in two words. Elements are
// compared by unsigned keys, of which the largest wins: flip reverses their order, and NaN wins either way. FLOATING
// and SIGNED say what the elements are.

INLINE VALUE key_of(global const X *p, VALUE flip) {
#if FLOATING
    float v = LOAD(X, p);
    uint bits = v == 0.0f ? 0 : as_uint(v);
    return isnan(v) ? UINT_MAX : (v < 0.0f ? ~bits : bits | 0x80000000) ^ flip;
#else
    return (VALUE)*p ^ (VALUE)SIGNED << (8 * sizeof(VALUE) - 1) ^ flip;
#endif
}

kernel void arg_reduce(int lines, int length, int inner, int items_per_line, int smallest, int last, INPUT(X, x),
                    OUTPUT(uint, y)) {
    local VALUE scratch[GROUP];
    LOCATE_MEMBER;
    int line = min(own_line, lines - 1), own = own_line < lines ? length : 0, found = -1;
    x += x_at + line / inner * length * inner + line % inner;
    VALUE best = 0, flip = -(VALUE)smallest;
    EACH_OWN(own) {
        VALUE key = key_of(x + i * inner, flip);
        if (found < 0 || key > best || (last && key == best)) {
            best = key;
            found = i;
        }
    }
    // Of the members that have the best, the one with the highest rank wins.
    VALUE rank = ALL_REDUCE(LARGEST, best) != best || found < 0 ? 0 : last ? found : length - 1 - found;
    rank = ALL_REDUCE(LARGEST, rank);
    if (own_line < lines && member == 0) {
        y[y_at + 2 * line] = last ? rank : length - 1 - rank;
        y[y_at + 2 * line + 1] = 0;
    }
}
