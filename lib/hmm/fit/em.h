/* EM from one start: Baum-Welch, accelerated by SQUAREM. It can be paused and resumed. */
#ifndef CD_HMM_EM_H
#define CD_HMM_EM_H

#include "hmm/fit/fit.h"
#include "hmm/fit/problem.h"

typedef struct {
    const cd_problem *problem;
    cd_model *model;
    cd_expectation *sums; /* of exactly that model, once EM has run */
    GArray *trace;        /* its log-likelihood before the first iteration, and after each */
    size_t iterations;
    bool converged, on_floor;
    double longest_step; /* private */
} cd_em;

cd_em *cd_em_new(const cd_problem *problem, cd_model *model); /* takes the model */
void cd_em_free(cd_em *em);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_em, cd_em_free)

/* Goes on until it converges or has made `iterations` in all. */
bool cd_em_run(cd_em *em, size_t iterations, const cd_fit_settings *settings);

/* A fit that rests on a floor loses to any that does not. */
bool cd_em_is_better(const cd_em *em, const cd_em *other);

#endif
