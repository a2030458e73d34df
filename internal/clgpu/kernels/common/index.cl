// Indices that a kernel reads from memory.

// saturated narrows an int64, which it takes as two words since not every device has such a type.
INLINE int saturated(int2 words) {
    int sign = words.y >> 31;
    return words.x >> 31 == words.y ? words.x : sign ^ INT_MAX;
}

// An operand with an int64 for each entry of a batch has a step of 1, one that serves them all 0, and one that is left out -1.
#define ENTRY_LIST(V, M, name) LISTED_INPUT(V, M, int2, name) V(int, name##_step)
#define FOR_ENTRY(name, entry, otherwise) (name##_step < 0 ? (otherwise) : saturated(name[name##_at + (entry) * name##_step]))

// The first step of a run that finds a bad index leaves its number in fault, as in gather.cl.
#define FAULT_LIST(V, M) M(global int *, fault) V(int, step)
#define RECORD_FAULT atomic_cmpxchg(fault, 0, step + 1)
