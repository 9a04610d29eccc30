#include "jobs/model/model_depth.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/marks.h"
#include "jobs/model/plugin_traits.h"
#include "jobs/model/sample_scales.h"
#include "stream/size_factors.h"

/* Ratios of two depths. */
#define ALIKE 1.3
#define CREDIBLE 5.0

#define POISSON_ROOTS 0.25 /* the variance of a count's square root */
#define FEWEST_LANDMARKS 30
#define SAMPLES_REMEMBERED 64
#define SAMPLES_SHOWN 24
#define MARKS_SHOWN 16

#define ADD_LANDMARKS \
    "run chromdom train --init MODEL --max-iter 0 --depth fit --save NEW on its training data"

/* --- From the samples' scales to their size factors. --- */

static size_t count_samples(const cd_survey *survey) {
    return cd_names_count(survey->header->samples);
}

static const char *sample_name(const cd_header *header, size_t sample) {
    return cd_names_count(header->samples) > 1 ? cd_names_at(header->samples, sample) : "";
}

/* The command that is running, with another --depth. */
static char *command_with(const cd_call *call, const char *choice) {
    g_auto(GStrv) parts = g_strsplit(call->command, " --depth auto", -1);
    g_autofree char *plain = g_strjoinv("", parts);
    const char *rest = strchr(plain + strlen("chromdom "), ' ') ?: plain + strlen(plain);
    return g_strdup_printf("%.*s --depth %s%s", (int)(rest - plain), plain, choice, rest);
}

static bool fail_in_doubt(const cd_call *call, const char *mark, const char *sample,
                          const char *against, const cd_sample_scale *scale) {
    static const char *const reasons[] = {
        [CD_VERDICT_STAYS] = "many of its records are as they were",
        [CD_VERDICT_RIVAL] = "other shares of the states would explain it as well",
        [CD_VERDICT_PART] =
            "this is too small a part of a sample (a whole one can be measured, and "
            "a part selected afterwards)",
        [CD_VERDICT_DOUBTFUL] = "its values may be logarithms or percentages (raw scores can be "
                                "measured, also after chromdom scale --log1p)"};
    g_autofree char *reason =
        scale->verdict == CD_VERDICT_CONTRAST
            ? g_strdup_printf("its background is at %.2g times and its enriched records at %.2g",
                              scale->low, scale->high)
            : g_strdup(reasons[scale->verdict]);
    bool has_background =
        scale->verdict == CD_VERDICT_CONTRAST || scale->verdict == CD_VERDICT_STAYS;
    g_autofree char *if_depth = command_with(call, "fit");
    g_autofree char *if_real = command_with(call, has_background ? "background" : "none");
    return cd_fail("%s%s%s is at %.2g times the level of %s, and depth cannot be told from a real "
                   "change, since %s.\nIf it is depth or the ChIP's strength, run: %s\n"
                   "If the change is real, run: %s",
                   mark, *sample ? " of " : "", sample, scale->factor, against, reason, if_depth,
                   if_real);
}

static bool settle_doubts(const cd_call *call, const cd_survey *survey, cd_sample_scale *scales,
                          int scaling, const char *against) {
    size_t marks = survey->landmarks->marks->len;
    for (size_t at = 0; at < count_samples(survey) * marks; at++) {
        cd_sample_scale *scale = &scales[at];
        if (scale->verdict <= CD_VERDICT_UNMEASURED) continue;
        if (scaling == CD_SCALING_AUTO)
            return fail_in_doubt(call, cd_landmarks_mark(survey->landmarks, at % marks)->name,
                                 sample_name(survey->header, at / marks), against, scale);
        if (scaling == CD_SCALING_BACKGROUND)
            scale->factor = cd_scales_differ(log(scale->low), scale->error) ? scale->low : 1;
    }
    return true;
}

static int compare_factors(const void *first, const void *second) {
    const cd_sample_scale *a = first, *b = second;
    return (a->factor > b->factor) - (a->factor < b->factor)
               ?: (a->error > b->error) - (a->error < b->error);
}

