/* Genes are drawn as a heatmap with a column each, as in Larson and Yuan (2010), and bins as the
 * tracks of a genome browser. */
#include <math.h>

#include "report/axis.h"
#include "report/figures.h"
#include "report/locus.h"

#define LEFT 104.0
#define WIDTH 860.0
#define ROW 19.0
#define PROFILE 27.0
#define GENE_LANES 4
#define SHADES 24

typedef struct {
    const cd_tracks *tracks;
    const cd_locus *locus;
    const cd_locus_cells *cells;
    cd_svg *svg; /* its height is where the next row goes */
    double cell_width;
} view;

static double x_of_cell(const view *on, size_t cell) {
    return LEFT + (double)cell * on->cell_width;
}

/* For genes, the left edge of the first at or after the place. */
static double x_of_place(const view *on, double place) {
    const GArray *places = on->cells->places;
    if (!places->len)
        return LEFT +
               WIDTH * CLAMP((place - on->locus->from) / (on->locus->to - on->locus->from), 0, 1);
    size_t gene = 0;
    while (gene < places->len && g_array_index(places, double, gene) < place) gene++;
    return x_of_cell(on, gene * on->cells->count / places->len);
}

static void name_row(const view *on, const char *name, double height) {
    cd_svg_text(on->svg, LEFT - 8, on->svg->height + height / 2, cd_phrase_cut(name, 13).text,
                (cd_font){.anchor = CD_RIGHT});
}

/* Equal neighbours become one shape, and 0 is left empty. */
static void draw_row(const view *on, const char *name, const uint32_t *colors) {
    name_row(on, name, ROW - 1);
    for (size_t first = 0, end = 0; first < on->cells->count; first = end) {
        while (end < on->cells->count && colors[end] == colors[first]) end++;
        cd_box box = {x_of_cell(on, first), on->svg->height, (double)(end - first) * on->cell_width,
                      ROW - 1};
        if (colors[first]) cd_svg_rect(on->svg, box, colors[first], NULL);
    }
    on->svg->height += ROW;
}

static void draw_states(const view *on) {
    const cd_survey *survey = on->tracks->survey;
    for (size_t row = 0; survey->runs > 0 && row < on->cells->sample_count; row++) {
        uint32_t colors[CD_LOCUS_CELLS] = {0};
        for (size_t cell = 0; cell < on->cells->count; cell++) {
            size_t state = on->cells->states[row][cell];
            if (state) colors[cell] = MAX(survey->states[state - 1].color, 1);
        }
        const char *sample = cd_names_at(survey->header->samples, on->cells->samples[row]);
        draw_row(on, on->cells->sample_count > 1 ? sample : "state", colors);
    }
    on->svg->height += 8;
}

static double value_of(const view *on, size_t track, size_t cell) {
    return on->cells->sums[track][cell] / on->cells->counts[track][cell];
}

static void draw_shades(const view *on, size_t index) {
    const cd_track *track = &on->tracks->tracks[index];
    uint32_t colors[CD_LOCUS_CELLS] = {0};
    for (size_t cell = 0; cell < on->cells->count; cell++) {
        double above = value_of(on, index, cell) - track->low;
        double shade = above <= 0 ? 0 : above / (track->high - track->low);
        if (track->low >= 0) shade = pow(shade, 0.7); /* counts and RPKM crowd at the low end */
        colors[cell] = cd_svg_shade(round(shade * SHADES) / SHADES, false);
    }
    draw_row(on, track->name, colors);
}

static void draw_profile(const view *on, size_t index) {
    const cd_track *track = &on->tracks->tracks[index];
    double low = fmin(track->low, 0), high = track->high, floor_y = on->svg->height + PROFILE - 3;
    for (size_t cell = 0; cell < on->cells->count; cell++)
        high = fmax(high, value_of(on, index, cell));
    GString *body = on->svg->body;
    g_string_append_printf(body, "<path fill='#34506b' d='M%g %g", LEFT, floor_y);
    double last = 0;
    for (size_t cell = 0; cell <= on->cells->count; cell++) {
        double share =
            cell < on->cells->count ? (value_of(on, index, cell) - low) / (high - low) : 0;
        double height = round(fmax(share, 0) * (PROFILE - 5));
        if (height != last)
            g_string_append_printf(body, "H%gV%g", x_of_cell(on, cell), floor_y - height);
        last = height;
    }
    g_string_append(body, "z'/>");
    cd_svg_line(on->svg, LEFT, floor_y + 0.5, LEFT + WIDTH, floor_y + 0.5, CD_FAINT);
    cd_svg_text(on->svg, LEFT + WIDTH + 5, on->svg->height + 7, cd_phrase_compact(high).text,
                (cd_font){.size = 10, .color = CD_MUTED});
    name_row(on, track->name, PROFILE);
    on->svg->height += PROFILE;
}

static bool in_focus(const view *on, size_t gene) {
    double place = g_array_index(on->cells->places, double, gene);
    return place >= on->locus->focus_from && place < on->locus->focus_to;
}

