// Merges what channel_moments.cl has found of the pieces and the width channels of each group, which is a line. For each of
// those channels it writes the mean, the scale over the deviation, and the bias.

// EACH_PART has the moments of a piece of a channel in part, and its pixels in count.
#define EACH_PART(statement)                                                  \
    EACH_OWN(pieces * width) {                                                \
        int piece = (uint)i / width;                                          \
        float2 part = vload2(i + piece * (groups - 1) * width, parts);        \
        float count = min(chunk, length - piece * chunk);                     \
        statement;                                                            \
    }

kernel void group_moments(int lines, int length, int inner, int items_per_line, int pieces, int chunk, int groups, int width,
                          int scaled, int shifted, float epsilon, INPUT(float, parts), INPUT(S, scale), INPUT(B, bias),
                          OUTPUT(float, means), OUTPUT(float, factors), OUTPUT(float, biases)) {
    local float2 scratch[GROUP];
    LOCATE_MEMBER;
    int line = min(own_line, lines - 1), image = (uint)line / groups, first = (line - image * groups) * width;
    parts += parts_at + 2 * (image * pieces * groups * width + first);

    float pivot = parts[0], total = (float)length * width;
    float2 sums = 0.0f;
    EACH_PART(sums += count * (float2)(part.x, part.x - pivot))
    sums = ALL_REDUCE(SUM, sums);
    float mean = average_of(sums.x, sums.y, pivot, total);

    float squares = 0.0f;
    EACH_PART(squares += part.y + count * (part.x - mean) * (part.x - mean))
    float factor = rsqrt(ALL_REDUCE(SUM, (float2)(squares, 0.0f)).x / total + epsilon);

    EACH_OWN(own_line < lines ? width : 0) {
        means[means_at + line * width + i] = mean;
        factors[factors_at + line * width + i] = scaled ? factor * LOAD(S, scale + (scale_at + first + i)) : factor;
        biases[biases_at + line * width + i] = shifted ? LOAD(B, bias + (bias_at + first + i)) : 0.0f;
    }
}
