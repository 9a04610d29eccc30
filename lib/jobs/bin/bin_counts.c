#include "jobs/bin/bin_counts.h"

#include "base/message.h"
#include "formats/signal/alignment.h"
#include "jobs/bin/bin_tally.h"

/* Mates further apart than this are no fragment of chromatin, whatever the aligner said. The limit
 * also bounds how far from a region an index must be asked for reads. */
#define LONGEST_FRAGMENT 10000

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
    FATES
} fate;

static const char *const reasons[FATES] = {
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
    cd_bin_tally *tally;
    uint64_t fates[FATES];
} counter;

/* The two other tools count both mates, and flagged reads too. */
static fate judge_flags(const cd_bin_settings *settings, const cd_alignment *read) {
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

static fate count_in(counter *state, size_t chromosome, int64_t bin) {
    const cd_bin_genome *genome = state->genome;
    if (genome->regions && !cd_bin_genome_overlaps(genome, genome->regions, chromosome, bin, 1))
        return OUTSIDE;
    if (genome->blacklist && cd_bin_genome_overlaps(genome, genome->blacklist, chromosome, bin, 1))
        return BLACKLISTED;
    cd_bin_tally_add(state->tally, chromosome, bin);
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

static fate count_middle(counter *state, size_t chromosome, int64_t middle) {
    int64_t bins = cd_bin_genome_at(state->genome, chromosome)->bins;
    int64_t bin = middle / state->settings->width; /* toward zero, as ChromHMM has it */
    if (state->settings->preset == CD_BIN_CHROMHMM && (bin < 0 || bin >= bins)) return OFF_BINS;
    return count_in(state, chromosome, CLAMP(bin, 0, bins - 1));
}

/* Counts in the bins that [start, end) overlaps, from `*next` on. A read is kept if any bin keeps
 * it.
 */
static fate count_part(counter *state, size_t chromosome, int64_t start, int64_t end,
                       int64_t *next) {
    int64_t width = state->settings->width;
    int64_t last = MIN((end - 1) / width, cd_bin_genome_at(state->genome, chromosome)->bins - 1);
    fate best = FATES;
    for (*next = MAX(*next, start / width); *next <= last; ++*next) {
        fate outcome = count_in(state, chromosome, *next);
        best = MIN(best, outcome);
    }
    return best;
}

/* As deepTools: once in each bin that an aligned base lies in. */
static fate count_overlaps(counter *state, size_t chromosome, const cd_alignment *read) {
    int64_t next = 0, start = read->start;
    if (read->cigar_count == 0) return count_part(state, chromosome, start, read->end, &next);
    fate best = FATES;
    for (size_t i = 0; i < read->cigar_count; i++) {
        uint32_t operation = cd_alignment_operation(read, i);
        if (!cd_operation_uses_reference(operation)) continue;
        int64_t end = start + bam_cigar_oplen(operation);
        if (bam_cigar_type(bam_cigar_op(operation)) & 1 && end > start) {
            fate outcome = count_part(state, chromosome, start, end, &next);
            best = MIN(best, outcome);
        }
        start = end;
    }
    return best == FATES ? UNMAPPED : best;
}

static bool count_placed(counter *state, const cd_alignment *read, fate *outcome) {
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
    counter *state = context;
    fate outcome = judge_flags(state->settings, read);
    if (outcome == KEPT && !count_placed(state, read, &outcome)) return false;
    state->fates[outcome]++;
    return true;
}

/* Where the file has reads that may count in a region's bins. */
static GArray *surround_regions(const counter *state) {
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

static bool report(const counter *state) {
    const uint64_t *fates = state->fates;
    const char *name = state->input->file->name;
    uint64_t within = fates[KEPT] + fates[OFF_BINS] + fates[OUTSIDE] + fates[BLACKLISTED];
    if (!cd_intervals_check_assembly(name, "reads", fates[PAST_END], within)) return false;
    cd_header_report(state->genome->known, name, reasons, fates, FATES);
    if (fates[KEPT] == 0) cd_warn("%s has no reads that count", name);
    return true;
}

static bool count_file(counter *state) {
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

bool cd_bin_counts_read(cd_bin_group *group, cd_bin_genome *genome, cd_spool *spool) {
    g_autoptr(cd_bin_tally) tally = cd_bin_tally_new();
    for (guint i = 0; i < group->inputs->len; i++) {
        counter state = {genome->settings, genome, group->inputs->pdata[i], tally, {0}};
        if (!count_file(&state)) return false;
        group->library_size += state.fates[KEPT];
    }
    group->counts = cd_bin_index_new();
    return cd_bin_tally_spool(tally, spool, group->counts);
}
