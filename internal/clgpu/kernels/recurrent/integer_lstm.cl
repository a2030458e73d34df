// ops.IntegerLSTM, in the turns of cell_turns.cl and with the phases of recurrent.cl. Sums wrap round, and so are unsigned.

// The settings are quads. Each of the first five kinds has one for each gate, in the order of LOAD_GATES.
enum {
    INPUT_SCALES = 0, RECURRENT_SCALES = 4, PEEPHOLE_SCALES = 8, NORM_SCALES = 12, NORM_SETTINGS = 16,
    FORGET_SCALE = 20, UPDATE_SCALE, HIDDEN_SCALE, PROJECTION_SCALE,
    ZERO_POINTS, // of the hidden values and of the state
    BOUNDS       // the least and the greatest cell state, and the same for a projected state
};

// The tables follow each other.
enum { SIGMOID, GATE_TANH, CELL_TANH };
#define ACTIVATE(table, x) ((int)tables[tables_at + ((table) << 16) + (ushort)(x)])

#define WITH_PEEPHOLE(lane, gate, peephole) saturate16((gate) + (uint)multiply((peephole) * cell, scales[PEEPHOLE_SCALES + lane]))

kernel void integer_lstm(TURN_PARAMETERS, INPUT(int, settings), INPUT(short, tables), INPUT(int, x), INPUT(int, bias),
                         INPUT(char, weights), INPUT(char, first_state), INPUT(short, first_cell), INPUT(short, peepholes),
#if NORMS
                         INPUT(short, norm_scale), INPUT(int, norm_bias),
#endif
                         INPUT(char, projection), INPUT(int, projection_bias), SHARED(int, work), SHARED(char, y),
                         OUTPUT(char, last_state), SHARED(short, last_cell)) {
    local uint4 scratch[GROUP];
    LOCATE_UNITS;
    global const int4 *scales = (global const int4 *)(settings + settings_at);
    first_state += first_state_at + sequence * pitches.x;
    first_cell += first_cell_at + sequence * pitches.y;
    last_state += last_state_at + sequence * state_size;
    last_cell += last_cell_at + sequence * size;
    work += work_at + sequence * WORK_AREA;
    global int *middle = work + NORM_AREA; // the operand of the projection

    EACH_TURN {
        LOCATE_TURN;
        bool active = time < steps;
        int row = time * batch + sequence;

        uint4 sums = 0;
        if (active && has_unit && phase == 0 && WEIGHTS) {
            global const char *state = time == 0 ? first_state : y + (y_at + (row - batch) * state_size);
            int zero_point = scales[ZERO_POINTS].y;
            for (int k = member; k < state_size; k += members)
                sums += (uint)(state[k] - zero_point) * LOAD_GATES(weights + (weights_at + k * width + unit), GATES);
        } else if (active && has_unit && phase == LAST_PHASE && PROJECTION) {
            for (int k = member; k < size; k += members)
                sums.x += middle[k] * projection[projection_at + k * state_size + unit];
        }
        ADD_MEMBERS(sums);

        if (member == 0 && has_unit && active) {
            int result;
            if (phase <= OUTPUT_PHASE) {
                int cell = time == 0 && phase <= CELL_PHASE ? first_cell[unit] : last_cell[unit];

                // This loop has a turn for each gate. If a compiler could tell, it would unroll it beyond what suits a phone.
                int4 gates = 0;
                for (int at = unit, place = CELL == CIFG; at < width; at += size, place++) {
                    int value = 0;
                    if (phase == 0) {
                        uint recalled = CELL == CIFG ? sums.y : sums.x;
                        value = saturate16(multiply((uint)x[x_at + row * width + at] + bias[bias_at + at], scales[INPUT_SCALES + place]));
                        value = saturate16(value + (uint)multiply(recalled, scales[RECURRENT_SCALES + place]));
                        if (PEEPHOLES && place % 2 == 0)
                            value = WITH_PEEPHOLE(place, value, peepholes[peepholes_at + at]);
                    }
#if NORMS
                    if (phase > 0) {
                        uint scaled = normalised(work + 4 * size * (phase - 1) + place, size, unit, scales[NORM_SETTINGS + place].xy);
                        scaled = scaled * norm_scale[norm_scale_at + at] + norm_bias[norm_bias_at + at];
                        value = saturate16(multiply(rounding_shift(scaled, NORM_BITS, 1), scales[NORM_SCALES + place]));
                    }
#endif
                    gates = (int4)(gates.yzw, value);
                    sums = sums.yzwx;
                }

                if (phase == CELL_PHASE) {
                    int forget = ACTIVATE(SIGMOID, gates.z), input = CELL == CIFG ? SHRT_MAX - forget : ACTIVATE(SIGMOID, gates.x);
                    uint kept = saturate16(multiply(forget * cell, scales[FORGET_SCALE]));
                    cell = kept + multiply(input * ACTIVATE(GATE_TANH, gates.w), scales[UPDATE_SCALE]);
                    last_cell[unit] = cell = clamp(cell, scales[BOUNDS].x, scales[BOUNDS].y);
                    gates.y = NORMS ? work[4 * unit + 1] : gates.y;
                    if (PEEPHOLES)
                        gates.y = WITH_PEEPHOLE(1, gates.y, peepholes[peepholes_at + (GATES - 3) * size + unit]);
                }
                if (phase < OUTPUT_PHASE)
                    vstore4(gates, phase * size + unit, work);

                uint hidden = multiply(ACTIVATE(SIGMOID, gates.y) * ACTIVATE(CELL_TANH, cell), scales[HIDDEN_SCALE]);
                result = clamp((int)(hidden + scales[ZERO_POINTS].x), SCHAR_MIN, SCHAR_MAX);
                if (PROJECTION && phase == OUTPUT_PHASE)
                    middle[unit] = result - scales[ZERO_POINTS].x;
            } else {
                uint projected = multiply(sums.x + projection_bias[projection_bias_at + unit], scales[PROJECTION_SCALE]);
                result = clamp((int)(projected + scales[ZERO_POINTS].y), scales[BOUNDS].z, scales[BOUNDS].w);
            }

            if (phase == LAST_PHASE)
                y[y_at + row * state_size + unit] = last_state[unit] = result;
        } else if (member == 0 && has_unit) { // there are no steps
            if (phase == LAST_PHASE)
                last_state[unit] = first_state[unit];
            if (phase == 0)
                last_cell[unit] = first_cell[unit];
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
