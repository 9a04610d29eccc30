/* Linear regression in each state: y | x ~ N(a + B x, S), for one response or several.
 *
 * The density is a product of conditionals, one response after another, which passes over missing
 * ones with no special case. The same sweep leaves the missing responses' expectation and
 * covariance, which stand in for them in the sums. The update is weighted least squares.
 *
 * Responses are standardised here, like the predictors in chromdom/linear.h. With curves or
 * flexible residuals, the work is richer.h's. */
#include "richer-fit.h"

#define FEW_RECORDS 10 /* in a state, for each coefficient */
#define TOO_FEW_RECORDS 2
#define FAR_TIGHTER 20 /* a ratio of residual variances */

/* The instance's own arrays: S, as [state][response][response], then two such squares of scratch.
 */
static double *covariance_of(const cd_linear *model, size_t state) {
    return model->own + state * model->responses * model->responses;
}

static double *scratch_of(const cd_linear *model) { return covariance_of(model, model->states); }

/* A state's sums are w y z', as [response][term], then w y y'. */
static size_t sums_offset(const cd_linear *model, size_t state) {
    return cd_linear_statistics(model) +
           state * model->responses * (model->terms + model->responses);
}

static double *variance_of(const cd_linear *model, size_t state, size_t response) {
    const richer_form *form = model->richer;
    return form ? form->variance + state * model->responses + response
                : covariance_of(model, state) + response * (model->responses + 1);
}

/* Independent residuals, with this share of each column's variance. */
static void set_spread(cd_linear *model, size_t state, double share) {
    size_t responses = model->responses;
    if (!model->richer)
        memset(covariance_of(model, state), 0, responses * responses * sizeof(double));
    for (size_t i = 0; i < responses; i++)
        *variance_of(model, state, i) = share * model->scale[i] * model->scale[i];
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    unsigned richness;
    if (!read_richness(setup, &richness, message)) return NULL;
    if (richness) return richer_new(setup, CD_LINK_IDENTITY, richness, layout, message);
    size_t states = setup->states, responses = setup->responses;
    cd_linear *model = cd_linear_new(setup, (states + 2) * responses * responses, layout, message);
    if (!model) return NULL;
    for (size_t state = 0; state < states; state++) {
        memcpy(model->intercept + state * responses, model->centre, responses * sizeof(double));
        set_spread(model, state, 1);
    }
    layout->parameters[CD_LINEAR_PARAMETERS] =
        responses == 1
            ? (cd_plugin_parameter){"variance", model->own, {1}, .domain = CD_DOMAIN_POSITIVE}
            : (cd_plugin_parameter){"covariance", model->own, .shape = {responses, responses}};
    layout->free_parameters += states * responses * (responses + 1) / 2;
    layout->statistics = sums_offset(model, states);
    return model;
}

static bool is_covariance(const double *matrix, size_t size, double *scratch) {
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < i; j++)
            if (fabs(matrix[i * size + j] - matrix[j * size + i]) >
                1e-9 * sqrt(matrix[i * size + i] * matrix[j * size + j]))
                return false;
    memcpy(scratch, matrix, size * size * sizeof *matrix);
    return cd_normal_factor(scratch, size, 0) == size;
}

static bool refresh(void *self, char *message) {
    cd_linear *model = self;
    if (model->richer) return richer_refresh(model, message);
    size_t responses = model->responses;
    for (size_t state = 0; state < model->states; state++) {
        if (!is_covariance(covariance_of(model, state), responses, scratch_of(model))) {
            snprintf(message, CD_PLUGIN_MESSAGE,
                     "the covariance of state %zu is not symmetric and positive definite",
                     state + 1);
            return false;
        }
        for (size_t i = 0; i < responses; i++)
            cd_linear_load(model, state * responses + i, model->centre[i], model->scale[i]);
    }
    return true;
}

/* The responses of a vector of records, given those taken in so far. */
typedef struct {
    cd_vector mean[CD_LINEAR_RESPONSES];
    cd_vector covariance[CD_LINEAR_RESPONSES * (CD_LINEAR_RESPONSES + 1) / 2]; /* a triangle */
} conditional_normal;

static inline size_t pair(size_t i, size_t j) {
    return i > j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
}

/* The standardised covariance, as the sweep starts from it. */
static void prior_covariance(const cd_linear *model, size_t state, double *triangle) {
    for (size_t i = 0; i < model->responses; i++)
        for (size_t j = 0; j <= i; j++)
            triangle[pair(i, j)] = covariance_of(model, state)[i * model->responses + j] /
                                   (model->scale[i] * model->scale[j]);
}

