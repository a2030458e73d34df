// Several small steps in one launch, as clruntime/combine.go describes. One work-group runs them in order with a barrier after
// each, so that they may depend on each other in any way.

// A step has the values that its own kernel would get. Its memory operands are numbers of the kernel's buffers,
// in four bits each.
typedef struct {
    int4 items;
    int4 kind_and_buffers;
    union {
        struct { ROTARY_LIST(AS_FIELD, NO_MEMORY) } rotary;
        struct { CACHE_WRITE_LIST(AS_FIELD, NO_MEMORY) } cache_write;
        int words[STEP_WORDS];
    } of;
} combined_step;

typedef struct {
    int4 groups;
    combined_step steps[MAX_STEPS];
} combined_values;

#define NTH_BUFFER(n) \
    ((n) & 4 ? ((n) & 2 ? ((n) & 1 ? b7 : b6) : ((n) & 1 ? b5 : b4)) : ((n) & 2 ? ((n) & 1 ? b3 : b2) : ((n) & 1 ? b1 : b0)))
#define FROM_BUFFERS(T, name) T name = (T)NTH_BUFFER(numbers); numbers >>= 4;

// Operands share the buffers here.
#undef RESTRICT
#define RESTRICT

#define RUN_STEP(LIST, function, FROM_VALUES)                                                                       \
    {                                                                                                          \
        LIST(FROM_VALUES, FROM_BUFFERS)                                                                      \
        NO_UNROLL for (int item = get_local_id(0); item < items.x * items.y * items.z; item += get_local_size(0)) \
            function(unravel(item, items.wzyx).wzyx LIST(AS_ARGUMENT, AS_ARGUMENT));                           \
    }
#define FROM_ROTARY(T, name) T name = values.steps[i].of.rotary.name;
#define FROM_CACHE_WRITE(T, name) T name = values.steps[i].of.cache_write.name;

kernel void combined_steps(combined_values values, global int *b0, global int *b1, global int *b2, global int *b3,
                           global int *b4, global int *b5, global int *b6, global int *b7) {
    UNROLL for (int i = 0; i < MAX_STEPS; i++) {
        int4 items = values.steps[i].items;
        int kind = values.steps[i].kind_and_buffers.x, numbers = values.steps[i].kind_and_buffers.y;
        if (kind == 1)
            RUN_STEP(ROTARY_LIST, rotary_item, FROM_ROTARY)
        if (kind == 2)
            RUN_STEP(CACHE_WRITE_LIST, cache_write_item, FROM_CACHE_WRITE)
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
