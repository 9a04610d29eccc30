/* A result table: TSV with one header line. Cells are added left to right, and a row ends when it
 * is full. */
#ifndef CD_STREAM_RESULTS_H
#define CD_STREAM_RESULTS_H

#include <glib.h>
#include <stdbool.h>

typedef struct cd_results cd_results;

/* `titles` are separated by tabs. A NULL path is standard output. */
cd_results *cd_results_open(const char *path, const char *titles);
void cd_results_text(cd_results *results, const char *text); /* NULL and "" give NA */
void cd_results_count(cd_results *results, size_t count);
void cd_results_number(cd_results *results, double value); /* 10 significant digits; NaN gives NA */
void cd_results_numbers(cd_results *results, const double *values, size_t count);
#define CD_RESULTS_NUMBERS(results, ...) \
    cd_results_numbers(results, (double[]){__VA_ARGS__}, G_N_ELEMENTS(((double[]){__VA_ARGS__})))
bool cd_results_finish(cd_results *results);
void cd_results_free(cd_results *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_results, cd_results_free)

#endif
