// How gemm_direct.cl reads its operands. Each has cursors that move through the depth, in the form that costs a GPU the
// fewest instructions. Adreno loads from a buffer's start plus a 32-bit index. Mali (STEPPED) needs a whole address, which
// takes six instructions to make from an index and one to move on.

INLINE void transpose(real4 *v) {
    real4 p = v[0], q = v[1], r = v[2], t = v[3];
    v[0] = (real4)(p.x, q.x, r.x, t.x);
    v[1] = (real4)(p.y, q.y, r.y, t.y);
    v[2] = (real4)(p.z, q.z, r.z, t.z);
    v[3] = (real4)(p.w, q.w, r.w, t.w);
}

// The left operand has a cursor for each row, which counts in A_UNIT elements. POINT_AT sets one, and POINT_OR_PAD sets it
// to zeros for a pixel that is not inside. READ_LEFT fills x with the next quad of each row, of whose elements count
// exist. That is quad k of the depth, and done bytes past the first that the cursor gave.
#if A_IMAGE
#define A_LIST(V, M) M(read_only image1d_buffer_t, a) V(int, a_at) V(int, zero_pixel)
#else
#define A_LIST(V, M) LISTED_INPUT(V, M, A, a) LISTED_INPUT(V, M, A, zeros)
#endif

#if A_IMAGE
#define A_UNIT 4
#define DECLARE_CURSORS int left[M0], steps[M0]
#define POINT_AT(i, place) POINT_OR_PAD(i, place, true)
#define POINT_OR_PAD(i, place, inside) (left[i] = (inside) ? (place) : zero_pixel, steps[i] = (inside))
#define READ_LEFT(x, count) EACH_ROW x[i] = READ_IMAGE(a, left[i]), left[i] += steps[i]
#elif A_QUADS && !A_RUN && !WINDOW && !STEPPED
#define A_UNIT 4
#define DECLARE_CURSORS uint left[M0]
#define POINT_AT(i, place) (left[i] = (place))
#define READ_LEFT(x, count) EACH_ROW x[i] = A_REAL4(((global const A4 *)a)[left[i]++])
#else
#define A_UNIT 1
#define DECLARE_CURSORS global const A *left[M0]
#define POINT_AT(i, place) (left[i] = a + (place))
#define POINT_OR_PAD(i, place, inside) (left[i] = (inside) ? a + (place) : zeros + (uint)zeros_at)
#if !A_RUN
#define READ_LEFT(x, count) EACH_ROW x[i] = A_REAL4(READ4(A, AT_BYTE(A, left[i], done), count, A_QUADS))
#elif A_DEEP
#define READ_LEFT(x, count) EACH_ROW x[i] = A_REAL4(*(global const A4 *)(left[i] + QUAD_PLACE(A, k)))
#else
#define READ_LEFT(x, count)                                                                                   \
    EACH_ROW x[i] = A_REAL4(*(global const A4 *)(left[i & ~3] + QUAD_PLACE(A, k) + i % 4 * VECTOR_PITCH(A))); \
    UNROLL for (int i = 0; i < M0; i += 4) transpose(x + i)
#endif
#endif

// The right operand has a cursor for each quad of columns. START_RIGHT gives one, and MOVE_RIGHT takes them from one quad of
// the depth to another. READ_RIGHT gives vector q there; NEXT_VECTOR follows each, and NEXT_QUAD the last. One cursor
// serves the whole block if its quads are ADJACENT: always in one row of the packed blocks.
#define EACH_RIGHT UNROLL for (int j = 0; j < N0 / 4; j++)
#define COLUMN(j) ((j) == 0 ? at.w : min(at.w + 4 * (j), (columns - 1) & ~3))
#if B_IMAGE
#define B_LIST(V, M) M(read_only image1d_buffer_t, b) V(int, b_at)
#else
#define B_LIST(V, M) LISTED_INPUT(V, M, B, b)
#endif
#if B_RUN
#define ADJACENT (B_LINES * B_RUN % N0 == 0 && (B_LINES % N0 == 0 || N0 % B_LINES == 0))
#define COLUMN_QUAD(column) (B_LINES == 4 ? (uint)(column) / 4 % B_RUN * (LINE_START(B, 4) / 4) : LINE_START(B, column) / 4)
#define VECTOR_PLACE(j, q) ((ADJACENT ? LINE_START(B, 4 * (j)) : 0) + (q) * VECTOR_PITCH(B))
#define DEPTH_DISTANCE(from, to) (B_DEPTH == 4 ? QUAD_PLACE(B, (to) - (from)) : QUAD_PLACE(B, to) - QUAD_PLACE(B, from))
#endif

#if STEPPED && !B_IMAGE && N0 == 4 && B_LINES == 4 && B_DEPTH == 4 && (B_INTERLEAVE || B_RUN == 1)
// These vectors are evenly spaced, by the bytes in the last stride. A constant would cost two more instructions a load.
typedef global const B *right_cursor;
#define START_RIGHT(column) b + (b_at + b_batch + ROW_OF(B, column) * b_strides.z + 4 * COLUMN_QUAD(column))
#define MOVE_RIGHT(from, to) right[0] += DEPTH_DISTANCE(from, to)
#define READ_RIGHT(j, q) B_REAL4(*(global const B4 *)right[0])
#define NEXT_VECTOR right[0] = AT_BYTE(B, right[0], b_strides.w)
#define NEXT_QUAD
#elif B_RUN
typedef uint right_cursor;
#define START_RIGHT(column) ((uint)(b_at + b_batch) / 4 + ROW_OF(B, column) * ((uint)b_strides.z / 4) + COLUMN_QUAD(column))
#define MOVE_RIGHT(from, to) EACH_RIGHT right[j] += DEPTH_DISTANCE(from, to) / 4
#define RIGHT_QUAD(j, q) (right[ADJACENT ? 0 : j] + VECTOR_PLACE(j, q) / 4)
#if B_IMAGE
#define READ_RIGHT(j, q) READ_IMAGE(b, (int)RIGHT_QUAD(j, q))
#else
#define READ_RIGHT(j, q) B_REAL4(((global const B4 *)b)[RIGHT_QUAD(j, q)])
#endif
#else
typedef global const B *right_cursor;
#define START_RIGHT(column) b + (b_at + b_batch + (column) * b_strides.w)
#define MOVE_RIGHT(from, to) EACH_RIGHT right[j] += 4 * ((to) - (from)) * b_strides.z
#if B_DEEP
#define READ_RIGHT(j, q) B_REAL4(*(global const B4 *)(right[j] + min(q, columns - COLUMN(j) - 1) * b_strides.w))
#else
#define READ_RIGHT(j, q) B_REAL4(read_columns(right[j] + (q) * b_strides.z, b_strides.w, columns - COLUMN(j)))
#endif

// read_columns repeats the last column in place of those that do not exist.
INLINE B4 read_columns(global const B *p, int step, int count) {
    if (B_QUADS)
        return *(global const B4 *)p;
    int4 places = min((int4)(0, 1, 2, 3), (int4)(count - 1)) * step;
    return (B4)(p[0], p[places.y], p[places.z], p[places.w]);
}
#endif

#ifndef NEXT_VECTOR
#define NEXT_VECTOR
#define NEXT_QUAD MOVE_RIGHT(k, k + 1)
#endif
