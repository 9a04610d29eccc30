#include "report/report_stream.h"

#include <math.h>

#include "base/message.h"
#include "stream/colors.h"

#define LISTED_OF_GENES 12000 /* domains, over all states */
#define LISTED_OF_BINS 3000
#define LONGEST_GENE_LIST 4000

int cd_listed_domain_compare(const void *first, const void *second) {
    const cd_listed_domain *a = first, *b = second;
    int significance = cd_run_is_significant(&b->run) - cd_run_is_significant(&a->run);
    if (significance) return significance;
    if (isnan(a->score) != isnan(b->score)) return isnan(a->score) ? 1 : -1;
    if (islessgreater(a->score, b->score)) return a->score > b->score ? -1 : 1;
    if (a->run.size != b->run.size) return a->run.size > b->run.size ? -1 : 1;
    return (a->run.first > b->run.first) - (a->run.first < b->run.first);
}

static void clear_domain(void *domain) { g_free(((cd_listed_domain *)domain)->genes); }

static void use_states(cd_report_stream *stream, size_t count) {
    for (; stream->state_count < count; stream->state_count++) {
        GArray *domains = g_array_new(false, false, sizeof(cd_listed_domain));
        g_array_set_clear_func(domains, clear_domain);
        stream->states[stream->state_count].domains = domains;
    }
}

static size_t listed_per_state(const cd_report_stream *stream) {
    return (stream->covers_bases ? LISTED_OF_BINS : LISTED_OF_GENES) / stream->state_count;
}

static void keep_best(const cd_report_stream *stream, GArray *domains) {
    g_array_sort(domains, cd_listed_domain_compare);
    g_array_set_size(domains, (guint)MIN(domains->len, listed_per_state(stream)));
}

static void add_names(const cd_run *run, cd_block *block, size_t first, size_t end, void *context) {
    cd_report_stream *stream = context;
    if (run->count == 0) g_string_truncate(stream->genes, 0);
    for (size_t i = first; i < end && stream->genes->len <= LONGEST_GENE_LIST; i++) {
        if (stream->genes->len) g_string_append_c(stream->genes, ' ');
        g_string_append(stream->genes, cd_report_record_name(stream, block, i).text);
    }
}

static void list_run(const cd_report_stream *stream, const cd_run *run, GArray *domains) {
    cd_listed_domain domain = {*run,
                               .score = stream->tested ? cd_run_result(run, CD_ROLE_SCORE) : NAN};
    /* Past the last cut, what is worse than that cut's worst cannot make the list. */
    size_t quota = listed_per_state(stream);
    if (domains->len >= quota &&
        cd_listed_domain_compare(&domain, &g_array_index(domains, cd_listed_domain, quota - 1)) > 0)
        return;
    domain.genes = stream->genes->len ? g_strdup(stream->genes->str) : NULL;
    g_array_append_val(domains, domain);
    if (domains->len % quota == 0) keep_best(stream, domains);
}

static bool add_run(const cd_run *run, void *context) {
    cd_report_stream *stream = context;
    if (!run->state) {
        stream->stateless += (double)run->size;
        return true;
    }
    if (run->state > stream->state_count) {
        use_states(stream, run->state);
        /* Each state's quota has shrunk, so its last cut no longer holds. */
        for (size_t i = 0; i < run->state; i++) keep_best(stream, stream->states[i].domains);
    }
    cd_report_state *state = &stream->states[run->state - 1];
    if (!state->label && cd_header_has(stream->header, CD_ROLE_LABEL))
        state->label = g_strdup(run->label);
    bool significant = cd_run_is_significant(run);
    state->size += (double)run->size;
    stream->size += (double)run->size;
    stream->runs++;
    stream->significant += significant;
    state->by_size[significant][MIN(g_bit_storage(run->size), CD_SIZE_CLASSES) - 1]++;
    list_run(stream, run, state->domains);
    return true;
}

