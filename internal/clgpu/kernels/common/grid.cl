// A kernel over a grid of three dimensions, whose size is its first argument. The hardware then does the divisions that
// turn a work-item's number into an index, which are slow on a phone.

#undef ITEM_COUNT
#define ITEM_COUNT int4

#define ID(dimension) ((int)get_global_id(dimension))
#define OUTSIDE_PLANE ((ID(0) >= items.x) | (ID(1) >= items.y))
#define OUTSIDE_GRID (OUTSIDE_PLANE | (ID(2) >= items.z))

// peel splits off the innermost of several axes that share a dimension, and leaves the others' number.
//
// An integer division takes Mali 45 instructions, and its compiler runs them even under a condition that is false. This
// loop subtracts a floating-point quotient that is just too small. It turns once or twice, and not at all for outer axes
// of size 1.
INLINE int peel(int *number, int size) {
    int inner = *number, outer = 0;
    while (inner >= size) {
        int part = max((int)(inner * (0.99999f / size)), 1);
        outer += part;
        inner -= part * size;
    }
    *number = outer;
    return inner;
}
