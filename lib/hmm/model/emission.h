/* A live instance of a plugin. The engine calls spec->plugin on `self` directly. */
#ifndef CD_HMM_EMISSION_H
#define CD_HMM_EMISSION_H

#include "hmm/model/spec.h"

typedef struct {
    cd_spec *spec;
    cd_plugin_setup setup; /* the spec's, with the states */
    cd_plugin_layout layout;
    size_t parameter_count;
    void *self;
    double *libraries;               /* its own copy of the spec's, which a fit changes; or NULL */
    char message[CD_PLUGIN_MESSAGE]; /* why the last call failed */
} cd_emission;

cd_emission *cd_emission_new(cd_spec *spec, size_t states); /* refreshed and ready */
void cd_emission_free(cd_emission *emission);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_emission, cd_emission_free)

/* NULL when the plugin has none of that name. */
const cd_plugin_parameter *cd_emission_parameter(const cd_emission *emission, const char *name);

/* How many values the parameter has, over all states. */
size_t cd_emission_length(const cd_emission *emission, const cd_plugin_parameter *parameter);

/* Writes the lengths of its axes, the state's included, and returns how many there are. */
size_t cd_emission_shape(const cd_emission *emission, const cd_plugin_parameter *parameter,
                         size_t *shape);

/* The length of its last axis, along which a simplex sums to 1. */
size_t cd_emission_row_length(const cd_emission *emission, const cd_plugin_parameter *parameter);

/* A new array of the plugin's means, as [state][response]. */
double *cd_emission_means(const cd_emission *emission);

/* 0 for a plugin that has no prior. */
static inline double cd_emission_log_prior(const cd_emission *emission) {
    const cd_plugin *plugin = emission->spec->plugin;
    return plugin->log_prior ? plugin->log_prior(emission->self) : 0;
}

/* Call after changing parameters: checks their domains, then lets the plugin refresh. On false the
 * reason is in its `message`, with no cd_fail(), since a caller may only be trying them. */
bool cd_emission_refresh(cd_emission *emission);

/* Writes the depths and efficiencies of the samples from `first` up to `end` into the header. */
void cd_emission_write_libraries(const cd_emission *emission, cd_header *header, size_t first,
                                 size_t end);

/* From and to the stored form. `header` may be NULL, as in cd_spec_new(). */
cd_emission *cd_emission_bind(const cd_stored_emission *stored, size_t states,
                              const cd_header *header);
bool cd_emission_store(const cd_emission *emission, cd_stored_emission *stored);

#endif
