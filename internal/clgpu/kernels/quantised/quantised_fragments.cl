// Block-quantised weights for gemm_tensor.cl. Lane 4g+t of a warp needs columns 4g to 4g+3 at depths 8t to 8t+7, which is one
// step of a quad of columns. It loads that as it lies, and makes halves of it just before they are multiplied. The
// parameters are halves, and a block is a power of two of steps or the whole depth.

#ifdef BITS
#define BLOCK_OF(step) min((int)(step) >> (31 - clz(block_steps)), blocks - 1)

typedef struct {
    uint4 words[WORDS];
    uint2 scales, offsets;
} quantised_step;

#if PTX >= 8
#define LOAD_WORDS(p) load_weights(p, 0)

INLINE uint2 load_params(global const P4 *p) {
    uint x, y;
    __asm__ volatile("ld.global.v2.u32 {%0,%1}, [%2];" : "=r"(x), "=r"(y) : "l"((ulong)p));
    return (uint2)(x, y);
}

INLINE uint in_both_halves(uint2 params, int column) {
    ushort2 pair = as_ushort2(column < 2 ? params.x : params.y);
    return as_uint(column % 2 ? pair.yy : pair.xx);
}

// column_pair returns the weights of a column at depths d and d+1. The codes are masked into the significands of two halves
// in which their last bits are worth 1, as in Kim, Henry, Fahim and Awadalla, "Who Says Elephants Can't Run" (2022).
INLINE uint column_pair(quantised_step s, int column, int d) {
    uint4 words = s.words[WORD_OF(d)];
    uint word = column == 0 ? words.x : column == 1 ? words.y : column == 2 ? words.z : words.w;
    uint bit = BITS == 4 ? d / 4 * 4 : 0, base = (15 + 10 - bit) * 0x04000400u, pair;
    __asm__("lop3.b32 %0, %1, %2, %3, 0xEA;" // (a & b) | c
            : "=r"(pair)
            : "r"(word >> 8 * BYTE_OF(d)), "r"((2 * CENTRE - 1) * 0x00010001u << bit), "r"(base));
    __asm__("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(base + (CENTRE * 0x00010001u << bit)));

    if (!SYMMETRIC)
        __asm__("add.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(in_both_halves(s.offsets, column)));
    __asm__("mul.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(in_both_halves(s.scales, column)));
    return pair;
}
#else
#define LOAD_WORDS(p) *(p)

INLINE uint2 load_params(global const P4 *p) { return as_uint2(*p); }

INLINE uint column_pair(quantised_step s, int column, int d) {
    float4 scale = widen4(as_ushort4(s.scales)), offset = SYMMETRIC ? (float4)0.0f : widen4(as_ushort4(s.offsets));
    float4 even = (levels(s.words[WORD_OF(d)], d) + offset) * scale, odd = (levels(s.words[WORD_OF(d)], d + 1) + offset) * scale;
    uint2 pairs = column < 2 ? rounded((float4)(even.x, odd.x, even.y, odd.y)) : rounded((float4)(even.z, odd.z, even.w, odd.w));
    return column % 2 ? pairs.y : pairs.x;
}
#endif

INLINE quantised_step load_step(global const uint4 *words, global const P4 *params) {
    quantised_step s;
    UNROLL for (int i = 0; i < WORDS; i++) s.words[i] = LOAD_WORDS(words + i * RUN);
    s.scales = load_params(params);
    s.offsets = SYMMETRIC ? (uint2)0 : load_params(params + RUN);
    return s;
}

// dequantise returns a lane's words of fragment f, as pack_fragments.cl orders them, without the gain.
INLINE uint4 dequantise(quantised_step s, int f) {
    int column = f % 2 * 2, d = f / 2 * 4;
    return (uint4)(column_pair(s, column, d), column_pair(s, column + 1, d), column_pair(s, column, d + 2),
                   column_pair(s, column + 1, d + 2));
}
#endif
