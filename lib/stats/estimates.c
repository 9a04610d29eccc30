/* For contrasts d of the estimates with covariance V, Wald's statistic is d' V^-1 d. Divided by
 * their number it is referred to F, which for least squares is the F test of the nested fits. */
#include "stats/estimates.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>

#include "base/names.h"
#include "chromdom/normal.h"

cd_estimates *cd_estimates_new(size_t states, size_t terms) {
    size_t size = states * terms;
    cd_estimates *estimates = g_new(cd_estimates, 1);
    *estimates = (cd_estimates){states, terms, g_new(double, size), g_new(double, (size * size)),
                                g_new0(double, states)};
    for (size_t i = 0; i < size; i++) estimates->value[i] = NAN;
    for (size_t i = 0; i < size * size; i++) estimates->covariance[i] = i % (size + 1) ? 0 : NAN;
    return estimates;
}

void cd_estimates_free(cd_estimates *estimates) {
    if (!estimates) return;
    g_free(estimates->value);
    g_free(estimates->covariance);
    g_free(estimates->freedom);
    g_free(estimates);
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
        return (cd_f_test){NAN, tested, freedom, NAN};
    gsl_set_error_handler_off();
    double f = fmax(chi_square, 0) / tested;
    double p =
        isinf(freedom) ? gsl_cdf_chisq_Q(f * tested, tested) : gsl_cdf_fdist_Q(f, tested, freedom);
    return (cd_f_test){f, tested, freedom, p};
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

cd_estimate cd_estimates_get(const cd_estimates *estimates, size_t state, size_t other,
                             size_t term) {
    contrast wanted = {state * estimates->terms + term, CD_NONE};
    double freedom = estimates->freedom[state];
    if (other != CD_NONE) {
        wanted.minus = other * estimates->terms + term;
        double a = entry(estimates, wanted.plus, wanted.plus);
        double b = entry(estimates, wanted.minus, wanted.minus);
        freedom = (a + b) * (a + b) / (a * a / freedom + b * b / estimates->freedom[other]);
    }
    double value = value_of(estimates, wanted);
    double variance = isnan(value) ? NAN : covariance_of(estimates, wanted, wanted);
    return (cd_estimate){value, sqrt(variance), freedom,
                         cd_f_test_of(value * value / variance, 1, freedom).p};
}

double cd_estimate_margin(cd_estimate estimate) {
    if (isnan(estimate.p)) return NAN;
    return estimate.error * (isinf(estimate.freedom) ? gsl_cdf_ugaussian_Qinv(0.025)
                                                     : gsl_cdf_tdist_Qinv(0.025, estimate.freedom));
}

static bool is_known(const cd_estimates *estimates, size_t i) {
    return !isnan(estimates->value[i]) && entry(estimates, i, i) > 0;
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
    return cd_f_test_of(cblas_ddot((int)count, values, 1, values, 1), (double)rank, freedom);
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
