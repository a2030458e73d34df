// Copies [outer, inner, rows, channels] so that each row is whole quads, and puts before and after the rows as many more as
// the grid has room for. All that is added is zeros. A work-item makes one quad.

kernel void pad_rows(int4 items, int inner, int rows, int channels, int before, INPUT(X, x), int4 x_strides,
                     OUTPUT(X, y), int4 y_strides) {
    if (OUTSIDE_GRID)
        return;
    int outer = ID(2);
    int second = peel(&outer, inner);
    int4 at = (int4)(outer, second, ID(1), 4 * ID(0));
    y_strides.w = x_strides.w = 1;
    y += (uint)(y_at + place(at, y_strides));

    X4 v = 0;
    at.z -= before;
    if ((uint)at.z < (uint)rows)
        v = FETCH4(X, x + (uint)(x_at + place(at, x_strides)), 1, channels - at.w, false);
    *(global X4 *)y = v;
}
