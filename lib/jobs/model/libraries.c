#include "jobs/model/libraries.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/fit/em.h"

/* A first guess at an efficiency compares the share of reads above the background with the usual
 * one. Both get this added, since a small share is mostly noise. */
#define EXCESS_PRIOR 0.2
#define WIDEST_GUESS 4.0

#define FIRST_ITERATIONS 6
#define MOST_ITERATIONS 200
#define TOLERANCE 1e-5 /* for each record */

#define WEAK 0.25      /* efficiency */
#define SMALL 5e6      /* bases of a sample, */
#define SMALL_SHARE 10 /* if the model was trained on this many times as much */
#define SAMPLES_SHOWN 24
#define MARKS_SHOWN 16

bool cd_specs_use_libraries(const GPtrArray *specs) {
    bool any = false;
    for (guint e = 0; e < specs->len; e++)
        any |= ((const cd_spec *)specs->pdata[e])->plugin->use_libraries != NULL;
    return any;
}

static GPtrArray *specs_of(const cd_model *model) {
    GPtrArray *specs = g_ptr_array_new();
    for (size_t e = 0; e < model->emission_count; e++)
        g_ptr_array_add(specs, model->emissions[e]->spec);
    return specs;
}

bool cd_model_uses_libraries(const cd_model *model) {
    g_autoptr(GPtrArray) specs = specs_of(model);
    return cd_specs_use_libraries(specs);
}

cd_background *cd_libraries_measure(cd_source *source, const GPtrArray *specs, size_t memory) {
    g_autoptr(GArray) marks = g_array_new(false, false, sizeof(size_t));
    g_autofree bool *is_track = g_new0(bool, source->header->column_count);
    for (guint e = 0; e < specs->len; e++) {
        const cd_spec *spec = specs->pdata[e];
        for (size_t c = 0; spec->plugin->use_libraries && c < spec->setup.responses; c++) {
            size_t column = cd_header_find(source->header, spec->columns[c].name);
            if (column == CD_NONE) continue;
            g_array_append_val(marks, column);
            is_track[column] = cd_plugin_counts_tracks(spec->plugin);
        }
    }
    return cd_background_measure(source, (size_t *)(void *)marks->data, marks->len, is_track,
                                 memory);
}

static double excess_of(const cd_library_summary *library) {
    return fmax(library->mean / library->level - 1, 0);
}

/* Makes the efficiencies of libraries with spike-ins follow those, and keeps their mean. */
static void guess_from_spike_ins(const cd_column *column, size_t samples, const double *depth,
                                 double *efficiency) {
    const cd_array *spike_ins = cd_arrays_find(column->per_sample, CD_SPIKE_IN);
    double guessed = 0, stated = 0;
    for (size_t s = 0; s < samples; s++) {
        if (!(cd_array_at(spike_ins, s) > 0 && depth[s] > 0)) continue;
        guessed += efficiency[s];
        stated += spike_ins->values[s] / depth[s];
    }
    for (size_t s = 0; s < samples; s++)
        if (cd_array_at(spike_ins, s) > 0 && depth[s] > 0)
            efficiency[s] = spike_ins->values[s] / depth[s] * guessed / stated;
}

/* `usual` is the excess at an efficiency of 1, or NaN for the mean over the samples. The guesses
 * lie within a factor `widest` of 1. */
