/* A result table that was given with the stream. */
#ifndef CD_REPORT_LISTING_H
#define CD_REPORT_LISTING_H

#include <stdbool.h>

#include "base/names.h"

typedef struct {
    char *name; /* of its file, without the folder */
    cd_names *titles;
    size_t rows;         /* that are held: the first, of a very long table */
    size_t all_rows;     /* in the file */
    GHashTable *misread; /* a set: the texts of cells that were asked for a number and had none */
    /* private: */
    GArray *cells;
    GStringChunk *texts;
} cd_listing;

typedef struct {
    const char *text; /* "" when missing */
    double number;    /* NaN when missing, or no number */
} cd_listing_cell;

cd_listing *cd_listing_read(const char *path);
void cd_listing_free(cd_listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_listing, cd_listing_free)

bool cd_listing_has(const cd_listing *listing,
                    const char *titles); /* all of them; spaces between */

/* A column that is not there is missing in every row. */
cd_listing_cell cd_listing_at(const cd_listing *listing, size_t row, size_t column);
const char *cd_listing_text(const cd_listing *listing, size_t row, const char *title);
double cd_listing_number(const cd_listing *listing, size_t row, const char *title);

#endif
