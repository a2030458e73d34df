// Layer normalisation, or with RMS the form that takes no mean. The variance is taken round the mean,
// in a pass of its own, so that a large mean costs no digits.

// With registers to spare, a work-item waits for the loads of several elements together. The line's last element
// fills a batch that is short.
#define BATCH (PTX ? 8 : 1)
#define IN_BATCHES(length) for (int first = member; first < (length); first += BATCH * members)
#define EACH_IN_BATCH UNROLL for (int n = 0, i = first; n < BATCH; n++, i += members)
#define OWN_ELEMENT (BATCH > 1 ? min(i, own - 1) : i)

#define NORM_LIST(V, M)                                                                                              \
    V(int, length) V(int, inner) V(int, items_per_line) V(float, epsilon) V(int, scaled) V(int, shifted) \
    LISTED_INPUT(V, M, X, x) LISTED_INPUT(V, M, S, scale) LISTED_INPUT(V, M, B, bias) LISTED_OUTPUT(V, M, Y, y)

DECLARE_PACK(NORM_LIST)
kernel void norm(PARAMETERS(NORM_LIST)) {
    UNPACK(NORM_LIST);
    local float2 scratch[GROUP];
    int lines = items;
    LOCATE_MEMBER;
    int start = min(own_line, lines - 1) * length, own = own_line < lines ? length : 0;
    x += x_at + start;
    y += y_at + start;

    float mean = 0.0f;
    if (!RMS) {
        float pivot = LOAD(X, x);
        float2 sums = 0.0f;
        EACH_OWN(own) {
            float v = LOAD(X, x + i);
            sums += (float2)(v, v - pivot);
        }
        sums = ALL_REDUCE(SUM, sums);
        mean = average_of(sums.x, sums.y, pivot, length);
    }

    float squares = 0.0f;
    IN_BATCHES(own) EACH_IN_BATCH {
        float v = LOAD(X, x + OWN_ELEMENT) - mean;
        squares += i < own ? v * v : 0.0f;
    }
    float factor = rsqrt(ALL_REDUCE(SUM, (float2)(squares, 0.0f)).x / length + epsilon);

    IN_BATCHES(own) {
        float v[BATCH];
        EACH_IN_BATCH v[n] = (LOAD(X, x + OWN_ELEMENT) - mean) * factor;
        if (scaled)
            EACH_IN_BATCH v[n] *= LOAD(S, scale + scale_at + OWN_ELEMENT);
        if (shifted)
            EACH_IN_BATCH v[n] += LOAD(B, bias + bias_at + OWN_ELEMENT);
        EACH_IN_BATCH if (i < own) STORE(Y, y + i, v[n]);
    }
}
