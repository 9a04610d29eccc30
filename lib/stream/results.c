#include "stream/results.h"

#include <math.h>

#include "base/output.h"

struct cd_results {
    cd_output *output;
    FILE *file;
    size_t columns, filled;
};

cd_results *cd_results_open(const char *path, const char *titles) {
    cd_output *output = cd_output_open(path);
    if (!output) return NULL;
    cd_results *results = g_new(cd_results, 1);
    *results = (cd_results){output, cd_output_file(output), 1, 0};
    for (const char *at = titles; *at; at++) results->columns += *at == '\t';
    fprintf(results->file, "%s\n", titles);
    return results;
}

static void end_cell(cd_results *results) {
    results->filled = (results->filled + 1) % results->columns;
    putc_unlocked(results->filled ? '\t' : '\n', results->file);
}

void cd_results_text(cd_results *results, const char *text) {
    for (const char *at = text && *text ? text : "NA"; *at; at++)
        putc_unlocked(g_ascii_iscntrl(*at) ? ' ' : *at, results->file);
    end_cell(results);
}

void cd_results_count(cd_results *results, size_t count) {
    fprintf(results->file, "%zu", count);
    end_cell(results);
}

void cd_results_number(cd_results *results, double value) {
    if (isfinite(value))
        fprintf(results->file, value == floor(value) && fabs(value) < 1e15 ? "%.0f" : "%.10g",
                value + 0.0);
    else
        fputs(isnan(value) ? "NA" : value > 0 ? "Inf" : "-Inf", results->file);
    end_cell(results);
}

void cd_results_numbers(cd_results *results, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) cd_results_number(results, values[i]);
}

bool cd_results_finish(cd_results *results) {
    g_assert(results->filled == 0);
    return cd_output_commit(results->output);
}

void cd_results_free(cd_results *results) {
    if (!results) return;
    cd_output_free(results->output);
    g_free(results);
}
