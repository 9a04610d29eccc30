/* The built-in families against GSL's densities and R's fits, on every instruction set. */
#include <criterion/criterion.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_sf_gamma.h>
#include <math.h>

#include "base/error.h"
#include "base/simd.h"
#include "base/variates.h"
#include "jobs/model/plugin_fixture.h"

#define EACH_LEVEL \
    for (cd_simd level = 0; level < CD_SIMD_LEVELS && cd_simd_choose(cd_simd_name(level)); level++)

#define CLOSE(actual, expected, relative)                                                  \
    do {                                                                                   \
        double is = (actual), wanted = (expected);                                         \
        if (!(is == wanted ||                                                              \
              (isfinite(wanted) && fabs(is - wanted) <= (relative) * (1 + fabs(wanted))))) \
            cr_assert_fail("%.15g, not %.15g", is, wanted);                                \
    } while (0)

typedef struct {
    cd_emission *emission;
    cd_weighted_records *weighted;
} bench;

static void bench_clear(bench *self) {
    cd_weighted_records_free(self->weighted);
    cd_emission_free(self->emission);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bench, bench_clear)

/* Columns a to f. With two samples their library sizes are 1 and 3 million. */
static bench bench_new(const char *text, size_t states, size_t samples, size_t records) {
    g_autoptr(cd_header) header = cd_header_new(CD_KIND_ROWS);
    for (size_t i = 0; i < samples; i++) cd_names_add(header->samples, i ? "deep" : "shallow");
    for (char name[] = "a"; *name <= 'f'; ++*name) {
        size_t column = cd_header_put(header, name, CD_REAL, CD_ROLE_SIGNAL);
        if (samples > 1)
            memcpy(cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE),
                   (double[]){1000000, 3000000}, 2 * sizeof(double));
    }
    g_autoptr(cd_spec) spec = cd_spec_parse(text, header);
    cd_emission *emission = spec ? cd_emission_new(spec, states) : NULL;
    cr_assert_not_null(emission, "%s", cd_error_message());
    bench self = {emission, cd_weighted_records_new(emission, records)};
    for (size_t i = 0; i < records; i++) {
        self.weighted->sample[i] = (uint32_t)(i % samples);
        for (size_t state = 0; state < states; state++)
            self.weighted->weight[state][i] = 0.5 + (double)(i % 4);
    }
    return self;
}

static double *values_of(const bench *self, const char *name) {
    const cd_plugin_parameter *parameter = cd_emission_parameter(self->emission, name);
    return parameter ? parameter->values : NULL;
}

static double score(bench *self) {
    double likelihood;
    cr_assert(cd_emission_refresh(self->emission), "%s", self->emission->message);
    cr_assert(cd_weighted_records_score(self->weighted, self->emission, &likelihood), "%s",
              cd_error_message());
    return likelihood;
}

/* Starts afresh on the records, as train does, and updates. */
static cd_plugin_outcome fit(bench *self, int rounds) {
    cd_emission *old = self->emission;
    cd_weighted_records_describe(self->weighted, old->spec);
    self->emission = cd_emission_new(old->spec, old->setup.states);
    cd_emission_free(old);
    cd_plugin_outcome outcome = CD_UPDATE_FAILED;
    while (rounds--) {
        double before = score(self);
        cr_assert(cd_weighted_records_update(self->weighted, self->emission, &outcome), "%s",
                  cd_error_message());
        cr_assert_geq(score(self), before - 1e-9 * fabs(before));
    }
    return outcome;
}

/* A family's log-density of a record x, written plainly. */
typedef double formula(const bench *self, size_t state, size_t sample, const double *x);

static double log_normal(double x, double mean, double variance) {
    return isnan(x) ? 0 : -(log(2 * M_PI * variance) + pow(x - mean, 2) / variance) / 2;
}

static double mixture_formula(const bench *self, size_t state, G_GNUC_UNUSED size_t sample,
                              const double *x) {
    size_t n = self->weighted->columns;
    const double *weight = values_of(self, "weight");
    size_t parts = weight ? cd_emission_parameter(self->emission, "weight")->shape[0] : 1;
    long double total = 0;
    for (size_t row = state * parts; row < (state + 1) * parts; row++) {
        double sum = weight ? log(weight[row]) : 0;
        for (size_t c = 0; c < n; c++)
            sum += log_normal(x[c], values_of(self, "mean")[row * n + c],
                              values_of(self, "variance")[row * n + c]);
        total += expl(sum);
    }
    return (double)logl(total);
}

