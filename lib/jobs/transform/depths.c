/* Records of a sample and of the reference are paired, and summed until they have enough reads. The
 * depth of each mark is fitted to those sums (see stats/depth.h).
 *
 * With no reference, all of the stream is held, and its samples serve as references in turn. A
 * sample's log depth is its mean against them, which is the least-squares answer to all the pairs.
 */
#include "jobs/transform/depths.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/genome/pairs.h"
#include "stream/columns.h"

/* A ratio of small counts is skewed, and differently so at each depth. So records are summed until
 * the two sides, at the shallower one's depth, have this many reads between them. The rule treats
 * both sides alike, which keeps it from biasing their ratio, and drops no record for being zero. */
#define LEAST_READS 50
#define MOST_PAIRS 50000 /* evenly spaced; they fix the depth to about a part in a thousand */

/* Of the stream's own samples. With this limit, time grows only as their number does. */
#define MOST_REFERENCES 8

void cd_depths_clear(cd_depths *self) {
    for (size_t m = 0; m < self->mark_count; m++) {
        cd_depth_mark *mark = &self->marks[m];
        for (cd_depth_fit *fit = mark->fits; fit < mark->fits + self->sample_count; fit++) {
            g_array_unref(fit->sample);
            g_array_unref(fit->reference);
            g_free(fit->used);
        }
        g_free(mark->fits);
        g_array_unref(mark->columns);
        g_array_unref(mark->reference_columns);
    }
    g_free(self->marks);
    cd_names_free(self->names);
    g_free(self->partners);
    g_free(self->chromosomes);
}

static const cd_depth no_depth = {{NAN, NAN}, {NAN, NAN}, 0, 1};

static cd_depth_mark *mark_of(cd_depths *self, const cd_column *column) {
    size_t index = cd_names_add(self->names, column->attributes.mark ?: column->name);
    cd_depth_mark *mark = &self->marks[index];
    if (index < self->mark_count) return mark;
    self->mark_count++;
    mark->name = cd_names_at(self->names, index);
    mark->columns = g_array_new(false, false, sizeof(size_t));
    mark->reference_columns = g_array_new(false, false, sizeof(size_t));
    mark->fits = g_new(cd_depth_fit, self->sample_count);
    for (size_t i = 0; i < self->sample_count; i++)
        mark->fits[i] =
            (cd_depth_fit){g_array_new(false, false, sizeof(double)),
                           g_array_new(false, false, sizeof(double)), .depth = no_depth};
    return mark;
}

bool cd_depths_find_marks(cd_depths *self) {
    cd_source *stream = self->stream, *reference = self->reference;
    g_autofree cd_columns *columns =
        cd_columns_choose_numbers(stream->header, self->settings->columns);
    if (!columns) return false;
    self->marks = g_new0(cd_depth_mark, columns->count);
    g_autofree size_t *theirs = g_new(size_t, columns->count);
    for (size_t i = 0; i < columns->count; i++) {
        const cd_column *column = &stream->header->columns[columns->index[i]];
        theirs[i] = cd_header_require_number(reference->header, column->name);
        if (theirs[i] == CD_NONE) return cd_fail_context("%s", self->reference->name);
        cd_depth_mark *mark = mark_of(self, column);
        g_array_append_val(mark->columns, columns->index[i]);
        g_array_append_val(mark->reference_columns, theirs[i]);
    }
    if (reference != stream) cd_source_keep(reference, theirs, columns->count);
    if (self->settings->table != CD_NB_NORMALIZE_STREAM)
        cd_source_keep(stream, columns->index, columns->count);
    return true;
}

