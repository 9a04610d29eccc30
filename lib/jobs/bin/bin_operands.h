/* The command line's files, as the entries of a sample sheet. */
#ifndef CD_JOBS_BIN_OPERANDS_H
#define CD_JOBS_BIN_OPERANDS_H

#include "formats/tables/sheet.h"
#include "jobs/bin/bin.h"

/* Fills an empty sheet from --sheet or the operands, and from --control. */
bool cd_bin_operands_read(const cd_call *call, const cd_bin_settings *settings, GArray *sheet);

#endif
