/* Lists plugins, and checks their densities, updates and draws against each other.
 * chromdom-plugins(1) explains each check. */
#include "jobs/model/plugin_list.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/variates.h"
#include "hmm/engine/batch.h"
#include "hmm/model/plugins.h"
#include "hmm/model/sampler.h"
#include "jobs/model/trial.h"
#include "stream/results.h"

#define STATES 3
#define RECORDS 3072
#define MOST_COUNT 40
#define GRID 4096
#define DRAWS 15360

/* A plugin set up for checking: three states, two samples of unequal depth, and simulated records
 * that suit its support. Predictors are whole numbers from 40 to 80 and counts are at most 40, so
 * that a predictor can also be a control or a number of trials. */
typedef struct {
    cd_header *header;
    cd_model *model;
    cd_emission *emission; /* the model's only one */
    cd_trial *records;     /* with soft weights, and some values missing */
    cd_random random;
} plugin_fixture;

static void fixture_free(plugin_fixture *fixture) {
    if (!fixture) return;
    cd_trial_free(fixture->records);
    cd_model_free(fixture->model);
    cd_header_free(fixture->header);
    g_free(fixture);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plugin_fixture, fixture_free)

static cd_header *new_header(void) {
    cd_header *header = cd_header_new(CD_KIND_ROWS);
    cd_names_add(header->samples, "shallow");
    cd_names_add(header->samples, "deep");
    const char *const names[] = {"y1", "y2", "x1", "x2"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        size_t column = cd_header_put(header, names[i], CD_REAL, CD_ROLE_SIGNAL);
        double *sizes = cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE);
        sizes[0] = 1000000;
        sizes[1] = 1500000 + 200000 * (double)i;
    }
    return header;
}

static cd_model *new_model(const char *text, const char *formula, const cd_header *header) {
    int name_length = (int)strcspn(text, ":");
    g_autofree char *whole =
        g_strdup_printf("%.*s:%s%s", name_length, text, formula, text + name_length);
    g_autoptr(cd_spec) spec = cd_spec_parse(whole, header);
    return spec ? cd_model_new(&spec, 1, STATES) : NULL;
}

static cd_model *first_accepted(const char *text, bool with_predictors, const cd_header *header) {
    static const char *const plain[] = {"y1,y2", "y1", NULL};
    static const char *const predicted[] = {"y1,y2~x1,x2", "y1~x1,x2", "y1~x1", NULL};
    for (const char *const *formula = with_predictors ? predicted : plain; *formula; formula++) {
        cd_error_clear();
        cd_model *model = new_model(text, *formula, header);
        if (model) return model;
    }
    return NULL;
}

/* Records with samples and predictors, whose responses are still 0. Record i has weight 1 in state
 * i % STATES. */
static cd_trial *blank_records(plugin_fixture *fixture, size_t count) {
    cd_trial *records = cd_trial_new(fixture->emission, count);
    for (size_t i = 0; i < count; i++) {
        records->sample[i] = (uint32_t)cd_random_below(&fixture->random, 2);
        records->weight[i % STATES][i] = 1;
        for (size_t c = fixture->emission->setup.responses; c < records->columns; c++)
            records->column[c][i] =
                MOST_COUNT + (double)cd_random_below(&fixture->random, MOST_COUNT + 1);
    }
    return records;
}

/* Skewed, heavy-tailed or overdispersed, so that no parameter of a richer family ends on a bound.
 * `shared` makes a record's responses correlate. */
static double invent_value(cd_plugin_support support, double level, double shared,
                           cd_random *random) {
    cd_plugin_random draw = cd_variates_plugin(random);
    if (support == CD_SUPPORT_BINARY) return draw.uniform(random) < 0.15 + 0.2 * level;
    if (support == CD_SUPPORT_REAL)
        return 30 + 3 * level + 2 * shared + draw.normal(random) / sqrt(shared);
    if (draw.uniform(random) < 0.15) return 0;
    return fmin(draw.poisson(random, (3 + 4 * level) * shared), MOST_COUNT);
}