/* Where names would touch, only every so many are written, in step with the first in focus. */
static void draw_names(const view *on) {
    const GPtrArray *names = on->cells->names;
    double gene_width = on->cell_width * (double)on->cells->count / names->len, longest = 0;
    size_t step = (size_t)ceil(13 / gene_width), first = 0;
    while (first < names->len && !in_focus(on, first)) first++;
    for (size_t gene = first % step; gene < names->len; gene += step) {
        cd_phrase name = cd_phrase_cut(names->pdata[gene], 18);
        longest = fmax(longest, cd_svg_text_width(name.text));
        cd_svg_text(
            on->svg, LEFT + ((double)gene + 0.5) * gene_width, on->svg->height + 5, name.text,
            (cd_font){CD_RIGHT, 10.5, -60, first == names->len || in_focus(on, gene) ? 0 : CD_MUTED,
                      .italic = true});
    }
    on->svg->height += longest * 0.76 + 8;
}

static void draw_gene(const view *on, const cd_gene *gene, double *lane_ends, size_t *skipped) {
    double from = x_of_place(on, (double)gene->body.start),
           to = x_of_place(on, (double)gene->body.end);
    cd_phrase name =
        cd_phrase_of(gene->strand == '+' ? "%s ›" : "‹ %s", cd_phrase_cut(gene->name, 18).text);
    double width = cd_svg_text_width(name.text) * 0.875, left = fmin(from, CD_SVG_FULL - width);
    for (size_t lane = 0; lane < GENE_LANES; lane++) {
        if (lane_ends[lane] > left) continue;
        double y = on->svg->height + 23 * (double)lane;
        cd_svg_rect(on->svg, (cd_box){from, y, fmax(to - from, 1), 4}, CD_MUTED, NULL);
        cd_svg_text(on->svg, left, y + 12, name.text, (cd_font){.size = 10.5, .italic = true});
        lane_ends[lane] = fmax(to, left + width) + 6;
        return;
    }
    ++*skipped;
}

static void draw_annotation(const view *on) {
    const cd_genes *genes = on->tracks->genes;
    double lane_ends[GENE_LANES] = {0};
    size_t chromosome = on->locus->chromosome, skipped = 0;
    on->svg->height += 6;
    name_row(on, "genes", 10);
    for (size_t i = genes->first[chromosome]; i < genes->first[chromosome + 1]; i++) {
        const cd_gene *gene = &genes->list[i];
        if ((double)gene->body.end > on->locus->from && (double)gene->body.start < on->locus->to)
            draw_gene(on, gene, lane_ends, &skipped);
    }
    if (skipped)
        cd_svg_text(on->svg, LEFT - 8, on->svg->height + 22, CD_TEXT_OF("%zu not shown", skipped),
                    (cd_font){CD_RIGHT, 10.5, .color = CD_MUTED});
    for (size_t lane = 0; lane < GENE_LANES; lane++)
        if (!lane || lane_ends[lane] != 0) on->svg->height += 23;
}

static void draw_heading(const view *on) {
    const cd_survey *survey = on->tracks->survey;
    const cd_locus *locus = on->locus;
    cd_phrase size = survey->covers_bases
                         ? cd_phrase_bases(locus->to - locus->from)
                         : cd_phrase_of("%s %s", CD_NUMBER(on->cells->places->len), survey->unit);
    const char *sample = cd_names_at(survey->header->samples, locus->sample);
    cd_svg_text(on->svg, LEFT, 8,
                CD_TEXT_OF("%s  ·  %s%s%s",
                           cd_survey_place(survey, locus->chromosome, locus->from, locus->to).text,
                           size.text, *sample ? "  ·  marks of " : "", sample),
                (cd_font){.bold = true});
    double from = x_of_place(on, locus->focus_from), to = x_of_place(on, locus->focus_to);
    if (locus->focus_to > locus->focus_from)
        cd_svg_rect(on->svg, (cd_box){from, 23, fmax(to - from, 2), 3}, CD_INK, NULL);
    on->svg->height = 30;
}

cd_svg *cd_locus_draw(const cd_tracks *tracks, const cd_locus *locus, const cd_locus_cells *cells) {
    bool of_bins = tracks->survey->covers_bases;
    view on = {tracks, locus, cells, cd_svg_new(CD_SVG_FULL, 0),
               fmin(WIDTH / (double)cells->count, 48)};
    draw_heading(&on);
    g_string_append(on.svg->body, "<g shape-rendering='crispEdges'>");
    draw_states(&on);
    for (size_t i = 0; i < tracks->count; i++) (of_bins ? draw_profile : draw_shades)(&on, i);
    g_string_append(on.svg->body, "</g>");
    if (of_bins) {
        if (tracks->genes) draw_annotation(&on);
        cd_axis_draw_ruler(&(cd_axis){CD_SCALE_POSITION, locus->from, locus->to}, on.svg, LEFT,
                           on.svg->height + 4, WIDTH);
        on.svg->height += 26;
    } else if (cells->count) {
        draw_names(&on);
    }
    double legend_y = on.svg->height + 16;
    if (!of_bins) on.svg->width -= 170;
    cd_figures_state_legend(on.svg, tracks->survey);
    if (!of_bins) cd_svg_shade_key(on.svg, on.svg->width + 4, legend_y, false, "low", "high");
    on.svg->width = CD_SVG_FULL;
    return on.svg;
}
