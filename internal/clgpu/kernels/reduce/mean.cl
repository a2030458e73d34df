// reduce.cl for the mean of floating-point numbers. Between passes, an element is a partial result of three floats: the
// two sums of average.cl, and their pivot.
//
// A line stands for total of the first pass's elements, and each of its own for weight of them, but the last may stand
// for fewer. The bits of partial say that the input, then the output, holds partial results.

kernel void mean(int lines, int length, int inner, int items_per_line, int pieces, int chunk, int weight, int total,
                 int partial, INPUT(X, x), OUTPUT(Y, y)) {
    local float2 scratch[GROUP];
    LOCATE_MEMBER;
    int4 at = unravel(min(own_line, lines - 1), (int4)(0, INT_MAX, pieces, inner));
    int own = own_line < lines ? min(chunk, length - at.z * chunk) : 0;
    int start = (at.y * length + at.z * chunk) * inner + at.w;

    float pivot = 0.0f;
    float2 sums = 0.0f;
    if (own > 0 && partial & 1) {
        global const float *parts = (global const float *)(x + x_at) + 3 * start;
        pivot = parts[2];
        EACH_OWN(own) {
            float3 part = vload3(i * inner, parts);
            float count = min(weight, total - (at.z * chunk + i) * weight);
            sums += (float2)(part.x, part.y + count * (part.z - pivot));
        }
    } else if (own > 0) {
        x += x_at + start;
        pivot = LOAD(X, x);
        EACH_OWN(own) {
            float v = LOAD(X, x + i * inner);
            sums += (float2)(v, v - pivot);
        }
    }
    sums = ALL_REDUCE(SUM, sums);

    if (own_line >= lines || member != 0)
        return;
    if (partial & 2)
        vstore3((float3)(sums, pivot), own_line, (global float *)(y + y_at));
    else
        STORE(Y, y + y_at + own_line, average_of(sums.x, sums.y, pivot, total));
}
