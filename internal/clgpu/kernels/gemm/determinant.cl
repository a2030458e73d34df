// Gaussian elimination with partial pivoting, in place. A work-group takes a matrix, and its items take columns. Column k is not
// written in step k, so that each item can find the pivot by itself, and a step needs one barrier.

kernel void determinant(int4 items, int n, global float *a, int a_at, OUTPUT(float, y)) {
    a += a_at + get_group_id(0) * n * n;
    float mantissa = 1.0f; // the exponent is kept apart, since a product on the way may be out of range
    int exponent = 0;
    for (int k = 0; k < n; k++) {
        int best = k;
        float pivot = a[k * n + k];
        for (int row = k + 1; row < n; row++) {
            float v = a[row * n + k];
            best = fabs(v) > fabs(pivot) ? row : best;
            pivot = fabs(v) > fabs(pivot) ? v : pivot;
        }

        for (int j = k + 1 + get_local_id(0); j < (pivot == 0.0f ? 0 : n); j += get_local_size(0)) {
            float top = a[best * n + j];
            for (int row = k + 1; row < n; row++) {
                int from = row == best ? k : row;
                a[row * n + j] = a[from * n + j] - quotient(a[from * n + k], pivot) * top;
            }
        }

        int of_pivot, of_product;
        float factor = frexp(best == k ? pivot : -pivot, &of_pivot);
        mantissa = frexp(mantissa == 0.0f ? 0.0f : mantissa * factor, &of_product);
        exponent += of_pivot + of_product;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    if (get_local_id(0) == 0)
        y[y_at + get_group_id(0)] = ldexp(mantissa, clamp(exponent, -200, 200));
}
