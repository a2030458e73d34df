// attention.cl on tensor cores, for halves whose depth and width are at most 32·PARTS. As in FlashAttention-2 (Dao, 2023), each
// of four warps takes 16 queries, which stand where tensor_cores.cl has weights. A lane's scores are then those that it has to
// supply to the second product, and never leave its registers. The next keys and values arrive while these are in use.
//
// The low three bits of aligned say that the queries, the keys and the values are in quads, and the next three in eights.

#define ITEMS 128
#define QUERIES 64
#define KEYS (PARTS > 2 ? 32 : 64)
#define CHUNKS (PARTS * 4)       // of eight halves, in a line
#define VALUE_PITCH (CHUNKS + 1) // which spreads eight lines over the banks

#define EACH_PART UNROLL for (int p = 0; p < PARTS; p++)
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

// gather_chunk gives eight halves of any strides, of which count exist.
INLINE uint4 gather_chunk(global const ushort *from, int stride, int count) {
    ushort8 halves = 0;
    NO_UNROLL for (int i = min(count, 8) - 1; i >= 0; i--)
        halves = (ushort8)(from[i * stride], halves.s012, halves.s3456);
    return as_uint4(halves);
}

// A chunk is zeros beyond the lines and their length.
#define CHUNK_AT(x, line, at) (x + ((line) * x##_strides.z + (at) * x##_strides.w))
#define STAGE(to, x, line, at, length, bit)                                                                 \
    if (aligned & (bit)) {                                                                                  \
        bool live = (line) < end && (at) < (length);                                                        \
        start_copy(to, (global const uint4 *)(live ? CHUNK_AT(x, line, at) : x), live);                     \
    } else {                                                                                                \
        *(to) = gather_chunk(CHUNK_AT(x, line, at), x##_strides.w, (line) < end ? (length) - (at) : 0);     \
    }
#define FETCH_KEYS(start, side)                                                                             \
    NO_UNROLL for (int n = item; n < KEYS * CHUNKS; n += ITEMS) {                                           \
        int key = (uint)n / CHUNKS, chunk = (uint)n % CHUNKS;                                               \
        STAGE(key_lines[side][chunk / 4] + key * 4 + chunk % 4, k, (start) + key, 8 * chunk, depth, 16)     \
        STAGE(value_lines[side] + key * VALUE_PITCH + chunk, v, (start) + key, 8 * chunk, width, 32)        \
    }                                                                                                       \
    commit_copies()

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
attention_tensor(int items, int4 size, int queries, int keys, int depth, int width, int zero_nan, int aligned,
                 INPUT(ushort, q), int4 q_strides, INPUT(ushort, k), int4 k_strides, INPUT(ushort, v), int4 v_strides
                 GROUPED_LIST(AS_VALUE, AS_MEMORY), EPILOGUE_PARAMETERS) {
    local uint4 key_lines[2][PARTS][(KEYS + 1) * 4], value_lines[2][KEYS * VALUE_PITCH];
    DECLARE_BOARD(ITEMS, 2 * PARTS + 1);
    int4 tile = unravel(get_group_id(0), size);
    int item = get_local_id(0), lane = item % 32, first = tile.z * QUERIES + item / 32 * 16 + lane / 4;
    READ_BOUNDS(tile.x);
    q += q_at + place((int4)(tile.xy, 0, 0), q_strides);
    k += k_at + place((int4)(tile.x, tile.y / sharers, 0, 0), k_strides);
    v += v_at + place((int4)(tile.x, tile.y / sharers, 0, 0), v_strides);
    int begin = KEY_FIRST(KEY_END(tile.z * QUERIES)), end = KEY_END(min((tile.z + 1) * QUERIES, queries) - 1);
    FETCH_KEYS(begin, 0);

    // The lanes of a quad of scores or of sums are two neighbours for the item's first query, and two for its second.
    int4 row = min(first + (int4)(0, 0, 8, 8), (int4)(queries - 1)), row_end = KEY_ENDS(row);
    uint4 words[PARTS][2];
    EACH_PART EACH(i, 2) {
        int at = p * 32 + lane % 4 * 8;
        global const ushort *from = CHUNK_AT(q, i ? row.z : row.x, at);
        words[p][i] = aligned & 8 && at < depth ? *(global const uint4 *)from : gather_chunk(from, q_strides.w, depth - at);
    }
    weight_fragment asked[PARTS][2];
    EACH_PART {
        uint4 upper = words[p][0], lower = words[p][1];
        asked[p][0] = SHARE_WEIGHTS((uint4)(upper.x, lower.x, upper.y, lower.y), 1 + 2 * p);
        asked[p][1] = SHARE_WEIGHTS((uint4)(upper.z, lower.z, upper.w, lower.w), 2 + 2 * p);
    }

    float4 largest = SINK(tile.y), total = SINKS && lane % 4 == 0 ? (float4)(1.0f, 0.0f, 1.0f, 0.0f) : 0.0f, sum[CHUNKS];
    EACH(i, CHUNKS) sum[i] = 0.0f;
    for (int start = begin, side = 0; start < end; start += KEYS, side ^= 1) {
        end_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        if (start + KEYS < end) {
            FETCH_KEYS(start + KEYS, side ^ 1);
        }

        float4 score[KEYS / 8], before = largest;
        EACH(i, KEYS / 8) score[i] = 0.0f;
        EACH_PART EACH(i, KEYS / 8) {
            input_fragment eight_keys = load_inputs(key_lines[side][p] + 32 * i, lane);
            score[i] = multiply(multiply(score[i], asked[p][0], eight_keys, 0), asked[p][1], eight_keys, 1);
        }
        EACH(i, KEYS / 8) {
            int4 key = start + 8 * i + lane % 4 * 2 + (int4)(0, 1, 0, 1);
#define SCORE(n) IF_SEEN(key.n, row_end.n, apply(score[i].n, (int4)(tile.xy, row.n, min(key.n, end - 1)), EPILOGUE))
            score[i] = (float4)(SCORE(x), SCORE(y), SCORE(z), SCORE(w));
            largest = fmax(largest, score[i]);
        }
        largest = fmax(largest.xxzz, largest.yyww);
        EACH(bit, 2) largest = fmax(largest, FROM_LANE(largest, 1 << bit)).xxzz;

        // While all of a query's keys have been masked, there is nothing to subtract.
        float4 shift = select(largest, (float4)0.0f, largest == -INFINITY);
        float4 scale = native_exp2((before - shift) * M_LOG2E_F).xxzz;
        total *= scale;
        EACH(i, KEYS / 8) total += score[i] = native_exp2((score[i] - shift) * M_LOG2E_F);
        EACH(i, CHUNKS) sum[i] *= scale;

        EACH(j, KEYS / 32) {
            transposed_fragment values[CHUNKS];
            EACH(i, CHUNKS) values[i] = load_transposed(value_lines[side] + 32 * j * VALUE_PITCH + i, VALUE_PITCH, lane);
            EACH(second, 2) {
                float4 *pair = score + 4 * j + 2 * second;
                weight_fragment weights = SHARE_WEIGHTS((uint4)(rounded(pair[0]), rounded(pair[1])), 0);
                EACH(i, CHUNKS) sum[i] = multiply_transposed(sum[i], weights, values[i], VALUE_PITCH, second);
            }
        }
    }
    end_copies();

    total = total.xxzz + total.yyww;
    EACH(bit, 2) total += FROM_LANE(total, 1 << bit);
    float4 factor = 1.0f / total;
    out += out_at + place((int4)(tile.xy, first, lane % 4 * 2), out_strides);
    EACH(i, CHUNKS) {
        float4 result = UNLESS_BLIND(select(sum[i] * factor, (float4)0.0f, !(total > 0.0f) & -zero_nan), row_end);
        int count = width - (8 * i + lane % 4 * 2);
        EACH(n, 4) {
            if (n % 2 < count && first + n / 2 * 8 < queries)
                STORE(OUT, out + (n / 2 * 8 * out_strides.z + (8 * i + n % 2) * out_strides.w), result.x);
            result = result.yzwx;
        }
    }
}
