/* The tables of `regress`; chromdom-regress(1) explains their columns. */
#include <math.h>

#include "jobs/regression/regress.h"
#include "stats/fdr.h"
#include "stream/results.h"

/* One outcome's part of a table. */
typedef struct {
    const cd_regression *job;
    const cd_outcome *outcome;
    const cd_assigned_fits *assigned;
    const cd_estimates *estimates; /* NULL for a table with no errors */
    cd_results *results;
} section;

static void put_numbers(const section *part, const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) cd_results_number(part->results, numbers[i]);
}

#define PUT_NUMBERS(part, ...) \
    put_numbers(part, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void start_row(const section *part, size_t state) {
    cd_results_text(part->results, part->outcome->name);
    cd_results_count(part->results, state + 1);
}

static void start_named_row(const section *part, const char *name) {
    cd_results_text(part->results, part->outcome->name);
    cd_results_text(part->results, name);
}

/* Of two parts of the records, each with its own fit. */
static cd_deviance merged(const section *part, cd_deviance a, cd_deviance b) {
    if (!(a.weight > 0) || !(b.weight > 0)) return a.weight > 0 ? a : b;
    double weight = a.weight + b.weight, mean = a.mean + (b.mean - a.mean) * b.weight / weight;
    double total = a.total + b.total + pow(a.mean - b.mean, 2) * a.weight * b.weight / weight;
    if (part->outcome->formula.logistic)
        total = -2 * weight * (mean * log(mean) + (1 - mean) * log1p(-mean));
    return (cd_deviance){weight, a.residual + b.residual, total, mean};
}

static double linear_only(const section *part, double value) {
    return part->outcome->formula.logistic ? NAN : value;
}

static void put_assigned_summary(const section *part, const cd_least_squares *fit, cd_rows rows) {
    PUT_NUMBERS(part, (double)rows.count, cd_deviance_explained(fit->deviance),
                linear_only(part, sqrt(cd_regress_dispersion(part->outcome, fit))),
                cd_least_squares_condition(&part->outcome->formula, rows));
}

static cd_deviance put_model_summary(const section *part, size_t state) {
    const cd_outcome *outcome = part->outcome;
    if (!part->job->posteriors) {
        PUT_NUMBERS(part, NAN, NAN, NAN, NAN);
        return (cd_deviance){NAN, NAN, NAN, NAN};
    }
    g_autoptr(cd_least_squares) fit = cd_regress_weighted(part->job, outcome, state);
    const double *covariance = cd_outcome_covariance(outcome, state);
    size_t diagonal = outcome->response * (outcome->emission->setup.responses + 1);
    PUT_NUMBERS(part, fit->deviance.weight, cd_deviance_explained(fit->deviance),
                *cd_outcome_coefficient(outcome, state, 0),
                covariance ? sqrt(covariance[diagonal]) : NAN);
    return fit->deviance;
}

static void print_summary(const section *part) {
    cd_deviance assigned = {0}, weighted = {0};
    for (size_t state = 0; state < part->job->states; state++) {
        const cd_least_squares *fit = part->assigned->fits[state];
        start_row(part, state);
        put_assigned_summary(part, fit, part->assigned->rows[state]);
        assigned = merged(part, assigned, fit->deviance);
        weighted = merged(part, weighted, put_model_summary(part, state));
    }
    start_named_row(part, "all");
    PUT_NUMBERS(part, assigned.weight, cd_deviance_explained(assigned), NAN, NAN, weighted.weight,
                cd_deviance_explained(weighted), NAN, NAN);

    cd_rows rows = part->outcome->usable;
    g_autoptr(cd_least_squares) single = cd_least_squares_fit(&part->outcome->formula, rows);
    start_named_row(part, "single");
    put_assigned_summary(part, single, rows);
    PUT_NUMBERS(part, (double)rows.count, cd_deviance_explained(single->deviance),
                single->coefficients[0],
                linear_only(part, sqrt(single->deviance.residual / (double)rows.count)));
}

static cd_estimate estimate_of(const cd_estimates *estimates, size_t state, size_t other,
                               size_t term) {
    return other == CD_NONE ? cd_estimates_one(estimates, state, term)
                            : cd_estimates_difference(estimates, state, other, term);
}

static double *corrected_p(const cd_estimates *estimates, size_t state, size_t other) {
    double *p = g_new(double, estimates->terms);
    for (size_t term = 0; term < estimates->terms; term++)
        p[term] = estimate_of(estimates, state, other, term).p;
    cd_fdr_bonferroni(p, estimates->terms, p);
    return p;
}

/* The terms of one state, or their differences from another's. */
static void print_terms(const section *part, const cd_estimates *conditional, size_t state,
                        size_t other) {
    g_autofree double *corrected = corrected_p(part->estimates, state, other);
    g_autofree double *corrected_conditional = corrected_p(conditional, state, other);
    for (size_t term = 0; term < conditional->terms; term++) {
        cd_estimate own = estimate_of(part->estimates, state, other, term);
        cd_estimate given = estimate_of(conditional, state, other, term);
        double margin = cd_estimate_margin(own);
        start_row(part, state);
        if (other != CD_NONE) cd_results_count(part->results, other + 1);
        cd_results_text(part->results, cd_outcome_term(part->outcome, term));
        PUT_NUMBERS(part, own.value, own.error, own.value - margin, own.value + margin, own.p,
                    corrected[term], given.value, given.error, given.p,
                    corrected_conditional[term]);
    }
}

static void print_coefficients(const section *part) {
    g_autoptr(cd_estimates) conditional =
        cd_regress_conditional(part->outcome, part->assigned, false);
    for (size_t state = 0; state < part->job->states; state++)
        print_terms(part, conditional, state, CD_NONE);
}

static void print_differences(const section *part) {
    g_autoptr(cd_estimates) conditional =
        cd_regress_conditional(part->outcome, part->assigned, false);
    for (size_t state = 0; state < part->job->states; state++)
        for (size_t other = state + 1; other < part->job->states; other++)
            print_terms(part, conditional, state, other);
}

static void put_marginal(const section *part, size_t predictor, cd_rows rows) {
    cd_formula alone = part->outcome->formula;
    alone.predictors += predictor;
    alone.predictor_count = 1;
    g_autoptr(cd_least_squares) fit = cd_least_squares_fit(&alone, rows);
    double slope = fit->coefficients[1];
    cd_results_text(part->results, cd_outcome_term(part->outcome, 1 + predictor));
    PUT_NUMBERS(part, isnan(slope) ? NAN : copysign(cd_deviance_explained(fit->deviance), slope));
}

static void print_marginal(const section *part) {
    size_t predictors = part->outcome->formula.predictor_count;
    for (size_t state = 0; state < part->job->states; state++)
        for (size_t j = 0; j < predictors; j++) {
            start_row(part, state);
            put_marginal(part, j, part->assigned->rows[state]);
        }
    for (size_t j = 0; j < predictors; j++) {
        start_named_row(part, "single");
        put_marginal(part, j, part->outcome->usable);
    }
}

/* The tested terms of an outcome, and its formula without them. */
typedef struct {
    size_t count;
    const size_t *terms;
    const char *names;
    cd_formula reduced;
} hypothesis;

static void put_tests(const section *part, const hypothesis *null, cd_f_test own, cd_f_test given) {
    cd_results_text(part->results, null->names);
    PUT_NUMBERS(part, own.f, isnan(own.f) ? NAN : own.tested, own.p, given.f, given.tested,
                given.freedom, given.p);
}

static void put_nested(const section *part, const hypothesis *null, cd_f_test own,
                       const cd_least_squares *full, cd_rows rows) {
    g_autoptr(cd_least_squares) reduced = cd_least_squares_fit(&null->reduced, rows);
    double gain = reduced->deviance.residual - full->deviance.residual;
    put_tests(part, null, own,
              cd_f_test_of(gain / cd_regress_dispersion(part->outcome, full),
                           (double)full->rank - (double)reduced->rank,
                           cd_regress_freedom(part->outcome, full)));
    PUT_NUMBERS(part, cd_deviance_explained(reduced->deviance),
                cd_deviance_explained(full->deviance));
}

static void print_hypothesis(const section *part, const hypothesis *null) {
    for (size_t state = 0; state < part->job->states; state++) {
        start_row(part, state);
        put_nested(part, null,
                   cd_estimates_test_zero(part->estimates, state, null->terms, null->count),
                   part->assigned->fits[state], part->assigned->rows[state]);
    }
    if (part->job->states > 1) {
        g_autoptr(cd_estimates) pooled =
            cd_regress_conditional(part->outcome, part->assigned, true);
        start_named_row(part, "difference");
        put_tests(part, null, cd_estimates_test_equal(part->estimates, null->terms, null->count),
                  cd_estimates_test_equal(pooled, null->terms, null->count));
        PUT_NUMBERS(part, NAN, NAN);
    }
    cd_rows rows = part->outcome->usable;
    g_autoptr(cd_least_squares) single = cd_least_squares_fit(&part->outcome->formula, rows);
    start_named_row(part, "single");
    put_nested(part, null, cd_f_test_of(NAN, 0, 0), single, rows);
}

static void print_tests(const section *part) {
    const cd_outcome *outcome = part->outcome;
    g_autofree size_t *terms = g_new(size_t, outcome->terms);
    g_autofree const double **kept = g_new(const double *, outcome->terms);
    g_autoptr(GString) names = g_string_new(NULL);
    hypothesis null = {
        0, terms, NULL, {outcome->formula.response, 0, kept, outcome->formula.logistic}};
    for (size_t term = 1; term < outcome->terms; term++) {
        const char *name = cd_outcome_term(outcome, term);
        if (cd_names_find(part->job->tested, name) == CD_NONE) {
            kept[null.reduced.predictor_count++] = outcome->formula.predictors[term - 1];
            continue;
        }
        g_string_append_printf(names, "%s%s", null.count ? "," : "", name);
        terms[null.count++] = term;
    }
    null.names = names->str;
    if (null.count > 0) print_hypothesis(part, &null);
}

#define TERM_TITLES(value)                                                                        \
    "term\t" value "\tse\tlower\tupper\tp\tp_bonferroni\t" value "_conditional\tse_conditional\t" \
    "p_conditional\tp_bonferroni_conditional"

static const struct {
    const char *titles;
    void (*print)(const section *part);
    bool has_errors;
} tables[] = {
    [CD_REGRESS_SUMMARY] = {"response\tstate\tgenes\tr2_conditional\tresidual_sd_conditional\t"
                            "condition_number\tgenes_weighted\tr2_weighted\tintercept\tresidual_sd",
                            print_summary, false},
    [CD_REGRESS_COEFFICIENTS] = {"response\tstate\t" TERM_TITLES("estimate"), print_coefficients,
                                 true},
    [CD_REGRESS_DIFFERENCES] = {"response\tstate\tother\t" TERM_TITLES("difference"),
                                print_differences, true},
    [CD_REGRESS_MARGINAL] = {"response\tstate\tterm\tsigned_r2_conditional", print_marginal, false},
    [CD_REGRESS_TESTS] = {"response\tstate\tcolumns\tf\tdf\tp\tf_conditional\tdf_conditional\t"
                          "df_residual_conditional\tp_conditional\tr2_without_conditional\t"
                          "r2_with_conditional",
                          print_tests, true},
};

bool cd_regress_print(const cd_regression *job, cd_regress_table table, const char *path) {
    g_autoptr(GPtrArray) estimates = tables[table].has_errors ? cd_regress_estimates(job) : NULL;
    if (tables[table].has_errors && !estimates) return false;
    g_autoptr(cd_results) results = cd_results_open(path, tables[table].titles);
    if (!results) return false;
    for (size_t i = 0; i < job->outcomes->count; i++) {
        const cd_outcome *outcome = &job->outcomes->at[i];
        g_auto(cd_assigned_fits) assigned = cd_regress_assigned(job, outcome);
        tables[table].print(
            &(section){job, outcome, &assigned, estimates ? estimates->pdata[i] : NULL, results});
    }
    return cd_results_finish(results);
}
