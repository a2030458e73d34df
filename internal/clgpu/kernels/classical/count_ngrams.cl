// ops.CountNGrams, into integers that start as 0. A work-item looks up the n-grams that start at one token, by binary search.

kernel void count_ngrams(int4 items, int n, int entries, int columns, int most_stride, int words, INPUT(int, tokens),
                         INPUT(int, table), OUTPUT(int, counts), global int *fault, int step) {
    if (OUTSIDE_PLANE)
        return;
    tokens += tokens_at + (ID(1) * items.x + ID(0)) * words;
    for (int stride = 1; stride <= most_stride && ID(0) + (n - 1) * stride < items.x; stride++) {
        for (int low = 0, high = entries; low < high;) {
            int middle = (low + high) >> 1, order = 0;
            global const int *row = table + table_at + 2 * (n + 1) * middle;
            for (int i = 0; i < n && order == 0; i++) {
                int2 a = read_index(tokens + i * stride * words, words), b = read_index(row + 2 * i, 2);
                order = a.y != b.y ? (a.y < b.y ? -1 : 1) : a.x != b.x ? ((uint)a.x < (uint)b.x ? -1 : 1) : 0;
            }
            if (order == 0) {
                int column = checked_index(read_index(row + 2 * n, 2), columns, false, fault, step);
                if (column >= 0)
                    atomic_inc(counts + counts_at + ID(1) * columns + column);
                break;
            }
            low = order > 0 ? middle + 1 : low;
            high = order > 0 ? high : middle;
        }
    }
}
