/* What the host knows of an emission's family: the traits that its plugin declares, or else those
 * that its behaviour shows. No name of a plugin, an option or a parameter means anything here. */
#ifndef CD_JOBS_PLUGIN_TRAITS_H
#define CD_JOBS_PLUGIN_TRAITS_H

#include "hmm/model/emission.h"

cd_plugin_traits cd_traits_of(const cd_emission *emission);

/* By behaviour alone, which takes some milliseconds. What cannot be shown is left at zero. */
cd_plugin_traits cd_traits_infer(const cd_emission *emission);

/* Fails on a regression with an unknown link, or whose parameters do not fit their roles. */
bool cd_traits_usable(const cd_emission *emission, const cd_plugin_traits *traits);

/* The first parameter with this role, and its values; NULL when there is none. */
const cd_plugin_parameter *cd_traits_parameter(const cd_emission *emission,
                                               const cd_plugin_traits *traits, cd_plugin_role role);
double *cd_traits_values(const cd_emission *emission, const cd_plugin_traits *traits,
                         cd_plugin_role role);

/* Whether a parameter with this role is no part of the density. */
static inline bool cd_parameter_is_descriptive(cd_plugin_role role) {
    return role >= CD_PARAMETER_PREDICTOR_MEAN && role <= CD_PARAMETER_DESCRIPTIVE;
}

#endif