static bool sum_block(const cd_source *side, cd_block *block, const GArray *columns, double *sums) {
    memset(sums, 0, block->count * sizeof *sums);
    for (size_t c = 0; c < columns->len; c++) {
        size_t column = g_array_index(columns, size_t, c);
        const double *values = cd_block_numbers(block, column);
        cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, block->count);
        if (extent.minimum < 0 || extent.maximum > CD_MAX_INTEGER)
            return cd_fail("%s: %s holds %g, but must be counts or their means; normalize "
                           "before any transform",
                           side->name, side->header->columns[column].name,
                           extent.minimum < 0 ? extent.minimum : extent.maximum);
#pragma omp simd
        for (size_t i = 0; i < block->count; i++) sums[i] += values[i];
    }
    return true;
}

/* Each held record's sum of these columns, in the `wanted` samples or, given NULL, in all. */
static bool sum_columns(const cd_source *side, const bool *wanted, const GArray *columns,
                        double *sums) {
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t s = 0; s < side->sequence_count; s++) {
        const cd_sequence *sequence = &side->sequences[s];
        if (wanted && !wanted[sequence->sample]) continue;
        for (size_t i = 0, at = sequence->first; i < sequence->block_count;
             i++, at += block->count) {
            cd_source_block(side, sequence->first_block + i, block);
            if (!sum_block(side, block, columns, sums + at)) return false;
        }
    }
    return true;
}

static bool are_counts(const cd_source *side, const GArray *columns) {
    for (size_t c = 0; c < columns->len; c++)
        if (side->header->columns[g_array_index(columns, size_t, c)].type != CD_INTEGER)
            return false;
    return true;
}

typedef struct {
    double sample, reference;
} paired_sums;

static void add_record(paired_sums *sums, double sample, double reference) {
    if (isnan(sample + reference)) return;
    sums->sample += sample;
    sums->reference += reference;
}

static bool is_positive(paired_sums sums) {
    return sums.sample >= FLT_MIN && sums.reference >= FLT_MIN;
}

static void add_pair(cd_depth_fit *fit, paired_sums *open) {
    g_array_append_val(fit->sample, open->sample);
    g_array_append_val(fit->reference, open->reference);
    *open = (paired_sums){0};
}

/* For each sample, what a read of each side is worth at the shallower one's depth; g_free it. */
static paired_sums *find_weights(size_t sample_count, const GArray *runs, const double *own,
                                 const double *other) {
    paired_sums *weights = g_new0(paired_sums, sample_count);
    for (size_t r = 0; r < runs->len; r++) {
        cd_pair_run run = g_array_index(runs, cd_pair_run, r);
        paired_sums totals = weights[run.sample];
        for (size_t i = 0; i < run.count; i++)
            add_record(&totals, own[run.first + i], other[run.second + i]);
        weights[run.sample] = totals;
    }
    for (size_t i = 0; i < sample_count; i++) {
        double least = MIN(weights[i].sample, weights[i].reference);
        weights[i] = (paired_sums){least / weights[i].sample, least / weights[i].reference};
    }
    return weights;
}

static void gather_pairs(const cd_depths *self, cd_depth_mark *mark, const GArray *runs,
                         const double *own, const double *other, double least) {
    g_autofree paired_sums *weights = find_weights(self->sample_count, runs, own, other);
    g_autofree paired_sums *open = g_new0(paired_sums, self->sample_count);
    for (size_t r = 0; r < runs->len; r++) {
        cd_pair_run run = g_array_index(runs, cd_pair_run, r);
        paired_sums sums = open[run.sample], weight = weights[run.sample];
        for (size_t i = 0; i < run.count; i++) {
            add_record(&sums, own[run.first + i], other[run.second + i]);
            if (sums.sample * weight.sample + sums.reference * weight.reference >= least &&
                is_positive(sums))
                add_pair(&mark->fits[run.sample], &sums);
        }
        open[run.sample] = sums;
    }
    /* What is left over counts only where there is nothing else. */
    for (size_t i = 0; i < self->sample_count; i++)
        if (mark->fits[i].sample->len == 0 && is_positive(open[i]))
            add_pair(&mark->fits[i], &open[i]);
}

