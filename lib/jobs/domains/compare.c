/* The tables and the stream of a comparison. A domain is a run of the first labelling. It has
 * changed when any of its records has, as in Larson and Yuan (2010), and its pieces are the second
 * labelling's runs in it. */
#include "jobs/domains/compare.h"

#include <math.h>

#include "base/number.h"
#include "formats/genome/pairs.h"
#include "formats/tables/ids.h"
#include "jobs/domains/comparison.h"
#include "stream/results.h"
#include "stream/runs.h"

/* A state's text, or its number. */
static const char *name_of(const cd_comparison *job, cd_state_code code) {
    if (job->names) return cd_names_at(job->names, code);
    char number[CD_NUMBER_TEXT];
    cd_number_format(code, number);
    return g_intern_string(number);
}

static const char *label_or_name(const cd_comparison *job, const cd_labelling *side,
                                 cd_state_code code) {
    return side->labels[code] ?: name_of(job, code);
}

/* The stream: the first labelling's records, with what became of each. */

typedef struct {
    const cd_comparison *job;
    size_t state, label, changed, change, names[2]; /* columns */
    const char **kinds;                             /* by both codes, interned when first needed */
} change_annotator;

static const char *kind_of_change(const change_annotator *self, cd_state_code from,
                                  cd_state_code to) {
    const char **kind = &self->kinds[from * CD_CODES + to];
    if (*kind) return *kind;
    const cd_comparison *job = self->job;
    g_autofree char *text = g_strconcat(label_or_name(job, &job->from, from), "_to_",
                                        label_or_name(job, &job->to, to), NULL);
    return *kind = g_intern_string(text);
}

static void annotate(const change_annotator *self, cd_block *block, size_t first) {
    const cd_comparison *job = self->job;
    const cd_state_code *from = job->from.codes + first, *to = job->to.codes + first;
    const char *labels[CD_BLOCK_RECORDS], *kinds[CD_BLOCK_RECORDS];
    double *states = cd_block_put_numbers(block, self->state);
    for (size_t i = 0; i < block->count; i++) {
        bool known = to[i] != CD_CODE_MISSING;
        const char *label =
            known && job->names ? cd_names_at(job->names, to[i]) : job->to.labels[to[i]];
        states[i] = known && !job->names ? (double)to[i] : NAN;
        labels[i] = label ? label : "";
        kinds[i] = known ? kind_of_change(self, from[i], to[i]) : "";
    }
    cd_block_put_texts(block, self->label, labels);
    double *changed = cd_block_put_numbers(block, self->changed);
    for (size_t i = 0; i < block->count; i++)
        changed[i] = to[i] == CD_CODE_MISSING ? NAN : (double)(from[i] != to[i]);
    cd_block_put_texts(block, self->change, kinds);
    static const uint16_t zeros[CD_BLOCK_RECORDS];
    cd_block_put_levels(block, self->names[0], &job->from.name, 1, zeros);
    cd_block_put_levels(block, self->names[1], &job->to.name, 1, zeros);
}

