/* Each measure sums what it needs over the state map, by stretch, fold and class, and stats/scores
 * makes a score of those sums. All samples share the stretches, so a mean over samples is
 * jackknifed like any other score, and its interval allows for their lying on one genome. */
#include "jobs/domains/evaluate.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/order.h"
#include "formats/genome/chromosomes.h"
#include "formats/genome/intervals.h"
#include "formats/genome/pairs.h"
#include "formats/tables/expression.h"
#include "jobs/domains/state_map.h"
#include "stats/scores.h"
#include "stream/columns.h"
#include "stream/design.h"
#include "stream/results.h"

#define ALL_SAMPLES "all"
#define PROMOTER_FLANK 2000
#define MOST_PARTNERS 128 /* replicates that one sample is compared with */
#define PAIRS_AT_ONCE 1024

static const cd_bounds of_shares = {0, 1}, of_rates = {0, INFINITY}, of_r2 = {-INFINITY, 1},
                       of_kappa = {-1, 1};

/* The mean of the scores that could be worked out. */
typedef struct {
    cd_jackknifed sum;
    double count;
} score_mean;

static void add_score(score_mean *mean, const cd_jackknifed *score) {
    if (isnan(score->value)) return;
    mean->count++;
    mean->sum.value += score->value;
    for (size_t i = 0; i < CD_MAX_STRETCHES; i++) mean->sum.without[i] += score->without[i];
}

static cd_jackknifed mean_score(const score_mean *mean) {
    cd_jackknifed score = {.value = mean->sum.value / mean->count};
    for (size_t i = 0; i < CD_MAX_STRETCHES; i++)
        score.without[i] = mean->sum.without[i] / mean->count;
    return score;
}

typedef struct {
    const char *name; /* interned */
    cd_bounds possible;
    score_mean samples[]; /* over a sample's partners or libraries, or of its one score */
} measure;

typedef struct {
    cd_header *header;
    const cd_state_map *map;
    GPtrArray *measures;
} scoreboard;

/* Returns the scores of the samples, to be added to. */
static score_mean *add_measure(const scoreboard *board, const char *name, cd_bounds possible) {
    measure *own = g_malloc0(sizeof *own + board->map->samples * sizeof *own->samples);
    own->name = g_intern_string(name);
    own->possible = possible;
    g_ptr_array_add(board->measures, own);
    return own->samples;
}

/* Whether any sample has a bin at a position of a chromosome. */
static bool is_covered(const cd_state_map *map, size_t chromosome, int64_t position) {
    cd_base_range base =
        cd_state_map_place(map, chromosome, (cd_base_range){position, position + 1});
    for (size_t sample = 0; sample < map->samples && !cd_base_range_is_empty(base); sample++)
        if (cd_state_map_run(map, sample, base.start)->class != CD_CLASS_ABSENT) return true;
    return false;
}

/* --- Recovery of targets --- */

/* Adds the bases in a range to `cells`, which are [stretch][2 folds][class]. */
static void count_range(const cd_state_map *map, size_t sample, cd_base_range range,
                        double *cells) {
    for (size_t block = cd_state_map_block(map, range.start); range.start < range.end; block++) {
        cd_base_range part = {range.start, MIN(range.end, map->blocks[block].end)};
        cd_state_map_count(map, sample, part, cells + cd_state_map_cell(map, block));
        range.start = part.end;
    }
}

static cd_jackknifed precision_of(const cd_state_map *map, size_t sample, const GArray *targets) {
    size_t cells = 2 * map->stretches * map->classes;
    g_autofree double *sizes = g_new0(double, cells), *hits = g_new0(double, cells);
    count_range(map, sample, (cd_base_range){0, map->length}, sizes);
    int64_t reached = 0; /* a bin is one target, however many it holds */
    for (size_t i = 0; i < targets->len; i++) {
        cd_base_range bins =
            cd_state_map_bins(map, sample, g_array_index(targets, cd_base_range, i));
        count_range(map, sample, (cd_base_range){MAX(bins.start, reached), bins.end}, hits);
        reached = MAX(reached, bins.end);
    }
    return cd_score_precision(sizes, hits, map->classes, map->stretches);
}

