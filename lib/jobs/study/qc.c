/* The order of qc's stages, and its tables. */
#include "jobs/study/qc.h"

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/marks.h"
#include "formats/signal/design.h"
#include "jobs/model/background.h"
#include "jobs/study/qc_stages.h"
#include "stats/components.h"
#include "stream/design.h"
#include "stream/results.h"

#define MOST_COMPONENTS 10

static void clear_study(cd_qc_study *study) {
    for (size_t l = 0; l < study->count; l++) {
        g_free(study->libraries[l].name);
        g_free(study->libraries[l].values);
        if (study->libraries[l].flag) g_string_free(study->libraries[l].flag, true);
    }
    for (size_t s = 0; s < cd_names_count(study->header->samples); s++)
        g_free(study->backgrounds[s]);
    g_free(study->backgrounds);
    g_free(study->libraries);
    g_free(study->bins);
    g_free(study->autosomal);
    g_free(study->copies);
    g_free(study->plain);
    g_free(study->over_background);
    cd_names_free(study->marks);
    cd_names_free(study->conditions);
    g_ptr_array_unref(study->by_mark);
    g_array_unref(study->common);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_qc_study, clear_study)

void cd_qc_flag(cd_qc_library *library, const char *format, ...) {
    if (library->flag)
        g_string_append(library->flag, "; ");
    else
        library->flag = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(library->flag, format, arguments);
    va_end(arguments);
}

/* The chosen columns and their controls, in the stream's order. By default all controls count. */
static cd_columns *choose_columns(const cd_header *header, const char *list) {
    g_autofree cd_columns *named = cd_columns_choose_numbers(header, list);
    if (!named) return NULL;
    g_autofree bool *wanted = g_new0(bool, header->column_count);
    for (size_t i = 0; i < named->count; i++) {
        const char *name = header->columns[named->index[i]].attributes.control;
        size_t control = name ? cd_header_find(header, name) : CD_NONE;
        wanted[named->index[i]] = true;
        if (control != CD_NONE) wanted[control] = true;
    }
    cd_columns *columns = g_malloc0(sizeof *columns + header->column_count * sizeof(size_t));
    for (size_t c = 0; c < header->column_count; c++)
        if ((wanted[c] || (!list && header->columns[c].role == CD_ROLE_CONTROL)) &&
            header->columns[c].type != CD_TEXT && c != cd_header_background(header))
            columns->index[columns->count++] = c;
    return columns;
}

/* A stream of one sample may be a table with a column for each library, such as H3K4me3_rep1. */
static void name_library(cd_qc_study *study, cd_qc_library *library, size_t condition) {
    const cd_header *header = study->header;
    const char *sample = cd_names_at(header->samples, library->sample);
    const char *column = header->columns[library->column].name;
    bool lone = cd_names_count(header->samples) == 1;
    library->name = lone ? g_strdup(column) : g_strdup_printf("%s %s", sample, column);
    cd_known_mark known = cd_mark_of(column);
    library->mark =
        cd_names_add(study->marks, lone && *known.name && !library->control ? known.name : column);
    if (library->mark == study->by_mark->len) g_ptr_array_add(study->by_mark, g_ptr_array_new());
    g_ptr_array_add(study->by_mark->pdata[library->mark], library);
    library->condition = condition;
    library->enrichment = library->share_in_enriched = library->share_enriched = NAN;
    library->agreement = library->strength = NAN;
}

static void name_libraries(cd_qc_study *study) {
    size_t samples = cd_names_count(study->header->samples);
    g_autofree size_t *sets = g_new(size_t, samples);
    bool designed = samples > 1 && cd_design_has(study->header, CD_CONDITION);
    study->conditions = designed ? cd_design_replicates(study->header, sets) : cd_names_new();
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++)
        name_library(study, each, designed ? sets[each->sample] : CD_NONE);
}

static double *correlate_all(const cd_qc_study *study, bool over_background) {
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (size_t l = 0; l < study->count; l++) g_ptr_array_add(all, &study->libraries[l]);
    return cd_qc_correlate(study, all, over_background, 0, 1);
}

static void say_what_is_left_out(const cd_qc_study *study) {
    if (study->common->len < CD_QC_FEWEST_COMMON) {
        cd_say("the libraries have too few bins in common to be compared");
        return;
    }
    for (const cd_qc_library *each = study->libraries; each < study->libraries + study->count;
         each++)
        if (!each->compared && each->mean != 0)
            cd_say("%s has too few bins in common with the other libraries to be compared",
                   each->name);
}

static void check_libraries(cd_qc_study *study) {
    if (!cd_names_count(study->conditions) && cd_names_count(study->header->samples) > 1)
        cd_say("the samples have no conditions, so the closest libraries stand in for replicates, "
               "and swaps between conditions are not looked for; see --design");
    cd_qc_find_copies(study);
    cd_qc_check_controls(study);
    study->over_background = correlate_all(study, true);
    cd_qc_check_marks(study);
    cd_qc_check_copies(study);
    cd_qc_check_conditions(study);
    cd_qc_check_strength(study);
    cd_qc_check_depth(study);
    size_t flagged = 0;
    for (size_t l = 0; l < study->count; l++) flagged += study->libraries[l].flag != NULL;
    cd_say("%zu of %zu libraries flagged", flagged, study->count);
}