/* The common scale is the median sample's, and of two the shallower's, as in nb-normalize. */
static void take_median_scale(const cd_survey *survey, cd_sample_scale *scales, size_t mark) {
    size_t marks = survey->landmarks->marks->len, samples = count_samples(survey), count = 0;
    g_autofree cd_sample_scale *sorted = g_new(cd_sample_scale, samples);
    for (size_t at = mark; at < samples * marks; at += marks)
        if (scales[at].verdict != CD_VERDICT_UNMEASURED) sorted[count++] = scales[at];
    qsort(sorted, count, sizeof *sorted, compare_factors);
    for (size_t at = mark; count && at < samples * marks; at += marks) {
        const cd_sample_scale *median = &sorted[(count - 1) / 2];
        double ratio = scales[at].factor / median->factor;
        scales[at].factor =
            cd_scales_differ(log(ratio), hypot(scales[at].error, median->error)) ? ratio : 1;
    }
}

/* Four digits are more than is known, and make twice the reads exactly 2. */
static double rounded(double factor) {
    double unit = pow(10, 3 - floor(log10(factor)));
    return round(factor * unit) / unit;
}

static void put_factor(cd_header *header, const cd_survey *survey, size_t mark, size_t sample,
                       double factor) {
    for (guint c = 0; c < survey->columns[mark]->len; c++) {
        size_t column = g_array_index(survey->columns[mark], size_t, c);
        bool is_new = !cd_arrays_find(header->columns[column].per_sample, CD_SIZE_FACTOR);
        double *list = cd_header_put_per_sample(header, column, CD_SIZE_FACTOR);
        for (size_t s = 0; is_new && s < count_samples(survey); s++) list[s] = 1;
        list[sample] = factor;
        header->columns[column].attributes.function =
            cd_landmarks_mark(survey->landmarks, mark)->function;
    }
}

static void put_factors(cd_header *header, const cd_survey *survey, const cd_sample_scale *scales) {
    size_t marks = survey->landmarks->marks->len, said = 0;
    for (size_t s = 0; s < count_samples(survey); s++, scales += marks) {
        g_autoptr(GString) text = g_string_new(NULL);
        size_t divided = 0;
        bool unmeasured = false;
        for (size_t m = 0; m < marks; m++) {
            double factor = rounded(scales[m].factor);
            unmeasured |= scales[m].verdict == CD_VERDICT_UNMEASURED && survey->seen[s];
            if (factor == 1) continue;
            put_factor(header, survey, m, s, factor);
            if (divided++ < MARKS_SHOWN)
                g_string_append_printf(text, "%s%s by %.4g", text->len ? ", " : "",
                                       cd_landmarks_mark(survey->landmarks, m)->name, factor);
        }
        if (divided > MARKS_SHOWN)
            g_string_append_printf(text, " and %zu more", divided - MARKS_SHOWN);
        if (!(divided || unmeasured) || said++ >= SAMPLES_SHOWN) continue;
        const char *name = sample_name(header, s), *colon = *name ? ": " : "";
        if (divided)
            cd_say("%s%sto allow for depth, the model divides %s", name, colon, text->str);
        else
            cd_say("%s%sthe records are too few to measure their depth, and are taken as they are",
                   name, colon);
    }
}

/* Whether the user has put all of the samples on one scale, or on that of a `reference`. */
static bool was_normalized(const cd_header *header, bool reference) {
    for (guint step = header->history->len; step-- > 0;) {
        if (cd_history_step_ran(header, step, "nb-normalize"))
            return !reference ||
                   strstr(g_array_index(header->history, cd_history_step, step).command,
                          " --reference ");
        if (cd_history_step_ran(header, step, "cat") || cd_history_step_ran(header, step, "join") ||
            strstr(g_array_index(header->history, cd_history_step, step).command, " --multiply "))
            break;
    }
    return false;
}

/* --- Applying a model. --- */

bool cd_model_depth_provide(const cd_call *call, cd_source *source, const cd_model *model, bool own,
                            int scaling) {
    cd_header *header = source->header;
    if (own && scaling == CD_SCALING_AUTO) return true;
    const cd_landmarks *landmarks = model->notes->landmarks;
    if (!landmarks && scaling != CD_SCALING_AUTO && scaling != CD_SCALING_NONE)
        return cd_fail("the model has no landmarks to measure depth by; " ADD_LANDMARKS);
    if (!landmarks || scaling == CD_SCALING_NONE ||
        (scaling == CD_SCALING_AUTO && was_normalized(header, true))) {
        cd_size_factors_forget(header);
        return true;
    }
    g_autoptr(cd_survey) survey = cd_survey_new(landmarks, header);
    g_autofree cd_sample_scale *scales =
        g_new(cd_sample_scale, count_samples(survey) * landmarks->marks->len + 1);
    if (!cd_sample_scales_recall(survey, scales)) {
        if (!cd_survey_run(survey, source)) return false;
        cd_sample_scales_measure(survey, scales);
    }
    if (!settle_doubts(call, survey, scales, scaling, "the model")) return false;
    cd_size_factors_forget(header);
    put_factors(header, survey, scales);
    return true;
}

