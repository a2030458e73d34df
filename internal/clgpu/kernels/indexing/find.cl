// ops.Find, by binary search. It writes int64.

// rank_key is order_key, but for putting NaN first.
INLINE uint2 rank_key(global const X *p, uint2 encoding) {
    uint2 key = order_key(p, encoding);
    return encoding.y != 0 && key.x == UINT_MAX ? (uint2)0 : key;
}

kernel void find(int items, int count, uint2 encoding, INPUT(X, x), INPUT(X, keys), OUTPUT(uint, y)) {
    int i = get_global_id(0);
    if (i >= items)
        return;
    uint2 wanted = rank_key(x + (x_at + WORDS * i), encoding);
    int found = count;
    for (int low = 0, high = count; low < high;) {
        int middle = (low + high) >> 1;
        uint2 key = rank_key(keys + (keys_at + WORDS * middle), encoding);
        if (key.x == wanted.x && key.y == wanted.y)
            found = middle;
        if (key_is_less(key, wanted))
            low = middle + 1;
        else
            high = middle;
    }
    vstore2((uint2)(found, 0), i, y + y_at);
}
