/* A plugin set up to be tried: three states, two samples of unequal depth, and simulated records
 * that suit its support. Predictors are whole numbers from 40 to 80 and counts are at most 40, so
 * that a predictor can also be a control or a number of trials. */
#ifndef CD_JOBS_PLUGIN_FIXTURE_H
#define CD_JOBS_PLUGIN_FIXTURE_H

#include "base/random.h"
#include "hmm/model/model.h"

#define CD_FIXTURE_STATES 3
#define CD_FIXTURE_MOST_COUNT 40

/* Records held whole, with weights of their own, over which one emission runs with no chain. */
typedef struct {
    size_t count, columns, states;
    double **column;  /* [column][record] */
    double **weight;  /* [state][record] */
    double **density; /* [state][record], from cd_weighted_records_score() */
    uint32_t *sample; /* [record] */
    size_t block;     /* records in each call; CD_PLUGIN_BLOCK unless changed */
} cd_weighted_records;

/* Zeroed, for the emission's columns and states. `count` is a multiple of 8. */
cd_weighted_records *cd_weighted_records_new(const cd_emission *emission, size_t count);
void cd_weighted_records_free(cd_weighted_records *weighted);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_weighted_records, cd_weighted_records_free)

/* Fills in the figures of the spec's columns from these records. */
void cd_weighted_records_describe(const cd_weighted_records *weighted, cd_spec *spec);

/* Fills `density`, and gives its weighted sum. Fails on NaN or infinity, though not on -infinity.
 */
bool cd_weighted_records_score(cd_weighted_records *weighted, const cd_emission *emission,
                               double *likelihood);

/* Adds to sums of the layout's sizes, which are aligned to 64 bytes. `totals` may be NULL. */
void cd_weighted_records_accumulate(const cd_weighted_records *weighted,
                                    const cd_emission *emission, double *statistics,
                                    double *totals);

/* One M step: accumulates, updates and refreshes. `outcome` may be NULL. */
bool cd_weighted_records_update(const cd_weighted_records *weighted, cd_emission *emission,
                                cd_plugin_outcome *outcome);

typedef struct {
    cd_model *model;
    cd_emission *emission;        /* the model's only one */
    cd_weighted_records *records; /* with soft weights, and some values missing */
    cd_random random;
} cd_fixture;

/* Has the two samples, and the columns y1, y2, x1 and x2. */
cd_header *cd_fixture_header(void);

/* The spec is of that header's columns, and comes to describe the simulated records. */
cd_fixture *cd_fixture_new(cd_spec *spec, cd_random random);
void cd_fixture_free(cd_fixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_fixture, cd_fixture_free)

/* Records whose responses an instance of the fixture's spec has drawn. Record i has weight 1 in the
 * state i % CD_FIXTURE_STATES, which it was drawn from. `count` is a multiple of 8. */
cd_weighted_records *cd_fixture_draw(cd_fixture *fixture, const cd_emission *emission,
                                     size_t count);

typedef struct {
    size_t state, sample, response;
    double values[4]; /* of a record's columns, with the response near its mean */
} cd_fixture_record;

/* Integrals or sums of the density f, over all values y of the record's response. */
typedef struct {
    double total, mean; /* of f, and of y f */
    double squares;     /* of (y - the record's own value)^2 f */
    double marginal;    /* the density with the response missing, which should equal `total` */
} cd_fixture_integrals;

bool cd_fixture_integrate(const cd_emission *emission, cd_fixture_record record,
                          cd_fixture_integrals *integrals);

#endif
