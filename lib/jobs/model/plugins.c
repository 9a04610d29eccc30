/* Lists plugins, and checks their densities, updates and draws against each other.
 * chromdom-plugins(1) explains each check. */
#include "jobs/model/plugins.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/variates.h"
#include "hmm/engine/batch.h"
#include "hmm/model/plugins.h"
#include "jobs/model/plugin_fixture.h"
#include "jobs/model/plugin_traits.h"
#include "stream/results.h"

#define STATES CD_FIXTURE_STATES
#define DRAWS 15360

/* `text` is PLUGIN[:KEY=VALUE]... Takes two responses if the plugin allows, and otherwise one. */
static cd_fixture *first_accepted(const char *text, bool with_predictors, uint64_t seed) {
    static const char *const plain[] = {"y1,y2", "y1", NULL};
    static const char *const predicted[] = {"y1,y2~x1,x2", "y1~x1,x2", "y1~x1", NULL};
    g_autoptr(cd_header) header = cd_fixture_header();
    int name_length = (int)strcspn(text, ":");
    for (const char *const *formula = with_predictors ? predicted : plain; *formula; formula++) {
        cd_error_clear();
        g_autofree char *whole =
            g_strdup_printf("%.*s:%s%s", name_length, text, *formula, text + name_length);
        g_autoptr(cd_spec) spec = cd_spec_parse(whole, header);
        cd_fixture *fixture =
            spec ? cd_fixture_new(spec, cd_random_stream(seed, with_predictors)) : NULL;
        if (fixture) return fixture;
    }
    return NULL;
}

/* Updates until the gain is small, and fails if one loses. */
static bool fit(cd_weighted_records *records, cd_emission *emission, int rounds,
                double *likelihood) {
    if (!cd_weighted_records_score(records, emission, likelihood)) return false;
    for (int round = 1; round <= rounds; round++) {
        double before = *likelihood + cd_emission_log_prior(emission);
        if (!cd_weighted_records_update(records, emission, NULL) ||
            !cd_weighted_records_score(records, emission, likelihood))
            return false;
        double after = *likelihood + cd_emission_log_prior(emission);
        if (after < before - 1e-9 * fabs(before))
            return cd_fail("update %d lowered the log-likelihood from %.10g to %.10g", round,
                           before, after);
        if (after - before < 0.01) break;
    }
    return true;
}

static bool check_updates(cd_fixture *fixture) {
    double before, after;
    if (!cd_weighted_records_score(fixture->records, fixture->emission, &before) ||
        !fit(fixture->records, fixture->emission, 30, &after))
        return false;
    return after > before || !fixture->emission->layout.free_parameters ||
           cd_fail("updates never raise the log-likelihood");
}

/* Over the last response in `state`, with the others at `first`, which may be NaN. */
static bool integrate(cd_fixture *fixture, size_t state, double first,
                      cd_fixture_integrals *found) {
    const cd_emission *emission = fixture->emission;
    size_t last = emission->setup.responses - 1;
    double centre[2];
    emission->spec->plugin->mean(emission->self, state, centre);
    if (!isfinite(centre[0] + centre[last]))
        return cd_fail("`mean` gives a value that is not finite");
    cd_fixture_record record = {state, 1, last, {first, 50, 50, 50}};
    record.values[last] = centre[last];
    return cd_fixture_integrate(emission, record, found);
}

static bool check_normalised(cd_fixture *fixture) {
    for (size_t state = 0; state < STATES; state++) {
        cd_fixture_integrals found;
        if (!integrate(fixture, state, NAN, &found)) return false;
        if (fabs(found.total - 1) > 1e-4)
            return cd_fail("the density of state %zu sums to %.6g, not 1", state + 1, found.total);
    }
    return true;
}

