#include <math.h>

#include "report/locus.h"

typedef struct {
    const cd_tracks *tracks;
    const cd_locus *locus;
    cd_locus_cells *cells;
    cd_block *block;
    cd_places places;
    size_t gene; /* the next of the locus's genes that the sample may have */
    size_t first[CD_BLOCK_RECORDS], end[CD_BLOCK_RECORDS]; /* each record's cells */
} reading;

static bool is_inside(const reading *now, size_t record) {
    return now->places.from[record] < now->locus->to && now->places.to[record] > now->locus->from;
}

static void list_genes(reading *now, G_GNUC_UNUSED size_t row) {
    for (size_t i = 0; i < now->block->count; i++) {
        if (!is_inside(now, i)) continue;
        g_array_append_val(now->cells->places, now->places.from[i]);
        g_ptr_array_add(now->cells->names,
                        g_strdup(cd_survey_record_name(now->tracks->survey, now->block, i).text));
    }
}

static void place_bin(reading *now, size_t record) {
    double scale = CD_LOCUS_CELLS / (now->locus->to - now->locus->from);
    double from = fmax(now->places.from[record] - now->locus->from, 0) * scale;
    double to = (now->places.to[record] - now->locus->from) * scale;
    now->first[record] = MIN((size_t)from, CD_LOCUS_CELLS - 1);
    now->end[record] = CLAMP((size_t)to, now->first[record] + 1, CD_LOCUS_CELLS);
}

/* Another sample's gene takes the cell of the gene at its place, if there is one. */
static void place_gene(reading *now, size_t record) {
    const double *places = (const double *)now->cells->places->data;
    size_t genes = now->cells->places->len;
    while (now->gene < genes && places[now->gene] < now->places.from[record]) now->gene++;
    if (now->gene == genes || places[now->gene] != now->places.from[record]) return;
    now->first[record] = now->gene++ * now->cells->count / genes;
    now->end[record] = now->first[record] + 1;
}

static void add_values(reading *now, size_t track) {
    double values[CD_BLOCK_RECORDS];
    cd_track_values(&now->tracks->tracks[track], now->block, values);
    for (size_t i = 0; i < now->block->count; i++) {
        for (size_t cell = now->first[i]; cell < now->end[i] && isfinite(values[i]); cell++) {
            now->cells->sums[track][cell] += values[i];
            now->cells->counts[track][cell]++;
        }
    }
}

/* A cell has the state of its last record. */
static void fill_cells(reading *now, size_t row) {
    const cd_survey *survey = now->tracks->survey;
    const double *states =
        survey->state_column == CD_NONE ? NULL : cd_block_numbers(now->block, survey->state_column);
    for (size_t i = 0; i < now->block->count; i++) {
        now->first[i] = now->end[i] = 0;
        if (is_inside(now, i)) (survey->covers_bases ? place_bin : place_gene)(now, i);
        for (size_t cell = now->first[i]; cell < now->end[i] && states && states[i] > 0; cell++)
            now->cells->states[row][cell] = (uint16_t)states[i];
    }
    for (size_t track = 0; row == 0 && track < now->tracks->count; track++) add_values(now, track);
}

static bool visit(reading *now, size_t row, void (*take)(reading *now, size_t row)) {
    const cd_survey *survey = now->tracks->survey;
    const cd_locus *locus = now->locus;
    now->gene = 0;
    for (size_t i = 0; i < survey->blocks->len; i++) {
        const cd_surveyed_block *one = cd_survey_block(survey, i);
        if (one->sample != now->cells->samples[row] || one->chromosome != locus->chromosome ||
            one->low >= locus->to || one->high <= locus->from)
            continue;
        if (!cd_survey_fetch(survey, i, now->block, &now->places)) return false;
        take(now, row);
    }
    return true;
}

cd_locus_cells *cd_locus_cells_read(const cd_tracks *tracks, const cd_locus *locus) {
    g_autoptr(cd_locus_cells) cells = g_new0(cd_locus_cells, 1);
    cells->places = g_array_new(false, false, sizeof(double));
    cells->names = g_ptr_array_new_with_free_func(g_free);
    cells->samples[cells->sample_count++] = locus->sample;
    for (size_t i = 0; i < cd_names_count(tracks->survey->header->samples); i++)
        if (i != locus->sample && cells->sample_count < CD_LOCUS_SAMPLES)
            cells->samples[cells->sample_count++] = i;

    g_autoptr(cd_block) block = cd_block_new();
    g_autofree reading *now = g_new0(reading, 1);
    now->tracks = tracks;
    now->locus = locus;
    now->cells = cells;
    now->block = block;
    bool of_bins = tracks->survey->covers_bases;
    if (!of_bins && !visit(now, 0, list_genes)) return NULL;
    cells->count = of_bins ? CD_LOCUS_CELLS : MIN(cells->places->len, CD_LOCUS_CELLS);
    for (size_t row = 0; row < cells->sample_count; row++)
        if (!visit(now, row, fill_cells)) return NULL;
    return g_steal_pointer(&cells);
}

void cd_locus_cells_free(cd_locus_cells *cells) {
    if (!cells) return;
    g_array_unref(cells->places);
    g_ptr_array_unref(cells->names);
    g_free(cells);
}
