/* For contrasts d of the estimates with covariance V, Wald's statistic is d' V^-1 d. Divided by
 * their number it is referred to F, which for least squares is the F test of the nested fits.
 *
 * Thirty stretches give one variance well, but no V of many contrasts that could be inverted. So
 * the jackknife's test weighs them by the covariance W that independent records would give. Then
 * d' W^-1 d is a sum of chi-squares, each times an eigenvalue of B = W^-1 V. Divided by the trace
 * of B it is referred to F, whose degrees of freedom shrink as the eigenvalues spread (Rao and
 * Scott 1981, with the estimate of Huynh and Feldt 1976). For one contrast that is Student's t.
 *
 * A contrast whose records lie in a few stretches has few degrees of freedom, which follow from
 * the stretches' parts of its variance by Satterthwaite's rule. */
#include "stats/estimates.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>

#include "base/names.h"
#include "chromdom/normal.h"

#define DOMINANT 0.5   /* a stretch's part of a variance */
#define MOST_REACH 1e3 /* errors; Student's t with 1 degree of freedom needs 13 */
#define HALVINGS 50

cd_estimates *cd_estimates_new(size_t states, size_t terms, size_t stretches) {
    size_t size = states * terms;
    cd_estimates *estimates = g_new(cd_estimates, 1);
    *estimates = (cd_estimates){states,
                                terms,
                                g_new(double, size),
                                g_new(double, (size * size)),
                                g_new0(double, states),
                                stretches,
                                g_new0(double, (size * stretches)),
                                g_new0(double, (size * stretches))};
    for (size_t i = 0; i < size; i++) estimates->value[i] = NAN;
    for (size_t i = 0; i < size * size; i++) estimates->covariance[i] = i % (size + 1) ? 0 : NAN;
    return estimates;
}

void cd_estimates_free(cd_estimates *estimates) {
    if (!estimates) return;
    g_free(estimates->value);
    g_free(estimates->covariance);
    g_free(estimates->freedom);
    g_free(estimates->shifts);
    g_free(estimates->parts);
    g_free(estimates);
}

cd_estimates *cd_estimates_of_states(const cd_estimates *given, const size_t *state_of,
                                     size_t states) {
    size_t terms = given->terms, stretches = given->stretches;
    cd_estimates *copy = cd_estimates_new(states, terms, stretches);
    for (size_t to = 0; to < states * terms; to++) {
        size_t term = to % terms, from = state_of[to / terms] * terms + term;
        copy->value[to] = given->value[from];
        memcpy(copy->covariance + to * states * terms + to - term,
               given->covariance + from * given->states * terms + from - term,
               terms * sizeof(double));
        memcpy(copy->shifts + to * stretches, given->shifts + from * stretches,
               stretches * sizeof(double));
        memcpy(copy->parts + to * stretches, given->parts + from * stretches,
               stretches * sizeof(double));
    }
    return copy;
}

void cd_estimates_copy_errors(cd_estimates *to, const cd_estimates *from) {
    size_t size = from->states * from->terms;
    memcpy(to->covariance, from->covariance, size * size * sizeof(double));
    memcpy(to->shifts, from->shifts, size * from->stretches * sizeof(double));
    memcpy(to->parts, from->parts, size * from->stretches * sizeof(double));
}

void cd_estimates_put_state(cd_estimates *estimates, size_t state, const double *root,
                            double dispersion) {
    int terms = (int)estimates->terms;
    size_t size = estimates->states * estimates->terms;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, terms, terms, terms, dispersion, root,
                terms, root, terms, 0,
                estimates->covariance + state * estimates->terms * (size + 1), (int)size);
}

void cd_estimates_scale(cd_estimates *estimates, size_t state, double factor) {
    size_t size = estimates->states * estimates->terms;
    double root = sqrt(factor);
    for (size_t i = state * estimates->terms; i < (state + 1) * estimates->terms; i++)
        for (size_t j = 0; j < size; j++) {
            estimates->covariance[i * size + j] *= root;
            estimates->covariance[j * size + i] *= root;
        }
}

cd_f_test cd_f_test_of(double chi_square, double tested, double freedom) {
    if (!(tested > 0 && freedom > 0 && isfinite(chi_square)))
        return (cd_f_test){NAN, tested, tested, freedom, NAN};
    gsl_set_error_handler_off();
    double f = fmax(chi_square, 0) / tested;
    double p =
        isinf(freedom) ? gsl_cdf_chisq_Q(f * tested, tested) : gsl_cdf_fdist_Q(f, tested, freedom);
    return (cd_f_test){f, tested, tested, freedom, p};
}

