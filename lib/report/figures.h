/* The figures of the page. Each function adds to its sections whatever applies. */
#ifndef CD_REPORT_FIGURES_H
#define CD_REPORT_FIGURES_H

#include "report/locus.h"
#include "report/table_view.h"

/* The facts at the top of the page, and the history at its end. */
void cd_figures_summary(cd_html_page *page, const cd_report_stream *stream);

void cd_figures_model(cd_html_page *page, const cd_report_stream *stream);
void cd_figures_domains(cd_html_page *page, const cd_report_stream *stream);
void cd_figures_genome(cd_html_page *page, const cd_report_stream *stream);

/* Sorts the array of cd_report_table by kind, so that the order on the page is always the same. */
void cd_figures_tables(cd_html_page *page, const cd_report_stream *stream, GPtrArray *tables);

/* The drawings of qc's tables, for the above. The first also puts a notice on the page. */
cd_svg *cd_figures_libraries(cd_html_page *page, const cd_report_table *table);
cd_svg *cd_figures_library_correlations(const cd_report_table *table);
cd_svg *cd_figures_library_components(const cd_report_table *table);

/* Those of the tables of compare, diff and consensus. */
cd_svg *cd_figures_changes(const cd_table_view *on);
cd_svg *cd_figures_tested_changes(const cd_table_view *on);
cd_svg *cd_figures_gains(const cd_table_view *on);
cd_svg *cd_figures_replication(const cd_table_view *on);

/* The locus view shows what was asked for, and the best domains. */
typedef struct {
    const GPtrArray *regions, *genes; /* texts; or NULL */
    const cd_genes *annotation;       /* to find and draw genes in a stream of bins; or NULL */
    cd_locus_tracks tracks;
} cd_loci_request;

/* Call the first before the stream is read, so that the columns for the second are held. */
void cd_figures_loci_keep(cd_report_stream *stream, const cd_loci_request *request);
bool cd_figures_loci(cd_html_page *page, const cd_report_stream *stream, cd_loci_request *request);

#endif
