/* Genes are drawn as a heatmap with a column each, as in Larson and Yuan (2010), and bins as the
 * tracks of a genome browser. */
#include "report/locus.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "report/axis.h"
#include "stream/columns.h"

#define SAMPLED_BLOCKS 24 /* from which a track's range is taken */
#define MOST_CELLS 430    /* across */
#define MOST_SAMPLES 12   /* whose states are shown */
#define LEFT 104.0
#define WIDTH 860.0
#define ROW 19.0
#define PROFILE 27.0
#define GENE_LANES 4
#define SHADES 24

static void add_column(cd_locus_tracks *tracks, const cd_header *header, size_t index, bool *used) {
    const cd_column *column = &header->columns[index];
    if (used[index] || column->type == CD_TEXT) return;
    used[index] = true;
    const char *name = column->name;
    if (!isnan(column->attributes.offset)) name = column->attributes.mark ?: name;
    size_t track = 0;
    while (track < tracks->count && strcmp(tracks->names[track], name) != 0) track++;
    if (track == CD_LOCUS_TRACKS) {
        tracks->left_out++;
        return;
    }
    if (track == tracks->count) tracks->names[tracks->count++] = name;
    tracks->track_of[tracks->column_count] = (uint8_t)track;
    tracks->columns[tracks->column_count++] = index;
}

static void add_named(cd_locus_tracks *tracks, const cd_header *header, char *const *names,
                      bool *used) {
    for (; *names; names++) {
        size_t index = cd_header_find(header, *names);
        if (index != CD_NONE) add_column(tracks, header, index, used);
    }
}

bool cd_locus_tracks_choose(cd_locus_tracks *tracks, const cd_header *header, const char *list) {
    g_autofree bool *used = g_new0(bool, header->column_count);
    if (list) {
        g_autofree cd_columns *chosen = cd_columns_choose_numbers(header, list);
        for (size_t i = 0; chosen && i < chosen->count; i++)
            add_column(tracks, header, chosen->index[i], used);
        return chosen;
    }
    for (size_t i = 0; header->model && i < header->model->emission_count; i++) {
        add_named(tracks, header, header->model->emissions[i].columns, used);
        add_named(tracks, header, header->model->emissions[i].predictors, used);
    }
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == CD_ROLE_SIGNAL) add_column(tracks, header, i, used);
    size_t cluster = cd_header_find(header, "cluster");
    if (cluster != CD_NONE) add_column(tracks, header, cluster, used);
    return true;
}

/* Each record's value on a track. */
static void find_track_values(const cd_locus_tracks *tracks, size_t track, cd_block *block,
                              double *values) {
    uint32_t observed[CD_BLOCK_RECORDS];
    memset(observed, 0, block->count * sizeof *observed);
    memset(values, 0, block->count * sizeof *values);
    for (size_t j = 0; j < tracks->column_count; j++) {
        if (tracks->track_of[j] != track) continue;
        const double *column = cd_block_numbers(block, tracks->columns[j]);
        for (size_t i = 0; i < block->count; i++) {
            if (!isfinite(column[i])) continue;
            values[i] += column[i];
            observed[i]++;
        }
    }
    for (size_t i = 0; i < block->count; i++) values[i] /= observed[i];
}

/* Peaks are rare among bins, so their range reaches further into the tail. */
void cd_locus_tracks_find_ranges(cd_locus_tracks *tracks, const cd_report_stream *stream) {
    g_autoptr(cd_block) block = cd_block_new();
    g_autofree double *sample = g_new(double, SAMPLED_BLOCKS *CD_BLOCK_RECORDS);
    size_t step = stream->blocks->len / SAMPLED_BLOCKS + 1;
    for (size_t track = 0; track < tracks->count; track++) {
        size_t count = 0;
        for (size_t index = 0; cd_source_block(stream->source, index, block); index += step) {
            double *values = sample + count;
            find_track_values(tracks, track, block, values);
            for (size_t i = 0; i < block->count; i++)
                if (isfinite(values[i])) sample[count++] = values[i];
        }
        if (!count) continue;
        size_t tail = count / (stream->covers_bases ? 1000 : 50);
        double *low = &tracks->low[track], *high = &tracks->high[track];
        *low = gsl_stats_select(sample, 1, count, tail);
        *high = gsl_stats_select(sample, 1, count, count - 1 - tail);
        if (*high == *low) gsl_stats_minmax(low, high, sample, 1, count);
    }
}

