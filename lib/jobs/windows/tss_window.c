#include "jobs/windows/tss_window.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/genome/intervals.h"
#include "jobs/windows/window_sums.h"
#include "stream/spool.h"
#include "stream/writer.h"

typedef enum { KEPT, MASKED, UNREACHED, FATES } fate;

/* The genes wait in a spool, because the header tells how many the bins reached. */
typedef struct {
    const cd_window_plan *plan;
    const cd_genes *genes;
    fate *fates; /* for each gene */
    cd_spool *spool;
    cd_block *output;
    size_t other_id; /* a column; or CD_NONE */
} gatherer;

static bool check_settings(const cd_call *call, const cd_tss_window_settings *settings) {
    if (!settings->genes) return cd_fail_usage("give the genes, with --genes FILE");
    if (settings->step > 0 && 2 * settings->flank % settings->step != 0)
        return cd_fail_usage("--step %" PRId64 " does not divide the %" PRId64
                             " bases of both flanks",
                             settings->step, 2 * settings->flank);
    int piped = (!call->input || strcmp(call->input, "-") == 0) +
                (strcmp(settings->genes, "-") == 0) + (g_strcmp0(settings->mask, "-") == 0);
    return piped < 2 || cd_fail_usage("only one of bins, genes and mask can be standard input");
}

static bool check_bins(const cd_header *bins) {
    if (cd_header_role(bins, CD_ROLE_START) == CD_NONE ||
        cd_header_role(bins, CD_ROLE_TSS) != CD_NONE)
        return cd_fail("the stream holds no bins; give the output of chromdom bin");
    return bins->kind != CD_KIND_SEGMENTS ||
           cd_fail("the stream holds segments, not bins; give the output of chromdom bin");
}

static bool is_masked(const gatherer *job, const cd_gene *gene, const cd_intervals *mask,
                      double most) {
    int64_t length = g_array_index(job->plan->header->lengths, int64_t, gene->chromosome);
    for (cd_region region = 0; region < CD_REGIONS; region++) {
        cd_base_range span = cd_window_plan_span(job->plan, gene, region);
        int64_t start = MAX(span.start, 0), end = length > 0 ? MIN(span.end, length) : span.end;
        int64_t masked = cd_intervals_overlap(mask, gene->chromosome, start, end);
        if (masked > 0 && (double)masked / (double)(end - start) > most) return true;
    }
    return false;
}

static bool apply_mask(gatherer *job, const cd_tss_window_settings *settings) {
    g_autoptr(cd_intervals) mask = NULL;
    if (settings->mask && !(mask = cd_intervals_read_for(settings->mask, job->plan->header)))
        return false;
    for (size_t i = 0; i < job->genes->count; i++) {
        bool masked = mask && is_masked(job, &job->genes->list[i], mask, settings->max_masked);
        job->fates[i] = masked ? MASKED : UNREACHED;
    }
    return true;
}

static void fill_block(const gatherer *job, const cd_window_sums *sums, const cd_gene *genes,
                       const size_t *rows) {
    cd_block *block = job->output;
    const char *texts[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < block->count; i++) texts[i] = genes[rows[i]].name;
    cd_block_put_texts(block, CD_GENE_NAME, texts);
    for (size_t i = 0; i < block->count; i++) texts[i] = genes[rows[i]].strand == '+' ? "+" : "-";
    cd_block_put_texts(block, CD_GENE_STRAND, texts);
    if (job->other_id != CD_NONE) {
        for (size_t i = 0; i < block->count; i++) texts[i] = genes[rows[i]].other_id ?: "";
        cd_block_put_texts(block, job->other_id, texts);
    }

    double *starts = cd_block_put_numbers(block, CD_GENE_START);
    double *ends = cd_block_put_numbers(block, CD_GENE_END);
    double *sites = cd_block_put_numbers(block, CD_GENE_TSS);
    for (size_t i = 0; i < block->count; i++) {
        starts[i] = (double)genes[rows[i]].body.start;
        ends[i] = (double)genes[rows[i]].body.end;
        sites[i] = (double)cd_gene_tss(&genes[rows[i]]);
    }
    for (size_t window = 0; window < job->plan->window_count; window++) {
        double *means = cd_block_put_numbers(block, CD_GENE_COLUMNS + window);
        for (size_t i = 0; i < block->count; i++)
            means[i] = cd_window_sums_mean(sums, rows[i], window);
    }
}

static bool spool_genes(gatherer *job, const cd_window_sums *sums, size_t sample,
                        size_t chromosome) {
    size_t first = job->genes->first[chromosome], count = job->genes->first[chromosome + 1] - first;
    g_autofree size_t *rows = g_new(size_t, count);
    size_t kept = 0;
    for (size_t gene = 0; gene < count; gene++) {
        if (job->fates[first + gene] == MASKED || !cd_window_sums_reached(sums, gene)) continue;
        job->fates[first + gene] = KEPT;
        rows[kept++] = gene;
    }
    for (size_t row = 0; row < kept; row += CD_BLOCK_RECORDS) {
        cd_block_reset(job->output, sample, chromosome, MIN(CD_BLOCK_RECORDS, kept - row));
        fill_block(job, sums, job->genes->list + first, rows + row);
        if (!cd_spool_put(job->spool, job->output)) return false;
    }
    return true;
}

