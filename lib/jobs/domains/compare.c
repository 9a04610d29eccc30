#include "jobs/domains/compare.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/tables/pairs.h"
#include "jobs/domains/comparison.h"

typedef struct {
    cd_pair_side stream;
    size_t column; /* of states */
} side;

static const cd_column *column_of(const side *own) {
    return &own->stream.table->header->columns[own->column];
}

static bool check_settings(const cd_call *call, const cd_compare_settings *settings) {
    if (settings->match && settings->no_match)
        return cd_fail_usage("give --match or --no-match, not both");
    if (settings->stream && settings->table != CD_COMPARE_AGREEMENT)
        return cd_fail_usage("give --stream or --table, not both");
    return call->operand_count < 2 || strcmp(call->operands[0], "-") != 0 ||
           strcmp(call->operands[1], "-") != 0 ||
           cd_fail_usage("only one stream can be standard input");
}

static bool find_column(side *own, const char *name) {
    const cd_header *header = own->stream.table->header;
    own->column =
        name ? cd_header_require(header, name) : cd_header_require_role(header, CD_ROLE_STATE);
    return own->column != CD_NONE || cd_fail_context("%s", own->stream.source);
}

static bool find_columns(side *first, side *second, const cd_compare_settings *settings) {
    const char *by = settings->by;
    const cd_table *table = first->stream.table;
    if (!by && !settings->samples && table == second->stream.table &&
        cd_header_find(table->header, "true_state") != CD_NONE)
        return find_column(first, "true_state") && find_column(second, NULL);
    if (!by) return find_column(first, NULL) && find_column(second, NULL);

    g_auto(GStrv) names = g_strsplit(by, ",", -1);
    size_t count = g_strv_length(names);
    if (count != 1 && count != 2) return cd_fail_usage("--by takes one column, or FIRST,SECOND");
    if (!find_column(first, g_strstrip(names[0])) ||
        !find_column(second, g_strstrip(names[count - 1])))
        return false;
    return (column_of(first)->type == CD_TEXT) == (column_of(second)->type == CD_TEXT) ||
           cd_fail("one of %s and %s is text, and the other numbers", names[0], names[count - 1]);
}

static size_t find_sample(const side *own, char *name) {
    size_t sample = cd_names_find(own->stream.table->header->samples, g_strstrip(name));
    if (sample == CD_NONE) cd_fail("%s has no sample '%s'", own->stream.source, name);
    return sample;
}

/* Sets the one sample of each side that is compared, or leaves CD_NONE for all. */
static bool choose_samples(const side *first, const side *second, const char *list,
                           size_t chosen[2]) {
    if (list) {
        g_auto(GStrv) names = g_strsplit(list, ",", -1);
        if (g_strv_length(names) != 2) return cd_fail_usage("--samples takes FIRST,SECOND");
        chosen[0] = find_sample(first, names[0]);
        chosen[1] = find_sample(second, names[1]);
        return chosen[0] != CD_NONE && chosen[1] != CD_NONE;
    }
    if (first->stream.table != second->stream.table || first->column != second->column) return true;
    chosen[0] = 0;
    chosen[1] = 1;
    return cd_names_count(first->stream.table->header->samples) == 2 ||
           cd_fail_usage("say what to compare: two streams (- is standard input), two columns "
                         "with --by FIRST,SECOND, or two samples with --samples FIRST,SECOND");
}

static GArray *pair_records(const side *first, const side *second, const size_t chosen[2]) {
    if (chosen[0] == CD_NONE) {
        g_autofree size_t *partners = cd_pairs_samples(first->stream, second->stream);
        return partners ? cd_pairs_find(first->stream, second->stream, partners) : NULL;
    }
    size_t count = cd_names_count(first->stream.table->header->samples);
    g_autofree size_t *partners = g_new(size_t, count);
    for (size_t i = 0; i < count; i++) partners[i] = i == chosen[0] ? chosen[1] : CD_NONE;
    return cd_pairs_find(first->stream, second->stream, partners);
}

