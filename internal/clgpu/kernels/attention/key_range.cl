// Which keys a query sees, as ops.Attention.KeyRange defines it. Without GROUPED it sees all, and has no sink.

#if GROUPED
// Each head of keys and values serves so many sharers among the heads of queries. The window is at most the keys.
#define GROUPED_LIST(V, M) \
    V(int, sharers) V(int, window) ENTRY_LIST(V, M, offsets) ENTRY_LIST(V, M, lengths) LISTED_INPUT(V, M, S, sinks)

// READ_BOUNDS declares what KEY_END needs. Unless CAUSAL is set, every query stands after the last key.
#define READ_BOUNDS(entry)                                        \
    int length = clamp(FOR_ENTRY(lengths, entry, keys), 0, keys); \
    int offset = CAUSAL ? min(FOR_ENTRY(offsets, entry, 0), keys) : keys

// Neither bound ever falls from one query to the next.
#define KEY_END(query) clamp((query) + (offset + 1), 0, length)
#define KEY_FIRST(end) max((end) - window, 0)
#define SEES(key, end) (((key) < (end)) & ((key) >= (end) - window))

// A query that sees no key gives zeros.
#define UNLESS_BLIND(results, ends) as_float4(as_int4(results) & -min(ends, (int4)1))

// To the online softmax, a sink is a largest score with a total of 1 and no sum.
#define SINK(head) (SINKS ? LOAD(S, sinks + (sinks_at + (head))) : -INFINITY)
#else
#define SINKS 0
#define GROUPED_LIST(V, M)
#define READ_BOUNDS(entry) const int sharers = 1
#define KEY_END(query) keys
#define KEY_FIRST(end) 0
#define SEES(key, end) ((key) < (end))
#define UNLESS_BLIND(results, ends) (results)
#define SINK(head) (-INFINITY)
#endif

#define KEY_ENDS(queries) (int4)(KEY_END((queries).x), KEY_END((queries).y), KEY_END((queries).z), KEY_END((queries).w))

// IF_SEEN evaluates the score in any case, so that the loads of several scores wait together.
#define IF_SEEN(key, end, score) select(-INFINITY, score, SEES(key, end))
