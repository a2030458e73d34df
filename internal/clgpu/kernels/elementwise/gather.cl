// Picks elements by tuples of up to four indices. Index j of a tuple is below lengths[j], and moves steps[j] elements.
// An index is one word or, low half first, two. The first of a run that is out of range is recorded in fault: the step,
// the two halves, and the length. With wraps, an index below zero counts from the end.

kernel void gather(int4 items, int inner, int width, int4 lengths, int4 steps, int words, int wraps,
                   INPUT(int, indices), int4 indices_strides, INPUT(X, x), int4 x_strides, OUTPUT(Y, y), int4 y_strides,
                   global int *fault, int step) {
    if (OUTSIDE_GRID)
        return;
    int outer = ID(2);
    int second = peel(&outer, inner);
    int4 at = (int4)(outer, second, ID(1), ID(0));
    indices += indices_at + place(at, indices_strides);
    int from = x_at + place(at, x_strides);
    for (int j = 0; j < width; j++, indices += words, lengths = lengths.yzwx, steps = steps.yzwx) {
        int low = indices[0], sign = low < 0 ? -1 : 0, high = words == 2 ? indices[1] : sign;
        if (high != sign || low < (wraps ? -lengths.x : 0) || low >= lengths.x) {
            if (atomic_cmpxchg(fault, 0, step + 1) == 0) {
                fault[1] = low;
                fault[2] = high;
                fault[3] = lengths.x;
            }
            return;
        }
        from += (low < 0 ? low + lengths.x : low) * steps.x;
    }
    STORE(Y, y + (y_at + place(at, y_strides)), LOAD(X, x + from));
}
