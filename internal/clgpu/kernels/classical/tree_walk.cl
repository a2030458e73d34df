// Sends each row down chunk of the trees, and leaves the totals of their votes in [pieces, targets, rows].
//
// A split is its test, a key or the place of a set, and the branches for passing and failing. A test is the feature times 8, plus
// flags. With no flag for it, the comparison is "at most". A set is its length, and then its keys in order. A leaf's votes end
// where the next one's start. A vote is its target, two floats and a spare word.

enum { NAN_PASSES = 1, EQUAL_TO = 2, MEMBER_OF = 4 };

INLINE bool is_member(int key, global const int *set) {
    int low = 1, high = set[0] + 1;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (set[middle] == key)
            return true;
        if (set[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

kernel void tree_walk(int4 items, int features, int targets, int trees, int chunk, int aggregate, INPUT(int, roots),
                      INPUT(int, splits), INPUT(int, sets), INPUT(int, leaves), INPUT(int, votes), INPUT(int, x),
                      OUTPUT(float, parts)) {
    if (OUTSIDE_PLANE)
        return;
    int rows = items.x;
    x += x_at + ID(0) * features;
    global float2 *totals = (global float2 *)(parts + parts_at) + (ID(1) * targets * rows + ID(0));
    for (int target = 0; target < targets; target++)
        totals[target * rows] = no_votes(aggregate);

    for (int tree = ID(1) * chunk; tree < min((ID(1) + 1) * chunk, trees); tree++) {
        int branch = roots[roots_at + tree];
        while (branch >= 0) {
            int4 split = ((global const int4 *)(splits + splits_at))[branch];
            int bits = x[(uint)split.x >> 3], magnitude = bits & INT_MAX, key = bits < 0 ? -magnitude : magnitude;
            bool passes = split.x & EQUAL_TO ? key == split.y : key <= split.y;
            if (split.x & MEMBER_OF)
                passes = is_member(key, sets + sets_at + split.y);
            if (magnitude > as_int(INFINITY))
                passes = split.x & NAN_PASSES;
            branch = passes ? split.z : split.w;
        }

        for (int i = leaves[leaves_at + ~branch]; i < leaves[leaves_at + ~branch + 1]; i++) {
            int4 vote = ((global const int4 *)(votes + votes_at))[i];
            totals[vote.x * rows] = count_vote(aggregate, totals[vote.x * rows], as_float2(vote.yz));
        }
    }
}
