/* A track shows one sample. Several go into one file under a track line each, or into a folder as a
 * file each. Files in a folder are written only once the stream is known to be whole. */
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/chromhmm/chromhmm_writer.h"
#include "formats/tracks/bigwig_writer.h"
#include "formats/tracks/track_writer.h"
#include "jobs/records/view.h"

typedef struct {
    const cd_view_settings *settings;
    cd_view_format format;
    cd_source *source;
    cd_columns *columns; /* the values shown; NULL if there are none */
    bool binary;         /* for ChromHMM's tables */
    bool titled;         /* tracks share a file, so each needs its track line */
} track_job;

typedef struct {
    size_t sample, first_sequence, sequence_count; /* the sequences only of a held source */
    size_t column;                                 /* of a graph */
} track;

static bool is_graph(cd_view_format format) {
    return format == CD_VIEW_BEDGRAPH || format == CD_VIEW_BIGWIG;
}

static bool shows_states(cd_view_format format) {
    return format == CD_VIEW_DENSE || format == CD_VIEW_SEGMENTS ||
           format == CD_VIEW_CHROMHMM_DENSE;
}

static const char *sample_name(const track_job *job, const track *part) {
    const cd_names *samples = job->source->header->samples;
    return part->sample < cd_names_count(samples) ? cd_names_at(samples, part->sample) : "";
}

static const char *cell_name(const track_job *job, const track *part) {
    return *sample_name(job, part) ? sample_name(job, part) : "sample";
}

static const char *chromosome_name(const track_job *job, const track *part) {
    const cd_source *source = job->source;
    return cd_names_at(source->header->chromosomes,
                       source->sequences[part->first_sequence].chromosome);
}

/* As ChromHMM names its results, such as K562_10; or K562_H3K4me3 for a graph. */
static char *default_title(const track_job *job, const track *part) {
    const cd_header *header = job->source->header;
    const char *sample = sample_name(job, part);
    size_t states = cd_states_known(header);
    if (is_graph(job->format))
        return g_strconcat(sample, *sample ? "_" : "", header->columns[part->column].name, NULL);
    if (shows_states(job->format) && states > 0)
        return g_strdup_printf("%s_%zu", cell_name(job, part), states);
    return g_strdup(cell_name(job, part));
}

static bool write_track_line(const track_job *job, const track *part, cd_output *output) {
    const char *given = job->settings->track_name;
    bool coloured = job->format == CD_VIEW_DENSE || job->format == CD_VIEW_CHROMHMM_DENSE;
    if (!given && !job->titled && !coloured) return true;
    bool several =
        job->source->only_sample == CD_NONE && cd_names_count(job->source->header->samples) > 1;
    g_autofree char *name = !given    ? default_title(job, part)
                            : several ? g_strconcat(sample_name(job, part), "_", given, NULL)
                                      : g_strdup(given);
    g_autofree char *description =
        g_strconcat(name, job->format == CD_VIEW_CHROMHMM_DENSE ? " (Emission ordered)" : "", NULL);
    const char *settings = coloured                          ? "visibility=1 itemRgb=\"On\""
                           : job->format == CD_VIEW_BEDGRAPH ? "type=bedGraph"
                                                             : "";
    return cd_track_line_write(name, coloured ? description : NULL, settings, output);
}

static size_t naming_column(const cd_header *header) {
    size_t id = cd_header_role(header, CD_ROLE_ID), label = cd_header_role(header, CD_ROLE_LABEL);
    return id != CD_NONE ? id : label != CD_NONE ? label : cd_header_role(header, CD_ROLE_STATE);
}

