// The first step of Winograd's F(4,3), at the points 0, ±1, ±2 and infinity. The first work-items each turn one channel
// of a window of 6×6 pixels into an element of 36 matrices [tiles, channels]. The others each turn one 3×3 filter into
// an element of 36 right operands, which like the weights are in panels; a tap of one panel has span elements.
//
// See Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).

INLINE void spread_pixels(float *v, int step) {
    float a = v[0], b = v[step], c = v[2 * step], d = v[3 * step], e = v[4 * step], f = v[5 * step];
    v[0] = 4.0f * a - 5.0f * c + e;
    v[step] = (e - 4.0f * c) + (d - 4.0f * b);
    v[2 * step] = (e - 4.0f * c) - (d - 4.0f * b);
    v[3 * step] = (e - c) + 2.0f * (d - b);
    v[4 * step] = (e - c) - 2.0f * (d - b);
    v[5 * step] = 4.0f * b - 5.0f * d + f;
}

INLINE void spread_taps(float *v, int step) {
    float a = v[0], b = v[step], c = v[2 * step];
    v[0] = 0.25f * a;
    v[step] = (-1.0f / 6.0f) * (a + c + b);
    v[2 * step] = (-1.0f / 6.0f) * (a + c - b);
    v[3 * step] = (1.0f / 24.0f) * (a + 4.0f * c + 2.0f * b);
    v[4 * step] = (1.0f / 24.0f) * (a + 4.0f * c - 2.0f * b);
    v[5 * step] = c;
}

kernel void winograd_in(int items, int pixel_items, int channels, int span, INPUT(float, x), int pitch,
                        INPUT(float, weights), OUTPUT(float, left), OUTPUT(float, right), WINDOW_PARAMETERS) {
    uint item = get_global_id(0);
    float v[36];
    if (item < (uint)pixel_items) {
        window w = THE_WINDOW;
        origin o = locate(w, item / channels);
        x += x_at + item % channels;
        UNROLL for (int i = 0; i < 36; i++) {
            int pixel = source(w, o, (axes)(i % 6, i / 6));
            v[i] = pixel < 0 ? 0.0f : x[pixel * pitch];
        }
        UNROLL for (int i = 0; i < 6; i++) spread_pixels(v + 6 * i, 1);
        UNROLL for (int i = 0; i < 6; i++) spread_pixels(v + i, 6);
        UNROLL for (int i = 0; i < 36; i++) left[left_at + i * pixel_items + item] = v[i];
    } else if (item < (uint)items) {
        item -= pixel_items;
        weights += weights_at + item / span * 9 * span + item % span;
        UNROLL for (int i = 0; i < 9; i++) v[i / 3 * 6 + i % 3] = weights[i * span];
        UNROLL for (int i = 0; i < 3; i++) spread_taps(v + 6 * i, 1);
        UNROLL for (int i = 0; i < 6; i++) spread_taps(v + i, 6);
        UNROLL for (int i = 0; i < 36; i++) right[right_at + i * (items - pixel_items) + item] = v[i];
    }
}