static bool check_missing(cd_fixture *fixture) {
    for (size_t i = 0; i < 2 * STATES; i++) {
        double first = i < STATES ? fixture->records->column[0][i] : NAN;
        cd_fixture_integrals found;
        if (!integrate(fixture, i % STATES, first, &found)) return false;
        if (fabs(found.marginal - found.total) > 1e-4 * found.total)
            return cd_fail(
                "with a value missing the density is %.6g, but summed over that value it is %.6g",
                found.marginal, found.total);
    }
    return true;
}

/* Whether state i of `other`, in blocks of `block` records, has the densities of state order[i]. */
static bool same_densities(cd_fixture *fixture, const cd_model *other, const size_t *order,
                           size_t block, const char *after) {
    cd_weighted_records *records = fixture->records;
    double likelihood;
    if (!other || !cd_weighted_records_score(records, fixture->emission, &likelihood)) return false;
    g_autofree double *expected =
        g_memdup2(records->density[0], STATES * records->count * sizeof(double));
    records->block = block;
    bool scored = cd_weighted_records_score(records, other->emissions[0], &likelihood);
    records->block = CD_PLUGIN_BLOCK;
    for (size_t i = 0; scored && i < STATES * records->count; i++) {
        double was = expected[order[i / records->count] * records->count + i % records->count];
        double is = records->density[0][i];
        if (is != was && !(fabs(is - was) <= 1e-9 * (1 + fabs(was))))
            return cd_fail("a log-density of %.10g is %.10g %s", was, is, after);
    }
    return scored;
}

static const size_t unchanged[STATES] = {0, 1, 2};

/* Blocks of any size give the same densities, and statistics add up. */
static bool check_blocks(cd_fixture *fixture) {
    size_t count = fixture->emission->layout.statistics;
    g_autoptr(cd_doubles) whole = cd_doubles_new(count);
    g_autoptr(cd_doubles) twice = cd_doubles_new(count);
    cd_weighted_records_accumulate(fixture->records, fixture->emission, whole, NULL);
    fixture->records->block = 40;
    cd_weighted_records_accumulate(fixture->records, fixture->emission, twice, NULL);
    cd_weighted_records_accumulate(fixture->records, fixture->emission, twice, NULL);
    fixture->records->block = CD_PLUGIN_BLOCK;
    for (size_t i = 0; i < count; i++)
        if (!(fabs(twice[i] - 2 * whole[i]) <= 1e-6 * (1 + fabs(whole[i]))))
            return cd_fail("statistic %zu is %g, and %g over the same records twice: no plain sum",
                           i, whole[i], twice[i]);
    return same_densities(fixture, fixture->model, unchanged, 40, "in a smaller block");
}

static bool check_round_trip(cd_fixture *fixture) {
    g_autoptr(cd_header) header = cd_fixture_header();
    g_autoptr(cd_stored_model) saved = cd_model_store(fixture->model);
    g_autoptr(cd_model) loaded = saved ? cd_model_bind(saved, header) : NULL;
    if (!same_densities(fixture, loaded, unchanged, CD_PLUGIN_BLOCK, "after saving and loading"))
        return false;
    g_autoptr(cd_stored_model) again = cd_model_store(loaded);
    if (!cd_stored_model_equal(saved, again)) return cd_fail("loading changes the parameters");
    const size_t order[STATES] = {2, 0, 1};
    return cd_model_reorder(loaded, order) &&
           same_densities(fixture, loaded, order, CD_PLUGIN_BLOCK, "after reordering the states");
}

static bool check_empty_state(cd_fixture *fixture) {
    g_autoptr(cd_model) copy = cd_model_copy(fixture->model);
    cd_weighted_records *records = fixture->records;
    g_autofree double *nothing = g_new0(double, records->count);
    double *weight = records->weight[1];
    records->weight[1] = nothing;
    bool updated = copy && cd_weighted_records_update(records, copy->emissions[0], NULL);
    records->weight[1] = weight;
    for (size_t i = 0; updated && i < fixture->emission->parameter_count; i++) {
        const cd_plugin_parameter *was = &fixture->emission->layout.parameters[i];
        const double *is = copy->emissions[0]->layout.parameters[i].values;
        size_t width = cd_emission_length(fixture->emission, was) / STATES;
        for (size_t j = width; !was->shared && j < 2 * width; j++)
            if (fabs(is[j] - was->values[j]) > 1e-9 * fabs(was->values[j]))
                return cd_fail("\"%s\" changes in a state with no weight", was->name);
    }
    return updated;
}

