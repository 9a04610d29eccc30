/* What `plugins --check` asks of a plugin; chromdom-plugins(1) explains each. */
#ifndef CD_JOBS_PLUGIN_CHECKS_H
#define CD_JOBS_PLUGIN_CHECKS_H

#include "jobs/model/plugin_subject.h"

typedef struct {
    const char *name;
    bool (*run)(cd_subject *subject); /* false after cd_fail() */
} cd_plugin_check;

/* Ends with {0}. Run them in order: the first fits the parameters that the others use. */
extern const cd_plugin_check cd_plugin_checks[];

#endif
