/* A window's value is the mean of the bins that it meets, each weighted by the bases that they
 * share. Bins are added as they pass, and none is held. */
#include "jobs/windows/tss_window.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/order.h"
#include "formats/genome/intervals.h"
#include "formats/tables/amounts.h"
#include "jobs/windows/gene_records.h"
#include "stream/source.h"

#define STATE_ADVICE "chromdom annotate --genes FILE gives each gene its states"

typedef enum { REGION_TSS, REGION_TES, REGION_BODY, REGION_CDS, REGIONS } gene_region;

/* One column of the bins over one region. Its windows stand together, from 5' to 3'. */
typedef struct {
    size_t column; /* of the bins */
    size_t first;  /* among all windows */
} window_profile;

typedef struct {
    double total, bases;
} weighted_sum;

/* One region of one gene. */
typedef struct {
    cd_base_range span; /* first, since spans are sorted by its start */
    size_t gene;        /* among those of its chromosome */
    gene_region region;
} gene_span;

typedef struct {
    const cd_tss_window_settings *settings;
    const cd_header *bins;
    cd_genes *genes;
    cd_gene_outcome *outcomes; /* for each gene */
    GArray *profiles[REGIONS]; /* window_profile */
    size_t window_count;
    cd_header *header; /* of the output */
    size_t other_id;   /* a column; or CD_NONE */
    cd_source *held;   /* the genes wait, because the header tells how many the bins reached */

    /* Of the sequence whose bins are passing: */
    size_t sample, chromosome;
    size_t first_gene, gene_count;
    weighted_sum *sums; /* by gene, then by window */
    bool *reached;      /* for each gene, by any bin */
    /* The spans are in order of start. Those before `open` have ended, and those from `waiting`
     * on have not begun. */
    GArray *spans;
    size_t open, waiting;
    double end; /* of the last bin */
} window_job;

