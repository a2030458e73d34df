// Unsigned keys, high half first, that are in the order of the numbers that they stand for. Both zeros have one key, and every
// NaN has the greatest. No arithmetic touches a number, so that any device can order float64 and denormal numbers.
//
// A number is WORDS of type X. Its encoding is two words, for when its bits are at the top of one: the sign bit if it has
// one, and the bits of infinity if it has that.

#define SIGN_BIT 0x80000000u

INLINE uint2 order_key(global const X *p, uint2 encoding) {
    uint2 bits = WORDS == 2 ? (uint2)(p[1], p[0]) : (uint2)((uint)p[0] << (32 - 8 * sizeof(X)), 0);
    uint magnitude = bits.x & ~SIGN_BIT;
    if (encoding.y == 0)
        return (uint2)(bits.x ^ encoding.x, bits.y);
    if (magnitude + (bits.y != 0) > encoding.y)
        return UINT_MAX;
    return bits.x >= SIGN_BIT && (magnitude | bits.y) != 0 ? ~bits : (uint2)(bits.x | SIGN_BIT, bits.y);
}

INLINE bool key_is_less(uint2 a, uint2 b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }
