/* Each format is a row of `formats`. A track shows one sample. Several go into one file under a
 * track line each, or into a folder as a file each, once the stream is known to be whole. */
#include "jobs/records/view.h"

#include <math.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/chromhmm/chromhmm_model.h"
#include "formats/chromhmm/chromhmm_table.h"
#include "formats/tables/row_writer.h"
#include "formats/tracks/track_writer.h"
#include "jobs/model/model_file.h"
#include "stats/state_matches.h"
#include "stream/columns.h"
#include "stream/design.h"
#include "stream/results.h"

typedef struct view_format view_format;

typedef struct {
    const cd_view_settings *settings;
    const view_format *format;
    cd_source *source;
    const char *path;
    cd_columns *columns; /* the values that a track shows; NULL if there are none */
    bool calls;          /* ChromHMM's tables hold 0/1 calls, and not counts */
    bool titled;         /* tracks share a file, so each needs its track line */
} view_job;

typedef struct {
    size_t sample, first_sequence, sequence_count; /* the sequences only of a held source */
    size_t column;                                 /* of a graph */
} track;

struct view_format {
    const char *name;
    bool (*write)(view_job *job);
    enum {
        NO_COLUMNS,     /* it takes no --columns */
        TABLE_COLUMNS,  /* of any type, under a line of titles */
        EXTRA_COLUMNS,  /* of any type, and none unless they are chosen */
        NUMBER_COLUMNS, /* side by side */
        GRAPH_COLUMNS   /* numbers, with a track for each */
    } columns;
    cd_row_style row_style; /* of a table */

    /* Of the formats that place records on a genome: */
    bool (*write_track)(const view_job *job, const track *part, cd_output *output);
    const char *ending;      /* of its files in a folder */
    const char *track_line;  /* the settings on its track line; NULL if it has none */
    const char *description; /* follows the name there; a format that has one always has the line */
    bool shows_states;
    cd_states_style style;
    bool binary;      /* is no text, and holds a single track */
    bool by_sequence; /* is a folder with a file for each sequence of bins */
};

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

static bool write_table(view_job *job) {
    g_autoptr(cd_layout) layout = cd_layout_new(job->source->header, job->format->row_style);
    if (!job->settings->columns)
        add_all_fields(layout);
    else if (!add_chosen_fields(layout, job->settings->columns))
        return false;
    g_autoptr(GString) titles = g_string_new(NULL);
    if (!job->settings->no_header) cd_layout_titles(layout, titles);
    g_autoptr(cd_output) output = cd_output_open(job->path);
    return output && cd_text_flush(titles, output) &&
           cd_layout_write(layout, job->source, output) && cd_output_commit(output);
}

/* The records are read too, so that a stage that died is noticed. */
static bool write_header(view_job *job) {
    if (!cd_source_each(job->source, NULL, NULL)) return false;
    g_autoptr(cd_output) output = cd_output_open(job->path);
    if (output) cd_header_print(job->source->header, cd_output_file(output));
    return output && cd_output_commit(output);
}

static bool write_design(view_job *job) {
    const cd_header *header = job->source->header;
    if (!cd_source_each(job->source, NULL, NULL)) return false;
    g_autofree char *titles = cd_design_titles(header, "sample");
    g_autoptr(cd_results) table = cd_results_open(job->path, titles);
    if (!table) return false;
    for (size_t sample = 0; sample < cd_names_count(header->samples); sample++) {
        if (job->source->only_sample != CD_NONE && job->source->only_sample != sample) continue;
        cd_results_text(table, cd_names_at(header->samples, sample));
        for (size_t f = 0; f < header->design->len; f++)
            cd_results_text(table, cd_header_level(header, cd_design_factor(header, f), sample));
    }
    return cd_results_finish(table);
}

/* As write_header(), it reads the records. */
static const cd_stored_model *read_model(cd_source *source) {
    if (!cd_source_each(source, NULL, NULL)) return NULL;
    return source->header->model
               ?: cd_fail_null("the stream carries no model; run chromdom train first");
}

static bool write_model(view_job *job) {
    const cd_stored_model *model = read_model(job->source);
    return model && cd_model_file_save(model, job->path);
}

