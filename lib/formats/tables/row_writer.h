/* Records as lines of text: the one writer behind TSV, CSV, BED and ChromHMM's tables. */
#ifndef CD_FORMATS_ROW_WRITER_H
#define CD_FORMATS_ROW_WRITER_H

#include "base/output.h"
#include "stream/source.h"

typedef enum {
    CD_ROW_TSV, /* text is quoted only if it would break the row */
    CD_ROW_CSV, /* RFC 4180's quotes; an apostrophe disarms what starts like a formula */
    CD_ROW_BED  /* has no quotes, so white space becomes '_' */
} cd_row_style;

typedef struct {
    enum { CD_FIELD_COLUMN, CD_FIELD_SAMPLE, CD_FIELD_SEQUENCE, CD_FIELD_CONSTANT } kind;
    size_t column;
    const char *fallback; /* the constant, or what stands for a missing value; a few bytes */
} cd_field;

typedef struct {
    const cd_header *header; /* borrowed */
    cd_row_style style;
    GArray *fields; /* cd_field */
} cd_layout;

cd_layout *cd_layout_new(const cd_header *header, cd_row_style style);
void cd_layout_free(cd_layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_layout, cd_layout_free)

void cd_layout_add(cd_layout *layout, cd_field field);
void cd_layout_add_column(cd_layout *layout, size_t column, const char *missing); /* or CD_NONE */

/* Each appends to `text`. */
void cd_row_style_escape(cd_row_style style, const char *value, GString *text);
void cd_layout_titles(const cd_layout *layout, GString *text);
void cd_layout_rows(const cd_layout *layout, cd_block *block, size_t first, size_t count,
                    GString *text);

/* Writes the source's remaining records, formatting them on all threads. */
bool cd_layout_write(const cd_layout *layout, cd_source *source, cd_output *output);

/* Writes `text` and empties it. */
bool cd_text_flush(GString *text, cd_output *output);

#endif