/* Keeps at most `most` values, at even spaces, and gives back the memory of the others. */
static void thin(GArray **values, size_t most) {
    g_autoptr(GArray) all = *values;
    size_t count = MIN(all->len, most);
    *values = g_array_sized_new(false, false, sizeof(double), (guint)count);
    g_array_set_size(*values, (guint)count);
    for (size_t i = 0; i < count; i++)
        g_array_index(*values, double, i) = g_array_index(all, double, i * all->len / count);
}

static const char *side_name(const cd_depths *self, const cd_source *side, size_t sample) {
    return self->stream == self->reference ? cd_names_at(side->header->samples, sample)
                                           : side->name;
}

/* A mark with no reads in a sample is zero at any depth, but one with reads needs a pair. */
static bool check_pairs(const cd_depths *self, const cd_depth_mark *mark, const double *own) {
    const cd_source *stream = self->stream;
    for (size_t s = 0; s < stream->sequence_count; s++) {
        const cd_sequence *sequence = &stream->sequences[s];
        if (mark->fits[sequence->sample].sample->len > 0) continue;
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++)
            if (own[i] > 0)
                return cd_fail("%s and %s have no reads of %s on the records that they share, so "
                               "it has no scale; leave it out with -c",
                               side_name(self, stream, sequence->sample),
                               side_name(self, self->reference, self->partners[sequence->sample]),
                               mark->name);
    }
    return true;
}

/* Gathers the pairs of the held samples, and lists in `ready` each fit that got some. */
static bool gather_marks(cd_depths *self, GPtrArray *ready) {
    g_autoptr(GArray) runs =
        cd_pairs_find(self->stream, self->reference, self->partners, &self->chromosomes);
    if (!runs) return false;
    const cd_source *stream = self->stream, *reference = self->reference;
    g_autofree bool *wanted = g_new0(bool, cd_names_count(reference->header->samples));
    for (size_t s = 0; s < stream->sequence_count; s++)
        wanted[self->partners[stream->sequences[s].sample]] = true;
    g_autofree double *own = g_new(double, stream->count);
    g_autofree double *other = g_new(double, reference->count);
    for (cd_depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++) {
        if (!sum_columns(self->stream, NULL, mark->columns, own) ||
            !sum_columns(self->reference, wanted, mark->reference_columns, other))
            return false;
        bool counts = are_counts(self->stream, mark->columns) &&
                      are_counts(self->reference, mark->reference_columns);
        gather_pairs(self, mark, runs, own, other, counts ? LEAST_READS : 0);
        bool lacking = stream == reference && mark->fits[self->partners[0]].sample->len == 0;
        if (!lacking && !check_pairs(self, mark, own)) return false;
        for (size_t s = 0; s < stream->sequence_count; s += cd_source_sample_span(stream, s)) {
            cd_depth_fit *fit = &mark->fits[stream->sequences[s].sample];
            thin(&fit->sample, MOST_PAIRS);
            thin(&fit->reference, MOST_PAIRS);
            if (fit->sample->len > 0) g_ptr_array_add(ready, fit);
        }
    }
    return true;
}

static void fit_depth(cd_depth_fit *fit, const cd_nb_normalize_settings *settings) {
    fit->pair_count = fit->sample->len;
    fit->used = g_new(bool, fit->pair_count);
    fit->depth = cd_depth_estimate((double *)fit->sample->data, (double *)fit->reference->data,
                                   fit->pair_count, settings->trim, fit->used);
    if (settings->table == CD_NB_NORMALIZE_PAIRS) return;
    thin(&fit->sample, 0);
    thin(&fit->reference, 0);
    g_clear_pointer(&fit->used, g_free);
}

bool cd_depths_fit_held(cd_depths *self) {
    g_autoptr(GPtrArray) ready = g_ptr_array_new();
    if (!gather_marks(self, ready)) return false;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < ready->len; i++) fit_depth(ready->pdata[i], self->settings);
    return true;
}

