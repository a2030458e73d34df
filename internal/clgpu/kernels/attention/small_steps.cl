// Small steps that one work-group runs for another launch, as clruntime/combine.go describes. It runs them in order with a
// barrier after each, so that they may depend on each other in any way.

// A step has the values of its kind's list. Its memory operands are numbers of the kernel's buffers, in four bits each.
typedef struct {
    int4 items;
    int4 kind_and_buffers;
    union {
        struct { ROTARY_LIST(AS_FIELD, NO_MEMORY) } rotary;
        struct { CACHE_WRITE_LIST(AS_FIELD, NO_MEMORY) } cache_write;
        struct { RMS_NORM_LIST(AS_FIELD, NO_MEMORY) } rms_norm;
        int words[STEP_WORDS];
    } of;
} small_step;

typedef struct { small_step step[MAX_STEPS]; } small_steps;
enum { NO_STEP, ROTARY_STEP, CACHE_WRITE_STEP, RMS_NORM_STEP }; // as in clruntime.SmallKind

// A kernel packs this list last, and leaves it out of UNPACK, which would copy the steps to private memory.
#define SMALL_STEPS_LIST(V, M)                                                                                      \
    V(small_steps, small) M(global int *, b0) M(global int *, b1) M(global int *, b2) M(global int *, b3)           \
    M(global int *, b4) M(global int *, b5) M(global int *, b6) M(global int *, b7)
#define STEP_KIND(i) values.small.step[i].kind_and_buffers.x

#define NTH_BUFFER(n) \
    ((n) & 4 ? ((n) & 2 ? ((n) & 1 ? b7 : b6) : ((n) & 1 ? b5 : b4)) : ((n) & 2 ? ((n) & 1 ? b3 : b2) : ((n) & 1 ? b1 : b0)))
#define FROM_BUFFERS(T, name) T name = (T)NTH_BUFFER(numbers); numbers >>= 4;
#define FROM_ROTARY(T, name) T name = values.small.step[i].of.rotary.name;
#define FROM_CACHE_WRITE(T, name) T name = values.small.step[i].of.cache_write.name;
#define FROM_RMS_NORM(T, name) T name = values.small.step[i].of.rms_norm.name;

#define RUN_ITEMS(LIST, function, FROM_VALUES)                                                                      \
    {                                                                                                               \
        LIST(FROM_VALUES, FROM_BUFFERS)                                                                             \
        NO_UNROLL for (int item = get_local_id(0); item < items.x * items.y * items.z; item += get_local_size(0))   \
            function(unravel(item, items.wzyx).wzyx LIST(AS_ARGUMENT, AS_ARGUMENT));                                \
    }

// The scratch has a float4 for each work-item.
#define RUN_SMALL_STEPS(scratch)                                                                                    \
    NO_UNROLL for (int i = 0; i < MAX_STEPS; i++) {                                                                 \
        int4 items = values.small.step[i].items;                                                                    \
        int kind = STEP_KIND(i), numbers = values.small.step[i].kind_and_buffers.y;                                 \
        if (kind == NO_STEP)                                                                                        \
            break;                                                                                                  \
        if (kind == ROTARY_STEP)                                                                                    \
            RUN_ITEMS(ROTARY_LIST, rotary_item, FROM_ROTARY)                                                        \
        if (kind == CACHE_WRITE_STEP)                                                                               \
            RUN_ITEMS(CACHE_WRITE_LIST, cache_write_item, FROM_CACHE_WRITE)                                         \
        if (kind == RMS_NORM_STEP) {                                                                                \
            RMS_NORM_LIST(FROM_RMS_NORM, FROM_BUFFERS)                                                              \
            rms_norm_lines(items.y, scratch RMS_NORM_LIST(AS_ARGUMENT, AS_ARGUMENT));                               \
        }                                                                                                           \
        barrier(CLK_GLOBAL_MEM_FENCE);                                                                              \
    }
