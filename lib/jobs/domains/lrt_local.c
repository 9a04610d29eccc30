/* The local test, for genes. Its null hypothesis is that the states have no spatial order, although
 * neighbours resemble each other in three ways. Each is taken out before the genes are scored:
 *
 * 1. Genes at one promoter, and isoforms, are one measurement. Only the first of them counts.
 * 2. Copy number moves all marks alike. Where a sample shows it, the marks lose the change that
 *    they share around each gene. A gain may be shorter than that window, so a run that looks
 *    like one is also scored without its own change, and keeps the lower score.
 * 3. Noise carries over from one gene to the next. Each state's log-odds lose the part that those
 *    of the gene before predict.
 *
 * A gene's evidence for a state is then its probability of that state, times a bonus for its rank,
 * over the mean of this product. A run's score is twice the sum of the logarithms.
 *
 * Short genes come in clusters, and their means over the body are noisy. So with such a column,
 * that mean is taken, and genes are shuffled, only among genes of about one length.
 *
 * The null scores are those of the best stretches in shuffled evidence. No way of choosing runs
 * finds better ones, so it does not matter that the runs were decoded before the corrections. */
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/order.h"
#include "base/random.h"
#include "formats/genome/genes.h"
#include "jobs/domains/lrt_stages.h"
#include "stats/copy_number.h"
#include "stats/features.h"
#include "stats/moments.h"

#define PROMOTER_BASES 2000.0
#define ISOFORMS_BACK 8 /* genes, among which one's isoform is sought */
#define LARGEST_LOGARITHM 20
#define LINEAR_ODDS \
    4.0 /* log-odds beyond this are compressed, so that no gene sways its neighbour */
#define LARGEST_ODDS 1e6
/* Odds that are curved in the marks hide some of the noise's correlation, which shows again among
 * the strongest genes. So more is taken out than was measured. */
#define CARRY_MARGIN (4 / 3.0)
#define LEAST_PROBABILITY 0.005 /* so that one odd gene cannot sink a long domain */
#define LENGTH_CLASSES 10       /* each a factor of 3 wide */
#define SHORTEST_CLASS 100.0    /* bases */
#define RANK_POWER (1 / 3.0)
#define NULLS_AT_ONCE 2048

/* One sample's genes that count. */
typedef struct {
    const cd_run_tests *tests;
    const cd_tested_sample *sample;
    size_t count;
    size_t *records;   /* [gene]: its place in the sample */
    bool *starts;      /* [gene], and one more: it is the first of its chromosome */
    size_t *run_first; /* [run of the sample], and one more: the genes before it */
    uint8_t *classes;  /* [gene]: of length */
    size_t class_sizes[LENGTH_CLASSES];
    GArray *marks;    /* mark_column */
    double *evidence; /* [state][gene] */
} counted_genes;

static void clear_genes(counted_genes *genes) {
    g_free(genes->records);
    g_free(genes->starts);
    g_free(genes->classes);
    g_free(genes->run_first);
    g_array_unref(genes->marks);
    g_free(genes->evidence);
}

/* A column that copy number would move. */
typedef struct {
    size_t column;
    bool whole;  /* it holds counts */
    bool logged; /* it holds logarithms */
} mark_column;

static double *gather(const counted_genes *genes, size_t column) {
    double *values = g_new(double, genes->sample->count);
    cd_source_gather(genes->tests->source, column, genes->sample->first_sequence,
                     genes->sample->sequence_count, values);
    return values;
}

/* Shared promoters. */

typedef struct {
    double tss;
    cd_base_range body; /* empty if it is not known */
    char strand;
} gene_place;

