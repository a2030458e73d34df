// With zero_nan, a line whose probabilities would be NaN gets zeros.

kernel void softmax(int lines, int length, int inner, int team_size, int logarithm, int zero_nan,
                    INPUT(X, x), OUTPUT(Y, y)) {
    local float board[GROUP];
    team t = join(team_size, inner);
    int line = min(t.line, lines - 1), own = t.line < lines ? length : 0;
    int start = line / inner * length * inner + line % inner;
    x += x_at + start;
    y += y_at + start;
    float largest = -INFINITY, total = 0.0f;
    EACH_OWN(own) largest = fmax(largest, LOAD(X, x + i * inner));
    largest = agree(t, board, LARGEST, largest);
    EACH_OWN(own) total += exp(LOAD(X, x + i * inner) - largest);
    total = agree(t, board, SUM, total);
    float shift = log(total), scale = 1.0f / total;
    EACH_OWN(own) {
        float v = LOAD(X, x + i * inner) - largest;
        STORE(Y, y + i * inner, logarithm ? v - shift : zero_nan && isnan(total) ? 0.0f : exp(v) * scale);
    }
}
