/* chromdom import: a table as a stream, sorted by position. */
#ifndef CD_JOBS_IMPORT_H
#define CD_JOBS_IMPORT_H

#include "formats/tables/ids.h"
#include "formats/tables/typed.h"

#define CD_IMPORT_FORMATS "table|chromhmm"
enum { CD_IMPORT_TABLE, CD_IMPORT_CHROMHMM };

#define CD_IMPORT_ORIGINS "auto|zero-based|one-based"
enum { CD_ORIGIN_AUTO, CD_ORIGIN_ZERO, CD_ORIGIN_ONE };

typedef struct {
    int format;
    const char *id, *sequence; /* columns, or NULL */
    const char *signal;        /* COLS, or NULL */
    const char *sheet;         /* of spike-ins, or NULL */
    const char *design;        /* or NULL */
    int origin;
    int repeated;  /* a cd_repeat_rule */
    int64_t width; /* of ChromHMM's bins */
    cd_table_hints hints;
} cd_import_settings;

bool cd_import(const cd_call *call, const cd_import_settings *settings);

#endif
