/* Regions and genes, joined in both directions: each region gets its nearest and overlapping genes,
 * or each gene the region that lies on it. A segmentation goes to annotate_states.c instead. */
#include "jobs/study/annotate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/order.h"
#include "jobs/model/derived.h"
#include "jobs/windows/gene_records.h"

/* --- Finding the genes near a region --- */

/* A gene's body and promoter together. */
typedef struct {
    int64_t start, end; /* spans are sorted by the first */
    int64_t reach;      /* the greatest end so far on the chromosome */
    size_t gene;
} gene_span;

/* Both arrays are divided among the chromosomes as the genes are. */
typedef struct {
    const cd_genes *genes;
    int64_t flank;
    int64_t *sites; /* each gene's TSS */
    gene_span *spans;
    GArray *found; /* size_t: the genes that the last search gave */
} gene_index;

static void clear_index(gene_index *index) {
    g_free(index->sites);
    g_free(index->spans);
    g_array_unref(index->found);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gene_index, clear_index)

static gene_index index_genes(const cd_genes *genes, size_t chromosomes, int64_t flank) {
    gene_index index = {genes, flank, g_new(int64_t, genes->count), g_new(gene_span, genes->count),
                        g_array_new(false, false, sizeof(size_t))};
    for (size_t i = 0; i < genes->count; i++) {
        cd_base_range body = genes->list[i].body;
        int64_t tss = index.sites[i] = cd_gene_tss(&genes->list[i]);
        index.spans[i] =
            (gene_span){MIN(body.start, tss - flank), MAX(body.end, tss + flank + 1), .gene = i};
    }
    for (size_t chromosome = 0; chromosome < chromosomes; chromosome++) {
        size_t first = genes->first[chromosome], count = genes->first[chromosome + 1] - first;
        gene_span *spans = index.spans + first;
        qsort(spans, count, sizeof *spans, cd_order_integers);
        for (size_t i = 0; i < count; i++)
            spans[i].reach = MAX(spans[i].end, i ? spans[i - 1].reach : 0);
    }
    return index;
}

static int compare_indices(const void *first, const void *second) {
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return (a > b) - (a < b);
}

/* Sets `found` to the genes whose body or promoter a region meets, in order of TSS. */
static void find_genes(const gene_index *index, size_t chromosome, cd_base_range region) {
    const size_t *first = index->genes->first + chromosome;
    const gene_span *spans = index->spans + first[0];
    g_array_set_size(index->found, 0);
    for (size_t i = CD_COUNT_UP_TO(spans, first[1] - first[0], start, region.end - 1);
         i-- > 0 && spans[i].reach > region.start;)
        if (spans[i].end > region.start) g_array_append_val(index->found, spans[i].gene);
    g_array_sort(index->found, compare_indices);
}

/* The gene whose TSS is nearest to the region's middle, and so also to the region; of two that are
 * as near, the first. CD_NONE if the chromosome has none. */
static size_t nearest_gene(const gene_index *index, size_t chromosome, cd_base_range region) {
    size_t first = index->genes->first[chromosome];
    size_t count = index->genes->first[chromosome + 1] - first;
    if (count == 0) return CD_NONE;
    const int64_t *sites = index->sites + first;
    int64_t twice_middle = region.start + region.end - 1;
    size_t before = cd_count_up_to(sites, count, sizeof *sites, 0, twice_middle / 2);
    if (before == 0 || (before < count && sites[before - 1] + sites[before] < twice_middle))
        return first + before;
    return first + cd_count_up_to(sites, count, sizeof *sites, 0, sites[before - 1] - 1);
}

/* From the TSS to the region's nearest base, and negative upstream of the gene. */
static int64_t tss_distance(const cd_gene *gene, cd_base_range region) {
    int64_t tss = cd_gene_tss(gene), rightward = CLAMP(tss, region.start, region.end - 1) - tss;
    return gene->strand == '+' ? rightward : -rightward;
}

static int64_t body_overlap(const cd_gene *gene, cd_base_range region) {
    return MAX(MIN(gene->body.end, region.end) - MAX(gene->body.start, region.start), 0);
}

/* An empty region, such as an insertion, stands for the base after it. */
static cd_base_range region_between(double start, double end) {
    return (cd_base_range){(int64_t)start, (int64_t)MAX(end, start + 1)};
}

