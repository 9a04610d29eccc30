/* Each gene's state at its TSS, the marks around it, and each state's share of its body. Only one
 * sequence's runs are held at a time. The genes wait until the end, because the header tells how
 * many of them the bins reached, and has a column for each state that turned up. */
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/tracks/track_writer.h"
#include "jobs/domains/state_map.h"
#include "jobs/model/background.h"
#include "jobs/study/annotate.h"
#include "jobs/study/panel.h"
#include "jobs/windows/gene_records.h"
#include "stream/runs.h"

/* Bases on each side of the TSS. Its own bin has too few reads to check a state by. */
#define NEAR 1000

/* After the columns of every stream of genes come the second identifier, the state, the label, the
 * carried and the summed columns, no_data and the shares. */
typedef struct {
    const cd_header *input;
    const cd_genes *genes;
    cd_gene_outcome *outcomes; /* for each gene; it is kept if any sample reaches it */
    cd_header *header;
    size_t other_id, label; /* columns, or CD_NONE */
    size_t state, first_carried, no_data;
    GArray *carried; /* size_t: the input's columns that are read at the TSS */
    GArray *summed;  /* size_t: those that are added up near it */
    size_t states;   /* the highest that is known so far */
    cd_source *held;
    cd_block *block;
    bool failed; /* to hold some genes */

    /* Of the sequence whose records are passing: */
    size_t sample, chromosome;
    size_t first_gene, gene_count;
    size_t waiting;      /* the first gene whose TSS they have not reached */
    size_t unfinished;   /* the first whose surroundings they have not passed */
    GArray *runs;        /* cd_map_run */
    double *at_tss;      /* [gene][the state, then the carried and the summed columns] */
    const char **labels; /* [gene] */
    GStringChunk *texts;
} state_annotator;

