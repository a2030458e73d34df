// Packs 8-bit weights for gemm_int8.cl, as signed bytes. A work-item packs one column, into a panel that is width
// columns wide. A row of the panel has a word for each column: four weights along the depth, with each tap's channels
// padded to four by zeros. Two more rows hold the sum of the column and its zero point.
//
// With FRAGMENTS it is for gemm_tensor_int8.cl. The rows are then padded to whole steps, and each 16 of them are a block of
// pack_fragments.cl.

INLINE int word_place(int row, int column, int width) {
    if (!FRAGMENTS)
        return row * width + column;
    int fragment = row % 4 / 2 * 2 + column % 4 / 2, lane = column / 4 * 4 + row % 16 / 4;
    return row / 16 * 512 + fragment * 128 + lane * 4 + row % 2 * 2 + column % 2;
}

kernel void pack_int8(int items, int4 size, int columns, int taps, int channels, INPUT(W, w), int4 w_strides,
                   INPUT(W, zero), int4 zero_strides, OUTPUT(uint, packed), int4 packed_strides) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), size); // the batch, the panel, and the column within it
    int width = size.w, column = at.z * width + at.w, shift = (W)-1 < 0 ? 0 : 128, sum = 0;
    int own = at.w, row = 0;
    packed += packed_at + place((int4)(at.xyz, 0), packed_strides);
    at.zw = (int2)(min(column, columns - 1), 0);
    w += w_at + place(at, w_strides);
    for (int tap = 0; tap < taps; tap++)
        for (int c = 0; c < channels; c += 4, row++) {
            global const W *p = w + (tap * channels + c) * w_strides.w;
            int4 four = convert_int4(FETCH4(W, p, w_strides.w, channels - c, false)) - shift;
            four &= c + (int4)(0, 1, 2, 3) < channels;
            sum += four.x + four.y + four.z + four.w;
            packed[word_place(row, own, width)] = as_uint(convert_char4(four));
        }
    for (; FRAGMENTS && row % 32 != 0; row++)
        packed[word_place(row, own, width)] = 0;
    packed[row * width + own] = sum;
    packed[(row + 1) * width + own] = zero[zero_at + place(at, zero_strides)] - shift;
}
