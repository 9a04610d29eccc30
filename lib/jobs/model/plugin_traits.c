/* Traits are inferred on a small instance of the family, with the same options and at most two
 * responses and two predictors. Each is a hypothesis that an experiment must confirm. For example,
 * two parameters are the intercepts and coefficients under a link if, after they have been set to
 * arbitrary values, the mean of the density is what that link predicts. */
#include "jobs/model/plugin_traits.h"

#include <gsl/gsl_statistics_double.h>

#include "base/error.h"
#include "jobs/model/plugin_fixture.h"
#include "stats/least_squares.h"

#define STATES CD_FIXTURE_STATES
#define DRAWS 4608
#define TOLERANCE 2e-3      /* of a mean or a variance, relative to its size */
#define STEP_TOLERANCE 0.01 /* of an update, in standard errors */

const cd_plugin_parameter *cd_traits_parameter(const cd_emission *emission,
                                               const cd_plugin_traits *traits,
                                               cd_plugin_role role) {
    for (size_t i = 0; i < emission->parameter_count; i++)
        if (traits->roles[i] == role) return &emission->layout.parameters[i];
    return NULL;
}

double *cd_traits_values(const cd_emission *emission, const cd_plugin_traits *traits,
                         cd_plugin_role role) {
    const cd_plugin_parameter *parameter = cd_traits_parameter(emission, traits, role);
    return parameter ? parameter->values : NULL;
}

static bool has_shape(const cd_emission *emission, size_t index, cd_plugin_role role) {
    size_t r = emission->setup.responses, p = emission->setup.predictors;
    const size_t widths[] = {[CD_PARAMETER_INTERCEPT] = r,
                             [CD_PARAMETER_COEFFICIENTS] = r * p,
                             [CD_PARAMETER_RESIDUAL_COVARIANCE] = r * r,
                             [CD_PARAMETER_PREDICTOR_MEAN] = p,
                             [CD_PARAMETER_PREDICTOR_COVARIANCE] = p * p};
    if (role == CD_PARAMETER_OTHER || role >= G_N_ELEMENTS(widths)) return true;
    const cd_plugin_parameter *parameter = &emission->layout.parameters[index];
    return !parameter->shared &&
           cd_emission_length(emission, parameter) == emission->setup.states * widths[role];
}

bool cd_traits_usable(const cd_emission *emission, const cd_plugin_traits *traits) {
    const char *name = emission->spec->plugin->name;
    if (traits->link == CD_LINK_NONE) return true;
    if (traits->link > CD_LINK_LOG)
        return cd_fail("plugin %s is a regression with a link that this chromdom does not know",
                       name);
    for (size_t i = 0; i < emission->parameter_count; i++)
        if (!has_shape(emission, i, traits->roles[i]))
            return cd_fail("plugin %s: \"%s\" does not have the shape of its role", name,
                           emission->layout.parameters[i].name);
    if (!cd_traits_values(emission, traits, CD_PARAMETER_INTERCEPT) ||
        !cd_traits_values(emission, traits, CD_PARAMETER_COEFFICIENTS))
        return cd_fail("plugin %s is a regression, but names no intercept or no coefficients",
                       name);
    return !traits->canonical || traits->link != CD_LINK_IDENTITY ||
           cd_traits_values(emission, traits, CD_PARAMETER_RESIDUAL_COVARIANCE) ||
           cd_fail("plugin %s has normal errors, but names no residual covariance", name);
}

static cd_fixture *small_fixture(const cd_emission *emission, const char *const *options) {
    char *responses[] = {"y1", "y2", NULL}, *predictors[] = {"x1", "x2", NULL};
    responses[MIN(emission->setup.responses, 2)] = NULL;
    predictors[MIN(emission->setup.predictors, 2)] = NULL;
    g_autoptr(cd_header) header = cd_fixture_header();
    g_autoptr(cd_spec) spec =
        cd_spec_new(emission->spec->plugin, responses, predictors, (char *const *)options, header);
    return spec ? cd_fixture_new(spec, cd_random_stream(1, 0)) : NULL;
}

/* The log-likelihood of the fixture's records; NaN if the instance refuses its parameters. */
static double likelihood_of(cd_fixture *fixture, cd_emission *emission) {
    double likelihood;
    return emission && cd_emission_refresh(emission) &&
                   cd_weighted_records_score(fixture->records, emission, &likelihood)
               ? likelihood
               : NAN;
}

