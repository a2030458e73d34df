// Picks from [outer, length, inner] into [outer, indices, inner]. An index is one word or, low half first, two.
// The first index of a run that is out of range is recorded in fault: the step, the two halves, and the length.

kernel void gather(int items, int4 size, int length, int words, INPUT(int, indices), INPUT(X, x), OUTPUT(Y, y),
                   global int *fault, int step) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), size);
    indices += indices_at + at.z * words;
    int low = indices[0], sign = low < 0 ? -1 : 0, high = words == 2 ? indices[1] : sign;
    if (high == sign && low >= -length && low < length) {
        int index = low < 0 ? low + length : low;
        STORE(Y, y + y_at + get_global_id(0), LOAD(X, x + x_at + (at.y * length + index) * size.w + at.w));
    } else if (atomic_cmpxchg(fault, 0, step + 1) == 0) {
        fault[1] = low;
        fault[2] = high;
        fault[3] = length;
    }
}
