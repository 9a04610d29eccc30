#include "formats/tracks/track_writer.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "stream/colors.h"
#include "stream/runs.h"

enum { FLUSH_SIZE = 1 << 16 };

typedef struct {
    const cd_header *header;
    size_t column;
    cd_graph_visit *visit;
    void *context;
    cd_graph_step open; /* its chromosome is CD_NONE before the first record */
} graph_walk;

static bool close_step(graph_walk *walk) {
    return walk->open.chromosome == CD_NONE || walk->visit(&walk->open, walk->context);
}

static bool fits_graph(const graph_walk *walk, const cd_graph_step *next) {
    const char *chromosome = cd_names_at(walk->header->chromosomes, next->chromosome);
    if (isinf(next->value))
        return cd_fail("%s is infinite at %s:%.0f, which no track can show",
                       walk->header->columns[walk->column].name, chromosome, next->start);
    if (next->chromosome == walk->open.chromosome && next->start < walk->open.end)
        return cd_fail("records overlap at %s:%.0f, and a graph has one value for a base; use "
                       "--format bed",
                       chromosome, next->start);
    return true;
}

static bool walk_block(cd_block *block, void *context) {
    graph_walk *walk = context;
    const double *starts = cd_block_numbers(block, cd_header_role(walk->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(walk->header, CD_ROLE_END));
    const double *values = cd_block_numbers(block, walk->column);
    cd_graph_step *open = &walk->open;
    for (size_t i = 0; i < block->count; i++) {
        if (values[i] == open->value && starts[i] == open->end &&
            block->chromosome == open->chromosome) {
            open->end = ends[i];
            continue;
        }
        if (isnan(values[i]) || starts[i] == ends[i]) continue;
        cd_graph_step next = {block->chromosome, starts[i], ends[i], values[i]};
        if (!fits_graph(walk, &next) || !close_step(walk)) return false;
        *open = next;
    }
    return true;
}

bool cd_graph_each(cd_source *source, size_t column, cd_graph_visit *visit, void *context) {
    graph_walk walk = {source->header, column, visit, context, .open.chromosome = CD_NONE};
    return cd_source_each(source, walk_block, &walk) && close_step(&walk);
}

/* Track lines have no escapes, so what would end the value or the line is replaced. */
static void append_setting(GString *text, const char *key, const char *value) {
    g_autofree char *safe = g_strdelimit(g_strdup(value), "\"\\\t\r\n", '_');
    g_string_append_printf(text, " %s=\"%s\"", key, safe);
}

bool cd_track_line_write(const char *name, const char *description, const char *settings,
                         cd_output *output) {
    g_autoptr(GString) text = g_string_new("track");
    append_setting(text, "name", name);
    if (description) append_setting(text, "description", description);
    g_string_append_printf(text, "%s%s\n", *settings ? " " : "", settings);
    return cd_text_flush(text, output);
}

typedef struct {
    const cd_header *header;
    cd_output *output;
    GString *text;
    cd_states_style style;
    GPtrArray *colors; /* "r,g,b" by state, made when first needed */
} track_text;

static void append_number(GString *text, const char *before, double value) {
    char digits[CD_NUMBER_TEXT];
    size_t length = cd_number_format(value, digits);
    for (; *before; before++) g_string_append_c(text, *before);
    g_string_append_len(text, digits, (gssize)length);
}

static void begin_line(const track_text *track, size_t chromosome, double start, double end) {
    cd_dialect_escape(CD_DIALECT_BED, cd_names_at(track->header->chromosomes, chromosome),
                      track->text);
    append_number(track->text, "\t", start);
    append_number(track->text, "\t", end);
}

static bool end_line(const track_text *track) {
    g_string_append_c(track->text, '\n');
    return track->text->len < FLUSH_SIZE || cd_text_flush(track->text, track->output);
}

static bool write_graph_line(const cd_graph_step *step, void *context) {
    const track_text *track = context;
    begin_line(track, step->chromosome, step->start, step->end);
    append_number(track->text, "\t", step->value);
    return end_line(track);
}

bool cd_bedgraph_write(cd_source *source, size_t column, cd_output *output) {
    g_autoptr(GString) text = g_string_new(NULL);
    track_text track = {.header = source->header, .output = output, .text = text};
    return cd_graph_each(source, column, write_graph_line, &track) && cd_text_flush(text, output);
}

/* The model knows the states; or else, if they were imported, their column does. */
size_t cd_states_known(const cd_header *header) {
    size_t state = cd_header_role(header, CD_ROLE_STATE);
    return header->model      ? header->model->states
           : state == CD_NONE ? 0
                              : header->columns[state].attributes.states;
}

static char **colors_known(const cd_header *header) {
    return header->model ? header->model->notes->colors
                         : header->columns[cd_header_role(header, CD_ROLE_STATE)].attributes.colors;
}

static const char *color_of(const track_text *track, size_t state, const char *label) {
    if (state >= track->colors->len) g_ptr_array_set_size(track->colors, (int)state + 1);
    char **known = (char **)&track->colors->pdata[state];
    if (*known) return *known;
    uint32_t rgb = cd_color_of_state(colors_known(track->header), label, state);
    return *known = g_strdup_printf("%u,%u,%u", rgb >> 16, rgb >> 8 & 255, rgb & 255);
}

/* False for a label that only repeats the state's number, as "3", "E3" and "state3" do. */
static bool says_more(const char *label, size_t state) {
    const char *digits = g_str_has_prefix(label, "state") ? label + 5 : label + (*label == 'E');
    digits += *digits == '_' || *digits == ' ' || *digits == '-';
    char *end;
    return *label && (g_ascii_strtoull(digits, &end, 10) != state || *end);
}

static bool write_state_line(const cd_run *run, void *context) {
    const track_text *track = context;
    size_t state = run->state;
    if (!state) return true;
    begin_line(track, run->chromosome, run->start, run->end);
    append_number(track->text, track->style == CD_STATES_SEGMENTS ? "\tE" : "\t", run->value);
    if (track->style == CD_STATES_SEGMENTS) return end_line(track);
    if (track->style == CD_STATES_LABELLED && says_more(run->label, state)) {
        g_string_append_c(track->text, '_');
        cd_dialect_escape(CD_DIALECT_BED, run->label, track->text);
    }
    append_number(track->text, "\t0\t.\t", run->start);
    append_number(track->text, "\t", run->end);
    g_string_append_c(track->text, '\t');
    g_string_append(track->text, color_of(track, state, run->label));
    return end_line(track);
}

bool cd_states_write(cd_source *source, cd_states_style style, cd_output *output) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) colors = g_ptr_array_new_with_free_func(g_free);
    track_text track = {source->header, output, text, style, colors};
    cd_run_scan scan = {cd_header_role(source->header, CD_ROLE_STATE), write_state_line,
                        .context = &track, .touching = true};
    return cd_runs_each(source, scan) && cd_text_flush(text, output);
}
