/* A table's coordinates and strands, as the stream has them: zero-based and half-open. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "jobs/import/import_plan.h"

#define FAR_FROM_START 10000 /* no record this far along has its TSS at base 0 or 1 */

typedef struct {
    const cd_import_plan *plan;
    cd_block *rows;
} placing;

static bool refuse(const placing *self, size_t row, size_t column, const char *expected) {
    const cd_typed *typed = self->plan->typed;
    char number[CD_NUMBER_TEXT];
    bool is_text = typed->holds[column] == CD_HOLDS_TEXT;
    if (!is_text) cd_number_format(cd_block_numbers(self->rows, column)[row], number);
    return cd_fail("%s, line %.0f: column '%s': expected %s but found '%.60s'", typed->name,
                   cd_block_numbers(self->rows, typed->count)[row],
                   cd_names_at(typed->titles, column), expected,
                   is_text ? cd_block_texts(self->rows, column)[row] : number);
}

/* The lowest or highest item of a list such as 100;400, over the exons on the gene's first
 * chromosome: featureCounts gives a gene on both X and Y one row. */
static bool read_exons(const char *list, const char *chromosomes, bool highest, double *value) {
    const char *first = chromosomes;
    size_t name_length = strcspn(first, ";");
    for (*value = NAN; *list;) {
        size_t length = strcspn(list, ";"), other_length = strcspn(chromosomes, ";");
        double item;
        if (!cd_number_parse(list, length, &item)) return false;
        if (other_length == name_length && strncmp(chromosomes, first, name_length) == 0)
            *value = highest ? fmax(*value, item) : fmin(*value, item);
        list += length + (list[length] != '\0');
        if (chromosomes[other_length]) chromosomes += other_length + 1;
    }
    return true;
}

static bool read_values(const placing *self, size_t column, double *values) {
    const cd_import_plan *plan = self->plan;
    if (plan->typed->holds[column] != CD_HOLDS_TEXT) {
        memcpy(values, cd_block_numbers(self->rows, column), self->rows->count * sizeof *values);
        return true;
    }
    const char *const *lists = cd_block_texts(self->rows, column);
    const char *const *chromosomes = cd_block_texts(self->rows, plan->sequence);
    for (size_t i = 0; i < self->rows->count; i++)
        if (!read_exons(lists[i], chromosomes[i], column == plan->end, &values[i]))
            return refuse(self, i, column, "coordinates with semicolons between them");
    return true;
}

static bool read_coordinates(const placing *self, size_t column, double *values) {
    if (!read_values(self, column, values)) return false;
    double origin = self->plan->one_based && column != self->plan->end;
    for (size_t i = 0; i < self->rows->count; i++) {
        double value = values[i] -= origin;
        if (isnan(value) ||
            (value >= 0 && value <= CD_MAX_COORDINATE - 1 && (double)(int64_t)value == value))
            continue;
        return refuse(self, i, column,
                      self->plan->one_based ? "a one-based coordinate, from 1 to below 2^40,"
                                            : "a coordinate, a whole number from 0 to below 2^40,");
    }
    return true;
}

/* An index into "", "+", "-"; or -1. Of a list, the first item counts. */
static int strand_code(const char *text) {
    static const char *const words[] = {"",  "+",   "-",      ".",   "1",       "-1",
                                        "*", "+1",  "\u2212", "?",   "plus",    "minus",
                                        "0", "1.0", "-1.0",   "0.0", "forward", "reverse"};
    size_t length = strcspn(text, ";");
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strlen(words[i]) == length && g_ascii_strncasecmp(text, words[i], length) == 0)
            return (int)(i % 3);
    return -1;
}

static bool put_strands(const placing *self, cd_block *records, size_t column) {
    const char *const *texts = cd_block_texts(self->rows, self->plan->strand);
    uint16_t codes[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < records->count; i++) {
        int code = strand_code(texts[i]);
        if (code < 0) return refuse(self, i, self->plan->strand, "a strand (+, - or .)");
        codes[i] = (uint16_t)code;
    }
    cd_block_put_levels(records, column, (const char *const[]){"", "+", "-"}, 3, codes);
    return true;
}

static bool put_intervals(const placing *self, cd_block *records, bool *unplaced) {
    const cd_import_plan *plan = self->plan;
    double *starts = cd_block_put_numbers(records, 0), *ends = cd_block_put_numbers(records, 1);
    if (!read_coordinates(self, plan->start != CD_NONE ? plan->start : plan->tss, starts) ||
        (plan->end != CD_NONE && !read_coordinates(self, plan->end, ends)))
        return false;
    for (size_t i = 0; i < records->count; i++) {
        if (plan->end == CD_NONE) ends[i] = starts[i] + 1;
        if (ends[i] < starts[i]) return refuse(self, i, plan->end, "an end at or after the start");
        unplaced[i] = isnan(starts[i]) || isnan(ends[i]);
    }
    return true;
}

/* A record with no TSS gets its 5' end. */
static bool put_sites(const placing *self, cd_block *records, size_t column) {
    double *sites = cd_block_put_numbers(records, column);
    if (!read_coordinates(self, self->plan->tss, sites)) return false;
    const double *starts = cd_block_numbers(records, 0), *ends = cd_block_numbers(records, 1);
    size_t strand = cd_header_role(self->plan->header, CD_ROLE_STRAND);
    const char *const *strands = strand == CD_NONE ? NULL : cd_block_texts(records, strand);
    for (size_t i = 0; i < records->count; i++) {
        if (sites[i] <= 1 && starts[i] > FAR_FROM_START)
            return refuse(self, i, self->plan->tss,
                          "the position of a TSS (name the column in --signal if it is none)");
        if (isnan(sites[i]))
            sites[i] = strands && *strands[i] == '-' ? fmax(starts[i], ends[i] - 1) : starts[i];
    }
    return true;
}

bool cd_import_place(const cd_import_plan *plan, cd_block *rows, cd_block *records,
                     bool *unplaced) {
    const placing self = {plan, rows};
    cd_block_reset(records, 0, 0, rows->count);
    memset(unplaced, 0, rows->count * sizeof *unplaced);
    if (plan->placed && !put_intervals(&self, records, unplaced)) return false;
    for (size_t i = plan->placed ? 2 : 0; i < plan->header->column_count; i++) {
        if (plan->sources[i] != plan->strand)
            cd_block_put_from(records, i, rows, plan->sources[i], NULL);
        else if (!put_strands(&self, records, i))
            return false;
    }
    return plan->tss == CD_NONE ||
           put_sites(&self, records, cd_header_role(plan->header, CD_ROLE_TSS));
}
