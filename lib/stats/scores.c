/* Average precision. The classes are ranked by their share of targets in one fold, and called in
 * that order in the other. With t_k targets in the k-th call, and T_k targets among the N_k that
 * have been called so far,
 *
 *     AP = sum_k t_k (T_k / N_k) / sum_k t_k.
 *
 * All of a class is called at once, and so are classes of equal share, so neither the order of the
 * bins nor the numbering of the classes counts. The sums run over both choices of the fold.
 *
 * R squared is 1 less the ratio of the squared errors of all held-out predictions to the squares
 * about the mean. The regression minimises |y - a - X b|^2 + RIDGE |b|^2. Shares add up to 1, and a
 * rare class may be absent from a fold, so with no penalty the predictions would depend on which
 * term is dropped, and one gene could spoil them all.
 *
 * In a table with the cells n_ij, the margins a_i and b_j, and the total n,
 *
 *     kappa = (n sum n_ii - sum a_i b_i) / (n^2 - sum a_i b_i),
 *     information = (sum n_ij log n_ij - sum a_i log a_i - sum b_j log b_j) / n + log n. */
#include "stats/scores.h"

#include <glib.h>
#include <math.h>

#include "base/order.h"
#include "chromdom/normal.h"

#define RIDGE 0.1 /* as if each predictor had a tenth of a case more, which it does not explain */

/* Sums the stretches of [stretch][size], but for the one left out; g_free it. */
static double *sum_stretches(const double *cells, size_t size, size_t stretches, size_t left_out) {
    double *sums = g_new0(double, size);
    for (size_t stretch = 0; stretch < stretches; stretch++)
        for (size_t i = 0; stretch != left_out && i < size; i++)
            sums[i] += cells[stretch * size + i];
    return sums;
}

/* Leaving out the stretch after the last gives the score of all. */
static double *score_without(cd_jackknifed *score, size_t left_out, size_t stretches) {
    return left_out == stretches ? &score->value : &score->without[left_out];
}

cd_jackknifed cd_score_ratio(const double *above, const double *below, size_t stretches) {
    cd_jackknifed score = {0};
    for (size_t out = 0; out <= stretches; out++) {
        g_autofree double *top = sum_stretches(above, 1, stretches, out);
        g_autofree double *bottom = sum_stretches(below, 1, stretches, out);
        *score_without(&score, out, stretches) = *top / *bottom;
    }
    return score;
}

/* --- Average precision --- */

typedef struct {
    double share;         /* in the fold that ranks */
    double size, targets; /* in the other */
} ranked_class;

/* The sum of the precisions at the targets of the fold that is held out. A class that the other
 * fold lacks has that fold's overall share. */
static double sum_precisions(const double *sizes, const double *targets, size_t classes,
                             size_t held_out) {
    size_t tested = held_out * classes, fitted = classes - tested;
    double all_sizes = 0, all_targets = 0;
    for (size_t k = fitted; k < fitted + classes; k++) {
        all_sizes += sizes[k];
        all_targets += targets[k];
    }
    g_autofree ranked_class *ranking = g_new(ranked_class, classes);
    for (size_t k = 0; k < classes; k++) {
        double share = sizes[fitted + k] > 0 ? targets[fitted + k] / sizes[fitted + k]
                                             : all_targets / fmax(all_sizes, 1);
        ranking[k] = (ranked_class){share, sizes[tested + k], targets[tested + k]};
    }
    qsort(ranking, classes, sizeof *ranking, cd_order_numbers);
    double called = 0, found = 0, tied = 0, sum = 0;
    for (size_t k = classes; k-- > 0;) {
        called += ranking[k].size;
        tied += ranking[k].targets;
        if (tied == 0 || (k > 0 && ranking[k - 1].share == ranking[k].share)) continue;
        found += tied;
        sum += tied * (found / called);
        tied = 0;
    }
    return sum;
}

cd_jackknifed cd_score_precision(const double *sizes, const double *targets, size_t classes,
                                 size_t stretches) {
    cd_jackknifed score = {0};
    for (size_t out = 0; out <= stretches; out++) {
        g_autofree double *size = sum_stretches(sizes, 2 * classes, stretches, out);
        g_autofree double *hits = sum_stretches(targets, 2 * classes, stretches, out);
        double all = 0;
        for (size_t k = 0; k < 2 * classes; k++) all += hits[k];
        *score_without(&score, out, stretches) =
            (sum_precisions(size, hits, classes, 0) + sum_precisions(size, hits, classes, 1)) / all;
    }
    return score;
}

/* --- R squared --- */

static double explained(double squared_errors, cd_pair_sums all) {
    double total = all.xx - all.x * all.x / all.count;
    return total > 1e-9 * all.xx ? 1 - fmax(squared_errors, 0) / total : NAN;
}

/* From [2 folds][class]. A class that the other fold lacks is predicted by that fold's mean. */
static double explained_by_means(const cd_pair_sums *sums, size_t classes) {
    cd_pair_sums folds[2] = {0};
    for (size_t k = 0; k < 2 * classes; k++)
        folds[k / classes] = cd_pair_sums_add(folds[k / classes], sums[k]);
    double errors = 0;
    for (size_t k = 0; k < 2 * classes; k++) {
        size_t other = (k + classes) % (2 * classes);
        const cd_pair_sums *fitted = sums[other].count > 0 ? &sums[other] : &folds[other / classes];
        if (fitted->count == 0) return NAN;
        double mean = fitted->x / fitted->count;
        errors += sums[k].xx - 2 * mean * sums[k].x + mean * mean * sums[k].count;
    }
    return explained(errors, cd_pair_sums_add(folds[0], folds[1]));
}

