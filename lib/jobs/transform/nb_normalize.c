/* Each mark is divided by its depth; see depths.h. A reference's marks are held throughout, and the
 * stream a sample at a time. With no reference all of the stream is held. */
#include "jobs/transform/nb_normalize.h"

#include <gsl/gsl_errno.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/pairs.h"
#include "jobs/transform/depths.h"
#include "stream/results.h"
#include "stream/size_factors.h"

#define LEAST_HELD 1000000 /* records; small samples are fitted together, on many threads */

static void print_fit(cd_results *results, const char *sample, const char *mark,
                      const cd_depth_fit *fit) {
    cd_results_text(results, sample);
    cd_results_text(results, mark);
    cd_results_number(results, fit->depth.factor);
    cd_results_count(results, fit->pair_count);
    cd_results_count(results, fit->depth.used);
    CD_RESULTS_NUMBERS(results, log(fit->depth.forward.ratio), fit->depth.forward.theta,
                       log(fit->depth.reverse.ratio), fit->depth.reverse.theta);
}

static void print_pairs(cd_results *results, const char *sample, const char *mark,
                        const cd_depth_fit *fit) {
    for (size_t i = 0; i < fit->sample->len; i++) {
        cd_results_text(results, sample);
        cd_results_text(results, mark);
        cd_results_number(results, g_array_index(fit->sample, double, i));
        cd_results_number(results, g_array_index(fit->reference, double, i));
        cd_results_count(results, fit->used[i]);
    }
}

static bool print_table(const cd_depths *self, const char *path) {
    const cd_names *samples = self->stream->header->samples;
    bool pairs = self->settings->table == CD_NB_NORMALIZE_PAIRS;
    g_autoptr(cd_results) results =
        cd_results_open(path, pairs ? "sample\tmark\tvalue\treference\tused"
                                    : "sample\tmark\tfactor\tpairs\tused\tintercept\ttheta\t"
                                      "reverse_intercept\treverse_theta");
    if (!results) return false;
    for (size_t sample = 0; sample < self->sample_count; sample++)
        for (const cd_depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++)
            (pairs ? print_pairs : print_fit)(results, cd_names_at(samples, sample), mark->name,
                                              &mark->fits[sample]);
    return cd_results_finish(results);
}

static void say_factors(const cd_depths *self) {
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
static void take_library_sizes(const cd_depths *self, const cd_depth_mark *mark, cd_column *column,
                               const cd_column *reference) {
    const double *theirs = cd_column_library_sizes(reference);
    cd_arrays_remove(&column->per_sample, CD_SPIKE_IN);
    cd_arrays_remove(&column->per_sample, CD_SIZE_FACTOR);
    if (!theirs) {
        cd_arrays_remove(&column->per_sample, CD_LIBRARY_SIZE);
        return;
    }
    cd_array *sizes = cd_array_of_list(CD_LIBRARY_SIZE, self->sample_count, NULL);
    for (size_t sample = 0; sample < self->sample_count; sample++)
        sizes->values[sample] =
            theirs[self->stream == self->reference ? mark->scale_sample : self->partners[sample]];
    cd_arrays_put(&column->per_sample, sizes);
}

typedef struct {
    const cd_depths *depths;
    const cd_header *header; /* of the output */
    cd_writer *writer;
    size_t sample;      /* of the block last divided */
    double *remainders; /* of rounding in that sample, for each column */
} divider;

static cd_block *divide_block(cd_block *block, void *context) {
    divider *self = context;
    if (block->sample != self->sample)
        memset(self->remainders, 0, self->header->column_count * sizeof(double));
    self->sample = block->sample;
    for (size_t m = 0; m < self->depths->mark_count; m++) {
        const cd_depth_mark *mark = &self->depths->marks[m];
        double factor = mark->fits[block->sample].depth.factor;
        for (size_t c = 0; c < mark->columns->len; c++) {
            size_t column = g_array_index(mark->columns, size_t, c);
            const cd_column *own = &self->header->columns[column];
            cd_divide_column(own, factor, cd_block_edit_numbers(block, column), block->count,
                             own->type == CD_INTEGER ? &self->remainders[column] : NULL);
        }
    }
    return block;
}

/* With no output, it only fits. A stream with no records is refused when it is paired. */
static bool normalize_samples(cd_depths *self, divider *output) {
    cd_source *stream = self->stream;
    if (stream == self->reference) /* held and fitted already */
        return !output || cd_source_map_into(output->writer, stream, divide_block, output);
    stream->least_held = cd_pairs_use_ids(self->stream, self->reference) ? SIZE_MAX : LEAST_HELD;
    if (!cd_source_hold(self->reference, CD_ANALYSIS_MEMORY)) return false;
    cd_read read = cd_source_hold_sample(stream, CD_ANALYSIS_MEMORY);
    if (read == CD_READ_FAILED) return false;
    do {
        if (!cd_depths_fit_held(self) ||
            (output && !cd_source_map_into(output->writer, stream, divide_block, output)))
            return false;
    } while ((read = cd_source_hold_sample(stream, CD_ANALYSIS_MEMORY)) == CD_READ_OK);
    return read == CD_READ_END;
}

static bool write_divided(cd_depths *self, const cd_call *call) {
    g_autoptr(cd_header) header = cd_header_copy(self->stream->header);
    const cd_header *reference = self->reference->header;
    for (const cd_depth_mark *mark = self->marks; mark < self->marks + self->mark_count; mark++) {
        for (size_t c = 0; c < mark->columns->len; c++) {
            cd_column *own = &header->columns[g_array_index(mark->columns, size_t, c)];
            const cd_column *theirs =
                &reference->columns[g_array_index(mark->reference_columns, size_t, c)];
            take_library_sizes(self, mark, own, theirs);
            if (theirs->type == CD_REAL) own->type = CD_REAL;
        }
    }
    cd_header_forget_libraries(header);
    g_autofree double *remainders = g_new0(double, header->column_count);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    divider output = {self, header, writer, .remainders = remainders};
    if (!writer || !normalize_samples(self, &output)) return false;
    say_factors(self);
    return cd_writer_finish(writer);
}

bool cd_nb_normalize(const cd_call *call, const cd_nb_normalize_settings *settings) {
    if (!settings->reference && settings->table == CD_NB_NORMALIZE_PAIRS)
        return cd_fail_usage("--table pairs needs --reference FILE");
    if (settings->trim > 0 && settings->trim < 1)
        return cd_fail_usage("--trim takes 0, to use every pair, or a number from 1 up");
    if (settings->reference && cd_path_is_standard(settings->reference) &&
        cd_path_is_standard(call->input))
        return cd_fail_usage("only one stream can be standard input");
    g_autoptr(cd_source) reference = NULL;
    if (settings->reference && !(reference = cd_source_open(settings->reference))) return false;
    g_autoptr(cd_source) stream = cd_source_open(call->input);
    if (!stream) return false;
    g_auto(cd_depths) self = {settings, stream, reference ?: stream,
                              .sample_count = cd_names_count(stream->header->samples),
                              .names = cd_names_new()};
    if (!reference && self.sample_count < 2)
        return cd_fail_usage("%s has one sample; put the conditions together with chromdom cat, or "
                             "give --reference FILE",
                             stream->name);
    if (!cd_depths_find_marks(&self)) return false;
    gsl_set_error_handler_off();
    if (reference ? !(self.partners = cd_pairs_samples(stream, reference))
                  : !cd_depths_fit_common(&self))
        return false;
    if (settings->table == CD_NB_NORMALIZE_STREAM) return write_divided(&self, call);
    return normalize_samples(&self, NULL) && print_table(&self, call->output);
}
