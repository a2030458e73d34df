// ops.DequantiseGGUF, for blocks of so many bytes in one FORMAT. A work-item makes one element, as ops.GGUFFormats does.

#pragma OPENCL FP_CONTRACT OFF

enum { Q1_0, Q2_0, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_K, IQ4_NL, IQ4_XS, TQ1_0, TQ2_0, MXFP4, NVFP4 };

typedef global const uchar *bytes;

INLINE float half_at(bytes b) { return widen(b[0] | b[1] << 8); }

// field returns field i of some bits. Fields fill the lowest bits of a run of bytes first, then the next bits of that run.
INLINE int field(bytes b, uint bits, uint run, uint i) {
    uint per_run = run * 8 / bits;
    return b[i / per_run * run + i % run] >> (i % per_run / run * bits) & ((1 << bits) - 1);
}

INLINE int five_bits(bytes b, uint i) { return field(b, 1, 1, i) << 4 | field(b + 4, 4, 16, i); }

// scale_sub_block applies one of eight scales and minima of six bits. The last four keep their top bits above the first four.
INLINE float scale_sub_block(bytes b, uint sub, int q) {
    int scale = sub < 4 ? b[sub + 4] & 63 : b[sub] >> 6 << 4 | (b[sub + 8] & 15);
    int minimum = sub < 4 ? b[sub + 8] & 63 : b[sub + 4] >> 6 << 4 | b[sub + 8] >> 4;
    return half_at(b) * scale * q - half_at(b + 2) * minimum;
}

// The next two hold their tables in constants: sixteen signed bytes, and eight doubled magnitudes of four bits.
INLINE float iq4_value(int code) {
    uint four = code < 4 ? 0xBFAD9881 : code < 8 ? 0xF6EADDCF : code < 12 ? 0x26190D01 : 0x71594535;
    return (char)(four >> 8 * (code & 3));
}

INLINE float e2m1_value(int code) {
    int doubled = 0xC8643210 >> 4 * (code & 7) & 15;
    return 0.5f * (code < 8 ? doubled : -doubled);
}

// ternary reads a byte as a fraction in base 3. There are runs of 32 and 16 bytes with five digits, then 4 with four.
INLINE int ternary(bytes b, uint i) {
    uint digit = i < 160 ? i / 32 : i < 240 ? (i - 160) / 16 : (i - 240) / 4;
    uchar fraction = b[i < 160 ? i % 32 : i < 240 ? 32 + i % 16 : 48 + i % 4] * power_uint(3, digit);
    return (fraction * 3 >> 8) - 1;
}

// unsigned_e4m3 takes its NaN for zero.
INLINE float unsigned_e4m3(int bits) {
    int exponent = bits >> 3 & 15;
    return bits == 127 ? 0.0f : ((bits & 7) + (exponent > 0 ? 8 : 0)) * (1 << max(exponent, 1)) * 0x1p-10f;
}

INLINE float decode(bytes b, uint i) {
    switch (FORMAT) {
    case Q1_0: return half_at(b) * (2 * field(b + 2, 1, 1, i) - 1);
    case Q2_0: return half_at(b) * (field(b + 2, 2, 1, i) - 1);
    case Q4_0: return half_at(b) * (field(b + 2, 4, 16, i) - 8);
    case Q4_1: return half_at(b) * field(b + 4, 4, 16, i) + half_at(b + 2);
    case Q5_0: return half_at(b) * (five_bits(b + 2, i) - 16);
    case Q5_1: return half_at(b) * five_bits(b + 4, i) + half_at(b + 2);
    case Q8_0: return half_at(b) * (char)b[2 + i];
    case Q8_1: return half_at(b) * (char)b[4 + i];
    case Q2_K: return half_at(b + 80) * (b[i / 16] & 15) * field(b + 16, 2, 32, i) - half_at(b + 82) * (b[i / 16] >> 4);
    case Q3_K:
        return half_at(b + 108) * ((field(b + 104, 2, 4, i / 16) << 4 | field(b + 96, 4, 8, i / 16)) - 32) *
               ((field(b, 1, 32, i) << 2 | field(b + 32, 2, 32, i)) - 4);
    case Q4_K: return scale_sub_block(b, i / 32, field(b + 16, 4, 32, i));
    case Q5_K: return scale_sub_block(b, i / 32, field(b + 48, 4, 32, i) | field(b + 16, 1, 32, i) << 4);
    case Q6_K: return half_at(b + 208) * (char)b[192 + i / 16] * ((field(b + 128, 2, 32, i) << 4 | field(b, 4, 64, i)) - 32);
    case Q8_K: return as_float(vload4(0, b)) * (char)b[4 + i];
    case IQ4_NL: return half_at(b) * iq4_value(field(b + 2, 4, 16, i));
    case IQ4_XS:
        return half_at(b) * ((field(b + 2, 2, 1, i / 32) << 4 | field(b + 4, 4, 1, i / 32)) - 32) * iq4_value(field(b + 8, 4, 16, i));
    case TQ1_0: return half_at(b + 52) * ternary(b, i);
    case TQ2_0: return half_at(b + 64) * (field(b, 2, 32, i) - 1);
    case MXFP4: return ldexp(e2m1_value(field(b + 1, 4, 16, i)), b[0] - 127);
    default: return unsigned_e4m3(b[i / 16]) * e2m1_value(field(b + 4, 4, 8, i));
    }
}

kernel void dequantise_gguf(int4 items, int block_bytes, INPUT(uchar, x), OUTPUT(float, y)) {
    if (OUTSIDE_PLANE)
        return;
    y[y_at + ID(1) * items.x + ID(0)] = decode(x + (x_at + ID(1) * block_bytes), ID(0));
}