typedef struct {
    cd_header *header; /* with the size factors */
    bool *counts;      /* [column]: its family takes only whole numbers */
} block_divider;

static void free_divider(void *context) {
    block_divider *self = context;
    cd_header_free(self->header);
    g_free(self->counts);
    g_free(self);
}

static bool divide_block(cd_block *block, void *context) {
    block_divider *self = context;
    for (size_t c = 0; c < self->header->column_count; c++) {
        const cd_column *column = &self->header->columns[c];
        double factor = cd_size_factor(column, block->sample);
        if (factor != 1)
            cd_divide_column(column, factor, cd_block_edit_numbers(block, c), block->count,
                             self->counts[c] ? &(double){0} : NULL);
    }
    return true;
}

bool cd_model_depth_divide(const cd_call *call, cd_source *source, const cd_model *model, bool own,
                           int scaling) {
    if (!cd_model_depth_provide(call, source, model, own, scaling)) return false;
    cd_header *header = source->header;
    g_autofree bool *counts = g_new0(bool, header->column_count);
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_spec *spec = model->emissions[e]->spec;
        for (size_t c = 0, at;
             spec->plugin->support == CD_SUPPORT_COUNT && c < spec->setup.responses; c++)
            if ((at = cd_header_find(header, spec->columns[c].name)) != CD_NONE) counts[at] = true;
    }
    g_autoptr(cd_header) undivided = NULL;
    for (size_t c = 0; c < header->column_count; c++) {
        cd_column *column = &header->columns[c];
        if (!cd_arrays_find(column->per_sample, CD_SIZE_FACTOR) || column->type == CD_TEXT)
            continue;
        if (!undivided) undivided = cd_header_copy(header);
        if (!counts[c]) column->type = CD_REAL;
        cd_arrays_clear(&column->per_sample); /* its library sizes are those of other values too */
    }
    if (!undivided) return true;
    g_assert(!source->held && !source->inspector.visit);
    block_divider divider = {g_steal_pointer(&undivided), g_steal_pointer(&counts)};
    source->inspector =
        (cd_inspector){divide_block, NULL, free_divider, g_memdup2(&divider, sizeof divider)};
    return true;
}

/* --- Training one. --- */

typedef struct {
    size_t amounts;  /* of the marks that have any above 0 */
    double contrast; /* the variance of their roots over their mean, which no depth changes */
} sample_merit;

static sample_merit merit_of(const cd_survey *survey, size_t sample) {
    sample_merit merit = {0};
    for (size_t m = 0; m < survey->landmarks->marks->len; m++) {
        double count = 0, sum = 0, roots = 0;
        for (guint i = 0; i < survey->rows[sample]->len; i++) {
            double amount = cd_survey_row_at(survey, sample, i)->amounts[m];
            if (amount >= 0) count++, sum += amount, roots += sqrt(amount);
        }
        if (!(sum > 0)) continue;
        double noise = cd_landmarks_mark(survey->landmarks, m)->counts ? POISSON_ROOTS : 0;
        merit.amounts += (size_t)count;
        merit.contrast += (sum - roots * roots / count - noise * count) / sum;
    }
    return merit;
}

/* The others are measured by its classes, so neither order nor names may choose it. Of the samples
 * with the most amounts it is the one with the most contrast, which is likeliest to have all
 * states.
 */
static size_t choose_reference(const cd_survey *survey) {
    size_t best = 0;
    sample_merit most = merit_of(survey, 0);
    for (size_t s = 1; s < count_samples(survey); s++) {
        sample_merit own = merit_of(survey, s);
        if (own.amounts == most.amounts ? own.contrast > most.contrast : own.amounts > most.amounts)
            best = s, most = own;
    }
    return best;
}

/* Over the samples that have the library; NaN if none has. */
static double mean_size(const double *sizes, size_t samples) {
    double sum = 0, count = 0;
    for (size_t sample = 0; sizes && sample < samples; sample++) {
        sum += sizes[sample];
        count += sizes[sample] > 0;
    }
    return sum / count;
}

