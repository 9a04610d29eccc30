/* The sizes of the runs, and the table of the best. */
#include <math.h>

#include "report/figures.h"
#include "report/plot.h"

static void add_sizes(cd_html_page *page, const cd_report_stream *stream) {
    bool in_bases = stream->covers_bases && stream->header->bin_width;
    double unit = in_bases ? (double)stream->header->bin_width : 1;
    cd_phrase title = cd_phrase_of("%s in the run", stream->unit);
    cd_plot *plot = cd_plot_new((cd_plot_style){
        in_bases ? "length" : title.text, "runs", in_bases ? CD_AXIS_LOG_BASES : CD_AXIS_LOG,
        stream->tested ? CD_AXIS_LOG : CD_AXIS_WHOLE, .same_x = true, .same_y = stream->tested});
    for (size_t i = 0; i < stream->state_count * CD_SIZE_CLASSES; i++) {
        const cd_report_state *state = &stream->states[i / CD_SIZE_CLASSES];
        size_t class = i % CD_SIZE_CLASSES;
        double least = ldexp(1, (int)class), significant = state->by_size[true][class];
        double all = significant + state->by_size[false][class];
        if (all == 0) continue;
        cd_phrase tip = cd_phrase_of("%s runs of %s to %s %s", CD_NUMBER(all), CD_NUMBER(least),
                                     CD_NUMBER(2 * least - 1), stream->unit);
        cd_mark bar = {CD_MARK_BAR,           state->name.text,
                       .tip = tip.text,       .y = all,
                       .low = least * unit,   .high = 2 * least * unit,
                       .color = state->color, .faint = stream->tested};
        cd_plot_add(plot, bar);
        if (significant == 0) continue;
        tip = cd_phrase_of("%s of %s are significant", CD_NUMBER(significant), tip.text);
        bar.y = significant;
        bar.faint = false;
        cd_plot_add(plot, bar);
    }
    cd_html_figure(
        page, cd_plot_draw(plot), "Run sizes",
        CD_TEXT_OF(
            "A run is an unbroken stretch of one state. Each bar spans a doubling of size.%s",
            stream->tested ? " Pale bars count all runs, and solid bars the significant domains."
                           : ""));
}

static void write_domain(cd_html_page *page, const cd_report_stream *stream,
                         const cd_listed_domain *domain) {
    const cd_run *run = &domain->run;
    const cd_report_state *state = &stream->states[run->state - 1];
    if (cd_names_count(stream->header->samples) > 1)
        cd_html_cell(page, cd_names_at(stream->header->samples, run->sample));
    cd_html_cell_swatch(page, state->name.text, state->color);
    cd_html_cell(page, cd_report_region(stream, run->chromosome, run->start, run->end).text);
    cd_html_cell_number(page, (double)run->size);
    double length = run->end - run->start;
    if (stream->has_coordinates) cd_html_cell_sorted(page, cd_phrase_bases(length).text, length);
    if (stream->tested) {
        cd_html_cell_number(page, domain->score);
        cd_html_cell_number(page, cd_run_result(run, CD_ROLE_Q));
        cd_html_cell(page, cd_run_is_significant(run) ? "yes" : "no");
    }
    if (stream->name_column != CD_NONE) cd_html_cell(page, domain->genes ?: "");
}

static void start_table(cd_html_page *page, const cd_report_stream *stream) {
    const struct {
        const char *title;
        bool shown;
    } columns[] = {{"sample", cd_names_count(stream->header->samples) > 1},
                   {"state", true},
                   {"place", true},
                   {stream->unit, true},
                   {"length", stream->has_coordinates},
                   {"score", stream->tested},
                   {"q", stream->tested},
                   {"significant", stream->tested},
                   {"names", stream->name_column != CD_NONE}};
    const char *titles[G_N_ELEMENTS(columns) + 1] = {0};
    for (size_t i = 0, used = 0; i < G_N_ELEMENTS(columns); i++)
        if (columns[i].shown) titles[used++] = columns[i].title;
    cd_html_table(page, "Runs", titles, false);
}

static void add_table(cd_html_page *page, const cd_report_stream *stream) {
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(cd_listed_domain));
    /* Of bins the states take turns, or the first pages would all be quiescent. */
    for (size_t rank = 0, before = CD_NONE; before != all->len; rank++) {
        before = all->len;
        for (size_t i = 0; i < stream->state_count; i++)
            if (rank < stream->states[i].domains->len)
                g_array_append_val(
                    all, g_array_index(stream->states[i].domains, cd_listed_domain, rank));
    }
    if (!stream->covers_bases) g_array_sort(all, cd_listed_domain_compare);
    start_table(page, stream);
    for (size_t i = 0; i < all->len && cd_html_row(page); i++)
        write_domain(page, stream, &g_array_index(all, cd_listed_domain, i));
    cd_html_table_end(
        page, (size_t)stream->runs,
        CD_TEXT_OF("The %s runs of each state; chromdom segment lists all. Places count "
                   "from 1, as genome browsers do. Click a title to sort.",
                   stream->tested ? "highest-scoring" : "largest"));
}

void cd_figures_domains(cd_html_page *page, const cd_report_stream *stream) {
    if (stream->runs == 0) return;
    cd_html_enter_section(page, CD_SECTION_DOMAINS);
    add_sizes(page, stream);
    add_table(page, stream);
}
