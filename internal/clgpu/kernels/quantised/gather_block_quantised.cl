// ops.BlockQuantisedGather, from the packing that products read. A work-item makes one element, and the grid runs over the depth
// and the indices. An index is one word or, low half first, two.

kernel void gather_block_quantised(int4 items, int columns, int words, INPUT(int, indices) WEIGHTS_LIST(AS_VALUE, AS_MEMORY),
                                   OUTPUT(Y, y)) {
    if (OUTSIDE_PLANE)
        return;
    indices += (indices_at + ID(1)) * words;
    int column = words == 2 ? saturated((int2)(indices[0], indices[1])) : indices[0];
    column += column < 0 ? columns : 0;

    float element = 0.0f;
    if ((uint)column < (uint)columns) {
        int block = ID(0);
        int k = peel(&block, block_size);
        float4 quad = WEIGHTS_AT(column / 4, block * block_steps + k / 8, block, k % 8) * gain;
        float2 pair = column & 2 ? quad.zw : quad.xy;
        element = column & 1 ? pair.y : pair.x;
    }
    STORE(Y, y + (y_at + ID(1) * items.x + ID(0)), element);
}
