/* One entry of a model's "emissions"; see chromdom-model(5). */
#ifndef CD_HMM_EMISSION_JSON_H
#define CD_HMM_EMISSION_JSON_H

#include "hmm/model/emission.h"

/* `header` may be NULL, as in cd_spec_new(). */
cd_emission *cd_emission_from_json(const json_t *json, size_t states, const cd_header *header);
json_t *cd_emission_to_json(const cd_emission *emission);

#endif
