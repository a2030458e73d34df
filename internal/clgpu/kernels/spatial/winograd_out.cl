// The last step of Winograd's F(4,3). A work-item makes four channels of one line of a tile, from 36 matrices of products
// [tiles, columns] that lie point_stride apart. The window, x and the weights b are the convolution's own.

// Line i of the transform's matrix has the ith powers of the points: 0, 1, -1, 2, -2 and infinity. So the first point
// counts only in the first line, and the last in the last. powers returns column j.
INLINE float4 powers(int j) {
    float point = ((j + 1) >> 1) * (j & 1 ? 1 : -1);
    return j == 5 ? (float4)(0.0f, 0.0f, 0.0f, 1.0f) : (float4)(1.0f, point, point * point, point * point * point);
}

#define WINOGRAD_LIST(V, M)                                                                                      \
    BLOCK_LIST(V) V(int, channels) LISTED_INPUT(V, M, float, products) V(int, products_pitch) V(int, point_stride) \
    LISTED_INPUT(V, M, X, x) V(int, pitch) LISTED_INPUT(V, M, B, b) V(int, b_pitch) EPILOGUE_LIST(V, M)

DECLARE_PACK(WINOGRAD_LIST)
kernel void winograd_out(PARAMETERS(WINOGRAD_LIST)) {
    UNPACK(WINOGRAD_LIST);
    LOCATE_BLOCK;
    int tile = (pixel.w * ((y_course.y + 3) >> 2) + (pixel.y >> 2)) * items.y + ID(1);
    int power = pixel.y & 3;
    float sign = power & 1 ? -1.0f : 1.0f, scale = 1 << power;
    uint from = products_at + tile * products_pitch + at.w, down = 6 * point_stride;

    float4 sums[M0];
    EACH_ROW sums[i] = 0.0f;
    COLUMN_LOOP for (int j = 0; j < 6; j++, from += point_stride) {
#define PRODUCT(i) *(global const float4 *)(products + (from + (i) * down))
        float4 column = PRODUCT(1) + sign * PRODUCT(2) + scale * (PRODUCT(3) + sign * PRODUCT(4));
        if (9 >> power & 1) // 0 or 3; comparisons become a switch on two bits, which Oclgrind runs wrongly
            column += PRODUCT(power == 0 ? 0 : 5);
        sums[0] += powers(j).x * column;
        sums[1] += powers(j).y * column;
        sums[2] += powers(j).z * column;
        sums[3] += powers(j).w * column;
    }

    // The transforms spread an infinity or a NaN over the tile, and can overflow where the direct sum does not.
    if (!all(isfinite(sums[0] * 0.0f + sums[1] * 0.0f + sums[2] * 0.0f + sums[3] * 0.0f))) {
        b += b_at + ROW_OF(B, at.w) * b_pitch + LINE_START(B, at.w);
        NO_UNROLL for (int i = 0; i < M0; i++) {
            float4 sum = 0.0f;
            int k = 0;
            EACH_TAP_LINE for (int tap_x = 0; tap_x < x_taps.x; tap_x++, k += channels) {
                int line = INPUT_LINE, along = under(pixel.x + i, tap_x, x_course, x_taps);
                uint element = x_at + PIXEL_AT(line, along) * pitch;
                for (int c = 0; IS_INSIDE(line, along) && c < channels; c++) {
                    B4 w = FETCH4(B, b + DEPTH_PLACE(B, k + c), VECTOR_PITCH(B), 4, !B_DEEP);
                    sum += LOAD(X, x + (element + c)) * B_WIDEN4(w);
                }
            }
            MOVE_UP(sums, M0, 1);
            sums[M0 - 1] = sum;
        }
    }
    STORE_BLOCK(sums);
}
