// Resamples the middle axes of [outer, height, width, inner]. A work-item makes four inner elements of one pixel. Each
// table holds, for each output and tap, an index and the bits of a weight; an index of -1 stands for the outside.

kernel void resize(int4 items, int height, int inner, int2 taps, float outside, INPUT(int, down), INPUT(int, across),
                   INPUT(X, x), int4 strides, int aligned, EPILOGUE_PARAMETERS) {
    if (OUTSIDE_GRID)
        return;
    int outer = ID(2);
    int y = peel(&outer, height);
    int4 at = (int4)(outer, y, ID(1), 4 * ID(0));
    down += down_at + 2 * at.y * taps.x;
    across += across_at + 2 * at.z * taps.y;
    x += x_at + at.x * strides.x + at.w * strides.w;

    float4 sum = outside;
    if (down[0] >= 0 && across[0] >= 0) {
        sum = 0.0f;
        for (int i = 0; i < taps.x; i++)
            for (int j = 0; j < taps.y; j++) {
                global const X *p = x + (down[2 * i] * strides.y + across[2 * j] * strides.z);
                float weight = as_float(down[2 * i + 1]) * as_float(across[2 * j + 1]);
                sum += weight * X_WIDEN4(FETCH4(X, p, strides.w, inner - at.w, aligned));
            }
    }
    store_rows(&sum, at, 1, 1, inner - at.w, EPILOGUE);
}
