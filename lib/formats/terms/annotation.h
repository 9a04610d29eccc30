/* Files that put genes in sets: GAF, GMT, tables of genes and terms, and plain lists.
 *
 * Only GAF says which column holds what. In the others, the genes are in the column that matches
 * the stream. */
#ifndef CD_FORMATS_ANNOTATION_H
#define CD_FORMATS_ANNOTATION_H

#include <stdbool.h>

#include "base/names.h"

#define CD_NO_CELL UINT32_MAX

/* A file has three sides: its first column, its second, and all the others. */
enum { CD_SIDES = 3 };

/* A row gives one entry for each cell on its last side, or one if it has none. */
typedef struct {
    uint32_t cell[CD_SIDES]; /* indices into the sides' words, or CD_NO_CELL */
} cd_entry;

typedef enum { CD_ANNOTATION_TABLE, CD_ANNOTATION_GMT, CD_ANNOTATION_GAF } cd_annotation_format;

/* A GAF file's sides are the gene's id, its symbol and the term. */
typedef struct {
    char *source;
    cd_annotation_format format; /* TABLE unless the name or the first line tells */
    cd_names *words[CD_SIDES];
    GArray *entries;
    size_t rows, width;
    uint64_t negated; /* GAF rows left out for their NOT */
} cd_annotation;

cd_annotation *cd_annotation_read(const char *path);
void cd_annotation_free(cd_annotation *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_annotation, cd_annotation_free)

/* Whether the first column only numbers the rows, as in files from R and pandas. */
bool cd_annotation_is_numbered(const cd_annotation *file);

/* The side with the terms, given the one with the genes; CD_NONE after cd_fail() if unclear. */
size_t cd_annotation_term_side(const cd_annotation *file, size_t gene_side);

#endif