/* `targets` are ranges of the axis. Returns whether any of them lies in a bin. */
static bool score_recovery(const scoreboard *board, const char *name, GArray *targets) {
    g_array_sort(targets, cd_order_integers);
    score_mean *scores = add_measure(board, name, of_shares);
    bool any = false;
#pragma omp parallel for schedule(dynamic)
    for (size_t sample = 0; sample < board->map->samples; sample++) {
        cd_jackknifed score = precision_of(board->map, sample, targets);
        add_score(&scores[sample], &score);
    }
    for (size_t sample = 0; sample < board->map->samples; sample++) any |= scores[sample].count > 0;
    return any;
}

static bool score_genes(const scoreboard *board, cd_genes *genes) {
    g_autoptr(GArray) targets = g_array_new(false, false, sizeof(cd_base_range));
    for (const cd_gene *gene = genes->list; gene < genes->list + genes->count; gene++) {
        int64_t tss = cd_gene_tss(gene);
        if (!is_covered(board->map, gene->chromosome, tss)) continue;
        cd_base_range base =
            cd_state_map_place(board->map, gene->chromosome, (cd_base_range){tss, tss + 1});
        g_array_append_val(targets, base);
    }
    genes->counts[CD_GENES_KEPT] = targets->len;
    genes->counts[CD_GENES_OUTSIDE_BINS] = genes->count - targets->len;
    cd_genes_report(genes, board->header);
    return score_recovery(board, "tss_precision", targets) ||
           cd_fail("no gene of %s starts in the stream's bins", genes->source);
}

static void score_intervals(const scoreboard *board, const char *name, const cd_intervals *set) {
    g_autoptr(GArray) targets = g_array_new(false, false, sizeof(cd_base_range));
    for (size_t chromosome = 0; chromosome < cd_names_count(board->header->chromosomes);
         chromosome++) {
        size_t count;
        const cd_interval *intervals = cd_intervals_on(set, chromosome, &count);
        for (size_t i = 0; i < count; i++) {
            cd_base_range range = cd_state_map_place(
                board->map, chromosome, (cd_base_range){intervals[i].start, intervals[i].end});
            if (!cd_base_range_is_empty(range)) g_array_append_val(targets, range);
        }
    }
    g_autofree char *title = g_strconcat("precision:", name, NULL);
    if (!score_recovery(board, title, targets))
        cd_warn("no interval of %s lies in the stream's bins", name);
}

/* --- Expression explained --- */

typedef struct {
    cd_base_range promoter, body; /* on the axis */
    size_t row, chromosome, block;
    uint32_t fold;
} placed_gene;

static GArray *place_genes(const cd_state_map *map, const GArray *genes) {
    GArray *placed = g_array_new(false, false, sizeof(placed_gene));
    for (size_t i = 0; i < genes->len; i++) {
        const cd_expressed_gene *gene = &g_array_index(genes, cd_expressed_gene, i);
        if (!is_covered(map, gene->chromosome, gene->tss)) continue;
        cd_base_range near = {gene->tss - PROMOTER_FLANK, gene->tss + PROMOTER_FLANK + 1};
        placed_gene own = {
            cd_state_map_place(map, gene->chromosome, near),
            cd_state_map_place(map, gene->chromosome, gene->body), gene->row, gene->chromosome,
            .block = cd_state_map_block(map, map->chromosomes[gene->chromosome].start + gene->tss)};
        g_array_append_val(placed, own);
    }
    g_array_sort(placed, cd_order_integers);
    return placed;
}

/* Deals whole chromosomes, or else the blocks that have genes, into the folds in turn. Returns
 * whether each fold has some, and none has over half. */
