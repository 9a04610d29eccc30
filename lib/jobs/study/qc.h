/* Quality control of the libraries behind a stream of bins; see chromdom-qc(1). */
#ifndef CD_JOBS_QC_H
#define CD_JOBS_QC_H

#include "base/command.h"

#define CD_QC_TABLES "libraries|correlations|components"
enum { CD_QC_LIBRARIES, CD_QC_CORRELATIONS, CD_QC_COMPONENTS };

typedef struct {
    const char *columns; /* NULL for the signal columns and the controls */
    const char *design;  /* a file; or NULL */
    int table;
} cd_qc_settings;

bool cd_qc(const cd_call *call, const cd_qc_settings *settings);

#endif
