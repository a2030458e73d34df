// The epilogue of a kernel that computes four neighbours at a time. The host has generated store_result1 and
// store_result4, which apply an element-wise formula and store its result; quads says that every operand of theirs can
// be moved in quads.

INLINE void store_results(float4 acc, int4 at, int count, EPILOGUE_PARAMETERS) {
    if (quads) {
        store_result4(acc, at, EPILOGUE);
        return;
    }
    for (int i = min(count, 4); i > 0; i--, at.w++, acc = acc.yzwx)
        store_result1(acc.x, at, EPILOGUE);
}
