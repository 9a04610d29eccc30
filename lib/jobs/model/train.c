#include "jobs/model/train.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "hmm/model/plugins.h"
#include "jobs/model/derived.h"
#include "jobs/model/labels.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_depth.h"
#include "jobs/model/model_file.h"
#include "jobs/model/selection.h"
#include "jobs/model/spec_chooser.h"

#define CHECKPOINT_SECONDS 5
#define FLAT_FOLD 1.3

/* Shares of --memory, in tenths; the rest is left for the passes themselves. */
#define STREAM_SHARE 1
#define BACKGROUND_SHARE 1
#define DATA_SHARE 7

typedef struct {
    const char *path;
    const cd_header *header;
    cd_landmarks *landmarks;
    GMutex lock;
    gint64 due;
} checkpoint_file;

static cd_stored_model *model_for_stream(const cd_model *model, const cd_header *header) {
    cd_stored_model *stored = cd_model_store(model);
    if (stored && header->kind == CD_KIND_BINS)
        stored->notes->bin_width = (double)header->bin_width;
    return stored;
}

static bool save_checkpoint(const cd_model *model, double log_likelihood, void *context) {
    checkpoint_file *self = context;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&self->lock);
    if (g_get_monotonic_time() < self->due) return true;
    self->due = g_get_monotonic_time() + CHECKPOINT_SECONDS * G_USEC_PER_SEC;
    g_autoptr(cd_stored_model) stored = model_for_stream(model, self->header);
    if (!stored) return false;
    stored->notes->log_likelihood = log_likelihood;
    stored->notes->converged = CD_NO;
    cd_notes_set_landmarks(stored->notes, self->landmarks);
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
    if (settings->among && (settings->states.first || strcmp(settings->init, "kmeans") != 0 ||
                            settings->distance || settings->mixture || settings->restarts))
        return cd_fail_usage("--among fits nothing, so it takes no -k, --init, --restarts, "
                             "--distance or --mixture");
    if (!settings->states.first && !starts_from_file(settings) && !settings->among)
        return cd_fail_usage("say how many states with -k N, or try several with -k A-B");
    if (settings->restarts > 1 && starts_from_file(settings))
        return cd_fail_usage("--init FILE is a single start, so it takes no --restarts");
    return true;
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
    const char *path = settings->among ? settings->among->pdata[0] : settings->init;
    g_autoptr(cd_stored_model) stored = cd_model_file_choose(path, header, NULL);
    if (!stored) return NULL;
    /* Decoding can do without a mark, but a fit has nothing to estimate its parameters from. */
    for (size_t e = 0; e < stored->emission_count; e++)
        for (char **name = stored->emissions[e].columns; *name; name++)
            if (cd_header_require_number(header, *name) == CD_NONE)
                return cd_fail_context_null("%s", path);
    g_autoptr(cd_model) model = cd_model_file_bind(stored, path, header);
    if (!model || (settings->emissions && !check_emissions(settings->emissions, model, header)))
        return NULL;
    int64_t states = (int64_t)model->states;
    if (settings->states.first &&
        (settings->states.first != states || settings->states.last != states))
        return cd_fail_usage_null("-k differs from the %zu states of the --init model",
                                  model->states);
    fit->initial = model;
    if (!settings->distance && !settings->mixture) {
        fit->distance = model->distance;
        fit->mixture = model->mixture;
    }
    return g_steal_pointer(&model);
}

/* Holds the columns that are passed on, and any stale ones that the model takes. */
static bool hold_records(cd_source *source, cd_spec_chooser *chooser, size_t memory) {
    g_autoptr(cd_derived) derived = cd_derived_new(source->header, "train");
    cd_source_keep(source, &g_array_index(derived->kept, size_t, 0), derived->kept->len);
    cd_spec_chooser_watch(chooser, source);
    source->compress = true;
    return cd_source_hold(source, memory);
}

static cd_model *fit_model(cd_source *source, const GPtrArray *specs,
                           const cd_background *background, const cd_fit_settings *fit,
                           const cd_train_settings *settings) {
    cd_selection selection = {(cd_criterion)settings->criterion, source, .background = background,
                              .memory = (size_t)settings->memory / 10 * DATA_SHARE,
                              .seed = fit->seed};
    if (selection.criterion == CD_BY_HELD_OUT) selection.memory /= 2;
    if (settings->among) selection.memory /= 2;
    g_autoptr(cd_data) data =
        cd_data_new(source->header, (cd_spec **)specs->pdata, specs->len, selection.memory);
    if (data) data->only_informed = true;
    if (!data || !cd_data_fill(data, source)) return NULL;
    selection.data = data;
    if (settings->among) return cd_select_among(&selection, settings->among);
    if (fit->initial)
        return cd_select_in_range(&selection, fit, fit->initial->states, fit->initial->states);
    return cd_select_in_range(&selection, fit, (size_t)settings->states.first,
                              (size_t)settings->states.last);
}

static void print_summary(const cd_model *model, const cd_fit_settings *settings) {
    const cd_notes *notes = model->notes;
    cd_say("%zu state%s, %.0f records: log-likelihood %.4f, BIC %.2f, %.0f iterations",
           model->states, model->states == 1 ? "" : "s", notes->records, notes->log_likelihood,
           notes->bic, notes->iterations);
    if (settings->estimate_distance && model->distance > 0)
        cd_say("the best distance is %.4g bases", model->distance);
    else if (settings->estimate_distance)
        cd_say("no distance does better than the ordinary chain, so the model has none");

    if (notes->converged != CD_YES && settings->tolerance != 0 && settings->most_iterations)
        cd_warn("the fit stopped at --max-iter before it converged");
    if (notes->on_floor == CD_YES)
        cd_warn("a state rests on the floor: it has next to no variance, or too few records; the "
                "data may have fewer states, or many equal values");
    for (size_t k = 0; k < model->states; k++)
        if (notes->occupancy->values[k] * notes->records < 0.5)
            cd_warn("state %zu is empty; the data may have fewer states", k + 1);
}

