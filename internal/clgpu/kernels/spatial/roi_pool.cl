// ops.MaxRoiPool.

// within holds edges inside the image, and makes 0 of a NaN.
INLINE int2 within(float2 edges, int2 sides) { return min(convert_int2(fmin(fmax(edges, 0.0f), 0x1p30f)), sides); }

kernel void roi_pool(REGION_PARAMETERS FAULT_LIST(AS_VALUE, AS_MEMORY), EPILOGUE_PARAMETERS) {
    LOCATE_BIN;
    float given = LOAD_FLOAT(regions, 5 * region);
    int image = given > -1.0f && given < 0x1p30f ? (int)given : INT_MAX;
    if (image >= images) {
        RECORD_FAULT;
        return;
    }

    float2 start = round(LOAD_CORNER(5 * region + 1) * scale), size = round(LOAD_CORNER(5 * region + 3) * scale) - start + 1.0f;
    size = bin_size(select(size, (float2)1.0f, size < 1.0f), bins);
    int2 first = within(start + floor(convert_float2(bin) * size), sides);
    int2 end = within(start + ceil(convert_float2(bin + 1) * size), sides);

    float4 result = first.x < end.x && first.y < end.y ? -INFINITY : 0.0f;
    for (int row = first.y; row < end.y; row++) {
        for (int column = first.x; column < end.x; column++) {
            float4 v = LOAD_PIXEL(row, column);
            result = select(result, v, (v > result) | isnan(v));
        }
    }
    store_rows(&result, at, 1, 1, channels - at.w, EPILOGUE);
}
