// A product of matrices of any type, whose sums are of type WRAPPING. A work-item makes one result. The strides of each
// operand are those of two batch axes, its rows and its columns.

kernel void any_gemm(int4 items, int inner, int depth, INPUT(X, a), int4 a_strides, INPUT(X, b), int4 b_strides,
                          OUTPUT(X, y), int4 y_strides) {
    if (OUTSIDE_GRID)
        return;
    int outer = ID(2);
    int second = peel(&outer, inner);
    a_at += place((int4)(outer, second, ID(1), 0), a_strides);
    b_at += place((int4)(outer, second, 0, ID(0)), b_strides);

    WRAPPING sum = 0;
    for (int k = 0; k < depth; k++, a_at += a_strides.w, b_at += b_strides.z)
        sum += (WRAPPING)a[a_at] * (WRAPPING)b[b_at];
    y[y_at + place((int4)(outer, second, ID(1), ID(0)), y_strides)] = sum;
}
