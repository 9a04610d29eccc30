/* A block is scanned in two steps. Loops over its packed columns, which the compiler vectorises,
 * mark every record that may differ from the one before it. The rule is then applied at the marks
 * alone, so a mark too many costs only time. */
#include "stream/runs.h"

#include <math.h>
#include <string.h>

#include "base/limits.h"

struct cd_run_scanner {
    const cd_header *header;
    cd_run_scan scan;
    size_t start, end, label, size, results[CD_TEST_ROLES]; /* columns, or CD_NONE */
    size_t deciding;            /* how many of the results, from the first on, rule 4 looks at */
    bool of_text;               /* the column holds text */
    bool gaps_end_runs;         /* rule 2 holds */
    cd_run run;                 /* the open one; its sample is CD_NONE before the first */
    GString *text, *kept_label; /* its value, if that is text, and its label between blocks */
};

/* A block's columns, each NULL when the stream has none. */
typedef struct {
    cd_block *block;
    const double *values, *starts, *ends, *sizes, *results[CD_TEST_ROLES];
    const char *const *texts, *const *labels;
} run_columns;

size_t cd_runs_column(const cd_header *header, size_t column, cd_role role) {
    return column == cd_header_role(header, CD_ROLE_STATE) ? cd_header_role(header, role) : CD_NONE;
}

cd_run_scanner *cd_run_scanner_new(const cd_header *header, cd_run_scan scan) {
    cd_run_scanner *self = g_new(cd_run_scanner, 1);
    *self = (cd_run_scanner){.header = header,
                             .scan = scan,
                             .start = cd_header_role(header, CD_ROLE_START),
                             .end = cd_header_role(header, CD_ROLE_END),
                             .label = cd_runs_column(header, scan.column, CD_ROLE_LABEL),
                             .size = cd_header_segment_size(header),
                             .of_text = scan.column != CD_NONE &&
                                        header->columns[scan.column].type == CD_TEXT,
                             .run = {.sample = CD_NONE, .label = ""},
                             .text = g_string_new(""),
                             .kept_label = g_string_new("")};
    self->gaps_end_runs = self->start != CD_NONE && (scan.touching || header->kind == CD_KIND_BINS);
    if (self->start == CD_NONE) self->start = cd_header_role(header, CD_ROLE_TSS);
    for (size_t i = 0; i < CD_TEST_ROLES; i++) {
        self->results[i] = cd_runs_column(header, scan.column, (cd_role)(CD_ROLE_DOMAIN + i));
        if (self->results[i] != CD_NONE) self->deciding = self->results[0] == CD_NONE ? i + 1 : 1;
    }
    return self;
}

void cd_run_scanner_free(cd_run_scanner *scanner) {
    if (!scanner) return;
    g_string_free(scanner->text, true);
    g_string_free(scanner->kept_label, true);
    g_free(scanner);
}

#define MARK_CHANGES(type)                                                    \
    _Pragma("omp simd") for (size_t i = 1; i < count; i++) {                  \
        marks[i] |= ((const type *)bytes)[i] != ((const type *)bytes)[i - 1]; \
    }

static void mark_changes(cd_block *block, size_t column, uint8_t *restrict marks) {
    if (column == CD_NONE) return;
    const cd_packed *packed = cd_block_packed(block, column);
    const void *bytes = packed->bytes;
    size_t count = block->count;
    switch (packed->packing) {
    case CD_PACK_LEVELS: /* NOLINT(bugprone-branch-clone): the types differ */
    case CD_PACK_UINT8: MARK_CHANGES(uint8_t); break;
    case CD_PACK_UINT16: MARK_CHANGES(uint16_t); break;
    case CD_PACK_INT32: MARK_CHANGES(int32_t); break;
    case CD_PACK_STRINGS: memset(marks, 1, count); break;
    default: bytes = cd_block_numbers(block, column); MARK_CHANGES(double);
    }
}

/* Regular bins are two series, each with a first value, a step and a last value of its own. */
static bool are_regular(const cd_packed *starts, const cd_packed *ends) {
    const double *start = starts->bytes, *end = ends->bytes;
    return starts->packing == CD_PACK_SERIES && ends->packing == CD_PACK_SERIES &&
           start[1] == end[1] && start[0] + start[1] == end[0];
}

static void mark_gaps(const cd_run_scanner *self, const run_columns *columns, uint8_t *marks) {
    cd_block *block = columns->block;
    bool regular =
        are_regular(cd_block_packed(block, self->start), cd_block_packed(block, self->end));
    for (size_t i = regular ? MAX(block->count - 1, 1) : 1; i < block->count; i++)
        marks[i] |= columns->starts[i] != columns->ends[i - 1];
}

static void mark_records(const cd_run_scanner *self, const run_columns *columns, uint8_t *marks) {
    cd_block *block = columns->block;
    memset(marks, self->header->kind == CD_KIND_SEGMENTS, block->count);
    marks[block->count] = 1;
    mark_changes(block, self->scan.column, marks);
    for (size_t i = 0; i < self->deciding; i++) mark_changes(block, self->results[i], marks);
    if (self->gaps_end_runs) mark_gaps(self, columns, marks);
}