/* Parameters are compared through the likelihood, since a mixture's have no order. If `sample`,
 * `log_density` and `update` agree, twice a fit's gain over the truth is chi-square. */
static bool check_recovery(cd_fixture *fixture) {
    g_autoptr(cd_weighted_records) records = cd_fixture_draw(fixture, fixture->emission, DRAWS);
    double truth, fitted;
    if (!records || !cd_weighted_records_score(records, fixture->emission, &truth)) return false;
    cd_weighted_records_describe(records, fixture->emission->spec);
    g_autoptr(cd_emission) fresh = cd_emission_new(fixture->emission->spec, STATES);
    bool has_fit = fresh && fit(records, fresh, 300, &fitted);
    cd_weighted_records_describe(fixture->records, fixture->emission->spec);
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

static bool check_random_start(cd_fixture *fixture) {
    const cd_plugin *plugin = fixture->emission->spec->plugin;
    cd_plugin_random variates = cd_variates_plugin(&fixture->random);
    for (int start = 0; plugin->randomize && start < 3; start++) {
        g_autoptr(cd_emission) emission = cd_emission_new(fixture->emission->spec, STATES);
        if (!emission) return false;
        plugin->randomize(emission->self, &variates);
        double likelihood;
        if (!cd_emission_refresh(emission)) return cd_fail("%s", emission->message);
        if (!fit(fixture->records, emission, 3, &likelihood)) return false;
    }
    return true;
}

static bool check_roles(const cd_emission *emission, const cd_plugin_traits *claimed,
                        const cd_plugin_traits *shown) {
    static const char *const roles[] = {"",
                                        "the intercept",
                                        "the coefficients",
                                        "the covariance of the residuals",
                                        "the predictors' mean in each state",
                                        "the predictors' covariance in each state",
                                        "an optional parameter that is no part of the density"};
    for (size_t i = 0; i < emission->parameter_count; i++) {
        cd_plugin_role role = claimed->roles[i];
        if (role == CD_PARAMETER_OTHER || role > CD_PARAMETER_DESCRIPTIVE ||
            role == shown->roles[i] ||
            (role == CD_PARAMETER_DESCRIPTIVE && cd_parameter_is_descriptive(shown->roles[i])))
            continue;
        return cd_fail("\"%s\" does not behave as %s", emission->layout.parameters[i].name,
                       roles[role]);
    }
    return true;
}

/* A plugin may claim less than its behaviour shows, but for its use of library sizes. */
static bool check_traits(cd_fixture *fixture) {
    const cd_emission *emission = fixture->emission;
    cd_plugin_traits claimed = cd_traits_of(emission), shown = cd_traits_infer(emission);
    if (claimed.depth == CD_DEPTH_MODELLED && shown.depth != CD_DEPTH_MODELLED)
        return cd_fail("it claims to model depth, but library sizes do not change its densities");
    if (claimed.depth != CD_DEPTH_MODELLED && shown.depth == CD_DEPTH_MODELLED)
        return cd_fail("library sizes change its densities, but it does not claim to model depth");
    if (claimed.link == CD_LINK_NONE || !emission->setup.predictors) return true;
    if (!cd_traits_usable(emission, &claimed)) return false;
    if (claimed.link != shown.link)
        return cd_fail("the means of its densities do not follow the link that it claims");
    return check_roles(emission, &claimed, &shown) &&
           (!claimed.canonical || shown.canonical ||
            cd_fail(
                "it claims to be canonical, but its errors are not the link's usual ones, or its "
                "update is not Newton's step"));
}

/* They run in this order: the first fits the parameters that the others use. */
static const struct {
    const char *name;
    bool (*run)(cd_fixture *fixture); /* false after cd_fail() */
} checks[] = {
    {"updates", check_updates},
    {"normalised", check_normalised},
    {"missing", check_missing},
    {"blocks", check_blocks},
    {"round-trip", check_round_trip},
    {"empty-state", check_empty_state},
    {"random-start", check_random_start},
    {"recovery", check_recovery},
    {"traits", check_traits},
};

static void keep_fault(GPtrArray *faults) {
    g_ptr_array_add(faults, g_strdup(cd_error_message()));
    cd_error_clear();
}

/* The table has every failure; the first is also the plugin's message. */
static void run_checks(cd_results *results, const char *operand, cd_fixture *fixture,
                       GPtrArray *faults) {
    bool sound = true;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        if (checks[i].run == check_traits && !fixture->emission->spec->plugin->traits) continue;
        bool passed = checks[i].run(fixture);
        cd_results_text(results, operand);
        cd_results_count(results, fixture->emission->setup.predictors);
        cd_results_text(results, checks[i].name);
        cd_results_text(results, passed ? "pass" : "fail");
        cd_results_text(results, cd_error_message());
        if (!passed && sound) {
            cd_fail_context("plugin %s fails '%s'", fixture->emission->spec->plugin->name,
                            checks[i].name);
            keep_fault(faults);
        }
        cd_error_clear();
        sound &= passed;
    }
}

