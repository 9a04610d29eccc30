/* The facts at the top of the page, and the commands and counts at its end. */
#include <math.h>

#include "report/figures.h"

#define MOST_STEPS 200
#define MOST_SOURCES 400 /* of counts, over all steps */
#define LONGEST_COMMAND 1500

static void add_count(cd_html_page *page, double count, const char *plural) {
    int length = (int)strlen(plural) - (count == 1);
    cd_html_fact(page, CD_NUMBER(count), CD_TEXT_OF("%.*s", length, plural));
}

static void add_facts(cd_html_page *page, const cd_report_stream *stream) {
    const cd_header *header = stream->header;
    double size = header->kind == CD_KIND_SEGMENTS && stream->runs > 0
                      ? stream->size + stream->stateless
                      : (double)stream->source->count;
    if (header->bin_width && header->kind != CD_KIND_ROWS)
        cd_html_fact(page, CD_NUMBER(size),
                     CD_TEXT_OF("bins of %s", cd_phrase_bases((double)header->bin_width).text));
    else
        add_count(page, size, stream->unit);
    if (stream->stateless > 0) cd_html_fact(page, CD_NUMBER(stream->stateless), "with no state");
    if (cd_names_count(header->samples) > 1)
        add_count(page, (double)cd_names_count(header->samples), "samples");
    if (stream->state_count) add_count(page, (double)stream->state_count, "states");
    if (stream->runs > 0) add_count(page, stream->runs, "runs");
    if (stream->tested) add_count(page, stream->significant, "significant domains");
    const cd_notes *notes = header->model ? header->model->notes : NULL;
    if (notes && !isnan(notes->log_likelihood))
        cd_html_fact(page, CD_NUMBER(notes->log_likelihood), "log-likelihood of the fit");
    if (notes && notes->converged == CD_NO)
        cd_html_notice(
            page, "The fit stopped before it converged; train again with a larger --max-iter.");
    if (stream->state_column == CD_NONE)
        cd_html_notice(
            page, "The stream has no states. Run chromdom decode to see them along the genome.");
}

static void write_counts(GString *html, const GArray *counts, size_t *room) {
    const cd_reported_count *all = (const void *)counts->data;
    for (guint i = 0; i < counts->len;) {
        const char *source = all[i].source;
        if (!*room) {
            g_string_append(html, "<p>…</p>");
            return;
        }
        --*room;
        g_autoptr(GString) line = g_string_new("");
        for (; i < counts->len && all[i].source == source; i++)
            g_string_append_printf(line, "%s%s %s", line->len ? ", " : "",
                                   CD_NUMBER((double)all[i].count), all[i].reason);
        cd_markup(html, "<p>%s</p>", CD_TEXT_OF("%s: %s", source, line->str));
    }
}

static void add_history(cd_html_page *page, const GArray *history) {
    cd_html_enter_section(page, CD_SECTION_HISTORY);
    GString *html = cd_html_section_text(page);
    g_string_append(html, "<div class='card full'><ol class='steps'>");
    size_t steps = history->len, room = MOST_SOURCES;
    for (size_t i = 0; i < steps; i++) {
        /* A cohort's history is long in the middle, and the last steps made the states. */
        if (i == MOST_STEPS / 2 && steps > MOST_STEPS) i = steps - MOST_STEPS / 2;
        const cd_history_step *step = &g_array_index(history, cd_history_step, i);
        const char *command = step->command;
        g_autofree char *shown = g_strndup(command, LONGEST_COMMAND);
        cd_markup(html, "<li value='%zu'><code>%s%s</code>", i + 1, shown,
                  strlen(command) > LONGEST_COMMAND ? "…" : "");
        write_counts(html, step->counts, &room);
    }
    cd_markup(html,
              "</ol><p class='caption'>The commands that made the stream, with what each "
              "kept and dropped.%s Drawn by chromdom %s.</p></div>",
              steps > MOST_STEPS ? " Those in the middle are left out." : "", PACKAGE_VERSION);
}

void cd_figures_summary(cd_html_page *page, const cd_report_stream *stream) {
    add_facts(page, stream);
    add_history(page, stream->header->history);
}
