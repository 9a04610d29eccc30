/* GSL's distributions, drawn from a cd_random. */
#ifndef CD_BASE_VARIATES_H
#define CD_BASE_VARIATES_H

#include <gsl/gsl_randist.h>

#include "base/random.h"
#include "chromdom/plugin.h"

/* Both borrow `random`, and need no freeing. */
gsl_rng cd_variates_gsl(cd_random *random);
cd_plugin_random cd_variates_plugin(cd_random *random);

#endif
