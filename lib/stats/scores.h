/* How good a labelling of the genome is, from sums by class.
 *
 * The sums come for each of some stretches of the genome, and each score is worked out again
 * without each stretch, fit and all, for cd_jackknife_interval(). Where something is fitted the
 * data are also dealt into folds, and each fold is predicted by a fit to the others. */
#ifndef CD_STATS_SCORES_H
#define CD_STATS_SCORES_H

#include <stdint.h>

#include "stats/jackknife.h"

/* The ratio of the sums of two numbers that each stretch has. */
cd_jackknifed cd_score_ratio(const double *above, const double *below, size_t stretches);

/* From the sizes of the classes and of the targets in them, each as [stretch][2 folds][class]. */
cd_jackknifed cd_score_precision(const double *sizes, const double *targets, size_t classes,
                                 size_t stretches);

/* R squared of values that are predicted by the mean of their class. It uses the count, x and xx of
 * `sums`, which are [stretch][2 folds][class]. */
cd_jackknifed cd_score_class_means(const cd_pair_sums *sums, size_t classes, size_t stretches);

/* Cohen's kappa and the mutual information in bits, from [stretch][first's class][second's]. */
void cd_score_agreement(const double *tables, size_t classes, size_t stretches,
                        cd_jackknifed *kappa, cd_jackknifed *information);

#define CD_REGRESSION_FOLDS 5

typedef struct {
    double response;
    const double *predictors; /* shares, from 0 to 1 */
    uint32_t stretch, fold;
} cd_scored_case;

/* R squared of a linear regression. */
cd_jackknifed cd_score_regression(const cd_scored_case *cases, size_t count, size_t predictors,
                                  size_t stretches);

#endif