/* One estimate less another, by their indices; `minus` may be CD_NONE. */
typedef struct {
    size_t plus, minus;
} contrast;

static double value_of(const cd_estimates *estimates, contrast a) {
    return estimates->value[a.plus] - (a.minus == CD_NONE ? 0 : estimates->value[a.minus]);
}

static double entry(const cd_estimates *estimates, size_t i, size_t j) {
    if (i == CD_NONE || j == CD_NONE) return 0;
    return estimates->covariance[i * estimates->states * estimates->terms + j];
}

static double covariance_of(const cd_estimates *estimates, contrast a, contrast b) {
    return entry(estimates, a.plus, b.plus) - entry(estimates, a.plus, b.minus) -
           entry(estimates, a.minus, b.plus) + entry(estimates, a.minus, b.minus);
}

/* Of an array by value and stretch: a's first entry plus `sign` times its second. */
static double in_stretch(const cd_estimates *estimates, const double *array, contrast a,
                         double sign, size_t stretch) {
    size_t count = estimates->stretches;
    return array[a.plus * count + stretch] +
           (a.minus == CD_NONE ? 0 : sign * array[a.minus * count + stretch]);
}

static double jackknife_covariance(const cd_estimates *estimates, contrast a, contrast b) {
    double count = (double)estimates->stretches, of_a = 0, of_b = 0, products = 0;
    for (size_t stretch = 0; stretch < estimates->stretches; stretch++) {
        double x = in_stretch(estimates, estimates->shifts, a, -1, stretch);
        double y = in_stretch(estimates, estimates->shifts, b, -1, stretch);
        of_a += x;
        of_b += y;
        products += x * y;
    }
    return count < 2 ? NAN : (products - of_a * of_b / count) * (count - 1) / count;
}

typedef struct {
    double variance, freedom;
} uncertainty;

/* A stretch that nearly settles a contrast by itself has no other to disagree with. The variance is
 * then at least that of independent records. */
static uncertainty jackknife_uncertainty(const cd_estimates *estimates, contrast a) {
    double sum = 0, squares = 0, largest = 0;
    for (size_t stretch = 0; stretch < estimates->stretches; stretch++) {
        double part = in_stretch(estimates, estimates->parts, a, 1, stretch);
        sum += part;
        squares += part * part;
        largest = fmax(largest, part);
    }
    double variance = jackknife_covariance(estimates, a, a), least = covariance_of(estimates, a, a);
    if (isnan(least) || (largest > DOMINANT * sum && !(variance >= least))) variance = least;
    return (uncertainty){variance, fmax(sum * sum / squares - 1, 1)};
}

static uncertainty uncertainty_of(const cd_estimates *estimates, contrast a) {
    if (estimates->stretches) return jackknife_uncertainty(estimates, a);
    double freedom = estimates->freedom[a.plus / estimates->terms];
    if (a.minus != CD_NONE) {
        double x = entry(estimates, a.plus, a.plus), y = entry(estimates, a.minus, a.minus);
        double other = estimates->freedom[a.minus / estimates->terms];
        freedom = (x + y) * (x + y) / (x * x / freedom + y * y / other);
    }
    return (uncertainty){covariance_of(estimates, a, a), freedom};
}

cd_estimate cd_estimates_get(const cd_estimates *estimates, size_t state, size_t other,
                             size_t term) {
    contrast wanted = {state * estimates->terms + term,
                       other == CD_NONE ? CD_NONE : other * estimates->terms + term};
    uncertainty own = uncertainty_of(estimates, wanted);
    double value = value_of(estimates, wanted), variance = isnan(value) ? NAN : own.variance;
    return (cd_estimate){value, sqrt(variance), own.freedom,
                         cd_f_test_of(value * value / variance, 1, own.freedom).p};
}

static double tail_of(double t, double freedom) {
    return isinf(freedom) ? gsl_cdf_ugaussian_Q(t) : gsl_cdf_tdist_Q(t, freedom);
}

/* Imbens and Manski (2004). The interval reaches c errors beyond both estimates. If they lie `gap`
 * errors apart, the truth at one of them is missed with the chance Q(c) + Q(c + gap). */
