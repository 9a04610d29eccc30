/* Normal values: with independent columns (chromdom/normals.h), or with covariance=full. */
#include "gaussian-full.h"

typedef struct {
    cd_normals normals;
    bool is_full;
    full_matrices full;
} gaussian;

static bool read_options(const cd_plugin_setup *setup, bool *is_full, char *message) {
    const char *covariance = cd_plugin_option(setup, "covariance", "diagonal");
    *is_full = strcmp(covariance, "full") == 0;
    if (!*is_full && strcmp(covariance, "diagonal") != 0 && strcmp(covariance, "diag") != 0)
        return cd_family_refuse(message, "covariance must be diagonal or full, not '%s'",
                                covariance);
    if (*is_full && setup->responses > FULL_MOST_COLUMNS)
        return cd_family_refuse(message, "covariance=full takes at most %d columns",
                                FULL_MOST_COLUMNS);
    return true;
}

static void describe(gaussian *self, cd_plugin_layout *layout) {
    size_t states = self->normals.rows, n = self->normals.columns;
    layout->parameters[0] = cd_family_parameter("mean", self->normals.mean, n, CD_DOMAIN_REAL);
    if (self->is_full) {
        layout->parameters[1] = (cd_plugin_parameter){
            .name = "covariance", .values = self->full.covariance, .shape = {n, n}};
        layout->free_parameters = states * (n + half(n));
        layout->statistics = group_count(states) * full_sums(n) * CD_LANES;
        layout->iterative = true; /* with missing values */
    } else {
        layout->parameters[1] =
            cd_family_parameter("variance", self->normals.variance, n, CD_DOMAIN_POSITIVE);
        layout->free_parameters = 2 * states * n;
        layout->statistics = CD_NORMALS_MOMENTS * states * n;
    }
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    bool is_full;
    if (!read_options(setup, &is_full, message)) return NULL;
    size_t n = setup->responses, lanes = is_full ? group_count(setup->states) * CD_LANES : 0;
    gaussian *self = CD_FAMILY_NEW(gaussian, message, CD_NORMALS_ARRAYS(gaussian, setup->states, n),
                                   CD_FAMILY_ARRAY(gaussian, full.covariance, lanes * n * n),
                                   CD_FAMILY_ARRAY(gaussian, full.mean, lanes * n),
                                   CD_FAMILY_ARRAY(gaussian, full.root, lanes * half(n)),
                                   CD_FAMILY_ARRAY(gaussian, full.whiten, lanes * half(n)),
                                   CD_FAMILY_ARRAY(gaussian, full.precision, lanes * half(n)),
                                   CD_FAMILY_ARRAY(gaussian, full.constant, lanes));
    if (!self) return NULL;
    self->is_full = is_full;
    cd_normals_start(&self->normals, setup, setup->states);
    if (is_full) full_from_diagonal(&self->normals, &self->full);
    describe(self, layout);
    return self;
}

static bool refresh(void *instance, char *message) {
    gaussian *self = instance;
    return cd_normals_refresh(&self->normals, message) &&
           (!self->is_full || full_refresh(&self->normals, &self->full, message));
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const gaussian *self = instance;
    if (!self->is_full) {
        cd_normals_density(&self->normals, 0, self->normals.rows, records, out);
        return;
    }
    for (size_t group = 0; group < group_count(self->normals.rows); group++)
        for (size_t first = 0; first < records->count; first += FULL_BATCH)
            density_batch(&self->normals, &self->full, group, records, first, out);
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const gaussian *self = instance;
    if (!self->is_full) {
        cd_normals_accumulate(&self->normals, self->normals.rows, records, weight, statistics);
        return;
    }
    for (size_t group = 0; group < group_count(self->normals.rows); group++) {
        cd_vector *sums = (cd_vector *)statistics + group * full_sums(self->normals.columns);
        for (size_t first = 0; first < records->count; first += FULL_BATCH)
            accumulate_batch(&self->normals, &self->full, group, records, first, weight, sums);
    }
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, CD_UNUSED char *message) {
    gaussian *self = instance;
    cd_plugin_outcome outcome = CD_UPDATE_DONE;
    for (size_t state = 0; state < self->normals.rows; state++) {
        if (self->is_full)
            full_fit(&self->normals, &self->full, state, statistics, &outcome);
        else
            cd_normals_fit(&self->normals, state, statistics + state, self->normals.rows, &outcome);
    }
    return outcome;
}

static void sample(const void *instance, size_t state, CD_UNUSED size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const gaussian *self = instance;
    if (self->is_full)
        full_sample(&self->normals, &self->full, state, random, values);
    else
        cd_normals_sample(&self->normals, state, random, values);
}

static void mean(const void *instance, size_t state, double *responses) {
    const cd_normals *normals = &((const gaussian *)instance)->normals;
    memcpy(responses, normals->mean + state * normals->columns, normals->columns * sizeof(double));
}

static void randomize(void *instance, const cd_plugin_random *random) {
    gaussian *self = instance;
    cd_normals_randomize(&self->normals, random);
    if (self->is_full) full_from_diagonal(&self->normals, &self->full);
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "gaussian",
    .summary = "normal values, with diagonal or full covariance",
    .options = "covariance",
    .support = CD_SUPPORT_REAL,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
    .randomize = randomize,
    .suits = CD_BINS_COUNTS | CD_BINS_TRACKS | CD_BINS_OTHER,
};
