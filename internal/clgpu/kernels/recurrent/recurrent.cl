// ops.Recurrent, in the turns of cell_turns.cl. A step reads the state that the one before has left in y.
//
// A GRU without RESET_AFTER multiplies its reset state in a second phase, and an LSTM with PROJECTION its output in a last one.
// The operand extra is a GRU's candidate bias, or with PEEPHOLES an LSTM's peepholes. Lengths of 0 words are left out.
//
// With RESIDENT, a cell of one phase stays in registers: each of MEMBERS has so many rows of a unit's weights. A launch may then take
// many turns although its groups share a sequence, if all of them are running. They pass the state on through two mailboxes that
// start as zeros, for even and for odd steps. An element travels in one word with the number of its step, so that no fence is needed.

// The settings are three bounds, which may be infinite, and then alpha and beta for each activation.
enum { CLIP, CELL_CLIP, PROJECTION_CLIP, ACTIVATION_PARAMETERS };

enum { // as in ops.ActivationKind
    SIGMOID, TANH, RELU, AFFINE, LEAKY_RELU, THRESHOLDED_RELU, SCALED_TANH, HARD_SIGMOID, ELU, SOFTSIGN, SOFTPLUS, CLAMP, NEGATIVE
};

INLINE float between(float x, float low, float high) {
    float raised = at_least(x, low);
    return at_most(raised, high);
}

INLINE float bounded(float x, float bound) { return between(x, -bound, bound); }

// activate applies activation 0 to a gate, 1 to the candidate, or 2 to an LSTM's cell state.
INLINE float activate(int which, float x, global const float *settings) {
    float alpha = settings[ACTIVATION_PARAMETERS + 2 * which], beta = settings[ACTIVATION_PARAMETERS + 2 * which + 1];
    if (which < 2)
        x = bounded(x, settings[CLIP]);
    switch (which == 0 ? ACTIVATION0 : which == 1 ? ACTIVATION1 : ACTIVATION2) {
    case SIGMOID: return sigmoid(x);
    case TANH: return float_tanh(x);
    case RELU: return at_least(x, 0.0f);
    case AFFINE: return alpha * x + beta;
    case LEAKY_RELU: return x < 0.0f ? alpha * x : x;
    case THRESHOLDED_RELU: return x > alpha ? x : 0.0f;
    case SCALED_TANH: return alpha * float_tanh(beta * x);
    case HARD_SIGMOID: return between(alpha * x + beta, 0.0f, 1.0f);
    case ELU: return x < 0.0f ? alpha * float_expm1(x) : x;
    case SOFTSIGN: return x / (1.0f + fabs(x));
    case SOFTPLUS: return fmax(x, 0.0f) + float_log1p(decay(fabs(x)));
    case CLAMP: return between(x, alpha, beta);
    default: return x < 0.0f ? 1.0f : 0.0f;
    }
}

// normalised returns a unit's gates. It measures from the first unit's, so that equal values are exactly their own mean.
INLINE float4 normalised(global const float *gates, int size, int unit) {
    float4 pivot = vload4(0, gates), mean = 0.0f, squares = 0.0f;
    for (int j = 0; j < size; j++)
        mean += vload4(j, gates) - pivot;
    mean /= size;
    for (int j = 0; j < size; j++) {
        float4 deviation = vload4(j, gates) - pivot - mean;
        squares += deviation * deviation;
    }
    return (vload4(unit, gates) - pivot - mean) * rsqrt(squares / size + NORM_EPSILON);
}

#define RESETS_BEFORE (CELL == GRU && !RESET_AFTER)
#define HAS_CELL_STATE (CELL == LSTM || CELL == CIFG)

