// A product or a convolution of 8-bit operands, with the weights as pack_int8.cl packs them. A work-item makes M0×4
// results. It multiplies the bytes as they are, and allows for the zero points at the end:
//
//     Σ (x − x₀)(w − w₀) = Σ x·w − x₀·(Σ w − depth·w₀) − w₀·Σ x
//
// With WINDOW, x_zero is a whole pixel of x₀, which a tap in the padding reads. These classes are known to the compiler:
//
//     ASYMMETRIC   some w₀ may differ from 0, so that Σ x is needed
//     ALIGNMENT    how many of the input's bytes can be read at once: 16, 4 or 1. With 16 that many make a step.
//     WHOLE_QUADS  there may be four channels or more
//     REMAINDER    the channels beyond the last whole quad, as a number or an expression

// FLIP moves the input and its zero point by 128, where that gives them the sign that dot4 takes.
#define FLIP (((X)-1 < 0) == DOT_UNSIGNED ? 0x80 * EACH_BYTE : 0)

// A dot product that is written out takes ten times the instructions, so that a wider step would gain nothing.
#define WIDE_STEP (ALIGNMENT == 16 && !DOT_WRITTEN_OUT)

INLINE void accumulate(int4 *sums, int *total, uint x, uint4 w) {
    *sums = (int4)(dot4(x, w.x, sums->x), dot4(x, w.y, sums->y), dot4(x, w.z, sums->z), dot4(x, w.w, sums->w));
    if (ASYMMETRIC)
        *total = dot4(x, EACH_BYTE, *total);
}

// MULTIPLY adds the products of a word of each row, and moves on to the next weights.
#define MULTIPLY(word)                                               \
    {                                                                \
        uint4 w = *weights;                                          \
        weights = AT_BYTE(uint4, weights, RUN * sizeof(uint4));      \
        EACH_ROW accumulate(sums + i, totals + i, word, w);          \
    }

// MULTIPLY_CHANNELS adds the products of one tap.
#define WORD(count) (as_uint(READ4(X, AT_BYTE(X, cursors[i], c), count, ALIGNMENT > 1)) ^ FLIP)
#define MULTIPLY_CHANNELS                                                            \
    int c = 0;                                                                       \
    for (; WIDE_STEP && c < channels; c += 16) {                                     \
        uint4 words[M0];                                                             \
        EACH_ROW words[i] = *AT_BYTE(uint4, cursors[i], c) ^ FLIP;                   \
        MULTIPLY(words[i].x)                                                         \
        MULTIPLY(words[i].y)                                                         \
        MULTIPLY(words[i].z)                                                         \
        MULTIPLY(words[i].w)                                                         \
    }                                                                                \
    for (; !WIDE_STEP && WHOLE_QUADS && c < (channels & ~3); c += 4)                 \
        MULTIPLY(WORD(4))                                                            \
    if (REMAINDER) {                                                                 \
        uint present = as_uint(convert_char4((int4)(0, 1, 2, 3) < REMAINDER));       \
        MULTIPLY(WORD(REMAINDER) & present)                                          \
    }

#define INT8_LIST(V, M)                                                                                        \
    BLOCK_LIST(V) V(int, channels) LISTED_INPUT(V, M, X, x) V(int4, x_strides)                                 \
    LISTED_INPUT(V, M, X, x_zero) LISTED_INPUT(V, M, uint, packed) V(int4, packed_strides) EPILOGUE_LIST(V, M)

kernel void gemm_int8(PARAMETERS(INT8_LIST)) {
    LOCATE_BLOCK;
    int4 panel = (int4)(at.xy, (uint)ID(0) / RUN, 0);
    global const uint4 *weights =
        (global const uint4 *)(packed + ((uint)(packed_at + place(panel, packed_strides)) + (uint)ID(0) % RUN * 4));
    uint start = x_at + at.x * x_strides.x + at.y * x_strides.y;

    int4 sums[M0];
    int totals[M0];
    global const X *cursors[M0];
    EACH_ROW sums[i] = totals[i] = 0;

#if WINDOW
    int depth = channels * x_taps.x * y_taps.x * z_taps.x;
    EACH_TAP_LINE {
        int line = INPUT_LINE;
        for (int tap_x = 0; tap_x < x_taps.x; tap_x++) {
            int along = under(pixel.x, tap_x, x_course, x_taps);
            uint element = start + PIXEL_AT(line, along) * x_strides.z;
            EACH_ROW {
                bool inside = IS_INSIDE(line, along + i * INPUT_STEP);
                cursors[i] = inside ? x + (element + i * (INPUT_STEP * x_strides.z)) : x_zero + (uint)x_zero_at;
            }
            MULTIPLY_CHANNELS
        }
    }
#else
    int depth = channels;
    uint element = start + at.z * x_strides.z;
    EACH_ROW {
        cursors[i] = x + element;
        element += i + 1 < rows_left ? x_strides.z : 0; // a row that does not exist repeats the last
    }
    MULTIPLY_CHANNELS
#endif

    uchar zero_point = x_zero[x_zero_at] ^ FLIP;
    uint x0 = DOT_UNSIGNED ? (int)zero_point : (int)(char)zero_point;
    uint4 w0 = ASYMMETRIC ? weights[RUN] : (uint4)0;
    uint4 offset = x0 * (weights[0] - depth * w0);
    accumulator4 results[M0];
    EACH_ROW results[i] = AS_ACCUMULATOR4(as_int4(as_uint4(sums[i]) - offset - w0 * totals[i]));
    STORE_BLOCK(results);
}