/* --- The tables. --- */

static void put_names(cd_results *results, const cd_qc_study *study, const cd_qc_library *library) {
    cd_results_text(results, cd_names_at(study->header->samples, library->sample));
    cd_results_text(results, study->header->columns[library->column].name);
}

static void put_condition(cd_results *results, const cd_qc_study *study,
                          const cd_qc_library *library) {
    cd_results_text(results, cd_header_level(study->header, CD_CONDITION, library->sample));
}

/* The measures are estimates, and a table of them is read by eye. */
static void put_rounded(cd_results *results, double value) {
    cd_results_number(results, isfinite(value) ? round(value * 1e4) / 1e4 + 0.0 : NAN);
}

static double listed(const cd_qc_study *study, const cd_qc_library *library, const char *list) {
    return cd_array_at(cd_arrays_find(study->header->columns[library->column].per_sample, list),
                       library->sample);
}

static void put_libraries(cd_results *results, const cd_qc_study *study) {
    for (const cd_qc_library *each = study->libraries; each < study->libraries + study->count;
         each++) {
        put_names(results, study, each);
        put_condition(results, study, each);
        cd_results_number(results, each->fragments);
        double measures[] = {listed(study, each, CD_DUPLICATES),
                             listed(study, each, CD_FRAGMENT_LENGTH),
                             each->enrichment,
                             each->strength,
                             each->share_in_enriched,
                             each->share_enriched,
                             each->agreement};
        for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) put_rounded(results, measures[i]);
        cd_results_text(results, each->flag ? each->flag->str : NULL);
    }
}

static void put_correlations(cd_results *results, const cd_qc_study *study) {
    for (size_t a = 0; a < study->count; a++) {
        for (size_t b = a + 1; b < study->count; b++) {
            put_names(results, study, &study->libraries[a]);
            put_names(results, study, &study->libraries[b]);
            put_rounded(results, study->plain[a * study->count + b]);
        }
    }
}

/* Each library's profile is scaled to a variance of 1, so their products are the correlations. */
static void put_components(cd_results *results, const cd_qc_study *study) {
    g_autofree size_t *used = g_new(size_t, study->count);
    size_t count = 0;
    for (size_t l = 0; l < study->count; l++)
        if (!isnan(study->plain[l * study->count + l])) used[count++] = l;
    g_autofree double *products = g_new(double, count *count);
    for (size_t i = 0; i < count * count; i++)
        products[i] = study->plain[used[i / count] * study->count + used[i % count]];
    g_autofree double *scores = g_new(double, MOST_COMPONENTS *count);
    double shares[MOST_COMPONENTS];
    size_t found = cd_principal_components(products, count, MOST_COMPONENTS, scores, shares);
    for (size_t i = 0; i < found * count; i++) {
        put_names(results, study, &study->libraries[used[i % count]]);
        put_condition(results, study, &study->libraries[used[i % count]]);
        cd_results_count(results, i / count + 1);
        put_rounded(results, scores[i]);
        put_rounded(results, shares[i / count]);
    }
}

static const struct {
    const char *titles;
    void (*put)(cd_results *results, const cd_qc_study *study);
} tables[] = {
    [CD_QC_LIBRARIES] = {"sample\tmark\tcondition\tfragments\tduplicates\tfragment_length\t"
                         "enrichment\tstrength\tshare_in_enriched\tenriched_bins\tagreement\tflag",
                         put_libraries},
    [CD_QC_CORRELATIONS] = {"sample\tmark\tother_sample\tother_mark\tcorrelation",
                            put_correlations},
    [CD_QC_COMPONENTS] = {"sample\tmark\tcondition\tcomponent\tscore\tvariance_explained",
                          put_components},
};

bool cd_qc(const cd_call *call, const cd_qc_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    cd_header *header = source->header;
    if (!cd_records_are_bins(header))
        return cd_fail("%s holds %s; qc needs bins, such as those of `chromdom bin`", source->name,
                       header->kind == CD_KIND_SEGMENTS ? "segments" : "genes or other rows");
    if (settings->design && !cd_design_read(settings->design, header)) return false;
    g_autofree cd_columns *columns = choose_columns(header, settings->columns);
    if (!columns) return false;
    g_auto(cd_qc_study) study = {
        header, .marks = cd_names_new(),
        .by_mark = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .backgrounds = g_new0(float *, cd_names_count(header->samples)),
        .common = g_array_new(false, false, sizeof(size_t))};
    if (!cd_qc_gather(&study, source, columns)) return false;
    name_libraries(&study);
    cd_qc_find_common_windows(&study);
    say_what_is_left_out(&study);
    study.plain = correlate_all(&study, false);
    if (settings->table == CD_QC_LIBRARIES) check_libraries(&study);
    g_autoptr(cd_results) results = cd_results_open(call->output, tables[settings->table].titles);
    if (!results) return false;
    tables[settings->table].put(results, &study);
    return cd_results_finish(results);
}
