// Turns each tuple of width indices into the number of the slot that it picks. The table has a size and a step for each of the
// axes of the tuple's own position, the innermost first, and then for each index.
//
// The result for a tuple is an entry of sort_entry.cl, whose key is the slot, or -1 if an index is out of range. With claims, the
// result for a slot is instead the last tuple that picks it. Those results must start as -1.

kernel void locate_tuples(int items, int axes, int width, int words, int wraps, int claims, INPUT(int, table), INPUT(int, indices),
                          OUTPUT(int, results), global int *fault, int step) {
    int tuple = get_global_id(0);
    if (tuple >= items)
        return;
    table += table_at;
    indices += indices_at + tuple * width * words;

    int slot = 0;
    for (int axis = 0, rest = tuple; axis < axes; axis++, table += 2)
        slot += peel(&rest, table[0]) * table[1];
    for (int j = 0; j < width && slot >= 0; j++, table += 2, indices += words) {
        int index = checked_index(read_index(indices, words), table[0], wraps, fault, step);
        slot = index < 0 ? -1 : slot + index * table[1];
    }

    if (!claims)
        vstore2((int2)(slot, tuple), tuple, results + results_at);
    else if (slot >= 0)
        atomic_max(results + results_at + slot, tuple);
}
