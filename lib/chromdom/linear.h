/* What emission families with a linear predictor share: its parameters, the design matrix and its
 * Gram matrices, and the weights of a logistic fit. Needs a BLAS.
 *
 * Parameters are in the columns' own units. Sums are over the terms z = (1, standardised
 * predictors), so that offsets and scales cost no precision. A record with a missing predictor, or
 * with no response, has z = 0 and adds to nothing.
 *
 * The states' weights sum to the host's totals, so the last state's Gram matrix, sum w z z', is the
 * total less the others'. Each Gram matrix also gives the mean and covariance of the predictors in
 * its state. They are no part of the density, and are kept for `chromdom predict`. */
#ifndef CHROMDOM_LINEAR_H
#define CHROMDOM_LINEAR_H

#include "family.h"
#include "matrix.h"
#include "normal.h"

#define CD_LINEAR_PREDICTORS 2000
#define CD_LINEAR_RESPONSES 32
#define CD_LINEAR_WORKSPACE 49152 /* doubles; holds a whole block of some 90 columns */
#define CD_LINEAR_PARAMETERS 5    /* the family's own come after these */
#define CD_LINEAR_NOISE 1e-13     /* error of a Gram matrix by difference, for each record */
#define CD_LINEAR_EMPTY 1e-9      /* share of the records below which a state is left alone */

typedef struct {
    const cd_plugin_setup *setup;
    size_t states, responses, predictors, terms;
    double *intercept;            /* [state][response] */
    double *coefficients;         /* [state][response][predictor] */
    double *predictor_average;    /* [predictor], over all states */
    double *predictor_mean;       /* [state][predictor] */
    double *predictor_covariance; /* [state][predictor][predictor] */
    double *centre, *scale;       /* [column], responses first */
    double *standard;             /* [state][response][term]: the coefficients of z */
    double *gram, *factor;        /* [term][term], for updates */
    double *step;                 /* [2][term], likewise */
    double *own;                  /* for the family */
    void *richer;                 /* the family's further parameters, if it has curves; or NULL */
    size_t extra_rows;            /* of scratch in a design, after its spare ones */
} cd_linear;

/* Part of a block, as rows `stride` apart. It is large, and meant for the stack. */
typedef struct {
    size_t first, count, stride;
    double *weighted; /* CD_MATRIX_ROWS rows of scratch */
    double *spare;    /* two rows for each response, for the family */
    _Alignas(64) double terms[CD_LINEAR_WORKSPACE];
} cd_design;

static inline bool cd_linear_accepts(const cd_plugin_setup *setup, char *message) {
    if (setup->predictors == 0)
        return cd_family_refuse(message, "needs predictors, as in RESPONSE~PREDICTORS");
    if (setup->predictors > CD_LINEAR_PREDICTORS || setup->responses > CD_LINEAR_RESPONSES)
        return cd_family_refuse(message, "takes at most %d responses and %d predictors",
                                CD_LINEAR_RESPONSES, CD_LINEAR_PREDICTORS);
    return true;
}

static inline void cd_linear_declare(cd_linear *model, cd_plugin_layout *layout) {
    size_t responses = model->responses, predictors = model->predictors;
    const cd_plugin_parameter parameters[CD_LINEAR_PARAMETERS] = {
        {"intercept", model->intercept, .shape = {responses}},
        {"coefficients", model->coefficients, .shape = {responses, predictors}},
        {"predictor_average", model->predictor_average, .shape = {predictors}, .shared = true,
         .optional = true},
        {"predictor_mean", model->predictor_mean, .shape = {predictors}, .optional = true},
        {"predictor_covariance", model->predictor_covariance, .shape = {predictors, predictors},
         .optional = true}};
    memcpy(layout->parameters, parameters, sizeof parameters);
    layout->free_parameters = model->states * responses * model->terms;
    layout->totals = model->terms * model->terms;
    layout->statistics = (model->states - 1) * layout->totals; /* the family's sums follow */
}

