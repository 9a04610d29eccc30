/* What kind of values a column of bins holds, and whether an emission suits them. Tables of genes
 * and other rows may hold anything, and are not judged.
 *
 * Under a family of 0/1 values, peaks become calls as they arrive. */
#ifndef CD_JOBS_KINDS_H
#define CD_JOBS_KINDS_H

#include "hmm/model/model.h"
#include "stream/source.h"

/* For decode, before any record is read. Data of the wrong kind fails here, or else in the reading,
 * at its end at the latest; but not if the model was `trained_on_it`. A source that is held already
 * is checked at once, but its peaks stay shares. */
bool cd_kinds_check(cd_source *source, const cd_model *model, bool trained_on_it);

/* The same in steps, for train. The first watches the responses of the cd_specs or, if there are
 * none yet, the `candidates` among the columns. The source owns the result, which is NULL unless
 * its records are bins. The others are for when all records have been read. */
typedef struct cd_kinds cd_kinds;
cd_kinds *cd_kinds_watch(cd_source *source, const GPtrArray *specs, const bool *candidates);
cd_plugin_bins cd_kinds_of_column(const cd_kinds *self, size_t column);
bool cd_kinds_accept(cd_kinds *self, const GPtrArray *specs);

#endif