static void invent_records(plugin_fixture *fixture) {
    const cd_emission *emission = fixture->emission;
    cd_trial *records = fixture->records = blank_records(fixture, RECORDS);
    cd_plugin_random draw = cd_variates_plugin(&fixture->random);
    for (size_t i = 0; i < records->count; i++) {
        double shared = draw.gamma(draw.source, 3) / 3;
        for (size_t c = 0; c < records->columns; c++) {
            double level = (double)(i % STATES + c);
            if (c < emission->setup.responses)
                records->column[c][i] =
                    invent_value(emission->spec->plugin->support, level, shared, &fixture->random);
            if (i >= records->count / 2 && draw.uniform(draw.source) < 0.1)
                records->column[c][i] = NAN;
        }
        for (size_t state = 0; state < STATES; state++)
            records->weight[state][i] =
                (records->weight[state][i] + 0.01) * 2 * draw.uniform(draw.source);
    }
}

/* `text` is PLUGIN[:KEY=VALUE]... Takes two responses if the plugin allows, and otherwise one. */
static plugin_fixture *fixture_new(const char *text, bool with_predictors, uint64_t seed) {
    g_autoptr(plugin_fixture) fixture = g_new0(plugin_fixture, 1);
    fixture->random = cd_random_stream(seed, with_predictors);
    fixture->header = new_header();
    g_autoptr(cd_model) undescribed = first_accepted(text, with_predictors, fixture->header);
    if (!undescribed) return NULL;
    fixture->emission = undescribed->emissions[0];
    invent_records(fixture);
    cd_trial_describe(fixture->records, fixture->emission->spec);
    fixture->model = cd_model_new(&fixture->emission->spec, 1, STATES);
    if (!fixture->model) return NULL;
    fixture->emission = fixture->model->emissions[0];
    return g_steal_pointer(&fixture);
}

/* Updates until the gain is small, and fails if one loses. */
static bool fit(cd_trial *records, cd_emission *emission, int rounds, double *likelihood) {
    if (!cd_trial_score(records, emission, likelihood)) return false;
    for (int round = 1; round <= rounds; round++) {
        double before = *likelihood;
        if (!cd_trial_update(records, emission, NULL) ||
            !cd_trial_score(records, emission, likelihood))
            return false;
        if (*likelihood < before - 1e-9 * fabs(before))
            return cd_fail("update %d lowered the log-likelihood from %.10g to %.10g", round,
                           before, *likelihood);
        if (*likelihood - before < 0.01) break;
    }
    return true;
}