static bool differ(double a, double b) { return fabs(a - b) > 1e-9 * fabs(a); }

/* Whether the densities change when every record moves to the other sample. */
static bool models_depth(cd_fixture *fixture) {
    if (!fixture) return false;
    double before = likelihood_of(fixture, fixture->emission);
    for (size_t i = 0; i < fixture->records->count; i++) fixture->records->sample[i] ^= 1;
    return differ(before, likelihood_of(fixture, fixture->emission));
}

/* A predictor of the fixture, moved to lie between -1 and 1. */
static double standardised(double predictor) { return 2 * predictor / CD_FIXTURE_MOST_COUNT - 3; }

/* Two linear predictors whose means are plausible for the support: the middle, and the highest. */
static const double *plausible_range(cd_plugin_support support, cd_plugin_link link) {
    static const double ranges[][CD_LINK_LOG + 1][2] = {
        [CD_SUPPORT_REAL] = {[CD_LINK_IDENTITY] = {35, 55}, {0, 2}, {3.5, 4}},
        [CD_SUPPORT_COUNT] = {[CD_LINK_IDENTITY] = {10, 18}, {0, 2}, {2, 3}},
        [CD_SUPPORT_BINARY] = {[CD_LINK_IDENTITY] = {0.5, 0.9}, {0, 2}, {-1, -0.1}}};
    return ranges[support][link];
}

/* An instance in which the parameters that have a role in the density hold arbitrary values, no two
 * alike. NULL if the plugin refuses them. */
static cd_emission *arbitrary_instance(const cd_fixture *fixture, const cd_plugin_traits *traits) {
    g_autoptr(cd_emission) emission = cd_emission_new(fixture->emission->spec, STATES);
    if (!emission) return NULL;
    size_t r = emission->setup.responses, p = emission->setup.predictors;
    double *intercept = cd_traits_values(emission, traits, CD_PARAMETER_INTERCEPT);
    double *slopes = cd_traits_values(emission, traits, CD_PARAMETER_COEFFICIENTS);
    double *covariance = cd_traits_values(emission, traits, CD_PARAMETER_RESIDUAL_COVARIANCE);
    const double *range = plausible_range(emission->spec->plugin->support, traits->link);
    double reach = (range[1] - range[0]) / (double)(p + 1), angle = 0;
    for (size_t row = 0; row < STATES * r; row++) {
        intercept[row] = range[0] + reach * cos(++angle);
        for (size_t j = 0; j < p; j++) {
            double effect = reach * cos(++angle);
            slopes[row * p + j] = effect * (standardised(1) - standardised(0));
            intercept[row] += effect * standardised(0);
        }
        for (size_t j = 0; covariance && j < r; j++)
            covariance[row * r + j] = j == row % r ? 5 + (double)row : 2;
    }
    return cd_emission_refresh(emission) ? g_steal_pointer(&emission) : NULL;
}

/* `row` is state * responses + response, and `values` holds a record's columns. */
static double linear_predictor(const cd_emission *emission, const cd_plugin_traits *traits,
                               size_t row, const double *values) {
    size_t r = emission->setup.responses, p = emission->setup.predictors;
    const double *slopes = cd_traits_values(emission, traits, CD_PARAMETER_COEFFICIENTS) + row * p;
    double t = cd_traits_values(emission, traits, CD_PARAMETER_INTERCEPT)[row];
    for (size_t j = 0; j < p; j++) t += slopes[j] * values[r + j];
    return t;
}

/* Whether the densities have the means that the traits predict, and if asked the variances too. */
static bool has_moments(const cd_fixture *fixture, const cd_plugin_traits *traits, bool variances) {
    g_autoptr(cd_emission) emission = arbitrary_instance(fixture, traits);
    if (!emission) return false;
    size_t r = emission->setup.responses;
    const double *covariance = cd_traits_values(emission, traits, CD_PARAMETER_RESIDUAL_COVARIANCE);
    for (size_t row = 0; row < STATES * r; row++) {
        cd_fixture_record record = {row / r, row / r % 2, row % r, {NAN, NAN}};
        for (size_t c = r; c < fixture->records->columns; c++)
            record.values[c] = fixture->records->column[c][row];
        double mean = record.values[row % r] =
            cd_link_mean(traits->link, linear_predictor(emission, traits, row, record.values));
        double variance =
            covariance ? covariance[row * r + row % r] : cd_link_variance(traits->link, mean);
        cd_fixture_integrals found;
        if (!cd_fixture_integrate(emission, record, &found) ||
            !(fabs(found.mean - mean) <= TOLERANCE * mean) ||
            (variances && !(fabs(found.squares - variance) <= TOLERANCE * variance)))
            return false;
    }
    return true;
}