static bool write_chromhmm_model(view_job *job) {
    const cd_stored_model *model = read_model(job->source);
    g_autoptr(cd_output) output = model ? cd_output_open(job->path) : NULL;
    return output && cd_chromhmm_model_write(model, cd_output_file(output)) &&
           cd_output_commit(output);
}

/* Flags are 0 or 1, and what a fit lacks is NA. */
static double cell_of(cd_answer answer) {
    return answer == CD_UNSTATED ? NAN : (double)(answer == CD_YES);
}

static bool write_fits(view_job *job) {
    const cd_stored_model *model = read_model(job->source);
    if (!model) return false;
    const GPtrArray *fits = model->notes->fits;
    if (!fits) return cd_fail("the model has no table of fits; chromdom train -k 1-6 makes one");
    g_autoptr(cd_results) table =
        cd_results_open(job->path, "states\tlog_likelihood\tparameters\tbic\theld_out\t"
                                   "iterations\tconverged\ton_floor\tchosen\tpersistence\tneeded\t"
                                   "agreement\tnote");
    if (!table) return false;
    for (guint i = 0; i < fits->len; i++) {
        const cd_notes *fit = fits->pdata[i];
        bool own = fit->states == (double)model->states;
        CD_RESULTS_NUMBERS(table, fit->states, fit->log_likelihood, fit->free_parameters, fit->bic,
                           isinf(fit->held_out) ? NAN : fit->held_out, fit->iterations,
                           cell_of(fit->converged), cell_of(fit->on_floor),
                           own && !model->notes->none_found, fit->persistence, fit->needed,
                           fit->agreement);
        g_autofree char *note = own && model->notes->none_found
                                    ? g_strconcat("none found: ", model->notes->none_found, NULL)
                                    : NULL;
        cd_results_text(table, note);
    }
    return cd_results_finish(table);
}

static bool write_matches(view_job *job) {
    const cd_stored_model *model = read_model(job->source);
    if (!model) return false;
    const GPtrArray *fits = model->notes->fits;
    if (!fits || !((const cd_notes *)fits->pdata[0])->means.count)
        return cd_fail("the model holds no other fits' states; chromdom train -k 1-6 keeps them");
    g_autoptr(cd_results) table =
        cd_results_open(job->path, "state\tlabel\tstates\tmatch\tcorrelation\tdistance");
    if (!table) return false;
    for (size_t state = 0; state < model->states; state++) {
        for (guint i = 0; i < fits->len; i++) {
            const cd_notes *fit = fits->pdata[i];
            cd_state_match match = cd_best_match(model->notes->means, state, fit->means);
            if (fit->states == (double)model->states || match.state == CD_NONE) continue;
            cd_results_count(table, state + 1);
            cd_results_text(table, cd_text_of_state(model->notes->labels, state));
            CD_RESULTS_NUMBERS(table, fit->states, (double)match.state + 1, match.correlation,
                               match.distance);
        }
    }
    return cd_results_finish(table);
}

static const char *sample_name(const view_job *job, const track *part) {
    const cd_names *samples = job->source->header->samples;
    return part->sample < cd_names_count(samples) ? cd_names_at(samples, part->sample) : "";
}

static const char *cell_name(const view_job *job, const track *part) {
    return *sample_name(job, part) ? sample_name(job, part) : "sample";
}

static const char *chromosome_name(const view_job *job, const track *part) {
    const cd_source *source = job->source;
    return cd_names_at(source->header->chromosomes,
                       source->sequences[part->first_sequence].chromosome);
}

/* As ChromHMM names its results, such as K562_10; or K562_H3K4me3 for a graph. */
static char *default_title(const view_job *job, const track *part) {
    const cd_header *header = job->source->header;
    const char *sample = sample_name(job, part);
    size_t states = cd_states_known(header);
    if (job->format->columns == GRAPH_COLUMNS)
        return g_strconcat(sample, *sample ? "_" : "", header->columns[part->column].name, NULL);
    if (job->format->shows_states && states > 0)
        return g_strdup_printf("%s_%zu", cell_name(job, part), states);
    return g_strdup(cell_name(job, part));
}

