/* States are drawn in order, as blocks are read, and values on all threads. Each record has random
 * numbers of its own, so neither threads nor blocks change them. */
#include "jobs/model/simulate.h"

#include <math.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/pipeline.h"
#include "base/variates.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"
#include "stream/source.h"

#define BLOCK_MEMORY ((size_t)256 << 20) /* for all the blocks that are under way */
#define SLOTS_PER_THREAD 2

enum { START, END };

/* The records that -n fills: bins, scattered points, or rows with no coordinates. */
typedef struct {
    size_t records, sequences; /* the records are shared evenly */
    int64_t width;             /* of bins; or 0 */
    double spacing;            /* without bins, the mean gap between points; or 0 */
    cd_random random;
    /* How far they have been made: */
    size_t sequence, done; /* records of that sequence */
    double position;
} empty_records;

static size_t length_of(const empty_records *layout, size_t sequence) {
    return layout->records / layout->sequences + (sequence < layout->records % layout->sequences);
}

static cd_header *header_of_layout(const empty_records *layout) {
    double step = layout->width ? (double)layout->width : layout->spacing;
    if ((double)length_of(layout, 0) * step > CD_MAX_COORDINATE)
        return cd_fail_null("a sequence would pass %lld bases; give more --sequences",
                            CD_MAX_COORDINATE);
    cd_header *header = cd_header_new(layout->width ? CD_KIND_BINS : CD_KIND_ROWS);
    header->bin_width = layout->width;
    cd_names_add(header->samples, "");
    if (step > 0) {
        cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
        cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    } else {
        g_free(header->sequence_name);
        header->sequence_name = layout->sequences > 1 ? g_strdup("sequence") : NULL;
    }
    for (size_t i = 0; i < layout->sequences; i++) {
        char name[32] = "";
        if (header->sequence_name)
            g_snprintf(name, sizeof name, "%s%zu", step > 0 ? "chr" : "", i + 1);
        cd_header_add_chromosome(header, name, (int64_t)length_of(layout, i) * layout->width);
    }
    return header;
}

/* A Poisson process, in whole bases. */
static void put_points(empty_records *layout, cd_block *block) {
    double *starts = cd_block_put_numbers(block, START), *ends = cd_block_put_numbers(block, END);
    for (size_t i = 0; i < block->count; i++) {
        layout->position -= layout->spacing * log(cd_random_uniform(&layout->random));
        starts[i] = floor(layout->position);
        ends[i] = starts[i] + 1;
    }
}

static cd_read next_empty_block(empty_records *layout, cd_block *block) {
    if (layout->done == length_of(layout, layout->sequence)) {
        layout->sequence++;
        layout->done = 0;
        layout->position = 0;
    }
    if (layout->sequence >= MIN(layout->sequences, layout->records)) return CD_READ_END;
    size_t count = MIN(length_of(layout, layout->sequence) - layout->done, CD_BLOCK_RECORDS);
    cd_block_reset(block, 0, layout->sequence, count);
    double width = (double)layout->width;
    if (width > 0)
        cd_block_put_bins(block, (double)layout->done * width, width, INFINITY);
    else if (layout->spacing > 0)
        put_points(layout, block);
    layout->done += count;
    return CD_READ_OK;
}

/* Where the Markov chain stands after the records so far. */
typedef struct {
    cd_random random;
    size_t sample, chromosome, state;
    double position;
    uint64_t records;
} chain_position;

typedef struct {
    const cd_model *model;
    cd_source *source; /* of the records to draw over; or NULL for `layout` */
    empty_records layout;
    uint64_t seed;
    double variance_scale;
    const cd_header *header; /* of the output: it has the model's columns and `true_state` */
    size_t true_state;       /* column */
    size_t kept_state;       /* the column whose states stand where not missing; or CD_NONE */
    size_t background;       /* column, or CD_NONE; all is drawn at the usual background */
    chain_position last;
    cd_writer *writer;
} simulator;

typedef struct {
    cd_block *block;
    uint64_t first; /* the number of its first record */
} numbered_block;

static void *new_numbered_block(void *context G_GNUC_UNUSED) {
    numbered_block *item = g_new0(numbered_block, 1);
    item->block = cd_block_new();
    return item;
}