/* The traits of a family whose first parameters are these. */
static inline cd_plugin_traits cd_linear_traits(cd_plugin_link link) {
    return (cd_plugin_traits){.link = link,
                              .roles = {CD_PARAMETER_INTERCEPT, CD_PARAMETER_COEFFICIENTS,
                                        CD_PARAMETER_DESCRIPTIVE, CD_PARAMETER_PREDICTOR_MEAN,
                                        CD_PARAMETER_PREDICTOR_COVARIANCE}};
}

static inline void cd_linear_standardise(cd_linear *model) {
    size_t predictors = model->predictors;
    for (size_t column = 0; column < model->responses + predictors; column++) {
        const cd_plugin_column *figures = &model->setup->columns[column];
        model->centre[column] = figures->mean;
        model->scale[column] = figures->variance > 0 ? sqrt(figures->variance) : 1;
    }
    for (size_t j = 0; j < predictors; j++) {
        double scale = model->scale[model->responses + j];
        model->predictor_average[j] = model->centre[model->responses + j];
        for (size_t row = j; row < model->states * predictors; row += predictors) {
            model->predictor_mean[row] = model->predictor_average[j];
            model->predictor_covariance[row * predictors + j] = scale * scale;
        }
    }
}

/* With zero coefficients, and `own` doubles for the family. Free it with free(). */
static inline cd_linear *cd_linear_new(const cd_plugin_setup *setup, size_t own,
                                       cd_plugin_layout *layout, char *message) {
    if (!cd_linear_accepts(setup, message)) return NULL;
    size_t k = setup->states, r = setup->responses, p = setup->predictors, terms = p + 1;
    cd_linear new = {setup, k, r, p, .terms = terms};
    const struct {
        double **array;
        size_t length;
    } arrays[] = {{&new.intercept, k *r},
                  {&new.coefficients, k *r *p},
                  {&new.predictor_average, p},
                  {&new.predictor_mean, k *p},
                  {&new.predictor_covariance, k *p *p},
                  {&new.centre, r + p},
                  {&new.scale, r + p},
                  {&new.standard, k *r *terms},
                  {&new.gram, terms *terms},
                  {&new.factor, terms *terms},
                  {&new.step, 2 * terms},
                  {&new.own, own}};
    size_t count = sizeof arrays / sizeof *arrays, length = 0;
    for (size_t i = 0; i < count; i++) length += arrays[i].length;
    cd_linear *model = calloc(1, sizeof *model + length * sizeof(double));
    if (!model) {
        snprintf(message, CD_PLUGIN_MESSAGE, "out of memory");
        return NULL;
    }
    double *next = (double *)(model + 1);
    for (size_t i = 0; i < count; next += arrays[i++].length) *arrays[i].array = next;
    *model = new;
    cd_linear_standardise(model);
    cd_linear_declare(model, layout);
    return model;
}

/* The linear predictor of one response; `row` is state * responses + response. */
static inline double cd_linear_at(const cd_linear *model, size_t row, const double *predictors) {
    const double *coefficients = model->coefficients + row * model->predictors;
    return model->intercept[row] +
           cblas_ddot((int)model->predictors, coefficients, 1, predictors, 1);
}

/* Derives `standard` from the parameters, for a response in units of `scale` from `centre`. */
static inline void cd_linear_load(cd_linear *model, size_t row, double centre, double scale) {
    double *standard = model->standard + row * model->terms;
    standard[0] = (cd_linear_at(model, row, model->centre + model->responses) - centre) / scale;
    for (size_t j = 0; j < model->predictors; j++)
        standard[1 + j] = model->coefficients[row * model->predictors + j] *
                          model->scale[model->responses + j] / scale;
}

/* The reverse. */
static inline void cd_linear_store(cd_linear *model, size_t row, double centre, double scale) {
    const double *standard = model->standard + row * model->terms;
    model->intercept[row] = centre + scale * standard[0];
    for (size_t j = 0; j < model->predictors; j++) {
        double slope = standard[1 + j] * scale / model->scale[model->responses + j];
        model->coefficients[row * model->predictors + j] = slope;
        model->intercept[row] -= slope * model->centre[model->responses + j];
    }
}

