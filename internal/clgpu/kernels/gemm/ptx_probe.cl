// Holds each of the instructions that other kernels take from PTX, to show whether they build. It is never launched.

kernel void ptx_probe(global uint4 *words) {
    publish();
#if PTX >= 8
    local uint4 lines[32];
    uint lane = get_local_id(0);
    start_copy(lines + lane, words + lane, true);
    commit_copies();
    end_copies();
    keep_order();
    float4 sums = multiply(0.0f, load_weights(words, lane), load_inputs(lines, lane), 0);
    sums = multiply(sums, words[0], load_transposed(lines, 1, lane), 0);
    sums = as_float4(add_bytes(add_bytes(as_int4(sums), words[1], 0, false), words[2], 1, true));
    words[lane] = (uint4)(rounded(sums), as_uint(larger(sums.x, sums.y)), as_uint(from_lane(sums.z, 1)));
#endif
}