static gene_place *read_places(const counted_genes *genes) {
    const cd_header *header = genes->tests->source->header;
    if (!cd_header_has_positions(header)) return NULL;
    gene_place *places = g_new0(gene_place, genes->sample->count), *next = places;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = genes->sample->first_block; b < genes->sample->end_block; b++) {
        double sites[CD_BLOCK_RECORDS];
        cd_source_block(genes->tests->source, b, block);
        cd_block_positions(block, header, sites);
        const double *starts =
            cd_block_numbers_or_null(block, cd_header_role(header, CD_ROLE_START));
        const double *ends = cd_block_numbers_or_null(block, cd_header_role(header, CD_ROLE_END));
        const char *const *strands =
            cd_block_texts_or_null(block, cd_header_role(header, CD_ROLE_STRAND));
        for (size_t i = 0; i < block->count; i++, next++) {
            next->tss = sites[i];
            if (starts) next->body = (cd_base_range){(int64_t)starts[i], (int64_t)ends[i]};
            if (strands) next->strand = strands[i][0];
        }
    }
    return places;
}

/* In a compact genome all genes are near, so the reach is at most a quarter of their mean gap. */
static double promoter_reach(const counted_genes *genes, const gene_place *places) {
    const cd_tested_sample *sample = genes->sample;
    const cd_sequence *sequences = genes->tests->source->sequences + sample->first_sequence;
    double bases = 0;
    for (size_t s = 0; s < sample->sequence_count; s++) {
        const gene_place *first = places + sequences[s].first - sample->first;
        bases += fabs(first[sequences[s].count - 1].tss - first->tss);
    }
    return fmin(PROMOTER_BASES, bases / (double)sample->count / 4);
}

/* `before` is the number of genes with a state that come straight before it on its chromosome. */
static bool repeats_another(const gene_place *gene, size_t before, double reach) {
    if (before && fabs(gene->tss - gene[-1].tss) <= reach) return true;
    for (const gene_place *other = gene - MIN(before, ISOFORMS_BACK); other < gene; other++)
        if (other->strand == gene->strand && cd_base_ranges_alike(other->body, gene->body))
            return true;
    return false;
}

/* Whether the model has a mean over each gene's body, which is the noisier the shorter that is. */
static bool depends_on_length(const cd_run_tests *tests) {
    const cd_header *header = tests->source->header;
    for (size_t e = 0; e < tests->model->emission_count; e++) {
        const cd_plugin_setup *setup = &tests->model->emissions[e]->setup;
        for (size_t c = 0; c < setup->responses; c++) {
            size_t column = cd_header_find(header, setup->columns[c].name);
            const char *region =
                column == CD_NONE ? NULL : header->columns[column].attributes.region;
            if (g_strcmp0(region, "body") == 0 || g_strcmp0(region, "cds") == 0) return true;
        }
    }
    return false;
}

static void classify_lengths(counted_genes *genes, const gene_place *places) {
    genes->classes = g_new0(uint8_t, genes->count + 1);
    bool matters = places && depends_on_length(genes->tests);
    for (size_t i = 0; i < genes->count; i++) {
        if (matters) {
            cd_base_range body = places[genes->records[i]].body;
            double steps = log(fmax((double)(body.end - body.start) / SHORTEST_CLASS, 1)) / log(3);
            genes->classes[i] = (uint8_t)fmin(steps, LENGTH_CLASSES - 1);
        }
        genes->class_sizes[genes->classes[i]]++;
    }
}

/* Returns how many genes repeat another. */
static size_t count_genes(counted_genes *genes) {
    const cd_tested_sample *sample = genes->sample;
    g_autofree gene_place *places = read_places(genes);
    double reach = places ? promoter_reach(genes, places) : 0;
    const cd_sequence *sequence = genes->tests->source->sequences + sample->first_sequence;
    genes->records = g_new(size_t, sample->count);
    genes->starts = g_new0(bool, sample->count + 1);
    genes->run_first = g_new(size_t, sample->end_run - sample->first_run + 1);
    genes->starts[0] = true;
    size_t repeats = 0;
    for (size_t r = sample->first_run, before = 0; r < sample->end_run; r++) {
        const cd_tested_run *run = &genes->tests->runs[r];
        bool starts = run->first == sequence->first + sequence->count;
        sequence += starts;
        genes->starts[genes->count] |= starts;
        if (starts || !run->state) before = 0;
        genes->run_first[r - sample->first_run] = genes->count;
        for (size_t i = 0; run->state && i < run->count; i++, before++) {
            size_t record = run->first + i - sample->first;
            if (places && repeats_another(places + record, before, reach))
                repeats++;
            else
                genes->records[genes->count++] = record;
        }
    }
    genes->run_first[sample->end_run - sample->first_run] = genes->count;
    genes->starts[genes->count] = true;
    classify_lengths(genes, places);
    return repeats;
}