static void free_numbered_block(void *slot) {
    cd_block_free(((numbered_block *)slot)->block);
    g_free(slot);
}

/* Tries `likely` first: chains mostly stay where they are. */
static size_t choose(const double *probabilities, size_t count, size_t likely, cd_random *random) {
    double left = cd_random_uniform(random) - probabilities[likely];
    size_t chosen = likely;
    for (size_t i = 0; left >= 0 && i < count; i++) {
        if (i == likely || probabilities[i] == 0) continue;
        chosen = i;
        left -= probabilities[i];
    }
    return chosen;
}

/* The state after `previous`, `gap` bases on; CD_NONE starts a sequence. */
static size_t next_state(const cd_model *model, size_t previous, double gap, cd_random *random) {
    size_t states = model->states;
    if (previous == CD_NONE) return choose(model->initial, states, 0, random);
    if (model->distance > 0 && cd_random_uniform(random) < exp(-gap / model->distance))
        return previous;
    return choose(model->transition + previous * states, states, previous, random);
}

static bool draw_states(simulator *self, cd_block *block) {
    chain_position *last = &self->last;
    const cd_model *model = self->model;
    if (block->sample != last->sample || block->chromosome != last->chromosome)
        last->state = CD_NONE;
    last->sample = block->sample;
    last->chromosome = block->chromosome;
    double positions[CD_BLOCK_RECORDS];
    bool placed = model->distance > 0 && cd_block_positions(block, self->header, positions);
    const double *kept = cd_block_numbers_or_null(block, self->kept_state);
    double *states = cd_block_put_numbers(block, self->true_state);
    for (size_t i = 0; i < block->count; i++) {
        double position = placed ? positions[i] : 0, gap = fabs(position - last->position);
        last->position = position;
        if (!kept || isnan(kept[i]))
            last->state = next_state(model, last->state, gap, &last->random);
        else if (kept[i] <= (double)model->states)
            last->state = (size_t)kept[i] - 1;
        else
            return cd_fail(
                "the stream has state %g, and the model only %zu; --redraw-states ignores "
                "the stream's",
                kept[i], model->states);
        states[i] = (double)(last->state + 1);
    }
    last->records += block->count;
    return true;
}

static bool read_block(void *context, void *slot, bool *ended) {
    simulator *self = context;
    numbered_block *item = slot;
    cd_read status = self->source ? cd_source_next(self->source, item->block)
                                  : next_empty_block(&self->layout, item->block);
    *ended = status == CD_READ_END;
    item->first = self->last.records;
    return *ended || (status == CD_READ_OK && draw_states(self, item->block));
}

static void average_draws(const cd_emission *emission, size_t state, size_t sample, size_t draws,
                          const cd_plugin_random *variates, const double *first, double *average) {
    size_t responses = emission->setup.responses, count = responses + emission->setup.predictors;
    double values[count];
    memcpy(values, first, sizeof values);
    memset(average, 0, responses * sizeof(double));
    for (size_t draw = 0; draw < draws; draw++) {
        if (draw) emission->spec->plugin->sample(emission->self, state, sample, variates, values);
        for (size_t i = 0; i < responses; i++) average[i] += values[i] / (double)draws;
    }
}

/* Fills the responses at the front of `values`, whose predictors follow.
 *
 * Variances are scaled without knowing the family. A draw x becomes c + k (x - c). With no
 * predictors c is the state's mean, and k = sqrt(scale). Otherwise the mean is unknown, and c is
 * the average of x and n - 1 further draws. The variance is then 1 / n + k^2 (1 - 1 / n) times the
 * old one, which gives k; a normal response stays normal. */
