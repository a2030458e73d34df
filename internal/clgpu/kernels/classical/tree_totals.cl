// The totals of a forest's votes. Each is the sum of two floats, which together have nearly the precision of a double
// (Dekker, 1971). So totals that tie on the CPU tie here.

enum { SUM, MEAN, LARGEST, SMALLEST }; // as in ops.Reduction

INLINE float2 no_votes(int aggregate) { return (float2)(aggregate == SUM ? 0.0f : aggregate == LARGEST ? -INFINITY : INFINITY, 0.0f); }

INLINE float2 count_vote(int aggregate, float2 total, float2 vote) {
    if (aggregate != SUM)
        return (float2)(aggregate == LARGEST ? LARGER(total.x, vote.x) : SMALLER(total.x, vote.x), 0.0f);
    float sum = total.x + vote.x, of_vote = sum - total.x;
    float rest = (total.x - (sum - of_vote)) + (vote.x - of_vote) + total.y + vote.y, high = sum + rest;
    return isfinite(high) ? (float2)(high, rest - (high - sum)) : (float2)(sum, 0.0f);
}