/* Copy number. */

/* Calls of 0 or 1 have no level, and a regression takes its predictors as they are. */
static void choose_marks(counted_genes *genes) {
    const cd_model *model = genes->tests->model;
    const cd_header *header = genes->tests->source->header;
    g_autofree bool *fixed = g_new0(bool, header->column_count);
    g_autofree mark_column *found = g_new0(mark_column, header->column_count);
    for (size_t c = 0; c < header->column_count; c++) found[c].column = CD_NONE;
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_plugin_setup *setup = &model->emissions[e]->setup;
        const cd_plugin *plugin = model->emissions[e]->spec->plugin;
        for (size_t c = 0; c < setup->responses + setup->predictors; c++) {
            size_t column = cd_header_find(header, setup->columns[c].name);
            if (column == CD_NONE) continue;
            fixed[column] |=
                setup->predictors || plugin->support == CD_SUPPORT_BINARY || plugin->use_libraries;
            found[column].column = column;
            found[column].whole |= plugin->support == CD_SUPPORT_COUNT;
        }
    }
    for (size_t c = 0; c < header->column_count; c++)
        if (found[c].column != CD_NONE && !fixed[c]) g_array_append_val(genes->marks, found[c]);
}

/* Half of the positive values' fifth percentile, so that zeros lie just under the others. */
static double find_offset(const double *values, size_t count) {
    g_autofree double *positive = g_new(double, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (values[i] > 0) positive[found++] = values[i];
    qsort(positive, found, sizeof *positive, cd_order_numbers);
    return found ? positive[found / 20] / 2 : 1;
}

/* A column holds logarithms if `scale` says so, or if it has negative values, or if another has
 * and its own are small. */
static double *read_logs(const counted_genes *genes, double *one_copy) {
    size_t count = genes->count, marks = genes->marks->len;
    double *logs = g_new(double, marks *count + 1);
    bool any_negative = false;
    for (size_t m = 0; m < marks; m++) {
        g_autofree double *values =
            gather(genes, g_array_index(genes->marks, mark_column, m).column);
        for (size_t i = 0; i < count; i++) logs[m * count + i] = values[genes->records[i]];
        for (size_t i = 0; i < count; i++) any_negative |= logs[m * count + i] < 0;
    }
    for (size_t m = 0; m < marks; m++) {
        mark_column *mark = &g_array_index(genes->marks, mark_column, m);
        double *own = logs + m * count;
        const char *function =
            genes->tests->source->header->columns[mark->column].attributes.function;
        cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(own, count);
        bool logged =
            !mark->whole && ((function && !g_str_equal(function, "sqrt")) || extent.minimum < 0 ||
                             (any_negative && extent.maximum < LARGEST_LOGARITHM));
        *one_copy = fmin(*one_copy, logged && !function                ? -INFINITY
                                    : g_strcmp0(function, "log2") == 0 ? -1
                                                                       : -M_LN2);
        mark->logged = logged;
        if (!logged) {
            double offset = find_offset(own, count);
            for (size_t i = 0; i < count; i++) own[i] = log(own[i] + offset);
        }
        double mean = cd_moments_of(own, count).mean;
        for (size_t i = 0; i < count; i++) own[i] -= mean;
    }
    return logs;
}

/* An amount of 0 stays 0: more copies would not have made a peak where none was called. */
static double without_change(const mark_column *mark, double value, double change) {
    if (change == 0 || isnan(value)) return value;
    if (mark->logged) return value - change;
    double amount = value * exp(-change);
    return mark->whole ? round(amount) : amount;
}

/* Sets the changes of the genes' windows, and those that their runs have with them. False if the
 * sample shows no copy number. No run's own change passes the largest of any window. */
static bool find_changes(counted_genes *genes, double *around, double *of_runs) {
    choose_marks(genes);
    double one_copy = 0;
    g_autofree double *logs = read_logs(genes, &one_copy);
    cd_gene_levels levels = {genes->count, genes->marks->len, logs, genes->starts,
                             .one_copy = one_copy};
    if (!cd_copy_number_varies(&levels)) return false;
    levels.scatter = cd_copy_number_scatter(&levels);
    cd_copy_number_track(&levels, around);
    double largest = 0;
    for (size_t i = 0; i < genes->count; i++) largest = fmax(largest, fabs(around[i]));
    for (size_t r = 0; r < genes->sample->end_run - genes->sample->first_run; r++) {
        size_t first = genes->run_first[r], end = genes->run_first[r + 1];
        double change = cd_copy_number_of(&levels, first, end);
        for (size_t i = first; i < end; i++)
            of_runs[i] = change != 0 ? CLAMP(change, -largest, largest) : around[i];
    }
    return true;
}

/* Evidence. */

/* A state's probability, as compressed log-odds. */
static double odds_of(const cd_run_tests *tests, const double *ratios, size_t state) {
    double top = -INFINITY, sum = 0;
    for (size_t k = 0; k < tests->model->states; k++)
        if (k != state) top = fmax(top, ratios[k] + tests->log_shares[k]);
    for (size_t k = 0; k < tests->model->states && isfinite(top); k++)
        if (k != state) sum += exp(ratios[k] + tests->log_shares[k] - top);
    double odds = ratios[state] + tests->log_shares[state] - top - log(sum);
    return asinh(fmin(fmax(odds, -LARGEST_ODDS), LARGEST_ODDS) / LINEAR_ODDS);
}

/* [state][gene], once each gene's marks have lost its change. */
static double *find_odds(const counted_genes *genes, const double *changes) {
    const cd_run_tests *tests = genes->tests;
    size_t states = tests->model->states, first = 0, gene = 0;
    g_autofree double *odds = g_new(double, states * genes->count);
    g_autofree double *ratios = g_new(double, CD_BLOCK_RECORDS *states);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = genes->sample->first_block; b < genes->sample->end_block;
         b++, first += block->count) {
        cd_source_block(tests->source, b, block);
        size_t end = gene;
        while (end < genes->count && genes->records[end] < first + block->count) end++;
        for (size_t m = 0; m < genes->marks->len; m++) {
            const mark_column *mark = &g_array_index(genes->marks, mark_column, m);
            double *values = cd_block_edit_numbers(block, mark->column);
            for (size_t i = gene; i < end; i++)
                values[genes->records[i] - first] =
                    without_change(mark, values[genes->records[i] - first], changes[i]);
        }
        if (!cd_lrt_ratios(tests, block, ratios, NULL)) return NULL;
        for (; gene < end; gene++)
            for (size_t k = 0; k < states; k++)
                odds[k * genes->count + gene] =
                    odds_of(tests, ratios + (genes->records[gene] - first) * states, k);
    }
    return g_steal_pointer(&odds);
}

