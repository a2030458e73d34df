// Softmax, or with LOGARITHM its logarithm, in three passes over a line: the maximum, the sum of exponentials, and the
// results. With zero_nan, a line whose probabilities would be NaN gets zeros.

// Below this total the top probability is above 0.99, and rounding the total would cost its logarithm more than 1e-5.
#define NEARLY_CERTAIN 1.01f

kernel void softmax(int lines, int length, int inner, int items_per_line, int zero_nan,
                    INPUT(X, x), OUTPUT(Y, y)) {
    local float scratch[GROUP];
    LOCATE_MEMBER;
    int line = min(own_line, lines - 1), own = own_line < lines ? length : 0;
    int start = line / inner * length * inner + line % inner;
    x += x_at + start;
    y += y_at + start;
    float largest = -INFINITY, total = 0.0f;
    EACH_OWN(own) largest = fmax(largest, LOAD(X, x + i * inner));
    largest = ALL_REDUCE(LARGEST, largest);
    EACH_OWN(own) total += decay(largest - LOAD(X, x + i * inner));
    total = ALL_REDUCE(SUM, total);
    float shift = float_log(total), scale = 1.0f / total;
    if (LOGARITHM) {
        float others = 0.0f;
        EACH_OWN(total < NEARLY_CERTAIN ? own : 0) {
            float v = LOAD(X, x + i * inner) - largest;
            others += v < 0.0f ? decay(-v) : 0.0f;
        }
        others = ALL_REDUCE(SUM, others);
        if (total < NEARLY_CERTAIN)
            shift = float_log1p(others);
    }
    EACH_OWN(own) {
        float v = LOAD(X, x + i * inner) - largest;
        STORE(Y, y + i * inner, LOGARITHM ? v - shift : zero_nan && isnan(total) ? 0.0f : decay(-v) * scale);
    }
}
