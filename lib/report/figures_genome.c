/* The states along the chromosomes. Each thin slice shows the shares of the states in it, because
 * its commonest state would be quiescent nearly everywhere. */
#include <math.h>

#include "formats/genome/chromosomes.h"
#include "report/axis.h"
#include "report/figures.h"

#define SLICES 450
#define SLICE_WIDTH 2
#define LEFT 92
#define MOST_CHROMOSOMES 40
#define NEXT_SLICE_WEIGHT 1e-12F /* of a gene, which counts there only if that slice is empty */
#define MOST_BYTES 2500000       /* of all samples' drawings */
#define MOST_SAMPLES 100

typedef struct {
    size_t chromosome;
    const char *name;
    double low, high;
} chromosome_extent;

/* Many chromosomes get a row each. A lone one may be wrapped into several rows. */
typedef struct {
    const cd_report_stream *stream;
    chromosome_extent extents[MOST_CHROMOSOMES];
    size_t count, left_out;
    size_t wraps;   /* rows of each chromosome */
    double span;    /* bases in a row */
    int height;     /* of a row */
    float *weights; /* [extent][wrap][slice][state] */
} genome_layout;

static int compare_lengths(const void *first, const void *second) {
    const chromosome_extent *a = first, *b = second;
    if (a->high - a->low != b->high - b->low) return a->high - a->low > b->high - b->low ? -1 : 1;
    return a->chromosome < b->chromosome ? -1 : 1;
}

static int compare_names(const void *first, const void *second) {
    return cd_chromosomes_compare(((const chromosome_extent *)first)->name,
                                  ((const chromosome_extent *)second)->name);
}

static void choose_chromosomes(genome_layout *map) {
    const cd_report_stream *stream = map->stream;
    size_t count = cd_names_count(stream->header->chromosomes);
    g_autofree chromosome_extent *extents = g_new(chromosome_extent, count);
    for (size_t i = 0; i < count; i++)
        extents[i] =
            (chromosome_extent){i, cd_names_at(stream->header->chromosomes, i), INFINITY, 0};
    for (size_t i = 0; i < stream->blocks->len; i++) {
        const cd_report_block *block = cd_report_block_at(stream, i);
        extents[block->chromosome].low = fmin(extents[block->chromosome].low, block->low);
        extents[block->chromosome].high = fmax(extents[block->chromosome].high, block->high);
    }
    qsort(extents, count, sizeof *extents, compare_lengths);
    for (size_t i = 0; i < count && isfinite(extents[i].low); i++) {
        bool visible =
            extents[i].high - extents[i].low >= (extents[0].high - extents[0].low) / SLICES;
        if (map->count < MOST_CHROMOSOMES && (visible || i < 25))
            map->extents[map->count++] = extents[i];
        else
            map->left_out++;
    }
    qsort(map->extents, map->count, sizeof(chromosome_extent), compare_names);
}

static void lay_out(genome_layout *map) {
    choose_chromosomes(map);
    double longest = 1;
    for (chromosome_extent *one = map->extents; one < map->extents + map->count; one++) {
        if (map->count > 1) one->low = 0; /* they share one ruler */
        longest = fmax(longest, one->high - one->low);
    }
    size_t records = map->stream->source->count / cd_names_count(map->stream->header->samples);
    map->wraps = map->count == 1 && map->stream->has_coordinates ? CLAMP(records / 5000, 1, 6) : 1;
    map->span = longest / (double)map->wraps;
    map->height = map->count * map->wraps > 12 ? 18 : 40;
}

static size_t slices_of(const genome_layout *map) { return map->wraps * SLICES; }

