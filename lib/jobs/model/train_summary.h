/* What train tells its user about a fit. */
#ifndef CD_JOBS_TRAIN_SUMMARY_H
#define CD_JOBS_TRAIN_SUMMARY_H

#include "hmm/fit/fit.h"

void cd_train_summary(const cd_model *model, const cd_fit_settings *settings);

#endif
