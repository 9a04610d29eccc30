/* The sizes of the runs, and the table of the best. */
#include <math.h>

#include "report/figures.h"
#include "report/plot.h"

static void add_sizes(cd_page *page, const cd_survey *survey) {
    bool in_bases = survey->covers_bases && survey->header->bin_width;
    double unit = in_bases ? (double)survey->header->bin_width : 1;
    cd_phrase title = cd_phrase_of("%s in the run", survey->unit);
    cd_plot *plot = cd_plot_new((cd_plot_style){
        in_bases ? "length" : title.text, "runs", in_bases ? CD_SCALE_LOG_BASES : CD_SCALE_LOG,
        survey->tested ? CD_SCALE_LOG : CD_SCALE_WHOLE, .same_x = true, .same_y = survey->tested});
    for (size_t i = 0; i < survey->state_count * CD_SIZE_CLASSES; i++) {
        const cd_surveyed_state *state = &survey->states[i / CD_SIZE_CLASSES];
        size_t class = i % CD_SIZE_CLASSES;
        double least = ldexp(1, (int)class), significant = state->by_size[true][class];
        double all = significant + state->by_size[false][class];
        if (all == 0) continue;
        cd_phrase name = cd_survey_state_name(survey, i / CD_SIZE_CLASSES + 1);
        cd_phrase tip = cd_phrase_of("%s runs of %s to %s %s", CD_NUMBER(all), CD_NUMBER(least),
                                     CD_NUMBER(2 * least - 1), survey->unit);
        cd_mark bar = {CD_MARK_BAR,           name.text,
                       .tip = tip.text,       .y = all,
                       .low = least * unit,   .high = 2 * least * unit,
                       .color = state->color, .faint = survey->tested};
        cd_plot_add(plot, bar);
        if (significant == 0) continue;
        tip = cd_phrase_of("%s of %s are significant", CD_NUMBER(significant), tip.text);
        bar.y = significant;
        bar.faint = false;
        cd_plot_add(plot, bar);
    }
    cd_page_figure(
        page, cd_plot_draw(plot), "Run sizes",
        CD_TEXT_OF(
            "A run is an unbroken stretch of one state. Each bar spans a doubling of size.%s",
            survey->tested ? " Pale bars count all runs, and solid bars the significant domains."
                           : ""));
}

static void write_domain(cd_page *page, const cd_survey *survey, const cd_listed_domain *domain) {
    const cd_header *header = survey->header;
    if (cd_names_count(header->samples) > 1)
        cd_page_cell(page, cd_names_at(header->samples, domain->sample));
    cd_page_cell_chip(page, cd_survey_state_name(survey, domain->state).text,
                      survey->states[domain->state - 1].color);
    cd_page_cell(page,
                 cd_survey_place(survey, domain->chromosome, domain->start, domain->end).text);
    cd_page_cell_number(page, domain->size);
    double length = domain->end - domain->start;
    if (survey->has_coordinates) cd_page_cell_sorted(page, cd_phrase_bases(length).text, length);
    if (survey->tested) {
        cd_page_cell_number(page, domain->score);
        cd_page_cell_number(page, domain->q);
        cd_page_cell(page, domain->significant ? "yes" : "no");
    }
    if (survey->name_column != CD_NONE) cd_page_cell(page, domain->genes ?: "");
}

static void start_table(cd_page *page, const cd_survey *survey) {
    const struct {
        const char *title;
        bool shown;
    } columns[] = {{"sample", cd_names_count(survey->header->samples) > 1},
                   {"state", true},
                   {"place", true},
                   {survey->unit, true},
                   {"length", survey->has_coordinates},
                   {"score", survey->tested},
                   {"q", survey->tested},
                   {"significant", survey->tested},
                   {"names", survey->name_column != CD_NONE}};
    const char *titles[G_N_ELEMENTS(columns) + 1] = {0};
    for (size_t i = 0, used = 0; i < G_N_ELEMENTS(columns); i++)
        if (columns[i].shown) titles[used++] = columns[i].title;
    cd_page_table(page, "Runs", titles, false);
}

static void add_table(cd_page *page, const cd_survey *survey) {
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(cd_listed_domain));
    /* Of bins the states take turns, or the first pages would all be quiescent. */
    for (size_t rank = 0, before = CD_NONE; before != all->len; rank++) {
        before = all->len;
        for (size_t i = 0; i < survey->state_count; i++)
            if (rank < survey->states[i].domains->len)
                g_array_append_val(
                    all, g_array_index(survey->states[i].domains, cd_listed_domain, rank));
    }
    if (!survey->covers_bases) g_array_sort(all, cd_listed_domain_compare);
    start_table(page, survey);
    for (size_t i = 0; i < all->len && cd_page_row(page); i++)
        write_domain(page, survey, &g_array_index(all, cd_listed_domain, i));
    cd_page_table_end(
        page, (size_t)survey->runs,
        CD_TEXT_OF("The %s runs of each state; chromdom segment lists all. Places count "
                   "from 1, as genome browsers do. Click a title to sort.",
                   survey->tested ? "highest-scoring" : "largest"));
}

void cd_figures_domains(cd_page *page, const cd_survey *survey) {
    if (survey->runs == 0) return;
    cd_page_section(page, CD_SECTION_DOMAINS);
    add_sizes(page, survey);
    add_table(page, survey);
}
