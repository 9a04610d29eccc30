/* Logistic regression in each state: P(y = 1 | x) = 1 / (1 + exp(-t)), t = a + b'x. Several
 * responses are independent given the state.
 *
 * An update sees only sums, so it cannot try a step and must prove it. With the gradient g and the
 * curvature H = sum w p (1 - p) z z', it takes whichever of two steps is sure to gain more:
 *
 *  - Newton's, d = H^-1 g. If d moves no record's t by more than R, then the fraction s of it gains
 *    at least g'd (s - (exp(sR) - 1 - sR) / R^2) (Bach 2010). That is positive for the whole step
 *    when R <= 1, and is largest at s = log(1 + R) / R.
 *  - The maximum of the quadratic bound of Jaakkola and Jordan (2000), whose curvature has
 *    tanh(t / 2) / 2t for p (1 - p). It gains at least g'd / 2, however far off the start is.
 *
 * When predictors separate the zeros from the ones, the maximum lies at infinity and H vanishes in
 * that direction. Steps stay bounded, end when nothing is left to gain, and the fit is flagged.
 *
 * With curves, the work is richer.h's. */
#include "richer-fit.h"

#define NEGLIGIBLE 1e-10 /* curvature along which no step is taken */

/* The sums of a state and response are g, H and the bound's curvature. */
static size_t sums_offset(const cd_linear *model, size_t row) {
    return cd_linear_statistics(model) + row * model->terms * (1 + 2 * model->terms);
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    unsigned richness;
    if (!read_richness(setup, &richness, message)) return NULL;
    if (richness) return richer_new(setup, CD_LINK_LOGIT, richness, layout, message);
    cd_linear *model = cd_linear_new(setup, setup->predictors + 1, layout, message);
    if (!model) return NULL;
    layout->statistics = sums_offset(model, model->states * model->responses);
    layout->iterative = true;
    return model;
}

static bool refresh(void *self, char *message) {
    cd_linear *model = self;
    if (model->richer) return richer_refresh(model, message);
    for (size_t row = 0; row < model->states * model->responses; row++)
        cd_linear_load(model, row, 0, 1);
    return true;
}

static void log_density(const void *self, const cd_plugin_records *records, double *out) {
    const cd_linear *model = self;
    if (model->richer) {
        richer_density(model, records, out);
        return;
    }
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        for (size_t row = 0; row < model->states * model->responses; row++) {
            double *to = out + row / model->responses * CD_PLUGIN_STRIDE + design.first;
            cd_design_predict(model, &design, row, 1);
            for (size_t at = 0; at < design.count; at += CD_LANES) {
                cd_vector y = cd_design_response(&design, records, row % model->responses, at);
                cd_vector t = cd_vector_load(design.spare + at);
                cd_vector density =
                    cd_vector_keep(cd_vector_observed(y), cd_logistic_density(y, t));
                cd_vector_store(to + at, cd_vector_load(to + at) + density);
            }
        }
    }
}

static void add_sums(const cd_linear *model, cd_design *design, const cd_plugin_records *records,
                     size_t row, const double *weight, double *sums) {
    size_t terms = model->terms;
    double *curvature = design->spare, *bound = curvature + design->stride;
    double *residual = design->weighted;
    cd_design_predict(model, design, row, 1);
    for (size_t at = 0; at < design->count; at += CD_LANES) {
        cd_vector y = cd_design_response(design, records, row % model->responses, at);
        cd_mask observed = cd_vector_observed(y);
        cd_vector w = cd_vector_keep(observed, cd_vector_load(weight + at));
        cd_vector t = cd_vector_load(design->spare + at);
        cd_logistic_weights newton = cd_logistic_weigh(y, t, w);
        cd_vector_store(residual + at, cd_vector_keep(observed, newton.gradient));
        cd_vector_store(curvature + at, newton.curvature);
        cd_vector_store(bound + at, w * cd_logistic_bound(newton.margin, t));
    }
    cd_matrix_dots((cd_matrix){residual, 1, design->stride}, cd_design_terms(design, terms),
                   design->count, sums, terms);
    cd_design_add_gram(design, terms, curvature, sums + terms);
    cd_design_add_gram(design, terms, bound, sums + terms + terms * terms);
}

static void accumulate(const void *self, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const cd_linear *model = self;
    if (model->richer) {
        richer_accumulate(model, records, weight, statistics);
        return;
    }
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        cd_linear_accumulate(model, &design, weight, statistics);
        for (size_t row = 0; row < model->states * model->responses; row++)
            add_sums(model, &design, records, row,
                     weight + row / model->responses * CD_PLUGIN_STRIDE + design.first,
                     statistics + sums_offset(model, row));
    }
}

/* Sets `step` to curvature^-1 gradient, and returns its product with the gradient. */
static double solve(cd_linear *model, const double *curvature, const double *gradient,
                    double *step) {
    cd_normal_step(curvature, gradient, model->terms, NEGLIGIBLE, model->factor, step);
    return cblas_ddot((int)model->terms, step, 1, gradient, 1);
}

