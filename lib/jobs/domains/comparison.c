#include "jobs/domains/comparison.h"

#include <math.h>
#include <string.h>

#include "base/message.h"
#include "stats/assignment.h"

void cd_comparison_clear(cd_comparison *comparison) {
    for (size_t code = 0; code < CD_CODES; code++) {
        g_free(comparison->from.labels[code]);
        g_free(comparison->to.labels[code]);
    }
    g_free(comparison->from.codes);
    g_free(comparison->to.codes);
    g_clear_pointer(&comparison->names, cd_names_free);
}

size_t *cd_comparison_count(const cd_comparison *comparison) {
    size_t *counts = g_new0(size_t, (size_t)CD_CODES * CD_CODES);
    for (size_t i = 0; i < comparison->table->count; i++)
        counts[comparison->from.codes[i] * CD_CODES + comparison->to.codes[i]]++;
    return counts;
}

/* The codes in use along one side of `counts`, in order; returns their number. */
static size_t codes_in_use(const size_t *counts, size_t stride, size_t other_stride,
                           cd_code *codes) {
    size_t found = 0;
    for (cd_code code = 0; code < CD_CODE_MISSING; code++) {
        size_t other = 0;
        while (other < CD_CODES && counts[code * stride + other * other_stride] == 0) other++;
        if (other < CD_CODES) codes[found++] = code;
    }
    return found;
}

/* States that find no partner take the lowest numbers that the first labelling does not use. */
static void add_spare_codes(cd_code *codes, size_t count, size_t wanted) {
    bool used[CD_CODES] = {0};
    for (size_t i = 0; i < count; i++) used[codes[i]] = true;
    for (cd_code code = 1; count < wanted; code++)
        if (!used[code % CD_CODE_MISSING]) codes[count++] = code % CD_CODE_MISSING;
}

static void renumber(cd_comparison *comparison, const cd_code *renumbered, const cd_code *codes,
                     size_t count) {
    cd_labelling *to = &comparison->to, before = *to;
    memset((void *)to->labels, 0, sizeof to->labels);
    g_autoptr(GString) moves = g_string_new("");
    for (size_t i = 0; i < count; i++) {
        cd_code code = codes[i];
        to->labels[renumbered[code]] = g_steal_pointer(&before.labels[code]);
        to->own[renumbered[code]] = code;
        if (renumbered[code] != code)
            g_string_append_printf(moves, "%s%d as %d", moves->len ? ", " : "", code,
                                   renumbered[code]);
    }
    for (size_t code = 0; code < CD_CODES; code++) g_free(before.labels[code]);
    for (size_t i = 0; i < comparison->table->count; i++) to->codes[i] = renumbered[to->codes[i]];
    if (moves->len) cd_say("matched the second labelling's states, taking %s", moves->str);
}

void cd_comparison_match(cd_comparison *comparison) {
    g_autofree size_t *counts = cd_comparison_count(comparison);
    cd_code from[CD_CODES], to[CD_CODES];
    size_t from_count = codes_in_use(counts, CD_CODES, 1, from);
    size_t to_count = codes_in_use(counts, 1, CD_CODES, to), size = MAX(from_count, to_count);
    add_spare_codes(from, from_count, size);

    /* Among equally good matchings, less than one record's worth favours the numbers as they are.
     */
    g_autofree double *gains = g_new0(double, size *size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < to_count; j++)
            gains[i * size + j] =
                (double)counts[from[i] * CD_CODES + to[j]] + (from[i] == to[j] ? 0x1p-11 : 0);
    size_t rows[CD_CODES];
    cd_assignment_solve(gains, size, rows);

    cd_code renumbered[CD_CODES] = {[CD_CODE_MISSING] = CD_CODE_MISSING};
    for (size_t j = 0; j < to_count; j++) renumbered[to[j]] = from[rows[j]];
    renumber(comparison, renumbered, to, to_count);
}

void cd_comparison_append_state(const cd_comparison *comparison, cd_code code, GString *text) {
    if (comparison->names)
        g_string_append(text, cd_names_at(comparison->names, code));
    else
        g_string_append_printf(text, "%d", code);
}

void cd_comparison_append_label(const cd_comparison *comparison, const cd_labelling *side,
                                cd_code code, GString *text) {
    if (side->labels[code])
        g_string_append(text, side->labels[code]);
    else
        cd_comparison_append_state(comparison, code, text);
}

typedef struct {
    const cd_comparison *comparison;
    size_t state, label, changed, change; /* columns */
    char **kinds;                         /* by both codes, made when first needed */
    GPtrArray *made;
} annotator;

static const char *kind_of_change(const annotator *job, cd_code from, cd_code to) {
    char **kind = &job->kinds[from * CD_CODES + to];
    if (*kind) return *kind;
    const cd_comparison *comparison = job->comparison;
    GString *text = g_string_new("");
    cd_comparison_append_label(comparison, &comparison->from, from, text);
    cd_comparison_append_label(comparison, &comparison->to, to, g_string_append(text, "_to_"));
    g_ptr_array_add(job->made, *kind = g_string_free(text, false));
    return *kind;
}

static void annotate(const annotator *job, cd_block *block, size_t first) {
    const cd_comparison *comparison = job->comparison;
    const cd_code *from = comparison->from.codes + first, *to = comparison->to.codes + first;
    const char *labels[CD_BLOCK_RECORDS], *kinds[CD_BLOCK_RECORDS];
    double *states = cd_block_put_numbers(block, job->state);
    for (size_t i = 0; i < block->count; i++) {
        bool known = to[i] != CD_CODE_MISSING;
        const char *label = known && comparison->names ? cd_names_at(comparison->names, to[i])
                                                       : comparison->to.labels[to[i]];
        states[i] = known && !comparison->names ? (double)to[i] : NAN;
        labels[i] = label ? label : "";
        kinds[i] = known ? kind_of_change(job, from[i], to[i]) : "";
    }
    cd_block_put_texts(block, job->label, labels);
    double *changed = cd_block_put_numbers(block, job->changed);
    for (size_t i = 0; i < block->count; i++)
        changed[i] = to[i] == CD_CODE_MISSING ? NAN : (double)(from[i] != to[i]);
    cd_block_put_texts(block, job->change, kinds);
}

bool cd_comparison_write(const cd_comparison *comparison, const cd_call *call) {
    g_autoptr(cd_header) header = cd_header_copy(comparison->table->header);
    g_autofree char **kinds = g_new0(char *, (size_t)CD_CODES *CD_CODES);
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
    annotator job = {.comparison = comparison, .kinds = kinds, .made = made};
    job.state = cd_header_put(header, "new_state", CD_INTEGER, CD_ROLE_OTHER);
    job.label = cd_header_put(header, "new_label", CD_TEXT, CD_ROLE_OTHER);
    job.changed = cd_header_put(header, "changed", CD_INTEGER, CD_ROLE_OTHER);
    job.change = cd_header_put(header, "change", CD_TEXT, CD_ROLE_OTHER);

    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0, first = 0; cd_table_block(comparison->table, i, block);
         i++, first += block->count) {
        if (comparison->sample != CD_NONE && block->sample != comparison->sample) continue;
        annotate(&job, block, first);
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}
