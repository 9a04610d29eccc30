#include "jobs/records/view.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/chromhmm/chromhmm_model.h"
#include "formats/tables/row_writer.h"
#include "jobs/model/model_file.h"
#include "stream/columns.h"
#include "stream/results.h"

static bool has_named_samples(const cd_header *header) {
    size_t count = cd_names_count(header->samples);
    return count > 1 || (count == 1 && *cd_names_at(header->samples, 0));
}

static void add_all_fields(cd_layout *layout) {
    const cd_header *header = layout->header;
    if (has_named_samples(header)) cd_layout_add(layout, (cd_field){CD_FIELD_SAMPLE, 0, "NA"});
    if (header->sequence_name) cd_layout_add(layout, (cd_field){CD_FIELD_SEQUENCE, 0, "NA"});
    for (size_t i = 0; i < header->column_count; i++) cd_layout_add_column(layout, i, "NA");
}

/* The sample and the chromosome are columns of the table, so COLS may name them too. */
static bool add_chosen_fields(cd_layout *layout, const char *list) {
    const cd_header *header = layout->header;
    g_autoptr(cd_header) shown = cd_header_new(header->kind);
    if (has_named_samples(header)) cd_header_put(shown, "sample", CD_TEXT, CD_ROLE_OTHER);
    if (header->sequence_name) cd_header_put(shown, header->sequence_name, CD_TEXT, CD_ROLE_OTHER);
    for (size_t i = 0; i < header->column_count; i++)
        cd_header_put_like(shown, &header->columns[i]);
    g_autofree cd_columns *chosen = cd_columns_choose(shown, list);
    for (size_t i = 0; chosen && i < chosen->count; i++) {
        const char *name = shown->columns[chosen->index[i]].name;
        cd_field field = {CD_FIELD_COLUMN, cd_header_find(header, name), "NA"};
        if (field.column == CD_NONE)
            field.kind =
                g_strcmp0(name, header->sequence_name) ? CD_FIELD_SAMPLE : CD_FIELD_SEQUENCE;
        cd_layout_add(layout, field);
    }
    return chosen != NULL;
}

static bool write_table(const cd_view_settings *settings, cd_source *source, cd_output *output) {
    cd_dialect dialect = settings->format == CD_VIEW_CSV ? CD_DIALECT_CSV : CD_DIALECT_TSV;
    g_autoptr(cd_layout) layout = cd_layout_new(source->header, dialect);
    if (!settings->columns)
        add_all_fields(layout);
    else if (!add_chosen_fields(layout, settings->columns))
        return false;
    g_autoptr(GString) titles = g_string_new(NULL);
    if (!settings->no_header) cd_layout_titles(layout, titles);
    return cd_text_flush(titles, output) && cd_layout_write(layout, source, output);
}

/* Flags are 0 or 1, and what a fit lacks is NA. */
static double cell_of(cd_answer answer) {
    return answer == CD_UNSTATED ? NAN : (double)(answer == CD_YES);
}

static bool write_fits(const cd_stored_model *model, const char *path) {
    const GPtrArray *fits = model->notes->fits;
    if (!fits) return cd_fail("the model has no table of fits; chromdom train -k 1-6 makes one");
    g_autoptr(cd_results) table =
        cd_results_open(path, "states\tlog_likelihood\tparameters\tbic\theld_"
                              "out\titerations\tconverged\ton_floor\tchosen");
    if (!table) return false;
    for (guint i = 0; i < fits->len; i++) {
        const cd_notes *fit = fits->pdata[i];
        double cells[] = {fit->states,
                          fit->log_likelihood,
                          fit->free_parameters,
                          fit->bic,
                          isinf(fit->held_out) ? NAN : fit->held_out,
                          fit->iterations,
                          cell_of(fit->converged),
                          cell_of(fit->on_floor),
                          fit->states == (double)model->states};
        for (size_t k = 0; k < G_N_ELEMENTS(cells); k++) cd_results_number(table, cells[k]);
    }
    return cd_results_finish(table);
}

/* The records are read too, so that a stage that died is noticed. */
static bool write_description(int format, cd_source *source, const char *path) {
    if (!cd_source_each(source, NULL, NULL)) return false;
    if (format == CD_VIEW_HEADER) {
        g_autoptr(cd_output) output = cd_output_open(path);
        if (output) cd_header_print(source->header, cd_output_file(output));
        return output && cd_output_commit(output);
    }
    const cd_stored_model *model = source->header->model;
    if (!model) return cd_fail("the stream carries no model; run chromdom train first");
    if (format == CD_VIEW_FITS) return write_fits(model, path);
    if (format == CD_VIEW_MODEL) return cd_model_file_save(model, path);
    g_autoptr(cd_output) output = cd_output_open(path);
    return output && cd_chromhmm_model_write(model, cd_output_file(output)) &&
           cd_output_commit(output);
}

static bool choose_sample(cd_source *source, const char *name) {
    const cd_names *samples = source->header->samples;
    source->only_sample = cd_names_find(samples, name);
    if (source->only_sample != CD_NONE) return true;
    if (!has_named_samples(source->header)) return cd_fail("the stream has no named samples");
    return cd_fail("no sample is named '%s'; the first of %zu is '%s'", name,
                   cd_names_count(samples), cd_names_at(samples, 0));
}

static bool check_settings(const cd_view_settings *settings) {
    int format = settings->format;
    bool table = format == CD_VIEW_TSV || format == CD_VIEW_CSV;
    bool values = format == CD_VIEW_BED || format == CD_VIEW_BEDGRAPH || format == CD_VIEW_BIGWIG ||
                  format == CD_VIEW_CHROMHMM;
    if (settings->columns && !table && !values)
        return cd_fail_usage("this format has no columns to choose with --columns");
    if (settings->no_header && !table) return cd_fail_usage("--no-header is for tsv and csv");
    if (settings->track_name &&
        (format < CD_VIEW_BED || format == CD_VIEW_BIGWIG || format == CD_VIEW_CHROMHMM))
        return cd_fail_usage("this format has no track line for --track-name");
    return true;
}

/* The name of the output never chooses the format, though users may expect it to. */
static void warn_of_misleading_name(const char *path, const cd_view_settings *settings) {
    if (!path || settings->format != CD_VIEW_TSV || settings->no_header) return;
    if (g_regex_match_simple("\\.(csv|bed|bedgraph|bg|bw|bigwig|json)$", path,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0))
        cd_warn("%s gets TSV, whatever its name; --format chooses another", path);
}

bool cd_view(const cd_call *call, const cd_view_settings *settings) {
    if (!check_settings(settings)) return false;
    warn_of_misleading_name(call->output, settings);
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || (settings->sample && !choose_sample(source, settings->sample))) return false;
    if (settings->format >= CD_VIEW_BED) return cd_view_tracks(call, settings, source);
    if (settings->format >= CD_VIEW_MODEL)
        return write_description(settings->format, source, call->output);
    g_autoptr(cd_output) output = cd_output_open(call->output);
    return output && write_table(settings, source, output) && cd_output_commit(output);
}
