// attention.cl on tensor cores, for halves whose depth and width are at most 32·PARTS. Each of four warps takes 32
// queries, which stand where tensor_cores.cl has weights. A lane's scores are then those that it has to supply to the
// second product, and never leave its registers.

#define ITEMS 128
#define KEYS 64
#define LINE_QUADS (PARTS * 8)

#define FETCH(x, line, lines, at, depth, bit)                                                                     \
    ((line) < (lines) && (at) < (depth) ? FETCH4(ushort, x + ((line) * x##_strides.z + (at) * x##_strides.w),     \
                                                 x##_strides.w, (depth) - (at), aligned & (bit))                  \
                                        : (ushort4)0)
#define EACH_PART UNROLL for (int p = 0; p < PARTS; p++)
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

// Of 32 results, lane 4g+t has 2t, 2t+1, 2t+8 and so on. EXCHANGED takes 8t to 8t+7 to those, and back.
#define EXCHANGED(i) ((i) / 32 * 32 + (i) % 8 / 2 * 8 + (i) / 8 % 4 * 2 + (i) % 2)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
attention_tensor(int items, int4 size, int queries, int keys, int depth, int width, int zero_nan, int aligned,
                 INPUT(ushort, q), int4 q_strides, INPUT(ushort, k), int4 k_strides, INPUT(ushort, v), int4 v_strides
                 GROUPED_LIST(AS_VALUE, AS_MEMORY), EPILOGUE_PARAMETERS) {
    // Each line is 32 halves: the depth of a key, or a column of the values for 32 keys.
    local uint4 key_lines[PARTS][(KEYS + 1) * 4], value_lines[KEYS / 32][PARTS * 32 * 4];
    DECLARE_BOARD(ITEMS, 4 * (PARTS + 1));
    int4 tile = unravel(get_group_id(0), size);
    int item = get_local_id(0), lane = item % 32, first = tile.z * ITEMS + item / 4 * 4;
    READ_BOUNDS(tile.x);
    q += q_at + place((int4)(tile.xy, 0, 0), q_strides);
    k += k_at + place((int4)(tile.x, tile.y / sharers, 0, 0), k_strides);
    v += v_at + place((int4)(tile.x, tile.y / sharers, 0, 0), v_strides);

    weight_fragment asked[PARTS][4];
    EACH_PART EACH(f, 4) {
        int line = first + f % 2 * 2, at = p * 32 + lane % 4 * 8 + f / 2 * 4;
        uint2 upper = as_uint2(FETCH(q, line, queries, at, depth, 1));
        uint2 lower = as_uint2(FETCH(q, line + 1, queries, at, depth, 1));
        asked[p][f] = SHARE_WEIGHTS((uint4)(upper.x, lower.x, upper.y, lower.y), 4 + 4 * p + f);
    }

    // The lanes of these are the item's four queries.
    float4 largest = SINK(tile.y), total = SINKS && lane % 4 == 0 ? 1.0f : 0.0f, sum[PARTS * 8];
    EACH(i, PARTS * 8) sum[i] = 0.0f;
    int4 row = min(first + (int4)(0, 1, 2, 3), (int4)(queries - 1)), row_end = KEY_ENDS(row);
    int begin = KEY_FIRST(KEY_END(tile.z * ITEMS)), end = KEY_END(min((tile.z + 1) * ITEMS, queries) - 1);
    for (int start = begin; start < end; start += 32) {
        int fetched = (uint)(start - begin) % KEYS; // the keys in local memory that have been used
        if (fetched == 0) {
            ushort4 from_k[PARTS * 4], from_v[PARTS * 4];
            int own_key = item / 2, own_column = item % 2 * 4;
            EACH(i, PARTS * 4) {
                int n = i * ITEMS + item;
                from_k[i] = FETCH(k, start + n / LINE_QUADS, end, n % LINE_QUADS * 4, depth, 2);
                from_v[i] = FETCH(v, start + own_key, end, own_column + 8 * i, width, 4);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH(i, PARTS * 4) {
                int n = i * ITEMS + item;
                ((local ushort4 *)key_lines[n % LINE_QUADS / 8])[n / LINE_QUADS * 8 + n % 8] = from_k[i];
                local ushort *to = (local ushort *)value_lines[own_key / 32] + EXCHANGED(own_key % 32);
                EACH(j, 4) {
                    to[EXCHANGED(own_column + 8 * i + j) * 32] = from_v[i].x;
                    from_v[i] = from_v[i].yzwx;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        float4 score[8], before = largest;
        EACH(i, 8) score[i] = 0.0f;
        EACH_PART EACH(i, 4)
            multiply_quads(score + 2 * i, score + 2 * i + 1, asked[p],
                           load_inputs(key_lines[p] + (fetched + 8 * i) * 4, lane));
        EACH(i, 8) {
            int key = start + EXCHANGED(lane % 4 * 8 + i);
#define SCORE(query) IF_SEEN(key, row_end.query, apply(score[i].query, (int4)(tile.xy, row.query, min(key, end - 1)), EPILOGUE))
            score[i] = (float4)(SCORE(x), SCORE(y), SCORE(z), SCORE(w));
            largest = fmax(largest, score[i]);
        }
        EACH(bit, 2) largest = fmax(largest, FROM_LANE(largest, 1 << bit));
        // While all of a query's keys have been masked, there is nothing to subtract.
        float4 shift = select(largest, (float4)0.0f, largest == -INFINITY);
        float4 scale = native_exp2((before - shift) * M_LOG2E_F);
        total *= scale;
        EACH(i, 8) total += score[i] = native_exp2((score[i] - shift) * M_LOG2E_F);
        weight_fragment weights[4];
        EACH(f, 4) {
            float4 *s = score + f / 2 * 4;
#define OWN(i, j) (f % 2 ? (float4)(s[i].z, s[j].z, s[i].w, s[j].w) : (float4)(s[i].x, s[j].x, s[i].y, s[j].y))
            weights[f] = SHARE_WEIGHTS((uint4)(rounded(OWN(0, 1)), rounded(OWN(2, 3))), f);
        }
        EACH(i, PARTS * 8) sum[i] *= scale;
        EACH(i, PARTS * 4)
            multiply_quads(sum + 2 * i, sum + 2 * i + 1, weights,
                           load_inputs(value_lines[fetched / 32] + 32 * i, lane));
    }
    EACH(bit, 2) total += FROM_LANE(total, 1 << bit);
    float4 factor = 1.0f / total;
    EACH(i, PARTS * 8) sum[i] = UNLESS_BLIND(select(sum[i] * factor, (float4)0.0f, !(total > 0.0f) & -zero_nan), row_end);
    EACH(query, 4) EACH(i, PARTS * 2) {
        int column = i / 2 * 32 + lane % 4 * 8 + i % 2 * 4, count = first + query < queries ? width - column : 0;
        float4 result = (float4)(sum[4 * i].x, sum[4 * i + 1].x, sum[4 * i + 2].x, sum[4 * i + 3].x);
        EACH(j, 4) sum[4 * i + j] = sum[4 * i + j].yzwx;
        global OUT *to = out + (out_at + place((int4)(tile.xy, first + query, column), out_strides));
        if (quads && count > 0)
            STORE4(OUT, to, result);
#pragma unroll 1
        for (int j = 0; j < (quads ? 0 : min(count, 4)); j++, result = result.yzwx)
            STORE(OUT, to + j * out_strides.w, result.x);
    }
}
