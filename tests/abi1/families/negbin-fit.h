/* The fit of one mark in one state, from its histograms. With m = mean * exposure, r = 1 /
 * dispersion and t = ln(1 + m / r), the expected log-likelihood is, but for a constant,
 *
 *     sum over counts of R(x; r) + x ln(mean)
 *       + sum over exposures of zeros * ln(z + (1 - z) exp(-r t)) + others * (ln(1 - z) - r t) -
 * reads * t.
 *
 * It is climbed over ln((1 - z) mean), ln(dispersion) and logit z; the first is nearly orthogonal
 * to the others, and the average count is a good guess at it. */
#ifndef PLUGINS_NEGBIN_FIT_H
#define PLUGINS_NEGBIN_FIT_H

#include "chromdom/climb.h"
#include "chromdom/histogram.h"
#include "negbin-exposure.h"

#define MOST_EXPOSURES (MOST_CLASSES + 896) /* a histogram has fewer slots than the latter */

/* At an exposure: the weight of zeros, that of other counts, and the weighted sum of the counts. */
enum { ZEROS, OTHERS, READS, EXPOSURE_SUMS };

typedef struct {
    double mean, dispersion, inflation;
} negbin_cell;

typedef struct {
    bool inflated;
    cd_tally counts;
    size_t exposure_count;
    double exposure[MOST_EXPOSURES], sums[EXPOSURE_SUMS][MOST_EXPOSURES];
    double last_size, last_rising; /* most steps leave r alone */
} negbin_fit;

static void add_exposure(negbin_fit *fit, double exposure, const double *sums, size_t stride) {
    if (sums[ZEROS * stride] == 0 && sums[OTHERS * stride] == 0) return;
    for (size_t i = 0; i < EXPOSURE_SUMS; i++) fit->sums[i][fit->exposure_count] = sums[i * stride];
    fit->exposure[fit->exposure_count++] = exposure;
}

/* ln f(0), from what it would be with no inflation. */
CD_INLINE cd_vector inflate_zero(cd_vector plain, cd_vector inflation) {
    cd_vector chance = cd_vector_exp(cd_vector_max(plain, cd_vector_of(-700)));
    return cd_vector_select(inflation > 0, cd_vector_log(inflation + (1 - inflation) * chance),
                            plain);
}

static negbin_cell cell_at(const negbin_fit *fit, const double *point) {
    double inflation = fit->inflated ? cd_expit(point[2]) : 0;
    return (negbin_cell){exp(point[0]) / (1 - inflation), exp(point[1]), inflation};
}

static double expected_likelihood(void *context, const double *point) {
    negbin_fit *fit = context;
    negbin_cell cell = cell_at(fit, point);
    double size = 1 / cell.dispersion, log_kept = log1p(-cell.inflation);
    if (size != fit->last_size) fit->last_rising = cd_tally_rising(&fit->counts, size);
    fit->last_size = size;
    cd_vector sum = {0};
    for (size_t i = 0; i < fit->exposure_count; i += CD_LANES) {
        cd_vector t = cd_vector_log1p(cd_vector_load(fit->exposure + i) * (cell.mean / size));
        cd_vector zero = -size * t;
        if (fit->inflated) zero = inflate_zero(zero, cd_vector_of(cell.inflation));
        sum += cd_vector_load(fit->sums[ZEROS] + i) * zero +
               cd_vector_load(fit->sums[OTHERS] + i) * (log_kept - size * t) -
               cd_vector_load(fit->sums[READS] + i) * t;
    }
    return (fit->last_rising + fit->counts.sum * log(cell.mean) + cd_vector_sum(sum)) /
           fit->counts.weight;
}

/* A state that is Poisson, or all zeros, ends near a bound and is none the worse for it: the
 * likelihood of counts is bounded. */
static negbin_cell fit_cell(negbin_fit *fit, negbin_cell old) {
    double exposed = 0;
    for (size_t i = 0; i < fit->exposure_count; i++)
        exposed += fit->exposure[i] * (fit->sums[ZEROS][i] + fit->sums[OTHERS][i]);
    cd_climb climb = {.function = expected_likelihood,
                      .context = fit,
                      .axes = fit->inflated ? 3 : 2,
                      .low = {log(CD_FAMILY_RARE), log(1e-8), -20},
                      .high = {log(1e18), log(1e4), 20}};
    double point[] = {log(old.mean * (1 - old.inflation)), log(old.dispersion),
                      cd_logit(old.inflation)};
    cd_climb_start(&climb, point);
    point[0] = log(fit->counts.sum / exposed);
    cd_climb_try(&climb, point);
    cd_climb_run(&climb);
    return cell_at(fit, climb.point);
}

#endif
