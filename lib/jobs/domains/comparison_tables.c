/* The tables of compare. A domain is a run of the first labelling; it has changed when any of its
 * records has, as in Larson and Yuan (2010), and its pieces are the second labelling's runs in it.
 */
#include <math.h>

#include "formats/tables/ids.h"
#include "jobs/domains/compare.h"
#include "jobs/domains/comparison.h"
#include "stream/results.h"
#include "stream/runs.h"

typedef struct {
    const cd_sequence *sequence;
    size_t first, end; /* records */
    size_t compared, changed, pieces;
} domain;

/* Walks the domains that have a compared record. Start with `now` zeroed. */
typedef struct {
    const cd_comparison *comparison;
    const bool *breaks;
    domain now;
} walk;

static domain domain_at(const walk *path, const cd_sequence *sequence, size_t first) {
    const cd_comparison *comparison = path->comparison;
    const cd_code *from = comparison->from.codes, *to = comparison->to.codes;
    domain found = {.sequence = sequence, .first = first, .end = first};
    cd_code piece = CD_CODE_MISSING;
    do {
        cd_code code = to[found.end++];
        if (code == CD_CODE_MISSING) continue;
        found.compared++;
        found.changed += code != from[first];
        found.pieces += code != piece;
        piece = code;
    } while (found.end < comparison->table->count && from[found.end] == from[first] &&
             !path->breaks[found.end]);
    return found;
}

static bool next_domain(walk *path) {
    const cd_table *table = path->comparison->table;
    domain *now = &path->now;
    while (now->end < table->count) {
        const cd_sequence *sequence = now->sequence ? now->sequence : table->sequences;
        if (now->end == sequence->first + sequence->count) sequence++;
        *now = domain_at(path, sequence, now->end);
        if (now->compared > 0) return true;
    }
    return false;
}

typedef struct {
    size_t from[CD_CODES], to[CD_CODES], all, agreeing;
} margins;

static margins margins_of(const size_t *counts) {
    margins sums = {0};
    for (size_t from = 0; from < CD_CODE_MISSING; from++) {
        for (size_t to = 0; to < CD_CODE_MISSING; to++) {
            sums.from[from] += counts[from * CD_CODES + to];
            sums.to[to] += counts[from * CD_CODES + to];
        }
        sums.all += sums.from[from];
        sums.agreeing += counts[from * CD_CODES + from];
    }
    return sums;
}

static void print_agreement(const cd_comparison *comparison, cd_results *results) {
    g_autofree size_t *counts = cd_comparison_count(comparison);
    margins sums = margins_of(counts);
    double all = (double)sums.all, agreement = (double)sums.agreeing / all, chance = 0;
    for (size_t code = 0; code < CD_CODE_MISSING; code++)
        chance += (double)sums.from[code] / all * (double)sums.to[code] / all;

    size_t domains = 0, changed = 0, pieces = 0;
    g_autofree bool *breaks = cd_breaks_of_table(comparison->table);
    for (walk path = {comparison, breaks, {0}}; next_domain(&path); domains++) {
        changed += path.now.changed > 0;
        pieces += path.now.pieces;
    }
    cd_results_count(results, sums.all);
    cd_results_count(results, sums.agreeing);
    cd_results_number(results, agreement);
    cd_results_number(results, (agreement - chance) / (1 - chance)); /* Cohen's kappa */
    cd_results_count(results, domains);
    cd_results_count(results, changed);
    cd_results_count(results, pieces);
}

static void print_state(const cd_comparison *comparison, cd_code code, cd_results *results) {
    g_autoptr(GString) text = g_string_new("");
    cd_comparison_append_state(comparison, code, text);
    cd_results_text(results, text->str);
}

