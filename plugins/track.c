/* Signal tracks: fold changes, -log p-values and coverage, which have many zeros, long tails and a
 * scale of their own in each sample.
 *
 * A value x becomes u = x / (its track's mean), and then t = (u + e)^p - e^p. The t are normal,
 * with one covariance for all states (track-normals.h), so no state can shrink onto the zeros. The
 * power 2/3 is the one that takes the skew out of Poisson counts; e keeps dt/dx finite at 0. Below
 * 0 the curve is mirrored, which makes the density sum to 1. */
#include "track-normals.h"

#define POWER (2.0 / 3)
#define OFFSET 0.01
#define LEAST_VARIANCE 1e-6

typedef struct {
    const cd_plugin_setup *setup;
    shared_normals normals;
    double *level, *reference; /* [column]: the mean value at this library size */
    double *root;              /* [column][column], of the covariance */
} track;

static double mean_size(const cd_plugin_setup *setup, size_t column) {
    const double *sizes = setup->columns[column].library_size;
    double sum = 0, count = 0;
    for (size_t sample = 0; sizes && sample < setup->samples; sample++) {
        sum += sizes[sample];
        count += sizes[sample] > 0;
    }
    return count ? sum / count : 0;
}

static double level_in(const track *self, size_t column, size_t sample) {
    const double *sizes = self->setup->columns[column].library_size;
    bool known = sizes && sizes[sample] > 0 && self->reference[column] > 0;
    double depth = known ? sizes[sample] / self->reference[column] : 1;
    return cd_family_clamp(self->level[column] * depth, 1e-100, 1e100);
}

static double untransformed(double t) {
    return pow(fmax(t, 0) + pow(OFFSET, POWER), 1 / POWER) - OFFSET;
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    size_t n = setup->responses, states = setup->states;
    if (n > SHARED_MOST_COLUMNS) {
        cd_family_refuse(message, "takes at most %d columns; give several emissions",
                         SHARED_MOST_COLUMNS);
        return NULL;
    }
    track *self = CD_FAMILY_NEW(
        track, message, CD_FAMILY_ARRAY(track, normals.mean, states * n),
        CD_FAMILY_ARRAY(track, normals.covariance, n * n), CD_FAMILY_ARRAY(track, root, n * n),
        CD_FAMILY_ARRAY(track, level, n), CD_FAMILY_ARRAY(track, reference, n));
    if (!self) return NULL;
    self->setup = setup;
    self->normals.states = states;
    self->normals.columns = n;
    for (size_t i = 0; i < states * n; i++) self->normals.mean[i] = 1;
    for (size_t c = 0; c < n; c++) {
        double centre = cd_column_centre(&setup->columns[c]);
        self->normals.covariance[c * n + c] = 1;
        self->level[c] = centre > 0 ? centre : 1;
        self->reference[c] = mean_size(setup, c);
    }
    cd_plugin_parameter *parameters = layout->parameters;
    parameters[0] = cd_family_parameter("location", self->normals.mean, n, CD_DOMAIN_REAL);
    parameters[1] =
        (cd_plugin_parameter){"covariance", self->normals.covariance, {n, n}, .shared = true};
    parameters[2] =
        (cd_plugin_parameter){"level", self->level, {n}, CD_DOMAIN_POSITIVE, .shared = true};
    parameters[3] = (cd_plugin_parameter){
        "library_size", self->reference, {n}, CD_DOMAIN_NONNEGATIVE, .shared = true};
    layout->free_parameters = states * n + n * (n + 1) / 2;
    layout->statistics = shared_statistics(states, n);
    layout->iterative = true; /* with missing values */
    return self;
}

static bool refresh(void *instance, char *message) {
    track *self = instance;
    size_t n = self->normals.columns;
    const double *covariance = self->normals.covariance;
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < i; j++)
            if (fabs(covariance[i * n + j] - covariance[j * n + i]) >
                1e-9 * fabs(covariance[i * n + i] + covariance[j * n + j]))
                return cd_family_refuse(message, "\"covariance\" is not symmetric");
    double copy[n * n];
    shared_normals trial = {.columns = n, .covariance = memcpy(copy, covariance, sizeof copy)};
    return !shared_factor(&trial, LEAST_VARIANCE / 100, self->root) ||
           cd_family_refuse(message, "\"covariance\" is not positive definite");
}

