/* Under each labelling, a row's difference less a toll is summed along the chromosome, and a region
 * is a stretch over which that sum rises to its highest, as in BLAST's extension of a hit. The
 * region ends there once the sum has fallen by DROP, or to nothing.
 *
 * With no marks the score is that sum. With them it is its square root, which is on the scale of a
 * standard error too, times what the best mark has beyond CD_DIFF_LEAST_MARK standard errors.
 *
 * The scores of all relabellings are pooled as the null distribution. They estimate how many of the
 * true labelling's regions reach any score by chance.
 *
 * Each named gene is a region by itself. Under a model with no background, depth alone may give
 * every gene another state in one group, and none under a relabelling. So there the relabellings
 * also judge the marks of all genes whose states differ between the true groups. */
#include <math.h>

#include "base/message.h"
#include "base/pipeline.h"
#include "jobs/study/diff_libraries.h"
#include "stats/fdr.h"

#define TOLL 0.25
#define UNTESTED_TOLL 0.5 /* nothing else holds back what differs by chance */
#define DROP 3.0
#define LEAST_SCORE                                                               \
    0.25 /* with marks; below it, unlike libraries give more than relabellings do \
          */
#define LEAST_PRIOR 1e-4
#define SAME 0x1p-20 /* scores are rounded to this, so that equal ones tie */

/* One labelling's open region. Its rows up to the best end are certain, and the rest pending. */
typedef struct {
    bool open;
    double sum, best;
    size_t first, best_end;    /* rows of the current tile; 0 if they lie before it */
    double *certain, *pending; /* the marks' sums over earlier tiles */
} region_scan;

typedef struct {
    cd_tile *tile;
    float *posteriors;                             /* [sample][state][row] */
    double *differences;                           /* [labelling][row] */
    uint16_t from[CD_TILE_ROWS], to[CD_TILE_ROWS]; /* where the true labelling's is positive */
    double sizes[2];                               /* of the rows lacking, and those compared */
    double *state_sizes;                           /* as in cd_diff_found */
} scored_tile;

typedef struct {
    cd_panel *panel;
    const cd_contrast *contrast;
    const cd_diff_marks *marks;
    cd_diff_found *found;
    double *priors, toll;
    size_t sum_size;
    region_scan *scans;
    GArray *nulls; /* double */
    size_t chromosome;
    double reached; /* the end of the last row */
    double sizes[2];
    /* The true labelling's open region, as it stands and as it stood at its best end. The last
     * piece may have grown since. */
    cd_diff_region growing, best;
    cd_diff_piece best_piece;
    GString *drivers;
    bool genes;        /* each row is a region by itself */
    bool shares_genes; /* the relabellings also judge the true labelling's */
} region_finder;

bool cd_diff_is_compared(const cd_contrast *contrast, const cd_tile *tile, size_t row) {
    bool known[2] = {false, false};
    for (size_t s = 0; s < contrast->samples; s++)
        known[contrast->second[s]] |= tile->states[s * CD_TILE_ROWS + row] != CD_NO_STATE;
    return known[0] && known[1];
}

/* The state that loses the most probability, and the one that gains the most. */
static void find_change(const region_finder *self, scored_tile *slot, size_t row) {
    const cd_contrast *contrast = self->contrast;
    size_t states = self->panel->states;
    double totals[2] = {0}, least = INFINITY, most = -INFINITY;
    for (size_t s = 0; s < contrast->samples; s++)
        if (slot->tile->states[s * CD_TILE_ROWS + row] != CD_NO_STATE)
            totals[contrast->shares[s] > 0] += fabs(contrast->shares[s]);
    slot->from[row] = slot->to[row] = 0;
    for (uint16_t k = 0; k < states && totals[0] > 0 && totals[1] > 0; k++) {
        double gain = 0;
        for (size_t s = 0; s < contrast->samples; s++)
            gain += contrast->shares[s] / totals[contrast->shares[s] > 0] *
                    slot->posteriors[(s * states + k) * CD_TILE_ROWS + row];
        if (gain < least - SAME) least = gain, slot->from[row] = k;
        if (gain > most + SAME) most = gain, slot->to[row] = k;
    }
}