static void clear_annotator(state_annotator *job) {
    g_free(job->outcomes);
    cd_header_free(job->header);
    g_array_unref(job->carried);
    g_array_unref(job->summed);
    cd_source_free(job->held);
    cd_block_free(job->block);
    g_array_unref(job->runs);
    g_free(job->at_tss);
    g_free(job->labels);
    g_string_chunk_free(job->texts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(state_annotator, clear_annotator)

/* What says how sure a state is: posteriors, confidence and lrt's results. */
static bool qualifies_state(const cd_header *header, size_t index) {
    const cd_column *column = &header->columns[index];
    if (column->type == CD_TEXT || column->role >= CD_ROLE_START ||
        index == cd_header_background(header))
        return false;
    return column->attributes.derived || cd_role_is_test(column->role) ||
           g_str_has_prefix(column->name, "posterior_") || g_str_equal(column->name, "confidence");
}

static const char *name_of_sum(const char *name) {
    g_autofree char *sum = g_strconcat(name, "_" CD_NEAR_TSS, NULL);
    return g_intern_string(sum);
}

/* The model's marks, their controls and the background, so that diff can check the genes' states.
 */
static void plan_sums(state_annotator *job) {
    const cd_header *input = job->input;
    g_autoptr(GArray) wanted = cd_panel_marks(input);
    if (wanted->len == 0) return;
    g_autoptr(GArray) controls = cd_controls_of_marks(input, (size_t *)wanted->data, wanted->len);
    g_array_append_vals(wanted, controls->data, controls->len);
    size_t background = cd_header_background(input);
    if (background != CD_NONE) g_array_append_val(wanted, background);
    for (guint i = 0; i < wanted->len; i++) {
        size_t index = g_array_index(wanted, size_t, i);
        const cd_column *from = &input->columns[index];
        const char *name = name_of_sum(from->name);
        if (cd_header_find(job->header, name) != CD_NONE) continue;
        g_array_append_val(job->summed, index);
        size_t column = cd_header_put_as(job->header, from, name, CD_ROLE_OTHER);
        cd_attributes *attributes = &job->header->columns[column].attributes;
        attributes->mark = g_intern_string(from->name);
        attributes->region = g_intern_string(CD_NEAR_TSS);
        if (attributes->control) attributes->control = name_of_sum(attributes->control);
    }
}

static void plan_columns(state_annotator *job) {
    const cd_header *input = job->input;
    cd_header *header = job->header;
    job->other_id = cd_gene_records_add_other_id(header, job->genes);
    job->state = cd_header_put_as(header, &input->columns[cd_header_role(input, CD_ROLE_STATE)],
                                  "state", CD_ROLE_STATE);
    size_t label = cd_header_role(input, CD_ROLE_LABEL);
    job->label = label == CD_NONE
                     ? CD_NONE
                     : cd_header_put_as(header, &input->columns[label], "label", CD_ROLE_LABEL);
    job->first_carried = header->column_count;
    for (size_t i = 0; i < input->column_count; i++) {
        const char *name = input->columns[i].name;
        if (!qualifies_state(input, i) || cd_header_find(header, name) != CD_NONE ||
            g_str_equal(name, "no_data") || g_str_has_prefix(name, "share_"))
            continue;
        cd_header_put_like(header, &input->columns[i]);
        g_array_append_val(job->carried, i);
    }
    plan_sums(job);
    job->no_data = cd_header_put(header, "no_data", CD_REAL, CD_ROLE_OTHER);
}

/* --- Reading --- */

static size_t values_per_gene(const state_annotator *job) {
    return 1 + job->carried->len + job->summed->len;
}

static void start_sequence(state_annotator *job, const cd_run *run) {
    job->sample = run->sample;
    job->chromosome = run->chromosome;
    job->first_gene = job->genes->first[run->chromosome];
    job->gene_count = job->genes->first[run->chromosome + 1] - job->first_gene;
    job->waiting = job->unfinished = 0;
    g_array_set_size(job->runs, 0);
    size_t values = job->gene_count * values_per_gene(job);
    job->at_tss = g_renew(double, job->at_tss, values + 1);
    for (size_t i = 0; i < values; i++) job->at_tss[i] = NAN;
    job->labels = g_renew(const char *, job->labels, job->gene_count + 1);
    for (size_t i = 0; i < job->gene_count; i++) job->labels[i] = "";
    cd_progress("%s", cd_names_at(job->input->chromosomes, run->chromosome));
}

/* The block's genes start at `first` among those of the sequence. */
static void put_shares(state_annotator *job, size_t first, cd_block *block) {
    double *no_data = cd_block_put_numbers(block, job->no_data), *shares[CD_MAX_STATES];
    for (size_t k = 0; k < job->states; k++)
        shares[k] = cd_block_put_numbers(block, job->no_data + 1 + k);
    for (size_t i = 0; i < block->count; i++) {
        size_t gene = job->first_gene + first + i;
        cd_base_range body = job->genes->list[gene].body;
        double bases[CD_MAX_STATES + 2], assigned = 0;
        const double *of_states = bases + CD_CLASS_UNASSIGNED + 1;
        memset(bases, 0, (job->states + 2) * sizeof *bases);
        cd_map_runs_count(job->runs, body, bases);
        for (size_t k = 0; k < job->states; k++) assigned += of_states[k];
        for (size_t k = 0; k < job->states; k++)
            shares[k][i] = assigned > 0 ? of_states[k] / assigned : NAN;
        double length = (double)(body.end - body.start);
        no_data[i] = assigned > 0 ? (length - assigned) / length : 1;
        if (assigned + bases[CD_CLASS_UNASSIGNED] > 0) job->outcomes[gene] = CD_GENES_KEPT;
    }
}

static void put_tss_values(const state_annotator *job, size_t first, cd_block *block) {
    size_t width = values_per_gene(job);
    for (size_t value = 0; value < width; value++) {
        double *numbers =
            cd_block_put_numbers(block, value == 0 ? job->state : job->first_carried + value - 1);
        for (size_t i = 0; i < block->count; i++)
            numbers[i] = job->at_tss[(first + i) * width + value];
    }
    if (job->label != CD_NONE) cd_block_put_texts(block, job->label, job->labels + first);
}

/* Holds all genes of the sequence whose records have passed. */
static bool finish_sequence(state_annotator *job) {
    cd_map_runs_close(job->runs);
    for (size_t first = 0; first < job->gene_count; first += CD_BLOCK_RECORDS) {
        cd_block *block = job->block;
        cd_block_reset(block, job->sample, job->chromosome,
                       MIN(CD_BLOCK_RECORDS, job->gene_count - first));
        cd_gene_records_put(block, job->genes->list + job->first_gene + first, NULL, job->other_id);
        put_tss_values(job, first, block);
        put_shares(job, first, block);
        if (!cd_source_append(job->held, block)) return false;
    }
    return true;
}

/* Only the records under a TSS are unpacked. */
static void read_at_tss(state_annotator *job, const cd_run *run, cd_block *block, size_t record) {
    double *values = job->at_tss + job->waiting * values_per_gene(job);
    values[0] = run->value;
    for (size_t i = 0; i < job->carried->len; i++) {
        const cd_packed *packed = cd_block_packed(block, g_array_index(job->carried, size_t, i));
        CD_SIMD_PICK(cd_packing_unpack)(packed, record, 1, values + 1 + i);
    }
    job->labels[job->waiting] = g_string_chunk_insert_const(job->texts, run->label);
}

static double tss_of(const state_annotator *job, size_t gene) {
    return (double)cd_gene_tss(&job->genes->list[job->first_gene + gene]);
}

static void add_to_sums(state_annotator *job, size_t gene, cd_block *block, size_t first,
                        size_t count) {
    double *sums = job->at_tss + gene * values_per_gene(job) + 1 + job->carried->len;
    double values[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < job->summed->len; i++) {
        const cd_packed *packed = cd_block_packed(block, g_array_index(job->summed, size_t, i));
        CD_SIMD_PICK(cd_packing_unpack)(packed, first, count, values);
        for (size_t j = 0; j < count; j++)
            if (!isnan(values[j])) sums[i] = isnan(sums[i]) ? values[j] : sums[i] + values[j];
    }
}

static void sum_near_tss(state_annotator *job, cd_block *block, const double *starts,
                         const double *ends, size_t first, size_t end) {
    while (job->unfinished < job->gene_count && tss_of(job, job->unfinished) + NEAR < starts[first])
        job->unfinished++;
    for (size_t gene = job->unfinished; gene < job->gene_count; gene++) {
        double tss = tss_of(job, gene);
        if (tss - NEAR >= ends[end - 1]) break;
        while (ends[first] <= tss - NEAR) first++;
        size_t last = first;
        while (last < end && starts[last] <= tss + NEAR) last++;
        add_to_sums(job, gene, block, first, last - first);
    }
}

/* This cannot stop the scan, so take_run() does when the genes could not be held. */
static void take_records(const cd_run *run, cd_block *block, size_t first, size_t end,
                         void *context) {
    state_annotator *job = context;
    if (run->sample != job->sample || run->chromosome != job->chromosome) {
        job->failed |= !finish_sequence(job);
        start_sequence(job, run);
    }
    const double *starts = cd_block_numbers(block, cd_header_role(job->input, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(job->input, CD_ROLE_END));
    if (run->state) sum_near_tss(job, block, starts, ends, first, end);
    for (; job->waiting < job->gene_count; job->waiting++) {
        double tss = tss_of(job, job->waiting);
        if (tss >= ends[end - 1]) break;
        while (ends[first] <= tss) first++;
        if (starts[first] <= tss) read_at_tss(job, run, block, first);
    }
}

static bool take_run(const cd_run *run, void *context) {
    state_annotator *job = context;
    job->states = MAX(job->states, run->state);
    return !job->failed && cd_map_runs_add(job->runs, 0, run, job->input);
}

/* --- Writing --- */

static void add_share_columns(const state_annotator *job) {
    for (size_t state = 1; state <= job->states; state++) {
        g_autofree char *name = g_strdup_printf("share_%zu", state);
        size_t column = cd_header_put(job->header, name, CD_REAL, CD_ROLE_SIGNAL);
        job->header->columns[column].attributes.region = g_intern_string("body");
    }
}

/* Lists the rows of a held block whose genes are kept, and returns their number. */
static size_t kept_rows(const state_annotator *job, const cd_block *held, uint32_t *rows) {
    const cd_gene_outcome *outcomes =
        job->outcomes + job->genes->first[held->chromosome] + job->held->offset;
    size_t count = 0;
    for (uint32_t i = 0; i < held->count; i++)
        if (outcomes[i] == CD_GENES_KEPT) rows[count++] = i;
    return count;
}

static void report_records(const state_annotator *job) {
    enum { WITH_STATE, WITHOUT, OUTCOMES };
    static const char *const reasons[OUTCOMES] = {"with a state at the TSS", "with none there"};
    uint64_t counts[OUTCOMES] = {0};
    uint32_t rows[CD_BLOCK_RECORDS];
    while (cd_source_next(job->held, job->block) == CD_READ_OK) {
        const double *states = cd_block_numbers(job->block, job->state);
        for (size_t i = kept_rows(job, job->block, rows); i-- > 0;)
            counts[isnan(states[rows[i]]) ? WITHOUT : WITH_STATE]++;
    }
    cd_source_rewind(job->held);
    cd_header_report(job->header, "records of genes", reasons, counts, OUTCOMES);
}

/* A state that first turned up in a later sequence has no share of this one's genes. */
static cd_block *finish_block(cd_block *held, void *context) {
    const state_annotator *job = context;
    uint32_t rows[CD_BLOCK_RECORDS];
    cd_block *block = job->block;
    cd_block_reset(block, held->sample, held->chromosome, kept_rows(job, held, rows));
    if (block->count == 0) return block;
    for (size_t i = 0; i < held->column_count; i++) cd_block_put_from(block, i, held, i, rows);
    const double *no_data = cd_block_numbers(block, job->no_data);
    for (size_t column = held->column_count; column < job->header->column_count; column++) {
        double *shares = cd_block_put_numbers(block, column);
        for (size_t i = 0; i < block->count; i++) shares[i] = no_data[i] < 1 ? 0 : NAN;
    }
    return block;
}

bool cd_annotate_states(const cd_call *call, const cd_annotate_settings *settings,
                        cd_source *source, cd_genes *genes) {
    const cd_header *input = source->header;
    g_auto(state_annotator) job = {.input = input,
                                   .genes = genes,
                                   .outcomes = g_new(cd_gene_outcome, genes->count),
                                   .header = cd_gene_records_header(input),
                                   .carried = g_array_new(false, false, sizeof(size_t)),
                                   .summed = g_array_new(false, false, sizeof(size_t)),
                                   .states = MIN(cd_states_known(input), CD_MAX_STATES),
                                   .held = cd_source_new(NULL, CD_SOURCE_MEMORY),
                                   .block = cd_block_new(),
                                   .sample = CD_NONE,
                                   .runs = g_array_new(false, false, sizeof(cd_map_run)),
                                   .texts = g_string_chunk_new(1 << 10)};
    job.held->compress = true;
    for (size_t i = 0; i < genes->count; i++) job.outcomes[i] = CD_GENES_OUTSIDE_BINS;
    plan_columns(&job);
    cd_run_scan scan = {cd_header_role(input, CD_ROLE_STATE), take_run, take_records, &job,
                        .touching = true};
    bool done = cd_runs_each(source, scan) && finish_sequence(&job);
    cd_progress_end();
    if (!done || !cd_gene_records_report(genes, job.outcomes, &settings->choice, job.header))
        return false;
    add_share_columns(&job);
    report_records(&job);
    return cd_source_map(call, job.header, job.held, finish_block, &job);
}
