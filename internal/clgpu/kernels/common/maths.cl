// The functions of formulas.
//
// Mesa's own cannot serve on a phone: some need a fused multiply-add, which Adreno lacks, or a table, and others take
// hundreds of instructions. These have neither, and hold whether or not the compiler contracts a product and a sum. An
// error is relative, over all floats, in units of 2^-23 where division is exact. A division adds its own error.

#if PTX
#define float_exp exp
#define float_expm1 expm1
#define float_log log
#define float_log1p log1p
#define float_pow pow
#define float_sin sin
#define float_cos cos
#define float_tan tan
#define float_sinh sinh
#define float_cosh cosh
#define float_tanh tanh
#define float_asinh asinh
#define float_acosh acosh
#define float_atanh atanh
#define decay(a) exp(-(a))
#define negative_exp2 exp2
#else

// The first part of ln 2 has 9 bits, so that its product with an exponent is exact (Cody and Waite, 1980).
#define LN2_HIGH 0.693359375f
#define LN2_LOW -2.12194440e-4f

// Beyond this, an exponential is 0 or infinite.
#define EXP_LIMIT 110.0f

INLINE float two_to(int n) { return as_float((n + 127) << 23); }

// reduced_expm1 returns q and sets n such that exp(x + rest) is 2^n (1 + q). The sum is within about EXP_LIMIT, or NaN.
INLINE float reduced_expm1(float x, float rest, int *n) {
    float k = rint((x + rest) * M_LOG2E_F), r = x - k * LN2_HIGH + rest - k * LN2_LOW;
    *n = (int)fmax(k, -2.0f * EXP_LIMIT);
    float p = (((r * (1.0f / 5040) + 1.0f / 720) * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6;
    return (p * r + 0.5f) * (r * r) + r;
}

// NO_REST is the zero whose addition a compiler may drop.
#define NO_REST -0.0f

// scaled_exp is 2^shift exp(x + rest), for a rest that is small beside x. It scales twice, since 2^n may be no float.
INLINE float scaled_exp(float x, float rest, int shift) {
    int n;
    float q = reduced_expm1(at_most(at_least(x, -EXP_LIMIT), EXP_LIMIT), rest, &n);
    return (q + 1.0f) * two_to(n >> 1) * two_to(n - (n >> 1) + shift);
}

// The exponentials and the hyperbolic functions err by 2 at most.
INLINE float float_exp(float x) { return scaled_exp(x, NO_REST, 0); }

// decay is exp(-a) for an a that is not negative.
INLINE float decay(float a) {
    int n;
    float q = reduced_expm1(-at_most(a, EXP_LIMIT), NO_REST, &n), scale = two_to(n + 100);
    return (q * scale + scale) * 0x1p-100f;
}

INLINE float negative_exp2(float x) { return decay(-x * M_LN2_F); }

INLINE float float_expm1(float x) {
    int n;
    float q = reduced_expm1(at_most(at_least(x, -20.0f), 89.0f), NO_REST, &n), scale = two_to(n - 1);
    return fabs(x) < 0x1p-25f ? x : 2.0f * (q * scale + (scale - 0.5f));
}

INLINE float float_tanh(float x) {
    int n;
    float q = reduced_expm1(2.0f * at_most(fabs(x), 10.0f), NO_REST, &n), scale = two_to(n);
    float grown = q * scale + (scale - 1.0f);
    bool steep = grown < 2.0f;
    float ratio = (steep ? grown : 2.0f) / (grown + 2.0f);
    return copysign(steep ? ratio : 1.0f - ratio, x);
}

INLINE float float_cosh(float x) {
    float h = scaled_exp(fabs(x), NO_REST, -1);
    return h + 0.25f / h;
}

INLINE float float_sinh(float x) {
    float a = fabs(x), z = a * a, h = scaled_exp(a, NO_REST, -1);
    float series = (((z * (1.0f / 362880) + 1.0f / 5040) * z + 1.0f / 120) * z + 1.0f / 6) * z * a + a;
    return copysign(a < 1.0f ? series : h - 0.25f / h, x);
}

// near_one returns the m between √½ and √2, and sets the e, for which a positive x is 2^e m.
INLINE float near_one(float x, float *e) {
    bool denormal = x < FLT_MIN;
    uint bits = as_uint(denormal ? x * 0x1p24f : x);
    int n = as_int(bits - as_uint(M_SQRT1_2_F)) >> 23;
    *e = denormal ? n - 24 : n;
    return as_float(bits - ((uint)n << 23));
}

// log m is 2 atanh s, for s = (m - 1) / (m + 1). With z = s², that is s (2 + log_series(z)).
INLINE float log_series(float z) {
    return ((((z * (2.0f / 11) + 2.0f / 9) * z + 2.0f / 7) * z + 0.4f) * z + 2.0f / 3) * z;
}

// logarithm is that of x. Near 1 it goes by excess, which is x - 1 and may have more digits.
INLINE float logarithm(float x, float excess) {
    float e, m = near_one(x, &e), f = e == 0.0f ? excess : m - 1.0f, s = f / (f + 2.0f);
    float result = e * LN2_HIGH + (e * LN2_LOW + (f - s * (f - log_series(s * s))));
    return x > 0.0f && x < INFINITY ? result : x == 0.0f ? -INFINITY : x < 0.0f ? NAN : x;
}

// The logarithms and the inverse hyperbolic functions err by 3 at most.
INLINE float float_log(float x) { return logarithm(x, x - 1.0f); }
INLINE float float_log1p(float x) { return x == 0.0f ? x : logarithm(x + 1.0f, x); }

// From here on, asinh x and acosh x are log 2x, and 1 is lost beside x.
#define FAR_FROM_ONE 0x1p26f

INLINE float float_asinh(float x) {
    float a = fabs(x);
    bool far = a > FAR_FROM_ONE;
    return copysign(float_log1p(far ? a : a + a * a / (1.0f + sqrt(1.0f + a * a))) + (far ? M_LN2_F : 0.0f), x);
}

INLINE float float_acosh(float x) {
    float t = x - 1.0f;
    bool far = x > FAR_FROM_ONE;
    return x < 1.0f ? NAN : float_log1p(far ? x : t + sqrt(t * (x + 1.0f))) + (far ? M_LN2_F : 0.0f);
}

INLINE float float_atanh(float x) {
    float a = fabs(x);
    return a > 1.0f ? NAN : copysign(0.5f * float_log1p(2.0f * a / (1.0f - a)), x);
}

// positive_pow is exp(y log a) for a finite a above 0. The exponential magnifies an error up to 100 times, so the
// logarithm and the product are each kept in two parts, of which the leading ones multiply exactly.
INLINE float positive_pow(float a, float y) {
    float e, m = near_one(a, &e), f = m - 1.0f, inverse = 1.0f / (m + 1.0f);
    float s_high = leading(f * inverse), sum_high = leading(m + 1.0f), sum_low = m - (sum_high - 1.0f);
    float s_low = (f - s_high * sum_high - s_high * sum_low) * inverse, s = s_high + s_low;

    float rest = s * log_series(s * s) + 2.0f * s_low + e * LN2_LOW;
    float high = leading(e * LN2_HIGH + 2.0f * s_high + rest), low = e * LN2_HIGH - high + 2.0f * s_high + rest;

    float y_high = leading(y), product = y_high * high;
    return scaled_exp(product, fabs(product) < EXP_LIMIT ? (y - y_high) * high + y * low : 0.0f, 0);
}

// float_pow errs by 6 at most. Powers of whole numbers are exact up to 2^24, since a model may cast them to integers.
INLINE float float_pow(float x, float y) {
    float a = fabs(x), result = positive_pow(a, y);
    bool whole_y = y == rint(y), odd_y = whole_y && 0.5f * y != rint(0.5f * y);
    if (whole_y && y > 0.0f && a > 1.0f && a == rint(a) && result < 0x1p25f)
        result = power_uint(a, y);

    if (a == 0.0f || a == INFINITY)
        result = (a == 0.0f) == (y < 0.0f) ? INFINITY : 0.0f;
    else if (x < 0.0f && !whole_y)
        result = NAN;
    else if (a == 1.0f)
        result = 1.0f;
    return x == 1.0f || y == 0.0f ? 1.0f : isnan(x) || isnan(y) ? NAN : odd_y ? copysign(result, x) : result;
}

// reduced_angle returns the r within π/4 of 0, and sets the number of quarter turns, that make up an angle a ≥ 0.
//
// It multiplies the significand by just those 96 bits of 2/π that matter at its exponent (Payne and Hanek, 1983).
INLINE float reduced_angle(float a, uint *quarters) {
    uint first = (as_uint(a) >> 23) - 120, m = (as_uint(a) & 0x7FFFFF) | 0x800000;
    uint4 words = first < 32    ? (uint4)(0, 0xA2F9836E, 0x4E441529, 0xFC2757D1)
                  : first < 64  ? (uint4)(0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0)
                  : first < 96  ? (uint4)(0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599)
                  : first < 128 ? (uint4)(0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041)
                                : (uint4)(0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB);
    uint3 bits = words.xyz << (first & 31) | words.yzw >> 1 >> (~first & 31);

    // The product has two bits of quarter turns and 62 of a fraction, which counts from the nearest.
    uint carried = mul_hi(m, bits.z), low = m * bits.y + carried;
    uint high = m * bits.x + mul_hi(m, bits.y) + (low < carried), before = as_int(high << 2) >> 31;
    float fraction = (float)((high ^ before) & 0x3FFFFFFF) + (float)(low ^ before) * 0x1p-32f;
    float r = fraction * (M_PI_2_F * 0x1p-30f);

    *quarters = a < M_PI_4_F ? 0 : (high >> 30) - before;
    return a < M_PI_4_F ? a : !isfinite(a) ? NAN : before ? -r : r;
}

INLINE float reduced_sin(float r) {
    float z = r * r;
    return (((z * (1.0f / 362880) - 1.0f / 5040) * z + 1.0f / 120) * z - 1.0f / 6) * z * r + r;
}

INLINE float reduced_cos(float r) {
    float z = r * r;
    return ((((z * (-1.0f / 3628800) + 1.0f / 40320) * z - 1.0f / 720) * z + 1.0f / 24) * z - 0.5f) * z + 1.0f;
}

// turned_sin is the sine of r and some quarter turns.
INLINE float turned_sin(float r, uint quarters) {
    float v = quarters & 1 ? reduced_cos(r) : reduced_sin(r);
    return quarters & 2 ? -v : v;
}

// The sine and the cosine err by 3 at most, and the tangent by 4.
INLINE float float_sin(float x) {
    uint quarters;
    float r = reduced_angle(fabs(x), &quarters);
    return turned_sin(r, quarters + 2 * (as_uint(x) >> 31));
}

INLINE float float_cos(float x) {
    uint quarters;
    float r = reduced_angle(fabs(x), &quarters);
    return turned_sin(r, quarters + 1);
}

INLINE float float_tan(float x) {
    uint quarters;
    float r = reduced_angle(fabs(x), &quarters), s = reduced_sin(r), c = reduced_cos(r);
    float v = (quarters & 1 ? -c : s) / (quarters & 1 ? s : c);
    return as_int(x) < 0 ? -v : v;
}
#endif

// sigmoid takes no exponential that could overflow, which would make 0 of a result that is only denormal.
INLINE float sigmoid(float x) {
    float e = decay(fabs(x));
    return (x < 0.0f ? e : 1.0f) / (1.0f + e);
}

// gelu takes the normal distribution's tail as 2 to the power of a fitted polynomial, which errs by 1.3e-7 at most.
INLINE float gelu(float x) {
    float a = fabs(x), p = -6.08580308e-7f * a + 1.10999454e-5f;
    p = ((p * a - 4.63141914e-5f) * a - 4.79176699e-4f) * a + 7.50080636e-3f;
    p = ((p * a - 5.27794138e-2f) * a - 0.459126025f) * a - 1.15111279f;
    float beyond = negative_exp2(p * a - 1.0f);
    return x * (x < 0.0f ? beyond : 1.0f - beyond);
}

INLINE float modulo(float x, float y) {
    float r = fmod(x, y);
    return r != 0.0f && (r < 0.0f) != (y < 0.0f) ? r + y : r;
}

#if INT64
// The divisions of 64-bit integers give 0 for a divisor of 0. A phone's compiler would unroll all 64 steps.
INLINE ulong quotient_ulong(ulong x, ulong y) {
#if PTX
    return y == 0 ? 0 : x / y;
#else
    ulong result = 0;
    NO_UNROLL for (int bit = y == 0 ? -1 : (int)clz(y) - (int)clz(x); bit >= 0; bit--) {
        bool fits = x >= y << bit;
        x -= fits ? y << bit : 0;
        result += result + fits;
    }
    return result;
#endif
}

INLINE long quotient_long(long x, long y) {
    ulong size = quotient_ulong(abs(x), abs(y));
    return (x < 0) != (y < 0) ? -size : size;
}

INLINE ulong remainder_ulong(ulong x, ulong y) { return y == 0 ? 0 : x - quotient_ulong(x, y) * y; }
INLINE long remainder_long(long x, long y) { return y == 0 ? 0 : x - (ulong)quotient_long(x, y) * y; }

#define modulo_ulong remainder_ulong
INLINE long modulo_long(long x, long y) {
    long r = remainder_long(x, y);
    return r != 0 && (r < 0) != (y < 0) ? r + y : r;
}
#endif
