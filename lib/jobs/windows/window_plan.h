/* Which stretches of a gene tss-window averages, for which columns, and under what names. */
#ifndef CD_JOBS_WINDOW_PLAN_H
#define CD_JOBS_WINDOW_PLAN_H

#include "jobs/windows/tss_window.h"

typedef enum { CD_REGION_TSS, CD_REGION_TES, CD_REGION_BODY, CD_REGION_CDS, CD_REGIONS } cd_region;

/* The output starts with these columns, and the windows follow. */
enum { CD_GENE_START, CD_GENE_END, CD_GENE_NAME, CD_GENE_STRAND, CD_GENE_TSS, CD_GENE_COLUMNS };

/* One column of the bins over one region. Its windows stand together, from 5' to 3'. */
typedef struct {
    size_t column; /* of the bins */
    size_t first;  /* among all windows */
} cd_profile;

typedef struct {
    int64_t flank;
    size_t steps[CD_REGIONS];     /* windows in each region */
    GArray *profiles[CD_REGIONS]; /* cd_profile */
    size_t window_count;
    cd_header *header; /* of the output */
} cd_window_plan;

cd_window_plan *cd_window_plan_new(const cd_header *bins, const cd_tss_window_settings *settings);
void cd_window_plan_free(cd_window_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_window_plan, cd_window_plan_free)

/* The region's bases, which may pass the chromosome's ends. Empty when no column uses the region,
 * and for the coding region of a gene that has none. */
cd_base_range cd_window_plan_span(const cd_window_plan *plan, const cd_gene *gene,
                                  cd_region region);

#endif
