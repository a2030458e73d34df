// One pass of a merge sort. It merges the sorted runs of each line, ways at a time, and keeps the first merged_run entries of
// each result. The last run of a line may be short, and ways is a power of two.
//
// This is merging by ranking (JáJá, "An Introduction to Parallel Algorithms", 1992). A work-item takes one entry, and finds by
// binary search how many of each other run precede it. It needs neither local memory nor a barrier.

kernel void merge_runs(int4 items, int run, int ways, int merged_run, int merged_length, INPUT(uint, from), OUTPUT(uint, to)) {
    if (OUTSIDE_PLANE)
        return;
    int length = items.x, own_run = ID(0), rank = peel(&own_run, run), first_run = own_run & -ways;
    global const entry *line = ENTRIES(from) + ID(1) * length;
    entry own = line[ID(0)];

    for (int other = first_run; other < first_run + ways && other * run < length && rank < merged_run; other++) {
        int low = other * run, high = other == own_run ? low : min(low + run, length);
        while (low < high) {
            int middle = (low + high) >> 1;
            if (precedes(line[middle], own))
                low = middle + 1;
            else
                high = middle;
        }
        rank += low - other * run;
    }

    if (rank < merged_run)
        NEW_ENTRIES(to)[ID(1) * merged_length + (own_run >> (31 - clz(ways))) * merged_run + rank] = own;
}