static bool write_track_line(const view_job *job, const track *part, cd_output *output) {
    const char *given = job->settings->track_name;
    const view_format *format = job->format;
    if (!given && !job->titled && !format->description) return true;
    bool several =
        job->source->only_sample == CD_NONE && cd_names_count(job->source->header->samples) > 1;
    g_autofree char *name = !given    ? default_title(job, part)
                            : several ? g_strconcat(sample_name(job, part), "_", given, NULL)
                                      : g_strdup(given);
    g_autofree char *description =
        format->description ? g_strconcat(name, format->description, NULL) : NULL;
    return cd_track_line_write(name, description, format->track_line, output);
}

static size_t naming_column(const cd_header *header) {
    size_t id = cd_header_role(header, CD_ROLE_ID), label = cd_header_role(header, CD_ROLE_LABEL);
    return id != CD_NONE ? id : label != CD_NONE ? label : cd_header_role(header, CD_ROLE_STATE);
}

static bool write_bed(const view_job *job, const track *part G_GNUC_UNUSED, cd_output *output) {
    const cd_header *header = job->source->header;
    g_autoptr(cd_layout) layout = cd_layout_new(header, CD_ROW_BED);
    cd_layout_add(layout, (cd_field){CD_FIELD_SEQUENCE, 0, "."});
    cd_layout_add_column(layout, cd_header_role(header, CD_ROLE_START), "");
    cd_layout_add_column(layout, cd_header_role(header, CD_ROLE_END), "");
    cd_layout_add_column(layout, naming_column(header), ".");
    cd_layout_add_column(layout, CD_NONE, "0");
    cd_layout_add_column(layout, cd_header_role(header, CD_ROLE_STRAND), ".");
    for (size_t i = 0; job->columns && i < job->columns->count; i++)
        cd_layout_add_column(layout, job->columns->index[i], "NA");
    return cd_layout_write(layout, job->source, output);
}

static bool write_states(const view_job *job, const track *part G_GNUC_UNUSED, cd_output *output) {
    return cd_states_write(job->source, job->format->style, output);
}

static bool write_bedgraph(const view_job *job, const track *part, cd_output *output) {
    return cd_bedgraph_write(job->source, part->column, output);
}

static bool write_bigwig(const view_job *job, const track *part, cd_output *output) {
    return cd_bigwig_write(job->source, part->first_sequence, part->sequence_count, part->column,
                           output);
}

static bool write_chromhmm_table(const view_job *job, const track *part, cd_output *output) {
    return cd_chromhmm_table_write(job->source, job->columns, job->calls, cell_name(job, part),
                                   chromosome_name(job, part), output);
}

static bool write_track(const view_job *job, const track *part, cd_output *output) {
    if (job->source->held) cd_source_seek(job->source, part->first_sequence, part->sequence_count);
    return write_track_line(job, part, output) && job->format->write_track(job, part, output);
}

/* Holds only the columns that the tracks show, beside the coordinates, states and tests. */
static bool hold(const view_job *job) {
    cd_source_keep(job->source, job->columns ? job->columns->index : NULL,
                   job->columns ? job->columns->count : 0);
    for (size_t i = 0; job->format->shows_states && i < job->source->header->column_count; i++)
        if (cd_role_is_test(job->source->header->columns[i].role))
            cd_source_keep(job->source, &i, 1);
    job->source->compress = true;
    return cd_source_hold(job->source, CD_SOURCE_MEMORY);
}

/* A track for each sample and column of a held source; ChromHMM's tables go by sequence. */
static GArray *list_tracks(const view_job *job) {
    const cd_source *source = job->source;
    GArray *tracks = g_array_new(false, false, sizeof(track));
    bool graph = job->format->columns == GRAPH_COLUMNS;
    for (size_t first = 0, count; first < source->sequence_count; first += count) {
        count = job->format->by_sequence ? 1 : cd_source_sample_span(source, first);
        for (size_t i = 0; i < (graph ? job->columns->count : 1); i++) {
            track part = {source->sequences[first].sample, first, count,
                          graph ? job->columns->index[i] : CD_NONE};
            g_array_append_val(tracks, part);
        }
    }
    return tracks;
}

/* Names come from the stream, so they must not lead out of the folder or hide the file. */
static char *file_name(const view_job *job, const track *part) {
    g_autofree char *title = default_title(job, part);
    char *name = job->format->by_sequence
                     ? g_strdup_printf("%s_%s_%s.txt", title, chromosome_name(job, part),
                                       job->calls ? "binary" : "signal")
                     : g_strconcat(title, job->format->ending, NULL);
    if (*name == '.') *name = '_';
    return g_strdelimit(name, "/ \t\r\n", '_');
}

