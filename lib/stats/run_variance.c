/* With d = x - pivot, the variance is (sum d^2 - (sum d)^2 / n) / (n - 1). The pivot is the run's
 * own first value, so little cancels and a constant run gives exactly 0. Running totals over the
 * whole column would be quicker still, but one outlier would blur every run after it.
 *
 * The sums of each piece of PIECE values are kept. Moving a piece's pivot by h adds n h to sum d,
 * and 2 h sum d + n h^2 to sum d^2. */
#include "stats/run_variance.h"

#include <math.h>

#define PIECE 32

typedef struct {
    double count, pivot, sum, squares;
} pivoted_sums;

struct cd_run_variance {
    const double *values;
    pivoted_sums *pieces;
};

static inline void add_values(pivoted_sums *total, const double *values, size_t first, size_t end) {
    for (size_t i = first; i < end; i++) {
        if (!isfinite(values[i])) continue;
        if (total->count++ == 0) total->pivot = values[i];
        double gap = values[i] - total->pivot;
        total->sum += gap;
        total->squares += gap * gap;
    }
}

static inline void add_piece(pivoted_sums *total, const pivoted_sums *piece) {
    if (piece->count == 0) return;
    if (total->count == 0) total->pivot = piece->pivot;
    double shift = piece->pivot - total->pivot;
    total->count += piece->count;
    total->sum += piece->sum + piece->count * shift;
    total->squares += piece->squares + shift * (2 * piece->sum + piece->count * shift);
}

cd_run_variance *cd_run_variance_new(const double *values, size_t count) {
    cd_run_variance *index = g_new(cd_run_variance, 1);
    *index = (cd_run_variance){values, g_new0(pivoted_sums, count / PIECE)};
    for (size_t piece = 0; piece < count / PIECE; piece++)
        add_values(&index->pieces[piece], values, piece * PIECE, (piece + 1) * PIECE);
    return index;
}

void cd_run_variance_free(cd_run_variance *index) {
    if (index) g_free(index->pieces);
    g_free(index);
}

double cd_run_variance_at(const cd_run_variance *index, size_t first, size_t count) {
    size_t end = first + count, at = MIN(end, (first + PIECE - 1) / PIECE * PIECE);
    pivoted_sums total = {0};
    add_values(&total, index->values, first, at);
    for (; at + PIECE <= end; at += PIECE) add_piece(&total, &index->pieces[at / PIECE]);
    add_values(&total, index->values, at, end);
    if (total.count < 2) return NAN;
    return (total.squares - total.sum * total.sum / total.count) / (total.count - 1);
}
