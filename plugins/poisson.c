/* Independent Poisson counts: log f(x) = x ln(rate) - rate - ln x!. The last term is the same in
 * every state, and is summed once for each record. */
#include "chromdom/averages.h"
#include "chromdom/gamma.h"

typedef struct {
    cd_averages averages;
    cd_factorials factorials;
    bool has_zero_rate;
} poisson;

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    poisson *self = CD_FAMILY_NEW(poisson, message, CD_AVERAGES_ARRAYS(poisson, setup));
    if (!self) return NULL;
    cd_averages_start(&self->averages, setup, "rate", CD_DOMAIN_NONNEGATIVE, layout);
    cd_factorials_fill(&self->factorials);
    return self;
}

static bool refresh(void *instance, CD_UNUSED char *message) {
    poisson *self = instance;
    self->has_zero_rate = false;
    for (size_t i = 0; i < cd_averages_count(&self->averages); i++) {
        double rate = self->averages.mean[i];
        self->averages.cells[i] = (cd_cell){-rate, log(rate), 0};
        self->has_zero_rate |= rate == 0;
    }
    return true;
}

CD_INLINE cd_vector term(cd_vector sum, cd_vector x, cd_cell cell) { return sum + x * cell.first; }

/* 0 ln 0 is 0. */
CD_INLINE cd_vector zero_rate_term(cd_vector sum, cd_vector x, cd_cell cell) {
    return sum + cd_vector_keep(x > 0, x * cell.first);
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const poisson *self = instance;
    cd_cell_table table = cd_averages_table(&self->averages);
    double common[CD_PLUGIN_BLOCK] = {0};
    for (size_t c = 0; c < table.columns; c++)
        cd_factorials_subtract(&self->factorials, records->column[c], records->count, common);
    if (self->has_zero_rate)
        cd_independent_density(zero_rate_term, table, common, records, out);
    else
        cd_independent_density(term, table, common, records, out);
}

static void sample(const void *self, size_t state, CD_UNUSED size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    cd_averages_mean(self, state, values);
    for (size_t c = 0; c < ((const cd_averages *)self)->setup->responses; c++)
        values[c] = random->poisson(random->source, values[c]);
}

/* Rates are exponential about the column's mean. */
static void randomize(void *self, const cd_plugin_random *random) {
    for (size_t i = 0; i < cd_averages_count(self); i++)
        cd_averages_set(self, i, cd_averages_overall(self, i) * random->gamma(random->source, 1));
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "poisson",
    .summary = "counts whose variance equals their mean",
    .support = CD_SUPPORT_COUNT,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = cd_averages_accumulate,
    .update = cd_averages_update,
    .sample = sample,
    .mean = cd_averages_mean,
    .randomize = randomize,
    .suits = CD_BINS_COUNTS,
};
