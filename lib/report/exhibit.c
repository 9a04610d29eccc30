#include "report/exhibit.h"

#include <math.h>

#include "base/message.h"
#include "stream/colors.h"

#define MOST_PANES 40
#define MOST_COLUMNS 60
#define ROWS_UNDER_FIGURE 600
#define MOST_ROWS 5000

typedef enum { OPEN, FOLDED, HIDDEN } rows_shown;

typedef struct {
    const char *titles; /* that tell it from all others */
    cd_section section;
    const char *name;
    cd_exhibit_drawer *draw; /* or NULL */
    rows_shown rows;
} kind;

static const kind kinds[] = {
    /* describe */
    {"state group column mark offset median", CD_SECTION_COLUMNS, "Summary by state",
     cd_exhibit_summary, FOLDED},
    {"other_state column mean_difference q", CD_SECTION_COLUMNS, "Differences in means",
     cd_exhibit_differences, FOLDED},
    {"state column other_column correlation", CD_SECTION_COLUMNS, "Correlations",
     cd_exhibit_correlations, FOLDED},
    {"other_column correlation_difference", CD_SECTION_COLUMNS, "Differences in correlation",
     cd_exhibit_correlation_differences, FOLDED},
    {"column distance_from distance_to median", CD_SECTION_COLUMNS, "Neighbours by distance",
     cd_exhibit_neighbors, FOLDED},
    {"column from to observed gaussian poisson", CD_SECTION_FIT, "Observed and fitted counts",
     cd_exhibit_histogram, HIDDEN},
    {"gaussian_log_likelihood poisson_log_likelihood", CD_SECTION_FIT, "Gaussian or Poisson", NULL,
     OPEN},
    /* regress and predict */
    {"response state genes r2_conditional", CD_SECTION_REGRESSION, "Fit by state",
     cd_exhibit_explained, FOLDED},
    {"response state term estimate lower upper", CD_SECTION_REGRESSION, "Coefficients",
     cd_exhibit_coefficients, FOLDED},
    {"response other term difference lower upper", CD_SECTION_REGRESSION,
     "Differences in coefficients", cd_exhibit_coefficient_differences, FOLDED},
    {"response state term signed_r2_conditional", CD_SECTION_REGRESSION, "Each predictor alone",
     cd_exhibit_marginal, FOLDED},
    {"response state columns f df p", CD_SECTION_REGRESSION, "Tests of columns", NULL, OPEN},
    {"response state method r2 rmse", CD_SECTION_REGRESSION, "Cross-validation",
     cd_exhibit_accuracy, FOLDED},
    {"response state_probability predicted", CD_SECTION_REGRESSION, "Predictions", NULL, OPEN},
    /* cluster, permute and enrich */
    {"k log_w expected_log_w gap se", CD_SECTION_FIT, "Gap statistic", cd_exhibit_gap, FOLDED},
    {"name observed draw value", CD_SECTION_TESTS, "Null distributions", cd_exhibit_null, HIDDEN},
    {"name observed expected p", CD_SECTION_TESTS, "Observed and expected", NULL, OPEN},
    {"group term fold q cluster", CD_SECTION_ENRICHMENT, "Terms", cd_exhibit_terms, OPEN},
    {"group annotation overlap fold", CD_SECTION_ENRICHMENT, "Overlap with annotations",
     cd_exhibit_overlap, FOLDED},
    {"group offset anchors fold", CD_SECTION_ENRICHMENT, "Around the anchors", cd_exhibit_anchors,
     FOLDED},
    /* compare and segment */
    {"from to records share", CD_SECTION_CHANGES, "Changes of state", cd_exhibit_changes, FOLDED},
    {"agreement kappa changed_domains", CD_SECTION_CHANGES, "Agreement", NULL, OPEN},
    {"changed changed_share pieces into", CD_SECTION_CHANGES, "Changes by domain", NULL, OPEN},
    {"state runs domains median_size", CD_SECTION_DOMAINS, "Domains by state", NULL, OPEN},
    {"sample state label size domains", CD_SECTION_DOMAINS, "Domains by size", NULL, FOLDED},
    {"sample state column records mean variance", CD_SECTION_DOMAINS, "Columns in the domains",
     NULL, OPEN},
};

