/* With no blocks, the difference of two groups is the mean distance between their samples, less the
 * mean of the two groups' own mean distances. That is the energy distance. It is 0 on average when
 * the groups are alike, even if one is smaller or noisier, and 1 when they have nothing in common.
 *
 * With blocks it is built as follows. Regress the samples y on the blocks and the group. Let c'y be
 * the group's effect, and M the matrix that gives the residuals. Then
 *
 *     Q = c c' - M diag(a) M,   where a solves (M * M) a = c * c, element by element,
 *
 * has a zero diagonal, so y'Qy estimates the squared effect without bias, whatever each sample's
 * variance (Rao's MINQUE). Its rows sum to 0, so y'Qy / 2 is the sum over pairs of -Q[i][j] times
 * half their squared distance, and any other distance can take that one's place.
 *
 * A relabelling gives the units to the groups anew, inside their blocks. Only those are used under
 * which a true difference comes out as 0 or less. With r the correlation of the two labellings once
 * the blocks are regressed out, and f the residual degrees of freedom, that is r^2 <= 1 / (f + 1).
 * So real changes do not enter the null distribution, however many there are. */
#include "stats/contrast.h"

#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <math.h>
#include <string.h>

#include "base/names.h"
#include "base/random.h"

#define TINY 1e-7
#define RIDGE 1e-9 /* M * M may be singular */
#define TRIES 200  /* for each relabelling that is wanted, which exhausts a small study's */

typedef struct {
    const cd_contrast_layout *layout;
    size_t units, freedom;
    double *rest;  /* [unit][unit]: gives the residuals from the blocks alone */
    double *share; /* [unit]: one over its samples */
} block_fit;

/* Sets `residual`, and returns its sum of squares. */
static double regress_out(const block_fit *fit, const bool *members, double *residual) {
    double squares = 0;
    for (size_t i = 0; i < fit->units; i++) {
        residual[i] = 0;
        for (size_t j = 0; j < fit->units; j++)
            residual[i] += members[j] ? fit->rest[i * fit->units + j] : 0;
        squares += residual[i] * residual[i];
    }
    return squares;
}

static void project_out(double *matrix, size_t order, const double *residual, double squares) {
    for (size_t i = 0; i < order; i++)
        for (size_t j = 0; j < order; j++)
            matrix[i * order + j] -= residual[i] * residual[j] / squares;
}

/* Takes out the mean, and then each block, by Gram and Schmidt's method. */
static void fit_blocks(block_fit *fit) {
    size_t units = fit->units;
    g_autofree bool *members = g_new(bool, units);
    g_autofree double *residual = g_new(double, units);
    for (size_t i = 0; i < units * units; i++)
        fit->rest[i] = (i % (units + 1) == 0) - 1 / (double)units;
    fit->freedom = units - 1;
    for (size_t cell = 0; cell < fit->layout->factors * units; cell++) {
        const size_t *levels = fit->layout->levels + cell / units * units;
        for (size_t i = 0; i < units; i++) members[i] = levels[i] == cell % units;
        if (!memchr(members, true, units)) continue;
        double squares = regress_out(fit, members, residual);
        if (squares < TINY) continue;
        project_out(fit->rest, units, residual, squares);
        fit->freedom--;
    }
}

/* Subtracts M diag(a) M from q. Where no a solves the equations, the nearest does, and what is left
 * of the trace is taken out as if all variances were equal. */
static void remove_variance(size_t units, const double *m, const double *c, double *q) {
    g_autofree double *system = g_new(double, (units * units));
    g_autofree double *a = g_new(double, units);
    for (size_t i = 0; i < units * units; i++) system[i] = m[i] * m[i];
    double freedom = 0, trace = 0;
    for (size_t i = 0; i < units; i++) {
        system[i * units + i] += RIDGE;
        a[i] = c[i] * c[i];
        freedom += m[i * units + i];
    }
    gsl_matrix_view matrix = gsl_matrix_view_array(system, units, units);
    gsl_vector_view vector = gsl_vector_view_array(a, units);
    gsl_set_error_handler_off();
    gsl_linalg_cholesky_decomp1(&matrix.matrix);
    gsl_linalg_cholesky_svx(&matrix.matrix, &vector.vector);
    for (size_t i = 0; i < units; i++) {
        for (size_t k = 0; k < units; k++) {
            double factor = m[i * units + k] * a[k];
#pragma omp simd
            for (size_t j = 0; j < units; j++) q[i * units + j] -= factor * m[k * units + j];
        }
        trace += q[i * units + i];
    }
    for (size_t i = 0; i < units * units; i++) q[i] -= m[i] * trace / freedom;
}