/* What a sample is divided by, by us or by a family that goes by library sizes. */
static double whole_factor(const cd_survey *survey, size_t mark, size_t sample) {
    const cd_column *column = cd_survey_column(survey, mark);
    const double *sizes = cd_column_library_sizes(column);
    if (!cd_landmarks_mark(survey->landmarks, mark)->modelled || !sizes || !(sizes[sample] > 0))
        return cd_size_factor(column, sample);
    return sizes[sample] / mean_size(sizes, count_samples(survey));
}

/* Makes landmarks of the reference's rows, at the size factors that the header has so far. */
static void take_landmarks(cd_landmarks *landmarks, const cd_survey *survey, size_t reference) {
    size_t count = landmarks->count = survey->rows[reference]->len;
    landmarks->keys = g_renew(uint32_t, landmarks->keys, count);
    landmarks->records = g_renew(uint16_t, landmarks->records, count);
    for (size_t i = 0; i < count; i++) {
        landmarks->keys[i] = cd_survey_row_at(survey, reference, i)->key;
        landmarks->records[i] = cd_survey_row_at(survey, reference, i)->records;
    }
    for (size_t m = 0; m < landmarks->marks->len; m++) {
        cd_landmark_mark *mark = cd_landmarks_mark(landmarks, m);
        double factor = whole_factor(survey, m, reference);
        mark->spike_in = fmax(cd_survey_listed(survey, m, CD_SPIKE_IN, reference), 0) / factor;
        mark->codes = g_renew(uint16_t, mark->codes, count);
        for (size_t i = 0; i < count; i++)
            mark->codes[i] =
                cd_landmark_code(cd_survey_row_at(survey, reference, i)->amounts[m] / factor);
    }
}

static void remember_sample(cd_landmarks *landmarks, const cd_survey *survey, size_t sample) {
    size_t marks = landmarks->marks->len;
    cd_landmark_sample own = {g_intern_string(cd_names_at(survey->header->samples, sample)),
                              cd_array_of_list("", marks, NULL), cd_array_of_list("", marks, NULL),
                              g_new0(uint8_t, landmarks->count)};
    for (size_t m = 0; m < marks; m++) {
        own.size_factors->values[m] = whole_factor(survey, m, sample);
        own.library_sizes->values[m] =
            fmax(cd_survey_listed(survey, m, CD_LIBRARY_SIZE, sample), 0);
    }
    for (guint i = 0; i < survey->rows[sample]->len; i++) {
        const cd_survey_row *row = cd_survey_row_at(survey, sample, i);
        size_t found = cd_landmarks_find(landmarks, row->key);
        if (found != CD_NONE) own.checks[found] = row->check;
    }
    g_array_append_val(landmarks->samples, own);
}

static bool find_common_scale(const cd_call *call, cd_header *header, const cd_survey *survey,
                              size_t reference, int scaling) {
    size_t marks = survey->landmarks->marks->len;
    g_autofree cd_sample_scale *scales = g_new(cd_sample_scale, (count_samples(survey) * marks));
    cd_sample_scales_recall(survey, scales);
    for (size_t m = 0; m < marks; m++) scales[reference * marks + m].factor = 1;
    cd_sample_scales_measure(survey, scales);
    if (!settle_doubts(call, survey, scales, scaling, cd_names_at(header->samples, reference)))
        return false;
    for (size_t m = 0; m < marks; m++) take_median_scale(survey, scales, m);
    put_factors(header, survey, scales);
    return true;
}

bool cd_model_depth_prepare(const cd_call *call, cd_source *source, const GPtrArray *specs,
                            const cd_model *initial, bool only_scored, int scaling,
                            cd_landmarks **landmarks) {
    cd_header *header = source->header;
    cd_landmarks *given = initial ? initial->notes->landmarks : NULL;
    cd_size_factors_forget(header);
    if (given && !cd_model_depth_provide(call, source, initial, false, scaling)) return false;
    bool unchanged = initial && only_scored && (given || scaling != CD_SCALING_FIT);
    *landmarks = unchanged ? cd_landmarks_ref(given) : NULL;
    if (unchanged || scaling == CD_SCALING_NONE) return true;

    g_autoptr(cd_landmarks) made = cd_survey_plan(source, specs, scaling == CD_SCALING_FIT);
    if (!made) return true;
    g_autoptr(cd_survey) survey = cd_survey_new(made, header);
    if (!cd_survey_run(survey, source)) return false;
    size_t reference = choose_reference(survey);
    if (survey->rows[reference]->len < FEWEST_LANDMARKS) return true;
    take_landmarks(made, survey, reference);
    if (!given && count_samples(survey) > 1 && !(initial && only_scored) &&
        !(scaling == CD_SCALING_AUTO && was_normalized(header, false))) {
        if (!find_common_scale(call, header, survey, reference, scaling)) return false;
        take_landmarks(made, survey, reference);
    }
    for (size_t s = 0; s < MIN(count_samples(survey), SAMPLES_REMEMBERED); s++)
        remember_sample(made, survey, s);
    *landmarks = g_steal_pointer(&made);
    return true;
}

