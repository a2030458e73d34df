// ir.Quantise, or with INVERSE ir.Dequantise, of [outer, length, inner], where no element-wise chain stands in for them. The
// strides of the scale and of the zero point are those of the outer axis, of a block of the length, and of the inner axis.
//
// Distances from the zero point are of the unsigned type WRAPPING, in which they are exact. A quotient is rounded to the type Q.

kernel void quantise(int4 items, int block, int2 range, INPUT(X, x), INPUT(S, scale), int4 scale_strides, INPUT(Z, zero),
                     int4 zero_strides, OUTPUT(Y, y)) {
    if (OUTSIDE_GRID)
        return;
    int along = ID(1), at = (ID(2) * items.y + ID(1)) * items.x + ID(0);
    peel(&along, block);
    int4 shared = (int4)(ID(2), along, ID(0), 0);
    float factor = LOAD(S, scale + (scale_at + place(shared, scale_strides)));
    Z origin = zero[zero_at + place(shared, zero_strides)];

#if INVERSE
    X v = x[x_at + at];
    float distance = v < origin ? -(float)((WRAPPING)origin - (WRAPPING)v) : (float)((WRAPPING)v - (WRAPPING)origin);
    STORE(Y, y + (y_at + at), distance * factor);
#else
    float steps = rint(Q_WIDEN(Q_NARROW(LOAD(X, x + (x_at + at)) / factor)));
    uint distance = fabs(steps) < 0x1p32f ? (uint)fabs(steps) : UINT_MAX;
    y[y_at + at] = steps > 0.0f ? origin + min(distance, (uint)range.y - origin) : origin - min(distance, origin - (uint)range.x);
#endif
}