static void add_labelling(cd_contrast *contrast, const block_fit *fit, const bool *second,
                          const double *residual, double squares) {
    size_t units = fit->units, samples = contrast->samples;
    g_autofree double *c = g_new(double, units);
    g_autofree double *q = g_new(double, (units * units));
    g_autofree double *m = g_memdup2(fit->rest, units * units * sizeof(double));
    for (size_t i = 0; i < units; i++) c[i] = residual[i] / squares;
    for (size_t i = 0; i < units * units; i++) q[i] = c[i / units] * c[i % units];
    project_out(m, units, residual, squares);
    if (fit->freedom > 1) remove_variance(units, m, c, q);

    const size_t *unit = fit->layout->unit;
    double *weight = contrast->weights + contrast->labellings * cd_contrast_pairs(samples);
    for (size_t i = 0; i < samples; i++) {
        contrast->second[contrast->labellings * samples + i] = second[unit[i]];
        if (contrast->labellings == 0) contrast->shares[i] = c[unit[i]] * fit->share[unit[i]];
        for (size_t j = 0; j < i; j++)
            *weight++ = unit[i] == unit[j] ? 0
                                           : -q[unit[i] * units + unit[j]] * fit->share[unit[i]] *
                                                 fit->share[unit[j]];
    }
    contrast->labellings++;
}

static size_t stratum_of(const cd_contrast_layout *layout, size_t unit) {
    return layout->factors ? layout->levels[unit] : 0;
}

/* Fisher and Yates' shuffle inside each stratum. */
static void shuffle(const cd_contrast_layout *layout, cd_random *random, bool *second) {
    g_autofree size_t *peers = g_new(size_t, layout->units);
    for (size_t i = 0; i < layout->units; i++) {
        size_t count = 0;
        for (size_t j = 0; j <= i; j++)
            if (stratum_of(layout, j) == stratum_of(layout, i)) peers[count++] = j;
        size_t other = peers[cd_random_below(random, count)];
        bool own = second[i];
        second[i] = second[other];
        second[other] = own;
    }
}

/* A labelling and its mirror image count as one. */
static bool is_new(cd_names *seen, const bool *second, size_t units) {
    g_autofree char *key = g_malloc0(units + 1);
    for (size_t i = 0; i < units; i++) key[i] = second[i] == second[0] ? 'a' : 'b';
    size_t known = cd_names_count(seen);
    return cd_names_add(seen, key) == known;
}

static void add_relabellings(cd_contrast *contrast, const block_fit *fit, const double *truth,
                             double true_squares, size_t wanted, uint64_t seed) {
    const cd_contrast_layout *layout = fit->layout;
    g_autoptr(cd_names) seen = cd_names_new();
    g_autofree bool *second = g_memdup2(layout->second, layout->units);
    g_autofree double *residual = g_new(double, layout->units);
    cd_random random = cd_random_stream(seed, 0);
    for (size_t i = 0; i < TRIES * wanted && contrast->labellings <= wanted; i++) {
        shuffle(layout, &random, second);
        if (!is_new(seen, second, layout->units)) continue;
        double squares = regress_out(fit, second, residual), product = 0;
        for (size_t u = 0; u < layout->units; u++) product += residual[u] * truth[u];
        if (squares > TINY &&
            product * product / (squares * true_squares) <= 1 / (double)fit->freedom + TINY)
            add_labelling(contrast, fit, second, residual, squares);
    }
}

cd_contrast *cd_contrast_new(const cd_contrast_layout *layout, size_t relabellings, uint64_t seed) {
    size_t units = layout->units, samples = layout->samples;
    g_autofree double *rest = g_new(double, (units * units));
    g_autofree double *share = g_new0(double, units);
    g_autofree double *truth = g_new(double, units);
    for (size_t i = 0; i < samples; i++) share[layout->unit[i]]++;
    for (size_t u = 0; u < units; u++) share[u] = 1 / share[u];
    block_fit fit = {layout, units, 0, rest, share};
    fit_blocks(&fit);
    double squares = regress_out(&fit, layout->second, truth);
    if (squares < TINY) return NULL;

    cd_contrast *contrast = g_new(cd_contrast, 1);
    *contrast =
        (cd_contrast){.samples = samples,
                      .second = g_new(bool, (relabellings + 1) * samples),
                      .weights = g_new(double, (relabellings + 1) * cd_contrast_pairs(samples)),
                      .shares = g_new(double, samples),
                      .stratum = g_new(size_t, samples)};
    for (size_t i = 0; i < samples; i++) {
        contrast->stratum[i] = stratum_of(layout, layout->unit[i]);
        contrast->strata = MAX(contrast->strata, contrast->stratum[i] + 1);
    }
    add_labelling(contrast, &fit, layout->second, truth, squares);
    if (fit.freedom > 1) add_relabellings(contrast, &fit, truth, squares, relabellings, seed);
    return contrast;
}

void cd_contrast_free(cd_contrast *contrast) {
    if (!contrast) return;
    g_free(contrast->second);
    g_free(contrast->weights);
    g_free(contrast->shares);
    g_free(contrast->stratum);
    g_free(contrast);
}
