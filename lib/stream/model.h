/* A model as a stream or a file holds it; see chromdom-model(5). Reading one needs no plugin, and
 * hmm/model/model.h makes it ready to compute with. States count from 0. */
#ifndef CD_STREAM_MODEL_H
#define CD_STREAM_MODEL_H

#include <stdint.h>
#include <stdio.h>

#include "stream/landmarks.h"

typedef enum { CD_UNSTATED, CD_NO, CD_YES } cd_answer;

/* What a model says beyond its density, under the names of its keys. A model that was written by
 * hand may lack any of it: a number is then NaN, a pointer NULL and a list empty. */
typedef struct {
    double log_likelihood, bic;
    double records, free_parameters, iterations;
    cd_answer converged, on_floor;
    cd_answer no_data; /* decode gives no state to bins that are organelles' or have no values */
    cd_array *occupancy, *trace, *starts;
    cd_arrays means, library_sizes; /* named after the responses */
    char **labels, **colors;        /* "" for a state that has none */
    cd_landmarks *landmarks;
    double bin_width;
    GPtrArray *fits; /* cd_notes for each number of states that was tried; never changed */
    double states;   /* only in those */
    double held_out; /* likewise; -INFINITY if the fit rules the held-out records out */
    double persistence, needed, agreement; /* likewise */
    /* Interned: how the fits were judged; and why that gave no number, with what to run. */
    const char *criterion, *none_found;
    char *unknown; /* private: the other keys, which are passed on */
} cd_notes;

/* Replicates support a fit whose agreement is at least this. */
#define CD_SUPPORTED 0.5

cd_notes *cd_notes_new(void);
cd_notes *cd_notes_copy(const cd_notes *notes);
void cd_notes_free(cd_notes *notes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_notes, cd_notes_free)

void cd_notes_set_landmarks(cd_notes *notes,
                            cd_landmarks *landmarks); /* a new reference; or NULL */

/* An entry of `labels` or `colors`; NULL when the state has none. */
const char *cd_text_of_state(char *const *texts, size_t state);

typedef struct {
    char *plugin;
    char **columns, **predictors; /* each list ends with NULL */
    char **options;               /* key, value, ..., NULL */
    cd_arrays parameters;         /* only the plugin knows which shapes are right */
} cd_stored_emission;

typedef struct {
    size_t states;
    cd_array *initial, *transition;
    double distance;
    bool mixture;
    size_t emission_count;
    cd_stored_emission *emissions;
    cd_notes *notes;
} cd_stored_model;

/* The caller fills in the chain and the emissions. After that, headers share the model by counting
 * references, and nobody changes it. Both functions pass over NULL. */
cd_stored_model *cd_stored_model_new(size_t states, size_t emission_count);
cd_stored_model *cd_stored_model_ref(cd_stored_model *model);
void cd_stored_model_unref(cd_stored_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_stored_model, cd_stored_model_unref)

/* Either model may be NULL, which equals only itself. */
bool cd_stored_model_equal(const cd_stored_model *first, const cd_stored_model *second);
bool cd_stored_model_same_emissions(const cd_stored_model *first, const cd_stored_model *second);

/* The file's text. Parsing checks all but the parameters, and names `source` in its messages. */
cd_stored_model *cd_stored_model_parse(const char *text, size_t size, const char *source);
void cd_stored_model_print(const cd_stored_model *model, FILE *file);

#endif
