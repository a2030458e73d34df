// Indices that pick elements, and so must be checked. An index is one word or, low half first, two.

INLINE int2 read_index(global const int *p, int words) { return (int2)(p[0], words == 2 ? p[1] : p[0] >> 31); }

// checked_index returns an index that counts from 0, or -1 if it is out of range. With wraps, an index below zero counts
// from the end. The first of a run that is out of range is recorded in fault: the step, the two halves, and the length.
INLINE int checked_index(int2 index, int length, bool wraps, global int *fault, int step) {
    if (index.y == index.x >> 31 && index.x >= (wraps ? -length : 0) && index.x < length)
        return index.x < 0 ? index.x + length : index.x;
    if (atomic_cmpxchg(fault, 0, step + 1) == 0) {
        fault[1] = index.x;
        fault[2] = index.y;
        fault[3] = length;
    }
    return -1;
}
