// Block-quantised weights of BITS bits, as blockweights.go packs them. A kernel that has none leaves BITS undefined.
//
// A step is eight of the depth, and a block is padded to whole steps. The codes are words [panel, step, WORDS, column], for
// panels of RUN quads of columns. The parameters follow, as P [panel, block, KINDS, column]: the scale, and unless the
// weights are SYMMETRIC an offset. A weight is (level + offset) · scale · gain, and a level is a code less CENTRE.
//
// Bytes 0, 2, 1 and 3 of a word hold four of the depth. At 4 bits those are the low nibbles, and the high ones hold the next
// four. One mask thus picks two neighbours as halves, and another four as bytes.

#ifdef BITS
#define RUN 8
#define WORDS (BITS / 4)
#define KINDS (SYMMETRIC ? 1 : 2)
#define CENTRE (1 << (BITS - 1))

#define WEIGHTS_LIST(V, M)                                                                                 \
    V(int, block_size) V(int, block_steps) V(int, steps) V(int, blocks) V(int, params_at) V(float, gain)   \
    LISTED_INPUT(V, M, uint4, codes)

// These find the first word of a step, and at the scales of a block, for a quad of columns.
#define CODES_AT(quad, step) (((uint)(quad) / RUN * steps + (step)) * (WORDS * RUN) + (uint)(quad) % RUN)
#define PARAMS_AT(quad, block) (params_at + ((uint)(quad) / RUN * blocks + (block)) * (KINDS * RUN) + (uint)(quad) % RUN)
#define CODES(quad, step) (codes + CODES_AT(quad, step))
#define PARAMS(quad, block) ((global const P4 *)codes + PARAMS_AT(quad, block))
#define SCALES(params) (P_WIDEN4((params)[0]) * (gain / LEVEL_UNIT))
#define OFFSETS(params) (P_WIDEN4((params)[RUN]) * LEVEL_UNIT)

// WORD_OF is the word of a step that holds depth d, and BYTE_OF the byte in it.
#define WORD_OF(d) ((d) / 4 * (WORDS - 1))
#define BYTE_OF(d) ((d) % 2 * 2 + (d) / 2 % 2)

// levels returns those of depth d for four columns, times LEVEL_UNIT.
#if CONVERTS_BYTES
// The top of a byte is a signed level, once the code's first bit is flipped. Mali converts any byte with one instruction.
#define LEVEL_UNIT (BITS == 4 ? 16.0f : 1.0f)
INLINE float4 levels(uint4 words, int d) {
    uint4 bytes = BITS == 8 ? words ^ 0x80808080u : ((d < 4 ? words << 4 : words) & 0xF0F0F0F0u) ^ 0x80808080u;
    return convert_float4(as_int4(bytes << (uint)(24 - 8 * BYTE_OF(d))) >> 24);
}
#else
// Other GPUs convert slowly. A code is masked into the significand of a float in which its last bit is worth 1.
#define LEVEL_UNIT 1.0f
INLINE float4 levels(uint4 words, int d) {
    uint bit = BYTE_OF(d) % 2 * 8 + (BITS == 4 ? d / 4 * 4 : 0), base = (127 + 23 - bit) << 23;
    uint4 field = (BYTE_OF(d) < 2 ? words : words >> 16) & ((2u * CENTRE - 1) << bit);
    return as_float4(field | base) - (as_float(base) + CENTRE);
}
#endif

// WEIGHTS_AT gives a quad of columns at depth d of a step, without the gain.
#define WEIGHTS_AT(quad, step, block, d)                                                                                \
    ((levels(CODES(quad, step)[WORD_OF(d) * RUN], d) + (SYMMETRIC ? (float4)0.0f : OFFSETS(PARAMS(quad, block)))) *     \
     (P_WIDEN4(*PARAMS(quad, block)) * (1.0f / LEVEL_UNIT)))

// PAST adds a constant to a pointer, which Mali does quickly only through AT_BYTE. WORDS_AFTER gives the words that hold a
// depth, counted from the start of a step.
#if CONVERTS_BYTES
#define PAST(T, p, elements) AT_BYTE(T, p, (elements) * sizeof(T))
#else
#define PAST(T, p, elements) ((p) + (elements))
#endif
#define WORDS_AFTER(words, d) (*PAST(uint4, words, ((d) / 8 * WORDS + WORD_OF((d) % 8)) * RUN))

// FETCH_INPUTS gives four inputs, with zeros for those past count. With ALIGNED the rows are in quads, and the depth and the
// blocks in whole steps.
#define FETCH_INPUTS(p, count) X_WIDEN4(ALIGNED || (count) > 0 ? FETCH4(X, p, 1, count, ALIGNED) : (X4)0)
#endif
