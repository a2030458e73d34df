// -cl-std=CL1.2 -w
// The yardstick for a 1×1 convolution: a plain product with bias and ReLU, on a 2-D grid, for sizes that its block
// divides. A work-item makes M0×N0 results, and a step of its loop covers four of the depth. Sizes are in quads.
#ifndef M0
#define M0 4
#define N0 4
#endif
#define QUADS (N0 / 4)
#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)

kernel void control(global const float4 *restrict left, global const float4 *restrict right,
                    global const float4 *restrict bias, global float4 *restrict result, uint depth, uint columns) {
    uint column = get_global_id(0) * QUADS, row = get_global_id(1) * M0;
    float4 sum[M0][QUADS];
    EACH(i, M0) EACH(j, QUADS) sum[i][j] = bias[column + j];

    uint left_at = row * depth, right_at = 4 * column;
    for (uint k = 0; k < depth; k++) {
        float4 weights[N0];
        EACH(j, N0) weights[j] = right[right_at + j];
        EACH(i, M0) {
            float4 x = left[left_at + i * depth];
            EACH(j, QUADS) {
                sum[i][j] += x.s0 * weights[4 * j];
                sum[i][j] += x.s1 * weights[4 * j + 1];
                sum[i][j] += x.s2 * weights[4 * j + 2];
                sum[i][j] += x.s3 * weights[4 * j + 3];
            }
        }
        left_at++;
        right_at += 4 * columns;
    }

    uint result_at = row * columns + column;
    EACH(i, M0) EACH(j, QUADS) result[result_at + i * columns + j] = fmax(sum[i][j], 0.0f);
}
