/* A sample is gone through three times.
 *
 *  1. A spread of its blocks gives each library's noise, and the length of a tile.
 *  2. Its reads are summed in tiles. Those give each library's level, and the coarse background:
 *     copy number, and slow changes in how well the chromatin is sequenced.
 *  3. Its bins are searched for gaps, towers and holes, and the control refines what is left.
 *
 * The controls of a sample are added up, and are handled as one more library after the marks. */
#include "jobs/model/background.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "base/pipeline.h"
#include "formats/genome/chromosomes.h"
#include "formats/genome/marks.h"
#include "stats/background.h"

#define SPREAD_RECORDS 262144
#define PIECE_BLOCKS 32
#define USUAL_WIDTH 200

/* Lengths are in bases, and reads are effective ones. */
#define NOISE_WINDOW 1000
#define MOST_TRACK_READS 100 /* that a track is credited with in an average bin */
#define TILE_LENGTH 10000
#define TILE_READS 30        /* a tile is made longer until the median library has these */
#define MOST_TILES (1 << 24) /* over all libraries of a sample */
#define TILE_PRIOR_READS 5
#define CONTROL_REACH 5 /* tiles */
#define MARKS_REACH 10
#define FEWEST_MARKS 3 /* with fewer, a broad domain cannot be told from a gain */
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

/* Some blocks of one sequence. */
typedef struct {
    size_t sequence, first_block, block_count, count;
    size_t first_tile;
    bool organelle;
    bool lacks_control; /* the sample has one, but it has no read here */
} piece;

typedef struct {
    cd_source *source;
    cd_background *result;
    GArray *controls; /* size_t: columns */
    size_t marks, libraries;
    const cd_mark_group *groups; /* [mark] */
    double width;
    bool local;           /* the records are bins, and not genes or the like */
    const bool *is_track; /* [column] */
    /* Of the sample at hand: */
    cd_background_summary *summary;
    cd_library_summary *own; /* [library] */
    size_t present;          /* marks that have reads */
    GArray *pieces;
    size_t next_piece;
    size_t tile_length, tile_count;
    cd_tile *tiles; /* [tile][library] */
    float *coarse;  /* [tile] */
} measurer;

bool cd_records_are_bins(const cd_header *header) {
    if (header->kind != CD_KIND_ROWS) return header->kind == CD_KIND_BINS;
    bool marks = false;
    for (size_t i = 0; i < header->column_count; i++)
        marks |= header->columns[i].role == CD_ROLE_SIGNAL &&
                 cd_is_histone_mark(header->columns[i].name);
    return marks && !cd_header_has_positions(header) && !cd_header_has(header, CD_ROLE_ID);
}

GArray *cd_spread_blocks(const cd_source *source, size_t first_sequence, size_t count) {
    const cd_sequence *first = &source->sequences[first_sequence], *last = first + count - 1;
    size_t step = (last->first + last->count - first->first - 1) / SPREAD_RECORDS + 1;
    GArray *blocks = g_array_new(false, false, sizeof(size_t));
    for (size_t i = first->first_block + step / 2; i < last->first_block + last->block_count;
         i += step)
        g_array_append_val(blocks, i);
    return blocks;
}

static size_t bins_in(const measurer *self, double bases) {
    return (size_t)fmax(round(bases / self->width), 1);
}

/* Missing where the library is. A count that is none is left for the model to refuse. */
static void read_library(const measurer *self, size_t library, const piece *part, double *counts) {
    const size_t *columns =
        library < self->marks ? &self->result->marks[library] : (size_t *)self->controls->data;
    cd_source_gather_blocks(self->source, *columns, part->first_block, part->block_count, counts);
    for (guint c = 1; library == self->marks && c < self->controls->len; c++) {
        g_autofree double *more = g_new(double, part->count);
        cd_source_gather_blocks(self->source, columns[c], part->first_block, part->block_count,
                                more);
        for (size_t i = 0; i < part->count; i++)
            counts[i] = isnan(counts[i]) ? more[i] : counts[i] + fmax(more[i], 0);
    }
#pragma omp simd
    for (size_t i = 0; i < part->count; i++)
        counts[i] = counts[i] >= 0 && counts[i] <= 0x1p53 ? counts[i] : NAN;
}

