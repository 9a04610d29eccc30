/* Distinct strings, numbered in order of arrival, with look-up both ways. */
#ifndef CD_BASE_NAMES_H
#define CD_BASE_NAMES_H

#include <glib.h>
#include <stdint.h>

#define CD_NONE SIZE_MAX /* the index of what is not there */

typedef struct cd_names cd_names;

cd_names *cd_names_new(void);
void cd_names_free(cd_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_names, cd_names_free)

size_t cd_names_add(cd_names *names, const char *name); /* copies a new name; returns its index */
size_t cd_names_find(const cd_names *names, const char *name);
size_t cd_names_count(const cd_names *names);
const char *cd_names_at(const cd_names *names, size_t index); /* lives as long as `names` */

#endif
