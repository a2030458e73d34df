// Operands whose type is an argument, float or half, so that one program serves every mix of them.

#define FLOAT_INPUT(V, M, name) V(int, name##_is_half) LISTED_INPUT(V, M, ushort, name)
#define FLOAT_OUTPUT(V, M, name) V(int, name##_is_half) LISTED_OUTPUT(V, M, ushort, name)

#define LOAD_FLOAT(name, at) load_float(name, name##_at + (at), name##_is_half)
#define STORE_FLOAT(name, at, v) store_float(name, name##_at + (at), name##_is_half, v)

INLINE float load_float(global const ushort *p, int at, int is_half) {
    return is_half ? widen(p[at]) : ((global const float *)p)[at];
}

INLINE void store_float(global ushort *p, int at, int is_half, float v) {
    if (is_half)
        p[at] = narrow(v);
    else
        ((global float *)p)[at] = v;
}