cd_series cd_exhibit_named_state(const cd_exhibit *exhibit, const char *text, const char *own) {
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 1, CD_MAX_STATES, &number, NULL)) {
        cd_phrase name = cd_phrase_of("%s%s%s", text, *text && *own ? " " : "", own);
        return (cd_series){name, *own && *text ? cd_color_safe(own, 1) : CD_MUTED};
    }
    size_t index = (size_t)number;
    const cd_surveyed_state *known = &exhibit->survey->states[index - 1];
    if (index <= exhibit->survey->state_count && (!*own || g_strcmp0(own, known->label) == 0))
        return (cd_series){cd_state_name(index, known->label), known->color};
    return (cd_series){cd_state_name(index, own), cd_color_safe(own, index)};
}

cd_series cd_exhibit_state(const cd_exhibit *exhibit, size_t row, const char *state,
                           const char *label) {
    return cd_exhibit_named_state(exhibit, cd_listing_text(exhibit->listing, row, state),
                                  cd_listing_text(exhibit->listing, row, label));
}

void cd_exhibit_figure(const cd_exhibit *exhibit, cd_svg *svg, const char *title,
                       const char *caption) {
    g_autofree char *whole = g_strdup_printf("%s From %s.", caption, exhibit->listing->name);
    cd_page_figure(exhibit->page, svg, title, whole);
}

void cd_exhibit_panes(const cd_exhibit *exhibit, const char *title, cd_pane_drawer *draw) {
    g_autoptr(cd_names) values = cd_names_new();
    GArray *rows[MOST_PANES];
    for (size_t i = 0; i < MOST_PANES; i++) rows[i] = g_array_new(false, false, sizeof(size_t));
    for (size_t row = 0; row < exhibit->listing->rows; row++) {
        size_t pane = cd_names_add(values, cd_listing_text(exhibit->listing, row, title));
        if (pane < MOST_PANES) g_array_append_val(rows[pane], row);
    }
    for (size_t i = 0; i < MOST_PANES; i++) {
        if (rows[i]->len)
            cd_page_pane(exhibit->page, cd_names_at(values, i), draw(exhibit, rows[i]));
        g_array_unref(rows[i]);
    }
    cd_page_omit_panes(exhibit->page, MAX(cd_names_count(values), MOST_PANES) - MOST_PANES);
}

typedef enum { EMPTY, NUMBERS, TEXT } content;

/* Numbers that only name something, such as ids, are shown as they were written. */
static content content_of(const cd_listing *listing, size_t column) {
    const char *title = cd_names_at(listing->titles, column);
    bool names = g_strv_contains((const char *[]){"id", "name", "term", "entrez", NULL}, title);
    content found = EMPTY;
    for (size_t row = 0; row < listing->rows; row++) {
        cd_listing_cell cell = cd_listing_at(listing, row, column);
        if (!*cell.text) continue;
        if (names || isnan(cell.number)) return TEXT;
        found = NUMBERS;
    }
    return found;
}

