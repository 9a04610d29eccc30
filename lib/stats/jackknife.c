/* The block jackknife (Kuensch 1989). Neighbours share their state and their values, so n records
 * hold far less than n records' worth of evidence; but long stretches of the genome are nearly
 * independent. With B stretches, and d_b the difference when stretch b is left out,
 *
 *     variance = (B - 1) / B * sum_b (d_b - mean d_b)^2.
 *
 * The ratio of the difference to its error is referred to Student's t. A set that lies in a few
 * stretches gives only a few looks at the variance, so the degrees of freedom are Satterthwaite's,
 *
 *     (sum_b v_b)^2 / sum_b v_b^2 - 1,    v_b = a_b^2 + c_b^2,
 *
 * where a_b and c_b are the shares of the two sets in stretch b. Correlations are tested on the
 * scale of Fisher's z. */
#include "stats/jackknife.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

#define MOST_LOG_FACTOR 30 /* keeps a hopeless interval finite */

typedef double statistic(const cd_pair_sums *sums);

size_t cd_jackknife_stretches(size_t records) {
    return (size_t)fmin(fmax(cbrt((double)records), 4), CD_MAX_STRETCHES);
}

/* Leaving out by adding the others, since subtraction would leave rounding error behind. */
static cd_pair_sums sum_without(cd_jackknife_set set, size_t stretches, size_t left_out) {
    cd_pair_sums all = {0};
    for (size_t i = 0; i < stretches; i++)
        if (i != left_out) all = cd_pair_sums_add(all, set.stretches[i]);
    return all;
}

cd_pair_sums cd_jackknife_total(cd_jackknife_set set, size_t stretches) {
    return sum_without(set, stretches, stretches);
}

static double mean_of(const cd_pair_sums *sums) { return sums->x / sums->count; }

double cd_pair_sums_correlation(const cd_pair_sums *sums) {
    double xx = sums->xx - sums->x * sums->x / sums->count;
    double yy = sums->yy - sums->y * sums->y / sums->count;
    if (!(xx > 1e-12 * sums->xx && yy > 1e-12 * sums->yy)) return NAN;
    double correlation = (sums->xy - sums->x * sums->y / sums->count) / sqrt(xx) / sqrt(yy);
    return fmax(-1, fmin(1, correlation));
}

static double fisher_z(const cd_pair_sums *sums) { return atanh(cd_pair_sums_correlation(sums)); }

static double jackknife_error(statistic *of, cd_jackknife_set first, cd_jackknife_set second,
                              size_t stretches) {
    double differences[CD_MAX_STRETCHES], mean = 0, squares = 0, count = (double)stretches;
    for (size_t i = 0; i < stretches; i++) {
        cd_pair_sums a = sum_without(first, stretches, i), b = sum_without(second, stretches, i);
        differences[i] = of(&a) - of(&b);
        mean += differences[i] / count;
    }
    for (size_t i = 0; i < stretches; i++) squares += pow(differences[i] - mean, 2);
    return sqrt(squares * (count - 1) / count);
}

static double degrees_of_freedom(cd_jackknife_set first, cd_jackknife_set second,
                                 size_t stretches) {
    double first_count = cd_jackknife_total(first, stretches).count;
    double second_count = cd_jackknife_total(second, stretches).count;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < stretches; i++) {
        double weight = pow(first.stretches[i].count / first_count, 2) +
                        pow(second.stretches[i].count / second_count, 2);
        sum += weight;
        squares += weight * weight;
    }
    return fmax(sum * sum / squares - 1, 1);
}

static double two_sided(double difference, double error, double freedom) {
    double ratio = fabs(difference / error);
    return isfinite(ratio) && freedom > 0 ? 2 * gsl_cdf_tdist_Q(ratio, freedom) : NAN;
}

static double variance_of_mean(const cd_pair_sums *sums) {
    return (sums->xx - sums->x * mean_of(sums)) / (sums->count - 1) / sums->count;
}

