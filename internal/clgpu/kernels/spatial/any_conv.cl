// A convolution of any type over any_window.cl, whose sums are of type WRAPPING. A group has so many filters, and depth channels.

kernel void any_conv(WINDOW_PARAMETERS, int groups, int filters, int depth, int biased, INPUT(X, x), INPUT(W, weights),
                     INPUT(B, bias), OUTPUT(Y, y)) {
    LOCATE_PIXEL;
    int group = ID(0);
    peel(&group, filters);
    x += x_at + (ID(2) * pixels * groups + group) * depth;
    weights += weights_at + ID(0) * lines * window[TAPS] * depth;

    WRAPPING sum = biased ? LOAD(B, bias + bias_at + ID(0)) : 0;
    EACH_TAP {
        int source = SOURCE;
        for (int k = 0; k < (source < 0 ? 0 : depth); k++)
            sum += (WRAPPING)LOAD(X, x + (source * groups * depth + k)) * (WRAPPING)LOAD(W, weights + (TAP_NUMBER * depth + k));
    }
    STORE(Y, y + y_at + result_at, sum);
}