static double full_formula(const bench *self, size_t state, G_GNUC_UNUSED size_t sample,
                           const double *x) {
    size_t n = self->weighted->columns, seen[6], count = 0;
    for (size_t c = 0; c < n; c++)
        if (!isnan(x[c])) seen[count++] = c;
    if (!count) return 0;
    double matrix[36], deviation[6], zero[6] = {0}, work[6], result;
    for (size_t i = 0; i < count; i++) {
        deviation[i] = x[seen[i]] - values_of(self, "mean")[state * n + seen[i]];
        for (size_t j = 0; j < count; j++)
            matrix[i * count + j] =
                values_of(self, "covariance")[(state * n + seen[i]) * n + seen[j]];
    }
    gsl_matrix_view root = gsl_matrix_view_array(matrix, count, count);
    gsl_vector_view at = gsl_vector_view_array(deviation, count),
                    centre = gsl_vector_view_array(zero, count),
                    room = gsl_vector_view_array(work, count);
    gsl_linalg_cholesky_decomp1(&root.matrix);
    gsl_ran_multivariate_gaussian_log_pdf(&at.vector, &centre.vector, &root.matrix, &result,
                                          &room.vector);
    return result;
}

static double average_formula(const bench *self, size_t state, G_GNUC_UNUSED size_t sample,
                              const double *x) {
    const double *rate = values_of(self, "rate"), *chance = values_of(self, "probability");
    double sum = 0;
    for (size_t c = 0, at = state * self->weighted->columns; c < self->weighted->columns;
         c++, at++) {
        if (isnan(x[c])) continue;
        sum += rate ? x[c] * log(rate[at]) - rate[at] - gsl_sf_lngamma(x[c] + 1)
                    : log(x[c] ? chance[at] : 1 - chance[at]);
    }
    return sum;
}

static double negbin_formula(const bench *self, size_t state, size_t sample, const double *x) {
    const cd_plugin_setup *setup = &self->emission->setup;
    double depth = setup->samples == 1 || !values_of(self, "library_size") ? 1
                   : sample                                                ? 1.5
                                                                           : 0.5,
           sum = 0;
    for (size_t c = 0, at = state * setup->responses; c < setup->responses; c++, at++) {
        if (isnan(x[c])) continue;
        double mean = depth * values_of(self, "mean")[at],
               size = 1 / values_of(self, "dispersion")[at];
        size_t control = setup->predictors > 1 ? c : 0;
        if (setup->predictors && !isnan(x[setup->responses + control]))
            mean *= (x[setup->responses + control] + 1) /
                    (depth * values_of(self, "control_mean")[control] + 1);
        double zero = values_of(self, "zero_inflation") ? values_of(self, "zero_inflation")[at] : 0;
        double plain = gsl_sf_lngamma(x[c] + size) - gsl_sf_lngamma(size) -
                       gsl_sf_lngamma(x[c] + 1) + size * log(size / (size + mean)) +
                       x[c] * log(mean / (size + mean));
        sum += x[c] == 0 ? log(zero + (1 - zero) * exp(plain)) : log1p(-zero) + plain;
    }
    return sum;
}

static double beta_formula(const bench *self, size_t state, G_GNUC_UNUSED size_t sample,
                           const double *x) {
    size_t sites = self->emission->setup.responses;
    double sum = 0;
    for (size_t c = 0, at = state * sites; c < sites; c++, at++) {
        double y = x[c], n = x[sites + c], size = 1 / values_of(self, "dispersion")[at];
        double alpha = values_of(self, "probability")[at] * size, beta = size - alpha;
        if (!isnan(y + n))
            sum += gsl_sf_lnchoose((unsigned)n, (unsigned)y) +
                   gsl_sf_lnbeta(y + alpha, n - y + beta) - gsl_sf_lnbeta(alpha, beta);
    }
    return sum;
}

typedef struct {
    const char *spec;
    size_t samples;
    formula *expected;
} family;

