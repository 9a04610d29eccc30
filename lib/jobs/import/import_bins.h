/* What bin knows of its columns, and a table of bins only shows by its titles and values: which
 * columns are controls, whose they are, and which hold peaks. */
#ifndef CD_JOBS_IMPORT_BINS_H
#define CD_JOBS_IMPORT_BINS_H

#include "jobs/import/import_plan.h"

typedef struct cd_import_bins cd_import_bins; /* free with g_free */

cd_import_bins *cd_import_bins_new(const cd_import_plan *plan); /* NULL if it cannot hold bins */
void cd_import_bins_see(cd_import_bins *self, cd_block *records);

/* Changes the plan's header, once its columns have their types and roles. */
void cd_import_bins_describe(const cd_import_bins *self, const cd_import_plan *plan);

#endif
