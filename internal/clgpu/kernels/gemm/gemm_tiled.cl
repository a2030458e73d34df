// The matrix product through local memory, for desktop GPUs. A work-group of LOCAL_M×LOCAL_N items makes one tile.
// There are two copies of each operand's slice, so that one barrier in a step is enough, and the next slice is on its
// way from global memory while the present one is multiplied.

#define ITEMS (LOCAL_M * LOCAL_N)
#define TILE_ROWS (LOCAL_M * M0)
#define TILE_COLUMNS (LOCAL_N * N0)

// A work-item's quads lie a whole group's width apart, so that neighbours read neighbouring words of local memory.
#define ROW(i) (s.row + ((i) / 4 * LOCAL_M + down) * 4 + (i) % 4)
#define COLUMN(j) (s.column + ((j) * LOCAL_N + across) * 4)

// In one pass the group fetches whole rows of the slice of A, and whole rows of that of B.
#define A_PASS (ITEMS / (K0 / 4))
#define B_PASS (ITEMS / (TILE_COLUMNS / 4))
#define A_FETCHES ((TILE_ROWS + A_PASS - 1) / A_PASS)
#define B_FETCHES ((K0 + B_PASS - 1) / B_PASS)
#define EACH_A UNROLL for (int i = 0; i < A_FETCHES; i++) if (TILE_ROWS % A_PASS == 0 || a_row + i * A_PASS < TILE_ROWS)
#define EACH_B UNROLL for (int i = 0; i < B_FETCHES; i++) if (K0 % B_PASS == 0 || b_k + i * B_PASS < K0)

#define FETCH_SLICES(k, whole)                                                                                         \
    EACH_A next_a[i] = fetch_a(a, a_strides.z, channels, ALIGNED, w, row[i], c, (whole) || (k) + a_k < s.end);         \
    EACH_B next_b[i] = (whole) || (k) + b_k + i * B_PASS < b_end ? FETCH_B(n, k, b_k + i * B_PASS) : (fetched_b)0;     \
    c = advance(w, channels, c, K0)

// Told that the operands never change, NVIDIA's compiler moves the fetches past the barrier and most of the products.
#undef OPERAND
#define OPERAND(V, M, T, name) M(global const T *, name) V(int, name##_at)

DECLARE_PACK(TILE_LIST)
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void gemm_tiled(PARAMETERS(TILE_LIST)) {
    UNPACK(TILE_LIST);
    // A is stored transposed, and a quad of padding spreads those stores over the banks.
    local real4 slice_a[2][K0][TILE_ROWS / 4 + 1], slice_b[2][K0][TILE_COLUMNS / 4];
    local int arrival;
    share s = SHARE(get_group_id(0), TILE_ROWS, TILE_COLUMNS);
    uint item = get_local_id(0);
    // Each 32 items form a patch of 4×8, which needs the fewest distinct words of both slices. Each four are a square:
    // NVIDIA's local memory serves quads twice as fast when such neighbours share them in pairs.
    int down = item / 32 / (LOCAL_N / 8) * 4 + item / 16 % 2 * 2 + item % 2;
    int across = item / 32 % (LOCAL_N / 8) * 8 + item / 2 % 8;
    int a_row = item / (K0 / 4), a_k = item % (K0 / 4) * 4;
    int b_k = item / (TILE_COLUMNS / 4), b_quad = item % (TILE_COLUMNS / 4);
    int n = min(s.column + b_quad * 4, (columns - 1) & ~3), b_end = B_RUN ? s.end : min(s.end, channels);

    a += a_at + s.batch.x * a_strides.x + s.batch.y * a_strides.y;
    window w = THE_WINDOW;
    cursor c = cursor_at(w, channels, s.start + a_k);
    left_row row[A_FETCHES];
    EACH_A row[i] = locate(w, min(s.row + a_row + i * A_PASS, rows - 1));
    A4 next_a[A_FETCHES];
    fetched_b next_b[B_FETCHES];
    FETCH_SLICES(s.start, false);
    float4 sum[M0][N0 / 4];
    EACH_SUM sum[i][j] = 0.0f;

    for (int k = s.start, side = 0; k < s.end; k += K0, side ^= 1) {
        EACH_A {
            real4 v = A_REAL4(next_a[i]);
            local real *to = (local real *)slice_a[side][a_k] + a_row + i * A_PASS;
            to[0] = v.x;
            to[TILE_ROWS + 4] = v.y;
            to[2 * (TILE_ROWS + 4)] = v.z;
            to[3 * (TILE_ROWS + 4)] = v.w;
        }
        EACH_B slice_b[side][b_k + i * B_PASS][b_quad] = B_REAL4(next_b[i]);
        if (k + 2 * K0 <= b_end) {
            FETCH_SLICES(k + K0, true);
        } else {
            FETCH_SLICES(k + K0, false);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        BEGIN_STEP;
        UNROLL for (int dk = 0; dk < K0; dk++) {
            real4 right[N0 / 4];
            UNROLL for (int j = 0; j < N0 / 4; j++) right[j] = slice_b[side][dk][j * LOCAL_N + across];
            UNROLL for (int i = 0; i < M0; i += 4) {
                real4 left = slice_a[side][dk][i / 4 * LOCAL_M + down];
                UNROLL for (int j = 0; j < N0 / 4; j++) {
                    step_sum[i][j] += left.x * right[j];
                    step_sum[i + 1][j] += left.y * right[j];
                    step_sum[i + 2][j] += left.z * right[j];
                    step_sum[i + 3][j] += left.w * right[j];
                }
            }
        }
        END_STEP;
    }
    STORE_SUMS_TILE
}