/* Starts with a sequence's first block, and leaves the next sequence's in its place. */
static cd_read gather_sequence(gatherer *job, cd_reader *reader, cd_block *block) {
    size_t sample = block->sample, chromosome = block->chromosome;
    const size_t *first = &job->genes->first[chromosome];
    const cd_header *bins = cd_reader_header(reader);
    cd_progress("%s", cd_names_at(bins->chromosomes, chromosome));
    cd_window_sums *sums =
        cd_window_sums_new(job->plan, bins, job->genes->list + first[0], first[1] - first[0]);
    cd_read status = CD_READ_OK;
    while (status == CD_READ_OK && block->sample == sample && block->chromosome == chromosome)
        status = cd_window_sums_add(sums, block) ? cd_reader_next(reader, block) : CD_READ_FAILED;
    if (status != CD_READ_FAILED && !spool_genes(job, sums, sample, chromosome))
        status = CD_READ_FAILED;
    cd_window_sums_free(sums);
    return status;
}

static bool gather(gatherer *job, cd_reader *reader) {
    g_autoptr(cd_block) block = cd_block_new();
    cd_read status = cd_reader_next(reader, block);
    while (status == CD_READ_OK) status = gather_sequence(job, reader, block);
    cd_progress_end();
    return status == CD_READ_END;
}

/* Isoforms under names of their own look like a run of alike genes, and so like a domain. */
static void note_isoforms(const gatherer *job, const cd_gene_choice *choice, uint64_t kept) {
    enum { ONE_IN = 20 };
    const cd_gene *genes = job->genes->list;
    size_t shared = 0;
    for (size_t i = 1; i < job->genes->count; i++)
        shared += job->fates[i] == KEPT && genes[i].chromosome == genes[i - 1].chromosome &&
                  cd_gene_tss(&genes[i]) == cd_gene_tss(&genes[i - 1]);
    if (shared * ONE_IN > kept && !choice->id && !choice->merge)
        cd_say("%zu names repeat another's TSS, as transcripts do; --merge joins them into genes",
               shared);
}

static bool report(const gatherer *job, const cd_gene_choice *choice) {
    const char *reasons[FATES + CD_GENES_REASONS] = {"genes kept", "masked", "outside the bins"};
    uint64_t counts[FATES + CD_GENES_REASONS] = {0};
    for (size_t i = 0; i < job->genes->count; i++) counts[job->fates[i]]++;
    memcpy(reasons + FATES, cd_genes_reasons, sizeof cd_genes_reasons);
    memcpy(counts + FATES, job->genes->dropped, sizeof job->genes->dropped);
    const char *source = job->genes->file->source;
    if (counts[KEPT] == 0)
        return cd_fail("no gene of %s is left: %" PRIu64 " lie outside the bins, and %" PRIu64
                       " are masked",
                       source, counts[UNREACHED], counts[MASKED]);
    cd_header_report(job->plan->header, source, reasons, counts, G_N_ELEMENTS(counts));
    note_isoforms(job, choice, counts[KEPT]);
    return true;
}

static bool write_genes(const gatherer *job, const cd_call *call) {
    g_autoptr(cd_writer) writer = cd_writer_open(call, job->plan->header);
    if (!writer) return false;
    for (size_t i = 0; i < cd_spool_count(job->spool); i++)
        if (!cd_spool_get(job->spool, i, job->output) || !cd_writer_put(writer, job->output))
            return false;
    return cd_writer_finish(writer);
}

/* It stands last, so that the windows' places do not depend on the annotation. */
static size_t add_other_id(cd_header *header, const cd_genes *genes) {
    const char *title = cd_genes_other_title(genes);
    if (!title || cd_header_find(header, title) != CD_NONE ||
        header->column_count == CD_MAX_COLUMNS)
        return CD_NONE;
    return cd_header_put(header, title, CD_TEXT, CD_ROLE_OTHER);
}

bool cd_tss_window(const cd_call *call, const cd_tss_window_settings *settings) {
    if (!check_settings(call, settings)) return false;
    /* The annotation is read first, while the filter before this one is still counting. */
    g_autoptr(cd_genes) genes = cd_genes_read(settings->genes, &settings->choice);
    if (!genes) return false;
    g_autoptr(cd_reader) reader = cd_reader_open(call->input);
    if (!reader || !check_bins(cd_reader_header(reader))) return false;
    g_autoptr(cd_window_plan) plan = cd_window_plan_new(cd_reader_header(reader), settings);
    if (!plan || !cd_genes_match(genes, plan->header)) return false;
    if (plan->profiles[CD_REGION_CDS]->len > 0 && !genes->has_coding)
        return cd_fail(
            "%s marks no coding regions; use =body, or give GTF, GFF3, BED12 or genePred",
            genes->file->source);

    g_autofree fate *fates = g_new(fate, genes->count);
    g_autoptr(cd_spool) spool = cd_spool_new(CD_SPOOL_MEMORY);
    g_autoptr(cd_block) output = cd_block_new();
    gatherer job = {plan, genes, fates, spool, output, add_other_id(plan->header, genes)};
    return apply_mask(&job, settings) && gather(&job, reader) && report(&job, &settings->choice) &&
           write_genes(&job, call);
}