/* The share of a gene's noise that the next one keeps. If that is r, the squared steps between
 * genes two apart are 1 + r times those between neighbours, while drift and domains move both about
 * alike. The steps are absolute ones between normal scores, so that domains' edges weigh little. */
static double carry_over(const counted_genes *genes, const double *odds) {
    g_autofree double *scores = g_memdup2(odds, genes->count * sizeof *odds);
    cd_normal_scores(scores, genes->count);
    double near = 0, far = 0;
    for (size_t i = 2; i < genes->count; i++) {
        if (genes->starts[i] || genes->starts[i - 1]) continue;
        near += fabs(scores[i] - scores[i - 1]);
        far += fabs(scores[i] - scores[i - 2]);
    }
    return near > 0 ? CLAMP(CARRY_MARGIN * (far * far / (near * near) - 1), 0, 1) : 0;
}

static void whiten(const counted_genes *genes, double *odds, double carried, double mean) {
    for (size_t i = genes->count; i-- > 1;)
        if (!genes->starts[i]) odds[i] -= carried * (odds[i - 1] - mean);
}

/* Turns odds into the logarithm of the probability times its bonus. The bonus rises as the share of
 * `sorted` odds that are as high falls, so that a few very strong genes can make a domain. */
static void weigh(double *odds, const double *sorted, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t lower = 0;
        for (size_t end = count - 1; lower < end;) {
            size_t middle = (lower + end) / 2;
            if (sorted[middle] < odds[i])
                lower = middle + 1;
            else
                end = middle;
        }
        double probability = fmax(1 / (1 + exp(-LINEAR_ODDS * sinh(odds[i]))), LEAST_PROBABILITY);
        odds[i] = log(probability) - RANK_POWER * log((double)(count - lower) / (double)count);
    }
}

