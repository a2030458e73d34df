// Where the elements of a packed operand T are; gemm/layout.go describes it. The place of one is the sum of a part that
// depends on its line and a part that depends on its depth.

#define MINOR(T) (T##_DEEP ? T##_DEPTH : T##_LINES)

// VECTOR_PITCH is the distance between the vectors of a block.
#define VECTOR_PITCH(T) (T##_INTERLEAVE ? MINOR(T) * T##_RUN : MINOR(T))

// A line is in row ROW_OF of the blocks, and starts there at LINE_START. From that, its element k is at DEPTH_PLACE.
#define ROW_OF(T, line) ((uint)(line) / (T##_LINES * T##_RUN))
#define LINE_START(T, line)                                                                    \
    ((uint)(line) / T##_LINES % T##_RUN * (T##_INTERLEAVE ? MINOR(T) : T##_LINES * T##_DEPTH) + \
     (uint)(line) % T##_LINES * (T##_DEEP ? VECTOR_PITCH(T) : 1))
#define DEPTH_PLACE(T, k) \
    ((uint)(k) / T##_DEPTH * (T##_LINES * T##_DEPTH * T##_RUN) + (uint)(k) % T##_DEPTH * (T##_DEEP ? 1 : VECTOR_PITCH(T)))

// QUAD_PLACE is DEPTH_PLACE for element 4k, in a form that needs no division if blocks are one quad deep.
#define QUAD_PLACE(T, k) (T##_DEPTH == 4 ? (uint)(k) * (T##_LINES * 4 * T##_RUN) : DEPTH_PLACE(T, 4 * (k)))
