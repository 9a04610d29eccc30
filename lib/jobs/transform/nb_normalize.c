#include "jobs/transform/nb_normalize.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "jobs/transform/depth_fits.h"
#include "stream/results.h"

static void print_fit(cd_results *results, const char *sample, const char *mark,
                      const cd_depth_fit *fit) {
    cd_results_text(results, sample);
    cd_results_text(results, mark);
    cd_results_number(results, fit->depth.factor);
    cd_results_count(results, fit->sample->len);
    cd_results_count(results, fit->depth.used);
    cd_results_number(results, log(fit->depth.forward.ratio));
    cd_results_number(results, fit->depth.forward.theta);
    cd_results_number(results, log(fit->depth.reverse.ratio));
    cd_results_number(results, fit->depth.reverse.theta);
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

static bool print_table(const cd_depth_fits *fits, const cd_names *samples, int table,
                        const char *path) {
    bool pairs = table == CD_NB_NORMALIZE_PAIRS;
    g_autoptr(cd_results) results =
        cd_results_open(path, pairs ? "sample\tmark\tvalue\treference\tused"
                                    : "sample\tmark\tfactor\tpairs\tused\tintercept\ttheta\t"
                                      "reverse_intercept\treverse_theta");
    if (!results) return false;
    for (size_t sample = 0; sample < fits->sample_count; sample++)
        for (const cd_depth_mark *mark = fits->marks; mark < fits->marks + fits->mark_count; mark++)
            (pairs ? print_pairs : print_fit)(results, cd_names_at(samples, sample), mark->name,
                                              &mark->fits[sample]);
    return cd_results_finish(results);
}

static void say_factors(const cd_depth_fits *fits, const cd_names *samples) {
    for (size_t sample = 0; sample < fits->sample_count; sample++) {
        const char *name = cd_names_at(samples, sample);
        g_autoptr(GString) factors = g_string_new("");
        for (size_t i = 0; i < fits->mark_count; i++)
            g_string_append_printf(factors, "%s%s by %.4g", i ? ", " : "", fits->marks[i].name,
                                   fits->marks[i].fits[sample].depth.factor);
        cd_say("%s%sdivided %s", name, name[0] ? ": " : "", factors->str);
    }
}

/* Count models allow for depth by the library sizes, and must not do so a second time. */
static void take_library_sizes(const cd_depth_fits *fits, cd_column *column,
                               const cd_column *reference) {
    const double *theirs = cd_column_library_sizes(reference);
    if (!theirs) {
        cd_arrays_remove(&column->per_sample, CD_LIBRARY_SIZE);
        return;
    }
    cd_array *sizes = cd_array_of_list(CD_LIBRARY_SIZE, fits->sample_count, NULL);
    for (size_t sample = 0; sample < fits->sample_count; sample++)
        sizes->values[sample] = theirs[fits->partners[sample]];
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

static void divide_block(const cd_depth_fits *fits, const cd_header *header, cd_block *block,
                         double *remainders) {
    for (const cd_depth_mark *mark = fits->marks; mark < fits->marks + fits->mark_count; mark++) {
        double factor = mark->fits[block->sample].depth.factor;
        for (size_t c = 0; c < mark->columns->len; c++) {
            size_t column = g_array_index(mark->columns, size_t, c);
            double *values = cd_block_edit_numbers(block, column);
            if (header->columns[column].type == CD_INTEGER)
                divide_counts(values, block->count, factor, &remainders[column]);
            else
                for (size_t i = 0; i < block->count; i++) values[i] /= factor;
        }
    }
}

static bool write_divided(const cd_depth_fits *fits, cd_table *table, const cd_header *reference,
                          const cd_call *call) {
    g_autoptr(cd_header) header = cd_header_copy(table->header);
    for (const cd_depth_mark *mark = fits->marks; mark < fits->marks + fits->mark_count; mark++) {
        for (size_t c = 0; c < mark->columns->len; c++) {
            cd_column *own = &header->columns[g_array_index(mark->columns, size_t, c)];
            const cd_column *theirs =
                &reference->columns[g_array_index(mark->reference_columns, size_t, c)];
            take_library_sizes(fits, own, theirs);
            if (theirs->type == CD_REAL) own->type = CD_REAL;
        }
    }
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autofree double *remainders = g_new0(double, header->column_count);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t i = 0, sample = 0; cd_table_block(table, i, block); i++, sample = block->sample) {
        if (block->sample != sample) memset(remainders, 0, header->column_count * sizeof(double));
        divide_block(fits, header, block, remainders);
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}

bool cd_nb_normalize(const cd_call *call, const cd_nb_normalize_settings *settings) {
    if (!settings->reference) return cd_fail_usage("give the reference, with --reference FILE");
    if (settings->trim > 0 && settings->trim < 1)
        return cd_fail_usage("--trim takes 0, to use every pair, or a number from 1 up");
    if (strcmp(settings->reference, "-") == 0 && (!call->input || strcmp(call->input, "-") == 0))
        return cd_fail_usage("only one stream can be standard input");
    g_autoptr(cd_table) reference = cd_table_read(settings->reference);
    if (!reference) return false;
    g_autoptr(cd_table) table = cd_table_read(call->input);
    if (!table) return false;
    g_autofree cd_columns *columns = cd_columns_choose_numbers(table->header, settings->columns);
    if (!columns) return false;

    g_autoptr(cd_depth_fits) fits =
        cd_depth_fits_new(cd_pair_side_of(table, call->input),
                          cd_pair_side_of(reference, settings->reference), columns, settings->trim);
    if (!fits) return false;
    if (settings->table != CD_NB_NORMALIZE_STREAM)
        return print_table(fits, table->header->samples, settings->table, call->output);
    say_factors(fits, table->header->samples);
    return write_divided(fits, table, reference->header, call);
}
