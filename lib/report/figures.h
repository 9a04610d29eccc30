/* The figures that come from the stream itself. Each adds to its section whatever applies. */
#ifndef CD_REPORT_FIGURES_H
#define CD_REPORT_FIGURES_H

#include "report/page.h"
#include "report/survey.h"

void cd_figures_summary(cd_page *page, const cd_survey *survey); /* the facts, and the history */
void cd_figures_model(cd_page *page, const cd_survey *survey);
void cd_figures_domains(cd_page *page, const cd_survey *survey);
bool cd_figures_genome(cd_page *page, const cd_survey *survey);

/* Adds a key of the states' colours below a drawing. */
void cd_figures_state_legend(cd_svg *svg, const cd_survey *survey);

#endif
