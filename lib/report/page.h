/* The page: sections in a fixed order, which fill with figures and tables in any order. It keeps
 * itself under 10 MB, and says where it had to leave something out. */
#ifndef CD_REPORT_PAGE_H
#define CD_REPORT_PAGE_H

#include "report/svg.h"

typedef enum {
    CD_SECTION_LIBRARIES,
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
} cd_html_section;

typedef struct cd_html_page cd_html_page;

cd_html_page *cd_html_page_new(void);
void cd_html_page_free(cd_html_page *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_html_page, cd_html_page_free)

/* For the top of the page. */
void cd_html_fact(cd_html_page *page, const char *value, const char *name);
void cd_html_notice(cd_html_page *page, const char *text);

/* What follows goes into this section. */
void cd_html_enter_section(cd_html_page *page, cd_html_section section);
GString *cd_html_section_text(cd_html_page *page);

/* A figure is one drawing, or several panes that the reader switches between: add the panes, and
 * then close them with cd_html_figure() and NULL. Drawings are taken over, and may be NULL; a
 * figure with none is left out. */
void cd_html_pane(cd_html_page *page, const char *name, cd_svg *svg);
void cd_html_omit_panes(cd_html_page *page, size_t count); /* for the caption to mention */
void cd_html_figure(cd_html_page *page, cd_svg *svg, const char *title, const char *caption);

/* A sortable, searchable table. A `folded` one opens on a click. Titles end with NULL. Each row
 * starts with cd_html_row(), which is false once the table is full. */
void cd_html_table(cd_html_page *page, const char *title, const char *const *titles, bool folded);
bool cd_html_row(cd_html_page *page);
void cd_html_cell(cd_html_page *page, const char *text);
void cd_html_cell_number(cd_html_page *page, double value);
void cd_html_cell_sorted(cd_html_page *page, const char *text, double key); /* sorts by `key` */
void cd_html_cell_swatch(cd_html_page *page, const char *text, uint32_t color);
void cd_html_table_end(cd_html_page *page, size_t all_rows, const char *caption);

/* The whole document, in valid UTF-8; g_free it. */
char *cd_html_page_text(const cd_html_page *page, const char *title, const char *subtitle);

#endif
