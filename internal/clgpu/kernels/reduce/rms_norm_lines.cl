// An RMS norm with a scale, for small_steps.cl. Unlike norm.cl, it has one work-group for all the lines, and operands of any width.

#define RMS_NORM_LIST(V, M) \
    V(int, length) V(float, epsilon) FLOAT_INPUT(V, M, x) FLOAT_INPUT(V, M, scale) FLOAT_OUTPUT(V, M, y)

// A member takes four elements at a time. The line's last element fills a batch that is short.
#define LOAD_BATCH(name, start, at) \
    (float4)(LOAD_FLOAT(name, start + at.x), LOAD_FLOAT(name, start + at.y), LOAD_FLOAT(name, start + at.z), LOAD_FLOAT(name, start + at.w))
#define EACH_BATCH(at) NO_UNROLL for (int4 at = member + members * (int4)(0, 1, 2, 3); at.x < own; at += 4 * members)

INLINE void rms_norm_lines(int lines, local float4 *scratch RMS_NORM_LIST(AS_VALUE, AS_MEMORY)) {
    int item = get_local_id(0), size = get_local_size(0);
    int members = max(size >> LOG2(2 * lines - 1), 1), member = item & (members - 1);
    NO_UNROLL for (int first = 0; first < lines; first += size >> LOG2(members)) {
        int line = first + (item >> LOG2(members));
        int start = line * length, own = line < lines ? length : 0;

        float4 squares = 0.0f;
        EACH_BATCH(i) {
            int4 at = min(i, (int4)(own - 1));
            float4 v = LOAD_BATCH(x, start, at);
            squares += select((float4)0.0f, v * v, i < own);
        }
        squares = all_reduce(member, members, 1, scratch, SUM, squares);
        float factor = rsqrt((squares.x + squares.y + squares.z + squares.w) / length + epsilon);

        EACH_BATCH(i) {
            int4 at = min(i, (int4)(own - 1));
            float4 v = LOAD_BATCH(x, start, at) * factor * LOAD_BATCH(scale, 0, at);
            UNROLL for (int n = 0; n < 4; n++, v = v.yzwx) {
                if (i.x + n * members < own)
                    STORE_FLOAT(y, start + i.x + n * members, v.x);
            }
        }
    }
}
