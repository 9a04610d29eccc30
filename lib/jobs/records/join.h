/* chromdom join: adds columns to a stream from a table, a list of genes or a BED file. */
#ifndef CD_JOBS_JOIN_H
#define CD_JOBS_JOIN_H

#include "formats/tables/ids.h"
#include "formats/tables/typed.h"

#define CD_JOIN_FORMATS "auto|table|list|bed"
typedef enum { CD_JOIN_AUTO, CD_JOIN_TABLE, CD_JOIN_LIST, CD_JOIN_BED } cd_join_format;

#define CD_JOIN_UNMATCHED "keep|drop"
enum { CD_UNMATCHED_KEEP, CD_UNMATCHED_DROP };

#define CD_JOIN_REGIONS "auto|tss|body"
enum { CD_REGION_AUTO, CD_REGION_TSS, CD_REGION_BODY };

#define CD_JOIN_FLANK 2000 /* around a TSS, as in tss-window */

typedef struct {
    int format;
    const char *id, *key;         /* the stream's column and the file's; NULL takes the best */
    const char *columns, *signal; /* COLS, or NULL */
    const char *prefix, *name;
    int repeated; /* a cd_repeat_rule */
    int unmatched;
    int region;
    int64_t flank; /* negative for the region's default */
    cd_table_hints hints;
} cd_join_settings;

/* The operands are the file and, unless it comes on standard input, the stream. */
bool cd_join(const cd_call *call, const cd_join_settings *settings);

#endif
