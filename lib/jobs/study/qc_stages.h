/* What the stages of qc share. A library is one column of one sample. All of them are summed in the
 * same windows of about a kilobase, and nothing else is kept of the stream. */
#ifndef CD_JOBS_QC_STAGES_H
#define CD_JOBS_QC_STAGES_H

#include <math.h>

#include "stream/columns.h"
#include "stream/source.h"

/* Windows come in stretches of this many neighbours. Of a large genome, every nth is kept. */
#define CD_QC_STRETCH 64

/* Libraries are not compared in fewer windows. */
#define CD_QC_FEWEST_COMMON 10

/* What a library's values are. The first two are amounts, which have a background. */
typedef enum { CD_QC_COUNTS, CD_QC_TRACK, CD_QC_CALLS, CD_QC_SCORES } cd_qc_values;

typedef struct {
    size_t index, sample, column;
    char *name;       /* for the flags, such as "A1 H3K4me3" */
    size_t mark;      /* libraries with one number measure the same thing */
    size_t condition; /* its set of replicates, or CD_NONE */
    bool control;
    cd_qc_values kind;
    float *values;     /* [window]; NaN where it has none */
    float *background; /* [window]: its sample's, in bins of usual background */
    double level;      /* reads in a bin of usual background */
    double noise;      /* the variance of its counts over that of Poisson counts */
    double mean;       /* of a bin */
    size_t covered;    /* windows with a value */
    bool compared;     /* it has values in all the common windows */

    /* Results, which are NaN where they are unknown. */
    double fragments, enrichment, share_in_enriched, share_enriched, agreement;
    double strength;   /* its enrichment less 1, over that of its replicates */
    bool misplaced;    /* it is not what its label says, so it is no one's replicate */
    bool in_two_marks; /* another column has the same values */
    GString *flag;
} cd_qc_library;

typedef struct {
    const cd_header *header;
    size_t count;
    cd_qc_library *libraries; /* by sample, then by column */
    cd_names *marks, *conditions;
    GPtrArray *by_mark; /* for each mark, an array of its libraries */

    int64_t bin_width; /* the usual one, if the stream states none */
    size_t windows;
    float *bins;         /* [window]: how many it has */
    bool *autosomal;     /* [window] */
    float **backgrounds; /* [sample] */

    /* The windows that libraries are correlated in, and the results, library by library. */
    GArray *common; /* size_t */
    double *plain, *over_background;
    bool *copies; /* the two have the same values */
} cd_qc_study;

static inline bool cd_qc_is_amount(const cd_qc_library *library) {
    return library->kind <= CD_QC_TRACK;
}

static inline bool cd_qc_is_chip(const cd_qc_library *library) {
    return cd_qc_is_amount(library) && !library->control && library->mean > 0;
}

static inline double cd_qc_pair(const cd_qc_study *study, const double *matrix,
                                const cd_qc_library *first, const cd_qc_library *second) {
    return matrix[first->index * study->count + second->index];
}

static inline bool cd_qc_are_copies(const cd_qc_study *study, const cd_qc_library *first,
                                    const cd_qc_library *second) {
    return study->copies[first->index * study->count + second->index];
}

/* qc_windows.c: reads the stream, and fills in the libraries and their windows. */
bool cd_qc_gather(cd_qc_study *study, cd_source *source, const cd_columns *columns);

/* qc_measures.c. Sets of libraries are arrays of pointers to them. */

void cd_qc_find_common_windows(cd_qc_study *study);

/* The correlations of a set, row by row, in every `parts`th stretch of the common windows from
 * `part` on; g_free them. They are of log counts, or of log folds over the background. */
double *cd_qc_correlate(const cd_qc_study *study, const GPtrArray *set, bool over_background,
                        size_t part, size_t parts);

/* The correlation of two libraries' folds as it would be with no noise; NaN if one is all noise. */
double cd_qc_likeness(const cd_qc_study *study, const cd_qc_library *first,
                      const cd_qc_library *second);

/* Near 0 for a library of narrow peaks, and near 1 for one of broad domains. */
double cd_qc_breadth(const cd_qc_study *study, const cd_qc_library *library);

/* The variance of a library's rate from place to place, over its squared mean, without the noise of
 * counting and without what changes as slowly as copy number. */
double cd_qc_relief(const cd_qc_study *study, const cd_qc_library *library);

typedef struct {
    bool enriched;
    bool gained; /* the background is raised, as by extra copies */
} cd_qc_site;

/* Fills in a site for each window, from the ChIPs of a set taken together. */
void cd_qc_find_sites(const cd_qc_study *study, const GPtrArray *set, cd_qc_site *sites);

typedef struct {
    double fold, error;   /* at the sites over elsewhere, and the standard error of its logarithm */
    double reads, genome; /* the sites' shares of these */
    double signal;        /* the share of the reads that stand above the background there */
} cd_qc_enrichment;

cd_qc_enrichment cd_qc_enrichment_at(const cd_qc_study *study, const cd_qc_library *library,
                                     const cd_qc_site *sites);

/* Only the fold and its error, of the sites over the windows around them. It needs no
 * background, and copy number does not sway it. */
cd_qc_enrichment cd_qc_local_enrichment(const cd_qc_study *study, const cd_qc_library *library,
                                        const cd_qc_site *sites);

double cd_qc_median(GArray *numbers); /* NaN of none; reorders them */

/* qc_identity.c and qc_conditions.c flag the libraries that are not what their labels say. */
void cd_qc_find_copies(cd_qc_study *study);    /* first of all */
void cd_qc_check_controls(cd_qc_study *study); /* before any correlation over the background */
void cd_qc_check_marks(cd_qc_study *study);
void cd_qc_check_copies(cd_qc_study *study);
void cd_qc_check_conditions(cd_qc_study *study);

/* qc_strength.c: measures each library beside its replicates, and flags the weak and shallow. */
void cd_qc_check_strength(cd_qc_study *study);
void cd_qc_check_depth(cd_qc_study *study);

/* Adds a finding to a library's flag. */
void cd_qc_flag(cd_qc_library *library, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