static void guess_mark(cd_header *header, const cd_background *background, size_t m, double usual,
                       double chosen) {
    size_t samples = cd_names_count(header->samples), column = background->marks[m];
    const cd_library_summary *libraries = background->libraries + m;
    double sum = 0, count = 0;
    for (size_t i = 0; i < samples * background->mark_count; i += background->mark_count) {
        sum += libraries[i].level > 0 ? excess_of(&libraries[i]) : 0;
        count += libraries[i].level > 0;
    }
    if (isnan(usual)) usual = sum / fmax(count, 1);
    double *depth = cd_header_put_per_sample(header, column, CD_DEPTH);
    double *efficiency = cd_header_put_per_sample(header, column, CD_EFFICIENCY);
    double *noise = cd_header_put_per_sample(header, column, CD_NOISE);
    for (size_t s = 0; s < samples; s++) {
        const cd_library_summary *own = &libraries[s * background->mark_count];
        double ratio = own->level > 0 && usual > 0
                           ? (excess_of(own) + EXCESS_PRIOR) / (usual + EXCESS_PRIOR)
                           : 1;
        efficiency[s] = isnan(chosen) ? CLAMP(ratio, 1 / WIDEST_GUESS, WIDEST_GUESS) : chosen;
        depth[s] = own->mean / (1 + (isnan(chosen) ? efficiency[s] : 1) * usual);
        noise[s] = own->noise > 0 ? own->noise : 1;
    }
    guess_from_spike_ins(&header->columns[column], samples, depth, efficiency);
}

void cd_libraries_guess(cd_header *header, const cd_background *background) {
    for (size_t m = 0; m < background->mark_count; m++) guess_mark(header, background, m, NAN, NAN);
}

/* How far a mark's mean over a long run of the chain exceeds its median. */
static double excess_in_model(const double *means, size_t stride, const cd_model *averaged) {
    double mean = 0, median = INFINITY;
    for (size_t k = 0; k < averaged->states; k++) {
        double below = 0;
        for (size_t j = 0; j < averaged->states; j++)
            below += means[j * stride] <= means[k * stride] ? averaged->initial[j] : 0;
        if (below >= 0.5) median = fmin(median, means[k * stride]);
        mean += averaged->initial[k] * means[k * stride];
    }
    return median > 0 ? fmax(mean / median - 1, 0) : 0;
}

static bool guess_for_model(cd_header *header, const cd_background *background,
                            const cd_model *model, double chosen) {
    g_autoptr(cd_model) averaged = cd_model_copy(model);
    if (!averaged) return false;
    cd_chain_average(averaged);
    for (size_t e = 0, m = 0; e < model->emission_count; e++) {
        const cd_spec *spec = model->emissions[e]->spec;
        g_autofree double *means = cd_emission_means(model->emissions[e]);
        for (size_t c = 0; spec->plugin->use_libraries && c < spec->setup.responses; c++)
            if (cd_header_find(header, spec->columns[c].name) != CD_NONE)
                guess_mark(header, background, m++,
                           excess_in_model(means + c, spec->setup.responses, averaged), chosen);
    }
    return true;
}

/* A spread of the records of each sample among these sequences. */
static cd_data *spread_of(const cd_source *source, const cd_model *model, size_t first, size_t end,
                          size_t memory) {
    g_autoptr(GPtrArray) specs = specs_of(model);
    g_autoptr(cd_data) data =
        cd_data_new(source->header, (cd_spec **)specs->pdata, specs->len, memory);
    if (!data) return NULL;
    data->only_informed = true;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t s = first, count; s < end; s += count) {
        count = cd_source_sample_span(source, s);
        g_autoptr(GArray) blocks = cd_spread_blocks(source, s, count);
        for (guint b = 0; b < blocks->len; b++) {
            cd_source_block(source, g_array_index(blocks, size_t, b), block);
            if (!cd_data_append(data, block)) return NULL;
        }
    }
    return cd_data_finish(data) ? g_steal_pointer(&data) : NULL;
}

static cd_model *bind_anew(const cd_model *model, const cd_header *header) {
    g_autoptr(cd_stored_model) stored = cd_model_store(model);
    return stored ? cd_model_bind(stored, header) : NULL;
}

static void write_libraries(const cd_model *model, cd_header *header, size_t first, size_t end) {
    for (size_t e = 0; e < model->emission_count; e++)
        cd_emission_write_libraries(model->emissions[e], header, first, end);
}