static bool write_folder(view_job *job) {
    if (!hold(job)) return false;
    if (job->source->count == 0) return cd_fail("the stream has no records to make files of");
    if (job->format->by_sequence &&
        !cd_chromhmm_table_check(job->source, job->columns, &job->calls))
        return false;
    g_autoptr(GArray) tracks = list_tracks(job);
    g_autoptr(cd_names) names = cd_names_new();
    for (size_t i = 0; i < tracks->len; i++) {
        g_autofree char *name = file_name(job, &g_array_index(tracks, track, i));
        if (cd_names_add(names, name) != i) return cd_fail("two files would be named %s", name);
    }
    g_autoptr(cd_folder) folder = cd_folder_open(job->path);
    if (!folder) return false;
    for (size_t i = 0; i < tracks->len; i++) {
        cd_output *output = cd_folder_add(folder, cd_names_at(names, i));
        if (!output || !write_track(job, &g_array_index(tracks, track, i), output)) return false;
    }
    return cd_folder_commit(folder);
}

static bool write_held_tracks(view_job *job, cd_output *output) {
    if (!hold(job)) return false;
    g_autoptr(GArray) tracks = list_tracks(job);
    if (job->format->binary && tracks->len == 0)
        return cd_fail("the stream has no records, and a bigWig file cannot be empty");
    if (job->format->binary && tracks->len > 1)
        return cd_fail_usage("a bigWig file holds one of the %u samples: choose it with --sample, "
                             "or write them all with -o FOLDER/",
                             tracks->len);
    job->titled = tracks->len > 1;
    for (size_t i = 0; i < tracks->len; i++)
        if (!write_track(job, &g_array_index(tracks, track, i), output)) return false;
    return true;
}

static bool write_file(view_job *job) {
    const cd_source *source = job->source;
    if (job->format->columns == GRAPH_COLUMNS && job->columns->count > 1)
        return cd_fail_usage("a track shows one of the %zu columns: choose it, as with -c %s, or "
                             "write them all with -o FOLDER/",
                             job->columns->count,
                             source->header->columns[job->columns->index[0]].name);
    g_autoptr(cd_output) output = cd_output_open(job->path);
    if (!output) return false;
    if (job->format->binary && isatty(fileno(cd_output_file(output))))
        return cd_fail_usage("bigWig is not text; name a file with -o");
    bool chosen = source->only_sample != CD_NONE;
    bool streams = !job->format->binary && (chosen || cd_names_count(source->header->samples) <= 1);
    track whole = {.sample = chosen ? source->only_sample : 0,
                   .column = job->columns ? job->columns->index[0] : CD_NONE};
    return (streams ? write_track(job, &whole, output) : write_held_tracks(job, output)) &&
           cd_output_commit(output);
}

static bool choose_columns(view_job *job) {
    const char *list = job->settings->columns;
    if (job->format->columns >= NUMBER_COLUMNS)
        return (job->columns = cd_columns_choose_numbers(job->source->header, list));
    return !list || (job->columns = cd_columns_choose(job->source->header, list));
}

static bool names_folder(const view_format *format, const char *path) {
    return format->by_sequence ||
           (format->write_track && path &&
            (g_str_has_suffix(path, "/") || g_file_test(path, G_FILE_TEST_IS_DIR)));
}

static bool write_tracks(view_job *job) {
    const cd_header *header = job->source->header;
    const view_format *format = job->format;
    if (format->by_sequence && !job->path)
        return cd_fail_usage("ChromHMM's tables are a file for each chromosome: give -o FOLDER");
    if (!cd_header_has(header, CD_ROLE_START) || !header->sequence_name)
        return cd_fail("this format needs chrom, start and end, which the stream lacks");
    if (format->by_sequence && header->kind != CD_KIND_BINS)
        return cd_fail("ChromHMM's tables hold bins, and this stream has other records");
    if ((format->shows_states && cd_header_require_role(header, CD_ROLE_STATE) == CD_NONE) ||
        !choose_columns(job))
        return false;
    return names_folder(format, job->path) ? write_folder(job) : write_file(job);
}

