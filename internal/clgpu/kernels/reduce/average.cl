// Means that are exact for equal values.
//
// A kernel keeps two sums: that of the elements, and that of their differences from a pivot, which is the first of
// them. The second is 0 for equal values, however the first rounds or overflows. It counts only when it is the smaller,
// that is when the mean is nearer to the pivot than to 0. So a pivot that is an outlier costs no digits, and an
// infinity or a NaN has the effect that it has on a plain sum.

// quotient is exact whenever float holds the result, which OpenCL's division need not be. It corrects an estimate by
// its remainder. That comes from Dekker's exact product (1971), since Adreno has no fused multiply-add.
INLINE float quotient(float x, float y) {
    float inverse = 1.0f / y, estimate = x * inverse;
    float e1 = leading(estimate), e2 = estimate - e1, y1 = leading(y), y2 = y - y1;
    float rest = x - e1 * y1 - e1 * y2 - e2 * y1 - e2 * y2;
    return isfinite(rest) ? estimate + rest * inverse : estimate;
}

INLINE float average_of(float sum, float differences, float pivot, float count) {
    bool pivoted = fabs(differences) < fabs(sum);
    return (pivoted ? pivot : 0.0f) + quotient(pivoted ? differences : sum, count);
}