CD_INLINE void start_conditional(conditional_normal *now, size_t responses, const double *prior,
                                 const cd_design *design, size_t at) {
    for (size_t i = 0; i < responses; i++)
        now->mean[i] = cd_vector_load(design->spare + i * design->stride + at);
    for (size_t i = 0; i < pair(responses, 0); i++) now->covariance[i] = cd_vector_of(prior[i]);
}

/* Conditions responses `from` and later on response j, in the lanes where it is observed. */
CD_INLINE void condition_on(conditional_normal *now, size_t responses, size_t from, size_t j,
                            cd_vector value) {
    cd_mask observed = cd_vector_observed(value);
    cd_vector residual = cd_vector_keep(observed, value - now->mean[j]);
    cd_vector precision = cd_vector_keep(observed, 1 / now->covariance[pair(j, j)]);
    cd_vector with[CD_LINEAR_RESPONSES];
    for (size_t i = from; i < responses; i++) {
        with[i] = now->covariance[pair(i, j)];
        cd_vector gain = with[i] * precision;
        now->mean[i] += gain * residual;
        for (size_t other = from; other <= i; other++)
            now->covariance[pair(i, other)] -= gain * with[other];
    }
}

CD_INLINE cd_vector standard_response(const cd_linear *model, const cd_design *design,
                                      const cd_plugin_records *records, size_t j, size_t at) {
    return (cd_design_response(design, records, j, at) - model->centre[j]) * (1 / model->scale[j]);
}

CD_INLINE void add_density(const cd_linear *model, size_t responses, size_t state,
                           const cd_design *design, const cd_plugin_records *records, double *out) {
    double prior[sizeof(conditional_normal) / sizeof(cd_vector)];
    prior_covariance(model, state, prior);
    for (size_t at = 0; at < design->count; at += CD_LANES) {
        conditional_normal now;
        start_conditional(&now, responses, prior, design, at);
        cd_vector sum = cd_vector_load(out + at);
        for (size_t j = 0; j < responses; j++) {
            cd_vector value = standard_response(model, design, records, j, at);
            cd_vector residual = value - now.mean[j], variance = now.covariance[pair(j, j)];
            cd_vector spread = cd_vector_log(variance * (model->scale[j] * model->scale[j]));
            sum -= cd_vector_keep(cd_vector_observed(value),
                                  0.5 * (LOG_TWO_PI + spread + residual * residual / variance));
            condition_on(&now, responses, j + 1, j, value);
        }
        cd_vector_store(out + at, sum);
    }
}

static void log_density(const void *self, const cd_plugin_records *records, double *out) {
    const cd_linear *model = self;
    if (model->richer) {
        richer_density(model, records, out);
        return;
    }
    size_t responses = model->responses;
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        for (size_t state = 0; state < model->states; state++) {
            double *to = out + state * CD_PLUGIN_STRIDE + design.first;
            cd_design_predict(model, &design, state * responses, responses);
            /* With a constant 1, the compiler lifts the logarithm out of the loop. */
            if (responses == 1)
                add_density(model, 1, state, &design, records, to);
            else
                add_density(model, responses, state, &design, records, to);
        }
    }
}

/* Puts the responses in the first spare rows, with expectations for missing ones, and adds the
 * weighted covariance of those to `squares`. */
static void impute(const cd_linear *model, size_t state, cd_design *design,
                   const cd_plugin_records *records, const double *weight, double *squares) {
    size_t responses = model->responses;
    double prior[sizeof(conditional_normal) / sizeof(cd_vector)];
    prior_covariance(model, state, prior);
    cd_design_predict(model, design, state * responses, responses);
    for (size_t at = 0; at < design->count; at += CD_LANES) {
        conditional_normal now;
        start_conditional(&now, responses, prior, design, at);
        for (size_t j = 0; j < responses; j++)
            condition_on(&now, responses, 0, j, standard_response(model, design, records, j, at));
        cd_vector share = cd_vector_load(weight + at) * cd_vector_load(design->terms + at);
        for (size_t i = 0; i < responses; i++) {
            cd_vector_store(design->spare + i * design->stride + at, now.mean[i]);
            for (size_t j = 0; j <= i; j++)
                squares[i * responses + j] += cd_vector_sum(share * now.covariance[pair(i, j)]);
        }
    }
}

/* The same for records that have all their responses or none. */
static void copy_responses(const cd_linear *model, cd_design *design,
                           const cd_plugin_records *records) {
    for (size_t j = 0; j < model->responses; j++)
        for (size_t at = 0; at < design->count; at += CD_LANES) {
            cd_vector value = standard_response(model, design, records, j, at);
            cd_vector_store(design->spare + j * design->stride + at,
                            cd_vector_keep(cd_vector_observed(value), value));
        }
}

