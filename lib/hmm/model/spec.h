/* A choice of plugin, columns and options: one factor of the emission, for any number of states. */
#ifndef CD_HMM_SPEC_H
#define CD_HMM_SPEC_H

#include "chromdom/plugin.h"
#include "stream/header.h"

typedef struct {
    const cd_plugin *plugin;
    cd_plugin_setup setup;     /* with no states */
    cd_plugin_column *columns; /* the setup's; cd_data_describe() fills the figures */
    bool defaulted;            /* the text named no responses */
    double *libraries;         /* [CD_LIBRARY_LISTS][sample][response], as measured; or NULL */
} cd_spec;

/* The members of cd_plugin_libraries. A fit changes those before CD_LIBRARY_NOISE. */
enum { CD_LIBRARY_DEPTH, CD_LIBRARY_EFFICIENCY, CD_LIBRARY_NOISE, CD_LIBRARY_SPIKE_IN };
#define CD_LIBRARY_LISTS 4

static inline size_t cd_spec_library_count(const cd_spec *spec) {
    return spec->setup.samples * spec->setup.responses;
}

/* Whether the plugin's counts are those of tracks, in unknown units. */
static inline bool cd_plugin_counts_tracks(const cd_plugin *plugin) {
    return plugin->support == CD_SUPPORT_COUNT && plugin->suits & CD_BINS_TRACKS;
}

/* Whether the header need not have all of the responses: marks that it lacks are then missing. */
static inline bool cd_spec_may_lack(const cd_spec *spec, const cd_header *header) {
    return spec->plugin->use_libraries || (spec->plugin->support == CD_SUPPORT_BINARY &&
                                           !spec->setup.predictors && header->kind == CD_KIND_BINS);
}

/* From PLUGIN[:COLS[~COLS]][:KEY=VALUE]... The header gives the columns, samples and library sizes.
 * A predictor glob passes over the responses. */
cd_spec *cd_spec_parse(const char *text, const cd_header *header);

/* From lists that end with NULL, and are copied; `options` holds key, value, ... With a header the
 * columns must be numbers in it, but for some that it may lack. Without
 * one there is a single sample of unknown depth. */
cd_spec *cd_spec_new(const cd_plugin *plugin, char *const *responses, char *const *predictors,
                     char *const *options, const cd_header *header);

/* A copy with its columns' figures, in which these options are added or replace the spec's own. */
cd_spec *cd_spec_with_options(const cd_spec *spec, const char *const *options);

/* Takes the libraries from the header, if the plugin uses them and the header has a background and
 * has measured every sample. A new spec has done so. Call it again only before it is used. */
void cd_spec_read_libraries(cd_spec *spec, const cd_header *header);

/* Specs are shared by counting references, from any thread. */
cd_spec *cd_spec_ref(cd_spec *spec);
void cd_spec_unref(cd_spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_spec, cd_spec_unref)

#endif
