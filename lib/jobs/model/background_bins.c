/* From a sample's coarse background to that of each bin: gaps, towers, holes and the control's
 * finer detail. Each piece is worked on by itself. Lengths are in bases, and reads are effective
 * ones. */
#include "base/pipeline.h"
#include "jobs/model/background_stages.h"

#define FINE_PRIOR_READS 30

#define GAP_LENGTH 5000
#define GAP_READS 25
#define HOLE_FOLD 0.25
#define HOLE_EVIDENCE 7
#define TOWER_FOLD 10
#define TOWER_EVIDENCE 20
#define TOWER_LIKENESS 4 /* each mark's fold is within this factor of the control's */
#define MARKS_PER_DISSENT 5
#define NOTABLE 1.5

/* Effective reads in each bin, and those expected at its background as far as that is known. */
typedef struct {
    float *reads, *expected;
} series;

/* The bins of a piece. */
typedef struct {
    cd_sample_piece part;
    size_t capacity;
    double *values; /* working space, and in the end the column */
    float *background, *ratios;
    uint8_t *kinds;
    series all, control, stand_in;
} piece_bins;

static void *new_bins(void *context G_GNUC_UNUSED) { return g_new0(piece_bins, 1); }

static void free_bins(void *slot) {
    g_free(((piece_bins *)slot)->values);
    g_free(slot);
}

static bool next_piece(void *context, void *slot, bool *ended) {
    cd_measurer *self = context;
    piece_bins *bins = slot;
    if ((*ended = self->next_piece == self->pieces->len)) return true;
    bins->part = g_array_index(self->pieces, cd_sample_piece, self->next_piece++);
    float **arrays[] = {&bins->background,     &bins->ratios,           &bins->all.reads,
                        &bins->all.expected,   &bins->control.reads,    &bins->control.expected,
                        &bins->stand_in.reads, &bins->stand_in.expected};
    size_t count = bins->part.count,
           size = sizeof(double) + G_N_ELEMENTS(arrays) * sizeof(float) + 1;
    if (count > bins->capacity) {
        g_free(bins->values);
        bins->values = g_malloc_n(bins->capacity = count, size);
    }
    float *next = (float *)(bins->values + count);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++, next += count) *arrays[i] = next;
    bins->kinds = (uint8_t *)next;
    return true;
}

static void add_library(const cd_measurer *self, size_t library, piece_bins *bins, series to) {
    if (!(self->own[library].level > 0)) return;
    double *counts = bins->values, weight = 1 / self->own[library].noise;
    double level = self->own[library].level * weight;
    cd_measurer_read(self, library, &bins->part, counts);
#pragma omp simd
    for (size_t i = 0; i < bins->part.count; i++) {
        to.reads[i] += (float)(counts[i] >= 0 ? counts[i] * weight : 0);
        to.expected[i] += (float)(counts[i] >= 0 ? level : 0);
    }
}

static void scale_bins(piece_bins *bins, size_t first, size_t end, float factor) {
    for (size_t i = first; i < end; i++) {
        bins->background[i] *= factor;
        bins->all.expected[i] *= factor;
        bins->control.expected[i] *= factor;
    }
}

static void set_aside(piece_bins *bins, size_t first, size_t end, uint8_t kind) {
    scale_bins(bins, first, end, 0);
    for (size_t i = first; i < end; i++) {
        bins->all.reads[i] = bins->control.reads[i] = 0;
        if (bins->kinds[i] == CD_BIN_USED) bins->kinds[i] = kind;
    }
}

static void load_bins(const cd_measurer *self, piece_bins *bins) {
    size_t count = bins->part.count;
    memset(bins->all.reads, 0, 6 * count * sizeof(float)); /* all three series */
    for (size_t l = 0; l < self->libraries - bins->part.lacks_control; l++)
        add_library(self, l, bins, l < self->marks ? bins->all : bins->control);
    for (size_t i = 0; i < count; i++) {
        bins->kinds[i] = bins->all.expected[i] > 0 ? CD_BIN_USED : CD_BIN_MISSING;
        bins->background[i] = 1;
        bins->all.reads[i] += bins->control.reads[i];
        bins->all.expected[i] += bins->control.expected[i];
    }
    for (size_t i = 0, t = bins->part.first_tile; i < count; i += self->tile_length, t++)
        if (!isnan(self->coarse[t]))
            scale_bins(bins, i, MIN(i + self->tile_length, count), self->coarse[t]);
}

