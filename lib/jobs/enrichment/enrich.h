/* chromdom enrich: what each group of records is enriched in. */
#ifndef CD_JOBS_ENRICH_H
#define CD_JOBS_ENRICH_H

#include "base/command.h"
#include "formats/terms/terms.h"

typedef enum { CD_ENRICH_FISHER, CD_ENRICH_CHI_SQUARE } cd_enrich_test;
typedef enum { CD_ENRICH_BENJAMINI_HOCHBERG, CD_ENRICH_BONFERRONI } cd_enrich_correction;
typedef enum { CD_ENRICH_ALL, CD_ENRICH_ANNOTATED } cd_enrich_background;

typedef struct {
    const char *by;
    bool significant;

    cd_term_sources from;
    int test;                        /* cd_enrich_test */
    int alternative;                 /* cd_tail; -1 to suit the annotation */
    int correction;                  /* cd_enrich_correction */
    int background;                  /* cd_enrich_background */
    int64_t min_size, max_size, top; /* the last two are 0 for no limit */
    int64_t min_per_group;
    double fdr, similarity;

    GPtrArray *beds; /* of paths; or NULL */
    const char *anchors;
    int64_t flank, step;
} cd_enrich_settings;

bool cd_enrich(const cd_call *call, const cd_enrich_settings *settings);

/* The part of cd_enrich() for --bed and --anchors. */
bool cd_enrich_fold(const cd_call *call, const cd_enrich_settings *settings);

/* Replaces p-values by their q-values, by the correction that was asked for. */
void cd_enrich_correct(const cd_enrich_settings *settings, double *p, size_t count);

#endif
