#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "report/locus.h"
#include "stream/columns.h"

#define SAMPLED_BLOCKS 24 /* from which a track's range is taken */

static void add_column(cd_tracks *tracks, size_t index, bool *used) {
    const cd_column *column = &tracks->survey->header->columns[index];
    if (used[index] || column->type == CD_TEXT) return;
    used[index] = true;
    const char *name = column->name;
    if (!isnan(column->attributes.offset)) name = column->attributes.mark ?: name;
    cd_track *track = tracks->tracks;
    while (track < tracks->tracks + tracks->count && strcmp(track->name, name) != 0) track++;
    if (track == tracks->tracks + CD_LOCUS_TRACKS) {
        tracks->left_out++;
        return;
    }
    if (track == tracks->tracks + tracks->count)
        tracks->tracks[tracks->count++] =
            (cd_track){name, g_array_new(false, false, sizeof(size_t)), 0, 0};
    g_array_append_val(track->columns, index);
}

static void add_named(cd_tracks *tracks, char *const *names, bool *used) {
    for (; *names; names++) {
        size_t index = cd_header_find(tracks->survey->header, *names);
        if (index != CD_NONE) add_column(tracks, index, used);
    }
}

static bool choose_columns(cd_tracks *tracks, const char *list) {
    const cd_header *header = tracks->survey->header;
    g_autofree bool *used = g_new0(bool, header->column_count);
    if (list) {
        g_autofree cd_columns *chosen = cd_columns_choose_numbers(header, list);
        for (size_t i = 0; chosen && i < chosen->count; i++)
            add_column(tracks, chosen->index[i], used);
        return chosen;
    }
    for (size_t i = 0; header->model && i < header->model->emission_count; i++) {
        add_named(tracks, header->model->emissions[i].columns, used);
        add_named(tracks, header->model->emissions[i].predictors, used);
    }
    for (size_t i = 0; i < header->column_count; i++)
        if (header->columns[i].role == CD_ROLE_SIGNAL) add_column(tracks, i, used);
    size_t cluster = cd_header_find(header, "cluster");
    if (cluster != CD_NONE) add_column(tracks, cluster, used);
    return true;
}

void cd_track_values(const cd_track *track, cd_block *block, double *values) {
    uint32_t observed[CD_BLOCK_RECORDS];
    memset(observed, 0, block->count * sizeof *observed);
    memset(values, 0, block->count * sizeof *values);
    for (size_t j = 0; j < track->columns->len; j++) {
        const double *column = cd_block_numbers(block, g_array_index(track->columns, size_t, j));
        for (size_t i = 0; i < block->count; i++) {
            if (!isfinite(column[i])) continue;
            values[i] += column[i];
            observed[i]++;
        }
    }
    for (size_t i = 0; i < block->count; i++) values[i] /= observed[i];
}

/* Peaks are rare among bins, so their range reaches further into the tail. */
static bool find_range(const cd_survey *survey, cd_track *track) {
    g_autoptr(cd_block) block = cd_block_new();
    g_autofree double *sample = g_new(double, SAMPLED_BLOCKS *CD_BLOCK_RECORDS);
    size_t count = 0, step = survey->blocks->len / SAMPLED_BLOCKS + 1;
    for (size_t index = 0; index < survey->blocks->len; index += step) {
        if (!cd_spool_get(survey->spool, index, block)) return false;
        double *values = sample + count;
        cd_track_values(track, block, values);
        for (size_t i = 0; i < block->count; i++)
            if (isfinite(values[i])) sample[count++] = values[i];
    }
    if (!count) return true;
    size_t tail = count / (survey->covers_bases ? 1000 : 50);
    track->low = gsl_stats_select(sample, 1, count, tail);
    track->high = gsl_stats_select(sample, 1, count, count - 1 - tail);
    if (track->high == track->low) gsl_stats_minmax(&track->low, &track->high, sample, 1, count);
    return true;
}

cd_tracks *cd_tracks_new(const cd_survey *survey, const char *columns, const cd_genes *genes) {
    g_autoptr(cd_tracks) tracks = g_new0(cd_tracks, 1);
    tracks->survey = survey;
    tracks->genes = genes;
    if (!choose_columns(tracks, columns)) return NULL;
    for (size_t i = 0; i < tracks->count; i++)
        if (!find_range(survey, &tracks->tracks[i])) return NULL;
    return g_steal_pointer(&tracks);
}

void cd_tracks_free(cd_tracks *tracks) {
    for (size_t i = 0; tracks && i < tracks->count; i++) g_array_unref(tracks->tracks[i].columns);
    g_free(tracks);
}
