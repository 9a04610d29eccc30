#include "report/page.h"

#include <math.h>

#define FIGURE_BYTES 5500000 /* of all figures together */
#define TABLE_BYTES 3400000  /* of all tables */
#define ONE_TABLE_BYTES 1900000
#define FEW_ROWS_BYTES 8000 /* that a table may take even when those before it took the rest */
#define LONGEST_CELL 4000
#define SHOWN_CELL 36 /* bytes of a cell past which it is clipped until clicked */

/* The build turns each file into a list of its bytes. */
static const unsigned char style[] = {
#include "lib/report/page.css.bytes"
    0};
static const unsigned char script[] = {
#include "lib/report/page.js.bytes"
    0};

static const struct {
    const char *id, *title;
} sections[CD_SECTION_COUNT] = {
    {"libraries", "Libraries"},     {"states", "States"},
    {"genome", "Genome"},           {"loci", "Loci"},
    {"domains", "Domains"},         {"columns", "Columns by state"},
    {"regression", "Regression"},   {"tests", "Permutation tests"},
    {"enrichment", "Enrichment"},   {"changes", "Changes"},
    {"fit", "Model choice"},        {"tables", "Other tables"},
    {"history", "How it was made"},
};

struct cd_html_page {
    GString *facts, *notices, *sections[CD_SECTION_COUNT];
    GString *html; /* the section being filled */
    GString *panes;
    double widest_pane;
    size_t omitted_panes, figure_bytes;
    size_t table_start, table_rows, table_bytes;
};

cd_html_page *cd_html_page_new(void) {
    cd_html_page *page = g_new0(cd_html_page, 1);
    page->facts = g_string_new("");
    page->notices = g_string_new("");
    page->panes = g_string_new("");
    for (size_t i = 0; i < CD_SECTION_COUNT; i++) page->sections[i] = g_string_new("");
    return page;
}

void cd_html_page_free(cd_html_page *page) {
    if (!page) return;
    g_string_free(page->facts, true);
    g_string_free(page->notices, true);
    g_string_free(page->panes, true);
    for (size_t i = 0; i < CD_SECTION_COUNT; i++) g_string_free(page->sections[i], true);
    g_free(page);
}

void cd_html_fact(cd_html_page *page, const char *value, const char *name) {
    cd_markup(page->facts, "<li><b>%s</b> %s</li>", value, name);
}

void cd_html_notice(cd_html_page *page, const char *text) {
    cd_markup(page->notices, "<p class='notice'>%s</p>", text);
}

void cd_html_enter_section(cd_html_page *page, cd_html_section section) {
    page->html = page->sections[section];
}

GString *cd_html_section_text(cd_html_page *page) { return page->html; }

void cd_html_pane(cd_html_page *page, const char *name, cd_svg *svg) {
    g_autoptr(cd_svg) taken = svg;
    if (!taken) return;
    if (page->figure_bytes + svg->body->len > FIGURE_BYTES) {
        page->omitted_panes++;
        return;
    }
    page->figure_bytes += svg->body->len;
    page->widest_pane = fmax(page->widest_pane, svg->width);
    double width = ceil(svg->width), height = ceil(svg->height);
    cd_markup(page->panes,
              "<div class='pane' data-name='%s'><svg xmlns='http://www.w3.org/2000/svg' "
              "width='%g' height='%g' viewBox='0 0 %g %g' role='img' aria-label='%s' "
              "font-family='Helvetica, Arial, sans-serif' font-size='12' fill='#%06x'>",
              name, width, height, width, height, name, CD_INK);
    g_string_append_printf(page->panes, "%s</svg></div>\n", svg->body->str);
}

void cd_html_omit_panes(cd_html_page *page, size_t count) { page->omitted_panes += count; }

void cd_html_figure(cd_html_page *page, cd_svg *svg, const char *title, const char *caption) {
    cd_html_pane(page, title, svg);
    if (!page->panes->len && !page->omitted_panes) return;
    cd_markup(page->html, "<figure class='card %s'><header><h3>%s</h3></header>",
              page->widest_pane > CD_SVG_HALF + 20 ? "full" : "half", title);
    g_string_append(page->html, page->panes->str);
    cd_markup(page->html, "<figcaption>%s", caption);
    if (page->omitted_panes)
        cd_markup(page->html, " To keep the page small, %zu drawings are left out.",
                  page->omitted_panes);
    g_string_append(page->html, "</figcaption></figure>\n");
    g_string_truncate(page->panes, 0);
    page->widest_pane = 0;
    page->omitted_panes = 0;
}

