/* Records of a sample and of the reference are paired, and summed until they have enough reads. The
 * depth of each mark is fitted to those sums (see stats/depth.h), and the mark is divided by it.
 * The reference's marks are held throughout, and the stream a sample at a time. */
#include "jobs/transform/nb_normalize.h"

#include <float.h>
#include <gsl/gsl_errno.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/genome/pairs.h"
#include "stats/depth.h"
#include "stream/columns.h"
#include "stream/results.h"

/* A ratio of small counts is skewed, and differently so at each depth. So records are summed until
 * the two sides, at the shallower one's depth, have this many reads between them. The rule treats
 * both sides alike, which keeps it from biasing their ratio, and drops no record for being zero. */
#define LEAST_READS 50
#define MOST_PAIRS 50000 /* evenly spaced; they fix the depth to about a part in a thousand */

#define LEAST_HELD 1000000 /* records; small samples are fitted together, on many threads */

/* A pair is the sums over consecutive records: one record, unless it has few reads. */
typedef struct {
    GArray *sample, *reference; /* doubles; kept after the fit only for --table pairs */
    bool *used;                 /* likewise */
    size_t pair_count;          /* 0 until it is fitted */
    cd_depth depth;
} depth_fit;

/* A column, or all of the windows that tss-window made of one. */
typedef struct {
    const char *name;
    GArray *columns, *reference_columns; /* size_t */
    depth_fit *fits;                     /* for each sample */
} depth_mark;

typedef struct {
    const cd_nb_normalize_settings *settings;
    cd_source *stream, *reference;
    size_t mark_count, sample_count;
    depth_mark *marks;
    cd_names *names;     /* of the marks */
    size_t *partners;    /* for each sample, the reference's */
    size_t *chromosomes; /* for cd_pairs_find() */
    cd_header *header;   /* of the output */
    size_t sample;       /* of the block last divided */
    double *remainders;  /* of rounding in that sample, for each column */
} depth_job;