/* Turns one state's odds into evidence, and the `cautious` ones likewise. Returns the carry-over.
 */
static double find_evidence(const counted_genes *genes, double *odds, double *cautious) {
    size_t count = genes->count;
    double carried = carry_over(genes, odds), mean = cd_moments_of(odds, count).mean;
    whiten(genes, odds, carried, mean);
    whiten(genes, cautious, carried, mean);
    g_autofree double *sorted = g_memdup2(odds, count * sizeof *odds);
    qsort(sorted, count, sizeof *sorted, cd_order_numbers);
    weigh(odds, sorted, count);
    weigh(cautious, sorted, count);
    double sums[LENGTH_CLASSES] = {0};
    for (size_t i = 0; i < count; i++) sums[genes->classes[i]] += exp(odds[i]);
    for (size_t i = 0; i < count; i++) {
        double log_mean =
            log(sums[genes->classes[i]] / (double)genes->class_sizes[genes->classes[i]]);
        odds[i] = 2 * (odds[i] - log_mean);
        cautious[i] = 2 * (cautious[i] - log_mean);
    }
    return carried;
}

static void score_runs(const counted_genes *genes, const double *cautious) {
    const cd_tested_sample *sample = genes->sample;
    for (size_t r = sample->first_run; r < sample->end_run; r++) {
        size_t state = genes->tests->runs[r].state;
        if (!state) continue;
        const size_t *first = genes->run_first + r - sample->first_run;
        double plain = 0, other = 0;
        for (size_t i = first[0]; i < first[1]; i++) {
            plain += genes->evidence[(state - 1) * genes->count + i];
            other += cautious[(state - 1) * genes->count + i];
        }
        genes->tests->scores[r] = fmin(plain, other);
    }
}

static bool score_sample(counted_genes *genes) {
    const cd_source *source = genes->tests->source;
    size_t repeats = count_genes(genes), count = genes->count, states = genes->tests->model->states;
    if (count == 0) return true;
    if (count > UINT32_MAX) return cd_fail("the local test takes at most %u records", UINT32_MAX);
    g_autofree double *around = g_new0(double, count);
    g_autofree double *of_runs = g_new0(double, count);
    bool varies = find_changes(genes, around, of_runs);
    if (!(genes->evidence = find_odds(genes, around))) return false;
    g_autofree double *cautious = varies
                                      ? find_odds(genes, of_runs)
                                      : g_memdup2(genes->evidence, states * count * sizeof(double));
    if (!cautious) return false;
    double carried = 0;
    for (size_t k = 0; k < states; k++)
        carried =
            fmax(carried, find_evidence(genes, genes->evidence + k * count, cautious + k * count));
    score_runs(genes, cautious);
    const char *name = cd_names_at(source->header->samples,
                                   source->sequences[genes->sample->first_sequence].sample);
    cd_say("%s%s%zu genes repeat another's promoter or body; up to %.0f%% of a gene's odds is put "
           "down to the one before; %s",
           name, *name ? ": " : "", repeats, 100 * carried,
           varies ? "the marks' common level drifts, and was taken out" : "no drift was taken out");
    return true;
}