static cd_tile sum_tile(const double *counts, size_t count) {
    double reads = 0, bins = 0;
#pragma omp simd reduction(+ : reads, bins)
    for (size_t i = 0; i < count; i++) {
        reads += counts[i] >= 0 ? counts[i] : 0;
        bins += counts[i] >= 0 ? 1 : 0;
    }
    return (cd_tile){(float)reads, (float)bins};
}

static size_t read_block(const measurer *self, size_t library, size_t block, double *counts) {
    piece part = {.first_block = block, .block_count = 1};
    part.count = cd_source_block_size(self->source, block);
    read_library(self, library, &part, counts);
    return part.count;
}

/* A control is a track if it has real values, and the marks are tracks. */
static bool has_unknown_unit(const measurer *self, size_t library) {
    if (library < self->marks) return self->is_track[self->result->marks[library]];
    const cd_column *control =
        &self->source->header->columns[g_array_index(self->controls, size_t, 0)];
    return control->type == CD_REAL && self->is_track[self->result->marks[0]];
}

/* Returns the library's effective reads in a bin. */
static double measure_noise(const measurer *self, size_t library, const GArray *blocks) {
    double counts[CD_BLOCK_RECORDS], reads = 0, bins = 0;
    for (guint b = 0; b < blocks->len; b++) {
        cd_tile all =
            sum_tile(counts, read_block(self, library, g_array_index(blocks, size_t, b), counts));
        reads += all.reads;
        bins += all.bins;
    }
    bool is_track = reads > 0 && has_unknown_unit(self, library);
    double least = is_track ? reads / bins / MOST_TRACK_READS : 1;
    cd_noise_sums sums = {.skip_ties = is_track};
    for (guint b = 0; b < blocks->len && (self->local || is_track); b++) {
        size_t count = read_block(self, library, g_array_index(blocks, size_t, b), counts);
        for (size_t i = 0; is_track && i < count; i++) counts[i] /= least;
        cd_noise_add(&sums, counts, count, bins_in(self, NOISE_WINDOW));
    }
    self->own[library].noise = least * cd_noise_of(&sums);
    return reads > 0 ? reads / bins / self->own[library].noise : 0;
}

static void choose_tile_length(measurer *self, size_t first_sequence, size_t count) {
    g_autoptr(GArray) blocks = cd_spread_blocks(self->source, first_sequence, count);
    g_autofree double *rates = g_new(double, self->libraries);
#pragma omp parallel for schedule(dynamic)
    for (size_t l = 0; l < self->libraries; l++) rates[l] = measure_noise(self, l, blocks);
    size_t present = 0;
    for (size_t m = 0; m < self->marks; m++)
        if (rates[m] > 0) rates[present++] = rates[m];
    const cd_sequence *first = &self->source->sequences[first_sequence], *last = first + count - 1;
    size_t values = (last->first + last->count - first->first) * self->libraries;
    double for_reads = present ? TILE_READS / gsl_stats_median(rates, 1, present) : 1;
    self->tile_length = MAX(bins_in(self, TILE_LENGTH), values / MOST_TILES);
    self->tile_length = MAX(self->tile_length, (size_t)fmin(for_reads, CD_BLOCK_RECORDS));
}

static size_t tiles_in(const measurer *self, const piece *part) {
    return (part->count + self->tile_length - 1) / self->tile_length;
}

static void cut_pieces(measurer *self, size_t first_sequence, size_t count) {
    const cd_source *source = self->source;
    g_array_set_size(self->pieces, 0);
    self->tile_count = self->next_piece = 0;
    for (size_t s = first_sequence; s < first_sequence + count; s++) {
        const cd_sequence *sequence = &source->sequences[s];
        const char *name = cd_names_at(source->header->chromosomes, sequence->chromosome);
        for (size_t b = 0; b < sequence->block_count;) {
            piece part = {s, sequence->first_block + b, .first_tile = self->tile_count,
                          .organelle = self->local && cd_chromosome_is_organelle(name)};
            for (; b < sequence->block_count && part.count < PIECE_BLOCKS * CD_BLOCK_RECORDS; b++)
                part.count += cd_source_block_size(source, part.first_block + part.block_count++);
            self->tile_count += tiles_in(self, &part);
            g_array_append_val(self->pieces, part);
        }
    }
}

