/* A hidden Markov model to compute with. States count from 0 here. */
#ifndef CD_HMM_MODEL_H
#define CD_HMM_MODEL_H

#include "hmm/model/emission.h"

/* Over a gap of d bases the transition matrix is (1 - w) I + w P, where w = 1 - exp(-d / distance).
 * A distance of 0 means w = 1, the ordinary chain. In a mixture every record starts afresh from
 * `initial`, and each row of P equals it. */
typedef struct {
    size_t states;
    double *initial;
    double *transition; /* P, as [from][to] */
    double distance;
    bool mixture;
    size_t emission_count;
    cd_emission **emissions; /* their densities multiply */
    cd_notes *notes;
} cd_model;

/* Uniform chain; the emissions as their plugins create them. */
cd_model *cd_model_new(cd_spec *const *specs, size_t spec_count, size_t states);
cd_model *cd_model_copy(const cd_model *model);
void cd_model_free(cd_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_model, cd_model_free)

/* Copies the chain and the emission parameters between models of one shape, and refreshes. */
bool cd_model_assign(cd_model *model, const cd_model *source);

/* New state i is old state order[i]. Leaves the notes alone. */
bool cd_model_reorder(cd_model *model, const size_t *order);

size_t cd_model_emission_parameters(const cd_model *model); /* free ones */
size_t cd_model_free_parameters(const cd_model *model);     /* with the chain's, not the distance */

/* With a header, the model's columns and "bin_width" must fit it, and it gives the samples and
 * their library sizes. Without one there is a single sample of unknown depth. */
cd_model *cd_model_bind(const cd_stored_model *stored, const cd_header *header);
cd_stored_model *cd_model_store(const cd_model *model); /* fails on a value that is not finite */

#endif
