#include "jobs/model/simulate.h"

#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/model/plugins.h"
#include "jobs/model/model_file.h"
#include "jobs/model/simulate_blocks.h"
#include "jobs/model/simulate_places.h"
#include "stream/source.h"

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

/* A column that is there already keeps its role and library sizes. */
static bool put_response(cd_header *header, const char *name, cd_type type) {
    size_t index = cd_header_find(header, name);
    bool reserved = index != CD_NONE && header->columns[index].role > CD_ROLE_CONTROL;
    if (reserved || strcmp(name, "true_state") == 0)
        return cd_fail("cannot draw values into column '%s', which has another meaning", name);
    if (index == CD_NONE)
        cd_header_put(header, name, type, CD_ROLE_SIGNAL);
    else
        header->columns[index].type = type;
    return true;
}

static bool put_responses(cd_header *header, const cd_model *model) {
    for (size_t i = 0; i < model->emission_count; i++) {
        const cd_spec *spec = model->emissions[i]->spec;
        cd_type type = spec->plugin->support == CD_SUPPORT_REAL ? CD_REAL : CD_INTEGER;
        for (size_t c = 0; c < spec->setup.responses; c++)
            if (!put_response(header, spec->columns[c].name, type)) return false;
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

static bool write_draws(const cd_call *call, const cd_simulate_settings *settings,
                        cd_header *header, cd_simulation simulation) {
    simulation.header = header;
    simulation.true_state = cd_header_put(header, "true_state", CD_INTEGER, CD_ROLE_OTHER);
    if (settings->redraw_states) demote_states(header);
    simulation.kept_state = cd_header_role(header, CD_ROLE_STATE);
    simulation.variance_scale = settings->variance_scale;
    if (simulation.kept_state == CD_NONE && simulation.model->distance > 0 &&
        cd_header_role(header, CD_ROLE_START) == CD_NONE &&
        cd_header_role(header, CD_ROLE_TSS) == CD_NONE)
        return cd_fail(
            "the model's transitions depend on distance, and the stream has no coordinates");
    return check_scale(simulation.model, settings->variance_scale) &&
           cd_simulation_write(&simulation, call);
}

static cd_read next_places(void *places, cd_block *block) { return cd_places_next(places, block); }

/* The stream's records are read too, so that the stage before ends well, or is known to have died.
 */
static cd_model *open_model(const cd_call *call, const cd_simulate_settings *settings) {
    if (settings->model) return cd_model_file_open(settings->model, NULL, settings->plugins);
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) {
        cd_fail_context("-n needs --model FILE, or a stream that holds a model");
        return NULL;
    }
    if (!cd_source_each(source, NULL, NULL) || !cd_plugins_load_all(settings->plugins)) return NULL;
    g_autoptr(cd_stored_model) stored = cd_model_file_choose(NULL, source->header);
    return stored ? cd_model_file_bind(stored, NULL, NULL) : NULL;
}

static bool from_model(const cd_call *call, const cd_simulate_settings *settings) {
    g_autoptr(cd_model) model = open_model(call, settings);
    if (!model) return false;
    cd_places places = {.records = (size_t)settings->records,
                        .sequences = (size_t)MAX(settings->sequences, 1),
                        .width = settings->width,
                        .spacing = settings->spacing > 0 ? settings->spacing : model->distance,
                        .random = cd_random_stream(call->seed, 2)};
    if (!settings->width && settings->spacing == 0)
        places.width = model->notes->bin_width > 0 ? (int64_t)model->notes->bin_width : 0;
    g_autoptr(cd_header) header = cd_places_header(&places);
    if (!header || !put_responses(header, model) || !check_predictors(header, model)) return false;
    return write_draws(call, settings, header,
                       (cd_simulation){.model = model, .next = next_places, .source = &places});
}

static cd_read next_read(void *reader, cd_block *block) { return cd_reader_next(reader, block); }

/* Under one seed, draws over a simulated stream would repeat the ones that made it: a regression's
 * residuals would equal its first predictor. So each earlier simulation moves the seed on. */
static uint64_t fresh_seed(uint64_t seed, const cd_header *header) {
    for (size_t i = cd_header_times_run(header, "simulate"); i > 0; i--)
        seed = cd_random_stream(seed, 3).counter;
    return seed;
}

/* The model is built twice: first to learn the columns that the stream lacks, then for its samples.
 */
static bool from_stream(const cd_call *call, const cd_simulate_settings *settings) {
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader || !cd_plugins_load_all(settings->plugins)) return false;
    g_autoptr(cd_header) header = cd_header_copy(cd_reader_header(reader));
    g_autoptr(cd_stored_model) stored = cd_model_file_choose(settings->model, header);
    g_autoptr(cd_model) unbound = stored ? cd_model_file_bind(stored, settings->model, NULL) : NULL;
    if (!unbound || !put_responses(header, unbound)) return false;
    g_autoptr(cd_model) model = cd_model_file_bind(stored, settings->model, header);
    cd_call reseeded = *call;
    reseeded.seed = fresh_seed(call->seed, header);
    return model &&
           write_draws(&reseeded, settings, header,
                       (cd_simulation){.model = model, .next = next_read, .source = reader});
}

bool cd_simulate(const cd_call *call, const cd_simulate_settings *settings) {
    if (!check_usage(call, settings)) return false;
    return settings->records < 0 ? from_stream(call, settings) : from_model(call, settings);
}