kernel void recurrent(TURN_PARAMETERS, int reverse, int keeps_idle_state, int length_words, INPUT(int, lengths),
                      INPUT(float, settings), INPUT(float, x), INPUT(float, weights), INPUT(float, first_state),
                      INPUT(float, first_cell), INPUT(float, extra),
#if NORMS
                      INPUT(float, norm_scale), INPUT(float, norm_bias),
#endif
                      INPUT(float, projection), INPUT(float, projection_bias), SHARED(float, work), SHARED(float, y),
                      OUTPUT(float, last_state), SHARED(float, last_cell),
#if RESIDENT
                      SHARED(ulong, mail),
#endif
                      global int *fault, int step) {
    local float4 scratch[GROUP];
    LOCATE_UNITS;
    int length = steps;
    if (length_words > 0) {
        int2 given = read_index(lengths + lengths_at + sequence * length_words, length_words);
        length = max(checked_index(given, steps + 1, false, fault, step), 0);
    }

    settings += settings_at;
    weights += weights_at;
    extra += extra_at;
    first_state += first_state_at + sequence * pitches.x;
    first_cell += first_cell_at + sequence * pitches.y;
    last_state += last_state_at + sequence * state_size;
    last_cell += last_cell_at + sequence * size;
    work += work_at + sequence * WORK_AREA;
    global float *middle = work + NORM_AREA; // the operand of the second product, and then a GRU's update gates

#if RESIDENT
    local float received[RESIDENT * MEMBERS];
    volatile global ulong *mailboxes = mail + (mail_at + sequence * 2 * size);
    float4 held[RESIDENT];
    int own_unit = min((int)get_group_id(0) * share + lane, size - 1);
    UNROLL for (int i = 0, k = member; i < RESIDENT; i++, k += MEMBERS)
        held[i] = k < size ? LOAD_GATES(weights + (k * width + own_unit), GATES) : 0.0f;
    members = MEMBERS;
#endif

    EACH_TURN {
        LOCATE_TURN;
        bool active = time < length;
        int row = (reverse && active ? length - 1 - time : time) * batch + sequence;
        global const float *state = time == 0 ? first_state : y + (y_at + (reverse ? row + batch : row - batch) * state_size);

        bool finishes = member == 0 && has_unit && active;
        float4 gates = 0.0f, sums = 0.0f;
        float cell = 0.0f;
        if (finishes && (phase == 0 || CELL == GRU)) // these loads wait together with those of the product
            gates = LOAD_GATES(x + (x_at + row * width + unit), GATES);
        if (finishes && HAS_CELL_STATE && phase <= OUTPUT_PHASE)
            cell = time == 0 && phase <= CELL_PHASE ? first_cell[unit] : last_cell[unit];

#if RESIDENT
        for (int k = get_local_id(0); k < RESIDENT * MEMBERS; k += GROUP) {
            uint2 letter = (uint2)(time == 0 && k < size ? as_uint(state[k]) : 0, 0);
            while (active && k < size && letter.y != time)
                letter = as_uint2(mailboxes[time % 2 * size + k]);
            received[k] = as_float(letter.x);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int i = 0; i < RESIDENT; i++) sums += received[member + i * MEMBERS] * held[i];
        float before = received[min(unit, size - 1)];
#else
        float before = finishes && CELL == GRU ? state[unit] : 0.0f;
        if (active && has_unit && phase == 0 && DIAGONAL) {
            sums = member == 0 ? state[unit] * LOAD_GATES(weights + unit, GATES) : 0.0f;
        } else if (active && has_unit && phase == 0) {
#pragma unroll 4
            for (int k = member; k < state_size; k += members)
                sums += state[k] * LOAD_GATES(weights + (k * width + unit), GATES - RESETS_BEFORE);
        } else if (active && has_unit && phase == LAST_PHASE && (PROJECTION || RESETS_BEFORE)) {
            global const float *column = PROJECTION ? projection + projection_at + unit : weights + 2 * size + unit;
#pragma unroll 4
            for (int k = member; k < size; k += members)
                sums.x += middle[k] * column[k * (PROJECTION ? state_size : width)];
        }
#endif
        ADD_MEMBERS(sums);

        if (finishes) {
            float result = 0.0f;
            if (CELL == RNN) {
                result = activate(0, gates.x + sums.x, settings);
            } else if (CELL == GRU) {
                float update, recalled;
                if (phase == 0) {
                    float reset = activate(0, gates.y + sums.y, settings);
                    update = activate(0, gates.x + sums.x, settings);
                    recalled = reset * (sums.z + extra[unit]);
                    if (RESETS_BEFORE) {
                        middle[unit] = reset * before;
                        middle[size + unit] = update;
                    }
                } else {
                    update = middle[size + unit];
                    recalled = sums.x + extra[unit];
                }
                result = update * before + (1.0f - update) * activate(1, gates.z + recalled, settings);
            } else if (phase <= OUTPUT_PHASE) {
                float4 peepholes = PEEPHOLES ? LOAD_GATES(extra + unit, GATES - 1) : 0.0f;
                if (phase == 0)
                    gates += sums;
                if (phase == 0 && PEEPHOLES)
                    gates.xz += peepholes.xz * cell;
#if NORMS
                if (phase > 0)
                    gates = normalised(work + 4 * size * (phase - 1), size, unit) *
                                LOAD_GATES(norm_scale + norm_scale_at + unit, GATES) +
                            LOAD_GATES(norm_bias + norm_bias_at + unit, GATES);
#endif
                if (phase == CELL_PHASE) {
                    float input = activate(0, gates.x, settings), forget = activate(0, gates.z, settings);
                    if (CELL == CIFG)
                        input = 1.0f - forget;
                    else if (COUPLED_GATES)
                        forget = 1.0f - input;
                    cell = bounded(forget * cell + input * activate(1, gates.w, settings), settings[CELL_CLIP]);
                    last_cell[unit] = cell;
                    gates.y = (NORMS ? work[4 * unit + 1] : gates.y) + (PEEPHOLES ? peepholes.y * cell : 0.0f);
                }
                if (phase < OUTPUT_PHASE)
                    vstore4(gates, phase * size + unit, work);
                result = activate(0, gates.y, settings) * activate(2, cell, settings);
                if (PROJECTION && phase == OUTPUT_PHASE)
                    middle[unit] = result;
            } else {
                result = bounded(sums.x + projection_bias[projection_bias_at + unit], settings[PROJECTION_CLIP]);
            }

#if RESIDENT
            mailboxes[(time + 1) % 2 * size + unit] = as_ulong((uint2)(as_uint(result), time + 1));
#endif
            if (phase == LAST_PHASE)
                y[y_at + row * state_size + unit] = last_state[unit] = result;
        } else if (member == 0 && has_unit) {
            if (phase == LAST_PHASE && time < steps)
                y[y_at + row * state_size + unit] = 0.0f;
            if (phase == LAST_PHASE && time == 0)
                last_state[unit] = keeps_idle_state ? first_state[unit] : 0.0f;
            if (phase == 0 && time == 0 && HAS_CELL_STATE)
                last_cell[unit] = keeps_idle_state ? first_cell[unit] : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