/* --- Library sizes, for the columns that have no landmarks. --- */

typedef struct {
    double ratio;
    const char *plugin, *column;
    size_t sample;
} departure;

void cd_model_depth_note(cd_model *model, const cd_model *unchanged) {
    if (unchanged) {
        model->notes->library_sizes = cd_arrays_copy(unchanged->notes->library_sizes);
        return;
    }
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        for (size_t c = 0; c < setup->responses; c++) {
            double mean = mean_size(setup->columns[c].library_size, setup->samples);
            if (mean > 0)
                cd_arrays_put(&model->notes->library_sizes,
                              cd_array_new(setup->columns[c].name, 0, NULL, &mean));
        }
    }
}

static void find_farthest(const cd_emission *emission, cd_arrays means, departure *farthest) {
    const cd_plugin_setup *setup = &emission->setup;
    for (size_t c = 0; c < setup->responses; c++) {
        const cd_plugin_column *column = &setup->columns[c];
        double mean = cd_array_at(cd_arrays_find(means, column->name), 0);
        for (size_t sample = 0; mean > 0 && column->library_size && sample < setup->samples;
             sample++) {
            double ratio = column->library_size[sample] / mean;
            if (ratio > 0 && fabs(log(ratio)) > fabs(log(farthest->ratio)))
                *farthest = (departure){ratio, emission->spec->plugin->name, column->name, sample};
        }
    }
}

static char *describe(departure found, const cd_header *header) {
    const char *sample = sample_name(header, found.sample);
    return g_strdup_printf("%s%s%s has %.2g times the model's library size", found.column,
                           *sample ? " of " : "", sample, found.ratio);
}

/* The first mark of a fitted model that nothing puts on its scale; or NULL. */
static const char *find_unguarded(const cd_model *model, const cd_header *header) {
    for (size_t e = 0; !model->notes->landmarks && e < model->emission_count; e++) {
        const cd_spec *spec = model->emissions[e]->spec;
        if (spec->plugin->use_libraries || spec->plugin->support == CD_SUPPORT_BINARY) continue;
        for (size_t c = 0; c < spec->setup.responses; c++) {
            const char *name = spec->columns[c].name;
            const cd_array *means = cd_arrays_find(model->notes->means, name);
            if (!means || !*cd_mark_of(name).name || was_normalized(header, true) ||
                (spec->columns[c].library_size &&
                 cd_arrays_find(model->notes->library_sizes, name)))
                continue;
            cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(means->values, means->count);
            if (extent.minimum >= 0 && extent.maximum > 1) return name;
        }
    }
    return NULL;
}

void cd_model_depth_check(const cd_model *model, const cd_header *header, bool trained_on_it) {
    departure blind = {.ratio = ALIKE}, aware = {.ratio = CREDIBLE};
    cd_arrays means = model->notes->library_sizes;
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        departure found = {.ratio = ALIKE};
        find_farthest(emission, means, &found);
        if (!found.column) continue;
        /* Predictors, such as a coverage, may carry the depth. */
        cd_plugin_depth depth = cd_traits_of(emission).depth;
        if (depth == CD_DEPTH_IGNORED && !emission->setup.predictors && !model->notes->landmarks)
            find_farthest(emission, means, &blind);
        if (depth == CD_DEPTH_MODELLED && !trained_on_it) find_farthest(emission, means, &aware);
    }
    if (blind.column) {
        g_autofree char *fact = describe(blind, header);
        cd_warn("%s, which %s takes for signal; put the samples on one scale with nb-normalize, or "
                "train with negbin",
                fact, blind.plugin);
    }
    const char *unguarded = trained_on_it ? NULL : find_unguarded(model, header);
    if (unguarded)
        cd_say(
            "the model has no landmarks, so %s must be on the scale of its training data; to have "
            "that seen to, " ADD_LANDMARKS,
            unguarded);
    if (aware.column) {
        g_autofree char *fact = describe(aware, header);
        cd_warn("%s, which %s takes for depth; that is wrong if the sizes are totals of a table of "
                "other records, such as one chromosome: import the whole, then select",
                fact, aware.plugin);
    }
}
