/* chromdom view: a stream as a table, a browser track, ChromHMM's files or JSON. */
#ifndef CD_JOBS_VIEW_H
#define CD_JOBS_VIEW_H

#include "stream/source.h"

#define CD_VIEW_FORMATS                                                                           \
    "tsv|csv|model|fits|header|chromhmm-model|bed|dense|bedgraph|bigwig|segments|chromhmm-dense|" \
    "chromhmm"

typedef enum {
    CD_VIEW_TSV,
    CD_VIEW_CSV,
    CD_VIEW_MODEL,
    CD_VIEW_FITS,
    CD_VIEW_HEADER,
    CD_VIEW_CHROMHMM_MODEL,
    /* Those that place records on a genome: */
    CD_VIEW_BED,
    CD_VIEW_DENSE,
    CD_VIEW_BEDGRAPH,
    CD_VIEW_BIGWIG,
    CD_VIEW_SEGMENTS,
    CD_VIEW_CHROMHMM_DENSE,
    CD_VIEW_CHROMHMM
} cd_view_format;

typedef struct {
    int format;                                /* a cd_view_format */
    const char *columns, *sample, *track_name; /* each may be NULL */
    bool no_header;
} cd_view_settings;

bool cd_view(const cd_call *call, const cd_view_settings *settings);

/* The part of it for the formats from CD_VIEW_BED on. */
bool cd_view_tracks(const cd_call *call, const cd_view_settings *settings, cd_source *source);

#endif
