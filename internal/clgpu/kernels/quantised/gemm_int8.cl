// A product or a convolution of 8-bit operands, with the weights as pack_int8.cl packs them. A work-item makes ROWS×4
// results. It multiplies the bytes as they are, and allows for the zero points at the end:
//
//     Σ (x − x₀)(w − w₀) = Σ x·w − x₀·(Σ w − depth·w₀) − w₀·Σ x
//
// Without ASYMMETRIC every w₀ is 0, and Σ x is not needed. Aligned is how many of the input's bytes can be read at
// once.

// FLIP moves the input and its zero point by 128, where that gives them the sign that dot4 takes.
#define FLIP (((X)-1 < 0) == DOT_UNSIGNED ? 0x80 * EACH_BYTE : 0)

INLINE void accumulate(private int4 *sums, private int *total, uint x, uint4 w) {
    *sums = (int4)(dot4(x, w.x, sums->x), dot4(x, w.y, sums->y), dot4(x, w.z, sums->z), dot4(x, w.w, sums->w));
#if ASYMMETRIC
    *total = dot4(x, EACH_BYTE, *total);
#endif
}

kernel void gemm_int8(int items, int rows, int columns, int channels, int batches, int run, int aligned, INPUT(X, x),
                    int4 x_strides, INPUT(X, zero), INPUT(uint, packed), int4 packed_strides,
#if WINDOW
                    WINDOW_PARAMETERS,
#endif
                    EPILOGUE_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    int4 at = unravel(get_global_id(0), (int4)(0, batches, (rows + ROWS - 1) / ROWS, (columns + 3) / 4));
    global const uint4 *weights =
        (global const uint4 *)(packed + packed_at + place((int4)(at.xy, at.w / run, at.w % run * 4), packed_strides));
    x += x_at + place((int4)(at.xy, 0, 0), x_strides);
    at.zw *= (int2)(ROWS, 4);
    uint padding = (uchar)zero[zero_at] * EACH_BYTE;
    int4 sums[ROWS];
    int totals[ROWS], from[ROWS], taps = 1;
#if WINDOW
    window w = THE_WINDOW;
    origin origins[ROWS];
    axes tap = 0;
    taps = w.size.x * w.size.y;
#if VOLUME
    taps *= w.size.z;
#endif
#endif
    UNROLL for (int i = 0; i < ROWS; i++) {
        sums[i] = totals[i] = 0;
        from[i] = min(at.z + i, rows - 1);
#if WINDOW
        origins[i] = locate(w, from[i]);
#endif
    }
    for (int t = 0; t < taps; t++) {
#if WINDOW
        UNROLL for (int i = 0; i < ROWS; i++) from[i] = source(w, origins[i], tap);
        tap = next_tap(w, tap);
#endif
        int c = 0;
#ifndef DOT_PLAIN // which arithmetic bounds, and which would take five times as much code
        for (; aligned == 16 && c + 16 <= channels; c += 16, weights += 4 * run) {
            uint4 w0 = weights[0], w1 = weights[run], w2 = weights[2 * run], w3 = weights[3 * run];
            UNROLL for (int i = 0; i < ROWS; i++) {
                uint4 v = padding;
                if (!WINDOW || from[i] >= 0)
                    v = *(global const uint4 *)(x + from[i] * x_strides.z + c);
                v ^= FLIP;
                accumulate(sums + i, totals + i, v.x, w0);
                accumulate(sums + i, totals + i, v.y, w1);
                accumulate(sums + i, totals + i, v.z, w2);
                accumulate(sums + i, totals + i, v.w, w3);
            }
        }
#endif
        for (; c < channels; c += 4, weights += run) {
            uint4 w0 = *weights;
            int count = channels - c;
            uint present = as_uint(convert_char4((int4)(0, 1, 2, 3) < count));
            UNROLL for (int i = 0; i < ROWS; i++) {
                uint v = padding;
                if (!WINDOW || from[i] >= 0)
                    v = as_uint(FETCH4(X, x + from[i] * x_strides.z + c, 1, count, aligned >= 4 && count >= 4));
                accumulate(sums + i, totals + i, (v ^ FLIP) & present, w0);
            }
        }
    }
    uint x0 = dot4(padding ^ FLIP, 1, 0);
    uint4 w0 = weights[run], offset = x0 * (weights[0] - taps * channels * w0);
    UNROLL for (int i = 0; i < ROWS; i++) sums[i] = as_int4(as_uint4(sums[i]) - offset - w0 * totals[i]);
    // The rows move up in turn, so that they stay in registers although the epilogue is in the source only once.
    for (int left = min(ROWS, rows - at.z); left > 0; left--, at.z++) {
        store_int32_results(sums[0], at, columns - at.w, EPILOGUE);
        UNROLL for (int i = 1; i < ROWS; i++) sums[i - 1] = sums[i];
    }
}