/* Where a region lies, from the closest tie with a gene to none. */
typedef enum { PROMOTER, BODY, APART, LOCATIONS } location;

/* --- A record for each region --- */

typedef struct {
    const gene_index *index;
    cd_header *header;
    size_t gene, other_id, distance, location, overlapping; /* the added columns */
    uint64_t counts[LOCATIONS];
} region_annotator;

static const char *const region_locations[LOCATIONS] = {"promoter", "body", "intergenic"};

static size_t add_region_column(cd_header *header, const char *name, cd_type type, cd_role role,
                                const char *relation) {
    cd_derived_make_way(header, name);
    size_t column = cd_header_put(header, name, type, role);
    header->columns[column].attributes.region = g_intern_string(relation);
    return column;
}

/* The names of the genes whose bodies a region meets, with commas between them. */
static void list_overlapping(const gene_index *index, size_t chromosome, cd_base_range region,
                             GString *list) {
    find_genes(index, chromosome, region);
    g_string_truncate(list, 0);
    for (size_t i = 0; i < index->found->len; i++) {
        const cd_gene *gene = &index->genes->list[g_array_index(index->found, size_t, i)];
        if (body_overlap(gene, region) == 0) continue;
        if (list->len) g_string_append_c(list, ',');
        g_string_append(list, gene->name);
    }
}

static cd_block *annotate_regions(cd_block *block, void *context) {
    region_annotator *job = context;
    const double *starts = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_START));
    const double *ends = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_END));
    double *distances = cd_block_put_numbers(block, job->distance);
    const char *names[CD_BLOCK_RECORDS], *others[CD_BLOCK_RECORDS], *lists[CD_BLOCK_RECORDS];
    uint16_t locations[CD_BLOCK_RECORDS];
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 12);
    g_autoptr(GString) list = g_string_new("");
    for (size_t i = 0; i < block->count; i++) {
        cd_base_range region = region_between(starts[i], ends[i]);
        size_t nearest = nearest_gene(job->index, block->chromosome, region);
        const cd_gene *gene = nearest == CD_NONE ? NULL : &job->index->genes->list[nearest];
        names[i] = gene ? gene->name : "";
        others[i] = gene && gene->other_id ? gene->other_id : "";
        distances[i] = gene ? (double)tss_distance(gene, region) : NAN;
        list_overlapping(job->index, block->chromosome, region, list);
        lists[i] = g_string_chunk_insert_const(texts, list->str);
        bool on_promoter = fabs(distances[i]) <= (double)job->index->flank;
        locations[i] = on_promoter ? PROMOTER : list->len ? BODY : APART;
        job->counts[locations[i]]++;
    }
    cd_block_put_texts(block, job->gene, names);
    if (job->other_id != CD_NONE) cd_block_put_texts(block, job->other_id, others);
    cd_block_put_levels(block, job->location, region_locations, LOCATIONS, locations);
    cd_block_put_texts(block, job->overlapping, lists);
    return block;
}

static bool write_regions(const cd_call *call, cd_source *source, const gene_index *index) {
    cd_header *header = source->header;
    const char *other_title = cd_genes_other_title(index->genes);
    region_annotator job = {index, header, .other_id = CD_NONE};
    job.gene = add_region_column(header, "gene", CD_TEXT, CD_ROLE_ID, CD_NEAREST_GENE);
    if (other_title)
        job.other_id =
            add_region_column(header, other_title, CD_TEXT, CD_ROLE_OTHER, CD_NEAREST_GENE);
    job.distance =
        add_region_column(header, "distance", CD_INTEGER, CD_ROLE_OTHER, CD_NEAREST_GENE);
    job.location = add_region_column(header, "location", CD_TEXT, CD_ROLE_OTHER, CD_OVERLAP);
    job.overlapping =
        add_region_column(header, "overlapping_genes", CD_TEXT, CD_ROLE_OTHER, CD_OVERLAP);
    if (!cd_source_map(call, header, source, annotate_regions, &job)) return false;
    cd_say("regions: %" PRIu64 " on a promoter, %" PRIu64 " elsewhere in a gene, %" PRIu64
           " intergenic",
           job.counts[PROMOTER], job.counts[BODY], job.counts[APART]);
    return true;
}

