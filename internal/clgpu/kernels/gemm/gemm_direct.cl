// The matrix product in registers alone, with no local memory and no barrier. It is the product of phones, whose local
// memory is slow or only a name for global memory, and that of other GPUs when there are too few columns to share.
//
// With WINDOW it is a convolution. For each tap it points at the M0 input pixels, or at zeros for those in the padding,
// so that the loop over the channels has no test: the indirect convolution of Dukhan (2019).
//
// The depth is counted in quads. A split takes chunk of each tap's, and the main loop K0/4 at a time. These classes are
// known to the compiler:
//
//     A_QUADS, B_QUADS  an operand that is not packed can be read in quads; with B_DEEP, those of B lie along the depth
//     A_IMAGE, B_IMAGE  it is read through an image
//     WHOLE_QUADS       there may be four channels or more
//     LANES             how many elements of a whole quad are not padding
//     REMAINDER         the channels beyond the last whole quad, as a number or an expression

// With HALF_MATH, up to HALF_RUN quads of the depth are summed in half precision, and only then added to the sums.
#define HALF_RUN 8
#define EACH_SUM UNROLL for (int i = 0; i < M0 * N0 / 4; i++)
#if HALF_MATH
#define BEGIN_RUN real4 run_sums[M0 * N0 / 4]; EACH_SUM run_sums[i] = 0
#define END_RUN EACH_SUM sums[i] += convert_float4(run_sums[i])
#else
#define BEGIN_RUN
#define END_RUN
#define run_sums sums
#endif

// MULTIPLY adds the products of count elements of quad k of the depth, and moves on to the next.
#define MULTIPLY(count)                                                                                \
    {                                                                                                  \
        real4 x[M0];                                                                                   \
        READ_LEFT(x, count);                                                                           \
        EACH_RIGHT {                                                                                   \
            real4 w[4];                                                                                \
            UNROLL for (int q = 0; q < 4; q++) {                                                       \
                w[q] = B_DEEP || q < (count) ? READ_RIGHT(j, q) : (real4)0;                            \
                NEXT_VECTOR;                                                                           \
            }                                                                                          \
            if (B_DEEP)                                                                                \
                transpose(w);                                                                          \
            accumulate(run_sums + j * M0, x, w, count);                                                \
        }                                                                                              \
        NEXT_QUAD;                                                                                     \
        done += QUAD_BYTES;                                                                            \
        k++;                                                                                           \
    }

// SKIP passes over some quads of the right operand.
#define SKIP(quads)                 \
    {                               \
        MOVE_RIGHT(k, k + (quads)); \
        k += quads;                 \
    }

INLINE void accumulate(real4 *sums, real4 *x, real4 *w, int count) {
    EACH_ROW sums[i] += x[i].x * w[0];
    if (count > 1)
        EACH_ROW sums[i] += x[i].y * w[1];
    if (count > 2)
        EACH_ROW sums[i] += x[i].z * w[2];
    if (count > 3)
        EACH_ROW sums[i] += x[i].w * w[3];
}

// Mali's compiler moves registers about in a loop that tests at its end, and Adreno waits in one that tests at its start.
#if STEPPED
#define AT_LEAST_ONCE(condition, body) while (condition) body
#else
#define AT_LEAST_ONCE(condition, body) do body while (condition);
#endif

// MULTIPLY_CHANNELS adds the products of a split's channels.
#define QUAD_BYTES (uint)sizeof(A4)
#define MULTIPLY_CHANNELS                                                           \
    uint done = 0, all = whole * QUAD_BYTES;                                        \
    if (WHOLE_QUADS && (!SPLIT || !REMAINDER || whole > 0)) {                       \
        do {                                                                        \
            uint end = HALF_MATH ? min(done + HALF_RUN * QUAD_BYTES, all) : all;    \
            BEGIN_RUN;                                                              \
            while (K0 > 4 && done + K0 / 4 * QUAD_BYTES <= end)                     \
                UNROLL for (int u = 0; u < K0 / 4; u++) MULTIPLY(LANES)             \
            if (K0 == 4 || done < end)                                              \
                AT_LEAST_ONCE(done < end, MULTIPLY(LANES))                          \
            END_RUN;                                                                \
        } while (HALF_MATH && done < all);                                          \
    }                                                                               \
    if (REMAINDER && (!SPLIT || whole < chunk)) {                                   \
        BEGIN_RUN;                                                                  \
        MULTIPLY(REMAINDER)                                                         \
        END_RUN;                                                                    \
    }

#define DIRECT_LIST(V, M)                                                                                           \
    BLOCK_LIST(V) V(int, channels) V(int, chunk) A_LIST(V, M) V(int4, a_strides) B_LIST(V, M) V(int4, b_strides)    \
    EPILOGUE_LIST(V, M)

DECLARE_PACK(DIRECT_LIST)
kernel void gemm_direct(PARAMETERS(DIRECT_LIST)) {
    UNPACK(DIRECT_LIST);
    LOCATE_BLOCK;
    int k = split * chunk;
    int whole = SPLIT ? min(chunk, (channels >> 2) - k) : channels >> 2;
    uint a_start = (uint)(a_at + at.x * a_strides.x + at.y * a_strides.y + (A_RUN ? 0 : 4 * k)) / A_UNIT;
    uint pitch = (uint)a_strides.z / A_UNIT;

    int b_batch = at.x * b_strides.x + at.y * b_strides.y;
    right_cursor right[N0 / 4];
    EACH_RIGHT right[j] = START_RIGHT(COLUMN(j));
    MOVE_RIGHT(0, k);

    float4 sums[M0 * N0 / 4];
    EACH_SUM sums[i] = 0.0f;
    DECLARE_CURSORS;
#if WINDOW
    // The image goes into the start, and so frees a register.
    a_start += pixel.w * z_course.x * y_course.x * x_course.x * pitch;
    pixel.w = 0;
    int tap_quads = (channels + 3) >> 2;
    EACH_TAP_LINE {
        int line = INPUT_LINE;
        EACH_TAP(tap_x, x_taps) {
            int along = under(pixel.x, tap_x, x_course, x_taps);
            if (!TRANSPOSED || (line >= 0 && along != BETWEEN_INPUTS)) {
                uint first = a_start + PIXEL_AT(line, along) * pitch;
                EACH_ROW POINT_OR_PAD(i, first + i * (INPUT_STEP * pitch), IS_INSIDE(line, along + i * INPUT_STEP));
                MULTIPLY_CHANNELS
                if (SPLIT)
                    SKIP(tap_quads - whole - (REMAINDER && whole < chunk))
            } else {
                SKIP(tap_quads)
            }
        }
    }
#elif A_RUN
    EACH_ROW {
        int row = min(at.z + i, A_DEEP ? rows - 1 : (rows - 1) & ~3);
        POINT_AT(i, a_start + ROW_OF(A, row) * pitch + LINE_START(A, row));
    }
    MULTIPLY_CHANNELS
#else
    uint place = a_start + at.z * pitch;
    EACH_ROW {
        place = i > 0 && i < rows_left ? place + pitch : place; // a row that does not exist repeats the last
        POINT_AT(i, place);
    }
    MULTIPLY_CHANNELS
#endif
    STORE_BLOCK(sums);
}
