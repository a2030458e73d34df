// A convolution in which each output channel reads one input channel. A work-item makes four channels of M0 pixels. The
// weights are [taps, channels]. These classes are known to the compiler:
//
//     SIZE, STRIDE  of the window along a line, or 0 for any. If they are known, the pixels share the inputs they load.
//     HEIGHT        the side of a square window, if it is to be unrolled so that all loads are under way at once; or else 0
//     ALIGNED       the operands can be read in quads, and each input channel has one filter
//     X_IMAGE       the input is read through an image
//     QUANTISED     the operands are bytes with zero points; those of the weights, if ASYMMETRIC, lie 0 or 1 apart
//     SUM           the type of the sums. Floats hold those of bytes exactly for up to 258 taps, and on a phone they
//                   multiply several times as fast as integers.

#define JOIN(a, b) a##b
#define QUAD_OF(T) JOIN(T, 4)
#define CONVERT(T) JOIN(convert_, T)
typedef QUAD_OF(SUM) sum4;
#define AS_SUM4 CONVERT(QUAD_OF(SUM))

// A cursor is a place in the input. CURSOR_AT makes one for an element, and MOVED moves one by a spacing that SPACING has
// made from a number of elements. In place of a pixel that is not inside, READ_INPUT reads one of zeros, or of zero points.
#if X_IMAGE
#define X_LIST(V, M) M(read_only image1d_buffer_t, x) V(int, x_at) V(int, zero_pixel)
typedef int cursor;
#define CURSOR_AT(element) ((element) >> 2)
#define SPACING(elements) ((elements) >> 2)
#define MOVED(from, by) ((from) + (by))
#define READ_INPUT(from, inside) read_imagef(x, (inside) ? (from) : zero_pixel)
#else
#define X_LIST(V, M) LISTED_INPUT(V, M, X, x) LISTED_INPUT(V, M, X, zeros)
typedef global const X *cursor;
#define CURSOR_AT(element) (x + (element))
#define SPACING(elements) ((uint)(elements) * sizeof(X))
#define MOVED(from, by) AT_BYTE(X, from, by)
#define READ_INPUT(from, inside) (read_channels((inside) ? (from) : zero_row, lanes) - x0)

INLINE sum4 read_channels(cursor p, int4 lanes) {
    X4 v = ALIGNED ? *(global const X4 *)p : (X4)(p[0], p[lanes.y], p[lanes.z], p[lanes.w]);
    return AS_SUM4(X_WIDEN4(v));
}
#endif

// To save registers, NVIDIA's compiler waits for the loads of a large window one after another. With BY_LINES, the sums seem to
// depend on a word of every load in a line, so that those are under way together.
#define BY_LINES (HEIGHT > 3 && M0 == 1 && !QUANTISED && !X_IMAGE)
#define FIRST_WORD(T, quad) (sizeof(T) == 2 ? (uint)(quad).x : as_uint((float)(quad).x))

#define READ_WEIGHTS (AS_SUM4(W_WIDEN4(FETCH4(W, weights, 1, columns - at.w, ALIGNED))) - w0)
#define NEXT_TAP weights = AT_BYTE(W, weights, tap_bytes)

#if QUANTISED
#define ZERO_POINTS_LIST(V, M) LISTED_INPUT(V, M, W, w_zeros) V(int, w_zeros_step)
#else
#define ZERO_POINTS_LIST(V, M)
#endif
#define DEPTHWISE_LIST(V, M)                                                                    \
    BLOCK_LIST(V) V(int, multiplier) X_LIST(V, M) V(int, pitch) LISTED_INPUT(V, M, W, weights)  \
    ZERO_POINTS_LIST(V, M) EPILOGUE_LIST(V, M)