static void sum_piece(const measurer *self, piece *part) {
    g_autofree double *counts = g_new(double, part->count);
    for (size_t l = 0; l < self->libraries && !part->organelle; l++) {
        read_library(self, l, part, counts);
        if (l == self->marks && (part->lacks_control = sum_tile(counts, part->count).reads == 0))
            continue;
        for (size_t i = 0, t = part->first_tile; i < part->count; i += self->tile_length, t++)
            self->tiles[t * self->libraries + l] =
                sum_tile(counts + i, MIN(self->tile_length, part->count - i));
    }
}

static void find_levels(const measurer *self) {
    for (size_t l = 0; l < self->libraries; l++)
        self->own[l].level =
            cd_tiles_level(self->tiles + l, self->libraries, self->coarse, self->tile_count);
}

/* NaN where the library says nothing. */
static double tile_ratio(const measurer *self, size_t tile, size_t library) {
    const cd_tile *sums = &self->tiles[tile * self->libraries + library];
    const cd_library_summary *own = &self->own[library];
    double expected = own->level * sums->bins * self->coarse[tile];
    return expected > 0 ? cd_shrunken_ratio(sums->reads, expected, TILE_PRIOR_READS * own->noise)
                        : NAN;
}

static double ratio_of_marks(const measurer *self, size_t tile, double *ratios) {
    size_t count = 0;
    for (size_t m = 0; m < self->marks; m++)
        if (!isnan(ratios[count] = tile_ratio(self, tile, m))) count++;
    return count >= FEWEST_MARKS ? cd_shared_ratio(ratios, count) : NAN;
}

/* Multiplies the coarse background by what the control shows, or by what the marks share. */
static void refine_coarse(const measurer *self, bool by_control) {
    g_autofree float *factors = g_new(float, self->tile_count);
    g_autofree double *ratios = g_new(double, self->marks + 1);
    for (size_t t = 0; t < self->tile_count; t++)
        factors[t] = (float)(by_control ? tile_ratio(self, t, self->marks)
                                        : ratio_of_marks(self, t, ratios));
    const piece *pieces = (const piece *)(void *)self->pieces->data;
#pragma omp parallel for schedule(dynamic)
    for (size_t p = 0; p < self->pieces->len; p++) {
        if (p > 0 && pieces[p].sequence == pieces[p - 1].sequence) continue;
        size_t tiles = 0;
        for (size_t i = p; i < self->pieces->len && pieces[i].sequence == pieces[p].sequence; i++)
            tiles += tiles_in(self, &pieces[i]);
        cd_running_median(factors + pieces[p].first_tile, tiles,
                          by_control ? CONTROL_REACH : MARKS_REACH);
    }
    for (size_t t = 0; t < self->tile_count; t++) self->coarse[t] *= factors[t];
    find_levels(self);
}

/* Marks of one kind rise together in their domains, just as all do in a gain. The repressive ones
 * are one kind, and a mark that is not known is a kind of its own. */
static void count_marks(measurer *self) {
    unsigned kinds = 0;
    size_t unknown = self->present = 0;
    for (size_t m = 0; m < self->marks; m++) {
        if (!(self->own[m].level > 0)) continue;
        cd_mark_group group = self->groups[m];
        self->present++;
        unknown += group == CD_MARK_OTHER;
        kinds |= 1U << (group == CD_MARK_POLYCOMB ? CD_MARK_HETEROCHROMATIN : group);
    }
    self->summary->has_unlike_marks =
        self->local && self->present >= FEWEST_MARKS && (unknown || (kinds & (kinds - 1)));
}

static void find_coarse(measurer *self) {
    g_free(self->tiles);
    g_free(self->coarse);
    self->tiles = g_new0(cd_tile, self->tile_count * self->libraries);
    self->coarse = g_new(float, self->tile_count);
#pragma omp parallel for schedule(dynamic)
    for (size_t p = 0; p < self->pieces->len; p++)
        sum_piece(self, &g_array_index(self->pieces, piece, p));
    for (size_t t = 0; t < self->tile_count; t++) {
        self->coarse[t] = NAN; /* a tile with no read at all is most likely a gap */
        for (size_t l = 0; l < self->libraries; l++)
            if (self->tiles[t * self->libraries + l].reads > 0) self->coarse[t] = 1;
    }
    find_levels(self);
    self->summary->has_control =
        self->local && self->controls->len && self->own[self->marks].level > 0;
    count_marks(self);
    if (self->summary->has_control) refine_coarse(self, true);
    if (self->summary->has_unlike_marks) refine_coarse(self, false);
    for (size_t l = 0; l < self->libraries; l++) {
        double reads = 0, bins = 0;
        for (size_t t = 0; t < self->tile_count; t++) {
            if (isnan(self->coarse[t])) continue;
            reads += self->tiles[t * self->libraries + l].reads;
            bins += self->tiles[t * self->libraries + l].bins * self->coarse[t];
        }
        self->own[l].mean = reads > 0 ? reads / bins : 0;
    }
}

