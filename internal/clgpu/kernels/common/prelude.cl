// What every program starts with.
//
// Each operand has a role, such as X, for which the host defines X and X4, the types in memory, and X_WIDEN, X_NARROW
// and their forms for four elements, which convert to and from the type of arithmetic. A quad is four neighbouring
// elements that start at a multiple of four, and so can move in one instruction.
//
// PTX is the major compute capability of a device that takes NVIDIA's assembly language, and otherwise 0.

// Conditions mix macros with variables, and not every driver takes the option that silences warnings.
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// The kernel sees a whole allocation, and the place in it of the operand's first element. RESTRICT is empty until
// the kernel's own file, because Oclgrind cannot run what it leaves behind in an inlined function.
#define RESTRICT
#define INPUT(T, name) global const T *RESTRICT name, int name##_at
#define OUTPUT(T, name) global T *RESTRICT name, int name##_at

// A kernel that is launched often gives its parameters after items as a list, in which V(type, name) is a value and
// M(type, name) is memory. With PACKED all values arrive in one struct, and UNPACK gives them their names.
#define LISTED_INPUT(V, M, T, name) M(global const T *RESTRICT, name) V(int, name##_at)
#define LISTED_OUTPUT(V, M, T, name) M(global T *RESTRICT, name) V(int, name##_at)
#define ITEM_COUNT int
#define AS_VALUE(T, name) , T name
#define AS_MEMORY AS_VALUE
#define AS_ARGUMENT(T, name) , name
#if PACKED
#define AS_FIELD(T, name) T name;
#define AS_VARIABLE(T, name) T name = values.name;
#define NO_VALUE(T, name)
#define NO_MEMORY(T, name)
#define DECLARE_PACK(LIST) struct __attribute__((aligned(16))) pack { ITEM_COUNT items; LIST(AS_FIELD, NO_MEMORY) };
#define PARAMETERS(LIST) struct pack values LIST(NO_VALUE, AS_MEMORY)
#define UNPACK(LIST) LIST(AS_VARIABLE, NO_MEMORY) ITEM_COUNT items = values.items
#else
#define DECLARE_PACK(LIST)
#define PARAMETERS(LIST) ITEM_COUNT items LIST(AS_VALUE, AS_MEMORY)
#define UNPACK(LIST)
#endif

// AT_BYTE points some bytes further on. Through an integer, the compiler adds them as it is told to; of a chain of pointer
// additions it would first sum and scale the indices, in 64 bits. Not every device has integers for its pointers.
#if INT64
#define AT_BYTE(T, p, bytes) ((global const T *)((uintptr_t)(p) + (uint)(bytes)))
#else
#define AT_BYTE(T, p, bytes) ((global const T *)((global const char *)(p) + (uint)(bytes)))
#endif

#define LOAD(T, p) T##_WIDEN(*(p))
#define LOAD4(T, p) T##_WIDEN4(*(global const T##4 *)(p))
#define STORE(T, p, v) (*(p) = T##_NARROW(v))
#define STORE4(T, p, v) (*(global T##4 *)(p) = T##_NARROW4(v))

