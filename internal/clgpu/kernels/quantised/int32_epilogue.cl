// The epilogue of a kernel that has four integer sums. With EXACT they are the result, and the epilogue only says where
// it goes.

INLINE void store_int32_results(int4 sums, int4 at, int count, EPILOGUE_PARAMETERS) {
#if EXACT
    for (int i = min(count, 4); i > 0; i--, at.w++, sums = sums.yzwx)
        out[out_at + place(at, out_strides)] = sums.x;
#else
    store_results(convert_float4(sums), at, count, EPILOGUE);
#endif
}
