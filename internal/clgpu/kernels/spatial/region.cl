// What the kernels that pool regions share. A work-item makes four channels of one bin of one region. Pairs are x and then y.

#define REGION_PARAMETERS \
    int4 items, int bin_rows, int channels, int2 sides, int images, float scale FLOAT_INPUT(AS_VALUE, AS_MEMORY, regions), \
        INPUT(X, x), int aligned

#define LOCATE_BIN                                      \
    if (OUTSIDE_GRID)                                   \
        return;                                         \
    int region = ID(2);                                 \
    int2 bin = (int2)(ID(1), peel(&region, bin_rows));  \
    int2 bins = (int2)(items.y, bin_rows);              \
    int4 at = (int4)(region, bin.y, bin.x, 4 * ID(0))

#define LOAD_CORNER(first) (float2)(LOAD_FLOAT(regions, first), LOAD_FLOAT(regions, first + 1))
#define LOAD_PIXEL(row, column) \
    X_WIDEN4(FETCH4(X, x + (x_at + ((image * sides.y + (row)) * sides.x + (column)) * channels + at.w), 1, channels - at.w, aligned))

// bin_size is exact if it can be, since it is rounded to whole pixels.
INLINE float2 bin_size(float2 size, int2 bins) { return (float2)(quotient(size.x, bins.x), quotient(size.y, bins.y)); }
