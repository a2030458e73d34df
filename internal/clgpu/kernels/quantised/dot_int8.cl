// dot4 adds the products of four pairs of bytes to a sum. The weights are signed, and so are the inputs unless
// DOT_UNSIGNED is set. The host says which extensions the device lists, and with MIXED_SIGNS that its instruction takes
// unsigned inputs. An extension is used if the compiler knows it too.

#if DOT_KHR && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#define DOT_UNSIGNED MIXED_SIGNS
INLINE int dot4(uint x, uint w, int sum) {
    return sum + (MIXED_SIGNS ? dot_4x8packed_us_int(x, w) : dot_4x8packed_ss_int(x, w));
}
#elif DOT_ARM_ACCUMULATE && defined(cl_arm_integer_dot_product_accumulate_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
INLINE int dot4(uint x, uint w, int sum) { return arm_dot_acc(as_char4(x), as_char4(w), sum); }
#elif DOT_ARM && defined(cl_arm_integer_dot_product_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
INLINE int dot4(uint x, uint w, int sum) { return sum + arm_dot(as_char4(x), as_char4(w)); }
#elif DOT_QCOM && defined(cl_qcom_dot_product8)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define DOT_UNSIGNED 1
INLINE int dot4(uint x, uint w, int sum) { return qcom_dot8_acc(w, x, sum); }
#else
#define DOT_WRITTEN_OUT 1
INLINE int dot4(uint x, uint w, int sum) {
    int4 a = convert_int4(as_char4(x)), b = convert_int4(as_char4(w));
    return mad24(a.w, b.w, mad24(a.z, b.z, mad24(a.y, b.y, mad24(a.x, b.x, sum))));
}
#endif

#ifndef DOT_UNSIGNED
#define DOT_UNSIGNED 0
#endif
#ifndef DOT_WRITTEN_OUT
#define DOT_WRITTEN_OUT 0
#endif

// EACH_BYTE times a byte is four of it.
#define EACH_BYTE 0x01010101u