static void find_places(const cd_report_stream *stream, cd_block *block, size_t before) {
    cd_placed_block *places = stream->placed;
    const cd_header *header = stream->header;
    if (stream->covers_bases) {
        size_t bytes = block->count * sizeof(double);
        memcpy(places->from, cd_block_numbers(block, cd_header_role(header, CD_ROLE_START)), bytes);
        memcpy(places->to, cd_block_numbers(block, cd_header_role(header, CD_ROLE_END)), bytes);
        return;
    }
    bool placed = cd_block_positions(block, header, places->from);
    for (size_t i = 0; i < block->count; i++) {
        if (!placed) places->from[i] = (double)(before + i);
        places->to[i] = places->from[i] + 1;
    }
}

static bool add_block(cd_block *block, void *context) {
    cd_report_stream *stream = context;
    cd_report_block added = {
        block->sample, block->chromosome, stream->source->count, block->count, 0, INFINITY, 0};
    const cd_report_block *last =
        stream->blocks->len ? cd_report_block_at(stream, stream->blocks->len - 1) : NULL;
    if (last && last->sample == block->sample && last->chromosome == block->chromosome)
        added.before = last->before + last->count;
    find_places(stream, block, added.before);
    for (size_t i = 0; i < block->count; i++) {
        added.low = MIN(added.low, stream->placed->from[i]);
        added.high = MAX(added.high, stream->placed->to[i]);
    }
    g_array_append_val(stream->blocks, added);
    cd_progress("%zu records read", added.first + added.count);
    return !stream->scanner || cd_run_scanner_add(block, stream->scanner);
}

static bool has_text_column(const cd_header *header, const char *name) {
    size_t column = cd_header_find(header, name);
    return column != CD_NONE && header->columns[column].type == CD_TEXT;
}

/* Readers know a gene by its symbol, even where the id is an accession. */
static size_t find_names(const cd_header *header) {
    static const char *const titles[] = {"symbol", "gene_symbol", "gene_name", "genes"};
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        if (has_text_column(header, titles[i])) return cd_header_find(header, titles[i]);
    return cd_header_role(header, CD_ROLE_ID);
}

cd_report_stream *cd_report_stream_open(const char *path) {
    cd_source *source = cd_source_open(path);
    if (!source) return NULL;
    cd_report_stream *stream = g_new0(cd_report_stream, 1);
    stream->source = source;
    stream->blocks = g_array_new(false, false, sizeof(cd_report_block));
    stream->placed = g_new(cd_placed_block, 1);
    stream->placed->block = cd_block_new();
    stream->genes = g_string_new("");
    const cd_header *header = stream->header = source->header;
    stream->tested = cd_header_has(header, CD_ROLE_SIGNIFICANT);
    stream->state_column = cd_header_role(header, CD_ROLE_STATE);
    stream->name_column = find_names(header);
    stream->has_coordinates = cd_header_has_positions(header);
    stream->covers_bases = header->kind != CD_KIND_ROWS && cd_header_has(header, CD_ROLE_START);
    bool named = stream->name_column != CD_NONE || has_text_column(header, "first_gene");
    stream->unit = header->kind != CD_KIND_ROWS && header->bin_width ? "bins"
                   : named && stream->has_coordinates                ? "genes"
                                                                     : "records";
    use_states(stream, header->model ? header->model->states : 0);
    return stream;
}

/* States of one kind, such as enhancer-1 and enhancer-2, get darker and lighter shades. */
static uint32_t distinct_color(const cd_report_stream *stream, size_t index) {
    uint32_t color = cd_color_safe(stream->states[index].label, index + 1);
    size_t earlier = 0;
    for (size_t i = 0; i < index; i++)
        earlier += cd_color_safe(stream->states[i].label, i + 1) == color;
    size_t step = (earlier + 1) / 2;
    return cd_svg_blend(color, earlier % 2 ? 0 : 0xffffff, 1 - pow(0.72, (double)step));
}

