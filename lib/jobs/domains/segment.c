/* The runs of a stream, written as a stream of segments, or summed up by state as in Tables 1 to 4
 * and Figure 3 of Larson and Yuan (2010). */
#include "jobs/domains/segment.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "base/order.h"
#include "formats/tables/amounts.h"
#include "stats/moments.h"
#include "stream/results.h"
#include "stream/runs.h"

/* The input, and what has been gathered from the records of the run that is being read. */
typedef struct {
    const cd_segment_settings *settings;
    cd_source *source;
    size_t state, id;   /* columns; the second may be CD_NONE */
    bool placed;        /* the records have coordinates */
    cd_columns *values; /* whose moments are wanted; perhaps none */
    GString *first_id, *last_id, *members;
    cd_moments *moments; /* for each of the values */
    size_t stateless;    /* records */
    bool (*add)(const cd_run *run, void *output);
    void *output;
} segment_input;

static void clear_input(segment_input *input) {
    cd_source_free(input->source);
    g_free(input->values);
    g_string_free(input->first_id, true);
    g_string_free(input->last_id, true);
    g_string_free(input->members, true);
    g_free(input->moments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(segment_input, clear_input)

static void append_id(const segment_input *input, cd_block *block, size_t record, GString *text) {
    if (input->source->header->columns[input->id].type == CD_TEXT) {
        g_string_append(text, cd_block_texts(block, input->id)[record]);
        return;
    }
    char number[CD_NUMBER_TEXT];
    cd_number_format(cd_block_numbers(block, input->id)[record], number);
    g_string_append(text, number);
}

static void gather_records(const cd_run *run, cd_block *block, size_t first, size_t end,
                           void *context) {
    segment_input *input = context;
    for (size_t i = 0; i < input->values->count; i++) {
        const double *values = cd_block_numbers(block, input->values->index[i]);
        if (run->count == 0) input->moments[i] = (cd_moments){0};
        cd_moments_merge(&input->moments[i], cd_moments_of(values + first, end - first));
    }
    if (input->id == CD_NONE) return;
    if (run->count == 0) {
        append_id(input, block, first, g_string_truncate(input->first_id, 0));
        g_string_truncate(input->members, 0);
    }
    append_id(input, block, end - 1, g_string_truncate(input->last_id, 0));
    for (size_t record = first; input->settings->members && record < end; record++) {
        if (run->count > 0 || record > first) g_string_append_c(input->members, ',');
        append_id(input, block, record, input->members);
    }
}

static bool take_run(const cd_run *run, void *context) {
    segment_input *input = context;
    bool labelled_gap = isnan(run->value) && *run->label &&
                        input->settings->table == CD_SEGMENT_STREAM &&
                        input->source->header->kind == CD_KIND_BINS;
    if (run->state || labelled_gap) return input->add(run, input->output);
    input->stateless += run->count;
    return isnan(run->value) ||
           cd_fail("column %s holds %g, but states are whole numbers from 1 to %d",
                   input->source->header->columns[input->state].name, run->value, CD_MAX_STATES);
}

/* Calls `add` on each run that has a state. A stream of segments also gets the bins that have only
 * a label, such as no-data, so that it still tells them from bins that are absent. */
static bool scan_input(segment_input *input, bool (*add)(const cd_run *, void *), void *output) {
    input->add = add;
    input->output = output;
    cd_run_scan scan = {input->state, take_run, gather_records, .context = input};
    if (!cd_runs_each(input->source, scan)) return false;
    if (input->stateless > 0) cd_say("left out %zu records with no state", input->stateless);
    return true;
}

static bool is_kept(const segment_input *input, const cd_run *run) {
    return !input->settings->significant || cd_run_is_significant(run);
}

static bool is_confidence(const cd_column *column) {
    return g_str_equal(column->name, CD_CONFIDENCE) && column->type != CD_TEXT &&
           g_strcmp0(column->attributes.derived, CD_CONSENSUS) == 0;
}

static double mean_of(cd_moments moments) { return moments.count > 0 ? moments.mean : NAN; }

/* The stream of segments. */

/* What a column of segments holds. */
typedef struct {
    enum {
        START,
        END,
        RECORD,
        STATE,
        SIZE,
        RESULT,
        MEAN,
        CONFIDENCE,
        LABEL,
        FIRST_ID,
        LAST_ID,
        MEMBERS
    } kind;
    size_t index; /* of the result or the value */
} segment_field;

typedef union {
    double number;
    const char *text;
} segment_cell;

/* Segments wait here until their order is known. A long gene can reach back past earlier runs, so
 * genes wait for the end of their sequence, and bins only for a full block. */
typedef struct {
    const segment_input *input;
    cd_header *header;
    GArray *fields; /* segment_field, for each column */
    cd_writer *writer;
    cd_block *block;
    GArray *rows; /* each a cell for each column */
    GStringChunk *texts;
    size_t sample, chromosome;
    bool ordered;
    size_t runs, kept;
} segmenter;

static void clear_segmenter(segmenter *job) {
    cd_writer_free(job->writer);
    cd_header_free(job->header);
    cd_block_free(job->block);
    g_array_unref(job->fields);
    if (job->rows) g_array_unref(job->rows);
    g_string_chunk_free(job->texts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(segmenter, clear_segmenter)

static void add_column(segmenter *job, const char *name, cd_type type, cd_role role,
                       segment_field field) {
    cd_header_put(job->header, name, type, role);
    g_array_append_val(job->fields, field);
}

static bool plan_columns(segmenter *job) {
    const segment_input *input = job->input;
    const cd_header *header = input->source->header;
    job->header->kind = CD_KIND_SEGMENTS;
    if (input->placed) {
        add_column(job, "start", CD_INTEGER, CD_ROLE_START, (segment_field){START, 0});
        add_column(job, "end", CD_INTEGER, CD_ROLE_END, (segment_field){END, 0});
    } else {
        add_column(job, "first_record", CD_INTEGER, CD_ROLE_OTHER, (segment_field){RECORD, 0});
    }
    add_column(job, "state", CD_INTEGER, CD_ROLE_STATE, (segment_field){STATE, 0});
    cd_attributes *states = &job->header->columns[job->header->column_count - 1].attributes;
    states->states = header->columns[input->state].attributes.states;
    states->colors = g_strdupv(header->columns[input->state].attributes.colors);
    if (cd_runs_column(header, input->state, CD_ROLE_LABEL) != CD_NONE)
        add_column(job, "label", CD_TEXT, CD_ROLE_LABEL, (segment_field){LABEL, 0});
    add_column(job, "size", CD_INTEGER, CD_ROLE_OTHER, (segment_field){SIZE, 0});
    if (input->id != CD_NONE) {
        add_column(job, "first_gene", CD_TEXT, CD_ROLE_OTHER, (segment_field){FIRST_ID, 0});
        add_column(job, "last_gene", CD_TEXT, CD_ROLE_OTHER, (segment_field){LAST_ID, 0});
    }
    for (cd_role role = CD_ROLE_DOMAIN; role <= CD_ROLE_SIGNIFICANT; role++) {
        size_t column = cd_runs_column(header, input->state, role);
        if (column == CD_NONE || role == CD_ROLE_DOMAIN_SIZE) continue;
        add_column(job, cd_test_column_name(role), header->columns[column].type, role,
                   (segment_field){RESULT, role - CD_ROLE_DOMAIN});
    }
    if (input->settings->members)
        add_column(job, "genes", CD_TEXT, CD_ROLE_OTHER, (segment_field){MEMBERS, 0});
    for (size_t i = 0; i < input->values->count; i++) {
        const cd_column *column = &header->columns[input->values->index[i]];
        if (cd_header_find(job->header, column->name) != CD_NONE)
            return cd_fail_usage("segments have a column %s of their own; leave it out of -c",
                                 column->name);
        cd_role role = column->role == CD_ROLE_SIGNAL ? CD_ROLE_SIGNAL : CD_ROLE_OTHER;
        bool rated = is_confidence(column);
        add_column(job, column->name, CD_REAL, role, (segment_field){rated ? CONFIDENCE : MEAN, i});
        if (rated)
            job->header->columns[job->fields->len - 1].attributes.derived =
                column->attributes.derived;
    }
    return true;
}

static segment_cell keep_text(segmenter *job, const char *text) {
    return (segment_cell){.text = g_string_chunk_insert(job->texts, text)};
}

static segment_cell cell_of(segmenter *job, const cd_run *run, segment_field field) {
    const segment_input *input = job->input;
    switch (field.kind) {
    case START: return (segment_cell){run->start};
    case END: return (segment_cell){run->end};
    case RECORD: return (segment_cell){(double)run->offset + 1};
    case STATE: return (segment_cell){run->value};
    case SIZE: return (segment_cell){(double)run->count};
    case RESULT: return (segment_cell){run->results[field.index]};
    case MEAN: return (segment_cell){mean_of(input->moments[field.index])};
    case CONFIDENCE:
        return (segment_cell){round(mean_of(input->moments[field.index]) * CD_CONFIDENCE_STEPS) /
                              CD_CONFIDENCE_STEPS};
    case LABEL: return keep_text(job, run->label);
    case FIRST_ID: return keep_text(job, input->first_id->str);
    case LAST_ID: return keep_text(job, input->last_id->str);
    default: return keep_text(job, input->members->str);
    }
}

static bool write_block(segmenter *job, const segment_cell *rows, size_t count) {
    size_t width = job->fields->len;
    cd_block_reset(job->block, job->sample, job->chromosome, count);
    for (size_t column = 0; column < width; column++) {
        if (job->header->columns[column].type == CD_TEXT) {
            const char *texts[CD_BLOCK_RECORDS];
            for (size_t i = 0; i < count; i++) texts[i] = rows[i * width + column].text;
            cd_block_put_texts(job->block, column, texts);
        } else {
            double *numbers = cd_block_put_numbers(job->block, column);
            for (size_t i = 0; i < count; i++) numbers[i] = rows[i * width + column].number;
        }
    }
    return cd_writer_put(job->writer, job->block);
}

static bool flush(segmenter *job) {
    if (!job->ordered) g_array_sort(job->rows, cd_order_numbers); /* by start; stable */
    const segment_cell *rows = (const segment_cell *)job->rows->data;
    for (size_t first = 0; first < job->rows->len; first += CD_BLOCK_RECORDS)
        if (!write_block(job, rows + first * job->fields->len,
                         MIN(CD_BLOCK_RECORDS, job->rows->len - first)))
            return false;
    g_array_set_size(job->rows, 0);
    g_string_chunk_clear(job->texts);
    return true;
}

static bool add_segment(const cd_run *run, void *context) {
    segmenter *job = context;
    job->runs += run->state > 0;
    if (!is_kept(job->input, run)) return true;
    job->kept++;

    bool moved = run->sample != job->sample || run->chromosome != job->chromosome;
    if ((moved || (job->ordered && job->rows->len == CD_BLOCK_RECORDS)) && !flush(job))
        return false;
    job->sample = run->sample;
    job->chromosome = run->chromosome;

    size_t width = job->fields->len, row = job->rows->len;
    segment_cell *cells =
        (segment_cell *)g_array_set_size(job->rows, (guint)row + 1)->data + row * width;
    for (size_t column = 0; column < width; column++)
        cells[column] = cell_of(job, run, g_array_index(job->fields, segment_field, column));
    return true;
}

static bool write_segments(const cd_call *call, segment_input *input) {
    const cd_header *header = input->source->header;
    g_auto(segmenter) job = {
        .input = input,
        .header = cd_header_without_columns(header),
        .fields = g_array_new(false, false, sizeof(segment_field)),
        .block = cd_block_new(),
        .texts = g_string_chunk_new(1 << 16),
        .ordered = header->kind == CD_KIND_BINS || !input->placed,
    };
    if (!plan_columns(&job)) return false;
    job.rows = g_array_new(false, false, job.fields->len * (guint)sizeof(segment_cell));
    job.writer = cd_writer_open(call, job.header);
    if (!job.writer || !scan_input(input, add_segment, &job) || !flush(&job)) return false;
    if (input->settings->significant) cd_say("%zu of %zu runs are significant", job.kept, job.runs);
    return cd_writer_finish(job.writer);
}

/* The tables. */

/* Texts are interned. */
typedef struct {
    const char *label;
    size_t runs, records; /* all of them */
    size_t domains, domain_records;
    GArray *sizes; /* size_t: the number of domains of each size */
    const char *largest_place, *largest_first, *largest_last;
    cd_moments moments[]; /* for each of the values */
} state_summary;

enum { ALL_STATES = 0 };

typedef struct {
    const segment_input *input;
    const cd_header *header;
    cd_results *results;
    size_t sample;
    state_summary *summaries[CD_MAX_STATES + 1]; /* of this sample; NULL for an absent state */
} tabulator;

static void clear_summaries(tabulator *job) {
    for (size_t state = 0; state <= CD_MAX_STATES; state++) {
        g_autofree state_summary *own = g_steal_pointer(&job->summaries[state]);
        if (own) g_array_unref(own->sizes);
    }
}

static state_summary *summary_of(tabulator *job, size_t state, const char *label) {
    if (job->summaries[state]) return job->summaries[state];
    state_summary *own = g_malloc0(sizeof *own + job->input->values->count * sizeof(cd_moments));
    own->label = g_intern_string(label);
    own->sizes = g_array_new(false, true, sizeof(size_t));
    return job->summaries[state] = own;
}

static void note_largest(const tabulator *job, state_summary *own, const cd_run *run) {
    g_array_set_size(own->sizes, (guint)run->count + 1);
    const char *chromosome = cd_names_at(job->header->chromosomes, run->chromosome);
    g_autofree char *place = g_strdup_printf("%s:%.0f-%.0f", chromosome, run->start + 1, run->end);
    own->largest_place = g_intern_string(job->input->placed ? place : chromosome);
    own->largest_first = g_intern_string(job->input->first_id->str);
    own->largest_last = g_intern_string(job->input->last_id->str);
}

static void count_run(const tabulator *job, state_summary *own, const cd_run *run) {
    own->runs++;
    own->records += run->count;
    if (!is_kept(job->input, run)) return;
    own->domains++;
    own->domain_records += run->count;
    if (run->count >= own->sizes->len) note_largest(job, own, run);
    g_array_index(own->sizes, size_t, run->count)++;
    for (size_t i = 0; i < job->input->values->count; i++)
        cd_moments_merge(&own->moments[i], job->input->moments[i]);
}

/* The size of the domain with this rank, from 0. */
static double size_at(const state_summary *own, size_t rank) {
    for (size_t size = 0, seen = 0; size < own->sizes->len; size++)
        if ((seen += g_array_index(own->sizes, size_t, size)) > rank) return (double)size;
    return NAN;
}

static void start_row(const tabulator *job, size_t state) {
    cd_results_text(job->results, cd_names_at(job->header->samples, job->sample));
    if (state == ALL_STATES)
        cd_results_text(job->results, "all");
    else
        cd_results_count(job->results, state);
    cd_results_text(job->results, job->summaries[state]->label);
}

static void print_state(const tabulator *job, size_t state) {
    const state_summary *own = job->summaries[state];
    cd_results *results = job->results;
    start_row(job, state);
    cd_results_count(results, own->runs);
    cd_results_count(results, own->records);
    cd_results_count(results, own->domains);
    cd_results_count(results, own->domain_records);
    cd_results_number(results, size_at(own, 0));
    cd_results_number(results,
                      (size_at(own, (own->domains - 1) / 2) + size_at(own, own->domains / 2)) / 2);
    cd_results_number(results, (double)own->domain_records / (double)own->domains);
    cd_results_number(results, size_at(own, own->domains - 1));
    cd_results_text(results, own->largest_place);
    cd_results_text(results, own->largest_first);
    cd_results_text(results, own->largest_last);
}

static void print_sizes(const tabulator *job, size_t state) {
    const GArray *sizes = job->summaries[state]->sizes;
    for (size_t size = 1; size < sizes->len; size++) {
        if (g_array_index(sizes, size_t, size) == 0) continue;
        start_row(job, state);
        cd_results_count(job->results, size);
        cd_results_count(job->results, g_array_index(sizes, size_t, size));
    }
}

static void print_marks(const tabulator *job, size_t state) {
    for (size_t i = 0; i < job->input->values->count; i++) {
        cd_moments moments = job->summaries[state]->moments[i];
        start_row(job, state);
        cd_results_text(job->results, job->header->columns[job->input->values->index[i]].name);
        cd_results_count(job->results, (size_t)moments.count);
        cd_results_number(job->results, mean_of(moments));
        cd_results_number(job->results,
                          moments.count > 1 ? moments.squares / (moments.count - 1) : NAN);
    }
}

static const struct {
    const char *titles;
    void (*print)(const tabulator *job, size_t state);
} tables[] = {
    [CD_SEGMENT_STATES] = {"sample\tstate\tlabel\truns\trecords\tdomains\tdomain_records\t"
                           "smallest_size\tmedian_size\tmean_size\tlargest_size\tlargest\t"
                           "first_gene\tlast_gene",
                           print_state},
    [CD_SEGMENT_SIZES] = {"sample\tstate\tlabel\tsize\tdomains", print_sizes},
    [CD_SEGMENT_MARKS] = {"sample\tstate\tlabel\tcolumn\trecords\tmean\tvariance", print_marks},
};

static void print_sample(tabulator *job) {
    if (!job->summaries[ALL_STATES]) return;
    for (size_t state = 1; state <= CD_MAX_STATES; state++)
        if (job->summaries[state]) tables[job->input->settings->table].print(job, state);
    if (job->input->settings->table == CD_SEGMENT_STATES) print_state(job, ALL_STATES);
    clear_summaries(job);
}

static bool tabulate_run(const cd_run *run, void *context) {
    tabulator *job = context;
    if (run->sample != job->sample) print_sample(job);
    job->sample = run->sample;
    count_run(job, summary_of(job, run->state, run->label), run);
    count_run(job, summary_of(job, ALL_STATES, ""), run);
    return true;
}

static bool print_table(const cd_call *call, segment_input *input) {
    g_autoptr(cd_results) results =
        cd_results_open(call->output, tables[input->settings->table].titles);
    if (!results) return false;
    tabulator job = {.input = input, .header = input->source->header, .results = results};
    bool sound = scan_input(input, tabulate_run, &job);
    if (sound) print_sample(&job);
    clear_summaries(&job);
    return sound && cd_results_finish(results);
}

/* The confidence describes the decoded states, so their segments get its mean unasked. */
static void add_confidence(segment_input *input) {
    const cd_header *header = input->source->header;
    size_t column = cd_header_find(header, CD_CONFIDENCE);
    if (column == CD_NONE || !is_confidence(&header->columns[column]) ||
        header->columns[input->state].role != CD_ROLE_STATE)
        return;
    cd_columns_remove(input->values, column);
    input->values =
        g_realloc(input->values, sizeof(cd_columns) + (input->values->count + 1) * sizeof(size_t));
    input->values->index[input->values->count++] = column;
}

static bool find_columns(segment_input *input, bool with_values) {
    const cd_segment_settings *settings = input->settings;
    const cd_header *header = input->source->header;
    if (header->kind == CD_KIND_SEGMENTS)
        return cd_fail("the stream holds segments already; give the decoded genes or bins");
    input->state = settings->by ? cd_header_require_number(header, settings->by)
                                : cd_header_require_role(header, CD_ROLE_STATE);
    if (input->state == CD_NONE) return false;
    input->id =
        settings->id ? cd_header_require(header, settings->id) : cd_header_role(header, CD_ROLE_ID);
    if (settings->id && input->id == CD_NONE) return false;
    if (settings->significant &&
        cd_runs_column(header, input->state, CD_ROLE_SIGNIFICANT) == CD_NONE)
        return cd_fail("these runs have not been tested; run chromdom lrt before --significant");
    if (settings->members && input->id == CD_NONE)
        return cd_fail("the records have no names to list; choose a column with --id");
    input->placed = cd_header_has_positions(header);
    input->values = with_values
                        ? cd_amounts_choose(header, settings->columns, "--by makes runs of it")
                        : g_new0(cd_columns, 1);
    if (!input->values) return false;
    if (settings->table == CD_SEGMENT_STREAM) add_confidence(input);
    input->moments = g_new(cd_moments, input->values->count);
    return true;
}

bool cd_segment(const cd_call *call, const cd_segment_settings *settings) {
    bool stream = settings->table == CD_SEGMENT_STREAM;
    bool means = settings->means || settings->columns;
    if (!stream && (settings->members || (means && settings->table != CD_SEGMENT_MARKS)))
        return cd_fail_usage("--members, --means and -c add nothing to this table");

    g_auto(segment_input) input = {.settings = settings,
                                   .source = cd_source_open(call->input),
                                   .first_id = g_string_new(""),
                                   .last_id = g_string_new(""),
                                   .members = g_string_new("")};
    if (!input.source || !find_columns(&input, means || settings->table == CD_SEGMENT_MARKS))
        return false;
    return stream ? write_segments(call, &input) : print_table(call, &input);
}