/* --- A record for each gene, with the region that lies on it --- */

/* What one gene has in one sample. */
typedef struct {
    location location; /* of its best region */
    size_t record;     /* that region; or CD_NONE */
    int64_t distance, overlap;
    size_t regions;
} gene_hit;

typedef struct {
    const gene_index *index;
    cd_source *source; /* held */
    cd_header *header;
    size_t other_id, first_carried, distance, location, regions; /* columns */
    GArray *carried;                                             /* size_t: the source's columns */
    cd_names *names; /* of the genes, if the records are genes too and go by name; otherwise NULL */
    gene_hit *hits;  /* for each gene, in the sample at hand */
} gene_annotator;

static void clear_gene_annotator(gene_annotator *job) {
    cd_header_free(job->header);
    g_array_unref(job->carried);
    cd_names_free(job->names);
    g_free(job->hits);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(gene_annotator, clear_gene_annotator)

static bool holds_genes(const cd_header *header) {
    size_t id = cd_header_role(header, CD_ROLE_ID);
    return cd_header_has(header, CD_ROLE_TSS) && id != CD_NONE &&
           header->columns[id].type == CD_TEXT &&
           cd_genes_column(header, CD_NEAREST_GENE) == CD_NONE;
}

static void carry_column(gene_annotator *job, size_t index) {
    const cd_column *column = &job->source->header->columns[index];
    bool places = column->role >= CD_ROLE_START && column->role <= CD_ROLE_ID;
    bool repeats = cd_header_find(job->header, column->name) != CD_NONE;
    if (job->names && (places || repeats)) return;
    g_autoptr(GString) name = g_string_new(column->name);
    while (cd_header_find(job->header, name->str) != CD_NONE) g_string_prepend(name, "region_");
    cd_header_put_as(job->header, column, name->str, places ? CD_ROLE_OTHER : column->role);
    g_array_append_val(job->carried, index);
}

/* From an earlier annotate's first column on, all is about a region's nearest gene, which need not
 * be the gene that the region lies on. */
static void plan_gene_columns(gene_annotator *job) {
    const cd_header *input = job->source->header;
    cd_header *header = job->header;
    job->other_id = cd_gene_records_add_other_id(header, job->index->genes);
    job->regions = cd_header_put(header, "regions", CD_INTEGER, CD_ROLE_OTHER);
    header->columns[job->regions].attributes.region = g_intern_string(CD_REGIONS_ON_GENE);
    job->location = cd_header_put(header, "location", CD_TEXT, CD_ROLE_OTHER);
    job->distance = cd_header_put(header, "distance", CD_INTEGER, CD_ROLE_OTHER);
    job->first_carried = header->column_count;
    size_t end = MIN(cd_genes_column(input, CD_NEAREST_GENE), input->column_count);
    for (size_t i = 0; i < input->column_count; i++)
        if (i < end || input->columns[i].role >= CD_ROLE_STATE) carry_column(job, i);
    if (end < input->column_count)
        cd_say("left out the columns from '%s' on, which are about the regions' nearest genes",
               input->columns[end].name);
}

/* A region on the promoter wins, the nearer to the TSS the better. After that, the one that covers
 * more of the body does, and then the first. */
static bool is_better(const gene_hit *offer, const gene_hit *best) {
    if (offer->location != best->location) return offer->location < best->location;
    if (offer->location == PROMOTER && llabs(offer->distance) != llabs(best->distance))
        return llabs(offer->distance) < llabs(best->distance);
    return offer->overlap > best->overlap;
}

static void offer_region(const gene_annotator *job, size_t index, size_t record,
                         cd_base_range region) {
    const cd_gene *gene = &job->index->genes->list[index];
    gene_hit *best = &job->hits[index];
    gene_hit offer = {BODY, record, tss_distance(gene, region), body_overlap(gene, region),
                      ++best->regions};
    if (llabs(offer.distance) <= job->index->flank) offer.location = PROMOTER;
    if (is_better(&offer, best)) *best = offer;
}

/* Finds the hits of a sample, whose sequences are `count` from `first` on. Returns how many of its
 * regions lie on some gene. */
static size_t find_hits(const gene_annotator *job, size_t first, size_t count) {
    cd_source *source = job->source;
    const cd_header *input = source->header;
    const double *starts = cd_source_numbers(source, cd_header_role(input, CD_ROLE_START));
    const double *ends = cd_source_numbers(source, cd_header_role(input, CD_ROLE_END));
    const char *const *ids =
        job->names ? cd_source_texts(source, cd_header_role(input, CD_ROLE_ID)) : NULL;
    GArray *found = job->index->found;
    size_t used = 0;
    for (size_t i = 0; i < job->index->genes->count; i++)
        job->hits[i] = (gene_hit){APART, .record = CD_NONE};
    for (size_t s = first; s < first + count; s++) {
        const cd_sequence *sequence = &source->sequences[s];
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++) {
            cd_base_range region = region_between(starts[i], ends[i]);
            if (ids) {
                size_t gene = cd_names_find(job->names, ids[i]);
                g_array_append_vals(g_array_set_size(found, 0), &gene, gene != CD_NONE);
            } else {
                find_genes(job->index, sequence->chromosome, region);
            }
            for (size_t k = 0; k < found->len; k++)
                offer_region(job, g_array_index(found, size_t, k), i, region);
            used += found->len > 0;
        }
    }
    return used;
}