static void finish_states(cd_report_stream *stream, bool model_colors) {
    const cd_stored_model *model = stream->header->model;
    for (size_t i = 0; i < stream->state_count; i++) {
        cd_report_state *state = &stream->states[i];
        if (!state->label && model)
            state->label = g_strdup(cd_text_of_state(model->notes->labels, i));
        state->name = cd_state_name(i + 1, state->label);
        state->color = cd_color_of_state(model ? model->notes->colors : NULL, state->label, i + 1);
        if (!model_colors && state->color == cd_color_of_label(state->label, i + 1))
            state->color = distinct_color(stream, i);
        if (state->color == 0xffffff) state->color = 0xf1f1f1; /* the page is white */
        keep_best(stream, state->domains);
    }
}

bool cd_report_stream_read(cd_report_stream *stream, bool model_colors) {
    cd_run_scan scan = {stream->state_column, add_run,
                        stream->name_column == CD_NONE ? NULL : add_names, .context = stream};
    if (scan.column != CD_NONE) stream->scanner = cd_run_scanner_new(stream->header, scan);
    stream->source->compress = true;
    cd_source_keep(stream->source, &stream->name_column, 1);
    cd_source_watch(stream->source, add_block, stream);
    bool held = cd_source_hold(stream->source, CD_SOURCE_MEMORY);
    cd_progress_end();
    if (!held || (stream->scanner && !cd_run_scanner_finish(stream->scanner))) return false;
    finish_states(stream, model_colors);
    return true;
}

void cd_report_stream_free(cd_report_stream *stream) {
    if (!stream) return;
    for (size_t i = 0; i < stream->state_count; i++) {
        g_free(stream->states[i].label);
        g_array_unref(stream->states[i].domains);
    }
    g_array_unref(stream->blocks);
    cd_block_free(stream->placed->block);
    g_free(stream->placed);
    cd_run_scanner_free(stream->scanner);
    g_string_free(stream->genes, true);
    cd_source_free(stream->source);
    g_free(stream);
}

const cd_placed_block *cd_report_fetch(const cd_report_stream *stream, size_t index) {
    cd_source_block(stream->source, index, stream->placed->block);
    find_places(stream, stream->placed->block, cd_report_block_at(stream, index)->before);
    return stream->placed;
}

cd_phrase cd_state_name(size_t state, const char *label) {
    if (!label || !*label || strcmp(label, CD_TEXT_OF("state-%zu", state)) == 0)
        return cd_phrase_of("state %zu", state);
    return cd_phrase_of("%zu %s", state, cd_phrase_cut(label, 40).text);
}

void cd_report_legend(const cd_report_stream *stream, cd_svg *svg) {
    const char *names[CD_MAX_STATES];
    uint32_t colors[CD_MAX_STATES];
    for (size_t i = 0; i < stream->state_count; i++) {
        names[i] = stream->states[i].name.text;
        colors[i] = stream->states[i].color;
    }
    cd_svg_legend(svg, names, colors, stream->state_count);
}

cd_phrase cd_report_region(const cd_report_stream *stream, size_t chromosome, double start,
                           double end) {
    const char *name = cd_names_at(stream->header->chromosomes, chromosome);
    return cd_phrase_of("%s%s%s-%s", cd_phrase_cut(name, 60).text, *name ? ":" : "",
                        CD_NUMBER(start + 1), CD_NUMBER(end));
}

cd_phrase cd_report_record_name(const cd_report_stream *stream, cd_block *block, size_t record) {
    size_t column = stream->name_column;
    if (column != CD_NONE && stream->header->columns[column].type == CD_TEXT)
        return cd_phrase_of("%s", cd_block_texts(block, column)[record]);
    double number = column == CD_NONE ? NAN : cd_block_numbers(block, column)[record];
    return isnan(number) ? (cd_phrase){""} : cd_phrase_of("%.0f", number);
}
