// Where a work-item's block of M0 rows and N0 columns lies, in a kernel that keeps it in registers.
//
// The grid's first dimension runs over the columns and its second over the rows. With WINDOW the rows are output pixels,
// those of a block are on one line of the image, and the third dimension runs over the lines. With LAYERED it also runs
// over two batch axes, and with SPLIT too over the parts of the depth, whose results lie split_stride apart.
//
// Nothing here is a struct: Adreno's compiler puts one that is passed by value in private memory.

// An axis of a window is two vectors: course is (input size, output size, stride, padding before), and taps is (size,
// dilation). The argument rows counts lines if there is a window.
#if VOLUME
#define AXES_LIST(V) V(int4, x_course) V(int2, x_taps) V(int4, y_course) V(int2, y_taps) V(int4, z_course) V(int2, z_taps)
#elif WINDOW
#define AXES_LIST(V) V(int4, x_course) V(int2, x_taps) V(int4, y_course) V(int2, y_taps)
#define z_course (int4)(1, 1, 1, 0)
#define z_taps (int2)(1, 1)
#else
#define AXES_LIST(V)
#endif
#define BLOCK_LIST(V) \
    V(int, rows) V(int, columns) V(int, inner_batch) V(int, outer_batch) V(int, split_stride) AXES_LIST(V)

#define EACH_ROW UNROLL for (int i = 0; i < M0; i++)

// LOCATE_BLOCK ends a work-item that has no block. For the others it declares:
//
//     at         the index of the block's first result: batch, batch, row and column
//     rows_left  how many rows there are from that one on, in the matrix or the line
//     split      which part of the depth it sums
//     pixel      with WINDOW, its first output pixel: x, y, z and image
//
// With LAYERED it also finds the epilogue's operands at once, which then take fewer registers than their index would.
#define LOCATE_BLOCK                                      \
    if (WINDOW || LAYERED ? OUTSIDE_GRID : OUTSIDE_PLANE) \
        return;                                           \
    int4 at = (int4)(0, 0, 0, ID(0) * N0);                \
    int split = ID(2);                                    \
    LOCATE_ROWS;                                          \
    if (LAYERED) {                                        \
        at.y = peel(&split, inner_batch);                 \
        at.x = SPLIT ? peel(&split, outer_batch) : split; \
        ASSUME_STRIDES                                    \
        EACH_OPERAND(SEEK)                                \
    }                                                     \
    split = SPLIT ? split : 0;                            \
    out_at += split * split_stride

#define STORE_BLOCK(results) store_block(results, LAYERED ? (int4)0 : at, ROW_STEP, rows_left, columns - at.w, EPILOGUE)

#if !WINDOW
#define ROW_STEP 1
#define LOCATE_ROWS     \
    at.z = ID(1) * M0;  \
    int rows_left = rows - at.z
#else

// A transposed convolution of stride s is s ordinary ones along each axis, whose outputs interleave. A block's pixels
// are from one of them, so that they meet the same taps.
#define ROW_STEP (TRANSPOSED ? x_course.z : 1)
#define INPUT_STEP (TRANSPOSED ? 1 : x_course.z)

INLINE int4 first_pixel(int line, int row_step, int height, int depth) {
    int block = ID(1);
    int phase = TRANSPOSED ? peel(&block, row_step) : 0;
    int y = peel(&line, height);
    int z = VOLUME ? peel(&line, depth) : 0;
    return (int4)(block * M0 * row_step + phase, y, z, line);
}

#define LOCATE_ROWS                                                          \
    int out_line = LAYERED ? peel(&split, rows) : split;                     \
    int4 pixel = first_pixel(out_line, ROW_STEP, y_course.y, z_course.y);    \
    int rows_left = x_course.y - pixel.x;                                    \
    if (TRANSPOSED && rows_left <= 0)                                        \
        return;                                                              \
    at.z = out_line * x_course.y + pixel.x

// BETWEEN_INPUTS is where a tap of a transposed window falls if it meets no input. It is far outside any axis.
#define BETWEEN_INPUTS (INT_MIN / 2)

// under returns the place along an axis of the input under a tap, which may be in the padding.
INLINE int under(int output, int tap, int4 course, int2 taps) {
    if (!TRANSPOSED)
        return output * course.z - course.w + tap * taps.y;
    int spread = output + course.w - tap * taps.y;
    int input = spread / course.z;
    return input * course.z == spread ? input : BETWEEN_INPUTS;
}

// input_line returns the number of an input line, or -1 for one in the padding.
INLINE int input_line(int image, int z, int y, int depth, int height) {
    bool inside = ((uint)y < (uint)height) & ((uint)z < (uint)depth);
    return inside ? (image * depth + z) * height + y : -1;
}

// EACH_TAP loops over the taps of an axis. It tells the compiler that there is one at least.
#define EACH_TAP(tap, taps) for (int tap = 0, more = 1; more; more = ++tap < taps.x)

// EACH_TAP_LINE loops over the lines of a window. In it, INPUT_LINE is the one under the taps.
#define EACH_TAP_LINE EACH_TAP(tap_z, z_taps) EACH_TAP(tap_y, y_taps)
#define INPUT_LINE                                                                                                     \
    input_line(pixel.w, VOLUME ? under(pixel.z, tap_z, z_course, z_taps) : 0, under(pixel.y, tap_y, y_course, y_taps), \
               z_course.x, y_course.x)

// IS_INSIDE reports whether there is a pixel at x on such a line, and PIXEL_AT gives its number.
#define IS_INSIDE(line, along) ((uint)(along) < ((line) < 0 ? 0u : (uint)x_course.x))
#define PIXEL_AT(line, along) ((uint)(line) * x_course.x + (along))
#endif
