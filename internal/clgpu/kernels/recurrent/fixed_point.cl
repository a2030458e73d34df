// The arithmetic of package fixedpoint, to the bit. A multiplier is its mantissa, its shifts to the left and to the right,
// and whether ties go away from zero.

INLINE int saturate16(int x) { return clamp(x, SHRT_MIN, SHRT_MAX); }

// multiply_q31 is a·b / 2³¹, with a tie upwards.
INLINE int multiply_q31(int a, int b) {
    uint low = (uint)a * (uint)b;
    return ((uint)mul_hi(a, b) << 1) + (((low >> 30) + 1) >> 1);
}

INLINE int rounding_shift(int x, int bits, int ties_away) {
    uint mask = (1u << bits) - 1;
    return (x >> bits) + ((x & mask) > (mask >> 1) + (x < 0 ? ties_away : 0));
}

INLINE int multiply(int x, int4 by) { return rounding_shift(multiply_q31((uint)x << by.y, by.x), by.z, by.w); }

#if NORMS
#define NORM_BITS 10

INLINE int saturating_shift(int x, int bits) {
    return x > INT_MAX >> bits ? INT_MAX : x < INT_MIN >> bits ? INT_MIN : (int)((uint)x << bits);
}

// inverse_root returns the multiplier 1/√x, by Newton's method. The steps come from memory, or Mesa would unroll them.
INLINE int4 inverse_root(int x, int steps) {
    if (x <= 1)
        return (int4)(INT_MAX, 0, 0, 1);
    int exponent = x >= 1 << 29 ? -12 : -11;
    x = x >= 1 << 29 ? x >> 2 : x;
    int pairs = (clz(x) - 3) >> 1, halved = rounding_shift(x << 2 * pairs >> 1, 1, 1), y = 1 << 28;
    exponent += pairs;
    NO_UNROLL for (; steps > 0; steps--) {
        int cube = saturating_shift(multiply_q31(multiply_q31(y, y), y), 6);
        y = saturating_shift(multiply_q31(3 << 27, y) - multiply_q31(halved, cube), 3);
    }
    const int root_of_a_half = 1518500250;
    return (int4)((int)((uint)multiply_q31(y, root_of_a_half) << max(exponent, 0)), 0, max(-exponent, 0), 1);
}

// normalised returns one of count values that lie four apart, before its scale and its bias. The settings are the least variance
// and the steps for inverse_root.
INLINE int normalised(global const int *values, int count, int own, int2 settings) {
    long sum = 0, squares = 0;
    NO_UNROLL for (int j = 0; j < count; j++) {
        sum += values[4 * j];
        squares += values[4 * j] * values[4 * j];
    }
    const int unit = 1 << 2 * NORM_BITS;
    int mean = quotient_long(sum * (1 << NORM_BITS), count);
    int variance = (squares * (unit / count) - (long)mean * mean) / unit;
    return multiply(values[4 * own] * (1 << NORM_BITS) - mean, inverse_root(variance < 1 ? settings.x : variance, settings.y));
}
#endif
