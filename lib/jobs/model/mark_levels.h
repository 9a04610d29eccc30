/* The means of a model's columns, and their levels: from 0 to 1, a state's place among the others.
 * The labels of genes and the conditions of users' rules look at levels. */
#ifndef CD_JOBS_MARK_LEVELS_H
#define CD_JOBS_MARK_LEVELS_H

#include "formats/genome/marks.h"
#include "hmm/model/model.h"

typedef enum {
    CD_SCALE_CALLS,  /* probabilities of 0/1, or shares that peaks cover */
    CD_SCALE_AMOUNT, /* counts, or other values from 0 up */
    CD_SCALE_SMALL,  /* real values from 0 up, so small that they may be logarithms */
    CD_SCALE_SIGNED  /* z-scores or logarithms of ratios */
} cd_mark_scale;

typedef struct {
    const char *name, *window_mark; /* the second may be NULL */
    cd_known_mark mark;
    cd_mark_scale scale; /* of the amounts */
    size_t alike;        /* columns of this mark, if it is recognised */
    double *means;       /* [state] */
    double *amounts;     /* [state]: the means, with any function of `scale` undone */
    double low, high;    /* the means at levels 0 and 1 */
} cd_mark_column;

typedef struct {
    size_t states, count;
    cd_mark_column *columns;
} cd_mark_levels;

/* Borrows the names from the model and the header. The levels are not yet set. */
cd_mark_levels *cd_mark_levels_new(const cd_model *model, const cd_header *header);
void cd_mark_levels_free(cd_mark_levels *levels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_mark_levels, cd_mark_levels_free)

/* Either sets the levels. `artifacts` has a flag for each state. */
void cd_mark_levels_for_genes(cd_mark_levels *levels, const cd_model *model);
void cd_mark_levels_for_bins(cd_mark_levels *levels, const cd_model *model, const bool *artifacts);

double cd_column_level(const cd_mark_column *column, size_t state);

/* The highest level among `marks`, which are separated by '|'. Each is a mark, or the start of some
 * columns' names, and has the mean level of its columns. NaN when no column matches. */
double cd_named_level(const cd_mark_levels *levels, const char *marks, size_t state);

/* How many times `base` a mean is. On a scale with no ratios, a step of 1 counts as twofold. */
double cd_fold(cd_mark_scale scale, double mean, double base);

#endif