DECLARE_PACK(DEPTHWISE_LIST)
kernel void depthwise(PARAMETERS(DEPTHWISE_LIST)) {
    UNPACK(DEPTHWISE_LIST);
    LOCATE_BLOCK;
    int4 channels = at.w;
    if (!ALIGNED)
        channels = min(at.w + (int4)(0, 1, 2, 3), (int4)(columns - 1));
    if (!ALIGNED && multiplier > 1)
        channels = as_int4(as_uint4(channels) / multiplier);
    int4 lanes = channels - channels.x;
    int start = x_at + channels.x;
    uint step = SPACING(SIZE ? pitch : INPUT_STEP * pitch);
#if !X_IMAGE
    cursor zero_row = zeros + (uint)zeros_at;
#endif
    weights += (uint)(weights_at + at.w);
    uint tap_bytes = (uint)columns * sizeof(W);

    SUM x0 = 0;
    sum4 w0 = 0;
#if QUANTISED
    x0 = *zero_row;
    if (ASYMMETRIC)
        w0 = AS_SUM4(FETCH4(W, w_zeros + (w_zeros_at + at.w * w_zeros_step), w_zeros_step, columns - at.w, false));
#endif
    sum4 sums[M0];
    EACH_ROW sums[i] = 0;

#if HEIGHT
    UNROLL for (int tap_y = 0, tap_z = 0; tap_y < HEIGHT; tap_y++) {
#else
    EACH_TAP_LINE {
#endif
        int line = INPUT_LINE;
#if BY_LINES
        int along = under(pixel.x, 0, x_course, x_taps);
        X4 inputs[HEIGHT];
        W4 taps[HEIGHT];
        uint words = 0;
        UNROLL for (int tap_x = 0; tap_x < HEIGHT; tap_x++, along += x_taps.y, NEXT_TAP) {
            cursor from = CURSOR_AT((int)(start + PIXEL_AT(line, along) * pitch));
            inputs[tap_x] = *(global const X4 *)(IS_INSIDE(line, along) ? from : zero_row);
            taps[tap_x] = *(global const W4 *)weights;
            words |= FIRST_WORD(X, inputs[tap_x]) | FIRST_WORD(W, taps[tap_x]);
        }
        sums[0] = as_float4(as_uint4(sums[0]) | (words & (multiplier - 1))); // which is 0, since the operands are ALIGNED
        UNROLL for (int tap_x = 0; tap_x < HEIGHT; tap_x++) sums[0] += X_WIDEN4(inputs[tap_x]) * W_WIDEN4(taps[tap_x]);
#elif SIZE
#define SPAN ((M0 - 1) * STRIDE + SIZE)
        int along = pixel.x * STRIDE - x_course.w;
        cursor from = CURSOR_AT((int)(start + PIXEL_AT(line, along) * pitch));
        sum4 taps[SIZE];
        UNROLL for (int tap_x = 0; tap_x < SIZE; tap_x++, NEXT_TAP) taps[tap_x] = READ_WEIGHTS;
        UNROLL for (int column = 0; column < SPAN; column++, from = MOVED(from, step)) {
            sum4 v = READ_INPUT(from, IS_INSIDE(line, along + column));
            EACH_ROW {
                int tap_x = column - i * STRIDE;
                if (tap_x >= 0 && tap_x < SIZE)
                    sums[i] += v * taps[tap_x];
            }
        }
#else
#if HEIGHT
        UNROLL for (int tap_x = 0; tap_x < HEIGHT; tap_x++) {
#else
        EACH_TAP(tap_x, x_taps) {
#endif
            int along = under(pixel.x, tap_x, x_course, x_taps);
            if (!TRANSPOSED || (line >= 0 && along != BETWEEN_INPUTS)) {
                cursor from = CURSOR_AT((int)(start + PIXEL_AT(line, along) * pitch));
                sum4 w = READ_WEIGHTS;
                EACH_ROW {
                    sums[i] += READ_INPUT(from, IS_INSIDE(line, along + i * INPUT_STEP)) * w;
                    from = MOVED(from, step);
                }
            }
            NEXT_TAP;
        }
#endif
    }

    accumulator4 results[M0];
    EACH_ROW results[i] = AS_ACCUMULATOR4(sums[i]);
    STORE_BLOCK(results);
}