/* A locus is cut into cells: of equal length for bins, and of one gene, or a few, for genes. */
typedef struct {
    const cd_report_stream *stream;
    const cd_locus_tracks *tracks;
    const cd_locus *locus;

    size_t cell_count;
    GArray *gene_places;   /* double: of each gene; empty for bins */
    GPtrArray *gene_names; /* likewise */
    double sums[CD_LOCUS_TRACKS][MOST_CELLS], counts[CD_LOCUS_TRACKS][MOST_CELLS];
    size_t sample_count, samples[MOST_SAMPLES]; /* the locus's own comes first */
    uint16_t states[MOST_SAMPLES][MOST_CELLS];  /* 0 for none */

    cd_svg *svg; /* its height is where the next row goes */
    double cell_width;
} locus_view;

/* The sample's next block from `*index` on that reaches into the locus; or NULL. */
static const cd_placed_block *next_block(const locus_view *view, size_t sample, size_t *index) {
    for (; *index < view->stream->blocks->len; ++*index) {
        const cd_report_block *one = cd_report_block_at(view->stream, *index);
        if (one->sample == sample && one->chromosome == view->locus->chromosome &&
            cd_locus_overlaps(view->locus, one->low, one->high))
            return cd_report_fetch(view->stream, (*index)++);
    }
    return NULL;
}

static void list_genes(locus_view *view) {
    const cd_placed_block *at;
    for (size_t index = 0; (at = next_block(view, view->locus->sample, &index));) {
        for (size_t i = 0; i < at->block->count; i++) {
            if (!cd_locus_overlaps(view->locus, at->from[i], at->to[i])) continue;
            g_array_append_val(view->gene_places, at->from[i]);
            g_ptr_array_add(view->gene_names,
                            g_strdup(cd_report_record_name(view->stream, at->block, i).text));
        }
    }
}

typedef struct {
    size_t first, end;
} cell_range;

/* The cells of a record. Another sample's gene takes the cell of the gene at its place, if there
 * is one; `*gene` is the next of the locus's genes that it may be. */
static cell_range cells_of(const locus_view *view, double from, double to, size_t *gene) {
    const cd_locus *locus = view->locus;
    if (!cd_locus_overlaps(locus, from, to)) return (cell_range){0};
    if (view->stream->covers_bases) {
        double scale = MOST_CELLS / (locus->to - locus->from);
        size_t first = MIN((size_t)(fmax(from - locus->from, 0) * scale), MOST_CELLS - 1);
        return (cell_range){first,
                            CLAMP((size_t)((to - locus->from) * scale), first + 1, MOST_CELLS)};
    }
    const double *places = (const double *)view->gene_places->data;
    size_t genes = view->gene_places->len;
    while (*gene < genes && places[*gene] < from) ++*gene;
    if (*gene == genes || places[*gene] != from) return (cell_range){0};
    size_t cell = (*gene)++ * view->cell_count / genes;
    return (cell_range){cell, cell + 1};
}

static void add_values(locus_view *view, size_t track, cd_block *block, const cell_range *cells) {
    double values[CD_BLOCK_RECORDS];
    find_track_values(view->tracks, track, block, values);
    for (size_t i = 0; i < block->count; i++) {
        for (size_t cell = cells[i].first; cell < cells[i].end && isfinite(values[i]); cell++) {
            view->sums[track][cell] += values[i];
            view->counts[track][cell]++;
        }
    }
}

/* Adds a row of states, in which a cell has that of its last record. The first row's sample gives
 * the tracks too. */
static void add_sample(locus_view *view, size_t sample) {
    size_t row = view->sample_count++, column = view->stream->state_column;
    view->samples[row] = sample;
    const cd_placed_block *at;
    for (size_t index = 0, gene = 0; (at = next_block(view, sample, &index));) {
        const double *states = cd_block_numbers_or_null(at->block, column);
        cell_range cells[CD_BLOCK_RECORDS];
        for (size_t i = 0; i < at->block->count; i++) {
            cells[i] = cells_of(view, at->from[i], at->to[i], &gene);
            for (size_t cell = cells[i].first; cell < cells[i].end && states && states[i] > 0;
                 cell++)
                view->states[row][cell] = (uint16_t)states[i];
        }
        for (size_t track = 0; row == 0 && track < view->tracks->count; track++)
            add_values(view, track, at->block, cells);
    }
}

static void read_cells(locus_view *view) {
    bool of_bins = view->stream->covers_bases;
    if (!of_bins) list_genes(view);
    view->cell_count = of_bins ? MOST_CELLS : MIN(view->gene_places->len, MOST_CELLS);
    add_sample(view, view->locus->sample);
    for (size_t i = 0; i < cd_names_count(view->stream->header->samples); i++)
        if (i != view->locus->sample && view->sample_count < MOST_SAMPLES) add_sample(view, i);
}