static bool score_tile(void *context, void *data) {
    const region_finder *self = context;
    scored_tile *slot = data;
    const cd_panel *panel = self->panel;
    const cd_tile *tile = slot->tile;
    for (size_t s = 0; s < panel->samples; s++)
        cd_tile_posteriors(panel, tile, s, slot->posteriors + s * panel->states * CD_TILE_ROWS);
    cd_contrast_rows rows = {panel->states, tile->count, CD_TILE_ROWS, slot->posteriors,
                             self->priors};
    CD_SIMD_PICK(cd_contrast_differences)(self->contrast, &rows, slot->differences);
    slot->sizes[0] = slot->sizes[1] = 0;
    memset(slot->state_sizes, 0, 2 * panel->states * sizeof(double));
    for (size_t row = 0; row < tile->count; row++) {
        bool compared = cd_diff_is_compared(self->contrast, tile, row);
        slot->sizes[compared] += tile->size[row];
        for (size_t s = 0; compared && s < panel->samples; s++) {
            size_t state = tile->states[s * CD_TILE_ROWS + row];
            if (state != CD_NO_STATE)
                slot->state_sizes[self->contrast->second[s] * panel->states + state] +=
                    tile->size[row];
        }
        for (size_t r = 0; !compared && r < self->contrast->labellings; r++)
            slot->differences[r * CD_TILE_ROWS + row] = 0;
        if (slot->differences[row] <= self->toll) continue;
        find_change(self, slot, row);
        if (slot->from[row] == slot->to[row]) slot->differences[row] = 0;
        for (size_t r = 1; self->shares_genes && r < self->contrast->labellings; r++)
            slot->differences[r * CD_TILE_ROWS + row] =
                fmax(slot->differences[r * CD_TILE_ROWS + row], slot->differences[row]);
    }
    return true;
}

static cd_diff_piece *piece_at(const region_finder *self, size_t index) {
    return &g_array_index(self->found->pieces, cd_diff_piece, index);
}

/* Adds a row to the true labelling's region. Only a row that pays its toll counts as changed. */
static void grow_region(region_finder *self, const scored_tile *slot, size_t row, bool first) {
    const cd_tile *tile = slot->tile;
    cd_diff_region *region = &self->growing;
    GArray *pieces = self->found->pieces;
    if (first)
        *region = (cd_diff_region){tile->start[row], tile->end[row], tile->chromosome,
                                   .first_piece = pieces->len};
    double size = tile->size[row], difference = size * slot->differences[row];
    region->start = fmin(region->start, tile->start[row]);
    region->end = fmax(region->end, tile->end[row]);
    region->size += size;
    region->difference += difference;
    if (slot->differences[row] <= self->toll) return;
    cd_diff_piece *last = region->pieces ? piece_at(self, pieces->len - 1) : NULL;
    if (!last || last->first + last->count != tile->first + row || last->from != slot->from[row] ||
        last->to != slot->to[row]) {
        cd_diff_piece added = {tile->first + row, .from = slot->from[row], .to = slot->to[row]};
        g_array_append_val(pieces, added);
        last = piece_at(self, pieces->len - 1);
        region->pieces++;
    }
    last->count++;
    last->size += size;
    last->bases += tile->end[row] - tile->start[row];
    last->difference += difference;
}

static int compare_changes(const void *first, const void *second) {
    const cd_diff_piece *a = first, *b = second;
    return a->from != b->from ? a->from - b->from : a->to - b->to;
}

static void name_change(const region_finder *self, cd_diff_region *region) {
    g_autofree cd_diff_piece *pieces =
        g_memdup2(piece_at(self, region->first_piece), region->pieces * sizeof *pieces);
    qsort(pieces, region->pieces, sizeof *pieces, compare_changes);
    double most = 0, sum = 0;
    for (size_t i = 0; i < region->pieces; i++) {
        sum = (i > 0 && compare_changes(&pieces[i - 1], &pieces[i]) == 0 ? sum : 0) +
              pieces[i].difference;
        if (sum <= most) continue;
        most = sum;
        region->from = pieces[i].from;
        region->to = pieces[i].to;
    }
}