static bool code_block(const side *own, cd_block *block, cd_names *names, cd_code *codes) {
    const char *const *texts = names ? cd_block_texts(block, own->column) : NULL;
    const double *numbers = names ? NULL : cd_block_numbers(block, own->column);
    for (size_t i = 0; i < block->count; i++) {
        double value = !texts        ? numbers[i]
                       : texts[i][0] ? (double)cd_names_add(names, texts[i])
                                     : NAN;
        codes[i] = value >= 0 && value <= CD_MAX_STATES ? (cd_code)value : CD_CODE_MISSING;
        if (!isnan(value) && (codes[i] == CD_CODE_MISSING || codes[i] != value))
            return cd_fail("%s: column %s is no labelling: expected whole numbers up to %d, or at "
                           "most as many names",
                           own->stream.source, column_of(own)->name, CD_MAX_STATES);
    }
    return true;
}

/* Fills a labelling over the side's own records. */
static bool read_labelling(const side *own, cd_names *names, cd_labelling *labelling) {
    cd_table *table = own->stream.table;
    size_t label = column_of(own)->role == CD_ROLE_STATE
                       ? cd_header_role(table->header, CD_ROLE_LABEL)
                       : CD_NONE;
    for (cd_code code = 0; code < CD_CODES; code++) labelling->own[code] = code;
    bool seen[CD_CODES] = {[CD_CODE_MISSING] = true};
    cd_code *codes = labelling->codes = g_new(cd_code, table->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t index = 0; cd_table_block(table, index, block); index++, codes += block->count) {
        if (!code_block(own, block, names, codes)) return false;
        for (size_t i = 0; label != CD_NONE && i < block->count; i++) {
            if (seen[codes[i]]) continue;
            seen[codes[i]] = true;
            const char *text = cd_block_texts(block, label)[i];
            if (text[0] != '\0') labelling->labels[codes[i]] = g_strdup(text);
        }
    }
    return true;
}

/* Moves `to` from the second stream's records to the first's; returns how many have a pair. */
static size_t align(cd_comparison *comparison, const GArray *runs) {
    const cd_table *table = comparison->table;
    g_autofree cd_code *theirs = comparison->to.codes;
    cd_code *codes = comparison->to.codes = g_new(cd_code, table->count);
    for (size_t i = 0; i < table->count; i++) codes[i] = CD_CODE_MISSING;
    size_t paired = 0;
    for (size_t i = 0; i < runs->len; i++) {
        cd_pair_run run = g_array_index(runs, cd_pair_run, i);
        memcpy(codes + run.first, theirs + run.second, run.count * sizeof *codes);
        paired += run.count;
    }
    return paired;
}

static size_t count_records(const cd_table *table, size_t sample) {
    size_t count = 0;
    for (size_t i = 0; i < table->sequence_count; i++)
        if (sample == CD_NONE || table->sequences[i].sample == sample)
            count += table->sequences[i].count;
    return count;
}

/* State numbers mean the same only under one model. Tables with no model are taken as numbered. */
static bool needs_matching(const side *first, const side *second) {
    const cd_stored_model *own = first->stream.table->header->model;
    const cd_stored_model *other = second->stream.table->header->model;
    if (column_of(first)->type == CD_TEXT || (!own && !other)) return false;
    return strcmp(column_of(first)->name, column_of(second)->name) != 0 ||
           !cd_stored_model_same_emissions(own, other);
}

static bool find_significant(cd_comparison *comparison, const side *first, bool required) {
    const cd_header *header = comparison->table->header;
    size_t column = cd_header_find(header, "significant");
    if (column == CD_NONE || header->columns[column].type == CD_TEXT ||
        column_of(first)->role != CD_ROLE_STATE)
        return !required || cd_fail("the first labelling's runs have not been tested; run "
                                    "chromdom lrt before --significant");
    comparison->significant = cd_table_numbers(comparison->table, column);
    return true;
}

enum { COMPARED, ONLY_FIRST, ONLY_SECOND, STATELESS, NOT_SIGNIFICANT, FATES };

static bool narrow(cd_comparison *comparison, bool significant, uint64_t paired,
                   uint64_t counts[FATES]) {
    static const char *const reasons[FATES] = {"compared", "only in the first",
                                               "only in the second", "without a state",
                                               "outside significant domains"};
    cd_code *to = comparison->to.codes;
    for (size_t i = 0; i < comparison->table->count; i++) {
        if (comparison->from.codes[i] == CD_CODE_MISSING) to[i] = CD_CODE_MISSING;
        if (to[i] == CD_CODE_MISSING) continue;
        bool wanted = !significant || comparison->significant[i] == 1;
        counts[wanted ? COMPARED : NOT_SIGNIFICANT]++;
        if (!wanted) to[i] = CD_CODE_MISSING;
    }
    counts[STATELESS] = paired - counts[COMPARED] - counts[NOT_SIGNIFICANT];
    if (counts[STATELESS] == paired) return cd_fail("no record has a state in both labellings");
    cd_header_report(comparison->table->header, "records", reasons, counts, FATES);
    return true;
}