static double x_of_cell(const locus_view *on, size_t cell) {
    return LEFT + (double)cell * on->cell_width;
}

/* For genes, the left edge of the first at or after the place. */
static double x_of_place(const locus_view *on, double place) {
    const GArray *places = on->gene_places;
    if (!places->len)
        return LEFT +
               WIDTH * CLAMP((place - on->locus->from) / (on->locus->to - on->locus->from), 0, 1);
    size_t gene = 0;
    while (gene < places->len && g_array_index(places, double, gene) < place) gene++;
    return x_of_cell(on, gene * on->cell_count / places->len);
}

static void name_row(const locus_view *on, const char *name, double height) {
    cd_svg_text(on->svg, LEFT - 8, on->svg->height + height / 2, cd_phrase_cut(name, 13).text,
                (cd_font){.anchor = CD_RIGHT});
}

/* Equal neighbours become one shape, and 0 is left empty. */
static void draw_row(const locus_view *on, const char *name, const uint32_t *colors) {
    name_row(on, name, ROW - 1);
    for (size_t first = 0, end = 0; first < on->cell_count; first = end) {
        while (end < on->cell_count && colors[end] == colors[first]) end++;
        cd_box box = {x_of_cell(on, first), on->svg->height, (double)(end - first) * on->cell_width,
                      ROW - 1};
        if (colors[first]) cd_svg_rect(on->svg, box, colors[first], NULL);
    }
    on->svg->height += ROW;
}

static void draw_states(const locus_view *on) {
    const cd_report_stream *stream = on->stream;
    for (size_t row = 0; stream->runs > 0 && row < on->sample_count; row++) {
        uint32_t colors[MOST_CELLS] = {0};
        for (size_t cell = 0; cell < on->cell_count; cell++) {
            size_t state = on->states[row][cell];
            if (state) colors[cell] = MAX(stream->states[state - 1].color, 1);
        }
        const char *sample = cd_names_at(stream->header->samples, on->samples[row]);
        draw_row(on, on->sample_count > 1 ? sample : "state", colors);
    }
    on->svg->height += 8;
}

static double value_of(const locus_view *on, size_t track, size_t cell) {
    return on->sums[track][cell] / on->counts[track][cell];
}

static void draw_shades(const locus_view *on, size_t track) {
    double low = on->tracks->low[track], high = on->tracks->high[track];
    uint32_t colors[MOST_CELLS] = {0};
    for (size_t cell = 0; cell < on->cell_count; cell++) {
        double above = value_of(on, track, cell) - low;
        double shade = above <= 0 ? 0 : above / (high - low);
        if (low >= 0) shade = pow(shade, 0.7); /* counts and RPKM crowd at the low end */
        colors[cell] = cd_svg_shade(round(shade * SHADES) / SHADES, false);
    }
    draw_row(on, on->tracks->names[track], colors);
}

static void draw_profile(const locus_view *on, size_t track) {
    double low = fmin(on->tracks->low[track], 0), high = on->tracks->high[track];
    double floor_y = on->svg->height + PROFILE - 3;
    for (size_t cell = 0; cell < on->cell_count; cell++)
        high = fmax(high, value_of(on, track, cell));
    GString *body = on->svg->body;
    g_string_append_printf(body, "<path fill='#34506b' d='M%g %g", LEFT, floor_y);
    double last = 0;
    for (size_t cell = 0; cell <= on->cell_count; cell++) {
        double share = cell < on->cell_count ? (value_of(on, track, cell) - low) / (high - low) : 0;
        double height = round(fmax(share, 0) * (PROFILE - 5));
        if (height != last)
            g_string_append_printf(body, "H%gV%g", x_of_cell(on, cell), floor_y - height);
        last = height;
    }
    g_string_append(body, "z'/>");
    cd_svg_line(on->svg, (cd_point){LEFT, floor_y + 0.5}, (cd_point){LEFT + WIDTH, floor_y + 0.5},
                CD_FAINT, 1, false);
    cd_svg_text(on->svg, LEFT + WIDTH + 5, on->svg->height + 7, cd_phrase_compact(high).text,
                (cd_font){.size = 10, .color = CD_MUTED});
    name_row(on, on->tracks->names[track], PROFILE);
    on->svg->height += PROFILE;
}