/* Writes t for the members, and adds ln dt/dx to their `jacobian`. */
static void transform(const double *values, const double *members, size_t count, double level,
                      double *out, double *jacobian) {
    double origin = pow(OFFSET, POWER), constant = log(POWER / level), scale = 1 / level;
    for (size_t i = 0; i < count; i += CD_LANES) {
        cd_mask member = cd_vector_load(members + i) > 0;
        cd_vector x = cd_vector_keep(member, cd_vector_load(values + i));
        cd_vector logarithm = cd_vector_log(cd_vector_abs(x) * scale + OFFSET);
        cd_vector t = cd_vector_exp(POWER * logarithm) - origin;
        cd_vector_store(out + i, cd_vector_keep(member, cd_vector_select(x < 0, -t, t)));
        cd_vector_store(jacobian + i,
                        cd_vector_load(jacobian + i) +
                            cd_vector_keep(member, (POWER - 1) * logarithm + constant));
    }
}

static void find_observed(const cd_plugin_records *records, size_t columns, uint64_t *observed) {
    for (size_t i = 0; i < records->count; i++) observed[i] = UINT64_MAX >> (64 - columns);
    for (size_t c = 0; c < columns; c++)
        for (size_t i = 0; records->has_missing[c] && i < records->count; i++)
            observed[i] ^= (uint64_t)(isnan(records->column[c][i]) != 0) << c;
}

/* Takes out of `observed` the records that have the sample and the columns of record `leader`, and
 * gives the first record of the vectors that they span. */
static size_t take_group(const track *self, const cd_plugin_records *records, size_t leader,
                         uint64_t *observed, record_group *group) {
    size_t n = self->normals.columns, first = leader / CD_LANES * CD_LANES, last = leader;
    uint32_t sample = records->sample ? records->sample[leader] : 0;
    uint64_t wanted = group->observed = observed[leader];
    double *members = group->values[n], *jacobian = group->values[n + 1];
    for (size_t i = first; i < records->count; i++) {
        bool member = observed[i] == wanted && (!records->sample || records->sample[i] == sample);
        members[i - first] = member ? 1 : 0;
        observed[i] = member ? 0 : observed[i];
        last = member ? i : last;
    }
    group->count = cd_family_round(last + 1 - first, CD_LANES);
    memset(jacobian, 0, group->count * sizeof(double));
    for (size_t c = 0; c < n; c++) {
        if (wanted >> c & 1)
            transform(records->column[c] + first, members, group->count, level_in(self, c, sample),
                      group->values[c], jacobian);
        else
            memset(group->values[c], 0, group->count * sizeof(double));
    }
    return first;
}

/* Adds to `out` the statistics under `weight`, or without one the log-densities. */
static void add_groups(const track *self, const cd_plugin_records *records, const double *weight,
                       double *out) {
    _Alignas(64) double values[self->normals.columns + 2][CD_PLUGIN_STRIDE];
    uint64_t observed[CD_PLUGIN_BLOCK];
    find_observed(records, self->normals.columns, observed);
    for (size_t i = 0; i < records->count; i++) {
        if (!observed[i]) continue;
        record_group group = {.values = values};
        size_t first = take_group(self, records, i, observed, &group);
        if (weight)
            shared_accumulate(&self->normals, &group, weight + first, out);
        else
            shared_density(&self->normals, &group, out + first);
    }
}

static void log_density(const void *self, const cd_plugin_records *records, double *out) {
    add_groups(self, records, NULL, out);
}

static void accumulate(const void *self, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    add_groups(self, records, weight, statistics);
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, CD_UNUSED char *message) {
    track *self = instance;
    shared_fit(&self->normals, statistics);
    return shared_factor(&self->normals, LEAST_VARIANCE, self->root) ? CD_UPDATE_ON_FLOOR
                                                                     : CD_UPDATE_DONE;
}

/* A track has no negative values, so those are drawn as 0. */
static void sample(const void *instance, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const track *self = instance;
    size_t n = self->normals.columns;
    double noise[n];
    for (size_t i = 0; i < n; i++) {
        noise[i] = random->normal(random->source);
        double t = self->normals.mean[state * n + i];
        for (size_t j = 0; j <= i; j++) t += self->root[i * n + j] * noise[j];
        values[i] = t > 0 ? fmax(untransformed(t), 0) * level_in(self, i, sample_index) : 0;
    }
}

static void mean(const void *instance, size_t state, double *responses) {
    const track *self = instance;
    size_t n = self->normals.columns;
    for (size_t c = 0; c < n; c++)
        responses[c] = fmax(untransformed(self->normals.mean[state * n + c]), 0) * self->level[c];
}

static void traits(CD_UNUSED const void *self, cd_plugin_traits *own) {
    own->depth = CD_DEPTH_MODELLED;
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "track",
    .summary = "fold changes, p-values and coverage, on any scale",
    .support = CD_SUPPORT_REAL,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
    .traits = traits,
};