static void draw_record(const cd_emission *emission, size_t state, size_t sample,
                        double variance_scale, cd_random *random, double *values) {
    const cd_plugin *plugin = emission->spec->plugin;
    cd_plugin_random variates = cd_variates_plugin(random);
    plugin->sample(emission->self, state, sample, &variates, values);
    if (variance_scale == 1 || plugin->support != CD_SUPPORT_REAL) return;

    double centre[emission->setup.responses], factor = sqrt(variance_scale);
    if (emission->setup.predictors) {
        double draws = ceil(1 / variance_scale) + 1;
        average_draws(emission, state, sample, (size_t)draws, &variates, values, centre);
        factor = sqrt((draws * variance_scale - 1) / (draws - 1));
    } else {
        plugin->mean(emission->self, state, centre);
    }
    for (size_t i = 0; i < emission->setup.responses; i++)
        values[i] = centre[i] + factor * (values[i] - centre[i]);
}

static void draw_emission(const simulator *self, const cd_emission *emission, uint64_t seed,
                          uint64_t first, cd_block *block) {
    const cd_plugin_setup *setup = &emission->setup;
    size_t responses = setup->responses, count = responses + setup->predictors;
    g_autofree double **columns = g_new(double *, count);
    g_autofree double *values = g_new0(double, count);
    for (size_t c = 0; c < count; c++) {
        size_t index = cd_header_find(self->header, setup->columns[c].name);
        columns[c] = c < responses ? cd_block_put_numbers(block, index)
                                   : (double *)cd_block_numbers(block, index);
    }
    const double *states = cd_block_numbers(block, self->true_state);
    for (size_t i = 0; i < block->count; i++) {
        cd_random random = cd_random_stream(seed, first + i);
        for (size_t c = responses; c < count; c++) values[c] = columns[c][i];
        draw_record(emission, (size_t)states[i] - 1, block->sample, self->variance_scale, &random,
                    values);
        for (size_t c = 0; c < responses; c++) columns[c][i] = values[c];
    }
}

/* This also packs every column, which leaves less to the one thread that writes. */
static bool check_counts(const cd_header *header, cd_block *block) {
    for (size_t c = 0; c < header->column_count; c++) {
        cd_packing packing = cd_block_packed(block, c)->packing;
        bool narrow = packing >= CD_PACK_UINT8 && packing <= CD_PACK_INT32;
        if (header->columns[c].type != CD_INTEGER || narrow) continue;
        if (!CD_SIMD_PICK(cd_packing_extent)(cd_block_numbers(block, c), block->count).whole)
            return cd_fail("the model draws counts of '%s' that are no whole numbers up to 2^53",
                           header->columns[c].name);
    }
    return true;
}

static bool draw_values(void *context, void *slot) {
    const simulator *self = context;
    numbered_block *item = slot;
    cd_random seeds = cd_random_stream(self->seed, 1);
    for (size_t i = 0; i < self->model->emission_count; i++)
        draw_emission(self, self->model->emissions[i], cd_random_next(&seeds), item->first,
                      item->block);
    if (self->background != CD_NONE) {
        double *percent = cd_block_put_numbers(item->block, self->background);
        for (size_t i = 0; i < item->block->count; i++) percent[i] = 100;
    }
    return check_counts(self->header, item->block);
}

static bool write_block(void *context, void *slot) {
    const simulator *self = context;
    numbered_block *item = slot;
    cd_progress("%" G_GUINT64_FORMAT " records", item->first + item->block->count);
    return cd_writer_put(self->writer, item->block);
}

static bool run_pipeline(simulator *self, const cd_call *call) {
    g_autoptr(cd_writer) writer = self->writer = cd_writer_open(call, self->header);
    self->last = (chain_position){.random = cd_random_stream(self->seed, 0), .state = CD_NONE};
    size_t block_bytes = self->header->column_count * CD_BLOCK_RECORDS * sizeof(double);
    cd_pipeline stages = {.new_slot = new_numbered_block,
                          .free_slot = free_numbered_block,
                          .read = read_block,
                          .work = draw_values,
                          .write = write_block,
                          .most_threads = MAX(BLOCK_MEMORY / (SLOTS_PER_THREAD * block_bytes), 1),
                          .slots_per_thread = SLOTS_PER_THREAD};
    if (!writer || !cd_pipeline_run(&stages, self)) return false;
    cd_progress_end();
    return cd_writer_finish(writer);
}

