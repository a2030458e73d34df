// A scatter without a reduction, over [slots, size]. Each slot takes the update that has claimed it in locate_tuples.cl, or
// else keeps what x has.

kernel void scatter(int4 items, INPUT(int, claims), INPUT(X, x), INPUT(U, updates), OUTPUT(Y, y)) {
    if (OUTSIDE_PLANE)
        return;
    int size = items.x, at = ID(1) * size + ID(0), claim = claims[claims_at + ID(1)];
    STORE(Y, y + (y_at + at), claim < 0 ? LOAD(X, x + (x_at + at)) : LOAD(U, updates + (updates_at + claim * size + ID(0))));
}
