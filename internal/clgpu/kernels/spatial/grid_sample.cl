// ops.GridSample, with TAPS pixels along each axis. A work-item makes four channels of one point. The innermost axis has a
// length of width. There are outer_axes others, whose lengths are heights, the innermost first.

enum { CONSTANT, REPLICATE, REFLECT, WRAP };  // as in ops.Border
enum { HALF_PIXEL, ALIGN_CORNERS, PIXELS };   // as in ops.GridUnits

#define FAR 0x1p29f // outside any image, and within an int

// first_tap returns the first pixel that a number of the grid reads, and sets how far beyond that the point lies.
INLINE int first_tap(float at, int length, int units, float *beyond) {
    if (units != PIXELS)
        at = at * (0.5f * (units == HALF_PIXEL ? length : length - 1)) + 0.5f * (length - 1);
    at = fmin(fmax(at, -FAR), FAR);
    float whole = TAPS == 1 ? rint(at) : floor(at);
    *beyond = at - whole + TAPS / 4;
    return (int)whole - TAPS / 4;
}

INLINE float tap_weight(float distance) {
    const float a = -0.75f;
    float d = fabs(distance);
    if (TAPS < 4)
        return TAPS == 1 ? 1.0f : 1.0f - d;
    return d <= 1.0f ? ((a + 2.0f) * d - (a + 3.0f)) * d * d + 1.0f : ((a * d - 5.0f * a) * d + 8.0f * a) * d - 4.0f * a;
}

// source_pixel returns the pixel that another repeats, or -1 for a zero.
INLINE int source_pixel(int i, int length, int units) {
    if (BORDER == CONSTANT)
        return i >= 0 && i < length ? i : -1;
    if (BORDER == REPLICATE)
        return clamp(i, 0, length - 1);

    int period = BORDER == WRAP ? length : units == HALF_PIXEL ? 2 * length : max(2 * length - 2, 1);
    int turns = i < 0 ? ~i : i, rest = peel(&turns, period);
    i = i < 0 ? period - 1 - rest : rest;
    return BORDER == WRAP ? i : min(i, period - i - (units == HALF_PIXEL));
}

kernel void grid_sample(int4 items, int channels, int width, int outer_axes, int4 heights, int lines, int image_size, int units
                        FLOAT_INPUT(AS_VALUE, AS_MEMORY, grid), INPUT(X, x), int aligned, EPILOGUE_PARAMETERS) {
    if (OUTSIDE_GRID)
        return;
    int4 at = (int4)(0, ID(2), ID(1), 4 * ID(0));
    int point = (ID(2) * items.y + ID(1)) * (outer_axes + 1);
    x += x_at + ID(2) * image_size + at.w;

    float beyond;
    int first = first_tap(LOAD_FLOAT(grid, point), width, units, &beyond);
    int4 columns = 0;
    float4 weights = 0.0f;
    for (int t = TAPS - 1; t >= 0; t--) {
        columns = (int4)(source_pixel(first + t, width, units), columns.xyz);
        weights = (float4)(tap_weight(beyond - t), weights.xyz);
    }

    // The digits of a line's number, in base TAPS, are its taps along the outer axes.
    float4 sum = 0.0f;
    NO_UNROLL for (int line = 0; line < lines; line++) {
        int start = 0, pitch = width;
        float weight = 1.0f;
        int4 lengths = heights;
        NO_UNROLL for (int axis = 1, digits = line; axis <= outer_axes && start >= 0; axis++, digits /= TAPS) {
            int t = digits & (TAPS - 1);
            int source = source_pixel(first_tap(LOAD_FLOAT(grid, point + axis), lengths.x, units, &beyond) + t, lengths.x, units);
            start = source < 0 ? -1 : start + source * pitch;
            weight *= tap_weight(beyond - t);
            pitch *= lengths.x;
            lengths = lengths.yzwx;
        }
        int4 column = columns;
        float4 share = weight * weights;
        UNROLL for (int t = 0; t < TAPS; t++, column = column.yzwx, share = share.yzwx) {
            if (start >= 0 && column.x >= 0)
                sum += share.x * X_WIDEN4(FETCH4(X, x + (start + column.x) * channels, 1, channels - at.w, aligned));
        }
    }
    store_rows(&sum, at, 1, 1, channels - at.w, EPILOGUE);
}
