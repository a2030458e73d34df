// The last step of Winograd's F(4,3). A work-item turns a quad of 36 products [tiles, columns] into 4×4 pixels.
// The window is the convolution's own, and x and the weights are as winograd_in.cl reads them.

INLINE void gather(float4 *v, int step) {
    float4 near = v[step] + v[2 * step], near_odd = v[step] - v[2 * step];
    float4 far = v[3 * step] + v[4 * step], far_odd = v[3 * step] - v[4 * step];
    v[0] += near + far;
    v[step] = near_odd + 2.0f * far_odd;
    v[2 * step] = near + 4.0f * far;
    v[3 * step] = near_odd + 8.0f * far_odd + v[5 * step];
}

// convolve is the direct sum for one pixel and a quad of filters, which lie in a panel of the given width.
INLINE float4 convolve(window w, int pixel, global const float *x, int pitch, int channels, global const float *weights,
                       int width) {
    origin o = locate(w, pixel);
    float4 sum = 0.0f;
#pragma unroll 1
    for (int tap = 0; tap < 9; tap++) {
        int from = source(w, o, (axes)(tap % 3, tap / 3));
#pragma unroll 1
        for (int c = 0; from >= 0 && c < channels; c++)
            sum += x[from * pitch + c] * *(global const float4 *)(weights + (tap * channels + c) * width);
    }
    return sum;
}

kernel void winograd_out(int items, int column_quads, int channels, int panel_width, INPUT(float, products),
                         INPUT(float, x), int pitch, INPUT(float, weights), WINDOW_PARAMETERS, EPILOGUE_PARAMETERS) {
    if (get_global_id(0) >= (uint)items)
        return;
    window w = THE_WINDOW;
    int4 at = unravel(get_global_id(0), (int4)(0, (w.out.yx + 3) / 4, column_quads));
    int2 inside = w.out - at.zy * 4;
    int corner = (at.x * w.out.y + at.y * 4) * w.out.x + at.z * 4, column = at.w * 4;
#define EACH_PIXEL for (int i = 0; i < 16; i++) if (i % 4 < inside.x && i / 4 < inside.y)
#define PIXEL (corner + i / 4 * w.out.x + i % 4)

    global const float4 *from = (global const float4 *)(products + products_at) + get_global_id(0);
    float4 v[36];
    UNROLL for (int i = 0; i < 36; i++) v[i] = from[i * items];
    UNROLL for (int i = 0; i < 6; i++) gather(v + 6 * i, 1);
    UNROLL for (int i = 0; i < 4; i++) gather(v + i, 6);
    float4 spoilt = 0.0f;
    UNROLL EACH_PIXEL {
        spoilt += v[i / 4 * 6 + i % 4] * 0.0f;
        store_result4(v[i / 4 * 6 + i % 4], (int4)(0, 0, PIXEL, column), EPILOGUE);
    }
    if (!any(isnan(spoilt)))
        return;

    // The transforms spread an infinity or a NaN over the tile, and can overflow where the direct sum does not.
    weights += weights_at + column / panel_width * 9 * channels * panel_width + column % panel_width;
#pragma unroll 1
    EACH_PIXEL store_result4(convolve(w, PIXEL, x + x_at, pitch, channels, weights, panel_width), (int4)(0, 0, PIXEL, column),
                       EPILOGUE);
}
