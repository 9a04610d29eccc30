/* The samples of a sheet, and their design: every column that does not say what bin reads.
 *
 * Where no column names the samples, their conditions and replicates make them. A column that
 * varies within a sample, as a lane does, gives it all its values with commas between. */
#ifndef CD_FORMATS_SHEET_SAMPLES_H
#define CD_FORMATS_SHEET_SAMPLES_H

#include "formats/signal/sheet_rows.h"
#include "stream/design.h"

/* Returns a header that has only samples and their design, and gives each row its sample. */
cd_header *cd_sheet_samples(cd_sheet_rows *rows);

/* Titles that stand for the condition where no column is called so. */
#define CD_CONDITION_SYNONYMS "group|treatment|genotype|conditions|cond"

#endif
