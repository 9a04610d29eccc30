/* Two labellings are laid side by side, on the records of the first. A domain is a run of the first
 * labelling. It has changed when any of its records has, as in Larson and Yuan (2010), and its
 * pieces are the second labelling's runs in it. */
#include "jobs/domains/compare.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "formats/genome/pairs.h"
#include "formats/tables/ids.h"
#include "stats/assignment.h"
#include "stream/results.h"
#include "stream/runs.h"

/* A state's number or, when the labellings are text, its index in `names`. */
typedef uint16_t state_code;
#define MISSING ((state_code)(CD_MAX_STATES + 1))
#define CODES ((state_code)(CD_MAX_STATES + 2))

typedef struct {
    cd_source *source;           /* one may serve both labellings */
    size_t column, sample;       /* the second is the only one compared, or CD_NONE for all */
    state_code *codes;           /* for each record */
    const char *labels[CODES];   /* interned; NULL where there is none */
    state_code unmatched[CODES]; /* the code that each state had before it was matched */
} compared_labelling;

typedef struct {
    compared_labelling from, to; /* once laid out, `to` is missing where a record is not compared */
    cd_names *names;             /* NULL for numbers */
} comparison;

static void clear_comparison(comparison *job) {
    g_free(job->from.codes);
    g_free(job->to.codes);
    cd_names_free(job->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(comparison, clear_comparison)

static const cd_column *column_of(const compared_labelling *own) {
    return &own->source->header->columns[own->column];
}

static bool check_settings(const cd_call *call, const cd_compare_settings *settings) {
    if (settings->match && settings->no_match)
        return cd_fail_usage("give --match or --no-match, not both");
    if (settings->stream && settings->table != CD_COMPARE_AGREEMENT)
        return cd_fail_usage("give --stream or --table, not both");
    return call->operand_count < 2 || !cd_path_is_standard(call->operands[0]) ||
           !cd_path_is_standard(call->operands[1]) ||
           cd_fail_usage("only one stream can be standard input");
}

static bool find_column(compared_labelling *own, const char *name) {
    const cd_header *header = own->source->header;
    own->column =
        name ? cd_header_require(header, name) : cd_header_require_role(header, CD_ROLE_STATE);
    return own->column != CD_NONE || cd_fail_context("%s", own->source->name);
}

static bool find_columns(compared_labelling *first, compared_labelling *second,
                         const cd_compare_settings *settings) {
    const char *by = settings->by;
    if (!by && !settings->samples && first->source == second->source &&
        cd_header_find(first->source->header, "true_state") != CD_NONE)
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

static size_t find_sample(const compared_labelling *own, char *name) {
    size_t sample = cd_names_find(own->source->header->samples, g_strstrip(name));
    if (sample == CD_NONE) cd_fail("%s has no sample '%s'", own->source->name, name);
    return sample;
}

static bool choose_samples(compared_labelling *first, compared_labelling *second,
                           const char *list) {
    if (list) {
        g_auto(GStrv) names = g_strsplit(list, ",", -1);
        if (g_strv_length(names) != 2) return cd_fail_usage("--samples takes FIRST,SECOND");
        first->sample = find_sample(first, names[0]);
        second->sample = find_sample(second, names[1]);
        return first->sample != CD_NONE && second->sample != CD_NONE;
    }
    if (first->source != second->source || first->column != second->column) return true;
    first->sample = 0;
    second->sample = 1;
    return cd_names_count(first->source->header->samples) == 2 ||
           cd_fail_usage("say what to compare: two streams (- is standard input), two columns "
                         "with --by FIRST,SECOND, or two samples with --samples FIRST,SECOND");
}

static GArray *pair_records(const compared_labelling *from, const compared_labelling *to) {
    cd_source *first = from->source, *second = to->source;
    size_t count = cd_names_count(from->source->header->samples);
    g_autofree size_t *partners =
        from->sample == CD_NONE ? cd_pairs_samples(first, second) : g_new(size_t, count);
    for (size_t i = 0; from->sample != CD_NONE && i < count; i++)
        partners[i] = i == from->sample ? to->sample : CD_NONE;
    g_autofree size_t *matches = NULL;
    return partners ? cd_pairs_find(first, second, partners, &matches) : NULL;
}

static bool code_block(const compared_labelling *own, cd_block *block, cd_names *names,
                       state_code *codes) {
    const cd_packed *packed = cd_block_packed(block, own->column);
    if (packed->packing == CD_PACK_UINT8) { /* the usual case, in which every value is sound */
        const uint8_t *bytes = packed->bytes;
#pragma omp simd
        for (size_t i = 0; i < packed->count; i++)
            codes[i] = bytes[i] == UINT8_MAX ? MISSING : bytes[i];
        return true;
    }
    const char *const *texts = names ? cd_block_texts(block, own->column) : NULL;
    const double *numbers = names ? NULL : cd_block_numbers(block, own->column);
    for (size_t i = 0; i < block->count; i++) {
        double value = !texts ? numbers[i]
                       : cd_column_text_is_missing(column_of(own), texts[i])
                           ? NAN
                           : (double)cd_names_add(names, texts[i]);
        codes[i] = value >= 0 && value <= CD_MAX_STATES ? (state_code)value : MISSING;
        if (!isnan(value) && (codes[i] == MISSING || codes[i] != value))
            return cd_fail("%s: column %s is no labelling: expected whole numbers up to %d, or at "
                           "most as many names",
                           own->source->name, column_of(own)->name, CD_MAX_STATES);
    }
    return true;
}

/* Finds the codes of a labelling, over the records of its own stream, and their labels. */
static bool read_labelling(compared_labelling *own, cd_names *names) {
    size_t label = cd_runs_column(own->source->header, own->column, CD_ROLE_LABEL);
    for (state_code code = 0; code < CODES; code++) own->unmatched[code] = code;
    bool seen[CODES] = {[MISSING] = true};
    state_code *codes = own->codes = g_new(state_code, own->source->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t index = 0; cd_source_block(own->source, index, block);
         index++, codes += block->count) {
        if (!code_block(own, block, names, codes)) return false;
        for (size_t i = 0; label != CD_NONE && i < block->count; i++) {
            if (seen[codes[i]]) continue;
            seen[codes[i]] = true;
            const char *text = cd_block_texts(block, label)[i];
            if (text[0] != '\0') own->labels[codes[i]] = g_intern_string(text);
        }
    }
    return true;
}

/* Moves `to` from the second stream's records to the first's; returns how many have a pair. */
static size_t align(comparison *job, const GArray *pairs) {
    size_t count = job->from.source->count;
    g_autofree state_code *theirs = job->to.codes;
    state_code *codes = job->to.codes = g_new(state_code, count);
    for (size_t i = 0; i < count; i++) codes[i] = MISSING;
    size_t paired = 0;
    for (size_t i = 0; i < pairs->len; i++) {
        cd_pair_run run = g_array_index(pairs, cd_pair_run, i);
        memcpy(codes + run.first, theirs + run.second, run.count * sizeof *codes);
        paired += run.count;
    }
    return paired;
}

static size_t count_records(const compared_labelling *own) {
    size_t count = 0;
    for (size_t i = 0; i < own->source->sequence_count; i++)
        if (own->sample == CD_NONE || own->source->sequences[i].sample == own->sample)
            count += own->source->sequences[i].count;
    return count;
}

/* Records by their two codes, as [from * CODES + to]; g_free it. */
static size_t *count_pairs(const comparison *job) {
    size_t *counts = g_new0(size_t, (size_t)CODES * CODES);
    for (size_t i = 0; i < job->from.source->count; i++)
        counts[job->from.codes[i] * CODES + job->to.codes[i]]++;
    return counts;
}

/* The codes in use along one side of `counts`, in order; returns their number. */
static size_t codes_in_use(const size_t *counts, size_t stride, size_t other_stride,
                           state_code *codes) {
    size_t found = 0;
    for (state_code code = 0; code < MISSING; code++) {
        size_t other = 0;
        while (other < CODES && counts[code * stride + other * other_stride] == 0) other++;
        if (other < CODES) codes[found++] = code;
    }
    return found;
}

/* States that find no partner take the lowest numbers that the first labelling does not use. */
static void add_spare_codes(state_code *codes, size_t count, size_t wanted) {
    bool used[CODES] = {0};
    for (size_t i = 0; i < count; i++) used[codes[i]] = true;
    for (state_code code = 1; count < wanted; code++)
        if (!used[code % MISSING]) codes[count++] = code % MISSING;
}

/* Renumbers the states of `to` so that the most records agree, and says so if any moves. */
static void match_states(comparison *job) {
    g_autofree size_t *counts = count_pairs(job);
    state_code from[CODES], to[CODES];
    size_t from_count = codes_in_use(counts, CODES, 1, from);
    size_t to_count = codes_in_use(counts, 1, CODES, to), size = MAX(from_count, to_count);
    add_spare_codes(from, from_count, size);

    /* Less than one record's worth favours the numbers as they are, to break ties. */
    g_autofree double *gains = g_new0(double, size *size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < to_count; j++)
            gains[i * size + j] =
                (double)counts[from[i] * CODES + to[j]] + (from[i] == to[j] ? 0x1p-11 : 0);
    size_t rows[CODES];
    cd_assignment_solve(gains, size, rows);

    state_code renumbered[CODES] = {[MISSING] = MISSING};
    const char *labels[CODES] = {0};
    g_autoptr(GString) moves = g_string_new("");
    for (size_t j = 0; j < to_count; j++) {
        state_code code = renumbered[to[j]] = from[rows[j]];
        labels[code] = job->to.labels[to[j]];
        job->to.unmatched[code] = to[j];
        if (code != to[j])
            g_string_append_printf(moves, "%s%d as %d", moves->len ? ", " : "", to[j], code);
    }
    memcpy((void *)job->to.labels, (void *)labels, sizeof labels);
    for (size_t i = 0; i < job->from.source->count; i++)
        job->to.codes[i] = renumbered[job->to.codes[i]];
    if (moves->len) cd_say("matched the second labelling's states, taking %s", moves->str);
}

/* State numbers mean the same only under one model. Tables with no model are taken as numbered. */
static bool needs_matching(const compared_labelling *first, const compared_labelling *second) {
    const cd_stored_model *own = first->source->header->model;
    const cd_stored_model *other = second->source->header->model;
    if (column_of(first)->type == CD_TEXT || (!own && !other)) return false;
    return strcmp(column_of(first)->name, column_of(second)->name) != 0 ||
           !cd_stored_model_same_emissions(own, other);
}

/* Whether a record is compared, or why not. */
enum { COMPARED, ONLY_FIRST, ONLY_SECOND, STATELESS, NOT_SIGNIFICANT, REASONS };

/* Makes `to` missing for the records that are not compared, and reports why. `significant` is lrt's
 * column, or CD_NONE to compare all domains. */
static bool narrow(comparison *job, size_t significant, size_t paired) {
    static const char *const reasons[REASONS] = {"compared", "only in the first",
                                                 "only in the second", "without a state",
                                                 "outside significant domains"};
    size_t theirs = count_records(&job->to);
    uint64_t counts[REASONS] = {[ONLY_FIRST] = count_records(&job->from) - paired,
                                [ONLY_SECOND] = theirs - MIN(theirs, paired)};
    const state_code *from = job->from.codes;
    state_code *to = job->to.codes;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0; cd_source_block(job->from.source, b, block); b++) {
        size_t count = block->count, known = 0;
#pragma omp simd reduction(+ : known)
        for (size_t i = 0; i < count; i++) {
            to[i] = from[i] == MISSING ? MISSING : to[i];
            known += to[i] != MISSING;
        }
        counts[COMPARED] += known;
        const double *calls = cd_block_numbers_or_null(block, significant);
        for (size_t i = 0; calls && i < count; i++) {
            if (calls[i] == 1) continue;
            counts[NOT_SIGNIFICANT] += to[i] != MISSING;
            to[i] = MISSING;
        }
        from += count;
        to += count;
    }
    counts[COMPARED] -= counts[NOT_SIGNIFICANT];
    counts[STATELESS] = paired - counts[COMPARED] - counts[NOT_SIGNIFICANT];
    if (counts[STATELESS] == paired) return cd_fail("no record has a state in both labellings");
    cd_header_report(job->from.source->header, "records", reasons, counts, REASONS);
    return true;
}

static bool lay_out(comparison *job, const cd_compare_settings *settings) {
    compared_labelling *first = &job->from, *second = &job->to;
    if (!find_columns(first, second, settings) || !choose_samples(first, second, settings->samples))
        return false;
    if (column_of(first)->type == CD_TEXT) job->names = cd_names_new();
    if (job->names && settings->match)
        return cd_fail_usage("--match renumbers states, but %s is text", column_of(first)->name);
    size_t significant = cd_runs_column(first->source->header, first->column, CD_ROLE_SIGNIFICANT);
    if (settings->significant && significant == CD_NONE)
        return cd_fail("the first labelling's runs have not been tested; run chromdom lrt before "
                       "--significant");
    if (!read_labelling(first, job->names) || !read_labelling(second, job->names)) return false;

    size_t paired = first->source->count;
    if (first->source != second->source || first->sample != CD_NONE) {
        g_autoptr(GArray) pairs = pair_records(first, second);
        if (!pairs) return false;
        paired = align(job, pairs);
    }
    if (settings->match || (!settings->no_match && needs_matching(first, second)))
        match_states(job);
    return narrow(job, settings->significant ? significant : CD_NONE, paired);
}

/* A state's text, or its number. */
static const char *name_of(const comparison *job, state_code code) {
    if (job->names) return cd_names_at(job->names, code);
    char number[CD_NUMBER_TEXT];
    cd_number_format(code, number);
    return g_intern_string(number);
}

static const char *label_or_name(const comparison *job, const compared_labelling *side,
                                 state_code code) {
    return side->labels[code] ?: name_of(job, code);
}

/* The stream: the first labelling's records, with what became of each. */

typedef struct {
    const comparison *job;
    size_t state, label, changed, change; /* columns */
    const char **kinds;                   /* by both codes, interned when first needed */
} change_annotator;

static const char *kind_of_change(const change_annotator *self, state_code from, state_code to) {
    const char **kind = &self->kinds[from * CODES + to];
    if (*kind) return *kind;
    const comparison *job = self->job;
    g_autofree char *text = g_strconcat(label_or_name(job, &job->from, from), "_to_",
                                        label_or_name(job, &job->to, to), NULL);
    return *kind = g_intern_string(text);
}

static void annotate(const change_annotator *self, cd_block *block, size_t first) {
    const comparison *job = self->job;
    const state_code *from = job->from.codes + first, *to = job->to.codes + first;
    const char *labels[CD_BLOCK_RECORDS], *kinds[CD_BLOCK_RECORDS];
    double *states = cd_block_put_numbers(block, self->state);
    for (size_t i = 0; i < block->count; i++) {
        bool known = to[i] != MISSING;
        const char *label =
            known && job->names ? cd_names_at(job->names, to[i]) : job->to.labels[to[i]];
        states[i] = known && !job->names ? (double)to[i] : NAN;
        labels[i] = label ? label : "";
        kinds[i] = known ? kind_of_change(self, from[i], to[i]) : "";
    }
    cd_block_put_texts(block, self->label, labels);
    double *changed = cd_block_put_numbers(block, self->changed);
    for (size_t i = 0; i < block->count; i++)
        changed[i] = to[i] == MISSING ? NAN : (double)(from[i] != to[i]);
    cd_block_put_texts(block, self->change, kinds);
}

static bool write_changes(const comparison *job, const cd_call *call) {
    g_autoptr(cd_header) header = cd_header_copy(job->from.source->header);
    g_autofree const char **kinds = g_new0(const char *, ((size_t)CODES * CODES));
    change_annotator self = {.job = job, .kinds = kinds};
    self.state = cd_header_put(header, "new_state", CD_INTEGER, CD_ROLE_OTHER);
    self.label = cd_header_put(header, "new_label", CD_TEXT, CD_ROLE_OTHER);
    self.changed = cd_header_put(header, "changed", CD_INTEGER, CD_ROLE_OTHER);
    self.change = cd_header_put(header, "change", CD_TEXT, CD_ROLE_OTHER);

    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0, first = 0; cd_source_block(job->from.source, i, block);
         i++, first += block->count) {
        if (job->from.sample != CD_NONE && block->sample != job->from.sample) continue;
        annotate(&self, block, first);
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}

/* The tables. */

/* What became of a domain. */
typedef struct {
    size_t compared, changed; /* records */
    size_t pieces;
} domain_change;

/* Unless `text` is NULL, the pieces are listed there, as in "null:3,active:9". */
static domain_change change_of(const comparison *job, const cd_run *run, GString *text) {
    domain_change change = {0};
    const state_code *to = job->to.codes;
    for (size_t i = run->first, end = i + run->count; i < end;) {
        state_code piece = to[i];
        size_t size = 0;
        for (; i < end && (to[i] == piece || to[i] == MISSING); i++) size += to[i] != MISSING;
        if (size == 0) continue;
        change.compared += size;
        change.changed += piece == job->from.codes[run->first] ? 0 : size;
        change.pieces++;
        if (text)
            g_string_append_printf(text, "%s%s:%zu", text->len ? "," : "",
                                   label_or_name(job, &job->to, piece), size);
    }
    return change;
}

typedef struct {
    const comparison *job;
    cd_results *results;
    size_t domains, changed, pieces; /* of the domains that have a compared record */
    char **ids;                      /* of the records; or NULL */
    GString *text;
} domain_listing;

static bool scan_domains(domain_listing *listing, bool (*visit)(const cd_run *, void *)) {
    const compared_labelling *from = &listing->job->from;
    return cd_runs_each(from->source, (cd_run_scan){from->column, visit, .context = listing});
}

static bool count_domain(const cd_run *run, void *context) {
    domain_listing *listing = context;
    domain_change change = change_of(listing->job, run, NULL);
    listing->domains += change.compared > 0;
    listing->changed += change.changed > 0;
    listing->pieces += change.pieces;
    return true;
}

typedef struct {
    size_t from[CODES], to[CODES], all, agreeing;
} margins;

static margins margins_of(const size_t *counts) {
    margins sums = {0};
    for (size_t from = 0; from < MISSING; from++) {
        for (size_t to = 0; to < MISSING; to++) {
            sums.from[from] += counts[from * CODES + to];
            sums.to[to] += counts[from * CODES + to];
        }
        sums.all += sums.from[from];
        sums.agreeing += counts[from * CODES + from];
    }
    return sums;
}

static bool print_agreement(const comparison *job, cd_results *results) {
    g_autofree size_t *counts = count_pairs(job);
    margins sums = margins_of(counts);
    double all = (double)sums.all, agreement = (double)sums.agreeing / all, chance = 0;
    for (size_t code = 0; code < MISSING; code++)
        chance += (double)sums.from[code] / all * (double)sums.to[code] / all;

    domain_listing listing = {.job = job};
    if (!scan_domains(&listing, count_domain)) return false;
    cd_results_count(results, sums.all);
    cd_results_count(results, sums.agreeing);
    cd_results_number(results, agreement);
    cd_results_number(results, (agreement - chance) / (1 - chance)); /* Cohen's kappa */
    cd_results_count(results, listing.domains);
    cd_results_count(results, listing.changed);
    cd_results_count(results, listing.pieces);
    return true;
}

static bool print_changes(const comparison *job, cd_results *results) {
    g_autofree size_t *counts = count_pairs(job);
    margins sums = margins_of(counts);
    for (state_code from = 0; from < MISSING; from++) {
        for (state_code to = 0; sums.from[from] > 0 && to < MISSING; to++) {
            if (sums.to[to] == 0) continue;
            size_t count = counts[from * CODES + to];
            cd_results_text(results, name_of(job, from));
            cd_results_text(results, job->from.labels[from]);
            cd_results_text(results, name_of(job, to));
            cd_results_text(results, job->to.labels[to]);
            cd_results_text(results, name_of(job, job->to.unmatched[to]));
            cd_results_count(results, count);
            cd_results_number(results, (double)count / (double)sums.from[from]);
        }
    }
    return true;
}

static bool print_domain(const cd_run *run, void *context) {
    const domain_listing *listing = context;
    const comparison *job = listing->job;
    const cd_header *header = job->from.source->header;
    cd_results *results = listing->results;
    domain_change change = change_of(job, run, g_string_truncate(listing->text, 0));
    if (change.compared == 0) return true;
    state_code state = job->from.codes[run->first];
    cd_results_text(results, cd_names_at(header->samples, run->sample));
    cd_results_text(results, cd_names_at(header->chromosomes, run->chromosome));
    cd_results_count(results, (size_t)run->start);
    cd_results_count(results, (size_t)run->end);
    cd_results_text(results, name_of(job, state));
    cd_results_text(results, job->from.labels[state]);
    cd_results_count(results, run->count);
    cd_results_text(results, listing->ids ? listing->ids[run->first] : NULL);
    cd_results_text(results, listing->ids ? listing->ids[run->first + run->count - 1] : NULL);
    cd_results_number(results, cd_run_result(run, CD_ROLE_SIGNIFICANT));
    cd_results_count(results, change.changed > 0);
    cd_results_count(results, change.changed);
    cd_results_number(results, (double)change.changed / (double)change.compared);
    cd_results_count(results, change.pieces);
    cd_results_text(results, listing->text->str);
    return true;
}

static bool print_domains(const comparison *job, cd_results *results) {
    size_t id = cd_header_role(job->from.source->header, CD_ROLE_ID);
    g_auto(GStrv) ids = id == CD_NONE ? NULL : cd_ids_of(job->from.source, id);
    g_autoptr(GString) text = g_string_new("");
    return scan_domains(&(domain_listing){job, results, .ids = ids, .text = text}, print_domain);
}

static bool print_table(const comparison *job, int table, const char *path) {
    static const struct {
        const char *titles;
        bool (*print)(const comparison *job, cd_results *results);
    } tables[] = {
        [CD_COMPARE_AGREEMENT] = {"records\tagreeing\tagreement\tkappa\tdomains\t"
                                  "changed_domains\tpieces",
                                  print_agreement},
        [CD_COMPARE_CHANGES] = {"from\tfrom_label\tto\tto_label\tto_unmatched\trecords\tshare",
                                print_changes},
        [CD_COMPARE_DOMAINS] = {"sample\tchrom\tstart\tend\tstate\tlabel\tsize\tfirst_gene\t"
                                "last_gene\tsignificant\tchanged\tchanged_records\t"
                                "changed_share\tpieces\tinto",
                                print_domains},
    };
    g_autoptr(cd_results) results = cd_results_open(path, tables[table].titles);
    return results && tables[table].print(job, results) && cd_results_finish(results);
}

/* Reading. */

/* lrt's results are most of a tested stream, and the tables need only its numbers and calls. The
 * others lose their roles, so that the scanner of runs does not look for them. */
static void keep_tests(cd_source *held) {
    cd_header *header = held->header;
    bool numbered = cd_header_has(header, CD_ROLE_DOMAIN);
    for (size_t i = 0; i < header->column_count; i++) {
        cd_role role = header->columns[i].role;
        if (numbered && role > CD_ROLE_DOMAIN && role < CD_ROLE_SIGNIFICANT)
            header->columns[i].role = CD_ROLE_OTHER;
        else if (cd_role_is_test(role))
            cd_source_keep(held, &i, 1);
    }
}

static void keep_labellings(cd_source *held, const char *by) {
    g_auto(GStrv) names = g_strsplit(by ? by : "true_state", ",", -1);
    for (char **name = names; *name; name++)
        cd_source_keep(held, &(size_t){cd_header_find(held->header, g_strstrip(*name))}, 1);
}

/* Holds the samples that may be compared, and of their columns those that are needed. */
static cd_source *read_stream(const char *path, const cd_compare_settings *settings, bool first) {
    g_autoptr(cd_source) source = cd_source_open(path);
    if (!source) return NULL;
    g_autoptr(cd_source) held = cd_source_new(source->header, CD_ANALYSIS_MEMORY);
    held->name = source->name;
    if (!first || !settings->stream) keep_labellings(held, settings->by);
    if (first && !settings->stream) keep_tests(held);
    g_auto(GStrv) samples = settings->samples ? g_strsplit(settings->samples, ",", -1) : NULL;
    for (char **name = samples; name && *name; name++) g_strstrip(*name);
    g_autoptr(cd_block) block = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        const char *sample = cd_names_at(source->header->samples, block->sample);
        if (samples && !g_strv_contains((const char *const *)samples, sample)) continue;
        if (!cd_source_append(held, block)) return NULL;
    }
    return read == CD_READ_END ? g_steal_pointer(&held) : NULL;
}

bool cd_compare(const cd_call *call, const cd_compare_settings *settings) {
    if (!check_settings(call, settings)) return false;
    g_autoptr(cd_source) first = read_stream(call->input, settings, true);
    if (!first) return false;
    g_autoptr(cd_source) second = NULL;
    if (call->operand_count == 2 && !(second = read_stream(call->operands[1], settings, false)))
        return false;
    g_auto(comparison) job = {.from = {first, .sample = CD_NONE},
                              .to = {second ?: first, .sample = CD_NONE}};
    if (!lay_out(&job, settings)) return false;
    return settings->stream ? write_changes(&job, call)
                            : print_table(&job, settings->table, call->output);
}