static void clear_job(window_job *job) {
    g_free(job->outcomes);
    for (size_t region = 0; region < REGIONS; region++) g_array_unref(job->profiles[region]);
    cd_header_free(job->header);
    cd_source_free(job->held);
    g_free(job->sums);
    g_free(job->reached);
    g_array_unref(job->spans);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(window_job, clear_job)

static const char *const region_names[REGIONS] = {"tss", "tes", "body", "cds"};

/* For each column of the bins, the regions that it is averaged over, one bit each. */
typedef unsigned region_set;

/* The number of windows in a region. */
static size_t steps_of(const window_job *job, gene_region region) {
    int64_t step = job->settings->step;
    return step > 0 && region <= REGION_TES ? (size_t)(2 * job->settings->flank / step) : 1;
}

/* The region's bases, which may pass the chromosome's ends. Empty when no column uses the region,
 * and for the coding region of a gene that has none. */
static cd_base_range region_range(const window_job *job, const cd_gene *gene, gene_region region) {
    if (job->profiles[region]->len == 0) return (cd_base_range){0};
    if (region == REGION_BODY) return gene->body;
    if (region == REGION_CDS) return gene->coding;
    /* The anchor lies between two bases, so that the strands mirror each other. */
    bool left = (gene->strand == '+') == (region == REGION_TSS);
    int64_t anchor = left ? gene->body.start : gene->body.end;
    return (cd_base_range){anchor - job->settings->flank, anchor + job->settings->flank};
}

static bool assign_region(const cd_header *bins, const char *assignment, region_set *sets) {
    const char *equals = strrchr(assignment, '=');
    size_t region = 0;
    while (equals && region < REGIONS && g_ascii_strcasecmp(equals + 1, region_names[region]))
        region++;
    if (!equals || region == REGIONS)
        return cd_fail_usage("--region takes COLS=body, cds, tes or tss, not '%s'", assignment);
    g_autofree char *list = g_strndup(assignment, (size_t)(equals - assignment));
    g_autofree cd_columns *columns = cd_amounts_choose(bins, list, STATE_ADVICE);
    if (!columns) return false;
    for (size_t i = 0; i < columns->count; i++) sets[columns->index[i]] |= 1U << region;
    return true;
}

static size_t control_of(const cd_header *bins, size_t column) {
    const char *name = bins->columns[column].attributes.control;
    size_t control = name ? cd_header_find(bins, name) : CD_NONE;
    return control != CD_NONE && bins->columns[control].type != CD_TEXT ? control : CD_NONE;
}

static region_set *choose_regions(const cd_header *bins, const cd_tss_window_settings *settings) {
    g_autofree region_set *sets = g_new0(region_set, bins->column_count);
    for (size_t i = 0; settings->regions && i < settings->regions->len; i++)
        if (!assign_region(bins, settings->regions->pdata[i], sets)) return NULL;
    g_autofree cd_columns *chosen = cd_amounts_choose(bins, settings->columns, STATE_ADVICE);
    if (!chosen) return NULL;
    for (size_t i = 0; i < chosen->count; i++)
        if (sets[chosen->index[i]] == 0) sets[chosen->index[i]] = 1U << REGION_TSS;

    /* A control is wanted wherever its signals are. */
    for (size_t column = 0; column < bins->column_count; column++)
        if (control_of(bins, column) != CD_NONE) sets[control_of(bins, column)] |= sets[column];
    return g_steal_pointer(&sets);
}

/* Bases from the anchor to the window's 5' edge. */
static int64_t edge_of(const window_job *job, gene_region region, size_t step) {
    int64_t flank = job->settings->flank;
    return 2 * flank / (int64_t)steps_of(job, region) * (int64_t)step - flank;
}

static char *window_name(const window_job *job, const char *mark, region_set regions,
                         gene_region region, size_t step) {
    GString *name = g_string_new(mark);
    if (region != REGION_TSS && regions != 1U << region)
        g_string_append_printf(name, "_%s", region_names[region]);
    if (steps_of(job, region) > 1)
        g_string_append_printf(name, "_%" PRId64, edge_of(job, region, step));
    return g_string_free(name, false);
}

static bool add_window(window_job *job, const region_set *sets, size_t column, gene_region region,
                       size_t step) {
    const cd_column *mark = &job->bins->columns[column];
    g_autofree char *name = window_name(job, mark->name, sets[column], region, step);
    if (cd_header_find(job->header, name) != CD_NONE)
        return cd_fail("two columns would be named %s; rename one, or leave it out with -c", name);
    if (job->header->column_count == CD_MAX_COLUMNS)
        return cd_fail_usage("the windows pass the limit of %d columns; raise --step",
                             CD_MAX_COLUMNS);

    cd_role role = mark->role == CD_ROLE_CONTROL ? CD_ROLE_CONTROL : CD_ROLE_SIGNAL;
    size_t index = cd_header_put_as(job->header, mark, name, role);
    job->header->columns[index].type = CD_REAL;
    cd_attributes *attributes = &job->header->columns[index].attributes;
    attributes->mark = g_intern_string(mark->name);
    attributes->region = g_intern_string(region_names[region]);
    if (region == REGION_TSS || region == REGION_TES) {
        int64_t twice = edge_of(job, region, step) + edge_of(job, region, step + 1);
        attributes->offset = trunc((double)twice / 2);
    }
    size_t control = control_of(job->bins, column);
    if (control != CD_NONE) {
        g_autofree char *control_name =
            window_name(job, job->bins->columns[control].name, sets[control], region, step);
        attributes->control = g_intern_string(control_name);
    }
    job->window_count++;
    return true;
}

static bool plan_windows(window_job *job) {
    g_autofree region_set *sets = choose_regions(job->bins, job->settings);
    if (!sets) return false;
    for (size_t column = 0; column < job->bins->column_count; column++) {
        for (gene_region region = 0; region < REGIONS; region++) {
            if (!(sets[column] & 1U << region)) continue;
            window_profile profile = {column, job->window_count};
            g_array_append_val(job->profiles[region], profile);
            for (size_t step = 0; step < steps_of(job, region); step++)
                if (!add_window(job, sets, column, region, step)) return false;
        }
    }
    return true;
}

static void start_sequence(window_job *job, const cd_block *block) {
    job->sample = block->sample;
    job->chromosome = block->chromosome;
    job->first_gene = job->genes->first[block->chromosome];
    job->gene_count = job->genes->first[block->chromosome + 1] - job->first_gene;
    g_free(job->sums);
    g_free(job->reached);
    job->sums = g_new0(weighted_sum, job->gene_count * job->window_count);
    job->reached = g_new0(bool, job->gene_count);
    job->open = job->waiting = 0;
    job->end = 0;
    g_array_set_size(job->spans, 0);
    const cd_gene *genes = job->genes->list + job->first_gene;
    for (size_t gene = 0; gene < job->gene_count; gene++) {
        for (gene_region region = 0; region < REGIONS; region++) {
            gene_span own = {region_range(job, &genes[gene], region), gene, region};
            if (!cd_base_range_is_empty(own.span)) g_array_append_val(job->spans, own);
        }
    }
    g_array_sort(job->spans, cd_order_integers);
    cd_progress("%s", cd_names_at(job->bins->chromosomes, block->chromosome));
}

/* The bins of a block that meet one span. */
typedef struct {
    const double *starts, *ends, *values;
    size_t count;
} covered_bins;

/* The number of ascending values that are at most `limit`. */
static size_t count_up_to(const double *values, size_t count, double limit) {
    size_t first = 0;
    for (size_t stride = CD_BLOCK_RECORDS; stride > 0; stride /= 2)
        if (first + stride <= count && values[first + stride - 1] <= limit) first += stride;
    return first;
}

static void add_profile(const covered_bins *bins, cd_base_range span, size_t steps, bool reversed,
                        weighted_sum *windows) {
    int64_t width = (span.end - span.start) / (int64_t)steps;
    size_t first = 0;
    for (size_t step = 0; step < steps; step++) {
        double left = (double)(span.start + (int64_t)step * width), right = left + (double)width;
        while (first < bins->count && bins->ends[first] <= left) first++;
        weighted_sum *window = &windows[reversed ? steps - 1 - step : step], sum = *window;
        for (size_t i = first; i < bins->count && bins->starts[i] < right; i++) {
            double bases = MIN(bins->ends[i], right) - MAX(bins->starts[i], left);
            if (isnan(bins->values[i]) || bases == 0) continue;
            sum.total += bases * bins->values[i];
            sum.bases += bases;
        }
        *window = sum;
    }
}

/* Only the bins under the span are unpacked, which for promoters is a few in a hundred. */
static void add_span(window_job *job, const gene_span *own, cd_block *block, const double *starts,
                     const double *ends) {
    size_t first = count_up_to(ends, block->count, (double)own->span.start);
    size_t end = count_up_to(starts, block->count, (double)own->span.end - 1);
    if (first >= end) return;
    job->reached[own->gene] = true;

    double values[CD_BLOCK_RECORDS];
    covered_bins bins = {starts + first, ends + first, values, end - first};
    const GArray *profiles = job->profiles[own->region];
    for (size_t i = 0; i < profiles->len; i++) {
        window_profile profile = g_array_index(profiles, window_profile, i);
        const cd_packed *packed = cd_block_packed(block, profile.column);
        CD_SIMD_PICK(cd_packing_unpack)(packed, first, bins.count, values);
        add_profile(&bins, own->span, steps_of(job, own->region),
                    job->genes->list[job->first_gene + own->gene].strand == '-',
                    job->sums + own->gene * job->window_count + profile.first);
    }
}

static bool check_apart(window_job *job, const cd_block *block, const double *starts,
                        const double *ends) {
    for (size_t i = 0; i < block->count; job->end = ends[i++])
        if (starts[i] < job->end)
            return cd_fail("records overlap at %s:%.0f, so they are no bins; run chromdom bin",
                           cd_names_at(job->bins->chromosomes, block->chromosome), starts[i]);
    return true;
}

static bool is_masked(const window_job *job, const cd_gene *gene, const cd_intervals *mask) {
    int64_t length = g_array_index(job->header->lengths, int64_t, gene->chromosome);
    for (gene_region region = 0; region < REGIONS; region++) {
        cd_base_range span = region_range(job, gene, region);
        int64_t start = MAX(span.start, 0), end = length > 0 ? MIN(span.end, length) : span.end;
        int64_t masked = cd_intervals_overlap(mask, gene->chromosome, start, end);
        if (masked > 0 && (double)masked / (double)(end - start) > job->settings->max_masked)
            return true;
    }
    return false;
}

static bool apply_mask(window_job *job) {
    const char *path = job->settings->mask;
    g_autoptr(cd_intervals) mask = path ? cd_intervals_read_for(path, job->header) : NULL;
    if (path && !mask) return false;
    job->outcomes = g_new(cd_gene_outcome, job->genes->count);
    for (size_t i = 0; i < job->genes->count; i++) {
        bool masked = mask && is_masked(job, &job->genes->list[i], mask);
        job->outcomes[i] = masked ? CD_GENES_MASKED : CD_GENES_OUTSIDE_BINS;
    }
    return true;
}

static void fill_block(const window_job *job, const size_t *rows, cd_block *block) {
    cd_gene_records_put(block, job->genes->list + job->first_gene, rows, job->other_id);
    for (size_t window = 0; window < job->window_count; window++) {
        double *means = cd_block_put_numbers(block, CD_GENE_COLUMNS + window);
        for (size_t i = 0; i < block->count; i++) {
            weighted_sum sum = job->sums[rows[i] * job->window_count + window];
            means[i] = sum.bases > 0 ? sum.total / sum.bases : NAN;
        }
    }
}

/* Holds the genes of the sequence whose bins have all passed. */
static bool finish_sequence(window_job *job) {
    cd_gene_outcome *outcomes = job->outcomes + job->first_gene;
    g_autofree size_t *rows = g_new(size_t, job->gene_count);
    size_t kept = 0;
    for (size_t gene = 0; gene < job->gene_count; gene++) {
        if (outcomes[gene] == CD_GENES_MASKED || !job->reached[gene]) continue;
        outcomes[gene] = CD_GENES_KEPT;
        rows[kept++] = gene;
    }
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t row = 0; row < kept; row += CD_BLOCK_RECORDS) {
        cd_block_reset(block, job->sample, job->chromosome, MIN(CD_BLOCK_RECORDS, kept - row));
        fill_block(job, rows + row, block);
        if (!cd_source_append(job->held, block)) return false;
    }
    return true;
}

