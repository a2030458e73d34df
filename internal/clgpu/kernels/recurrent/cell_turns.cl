// How the kernels of recurrent cells divide their work.
//
// A time step has PHASES turns, each of which needs all the results of the one before. A work-group takes share units (elements
// of the state) of one sequence. If that is all of them, barriers order its turns, and a launch takes many. Otherwise a
// launch takes one. A cell with NORMS is too long for a phone, and so has a program for each phase, ONLY_PHASE.
//
// A group's items are lanes, one for each unit, times members, which divide the depth of a unit's product.

enum { RNN, GRU, LSTM, CIFG }; // as in ops.Cell
#define GATES (CELL == RNN ? 1 : CELL == LSTM ? 4 : 3)

// With NORMS, an LSTM's gates are complete before the cell state is updated, and so is its output gate before the output.
#define CELL_PHASE NORMS
#define OUTPUT_PHASE (2 * NORMS)
#define LAST_PHASE (PHASES - 1)

// A sequence's work area has two quads for each unit if there are norms, and then two elements for each.
#define NORM_AREA (8 * NORMS * size)
#define WORK_AREA (NORM_AREA + 2 * size)

// What a group writes and reads again is not restrict, which would let a compiler move its loads across barriers.
#define SHARED(T, name) global T *name, int name##_at

// The grid is parts of the units by sequences. The pitches are between the sequences' first states.
#define TURN_PARAMETERS \
    int4 items, int first_turn, int end_turn, int share, int most_lanes, int steps, int size, int state_size, int2 pitches

#define LOCATE_UNITS                                                               \
    int lanes = min(most_lanes, (int)get_local_size(0)), shift = 31 - clz(lanes);  \
    int lane = get_local_id(0) & (lanes - 1);                                      \
    int member = get_local_id(0) >> shift, members = get_local_size(0) >> shift;   \
    int batch = items.y, sequence = ID(1), width = GATES * size

// EACH_TURN is one loop over turns and over the group's units, since PoCL is slow to compile barriers in nested ones. Its
// body starts with LOCATE_TURN, and ends with a barrier.
#define EACH_TURN                                             \
    for (int turn = first_turn, done = 0; turn < end_turn;    \
         turn += done + lanes >= share, done = done + lanes >= share ? 0 : done + lanes)
#define LOCATE_TURN                                                                    \
    int time = (uint)turn / PHASES, phase = NORMS ? ONLY_PHASE : turn - time * PHASES; \
    int unit = get_group_id(0) * share + done + lane;                                  \
    bool has_unit = unit < (phase == LAST_PHASE ? state_size : size)

// LOAD_GATES reads a unit's first count gates. Those of either LSTM come as input, output, forget and candidate.
INLINE VALUE4 gates_in_order(VALUE4 gates) { return CELL == CIFG ? gates.wxyz : gates; }
#define LOAD_GATES(p, count) \
    gates_in_order((VALUE4)((p)[0], (count) > 1 ? (p)[size] : 0, (count) > 2 ? (p)[2 * size] : 0, (count) > 3 ? (p)[3 * size] : 0))

// ADD_MEMBERS leaves the sums of all a unit's members with the first of them.
#define ADD_MEMBERS(sums)                                             \
    scratch[get_local_id(0)] = sums;                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                     \
    if (member == 0)                                                  \
        for (int other = 1; other < members; other++)                 \
            sums += scratch[other * lanes + lane]
