// The first step of Winograd's F(4,3), at the points 0, ±1, ±2 and infinity. A work-item turns one channel of 6×6 pixels
// into an element of 36 matrices [tiles, channels]. The grid runs over the channels, the tiles of a line, and the lines
// of tiles, of which an image has tile_lines. The pairs size and before are for x and y.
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

kernel void winograd_in(int4 items, int tile_lines, int2 size, int2 before, INPUT(X, x), int pitch, OUTPUT(float, y)) {
    if (OUTSIDE_GRID)
        return;
    int image = ID(2);
    int2 corner = 4 * (int2)(ID(1), peel(&image, tile_lines)) - before;
    uint start = x_at + ID(0);
    uint line = start + ((uint)(image * size.y + corner.y) * size.x + corner.x) * pitch;

    float v[36];
    UNROLL for (int i = 0; i < 6; i++, line += size.x * pitch) {
        uint width = (uint)(corner.y + i) < (uint)size.y ? size.x : 0;
        UNROLL for (int j = 0; j < 6; j++) {
            bool inside = (uint)(corner.x + j) < width;
            float loaded = LOAD(X, x + (inside ? line + j * pitch : start));
            v[6 * i + j] = inside ? loaded : 0.0f;
        }
        spread_pixels(v + 6 * i, 1);
    }
    UNROLL for (int j = 0; j < 6; j++) spread_pixels(v + j, 6);

    uint to = y_at + (ID(2) * items.y + ID(1)) * items.x + ID(0);
    UNROLL for (int i = 0; i < 6; i++)
        UNROLL for (int j = 0; j < 6; j++, to += items.x * items.y * items.z) y[to] = v[6 * i + j];
}
