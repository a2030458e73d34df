// ops.PairwiseCoupling, as ref.Couple computes it. A work-item takes a row. It keeps Qp and the diagonal of Q in work, which is
// [2, classes, rows], and derives the rest of Q from the input.

// These two are LIBSVM's. The second is divided by the number of classes.
#define MOST_SWEEPS 100
#define TOLERANCE 0.005f

// wins returns the probability of class i against another, j.
INLINE float wins(global const float *pairs, int classes, int i, int j) {
    int low = min(i, j);
    float given = pairs[(low * (2 * classes - low - 1) >> 1) + max(i, j) - low - 1];
    return i < j ? given : 1.0f - given;
}

#define QP(i) work[(i) * rows]
#define DIAGONAL(i) work[(classes + (i)) * rows]
#define Q(i, j) ((i) == (j) ? DIAGONAL(i) : -wins(pairs, classes, i, j) * wins(pairs, classes, j, i))
#define EACH_CLASS(i) NO_UNROLL for (int i = 0; i < classes; i++)

kernel void pairwise_coupling(int rows, int classes, INPUT(float, pairs), OUTPUT(float, work), OUTPUT(float, p)) {
    int row = get_global_id(0);
    if (row >= rows)
        return;
    pairs += pairs_at + row * (classes * (classes - 1) >> 1);
    work += work_at + row;
    p += p_at + row * classes;
    EACH_CLASS(i) {
        float squares = 0.0f;
        EACH_CLASS(j) {
            float losses = i == j ? 0.0f : wins(pairs, classes, j, i);
            squares += losses * losses;
        }
        DIAGONAL(i) = squares;
        p[i] = 1.0f / classes;
    }

    NO_UNROLL for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        float objective = 0.0f;
        EACH_CLASS(i) {
            float sum = 0.0f;
            EACH_CLASS(j) sum += Q(i, j) * p[j];
            QP(i) = sum;
            objective += sum * p[i];
        }
        bool converged = true;
        EACH_CLASS(i) converged &= fabs(QP(i) - objective) < TOLERANCE / classes;
        if (converged)
            return;

        EACH_CLASS(i) {
            float change = (objective - QP(i)) / DIAGONAL(i), shrink = 1.0f / (1.0f + change);
            objective = (objective + change * (2.0f * QP(i) + change * DIAGONAL(i))) * shrink * shrink;
            p[i] += change;
            EACH_CLASS(j) {
                p[j] *= shrink;
                QP(j) = (QP(j) + change * Q(i, j)) * shrink;
            }
        }
    }
}
