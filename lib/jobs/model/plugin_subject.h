/* A plugin set up for `plugins --check`: three states, two samples of unequal depth, and simulated
 * records that suit its support. Predictors are whole numbers from 40 to 80 and counts are at most
 * 40, so that a predictor can also be a control or a number of trials. */
#ifndef CD_JOBS_PLUGIN_SUBJECT_H
#define CD_JOBS_PLUGIN_SUBJECT_H

#include "base/random.h"
#include "hmm/model/model.h"
#include "jobs/model/trial.h"

#define CD_SUBJECT_STATES 3

typedef struct {
    cd_header *header;
    cd_model *model;
    cd_emission *emission; /* the model's only one */
    cd_trial *records;     /* with soft weights, and some values missing */
    cd_random random;
} cd_subject;

/* `text` is PLUGIN[:KEY=VALUE]... Takes two responses if the plugin allows, and otherwise one. */
cd_subject *cd_subject_new(const char *text, bool with_predictors, uint64_t seed);
void cd_subject_free(cd_subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_subject, cd_subject_free)

/* Records with samples and predictors, whose responses are still 0. Record i has weight 1 in state
 * i % CD_SUBJECT_STATES. */
cd_trial *cd_subject_places(cd_subject *subject, size_t count);

#endif
