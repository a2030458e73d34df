// gemm_int8.cl on tensor cores, by the scheme of gemm_tensor.cl. Two by two warps make a tile, each 8·M0 rows by 32 columns, and a
// step takes two parts of 64 bytes. A tap in the padding reads x₀, and what pads the channels or the depth reads as zeros.
//
// With an ALIGNMENT of 16 the input moves to local memory without passing through registers, and otherwise a word at a time.
// With SCALED, each panel ends with a row of scales and one of biases.

#define ITEMS 128
#define TILE_ROWS (16 * M0)
#define STEP 128
#define SIGNED ((X)-1 < 0)

// An item fetches 16 bytes from each of M0 rows, and holds sums for M0 pairs of rows.
#define EACH_ROW UNROLL for (int i = 0; i < M0; i++)
#define EACH_PART UNROLL for (int p = 0; p < 2; p++)
#define OWN_BYTES(side) (slice[side][item % 8 / 4] + (item / 8 + 16 * i) * 4 + item % 4)

#define HAS_ROW (tile.z * TILE_ROWS + (int)item / 8 + 16 * i < rows)

#if ALIGNMENT == 16
#define FETCH_INPUT(k, side)                                                                          \
    EACH_ROW {                                                                                        \
        int pixel = source(w, row[i], c.tap);                                                         \
        bool live = (k) + own_k < depth && HAS_ROW;                                                   \
        if (live && pixel >= 0)                                                                       \
            start_copy(OWN_BYTES(side), (global const uint4 *)(x + (pixel * x_strides.z + c.channel)), true); \
        else                                                                                          \
            *OWN_BYTES(side) = live ? padding : 0;                                                    \
    }                                                                                                 \
    commit_copies();                                                                                  \
    c = advance(w, channels, c, STEP)
#define LAND_INPUT(side) end_copies()
#else
#define FETCH_INPUT(k, side)                                                                          \
    UNROLL for (int q = 0; q < 4; q++) {                                                              \
        int count = (k) + own_k + 4 * q < depth ? channels - c.channel : 0;                           \
        EACH_ROW next[i][q] = fetch_word(x, source(w, row[i], c.tap), x_strides.z, c.channel, count, padding); \
        c = advance(w, channels, c, q < 3 ? 4 : STEP - 12);                                           \
    }
#define LAND_INPUT(side) EACH_ROW *OWN_BYTES(side) = (uint4)(next[i][0], next[i][1], next[i][2], next[i][3])

// fetch_word gives up to four channels of a pixel, of which count exist.
INLINE uint fetch_word(global const X *x, int pixel, int pitch, int channel, int count, uint padding) {
    uint present = as_uint(convert_char4((int4)(0, 1, 2, 3) < count));
    if (pixel < 0 || count <= 0)
        return padding & present;
    return as_uint(FETCH4(X, x + (pixel * pitch + channel), 1, count, ALIGNMENT == 4));
}
#endif

#define FETCH_WEIGHTS(k, p) UNROLL for (int f = 0; f < 4; f++) right[p][f] = load_weights(panel + (k) * 2 + ((p) * 4 + f) * 32, lane)

#define INT8_LIST(V, M)                                                                                        \
    V(int, rows) V(int, columns) V(int, channels) V(int, taps) V(int, inner_batch) LISTED_INPUT(V, M, X, x)    \
    V(int4, x_strides) LISTED_INPUT(V, M, X, x_zero) V(int, is_zero_known) V(int, x_zero_value)                \
    LISTED_INPUT(V, M, uint, packed) V(int4, packed_strides) WINDOW_LIST(V) EPILOGUE_LIST(V, M)

