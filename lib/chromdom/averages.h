/* A family with one parameter for each state and column, which is its mean and is fitted by the
 * weighted average: Poisson, Bernoulli, exponential. An instance starts with a cd_averages, and
 * cd_averages_accumulate and cd_averages_mean go straight into the descriptor. */
#ifndef CHROMDOM_AVERAGES_H
#define CHROMDOM_AVERAGES_H

#include "family.h"
#include "independent.h"

typedef struct {
    const cd_plugin_setup *setup;
    double highest; /* that a fit may give; the lowest is CD_FAMILY_RARE */
    double *mean;   /* [state][column] */
    cd_cell *cells; /* likewise; the family's `refresh` fills them */
} cd_averages;

/* For CD_FAMILY_NEW, of an instance whose first member is `averages`. */
#define CD_AVERAGES_ARRAYS(type, setup)                                        \
    CD_FAMILY_ARRAY(type, averages.mean, (setup)->states *(setup)->responses), \
        CD_FAMILY_ARRAY(type, averages.cells,                                  \
                        (setup)->states *(setup)->responses *CD_DOUBLES(cd_cell))

static inline size_t cd_averages_count(const cd_averages *averages) {
    return averages->setup->states * averages->setup->responses;
}

static inline cd_cell_table cd_averages_table(const cd_averages *averages) {
    return (cd_cell_table){averages->cells, averages->setup->states, averages->setup->responses};
}

static inline void cd_averages_set(cd_averages *averages, size_t index, double mean) {
    averages->mean[index] = cd_family_clamp(mean, CD_FAMILY_RARE, averages->highest);
}

static inline double cd_averages_overall(const cd_averages *averages, size_t index) {
    return cd_column_centre(&averages->setup->columns[index % averages->setup->responses]);
}

/* Every state starts at the columns' means. */
static inline void cd_averages_start(cd_averages *averages, const cd_plugin_setup *setup,
                                     const char *name, cd_plugin_domain domain,
                                     cd_plugin_layout *layout) {
    averages->setup = setup;
    averages->highest = domain == CD_DOMAIN_PROBABILITY ? 1 - CD_FAMILY_RARE : INFINITY;
    for (size_t i = 0; i < cd_averages_count(averages); i++)
        cd_averages_set(averages, i, cd_averages_overall(averages, i));
    layout->parameters[0] = cd_family_parameter(name, averages->mean, setup->responses, domain);
    layout->free_parameters = cd_averages_count(averages);
    layout->statistics = 2 * cd_averages_count(averages);
}

static inline void cd_averages_accumulate(const void *self, const cd_plugin_records *records,
                                          const double *weight, double *statistics) {
    const cd_plugin_setup *setup = ((const cd_averages *)self)->setup;
    cd_independent_moments(1, setup->states, setup->responses, NULL, records, weight, statistics);
}

static inline cd_plugin_outcome cd_averages_update(void *self, const double *statistics,
                                                   CD_UNUSED const double *totals,
                                                   CD_UNUSED char *message) {
    cd_averages *averages = self;
    size_t states = averages->setup->states, columns = averages->setup->responses;
    for (size_t state = 0; state < states; state++) {
        for (size_t c = 0; c < columns; c++) {
            const double *sums = statistics + 2 * c * states + state;
            if (sums[0] >= CD_FAMILY_EMPTY)
                cd_averages_set(averages, state * columns + c, sums[states] / sums[0]);
        }
    }
    return CD_UPDATE_DONE;
}

static inline void cd_averages_mean(const void *self, size_t state, double *responses) {
    const cd_averages *averages = self;
    size_t columns = averages->setup->responses;
    memcpy(responses, averages->mean + state * columns, columns * sizeof(double));
}

#endif
