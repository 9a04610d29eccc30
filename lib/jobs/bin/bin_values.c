#include "jobs/bin/bin_values.h"

#include <math.h>
#include <string.h>

#include "jobs/bin/bin_runs.h"
#include "jobs/bin/bin_track.h"

typedef struct {
    const cd_signal_section *section;
    GArray *intervals;
} loaded_section;

struct cd_bin_cursor {
    const cd_bin_group *group;
    const cd_bin_genome *genome;
    cd_spool *spool;
    cd_block *block;
    const cd_signal_section *in_block;
    loaded_section tracks[]; /* for each input */
};

cd_bin_cursor *cd_bin_cursor_new(const cd_bin_group *group, const cd_bin_genome *genome,
                                 cd_spool *spool) {
    size_t inputs = group ? group->inputs->len : 0;
    cd_bin_cursor *cursor = g_malloc0(sizeof *cursor + inputs * sizeof(loaded_section));
    *cursor = (cd_bin_cursor){group, genome, spool, cd_block_new(), NULL};
    for (size_t i = 0; i < inputs; i++)
        cursor->tracks[i].intervals = g_array_new(false, false, sizeof(cd_signal_interval));
    return cursor;
}

void cd_bin_cursor_free(cd_bin_cursor *cursor) {
    for (size_t i = 0; cursor->group && i < cursor->group->inputs->len; i++)
        g_array_unref(cursor->tracks[i].intervals);
    cd_block_free(cursor->block);
    g_free(cursor);
}

static void fill_with(double value, double *values, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) values[i] = value;
}

static bool fill_counts(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
    memset(values, 0, span->count * sizeof *values);
    int64_t end = span->first + (int64_t)span->count;
    size_t left;
    const cd_signal_section *section =
        cd_bin_index_from(cursor->group->counts, span->chromosome, span->first, &left);
    for (; left > 0 && section->start < end; section++, left--) {
        if (section != cursor->in_block && !cd_bin_spool_get(cursor->spool, section, cursor->block))
            return false;
        cursor->in_block = section;
        int64_t from = MAX(section->start, span->first), to = MIN(section->end, end);
        CD_SIMD_PICK(cd_packing_unpack)
        (cd_block_packed(cursor->block, 0), (size_t)(from - section->start), (size_t)(to - from),
         values + (from - span->first));
    }
    return true;
}

static bool find_runs(cd_bin_cursor *cursor, size_t which, const cd_bin_span *span,
                      cd_bin_runs *runs) {
    const cd_bin_input *input = cursor->group->inputs->pdata[which];
    const cd_bin_settings *settings = cursor->genome->settings;
    int64_t length = cd_bin_genome_at(cursor->genome, span->chromosome)->length;
    int64_t from = span->first * settings->width;
    int64_t limit = MIN(from + (int64_t)span->count * settings->width, length ? length : INT64_MAX);
    bool missing =
        cursor->group->kind == CD_SIGNAL_TRACK && settings->uncovered == CD_BIN_UNCOVERED_MISSING;
    cd_bin_runs_start(runs, from, limit, settings->width, missing ? NAN : 0);

    loaded_section *loaded = &cursor->tracks[which];
    size_t left;
    const cd_signal_section *section =
        cd_bin_index_from(input->track, span->chromosome, from, &left);
    for (; left > 0 && section->start < limit; section++, left--) {
        if (section != loaded->section &&
            !cd_bin_track_load(input, cursor->spool, span->chromosome, section, cursor->block,
                               loaded->intervals))
            return false;
        loaded->section = section;
        cd_bin_runs_pour(runs, loaded->intervals);
    }
    cd_bin_runs_finish(runs);
    return true;
}

static bool fill_track(cd_bin_cursor *cursor, size_t which, const cd_bin_span *span,
                       double *values) {
    cd_bin_runs runs;
    if (!find_runs(cursor, which, span, &runs)) return false;
    cd_bin_runs_spread(&runs, values);
    return true;
}

/* The mean of the replicates that have a value. */
static bool fill_replicates(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
    g_autofree double *one = g_new(double, span->count), *present = g_new0(double, span->count);
    fill_with(0, values, span->count);
    for (size_t which = 0; which < cursor->group->inputs->len; which++) {
        if (!fill_track(cursor, which, span, one)) return false;
        for (size_t i = 0; i < span->count; i++) {
            values[i] += isnan(one[i]) ? 0 : one[i];
            present[i] += !isnan(one[i]);
        }
    }
    for (size_t i = 0; i < span->count; i++)
        values[i] = present[i] > 0 ? values[i] / present[i] : NAN;
    return true;
}

/* Halves the span until each half is clear of the blacklist, or is one bin. */
static void mask(const cd_bin_genome *genome, cd_bin_span span, double *values) {
    if (!cd_bin_genome_overlaps(genome, genome->blacklist, span.chromosome, span.first,
                                (int64_t)span.count))
        return;
    if (span.count == 1) {
        *values = NAN;
        return;
    }
    size_t half = span.count / 2;
    mask(genome, (cd_bin_span){span.chromosome, span.first, half}, values);
    mask(genome, (cd_bin_span){span.chromosome, span.first + (int64_t)half, span.count - half},
         values + half);
}

static bool fill_span(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
    const cd_bin_group *group = cursor->group;
    if (!group) {
        fill_with(NAN, values, span->count);
        return true;
    }
    bool sound = group->counts             ? fill_counts(cursor, span, values)
                 : group->inputs->len == 1 ? fill_track(cursor, 0, span, values)
                                           : fill_replicates(cursor, span, values);
    mask(cursor->genome, *span, values);
    return sound;
}

static bool is_plain_track(const cd_bin_cursor *cursor, const cd_bin_span *span) {
    const cd_bin_group *group = cursor->group;
    return group && !group->counts && group->inputs->len == 1 &&
           !cd_bin_genome_overlaps(cursor->genome, cursor->genome->blacklist, span->chromosome,
                                   span->first, (int64_t)span->count);
}

bool cd_bin_cursor_put(cd_bin_cursor *cursor, const cd_bin_span *spans, size_t span_count,
                       cd_block *scratch, cd_block *block, size_t column) {
    if (span_count == 1 && is_plain_track(cursor, spans)) {
        cd_bin_runs runs;
        if (!find_runs(cursor, 0, spans, &runs)) return false;
        cd_bin_runs_put(&runs, block, column);
        cd_block_packed(block, column); /* on this thread, rather than the writer's */
        return true;
    }
    cd_block_reset(scratch, 0, 0, block->count);
    double *values = cd_block_put_numbers(scratch, 0);
    for (size_t i = 0; i < span_count; values += spans[i++].count)
        if (!fill_span(cursor, &spans[i], values)) return false;
    cd_block_put_packed(block, column, cd_block_packed(scratch, 0));
    return true;
}
