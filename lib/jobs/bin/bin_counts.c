/* Reads to counts. Whole numbers add up the same in any order, so the order of the reads does not
 * matter. */
#include <string.h>

#include "base/message.h"
#include "formats/signal/alignment.h"
#include "jobs/bin/bin_stages.h"

/* Mates further apart than this are no fragment of chromatin, whatever the aligner said. The limit
 * also bounds how far from a region an index must be asked for reads. */
#define LONGEST_FRAGMENT 10000

#define CHUNK_BINS ((size_t)CD_BLOCK_RECORDS)
#define BASE 255 /* of a count's low digit, which is then never the stream's missing byte */

/* Counts of up to CHUNK_BINS neighbouring bins, in little more than a byte each. A bin's count is
 * its low digit, and BASE more for each time that it is listed among the carries. */
typedef struct {
    uint8_t *low;
    size_t size;
    GArray *carries; /* uint16_t; NULL until there is one */
} count_chunk;

static void clear_chunk(void *data) {
    g_free(((count_chunk *)data)->low);
    g_clear_pointer(&((count_chunk *)data)->carries, g_array_unref);
}

/* The table has a GArray of chunks for each chromosome. */
static count_chunk *chunk_at(GPtrArray *table, size_t chromosome, size_t number) {
    while (chromosome >= table->len) {
        GArray *chunks = g_array_new(false, true, sizeof(count_chunk));
        g_array_set_clear_func(chunks, clear_chunk);
        g_ptr_array_add(table, chunks);
    }
    GArray *chunks = table->pdata[chromosome];
    if (number >= chunks->len) g_array_set_size(chunks, (guint)number + 1);
    return &g_array_index(chunks, count_chunk, number);
}

static void add_count(GPtrArray *table, size_t chromosome, int64_t bin) {
    uint16_t offset = (size_t)bin % CHUNK_BINS;
    count_chunk *counts = chunk_at(table, chromosome, (size_t)bin / CHUNK_BINS);
    if (offset >= counts->size) {
        /* A draft genome has many contigs of a few bins, so a first chunk grows only as needed. */
        size_t size = MIN(2 * (size_t)bin + 16, CHUNK_BINS);
        counts->low = g_realloc(counts->low, size);
        memset(counts->low + counts->size, 0, size - counts->size);
        counts->size = size;
    }
    if (++counts->low[offset] < BASE) return;
    counts->low[offset] = 0;
    if (!counts->carries) counts->carries = g_array_new(false, false, sizeof offset);
    g_array_append_val(counts->carries, offset);
}

static void fill_block(cd_block *block, const count_chunk *counts) {
    cd_block_reset(block, 0, 0, counts->size);
    cd_block_borrow(block, 0, &(cd_packed){CD_PACK_UINT8, counts->size, counts->size, counts->low});
    for (guint i = 0; counts->carries && i < counts->carries->len; i++)
        cd_block_edit_numbers(block, 0)[g_array_index(counts->carries, uint16_t, i)] += BASE;
}

/* Moves the counts to `held`, and puts their sections, by bin, in `index`. A section starts at a
 * multiple of CD_BLOCK_RECORDS, and may run on past its chromosome with zeros. */
static bool hold_counts(GPtrArray *table, cd_source *held, cd_bin_index *index) {
    g_autoptr(cd_block) block = cd_block_new();
    for (guint chromosome = 0; chromosome < table->len; chromosome++) {
        GArray *chunks = table->pdata[chromosome];
        for (size_t number = 0; number < chunks->len; number++) {
            const count_chunk *counts = &g_array_index(chunks, count_chunk, number);
            if (counts->size == 0) continue;
            int64_t first = (int64_t)(number * CHUNK_BINS);
            fill_block(block, counts);
            if (!cd_bin_index_hold(index, chromosome, first, first + (int64_t)counts->size, block,
                                   held))
                return false;
        }
        g_array_set_size(chunks, 0);
    }
    return true;
}

/* Whether a read counts, or why it does not. */
typedef enum {
    KEPT,
    MATE,
    UNMAPPED,
    SECONDARY,
    SUPPLEMENTARY,
    FAILED_CHECKS,
    DUPLICATE,
    LOW_QUALITY,
    ELSEWHERE,
    PAST_END,
    OFF_BINS,
    OUTSIDE,
    BLACKLISTED,
    OUTCOMES
} read_outcome;

