// The matrix product on tensor cores. As in gemm_tiled.cl, a work-group of LOCAL_M×LOCAL_N items makes one tile, in
// patches of 4×8 items, and there are two copies of the slice of A in local memory. B has been laid out by
// pack_fragments.cl, and goes straight to registers. The order of the depth within 32 is not the instruction's, but it
// is the same for both.
//
// WIDE_A and WIDE_B say that an operand is float32, which has to be rounded to half. With COPIED, A or a rounded copy
// of it moves eight halves at a time, without passing through registers. With BITS, B is block-quantised
// (quantised_fragments.cl) and its own parameters are not used.

#define ITEMS (LOCAL_M * LOCAL_N)
#define TILE_ROWS (LOCAL_M * M0)
#define TILE_COLUMNS (LOCAL_N * N0)
#define PARTS (K0 / 32)
#define EACH_QUAD UNROLL for (int j = 0; j < N0 / 4; j++)

#define ROW(i) (s.row + warp_row + (i) / 2 * 8 + lane % 4 * 2 + (i) % 2)
#define COLUMN(j) (s.column + warp_column + (j) * 32 + lane / 4 * 4)

#define A_PASS (ITEMS / (K0 / 8))
#define A_FETCHES ((TILE_ROWS + A_PASS - 1) / A_PASS)
#define EACH_A UNROLL for (int i = 0; i < A_FETCHES; i++) if (TILE_ROWS % A_PASS == 0 || a_row + i * A_PASS < TILE_ROWS)
#define A_PLACE(side) (slice[side][a_k / 32] + (a_row + i * A_PASS) * 4 + a_k / 8 % 4)

#if WIDE_A
#define A_WORDS rounded
#else
#define A_WORDS as_uint2
#endif

#if COPIED && WIDE_A
#define COPY_LIST(V, M) LISTED_INPUT(V, M, ushort, halves) V(int4, halves_strides)
#define HALVES (halves + (halves_at + place((int4)(s.batch, 0, 0), halves_strides)))
#define PITCH halves_strides.z
#else
#define COPY_LIST(V, M)
#define HALVES a
#define PITCH a_strides.z
#endif

// A row past the last reads nothing. If it repeated the last, all the groups would queue for one line of L2, and a ragged product
// would take twice as long.
#define HAS_ROW (s.row + (int)a_row + i * A_PASS < rows)

#if COPIED
#define FETCH_A(k, side)                                                                                          \
    EACH_A {                                                                                                      \
        int pixel = source(w, row[i], c.tap);                                                                     \
        bool live = (k) + a_k < s.end && pixel >= 0 && HAS_ROW;                                                   \
        start_copy(A_PLACE(side), (global const uint4 *)(HALVES + (live ? pixel * PITCH + c.channel : 0)), live); \
    }                                                                                                             \
    commit_copies();                                                                                              \
    c = advance(w, channels, c, K0)
#define LAND_A(side) end_copies()
#else
#define FETCH_A(k, side)                                                                                          \
    UNROLL for (int q = 0; q < 2; q++) {                                                                          \
        bool live = (k) + a_k + 4 * q < s.end;                                                                    \
        EACH_A next[i][q] = fetch_a(a, a_strides.z, channels, ALIGNED, w, row[i], c, live && HAS_ROW);            \
        c = advance(w, channels, c, q ? K0 - 4 : 4);                                                              \
    }
#define LAND_A(side) EACH_A *A_PLACE(side) = (uint4)(A_WORDS(next[i][0]), A_WORDS(next[i][1]))
#endif

// DECLARE_RIGHT declares a lane's part of B for one step, FETCH_PART loads 32 of its depth, and PREPARE_PART makes FRAGMENTS
// of those.
#ifdef BITS
#define DECLARE_RIGHT                                                                                             \
    DECLARE_BOARD(ITEMS, N0);                                                                                     \
    uint own_quads[N0 / 4];                                                                                       \
    EACH_QUAD own_quads[j] = min(s.column + warp_column + j * 32, columns - 1) / 32 * RUN + lane / 4;             \
    quantised_step right[PARTS][N0 / 4]
#define OWN_STEP(k, p) ((uint)(k) / 8 + (p) * 4 + lane % 4)
#define FETCH_PART(k, p)                                                                                          \
    EACH_QUAD right[p][j] = load_step(CODES(own_quads[j], OWN_STEP(k, 0)) + (p) * 4 * WORDS * RUN,                \
                                      PARAMS(own_quads[j], BLOCK_OF(OWN_STEP(k, p))))
#define PREPARE_PART(p)                                                                                           \
    weight_fragment fragments[N0 / 4][4];                                                                         \
    EACH_QUAD UNROLL for (int f = 0; f < 4; f++) fragments[j][f] = SHARE_WEIGHTS(dequantise(right[p][j], f), 4 * j + f)
#define FRAGMENTS(p) fragments
#else
#define DECLARE_RIGHT                                                                                             \
    global const B *lines[N0 / 4];                                                                                \
    EACH_QUAD lines[j] = b + (b_at + B_BATCH + min(s.column + warp_column + j * 32, columns - 1) / 32 * b_strides.z); \
    weight_fragment right[PARTS][N0 / 4][4]
