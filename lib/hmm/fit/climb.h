/* One start's way up the likelihood: Baum-Welch, with safeguarded leaps. It can be paused. */
#ifndef CD_HMM_CLIMB_H
#define CD_HMM_CLIMB_H

#include "hmm/fit/fit.h"
#include "hmm/fit/problem.h"

typedef struct {
    const cd_problem *problem;
    cd_model *model;
    cd_expectation *sums; /* of exactly that model, once the climb has run */
    GArray *trace;        /* its log-likelihood before the first iteration, and after each */
    size_t iterations;
    bool converged, on_floor;
    double longest_step; /* private */
} cd_climb;

cd_climb *cd_climb_new(const cd_problem *problem, cd_model *model); /* takes the model */
void cd_climb_free(cd_climb *climb);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_climb, cd_climb_free)

/* Goes on until it converges or has made `iterations` in all. */
bool cd_climb_run(cd_climb *climb, size_t iterations, const cd_fit_settings *settings);

/* A fit that rests on a floor loses to any that does not. */
bool cd_climb_is_better(const cd_climb *climb, const cd_climb *other);

#endif
