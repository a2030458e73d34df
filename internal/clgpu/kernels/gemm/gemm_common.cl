// What the products in which a work-group makes a tile share: how operands are read and what becomes of the sums.
//
// The left operand A has m rows. With WINDOW they are the output pixels of a convolution, and the depth runs through
// the channels of each tap in turn; the matrix itself is never made. Channels are padded to a multiple of four. The
// right operand B has n columns. An operand whose RUN is not 0 has been packed into blocks.
//
// A work-item keeps M0×N0 sums and advances K0 through the depth in a step. With HALF_MATH the products of one step are
// summed in half precision, and only then added to the sums.

#define OPERAND LISTED_INPUT
#define EACH_SUM UNROLL for (int i = 0; i < M0; i++) UNROLL for (int j = 0; j < N0 / 4; j++)

#if HALF_MATH
#define BEGIN_STEP real4 step_sum[M0][N0 / 4]; EACH_SUM step_sum[i][j] = 0
#define END_STEP EACH_SUM sum[i][j] += convert_float4(step_sum[i][j])
#else
#define BEGIN_STEP
#define END_STEP
#define step_sum sum
#endif

// FETCH_B gives the quad of B that starts at column n and depth k + dk, in the form that B_REAL4 takes. The two parts
// of the depth are apart for the compiler's sake: k is a multiple of K0. An operand that is not packed has no
// padding after its channels.
#if B_IMAGE
#define B_LIST(V, M) M(read_only image1d_buffer_t, b) V(int, b_at)
#undef B_REAL4
#define B_REAL4
typedef real4 fetched_b;
#define FETCH_B(n, k, dk) READ_IMAGE(b, (int)((b_at + B_BATCH + ROW_OF(B, n) * b_strides.z + B_IN_ROW(n, k, dk)) / 4))
#else
#define B_LIST(V, M) OPERAND(V, M, B, b)
typedef B4 fetched_b;
#if B_RUN
#define FETCH_B(n, k, dk) \
    (*(global const B4 *)(b + (b_at + B_BATCH + ROW_OF(B, n) * b_strides.z + B_IN_ROW(n, k, dk))))
#else
#define FETCH_B(n, k, dk)                                                                                              \
    FETCH4(B, b + (b_at + B_BATCH + ((k) + (dk)) * b_strides.z + (n) * b_strides.w), b_strides.w, columns - (n),       \
           ALIGNED & 2)
#endif
#endif
#define B_BATCH (s.batch.x * b_strides.x + s.batch.y * b_strides.y)
#define B_IN_ROW(n, k, dk) (LINE_START(B, n) + (uint)(k) / B_DEPTH * DEPTH_PLACE(B, B_DEPTH) + DEPTH_PLACE(B, dk))

// The first two of each operand's strides are for the two batch axes. The bits of aligned say that A, then B, can be
// read in quads; ALIGNED is that argument, or its value if shapes cannot change it. Each split covers chunk of the
// depth.
#define PRODUCT_LIST(V, M)                                                                                             \
    V(int, rows) V(int, columns) V(int, channels) V(int, depth) V(int, inner_batch) V(int, splits)                     \
    V(int, chunk) V(int, aligned) OPERAND(V, M, A, a) V(int4, a_strides) B_LIST(V, M) V(int4, b_strides)               \
    LISTED_OUTPUT(V, M, float, parts) V(int4, parts_strides) WINDOW_LIST(V) EPILOGUE_LIST(V, M)

// A share is the part of the work that falls to a work-group.
typedef struct {
    int2 batch;
    int split, start, end; // in the depth
    int row, column;
} share;

INLINE share share_of(uint number, int2 tile, int rows, int columns, int inner_batch, int splits, int chunk,
                      int depth) {
    int4 at = unravel(number, (int4)(0, splits, (rows + tile.x - 1) / tile.x, (columns + tile.y - 1) / tile.y));
    share s;
    s.batch = (int2)((uint)at.x / inner_batch, (uint)at.x % inner_batch);
    s.split = at.y;
    s.start = at.y * chunk;
    s.end = min(s.start + chunk, depth);
    s.row = at.z * tile.x;
    s.column = at.w * tile.y;
    return s;
}
#define SHARE(number, down, across) \
    share_of(number, (int2)(down, across), rows, columns, inner_batch, splits, chunk, depth)

// fetch_a gives four elements along the depth of an operand that is not packed, or zeros unless live is set.
INLINE A4 fetch_a(global const A *a, int pitch, int channels, int aligned, window w, left_row r, cursor c, bool live) {
    int pixel = source(w, r, c.tap);
#if WINDOW
    live = live && pixel >= 0;
#endif
    if (!(aligned & 1)) { // a tile has many fetches under way, which must not be held up by branches
        int count = live ? channels - c.channel : 0;
        a += pixel * pitch + c.channel;
        return (A4)(count > 0 ? a[0] : (A)0, count > 1 ? a[1] : (A)0, count > 2 ? a[2] : (A)0, count > 3 ? a[3] : (A)0);
    }
    if (!live)
        return 0;
    return *(global const A4 *)(a + (pixel * pitch + c.channel));
}

// LEAVE_PARTS ends a kernel whose sum[i][j] is the quad at ROW(i) and COLUMN(j), if its epilogue cannot work in quads. It
// leaves the sums in parts, whose rows are padded, for the element-wise kernel.
#define LEAVE_PARTS                                                                                                    \
    parts += parts_at + place((int4)(s.batch, 0, s.split), parts_strides);                                             \
    EACH_SUM if (ROW(i) < rows && COLUMN(j) < columns)                                                                 \
        *(global float4 *)(parts + (ROW(i) * parts_strides.z + COLUMN(j))) = sum[i][j];
