// The epilogue of a product in which a work-group makes a tile.

#if FUSED_SPLIT_K
#define TILE_LIST(V, M) PRODUCT_LIST(V, M) M(global int *, split_counters)

// Each group of a split depth leaves its sums in parts, as they lie in its registers. The last of a tile's groups to
// arrive adds them all, in an order that never changes, and goes on to the epilogue. No group waits for another.
#define JOIN_SPLITS                                                                                                    \
    if (splits > 1) {                                                                                                  \
        uint tiles = ((rows + TILE_ROWS - 1) / TILE_ROWS) * ((columns + TILE_COLUMNS - 1) / TILE_COLUMNS);             \
        uint tile = (s.batch.x * inner_batch + s.batch.y) * tiles + (uint)get_group_id(0) % tiles;                     \
        global float4 *all = (global float4 *)(parts + parts_at) + (tile * splits * TILE_QUADS + item);                \
        EACH_SUM all[s.split * TILE_QUADS + (i * (N0 / 4) + j) * ITEMS] = sum[i][j];                                   \
        if (!arrives_last(split_counters + tile, splits, &arrival))                                                    \
            return;                                                                                                    \
        EACH_SUM sum[i][j] = 0.0f;                                                                                     \
        JOIN_UNROLL for (int split = 0; split < splits; split++, all += TILE_QUADS)                                    \
            EACH_SUM sum[i][j] += ((volatile global float4 *)all)[(i * (N0 / 4) + j) * ITEMS];                         \
    }
#define TILE_QUADS (TILE_ROWS * TILE_COLUMNS / 4)
#if PTX && M0 * N0 <= 16
#define JOIN_UNROLL _Pragma("unroll 4")
#else
#define JOIN_UNROLL _Pragma("unroll 1")
#endif
#else
#define TILE_LIST PRODUCT_LIST
#define JOIN_SPLITS
#endif

// The epilogue is applied to several rows before any is stored, and with no condition, so that their loads wait
// together.
#define TOGETHER (M0 < 32 / N0 ? M0 : 32 / N0)
#define EACH_TOGETHER UNROLL for (int i = first; i < first + TOGETHER; i++) UNROLL for (int j = 0; j < N0 / 4; j++)
#define CLAMPED(i, j) (int4)(s.batch, min((int)ROW(i), rows - 1), min((int)COLUMN(j), columns - 4))

// STORE_SUMS_TILE applies the epilogue if quads is set, which also says that none of its operands repeats along the columns.
#define STORE_SUMS_TILE                                                                                                \
    if (quads) {                                                                                                       \
        JOIN_SPLITS                                                                                                    \
        UNROLL for (int first = 0; first < M0; first += TOGETHER) {                                                    \
            result4 results[M0][N0 / 4];                                                                               \
            EACH_TOGETHER results[i][j] = apply4(sum[i][j], CLAMPED(i, j), EPILOGUE);                                  \
            EACH_TOGETHER if (ROW(i) < rows && COLUMN(j) < columns)                                                    \
                STORE4(OUT, out + (out_at + place((int4)(s.batch, ROW(i), COLUMN(j)), IN_QUADS(out_strides))),         \
                       results[i][j]);                                                                                 \
        }                                                                                                              \
    } else {                                                                                                           \
        LEAVE_PARTS                                                                                                    \
    }
#define IN_QUADS(strides) (int4)((strides).xyz, 1)
