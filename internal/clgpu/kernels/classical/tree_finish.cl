// Folds the totals that tree_walk.cl has left into [rows, targets].

kernel void tree_finish(int4 items, int pieces, int aggregate, INPUT(float, parts), OUTPUT(float, y)) {
    if (OUTSIDE_PLANE)
        return;
    int rows = items.x, targets = items.y;
    float2 total = no_votes(aggregate);
    for (int piece = 0; piece < pieces; piece++)
        total = count_vote(aggregate, total, vload2((piece * targets + ID(1)) * rows + ID(0), parts + parts_at));
    y[y_at + ID(0) * targets + ID(1)] = total.x;
}