static int compare_p(const void *first, const void *second, void *listing) {
    double a = cd_listing_number(listing, *(const size_t *)first, "p");
    double b = cd_listing_number(listing, *(const size_t *)second, "p");
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

static void add_rows(const cd_exhibit *exhibit, const char *name, bool folded) {
    const cd_listing *listing = exhibit->listing;
    const char *titles[MOST_COLUMNS + 1] = {0};
    size_t columns[MOST_COLUMNS], count = 0, next = 0;
    content contents[MOST_COLUMNS];
    for (; next < cd_names_count(listing->titles) && count < MOST_COLUMNS; next++) {
        contents[count] = content_of(listing, next);
        if (contents[count] == EMPTY && listing->rows) continue;
        titles[count] = cd_names_at(listing->titles, next);
        columns[count++] = next;
    }
    size_t most = folded ? ROWS_UNDER_FIGURE : MOST_ROWS;
    bool by_p = listing->rows > most && cd_listing_has(listing, "p");
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(size_t));
    for (size_t row = 0; row < listing->rows; row++) g_array_append_val(order, row);
    if (by_p) g_array_sort_with_data(order, compare_p, (void *)listing);

    cd_page_table(exhibit->page, name, titles, folded);
    for (size_t i = 0; i < MIN(listing->rows, most) && cd_page_row(exhibit->page); i++) {
        for (size_t j = 0; j < count; j++) {
            cd_listing_cell cell =
                cd_listing_at(listing, g_array_index(order, size_t, i), columns[j]);
            if (contents[j] == NUMBERS)
                cd_page_cell_number(exhibit->page, cell.number);
            else
                cd_page_cell(exhibit->page, cell.text);
        }
    }
    cd_page_table_end(
        exhibit->page, listing->all_rows,
        CD_TEXT_OF("From %s%s%s.", listing->name, by_p ? ", by rising p" : "",
                   next < cd_names_count(listing->titles) ? ", without its last columns" : ""));
}

static size_t kind_of(const cd_listing *listing) {
    size_t index = 0;
    while (index < G_N_ELEMENTS(kinds) && !cd_listing_has(listing, kinds[index].titles)) index++;
    return index;
}

static void mention_misread(const cd_exhibit *exhibit) {
    const cd_listing *listing = exhibit->listing;
    guint count = g_hash_table_size(listing->misread);
    for (size_t row = 0; count && row < listing->rows; row++) {
        for (size_t column = 0; column < cd_names_count(listing->titles); column++) {
            const char *text = cd_listing_at(listing, row, column).text;
            if (!g_hash_table_contains(listing->misread, text)) continue;
            g_autofree char *notice = g_strdup_printf(
                "%s: the figure leaves out %u cell%s with no number, such as '%s' in row %zu of %s",
                listing->name, count, count == 1 ? "" : "s", cd_phrase_cut(text, 40).text, row + 1,
                cd_names_at(listing->titles, column));
            cd_warn("%s", notice);
            cd_page_notice(exhibit->page, CD_TEXT_OF("%s.", notice));
            return;
        }
    }
}

static void add_exhibit(const cd_exhibit *exhibit, kind found) {
    const cd_listing *listing = exhibit->listing;

    cd_page_section(exhibit->page, found.section);
    size_t before = cd_page_html(exhibit->page)->len;
    if (found.draw && listing->rows == listing->all_rows)
        found.draw(exhibit);
    else if (found.draw)
        cd_page_notice(exhibit->page, CD_TEXT_OF("%s is too long to draw.", listing->name));
    if (found.draw && cd_page_html(exhibit->page)->len == before) found.rows = OPEN;
    mention_misread(exhibit);
    if (found.rows != HIDDEN)
        add_rows(exhibit,
                 found.rows == FOLDED ? CD_TEXT_OF("%s, as a table (%s)", found.name, listing->name)
                                      : found.name,
                 found.rows == FOLDED);
}

static int compare_kinds(const void *first, const void *second) {
    return (int)kind_of(*(cd_listing *const *)first) - (int)kind_of(*(cd_listing *const *)second);
}

void cd_exhibits_add(cd_page *page, const cd_survey *survey, GPtrArray *listings) {
    g_ptr_array_sort(listings, compare_kinds);
    for (size_t i = 0; i < listings->len; i++) {
        const cd_listing *listing = listings->pdata[i];
        size_t index = kind_of(listing);
        kind plain = {.section = CD_SECTION_TABLES, .name = listing->name};
        add_exhibit(&(cd_exhibit){page, survey, listing},
                    index < G_N_ELEMENTS(kinds) ? kinds[index] : plain);
    }
}