/* With no good library of a mark to compare with, a failed one has an efficiency of 1. */
static void warn_of_flat_marks(const cd_model *model) {
    for (size_t e = 0; model->states > 2 && e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        for (size_t c = 0; emission->libraries && c < emission->setup.responses; c++) {
            const cd_array *means =
                cd_arrays_find(model->notes->means, emission->setup.columns[c].name);
            double highest = 0, usual = INFINITY;
            for (size_t k = 0; k < model->states; k++) {
                highest = fmax(highest, means->values[k]);
                if (model->notes->occupancy->values[k] * (double)model->states >= 0.5)
                    usual = fmin(usual, means->values[k]);
            }
            if (highest < FLAT_FOLD * usual)
                cd_warn("%s is enriched in no state: its ChIP has failed, or it needs more states",
                        means->name);
        }
    }
}

static cd_block *without_stale_columns(cd_block *block, void *derived) {
    return cd_derived_block(derived, block);
}

/* Libraries start from guesses; under a model to start from, they are fitted to it first. */
static cd_background *prepare_libraries(cd_source *source, const GPtrArray *specs,
                                        const cd_model *initial, size_t memory) {
    g_autoptr(cd_background) background = cd_libraries_measure(source, specs, memory);
    if (!background || (initial && !cd_libraries_fit(source, background, initial, memory)))
        return NULL;
    if (!initial) cd_libraries_guess(source->header, background);
    for (guint e = 0; e < specs->len; e++) cd_spec_read_libraries(specs->pdata[e], source->header);
    return g_steal_pointer(&background);
}

/* The libraries are fitted anew, as decode would fit them under the saved model, so that both ways
 * give the same states. */
static bool write_stream(const cd_call *call, cd_source *source, const cd_background *background,
                         const cd_model *model, cd_stored_model *stored, size_t memory) {
    if (background && !cd_libraries_fit(source, background, model, memory)) return false;
    if (background) cd_libraries_report(source, background);
    g_autoptr(cd_derived) derived = cd_derived_new(source->header, "train");
    if (background) cd_derived_pass_background(derived, source->header);
    cd_header_set_model(derived->header, stored);
    return cd_source_map(call, derived->header, source, without_stale_columns, derived);
}

bool cd_train(const cd_call *call, const cd_train_settings *settings) {
    cd_fit_settings fit;
    if (!read_settings(call, settings, &fit) || !cd_plugins_load_all(settings->plugins))
        return false;
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    const cd_header *header = source->header;
    g_autoptr(cd_model) initial = NULL;
    if ((starts_from_file(settings) || settings->among) &&
        !(initial = open_initial(settings, header, &fit)))
        return false;
    g_autoptr(cd_spec_chooser) chooser = cd_spec_chooser_new(header, settings->emissions, initial);
    if (!chooser) return false;
    size_t tenth = (size_t)settings->memory / 10;
    if (!hold_records(source, chooser, tenth * STREAM_SHARE)) return false;
    const GPtrArray *specs = cd_spec_chooser_settle(chooser, source);
    if (!specs) return false;
    g_autoptr(cd_background) background = NULL;
    if (cd_specs_use_libraries(specs) &&
        !(background = prepare_libraries(source, specs, settings->among ? NULL : initial,
                                         tenth * BACKGROUND_SHARE)))
        return false;

    g_autoptr(cd_landmarks) landmarks = NULL;
    bool only_scores = !fit.most_iterations || settings->among;
    if (!cd_model_depth_prepare(call, source, specs, initial, only_scores, settings->depth,
                                &landmarks))
        return false;

    checkpoint_file saver = {
        .path = settings->checkpoint, .header = header, .landmarks = landmarks};
    fit.checkpoint = settings->checkpoint ? save_checkpoint : NULL;
    fit.context = &saver;
    g_autoptr(cd_model) model = fit_model(source, specs, background, &fit, settings);
    if (!model) return false;
    print_summary(model, &fit);
    warn_of_flat_marks(model);
    if (settings->among) { /* the winner carries on as one that was only scored */
        cd_model_free(initial);
        if (!(initial = cd_model_copy(model))) return false;
    }
    if (cd_spec_chooser_chose_calls(chooser)) model->notes->no_data = CD_YES;
    if (initial) model->notes->no_data = initial->notes->no_data;
    cd_model_depth_note(model, only_scores ? initial : NULL);
    cd_notes_set_landmarks(model->notes, landmarks);
    if (settings->depth != CD_SCALING_NONE) cd_model_depth_check(model, header, !initial);
    bool labelled = (!initial || cd_labels_inherit(model, initial, header)) &&
                    cd_label_states(model, header, settings->labels);
    g_autoptr(cd_stored_model) stored = model_for_stream(model, header);
    /* A mistake in --labels must not cost the fit. */
    return stored && (!settings->save || cd_model_file_save(stored, settings->save)) &&
           (!settings->checkpoint || cd_model_file_save(stored, settings->checkpoint)) &&
           labelled && write_stream(call, source, background, model, stored, tenth * DATA_SHARE);
}
