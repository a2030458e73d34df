// The running sum or product along the middle axis of [outer, length, inner], one line for each work-item. WRAPPING is
// the type in which they wrap round.

kernel void cumulative(int lines, int length, int inner, int product, int exclusive, int reverse,
                     INPUT(X, x), OUTPUT(Y, y)) {
    int line = get_global_id(0);
    if (line >= lines)
        return;
    int start = line / inner * length * inner + line % inner;
    WRAPPING total = product;
    for (int i = 0; i < length; i++) {
        int at = start + (reverse ? length - 1 - i : i) * inner;
        WRAPPING before = total, v = LOAD(X, x + x_at + at);
        total = product ? total * v : total + v;
        STORE(Y, y + y_at + at, exclusive ? before : total);
    }
}
