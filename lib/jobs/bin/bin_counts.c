/* Reads to counts. Whole numbers add up the same in any order, so the order of the reads does not
 * matter. */
#include "base/message.h"
#include "formats/signal/alignment.h"
#include "jobs/bin/bin_table.h"

#define WAITING_MEMORY ((size_t)32 << 20)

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
    NO_BARCODE,
    UNLISTED,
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
    [NO_BARCODE] = "without a barcode",
    [UNLISTED] = "of unlisted cells",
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
    cd_bin_library *library;
    uint64_t outcomes[OUTCOMES];
    /* With --cells: */
    const cd_cell_groups *cells;
    cd_bin_dealer *dealer;
    cd_waiting_part *parts, *part; /* all, and the one that gets the current read */
    cd_source *waiting;
    bool any_listed;
} read_counter;

static bool is_second_mate(unsigned flag) {
    const unsigned second = BAM_FPAIRED | BAM_FREAD2;
    return (flag & (second | BAM_FREAD1 | BAM_FMUNMAP)) == second;
}

/* Whether the read is the one that stands for its fragment, whatever the preset counts. */
static bool is_measured(unsigned flag) {
    return !(flag & (BAM_FSECONDARY | BAM_FSUPPLEMENTARY | BAM_FQCFAIL)) && !is_second_mate(flag);
}

/* The two other tools count both mates, and flagged reads too. */
static inline read_outcome filter_read(const cd_bin_settings *settings, const cd_alignment *read) {
    unsigned flag = read->flag;
    if ((flag & BAM_FUNMAP) || read->chromosome == CD_NONE || read->start < 0) return UNMAPPED;
    if (settings->preset == CD_BIN_FRAGMENTS) {
        if (flag & BAM_FSECONDARY) return SECONDARY;
        if (flag & BAM_FSUPPLEMENTARY) return SUPPLEMENTARY;
        if (flag & BAM_FQCFAIL) return FAILED_CHECKS;
        if ((flag & BAM_FDUP) && !settings->keep_duplicates) return DUPLICATE;
        if (is_second_mate(flag)) return MATE;
    }
    return read->quality < settings->min_mapq ? LOW_QUALITY : KEPT;
}

static inline read_outcome judge_bin(const cd_bin_genome *genome, size_t chromosome, int64_t bin) {
    if (genome->regions && !cd_bin_genome_overlaps(genome, genome->regions, chromosome, bin, 1))
        return OUTSIDE;
    if (genome->blacklist && cd_bin_genome_overlaps(genome, genome->blacklist, chromosome, bin, 1))
        return BLACKLISTED;
    return KEPT;
}

static inline read_outcome count_in(read_counter *state, size_t chromosome, int64_t bin) {
    read_outcome outcome = judge_bin(state->genome, chromosome, bin);
    if (outcome != KEPT) return outcome;
    if (state->part)
        g_array_append_val(state->part->reads, ((cd_waiting_read){chromosome, bin}));
    else
        cd_bin_table_add(state->table, chromosome, bin);
    return KEPT;
}

static inline int64_t middle_of(const cd_bin_settings *settings, const cd_alignment *read) {
    bool whole = read->fragment_length > 0;
    if (read->flag & BAM_FPAIRED)
        whole &=
            settings->preset == CD_BIN_FRAGMENTS && read->fragment_length <= CD_LONGEST_FRAGMENT;
    if (whole) return read->fragment_start + read->fragment_length / 2;
    /* Strands come at random, so a branch here would be mispredicted for half of the reads. */
    int64_t forward = read->start + settings->shift, reverse = read->end - 1 - settings->shift;
    return forward + ((read->flag & BAM_FREVERSE) != 0) * (reverse - forward);
}

