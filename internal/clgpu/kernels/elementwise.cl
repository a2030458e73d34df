// A formula over strided operands, which is a copy when the formula is empty. With HEAD, its first operand is the sum
// of the parts that a product has left.

kernel void elementwise(int items, int4 size,
#if HEAD
                        INPUT(float, parts), int4 parts_strides, int splits, int split_stride,
#endif
                        TAIL_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), size);
    at.w *= quads ? 4 : 1;
    float4 head = 0.0f;
#if HEAD
    parts += parts_at + place(at, parts_strides);
    if (quads && parts_strides.w != 0) {
#pragma unroll 4
        for (int i = 0; i < splits; i++)
            head += *(global const float4 *)(parts + i * split_stride);
    } else {
        for (int i = 0; i < splits; i++)
            head += parts[i * split_stride];
    }
#endif
    if (quads)
        finish4(head, at, TAIL);
    else
        finish1(head.x, at, TAIL);
}
