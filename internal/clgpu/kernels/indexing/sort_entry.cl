// What merge_runs.cl sorts: a key of WORDS words, and then the place that it came from. No two entries of a line are equal.

#if WORDS == 2
typedef uint4 entry;
#define ENTRY(key, place) (uint4)(key, place, 0)
#define PLACE_OF(e) (e).z
INLINE bool precedes(entry a, entry b) { return a.x != b.x ? a.x < b.x : a.y != b.y ? a.y < b.y : a.z < b.z; }
#else
typedef uint2 entry;
#define ENTRY(key, place) (uint2)((key).x, place)
#define PLACE_OF(e) (e).y
INLINE bool precedes(entry a, entry b) { return a.x != b.x ? a.x < b.x : a.y < b.y; }
#endif

#define ENTRIES(name) ((global const entry *)(name + name##_at))
#define NEW_ENTRIES(name) ((global entry *)(name + name##_at))