/* Draws `standard` so that the linear predictor has a variance near 1 across states and records. */
static inline void cd_linear_draw(cd_linear *model, size_t row, const cd_plugin_random *random) {
    for (size_t term = 0; term < model->terms; term++)
        model->standard[row * model->terms + term] =
            random->normal(random->source) / sqrt(2.0 * (double)(term ? model->predictors : 1));
}

/* Sets the row of ones, with 0 for the records that drop out; true if there are any. */
static inline bool cd_design_mark(const cd_linear *model, const cd_plugin_records *records,
                                  cd_design *design) {
    cd_mask dropped = {0};
    for (size_t i = 0; i < design->count; i += CD_LANES) {
        cd_mask usable = {0};
        for (size_t column = 0; column < model->responses; column++)
            usable |=
                cd_vector_observed(cd_vector_load(records->column[column] + design->first + i));
        cd_vector_store(design->terms + i, cd_vector_keep(usable, cd_vector_of(1)));
        dropped |= ~usable;
    }
    for (size_t column = model->responses; column < model->responses + model->predictors;
         column++) {
        if (!records->has_missing[column]) continue;
        for (size_t i = 0; i < design->count; i += CD_LANES) {
            cd_mask usable =
                cd_vector_observed(cd_vector_load(records->column[column] + design->first + i));
            cd_vector_store(design->terms + i,
                            cd_vector_keep(usable, cd_vector_load(design->terms + i)));
            dropped |= ~usable;
        }
    }
    return cd_mask_any(dropped);
}

/* Fills the design with as many records from `first` on as fit; false when there are none. */
static inline bool cd_design_fill(const cd_linear *model, const cd_plugin_records *records,
                                  size_t first, cd_design *design) {
    if (first >= records->count) return false;
    size_t rows = model->terms + CD_MATRIX_ROWS + 2 * model->responses + model->extra_rows;
    size_t stride = (CD_LINEAR_WORKSPACE / rows - 8) / 16 * 16 + 8; /* no power of two */
    stride = stride < CD_PLUGIN_STRIDE ? stride : CD_PLUGIN_STRIDE;
    size_t count = records->count - first < stride ? records->count - first : stride;
    design->first = first;
    design->count = count;
    design->stride = stride;
    design->weighted = design->terms + model->terms * stride;
    design->spare = design->weighted + CD_MATRIX_ROWS * stride;

    bool gaps = cd_design_mark(model, records, design);
    for (size_t term = 1; term < model->terms; term++) {
        size_t column = model->responses + term - 1;
        const double *values = records->column[column] + first;
        double centre = model->centre[column], shrink = 1 / model->scale[column];
        for (size_t i = 0; i < count; i += CD_LANES) {
            cd_vector z = (cd_vector_load(values + i) - centre) * shrink;
            if (gaps) z = cd_vector_keep(cd_vector_load(design->terms + i) != 0, z);
            cd_vector_store(design->terms + term * stride + i, z);
        }
    }
    return true;
}

/* Runs the statement that follows for each part of the records. */
#define CD_DESIGN_EACH(model, records, design)                                  \
    for (size_t cd_first = 0; cd_design_fill(model, records, cd_first, design); \
         cd_first += (design)->count)

static inline cd_matrix cd_design_terms(const cd_design *design, size_t terms) {
    return (cd_matrix){design->terms, terms, design->stride};
}

/* A response of the vector of records at `i` in the design; NaN where the record drops out. */
CD_INLINE cd_vector cd_design_response(const cd_design *design, const cd_plugin_records *records,
                                       size_t response, size_t i) {
    return cd_vector_select(cd_vector_load(design->terms + i) != 0,
                            cd_vector_load(records->column[response] + design->first + i),
                            cd_vector_of(NAN));
}

