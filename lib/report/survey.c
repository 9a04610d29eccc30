#include "report/survey.h"

#include <math.h>

#include "base/message.h"
#include "stream/colors.h"
#include "stream/runs.h"

#define LISTED_OF_GENES 12000 /* domains, over all states */
#define LISTED_OF_BINS 3000
#define LONGEST_GENE_LIST 4000

typedef struct {
    cd_survey *survey;
    cd_run_scanner *scanner; /* NULL when the stream has no states */
    GString *genes;          /* the names in the run that is being scanned */
    cd_places places;
} surveyor;

int cd_listed_domain_compare(const void *first, const void *second) {
    const cd_listed_domain *a = first, *b = second;
    if (a->significant != b->significant) return b->significant - a->significant;
    if (isnan(a->score) != isnan(b->score)) return isnan(a->score) ? 1 : -1;
    if (islessgreater(a->score, b->score)) return a->score > b->score ? -1 : 1;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void clear_domain(void *domain) { g_free(((cd_listed_domain *)domain)->genes); }

static void use_states(cd_survey *survey, size_t count) {
    for (; survey->state_count < count; survey->state_count++) {
        GArray *domains = g_array_new(false, false, sizeof(cd_listed_domain));
        g_array_set_clear_func(domains, clear_domain);
        survey->states[survey->state_count].domains = domains;
    }
}

static size_t listed_per_state(const cd_survey *survey) {
    return (survey->covers_bases ? LISTED_OF_BINS : LISTED_OF_GENES) / survey->state_count;
}

static void keep_best(const cd_survey *survey, GArray *domains) {
    g_array_sort(domains, cd_listed_domain_compare);
    g_array_set_size(domains, (guint)MIN(domains->len, listed_per_state(survey)));
}

static void add_names(const cd_run *run, cd_block *block, size_t first, size_t end, void *context) {
    surveyor *work = context;
    if (run->count == 0) g_string_truncate(work->genes, 0);
    for (size_t i = first; i < end && work->genes->len <= LONGEST_GENE_LIST; i++) {
        if (work->genes->len) g_string_append_c(work->genes, ' ');
        g_string_append(work->genes, cd_survey_record_name(work->survey, block, i).text);
    }
}

static void list_run(const surveyor *work, const cd_run *run, GArray *domains) {
    cd_listed_domain domain = {.sample = run->sample,
                               .chromosome = run->chromosome,
                               .state = run->state,
                               .first = run->first,
                               .last = run->first + run->count - 1,
                               .size = (double)run->size,
                               .start = run->start,
                               .end = run->end,
                               .score =
                                   work->survey->tested ? cd_run_result(run, CD_ROLE_SCORE) : NAN,
                               .q = cd_run_result(run, CD_ROLE_Q),
                               .significant = cd_run_is_significant(run)};
    /* Past the last cut, what is worse than that cut's worst cannot make the list. */
    size_t quota = listed_per_state(work->survey);
    if (domains->len >= quota &&
        cd_listed_domain_compare(&domain, &g_array_index(domains, cd_listed_domain, quota - 1)) > 0)
        return;
    domain.genes = work->genes->len ? g_strdup(work->genes->str) : NULL;
    g_array_append_val(domains, domain);
    if (domains->len % quota == 0) keep_best(work->survey, domains);
}

static bool add_run(const cd_run *run, void *context) {
    surveyor *work = context;
    if (!run->state) return true;
    use_states(work->survey, run->state);
    cd_surveyed_state *state = &work->survey->states[run->state - 1];
    if (!state->label && cd_header_role(work->survey->header, CD_ROLE_LABEL) != CD_NONE)
        state->label = g_strdup(run->label);
    bool significant = cd_run_is_significant(run);
    state->size += (double)run->size;
    state->runs++;
    state->significant += significant;
    state->by_size[significant][MIN(g_bit_storage(run->size), CD_SIZE_CLASSES) - 1]++;
    list_run(work, run, state->domains);
    return true;
}

static void find_places(const cd_survey *survey, cd_block *block, size_t before,
                        cd_places *places) {
    const cd_header *header = survey->header;
    if (survey->covers_bases) {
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
    surveyor *work = context;
    cd_survey *survey = work->survey;
    cd_surveyed_block added = {
        block->sample, block->chromosome, survey->source->count, block->count, 0, INFINITY, 0};
    const cd_surveyed_block *last =
        survey->blocks->len ? cd_survey_block(survey, survey->blocks->len - 1) : NULL;
    if (last && last->sample == block->sample && last->chromosome == block->chromosome)
        added.before = last->before + last->count;
    find_places(survey, block, added.before, &work->places);
    for (size_t i = 0; i < block->count; i++) {
        added.low = MIN(added.low, work->places.from[i]);
        added.high = MAX(added.high, work->places.to[i]);
    }
    g_array_append_val(survey->blocks, added);
    cd_progress("%zu records read", added.first + added.count);
    return !work->scanner || cd_run_scanner_add(block, work->scanner);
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

cd_survey *cd_survey_open(const char *path) {
    cd_source *source = cd_source_open(path);
    if (!source) return NULL;
    cd_survey *survey = g_new0(cd_survey, 1);
    survey->source = source;
    survey->blocks = g_array_new(false, false, sizeof(cd_surveyed_block));
    const cd_header *header = survey->header = source->header;
    bool has_start = cd_header_role(header, CD_ROLE_START) != CD_NONE;
    survey->tested = cd_header_role(header, CD_ROLE_SIGNIFICANT) != CD_NONE;
    survey->state_column = cd_header_role(header, CD_ROLE_STATE);
    survey->name_column = find_names(header);
    survey->has_coordinates = has_start || cd_header_role(header, CD_ROLE_TSS) != CD_NONE;
    survey->covers_bases = header->kind != CD_KIND_ROWS && has_start;
    bool named = survey->name_column != CD_NONE || has_text_column(header, "first_gene");
    survey->unit = header->kind != CD_KIND_ROWS && header->bin_width ? "bins"
                   : named && survey->has_coordinates                ? "genes"
                                                                     : "records";
    use_states(survey, header->model ? header->model->states : 0);
    return survey;
}

/* States of one kind, such as enhancer-1 and enhancer-2, get darker and lighter shades. */
static uint32_t distinct_color(const cd_survey *survey, size_t index) {
    uint32_t color = cd_color_safe(survey->states[index].label, index + 1);
    size_t earlier = 0;
    for (size_t i = 0; i < index; i++)
        earlier += cd_color_safe(survey->states[i].label, i + 1) == color;
    size_t step = (earlier + 1) / 2;
    return cd_svg_blend(color, earlier % 2 ? 0 : 0xffffff, 1 - pow(0.72, (double)step));
}

static void finish_states(cd_survey *survey, bool model_colors) {
    const cd_stored_model *model = survey->header->model;
    for (size_t i = 0; i < survey->state_count; i++) {
        cd_surveyed_state *state = &survey->states[i];
        if (!state->label && model)
            state->label = g_strdup(cd_text_of_state(model->notes->labels, i));
        state->color = cd_color_of_state(model ? model->notes->colors : NULL, state->label, i + 1);
        if (!model_colors && state->color == cd_color_of_label(state->label, i + 1))
            state->color = distinct_color(survey, i);
        if (state->color == 0xffffff) state->color = 0xf1f1f1; /* the page is white */
        keep_best(survey, state->domains);
        survey->size += state->size;
        survey->runs += state->runs;
        survey->significant += state->significant;
    }
}

bool cd_survey_read(cd_survey *survey, bool model_colors) {
    g_autoptr(GString) genes = g_string_new("");
    g_autofree surveyor *work = g_new(surveyor, 1);
    cd_run_scan scan = {survey->state_column, add_run,
                        survey->name_column == CD_NONE ? NULL : add_names, .context = work};
    g_autoptr(cd_run_scanner) scanner =
        scan.column == CD_NONE ? NULL : cd_run_scanner_new(survey->header, scan);
    work->survey = survey;
    work->scanner = scanner;
    work->genes = genes;

    survey->source->compress = true;
    cd_source_keep(survey->source, &survey->name_column, 1);
    cd_source_watch(survey->source, add_block, work);
    bool held = cd_source_hold(survey->source, CD_SOURCE_MEMORY);
    cd_progress_end();
    if (!held || (scanner && !cd_run_scanner_finish(scanner))) return false;
    finish_states(survey, model_colors);
    return true;
}

void cd_survey_free(cd_survey *survey) {
    if (!survey) return;
    for (size_t i = 0; i < survey->state_count; i++) {
        g_free(survey->states[i].label);
        g_array_unref(survey->states[i].domains);
    }
    g_array_unref(survey->blocks);
    cd_source_free(survey->source);
    g_free(survey);
}

void cd_survey_fetch(const cd_survey *survey, size_t index, cd_block *block, cd_places *places) {
    cd_source_block(survey->source, index, block);
    find_places(survey, block, cd_survey_block(survey, index)->before, places);
}

cd_phrase cd_state_name(size_t state, const char *label) {
    if (!label || !*label || strcmp(label, CD_TEXT_OF("state-%zu", state)) == 0)
        return cd_phrase_of("state %zu", state);
    return cd_phrase_of("%zu %s", state, cd_phrase_cut(label, 40).text);
}

cd_phrase cd_survey_state_name(const cd_survey *survey, size_t state) {
    return cd_state_name(state,
                         state - 1 < survey->state_count ? survey->states[state - 1].label : NULL);
}

void cd_survey_legend(const cd_survey *survey, cd_svg *svg) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    uint32_t colors[CD_MAX_STATES];
    for (size_t i = 0; i < survey->state_count; i++) {
        g_ptr_array_add(names, g_strdup(cd_survey_state_name(survey, i + 1).text));
        colors[i] = survey->states[i].color;
    }
    cd_svg_legend(svg, (const char *const *)names->pdata, colors, names->len);
}

cd_phrase cd_survey_place(const cd_survey *survey, size_t chromosome, double start, double end) {
    const char *name = cd_names_at(survey->header->chromosomes, chromosome);
    return cd_phrase_of("%s%s%s-%s", cd_phrase_cut(name, 60).text, *name ? ":" : "",
                        CD_NUMBER(start + 1), CD_NUMBER(end));
}

cd_phrase cd_survey_record_name(const cd_survey *survey, cd_block *block, size_t record) {
    size_t column = survey->name_column;
    if (column != CD_NONE && survey->header->columns[column].type == CD_TEXT)
        return cd_phrase_of("%s", cd_block_texts(block, column)[record]);
    double number = column == CD_NONE ? NAN : cd_block_numbers(block, column)[record];
    return isnan(number) ? (cd_phrase){""} : cd_phrase_of("%.0f", number);
}
