#include "jobs/model/plugin_checks.h"

#include <math.h>

#include "base/error.h"
#include "base/variates.h"
#include "hmm/model/sampler.h"

#define STATES CD_SUBJECT_STATES
#define GRID 4096
#define DRAWS 15360

/* Updates until the gain is small, and fails if one loses. */
static bool fit(cd_trial *trial, cd_emission *emission, int rounds, double *likelihood) {
    if (!cd_trial_score(trial, emission, likelihood)) return false;
    for (int round = 1; round <= rounds; round++) {
        double before = *likelihood;
        if (!cd_trial_update(trial, emission, NULL) || !cd_trial_score(trial, emission, likelihood))
            return false;
        if (*likelihood < before - 1e-9 * fabs(before))
            return cd_fail("update %d lowered the log-likelihood from %.10g to %.10g", round,
                           before, *likelihood);
        if (*likelihood - before < 0.01) break;
    }
    return true;
}

static bool check_updates(cd_subject *subject) {
    double before, after;
    if (!cd_trial_score(subject->records, subject->emission, &before) ||
        !fit(subject->records, subject->emission, 30, &after))
        return false;
    return after > before || !subject->emission->layout.free_parameters ||
           cd_fail("updates never raise the log-likelihood");
}

/* A point for integrating a response, and its width. Real values are spread as a sinh, which is
 * fine near the centre and reaches far into heavy tails. */
static double grid_point(cd_plugin_support support, double centre, size_t i, double *width) {
    if (support == CD_SUPPORT_REAL) {
        const double step = 50.0 / GRID;
        double t = ((double)i + 0.5 - GRID / 2.0) * step;
        *width = cosh(t) * step;
        return centre + sinh(t);
    }
    *width = support == CD_SUPPORT_COUNT || i < 2;
    return (double)i * *width;
}

/* The integral over the last response in `state`, with the others at `first` (which may be NaN);
 * and the density with that response missing, which should equal it. */
static bool integrate(cd_subject *subject, size_t state, double first, double *integral,
                      double *marginal) {
    const cd_emission *emission = subject->emission;
    size_t last = emission->setup.responses - 1;
    g_autoptr(cd_trial) grid = cd_trial_new(emission, GRID + 8);
    double centre[2], width[GRID], likelihood;
    emission->spec->plugin->mean(emission->self, state, centre);
    if (!isfinite(centre[0] + centre[last]))
        return cd_fail("`mean` gives a value that is not finite");
    for (size_t i = 0; i < grid->count; i++) {
        grid->sample[i] = 1;
        for (size_t c = 0; c < grid->columns; c++) grid->column[c][i] = c < last ? first : 50;
        grid->column[last][i] =
            i < GRID ? grid_point(emission->spec->plugin->support, centre[last], i, &width[i])
                     : NAN;
    }
    if (!cd_trial_score(grid, emission, &likelihood)) return false;
    *integral = 0;
    for (size_t i = 0; i < GRID; i++) *integral += width[i] * exp(grid->density[state][i]);
    *marginal = exp(grid->density[state][GRID]);
    return true;
}

static bool check_normalised(cd_subject *subject) {
    for (size_t state = 0; state < STATES; state++) {
        double integral, marginal;
        if (!integrate(subject, state, NAN, &integral, &marginal)) return false;
        if (fabs(integral - 1) > 1e-4)
            return cd_fail("the density of state %zu sums to %.6g, not 1", state + 1, integral);
    }
    return true;
}

static bool check_missing(cd_subject *subject) {
    for (size_t i = 0; i < 2 * STATES; i++) {
        double first = i < STATES ? subject->records->column[0][i] : NAN, integral, marginal;
        if (!integrate(subject, i % STATES, first, &integral, &marginal)) return false;
        if (fabs(marginal - integral) > 1e-4 * integral)
            return cd_fail(
                "with a value missing the density is %.6g, but summed over that value it is %.6g",
                marginal, integral);
    }
    return true;
}

/* Whether state i of `other`, in blocks of `block` records, has the densities of state order[i]. */
static bool same_densities(cd_subject *subject, const cd_model *other, const size_t *order,
                           size_t block, const char *after) {
    cd_trial *trial = subject->records;
    double likelihood;
    if (!other || !cd_trial_score(trial, subject->emission, &likelihood)) return false;
    g_autofree double *expected =
        g_memdup2(trial->density[0], STATES * trial->count * sizeof(double));
    trial->block = block;
    bool scored = cd_trial_score(trial, other->emissions[0], &likelihood);
    trial->block = CD_PLUGIN_BLOCK;
    for (size_t i = 0; scored && i < STATES * trial->count; i++) {
        double was = expected[order[i / trial->count] * trial->count + i % trial->count];
        double is = trial->density[0][i];
        if (is != was && !(fabs(is - was) <= 1e-9 * (1 + fabs(was))))
            return cd_fail("a log-density of %.10g is %.10g %s", was, is, after);
    }
    return scored;
}

static const size_t unchanged[STATES] = {0, 1, 2};