static bool find_link(const cd_fixture *fixture, cd_plugin_traits *traits) {
    size_t count = fixture->emission->parameter_count;
    for (cd_plugin_link link = CD_LINK_IDENTITY; link <= CD_LINK_LOG; link++) {
        for (size_t pair = 0; pair < count * count; pair++) {
            size_t intercept = pair / count, slopes = pair % count;
            cd_plugin_traits guess = {traits->depth, .link = link};
            guess.roles[intercept] = CD_PARAMETER_INTERCEPT;
            guess.roles[slopes] = CD_PARAMETER_COEFFICIENTS;
            if (cd_traits_usable(fixture->emission, &guess) &&
                has_moments(fixture, &guess, false)) {
                *traits = guess;
                return true;
            }
        }
    }
    return false;
}

/* True if the variances are those of the link's usual errors. */
static bool find_covariance(const cd_fixture *fixture, cd_plugin_traits *traits) {
    if (traits->link != CD_LINK_IDENTITY) return has_moments(fixture, traits, true);
    for (size_t i = 0; i < fixture->emission->parameter_count; i++) {
        if (traits->roles[i] || !has_shape(fixture->emission, i, CD_PARAMETER_RESIDUAL_COVARIANCE))
            continue;
        traits->roles[i] = CD_PARAMETER_RESIDUAL_COVARIANCE;
        if (has_moments(fixture, traits, true)) return true;
        traits->roles[i] = CD_PARAMETER_OTHER;
    }
    return false;
}

/* With the residuals e and the variances v before it, Newton's step changes the linear predictors
 * by a d for which sum (v d - e) x is 0, for each term x. Only the second response is ever missing.
 */
static bool is_newton_step(const cd_weighted_records *records, const cd_plugin_traits *traits,
                           const cd_emission *before, const cd_emission *after, size_t row) {
    size_t r = before->setup.responses, terms = 1 + before->setup.predictors, first = row - row % r;
    const double *covariance = cd_traits_values(before, traits, CD_PARAMETER_RESIDUAL_COVARIANCE);
    double gap[3] = {0}, noise[3] = {0}, values[4] = {0};
    for (size_t i = row / r; i < records->count; i += STATES) {
        for (size_t c = 0; c < records->columns; c++) values[c] = records->column[c][i];
        double t = linear_predictor(before, traits, row, values);
        double mean = cd_link_mean(traits->link, t), residual = values[row % r] - mean;
        if (isnan(residual) && !covariance) continue;
        if (isnan(residual))
            residual = covariance[row * r] / covariance[first * r] *
                       (values[0] - linear_predictor(before, traits, first, values));
        double moved = cd_link_variance(traits->link, mean) *
                       (linear_predictor(after, traits, row, values) - t);
        for (size_t term = 0; term < terms; term++) {
            double x = term ? standardised(values[r + term - 1]) : 1;
            gap[term] += (moved - residual) * x;
            noise[term] += pow(residual * x, 2);
        }
    }
    for (size_t term = 0; term < terms; term++)
        if (!(fabs(gap[term]) <= STEP_TOLERANCE * sqrt(noise[term]))) return false;
    return true;
}

/* Whether changing the parameter leaves the densities as they are. */
static bool is_descriptive(cd_fixture *fixture, const cd_plugin_traits *traits, size_t index) {
    g_autoptr(cd_emission) emission = arbitrary_instance(fixture, traits);
    if (!emission || !emission->layout.parameters[index].optional) return false;
    const cd_plugin_parameter *parameter = &emission->layout.parameters[index];
    double before = likelihood_of(fixture, emission);
    for (size_t i = 0; i < cd_emission_length(emission, parameter); i++)
        parameter->values[i] = 0.75 * parameter->values[i] + 0.125;
    double after = likelihood_of(fixture, emission);
    return isfinite(before + after) && !differ(before, after);
}

