// Walking the left operand of a product in tiles. With WINDOW its depth runs through the channels of each tap in turn, which are
// padded to a multiple of four.

// A cursor is a place in the depth of A, and a left_row the start of a row.
#if WINDOW
typedef origin left_row;
typedef struct {
    int channel;
    axes tap;
} cursor;

INLINE cursor cursor_at(window w, int channels, uint k) {
    uint padded = (channels + 3) & ~3;
    cursor c = {k % padded, nth_tap(w, k / padded)};
    return c;
}

INLINE cursor advance(window w, int channels, cursor c, int by) {
    for (c.channel += by; c.channel >= channels; c.channel -= (channels + 3) & ~3)
        c.tap = next_tap(w, c.tap);
    return c;
}
#else
#define WINDOW_LIST(V)
#define THE_WINDOW 0
typedef int window;
typedef int left_row;
typedef struct {
    int channel;
} cursor;

#define locate(w, row) (row)
#define source(w, row, tap) (row)

INLINE cursor cursor_at(window w, int channels, int k) {
    cursor c = {k};
    return c;
}

INLINE cursor advance(window w, int channels, cursor c, int by) { return cursor_at(w, channels, c.channel + by); }
#endif