static bool check_updates(plugin_fixture *fixture) {
    double before, after;
    if (!cd_trial_score(fixture->records, fixture->emission, &before) ||
        !fit(fixture->records, fixture->emission, 30, &after))
        return false;
    return after > before || !fixture->emission->layout.free_parameters ||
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
static bool integrate(plugin_fixture *fixture, size_t state, double first, double *integral,
                      double *marginal) {
    const cd_emission *emission = fixture->emission;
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

static bool check_normalised(plugin_fixture *fixture) {
    for (size_t state = 0; state < STATES; state++) {
        double integral, marginal;
        if (!integrate(fixture, state, NAN, &integral, &marginal)) return false;
        if (fabs(integral - 1) > 1e-4)
            return cd_fail("the density of state %zu sums to %.6g, not 1", state + 1, integral);
    }
    return true;
}

static bool check_missing(plugin_fixture *fixture) {
    for (size_t i = 0; i < 2 * STATES; i++) {
        double first = i < STATES ? fixture->records->column[0][i] : NAN, integral, marginal;
        if (!integrate(fixture, i % STATES, first, &integral, &marginal)) return false;
        if (fabs(marginal - integral) > 1e-4 * integral)
            return cd_fail(
                "with a value missing the density is %.6g, but summed over that value it is %.6g",
                marginal, integral);
    }
    return true;
}

/* Whether state i of `other`, in blocks of `block` records, has the densities of state order[i]. */
static bool same_densities(plugin_fixture *fixture, const cd_model *other, const size_t *order,
                           size_t block, const char *after) {
    cd_trial *records = fixture->records;
    double likelihood;
    if (!other || !cd_trial_score(records, fixture->emission, &likelihood)) return false;
    g_autofree double *expected =
        g_memdup2(records->density[0], STATES * records->count * sizeof(double));
    records->block = block;
    bool scored = cd_trial_score(records, other->emissions[0], &likelihood);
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
static bool check_blocks(plugin_fixture *fixture) {
    size_t count = fixture->emission->layout.statistics;
    g_autoptr(cd_doubles) whole = cd_doubles_new(count);
    g_autoptr(cd_doubles) twice = cd_doubles_new(count);
    cd_trial_accumulate(fixture->records, fixture->emission, whole);
    fixture->records->block = 40;
    cd_trial_accumulate(fixture->records, fixture->emission, twice);
    cd_trial_accumulate(fixture->records, fixture->emission, twice);
    fixture->records->block = CD_PLUGIN_BLOCK;
    for (size_t i = 0; i < count; i++)
        if (!(fabs(twice[i] - 2 * whole[i]) <= 1e-6 * (1 + fabs(whole[i]))))
            return cd_fail("statistic %zu is %g, and %g over the same records twice: no plain sum",
                           i, whole[i], twice[i]);
    return same_densities(fixture, fixture->model, unchanged, 40, "in a smaller block");
}

static bool check_round_trip(plugin_fixture *fixture) {
    g_autoptr(cd_stored_model) saved = cd_model_store(fixture->model);
    g_autoptr(cd_model) loaded = saved ? cd_model_bind(saved, fixture->header) : NULL;
    if (!same_densities(fixture, loaded, unchanged, CD_PLUGIN_BLOCK, "after saving and loading"))
        return false;
    g_autoptr(cd_stored_model) again = cd_model_store(loaded);
    if (!cd_stored_model_equal(saved, again)) return cd_fail("loading changes the parameters");
    const size_t order[STATES] = {2, 0, 1};
    return cd_model_reorder(loaded, order) &&
           same_densities(fixture, loaded, order, CD_PLUGIN_BLOCK, "after reordering the states");
}

static bool check_empty_state(plugin_fixture *fixture) {
    g_autoptr(cd_model) copy = cd_model_copy(fixture->model);
    cd_trial *records = fixture->records;
    g_autofree double *nothing = g_new0(double, records->count);
    double *weight = records->weight[1];
    records->weight[1] = nothing;
    bool updated = copy && cd_trial_update(records, copy->emissions[0], NULL);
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

static bool draw_responses(plugin_fixture *fixture, cd_trial *records) {
    const cd_emission *emission = fixture->emission;
    double values[records->columns];
    for (size_t i = 0; i < records->count; i++) {
        for (size_t c = 0; c < records->columns; c++) values[c] = records->column[c][i];
        cd_sampler_values(emission, i % STATES, records->sample[i], 1, &fixture->random, values);
        for (size_t c = 0; c < emission->setup.responses; c++) {
            cd_extent drawn = CD_SIMD_PICK(cd_packing_extent)(values + c, 1);
            if (drawn.missing || !cd_support_allows(emission->spec->plugin->support, drawn))
                return cd_fail("`sample` draws %g, which is outside the support", values[c]);
            records->column[c][i] = values[c];
        }
    }
    return true;
}

/* Parameters are compared through the likelihood, since a mixture's have no order. If `sample`,
 * `log_density` and `update` agree, twice a fit's gain over the truth is chi-square. */
static bool check_recovery(plugin_fixture *fixture) {
    g_autoptr(cd_trial) records = blank_records(fixture, DRAWS);
    double truth, fitted;
    if (!draw_responses(fixture, records) || !cd_trial_score(records, fixture->emission, &truth))
        return false;
    cd_trial_describe(records, fixture->emission->spec);
    g_autoptr(cd_emission) fresh = cd_emission_new(fixture->emission->spec, STATES);
    bool has_fit = fresh && fit(records, fresh, 300, &fitted);
    cd_trial_describe(fixture->records, fixture->emission->spec);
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

static bool check_random_start(plugin_fixture *fixture) {
    const cd_plugin *plugin = fixture->emission->spec->plugin;
    cd_plugin_random variates = cd_variates_plugin(&fixture->random);
    for (int start = 0; plugin->randomize && start < 3; start++) {
        g_autoptr(cd_emission) emission = cd_emission_new(fixture->emission->spec, STATES);
        if (!emission) return false;
        plugin->randomize(emission->self, &variates);
        char message[CD_PLUGIN_MESSAGE];
        double likelihood;
        if (!cd_emission_refresh(emission, message)) return cd_fail("%s", message);
        if (!fit(fixture->records, emission, 3, &likelihood)) return false;
    }
    return true;
}

/* They run in this order: the first fits the parameters that the others use. */
static const struct {
    const char *name;
    bool (*run)(plugin_fixture *fixture); /* false after cd_fail() */
} checks[] = {
    {"updates", check_updates},           {"normalised", check_normalised},
    {"missing", check_missing},           {"blocks", check_blocks},
    {"round-trip", check_round_trip},     {"empty-state", check_empty_state},
    {"random-start", check_random_start}, {"recovery", check_recovery},
};

typedef struct {
    cd_results *results;
    uint64_t seed;
    GPtrArray *faults; /* messages */
} plugin_table;

static void keep_fault(plugin_table *table) {
    g_ptr_array_add(table->faults, g_strdup(cd_error_message()));
    cd_error_clear();
}

typedef void plugin_visit(plugin_table *table, const char *operand, const char *word,
                          const cd_plugin *plugin);

static bool visit_plugins(const cd_call *call, const char *titles, plugin_visit *visit) {
    g_auto(GStrv) installed = cd_plugins_names();
    const char *const *operands =
        call->operand_count ? call->operands : (const char *const *)installed;
    size_t count = call->operand_count ? call->operand_count : g_strv_length(installed);
    if (!count) return cd_fail("no plugins are installed");
    g_autoptr(cd_results) results = cd_results_open(call->output, titles);
    if (!results) return false;
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    plugin_table table = {results, call->seed, faults};
    for (size_t i = 0; i < count; i++) {
        g_autofree char *word = g_strndup(operands[i], strcspn(operands[i], ":"));
        const cd_plugin *plugin = cd_plugins_open(word);
        if (plugin)
            visit(&table, operands[i], word, plugin);
        else
            keep_fault(&table);
    }
    if (!cd_results_finish(results)) return false;
    for (size_t i = 0; i + 1 < faults->len; i++) cd_message_error(faults->pdata[i]);
    return !faults->len || cd_fail("%s", (char *)faults->pdata[faults->len - 1]);
}

static void list_one(plugin_table *table, G_GNUC_UNUSED const char *operand, const char *word,
                     const cd_plugin *plugin) {
    static const char *const supports[] = {"real", "count", "binary"};
    g_autofree char *path = cd_plugins_locate(word);
    cd_results_text(table->results, plugin->name);
    cd_results_text(table->results, supports[plugin->support]);
    cd_results_text(table->results, plugin->takes_predictors ? "yes" : "no");
    cd_results_text(table->results, plugin->options);
    cd_results_text(table->results, plugin->summary);
    cd_results_text(table->results, path ? path : word);
}

bool cd_plugin_list(const cd_call *call) {
    return visit_plugins(call, "plugin\tvalues\tpredictors\toptions\tsummary\tfile", list_one);
}

/* The table has every failure; the first is also the plugin's message. */
static void run_checks(plugin_table *table, const char *operand, plugin_fixture *fixture) {
    bool sound = true;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        bool passed = checks[i].run(fixture);
        cd_results_text(table->results, operand);
        cd_results_count(table->results, fixture->emission->setup.predictors);
        cd_results_text(table->results, checks[i].name);
        cd_results_text(table->results, passed ? "pass" : "fail");
        cd_results_text(table->results, cd_error_message());
        if (!passed && sound) {
            cd_fail_context("plugin %s fails '%s'", fixture->emission->spec->plugin->name,
                            checks[i].name);
            keep_fault(table);
        }
        cd_error_clear();
        sound &= passed;
    }
}

/* With predictors and without, as far as the plugin accepts them. */
static void check_one(plugin_table *table, const char *operand, G_GNUC_UNUSED const char *word,
                      const cd_plugin *plugin) {
    cd_say("checking %s", operand); /* tells whose fault a crash is */
    bool checked = false;
    for (int with_predictors = 0; with_predictors <= plugin->takes_predictors; with_predictors++) {
        g_autoptr(plugin_fixture) fixture = fixture_new(operand, with_predictors, table->seed);
        if (fixture) run_checks(table, operand, fixture);
        checked |= fixture != NULL;
    }
    if (!checked) keep_fault(table);
    cd_error_clear();
}

bool cd_plugin_check_all(const cd_call *call) {
    return visit_plugins(call, "plugin\tpredictors\tcheck\tresult\treason", check_one);
}