/* Effective reads in each bin, and those expected at its background as far as that is known. */
typedef struct {
    float *reads, *expected;
} series;

/* The bins of a piece. */
typedef struct {
    piece part;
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
    measurer *self = context;
    piece_bins *bins = slot;
    if ((*ended = self->next_piece == self->pieces->len)) return true;
    bins->part = g_array_index(self->pieces, piece, self->next_piece++);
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

static void add_library(const measurer *self, size_t library, piece_bins *bins, series to) {
    if (!(self->own[library].level > 0)) return;
    double *counts = bins->values, weight = 1 / self->own[library].noise;
    double level = self->own[library].level * weight;
    read_library(self, library, &bins->part, counts);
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

static void load_bins(const measurer *self, piece_bins *bins) {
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
static void find_gaps(const measurer *self, piece_bins *bins) {
    size_t shortest = bins_in(self, GAP_LENGTH), count = bins->part.count;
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

static void compare_mark(const measurer *self, size_t mark, const piece_bins *bins, tower *found) {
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

static GArray *find_piles(const measurer *self, piece_bins *bins, series judged) {
    GArray *towers = g_array_new(false, false, sizeof(tower));
    for (tower found = {0}; cd_excursion_next(judged.reads, judged.expected, bins->part.count,
                                              TOWER_FOLD, TOWER_EVIDENCE, &found.pile);)
        g_array_append_val(towers, found);
    for (size_t m = 0; towers->len && m < self->marks; m++) {
        read_library(self, m, &bins->part, bins->values);
        for (guint t = 0; self->own[m].level > 0 && t < towers->len; t++)
            compare_mark(self, m, bins, &g_array_index(towers, tower, t));
    }
    return towers;
}

/* Among many marks one may have failed. */
static bool is_shared(const measurer *self, size_t dissenting) {
    return dissenting * MARKS_PER_DISSENT <= self->present;
}

/* A tower is a pile of reads that the control and all marks have alike. Open chromatin can pile up
 * in a control too, but then some marks are absent from it, or far higher. */
static void find_towers_of_control(const measurer *self, piece_bins *bins) {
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
static size_t mark_among(const measurer *self, cd_mark_group first, cd_mark_group second) {
    size_t chosen = CD_NONE;
    for (size_t m = 0; m < self->marks; m++)
        if (self->own[m].level > 0 &&
            (self->groups[m] == first || (self->groups[m] == second && chosen == CD_NONE)))
            chosen = m;
    return chosen;
}

/* A control may be lacking or shallow. But no chromatin has a repressive mark, an active one and a
 * third alike, so the lower fold of the first two stands in for it. */
static void find_towers_of_marks(const measurer *self, piece_bins *bins) {
    size_t repressive = mark_among(self, CD_MARK_HETEROCHROMATIN, CD_MARK_POLYCOMB);
    size_t active = mark_among(self, CD_MARK_PROMOTER, CD_MARK_ACETYL);
    if (repressive == CD_NONE || active == CD_NONE || self->present < FEWEST_MARKS) return;
    series lower = bins->stand_in;
    add_library(self, repressive, bins, lower);
    read_library(self, active, &bins->part, bins->values);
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
static void find_holes(const measurer *self, piece_bins *bins) {
    series judged = self->summary->has_unlike_marks ? bins->all : bins->control;
    for (cd_excursion hole = {0}; cd_excursion_next(judged.reads, judged.expected, bins->part.count,
                                                    HOLE_FOLD, HOLE_EVIDENCE, &hole);)
        scale_bins(bins, hole.first, hole.end,
                   (float)cd_shrunken_ratio(hole.reads, hole.expected, 1));
}

static void follow_control(const measurer *self, piece_bins *bins) {
    cd_moving_ratio(bins->control.reads, bins->control.expected, bins->part.count,
                    bins_in(self, TILE_LENGTH) / 2, FINE_PRIOR_READS, bins->ratios);
    for (size_t i = 0; i < bins->part.count; i++) bins->background[i] *= bins->ratios[i];
}

static bool find_background(void *context, void *slot) {
    const measurer *self = context;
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
    const measurer *self = context;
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

static bool measure_sample(measurer *self, size_t first_sequence, size_t count) {
    static const cd_pipeline stages = {.new_slot = new_bins,
                                       .free_slot = free_bins,
                                       .read = next_piece,
                                       .work = find_background,
                                       .write = keep_background};
    const cd_sequence *first = &self->source->sequences[first_sequence], *last = first + count - 1;
    self->summary = &self->result->samples[first->sample];
    choose_tile_length(self, first_sequence, count);
    cut_pieces(self, first_sequence, count);
    find_coarse(self);
    memcpy(self->result->libraries + first->sample * self->marks, self->own,
           self->marks * sizeof *self->own);
    if (!cd_pipeline_run(&stages, self)) return false;
    self->summary->bins[CD_BIN_USED] = last->first + last->count - first->first;
    for (size_t kind = CD_BIN_USED + 1; kind < CD_BIN_KINDS; kind++)
        self->summary->bins[CD_BIN_USED] -= self->summary->bins[kind];
    return true;
}

static GArray *find_controls(const cd_header *header, const size_t *marks, size_t mark_count) {
    GArray *controls = g_array_new(false, false, sizeof(size_t));
    g_autofree bool *taken = g_new0(bool, header->column_count);
    for (size_t m = 0; m < mark_count; m++) taken[marks[m]] = true;
    for (size_t m = 0; m < mark_count; m++) {
        const char *name = header->columns[marks[m]].attributes.control;
        size_t column = name ? cd_header_find(header, name) : CD_NONE;
        if (column == CD_NONE || taken[column] || header->columns[column].type == CD_TEXT ||
            header->columns[column].attributes.derived)
            continue;
        taken[column] = true;
        g_array_append_val(controls, column);
    }
    return controls;
}

static size_t put_column(cd_header *header) {
    size_t column = cd_header_background(header);
    if (column != CD_NONE) return column;
    g_autoptr(GString) name = g_string_new(CD_BACKGROUND);
    while (cd_header_find(header, name->str) != CD_NONE) g_string_append_c(name, '_');
    column = cd_header_put(header, name->str, CD_INTEGER, CD_ROLE_OTHER);
    header->columns[column].attributes.derived = g_intern_string(CD_BACKGROUND);
    return column;
}

cd_background *cd_background_measure(cd_source *source, const size_t *marks, size_t mark_count,
                                     const bool *is_track, size_t memory) {
    cd_header *header = source->header;
    size_t samples = MAX(cd_names_count(header->samples), 1);
    g_autoptr(cd_background) result = g_new(cd_background, 1);
    *result = (cd_background){mark_count, g_memdup2(marks, mark_count * sizeof *marks),
                              g_new0(cd_library_summary, samples * mark_count),
                              g_new0(cd_background_summary, samples)};
    g_autoptr(GArray) controls = find_controls(header, marks, mark_count);
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(piece));
    g_autofree cd_library_summary *own = g_new0(cd_library_summary, mark_count + 1);
    g_autofree cd_mark_group *groups = g_new(cd_mark_group, mark_count);
    for (size_t m = 0; m < mark_count; m++)
        groups[m] = cd_mark_of(header->columns[marks[m]].name).group;
    measurer self = {source,
                     result,
                     controls,
                     mark_count,
                     mark_count + (controls->len > 0),
                     groups,
                     header->bin_width ? (double)header->bin_width : USUAL_WIDTH,
                     cd_records_are_bins(header),
                     .is_track = is_track,
                     .own = own,
                     .pieces = pieces};
    cd_source_add_column(source, put_column(header), memory);
    bool done = true;
    for (size_t s = 0, count; done && s < source->sequence_count; s += count)
        done = measure_sample(&self, s, count = cd_source_sample_span(source, s));
    g_free(self.tiles);
    g_free(self.coarse);
    return done ? g_steal_pointer(&result) : NULL;
}

void cd_background_free(cd_background *background) {
    if (!background) return;
    g_free(background->marks);
    g_free(background->libraries);
    g_free(background->samples);
    g_free(background);
}
