#include "jobs/model/train.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/options.h"
#include "base/output.h"
#include "hmm/fit/model_selection.h"
#include "hmm/labels/labels.h"
#include "hmm/model/plugins.h"
#include "jobs/model/derived.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"
#include "jobs/model/train_specs.h"
#include "jobs/model/train_summary.h"
#include "stream/spool.h"

#define CHECKPOINT_SECONDS 5

/* Shares of --memory, in tenths; the rest is left for the passes themselves. */
#define SPOOL_SHARE 1
#define DATA_SHARE 7

typedef struct {
    const char *path;
    const cd_header *header;
    GMutex lock;
    gint64 due;
} checkpoint;

static cd_stored_model *model_for_stream(const cd_model *model, const cd_header *header) {
    cd_stored_model *stored = cd_model_store(model);
    if (stored && header->kind == CD_KIND_BINS)
        stored->notes->bin_width = (double)header->bin_width;
    return stored;
}

static bool save_checkpoint(const cd_model *model, double log_likelihood, void *context) {
    checkpoint *self = context;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&self->lock);
    if (g_get_monotonic_time() < self->due) return true;
    self->due = g_get_monotonic_time() + CHECKPOINT_SECONDS * G_USEC_PER_SEC;
    g_autoptr(cd_stored_model) stored = model_for_stream(model, self->header);
    if (!stored) return false;
    stored->notes->log_likelihood = log_likelihood;
    stored->notes->converged = CD_NO;
    return cd_model_file_save(stored, self->path);
}

static bool starts_from_file(const cd_train_settings *settings) {
    return strcmp(settings->init, "kmeans") != 0 && strcmp(settings->init, "random") != 0;
}

static bool read_distance(const char *text, cd_fit_settings *fit) {
    fit->estimate_distance = strcmp(text, "auto") == 0;
    cd_option option = {"distance", .real = &fit->distance, .maximum = CD_MAX_COORDINATE};
    return fit->estimate_distance || cd_option_set(&option, text);
}

/* Finds out now, and not after hours of fitting, that a file cannot be written. */
static bool can_save(const char *path, cd_output *(*open_output)(const char *)) {
    struct stat status;
    if (!path || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))) return true;
    g_autoptr(cd_output) trial = open_output(path);
    return trial != NULL;
}

static bool read_settings(const cd_call *call, const cd_train_settings *settings,
                          cd_fit_settings *fit) {
    *fit = (cd_fit_settings){.mixture = settings->mixture,
                             .start = strcmp(settings->init, "random") == 0 ? CD_START_RANDOM
                                                                            : CD_START_KMEANS,
                             .restarts = (size_t)settings->restarts,
                             .most_iterations = (size_t)settings->most_iterations,
                             .tolerance = settings->tolerance,
                             .seed = call->seed};
    if (settings->distance && !read_distance(settings->distance, fit)) return false;
    if (settings->distance && settings->mixture)
        return cd_fail_usage("a mixture has no transitions, so --mixture takes no --distance");
    if (!settings->states.first && !starts_from_file(settings))
        return cd_fail_usage("say how many states with -k N, or try several with -k A-B");
    if (settings->restarts > 1 && starts_from_file(settings))
        return cd_fail_usage("--init FILE is a single start, so it takes no --restarts");
    if (settings->save && g_strcmp0(settings->save, call->output ? call->output : "-") == 0)
        return cd_fail_usage("the model and the stream cannot both go to '%s'", settings->save);
    return can_save(settings->save, cd_output_open) &&
           can_save(settings->checkpoint, cd_output_open) &&
           can_save(call->output, cd_output_open_in_place);
}

static bool same_columns(const cd_spec *a, const cd_spec *b) {
    size_t count = a->setup.responses + a->setup.predictors;
    if (a->setup.responses != b->setup.responses || a->setup.predictors != b->setup.predictors)
        return false;
    g_autoptr(cd_names) names = cd_names_new();
    for (size_t c = 0; c < 2 * count; c++)
        cd_names_add(names, (c < count ? a : b)->columns[c % count].name);
    return cd_names_count(names) == count;
}

static bool check_emissions(const GPtrArray *texts, const cd_model *initial,
                            const cd_header *header) {
    bool same = texts->len == initial->emission_count;
    for (guint e = 0; same && e < texts->len; e++) {
        g_autoptr(cd_spec) spec = cd_spec_parse(texts->pdata[e], header);
        if (!spec) return false;
        const cd_spec *given = initial->emissions[e]->spec;
        same = strcmp(spec->plugin->name, given->plugin->name) == 0 && same_columns(spec, given);
        for (const char *const *pair = spec->setup.options; *pair; pair += 2)
            same = same && strcmp(cd_plugin_option(&given->setup, pair[0], ""), pair[1]) == 0;
    }
    return same || cd_fail_usage("-e differs from the emissions of the --init model; leave it out");
}

