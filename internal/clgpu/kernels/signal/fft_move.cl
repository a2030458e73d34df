// Copies lines into, between and out of the passes of an FFT. The strides of an operand are those of the position, of two axes
// of lines, and of the imaginary part, which is 0 if the numbers are real.
//
// A line is zero from position length on, and wherever x, which has given positions, ends sooner. With mirrors, its second half
// is the conjugate of its first. Each number may be conjugated, multiplied by the factor of its position, and conjugated again.

kernel void fft_move(int4 items, int length, int given, int mirrors, int conjugates_before, int conjugates_after, float scale,
                     int has_factors, INPUT(float, factors), int4 x_strides FLOAT_INPUT(AS_VALUE, AS_MEMORY, x), int4 y_strides,
                     OUTPUT(float, y)) {
    if (OUTSIDE_GRID)
        return;
    int position = ID(0);
    bool mirrored = mirrors && position > length - position;
    int source = mirrored ? length - position : position;

    float2 v = 0.0f;
    if (position < length && source < given) {
        int from = place((int4)(source, ID(1), ID(2), 0), x_strides);
        v = (float2)(LOAD_FLOAT(x, from), x_strides.w ? LOAD_FLOAT(x, from + x_strides.w) : 0.0f);
        v.y = mirrored != conjugates_before ? -v.y : v.y;
        if (has_factors)
            v = complex_product(v, vload2(position, factors + factors_at));
    }

    y += y_at + place((int4)(position, ID(1), ID(2), 0), y_strides);
    y[0] = v.x * scale;
    if (y_strides.w)
        y[y_strides.w] = (conjugates_after ? -v.y : v.y) * scale;
}