static const family families[] = {
    {"gaussian:a,b,c", 1, mixture_formula},
    {"gaussian:a,b,c,d,e:covariance=full", 1, full_formula},
    {"gaussian-mixture:a,b:components=3", 1, mixture_formula},
    {"poisson", 1, average_formula},
    {"bernoulli:a,b,c", 1, average_formula},
    {"negbin:a,b", 1, negbin_formula},
    {"negbin:a,b:depth=no", 2, negbin_formula},
    {"negbin:a,b:zero-inflation=yes", 2, negbin_formula},
    {"negbin:a,b~c", 1, negbin_formula},
    {"negbin:a,b~c,d:zero-inflation=yes", 2, negbin_formula},
    {"beta-binomial:a,b~c,d", 1, beta_formula},
};

/* Counts on both sides of the tables' end, and a fifth of all values missing but the first
 * column's. */
static void invent(bench *self, cd_random *random) {
    cd_weighted_records *weighted = self->weighted;
    size_t responses = self->emission->setup.responses;
    cd_plugin_support support = self->emission->spec->plugin->support;
    for (size_t i = 0; i < weighted->count; i++) {
        for (size_t c = 0; c < weighted->columns; c++) {
            double u = cd_random_uniform(random);
            double count = floor(exp(10 * u * u)) - 1 +
                           (c < responses ? 0 : weighted->column[c - responses][i]);
            weighted->column[c][i] = support == CD_SUPPORT_COUNT ? count
                                     : support == CD_SUPPORT_BINARY
                                         ? u < 0.3
                                         : 9 * u * u + (c ? weighted->column[0][i] : 0);
        }
        for (size_t c = 1; c < weighted->columns; c++)
            if (cd_random_uniform(random) < 0.2) weighted->column[c][i] = NAN;
        for (size_t state = 0; state < weighted->states; state++)
            weighted->weight[state][i] = 7 * pow(cd_random_uniform(random), 3);
    }
}

static void compare_densities(bench *self, formula *expected) {
    score(self);
    for (size_t i = 0; i < self->weighted->count; i++) {
        double x[6];
        for (size_t c = 0; c < self->weighted->columns; c++) x[c] = self->weighted->column[c][i];
        for (size_t state = 0; state < self->weighted->states; state++)
            CLOSE(self->weighted->density[state][i],
                  expected(self, state, self->weighted->sample[i], x), 1e-9);
    }
}

Test(emissions, densities_follow_their_formulas) {
    const size_t states[] = {1, 6, 19, 43};
    cd_random random = {1};
    EACH_LEVEL {
        for (size_t i = 0; i < G_N_ELEMENTS(families) * G_N_ELEMENTS(states); i++) {
            const family *each = &families[i / G_N_ELEMENTS(states)];
            g_auto(bench) self =
                bench_new(each->spec, states[i % G_N_ELEMENTS(states)], each->samples, 104);
            invent(&self, &random);
            fit(&self, 2);
            compare_densities(&self, each->expected);
        }
    }
}

/* Each of a state's own parameters, moved a little either way. */
static void expect_maximum(bench *self, const char *spec) {
    double best = score(self);
    for (size_t p = 0; p < self->emission->parameter_count; p++) {
        const cd_plugin_parameter *parameter = &self->emission->layout.parameters[p];
        if (parameter->shared || parameter->domain == CD_DOMAIN_SIMPLEX) continue;
        size_t n = strcmp(parameter->name, "covariance") ? 1 : parameter->shape[0];
        for (size_t i = 0; i < 2 * cd_emission_length(self->emission, parameter); i++) {
            size_t at = i / 2, mirror = at - at % (n * n) + at % n * n + at / n % n;
            double kept = parameter->values[at];
            parameter->values[at] = parameter->values[mirror] = kept * (i % 2 ? 1.001 : 0.999);
            cr_assert_leq(score(self), best + 1e-6, "%s: %s", spec, parameter->name);
            parameter->values[at] = parameter->values[mirror] = kept;
        }
    }
}

Test(emissions, updates_reach_a_maximum) {
    EACH_LEVEL {
        for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
            cd_random random = {2};
            g_auto(bench) self = bench_new(families[i].spec, 6, families[i].samples, 520);
            invent(&self, &random);
            bool is_mixture = values_of(&self, "weight");
            fit(&self, !self.emission->layout.iterative ? 1 : is_mixture ? 1500 : 25);
            expect_maximum(&self, families[i].spec);
        }
    }
}