static bool check_usage(const cd_call *call, const cd_simulate_settings *settings) {
    if (settings->records < 0) {
        if (settings->sequences || settings->width || settings->spacing > 0)
            return cd_fail_usage("--sequences, --width and --spacing go with -n");
        return true;
    }
    if (call->input && settings->model)
        return cd_fail_usage("with -n, give --model or a stream, not both");
    if (!settings->model && !call->input && isatty(STDIN_FILENO))
        return cd_fail_usage("-n needs --model FILE, or a stream that holds a model");
    if (settings->width && settings->spacing > 0)
        return cd_fail_usage("give --width or --spacing, not both");
    if (settings->sequences > MAX(settings->records, 1))
        return cd_fail_usage("there are more sequences than records");
    return true;
}

static bool check_scale(const cd_model *model, double variance_scale) {
    size_t real = 0;
    for (size_t i = 0; i < model->emission_count; i++)
        real += model->emissions[i]->spec->plugin->support == CD_SUPPORT_REAL;
    if (variance_scale == 1 || real == model->emission_count) return true;
    if (!real)
        return cd_fail("--variance-scale is for real values, and this model draws counts; edit its "
                       "parameters instead");
    cd_say("--variance-scale leaves the counts as they are");
    return true;
}

/* A column that is there already keeps its role and library sizes. Counts that are drawn over an
 * even background lose their control, which would claim another. */
static bool put_responses(cd_header *header, const cd_model *model) {
    for (size_t i = 0; i < model->emission_count; i++) {
        const cd_spec *spec = model->emissions[i]->spec;
        for (size_t c = 0; c < spec->setup.responses; c++) {
            const char *name = spec->columns[c].name;
            size_t index = cd_header_find(header, name);
            if (index == CD_NONE) index = cd_header_put(header, name, CD_REAL, CD_ROLE_SIGNAL);
            cd_column *column = &header->columns[index];
            if (column->role > CD_ROLE_CONTROL || strcmp(name, "true_state") == 0)
                return cd_fail("cannot draw values into column '%s', which has another meaning",
                               name);
            if (spec->plugin->use_libraries) column->attributes.control = NULL;
            column->type =
                spec->plugin->support == CD_SUPPORT_REAL || cd_plugin_counts_tracks(spec->plugin)
                    ? CD_REAL
                    : CD_INTEGER;
        }
    }
    return true;
}

static bool check_predictors(const cd_header *header, const cd_model *model) {
    for (size_t i = 0; i < model->emission_count; i++) {
        const cd_plugin_setup *setup = &model->emissions[i]->setup;
        for (size_t c = setup->responses; c < setup->responses + setup->predictors; c++)
            if (cd_header_find(header, setup->columns[c].name) == CD_NONE)
                return cd_fail("the model does not draw its predictor '%s'; give a stream that has "
                               "it, in place of -n",
                               setup->columns[c].name);
    }
    return true;
}

/* Beside redrawn states the old ones are plain columns, which no filter takes for a decoding. */
static void demote_states(cd_header *header) {
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == CD_ROLE_STATE || header->columns[i].role == CD_ROLE_LABEL)
            header->columns[i].role = CD_ROLE_OTHER;
}

static bool is_ready(const cd_plugin_setup *setup, GHashTable *undrawn) {
    for (size_t i = 0; i < setup->predictors; i++)
        if (g_hash_table_contains(undrawn, setup->columns[setup->responses + i].name)) return false;
    return true;
}

/* Moves each emission behind those that draw its predictors. */
static bool order_emissions(cd_model *model) {
    cd_emission **emissions = model->emissions;
    size_t count = model->emission_count;
    g_autoptr(GHashTable) undrawn = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        const cd_plugin_setup *setup = &emissions[i]->setup;
        for (size_t c = 0; c < setup->responses; c++)
            if (!g_hash_table_add(undrawn, (void *)setup->columns[c].name))
                return cd_fail("two emissions would draw column '%s'", setup->columns[c].name);
    }
    for (size_t done = 0; done < count; done++) {
        size_t next = done;
        while (next < count && !is_ready(&emissions[next]->setup, undrawn)) next++;
        if (next == count) return cd_fail("the emissions predict each other in a circle");
        cd_emission *chosen = emissions[next];
        emissions[next] = emissions[done];
        emissions[done] = chosen;
        for (size_t c = 0; c < chosen->setup.responses; c++)
            g_hash_table_remove(undrawn, chosen->setup.columns[c].name);
    }
    return true;
}