/* A gap is a long stretch with no read in any library, where many were expected. */
static void find_gaps(const cd_measurer *self, piece_bins *bins) {
    size_t shortest = cd_measurer_bins(self, GAP_LENGTH), count = bins->part.count;
    for (size_t first = 0, i = 0; i <= count; i++) {
        if (i < count && bins->all.reads[i] == 0) continue;
        double expected = 0;
        for (size_t j = first; i - first >= shortest && j < i; j++)
            expected += bins->all.expected[j];
        if (expected >= GAP_READS) set_aside(bins, first, i, CD_BIN_GAP);
        first = i + 1;
    }
}

/* A stretch in which the control, or what stands in for it, has far too many reads. */
typedef struct {
    cd_excursion pile;
    size_t higher, lower; /* marks whose fold is far above the pile's, or far below */
    size_t flat;          /* marks that are not clearly raised */
} tower;

static void compare_mark(const cd_measurer *self, size_t mark, const piece_bins *bins,
                         tower *found) {
    double reads = 0, expected = 0, prior = TILE_PRIOR_READS * self->own[mark].noise;
    for (size_t i = found->pile.first; i < found->pile.end; i++) {
        if (isnan(bins->values[i]) || bins->kinds[i] != CD_BIN_USED) continue;
        reads += bins->values[i];
        expected += self->own[mark].level * bins->background[i];
    }
    double ratio =
        cd_shrunken_ratio(reads, expected * found->pile.reads / found->pile.expected, prior);
    found->flat += cd_shrunken_ratio(reads, expected, prior) < TOWER_FOLD / 2.0;
    found->higher += ratio > TOWER_LIKENESS;
    found->lower += ratio < 1.0 / TOWER_LIKENESS;
}

static GArray *find_piles(const cd_measurer *self, piece_bins *bins, series judged) {
    GArray *towers = g_array_new(false, false, sizeof(tower));
    for (tower found = {0}; cd_excursion_next(judged.reads, judged.expected, bins->part.count,
                                              TOWER_FOLD, TOWER_EVIDENCE, &found.pile);)
        g_array_append_val(towers, found);
    for (size_t m = 0; towers->len && m < self->marks; m++) {
        cd_measurer_read(self, m, &bins->part, bins->values);
        for (guint t = 0; self->own[m].level > 0 && t < towers->len; t++)
            compare_mark(self, m, bins, &g_array_index(towers, tower, t));
    }
    return towers;
}

/* Among many marks one may have failed. */
static bool is_shared(const cd_measurer *self, size_t dissenting) {
    return dissenting * MARKS_PER_DISSENT <= self->present;
}

/* A tower is a pile of reads that the control and all marks have alike. Open chromatin can pile up
 * in a control too, but then some marks are absent from it, or far higher. */
static void find_towers_of_control(const cd_measurer *self, piece_bins *bins) {
    g_autoptr(GArray) towers = find_piles(self, bins, bins->control);
    for (guint t = 0; t < towers->len; t++) {
        const tower *found = &g_array_index(towers, tower, t);
        size_t first = found->pile.first, end = found->pile.end;
        double fold = found->pile.reads / found->pile.expected;
        if (!is_shared(self, found->lower)) /* so that it does not raise the background around it */
            memcpy(bins->control.reads + first, bins->control.expected + first,
                   (end - first) * sizeof(float));
        else if (found->higher || fold < TOWER_FOLD)
            scale_bins(bins, first, end, (float)fold);
        else
            set_aside(bins, first, end, CD_BIN_TOWER);
    }
}

/* A mark with reads from the first group, or else from the second; CD_NONE if there is none. */
static size_t mark_among(const cd_measurer *self, cd_mark_group first, cd_mark_group second) {
    size_t chosen = CD_NONE;
    for (size_t m = 0; m < self->marks; m++)
        if (self->own[m].level > 0 &&
            (self->groups[m] == first || (self->groups[m] == second && chosen == CD_NONE)))
            chosen = m;
    return chosen;
}

/* A control may be lacking or shallow. But no chromatin has a repressive mark, an active one and a
 * third alike, so the lower fold of the first two stands in for it. */