static run_columns columns_of(const cd_run_scanner *self, cd_block *block) {
    run_columns columns = {
        .block = block,
        .values = self->of_text ? NULL : cd_block_numbers_or_null(block, self->scan.column),
        .starts = cd_block_numbers_or_null(block, self->start),
        .ends = cd_block_numbers_or_null(block, self->end),
        .sizes = cd_block_numbers_or_null(block, self->size)};
    if (self->of_text) columns.texts = cd_block_texts(block, self->scan.column);
    if (self->label != CD_NONE) columns.labels = cd_block_texts(block, self->label);
    for (size_t i = 0; i < CD_TEST_ROLES; i++)
        columns.results[i] = cd_block_numbers_or_null(block, self->results[i]);
    return columns;
}

static bool differs(const double *numbers, size_t record, double number) {
    return numbers && numbers[record] != number && !(isnan(numbers[record]) && isnan(number));
}

/* The rule: whether a record starts a new run and, if so, why. */
static bool starts_run(const cd_run_scanner *self, const run_columns *columns, size_t record,
                       cd_run_boundary *why) {
    const cd_run *run = &self->run;
    *why = CD_RUN_SEQUENCE;
    if (run->sample != columns->block->sample || run->chromosome != columns->block->chromosome)
        return true;
    *why = CD_RUN_GAP;
    if (self->gaps_end_runs &&
        differs(columns->starts, record, record ? columns->ends[record - 1] : run->end))
        return true;
    *why = CD_RUN_STATE;
    if (differs(columns->values, record, run->value) ||
        (columns->texts && strcmp(columns->texts[record], self->text->str) != 0))
        return true;
    *why = CD_RUN_DOMAIN;
    for (size_t i = 0; i < self->deciding; i++)
        if (differs(columns->results[i], record, run->results[i])) return true;
    return self->header->kind == CD_KIND_SEGMENTS;
}

static void open_run(cd_run_scanner *self, const run_columns *columns, size_t record,
                     cd_run_boundary why) {
    cd_run *run = &self->run;
    run->sample = columns->block->sample;
    run->chromosome = columns->block->chromosome;
    run->boundary = why;
    double value = run->value = columns->values ? columns->values[record] : NAN;
    run->state = value >= 1 && value <= CD_MAX_STATES && value == (int)value ? (size_t)value : 0;
    run->first += run->count;
    run->offset = why == CD_RUN_SEQUENCE ? 0 : run->offset + run->count;
    run->count = 0;
    run->start = columns->starts ? INFINITY : (double)run->offset;
    run->end = 0;
    run->label = columns->labels ? columns->labels[record] : "";
    for (size_t i = 0; i < CD_TEST_ROLES; i++)
        run->results[i] = columns->results[i] ? columns->results[i][record] : NAN;
    if (columns->texts) g_string_assign(self->text, columns->texts[record]);
}

static void extend_run(cd_run_scanner *self, const run_columns *columns, size_t first, size_t end) {
    cd_run *run = &self->run;
    const double *starts = columns->starts, *ends = columns->ends;
    if (self->scan.visit_records)
        self->scan.visit_records(run, columns->block, first, end, self->scan.context);
    run->size = run->count += end - first;
    if (columns->sizes && columns->sizes[first] >= 1)
        run->size = (size_t)MIN(columns->sizes[first], (double)CD_MAX_COORDINATE);
    if (!starts) {
        run->end = (double)(run->offset + run->count);
    } else if (self->gaps_end_runs) { /* the records touch, so they stand in order */
        run->start = MIN(run->start, starts[first]);
        run->end = ends[end - 1];
    } else {
        for (size_t i = first; i < end; i++) {
            run->start = MIN(run->start, starts[i]);
            run->end = MAX(run->end, ends ? ends[i] : starts[i] + 1);
        }
    }
}

bool cd_run_scanner_finish(cd_run_scanner *scanner) {
    return scanner->run.count == 0 || scanner->scan.visit(&scanner->run, scanner->scan.context);
}

bool cd_run_scanner_add(cd_block *block, void *scanner) {
    cd_run_scanner *self = scanner;
    run_columns columns = columns_of(self, block);
    uint8_t marks[CD_BLOCK_RECORDS + 1];
    mark_records(self, &columns, marks);
    size_t first = 0; /* of the open run's records in this block */
    for (size_t at = 0; at < block->count;
         at = (size_t)((uint8_t *)memchr(marks + at + 1, 1, block->count - at) - marks)) {
        cd_run_boundary why;
        if (!starts_run(self, &columns, at, &why)) continue;
        if (at > first) extend_run(self, &columns, first, at);
        if (!cd_run_scanner_finish(self)) return false;
        open_run(self, &columns, first = at, why);
    }
    extend_run(self, &columns, first, block->count);
    /* The open run outlives this block, in which its label lies. */
    self->run.label = g_string_assign(self->kept_label, self->run.label)->str;
    return true;
}

bool cd_runs_each(cd_source *source, cd_run_scan scan) {
    g_autoptr(cd_run_scanner) scanner = cd_run_scanner_new(source->header, scan);
    return cd_source_each(source, cd_run_scanner_add, scanner) && cd_run_scanner_finish(scanner);
}