static void keep_region(region_finder *self, double score) {
    cd_diff_region region = self->best;
    size_t end = region.first_piece + (score > 0 ? region.pieces : 0);
    g_array_set_size(self->found->pieces, (guint)end);
    if (!(score > 0)) return;
    *piece_at(self, end - 1) = self->best_piece;
    name_change(self, &region);
    region.size = round(region.size);
    region.difference /= self->best.size;
    region.score = score;
    region.q = NAN;
    region.drivers = g_intern_string(self->drivers->str);
    g_array_append_val(self->found->regions, region);
}

/* Takes the current tile's part of the region, up to the best end, into its certain sums. */
static void settle_marks(const region_finder *self, region_scan *scan, const cd_tile *tile) {
    if (!self->marks || scan->best_end == 0) return;
    for (size_t i = 0; i < self->sum_size; i++) scan->certain[i] += scan->pending[i];
    memset(scan->pending, 0, self->sum_size * sizeof(double));
    cd_diff_marks_add(self->marks, tile, scan->first, scan->best_end, scan->certain);
}

static void close_region(region_finder *self, size_t labelling, const cd_tile *tile) {
    region_scan *scan = &self->scans[labelling];
    if (!scan->open) return;
    double score = scan->best;
    if (self->marks) {
        settle_marks(self, scan, tile);
        cd_diff_gene gene = {self->genes ? tile : NULL, scan->first};
        double errors = cd_diff_marks_judge(self->marks, scan->certain, labelling, gene,
                                            labelling == 0 ? self->drivers : NULL);
        score = sqrt(score) * (errors - CD_DIFF_LEAST_MARK);
        if (score < LEAST_SCORE) score = 0;
        memset(scan->certain, 0, 2 * self->sum_size * sizeof(double));
    }
    score = round(score / SAME) * SAME;
    if (labelling == 0)
        keep_region(self, score);
    else if (score > 0)
        g_array_append_val(self->nulls, score);
    *scan = (region_scan){.certain = scan->certain, .pending = scan->pending};
}

/* The toll for bins that are absent before a row. */
static double gap_before(const region_finder *self, const cd_tile *tile, size_t row) {
    const cd_header *header = self->panel->header;
    double gap = tile->start[row] - (row ? tile->end[row - 1] : self->reached);
    return header->kind == CD_KIND_ROWS || header->bin_width == 0 || gap <= 0
               ? 0
               : self->toll * gap / (double)header->bin_width;
}

static bool has_fallen(const region_scan *scan) {
    return scan->sum <= SAME || scan->sum < scan->best - DROP - SAME;
}

static void scan_tile(region_finder *self, size_t labelling, const scored_tile *slot) {
    region_scan *scan = &self->scans[labelling];
    const cd_tile *tile = slot->tile;
    const double *differences = slot->differences + labelling * CD_TILE_ROWS;
    for (size_t row = 0; row < tile->count; row++) {
        if (scan->open) {
            scan->sum -= gap_before(self, tile, row);
            if (has_fallen(scan)) close_region(self, labelling, tile);
        }
        bool first = !scan->open;
        if (first && differences[row] <= self->toll + SAME) continue;
        if (first) scan->open = true, scan->first = row;
        scan->sum += tile->size[row] * (differences[row] - self->toll);
        if (labelling == 0) grow_region(self, slot, row, first);
        if (first || scan->sum > scan->best + SAME) {
            scan->best = scan->sum;
            scan->best_end = row + 1;
            if (labelling == 0) {
                self->best = self->growing;
                self->best_piece = *piece_at(self, self->found->pieces->len - 1);
            }
        }
        if (self->genes || has_fallen(scan)) close_region(self, labelling, tile);
    }
    if (!scan->open) return;
    settle_marks(self, scan, tile);
    if (self->marks)
        cd_diff_marks_add(self->marks, tile, scan->best_end, tile->count, scan->pending);
    scan->first = scan->best_end = 0;
}

static void close_regions(region_finder *self) {
    for (size_t r = 0; r < self->contrast->labellings; r++) close_region(self, r, NULL);
}

static bool scan_labellings(void *context, void *data) {
    region_finder *self = context;
    const scored_tile *slot = data;
    const cd_tile *tile = slot->tile;
    if (tile->chromosome != self->chromosome) close_regions(self);
    self->chromosome = tile->chromosome;
    for (size_t r = 0; r < self->contrast->labellings; r++) scan_tile(self, r, slot);
    self->reached = tile->end[tile->count - 1];
    for (size_t i = 0; i < 2; i++) self->sizes[i] += slot->sizes[i];
    for (size_t i = 0; i < 2 * self->panel->states; i++)
        self->found->sizes[i] += slot->state_sizes[i];
    self->found->reached[tile->chromosome] |= slot->sizes[1] > 0;
    cd_progress("%zu rows compared", tile->first);
    return true;
}

