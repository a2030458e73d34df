// The end of a kernel that computes four neighbours at a time. The host has printed finish1 and finish4, which apply an
// element-wise formula and store its result; quads says that every operand of theirs can be moved in quads.

INLINE void finish(float4 head, int4 at, int count, TAIL_PARAMETERS) {
    if (quads) {
        finish4(head, at, TAIL);
        return;
    }
    for (int i = min(count, 4); i > 0; i--, at.w++, head = head.yzwx)
        finish1(head.x, at, TAIL);
}
