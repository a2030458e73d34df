// ops.SoftNonMaxSuppression, in one work-group. In each turn, a work-item lowers the scores of its boxes by the last pick, and
// offers the best of them. A box that has been dropped has a score of minus infinity in live.

// load_box returns the lower bounds, and then the upper.
INLINE float4 load_box(global const float *boxes, int i) {
    float4 corners = vload4(i, boxes);
    return (float4)(SMALLER(corners.xy, corners.zw), LARGER(corners.xy, corners.zw));
}

INLINE float area(float2 low, float2 high) { return fmax(high.x - low.x, 0.0f) * fmax(high.y - low.y, 0.0f); }

// iou is exact if it can be, since it may equal the threshold. It is 0 if neither box has an area.
INLINE float iou(float4 a, float4 b) {
    float both = area(fmax(a.xy, b.xy), fmin(a.zw, b.zw)), ratio = quotient(both, area(a.xy, a.zw) + area(b.xy, b.zw) - both);
    return isnan(ratio) ? 0.0f : ratio;
}

kernel void soft_nms(int4 items, int count, int limit, INPUT(float, boxes), INPUT(float, scores), INPUT(float, overlap),
                     INPUT(float, least), INPUT(float, sigma), OUTPUT(float, live), OUTPUT(int, picks), OUTPUT(float, picked_scores),
                     OUTPUT(int, number)) {
    local float offered_scores[GROUP];
    local int offered_boxes[GROUP];
    int item = get_local_id(0), size = get_local_size(0), turns = min(count, limit), best = 0, picked = 0;
    boxes += boxes_at;
    for (int turn = 0; turn < turns; turn++) {
        float own_score = -INFINITY;
        int own = 0;
        for (int i = item; i < (picked == turn ? count : 0); i += size) {
            float score = turn == 0 ? scores[scores_at + i] : live[live_at + i];
            if (turn > 0 && score > -INFINITY) {
                float shared = iou(load_box(boxes, best), load_box(boxes, i));
                if (sigma[sigma_at] > 0.0f)
                    score *= decay(shared * shared / (2.0f * sigma[sigma_at]));
                score = i == best || shared >= overlap[overlap_at] ? -INFINITY : score;
            }
            live[live_at + i] = score = score > least[least_at] ? score : -INFINITY;
            own = score > own_score ? i : own;
            own_score = fmax(score, own_score);
        }

        offered_scores[item] = own_score;
        offered_boxes[item] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        float best_score = -INFINITY;
        best = 0;
        for (int other = 0; other < size; other++) {
            if (offered_scores[other] > best_score || (offered_scores[other] == best_score && offered_boxes[other] < best)) {
                best_score = offered_scores[other];
                best = offered_boxes[other];
            }
        }
        picked += best_score > -INFINITY;
        if (item == 0) {
            vstore2((int2)(best, 0), turn, picks + picks_at);
            picked_scores[picked_scores_at + turn] = best_score > -INFINITY ? best_score : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int i = turns + item; i < limit; i += size) {
        vstore2((int2)0, i, picks + picks_at);
        picked_scores[picked_scores_at + i] = 0.0f;
    }
    if (item == 0)
        vstore2((int2)(picked, 0), 0, number + number_at);
}
