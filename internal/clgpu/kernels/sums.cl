// The end of a kernel that has four integer sums. With EXACT they are the result, and the tail only says where it goes.

INLINE void finish_sums(int4 sums, int4 at, int count, TAIL_PARAMETERS) {
#if EXACT
    for (int i = min(count, 4); i > 0; i--, at.w++, sums = sums.yzwx)
        out[out_at + place(at, out_strides)] = sums.x;
#else
    finish(convert_float4(sums), at, count, TAIL);
#endif
}
