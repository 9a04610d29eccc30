/* The page: sections in a fixed order, which fill with figures and tables in any order. It keeps
 * itself under 10 MB, and says where it had to leave something out. */
#ifndef CD_REPORT_PAGE_H
#define CD_REPORT_PAGE_H

#include "report/svg.h"

typedef enum {
    CD_SECTION_STATES,
    CD_SECTION_GENOME,
    CD_SECTION_LOCI,
    CD_SECTION_DOMAINS,
    CD_SECTION_COLUMNS,
    CD_SECTION_REGRESSION,
    CD_SECTION_TESTS,
    CD_SECTION_ENRICHMENT,
    CD_SECTION_CHANGES,
    CD_SECTION_FIT,
    CD_SECTION_TABLES,
    CD_SECTION_HISTORY,
    CD_SECTION_COUNT
} cd_section;

typedef struct cd_page cd_page;

cd_page *cd_page_begin(void);
void cd_page_free(cd_page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_page, cd_page_free)

/* For the top of the page. */
void cd_page_fact(cd_page *page, const char *value, const char *name);
void cd_page_notice(cd_page *page, const char *text);

/* What follows goes into this section. */
void cd_page_section(cd_page *page, cd_section section);
GString *cd_page_html(cd_page *page);

/* A figure is one drawing, or several panes that the reader switches between: add the panes, and
 * then close them with cd_page_figure() and NULL. Drawings are taken over, and may be NULL; a
 * figure with none is left out. */
void cd_page_pane(cd_page *page, const char *name, cd_svg *svg);
void cd_page_omit_panes(cd_page *page, size_t count); /* for the caption to mention */
void cd_page_figure(cd_page *page, cd_svg *svg, const char *title, const char *caption);

/* A sortable, searchable table. A `folded` one opens on a click. Titles end with NULL. Each row
 * starts with cd_page_row(), which is false once the table is full. */
void cd_page_table(cd_page *page, const char *title, const char *const *titles, bool folded);
bool cd_page_row(cd_page *page);
void cd_page_cell(cd_page *page, const char *text);
void cd_page_cell_number(cd_page *page, double value);
void cd_page_cell_sorted(cd_page *page, const char *text, double key); /* sorts by `key` */
void cd_page_cell_chip(cd_page *page, const char *text, uint32_t color);
void cd_page_table_end(cd_page *page, size_t all_rows, const char *caption);

/* The whole document, in valid UTF-8; g_free it. */
char *cd_page_finish(const cd_page *page, const char *title, const char *subtitle);

#endif