cd_jackknifed cd_score_class_means(const cd_pair_sums *sums, size_t classes, size_t stretches) {
    cd_jackknifed score = {0};
    size_t size = 2 * classes;
    for (size_t out = 0; out <= stretches; out++) {
        g_autofree cd_pair_sums *kept = g_new0(cd_pair_sums, size);
        for (size_t stretch = 0; stretch < stretches; stretch++)
            for (size_t k = 0; stretch != out && k < size; k++)
                kept[k] = cd_pair_sums_add(kept[k], sums[stretch * size + k]);
        *score_without(&score, out, stretches) = explained_by_means(kept, classes);
    }
    return score;
}

/* Adds `sign` times the case's z z' to the lower triangle of its fold's matrix, for z = (1, its
 * predictors, its response). Most shares are 0. */
static void add_products(const cd_scored_case *own, size_t predictors, double sign, double *folds) {
    size_t size = predictors + 2, count = 0, places[size];
    double values[size], *products = folds + own->fold * size * size;
    for (size_t j = 0; j < size; j++) {
        values[count] = j == 0 ? 1 : j <= predictors ? own->predictors[j - 1] : own->response;
        places[count] = j;
        count += values[count] != 0;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j <= i; j++)
            products[places[i] * size + places[j]] += sign * values[i] * values[j];
}

/* As cd_normal_solve(), but with no BLAS, whose serial build only the loader of plugins refuses. */
static void substitute(const double *factor, size_t size, double *values) {
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < i; j++) values[i] -= factor[i * size + j] * values[j];
        values[i] /= factor[i * size + i];
    }
    for (size_t i = size; i-- > 0;) {
        values[i] /= factor[i * size + i];
        for (size_t j = 0; j < i; j++) values[j] -= factor[i * size + j] * values[i];
    }
}

/* The squared errors in one fold, of the fit to the others. With v = (the coefficients, -1), they
 * are v' (sum z z') v. */
static double errors_in_fold(const double *folds, size_t size, size_t held_out) {
    const double *tested = folds + held_out * size * size;
    if (tested[0] == 0) return 0;
    g_autofree double *fitted = sum_stretches(folds, size * size, CD_REGRESSION_FOLDS, held_out);
    if (fitted[0] == 0) return NAN;
    size_t terms = size - 1;
    g_autofree double *factor = g_new(double, (terms * terms));
    for (size_t i = 0; i < terms; i++) {
        memcpy(factor + i * terms, fitted + i * size, terms * sizeof *factor);
        if (i > 0) factor[i * terms + i] += RIDGE;
    }
    double *v = fitted + terms * size, errors = 0;
    cd_normal_factor(factor, terms, 0);
    substitute(factor, terms, v);
    v[terms] = -1;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            errors += (i == j ? 1 : 2) * v[i] * v[j] * tested[i * size + j];
    return errors;
}

cd_jackknifed cd_score_regression(const cd_scored_case *cases, size_t count, size_t predictors,
                                  size_t stretches) {
    size_t size = predictors + 2, cells = CD_REGRESSION_FOLDS * size * size;
    g_autofree double *all = g_new0(double, cells);
    for (size_t i = 0; i < count; i++) add_products(&cases[i], predictors, 1, all);
    cd_jackknifed score = {0};
    for (size_t out = 0; out <= stretches; out++) {
        g_autofree double *folds = g_memdup2(all, cells * sizeof *all);
        cd_pair_sums responses = {0};
        for (const cd_scored_case *own = cases; own < cases + count; own++) {
            double y = own->response;
            if (own->stretch == out)
                add_products(own, predictors, -1, folds);
            else
                responses = cd_pair_sums_add(responses, (cd_pair_sums){1, y, .xx = y * y});
        }
        double errors = 0;
        for (size_t fold = 0; fold < CD_REGRESSION_FOLDS; fold++)
            errors += errors_in_fold(folds, size, fold);
        *score_without(&score, out, stretches) = explained(errors, responses);
    }
    return score;
}

/* --- Agreement --- */

static double times_log(double x) { return x > 0 ? x * log2(x) : 0; }

/* The cells are whole numbers, so a stretch can be taken off the total exactly. */
void cd_score_agreement(const double *tables, size_t classes, size_t stretches,
                        cd_jackknifed *kappa, cd_jackknifed *information) {
    size_t size = classes * classes;
    g_autofree double *all = sum_stretches(tables, size, stretches, stretches);
    for (size_t out = 0; out <= stretches; out++) {
        g_autofree double *rows = g_new0(double, classes), *columns = g_new0(double, classes);
        double total = 0, agreeing = 0, chance = 0, logs = 0;
        for (size_t i = 0; i < classes; i++) {
            for (size_t j = 0, at = i * classes; j < classes; j++, at++) {
                double cell = all[at] - (out < stretches ? tables[out * size + at] : 0);
                rows[i] += cell;
                columns[j] += cell;
                agreeing += i == j ? cell : 0;
                logs += times_log(cell);
            }
            total += rows[i];
        }
        for (size_t i = 0; i < classes; i++) {
            chance += rows[i] / total * (columns[i] / total);
            logs -= times_log(rows[i]) + times_log(columns[i]);
        }
        double bits = (logs + times_log(total)) / total;
        *score_without(kappa, out, stretches) = (agreeing / total - chance) / (1 - chance);
        *score_without(information, out, stretches) = bits < 1e-12 ? 0 : bits; /* rounding */
    }
}