static bool write_changes(const cd_comparison *job, const cd_call *call) {
    g_autoptr(cd_header) header = cd_header_copy(job->from.source->header);
    g_autofree const char **kinds = g_new0(const char *, ((size_t)CD_CODES * CD_CODES));
    change_annotator self = {.job = job, .kinds = kinds};
    self.state = cd_header_put(header, "new_state", CD_INTEGER, CD_ROLE_OTHER);
    self.label = cd_header_put(header, "new_label", CD_TEXT, CD_ROLE_OTHER);
    self.changed = cd_header_put(header, "changed", CD_INTEGER, CD_ROLE_OTHER);
    self.change = cd_header_put(header, "change", CD_TEXT, CD_ROLE_OTHER);
    self.names[0] = cd_header_put(header, "first", CD_TEXT, CD_ROLE_OTHER);
    self.names[1] = cd_header_put(header, "second", CD_TEXT, CD_ROLE_OTHER);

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

static void print_sides(const cd_comparison *job, cd_results *results) {
    cd_results_text(results, job->from.name);
    cd_results_text(results, job->to.name);
}

/* What became of a domain. */
typedef struct {
    size_t compared, changed; /* records */
    size_t pieces;
} domain_change;

/* Unless `text` is NULL, the pieces are listed there, as in "null:3,active:9". */
static domain_change change_of(const cd_comparison *job, const cd_run *run, GString *text) {
    domain_change change = {0};
    const cd_state_code *to = job->to.codes;
    for (size_t i = run->first, end = i + run->count; i < end;) {
        cd_state_code piece = to[i];
        size_t size = 0;
        for (; i < end && (to[i] == piece || to[i] == CD_CODE_MISSING); i++)
            size += to[i] != CD_CODE_MISSING;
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
    const cd_comparison *job;
    cd_results *results;
    size_t domains, changed, pieces; /* of the domains that have a compared record */
    char **ids;                      /* of the records; or NULL */
    GString *text;
} domain_listing;

static bool scan_domains(domain_listing *listing, bool (*visit)(const cd_run *, void *)) {
    const cd_labelling *from = &listing->job->from;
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

enum { COMPARED = 1, CHANGED = 2 };

typedef struct {
    const uint8_t *fates; /* the flags above, for each record of the second's source */
    size_t domains, changed;
} second_domains;

static bool count_second_domain(const cd_run *run, void *context) {
    second_domains *found = context;
    uint8_t fate = 0;
    for (size_t i = run->first; i < run->first + run->count; i++) fate |= found->fates[i];
    found->domains += fate != 0;
    found->changed += (fate & CHANGED) != 0;
    return true;
}

static bool print_second_domains(const cd_comparison *job, cd_results *results) {
    g_autofree uint8_t *fates = g_new0(uint8_t, job->to.source->count);
    for (size_t p = 0; p < job->pairs->len; p++) {
        cd_pair_run run = g_array_index(job->pairs, cd_pair_run, p);
        const cd_state_code *from = job->from.codes + run.first, *to = job->to.codes + run.first;
        for (size_t i = 0; i < run.count; i++)
            if (to[i] != CD_CODE_MISSING)
                fates[run.second + i] |= from[i] == to[i] ? COMPARED : COMPARED | CHANGED;
    }
    second_domains found = {.fates = fates};
    cd_source_rewind(job->to.source);
    if (!cd_runs_each(job->to.source,
                      (cd_run_scan){job->to.column, count_second_domain, .context = &found}))
        return false;
    cd_results_count(results, found.domains);
    cd_results_count(results, found.changed);
    return true;
}

static bool print_agreement(const cd_comparison *job, cd_results *results) {
    g_autofree size_t *counts = cd_comparison_counts(job);
    cd_margins sums = cd_margins_of(counts);
    double all = (double)sums.all, agreement = (double)sums.agreeing / all, chance = 0;
    for (size_t code = 0; code < CD_CODE_MISSING; code++)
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
    if (!print_second_domains(job, results)) return false;
    print_sides(job, results);
    return true;
}

static bool print_changes(const cd_comparison *job, cd_results *results) {
    g_autofree size_t *counts = cd_comparison_counts(job);
    cd_margins sums = cd_margins_of(counts);
    for (cd_state_code from = 0; from < CD_CODE_MISSING; from++) {
        for (cd_state_code to = 0; sums.from[from] > 0 && to < CD_CODE_MISSING; to++) {
            if (sums.to[to] == 0) continue;
            size_t count = counts[from * CD_CODES + to];
            cd_results_text(results, name_of(job, from));
            cd_results_text(results, job->from.labels[from]);
            cd_results_text(results, name_of(job, to));
            cd_results_text(results, job->to.labels[to]);
            cd_results_text(results, name_of(job, job->to.unmatched[to]));
            cd_results_count(results, count);
            cd_results_number(results, (double)count / (double)sums.from[from]);
            print_sides(job, results);
        }
    }
    return true;
}

static bool print_domain(const cd_run *run, void *context) {
    const domain_listing *listing = context;
    const cd_comparison *job = listing->job;
    const cd_header *header = job->from.source->header;
    cd_results *results = listing->results;
    domain_change change = change_of(job, run, g_string_truncate(listing->text, 0));
    if (change.compared == 0) return true;
    cd_state_code state = job->from.codes[run->first];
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
    print_sides(job, results);
    return true;
}

static bool print_domains(const cd_comparison *job, cd_results *results) {
    size_t id = cd_header_role(job->from.source->header, CD_ROLE_ID);
    g_auto(GStrv) ids = id == CD_NONE ? NULL : cd_ids_of(job->from.source, id);
    g_autoptr(GString) text = g_string_new("");
    return scan_domains(&(domain_listing){job, results, .ids = ids, .text = text}, print_domain);
}

static bool print_table(const cd_comparison *job, int table, const char *path) {
    static const struct {
        const char *titles;
        bool (*print)(const cd_comparison *job, cd_results *results);
    } tables[] = {
        [CD_COMPARE_AGREEMENT] = {"records\tagreeing\tagreement\tkappa\tdomains\t"
                                  "changed_domains\tpieces\tsecond_domains\tsecond_changed_domains",
                                  print_agreement},
        [CD_COMPARE_CHANGES] = {"from\tfrom_label\tto\tto_label\tto_unmatched\trecords\tshare",
                                print_changes},
        [CD_COMPARE_DOMAINS] = {"sample\tchrom\tstart\tend\tstate\tlabel\tsize\tfirst_gene\t"
                                "last_gene\tsignificant\tchanged\tchanged_records\t"
                                "changed_share\tpieces\tinto",
                                print_domains},
    };
    g_autofree char *titles = g_strconcat(tables[table].titles, "\tfirst\tsecond", NULL);
    g_autoptr(cd_results) results = cd_results_open(path, titles);
    return results && tables[table].print(job, results) && cd_results_finish(results);
}

bool cd_compare(const cd_call *call, const cd_compare_settings *settings) {
    g_auto(cd_comparison) job = {0};
    if (!cd_comparison_read(&job, call, settings)) return false;
    return settings->stream ? write_changes(&job, call)
                            : print_table(&job, settings->table, call->output);
}