#define COLOURED "visibility=1 itemRgb=\"On\""

static const view_format formats[] = {
    {"tsv", write_table, TABLE_COLUMNS, .row_style = CD_ROW_TSV},
    {"csv", write_table, TABLE_COLUMNS, .row_style = CD_ROW_CSV},
    {"model", .write = write_model},
    {"fits", .write = write_fits},
    {"matches", .write = write_matches},
    {"header", .write = write_header},
    {"design", .write = write_design},
    {"chromhmm-model", .write = write_chromhmm_model},
    {"bed", write_tracks, EXTRA_COLUMNS, .write_track = write_bed, .ending = ".bed",
     .track_line = ""},
    {"dense", write_tracks, .write_track = write_states, .ending = "_dense.bed",
     .track_line = COLOURED, .description = "", .shows_states = true, .style = CD_STATES_LABELLED},
    {"bedgraph", write_tracks, GRAPH_COLUMNS, .write_track = write_bedgraph, .ending = ".bedgraph",
     .track_line = "type=bedGraph"},
    {"bigwig", write_tracks, GRAPH_COLUMNS, .write_track = write_bigwig, .ending = ".bw",
     .binary = true},
    {"segments", write_tracks, .write_track = write_states, .ending = "_segments.bed",
     .track_line = "", .shows_states = true, .style = CD_STATES_SEGMENTS},
    {"chromhmm-dense", write_tracks, .write_track = write_states, .ending = "_dense.bed",
     .track_line = COLOURED, .description = " (Emission ordered)", .shows_states = true,
     .style = CD_STATES_NUMBERED},
    {"chromhmm", write_tracks, NUMBER_COLUMNS, .write_track = write_chromhmm_table,
     .by_sequence = true},
};

const char *cd_view_format_names(void) {
    g_autoptr(GString) names = g_string_new(formats->name);
    for (size_t i = 1; i < G_N_ELEMENTS(formats); i++)
        g_string_append_printf(names, "|%s", formats[i].name);
    return g_intern_string(names->str);
}

cd_output_kind cd_view_output_kind(const cd_call *call, const cd_view_settings *settings) {
    const view_format *format = &formats[settings->format];
    return names_folder(format, call->output) ? CD_OUTPUT_FOLDER
           : format->binary                   ? CD_OUTPUT_BINARY
                                              : CD_OUTPUT_TEXT;
}

static bool choose_sample(cd_source *source, const char *name) {
    const cd_names *samples = source->header->samples;
    source->only_sample = cd_names_find(samples, name);
    if (source->only_sample != CD_NONE) return true;
    if (!has_named_samples(source->header)) return cd_fail("the stream has no named samples");
    return cd_fail("no sample is named '%s'; the first of %zu is '%s'", name,
                   cd_names_count(samples), cd_names_at(samples, 0));
}

static bool check_settings(const cd_view_settings *settings, const view_format *format) {
    if (settings->columns && format->columns == NO_COLUMNS)
        return cd_fail_usage("this format has no columns to choose with --columns");
    if (settings->no_header && format->columns != TABLE_COLUMNS)
        return cd_fail_usage("--no-header is for tsv and csv");
    if (settings->track_name && !format->track_line)
        return cd_fail_usage("this format has no track line for --track-name");
    return true;
}

/* The name of the output never chooses another format than the first, though users may expect it
 * to. */
static void warn_of_misleading_name(const char *path, const cd_view_settings *settings) {
    if (!path || settings->format != 0 || settings->no_header) return;
    if (g_regex_match_simple("\\.(csv|bed|bedgraph|bg|bw|bigwig|json)(\\.(gz|bgz|zst))?$", path,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0))
        cd_warn("%s gets TSV, whatever its name; --format chooses another", path);
}

bool cd_view(const cd_call *call, const cd_view_settings *settings) {
    const view_format *format = &formats[settings->format];
    if (!check_settings(settings, format)) return false;
    warn_of_misleading_name(call->output, settings);
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || (settings->sample && !choose_sample(source, settings->sample))) return false;
    view_job job = {settings, format, source,
                    .path = cd_path_is_standard(call->output) ? NULL : call->output};
    bool written = format->write(&job);
    g_free(job.columns);
    return written;
}