static bool deal_genes(placed_gene *genes, size_t count, bool by_chromosome) {
    size_t sizes[CD_REGRESSION_FOLDS] = {0}, dealt = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        dealt += i == 0 || (by_chromosome ? genes[i].chromosome != genes[i - 1].chromosome
                                          : genes[i].block != genes[i - 1].block);
        genes[i].fold = (uint32_t)((dealt - 1) % CD_REGRESSION_FOLDS);
        sizes[genes[i].fold]++;
        most = MAX(most, sizes[genes[i].fold]);
    }
    return dealt >= CD_REGRESSION_FOLDS && 2 * most <= count;
}

/* Sets each class's share of the bases that a sample has in a range; false if it has none. */
static bool find_shares(const cd_state_map *map, size_t sample, cd_base_range range,
                        double *shares) {
    memset(shares, 0, map->classes * sizeof *shares);
    cd_state_map_count(map, sample, range, shares);
    double bases = 0;
    for (size_t k = 0; k < map->classes; k++) bases += shares[k];
    for (size_t k = 0; bases > 0 && k < map->classes; k++) shares[k] /= bases;
    return bases > 0;
}

static cd_jackknifed expression_r2(const cd_state_map *map, size_t sample, const GArray *genes,
                                   const double *values) {
    size_t predictors = 2 * map->classes, count = 0;
    g_autofree double *shares = g_new(double, (genes->len * predictors));
    g_autofree cd_scored_case *cases = g_new(cd_scored_case, genes->len);
    for (size_t i = 0; i < genes->len; i++) {
        const placed_gene *gene = &g_array_index(genes, placed_gene, i);
        double *own = shares + count * predictors;
        if (isnan(values[gene->row]) || !find_shares(map, sample, gene->promoter, own) ||
            !find_shares(map, sample, gene->body, own + map->classes))
            continue;
        cases[count++] = (cd_scored_case){asinh(values[gene->row]), own,
                                          (uint32_t)map->blocks[gene->block].stretch, gene->fold};
    }
    return cd_score_regression(cases, count, predictors, map->stretches);
}

static bool score_expression(const scoreboard *board, cd_expression *expression) {
    g_autoptr(GArray) genes = place_genes(board->map, expression->genes);
    expression->counts[CD_EXPRESSION_KEPT] = genes->len;
    expression->counts[CD_EXPRESSION_OUTSIDE_BINS] = expression->genes->len - genes->len;
    cd_expression_report(expression, board->header);
    if (genes->len == 0)
        return cd_fail("no gene of %s has a value and starts in the stream's bins",
                       expression->name);
    placed_gene *list = (placed_gene *)genes->data;
    if (!deal_genes(list, genes->len, true)) {
        deal_genes(list, genes->len, false);
        cd_say("too few chromosomes to hold out, so expression is predicted in held-out blocks");
    }
    score_mean *scores = add_measure(board, "expression_r2", of_r2);
#pragma omp parallel for schedule(dynamic)
    for (size_t sample = 0; sample < board->map->samples; sample++) {
        if (!expression->values[sample]) continue;
        cd_jackknifed score = expression_r2(board->map, sample, genes, expression->values[sample]);
        add_score(&scores[sample], &score);
    }
    return true;
}

/* --- Signal explained. The second stream passes by, a block at a time. --- */

enum { BINS_SCORED, BINS_EMPTY, BINS_OUTSIDE, BIN_OUTCOMES };

typedef struct {
    cd_source *source;
    cd_columns *columns;
    size_t *partners;    /* for each of our samples, the signal's */
    size_t *chromosomes; /* for each of the signal's, ours or CD_NONE */
    const cd_state_map *map;
    cd_pair_sums *sums; /* [our sample][column][stretch][2 folds][class] */
    size_t cells;       /* of one sample and column */
    uint64_t counts[BIN_OUTCOMES];
} held_out_signal;

