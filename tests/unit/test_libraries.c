/* The family `enrichment` with libraries and a background, on every instruction set. */
#include <criterion/criterion.h>
#include <gsl/gsl_sf_gamma.h>
#include <math.h>

#include "base/error.h"
#include "base/simd.h"
#include "base/variates.h"
#include "hmm/engine/batch.h"

enum { STATES = 3, MARKS = 3, SAMPLES = 3, RECORDS = CD_PLUGIN_BLOCK, BATCHES = 24 };

/* The last sample lacks the last mark. Each mark's efficiencies have a mean of 1. */
static const double depths[MARKS][SAMPLES] = {{1, 3, 2}, {0.5, 4, 1}, {2, 1, 0}};
static const double efficiencies[MARKS][SAMPLES] = {{1.5, 0.5, 1}, {1, 0.8, 1.2}, {0.6, 1.4, 1}};
static const double folds[STATES][MARKS] = {{1, 1, 1}, {60, 4, 1}, {1, 0.7, 6}};

static cd_emission *new_emission(double noise, bool true_libraries) {
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (char name[] = "x"; *name <= 'z'; ++*name) cd_names_add(header->samples, name);
    for (size_t m = 0; m < MARKS; m++) {
        cd_header_put(header, (char[]){(char)('a' + m), 0}, CD_INTEGER, CD_ROLE_SIGNAL);
        for (size_t s = 0; s < SAMPLES; s++) {
            cd_header_put_per_sample(header, m, CD_DEPTH)[s] =
                true_libraries ? depths[m][s] : depths[m][s] > 0;
            cd_header_put_per_sample(header, m, CD_EFFICIENCY)[s] =
                true_libraries ? efficiencies[m][s] : 1;
            cd_header_put_per_sample(header, m, CD_NOISE)[s] = 1 + (noise - 1) * (double)(m + s);
        }
    }
    size_t background = cd_header_put(header, CD_BACKGROUND, CD_INTEGER, CD_ROLE_OTHER);
    header->columns[background].attributes.derived = g_intern_string(CD_BACKGROUND);
    g_autoptr(cd_spec) spec = cd_spec_parse("enrichment:dispersion=0.5", header);
    cd_emission *emission = spec ? cd_emission_new(spec, STATES) : NULL;
    cr_assert(emission && emission->libraries, "%s", cd_error_message());
    return emission;
}

static void set_true_folds(cd_emission *emission) {
    memcpy(cd_emission_parameter(emission, "fold")->values, folds, sizeof folds);
    cr_assert(cd_emission_refresh(emission));
}

static double rate_of(size_t sample, size_t state, size_t m) {
    return depths[m][sample] * (1 + efficiencies[m][sample] * (folds[state][m] - 1));
}

typedef struct {
    _Alignas(64) double counts[MARKS][RECORDS], background[RECORDS];
    _Alignas(64) double weight[STATES][CD_PLUGIN_STRIDE], density[STATES][CD_PLUGIN_STRIDE];
    uint32_t sample[RECORDS];
    const double *columns[MARKS];
    cd_plugin_records records;
} simulated;

/* Stretches of one sample, of a sample in each lane, and of any. Some values are missing. */
static void simulate(simulated *self, uint64_t seed) {
    static const bool has_missing[MARKS] = {true, false, true};
    cd_random random = cd_random_stream(seed, 0);
    cd_plugin_random draw = cd_variates_plugin(&random);
    for (size_t i = 0; i < RECORDS; i++) {
        size_t sample = i < 192 ? i / 64 : i < 384 ? i % 8 % 3 : cd_random_below(&random, SAMPLES);
        size_t state = cd_random_below(&random, 2) * (1 + cd_random_below(&random, 2));
        self->sample[i] = (uint32_t)sample;
        self->background[i] = (double)(20 + cd_random_below(&random, 300));
        double factor = draw.gamma(draw.source, 2) / 2 * self->background[i] / 100;
        for (size_t m = 0; m < MARKS; m++)
            self->counts[m][i] =
                depths[m][sample] == 0 || (m == 0 && i % 150 == 149)
                    ? NAN
                    : draw.poisson(draw.source, factor * rate_of(sample, state, m));
        if (i % 37 == 0) self->background[i] = NAN;
        for (size_t k = 0; k < STATES; k++) self->weight[k][i] = k == state;
    }
    for (size_t m = 0; m < MARKS; m++) self->columns[m] = self->counts[m];
    self->records =
        (cd_plugin_records){RECORDS, self->columns, has_missing, self->sample, self->background};
}