/* i <- 0:95; control <- (i*5) %% 9; x <- ((i*i*7) %% 23) * (1 + control %/% 3); w <- 0.5 + i %% 4
 * f <- MASS::glm.nb(FORMULA, weights = w); c(exp(coef(f)), 1 / f$theta) */
Test(emissions, negbin_agrees_with_glm_nb) {
    const struct {
        const char *spec;
        size_t samples;
        double scale, shift, mean, dispersion;
    } cases[] = {
        /* x ~ 1 */
        {"negbin:a", 1, 1, 0, 28.39583333333, 0.54790579233},
        /* I(x*1000 + 70000) ~ 1 */
        {"negbin:a", 1, 1000, 70000, 98395.833333, 0.034660175574},
        /* x ~ offset(log((control/4 + 1) / (mean(control/4) + 1))) */
        {"negbin:a~b", 1, 1, 0, 27.42981034104, 0.36052282933},
        /* x ~ offset(log(c(1, 3)[i %% 2 + 1] / 2)) */
        {"negbin:a", 2, 1, 0, 32.6398996690, 0.8249621513},
    };
    for (size_t k = 0; k < G_N_ELEMENTS(cases); k++) {
        g_auto(bench) self = bench_new(cases[k].spec, 1, cases[k].samples, 96);
        for (int i = 0; i < 96; i++) {
            int control = i * 5 % 9, x = i * i * 7 % 23 * (1 + control / 3);
            self.weighted->column[0][i] = x * cases[k].scale + cases[k].shift;
            if (self.weighted->columns > 1) self.weighted->column[1][i] = control / 4.0;
        }
        fit(&self, 1);
        CLOSE(*values_of(&self, "mean") / cases[k].mean, 1, 1e-6);
        CLOSE(*values_of(&self, "dispersion") / cases[k].dispersion, 1, 1e-5);
    }
}

Test(emissions, negbin_takes_poisson_and_silent_states_and_comes_back) {
    g_auto(bench) self = bench_new("negbin:a,b", 1, 1, 96);
    for (size_t i = 0; i < 96; i++) self.weighted->column[0][i] = 5 + (double)(i % 3);
    cr_assert_eq(fit(&self, 2), CD_UPDATE_DONE);
    cr_assert_lt(values_of(&self, "dispersion")[0], 1e-6);
    cr_assert_lt(values_of(&self, "mean")[1], 1e-10);

    for (size_t i = 0; i < 96; i++) self.weighted->column[0][i] = i % 3 ? 6 : 0;
    cr_assert(cd_weighted_records_update(self.weighted, self.emission, NULL));
    cr_assert_gt(values_of(&self, "dispersion")[0], 0.1);
    expect_maximum(&self, "negbin");
}

Test(emissions, certainties_give_no_nan) {
    const struct {
        const char *spec, *parameter;
        double value, certain;
    } cases[] = {{"poisson:a", "rate", 0, 0},
                 {"bernoulli:a", "probability", 0, 0},
                 {"bernoulli:a", "probability", 1, 1},
                 {"negbin:a", "mean", 0, 0},
                 {"negbin:a~b", "mean", 0, 0},
                 {"negbin:a:zero-inflation=yes", "zero_inflation", 1, 0},
                 {"beta-binomial:a~b", "probability", 0, 0},
                 {"beta-binomial:a~b", "probability", 1, 1}};
    EACH_LEVEL {
        for (size_t k = 0; k < G_N_ELEMENTS(cases); k++) {
            g_auto(bench) self = bench_new(cases[k].spec, 1, 1, 8);
            *values_of(&self, cases[k].parameter) = cases[k].value;
            for (size_t c = 1; c < self.weighted->columns; c++)
                for (size_t i = 0; i < 8; i++) self.weighted->column[c][i] = 1;
            memcpy(self.weighted->column[0],
                   (double[]){cases[k].certain, 1 - cases[k].certain, NAN}, 3 * sizeof(double));
            score(&self);
            CLOSE(self.weighted->density[0][0], 0, 1e-14);
            CLOSE(self.weighted->density[0][1], -INFINITY, 0);
            CLOSE(self.weighted->density[0][2], 0, 0);
            cd_random random = {3};
            double values[] = {NAN, 1};
            cd_plugin_random variates = cd_variates_plugin(&random);
            self.emission->spec->plugin->sample(self.emission->self, 0, 0, &variates, values);
            cr_assert_eq(values[0], cases[k].certain);
        }
    }
}

