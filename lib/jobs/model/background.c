/* A sample is gone through three times.
 *
 *  1. A spread of its blocks gives each library's noise, and the length of a tile.
 *  2. Its reads are summed in tiles. Those give each library's level, and the coarse background:
 *     copy number, and slow changes in how well the chromatin is sequenced.
 *  3. Its bins are searched for gaps, towers and holes, and the control refines what is left
 *     (background_bins.c).
 *
 * The controls of a sample are added up, and are handled as one more library after the marks. */
#include "jobs/model/background.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "formats/genome/chromosomes.h"
#include "jobs/model/background_stages.h"

#define SPREAD_RECORDS 262144
#define PIECE_BLOCKS 32
#define USUAL_WIDTH 200

/* Lengths are in bases, and reads are effective ones. */
#define NOISE_WINDOW 1000
#define MOST_TRACK_READS 100 /* that a track is credited with in an average bin */
#define TILE_READS 30        /* a tile is made longer until the median library has these */
#define MOST_TILES (1 << 24) /* over all libraries of a sample */
#define CONTROL_REACH 5      /* tiles */
#define MARKS_REACH 10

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

void cd_measurer_read(const cd_measurer *self, size_t library, const cd_sample_piece *part,
                      double *counts) {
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

static cd_background_tile sum_tile(const double *counts, size_t count) {
    double reads = 0, bins = 0;
#pragma omp simd reduction(+ : reads, bins)
    for (size_t i = 0; i < count; i++) {
        reads += counts[i] >= 0 ? counts[i] : 0;
        bins += counts[i] >= 0 ? 1 : 0;
    }
    return (cd_background_tile){(float)reads, (float)bins};
}

static size_t read_block(const cd_measurer *self, size_t library, size_t block, double *counts) {
    cd_sample_piece part = {.first_block = block, .block_count = 1};
    part.count = cd_source_block_size(self->source, block);
    cd_measurer_read(self, library, &part, counts);
    return part.count;
}

/* A control is a track if it has real values, and the marks are tracks. */
static bool has_unknown_unit(const cd_measurer *self, size_t library) {
    if (library < self->marks) return self->is_track[self->result->marks[library]];
    const cd_column *control =
        &self->source->header->columns[g_array_index(self->controls, size_t, 0)];
    return control->type == CD_REAL && self->is_track[self->result->marks[0]];
}

/* Returns the library's effective reads in a bin. */
static double measure_noise(const cd_measurer *self, size_t library, const GArray *blocks) {
    double counts[CD_BLOCK_RECORDS], reads = 0, bins = 0;
    for (guint b = 0; b < blocks->len; b++) {
        cd_background_tile all =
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
        cd_noise_add(&sums, counts, count, cd_measurer_bins(self, NOISE_WINDOW));
    }
    self->own[library].noise = least * cd_noise_of(&sums);
    return reads > 0 ? reads / bins / self->own[library].noise : 0;
}

static void choose_tile_length(cd_measurer *self, size_t first_sequence, size_t count) {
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
    self->tile_length = MAX(cd_measurer_bins(self, TILE_LENGTH), values / MOST_TILES);
    self->tile_length = MAX(self->tile_length, (size_t)fmin(for_reads, CD_BLOCK_RECORDS));
}

static size_t tiles_in(const cd_measurer *self, const cd_sample_piece *part) {
    return (part->count + self->tile_length - 1) / self->tile_length;
}

static void cut_pieces(cd_measurer *self, size_t first_sequence, size_t count) {
    const cd_source *source = self->source;
    g_array_set_size(self->pieces, 0);
    self->tile_count = 0;
    for (size_t s = first_sequence; s < first_sequence + count; s++) {
        const cd_sequence *sequence = &source->sequences[s];
        const char *name = cd_names_at(source->header->chromosomes, sequence->chromosome);
        for (size_t b = 0; b < sequence->block_count;) {
            cd_sample_piece part = {s, sequence->first_block + b, .first_tile = self->tile_count,
                                    .organelle = self->local && cd_chromosome_is_organelle(name)};
            for (; b < sequence->block_count && part.count < PIECE_BLOCKS * CD_BLOCK_RECORDS; b++)
                part.count += cd_source_block_size(source, part.first_block + part.block_count++);
            self->tile_count += tiles_in(self, &part);
            g_array_append_val(self->pieces, part);
        }
    }
}

static void sum_piece(const cd_measurer *self, cd_sample_piece *part) {
    g_autofree double *counts = g_new(double, part->count);
    for (size_t l = 0; l < self->libraries && !part->organelle; l++) {
        cd_measurer_read(self, l, part, counts);
        if (l == self->marks && (part->lacks_control = sum_tile(counts, part->count).reads == 0))
            continue;
        for (size_t i = 0, t = part->first_tile; i < part->count; i += self->tile_length, t++)
            self->tiles[t * self->libraries + l] =
                sum_tile(counts + i, MIN(self->tile_length, part->count - i));
    }
}

static void find_levels(const cd_measurer *self) {
    for (size_t l = 0; l < self->libraries; l++)
        self->own[l].level =
            cd_tiles_level(self->tiles + l, self->libraries, self->coarse, self->tile_count);
}

/* NaN where the library says nothing. */
static double tile_ratio(const cd_measurer *self, size_t tile, size_t library) {
    const cd_background_tile *sums = &self->tiles[tile * self->libraries + library];
    const cd_library_summary *own = &self->own[library];
    double expected = own->level * sums->bins * self->coarse[tile];
    return expected > 0 ? cd_shrunken_ratio(sums->reads, expected, TILE_PRIOR_READS * own->noise)
                        : NAN;
}

static double ratio_of_marks(const cd_measurer *self, size_t tile, double *ratios) {
    size_t count = 0;
    for (size_t m = 0; m < self->marks; m++)
        if (!isnan(ratios[count] = tile_ratio(self, tile, m))) count++;
    return count >= FEWEST_MARKS ? cd_shared_ratio(ratios, count) : NAN;
}

/* Multiplies the coarse background by what the control shows, or by what the marks share. */
static void refine_coarse(const cd_measurer *self, bool by_control) {
    g_autofree float *factors = g_new(float, self->tile_count);
    g_autofree double *ratios = g_new(double, self->marks + 1);
    for (size_t t = 0; t < self->tile_count; t++)
        factors[t] = (float)(by_control ? tile_ratio(self, t, self->marks)
                                        : ratio_of_marks(self, t, ratios));
    const cd_sample_piece *pieces = (const cd_sample_piece *)(void *)self->pieces->data;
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
bool cd_marks_are_unlike(const cd_mark_group *groups, size_t count) {
    unsigned kinds = 0;
    for (size_t m = 0; m < count; m++)
        kinds |= 1U << (groups[m] == CD_MARK_POLYCOMB ? CD_MARK_HETEROCHROMATIN : groups[m]);
    return count >= FEWEST_MARKS && (kinds & (1U << CD_MARK_OTHER | (kinds - 1)));
}

static void count_marks(cd_measurer *self) {
    g_autofree cd_mark_group *groups = g_new(cd_mark_group, self->marks);
    self->present = 0;
    for (size_t m = 0; m < self->marks; m++)
        if (self->own[m].level > 0) groups[self->present++] = self->groups[m];
    self->summary->has_unlike_marks = self->local && cd_marks_are_unlike(groups, self->present);
}

static void find_coarse(cd_measurer *self) {
    g_free(self->tiles);
    g_free(self->coarse);
    self->tiles = g_new0(cd_background_tile, self->tile_count * self->libraries);
    self->coarse = g_new(float, self->tile_count);
#pragma omp parallel for schedule(dynamic)
    for (size_t p = 0; p < self->pieces->len; p++)
        sum_piece(self, &g_array_index(self->pieces, cd_sample_piece, p));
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

static bool measure_sample(cd_measurer *self, size_t first_sequence, size_t count) {
    const cd_sequence *first = &self->source->sequences[first_sequence], *last = first + count - 1;
    self->summary = &self->result->samples[first->sample];
    choose_tile_length(self, first_sequence, count);
    cut_pieces(self, first_sequence, count);
    find_coarse(self);
    memcpy(self->result->libraries + first->sample * self->marks, self->own,
           self->marks * sizeof *self->own);
    if (!cd_background_of_bins(self)) return false;
    self->summary->bins[CD_BIN_USED] = last->first + last->count - first->first;
    for (size_t kind = CD_BIN_USED + 1; kind < CD_BIN_KINDS; kind++)
        self->summary->bins[CD_BIN_USED] -= self->summary->bins[kind];
    return true;
}

GArray *cd_controls_of_marks(const cd_header *header, const size_t *marks, size_t mark_count) {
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
    g_autoptr(GArray) controls = cd_controls_of_marks(header, marks, mark_count);
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(cd_sample_piece));
    g_autofree cd_library_summary *own = g_new0(cd_library_summary, mark_count + 1);
    g_autofree cd_mark_group *groups = g_new(cd_mark_group, mark_count);
    for (size_t m = 0; m < mark_count; m++)
        groups[m] = cd_mark_of(header->columns[marks[m]].name).group;
    cd_measurer self = {source,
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