/* Puts `rows` linear predictors, from row `first` of `standard` on, into the first spare rows. */
static inline void cd_design_predict(const cd_linear *model, cd_design *design, size_t first,
                                     size_t rows) {
    memset(design->spare, 0, rows * design->stride * sizeof(double));
    cd_matrix factors = {model->standard + first * model->terms, rows, model->terms};
    cd_matrix_combine(factors, cd_design_terms(design, model->terms), design->count, design->spare,
                      design->stride);
}

/* Adds sum w a b' to `out`, or little more than its lower triangle, for rows a and b with a number
 * for each of the design's records. `weight` starts at the first of those. */
static inline void cd_design_add_products(cd_design *design, cd_matrix a, const double *weight,
                                          cd_matrix b, bool triangle, double *out) {
    size_t stride = design->stride, count = design->count;
    /* The short band comes first, where it is also narrow. */
    for (size_t top = 0, rows = (a.rows - 1) % CD_MATRIX_ROWS + 1; top < a.rows && b.rows;
         top += rows, rows = CD_MATRIX_ROWS) {
        for (size_t row = 0; row < rows; row++) {
            const double *from = a.values + (top + row) * a.stride;
            double *to = design->weighted + row * stride;
            for (size_t i = 0; i < count; i += CD_LANES)
                cd_vector_store(to + i, cd_vector_load(weight + i) * cd_vector_load(from + i));
        }
        cd_matrix_dots((cd_matrix){design->weighted, rows, stride},
                       (cd_matrix){b.values, triangle ? top + rows : b.rows, b.stride}, count,
                       out + top * b.rows, b.rows);
    }
}

static inline void cd_design_add_squares(cd_design *design, cd_matrix rows, const double *weight,
                                         double *out) {
    cd_design_add_products(design, rows, weight, rows, true, out);
}

/* Adds sum w z z' to the lower triangle of `gram`. */
static inline void cd_design_add_gram(cd_design *design, size_t terms, const double *weight,
                                      double *gram) {
    cd_design_add_squares(design, cd_design_terms(design, terms), weight, gram);
}

/* Adds the Gram matrices to the front of the statistics. */
static inline void cd_linear_accumulate(const cd_linear *model, cd_design *design,
                                        const double *weight, double *statistics) {
    for (size_t state = 0; state + 1 < model->states; state++)
        cd_design_add_gram(design, model->terms, weight + state * CD_PLUGIN_STRIDE + design->first,
                           statistics + state * model->terms * model->terms);
}

/* Where the family's own statistics start. */
static inline size_t cd_linear_statistics(const cd_linear *model) {
    return (model->states - 1) * model->terms * model->terms;
}

static inline void cd_linear_add_totals(const void *self, const cd_plugin_records *records,
                                        const double *weight, double *totals) {
    const cd_linear *model = self;
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        cd_design_add_gram(&design, model->terms, weight + design.first, totals);
    }
}

/* Names the aliased `term` of `factor`, and the earlier predictors that it is made of. */
static inline void cd_linear_blame(cd_linear *model, size_t term, char *message) {
    const cd_plugin_column *predictors = model->setup->columns + model->responses;
    double *share = model->factor + term * model->terms;
    cd_normal_half_solve(model->factor, model->terms, term, true, share);
    char others[CD_PLUGIN_MESSAGE / 2] = "";
    size_t length = 0;
    for (size_t j = 1; j < term && length < sizeof others; j++)
        if (fabs(share[j]) > 1e-4)
            length += (size_t)snprintf(others + length, sizeof others - length, "%s%s",
                                       length ? ", " : "", predictors[j - 1].name);
    snprintf(message, CD_PLUGIN_MESSAGE, "predictor '%.100s' is %s%s%s; leave it out",
             predictors[term - 1].name, length ? "collinear with " : "constant", others,
             length >= sizeof others ? "..." : "");
}

