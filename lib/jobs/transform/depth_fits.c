#include "jobs/transform/depth_fits.h"

#include <float.h>
#include <gsl/gsl_errno.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"

/* A ratio of small counts is skewed, and differently so at each depth. So records are summed until
 * the two sides, at the shallower one's depth, have this many reads between them. The rule treats
 * both sides alike, which keeps it from biasing their ratio, and drops no record for being zero. */
#define LEAST_READS 50
#define MOST_PAIRS 50000 /* evenly spaced; they fix the depth to about a part in a thousand */

void cd_depth_fits_free(cd_depth_fits *fits) {
    if (!fits) return;
    for (cd_depth_mark *mark = fits->marks; mark < fits->marks + fits->mark_count; mark++) {
        for (cd_depth_fit *fit = mark->fits; fit < mark->fits + fits->sample_count; fit++) {
            g_array_unref(fit->sample);
            g_array_unref(fit->reference);
            g_free(fit->used);
        }
        g_free(mark->fits);
        g_array_unref(mark->columns);
        g_array_unref(mark->reference_columns);
    }
    g_free(fits->marks);
    cd_names_free(fits->names);
    g_free(fits->partners);
    g_free(fits);
}

static cd_depth_mark *mark_of(cd_depth_fits *fits, const cd_column *column) {
    const char *name = column->attributes.mark;
    size_t index = cd_names_add(fits->names, name ? name : column->name);
    cd_depth_mark *mark = &fits->marks[index];
    if (index < fits->mark_count) return mark;
    fits->mark_count++;
    mark->name = cd_names_at(fits->names, index);
    mark->columns = g_array_new(false, false, sizeof(size_t));
    mark->reference_columns = g_array_new(false, false, sizeof(size_t));
    mark->fits = g_new0(cd_depth_fit, fits->sample_count);
    for (size_t i = 0; i < fits->sample_count; i++) {
        mark->fits[i].sample = g_array_new(false, false, sizeof(double));
        mark->fits[i].reference = g_array_new(false, false, sizeof(double));
    }
    return mark;
}

/* Each record's sum of these columns. Block by block, since a whole column of bins is large. */
static bool sum_columns(cd_pair_side side, const GArray *columns, double *sums, bool *counts) {
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t index = 0; cd_table_block(side.table, index, block); index++) {
        memset(sums, 0, block->count * sizeof *sums);
        for (size_t c = 0; c < columns->len; c++) {
            const cd_column *column =
                &side.table->header->columns[g_array_index(columns, size_t, c)];
            const double *values = cd_block_numbers(block, g_array_index(columns, size_t, c));
            cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, block->count);
            if (extent.minimum < 0 || extent.maximum > CD_MAX_INTEGER)
                return cd_fail("%s: %s holds %g, but must be counts or their means; normalize "
                               "before any transform",
                               side.source, column->name,
                               extent.minimum < 0 ? extent.minimum : extent.maximum);
            *counts &= column->type == CD_INTEGER;
            for (size_t i = 0; i < block->count; i++) sums[i] += values[i];
        }
        sums += block->count;
    }
    return true;
}

typedef struct {
    double sample, reference;
} stretch;

static void add_record(stretch *sums, double sample, double reference) {
    if (isnan(sample + reference)) return;
    sums->sample += sample;
    sums->reference += reference;
}

static bool is_positive(stretch sums) {
    return sums.sample >= FLT_MIN && sums.reference >= FLT_MIN;
}

static void add_pair(cd_depth_fit *fit, stretch *open) {
    g_array_append_val(fit->sample, open->sample);
    g_array_append_val(fit->reference, open->reference);
    *open = (stretch){0};
}

/* For each sample, what a read of each side is worth at the shallower one's depth; g_free it. */
static stretch *find_weights(size_t sample_count, const GArray *runs, const double *own,
                             const double *other) {
    stretch *weights = g_new0(stretch, sample_count);
    for (size_t r = 0; r < runs->len; r++) {
        cd_pair_run run = g_array_index(runs, cd_pair_run, r);
        stretch totals = weights[run.sample];
        for (size_t i = 0; i < run.count; i++)
            add_record(&totals, own[run.first + i], other[run.second + i]);
        weights[run.sample] = totals;
    }
    for (size_t i = 0; i < sample_count; i++) {
        double least = MIN(weights[i].sample, weights[i].reference);
        weights[i] = (stretch){least / weights[i].sample, least / weights[i].reference};
    }
    return weights;
}

