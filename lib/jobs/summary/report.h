/* One self-contained HTML page from a stream and result tables; see chromdom-report(1). */
#ifndef CD_JOBS_REPORT_H
#define CD_JOBS_REPORT_H

#include "base/command.h"

#define CD_REPORT_COLORS "safe|model"
enum { CD_REPORT_SAFE, CD_REPORT_MODEL };

typedef struct {
    const char *title, *columns, *annotation; /* or NULL */
    GPtrArray *regions, *genes;               /* or NULL */
    int colors;
} cd_report_settings;

bool cd_report(const cd_call *call, const cd_report_settings *settings);

#endif
