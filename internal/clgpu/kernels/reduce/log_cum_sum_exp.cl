// ops.LogCumSumExp along the middle axis of [outer, length, inner], one line for each work-item.

kernel void log_cum_sum_exp(int4 items, int length, INPUT(X, x), OUTPUT(float, y)) {
    if (OUTSIDE_PLANE)
        return;
    float total = -INFINITY;
    for (int i = 0, at = ID(1) * length * items.x + ID(0); i < length; i++, at += items.x) {
        float v = LOAD(X, x + (x_at + at));
        // The difference of equal infinities would be NaN.
        total = v == total ? total + M_LN2_F : LARGER(total, v) + float_log1p(decay(fabs(total - v)));
        y[y_at + at] = total;
    }
}
