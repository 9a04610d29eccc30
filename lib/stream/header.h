/* What a stream says about itself; see chromdom-stream(5). Coordinates are zero-based, half-open.
 *
 * A record's sample and chromosome belong to its block and are no columns. A sequence is a run of
 * blocks with the same sample and chromosome. Records stand in order of position inside it, and a
 * sample's sequences stand together. */
#ifndef CD_STREAM_HEADER_H
#define CD_STREAM_HEADER_H

#include <jansson.h>
#include <stdbool.h>

#include "base/names.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Both kinds of number are doubles in memory, with NaN for missing. Missing text is "". */
typedef enum { CD_INTEGER, CD_REAL, CD_TEXT } cd_type;

typedef enum {
    CD_ROLE_OTHER,   /* annotation, and what filters add: p-values, posteriors */
    CD_ROLE_SIGNAL,  /* a number that COLS defaults to */
    CD_ROLE_CONTROL, /* counts of a control, which a signal's "control" attribute names */
    /* At most one column has each of these roles: */
    CD_ROLE_START,  /* "start": an integer, never missing */
    CD_ROLE_END,    /* "end": likewise; present whenever start is */
    CD_ROLE_TSS,    /* "tss": likewise; the position of a gene */
    CD_ROLE_STRAND, /* "strand": text, "+", "-" or missing */
    CD_ROLE_ID,     /* names the record: text or an integer */
    CD_ROLE_STATE,  /* "state": an integer from 1 to CD_MAX_STATES, or missing */
    CD_ROLE_LABEL   /* "label": text */
} cd_role;

/* Attributes in use: "library_size", an array with a number for each sample; "control", the name of
 * a column; "peaks", on shares that peaks cover; "mark" and "offset" (of the window's middle from
 * the TSS, 5' to 3'), on windows. */
typedef struct {
    char *name;
    cd_type type;
    cd_role role;
    json_t *attributes; /* an object, never NULL */
} cd_column;

typedef enum { CD_KIND_ROWS, CD_KIND_BINS, CD_KIND_SEGMENTS } cd_kind; /* genes are rows */

typedef struct {
    cd_kind kind;
    int64_t bin_width; /* of bins, and of the bins behind segments; otherwise 0 */
    size_t column_count;
    cd_column *columns;
    cd_names *samples;     /* a lone sample may be named "", and is then not shown */
    cd_names *chromosomes; /* or other sequences; a table with none has one, named "" */
    GArray *lengths;       /* int64_t for each chromosome; 0 when unknown */
    char *sequence_name;   /* title of the chromosome column: "chrom", another, or NULL for none */
    json_t *model;         /* owned; or NULL */
    json_t *history;       /* [{"command": text, "counts": {source: {reason: number}}}] */
    json_t *counts;        /* of this command; the writer moves them into the history */
    GHashTable *by_name;   /* private */
} cd_header;

/* Has no columns, samples or chromosomes yet; sequence_name is "chrom". */
cd_header *cd_header_new(cd_kind kind);
cd_header *cd_header_copy(const cd_header *header);
cd_header *cd_header_without_columns(const cd_header *header); /* a copy of all else */
void cd_header_free(cd_header *header);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_header, cd_header_free)

/* Adds a column, or redefines the one of that name in its place, and returns its index. Another
 * holder of a unique role loses it. Limits are checked when the header is written. */
size_t cd_header_put(cd_header *header, const char *name, cd_type type, cd_role role);
size_t cd_header_put_like(cd_header *header, const cd_column *column);     /* with its attributes */
void cd_header_rename(cd_header *header, size_t column, const char *name); /* to an unused name */
size_t cd_header_add_chromosome(cd_header *header, const char *name, int64_t length);

/* CD_NONE when there is no such column. */
size_t cd_header_find(const cd_header *header, const char *name);
size_t cd_header_role(const cd_header *header, cd_role role);

/* The same, but CD_NONE comes with a cd_fail() that lists the columns or names the filter to run.
 */
size_t cd_header_require(const cd_header *header, const char *name);
size_t cd_header_require_number(const cd_header *header, const char *name);
size_t cd_header_require_role(const cd_header *header, cd_role role);

/* Prints "SOURCE: 10 kept, 2 unmapped" and records it for the history. Zero counts are left out,
 * except the first. */
void cd_header_report(cd_header *header, const char *source, const char *const *reasons,
                      const uint64_t *counts, size_t count);

/* Reading checks everything above, so that filters can rely on it. */
json_t *cd_header_to_json(const cd_header *header);
cd_header *cd_header_from_json(const json_t *json);
bool cd_header_check(const cd_header *header);

#endif