cd_jackknife_contrast cd_jackknife_means(cd_jackknife_set first, cd_jackknife_set second,
                                         size_t stretches) {
    cd_pair_sums a = cd_jackknife_total(first, stretches);
    cd_pair_sums b = cd_jackknife_total(second, stretches);
    double difference = first.origin - second.origin + mean_of(&a) - mean_of(&b);
    double error = jackknife_error(mean_of, first, second, stretches);
    double of_a = variance_of_mean(&a), of_b = variance_of_mean(&b);
    double welch =
        pow(of_a + of_b, 2) / (of_a * of_a / (a.count - 1) + of_b * of_b / (b.count - 1));
    return (cd_jackknife_contrast){
        difference, error,
        two_sided(difference, error, degrees_of_freedom(first, second, stretches)),
        two_sided(difference, sqrt(of_a + of_b), welch)};
}

cd_jackknife_contrast cd_jackknife_correlations(cd_jackknife_set first, cd_jackknife_set second,
                                                size_t stretches) {
    cd_pair_sums a = cd_jackknife_total(first, stretches);
    cd_pair_sums b = cd_jackknife_total(second, stretches);
    cd_jackknife_contrast contrast = {
        cd_pair_sums_correlation(&a) - cd_pair_sums_correlation(&b),
        jackknife_error(cd_pair_sums_correlation, first, second, stretches), NAN, NAN};
    double on_z = fisher_z(&a) - fisher_z(&b);
    if (a.count <= 3 || b.count <= 3 || !isfinite(on_z)) return contrast;
    contrast.p = two_sided(on_z, jackknife_error(fisher_z, first, second, stretches),
                           degrees_of_freedom(first, second, stretches));
    contrast.p_independent =
        2 * gsl_cdf_ugaussian_Q(fabs(on_z) / sqrt(1 / (a.count - 3) + 1 / (b.count - 3)));
    return contrast;
}

/* The error is carried to the scale log((x - least) / (most - x)), without the terms of infinite
 * limits. An interval then reaches further on the side that has more room, as the errors of shares
 * and rates do. */
cd_bounds cd_jackknife_interval(const cd_jackknifed *estimate, size_t stretches,
                                cd_bounds possible) {
    double value = estimate->value, count = (double)stretches, mean = 0, squares = 0, fourths = 0;
    for (size_t i = 0; i < stretches; i++) mean += (estimate->without[i] - value) / count;
    for (size_t i = 0; i < stretches; i++) {
        squares += pow(estimate->without[i] - value - mean, 2);
        fourths += pow(estimate->without[i] - value - mean, 4);
    }
    if (stretches < 2 || !isfinite(squares)) return (cd_bounds){NAN, NAN};
    if (fourths == 0) return (cd_bounds){value, value};
    /* Satterthwaite's degrees of freedom, which are fewer when a few stretches hold the variance.
     */
    double kurtosis = fmax(count * fourths / (squares * squares) - 3, 0);
    double freedom = 2 / (2 / (count - 1) + kurtosis / count);
    double reach = gsl_cdf_tdist_Pinv(0.975, freedom) * sqrt(squares * (count - 1) / count);
    double below = value - possible.low, above = possible.high - value;
    if (below <= 0 || above <= 0 || (isinf(below) && isinf(above)))
        return (cd_bounds){fmax(value - reach, possible.low), fmin(value + reach, possible.high)};
    double factor = exp(fmin(reach / below + reach / above, MOST_LOG_FACTOR));
    if (isinf(above))
        return (cd_bounds){possible.low + below / factor, possible.low + below * factor};
    if (isinf(below))
        return (cd_bounds){possible.high - above * factor, possible.high - above / factor};
    return (cd_bounds){possible.low + (below + above) * below / (below + above * factor),
                       possible.low + (below + above) * below / (below + above / factor)};
}