void cd_html_table(cd_html_page *page, const char *title, const char *const *titles, bool folded) {
    page->table_start = page->html->len;
    page->table_rows = 0;
    cd_markup(page->html,
              "<details class='card full listing%s'%s><summary><h3>%s</h3></summary>"
              "<div class='scroll'><table><thead><tr>",
              folded ? " folded" : "", folded ? "" : " open", title);
    for (; *titles; titles++) cd_markup(page->html, "<th>%s", cd_phrase_cut(*titles, 60).text);
    g_string_append(page->html, "<tbody>");
}

/* End tags of rows and cells are optional in HTML, and would add a third to a table. */
bool cd_html_row(cd_html_page *page) {
    size_t bytes = page->html->len - page->table_start;
    if (bytes > ONE_TABLE_BYTES ||
        (bytes > FEW_ROWS_BYTES && page->table_bytes + bytes > TABLE_BYTES))
        return false;
    g_string_append(page->html, "\n<tr>");
    page->table_rows++;
    return true;
}

void cd_html_cell(cd_html_page *page, const char *text) {
    size_t length = strlen(text);
    g_autofree char *escaped = g_markup_escape_text(text, (gssize)MIN(length, LONGEST_CELL));
    g_string_append_printf(page->html, "<td%s>%s%s", length > SHOWN_CELL ? " class=long" : "",
                           escaped, length > LONGEST_CELL ? "…" : "");
}

void cd_html_cell_number(cd_html_page *page, double value) {
    cd_phrase shown = cd_phrase_number(value);
    if (isnan(value) || value == round(value))
        g_string_append_printf(page->html, "<td class=n>%s", shown.text);
    else
        cd_html_cell_sorted(page, shown.text, value);
}

void cd_html_cell_sorted(cd_html_page *page, const char *text, double key) {
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append_printf(page->html, "<td class=n data-v=%.9g>%s", key, escaped);
}

void cd_html_cell_swatch(cd_html_page *page, const char *text, uint32_t color) {
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append_printf(page->html, "<td><i style=color:#%06x></i>%s", color, escaped);
}

void cd_html_table_end(cd_html_page *page, size_t all_rows, const char *caption) {
    cd_markup(page->html, "</table></div><p class='caption'>%s", caption);
    if (page->table_rows < all_rows)
        cd_markup(page->html, " The page holds %s of the %s rows.", CD_NUMBER(page->table_rows),
                  CD_NUMBER(all_rows));
    g_string_append(page->html, "</p></details>\n");
    page->table_bytes += page->html->len - page->table_start;
}

/* The policy lets the page load nothing, and run no script but its own. */
static void write_head(GString *out, const char *title) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize length = sizeof digest;
    g_checksum_update(checksum, script, sizeof script - 1);
    g_checksum_get_digest(checksum, digest, &length);
    g_autofree char *hash = g_base64_encode(digest, length);
    cd_markup(out,
              "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
              "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
              "img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n"
              "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
              "<link rel='icon' href='data:,'><title>%s</title>\n",
              hash, title);
    g_string_append_printf(out, "<style>%s</style></head>\n", style);
}

char *cd_html_page_text(const cd_html_page *page, const char *title, const char *subtitle) {
    g_autoptr(GString) out = g_string_new("");
    write_head(out, title);
    g_string_append(out, "<body><nav><a class='brand' href='#top'>chromdom</a>");
    for (size_t i = 0; i < CD_SECTION_COUNT; i++)
        if (page->sections[i]->len)
            cd_markup(out, "<a href='#%s'>%s</a>", sections[i].id, sections[i].title);
    cd_markup(out, "</nav>\n<main id='top'><h1>%s</h1><p class='subtitle'>%s</p>", title, subtitle);
    g_string_append_printf(out, "<ul class='facts'>%s</ul>%s\n", page->facts->str,
                           page->notices->str);
    for (size_t i = 0; i < CD_SECTION_COUNT; i++)
        if (page->sections[i]->len)
            g_string_append_printf(out, "<section id='%s'><h2>%s</h2>\n%s</section>\n",
                                   sections[i].id, sections[i].title, page->sections[i]->str);
    g_string_append_printf(out, "</main><script>%s</script></body></html>\n", script);
    return g_utf8_make_valid(out->str, (gssize)out->len);
}
