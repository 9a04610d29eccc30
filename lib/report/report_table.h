/* A result table that was given with the stream: its cells for the figures, and its rows on the
 * page. */
#ifndef CD_REPORT_TABLE_H
#define CD_REPORT_TABLE_H

#include "report/page.h"

typedef struct {
    char *name; /* of its file, without the folder */
    cd_names *titles;
    size_t rows;     /* that are held: the first, of a very long table */
    size_t all_rows; /* in the file */
    /* private: */
    GHashTable *misread; /* a set: the texts of cells that were asked for a number and had none */
    GArray *cells;
    GStringChunk *texts;
} cd_report_table;

cd_report_table *cd_report_table_read(const char *path);
void cd_report_table_free(cd_report_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_report_table, cd_report_table_free)

/* Whether it has all of these titles, which have spaces between them. */
bool cd_report_table_has(const cd_report_table *table, const char *titles);

/* A missing cell is "" or NaN. A column that is not there is missing in every row. */
const char *cd_report_table_text(const cd_report_table *table, size_t row, const char *title);
double cd_report_table_number(const cd_report_table *table, size_t row, const char *title);

/* Warns, on the page too, if cd_report_table_number() has met text in place of a number. */
void cd_report_table_mention_misread(const cd_report_table *table, cd_html_page *page);

/* Adds as many rows as fit, under this heading and over the note; see cd_html_table(). */
void cd_report_table_add_rows(const cd_report_table *table, cd_html_page *page, const char *name,
                              bool folded, const char *note);

#endif