DECLARE_PACK(INT8_LIST)
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void gemm_tensor_int8(PARAMETERS(INT8_LIST)) {
    UNPACK(INT8_LIST);
    local uint4 slice[2][2][(TILE_ROWS + 1) * 4];
    int4 tile = unravel(get_group_id(0), (int4)(0, inner_batch, (rows + TILE_ROWS - 1) / TILE_ROWS, (columns + 63) / 64));
    uint item = get_local_id(0), lane = item % 32, own_k = item % 8 * 16;
    int warp_row = item / 64 * 8 * M0, warp_column = tile.w * 64 + item / 32 % 2 * 32;
    int depth = taps * ((channels + 3) & ~3), padded_depth = (depth + STEP - 1) / STEP * STEP;

    int4 own_panel = (int4)(tile.xy, min(warp_column, columns - 1) / 32, 0);
    global const uint4 *panel = (global const uint4 *)(packed + (packed_at + place(own_panel, packed_strides)));
    int x0 = is_zero_known ? x_zero_value : x_zero[x_zero_at];
    uint padding = (x0 & 255) * 0x01010101u, next[M0][4];
    x += x_at + tile.x * x_strides.x + tile.y * x_strides.y;
    window w = THE_WINDOW;
    left_row row[M0];
    EACH_ROW row[i] = locate(w, min(tile.z * TILE_ROWS + (int)item / 8 + 16 * i, rows - 1));

    // The columns 4g and 4g+1 of a lane are low, and the next two high. With those of x, totals has Σ x for its two rows.
    int4 low[M0], high[M0], totals[M0];
    EACH_ROW low[i] = high[i] = totals[i] = 0;
    weight_fragment right[2][4];
    cursor c;
    if (depth > 0) {
        c = cursor_at(w, channels, own_k);
        EACH_PART FETCH_WEIGHTS(0, p);
        FETCH_INPUT(0, 0);
    }

    for (int k = 0, side = 0; k < depth; k += STEP, side ^= 1) {
        LAND_INPUT(side);
        barrier(CLK_LOCAL_MEM_FENCE);
        bool more = k + STEP < depth;
        if (more) {
            FETCH_INPUT(k + STEP, side ^ 1);
        }
        EACH_PART {
            EACH_ROW {
                input_fragment left = load_inputs(slice[side][p] + (warp_row + 8 * i) * 4, lane);
                UNROLL for (int f = 0; f < 4; f += 2) {
                    low[i] = multiply_bytes(low[i], right[p][f], left, f, SIGNED);
                    high[i] = multiply_bytes(high[i], right[p][f + 1], left, f, SIGNED);
                    if (ASYMMETRIC)
                        totals[i] = add_bytes(totals[i], left, f, SIGNED);
                }
            }
            FETCH_WEIGHTS(more ? k + STEP : k, p);
            keep_order();
        }
    }

    panel += padded_depth * 2 + lane / 4;
    uint4 w0 = ASYMMETRIC ? panel[8] : (uint4)0, offset = (uint)x0 * (panel[0] - (uint)(taps * channels) * w0);
    accumulator4 even[M0], odd[M0];
    EACH_ROW {
        even[i] = AS_ACCUMULATOR4(as_int4(as_uint4((int4)(low[i].xz, high[i].xz)) - offset - w0 * (uint)totals[i].x));
        odd[i] = AS_ACCUMULATOR4(as_int4(as_uint4((int4)(low[i].yw, high[i].yw)) - offset - w0 * (uint)totals[i].y));
#if SCALED
        even[i] = even[i] * as_float4(panel[16]) + as_float4(panel[24]);
        odd[i] = odd[i] * as_float4(panel[16]) + as_float4(panel[24]);
#endif
    }

    int4 at = (int4)(tile.xy, tile.z * TILE_ROWS + warp_row + lane % 4 * 2, warp_column + lane / 4 * 4);
    if (at.w < columns && at.z < rows)
        store_rows(even, at, 8, rows - at.z, columns - at.w, EPILOGUE);
    at.z++;
    if (at.w < columns && at.z < rows)
        store_rows(odd, at, 8, rows - at.z, columns - at.w, EPILOGUE);
}