static void find_towers_of_marks(const cd_measurer *self, piece_bins *bins) {
    size_t repressive = mark_among(self, CD_MARK_HETEROCHROMATIN, CD_MARK_POLYCOMB);
    size_t active = mark_among(self, CD_MARK_PROMOTER, CD_MARK_ACETYL);
    if (repressive == CD_NONE || active == CD_NONE || self->present < FEWEST_MARKS) return;
    series lower = bins->stand_in;
    add_library(self, repressive, bins, lower);
    cd_measurer_read(self, active, &bins->part, bins->values);
    double per_read = 1 / self->own[active].level;
#pragma omp simd
    for (size_t i = 0; i < bins->part.count; i++) {
        float other = (float)(bins->values[i] * per_read) * lower.expected[i];
        float least = other < lower.reads[i] ? other : lower.reads[i];
        lower.reads[i] = bins->background[i] > 0 ? least : 0;
        lower.expected[i] *= bins->background[i];
    }
    g_autoptr(GArray) towers = find_piles(self, bins, lower);
    for (guint t = 0; t < towers->len; t++) {
        const tower *found = &g_array_index(towers, tower, t);
        if (!found->higher && is_shared(self, MAX(found->lower, found->flat)) &&
            found->pile.reads >= TOWER_FOLD * found->pile.expected)
            set_aside(bins, found->pile.first, found->pile.end, CD_BIN_TOWER);
    }
}

/* Marks only add reads, so where all libraries together have far too few, reads map badly. */
static void find_holes(const cd_measurer *self, piece_bins *bins) {
    series judged = self->summary->has_unlike_marks ? bins->all : bins->control;
    for (cd_excursion hole = {0}; cd_excursion_next(judged.reads, judged.expected, bins->part.count,
                                                    HOLE_FOLD, HOLE_EVIDENCE, &hole);)
        scale_bins(bins, hole.first, hole.end,
                   (float)cd_shrunken_ratio(hole.reads, hole.expected, 1));
}

static void follow_control(const cd_measurer *self, piece_bins *bins) {
    cd_moving_ratio(bins->control.reads, bins->control.expected, bins->part.count,
                    cd_measurer_bins(self, TILE_LENGTH) / 2, FINE_PRIOR_READS, bins->ratios);
    for (size_t i = 0; i < bins->part.count; i++) bins->background[i] *= bins->ratios[i];
}

static bool find_background(void *context, void *slot) {
    const cd_measurer *self = context;
    piece_bins *bins = slot;
    load_bins(self, bins);
    if (bins->part.organelle) set_aside(bins, 0, bins->part.count, CD_BIN_ORGANELLE);
    if (self->local) {
        find_gaps(self, bins);
        if (self->summary->has_control) find_towers_of_control(self, bins);
        find_towers_of_marks(self, bins);
        find_holes(self, bins);
        if (self->summary->has_control) follow_control(self, bins);
    }
    for (size_t i = 0; i < bins->part.count; i++) {
        float percent = CLAMP(bins->background[i] * 100 + 0.5F, 1, 1e9F);
        bins->values[i] = bins->kinds[i] == CD_BIN_USED ? (double)(int32_t)percent : NAN;
    }
    return true;
}

static bool keep_background(void *context, void *slot) {
    const cd_measurer *self = context;
    const piece_bins *bins = slot;
    cd_background_summary summary = *self->summary;
    for (size_t i = 0; i < bins->part.count; i++) {
        if (bins->kinds[i] != CD_BIN_USED) summary.bins[bins->kinds[i]]++;
        summary.raised += bins->values[i] > 100 * NOTABLE;
        summary.lowered += bins->values[i] < 100 / NOTABLE;
    }
    memcpy(self->summary, &summary, offsetof(cd_background_summary, has_control));
    for (size_t b = 0, first = 0; b < bins->part.block_count; b++) {
        if (!cd_source_add_values(self->source, bins->values + first)) return false;
        first += cd_source_block_size(self->source, bins->part.first_block + b);
    }
    return true;
}

bool cd_background_of_bins(cd_measurer *self) {
    static const cd_pipeline stages = {.new_slot = new_bins,
                                       .free_slot = free_bins,
                                       .read = next_piece,
                                       .work = find_background,
                                       .write = keep_background};
    self->next_piece = 0;
    return cd_pipeline_run(&stages, self);
}