/* The role of a descriptive parameter, from what an update on the records has put in it. */
static cd_plugin_role descriptive_role(const cd_weighted_records *records,
                                       const cd_emission *updated, size_t index) {
    size_t p = updated->setup.predictors;
    double *const *x = records->column + updated->setup.responses;
    const double *values = updated->layout.parameters[index].values;
    bool means = has_shape(updated, index, CD_PARAMETER_PREDICTOR_MEAN);
    bool covariances = has_shape(updated, index, CD_PARAMETER_PREDICTOR_COVARIANCE);
    size_t count = records->count / STATES;
    double biased = (double)(count - 1) / (double)count;
    for (size_t row = 0; row < STATES * p; row++) {
        const double *own = x[row % p] + row / p;
        double mean = gsl_stats_mean(own, STATES, count);
        double variance = gsl_stats_variance(own, STATES, count);
        means = means && fabs(values[row] - mean) <= TOLERANCE * sqrt(variance);
        for (size_t j = 0; covariances && j < p; j++) {
            double covariance =
                biased * gsl_stats_covariance(own, STATES, x[j] + row / p, STATES, count);
            covariances = fabs(values[row * p + j] - covariance) <= TOLERANCE * variance;
        }
    }
    if (means) return CD_PARAMETER_PREDICTOR_MEAN;
    return covariances ? CD_PARAMETER_PREDICTOR_COVARIANCE : CD_PARAMETER_DESCRIPTIVE;
}

/* The rest of a regression's traits show in one update, on records that it has drawn itself. */
static void watch_update(cd_fixture *fixture, cd_plugin_traits *traits) {
    bool canonical = find_covariance(fixture, traits);
    g_autoptr(cd_emission) before = arbitrary_instance(fixture, traits);
    g_autoptr(cd_emission) after = arbitrary_instance(fixture, traits);
    g_autoptr(cd_weighted_records) records =
        before && after ? cd_fixture_draw(fixture, before, DRAWS) : NULL;
    if (!records) return;
    size_t responses = before->setup.responses;
    for (size_t i = 0; responses > 1 && i < records->count; i += 5) records->column[1][i] = NAN;
    if (!cd_weighted_records_update(records, after, NULL)) return;
    for (size_t row = 0; canonical && row < STATES * responses; row++)
        canonical = is_newton_step(records, traits, before, after, row);
    traits->canonical = canonical;
    for (size_t i = 0; i < after->parameter_count; i++)
        if (!traits->roles[i] && is_descriptive(fixture, traits, i))
            traits->roles[i] = descriptive_role(records, after, i);
}

/* The small instance must have the same parameters as the real one, for their roles to carry over.
 */
static bool same_parameters(const cd_emission *small, const cd_emission *emission) {
    bool same = small->parameter_count == emission->parameter_count;
    for (size_t i = 0; same && i < small->parameter_count; i++)
        same = g_str_equal(small->layout.parameters[i].name, emission->layout.parameters[i].name);
    return same;
}

cd_plugin_traits cd_traits_infer(const cd_emission *emission) {
    cd_plugin_traits traits = {0};
    g_autoptr(cd_fixture) fixture = small_fixture(emission, emission->setup.options);
    if (models_depth(fixture)) {
        traits.depth = CD_DEPTH_MODELLED;
    } else if (*emission->setup.options) {
        g_autoptr(cd_fixture) by_default = small_fixture(emission, (const char *[]){NULL});
        if (models_depth(by_default)) traits.depth = CD_DEPTH_WAIVED;
    }
    if (fixture && emission->setup.predictors && same_parameters(fixture->emission, emission) &&
        find_link(fixture, &traits))
        watch_update(fixture, &traits);
    cd_error_clear(); /* a failed experiment only shows that a trait is absent */
    return traits;
}

cd_plugin_traits cd_traits_of(const cd_emission *emission) {
    const cd_plugin *plugin = emission->spec->plugin;
    if (!plugin->traits) return cd_traits_infer(emission);
    cd_plugin_traits traits = {0};
    plugin->traits(emission->self, &traits);
    return traits;
}