static bool lay_out(cd_comparison *comparison, side *first, side *second,
                    const cd_compare_settings *settings) {
    size_t chosen[2] = {CD_NONE, CD_NONE};
    if (!find_columns(first, second, settings) ||
        !choose_samples(first, second, settings->samples, chosen))
        return false;
    comparison->sample = chosen[0];
    if (column_of(first)->type == CD_TEXT) comparison->names = cd_names_new();
    if (comparison->names && settings->match)
        return cd_fail_usage("--match renumbers states, but %s is text", column_of(first)->name);
    bool listed = !settings->stream && settings->table == CD_COMPARE_DOMAINS;
    if (((settings->significant || listed) &&
         !find_significant(comparison, first, settings->significant)) ||
        !read_labelling(first, comparison->names, &comparison->from) ||
        !read_labelling(second, comparison->names, &comparison->to))
        return false;

    size_t paired = comparison->table->count;
    if (first->stream.table != second->stream.table || chosen[0] != CD_NONE) {
        g_autoptr(GArray) runs = pair_records(first, second, chosen);
        if (!runs) return false;
        paired = align(comparison, runs);
    }
    if (settings->match || (!settings->no_match && needs_matching(first, second)))
        cd_comparison_match(comparison);
    size_t theirs = count_records(second->stream.table, chosen[1]);
    uint64_t counts[FATES] = {[ONLY_FIRST] = count_records(comparison->table, chosen[0]) - paired,
                              [ONLY_SECOND] = theirs - MIN(theirs, paired)};
    return narrow(comparison, settings->significant, paired, counts);
}

static bool is_needed(const cd_column *column, char **names) {
    return column->role >= CD_ROLE_START || strcmp(column->name, "significant") == 0 ||
           g_strv_contains((const char *const *)names, column->name);
}

/* Leaves out the marks and tests, which are most of a stream of decoded bins. */
static cd_table *read_needed(const char *path, const cd_compare_settings *settings) {
    g_autoptr(cd_reader) reader = cd_reader_open(path);
    if (!reader) return NULL;
    const cd_header *whole = cd_reader_header(reader);
    g_autoptr(cd_header) header = cd_header_without_columns(whole);
    g_autofree size_t *sources = g_new(size_t, whole->column_count);
    g_auto(GStrv) names = g_strsplit(settings->by ? settings->by : "true_state", ",", -1);
    bool all = false; /* so that the message about a wrong name can list the columns */
    for (char **name = names; *name; name++)
        all |= cd_header_find(whole, g_strstrip(*name)) == CD_NONE && settings->by;
    for (size_t i = 0; i < whole->column_count; i++)
        if (all || is_needed(&whole->columns[i], names))
            sources[cd_header_put_like(header, &whole->columns[i])] = i;

    g_autoptr(cd_table) table = cd_table_new(header);
    g_autoptr(cd_block) block = cd_block_new();
    g_autoptr(cd_block) part = cd_block_new();
    cd_read status;
    while ((status = cd_reader_next(reader, block)) == CD_READ_OK) {
        cd_block_reset(part, block->sample, block->chromosome, block->count);
        for (size_t i = 0; i < header->column_count; i++)
            cd_block_put_from(part, i, block, sources[i], NULL);
        cd_table_append(table, part);
    }
    return status == CD_READ_END ? g_steal_pointer(&table) : NULL;
}

bool cd_compare(const cd_call *call, const cd_compare_settings *settings) {
    if (!check_settings(call, settings)) return false;
    g_autoptr(cd_table) table =
        settings->stream ? cd_table_read(call->input) : read_needed(call->input, settings);
    if (!table) return false;
    g_autoptr(cd_table) other = NULL;
    side first = {.stream = cd_pair_side_of(table, call->input)}, second = first;
    if (call->operand_count == 2) {
        other = read_needed(call->operands[1], settings);
        if (!other) return false;
        second.stream = cd_pair_side_of(other, call->operands[1]);
    }
    g_auto(cd_comparison) comparison = {.table = table};
    if (!lay_out(&comparison, &first, &second, settings)) return false;
    return settings->stream ? cd_comparison_write(&comparison, call)
                            : cd_comparison_print(&comparison, settings->table, call->output);
}
