// cache_write_item.cl as a launch of its own.

DECLARE_PACK(CACHE_WRITE_LIST)
kernel void cache_write(PARAMETERS(CACHE_WRITE_LIST)) {
    UNPACK(CACHE_WRITE_LIST);
    if (!OUTSIDE_GRID)
        cache_write_item((int4)(ID(0), ID(1), ID(2), 0) CACHE_WRITE_LIST(AS_ARGUMENT, AS_ARGUMENT));
}