static cd_model *open_initial(const cd_train_settings *settings, const cd_header *header,
                              cd_fit_settings *fit) {
    for (guint e = 0; settings->emissions && e < settings->emissions->len; e++) {
        g_autoptr(cd_spec) spec = cd_spec_parse(settings->emissions->pdata[e], header);
        if (!spec) return NULL; /* parsing loads a plugin given by its path */
    }
    g_autoptr(cd_model) model = cd_model_file_open(settings->init, header, NULL);
    if (!model || (settings->emissions && !check_emissions(settings->emissions, model, header)))
        return NULL;
    int64_t states = (int64_t)model->states;
    if (settings->states.first &&
        (settings->states.first != states || settings->states.last != states)) {
        cd_fail_usage("-k differs from the %zu states of the --init model", model->states);
        return NULL;
    }
    fit->initial = model;
    if (!settings->distance && !settings->mixture) {
        fit->distance = model->distance;
        fit->mixture = model->mixture;
    }
    return g_steal_pointer(&model);
}

static bool read_records(cd_reader *reader, cd_spool *spool, cd_train_specs *specs) {
    g_autoptr(cd_block) block = cd_block_new();
    size_t records = 0;
    cd_read status;
    while ((status = cd_reader_next(reader, block)) == CD_READ_OK) {
        cd_train_specs_see(specs, block);
        if (!cd_spool_put(spool, block)) return false;
        cd_progress("%zu records read", records += block->count);
    }
    return status == CD_READ_END && (records || cd_fail("the stream has no records to fit"));
}

static cd_model *fit_model(cd_spool *spool, const cd_train_specs *chosen,
                           const cd_fit_settings *fit, const cd_train_settings *settings) {
    cd_model_selection selection = {(size_t)settings->states.first, (size_t)settings->states.last,
                                    settings->criterion == CD_TRAIN_HELD_OUT,
                                    (size_t)settings->memory / 10 * DATA_SHARE};
    if (fit->initial) selection.fewest = selection.most = fit->initial->states;
    if (selection.held_out) selection.memory /= 2;
    cd_spec *const *specs = (cd_spec *const *)chosen->specs->pdata;
    size_t count = chosen->specs->len;
    g_autoptr(cd_data) data = cd_data_new(chosen->header, specs, count, selection.memory);
    if (!data) return NULL;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; i < cd_spool_count(spool); i++)
        if (!cd_spool_get(spool, i, block) || !cd_data_append(data, block)) return NULL;
    if (!cd_data_finish(data)) return NULL;
    for (size_t e = 0; e < count; e++)
        if (!cd_data_describe(data, specs[e])) return NULL;
    return cd_select_model(data, specs, count, fit, &selection);
}

static bool pass_on(const cd_call *call, cd_spool *spool, const cd_header *input,
                    cd_stored_model *model) {
    g_autoptr(cd_derived) derived = cd_derived_new(input, "train");
    cd_header_set_model(derived->header, model);
    g_autoptr(cd_writer) writer = cd_writer_open(call, derived->header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0; i < cd_spool_count(spool); i++)
        if (!cd_spool_get(spool, i, block) ||
            !cd_writer_put(writer, cd_derived_block(derived, block)))
            return false;
    return cd_writer_finish(writer);
}

bool cd_train(const cd_call *call, const cd_train_settings *settings) {
    cd_fit_settings fit;
    if (!read_settings(call, settings, &fit) || !cd_plugins_load_all(settings->plugins))
        return false;
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader) return false;
    const cd_header *header = cd_reader_header(reader);
    g_autoptr(cd_model) initial = NULL;
    if (starts_from_file(settings) && !(initial = open_initial(settings, header, &fit)))
        return false;
    g_autoptr(cd_train_specs) specs = cd_train_specs_new(header, settings->emissions, initial);
    g_autoptr(cd_spool) spool = cd_spool_new((size_t)settings->memory / 10 * SPOOL_SHARE);
    if (!specs || !read_records(reader, spool, specs) || !cd_train_specs_settle(specs))
        return false;

    checkpoint saver = {.path = settings->checkpoint, .header = header};
    fit.checkpoint = settings->checkpoint ? save_checkpoint : NULL;
    fit.context = &saver;
    g_autoptr(cd_model) model = fit_model(spool, specs, &fit, settings);
    if (!model) return false;
    cd_train_summary(model, &fit);
    cd_model_depth_note(model, fit.most_iterations ? NULL : initial);
    cd_model_depth_check(model, header, !initial);
    bool labelled = (!initial || cd_labels_inherit(model, initial, header)) &&
                    cd_labels_assign(model, header, settings->labels);
    g_autoptr(cd_stored_model) stored = model_for_stream(model, header);
    /* A mistake in --labels must not cost the fit. */
    return stored && (!settings->save || cd_model_file_save(stored, settings->save)) &&
           (!settings->checkpoint || cd_model_file_save(stored, settings->checkpoint)) &&
           labelled && pass_on(call, spool, header, stored);
}
