// The last step of Winograd's F(4,3). A work-item turns a quad of 36 products [tiles, columns] into 4×4 pixels.
// The first two lanes of size are the height and the width of the result, and the others the same in tiles.

INLINE void gather(float4 *v, int step) {
    float4 near = v[step] + v[2 * step], near_odd = v[step] - v[2 * step];
    float4 far = v[3 * step] + v[4 * step], far_odd = v[3 * step] - v[4 * step];
    v[0] += near + far;
    v[step] = near_odd + 2.0f * far_odd;
    v[2 * step] = near + 4.0f * far;
    v[3 * step] = near_odd + 8.0f * far_odd + v[5 * step];
}

kernel void winograd_out(int items, int4 size, int column_quads, INPUT(float, products), TAIL_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), (int4)(0, size.zw, column_quads));
    global const float4 *from = (global const float4 *)(products + products_at) + get_global_id(0);
    float4 v[36];
    UNROLL for (int i = 0; i < 36; i++) v[i] = from[i * items];
    UNROLL for (int i = 0; i < 6; i++) gather(v + 6 * i, 1);
    UNROLL for (int i = 0; i < 4; i++) gather(v + i, 6);
    UNROLL for (int i = 0; i < 16; i++) {
        int y = at.y * 4 + i / 4, x = at.z * 4 + i % 4;
        if (y < size.x && x < size.y)
            finish4(v[i / 4 * 6 + i % 4], (int4)(0, 0, (at.x * size.x + y) * size.y + x, at.w * 4), TAIL);
    }
}
