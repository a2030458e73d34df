// ops.RoiAlign, which with LARGEST takes the maximum. A ratio of 0 asks for about one sample for each pixel.

// sample_taps returns the two pixels that a sample reads along an axis, and sets their weights. One that is more than a pixel
// outside has the first pixel, and no weight.
INLINE int2 sample_taps(float at, int length, float2 *weights) {
    bool near = at >= -1.0f && at <= length;
    at = fmin(fmax(at, 0.0f), length - 1.0f);
    int first = min((int)at, length - 1);
    *weights = near ? (float2)(1.0f - (at - first), at - first) : 0.0f;
    return near ? (int2)(first, min(first + 1, length - 1)) : 0;
}

INLINE float4 fold(float4 result, float4 v) { return LARGEST ? select(result, v, (v > result) | isnan(v)) : result + v; }

kernel void roi_align(REGION_PARAMETERS, int ratio, int half_pixel, int words, INPUT(int, indices), global int *fault, int step,
                      EPILOGUE_PARAMETERS) {
    LOCATE_BIN;
    int image = checked_index(read_index(indices + indices_at + region * words, words), images, false, fault, step);
    if (image < 0)
        return;

    float2 low = LOAD_CORNER(4 * region), size = (LOAD_CORNER(4 * region + 2) - low) * scale;
    float2 start = low * scale - 0.5f * half_pixel;
    size = bin_size(half_pixel ? size : select(size, (float2)1.0f, size < 1.0f), bins);
    int2 samples = ratio > 0 ? (int2)ratio : convert_int2(fmin(fmax(ceil(size), 0.0f), MAX_SAMPLING_RATIO));
    samples = sides.x > 0 && sides.y > 0 && samples.x > 0 ? samples : 0;
    float2 spacing = 1.0f / convert_float2(samples);

    // A row of samples takes a turn for each of its two rows of pixels. All the rows that are outside are alike, and one stands
    // for them, so that a huge region takes no long time.
    float4 result = LARGEST && samples.y > 0 ? -INFINITY : 0.0f;
    bool was_outside = false;
    for (int i = 0; i < 2 * samples.y; i++) {
        float2 down, across;
        int2 rows = sample_taps(start.y + (bin.y + ((i >> 1) + 0.5f) * spacing.y) * size.y, sides.y, &down);
        bool outside = down.x == 0.0f;
        int row = i & 1 ? rows.y : rows.x;
        float weight = i & 1 ? down.y : down.x;
        for (int j = 0; j < (outside && was_outside ? 0 : samples.x); j++) {
            int2 columns = sample_taps(start.x + (bin.x + (j + 0.5f) * spacing.x) * size.x, sides.x, &across);
            result = fold(result, weight * across.x * LOAD_PIXEL(row, columns.x));
            result = fold(result, weight * across.y * LOAD_PIXEL(row, columns.y));
        }
        was_outside = outside;
    }

    if (!LARGEST && samples.y > 0)
        result *= spacing.x * spacing.y;
    store_rows(&result, at, 1, 1, channels - at.w, EPILOGUE);
}
