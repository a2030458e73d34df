// rotary_item.cl as a launch of its own.

DECLARE_PACK(ROTARY_LIST)
kernel void rotary(PARAMETERS(ROTARY_LIST)) {
    UNPACK(ROTARY_LIST);
    if (!OUTSIDE_GRID)
        rotary_item((int4)(ID(0), ID(1), ID(2), 0) ROTARY_LIST(AS_ARGUMENT, AS_ARGUMENT));
}