static void add_weights(const genome_layout *map, size_t row, const cd_placed_block *places) {
    size_t states = map->stream->state_count, last = slices_of(map) - 1;
    float *weights = map->weights + row * slices_of(map) * states;
    const double *found = cd_block_numbers(places->block, map->stream->state_column);
    double scale = SLICES / map->span, origin = map->extents[row].low;
    for (size_t i = 0; i < places->block->count; i++) {
        if (isnan(found[i])) continue;
        double from = (places->from[i] - origin) * scale, to = (places->to[i] - origin) * scale;
        for (size_t slice = (size_t)from; slice <= last && (double)slice < to; slice++)
            weights[slice * states + (size_t)found[i] - 1] +=
                (float)(MIN(to, (double)slice + 1) - MAX(from, (double)slice));
        if (!map->stream->covers_bases && from < (double)last)
            weights[((size_t)from + 1) * states + (size_t)found[i] - 1] += NEXT_SLICE_WEIGHT;
    }
}

static size_t row_of(const genome_layout *map, size_t chromosome) {
    for (size_t row = 0; row < map->count; row++)
        if (map->extents[row].chromosome == chromosome) return row;
    return CD_NONE;
}

/* Under each row is a gap, which holds a ruler when the chromosome is wrapped. */
static int top_of(const genome_layout *map, size_t row) {
    return (int)row * (map->height + (map->wraps > 1 ? 30 : map->stream->tested ? 10 : 6));
}

/* One state's path, in slices across and half pixels down. Small relative moves keep it short. */
typedef struct {
    GString *text;
    int x, y;
} state_path;

static void stack_slice(const genome_layout *map, const float *weights, int x, int top,
                        state_path *paths) {
    size_t states = map->stream->state_count;
    double total = 0, below = 0;
    for (size_t state = 0; state < states; state++) total += weights[state];
    int drawn = 0; /* in half pixels */
    for (size_t state = 0; total > 0 && state < states; state++) {
        below += weights[state];
        int reached = (int)lround(below / total * 2 * map->height);
        if (reached == drawn) continue;
        state_path *path = &paths[state];
        g_string_append_printf(path->text, "m%d% dv%d", x - path->x, 2 * top + drawn - path->y,
                               reached - drawn);
        *path = (state_path){path->text, x, 2 * top + reached};
        drawn = reached;
    }
}

static void draw_states(cd_svg *svg, const genome_layout *map) {
    size_t states = map->stream->state_count;
    state_path paths[CD_MAX_STATES];
    for (size_t state = 0; state < states; state++)
        paths[state] = (state_path){.text = g_string_new("")};
    for (size_t i = 0; i < map->count * slices_of(map); i++)
        stack_slice(map, map->weights + i * states, (int)(i % SLICES), top_of(map, i / SLICES),
                    paths);
    g_string_append_printf(
        svg->body, "<g shape-rendering='crispEdges' transform='translate(%d) scale(%d .5)'>",
        LEFT + SLICE_WIDTH / 2, SLICE_WIDTH);
    for (size_t state = 0; state < states; state++) {
        cd_svg_stroke(svg, paths[state].text->str, map->stream->states[state].color, 1, false);
        g_string_free(paths[state].text, true);
    }
    g_string_append(svg->body, "</g>");
}

static void draw_rows(cd_svg *svg, const genome_layout *map) {
    size_t rows = map->count * map->wraps;
    for (size_t row = 0; row < rows; row++) {
        const chromosome_extent *one = &map->extents[row / map->wraps];
        double from = one->low + (double)(row % map->wraps) * map->span, top = top_of(map, row);
        cd_box box = {LEFT, top, SLICES * SLICE_WIDTH * fmin((one->high - from) / map->span, 1),
                      map->height};
        cd_svg_frame(svg, box, 0xcfd5dc);
        if (row % map->wraps == 0)
            cd_svg_text(svg, LEFT - 8, top + map->height / 2.0, cd_phrase_cut(one->name, 12).text,
                        (cd_font){.anchor = CD_RIGHT});
        cd_axis axis = {map->stream->has_coordinates ? CD_AXIS_POSITION : CD_AXIS_WHOLE, from,
                        from + map->span};
        if (map->wraps > 1 || row == rows - 1)
            cd_axis_draw_ruler(&axis, svg, LEFT, top + map->height + (map->wraps > 1 ? 0 : 10),
                               SLICES * SLICE_WIDTH);
    }
}

static bool underlines(const cd_report_stream *stream) {
    return stream->tested && !stream->covers_bases;
}