/* With predictors and without, as far as the plugin accepts them. */
static void check_one(cd_results *results, const char *operand, const cd_plugin *plugin,
                      uint64_t seed, GPtrArray *faults) {
    cd_say("checking %s", operand); /* tells whose fault a crash is */
    bool checked = false;
    for (int with_predictors = 0; with_predictors <= plugin->takes_predictors; with_predictors++) {
        g_autoptr(cd_fixture) fixture = first_accepted(operand, with_predictors, seed);
        if (fixture) run_checks(results, operand, fixture, faults);
        checked |= fixture != NULL;
    }
    if (!checked) keep_fault(faults);
    cd_error_clear();
}

static void list_one(cd_results *results, const char *word, const cd_plugin *plugin) {
    static const char *const supports[] = {"real", "count", "binary"};
    g_autofree char *path = cd_plugins_locate(word);
    cd_results_text(results, plugin->name);
    cd_results_text(results, supports[plugin->support]);
    cd_results_text(results, plugin->takes_predictors ? "yes" : "no");
    cd_results_text(results, plugin->options);
    cd_results_text(results, plugin->summary);
    cd_results_text(results, path ? path : word);
}

bool cd_plugins(const cd_call *call, bool check) {
    g_auto(GStrv) installed = cd_plugins_names();
    const char *const *operands =
        call->operand_count ? call->operands : (const char *const *)installed;
    size_t count = call->operand_count ? call->operand_count : g_strv_length(installed);
    if (!count) return cd_fail("no plugins are installed");
    g_autoptr(cd_results) results =
        cd_results_open(call->output, check ? "plugin\tpredictors\tcheck\tresult\treason"
                                            : "plugin\tvalues\tpredictors\toptions\tsummary\tfile");
    if (!results) return false;
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *word = g_strndup(operands[i], strcspn(operands[i], ":"));
        const cd_plugin *plugin = cd_plugins_open(word);
        if (!plugin)
            keep_fault(faults);
        else if (check)
            check_one(results, operands[i], plugin, call->seed, faults);
        else
            list_one(results, word, plugin);
    }
    if (!cd_results_finish(results)) return false;
    for (size_t i = 0; i + 1 < faults->len; i++) cd_message_error(faults->pdata[i]);
    return !faults->len || cd_fail("%s", (char *)faults->pdata[faults->len - 1]);
}
