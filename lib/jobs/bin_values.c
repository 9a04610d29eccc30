#include "jobs/bin_values.h"

#include <math.h>
#include <string.h>

#include "jobs/bin_track.h"

typedef struct {
    const cd_section *section;
    GArray *stretches;
} loaded_section;

struct cd_bin_cursor {
    const cd_bin_group *group;
    const cd_bin_genome *genome;
    cd_spool *spool;
    cd_block *block;
    const cd_section *in_block;
    loaded_section tracks[]; /* for each input */
};

/* Walks along a span of bins while ordered stretches are poured into them. */
typedef struct {
    double *value;      /* of the current bin */
    int64_t start, end; /* of the current bin, in bases */
    int64_t width, limit;
    double blank;           /* what uncovered bases count as: 0, or NaN for not at all */
    double sum, last_value; /* over the parts of the current bin so far */
    int64_t covered, last_part;
} pourer;

cd_bin_cursor *cd_bin_cursor_new(const cd_bin_group *group, const cd_bin_genome *genome,
                                 cd_spool *spool) {
    size_t inputs = group ? group->inputs->len : 0;
    cd_bin_cursor *cursor = g_malloc0(sizeof *cursor + inputs * sizeof(loaded_section));
    *cursor = (cd_bin_cursor){group, genome, spool, cd_block_new(), NULL};
    for (size_t i = 0; i < inputs; i++)
        cursor->tracks[i].stretches = g_array_new(false, false, sizeof(cd_stretch));
    return cursor;
}

void cd_bin_cursor_free(cd_bin_cursor *cursor) {
    for (size_t i = 0; cursor->group && i < cursor->group->inputs->len; i++)
        g_array_unref(cursor->tracks[i].stretches);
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
    const cd_section *section =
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

/* A bin with one value throughout gets exactly that, which a product and a quotient may miss. */
static inline void close_bin(pourer *pour) {
    if (pour->covered == 0) return;
    int64_t bases = isnan(pour->blank) ? pour->covered : MIN(pour->end, pour->limit) - pour->start;
    *pour->value = pour->last_part == bases ? pour->last_value : pour->sum / (double)bases;
    pour->sum = 0;
    pour->covered = 0;
}

static inline void advance(pourer *pour, int64_t bins) {
    pour->value += bins;
    pour->start += bins * pour->width;
    pour->end = pour->start + pour->width;
}

static inline void add_part(pourer *pour, int64_t bases, double value) {
    pour->sum += value * (double)bases;
    pour->covered += bases;
    pour->last_part = bases;
    pour->last_value = value;
}

/* The processor cannot predict where a loop over a stretch's bins ends, and that would be most of
 * the time. So a short stretch is written at a fixed length, and the excess is blanked again. */
static inline void fill_whole_bins(pourer *pour, int64_t bins, double value) {
    enum { FIXED = 16 };
    if (bins > 0 && bins <= FIXED && pour->start + pour->width * 2 * FIXED <= pour->limit) {
#pragma GCC unroll 16
        for (int i = 0; i < FIXED; i++) pour->value[i] = value;
#pragma GCC unroll 16
        for (int i = 0; i < FIXED; i++) pour->value[bins + i] = pour->blank;
    } else {
        fill_with(value, pour->value, (size_t)bins);
    }
    advance(pour, bins);
}

static inline void pour_stretch(pourer *pour, int64_t start, int64_t end, double value) {
    if (start >= pour->end) {
        close_bin(pour);
        advance(pour, (start - pour->start) / pour->width);
    }
    if (start > pour->start) {
        add_part(pour, MIN(end, pour->end) - start, value);
        if (end < pour->end) return;
        close_bin(pour);
        advance(pour, 1);
    }
    fill_whole_bins(pour, (end - pour->start) / pour->width, value);
    if (end > pour->start) add_part(pour, end - pour->start, value);
}

static const cd_stretch *first_ending_after(const GArray *stretches, int64_t position) {
    const cd_stretch *first = (cd_stretch *)stretches->data;
    for (size_t count = stretches->len; count > 0;) {
        size_t half = count / 2;
        bool before = first[half].end <= position;
        first += before ? half + 1 : 0;
        count = before ? count - half - 1 : half;
    }
    return first;
}

static void pour_section(pourer *state, const GArray *stretches, int64_t from) {
    if (stretches->len == 0) return;
    pourer pour = *state; /* a local copy stays in registers */
    const cd_stretch *end = (cd_stretch *)stretches->data + stretches->len;
    for (const cd_stretch *at = first_ending_after(stretches, from);
         at < end && at->start < pour.limit; at++)
        if (!isnan(at->value) && at->value != pour.blank && at->end > at->start)
            pour_stretch(&pour, MAX(at->start, from), MIN(at->end, pour.limit), at->value);
    *state = pour;
}

static bool fill_track(cd_bin_cursor *cursor, size_t which, const cd_bin_span *span,
                       double *values) {
    const cd_bin_input *input = cursor->group->inputs->pdata[which];
    const cd_bin_settings *settings = cursor->genome->settings;
    int64_t length = cd_bin_genome_at(cursor->genome, span->chromosome)->length;
    int64_t from = span->first * settings->width,
            to = from + (int64_t)span->count * settings->width;
    pourer pour = {.value = values,
                   .start = from,
                   .end = from + settings->width,
                   .width = settings->width,
                   .limit = length ? MIN(to, length) : to,
                   .blank = cursor->group->kind == CD_SIGNAL_TRACK &&
                                    settings->uncovered == CD_BIN_UNCOVERED_MISSING
                                ? NAN
                                : 0};
    fill_with(pour.blank, values, span->count);

    loaded_section *loaded = &cursor->tracks[which];
    size_t left;
    const cd_section *section = cd_bin_index_from(input->track, span->chromosome, from, &left);
    for (; left > 0 && section->start < pour.limit; section++, left--) {
        if (section != loaded->section &&
            !cd_bin_track_load(input, cursor->spool, span->chromosome, section, cursor->block,
                               loaded->stretches))
            return false;
        loaded->section = section;
        pour_section(&pour, loaded->stretches, from);
    }
    close_bin(&pour);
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

bool cd_bin_cursor_fill(cd_bin_cursor *cursor, const cd_bin_span *span, double *values) {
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
