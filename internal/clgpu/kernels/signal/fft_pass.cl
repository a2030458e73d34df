// One pass of Stockham's autosort FFT, over dense lines of complex numbers, in the form of Govindaraju et al., "High performance
// discrete Fourier transforms on graphics processors" (2008). It joins radix transforms of length done into one.
//
// A work-item makes one butterfly. The radix is 2, 3, 4, 5, 7 or 8. It is an argument, so that one program serves every
// length. Root j is exp(-2πij / length), and a step of root_step leads through those of order radix · done.

INLINE float2 times_minus_i(float2 a) { return (float2)(a.y, -a.x); }

// The butterflies take and return vectors, since Adreno's compiler would put an array in private memory.

INLINE float8 butterfly4(float2 a, float2 b, float2 c, float2 d) {
    float4 even = (float4)(a + c, a - c), odd = (float4)(b + d, times_minus_i(b - d));
    return (float8)(even + odd, even - odd);
}

INLINE float16 butterfly8(float16 v) {
    float8 even = butterfly4(v.s01, v.s45, v.s89, v.scd), odd = butterfly4(v.s23, v.s67, v.sab, v.sef);
    odd.s23 = (odd.s23 + times_minus_i(odd.s23)) * M_SQRT1_2_F;
    odd.s45 = times_minus_i(odd.s45);
    odd.s67 = (times_minus_i(odd.s67) - odd.s67) * M_SQRT1_2_F;
    return (float16)(even + odd, even - odd);
}

// An odd butterfly takes inputs j and radix - j as a pair, since their roots are conjugates. It makes its outputs in such pairs
// too, each the sum and the difference of two terms.
INLINE float4 pair(float2 a, float2 b) { return (float4)(a + b, times_minus_i(b - a)); }
INLINE float4 outputs(float2 first, float4 terms) { return (float4)(first + terms.xy + terms.zw, first + terms.xy - terms.zw); }
INLINE float4 by_root(float4 paired, float2 root) { return paired * root.xxyy; }
INLINE float4 by_conjugate(float4 paired, float2 root) { return paired * (float4)(root.xx, -root.yy); }

INLINE float16 butterfly3(float16 v, float2 w1) {
    float4 a = pair(v.s23, v.s45);
    return (float16)(v.s01 + a.xy, outputs(v.s01, by_root(a, w1)), v.s67, v.hi);
}

INLINE float16 butterfly5(float16 v, float2 w1, float2 w2) {
    float4 a = pair(v.s23, v.s89), b = pair(v.s45, v.s67);
    float4 one = outputs(v.s01, by_root(a, w1) + by_root(b, w2)), two = outputs(v.s01, by_root(a, w2) + by_conjugate(b, w1));
    return (float16)(v.s01 + a.xy + b.xy, one.xy, two, one.zw, v.sab, v.scdef);
}

INLINE float16 butterfly7(float16 v, float2 w1, float2 w2, float2 w3) {
    float4 a = pair(v.s23, v.scd), b = pair(v.s45, v.sab), c = pair(v.s67, v.s89);
    float4 one = outputs(v.s01, by_root(a, w1) + by_root(b, w2) + by_root(c, w3));
    float4 two = outputs(v.s01, by_root(a, w2) + by_conjugate(b, w3) + by_conjugate(c, w1));
    float4 three = outputs(v.s01, by_root(a, w3) + by_conjugate(b, w1) + by_root(c, w2));
    return (float16)(v.s01 + a.xy + b.xy + c.xy, one.xy, two.xy, three, two.zw, one.zw, v.sef);
}

#define EACH_AFTER_FIRST(F) F(1, s23) F(2, s45) F(3, s67) F(4, s89) F(5, sab) F(6, scd) F(7, sef)
#define LOAD_INPUT(r, lanes) if (r < radix) v.lanes = complex_product(from[r * butterflies], roots[r * k * root_step]);
#define STORE_OUTPUT(r, lanes) if (r < radix) to[r * done] = v.lanes;

kernel void fft_pass(int4 items, int radix, int done, int root_step, INPUT(float, unity), INPUT(float, x), OUTPUT(float, y)) {
    if (OUTSIDE_PLANE)
        return;
    int butterflies = items.x, start = ID(1) * butterflies * radix, transform = ID(0), k = peel(&transform, done);
    global const float2 *roots = (global const float2 *)(unity + unity_at);
    global const float2 *from = (global const float2 *)(x + x_at) + (start + ID(0));
    global float2 *to = (global float2 *)(y + y_at) + (start + transform * done * radix + k);

    float16 v = 0.0f;
    v.s01 = from[0];
    EACH_AFTER_FIRST(LOAD_INPUT)

    if (radix == 8)
        v = butterfly8(v);
    else if (radix == 7)
        v = butterfly7(v, roots[butterflies], roots[2 * butterflies], roots[3 * butterflies]);
    else if (radix == 5)
        v = butterfly5(v, roots[butterflies], roots[2 * butterflies]);
    else if (radix == 4)
        v.lo = butterfly4(v.s01, v.s23, v.s45, v.s67);
    else if (radix == 3)
        v = butterfly3(v, roots[butterflies]);
    else
        v.s0123 = (float4)(v.s01 + v.s23, v.s01 - v.s23);

    to[0] = v.s01;
    EACH_AFTER_FIRST(STORE_OUTPUT)
}
