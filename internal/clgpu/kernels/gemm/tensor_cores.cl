// The instructions of NVIDIA's tensor cores, and without PTX the same in plain OpenCL C, so that any device can test
// the kernel that uses them.
//
// The 32 lanes of a warp together multiply a 16×16 matrix of halves, here weights, by a 16×8 one, here inputs. Lane
// 4g+t has two halves in each word:
//
//     weights   x: row g, depth 2t and 2t+1    y: row g+8    z: row g, depth 2t+8 and 2t+9    w: row g+8
//     inputs    column g, depth 2t and 2t+1, then 2t+8 and 2t+9; a fragment holds two such matrices, xy and zw
//     sums      x: row g, column 2t    y: row g, column 2t+1    z and w: the same for row g+8
//
// The instruction for bytes has four in each word, and so twice the depth.
//
// Each lane loads its own 16 bytes of a fragment. In plain C it points at those of the lanes whose words it needs.

#if PTX >= 8
typedef uint4 weight_fragment;
typedef uint4 input_fragment;

// keep_order stops the compiler from moving these loads, which it would put off until they are needed.
INLINE void keep_order(void) { __asm__ volatile("bar.warp.sync -1;" ::: "memory"); }

INLINE weight_fragment load_weights(global const uint4 *warp, uint lane) {
    uint x, y, z, w;
    __asm__ volatile("ld.global.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"((ulong)(warp + lane)));
    return (uint4)(x, y, z, w);
}

INLINE input_fragment load_inputs(local const uint4 *warp, uint lane) { return warp[lane]; }

INLINE float4 multiply(float4 sums, weight_fragment weights, input_fragment inputs, int second) {
    float x = sums.x, y = sums.y, z = sums.z, w = sums.w;
    uint2 words = second ? inputs.zw : inputs.xy;
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
                 "{%0,%1,%2,%3};"
                 : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
                 : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(words.x), "r"(words.y));
    return (float4)(x, y, z, w);
}

#define MULTIPLY_BYTES(input_type)                                                                              \
    __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8." input_type ".s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, " \
                     "{%8,%9}, {%0,%1,%2,%3};"                                                                  \
                     : "+r"(x), "+r"(y), "+r"(z), "+r"(w)                                                       \
                     : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(words.x), "r"(words.y))

INLINE int4 multiply_bytes(int4 sums, weight_fragment weights, input_fragment inputs, int second, bool is_signed) {
    int x = sums.x, y = sums.y, z = sums.z, w = sums.w;
    uint2 words = second ? inputs.zw : inputs.xy;
    if (is_signed)
        MULTIPLY_BYTES("s8");
    else
        MULTIPLY_BYTES("u8");
    return (int4)(x, y, z, w);
}

// add_bytes is multiply_bytes by weights that are all 1.
INLINE int4 add_bytes(int4 sums, input_fragment inputs, int second, bool is_signed) {
    return multiply_bytes(sums, (uint4)0x01010101, inputs, second, is_signed);
}

// load_transposed gives the inputs whose depth runs down 32 lines of eight halves. Its order is the instruction's.
typedef input_fragment transposed_fragment;
#define multiply_transposed(sums, weights, inputs, pitch, second) multiply(sums, weights, inputs, second)

INLINE transposed_fragment load_transposed(local const uint4 *lines, uint pitch, uint lane) {
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "r"((uint)(size_t)(lines + lane * pitch))
                     : "memory");
    return (uint4)(x, y, z, w);
}

// start_copy moves 16 bytes, or unless live is set writes zeros, some time before end_copies returns.
INLINE void start_copy(local uint4 *to, global const uint4 *from, bool live) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to), "l"((ulong)from),
                 "r"(live ? 16 : 0));
}

// Loads end in order, so without commit_copies a wait would also be for those that were started after the copies.
INLINE void commit_copies(void) { __asm__ volatile("cp.async.commit_group;"); }
INLINE void end_copies(void) { __asm__ volatile("cp.async.wait_group 0;" ::: "memory"); }

INLINE float from_lane(float v, int flip) {
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(v) : "r"(flip));
    return v;
}

// FROM_LANE gives the quad of the lane whose number differs in the bits of flip. SHARE_WEIGHTS makes a fragment of
// each lane's words. In plain C they need a scratch with a slot for each live fragment, and the whole group must take
// part.
#define DECLARE_BOARD(items, slots)
#define FROM_LANE(v, flip) \
    (float4)(from_lane((v).x, flip), from_lane((v).y, flip), from_lane((v).z, flip), from_lane((v).w, flip))
#define SHARE_WEIGHTS(words, slot) (words)

INLINE uint2 rounded(float4 v) {
    uint low, high;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(low) : "f"(v.y), "f"(v.x));
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(high) : "f"(v.w), "f"(v.z));
    return (uint2)(low, high);
}
#else
typedef WEIGHT_SPACE const uint4 *weight_fragment; // the four lanes with the same g
typedef local const uint4 *input_fragment;         // the eight whose g is 2t or 2t+1

