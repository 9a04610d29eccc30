/* A result table on the page: its figures, chosen by its header line, and its rows. */
#ifndef CD_REPORT_EXHIBIT_H
#define CD_REPORT_EXHIBIT_H

#include "report/listing.h"
#include "report/page.h"
#include "report/survey.h"

typedef struct {
    cd_page *page;
    const cd_survey *survey;
    const cd_listing *listing;
} cd_exhibit;

/* Sorts the array of cd_listing by kind, so that the order on the page is always the same. */
void cd_exhibits_add(cd_page *page, const cd_survey *survey, GPtrArray *listings);

/* For the figures: */

typedef struct {
    cd_phrase name;
    uint32_t color;
} cd_series;

/* A state's number, named and coloured as in the stream unless it has another label of its `own`.
 * What is no state's number keeps its text. */
cd_series cd_exhibit_named_state(const cd_exhibit *exhibit, const char *text, const char *own);

/* The same from a row's cells under these titles. */
cd_series cd_exhibit_state(const cd_exhibit *exhibit, size_t row, const char *state,
                           const char *label);

/* cd_page_figure(), with the table's file named in the caption. */
void cd_exhibit_figure(const cd_exhibit *exhibit, cd_svg *svg, const char *title,
                       const char *caption);

/* Adds a pane for each value of a column, drawn from the rows that have it (an array of size_t). */
typedef cd_svg *cd_pane_drawer(const cd_exhibit *exhibit, const GArray *rows);
void cd_exhibit_panes(const cd_exhibit *exhibit, const char *title, cd_pane_drawer *draw);

typedef void cd_exhibit_drawer(const cd_exhibit *exhibit);
cd_exhibit_drawer cd_exhibit_summary, cd_exhibit_differences, cd_exhibit_correlations,
    cd_exhibit_correlation_differences, cd_exhibit_neighbors, cd_exhibit_histogram;
cd_exhibit_drawer cd_exhibit_explained, cd_exhibit_coefficients, cd_exhibit_coefficient_differences,
    cd_exhibit_marginal, cd_exhibit_accuracy;
cd_exhibit_drawer cd_exhibit_gap, cd_exhibit_null, cd_exhibit_terms, cd_exhibit_overlap,
    cd_exhibit_anchors, cd_exhibit_changes;

#endif