static void underline(cd_svg *svg, const genome_layout *map, const cd_listed_domain *domain) {
    const cd_report_stream *stream = map->stream;
    const cd_run *run = &domain->run;
    size_t row = row_of(map, run->chromosome);
    if (row == CD_NONE) return;
    double place = fmax(run->start - map->extents[row].low, 0) / map->span;
    double width = fmin((run->end - run->start) / map->span, floor(place) + 1 - place);
    cd_box box = {LEFT + (place - floor(place)) * SLICES * SLICE_WIDTH,
                  top_of(map, row + (size_t)place) + map->height + 2,
                  fmax(width * SLICES * SLICE_WIDTH, 2), 3};
    cd_svg_rect(svg, box, CD_INK,
                CD_TEXT_OF("%s, %s %s: %s", stream->states[run->state - 1].name.text,
                           CD_NUMBER(run->size), stream->unit,
                           cd_phrase_cut(domain->genes ?: "", 60).text));
}

static cd_svg *draw_sample(const genome_layout *map, size_t sample) {
    const cd_report_stream *stream = map->stream;
    cd_svg *svg =
        cd_svg_new(CD_SVG_FULL, top_of(map, map->count * map->wraps) + (map->wraps > 1 ? 0 : 26));
    draw_states(svg, map);
    draw_rows(svg, map);
    for (size_t state = 0; underlines(stream) && state < stream->state_count; state++) {
        const GArray *domains = stream->states[state].domains;
        for (size_t i = 0; i < domains->len; i++) {
            const cd_listed_domain *domain = &g_array_index(domains, cd_listed_domain, i);
            if (cd_run_is_significant(&domain->run) && domain->run.sample == sample)
                underline(svg, map, domain);
        }
    }
    cd_report_legend(stream, svg);
    return svg;
}

static void close_figure(cd_html_page *page, const genome_layout *map, size_t samples_left_out) {
    const cd_report_stream *stream = map->stream;
    g_autoptr(GString) caption = g_string_new("Each slice");
    if (stream->has_coordinates)
        g_string_append_printf(caption, " of %s", cd_phrase_bases(ceil(map->span / SLICES)).text);
    g_string_append_printf(
        caption, " is divided among the states of its %s, and is white where there are none near.",
        stream->unit);
    if (underlines(stream)) g_string_append(caption, " Significant domains are underlined.");
    if (map->left_out)
        g_string_append_printf(caption, " %s shorter sequences are not drawn.",
                               CD_NUMBER(map->left_out));
    if (samples_left_out)
        g_string_append_printf(caption, " %s more samples are not drawn.",
                               CD_NUMBER(samples_left_out));
    cd_html_figure(page, NULL, "States along the chromosomes", caption->str);
}

void cd_figures_genome(cd_html_page *page, const cd_report_stream *stream) {
    if (stream->runs == 0) return;
    cd_html_enter_section(page, CD_SECTION_GENOME);
    genome_layout map = {.stream = stream};
    lay_out(&map);
    size_t index = 0, bytes = 0, drawn = 0;
    for (; index < stream->blocks->len && bytes < MOST_BYTES && drawn < MOST_SAMPLES; drawn++) {
        size_t sample = cd_report_block_at(stream, index)->sample;
        g_autofree float *weights = g_new0(float, map.count *slices_of(&map) * stream->state_count);
        map.weights = weights;
        for (; index < stream->blocks->len && cd_report_block_at(stream, index)->sample == sample;
             index++) {
            size_t row = row_of(&map, cd_report_block_at(stream, index)->chromosome);
            if (row != CD_NONE) add_weights(&map, row, cd_report_fetch(stream, index));
        }
        cd_svg *svg = draw_sample(&map, sample);
        bytes += svg->body->len;
        const char *name = cd_names_at(stream->header->samples, sample);
        cd_html_pane(page, *name ? name : "genome", svg);
    }
    close_figure(page, &map,
                 index < stream->blocks->len ? cd_names_count(stream->header->samples) - drawn : 0);
}