/* EM from the header's figures. */
static cd_em *run_em(const cd_problem *problem, const cd_model *given, const cd_header *header,
                     size_t iterations) {
    cd_model *model = bind_anew(given, header);
    g_autoptr(cd_em) em = model ? cd_em_new(problem, model) : NULL;
    cd_fit_settings settings = {.tolerance = TOLERANCE * (double)problem->records};
    return em && cd_em_run(em, iterations, &settings) ? g_steal_pointer(&em) : NULL;
}

/* A guess misleads where a sample has more or less of some state than the model, and a strong state
 * in a weak library can pass for a weak one in a strong library. So there are more starts, in which
 * all efficiencies are alike, and each sample goes on from its best. */
static bool choose_starts(const cd_source *source, const cd_background *background,
                          const cd_problem *problem, const cd_model *given) {
    static const double efficiencies[] = {NAN, 1, 0.4, 2.5};
    g_autoptr(GPtrArray) fits = g_ptr_array_new_with_free_func((GDestroyNotify)cd_em_free);
    for (size_t i = 0; i < G_N_ELEMENTS(efficiencies); i++) {
        if (!guess_for_model(source->header, background, given, efficiencies[i])) return false;
        g_ptr_array_add(fits, run_em(problem, given, source->header, FIRST_ITERATIONS));
        if (!fits->pdata[i]) return false;
    }
    for (size_t s = 0, count; s < source->sequence_count; s += count) {
        count = cd_source_sample_span(source, s);
        const cd_em *best = fits->pdata[0];
        g_autoptr(cd_data) own = spread_of(source, best->model, s, s + count, SIZE_MAX);
        if (!own) return false;
        double most = -INFINITY, likelihood;
        for (guint i = 0; own->count && i < fits->len; i++) {
            const cd_em *fit = fits->pdata[i];
            if (!cd_engine_likelihood(fit->model, own, &likelihood)) return false;
            if (likelihood > most) best = fit;
            most = fmax(most, likelihood);
        }
        size_t sample = source->sequences[s].sample;
        write_libraries(best->model, source->header, sample, sample + 1);
    }
    return true;
}

bool cd_libraries_fit(const cd_source *source, const cd_background *background,
                      const cd_model *given, size_t memory) {
    if (!guess_for_model(source->header, background, given, NAN)) return false;
    g_autoptr(cd_model) bound = bind_anew(given, source->header);
    g_autoptr(cd_data) data =
        bound ? spread_of(source, bound, 0, source->sequence_count, memory) : NULL;
    if (!data || !data->count) return data != NULL;
    cd_data_describe(data);
    g_auto(cd_problem) problem = {.only_libraries = true};
    if (!cd_problem_add(&problem, data, 1) || !choose_starts(source, background, &problem, given))
        return false;
    g_autoptr(cd_em) em = run_em(&problem, given, source->header, MOST_ITERATIONS);
    if (em) write_libraries(em->model, source->header, 0, cd_names_count(source->header->samples));
    return em != NULL;
}

static double listed(const cd_column *column, const char *list, size_t sample) {
    return cd_array_at(cd_arrays_find(column->per_sample, list), sample);
}

static void append_libraries(GString *text, const cd_header *header,
                             const cd_background *background, size_t sample) {
    g_string_append_printf(text, "\n  %-16s %10s %10s %7s", "mark", "depth", "efficiency", "noise");
    for (size_t m = 0; m < MIN(background->mark_count, MARKS_SHOWN); m++) {
        const cd_column *column = &header->columns[background->marks[m]];
        g_string_append_printf(text, "\n  %-16s ", column->name);
        if (listed(column, CD_DEPTH, sample) > 0)
            g_string_append_printf(text, "%10.3g %10.2f %7.2f%s", listed(column, CD_DEPTH, sample),
                                   listed(column, CD_EFFICIENCY, sample),
                                   listed(column, CD_NOISE, sample),
                                   listed(column, CD_SPIKE_IN, sample) > 0 ? "  by spike-in" : "");
        else
            g_string_append_printf(text, "%10s", "no reads");
    }
}

