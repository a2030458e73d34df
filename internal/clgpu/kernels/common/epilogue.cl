// The store of a work-item's results through the epilogue, for which the host has generated macros (epilogue.go).
//
// QUADS says that every operand can be moved in quads; it is a constant, or else the argument quads. FORMULA_COST is
// about how many instructions the formula takes for one element.

#ifndef M0
#define M0 1
#define N0 4
#endif

// A block's results are stored by loops that take the first of them and move the others up. So they stay in registers even
// if a loop is not unrolled, which keeps all but a short formula from being in the program once for each. The loops
// count down, since Mesa unrolls one that counts up to a small bound whatever a pragma says.
#define UNROLLED (FORMULA_COST <= 4 || M0 == 1)
#if UNROLLED
#define EACH_STORED_ROW UNROLL for (int i = 0; i < M0; i++)
#else
#define EACH_STORED_ROW for (;;)
#endif

#define NEXT_ROW(name) name##_at += row_step * name##_strides.z;
#define NEXT_COLUMN(name) name##_at += name##_strides.w;
#define FIRST_COLUMN(name) name##_at -= columns * name##_strides.w;
#define MOVE_UP(list, length, by) UNROLL for (int next = by; next < (length); next++) list[next - (by)] = list[next]

// store_rows stores M0 quads that lie row_step rows apart, the first of them at an index. From there on, so many rows
// and columns exist.
INLINE void store_rows(accumulator4 *results, int4 at, int row_step, int rows, int columns, EPILOGUE_PARAMETERS) {
    ASSUME_STRIDES
    EACH_OPERAND(SEEK)
    if (!UNROLLED || !QUADS)
        rows = min(rows, M0 * row_step);
    if (QUADS) {
        LOAD_COLUMN_INPUTS
        EACH_STORED_ROW {
            LOAD_OTHER_INPUTS
            STORE4(OUT, out + (uint)out_at, FORMULA4(results[0]));
            rows -= row_step;
            if (rows <= 0)
                break;
            EACH_OPERAND(NEXT_ROW)
            MOVE_UP(results, M0, 1);
        }
        return;
    }

    columns = min(columns, 4);
    for (; rows > 0; rows -= row_step) {
        accumulator4 quad = results[0];
        for (int left = columns; left > 0; left--) {
            STORE(OUT, out + (uint)out_at, FORMULA1(quad.x));
            EACH_OPERAND(NEXT_COLUMN)
            quad = quad.yzwx;
        }
        EACH_OPERAND(FIRST_COLUMN)
        EACH_OPERAND(NEXT_ROW)
        MOVE_UP(results, M0, 1);
    }
}

// store_block is store_rows for N0 columns. The quad of row i and column 4j is results[j * M0 + i].
INLINE void store_block(accumulator4 *results, int4 at, int row_step, int rows, int columns, EPILOGUE_PARAMETERS) {
    for (columns = min(columns, N0);; columns -= 4, at.w += 4) {
        store_rows(results, at, row_step, rows, columns, EPILOGUE);
        if (N0 == 4 || columns <= 4)
            return;
        MOVE_UP(results, M0 * N0 / 4, M0);
    }
}
