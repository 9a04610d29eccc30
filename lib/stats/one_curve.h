/* What one curved regression leaves unexplained. Only that is evidence for states of a regression:
 * a curve, or noise that grows with a predictor, would pass for states wherever neighbours have
 * similar predictors. */
#ifndef CD_STATS_ONE_CURVE_H
#define CD_STATS_ONE_CURVE_H

#include "stats/features.h"

typedef struct {
    cd_feature_set predictors; /* standardised; of many, their first principal components */
    cd_feature_set residuals;  /* of each response */
    /* private: */
    cd_feature_set scores, basis;
} cd_one_curve;

cd_one_curve cd_one_curve_fit(const cd_feature_set *responses, const cd_feature_set *predictors);
void cd_one_curve_clear(cd_one_curve *curve);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_one_curve, cd_one_curve_clear)

/* The terms of which such a curve is a weighted sum. The straight lines are among those sums. */
cd_feature_set cd_one_curve_terms(const cd_feature_set *predictors);

/* Adds features whose means tell a state's intercept, spread and maybe slopes, and which the
 * predictors alone do not foretell. A response that is `binary` has no spread of its own. */
void cd_one_curve_features(const cd_one_curve *curve, bool binary, bool slopes, size_t cells,
                           uint64_t seed, cd_feature_set *features);

/* The points are in groups that were made without the responses. Returns how many different
 * regressions those groups have, beside the curve that they share. */
size_t cd_one_curve_regressions(const cd_one_curve *curve, const uint16_t *labels, size_t groups);

#endif
