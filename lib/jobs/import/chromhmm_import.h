/* chromdom import --format chromhmm: ChromHMM's tables, or a segmentation, as a stream of bins. */
#ifndef CD_JOBS_CHROMHMM_IMPORT_H
#define CD_JOBS_CHROMHMM_IMPORT_H

#include "base/command.h"

#define CD_CHROMHMM_WIDTH 200 /* its default; the files do not record their bins' width */

/* The operands are folders and files; with none, one file comes on standard input. The design
 * is a path, or NULL. */
bool cd_chromhmm_import(const cd_call *call, int64_t width, const char *design);

#endif