/* A gene with no region has not changed, and belongs to the background of any test. */
static void put_carried(const gene_annotator *job, size_t carried, const gene_hit *hits,
                        cd_block *block) {
    size_t from = g_array_index(job->carried, size_t, carried), to = job->first_carried + carried;
    const cd_column *column = &job->source->header->columns[from];
    if (column->type == CD_TEXT) {
        const char *const *all = cd_source_texts(job->source, from), *texts[CD_BLOCK_RECORDS];
        const char *none = g_str_equal(column->name, "change") ? "unchanged" : "";
        for (size_t i = 0; i < block->count; i++)
            texts[i] = hits[i].record == CD_NONE ? none : all[hits[i].record];
        cd_block_put_texts(block, to, texts);
        return;
    }
    const double *all = cd_source_numbers(job->source, from);
    double *numbers = cd_block_put_numbers(block, to);
    for (size_t i = 0; i < block->count; i++)
        numbers[i] = hits[i].record == CD_NONE ? NAN : all[hits[i].record];
}

static void put_genes(const gene_annotator *job, size_t first, cd_block *block) {
    static const char *const names[LOCATIONS] = {"promoter", "body", "none"};
    const gene_hit *hits = job->hits + first;
    cd_gene_records_put(block, job->index->genes->list + first, NULL, job->other_id);
    double *regions = cd_block_put_numbers(block, job->regions);
    double *distances = cd_block_put_numbers(block, job->distance);
    uint16_t locations[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < block->count; i++) {
        regions[i] = (double)hits[i].regions;
        distances[i] = hits[i].record == CD_NONE ? NAN : (double)hits[i].distance;
        locations[i] = (uint16_t)hits[i].location;
    }
    cd_block_put_levels(block, job->location, names, LOCATIONS, locations);
    for (size_t i = 0; i < job->carried->len; i++) put_carried(job, i, hits, block);
}

static bool write_sample(const gene_annotator *job, size_t sample, cd_writer *writer) {
    const cd_genes *genes = job->index->genes;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t first = 0; first < genes->count; first += block->count) {
        size_t chromosome = genes->list[first].chromosome;
        cd_block_reset(block, sample, chromosome,
                       MIN(CD_BLOCK_RECORDS, genes->first[chromosome + 1] - first));
        put_genes(job, first, block);
        if (!cd_writer_put(writer, block)) return false;
    }
    return true;
}

static bool report_regions(const gene_annotator *job) {
    const cd_source *source = job->source;
    uint64_t used = 0;
    for (size_t first = 0, count; first < source->sequence_count; first += count) {
        count = cd_source_sample_span(source, first);
        used += find_hits(job, first, count);
    }
    if (job->names && used == 0 && source->count > 0)
        return cd_fail("the records are genes, but %s has none of their names; see --id",
                       job->index->genes->source);
    cd_header_report(job->header, "regions", (const char *[]){"on a gene", "on none, and dropped"},
                     (uint64_t[]){used, source->count - used}, 2);
    return true;
}