INLINE weight_fragment load_weights(WEIGHT_SPACE const uint4 *warp, uint lane) { return warp + lane / 4 * 4; }
INLINE input_fragment load_inputs(local const uint4 *warp, uint lane) { return warp + lane % 4 * 8; }

static __attribute__((noinline)) float4 multiply(float4 sums, weight_fragment weights, input_fragment inputs,
                                                 int second) {
#pragma unroll 1
    for (int t = 0; t < 4; t++) {
        float4 upper = widen4(as_ushort4(weights[t].xz)), lower = widen4(as_ushort4(weights[t].yw));
        float4 even = widen4(as_ushort4(second ? inputs[t].zw : inputs[t].xy));
        float4 odd = widen4(as_ushort4(second ? inputs[4 + t].zw : inputs[4 + t].xy));
        sums += (float4)(dot(upper, even), dot(upper, odd), dot(lower, even), dot(lower, odd));
    }
    return sums;
}

INLINE int dot_bytes(uint2 weights, uint2 inputs, bool is_signed) {
    int8 products = convert_int8(as_char8(weights)) * (is_signed ? convert_int8(as_char8(inputs)) : convert_int8(as_uchar8(inputs)));
    int4 fours = products.lo + products.hi;
    return fours.x + fours.y + fours.z + fours.w;
}

static __attribute__((noinline)) int4 multiply_bytes(int4 sums, weight_fragment weights, input_fragment inputs, int second,
                                                     bool is_signed) {
#pragma unroll 1
    for (int t = 0; t < 4; t++) {
        uint2 upper = weights[t].xz, lower = weights[t].yw;
        uint2 even = second ? inputs[t].zw : inputs[t].xy, odd = second ? inputs[4 + t].zw : inputs[4 + t].xy;
        sums += (int4)(dot_bytes(upper, even, is_signed), dot_bytes(upper, odd, is_signed), dot_bytes(lower, even, is_signed),
                       dot_bytes(lower, odd, is_signed));
    }
    return sums;
}

static __attribute__((noinline)) int4 add_bytes(int4 sums, input_fragment inputs, int second, bool is_signed) {
#pragma unroll 1
    for (int t = 0; t < 8; t++)
        sums += (t < 4 ? (int4)(1, 0, 1, 0) : (int4)(0, 1, 0, 1)) * dot_bytes(0x01010101, second ? inputs[t].zw : inputs[t].xy, is_signed);
    return sums;
}

typedef local const uint *transposed_fragment; // columns 2t and 2t+1 of the first line

INLINE transposed_fragment load_transposed(local const uint4 *lines, uint pitch, uint lane) { return (local const uint *)lines + lane % 4; }

static __attribute__((noinline)) float4 multiply_transposed(float4 sums, weight_fragment weights, transposed_fragment inputs,
                                                            uint pitch, int second) {
#pragma unroll 1
    for (int t = 0; t < 4; t++) {
        float4 upper = widen4(as_ushort4(weights[t].xz)), lower = widen4(as_ushort4(weights[t].yw));
        local const uint *line = inputs + (16 * (second != 0) + 2 * t) * 4 * pitch;
        ushort8 pairs = as_ushort8((uint4)(line[0], line[4 * pitch], line[32 * pitch], line[36 * pitch]));
        float4 even = widen4(pairs.even), odd = widen4(pairs.odd);
        sums += (float4)(dot(upper, even), dot(upper, odd), dot(lower, even), dot(lower, odd));
    }
    return sums;
}

INLINE void start_copy(local uint4 *to, global const uint4 *from, bool live) { *to = live ? *from : (uint4)0; }
INLINE void keep_order(void) {}
INLINE void commit_copies(void) {}
INLINE void end_copies(void) {}
INLINE uint2 rounded(float4 v) { return as_uint2(narrow4(v)); }

INLINE local uint4 *post(local uint4 *slot, uint4 words) {
    barrier(CLK_LOCAL_MEM_FENCE);
    slot[get_local_id(0)] = words;
    barrier(CLK_LOCAL_MEM_FENCE);
    return slot;
}

#define DECLARE_BOARD(items, slots) local uint4 scratch[slots][items]
#define FROM_LANE(v, flip) as_float4(post(scratch[0], as_uint4(v))[get_local_id(0) ^ (flip)])
#define SHARE_WEIGHTS(words, slot) load_weights(post(scratch[slot], words), get_local_id(0))
#endif

// multiply_quads adds to two quads the products of 32 lines of weights by 8 of inputs, over 32 of the depth. The four
// fragments are as pack_fragments.cl lays them out, so that lane 4g+t gets lines 4g to 4g+3, by inputs 2t and 2t+1.
INLINE void multiply_quads(float4 *even, float4 *odd, const weight_fragment *weights, input_fragment inputs) {
    float4 low = (float4)((*even).x, (*odd).x, (*even).y, (*odd).y);
    float4 high = (float4)((*even).z, (*odd).z, (*even).w, (*odd).w);
    UNROLL for (int f = 0; f < 4; f += 2) {
        low = multiply(low, weights[f], inputs, f);
        high = multiply(high, weights[f + 1], inputs, f);
    }
    *even = (float4)(low.xz, high.xz);
    *odd = (float4)(low.yw, high.yw);
}