static void clear_signal(held_out_signal *signal) {
    cd_source_free(signal->source);
    g_free(signal->columns);
    g_free(signal->partners);
    g_free(signal->chromosomes);
    g_free(signal->sums);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(held_out_signal, clear_signal)

static bool open_signal(held_out_signal *signal, const char *path, cd_source *states) {
    if (!(signal->source = cd_source_open(path))) return false;
    const cd_header *header = signal->source->header, *ours = states->header;
    const char *name = signal->source->name;
    if (header->kind != CD_KIND_BINS)
        return cd_fail("%s holds no bins; --signal takes a stream of chromdom bin", name);
    if (ours->bin_width && header->bin_width != ours->bin_width)
        return cd_fail("%s has bins of %" PRId64 " bases, but the segmentation of %" PRId64, name,
                       header->bin_width, ours->bin_width);
    if (!(signal->columns = cd_columns_choose_numbers(header, NULL)))
        return cd_fail_context("%s", name);
    if (!(signal->partners = cd_pairs_samples(states, signal->source))) return false;
    signal->chromosomes =
        cd_chromosomes_match(header->chromosomes, name, ours->chromosomes, "the stream");
    for (size_t i = 0; signal->chromosomes && i < cd_names_count(header->chromosomes); i++)
        if (signal->chromosomes[i] != CD_NONE &&
            !cd_chromosomes_check_length(
                cd_names_at(header->chromosomes, i), g_array_index(header->lengths, int64_t, i),
                name, g_array_index(ours->lengths, int64_t, signal->chromosomes[i]), "the stream"))
            return false;
    return signal->chromosomes != NULL;
}

/* For each bin of a block, its place among one sample's sums; CD_NONE if it is not scored. A bin
 * has the class of its middle base. */
static void find_cells(held_out_signal *signal, size_t sample, cd_block *block,
                       const bool *has_reads, size_t *cells) {
    const cd_state_map *map = signal->map;
    const cd_header *header = signal->source->header;
    const double *starts = cd_block_numbers(block, cd_header_role(header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(header, CD_ROLE_END));
    size_t chromosome = signal->chromosomes[block->chromosome];
    cd_base_range own = chromosome == CD_NONE ? (cd_base_range){0} : map->chromosomes[chromosome];
    int64_t first = MIN(own.start + (int64_t)starts[0], own.end);
    const cd_map_run *run = cd_state_map_run(map, sample, first);
    size_t at = cd_state_map_block(map, first);
    for (size_t i = 0; i < block->count; i++) {
        int64_t middle = own.start + (int64_t)((starts[i] + ends[i]) / 2);
        bool inside = middle < own.end;
        while (inside && (int64_t)run->end <= middle) run++;
        while (inside && map->blocks[at].end <= middle) at++;
        size_t outcome = !inside || run->class == CD_CLASS_ABSENT ? BINS_OUTSIDE
                         : has_reads[i]                           ? BINS_SCORED
                                                                  : BINS_EMPTY;
        signal->counts[outcome]++;
        cells[i] = outcome == BINS_SCORED ? cd_state_map_cell(map, at) + run->class : CD_NONE;
    }
}

static bool add_signal(cd_block *block, void *context) {
    held_out_signal *signal = context;
    size_t columns = signal->columns->count, count = block->count, cells[CD_BLOCK_RECORDS];
    g_autofree double *values = g_new(double, (columns * count));
    bool has_reads[CD_BLOCK_RECORDS] = {0};
    for (size_t c = 0; c < columns; c++) {
        const double *reads = cd_block_numbers(block, signal->columns->index[c]);
        for (size_t i = 0; i < count; i++) {
            values[c * count + i] = reads[i] == 0 ? 0 : asinh(reads[i]);
            has_reads[i] |= reads[i] != 0 && isfinite(reads[i]);
        }
    }
    for (size_t sample = 0; count > 0 && sample < signal->map->samples; sample++) {
        if (signal->partners[sample] != block->sample) continue;
        find_cells(signal, sample, block, has_reads, cells);
        for (size_t c = 0; c < columns; c++) {
            cd_pair_sums *sums = signal->sums + (sample * columns + c) * signal->cells;
            for (size_t i = 0; i < count; i++) {
                double x = values[c * count + i];
                if (cells[i] == CD_NONE || !isfinite(x)) continue;
                sums[cells[i]] =
                    cd_pair_sums_add(sums[cells[i]], (cd_pair_sums){1, x, .xx = x * x});
            }
        }
    }
    return true;
}

static bool score_signal(const scoreboard *board, held_out_signal *signal) {
    const cd_state_map *map = signal->map = board->map;
    size_t columns = signal->columns->count;
    signal->cells = 2 * map->stretches * map->classes;
    signal->sums = g_new0(cd_pair_sums, (map->samples * columns * signal->cells));
    if (!cd_source_each(signal->source, add_signal, signal)) return false;
    static const char *const reasons[] = {"bins scored", "with no read",
                                          "outside the segmentation"};
    cd_header_report(board->header, signal->source->name, reasons, signal->counts, BIN_OUTCOMES);
    if (signal->counts[BINS_SCORED] == 0)
        return cd_fail("%s has no reads in the stream's bins", signal->source->name);
    score_mean *scores = add_measure(board, "signal_r2", of_r2);
    for (size_t i = 0; i < map->samples * columns; i++) {
        cd_jackknifed score =
            cd_score_class_means(signal->sums + i * signal->cells, map->classes, map->stretches);
        add_score(&scores[i / columns], &score);
    }
    return true;
}

/* --- Agreement between replicates --- */

typedef struct {
    uint32_t first, second;
} sample_pair;

/* The samples stand in a ring, and each is paired with those at certain distances. In a large group
 * these are spread evenly, so that the work grows only as the number of samples does. */
static void pair_group(const GArray *group, GArray *pairs) {
    const uint32_t *samples = (const uint32_t *)group->data;
    size_t count = group->len, reach = count / 2, distances = MIN(reach, MOST_PARTNERS / 2);
    if (distances < reach)
        cd_say("each of %zu replicates is compared with %d of the others", count, MOST_PARTNERS);
    for (size_t d = 0; d < distances; d++) {
        size_t span = distances < reach ? (count - 1) / 2 : reach;
        size_t distance = 1 + (2 * d + 1) * span / (2 * distances);
        for (size_t i = 0; i < (2 * distance == count ? reach : count); i++)
            g_array_append_val(pairs, ((sample_pair){samples[i], samples[(i + distance) % count]}));
    }
}

/* With no conditions, all samples are taken for replicates. */
static GArray *pair_replicates(const cd_header *header) {
    size_t samples = cd_names_count(header->samples);
    g_autofree size_t *levels = g_new0(size_t, samples + 1);
    if (cd_design_has(header, CD_CONDITION)) cd_names_free(cd_design_replicates(header, levels));
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (uint32_t sample = 0; sample < samples; sample++) {
        size_t level = levels[sample];
        if (level == groups->len) g_ptr_array_add(groups, g_array_new(false, false, sizeof sample));
        if (level != CD_NONE) g_array_append_val((GArray *)groups->pdata[level], sample);
    }
    GArray *pairs = g_array_new(false, false, sizeof(sample_pair));
    for (size_t level = 0; level < groups->len; level++) pair_group(groups->pdata[level], pairs);
    return pairs;
}

/* The bases that two samples both have, as [stretch][first's class][second's]; g_free it. */
static double *cross_tabulate(const cd_state_map *map, sample_pair pair) {
    size_t classes = map->classes, size = classes * classes;
    double *tables = g_new0(double, (map->stretches * size));
    const cd_map_run *first = cd_state_map_run(map, pair.first, 0);
    const cd_map_run *second = cd_state_map_run(map, pair.second, 0);
    int64_t at = 0;
    for (const cd_map_block *block = map->blocks; block < map->blocks + map->block_count; block++) {
        double *table = tables + block->stretch * size;
        while (at < block->end) {
            int64_t first_end = (int64_t)first->end, second_end = (int64_t)second->end;
            int64_t end = MIN(MIN(first_end, second_end), block->end);
            table[first->class * classes + second->class] += (double)(end - at);
            first += first_end == end;
            second += second_end == end;
            at = end;
        }
    }
    for (double *table = tables; table < tables + map->stretches * size; table += size)
        for (size_t k = 0; k < classes; k++)
            table[CD_CLASS_ABSENT * classes + k] = table[k * classes + CD_CLASS_ABSENT] = 0;
    return tables;
}

static void score_replicates(const scoreboard *board) {
    const cd_state_map *map = board->map;
    g_autoptr(GArray) pairs = pair_replicates(board->header);
    if (pairs->len == 0) {
        if (map->samples > 1) cd_say("no two samples share a condition, so there is no kappa");
        return;
    }
    score_mean *kappas = add_measure(board, "kappa", of_kappa);
    score_mean *informations = add_measure(board, "mutual_information", of_rates);
    g_autofree cd_jackknifed *scores = g_new0(cd_jackknifed, (size_t)2 * PAIRS_AT_ONCE);
    for (size_t done = 0; done < pairs->len; done += PAIRS_AT_ONCE) {
        const sample_pair *batch = &g_array_index(pairs, sample_pair, done);
        size_t count = MIN(PAIRS_AT_ONCE, pairs->len - done);
        cd_progress("compared %zu of %u pairs of replicates", done, pairs->len);
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < count; i++) {
            g_autofree double *tables = cross_tabulate(map, batch[i]);
            cd_score_agreement(tables, map->classes, map->stretches, &scores[2 * i],
                               &scores[2 * i + 1]);
        }
        for (size_t i = 0; i < 2 * count; i++) {
            score_mean *means = i % 2 ? informations : kappas;
            add_score(&means[batch[i / 2].first], &scores[i]);
            add_score(&means[batch[i / 2].second], &scores[i]);
        }
    }
    cd_progress_end();
}

/* --- Fragmentation. A segment belongs to the stretch in which it starts. --- */

static void add_ratio(score_mean *mean, const double *above, const double *below,
                      size_t stretches) {
    cd_jackknifed score = cd_score_ratio(above, below, stretches);
    add_score(mean, &score);
}

static void score_fragmentation(const scoreboard *board) {
    const cd_state_map *map = board->map;
    score_mean *rates = add_measure(board, "segments_per_mb", of_rates);
    score_mean *single = add_measure(board, "single_bin_share", of_shares);
    score_mean *unassigned = add_measure(board, "unassigned_share", of_shares);
    for (size_t sample = 0; sample < map->samples; sample++) {
        double millions[CD_MAX_STRETCHES] = {0}, segments[CD_MAX_STRETCHES] = {0};
        double singles[CD_MAX_STRETCHES] = {0}, bases[CD_MAX_STRETCHES] = {0};
        double stateless[CD_MAX_STRETCHES] = {0};
        const cd_map_run *run = cd_state_map_run(map, sample, 0);
        const cd_map_block *block = map->blocks;
        for (int64_t at = 0, start = 0; at < map->length;) {
            int64_t end = MIN((int64_t)run->end, block->end);
            if (run->class != CD_CLASS_ABSENT) {
                bases[block->stretch] += (double)(end - at);
                if (run->class == CD_CLASS_UNASSIGNED)
                    stateless[block->stretch] += (double)(end - at);
                segments[block->stretch] += at == start;
                singles[block->stretch] += at == start && (int64_t)run->end - start <= map->width;
            }
            at = end;
            block += block->end == end;
            if ((int64_t)run->end != end) continue;
            run++;
            start = end;
        }
        for (size_t i = 0; i < map->stretches; i++) millions[i] = 1e6 * segments[i];
        add_ratio(&rates[sample], millions, bases, map->stretches);
        add_ratio(&single[sample], singles, segments, map->stretches);
        add_ratio(&unassigned[sample], stateless, bases, map->stretches);
    }
}

/* --- The table --- */

static cd_jackknifed score_of(const measure *own, size_t sample, size_t samples) {
    if (sample < samples) return mean_score(&own->samples[sample]);
    score_mean all = {0};
    for (size_t i = 0; i < samples; i++) {
        cd_jackknifed score = mean_score(&own->samples[i]);
        add_score(&all, &score);
    }
    return mean_score(&all);
}

static bool print_scores(const scoreboard *board, const char *path) {
    g_autoptr(cd_results) results = cd_results_open(path, "sample\tmeasure\tvalue\tlow\thigh");
    if (!results) return false;
    size_t samples = board->map->samples;
    for (size_t sample = 0; sample < samples + (samples > 1); sample++) {
        for (size_t i = 0; i < board->measures->len; i++) {
            const measure *own = board->measures->pdata[i];
            cd_jackknifed score = score_of(own, sample, samples);
            cd_bounds interval =
                cd_jackknife_interval(&score, board->map->stretches, own->possible);
            cd_results_text(results, sample < samples ? cd_names_at(board->header->samples, sample)
                                                      : ALL_SAMPLES);
            cd_results_text(results, own->name);
            CD_RESULTS_NUMBERS(results, score.value, interval.low, interval.high);
        }
    }
    return cd_results_finish(results);
}

static bool check_settings(const cd_call *call, const cd_evaluate_settings *settings) {
    const cd_table_hints *hints = &settings->hints;
    if (!settings->expression &&
        (settings->columns || hints->names || hints->text || hints->decimal))
        return cd_fail_usage("--column, --names, --text and --decimal need --expression");
    const char *files[] = {settings->genes, settings->expression, settings->signal};
    size_t piped = cd_path_is_standard(call->input);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        piped += files[i] && cd_path_is_standard(files[i]);
    return piped <= 1 || cd_fail_usage("only one file can be standard input");
}

/* The outside files are opened first, so that a fault in one shows before a long stream is read. */
bool cd_evaluate(const cd_call *call, const cd_evaluate_settings *settings) {
    if (!check_settings(call, settings)) return false;
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || !cd_state_map_check(source->header)) return false;
    cd_header *header = source->header;
    if (cd_names_count(header->samples) > 1 &&
        cd_names_find(header->samples, ALL_SAMPLES) != CD_NONE)
        return cd_fail("a sample is named '" ALL_SAMPLES
                       "', as the mean of the samples is; rename it");

    g_autoptr(cd_genes) genes = NULL;
    if (settings->genes &&
        !((genes = cd_genes_read(settings->genes, &(cd_gene_choice){.coding = true})) &&
          cd_genes_match(genes, header)))
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)cd_intervals_free);
    if (settings->beds && !cd_intervals_read_named(settings->beds, header, names, sets))
        return false;
    g_autoptr(cd_expression) expression = NULL;
    if (settings->expression &&
        !(expression = cd_expression_read(settings->expression, &settings->hints, settings->columns,
                                          genes, header)))
        return false;
    g_auto(held_out_signal) signal = {0};
    if (settings->signal && !open_signal(&signal, settings->signal, source)) return false;

    g_autoptr(cd_state_map) map = cd_state_map_read(source);
    if (!map) return false;
    g_autoptr(GPtrArray) measures = g_ptr_array_new_with_free_func(g_free);
    scoreboard board = {header, map, measures};
    if (genes && !score_genes(&board, genes)) return false;
    for (size_t i = 0; i < sets->len; i++) score_intervals(&board, names->pdata[i], sets->pdata[i]);
    if (expression && !score_expression(&board, expression)) return false;
    if (signal.source && !score_signal(&board, &signal)) return false;
    score_replicates(&board);
    score_fragmentation(&board);
    return print_scores(&board, call->output);
}