static void depth_job_clear(depth_job *self) {
    for (size_t m = 0; m < self->mark_count; m++) {
        depth_mark *mark = &self->marks[m];
        for (depth_fit *fit = mark->fits; fit < mark->fits + self->sample_count; fit++) {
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
    cd_header_free(self->header);
    g_free(self->remainders);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(depth_job, depth_job_clear)

static depth_mark *mark_of(depth_job *self, const cd_column *column) {
    size_t index = cd_names_add(self->names, column->attributes.mark ?: column->name);
    depth_mark *mark = &self->marks[index];
    if (index < self->mark_count) return mark;
    self->mark_count++;
    mark->name = cd_names_at(self->names, index);
    mark->columns = g_array_new(false, false, sizeof(size_t));
    mark->reference_columns = g_array_new(false, false, sizeof(size_t));
    mark->fits = g_new(depth_fit, self->sample_count);
    for (size_t i = 0; i < self->sample_count; i++)
        mark->fits[i] = (depth_fit){g_array_new(false, false, sizeof(double)),
                                    g_array_new(false, false, sizeof(double)),
                                    .depth = {{NAN, NAN}, {NAN, NAN}, 0, 1}};
    return mark;
}

/* Only the marks of the reference are held, and only those of the stream unless it is written. */
static bool find_marks(depth_job *self) {
    cd_source *stream = self->stream, *reference = self->reference;
    g_autofree cd_columns *columns =
        cd_columns_choose_numbers(stream->header, self->settings->columns);
    if (!columns) return false;
    self->marks = g_new0(depth_mark, columns->count);
    g_autofree size_t *theirs = g_new(size_t, columns->count);
    for (size_t i = 0; i < columns->count; i++) {
        const cd_column *column = &stream->header->columns[columns->index[i]];
        theirs[i] = cd_header_require_number(reference->header, column->name);
        if (theirs[i] == CD_NONE) return cd_fail_context("%s", self->reference->name);
        depth_mark *mark = mark_of(self, column);
        g_array_append_val(mark->columns, columns->index[i]);
        g_array_append_val(mark->reference_columns, theirs[i]);
    }
    cd_source_keep(reference, theirs, columns->count);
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

static void add_pair(depth_fit *fit, paired_sums *open) {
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

static void gather_pairs(const depth_job *self, depth_mark *mark, const GArray *runs,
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

/* A mark with no reads in a sample is zero at any depth, but one with reads needs a pair. */
static bool check_pairs(const depth_job *self, const depth_mark *mark, const double *own) {
    const cd_source *stream = self->stream;
    for (size_t s = 0; s < stream->sequence_count; s++) {
        const cd_sequence *sequence = &stream->sequences[s];
        if (mark->fits[sequence->sample].sample->len > 0) continue;
        for (size_t i = sequence->first; i < sequence->first + sequence->count; i++)
            if (own[i] > 0)
                return cd_fail("%s and %s have no reads of %s on the records that they share, so "
                               "it has no scale; leave it out with -c",
                               self->stream->name, self->reference->name, mark->name);
    }
    return true;
}

/* Gathers the pairs of the held samples, and lists in `ready` each fit that got some. */
static bool gather_marks(depth_job *self, GPtrArray *ready) {
    g_autoptr(GArray) runs =
        cd_pairs_find(self->stream, self->reference, self->partners, &self->chromosomes);
    if (!runs) return false;
    const cd_source *stream = self->stream, *reference = self->reference;
    g_autofree bool *wanted = g_new0(bool, cd_names_count(reference->header->samples));
    for (size_t s = 0; s < stream->sequence_count; s++)
        wanted[self->partners[stream->sequences[s].sample]] = true;
    g_autofree double *own = g_new(double, stream->count);
    g_autofree double *other = g_new(double, reference->count);
    for (depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++) {
        if (!sum_columns(self->stream, NULL, mark->columns, own) ||
            !sum_columns(self->reference, wanted, mark->reference_columns, other))
            return false;
        bool counts = are_counts(self->stream, mark->columns) &&
                      are_counts(self->reference, mark->reference_columns);
        gather_pairs(self, mark, runs, own, other, counts ? LEAST_READS : 0);
        if (!check_pairs(self, mark, own)) return false;
        for (size_t s = 0; s < stream->sequence_count; s += cd_source_sample_span(stream, s)) {
            depth_fit *fit = &mark->fits[stream->sequences[s].sample];
            thin(&fit->sample, MOST_PAIRS);
            thin(&fit->reference, MOST_PAIRS);
            if (fit->sample->len > 0) g_ptr_array_add(ready, fit);
        }
    }
    return true;
}

static void fit_depth(depth_fit *fit, const cd_nb_normalize_settings *settings) {
    fit->pair_count = fit->sample->len;
    fit->used = g_new(bool, fit->pair_count);
    fit->depth = cd_depth_estimate((double *)fit->sample->data, (double *)fit->reference->data,
                                   fit->pair_count, settings->trim, fit->used);
    if (settings->table == CD_NB_NORMALIZE_PAIRS) return;
    thin(&fit->sample, 0);
    thin(&fit->reference, 0);
    g_clear_pointer(&fit->used, g_free);
}

static bool fit_held_samples(depth_job *self) {
    g_autoptr(GPtrArray) ready = g_ptr_array_new();
    if (!gather_marks(self, ready)) return false;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < ready->len; i++) fit_depth(ready->pdata[i], self->settings);
    return true;
}

static void print_fit(cd_results *results, const char *sample, const char *mark,
                      const depth_fit *fit) {
    cd_results_text(results, sample);
    cd_results_text(results, mark);
    cd_results_number(results, fit->depth.factor);
    cd_results_count(results, fit->pair_count);
    cd_results_count(results, fit->depth.used);
    CD_RESULTS_NUMBERS(results, log(fit->depth.forward.ratio), fit->depth.forward.theta,
                       log(fit->depth.reverse.ratio), fit->depth.reverse.theta);
}

static void print_pairs(cd_results *results, const char *sample, const char *mark,
                        const depth_fit *fit) {
    for (size_t i = 0; i < fit->sample->len; i++) {
        cd_results_text(results, sample);
        cd_results_text(results, mark);
        cd_results_number(results, g_array_index(fit->sample, double, i));
        cd_results_number(results, g_array_index(fit->reference, double, i));
        cd_results_count(results, fit->used[i]);
    }
}

static bool print_table(const depth_job *self, const char *path) {
    const cd_names *samples = self->stream->header->samples;
    bool pairs = self->settings->table == CD_NB_NORMALIZE_PAIRS;
    g_autoptr(cd_results) results =
        cd_results_open(path, pairs ? "sample\tmark\tvalue\treference\tused"
                                    : "sample\tmark\tfactor\tpairs\tused\tintercept\ttheta\t"
                                      "reverse_intercept\treverse_theta");
    if (!results) return false;
    for (size_t sample = 0; sample < self->sample_count; sample++)
        for (const depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++)
            (pairs ? print_pairs : print_fit)(results, cd_names_at(samples, sample), mark->name,
                                              &mark->fits[sample]);
    return cd_results_finish(results);
}

static void say_factors(const depth_job *self) {
    for (size_t sample = 0; sample < self->sample_count; sample++) {
        const char *name = cd_names_at(self->stream->header->samples, sample);
        g_autoptr(GString) factors = g_string_new("");
        for (size_t i = 0; i < self->mark_count; i++)
            g_string_append_printf(factors, "%s%s by %.4g", i ? ", " : "", self->marks[i].name,
                                   self->marks[i].fits[sample].depth.factor);
        cd_say("%s%sdivided %s", name, name[0] ? ": " : "", factors->str);
    }
}

/* Count models allow for depth by the library sizes, and must not do so a second time. */
static void take_library_sizes(const depth_job *self, cd_column *column,
                               const cd_column *reference) {
    const double *theirs = cd_column_library_sizes(reference);
    cd_arrays_remove(&column->per_sample, CD_SPIKE_IN);
    if (!theirs) {
        cd_arrays_remove(&column->per_sample, CD_LIBRARY_SIZE);
        return;
    }
    cd_array *sizes = cd_array_of_list(CD_LIBRARY_SIZE, self->sample_count, NULL);
    for (size_t sample = 0; sample < self->sample_count; sample++)
        sizes->values[sample] = theirs[self->partners[sample]];
    cd_arrays_put(&column->per_sample, sizes);
}

/* Counts stay whole. Plain rounding would bias the many small ones, so each record hands what
 * rounding took or gave on to the next. A zero stays zero. */
static void divide_counts(double *values, size_t count, double factor, double *remainder) {
    double carried = *remainder;
    for (size_t i = 0; i < count; i++) {
        if (!(values[i] > 0)) continue;
        double exact = values[i] / factor + carried;
        values[i] = (double)(int64_t)(MIN(exact, CD_MAX_INTEGER) + 0.5);
        carried = MIN(exact, CD_MAX_INTEGER) - values[i];
    }
    *remainder = carried;
}

static cd_block *divide_block(cd_block *block, void *context) {
    depth_job *self = context;
    if (block->sample != self->sample)
        memset(self->remainders, 0, self->header->column_count * sizeof(double));
    self->sample = block->sample;
    for (const depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++) {
        double factor = mark->fits[block->sample].depth.factor;
        for (size_t c = 0; c < mark->columns->len; c++) {
            size_t column = g_array_index(mark->columns, size_t, c);
            double *values = cd_block_edit_numbers(block, column);
            if (self->header->columns[column].type == CD_INTEGER)
                divide_counts(values, block->count, factor, &self->remainders[column]);
            else
                for (size_t i = 0; i < block->count; i++) values[i] /= factor;
        }
    }
    return block;
}

/* With no writer, it only fits. A stream with no records is refused when it is paired. */
static bool normalize_samples(depth_job *self, cd_writer *writer) {
    cd_source *stream = self->stream;
    stream->least_held = cd_pairs_use_ids(self->stream, self->reference) ? SIZE_MAX : LEAST_HELD;
    if (!cd_source_hold(self->reference, CD_ANALYSIS_MEMORY)) return false;
    cd_read read = cd_source_hold_sample(stream, CD_ANALYSIS_MEMORY);
    if (read == CD_READ_FAILED) return false;
    do {
        if (!fit_held_samples(self) ||
            (writer && !cd_source_map_into(writer, stream, divide_block, self)))
            return false;
    } while ((read = cd_source_hold_sample(stream, CD_ANALYSIS_MEMORY)) == CD_READ_OK);
    return read == CD_READ_END;
}

static bool write_divided(depth_job *self, const cd_call *call) {
    cd_header *header = self->header = cd_header_copy(self->stream->header);
    const cd_header *reference = self->reference->header;
    for (const depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++) {
        for (size_t c = 0; c < mark->columns->len; c++) {
            cd_column *own = &header->columns[g_array_index(mark->columns, size_t, c)];
            const cd_column *theirs =
                &reference->columns[g_array_index(mark->reference_columns, size_t, c)];
            take_library_sizes(self, own, theirs);
            if (theirs->type == CD_REAL) own->type = CD_REAL;
        }
    }
    cd_header_forget_libraries(header);
    self->remainders = g_new0(double, header->column_count);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer || !normalize_samples(self, writer)) return false;
    say_factors(self);
    return cd_writer_finish(writer);
}

bool cd_nb_normalize(const cd_call *call, const cd_nb_normalize_settings *settings) {
    if (!settings->reference) return cd_fail_usage("give the reference, with --reference FILE");
    if (settings->trim > 0 && settings->trim < 1)
        return cd_fail_usage("--trim takes 0, to use every pair, or a number from 1 up");
    if (cd_path_is_standard(settings->reference) && cd_path_is_standard(call->input))
        return cd_fail_usage("only one stream can be standard input");
    g_autoptr(cd_source) reference = cd_source_open(settings->reference);
    g_autoptr(cd_source) stream = reference ? cd_source_open(call->input) : NULL;
    if (!stream) return false;
    g_auto(depth_job) self = {settings, stream, reference,
                              .sample_count = cd_names_count(stream->header->samples),
                              .names = cd_names_new()};
    if (!find_marks(&self)) return false;
    self.partners = cd_pairs_samples(self.stream, self.reference);
    if (!self.partners) return false;
    gsl_set_error_handler_off();
    if (settings->table == CD_NB_NORMALIZE_STREAM) return write_divided(&self, call);
    return normalize_samples(&self, NULL) && print_table(&self, call->output);
}