/* False, with a message, when the records as a whole leave a coefficient undetermined. */
static inline bool cd_linear_identified(cd_linear *model, const double *totals, char *message) {
    size_t terms = model->terms;
    if (totals[0] < (double)terms - 1e-6)
        return cd_family_refuse(
            message,
            "%.0f records have a response and every predictor, too few for %zu coefficients",
            totals[0], terms);
    memcpy(model->factor, totals, terms * terms * sizeof *totals);
    if (cd_normal_factor(model->factor, terms, CD_LINEAR_NOISE * totals[0]) == terms) return true;
    size_t term = 1;
    while (!cd_normal_aliased(model->factor, terms, term)) term++;
    cd_linear_blame(model, term, message);
    return false;
}

static inline void cd_linear_describe(cd_linear *model, size_t state) {
    size_t predictors = model->predictors, terms = model->terms;
    const double *gram = model->gram, *scale = model->scale + model->responses;
    double *covariance = model->predictor_covariance + state * predictors * predictors;
    double share = 1 / gram[0];
    for (size_t i = 0; i < predictors; i++) {
        const double *row = gram + (i + 1) * terms;
        double centre = model->centre[model->responses + i], mean = row[0] * share;
        if (!model->richer) model->predictor_average[i] = centre;
        model->predictor_mean[state * predictors + i] = centre + scale[i] * mean;
        for (size_t j = 0; j <= i; j++)
            covariance[i * predictors + j] = covariance[j * predictors + i] =
                (row[j + 1] - mean * gram[(j + 1) * terms]) * share * scale[i] * scale[j];
    }
}

/* Puts a state's Gram matrix in `gram`, and describes its predictors. False for an empty state,
 * where a difference would hold little but rounding. */
static inline bool cd_linear_open_state(cd_linear *model, size_t state, const double *statistics,
                                        const double *totals) {
    size_t size = model->terms * model->terms;
    bool last = state + 1 == model->states;
    memcpy(model->gram, last ? totals : statistics + state * size, size * sizeof *totals);
    for (size_t other = 0; last && other < state; other++)
        cblas_daxpy((int)size, -1, statistics + other * size, 1, model->gram, 1);
    if (model->gram[0] <= CD_LINEAR_EMPTY * totals[0]) return false;
    cd_linear_describe(model, state);
    return true;
}

/* exp(-|t|), which counts for nothing long before |t| reaches the limit here. */
CD_INLINE cd_vector cd_logistic_lesser_odds(cd_vector t) {
    return cd_vector_exp(-cd_vector_min(cd_vector_abs(t), cd_vector_of(700)));
}

/* The log-probability of the response y at the log-odds t. */
CD_INLINE cd_vector cd_logistic_density(cd_vector y, cd_vector t) {
    return y * t - cd_vector_max(t, cd_vector_of(0)) -
           cd_vector_log(1 + cd_logistic_lesser_odds(t));
}

/* The factors of z in the gradient of a logistic log-likelihood, and of z z' in its curvature, for
 * records of weight w whose response y is 1 with probability p = 1 / (1 + exp(-t)). */
typedef struct {
    cd_vector gradient;  /* w (y - p) */
    cd_vector curvature; /* w p (1 - p) */
    cd_vector margin;    /* |p - (1 - p)| */
} cd_logistic_weights;

/* The lesser of p and 1 - p is found directly, so that it keeps its digits. */
CD_INLINE cd_logistic_weights cd_logistic_weigh(cd_vector y, cd_vector t, cd_vector w) {
    cd_vector odds = cd_logistic_lesser_odds(t), greater = 1 / (1 + odds), lesser = odds * greater;
    cd_vector residual = cd_vector_select(t > 0, (y - 1) + lesser, y - lesser);
    return (cd_logistic_weights){w * residual, w * lesser * greater, greater - lesser};
}

/* tanh(t / 2) / 2t, the curvature of Jaakkola and Jordan's quadratic under the log-likelihood. */
CD_INLINE cd_vector cd_logistic_bound(cd_vector margin, cd_vector t) {
    cd_vector size = cd_vector_abs(t);
    return cd_vector_select(size > 1e-3, margin / (2 * size), cd_vector_of(0.25));
}

#endif
