// A formula over strided operands, which is a copy when the formula is empty. With HAS_ACCUMULATOR, its first operand
// is the sum of the parts that a product has left.

kernel void elementwise(int items, int4 size,
#if HAS_ACCUMULATOR
                        INPUT(float, parts), int4 parts_strides, int splits, int split_stride,
#endif
                        EPILOGUE_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), size);
    at.w *= quads ? 4 : 1;
    float4 acc = 0.0f;
#if HAS_ACCUMULATOR
    parts += parts_at + place(at, parts_strides);
    if (quads && parts_strides.w != 0) {
#pragma unroll 4
        for (int i = 0; i < splits; i++)
            acc += *(global const float4 *)(parts + i * split_stride);
    } else {
        for (int i = 0; i < splits; i++)
            acc += parts[i * split_stride];
    }
#endif
    if (quads)
        store_result4(acc, at, EPILOGUE);
    else
        store_result1(acc.x, at, EPILOGUE);
}