static bool add_bins(cd_block *block, void *context) {
    window_job *job = context;
    if (block->sample != job->sample || block->chromosome != job->chromosome) {
        if (!finish_sequence(job)) return false;
        start_sequence(job, block);
    }
    if (job->open == job->spans->len) return true;
    const double *starts = cd_block_numbers(block, cd_header_role(job->bins, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(job->bins, CD_ROLE_END));
    if (job->bins->kind == CD_KIND_ROWS && !check_apart(job, block, starts, ends)) return false;

    gene_span *spans = (gene_span *)job->spans->data;
    int64_t end = (int64_t)ends[block->count - 1];
    while (job->waiting < job->spans->len && spans[job->waiting].span.start < end) job->waiting++;
    for (size_t i = job->open; i < job->waiting; i++) {
        add_span(job, &spans[i], block, starts, ends);
        if (spans[i].span.end <= end) spans[i] = spans[job->open++];
    }
    return true;
}

static bool check_settings(const cd_call *call, const cd_tss_window_settings *settings) {
    if (!settings->genes) return cd_fail_usage("give the genes, with --genes FILE");
    if (settings->no_merge && settings->choice.merge)
        return cd_fail_usage("give --merge or --no-merge, not both");
    if (settings->step > 0 && 2 * settings->flank % settings->step != 0)
        return cd_fail_usage("--step %" PRId64 " does not divide the %" PRId64
                             " bases of both flanks",
                             settings->step, 2 * settings->flank);
    int piped = cd_path_is_standard(call->input) + cd_path_is_standard(settings->genes) +
                (g_strcmp0(settings->mask, "-") == 0);
    return piped < 2 || cd_fail_usage("only one of bins, genes and mask can be standard input");
}

static bool check_bins(const cd_header *bins) {
    if (!cd_header_has(bins, CD_ROLE_START) || cd_header_has(bins, CD_ROLE_TSS))
        return cd_fail("the stream holds no bins; give the output of chromdom bin");
    return bins->kind != CD_KIND_SEGMENTS ||
           cd_fail("the stream holds segments, not bins; give the output of chromdom bin");
}

bool cd_tss_window(const cd_call *call, const cd_tss_window_settings *settings) {
    if (!check_settings(call, settings)) return false;
    /* The annotation is read first, while the filter before this one is still counting. */
    cd_gene_choice choice = settings->choice;
    choice.merge_isoforms = !choice.id && !settings->no_merge;
    g_autoptr(cd_genes) genes = cd_genes_read(settings->genes, &choice);
    if (!genes) return false;
    g_autoptr(cd_source) bins = cd_source_open(call->input);
    if (!bins || !check_bins(bins->header)) return false;

    g_auto(window_job) job = {.settings = settings,
                              .bins = bins->header,
                              .genes = genes,
                              .header = cd_gene_records_header(bins->header),
                              .held = cd_source_new(NULL, CD_SOURCE_MEMORY),
                              .sample = CD_NONE,
                              .spans = g_array_new(false, false, sizeof(gene_span))};
    job.held->compress = true;
    cd_header_set_model(job.header, NULL); /* it describes bins */
    for (size_t region = 0; region < REGIONS; region++)
        job.profiles[region] = g_array_new(false, false, sizeof(window_profile));
    if (!plan_windows(&job) || !cd_genes_match(genes, job.header)) return false;
    if (job.profiles[REGION_CDS]->len > 0 && !genes->has_coding)
        return cd_fail(
            "%s marks no coding regions; use =body, or give GTF, GFF3, BED12 or genePred",
            genes->source);
    /* It stands last, so that the windows' places do not depend on the annotation. */
    job.other_id = cd_gene_records_add_other_id(job.header, genes);
    bool done = apply_mask(&job) && cd_source_each(bins, add_bins, &job) && finish_sequence(&job);
    cd_progress_end();
    return done && cd_gene_records_report(genes, job.outcomes, &settings->choice, job.header) &&
           cd_source_map(call, job.header, job.held, NULL, NULL);
}