static void report_sample(cd_header *header, const cd_background *background, size_t sample) {
    static const char *const reasons[CD_BIN_KINDS] = {
        "bins used", "missing or blacklisted", "in gaps with no reads",
        "in towers that all libraries share", "mitochondrial or plastid"};
    const cd_background_summary *own = &background->samples[sample];
    const char *name = cd_names_at(header->samples, sample);
    cd_header_report(header, *name ? name : "the sample", reasons, own->bins, CD_BIN_KINDS);
    double percent = 100 / fmax((double)own->bins[CD_BIN_USED], 1);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s: the background", *name ? name : "the sample");
    if (own->has_control || own->has_unlike_marks)
        g_string_append_printf(text, ", from %s, is high in %.1f%% of bins and low in %.1f%%",
                               own->has_control ? "the control" : "the marks",
                               (double)own->raised * percent, (double)own->lowered * percent);
    else
        g_string_append(text, " is taken to be flat; with these marks, only a control can show it");
    append_libraries(text, header, background, sample);
    if (sample < SAMPLES_SHOWN) cd_say("%s", text->str);
    for (size_t m = 0; m < background->mark_count; m++) {
        const cd_column *column = &header->columns[background->marks[m]];
        if (listed(column, CD_DEPTH, sample) > 0 && listed(column, CD_EFFICIENCY, sample) < WEAK)
            cd_warn("%s%s%s stands out only %.2g times as far as usual: its ChIP is weak, or the "
                    "mark is lost genome-wide, which only a spike-in can tell",
                    column->name, *name ? " of " : "", name, listed(column, CD_EFFICIENCY, sample));
    }
}

void cd_libraries_report(const cd_source *source, const cd_background *background) {
    for (size_t s = 0; s < source->sequence_count; s += cd_source_sample_span(source, s))
        report_sample(source->header, background, source->sequences[s].sample);
}

static void warn_of_small_samples(const cd_header *header, const cd_background *background,
                                  const cd_model *model) {
    double width = (double)header->bin_width;
    for (size_t s = 0; s < cd_names_count(header->samples); s++) {
        double bins = (double)background->samples[s].bins[CD_BIN_USED];
        if (!(bins * width > 0 && bins * width < SMALL &&
              bins * SMALL_SHARE < model->notes->records))
            continue;
        cd_warn(
            "a sample has only %.2g Mb, too little to tell its depth from its chromatin; decode "
            "whole samples, and select a region afterwards",
            bins * width / 1e6);
        return;
    }
}

static bool were_fitted_under(const cd_model *model, const cd_header *header) {
    for (size_t e = 0; e < model->emission_count; e++)
        if (model->emissions[e]->spec->plugin->use_libraries && !model->emissions[e]->libraries)
            return false;
    g_autoptr(cd_stored_model) stored = cd_model_store(model);
    return stored && header->model && cd_stored_model_same_emissions(stored, header->model);
}

bool cd_libraries_provide(cd_source *source, cd_model **model) {
    if (!cd_model_uses_libraries(*model) || were_fitted_under(*model, source->header)) return true;
    if (!source->held && !cd_source_hold(source, CD_SOURCE_MEMORY)) return false;
    g_autoptr(GPtrArray) specs = specs_of(*model);
    g_autoptr(cd_background) background = cd_libraries_measure(source, specs, CD_SOURCE_MEMORY);
    if (!background || !cd_libraries_fit(source, background, *model, CD_SOURCE_MEMORY))
        return false;
    cd_libraries_report(source, background);
    warn_of_small_samples(source->header, background, *model);
    g_autoptr(cd_model) unmeasured = *model;
    return (*model = bind_anew(unmeasured, source->header)) != NULL;
}