static inline read_outcome count_middle(read_counter *state, size_t chromosome, int64_t middle) {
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

static inline __attribute__((always_inline)) bool
count_placed(read_counter *state, const cd_alignment *read, read_outcome *outcome) {
    size_t chromosome = cd_bin_genome_place(state->genome, state->input, read->chromosome);
    *outcome = ELSEWHERE;
    if (chromosome == CD_NONE) return true;
    const cd_bin_chromosome *own = cd_bin_genome_at(state->genome, chromosome);
    int64_t length = own->length;
    *outcome = PAST_END;
    if (length > 0 && read->start >= length) return true;

    bool overlaps = state->settings->preset == CD_BIN_DEEPTOOLS;
    int64_t middle = overlaps ? read->start : middle_of(state->settings, read);
    int64_t reach = MAX(read->end, middle + 1);
    if (length == 0 && reach > own->bins * state->settings->width &&
        !cd_bin_genome_reach(state->genome, chromosome, reach))
        return false;
    *outcome = overlaps ? count_overlaps(state, chromosome, read)
                        : count_middle(state, chromosome, middle);
    if (*outcome == KEPT && is_measured(read->flag))
        cd_bin_library_add(state->library, own->hash, read);
    return true;
}

/* A flagged duplicate that is left out belongs to the library if it would otherwise count. */
static void measure_flagged(read_counter *state, const cd_alignment *read) {
    if (!is_measured(read->flag) || read->quality < state->settings->min_mapq) return;
    size_t chromosome = cd_bin_genome_place(state->genome, state->input, read->chromosome);
    if (chromosome == CD_NONE) return;
    const cd_bin_chromosome *own = cd_bin_genome_at(state->genome, chromosome);
    int64_t middle =
        CLAMP(middle_of(state->settings, read), 0, own->length ? own->length - 1 : INT64_MAX);
    if ((own->length == 0 || read->start < own->length) &&
        judge_bin(state->genome, chromosome, middle / state->settings->width) == KEPT)
        state->library->flagged++;
}

static bool count_read(void *context, const cd_alignment *read) {
    read_counter *state = context;
    read_outcome outcome = filter_read(state->settings, read);
    if (outcome == KEPT && !count_placed(state, read, &outcome)) return false;
    if (outcome == DUPLICATE) measure_flagged(state, read);
    state->outcomes[outcome]++;
    return true;
}

static bool deal_read(void *context, const cd_alignment *read) {
    read_counter *state = context;
    read_outcome fate = filter_read(state->settings, read), outcome = fate;
    const cd_bin_share *share = NULL;
    if (fate == KEPT || fate == DUPLICATE) {
        cd_barcode barcode = cd_alignment_barcode(read);
        if (barcode.length) share = cd_bin_dealer_find(state->dealer, barcode);
        if (fate == KEPT) outcome = barcode.length ? UNLISTED : NO_BARCODE;
    }
    for (; share; share = cd_bin_dealer_next(state->dealer, share->next)) {
        cd_waiting_part *part = state->part = &state->parts[share->part];
        state->library = &part->library;
        state->any_listed = true;
        if (fate == DUPLICATE)
            measure_flagged(state, read);
        else if (!count_placed(state, read, &outcome))
            return false;
        part->kept += outcome == KEPT;
        if (part->reads->len >= CD_BLOCK_RECORDS && !cd_waiting_part_put_away(part, state->waiting))
            return false;
    }
    state->outcomes[outcome]++;
    return true;
}

/* Where the file has reads that may count in a region's bins. */
static GArray *surround_regions(const read_counter *state) {
    int64_t margin =
        state->settings->width + MAX(llabs(state->settings->shift), CD_LONGEST_FRAGMENT);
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
    if (outcomes[NO_BARCODE] + outcomes[UNLISTED] > 0 && !state->any_listed)
        return cd_bin_dealer_fail(state->dealer, state->cells, name);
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
    cd_signal_sink sink = {.context = state,
                           .alignment = state->dealer ? deal_read : count_read,
                           .wanted = wanted,
                           .barcodes = state->dealer != NULL};
    if (!cd_signal_file_read(state->input->file, &sink) ||
        !cd_bin_genome_settle(state->genome, state->input) || !report(state))
        return false;
    state->input->is_read = true;
    cd_bin_input_close(state->input);
    return true;
}

/* Each file gets a counter of its own, which starts as `model`. */
static bool count_files(cd_bin_group *group, const read_counter *model) {
    for (guint i = 0; i < group->inputs->len; i++) {
        read_counter state = *model;
        state.input = group->inputs->pdata[i];
        if (!count_file(&state)) return false;
        group->library_size += state.outcomes[KEPT];
    }
    return true;
}

static bool finish_group(cd_bin_group *group, cd_bin_library *library, GPtrArray *table,
                         cd_source *held) {
    group->kind = CD_SIGNAL_READS;
    group->duplicates = cd_bin_library_duplicates(library);
    group->fragment_length = cd_bin_library_fragment_length(library);
    group->counts = cd_bin_index_new();
    return cd_bin_table_hold(table, held, group->counts);
}

static bool count_parts(cd_bin_group *whole, read_counter *model, cd_source *held) {
    g_autoptr(cd_bin_dealer) dealer = model->dealer = cd_bin_dealer_new(model->cells, whole);
    g_autoptr(cd_source) waiting = model->waiting = cd_source_new(NULL, WAITING_MEMORY);
    g_autoptr(GArray) parts = cd_waiting_parts_new(whole->parts->len);
    model->parts = (void *)parts->data;
    if (!dealer || !count_files(whole, model)) return false;
    for (guint i = 0; i < parts->len; i++) {
        cd_bin_group *group = whole->parts->pdata[i];
        cd_waiting_part_count(&model->parts[i], waiting, model->table);
        group->library_size = model->parts[i].kept;
        if (group->library_size == 0 && whole->library_size > 0)
            cd_warn("%s has no reads of %s", ((cd_bin_input *)whole->inputs->pdata[0])->path,
                    group->of.sample);
        if (!finish_group(group, &model->parts[i].library, model->table, held)) return false;
    }
    return true;
}

bool cd_bin_counts_read(cd_bin_group *group, const cd_cell_groups *cells, cd_bin_genome *genome,
                        cd_source *held) {
    g_autoptr(GPtrArray) table = cd_bin_table_new();
    g_auto(cd_bin_library) library = cd_bin_library_start(false);
    read_counter model = {genome->settings, genome, .table = table, .library = &library,
                          .cells = cells};
    if (group->parts) return count_parts(group, &model, held);
    return count_files(group, &model) && finish_group(group, &library, table, held);
}