// FETCH4 gives four elements as they are stored: a quad if aligned is set, else those of the first count that exist.
#define FETCH4(T, p, step, count, aligned)                                                                  \
    ((aligned) ? *(global const T##4 *)(p)                                                                  \
               : (T##4)((p)[0], (count) > 1 ? (p)[step] : (T)0, (count) > 2 ? (p)[2 * (step)] : (T)0,       \
                        (count) > 3 ? (p)[3 * (step)] : (T)0))

// READ4 is FETCH4 for neighbouring elements.
#define READ4(T, p, count, aligned) ((aligned) || (count) < 4 ? FETCH4(T, p, 1, count, aligned) : vload4(0, p))

// Halves travel as their bits, since a device without cl_khr_fp16 cannot hold one in a variable. There the conversions
// need a private pointer, which some of Adreno's compilers would take at its word.
#if FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
INLINE float widen(ushort bits) { return as_half(bits); }
INLINE float4 widen4(ushort4 bits) { return convert_float4(as_half4(bits)); }
INLINE ushort narrow(float x) { return as_ushort(convert_half_rte(x)); }
INLINE ushort4 narrow4(float4 x) { return as_ushort4(convert_half4_rte(x)); }
#else
INLINE float widen(ushort bits) { return vload_half(0, (private const half *)&bits); }
INLINE float4 widen4(ushort4 bits) { return vload_half4(0, (private const half *)&bits); }

INLINE ushort narrow(float x) {
    ushort bits;
    vstore_half_rte(x, 0, (private half *)&bits);
    return bits;
}

INLINE ushort4 narrow4(float4 x) {
    ushort4 bits;
    vstore_half4_rte(x, 0, (private half *)&bits);
    return bits;
}
#endif

INLINE int place(int4 at, int4 strides) {
    return at.x * strides.x + at.y * strides.y + at.z * strides.z + at.w * strides.w;
}

// unravel turns a number into an index, in row-major order. Leading dimensions of 1 cost no division.
INLINE int4 unravel(uint i, int4 size) {
    int4 at = 0;
    if (i >= (uint)size.w) {
        uint rest = i / size.w;
        i -= rest * size.w;
        if (rest >= (uint)size.z) {
            uint outer = rest / size.z;
            rest -= outer * size.z;
            at.x = outer / size.y;
            at.y = outer - at.x * size.y;
        }
        at.z = rest;
    }
    at.w = i;
    return at;
}

// Unlike fmax and fmin, these give NaN if either side is.
#define LARGER(x, y) ((x) > (y) || (x) != (x) ? (x) : (y))
#define SMALLER(x, y) ((x) < (y) || (x) != (x) ? (x) : (y))

// publish makes what a group has written visible to other groups, and the reverse. OpenCL 1.2 has no such promise.
INLINE void publish(void) {
#if PTX
    __asm__ volatile("membar.gl;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

// arrives_last tells one of count work-groups that the others have written their parts, and that it may read them. No group
// waits for another. The counter is 0 before and after.
INLINE bool arrives_last(global int *counter, int count, local int *arrival) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        publish();
        *arrival = atomic_inc(counter);
        if (*arrival == count - 1) {
            *counter = 0;
            publish();
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *arrival == count - 1;
}

#if PTX >= 8
INLINE float larger(float x, float y) {
    __asm__("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}

INLINE float smaller(float x, float y) {
    __asm__("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}

#define at_least larger
#define at_most smaller
#else
#define larger LARGER
#define smaller SMALLER

// These are larger and smaller for a bound that is not NaN, in half the instructions.
#define at_least(x, bound) ((x) < (bound) ? (bound) : (x))
#define at_most(x, bound) ((x) > (bound) ? (bound) : (x))
#endif

// leading keeps the first 12 bits of a number's significand, so that the product of two such is exact.
INLINE float leading(float x) { return as_float(as_uint(x) & 0xFFFFF000u); }

#define DEFINE_POWER(T)                          \
    INLINE T power_##T(T x, T y) {               \
        T result = 1;                            \
        for (; y != 0; x *= x, y >>= 1)          \
            result *= (y & 1) != 0 ? x : (T)1;   \
        return result;                           \
    }

DEFINE_POWER(uint)

// whole drops a fraction. It gives the widest integer there is, for the caller to wrap round.
#if INT64
DEFINE_POWER(ulong)
INLINE ulong whole(float x, bool is_ulong) {
    return isnan(x) ? 0 : is_ulong && x > 0.0f ? convert_ulong_sat(x) : (ulong)convert_long_sat(x);
}
#else
INLINE uint whole(float x, bool is_ulong) {
    return isnan(x) ? 0 : x > 0.0f ? convert_uint_sat(x) : (uint)convert_int_sat(x);
}
#endif