/* The null. */

/* Counts the peak of each climb of the running sum, which starts anew whenever it falls to 0
 * (Page's CUSUM). That happens unpredictably, so this has no branch on it. */
static void count_peaks(const counted_genes *genes, const double *evidence, const uint32_t *order,
                        const cd_observed_scores *observed, uint64_t *reached) {
    static const double kept[] = {1, 0};
    double peaks[NULLS_AT_ONCE + 1], sum = 0, peak = 0;
    for (size_t first = 0; first < genes->count; first += NULLS_AT_ONCE) {
        size_t found = 0;
        for (size_t i = first; i < MIN(first + NULLS_AT_ONCE, genes->count); i++) {
            sum += evidence[order[i]];
            peak = MAX(peak, sum);
            size_t ends = (size_t)((sum <= 0) | genes->starts[i + 1]);
            peaks[found] = peak;
            found += ends & (peak > 0);
            sum *= kept[ends];
            peak *= kept[ends];
        }
        cd_fdr_count_nulls(observed, peaks, found, reached);
    }
}

static void count_shuffle(const counted_genes *genes, cd_random *random,
                          const cd_observed_scores *observed, uint64_t *reached) {
    g_autofree uint32_t *order = g_new(uint32_t, genes->count);
    g_autofree uint32_t *by_class = g_new(uint32_t, genes->count + 1);
    uint32_t *next[LENGTH_CLASSES] = {by_class};
    for (size_t c = 1; c < LENGTH_CLASSES; c++) next[c] = next[c - 1] + genes->class_sizes[c - 1];
    for (size_t i = 0; i < genes->count; i++) *next[genes->classes[i]]++ = (uint32_t)i;
    for (size_t c = 0; c < LENGTH_CLASSES; c++) {
        next[c] -= genes->class_sizes[c];
        cd_random_shuffle(random, next[c], genes->class_sizes[c], genes->class_sizes[c]);
    }
    for (size_t i = 0; i < genes->count; i++) order[i] = *next[genes->classes[i]]++;
    for (size_t k = 0; genes->count && k < genes->tests->model->states; k++)
        count_peaks(genes, genes->evidence + k * genes->count, order, observed, reached);
}

bool cd_lrt_local_test(const cd_run_tests *tests) {
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(counted_genes));
    g_array_set_clear_func(samples, (GDestroyNotify)clear_genes);
    for (size_t s = 0; s < tests->sample_count; s++) {
        counted_genes genes = {tests, &tests->samples[s],
                               .marks = g_array_new(false, false, sizeof(mark_column))};
        g_array_append_val(samples, genes);
        if (!score_sample(&g_array_index(samples, counted_genes, s))) return false;
    }
    size_t count = tests->run_count;
    g_autofree cd_observed_scores *observed = cd_fdr_sort_scores(tests->scores, count);
    g_autofree uint64_t *reached = g_new0(uint64_t, count + 1);
#pragma omp parallel
    {
        g_autofree uint64_t *own = g_new0(uint64_t, count + 1);
#pragma omp for schedule(dynamic)
        for (size_t draw = 0; draw < tests->shuffles; draw++) {
            cd_random random = cd_random_stream(tests->seed, draw);
            for (size_t s = 0; s < samples->len; s++)
                count_shuffle(&g_array_index(samples, counted_genes, s), &random, observed, own);
            cd_progress("shuffle %zu of %zu", draw + 1, tests->shuffles);
        }
#pragma omp critical(add_reached)
        for (size_t r = 0; r <= count; r++) reached[r] += own[r];
    }
    cd_fdr_pooled(observed, reached, tests->shuffles, tests->scores, count, tests->q);
    for (size_t r = 0; r < count; r++)
        if (tests->scores[r] <= 0) tests->q[r] = 1;
    return true;
}