Test(emissions, no_dispersion_is_poisson_or_binomial) {
    g_auto(bench) counts = bench_new("negbin:a", 1, 1, 8);
    g_auto(bench) shares = bench_new("beta-binomial:a~b", 1, 1, 8);
    *values_of(&counts, "dispersion") = *values_of(&shares, "dispersion") = 0;
    *values_of(&counts, "mean") = 250;
    for (unsigned i = 0; i < 8; i++) {
        counts.weighted->column[0][i] = shares.weighted->column[0][i] = 252 + i;
        shares.weighted->column[1][i] = 520;
    }
    score(&counts);
    score(&shares);
    for (unsigned i = 0; i < 8; i++) {
        CLOSE(counts.weighted->density[0][i], log(gsl_ran_poisson_pdf(252 + i, 250)), 1e-10);
        CLOSE(shares.weighted->density[0][i], log(gsl_ran_binomial_pdf(252 + i, 0.5, 520)), 1e-10);
    }
}

Test(emissions, gaussian_keeps_its_digits_far_from_zero) {
    g_auto(bench) self = bench_new("gaussian:a", 1, 1, 8);
    for (size_t i = 0; i < 8; i++) self.weighted->column[0][i] = 1e12 + (i < 4 ? -2 : 2);
    fit(&self, 1);
    CLOSE(*values_of(&self, "variance"), 4, 1e-6);
    CLOSE(self.weighted->density[0][0], log_normal(2, 0, 4), 1e-6);
}

Test(emissions, a_state_on_one_value_rests_on_the_floor) {
    const char *const specs[] = {"gaussian:a", "gaussian:a:covariance=full", "gaussian-mixture:a"};
    for (size_t k = 0; k < G_N_ELEMENTS(specs); k++) {
        g_auto(bench) self = bench_new(specs[k], 1, 1, 8);
        for (size_t i = 0; i < 8; i++) self.weighted->column[0][i] = 0.1;
        cr_assert_eq(fit(&self, 2), CD_UPDATE_DONE, "a constant column is no fault of the fit");
        cr_assert(isfinite(score(&self)));

        for (size_t i = 0; i < 4; i++) {
            self.weighted->column[0][i] = 20.1;
            self.weighted->weight[0][i] = 0;
        }
        cr_assert_eq(fit(&self, 2), CD_UPDATE_ON_FLOOR);
        CLOSE(*values_of(&self, k == 1 ? "covariance" : "variance") / 100e-8, 1, 1e-6);
    }
}

Test(emissions, collinear_columns_rest_on_the_floor) {
    g_auto(bench) self = bench_new("gaussian:a,b,c:covariance=full", 1, 1, 64);
    for (size_t i = 0; i < 64; i++) {
        self.weighted->column[0][i] = (double)(i % 7);
        self.weighted->column[1][i] = (double)(i % 7) / 3;
        self.weighted->column[2][i] = (double)(i % 5);
    }
    cr_assert_eq(fit(&self, 2), CD_UPDATE_ON_FLOOR);
    cr_assert(isfinite(score(&self)));
}

Test(emissions, mixture_finds_both_humps_of_states_far_apart) {
    g_auto(bench) self = bench_new("gaussian-mixture:a", 2, 1, 400);
    cd_random random = {4};
    for (size_t i = 0; i < 400; i++) {
        self.weighted->column[0][i] =
            (i < 200 ? 0 : 1000) + (i % 2 ? 10 : 0) + cd_random_uniform(&random);
        self.weighted->weight[i < 200][i] = 0;
    }
    fit(&self, 15);
    const double humps[] = {0.5, 10.5, 1000.5, 1010.5};
    for (size_t i = 0; i < 4; i++) cr_assert_float_eq(values_of(&self, "mean")[i], humps[i], 0.1);
}
