// The matrix product in registers alone: no local memory and no barrier. It suits phones, whose local memory is slow or
// only a name for global memory, and products with so few rows that nothing could be shared.

#define ROW(i) (s.row + (i))
#define COLUMN(j) (s.column + 4 * (j))

INLINE void transpose(real4 *v) {
    real4 p = v[0], q = v[1], r = v[2], t = v[3];
    v[0] = (real4)(p.x, q.x, r.x, t.x);
    v[1] = (real4)(p.y, q.y, r.y, t.y);
    v[2] = (real4)(p.z, q.z, r.z, t.z);
    v[3] = (real4)(p.w, q.w, r.w, t.w);
}

#define FETCH_RESHAPED_A(m, k, dk)                                         \
    (*(global const A4 *)(a + (ROW_OF(A, (uint)(m)) * a_strides.z +        \
                               IN_ROW(A, (uint)(m), (uint)(k) / A_DEPTH + (dk) / A_DEPTH, (dk) % A_DEPTH))))

DECLARE_PACK(PRODUCT_LIST)
kernel void gemm_direct(PARAMETERS(PRODUCT_LIST)) {
    UNPACK(PRODUCT_LIST);
    if (get_global_id(0) >= (uint)items)
        return;
    share s = SHARE(get_global_id(0), M0, N0);
    a += a_at + s.batch.x * a_strides.x + s.batch.y * a_strides.y;
#if !A_RUN
    window w = THE_WINDOW;
    cursor c = cursor_at(w, channels, s.start);
    left_row row[M0];
    UNROLL for (int i = 0; i < M0; i++) row[i] = locate(w, min(ROW(i), rows - 1));
#endif
    float4 sum[M0][N0 / 4];
    EACH_SUM sum[i][j] = 0.0f;

    for (int k = s.start; k < s.end; k += K0) {
        BEGIN_STEP;
        UNROLL for (int dk = 0; dk < K0; dk += 4) {
            bool live = dk == 0 || k + dk < s.end;
            real4 left[M0]; // along the depth
#if !A_RUN
            UNROLL for (int i = 0; i < M0; i++)
                left[i] = A_REAL4(fetch_a(a, a_strides.z, channels, ALIGNED, w, row[i], c, live));
            c = advance(w, channels, c, 4);
#elif A_DEEP
            UNROLL for (int i = 0; i < M0; i++)
                left[i] = A_REAL4(live ? FETCH_RESHAPED_A(min(ROW(i), rows - 1), k, dk) : (A4)0);
#else
            UNROLL for (int i = 0; i < M0; i += 4) {
                int m = min(ROW(i), (rows - 1) & ~3);
                UNROLL for (int q = 0; q < 4; q++) left[i + q] = A_REAL4(live ? FETCH_RESHAPED_A(m, k, dk + q) : (A4)0);
                transpose(left + i);
            }
#endif
            UNROLL for (int j = 0; j < N0 / 4; j++) {
                int n = min(COLUMN(j), (columns - 1) & ~3);
                real4 right[4]; // along the columns
                UNROLL for (int q = 0; q < 4; q++)
                    right[q] = B_REAL4(live && (B_RUN || k + dk + q < channels)
                                           ? FETCH_B(B_DEEP ? n + q : n, k, B_DEEP ? dk : dk + q)
                                           : (fetched_b)0);
                if (B_DEEP)
                    transpose(right);
                UNROLL for (int i = 0; i < M0; i++) {
                    step_sum[i][j] += left[i].x * right[0];
                    step_sum[i][j] += left[i].y * right[1];
                    step_sum[i][j] += left[i].z * right[2];
                    step_sum[i][j] += left[i].w * right[3];
                }
            }
        }
        END_STEP;
    }
    STORE_SUMS
}