static void add_sums(const cd_linear *model, cd_design *design, const double *weight,
                     double *sums) {
    size_t responses = model->responses, stride = design->stride, terms = model->terms;
    double *weighted = design->spare + responses * stride;
    for (size_t j = 0; j < responses; j++)
        for (size_t at = 0; at < design->count; at += CD_LANES)
            cd_vector_store(weighted + j * stride + at,
                            cd_vector_load(weight + at) *
                                cd_vector_load(design->spare + j * stride + at));
    cd_matrix left = {weighted, responses, stride}, right = {design->spare, responses, stride};
    cd_matrix_dots(left, cd_design_terms(design, terms), design->count, sums, terms);
    cd_matrix_dots(left, right, design->count, sums + responses * terms, responses);
}

static void accumulate(const void *self, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const cd_linear *model = self;
    if (model->richer) {
        richer_accumulate(model, records, weight, statistics);
        return;
    }
    bool partial = false;
    for (size_t j = 0; j < model->responses; j++)
        partial |= model->responses > 1 && records->has_missing[j];
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        cd_linear_accumulate(model, &design, weight, statistics);
        if (!partial) copy_responses(model, &design, records);
        for (size_t state = 0; state < model->states; state++) {
            const double *share = weight + state * CD_PLUGIN_STRIDE + design.first;
            double *sums = statistics + sums_offset(model, state);
            if (partial)
                impute(model, state, &design, records, share,
                       sums + model->responses * model->terms);
            add_sums(model, &design, share, sums);
        }
    }
}

/* Leaves sum w (y - b'z) z in `step`. */
static void find_gradient(cd_linear *model, const double *standard, const double *cross) {
    int terms = (int)model->terms;
    memcpy(model->step, cross, model->terms * sizeof *cross);
    cblas_dsymv(CblasRowMajor, CblasLower, terms, -1, model->gram, terms, standard, 1, 1,
                model->step, 1);
}

/* Solving for the change lets a coefficient that the state cannot determine keep its value. */
static void fit_coefficients(cd_linear *model, size_t state, const double *sums) {
    size_t terms = model->terms;
    for (size_t i = 0; i < model->responses; i++) {
        size_t row = state * model->responses + i;
        double *standard = model->standard + row * terms;
        find_gradient(model, standard, sums + i * terms);
        cd_normal_solve(model->factor, terms, model->step);
        cblas_daxpy((int)terms, 1, model->step, 1, standard, 1);
        cd_linear_store(model, row, model->centre[i], model->scale[i]);
    }
}

/* Raises each conditional variance to the floor and keeps the regressions among the responses,
 * which is the best covariance under that bound. True if it raised any. */
static bool raise_to_floor(double *covariance, size_t size, double *factor) {
    memcpy(factor, covariance, size * size * sizeof *factor);
    cd_normal_factor(factor, size, 1e-8 * VARIANCE_FLOOR);
    bool raised = false;
    for (size_t j = 0; j < size; j++) {
        double *column = factor + j * size + j, variance = *column * *column;
        if (isinf(variance))
            covariance[j * size + j] += VARIANCE_FLOOR;
        else if (variance >= VARIANCE_FLOOR)
            continue;
        else
            cblas_dsyr(CblasRowMajor, CblasLower, (int)(size - j), VARIANCE_FLOOR / variance - 1,
                       column, (int)size, covariance + j * size + j, (int)size);
        raised = true;
    }
    return raised;
}

/* True when it rests on the floor. */
static bool fit_covariance(cd_linear *model, size_t state, const double *sums) {
    size_t responses = model->responses, terms = model->terms;
    const double *standard = model->standard + state * responses * terms;
    const double *squares = sums + responses * terms;
    double *residual = scratch_of(model), *covariance = covariance_of(model, state);
    for (size_t i = 0; i < responses; i++) {
        find_gradient(model, standard + i * terms, sums + i * terms);
        for (size_t j = 0; j <= i; j++) {
            double explained =
                cblas_ddot((int)terms, standard + i * terms, 1, sums + j * terms, 1) +
                cblas_ddot((int)terms, standard + j * terms, 1, model->step, 1);
            residual[i * responses + j] = (squares[i * responses + j] - explained) / model->gram[0];
        }
    }
    bool raised = raise_to_floor(residual, responses, residual + responses * responses);
    for (size_t i = 0; i < responses; i++)
        for (size_t j = 0; j <= i; j++)
            covariance[i * responses + j] = covariance[j * responses + i] =
                residual[i * responses + j] * model->scale[i] * model->scale[j];
    return raised;
}

