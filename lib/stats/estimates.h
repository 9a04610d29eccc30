/* The coefficients of one regression in several states, with their joint covariance, and Wald's
 * tests on them. A NaN estimate or variance gives NaN, or drops out of a test of several terms. */
#ifndef CD_STATS_ESTIMATES_H
#define CD_STATS_ESTIMATES_H

#include <glib.h>

typedef struct {
    size_t states, terms;
    double *value;      /* [state][term] */
    double *covariance; /* [state][term][state][term] */
    double *freedom;    /* [state]: residual degrees of freedom; infinite for a known dispersion */
    /* With stretches, the errors are the jackknife's. The covariance is then the one for known
     * states and independent records, and only weighs the terms of a joint test. */
    size_t stretches;
    double *shifts; /* [state][term][stretch]: of the value, when that stretch is left out */
    double *parts;  /* likewise: what the stretch's records add to the variance in `covariance` */
} cd_estimates;

/* Values and variances start as NaN, and all else as 0. */
cd_estimates *cd_estimates_new(size_t states, size_t terms, size_t stretches);
void cd_estimates_free(cd_estimates *estimates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_estimates, cd_estimates_free)

/* A copy, with stretches, in which each of `states` states is the given one state_of[state]. */
cd_estimates *cd_estimates_of_states(const cd_estimates *given, const size_t *state_of,
                                     size_t states);

/* Between estimates of one shape; the values stay. */
void cd_estimates_copy_errors(cd_estimates *to, const cd_estimates *from);

/* Sets one state's covariance to dispersion * root root', where `root` is [term][term]. */
void cd_estimates_put_state(cd_estimates *estimates, size_t state, const double *root,
                            double dispersion);

/* Multiplies the variances of one state, and keeps the correlations. */
void cd_estimates_scale(cd_estimates *estimates, size_t state, double factor);

typedef struct {
    double value, error, freedom;
    double p; /* two-sided, against 0 */
} cd_estimate;

/* A term in `state`. Unless `other` is CD_NONE, it is less the term in that state, and has
 * Satterthwaite's degrees of freedom. */
cd_estimate cd_estimates_get(const cd_estimates *estimates, size_t state, size_t other,
                             size_t term);

typedef struct {
    double lower, upper, p; /* the 95% interval, and the test of 0 that goes with it */
} cd_inference;

/* For two estimates of one thing, of which either may be biased. An estimate that stands alone is
 * given twice. */
cd_inference cd_estimates_infer(cd_estimate first, cd_estimate second);

/* f is referred to F with `effective` and `freedom` degrees of freedom. The first is the number of
 * contrasts `tested`, unless a few combinations of them hold most of the error. */
typedef struct {
    double f, tested, effective, freedom, p;
} cd_f_test;

cd_f_test cd_f_test_of(double chi_square, double tested, double freedom);

/* That the listed terms are 0 in a state, and that they are the same in all states. */
cd_f_test cd_estimates_test_zero(const cd_estimates *estimates, size_t state, const size_t *terms,
                                 size_t count);
cd_f_test cd_estimates_test_equal(const cd_estimates *estimates, const size_t *terms, size_t count);

#endif