#define FETCH_PART(k, p)                                                                                          \
    EACH_QUAD UNROLL for (int f = 0; f < 4; f++)                                                                  \
        right[p][j][f] = load_weights((global const uint4 *)(lines[j] + (k) * 32) + ((p) * 4 + f) * 32, lane)
#define PREPARE_PART(p)
#define FRAGMENTS(p) right[p]
#endif

#ifdef BITS
#define ORIGINAL_LIST WEIGHTS_LIST
#define EXACT_B(n, k) WEIGHTS_AT((n) / 4, (k) / 8, BLOCK_OF((k) / 8), (k) % 8)
#elif WIDE_B
#define ORIGINAL_LIST(V, M) LISTED_INPUT(V, M, float, original) V(int4, original_strides)
#define EXACT_B(n, k)                                                                                             \
    ((k) >= channels ? (float4)0.0f                                                                               \
                     : FETCH4(float, original + (original_at + place((int4)(s.batch, k, n), original_strides)),   \
                              original_strides.w, columns - (n), false))
#else
#define ORIGINAL_LIST(V, M)
#define EXACT_B(n, k) unfragment(b + (b_at + B_BATCH + (n) / 32 * b_strides.z), n, k)
#endif

// unfragment gives the quad of B at column n and depth k, from the blocks of its 32 columns.
INLINE float4 unfragment(global const B *p, int n, int k) {
    p += k / 32 * 1024 + k / 4 % 2 * 512 + (n % 32 + k / 8 % 4) * 8 + k / 2 % 2 * 4 + k % 2;
    return widen4((ushort4)(p[0], p[2], p[256], p[258]));
}

#define TENSOR_LIST(V, M) TILE_LIST(V, M) COPY_LIST(V, M) ORIGINAL_LIST(V, M)

DECLARE_PACK(TENSOR_LIST)
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void gemm_tensor(PARAMETERS(TENSOR_LIST)) {
    UNPACK(TENSOR_LIST);
    // A row of a part is 64 bytes, so that a fragment is contiguous. The padding row spreads the parts over the banks.
    local uint4 slice[2][PARTS][(TILE_ROWS + 1) * 4];
    local int arrival;
    share s = SHARE(get_group_id(0), TILE_ROWS, TILE_COLUMNS);
    uint item = get_local_id(0), lane = item % 32, a_row = item / (K0 / 8), a_k = item % (K0 / 8) * 8;
    int warp_row = item / 32 / (LOCAL_N / 8) * 4 * M0, warp_column = item / 32 % (LOCAL_N / 8) * 8 * N0;

    DECLARE_RIGHT;
    UNROLL for (int p = 0; p < PARTS; p++) FETCH_PART(s.start, p);

    a += a_at + s.batch.x * a_strides.x + s.batch.y * a_strides.y;
    window w = THE_WINDOW;
    cursor c = cursor_at(w, channels, s.start + a_k);
    left_row row[A_FETCHES];
    EACH_A row[i] = locate(w, min(s.row + (int)a_row + i * A_PASS, rows - 1));
    A4 next[A_FETCHES][2];
    FETCH_A(s.start, 0);
    float4 sum[M0][N0 / 4];
    EACH_SUM sum[i][j] = 0.0f;

    for (int k = s.start, side = 0; k < s.end; k += K0, side ^= 1) {
        LAND_A(side);
        barrier(CLK_LOCAL_MEM_FENCE);
        bool more = k + K0 < s.end;
        if (more) {
            FETCH_A(k + K0, side ^ 1);
        }
        UNROLL for (int p = 0; p < PARTS; p++) {
            PREPARE_PART(p);
            UNROLL for (int i = 0; i < M0; i += 2) {
                input_fragment left = load_inputs(slice[side][p] + (warp_row + i * 4) * 4, lane);
                EACH_QUAD multiply_quads(&sum[i][j], &sum[i + 1][j], FRAGMENTS(p)[j], left);
            }
            FETCH_PART(more ? k + K0 : k, p);
            keep_order();
        }
    }

#if WIDE_A || WIDE_B
    // An element beyond the range of half has spoilt every sum that it is in. Such sums are made again, in 32 bits.
    float4 spoilt = 0.0f;
    EACH_SUM spoilt += sum[i][j] * 0.0f;
#pragma unroll 1
    for (int quad = any(isnan(spoilt)) ? 0 : M0 * N0 / 4; quad < M0 * N0 / 4; quad++) {
        left_row r = locate(w, min((int)ROW(quad / (N0 / 4)), rows - 1));
        int n = min((int)COLUMN(quad % (N0 / 4)), (columns - 1) & ~3);
        float4 exact = 0.0f;
        c = cursor_at(w, channels, s.start);
#pragma unroll 1
        for (int k = s.start; k < s.end; k += 4, c = advance(w, channels, c, 4)) {
            float4 left = A_WIDEN4(fetch_a(a, a_strides.z, channels, ALIGNED, w, r, c, true));
#pragma unroll 1
            for (int dk = 0; dk < 4; dk++, left = left.yzwx)
                exact += left.x * EXACT_B(n, k + dk);
        }
        EACH_SUM sum[i][j] = quad == i * (N0 / 4) + j ? exact : sum[i][j];
    }
#endif
#ifdef BITS
    EACH_SUM sum[i][j] *= gain;
#endif
    STORE_SUMS_TILE
}