/* The likelihood has spurious peaks where a state picks a few records that happen to lie near one
 * plane. Such a state is small for its coefficients, and far tighter than the states as a whole. */
static bool is_spurious(cd_linear *model, const double *weights, size_t state) {
    double for_each_term = weights[state] / (double)model->terms;
    if (model->states == 1 || weights[state] == 0 || for_each_term >= FEW_RECORDS) return false;
    if (for_each_term < TOO_FEW_RECORDS) return true;
    for (size_t i = 0; i < model->responses; i++) {
        double excess = 0;
        for (size_t other = 0; other < model->states; other++)
            excess += weights[other] *
                      (*variance_of(model, other, i) - FAR_TIGHTER * *variance_of(model, state, i));
        if (excess > 0) return true;
    }
    return false;
}

static cd_plugin_outcome update_richer(cd_linear *model, const double *statistics,
                                       const double *totals, char *message) {
    cd_plugin_outcome outcome = richer_update(model, statistics, totals, message);
    double weights[model->states];
    for (size_t state = 0; state < model->states; state++)
        weights[state] = row_weight(model, state * model->responses, statistics, totals);
    for (size_t state = 0; outcome == CD_UPDATE_DONE && state < model->states; state++)
        if (is_spurious(model, weights, state)) outcome = CD_UPDATE_ON_FLOOR;
    return outcome;
}

static cd_plugin_outcome update(void *self, const double *statistics, const double *totals,
                                char *message) {
    cd_linear *model = self;
    if (model->richer) return update_richer(model, statistics, totals, message);
    size_t terms = model->terms;
    bool degenerate = false, full_rank = false;
    double weights[model->states];
    for (size_t state = 0; state < model->states; state++) {
        weights[state] = 0;
        if (!cd_linear_open_state(model, state, statistics, totals)) continue;
        weights[state] = model->gram[0];
        memcpy(model->factor, model->gram, terms * terms * sizeof(double));
        full_rank |= cd_normal_factor(model->factor, terms, CD_LINEAR_NOISE * totals[0]) == terms;
        fit_coefficients(model, state, statistics + sums_offset(model, state));
        degenerate |= fit_covariance(model, state, statistics + sums_offset(model, state));
        degenerate |= model->gram[0] < (double)(terms + model->responses) - 0.5;
    }
    for (size_t state = 0; state < model->states; state++)
        degenerate |= is_spurious(model, weights, state);
    if (!full_rank && !cd_linear_identified(model, totals, message)) return CD_UPDATE_FAILED;
    return degenerate ? CD_UPDATE_ON_FLOOR : CD_UPDATE_DONE;
}

static void sample(const void *self, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    (void)sample_index;
    const cd_linear *model = self;
    if (model->richer) {
        richer_sample(model, state, random, values);
        return;
    }
    size_t responses = model->responses;
    double factor[CD_LINEAR_RESPONSES * CD_LINEAR_RESPONSES], noise[CD_LINEAR_RESPONSES];
    memcpy(factor, covariance_of(model, state), responses * responses * sizeof *factor);
    cd_normal_factor(factor, responses, 0);
    for (size_t i = 0; i < responses; i++) {
        noise[i] = random->normal(random->source);
        values[i] = cd_linear_at(model, state * responses + i, values + responses) +
                    cblas_ddot((int)i + 1, factor + i * responses, 1, noise, 1);
    }
}

static void mean(const void *self, size_t state, double *responses) {
    const cd_linear *model = self;
    for (size_t i = 0; i < model->responses; i++)
        responses[i] = cd_linear_at(model, state * model->responses + i, model->predictor_average);
}

static void randomize(void *self, const cd_plugin_random *random) {
    cd_linear *model = self;
    for (size_t state = 0; state < model->states; state++) {
        for (size_t i = 0; i < model->responses; i++) {
            cd_linear_draw(model, state * model->responses + i, random);
            cd_linear_store(model, state * model->responses + i, model->centre[i], model->scale[i]);
        }
        set_spread(model, state, 2 / random->gamma(random->source, 3));
    }
}

static void declare_traits(const void *self, cd_plugin_traits *traits) {
    const cd_linear *model = self;
    *traits = model->richer ? richer_traits(model) : cd_linear_traits(CD_LINK_IDENTITY);
    if (model->richer) return;
    traits->roles[CD_LINEAR_PARAMETERS] = CD_PARAMETER_RESIDUAL_COVARIANCE;
    traits->canonical = true;
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "regression",
    .summary = "responses that are linear in predictors, with Gaussian residuals",
    .options = "curves residuals",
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
    .richer = richer_options,
    .curves = curves,
    .log_prior = log_prior,
};