static void gather_pairs(const cd_depth_fits *fits, cd_depth_mark *mark, const GArray *runs,
                         const double *own, const double *other, double least) {
    g_autofree stretch *weights = find_weights(fits->sample_count, runs, own, other);
    g_autofree stretch *open = g_new0(stretch, fits->sample_count);
    for (size_t r = 0; r < runs->len; r++) {
        cd_pair_run run = g_array_index(runs, cd_pair_run, r);
        stretch sums = open[run.sample], weight = weights[run.sample];
        for (size_t i = 0; i < run.count; i++) {
            add_record(&sums, own[run.first + i], other[run.second + i]);
            if (sums.sample * weight.sample + sums.reference * weight.reference >= least &&
                is_positive(sums))
                add_pair(&mark->fits[run.sample], &sums);
        }
        open[run.sample] = sums;
    }
    /* What is left over counts only where there is nothing else. */
    for (size_t i = 0; i < fits->sample_count; i++)
        if (mark->fits[i].sample->len == 0 && is_positive(open[i]))
            add_pair(&mark->fits[i], &open[i]);
}

static void thin(GArray *values) {
    if (values->len <= MOST_PAIRS) return;
    for (size_t i = 0; i < MOST_PAIRS; i++)
        g_array_index(values, double, i) =
            g_array_index(values, double, i * values->len / MOST_PAIRS);
    g_array_set_size(values, MOST_PAIRS);
}

/* A mark with no reads in a sample is zero at any depth, but one with reads needs a pair. */
static bool check_pairs(const cd_depth_mark *mark, cd_pair_side stream, cd_pair_side reference,
                        const double *own) {
    for (size_t s = 0; s < stream.table->sequence_count; s++) {
        const cd_sequence *sequence = &stream.table->sequences[s];
        if (mark->fits[sequence->sample].sample->len > 0) continue;
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++)
            if (own[i] > 0)
                return cd_fail("%s and %s have no reads of %s on the records that they share, so "
                               "it has no scale; leave it out with -c",
                               stream.source, reference.source, mark->name);
    }
    return true;
}

static bool gather_marks(cd_depth_fits *fits, cd_pair_side stream, cd_pair_side reference) {
    g_autoptr(GArray) runs = cd_pairs_find(stream, reference, fits->partners);
    if (!runs) return false;
    g_autofree double *own = g_new(double, stream.table->count);
    g_autofree double *other = g_new(double, reference.table->count);
    for (cd_depth_mark *mark = fits->marks; mark < fits->marks + fits->mark_count; mark++) {
        bool counts = true;
        if (!sum_columns(stream, mark->columns, own, &counts) ||
            !sum_columns(reference, mark->reference_columns, other, &counts))
            return false;
        gather_pairs(fits, mark, runs, own, other, counts ? LEAST_READS : 0);
        if (!check_pairs(mark, stream, reference, own)) return false;
        for (size_t i = 0; i < fits->sample_count; i++) {
            thin(mark->fits[i].sample);
            thin(mark->fits[i].reference);
        }
    }
    return true;
}

static void estimate(cd_depth_fit *fit, double trim) {
    fit->depth = (cd_depth){{NAN, NAN}, {NAN, NAN}, 0, 1};
    if (fit->sample->len == 0) return;
    fit->used = g_new(bool, fit->sample->len);
    fit->depth = cd_depth_estimate((double *)fit->sample->data, (double *)fit->reference->data,
                                   fit->sample->len, trim, fit->used);
}

cd_depth_fits *cd_depth_fits_new(cd_pair_side stream, cd_pair_side reference,
                                 const cd_columns *columns, double trim) {
    const cd_header *header = stream.table->header;
    g_autoptr(cd_depth_fits) fits = g_new0(cd_depth_fits, 1);
    fits->sample_count = cd_names_count(header->samples);
    fits->marks = g_new0(cd_depth_mark, columns->count);
    fits->names = cd_names_new();
    for (size_t i = 0; i < columns->count; i++) {
        const cd_column *column = &header->columns[columns->index[i]];
        size_t partner = cd_header_require_number(reference.table->header, column->name);
        if (partner == CD_NONE) {
            cd_fail_context("%s", reference.source);
            return NULL;
        }
        cd_depth_mark *mark = mark_of(fits, column);
        g_array_append_val(mark->columns, columns->index[i]);
        g_array_append_val(mark->reference_columns, partner);
    }
    fits->partners = cd_pairs_samples(stream, reference);
    if (!fits->partners || !gather_marks(fits, stream, reference)) return NULL;

    gsl_set_error_handler_off();
#pragma omp parallel for collapse(2) schedule(dynamic)
    for (size_t mark = 0; mark < fits->mark_count; mark++)
        for (size_t sample = 0; sample < fits->sample_count; sample++)
            estimate(&fits->marks[mark].fits[sample], trim);
    return g_steal_pointer(&fits);
}
