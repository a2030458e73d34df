// ops.SquaredDistances. A work-item takes one row of b and four of a, of which one past the last repeats it.

kernel void squared_distances(int4 items, int rows, int depth, INPUT(float, a), INPUT(float, b), OUTPUT(float, y)) {
    if (OUTSIDE_PLANE)
        return;
    int first = 4 * ID(1);
    int4 starts = a_at + min(first + (int4)(0, 1, 2, 3), (int4)(rows - 1)) * depth;
    b += b_at + ID(0) * depth;

    float4 sums = 0.0f;
    for (int k = 0; k < depth; k++) {
        float4 differences = (float4)(a[starts.x + k], a[starts.y + k], a[starts.z + k], a[starts.w + k]) - b[k];
        sums += differences * differences;
    }
    for (int row = first; row < min(first + 4, rows); row++, sums = sums.yzwx)
        y[y_at + row * items.x + ID(0)] = sums.x;
}