static bool write_draws(const cd_call *call, const cd_simulate_settings *settings, cd_model *model,
                        cd_header *header, simulator simulation) {
    simulation.model = model;
    simulation.header = header;
    simulation.true_state = cd_header_put(header, "true_state", CD_INTEGER, CD_ROLE_OTHER);
    if (settings->redraw_states) demote_states(header);
    simulation.kept_state = cd_header_role(header, CD_ROLE_STATE);
    simulation.background = cd_header_background(header);
    simulation.variance_scale = settings->variance_scale;
    if (simulation.kept_state == CD_NONE && model->distance > 0 && !cd_header_has_positions(header))
        return cd_fail(
            "the model's transitions depend on distance, and the stream has no coordinates");
    return check_scale(model, settings->variance_scale) && order_emissions(model) &&
           run_pipeline(&simulation, call);
}

static bool draw_new_records(const cd_call *call, const cd_simulate_settings *settings,
                             cd_model *model) {
    empty_records layout = {.records = (size_t)settings->records,
                            .sequences = (size_t)MAX(settings->sequences, 1),
                            .width = settings->width,
                            .spacing = settings->spacing > 0 ? settings->spacing : model->distance,
                            .random = cd_random_stream(call->seed, 2)};
    if (!settings->width && settings->spacing == 0)
        layout.width = model->notes->bin_width > 0 ? (int64_t)model->notes->bin_width : 0;
    g_autoptr(cd_header) header = header_of_layout(&layout);
    if (!header || !put_responses(header, model) || !check_predictors(header, model)) return false;
    return write_draws(call, settings, model, header,
                       (simulator){.layout = layout, .seed = call->seed});
}

/* Under one seed, draws over a simulated stream would repeat the ones that made it: a regression's
 * residuals would equal its first predictor. So each earlier simulation moves the seed on. */
static uint64_t fresh_seed(uint64_t seed, const cd_header *header) {
    for (size_t i = 0; i < header->history->len; i++)
        if (cd_history_step_ran(header, i, "simulate")) seed = cd_random_stream(seed, 3).counter;
    return seed;
}

/* With -n a stream gives only its model. Its records are read all the same, so that the stage
 * before ends well, or is known to have died. */
static cd_source *open_stream(const cd_call *call, bool only_model) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source && only_model)
        cd_fail_context("-n needs --model FILE, or a stream that holds a model");
    if (!source || (only_model && !cd_source_each(source, NULL, NULL))) return NULL;
    return g_steal_pointer(&source);
}

/* Over a stream the model is built twice: first to learn the columns that the stream lacks, then
 * for its samples. */
bool cd_simulate(const cd_call *call, const cd_simulate_settings *settings) {
    if (!check_usage(call, settings)) return false;
    bool new_records = settings->records >= 0;
    g_autoptr(cd_source) source = NULL;
    if (!(new_records && settings->model) && !(source = open_stream(call, new_records)))
        return false;
    cd_header *header = source ? source->header : NULL;
    g_autoptr(cd_stored_model) stored =
        cd_model_file_choose(settings->model, header, settings->plugins);
    g_autoptr(cd_model) unbound = stored ? cd_model_file_bind(stored, settings->model, NULL) : NULL;
    if (!unbound) return false;
    if (new_records) return draw_new_records(call, settings, unbound);

    bool predicts = false; /* otherwise the stream's values and their depth mean nothing */
    for (size_t e = 0; e < unbound->emission_count; e++)
        predicts |= unbound->emissions[e]->setup.predictors > 0;
    if (!cd_model_depth_divide(call, source, unbound, !settings->model,
                               predicts ? settings->depth : CD_SCALING_NONE) ||
        !put_responses(header, unbound))
        return false;
    g_autoptr(cd_model) model = cd_model_file_bind(stored, settings->model, header);
    cd_header_forget_libraries(header);
    simulator simulation = {.source = source, .seed = fresh_seed(call->seed, header)};
    return model && write_draws(call, settings, model, header, simulation);
}
