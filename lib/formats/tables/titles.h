/* What the titles of columns mean, whatever their letter case and punctuation. */
#ifndef CD_FORMATS_TITLES_H
#define CD_FORMATS_TITLES_H

#include "base/names.h"

typedef enum {
    CD_TITLE_UNKNOWN,
    CD_TITLE_SAMPLE,
    CD_TITLE_CHROMOSOME,
    CD_TITLE_START,
    CD_TITLE_END,
    CD_TITLE_TSS,
    CD_TITLE_STRAND,
    CD_TITLE_ID,
    CD_TITLE_STATE,
    CD_TITLE_LABEL,
    CD_TITLE_BOOKKEEPING, /* numbers that measure nothing: row numbers, clusters */
    CD_TITLE_EXTENT,      /* of the record, beside coordinates */
    CD_TITLE_DECODED,     /* what decode and lrt add, beside a state */
    CD_TITLES
} cd_title;

cd_title cd_title_meaning(const char *title);

/* The title that says `meaning` best, such as "symbol" before "entrez"; or CD_NONE. */
size_t cd_titles_find(const cd_names *titles, cd_title meaning);

/* The title that is `name`, failing that in other letter case; or CD_NONE. */
size_t cd_titles_find_name(const cd_names *titles, const char *name);

#endif