/* Blocks of any size give the same densities, and statistics add up. */
static bool check_blocks(cd_subject *subject) {
    size_t count = subject->emission->layout.statistics;
    g_autoptr(cd_aligned) whole = cd_aligned_new(count);
    g_autoptr(cd_aligned) twice = cd_aligned_new(count);
    cd_trial_accumulate(subject->records, subject->emission, whole);
    subject->records->block = 40;
    cd_trial_accumulate(subject->records, subject->emission, twice);
    cd_trial_accumulate(subject->records, subject->emission, twice);
    subject->records->block = CD_PLUGIN_BLOCK;
    for (size_t i = 0; i < count; i++)
        if (!(fabs(twice[i] - 2 * whole[i]) <= 1e-6 * (1 + fabs(whole[i]))))
            return cd_fail("statistic %zu is %g, and %g over the same records twice: no plain sum",
                           i, whole[i], twice[i]);
    return same_densities(subject, subject->model, unchanged, 40, "in a smaller block");
}

static bool check_round_trip(cd_subject *subject) {
    g_autoptr(cd_stored_model) saved = cd_model_store(subject->model);
    g_autoptr(cd_model) loaded = saved ? cd_model_bind(saved, subject->header) : NULL;
    if (!same_densities(subject, loaded, unchanged, CD_PLUGIN_BLOCK, "after saving and loading"))
        return false;
    g_autoptr(cd_stored_model) again = cd_model_store(loaded);
    if (!cd_stored_model_equal(saved, again)) return cd_fail("loading changes the parameters");
    const size_t order[STATES] = {2, 0, 1};
    return cd_model_reorder(loaded, order) &&
           same_densities(subject, loaded, order, CD_PLUGIN_BLOCK, "after reordering the states");
}

static bool check_empty_state(cd_subject *subject) {
    g_autoptr(cd_model) copy = cd_model_copy(subject->model);
    cd_trial *trial = subject->records;
    g_autofree double *nothing = g_new0(double, trial->count);
    double *weight = trial->weight[1];
    trial->weight[1] = nothing;
    bool updated = copy && cd_trial_update(trial, copy->emissions[0], NULL);
    trial->weight[1] = weight;
    for (size_t i = 0; updated && i < subject->emission->parameter_count; i++) {
        const cd_plugin_parameter *was = &subject->emission->layout.parameters[i];
        const double *is = copy->emissions[0]->layout.parameters[i].values;
        size_t width = cd_emission_length(subject->emission, was) / STATES;
        for (size_t j = width; !was->shared && j < 2 * width; j++)
            if (fabs(is[j] - was->values[j]) > 1e-9 * fabs(was->values[j]))
                return cd_fail("\"%s\" changes in a state with no weight", was->name);
    }
    return updated;
}

static bool is_supported(cd_plugin_support support, double value) {
    if (!isfinite(value) || support == CD_SUPPORT_REAL) return isfinite(value);
    return value >= 0 && value == floor(value) && (support == CD_SUPPORT_COUNT || value <= 1);
}

static bool draw_responses(cd_subject *subject, cd_trial *trial) {
    const cd_emission *emission = subject->emission;
    double values[trial->columns];
    for (size_t i = 0; i < trial->count; i++) {
        for (size_t c = 0; c < trial->columns; c++) values[c] = trial->column[c][i];
        cd_sampler_values(emission, i % STATES, trial->sample[i], 1, &subject->random, values);
        for (size_t c = 0; c < emission->setup.responses; c++) {
            if (!is_supported(emission->spec->plugin->support, values[c]))
                return cd_fail("`sample` draws %g, which is outside the support", values[c]);
            trial->column[c][i] = values[c];
        }
    }
    return true;
}

/* Parameters are compared through the likelihood, since a mixture's have no order. If `sample`,
 * `log_density` and `update` agree, twice a fit's gain over the truth is chi-square. */
static bool check_recovery(cd_subject *subject) {
    g_autoptr(cd_trial) trial = cd_subject_places(subject, DRAWS);
    double truth, fitted;
    if (!draw_responses(subject, trial) || !cd_trial_score(trial, subject->emission, &truth))
        return false;
    cd_trial_describe(trial, subject->emission->spec);
    g_autoptr(cd_emission) fresh = cd_emission_new(subject->emission->spec, STATES);
    bool has_fit = fresh && fit(trial, fresh, 300, &fitted);
    cd_trial_describe(subject->records, subject->emission->spec);
    if (!has_fit) return false;
    double freedom = (double)fresh->layout.free_parameters, gain = fitted - truth;
    if (!(gain < freedom + 30))
        return cd_fail(
            "a fit to sampled records beats the true parameters by %.1f in log-likelihood: "
            "`sample` and `log_density` disagree",
            gain);
    return gain > -0.002 * DRAWS ||
           cd_fail(
               "a fit to sampled records stays %.1f below the true parameters in log-likelihood",
               -gain);
}

static bool check_random_start(cd_subject *subject) {
    const cd_plugin *plugin = subject->emission->spec->plugin;
    cd_plugin_random variates = cd_variates_plugin(&subject->random);
    for (int start = 0; plugin->randomize && start < 3; start++) {
        g_autoptr(cd_emission) emission = cd_emission_new(subject->emission->spec, STATES);
        if (!emission) return false;
        plugin->randomize(emission->self, &variates);
        char message[CD_PLUGIN_MESSAGE];
        double likelihood;
        if (!cd_emission_refresh(emission, message)) return cd_fail("%s", message);
        if (!fit(subject->records, emission, 3, &likelihood)) return false;
    }
    return true;
}

const cd_plugin_check cd_plugin_checks[] = {
    {"updates", check_updates},
    {"normalised", check_normalised},
    {"missing", check_missing},
    {"blocks", check_blocks},
    {"round-trip", check_round_trip},
    {"empty-state", check_empty_state},
    {"random-start", check_random_start},
    {"recovery", check_recovery},
    {0},
};
