// Folds updates [count, size] into y [slots, size], given their entries from locate_tuples.cl in order. The work-item at the
// first entry of a slot folds all its updates, so that their order is the CPU's and no atomic operation is needed.
//
// FOLD(a, b) combines two of type VALUE.

kernel void scatter_reduce(int4 items, INPUT(uint, entries), INPUT(U, updates), OUTPUT(Y, y)) {
    if (OUTSIDE_PLANE)
        return;
    global const entry *sorted = ENTRIES(entries);
    int size = items.x, count = items.y, i = ID(1), slot = sorted[i].x;
    if (slot < 0 || (i > 0 && sorted[i - 1].x == slot))
        return;

    y += y_at + slot * size + ID(0);
    VALUE total = LOAD(Y, y);
    for (; i < count && sorted[i].x == slot; i++) {
        VALUE update = LOAD(U, updates + (updates_at + (int)PLACE_OF(sorted[i]) * size + ID(0)));
        total = FOLD(total, update);
    }
    STORE(Y, y, total);
}