static const char *const reasons[OUTCOMES] = {
    [KEPT] = "kept",
    [MATE] = "second mates",
    [UNMAPPED] = "unmapped",
    [SECONDARY] = "secondary",
    [SUPPLEMENTARY] = "supplementary",
    [FAILED_CHECKS] = "failed quality checks",
    [DUPLICATE] = "duplicates",
    [LOW_QUALITY] = "below --min-mapq",
    [ELSEWHERE] = "on other chromosomes",
    [PAST_END] = "past a chromosome's end",
    [OFF_BINS] = "beyond the whole bins",
    [OUTSIDE] = "outside the regions",
    [BLACKLISTED] = "blacklisted",
};

typedef struct {
    const cd_bin_settings *settings;
    cd_bin_genome *genome;
    cd_bin_input *input;
    GPtrArray *table;
    uint64_t outcomes[OUTCOMES];
} read_counter;

/* The two other tools count both mates, and flagged reads too. */
static read_outcome filter_read(const cd_bin_settings *settings, const cd_alignment *read) {
    unsigned flag = read->flag;
    if ((flag & BAM_FUNMAP) || read->chromosome == CD_NONE || read->start < 0) return UNMAPPED;
    if (settings->preset == CD_BIN_FRAGMENTS) {
        if (flag & BAM_FSECONDARY) return SECONDARY;
        if (flag & BAM_FSUPPLEMENTARY) return SUPPLEMENTARY;
        if (flag & BAM_FQCFAIL) return FAILED_CHECKS;
        if ((flag & BAM_FDUP) && !settings->keep_duplicates) return DUPLICATE;
        const unsigned second = BAM_FPAIRED | BAM_FREAD2;
        if ((flag & (second | BAM_FREAD1 | BAM_FMUNMAP)) == second) return MATE;
    }
    return read->quality < settings->min_mapq ? LOW_QUALITY : KEPT;
}

static read_outcome count_in(read_counter *state, size_t chromosome, int64_t bin) {
    const cd_bin_genome *genome = state->genome;
    if (genome->regions && !cd_bin_genome_overlaps(genome, genome->regions, chromosome, bin, 1))
        return OUTSIDE;
    if (genome->blacklist && cd_bin_genome_overlaps(genome, genome->blacklist, chromosome, bin, 1))
        return BLACKLISTED;
    add_count(state->table, chromosome, bin);
    return KEPT;
}

static int64_t middle_of(const cd_bin_settings *settings, const cd_alignment *read) {
    bool whole = read->fragment_length > 0;
    if (read->flag & BAM_FPAIRED)
        whole &= settings->preset == CD_BIN_FRAGMENTS && read->fragment_length <= LONGEST_FRAGMENT;
    if (whole) return read->fragment_start + read->fragment_length / 2;
    return read->flag & BAM_FREVERSE ? read->end - 1 - settings->shift
                                     : read->start + settings->shift;
}

static read_outcome count_middle(read_counter *state, size_t chromosome, int64_t middle) {
    int64_t bins = cd_bin_genome_at(state->genome, chromosome)->bins;
    int64_t bin = middle / state->settings->width; /* toward zero, as ChromHMM has it */
    if (state->settings->preset == CD_BIN_CHROMHMM && (bin < 0 || bin >= bins)) return OFF_BINS;
    return count_in(state, chromosome, CLAMP(bin, 0, bins - 1));
}

/* Counts in the bins that [start, end) overlaps, from `*next` on. A read is kept if any bin keeps
 * it. */
static read_outcome count_part(read_counter *state, size_t chromosome, int64_t start, int64_t end,
                               int64_t *next) {
    int64_t width = state->settings->width;
    int64_t last = MIN((end - 1) / width, cd_bin_genome_at(state->genome, chromosome)->bins - 1);
    read_outcome best = OUTCOMES;
    for (*next = MAX(*next, start / width); *next <= last; ++*next) {
        read_outcome outcome = count_in(state, chromosome, *next);
        best = MIN(best, outcome);
    }
    return best;
}