static void print_changes(const cd_comparison *comparison, cd_results *results) {
    g_autofree size_t *counts = cd_comparison_count(comparison);
    margins sums = margins_of(counts);
    for (cd_code from = 0; from < CD_CODE_MISSING; from++) {
        for (cd_code to = 0; sums.from[from] > 0 && to < CD_CODE_MISSING; to++) {
            if (sums.to[to] == 0) continue;
            size_t count = counts[from * CD_CODES + to];
            print_state(comparison, from, results);
            cd_results_text(results, comparison->from.labels[from]);
            print_state(comparison, to, results);
            cd_results_text(results, comparison->to.labels[to]);
            print_state(comparison, comparison->to.own[to], results);
            cd_results_count(results, count);
            cd_results_number(results, (double)count / (double)sums.from[from]);
        }
    }
}

/* As in "null:3,active:9". */
static void describe_pieces(const cd_comparison *comparison, const domain *own, GString *text) {
    const cd_code *to = comparison->to.codes;
    g_string_truncate(text, 0);
    for (size_t i = own->first; i < own->end;) {
        cd_code piece = to[i];
        size_t size = 0;
        for (; i < own->end && (to[i] == piece || to[i] == CD_CODE_MISSING); i++)
            size += to[i] != CD_CODE_MISSING;
        if (size == 0) continue;
        if (text->len > 0) g_string_append_c(text, ',');
        cd_comparison_append_label(comparison, &comparison->to, piece, text);
        g_string_append_printf(text, ":%zu", size);
    }
}

static void print_place(cd_table *table, const domain *own, cd_results *results) {
    const cd_header *header = table->header;
    cd_results_text(results, cd_names_at(header->samples, own->sequence->sample));
    cd_results_text(results, cd_names_at(header->chromosomes, own->sequence->chromosome));
    if (cd_header_role(header, CD_ROLE_START) == CD_NONE) {
        cd_results_count(results, own->first - own->sequence->first);
        cd_results_count(results, own->end - own->sequence->first);
        return;
    }
    const double *starts = cd_table_numbers(table, cd_header_role(header, CD_ROLE_START));
    const double *ends = cd_table_numbers(table, cd_header_role(header, CD_ROLE_END));
    double start = INFINITY, end = 0;
    for (size_t i = own->first; i < own->end; i++) {
        start = MIN(start, starts[i]);
        end = MAX(end, ends[i]);
    }
    cd_results_count(results, (size_t)start);
    cd_results_count(results, (size_t)end);
}

static void print_domains(const cd_comparison *comparison, cd_results *results) {
    size_t id = cd_header_role(comparison->table->header, CD_ROLE_ID);
    g_auto(GStrv) ids = id == CD_NONE ? NULL : cd_ids_of(comparison->table, id);
    g_autofree bool *breaks = cd_breaks_of_table(comparison->table);
    g_autoptr(GString) pieces = g_string_new("");
    for (walk path = {comparison, breaks, {0}}; next_domain(&path);) {
        const domain *own = &path.now;
        cd_code state = comparison->from.codes[own->first];
        print_place(comparison->table, own, results);
        print_state(comparison, state, results);
        cd_results_text(results, comparison->from.labels[state]);
        cd_results_count(results, own->end - own->first);
        cd_results_text(results, ids ? ids[own->first] : NULL);
        cd_results_text(results, ids ? ids[own->end - 1] : NULL);
        cd_results_number(results,
                          comparison->significant ? comparison->significant[own->first] : NAN);
        cd_results_count(results, own->changed > 0);
        cd_results_count(results, own->changed);
        cd_results_number(results, (double)own->changed / (double)own->compared);
        cd_results_count(results, own->pieces);
        describe_pieces(comparison, own, pieces);
        cd_results_text(results, pieces->str);
    }
}

bool cd_comparison_print(const cd_comparison *comparison, int table, const char *path) {
    static const struct {
        const char *titles;
        void (*print)(const cd_comparison *comparison, cd_results *results);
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
    if (!results) return false;
    tables[table].print(comparison, results);
    return cd_results_finish(results);
}