cd_inference cd_estimates_infer(cd_estimate first, cd_estimate second) {
    if (second.error == 0) second.error = first.error; /* it was set, and not estimated */
    if (isnan(first.p) || isnan(second.error)) return (cd_inference){NAN, NAN, NAN};
    double freedom = fmin(first.freedom, second.freedom), low = 0, high = MOST_REACH;
    double gap = fabs(first.value - second.value) / fmax(first.error, second.error);
    for (int halving = 0; halving < HALVINGS; halving++) {
        double c = (low + high) / 2;
        *(tail_of(c, freedom) + tail_of(c + gap, freedom) > 0.05 ? &low : &high) = c;
    }
    double a = first.value / first.error, b = second.value / second.error;
    double clear = fmax(fmin(a, b), fmin(-a, -b)); /* the c at which the interval meets 0 */
    return (cd_inference){
        fmin(first.value - high * first.error, second.value - high * second.error),
        fmax(first.value + high * first.error, second.value + high * second.error),
        fmin(tail_of(clear, freedom) + tail_of(clear + gap, freedom), 1)};
}

static bool is_known(const cd_estimates *estimates, size_t i) {
    return !isnan(estimates->value[i]) && entry(estimates, i, i) > 0 &&
           !(estimates->stretches && isnan(estimates->shifts[i * estimates->stretches]));
}

/* `factor` is W's, of that rank, and `statistic` is d' W^-1 d. */
static cd_f_test jackknife_test(const cd_estimates *estimates, const contrast *contrasts,
                                size_t count, const double *factor, double rank, double statistic) {
    g_autofree double *matrix = g_new(double, (count * count)), *column = g_new(double, count);
    double freedom = 0, trace = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        uncertainty own = jackknife_uncertainty(estimates, contrasts[i]);
        freedom += own.freedom / (double)count;
        for (size_t j = 0; j < count; j++)
            matrix[i * count + j] =
                i == j ? own.variance : jackknife_covariance(estimates, contrasts[i], contrasts[j]);
        cd_normal_half_solve(factor, count, count, false, matrix + i * count);
    }
    for (size_t j = 0; j < count; j++) {
        cblas_dcopy((int)count, matrix + j, (int)count, column, 1);
        cd_normal_half_solve(factor, count, count, false, column);
        trace += column[j];
        squares += cblas_ddot((int)count, column, 1, column, 1);
    }
    /* Chance alone spreads the eigenvalues, which this takes out. */
    double seen = trace * trace / squares, stretches = (double)estimates->stretches;
    double effective = (stretches * seen - 2) / fmax(stretches - 1 - seen, 0);
    effective = fmax(fmin(effective, rank), 1);
    double f = statistic == 0 ? 0 : statistic / trace; /* copies of one state have no error */
    cd_f_test test = cd_f_test_of(f * effective, effective, freedom * effective);
    test.tested = rank;
    return test;
}

static cd_f_test wald(const cd_estimates *estimates, const contrast *contrasts, size_t count,
                      double freedom) {
    if (count == 0) return cd_f_test_of(NAN, 0, freedom);
    g_autofree double *values = g_new(double, count);
    g_autofree double *factor = g_new(double, (count * count));
    for (size_t i = 0; i < count; i++) {
        values[i] = value_of(estimates, contrasts[i]);
        for (size_t j = 0; j <= i; j++)
            factor[i * count + j] = covariance_of(estimates, contrasts[i], contrasts[j]);
    }
    size_t rank = cd_normal_factor(factor, count, 0);
    cd_normal_half_solve(factor, count, count, false, values);
    double statistic = cblas_ddot((int)count, values, 1, values, 1);
    return estimates->stretches
               ? jackknife_test(estimates, contrasts, count, factor, (double)rank, statistic)
               : cd_f_test_of(statistic, (double)rank, freedom);
}

cd_f_test cd_estimates_test_zero(const cd_estimates *estimates, size_t state, const size_t *terms,
                                 size_t count) {
    g_autofree contrast *contrasts = g_new(contrast, count);
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = state * estimates->terms + terms[i];
        if (is_known(estimates, index)) contrasts[known++] = (contrast){index, CD_NONE};
    }
    return wald(estimates, contrasts, known, estimates->freedom[state]);
}

cd_f_test cd_estimates_test_equal(const cd_estimates *estimates, const size_t *terms,
                                  size_t count) {
    g_autofree contrast *contrasts = g_new(contrast, count * estimates->states);
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = CD_NONE;
        for (size_t state = 0; state < estimates->states; state++) {
            size_t index = state * estimates->terms + terms[i];
            if (!is_known(estimates, index)) continue;
            if (first == CD_NONE)
                first = index;
            else
                contrasts[known++] = (contrast){index, first};
        }
    }
    double freedom = 0;
    for (size_t state = 0; state < estimates->states; state++)
        freedom += fmax(estimates->freedom[state], 0);
    return wald(estimates, contrasts, known, freedom);
}