/* As deepTools: once in each bin that an aligned base lies in. */
static read_outcome count_overlaps(read_counter *state, size_t chromosome,
                                   const cd_alignment *read) {
    int64_t next = 0, start = read->start;
    if (read->cigar_count == 0) return count_part(state, chromosome, start, read->end, &next);
    read_outcome best = OUTCOMES;
    for (size_t i = 0; i < read->cigar_count; i++) {
        uint32_t operation = cd_alignment_operation(read, i);
        if (!cd_operation_uses_reference(operation)) continue;
        int64_t end = start + bam_cigar_oplen(operation);
        if (bam_cigar_type(bam_cigar_op(operation)) & 1 && end > start) {
            read_outcome outcome = count_part(state, chromosome, start, end, &next);
            best = MIN(best, outcome);
        }
        start = end;
    }
    return best == OUTCOMES ? UNMAPPED : best;
}

static bool count_placed(read_counter *state, const cd_alignment *read, read_outcome *outcome) {
    size_t chromosome = cd_bin_genome_place(state->genome, state->input, read->chromosome);
    *outcome = ELSEWHERE;
    if (chromosome == CD_NONE) return true;
    int64_t length = cd_bin_genome_at(state->genome, chromosome)->length;
    *outcome = PAST_END;
    if (length > 0 && read->start >= length) return true;

    bool overlaps = state->settings->preset == CD_BIN_DEEPTOOLS;
    int64_t middle = overlaps ? read->start : middle_of(state->settings, read);
    if (length == 0 && !cd_bin_genome_reach(state->genome, chromosome, MAX(read->end, middle + 1)))
        return false;
    *outcome = overlaps ? count_overlaps(state, chromosome, read)
                        : count_middle(state, chromosome, middle);
    return true;
}

static bool count_read(void *context, const cd_alignment *read) {
    read_counter *state = context;
    read_outcome outcome = filter_read(state->settings, read);
    if (outcome == KEPT && !count_placed(state, read, &outcome)) return false;
    state->outcomes[outcome]++;
    return true;
}

/* Where the file has reads that may count in a region's bins. */
static GArray *surround_regions(const read_counter *state) {
    int64_t margin = state->settings->width + MAX(llabs(state->settings->shift), LONGEST_FRAGMENT);
    GArray *wanted = g_array_new(false, false, sizeof(cd_wanted));
    for (size_t own = 0; own < state->input->places->len; own++) {
        size_t count = 0, place = g_array_index(state->input->places, size_t, own);
        const cd_interval *regions = cd_intervals_on(state->genome->regions, place, &count);
        for (size_t i = 0; i < count; i++) {
            cd_wanted around = {own, MAX(regions[i].start - margin, 0), regions[i].end + margin};
            g_array_append_val(wanted, around);
        }
    }
    return wanted;
}

static bool report(const read_counter *state) {
    const uint64_t *outcomes = state->outcomes;
    const char *name = state->input->file->name;
    uint64_t within =
        outcomes[KEPT] + outcomes[OFF_BINS] + outcomes[OUTSIDE] + outcomes[BLACKLISTED];
    if (!cd_intervals_check_assembly(name, "reads", outcomes[PAST_END], within)) return false;
    cd_header_report(state->genome->known, name, reasons, outcomes, OUTCOMES);
    if (outcomes[KEPT] == 0) cd_warn("%s has no reads that count", name);
    return true;
}

static bool count_file(read_counter *state) {
    if (!cd_bin_input_open(state->input)) return false;
    g_autoptr(GArray) wanted = state->genome->regions ? surround_regions(state) : NULL;
    cd_signal_sink sink = {.context = state, .alignment = count_read, .wanted = wanted};
    if (!cd_signal_file_read(state->input->file, &sink) ||
        !cd_bin_genome_settle(state->genome, state->input) || !report(state))
        return false;
    state->input->is_read = true;
    cd_bin_input_close(state->input);
    return true;
}

bool cd_bin_counts_read(cd_bin_group *group, cd_bin_genome *genome, cd_source *held) {
    g_autoptr(GPtrArray) table = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < group->inputs->len; i++) {
        read_counter state = {genome->settings, genome, group->inputs->pdata[i], table, {0}};
        if (!count_file(&state)) return false;
        group->library_size += state.outcomes[KEPT];
    }
    group->counts = cd_bin_index_new();
    return hold_counts(table, held, group->counts);
}
