#include "jobs/domains/domain_scan.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "stream/runs.h"

typedef struct {
    const cd_header *header;
    const cd_domain_columns *columns;
    cd_domain_visit *visit;
    void *context;
    cd_domain open; /* the run that the next record may continue; none when its size is 0 */
    size_t stateless;
} scanner;

bool cd_domain_columns_find(cd_domain_columns *columns, const cd_header *header, const char *by,
                            const char *id) {
    static const char *const tests[CD_TESTS] = {"domain", "lambda", "p_chisq",    "q_chisq",
                                                "score",  "q",      "significant"};
    if (header->kind == CD_KIND_SEGMENTS)
        return cd_fail("the stream holds segments already; give the decoded genes or bins");
    columns->state =
        by ? cd_header_require_number(header, by) : cd_header_require_role(header, CD_ROLE_STATE);
    if (columns->state == CD_NONE) return false;
    columns->id = id ? cd_header_require(header, id) : cd_header_role(header, CD_ROLE_ID);
    if (id && columns->id == CD_NONE) return false;

    columns->start = cd_header_role(header, CD_ROLE_START);
    columns->end = cd_header_role(header, CD_ROLE_END);
    if (columns->start == CD_NONE)
        columns->start = columns->end = cd_header_role(header, CD_ROLE_TSS);

    /* Labels and tests describe the decoded states, and no other labelling. */
    bool decoded = header->columns[columns->state].role == CD_ROLE_STATE;
    columns->label = decoded ? cd_header_role(header, CD_ROLE_LABEL) : CD_NONE;
    bool tested = decoded && cd_header_find(header, tests[CD_TEST_SIGNIFICANT]) != CD_NONE;
    for (size_t i = 0; i < CD_TESTS; i++) {
        size_t column = tested ? cd_header_find(header, tests[i]) : CD_NONE;
        bool usable = column != CD_NONE && header->columns[column].type != CD_TEXT;
        columns->tests[i] = usable ? column : CD_NONE;
    }
    return true;
}

static void append_id(const scanner *scan, cd_block *block, size_t row, GString *text) {
    size_t column = scan->columns->id;
    if (scan->header->columns[column].type == CD_TEXT) {
        g_string_append(text, cd_block_texts(block, column)[row]);
        return;
    }
    char number[CD_NUMBER_TEXT];
    cd_number_format(cd_block_numbers(block, column)[row], number);
    g_string_append(text, number);
}

static bool close_run(scanner *scan) {
    cd_domain *run = &scan->open;
    bool sound = run->size == 0 || run->state == 0 || scan->visit(run, scan->context);
    if (run->state == 0) scan->stateless += run->size;
    run->first += run->size;
    run->size = 0;
    return sound;
}

static void open_run(scanner *scan, cd_block *block, size_t row, size_t state) {
    const cd_domain_columns *columns = scan->columns;
    cd_domain *run = &scan->open;
    if (run->sample != block->sample || run->chromosome != block->chromosome) run->first = 0;
    run->sample = block->sample;
    run->chromosome = block->chromosome;
    run->state = state;
    run->start = INFINITY;
    run->end = 0;
    for (size_t i = 0; i < CD_TESTS; i++)
        if (columns->tests[i] != CD_NONE)
            run->tests[i] = cd_block_numbers(block, columns->tests[i])[row];
    if (columns->label != CD_NONE)
        g_string_assign(run->label, cd_block_texts(block, columns->label)[row]);
    if (columns->id != CD_NONE) {
        append_id(scan, block, row, g_string_truncate(run->first_id, 0));
        g_string_truncate(run->members, 0);
    }
    for (size_t i = 0; columns->values && i < columns->values->count; i++)
        run->moments[i] = (cd_moments){0};
}

static void cover(scanner *scan, cd_block *block, size_t first, size_t end) {
    const cd_domain_columns *columns = scan->columns;
    const double *starts = cd_block_numbers(block, columns->start);
    const double *ends = cd_block_numbers(block, columns->end);
    double past = columns->start == columns->end; /* a tss is one base */
    cd_domain *run = &scan->open;
    run->start = MIN(run->start, starts[first]);
    if (scan->header->kind == CD_KIND_BINS) first = end - 1; /* bins do not overlap */
    for (size_t row = first; row < end; row++) {
        run->start = MIN(run->start, starts[row]);
        run->end = MAX(run->end, ends[row] + past);
    }
}