static bool in_focus(const locus_view *on, size_t gene) {
    double place = g_array_index(on->gene_places, double, gene);
    return place >= on->locus->focus_from && place < on->locus->focus_to;
}

/* Where names would touch, only every so many are written, in step with the first in focus. */
static void draw_names(const locus_view *on) {
    const GPtrArray *names = on->gene_names;
    double gene_width = on->cell_width * (double)on->cell_count / names->len, longest = 0;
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

/* False when no lane has room for it. */
static bool draw_gene(const locus_view *on, const cd_gene *gene, double *lane_ends) {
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
        return true;
    }
    return false;
}

static void draw_annotation(const locus_view *on, const cd_genes *genes) {
    double lane_ends[GENE_LANES] = {0};
    size_t chromosome = on->locus->chromosome, skipped = 0;
    on->svg->height += 6;
    name_row(on, "genes", 10);
    for (size_t i = genes->first[chromosome]; i < genes->first[chromosome + 1]; i++) {
        const cd_gene *gene = &genes->list[i];
        if (cd_locus_overlaps(on->locus, (double)gene->body.start, (double)gene->body.end))
            skipped += !draw_gene(on, gene, lane_ends);
    }
    if (skipped)
        cd_svg_text(on->svg, LEFT - 8, on->svg->height + 22, CD_TEXT_OF("%zu not shown", skipped),
                    (cd_font){CD_RIGHT, 10.5, .color = CD_MUTED});
    for (size_t lane = 0; lane < GENE_LANES; lane++)
        if (!lane || lane_ends[lane] != 0) on->svg->height += 23;
}

static void draw_heading(const locus_view *on) {
    const cd_report_stream *stream = on->stream;
    const cd_locus *locus = on->locus;
    cd_phrase size = stream->covers_bases
                         ? cd_phrase_bases(locus->to - locus->from)
                         : cd_phrase_of("%s %s", CD_NUMBER(on->gene_places->len), stream->unit);
    const char *sample = cd_names_at(stream->header->samples, locus->sample);
    cd_svg_text(on->svg, LEFT, 8,
                CD_TEXT_OF("%s  ·  %s%s%s",
                           cd_report_region(stream, locus->chromosome, locus->from, locus->to).text,
                           size.text, *sample ? "  ·  marks of " : "", sample),
                (cd_font){.bold = true});
    double from = x_of_place(on, locus->focus_from), to = x_of_place(on, locus->focus_to);
    if (locus->focus_to > locus->focus_from)
        cd_svg_rect(on->svg, (cd_box){from, 23, fmax(to - from, 2), 3}, CD_INK, NULL);
    on->svg->height = 30;
}

static void draw_view(const locus_view *on, const cd_genes *annotation) {
    bool of_bins = on->stream->covers_bases;
    cd_svg *svg = on->svg;
    draw_heading(on);
    g_string_append(svg->body, "<g shape-rendering='crispEdges'>");
    draw_states(on);
    for (size_t i = 0; i < on->tracks->count; i++) (of_bins ? draw_profile : draw_shades)(on, i);
    g_string_append(svg->body, "</g>");
    if (of_bins) {
        if (annotation) draw_annotation(on, annotation);
        cd_axis_draw_ruler(&(cd_axis){CD_AXIS_POSITION, on->locus->from, on->locus->to}, svg, LEFT,
                           svg->height + 4, WIDTH);
        svg->height += 26;
    } else if (on->cell_count) {
        draw_names(on);
    }
    double legend_y = svg->height + 16;
    if (!of_bins) svg->width -= 170;
    cd_report_legend(on->stream, svg);
    if (!of_bins) cd_svg_shade_key(svg, svg->width + 4, legend_y, false, "low", "high");
    svg->width = CD_SVG_FULL;
}

cd_svg *cd_locus_draw(const cd_locus *locus, const cd_report_stream *stream,
                      const cd_locus_tracks *tracks, const cd_genes *annotation) {
    g_autoptr(GArray) gene_places = g_array_new(false, false, sizeof(double));
    g_autoptr(GPtrArray) gene_names = g_ptr_array_new_with_free_func(g_free);
    g_autofree locus_view *view = g_new(locus_view, 1);
    *view = (locus_view){stream,
                         tracks,
                         locus,
                         .gene_places = gene_places,
                         .gene_names = gene_names,
                         .svg = cd_svg_new(CD_SVG_FULL, 0)};
    read_cells(view);
    view->cell_width = fmin(WIDTH / (double)view->cell_count, 48);
    draw_view(view, annotation);
    return view->svg;
}
