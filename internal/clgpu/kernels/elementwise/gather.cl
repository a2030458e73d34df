// Picks elements by tuples of up to four indices. Index j of a tuple is below lengths[j], and moves steps[j] elements.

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
        int index = checked_index(read_index(indices, words), lengths.x, wraps, fault, step);
        if (index < 0)
            return;
        from += index * steps.x;
    }
    STORE(Y, y + (y_at + place(at, y_strides)), LOAD(X, x + from));
}
