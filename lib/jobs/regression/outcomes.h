/* The regressions inside a model: an outcome for each response of each emission whose traits have
 * a link. They point into the model, and into the source that they are bound to. */
#ifndef CD_JOBS_OUTCOMES_H
#define CD_JOBS_OUTCOMES_H

#include "hmm/model/model.h"
#include "stats/least_squares.h"
#include "stream/source.h"

typedef struct {
    const char *name;
    const cd_emission *emission;
    cd_plugin_traits traits; /* the emission's */
    size_t response;         /* among the emission's */
    size_t terms;            /* the intercept, then the predictors */
    cd_formula formula;
    cd_rows usable; /* the records with the response and every predictor */
} cd_outcome;

typedef struct {
    size_t count;
    cd_outcome at[];
} cd_outcomes;

/* Fails when there are none. Formulas have no columns yet, and there are no usable rows. */
cd_outcomes *cd_outcomes_find(const cd_model *model);
void cd_outcomes_free(cd_outcomes *outcomes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_outcomes, cd_outcomes_free)

/* Holds the rest of the source, with only the model's columns and those that were kept before. */
bool cd_outcomes_hold(const cd_model *model, cd_source *source);

/* Finds the outcomes and gives them a held source's columns. Says how many records each leaves out.
 */
cd_outcomes *cd_outcomes_bind(const cd_model *model, cd_source *source);

/* An unfitted model of one state that only names a regression, from an emission's SPEC. */
cd_model *cd_outcomes_model(const char *spec, const cd_header *header);

/* The records in which all of the predictors are observed, and any of the `responses`. */
cd_rows cd_outcome_rows(const cd_outcome *outcome, size_t records, const double *const *responses,
                        size_t response_count);

/* All records; and those of the rows where `column` has the value, or has another. */
cd_rows cd_rows_all(size_t records);
cd_rows cd_rows_where(cd_rows rows, const double *column, double value, bool equal);
void cd_rows_clear(cd_rows *rows); /* frees what any of these three gave */
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_rows, cd_rows_clear)

const char *cd_outcome_term(const cd_outcome *outcome, size_t term);

/* The model's own value of one coefficient, and a copy of all of a state's to g_free. */
double *cd_outcome_coefficient(const cd_outcome *outcome, size_t state, size_t term);
double *cd_outcome_coefficients(const cd_outcome *outcome, size_t state);

/* The values of the parameter with this role, over all states; NULL when the family has none. */
double *cd_outcome_parameter(const cd_outcome *outcome, cd_plugin_role role);

#endif
