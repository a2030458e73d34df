// A formula over strided operands, which is a copy when the formula is empty. A work-item makes a quad if QUADS is set,
// and otherwise one element. Only the last AXES of the four axes are longer than 1, and the first two share the grid's
// third dimension.
//
// With HAS_ACCUMULATOR, the formula's first operand is the sum of the parts that a product has left.

kernel void elementwise(int4 items, int inner,
#if HAS_ACCUMULATOR
                        INPUT(float, parts), int4 parts_strides, int splits, int split_stride,
#endif
                        EPILOGUE_PARAMETERS) {
    if (OUTSIDE_GRID)
        return;
    int outer = AXES > 2 ? ID(2) : 0;
    int4 at = (int4)(0, outer, AXES > 1 ? ID(1) : 0, QUADS ? 4 * ID(0) : ID(0));
    if (AXES > 3) {
        at.y = peel(&outer, inner);
        at.x = outer;
    }

    float4 sum = 0.0f;
#if HAS_ACCUMULATOR
    parts += parts_at + place(at, parts_strides);
    if (QUADS && parts_strides.w != 0) {
#pragma unroll 4
        for (int i = 0; i < splits; i++)
            sum += *(global const float4 *)(parts + i * split_stride);
    } else {
        for (int i = 0; i < splits; i++)
            sum += parts[i * split_stride];
    }
#endif
    store_rows(&sum, at, 1, 1, 1, EPILOGUE);
}
