/* The figures that come from the stream itself. Each adds to its section whatever applies. */
#ifndef CD_REPORT_FIGURES_H
#define CD_REPORT_FIGURES_H

#include "report/locus.h"
#include "report/page.h"
#include "report/survey.h"

void cd_figures_summary(cd_page *page, const cd_survey *survey); /* the facts, and the history */
void cd_figures_model(cd_page *page, const cd_survey *survey);
void cd_figures_domains(cd_page *page, const cd_survey *survey);
void cd_figures_genome(cd_page *page, const cd_survey *survey);

/* The locus view shows what was asked for, and the best domains. */
typedef struct {
    const GPtrArray *regions, *genes; /* texts; or NULL */
    const cd_genes *annotation;       /* to find and draw genes in a stream of bins; or NULL */
} cd_loci_request;

/* Call the first before the stream is read, so that the columns for the second are held. */
void cd_figures_loci_keep(cd_survey *survey, const cd_locus_tracks *tracks,
                          const cd_loci_request *request);
bool cd_figures_loci(cd_page *page, const cd_survey *survey, cd_locus_tracks *tracks,
                     const cd_loci_request *request);

#endif