static bool write_bed(const track_job *job, cd_output *output) {
    const cd_header *header = job->source->header;
    g_autoptr(cd_layout) layout = cd_layout_new(header, CD_DIALECT_BED);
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

static bool write_track(const track_job *job, const track *part, cd_output *output) {
    cd_source *source = job->source;
    if (source->spool) cd_source_seek(source, part->first_sequence, part->sequence_count);
    if (!write_track_line(job, part, output)) return false;
    switch (job->format) {
    case CD_VIEW_DENSE: return cd_states_write(source, CD_STATES_LABELLED, output);
    case CD_VIEW_CHROMHMM_DENSE: return cd_states_write(source, CD_STATES_NUMBERED, output);
    case CD_VIEW_SEGMENTS: return cd_states_write(source, CD_STATES_SEGMENTS, output);
    case CD_VIEW_BEDGRAPH: return cd_bedgraph_write(source, part->column, output);
    case CD_VIEW_BIGWIG:
        return cd_bigwig_write(source, part->first_sequence, part->sequence_count, part->column,
                               output);
    case CD_VIEW_CHROMHMM:
        return cd_chromhmm_table_write(source, job->columns, job->binary, cell_name(job, part),
                                       chromosome_name(job, part), output);
    default: return write_bed(job, output);
    }
}

/* A track for each sample and column of a held source; ChromHMM's tables go by sequence. */
static GArray *list_tracks(const track_job *job) {
    const cd_source *source = job->source;
    GArray *tracks = g_array_new(false, false, sizeof(track));
    bool graph = is_graph(job->format);
    for (size_t first = 0, count; first < source->sequence_count; first += count) {
        count = job->format == CD_VIEW_CHROMHMM ? 1 : cd_source_sample_span(source, first);
        for (size_t i = 0; i < (graph ? job->columns->count : 1); i++) {
            track part = {source->sequences[first].sample, first, count,
                          graph ? job->columns->index[i] : CD_NONE};
            g_array_append_val(tracks, part);
        }
    }
    return tracks;
}

/* Names come from the stream, so they must not lead out of the folder or hide the file. */
static char *file_name(const track_job *job, const track *part) {
    static const char *const endings[] = {[CD_VIEW_BED] = ".bed",
                                          [CD_VIEW_DENSE] = "_dense.bed",
                                          [CD_VIEW_BEDGRAPH] = ".bedgraph",
                                          [CD_VIEW_BIGWIG] = ".bw",
                                          [CD_VIEW_SEGMENTS] = "_segments.bed",
                                          [CD_VIEW_CHROMHMM_DENSE] = "_dense.bed"};
    g_autofree char *title = default_title(job, part);
    char *name = job->format == CD_VIEW_CHROMHMM
                     ? g_strdup_printf("%s_%s_%s.txt", title, chromosome_name(job, part),
                                       job->binary ? "binary" : "signal")
                     : g_strconcat(title, endings[job->format], NULL);
    if (*name == '.') *name = '_';
    return g_strdelimit(name, "/ \t\r\n", '_');
}

static bool write_folder(track_job *job, const char *path) {
    if (!cd_source_hold(job->source, CD_SPOOL_MEMORY)) return false;
    if (job->source->count == 0) return cd_fail("the stream has no records to make files of");
    if (job->format == CD_VIEW_CHROMHMM &&
        !cd_chromhmm_table_survey(job->source, job->columns, &job->binary))
        return false;
    g_autoptr(GArray) tracks = list_tracks(job);
    g_autoptr(cd_names) names = cd_names_new();
    for (size_t i = 0; i < tracks->len; i++) {
        g_autofree char *name = file_name(job, &g_array_index(tracks, track, i));
        if (cd_names_add(names, name) != i) return cd_fail("two files would be named %s", name);
    }
    g_autoptr(cd_folder) folder = cd_folder_open(path);
    if (!folder) return false;
    for (size_t i = 0; i < tracks->len; i++) {
        cd_output *output = cd_folder_add(folder, cd_names_at(names, i));
        if (!output || !write_track(job, &g_array_index(tracks, track, i), output)) return false;
    }
    return cd_folder_commit(folder);
}

static bool write_held_tracks(track_job *job, cd_output *output) {
    if (!cd_source_hold(job->source, CD_SPOOL_MEMORY)) return false;
    g_autoptr(GArray) tracks = list_tracks(job);
    if (job->format == CD_VIEW_BIGWIG && tracks->len == 0)
        return cd_fail("the stream has no records, and a bigWig file cannot be empty");
    if (job->format == CD_VIEW_BIGWIG && tracks->len > 1)
        return cd_fail_usage("a bigWig file holds one of the %u samples: choose it with --sample, "
                             "or write them all with -o FOLDER/",
                             tracks->len);
    job->titled = tracks->len > 1;
    for (size_t i = 0; i < tracks->len; i++)
        if (!write_track(job, &g_array_index(tracks, track, i), output)) return false;
    return true;
}

static bool write_file(track_job *job, const char *path) {
    const cd_source *source = job->source;
    if (is_graph(job->format) && job->columns->count > 1)
        return cd_fail_usage("a track shows one of the %zu columns: choose it, as with -c %s, or "
                             "write them all with -o FOLDER/",
                             job->columns->count,
                             source->header->columns[job->columns->index[0]].name);
    g_autoptr(cd_output) output = cd_output_open(path);
    if (!output) return false;
    if (job->format == CD_VIEW_BIGWIG && isatty(fileno(cd_output_file(output))))
        return cd_fail_usage("bigWig is not text; name a file with -o");
    bool chosen = source->only_sample != CD_NONE;
    bool streams =
        job->format != CD_VIEW_BIGWIG && (chosen || cd_names_count(source->header->samples) <= 1);
    track whole = {.sample = chosen ? source->only_sample : 0,
                   .column = job->columns ? job->columns->index[0] : CD_NONE};
    return (streams ? write_track(job, &whole, output) : write_held_tracks(job, output)) &&
           cd_output_commit(output);
}

static bool check_stream(cd_view_format format, const cd_header *header) {
    if (cd_header_role(header, CD_ROLE_START) == CD_NONE || !header->sequence_name)
        return cd_fail("this format needs chrom, start and end, which the stream lacks");
    if (format == CD_VIEW_CHROMHMM && (header->kind != CD_KIND_BINS || header->bin_width <= 0))
        return cd_fail("ChromHMM's tables hold bins, and this stream has other records");
    return !shows_states(format) || cd_header_require_role(header, CD_ROLE_STATE) != CD_NONE;
}

bool cd_view_tracks(const cd_call *call, const cd_view_settings *settings, cd_source *source) {
    cd_view_format format = (cd_view_format)settings->format;
    const char *path = g_strcmp0(call->output, "-") == 0 ? NULL : call->output;
    if (format == CD_VIEW_CHROMHMM && !path)
        return cd_fail_usage("ChromHMM's tables are a file for each chromosome: give -o FOLDER");
    if (!check_stream(format, source->header)) return false;

    bool numbers = is_graph(format) || format == CD_VIEW_CHROMHMM;
    g_autofree cd_columns *columns =
        numbers             ? cd_columns_choose_numbers(source->header, settings->columns)
        : settings->columns ? cd_columns_choose(source->header, settings->columns)
                            : NULL;
    if (!columns && (numbers || settings->columns)) return false;

    track_job job = {.settings = settings, .format = format, .source = source, .columns = columns};
    bool folder = path && (format == CD_VIEW_CHROMHMM || g_str_has_suffix(path, "/") ||
                           g_file_test(path, G_FILE_TEST_IS_DIR));
    return folder ? write_folder(&job, path) : write_file(&job, path);
}
