// The type in which a product multiplies, and how operands A and B become it.

#if HALF_MATH
typedef half real;
typedef half4 real4;
#define A_REAL4 as_half4
#define B_REAL4 as_half4
#define READ_IMAGE read_imageh
#else
typedef float real;
typedef float4 real4;
#define A_REAL4 A_WIDEN4
#define B_REAL4 B_WIDEN4
#define READ_IMAGE read_imagef
#endif