static int compare_names(const void *first, const void *second, void *names) {
    return strcmp(cd_names_at(names, *(const size_t *)first),
                  cd_names_at(names, *(const size_t *)second));
}

/* The samples in the order of their names, which no order of the stream changes. */
static GArray *samples_by_name(const cd_source *stream) {
    GArray *samples = g_array_new(false, false, sizeof(size_t));
    for (size_t s = 0; s < stream->sequence_count; s += cd_source_sample_span(stream, s))
        g_array_append_val(samples, stream->sequences[s].sample);
    g_array_sort_with_data(samples, compare_names, stream->header->samples);
    return samples;
}

/* A sample's fits of one mark against the stream's own references. */
typedef struct {
    double log_depth; /* their sum, and in the end their mean */
    size_t references, pairs, used, sample;
} pooled_fit;

/* Adds the mark's latest fits to `pooled`, and empties them. Says if it has references enough. */
static bool pool_fits(const cd_depths *self, cd_depth_mark *mark, pooled_fit *pooled) {
    size_t most = 0;
    for (size_t i = 0; i < self->sample_count; i++) {
        cd_depth_fit *fit = &mark->fits[i];
        if (fit->pair_count > 0 && pooled[i].references < MOST_REFERENCES) {
            pooled[i].log_depth += log(fit->depth.factor);
            pooled[i].references++;
            pooled[i].pairs += fit->pair_count;
            pooled[i].used += fit->depth.used;
        }
        fit->pair_count = 0;
        fit->depth = no_depth;
        most = MAX(most, pooled[i].references);
    }
    return most == MOST_REFERENCES;
}

static int compare_depths(const void *first, const void *second) {
    double own = ((const pooled_fit *)first)->log_depth;
    double other = ((const pooled_fit *)second)->log_depth;
    return (own > other) - (own < other);
}

/* The common scale is the median sample's, which a failed library cannot drag down. Of two it is
 * the shallower's, since multiplied counts would look more exact than they are. */
static void settle_scale(const cd_depths *self, cd_depth_mark *mark, pooled_fit *pooled) {
    size_t count = 0;
    for (size_t i = 0; i < self->sample_count; i++) {
        if (pooled[i].references == 0) continue;
        pooled[i].log_depth /= (double)pooled[i].references;
        pooled[i].sample = i;
        pooled[count++] = pooled[i];
    }
    if (count == 0) return;
    qsort(pooled, count, sizeof *pooled, compare_depths);
    const pooled_fit *median = &pooled[(count - 1) / 2];
    mark->scale_sample = median->sample;
    for (const pooled_fit *own = pooled; own < pooled + count; own++) {
        cd_depth_fit *fit = &mark->fits[own->sample];
        fit->depth.factor = exp(own->log_depth - median->log_depth);
        fit->pair_count = own->pairs;
        fit->depth.used = own->used;
    }
}

bool cd_depths_fit_common(cd_depths *self) {
    if (!cd_source_hold(self->stream, CD_ANALYSIS_MEMORY)) return false;
    if (self->stream->count == 0) return cd_fail("%s holds no records", self->stream->name);
    g_autoptr(GArray) references = samples_by_name(self->stream);
    g_autofree pooled_fit *pooled = g_new0(pooled_fit, (self->mark_count * self->sample_count));
    self->partners = g_new(size_t, self->sample_count);
    bool enough = false;
    for (size_t r = 0; !enough && r < references->len; r++) {
        for (size_t i = 0; i < self->sample_count; i++)
            self->partners[i] = g_array_index(references, size_t, r);
        if (!cd_depths_fit_held(self)) return false;
        enough = true;
        for (size_t m = 0; m < self->mark_count; m++)
            enough &= pool_fits(self, &self->marks[m], pooled + m * self->sample_count);
    }
    for (size_t m = 0; m < self->mark_count; m++)
        settle_scale(self, &self->marks[m], pooled + m * self->sample_count);
    return true;
}
