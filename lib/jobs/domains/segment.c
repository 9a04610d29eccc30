#include "jobs/domains/segment.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "stream/writer.h"

typedef enum {
    START,
    END,
    RECORD,
    STATE,
    SIZE,
    TEST,
    MEAN,
    LABEL,
    FIRST_ID,
    LAST_ID,
    MEMBERS
} content;

typedef struct {
    content content;
    size_t index; /* of the test or the value */
} source;

typedef union {
    double number;
    const char *text;
} cell;

/* Segments wait here until their order is known. A long gene can reach back past earlier runs, so
 * genes wait for the end of their sequence, and bins only for a full block. */
typedef struct {
    const cd_segment_settings *settings;
    cd_header *header;
    GArray *sources; /* for each column */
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
    g_array_unref(job->sources);
    if (job->rows) g_array_unref(job->rows);
    g_string_chunk_free(job->texts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(segmenter, clear_segmenter)

static void add_column(segmenter *job, const char *name, cd_type type, cd_role role, source from) {
    cd_header_put(job->header, name, type, role);
    g_array_append_val(job->sources, from);
}

static bool add_means(segmenter *job, const cd_header *input, const cd_columns *values) {
    for (size_t i = 0; values && i < values->count; i++) {
        const cd_column *column = &input->columns[values->index[i]];
        if (cd_header_find(job->header, column->name) != CD_NONE)
            return cd_fail_usage("segments have a column %s of their own; leave it out of -c",
                                 column->name);
        cd_role role = column->role == CD_ROLE_SIGNAL ? CD_ROLE_SIGNAL : CD_ROLE_OTHER;
        add_column(job, column->name, CD_REAL, role, (source){MEAN, i});
    }
    return true;
}

static bool plan_columns(segmenter *job, const cd_header *input, const cd_domain_columns *columns) {
    job->header->kind = CD_KIND_SEGMENTS;
    if (columns->start != CD_NONE) {
        add_column(job, "start", CD_INTEGER, CD_ROLE_START, (source){START, 0});
        add_column(job, "end", CD_INTEGER, CD_ROLE_END, (source){END, 0});
    } else {
        add_column(job, "first_record", CD_INTEGER, CD_ROLE_OTHER, (source){RECORD, 0});
    }
    add_column(job, "state", CD_INTEGER, CD_ROLE_STATE, (source){STATE, 0});
    if (columns->label != CD_NONE)
        add_column(job, "label", CD_TEXT, CD_ROLE_LABEL, (source){LABEL, 0});
    add_column(job, "size", CD_INTEGER, CD_ROLE_OTHER, (source){SIZE, 0});
    if (columns->id != CD_NONE) {
        add_column(job, "first_gene", CD_TEXT, CD_ROLE_OTHER, (source){FIRST_ID, 0});
        add_column(job, "last_gene", CD_TEXT, CD_ROLE_OTHER, (source){LAST_ID, 0});
    }
    for (size_t i = 0; i < CD_TESTS; i++) {
        if (columns->tests[i] == CD_NONE) continue;
        const cd_column *test = &input->columns[columns->tests[i]];
        add_column(job, test->name, test->type, test->role, (source){TEST, i});
    }
    if (columns->members) add_column(job, "genes", CD_TEXT, CD_ROLE_OTHER, (source){MEMBERS, 0});
    return add_means(job, input, columns->values);
}

static cell keep_text(segmenter *job, const GString *text) {
    return (cell){.text = g_string_chunk_insert_len(job->texts, text->str, (gssize)text->len)};
}

static cell cell_of(segmenter *job, const cd_domain *domain, source from) {
    switch (from.content) {
    case START: return (cell){domain->start};
    case END: return (cell){domain->end};
    case RECORD: return (cell){(double)domain->first + 1};
    case STATE: return (cell){(double)domain->state};
    case SIZE: return (cell){(double)domain->size};
    case TEST: return (cell){domain->tests[from.index]};
    case MEAN:
        return (cell){domain->moments[from.index].count > 0 ? domain->moments[from.index].mean
                                                            : NAN};
    case LABEL: return keep_text(job, domain->label);
    case FIRST_ID: return keep_text(job, domain->first_id);
    case LAST_ID: return keep_text(job, domain->last_id);
    default: return keep_text(job, domain->members);
    }
}

static bool write_block(segmenter *job, const cell *rows, size_t count) {
    size_t width = job->sources->len;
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

static int compare_first_cells(const void *first, const void *second) {
    const cell *a = first, *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

static bool flush(segmenter *job) {
    if (!job->ordered) g_array_sort(job->rows, compare_first_cells); /* stable */
    const cell *rows = (const cell *)job->rows->data;
    for (size_t first = 0; first < job->rows->len; first += CD_BLOCK_RECORDS)
        if (!write_block(job, rows + first * job->sources->len,
                         MIN(CD_BLOCK_RECORDS, job->rows->len - first)))
            return false;
    g_array_set_size(job->rows, 0);
    g_string_chunk_clear(job->texts);
    return true;
}

static bool add_segment(const cd_domain *domain, void *context) {
    segmenter *job = context;
    job->runs++;
    if (!cd_segment_keeps(job->settings, domain)) return true;
    job->kept++;

    bool moved = domain->sample != job->sample || domain->chromosome != job->chromosome;
    if ((moved || (job->ordered && job->rows->len == CD_BLOCK_RECORDS)) && !flush(job))
        return false;
    job->sample = domain->sample;
    job->chromosome = domain->chromosome;

    size_t width = job->sources->len, row = job->rows->len;
    cell *cells = (cell *)g_array_set_size(job->rows, (guint)row + 1)->data + row * width;
    for (size_t column = 0; column < width; column++)
        cells[column] = cell_of(job, domain, g_array_index(job->sources, source, column));
    return true;
}

static bool write_segments(const cd_call *call, const cd_segment_settings *settings,
                           cd_reader *reader, const cd_domain_columns *columns) {
    const cd_header *input = cd_reader_header(reader);
    g_auto(segmenter) job = {
        .settings = settings,
        .header = cd_header_without_columns(input),
        .sources = g_array_new(false, false, sizeof(source)),
        .block = cd_block_new(),
        .texts = g_string_chunk_new(1 << 16),
        .ordered = input->kind == CD_KIND_BINS || columns->start == CD_NONE,
    };
    if (!plan_columns(&job, input, columns)) return false;
    job.rows = g_array_new(false, false, job.sources->len * (guint)sizeof(cell));
    job.writer = cd_writer_open(call, job.header);
    if (!job.writer || !cd_domain_scan(reader, columns, add_segment, &job) || !flush(&job))
        return false;
    if (settings->significant) cd_say("%zu of %zu runs are significant", job.kept, job.runs);
    return cd_writer_finish(job.writer);
}

bool cd_segment(const cd_call *call, const cd_segment_settings *settings) {
    bool stream = settings->table == CD_SEGMENT_STREAM;
    bool means = settings->means || settings->columns;
    if (!stream && (settings->members || (means && settings->table != CD_SEGMENT_MARKS)))
        return cd_fail_usage("--members, --means and -c add nothing to this table");

    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader) return false;
    const cd_header *header = cd_reader_header(reader);
    cd_domain_columns columns = {.members = settings->members};
    if (!cd_domain_columns_find(&columns, header, settings->by, settings->id)) return false;
    if (settings->significant && columns.tests[CD_TEST_SIGNIFICANT] == CD_NONE)
        return cd_fail("these runs have not been tested; run chromdom lrt before --significant");
    if (settings->members && columns.id == CD_NONE)
        return cd_fail("the records have no names to list; choose a column with --id");

    g_autofree cd_columns *values = NULL;
    if (means || settings->table == CD_SEGMENT_MARKS) {
        columns.values = values = cd_columns_choose_numbers(header, settings->columns);
        if (!values) return false;
    }
    return stream ? write_segments(call, settings, reader, &columns)
                  : cd_segment_tabulate(call, settings, reader, &columns);
}
