/* Independent marks that are present or absent, as in ChromHMM: f(1) = p and f(0) = 1 - p.
 * The log-density picks one of two logarithms, so p may be exactly 0 or 1. */
#include "chromdom/averages.h"

typedef struct {
    cd_averages averages;
} bernoulli;

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    bernoulli *self = CD_FAMILY_NEW(bernoulli, message, CD_AVERAGES_ARRAYS(bernoulli, setup));
    if (self)
        cd_averages_start(&self->averages, setup, "probability", CD_DOMAIN_PROBABILITY, layout);
    return self;
}

static bool refresh(void *self, CD_UNUSED char *message) {
    cd_averages *averages = self;
    for (size_t i = 0; i < cd_averages_count(averages); i++)
        averages->cells[i] = (cd_cell){0, log(averages->mean[i]), log1p(-averages->mean[i])};
    return true;
}

CD_INLINE cd_vector term(cd_vector sum, cd_vector x, cd_cell cell) {
    return sum + cd_vector_select(x > 0, cd_vector_of(cell.first), cd_vector_of(cell.second));
}

static void log_density(const void *self, const cd_plugin_records *records, double *out) {
    cd_independent_density(term, cd_averages_table(self), NULL, records, out);
}

static void sample(const void *self, size_t state, CD_UNUSED size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const cd_averages *averages = self;
    size_t columns = averages->setup->responses;
    for (size_t c = 0; c < columns; c++)
        values[c] = random->uniform(random->source) < averages->mean[state * columns + c];
}

static void randomize(void *self, const cd_plugin_random *random) {
    for (size_t i = 0; i < cd_averages_count(self); i++)
        cd_averages_set(self, i, random->uniform(random->source));
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "bernoulli",
    .summary = "marks that are present or absent, as in ChromHMM",
    .support = CD_SUPPORT_BINARY,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = cd_averages_accumulate,
    .update = cd_averages_update,
    .sample = sample,
    .mean = cd_averages_mean,
    .randomize = randomize,
};
