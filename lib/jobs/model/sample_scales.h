/* The size factor of each mark of each sample in a survey, or the reason why it cannot be told. */
#ifndef CD_JOBS_SAMPLE_SCALES_H
#define CD_JOBS_SAMPLE_SCALES_H

#include "jobs/model/survey.h"

typedef enum {
    CD_VERDICT_SURE,
    CD_VERDICT_UNMEASURED, /* there are too few records; nothing says that the scale is not 1 */
    /* The others are doubts: */
    CD_VERDICT_CONTRAST, /* the background and the enriched records have quite different ratios */
    CD_VERDICT_STAYS,    /* many records have kept their amounts */
    CD_VERDICT_RIVAL,    /* it may have more of one state instead */
    CD_VERDICT_PART,     /* it is a small part of a sample */
    CD_VERDICT_DOUBTFUL  /* the values may be no amounts */
} cd_scale_verdict;

typedef struct {
    cd_scale_verdict verdict;
    double factor;    /* under a doubt, if all of the difference is depth */
    double error;     /* of its logarithm */
    double low, high; /* the factors of the background and of the enriched records alone */
} cd_sample_scale;

/* The factors that the header tells: those of a training sample whose libraries these are, and
 * those of spike-ins. `scales` is [sample][mark], and gets NaN elsewhere. True if it has none. */
bool cd_sample_scales_recall(const cd_survey *survey, cd_sample_scale *scales);

/* The rest, once the survey has run. */
void cd_sample_scales_measure(const cd_survey *survey, cd_sample_scale *scales);

/* Whether a difference of logarithms is more than chance, or rounding. */
bool cd_scales_differ(double difference, double error);

#endif
