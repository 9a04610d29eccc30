/* The search for the best optimum. */
#ifndef CD_HMM_SEARCH_H
#define CD_HMM_SEARCH_H

#include "hmm/fit/em.h"

/* The best of the starts that the settings ask for, run to its end. With settings->restarts, each
 * start's final log-likelihood is appended to `outcomes`, unless that is NULL. */
cd_em *cd_search_starts(const cd_problem *problem, const cd_fit_settings *settings,
                        GArray *outcomes);

#endif
