/* chromdom view: a stream as a table, a browser track, ChromHMM's files or JSON. */
#ifndef CD_JOBS_VIEW_H
#define CD_JOBS_VIEW_H

#include "base/command.h"

typedef struct {
    int format;                                /* among cd_view_format_names() */
    const char *columns, *sample, *track_name; /* each may be NULL */
    bool no_header;
} cd_view_settings;

bool cd_view(const cd_call *call, const cd_view_settings *settings);

/* For the option table: "tsv|csv|...", and what -o gets. */
const char *cd_view_format_names(void);
cd_output_kind cd_view_output_kind(const cd_call *call, const cd_view_settings *settings);

#endif