/* R, from the predictors' ranges; infinite when those are unknown. */
static double reach_of(const cd_linear *model, const double *step) {
    double up = step[0], down = step[0];
    for (size_t term = 1; term < model->terms; term++) {
        size_t column = model->responses + term - 1;
        const cd_plugin_column *figures = &model->setup->columns[column];
        if (figures->observed == 0) return INFINITY;
        double slope = step[term] / model->scale[column];
        double low = slope * (figures->minimum - model->centre[column]);
        double high = slope * (figures->maximum - model->centre[column]);
        up += fmax(low, high);
        down += fmin(low, high);
    }
    return fmax(up, -down);
}

/* Compares the pivots of H, in `factor`, with those of the bound. */
static bool is_separated(const cd_linear *model, const double *bound_roots) {
    for (size_t term = 0; term < model->terms; term++) {
        double root = model->factor[term * model->terms + term], bound = bound_roots[term];
        double pivot = isinf(root) ? 0 : root * root;
        if (!isinf(bound) && pivot < SEPARATED * fmin(1, bound * bound)) return true;
    }
    return false;
}

/* True under separation. */
static bool improve(cd_linear *model, size_t row, const double *sums) {
    size_t terms = model->terms;
    double *newton = model->step, *bounded = newton + terms, *bound_roots = model->own;
    double sure_gain = solve(model, sums + terms + terms * terms, sums, bounded) / 2;
    cblas_dcopy((int)terms, model->factor, (int)terms + 1, bound_roots, 1);
    double slope = solve(model, sums + terms, sums, newton), reach = reach_of(model, newton);
    double fraction = reach <= 1 ? 1 : log1p(reach) / reach;
    bool by_newton = reach <= 1 ? slope >= sure_gain / 2
                                : slope * (fraction - (1 - fraction) / reach) > sure_gain;
    cblas_daxpy((int)terms, by_newton ? fraction : 1, by_newton ? newton : bounded, 1,
                model->standard + row * terms, 1);
    cd_linear_store(model, row, 0, 1);
    return is_separated(model, bound_roots);
}

static cd_plugin_outcome update(void *self, const double *statistics, const double *totals,
                                char *message) {
    cd_linear *model = self;
    if (model->richer) return richer_update(model, statistics, totals, message);
    if (!cd_linear_identified(model, totals, message)) return CD_UPDATE_FAILED;
    bool separated = false;
    for (size_t state = 0; state < model->states; state++) {
        if (!cd_linear_open_state(model, state, statistics, totals)) continue;
        for (size_t row = state * model->responses; row < (state + 1) * model->responses; row++)
            separated |= improve(model, row, statistics + sums_offset(model, row));
    }
    return separated ? CD_UPDATE_ON_FLOOR : CD_UPDATE_DONE;
}

static double probability(const cd_linear *model, size_t state, size_t response,
                          const double *predictors) {
    return 1 / (1 + exp(-cd_linear_at(model, state * model->responses + response, predictors)));
}

static void sample(const void *self, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    (void)sample_index;
    const cd_linear *model = self;
    if (model->richer) {
        richer_sample(model, state, random, values);
        return;
    }
    for (size_t i = 0; i < model->responses; i++) {
        double chance = probability(model, state, i, values + model->responses);
        values[i] = isnan(chance) ? chance : (double)(random->uniform(random->source) < chance);
    }
}

static void mean(const void *self, size_t state, double *responses) {
    const cd_linear *model = self;
    for (size_t i = 0; i < model->responses; i++)
        responses[i] = probability(model, state, i, model->predictor_average);
}

static void randomize(void *self, const cd_plugin_random *random) {
    cd_linear *model = self;
    for (size_t row = 0; row < model->states * model->responses; row++) {
        cd_linear_draw(model, row, random);
        cd_linear_store(model, row, 0, 1);
    }
}

static void declare_traits(const void *self, cd_plugin_traits *traits) {
    const cd_linear *model = self;
    *traits = model->richer ? richer_traits(model) : cd_linear_traits(CD_LINK_LOGIT);
    traits->canonical = !model->richer;
}

static const char *const *richer(const void *self, unsigned wanted) {
    return richer_options(self, wanted & CD_RICHER_CURVES);
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "logistic",
    .summary = "0/1 responses whose log-odds are linear in predictors",
    .options = "curves",
    .support = CD_SUPPORT_BINARY,
    .takes_predictors = true,
    .create = create,
    .destroy = destroy,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = accumulate,
    .add_totals = cd_linear_add_totals,
    .update = update,
    .sample = sample,
    .mean = mean,
    .randomize = randomize,
    .traits = declare_traits,
    .richer = richer,
    .curves = curves,
    .log_prior = log_prior,
};