static void extend_run(scanner *scan, cd_block *block, size_t first, size_t end) {
    const cd_domain_columns *columns = scan->columns;
    cd_domain *run = &scan->open;
    if (columns->start != CD_NONE) cover(scan, block, first, end);
    if (columns->id != CD_NONE) append_id(scan, block, end - 1, g_string_truncate(run->last_id, 0));
    for (size_t row = first; columns->members && row < end; row++) {
        if (run->size > 0 || row > first) g_string_append_c(run->members, ',');
        append_id(scan, block, row, run->members);
    }
    for (size_t i = 0; columns->values && i < columns->values->count; i++) {
        const double *values = cd_block_numbers(block, columns->values->index[i]);
        cd_moments_merge(&run->moments[i], cd_moments_of(values + first, end - first));
    }
    run->size += end - first;
}

static bool read_state(const scanner *scan, double value, size_t *state) {
    bool valid = value >= 1 && value <= CD_MAX_STATES;
    *state = valid ? (size_t)value : 0;
    return isnan(value) || (valid && (double)*state == value) ||
           cd_fail("column %s holds %g, but states are whole numbers from 1 to %d",
                   scan->header->columns[scan->columns->state].name, value, CD_MAX_STATES);
}

/* Dropping records after lrt can make neighbours of two tested runs; their numbers part them. */
static bool scan_block(scanner *scan, cd_block *block, const bool *breaks) {
    size_t numbered = scan->columns->tests[CD_TEST_DOMAIN];
    const double *states = cd_block_numbers(block, scan->columns->state);
    const double *numbers = numbered == CD_NONE ? states : cd_block_numbers(block, numbered);
    for (size_t first = 0, end; first < block->count; first = end) {
        end = first + 1;
        while (end < block->count && states[end] == states[first] &&
               numbers[end] == numbers[first] && !breaks[end])
            end++;
        size_t state;
        if (!read_state(scan, states[first], &state)) return false;
        bool renumbered =
            numbered != CD_NONE && islessgreater(numbers[first], scan->open.tests[CD_TEST_DOMAIN]);
        if (scan->open.size == 0 || breaks[first] || state != scan->open.state || renumbered) {
            if (!close_run(scan)) return false;
            open_run(scan, block, first, state);
        }
        extend_run(scan, block, first, end);
    }
    return true;
}

static bool scan_blocks(scanner *scan, cd_reader *reader) {
    g_autoptr(cd_block) block = cd_block_new();
    cd_breaks seen = {0};
    bool breaks[CD_BLOCK_RECORDS];
    cd_read status;
    while ((status = cd_reader_next(reader, block)) == CD_READ_OK) {
        cd_breaks_find(&seen, scan->header, block, breaks);
        if (!scan_block(scan, block, breaks)) return false;
    }
    if (status == CD_READ_FAILED || !close_run(scan)) return false;
    if (scan->stateless > 0) cd_say("left out %zu records with no state", scan->stateless);
    return true;
}

bool cd_domain_scan(cd_reader *reader, const cd_domain_columns *columns, cd_domain_visit *visit,
                    void *context) {
    g_autoptr(GString) label = g_string_new("");
    g_autoptr(GString) first_id = g_string_new("");
    g_autoptr(GString) last_id = g_string_new("");
    g_autoptr(GString) members = g_string_new("");
    g_autofree cd_moments *moments =
        g_new(cd_moments, columns->values ? columns->values->count : 0);
    scanner scan = {
        .header = cd_reader_header(reader),
        .columns = columns,
        .visit = visit,
        .context = context,
        .open = {.label = label,
                 .first_id = first_id,
                 .last_id = last_id,
                 .members = members,
                 .moments = moments},
    };
    return scan_blocks(&scan, reader);
}