static bool write_genes(const cd_call *call, cd_source *source, const gene_index *index) {
    if (!cd_source_hold(source, CD_SOURCE_MEMORY)) return false;
    const cd_genes *genes = index->genes;
    g_auto(gene_annotator) job = {index,
                                  source,
                                  cd_gene_records_header(source->header),
                                  .carried = g_array_new(false, false, sizeof(size_t)),
                                  .names = holds_genes(source->header) ? cd_names_new() : NULL,
                                  .hits = g_new(gene_hit, genes->count)};
    for (size_t i = 0; job.names && i < genes->count; i++)
        cd_names_add(job.names, genes->list[i].name);
    plan_gene_columns(&job);
    g_autoptr(cd_writer) writer = report_regions(&job) ? cd_writer_open(call, job.header) : NULL;
    if (!writer) return false;

    /* Samples with no region get their genes too. */
    size_t samples = cd_names_count(job.header->samples);
    g_autofree size_t *ends = g_new0(size_t, samples), *counts = g_new0(size_t, samples);
    for (size_t s = 0; s < source->sequence_count; s++) {
        ends[source->sequences[s].sample] = s + 1;
        counts[source->sequences[s].sample]++;
    }
    for (size_t sample = 0; sample < samples; sample++) {
        find_hits(&job, ends[sample] - counts[sample], counts[sample]);
        if (!write_sample(&job, sample, writer)) return false;
    }
    return cd_writer_finish(writer);
}

/* --- Choosing what to write --- */

/* Whether some segments have been picked out since they were made. */
static bool were_picked(const cd_header *header) {
    for (size_t step = header->history->len; step-- > 0;) {
        const char *command = g_array_index(header->history, cd_history_step, step).command;
        if (cd_history_step_ran(header, step, "segment"))
            return strstr(command, " --significant") != NULL;
        if (strstr(command, " --where ") || strstr(command, " --unmatched drop")) return true;
    }
    return false;
}

/* States along the genome, as opposed to those of genes or of chosen regions. */
static bool is_segmentation(const cd_header *header) {
    if (!cd_header_has(header, CD_ROLE_STATE)) return false;
    if (header->kind == CD_KIND_BINS) return true;
    if (header->kind == CD_KIND_SEGMENTS) return header->bin_width && !were_picked(header);
    return !cd_header_has(header, CD_ROLE_TSS) && !cd_header_has(header, CD_ROLE_STRAND) &&
           !cd_header_has(header, CD_ROLE_ID) && !were_picked(header);
}

bool cd_annotate(const cd_call *call, const cd_annotate_settings *settings) {
    if (!settings->genes) return cd_fail_usage("give the genes, with --genes FILE");
    if (cd_path_is_standard(call->input) && cd_path_is_standard(settings->genes))
        return cd_fail_usage("the genes and the stream cannot both be standard input");
    /* The annotation is read first, while the filter before this one is still at work. */
    g_autoptr(cd_genes) genes = cd_genes_read(settings->genes, &settings->choice);
    g_autoptr(cd_source) source = genes ? cd_source_open(call->input) : NULL;
    if (!source) return false;
    cd_header *header = source->header;
    if (cd_header_require_role(header, CD_ROLE_START) == CD_NONE || !cd_genes_match(genes, header))
        return false;

    if (settings->per != CD_PER_REGION && is_segmentation(header))
        return cd_annotate_states(call, settings, source, genes);
    bool needs_states = settings->per != CD_PER_REGION && header->kind == CD_KIND_BINS;
    if (needs_states && cd_header_find(header, "change") != CD_NONE)
        return cd_fail("these are all bins, changed or not; run chromdom diff without --records");
    if (needs_states)
        return cd_fail("the bins have no states; run chromdom decode first, or chromdom tss-window "
                       "for each gene's signal");
    if (!cd_gene_records_report(genes, NULL, &settings->choice, header)) return false;
    g_auto(gene_index) index =
        index_genes(genes, cd_names_count(header->chromosomes), settings->flank);
    bool per_gene =
        settings->per == CD_PER_AUTO ? holds_genes(header) : settings->per == CD_PER_GENE;
    return (per_gene ? write_genes : write_regions)(call, source, &index);
}