static void *new_slot(void *context) {
    const region_finder *self = context;
    scored_tile *slot = g_new(scored_tile, 1);
    slot->tile = cd_tile_new(self->panel);
    slot->posteriors = g_new(float, (self->panel->samples * self->panel->states * CD_TILE_ROWS));
    slot->differences = g_new(double, (self->contrast->labellings * CD_TILE_ROWS));
    slot->state_sizes = g_new(double, 2 * self->panel->states);
    return slot;
}

static void free_slot(void *data) {
    scored_tile *slot = data;
    cd_tile_free(slot->tile);
    g_free(slot->posteriors);
    g_free(slot->differences);
    g_free(slot->state_sizes);
    g_free(slot);
}

static bool read_tile(void *context, void *slot, bool *ended) {
    *ended = !cd_panel_next(((region_finder *)context)->panel, ((scored_tile *)slot)->tile);
    return true;
}

static double *find_priors(const cd_panel *panel) {
    double *priors = g_new0(double, panel->states), total = 0;
    for (size_t i = 0; i < panel->samples * panel->states; i++) {
        priors[i % panel->states] += panel->sizes[i];
        total += panel->sizes[i];
    }
    for (size_t k = 0; k < panel->states; k++)
        priors[k] = fmax(priors[k] / fmax(total, 1), LEAST_PRIOR);
    return priors;
}

/* The true labelling is no draw from the null here, since it holds the real changes, so the false
 * calls to expect are (the null scores + 1) over the relabellings alone. */
static void find_q(const region_finder *self) {
    cd_diff_region *regions = (cd_diff_region *)self->found->regions->data;
    size_t count = self->found->regions->len;
    g_autofree double *scores = g_new(double, count + 1);
    g_autofree uint64_t *reached = g_new0(uint64_t, count + 1);
    for (size_t i = 0; i < count; i++) scores[i] = regions[i].score;
    g_autofree cd_observed_scores *observed = cd_fdr_sort_scores(scores, count);
    cd_fdr_count_nulls(observed, (const double *)self->nulls->data, self->nulls->len, reached);
    g_autofree double *q = g_new(double, count + 1);
    cd_fdr_pooled(observed, reached, self->contrast->labellings - 2, scores, count, q);
    for (size_t i = 0; i < count; i++) regions[i].q = q[i];
}

bool cd_diff_regions_find(cd_panel *panel, const cd_contrast *contrast, const cd_diff_marks *marks,
                          cd_diff_found *found) {
    size_t size = marks ? cd_diff_marks_size(marks) : 0;
    bool tested = contrast->labellings > 1;
    g_autofree double *priors = find_priors(panel);
    g_autofree double *sums = g_new0(double, 2 * size * contrast->labellings + 1);
    g_autofree region_scan *scans = g_new(region_scan, contrast->labellings);
    for (size_t r = 0; r < contrast->labellings; r++)
        scans[r] =
            (region_scan){.certain = sums + 2 * r * size, .pending = sums + (2 * r + 1) * size};
    g_autoptr(GArray) nulls = g_array_new(false, false, sizeof(double));
    g_autoptr(GString) drivers = g_string_new(NULL);
    region_finder self = {panel,
                          contrast,
                          marks,
                          found,
                          priors,
                          tested ? TOLL : UNTESTED_TOLL,
                          size,
                          scans,
                          nulls,
                          .drivers = drivers,
                          .genes = cd_diff_tests_genes(panel->header)};
    self.shares_genes = self.genes && marks && !marks->has_background;
    static const cd_pipeline stages = {.new_slot = new_slot,
                                       .free_slot = free_slot,
                                       .read = read_tile,
                                       .work = score_tile,
                                       .write = scan_labellings};
    if (!cd_pipeline_run(&stages, &self)) return false;
    close_regions(&self);
    found->lacking = (uint64_t)round(self.sizes[0]);
    found->compared = (uint64_t)round(self.sizes[1]);
    if (tested) find_q(&self);
    return true;
}
