/* A result table as its figures see it. */
#ifndef CD_REPORT_TABLE_VIEW_H
#define CD_REPORT_TABLE_VIEW_H

#include "report/report_stream.h"
#include "report/report_table.h"

/* Rows of a table, the page that they go on, and the stream that names and colours their states. */
typedef struct {
    cd_html_page *page;
    const cd_report_stream *stream;
    const cd_report_table *table;
    size_t count;
    const size_t *rows; /* their numbers in the table; NULL for all */
} cd_table_view;

typedef struct {
    cd_phrase name;
    uint32_t color;
} cd_series_style;

const char *cd_view_text(const cd_table_view *on, size_t row, const char *title);
double cd_view_number(const cd_table_view *on, size_t row, const char *title);

/* A state's number, named and coloured as in the stream unless it has another label of its `own`.
 * What is no state's number keeps its text. */
cd_series_style cd_view_named_state(const cd_table_view *on, const char *text, const char *own);

/* The same from a row's cells under these titles. */
cd_series_style cd_view_state(const cd_table_view *on, size_t row, const char *state,
                              const char *label);

#endif
