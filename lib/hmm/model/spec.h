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
} cd_spec;

/* From PLUGIN[:COLS[~COLS]][:KEY=VALUE]... The header gives the columns, samples and library sizes.
 * A predictor glob passes over the responses. */
cd_spec *cd_spec_parse(const char *text, const cd_header *header);

/* From lists that end with NULL, and are copied; `options` holds key, value, ... With a header the
 * columns must be numbers in it. Without one there is a single sample of unknown depth. */
cd_spec *cd_spec_new(const cd_plugin *plugin, char *const *responses, char *const *predictors,
                     char *const *options, const cd_header *header);

/* Specs are shared by counting references, from any thread. */
cd_spec *cd_spec_ref(cd_spec *spec);
void cd_spec_unref(cd_spec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_spec, cd_spec_unref)

#endif