static double score(const cd_emission *emission, simulated *self) {
    memset(self->density, 0, sizeof self->density);
    emission->spec->plugin->log_density(emission->self, &self->records, self->density[0]);
    double sum = 0;
    for (size_t i = 0; i < STATES * RECORDS; i++)
        sum += self->weight[i % STATES][i / STATES] * self->density[i % STATES][i / STATES];
    return sum;
}

/* The powers of Poisson densities times the gamma's, summed over ln g. */
static double integrate(const simulated *self, size_t i, size_t state, double noise) {
    if (isnan(self->background[i])) return 0;
    const double step = 0.01;
    double constant = log(4), per_log = 2, per_factor = 2;
    for (size_t m = 0, s = self->sample[i]; m < MARKS; m++) {
        double y = self->counts[m][i], mean = self->background[i] / 100 * rate_of(s, state, m);
        double power = 1 / (1 + (noise - 1) * (double)(m + s));
        if (isnan(y)) continue;
        constant += power * (y * log(mean) - gsl_sf_lnfact((unsigned)y));
        per_log += power * y;
        per_factor += power * mean;
    }
    double mode = log(per_log / per_factor), top = per_log * (mode - 1), sum = 0;
    for (int j = -1200; j < 400; j++)
        sum += step * exp(per_log * (mode + j * step) - per_factor * exp(mode + j * step) - top);
    return constant + top + log(sum);
}

#define EACH_LEVEL \
    for (cd_simd level = 0; level < CD_SIMD_LEVELS && cd_simd_choose(cd_simd_name(level)); level++)

Test(libraries, densities_are_integrals_over_the_shared_factor) {
    static simulated data;
    simulate(&data, 1);
    EACH_LEVEL {
        g_autoptr(cd_emission) emission = new_emission(1.5, true);
        set_true_folds(emission);
        score(emission, &data);
        for (size_t i = 0; i < RECORDS; i++)
            cr_assert_float_eq(data.density[i % STATES][i], integrate(&data, i, i % STATES, 1.5),
                               1e-8, "record %zu", i);
    }
}

/* No update may lower the likelihood, and the last must reach that of the truth. */
static void fit(cd_emission *emission, bool only_libraries) {
    static simulated data[BATCHES];
    g_autoptr(cd_emission) truth = new_emission(1, true);
    set_true_folds(truth);
    double wanted = 0, last = -INFINITY;
    for (size_t b = 0; b < BATCHES; b++) {
        simulate(&data[b], b);
        wanted += score(truth, &data[b]);
    }
    const cd_plugin *plugin = emission->spec->plugin;
    for (int round = 0; round < 20; round++) {
        g_autoptr(cd_doubles) sums = cd_doubles_new(emission->layout.statistics);
        double now = 0;
        for (size_t b = 0; b < BATCHES; b++) {
            now += score(emission, &data[b]);
            plugin->accumulate(emission->self, &data[b].records, data[b].weight[0], sums);
        }
        cr_assert_geq(now, last - 1e-6, "round %d", round);
        last = now;
        if (only_libraries)
            plugin->update_libraries(emission->self, sums, NULL);
        else
            plugin->update(emission->self, sums, NULL, emission->message);
        cr_assert(cd_emission_refresh(emission));
    }
    cr_assert(last > wanted && last < wanted + 30, "%g, beside %g", last, wanted);
    for (size_t i = 0; i < SAMPLES * MARKS; i++) {
        double depth = depths[i % MARKS][i / MARKS];
        double efficiency = efficiencies[i % MARKS][i / MARKS];
        cr_expect_float_eq(emission->libraries[i], depth, 0.08 * depth);
        cr_expect_float_eq(emission->libraries[SAMPLES * MARKS + i], efficiency, 0.15 * efficiency);
    }
}

Test(libraries, updates_find_the_folds_depths_and_efficiencies) {
    EACH_LEVEL {
        g_autoptr(cd_emission) emission = new_emission(1, false);
        fit(emission, false);
        const double *found = cd_emission_parameter(emission, "fold")->values;
        for (size_t i = 0; i < STATES * MARKS; i++)
            cr_expect_float_eq(found[i] / folds[i / MARKS][i % MARKS], 1, 0.1);
    }
}

Test(libraries, fitting_only_the_libraries_leaves_the_folds) {
    g_autoptr(cd_emission) emission = new_emission(1, false);
    set_true_folds(emission);
    fit(emission, true);
    cr_expect_arr_eq(cd_emission_parameter(emission, "fold")->values, folds, sizeof folds);
}
