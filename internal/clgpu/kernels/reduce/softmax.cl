// Softmax or its logarithm, in three passes over a line: the maximum, the sum of exponentials, and the results.
// With zero_nan, a line whose probabilities would be NaN gets zeros.

// Below this total the top probability is above 0.99, and rounding the total would cost its logarithm more than 1e-5.
#define NEARLY_CERTAIN 1.01f

kernel void softmax(int lines, int length, int inner, int items_per_line, int logarithm, int zero_nan,
                    INPUT(X, x), OUTPUT(Y, y)) {
    local float scratch[GROUP];
    reducer t = reducer_of(items_per_line, inner);
    int line = min(t.line, lines - 1), own = t.line < lines ? length : 0;
    int start = line / inner * length * inner + line % inner;
    x += x_at + start;
    y += y_at + start;
    float largest = -INFINITY, total = 0.0f;
    EACH_OWN(own) largest = fmax(largest, LOAD(X, x + i * inner));
    largest = all_reduce(t, scratch, LARGEST, largest);
    EACH_OWN(own) total += exp(LOAD(X, x + i * inner) - largest);
    total = all_reduce(t, scratch, SUM, total);
    float shift = log(total), scale = 1.0f / total;
    if (logarithm) { // the same for the whole work-group, so that every item reaches the barriers
        float others = 0.0f;
        EACH_OWN(total < NEARLY_CERTAIN ? own : 0) {
            float v = LOAD(X, x + i * inner) - largest;
            others += v < 0.0f ? exp(v) : 0.0f;
        }
        others = all_reduce(t, scratch, SUM, others);
        if (total < NEARLY_CERTAIN)
            shift = log1p(others);
    }
    EACH_OWN(own) {
        float v = LOAD(X, x + i * inner) - largest;
        STORE(Y, y + i * inner, logarithm ? v - shift : zero_nan && isnan(total) ? 0.0f : exp(v) * scale);
    }
}
