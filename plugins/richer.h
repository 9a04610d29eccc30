/* The richer form of a regression, for `regression` and `logistic`. In state k,
 *
 *     t = a_k + b_k'x + g(x),    y = t + sqrt(v_k exp(h_k(x))) e_k,
 *
 * or y is 1 with the log-odds t. The curve g is shared, and has no constant or linear part over the
 * training records, so a_k and b_k mean what they do in the linear form. With flexible residuals, h
 * follows the predictors and e has the shape of residual-shape.h. Otherwise h is 0 and e is normal.
 * Several responses are independent given the state.
 *
 * This file has the densities and the sums, and richer-fit.h the update. */
#ifndef CHROMDOM_RICHER_H
#define CHROMDOM_RICHER_H

#include "curve-basis.h"
#include "residual-shape.h"

#define VARIANCE_FLOOR 1e-6 /* of a response given any earlier ones, relative to its column's */
#define LOG_TWO_PI 1.8378770664093453
#define SPREAD_REACH 6.0 /* h levels off towards this, on both sides */

/* Rows of scratch, with a number for each record. */
enum {
    ROW_CURVE,
    ROW_LOG_SPREAD,
    ROW_PULL,   /* the gradient in t, weighted */
    ROW_WEIGHT, /* the curvature in t, likewise */
    ROW_ALL_PULLS,
    ROW_ALL_WEIGHTS,
    ROW_SPREAD_PULL,
    ROW_SPREAD_WEIGHT,
    ROW_CROSS_WEIGHT,
    ROW_SHAPE_WEIGHT,
    ROW_RECORD_WEIGHT,
    ROW_SCORES, /* of the shape's figures */
    WORK_ROWS = ROW_SCORES + PART_FIGURES
};

/* Where each of the sums of a state and response starts. z are the linear terms, f the curved ones,
 * u those of the spread and s the shape's scores. */
typedef struct {
    size_t z, zz, zf, u, uu, s, su, ss;
    size_t weight, noise; /* the second sums squared residuals, scores of log v, or p (1 - p) */
    size_t size;
} state_sums;

typedef struct {
    cd_plugin_link link;
    bool flexible;
    curve_basis basis;
    state_sums at;
    double *variance;      /* [state][response] */
    double *curves;        /* [response][constant, slopes, curved terms], in the columns' units */
    double *residuals;     /* [state][response][spread terms after the first, then the shape] */
    double *standard;      /* [response][curved term], for a standardised response */
    shape_parts *parts;    /* [state][response] */
    double *solved;        /* [state][term][term + curved terms + 1], for updates */
    double *matrix, *step; /* likewise */
} richer_form;

static inline size_t curve_length(const cd_linear *model) {
    return model->terms + ((const richer_form *)model->richer)->basis.curved.count;
}

static inline size_t residual_length(const richer_form *form) {
    return form->flexible ? form->basis.spread.count - 1 + SHAPE_NUMBERS : 0;
}

static inline double *residuals_of(const richer_form *form, size_t row) {
    return form->residuals + row * residual_length(form);
}

static inline double *shape_numbers(const richer_form *form, size_t row) {
    return residuals_of(form, row) + form->basis.spread.count - 1;
}

/* The statistics are the linear form's Gram matrices, the sums of each state and response, then
 * sum f and sum f f' for each response, and last the plain sum of z f'. */
static inline size_t state_sums_offset(const cd_linear *model, size_t row) {
    return cd_linear_statistics(model) + row * ((const richer_form *)model->richer)->at.size;
}

static inline size_t curve_sums_offset(const cd_linear *model, size_t response) {
    size_t curved = curve_length(model) - model->terms;
    return state_sums_offset(model, model->states * model->responses) +
           response * curved * (1 + curved);
}

static state_sums place_sums(size_t z, size_t f, size_t u, size_t s) {
    state_sums at = {0};
    size_t *starts[] = {&at.zz, &at.zf, &at.u,      &at.uu,    &at.s,
                        &at.su, &at.ss, &at.weight, &at.noise, &at.size};
    size_t lengths[] = {z, z * z, z * f, u, u * u, s, s * u, s * s, 1, 1};
    for (size_t i = 0, next = 0; i < sizeof lengths / sizeof *lengths; i++)
        *starts[i] = next += lengths[i];
    return at;
}

static bool read_richness(const cd_plugin_setup *setup, unsigned *richness, char *message) {
    bool curves = false;
    if (!cd_family_switch(setup, "curves", &curves, message)) return false;
    const char *residuals = cd_plugin_option(setup, "residuals", "normal");
    bool flexible = !strcmp(residuals, "flexible");
    if (!flexible && strcmp(residuals, "normal") != 0)
        return cd_family_refuse(message, "residuals must be normal or flexible, not '%s'",
                                residuals);
    *richness = (curves ? CD_RICHER_CURVES : 0) | (flexible ? CD_RICHER_RESIDUALS : 0);
    return !*richness || setup->predictors <= BASIS_PREDICTORS ||
           cd_family_refuse(message, "curves and flexible residuals take at most %d predictors",
                            BASIS_PREDICTORS);
}

static void declare_richer(cd_linear *model, cd_plugin_layout *layout) {
    richer_form *form = model->richer;
    const curve_basis *basis = &form->basis;
    size_t responses = model->responses, rows = model->states * responses;
    cd_plugin_parameter *next = layout->parameters + CD_LINEAR_PARAMETERS;
    /* The basis holds the predictors' averages, and takes their place. */
    layout->parameters[2] = (cd_plugin_parameter){
        "basis", basis->rows, .shape = {BASIS_LOADINGS + basis->components, basis->predictors},
        .shared = true, .optional = true};
    model->predictor_average = basis_row(basis, BASIS_CENTRE);
    if (form->link == CD_LINK_IDENTITY) {
        *next++ = cd_family_parameter("variance", form->variance, responses, CD_DOMAIN_POSITIVE);
        layout->free_parameters += rows * basis->spread.fitted;
    }
    if (basis->curved.count)
        *next++ = (cd_plugin_parameter){"curves", form->curves,
                                        .shape = {responses, curve_length(model)}, .shared = true};
    if (form->flexible)
        *next = (cd_plugin_parameter){"residuals", form->residuals,
                                      .shape = {responses, residual_length(form)}};
    layout->free_parameters +=
        responses * basis->curved.fitted + (form->flexible ? rows * SHAPE_NUMBERS : 0);
    layout->statistics = curve_sums_offset(model, responses) + model->terms * basis->curved.count;
    layout->iterative = true;
}

static void destroy(void *self) {
    free(((cd_linear *)self)->richer);
    free(self);
}

static cd_linear *richer_new(const cd_plugin_setup *setup, cd_plugin_link link, unsigned richness,
                             cd_plugin_layout *layout, char *message) {
    cd_linear *model = cd_linear_new(setup, 0, layout, message);
    if (!model) return NULL;
    bool flexible = richness & CD_RICHER_RESIDUALS;
    curve_basis basis;
    plan_basis(&basis, setup, richness & CD_RICHER_CURVES, flexible);
    size_t r = model->responses, rows = model->states * r, z = model->terms;
    size_t f = basis.curved.count, u = basis.spread.count, most = f + u + PART_FIGURES;
    richer_form *form = model->richer = CD_FAMILY_NEW(
        richer_form, message,
        CD_FAMILY_ARRAY(richer_form, basis.rows, (BASIS_LOADINGS + basis.components) * (z - 1)),
        CD_FAMILY_ARRAY(richer_form, variance, rows),
        CD_FAMILY_ARRAY(richer_form, curves, r * (z + f)),
        CD_FAMILY_ARRAY(richer_form, residuals, rows * (u + SHAPE_NUMBERS)),
        CD_FAMILY_ARRAY(richer_form, standard, r * f),
        CD_FAMILY_ARRAY(richer_form, parts, rows * CD_DOUBLES(shape_parts)),
        CD_FAMILY_ARRAY(richer_form, solved, model->states * z * (z + f + 1)),
        CD_FAMILY_ARRAY(richer_form, matrix, most * most),
        CD_FAMILY_ARRAY(richer_form, step, most));
    if (!form) {
        destroy(model);
        return NULL;
    }
    basis.rows = form->basis.rows;
    form->basis = basis;
    form->link = link;
    form->flexible = flexible;
    form->at = place_sums(z, f, u, flexible ? PART_FIGURES : 0);
    model->extra_rows = basis.factors + f + u + WORK_ROWS;
    set_bounds(&form->basis, model);
    for (size_t row = 0; row < rows; row++) {
        if (link == CD_LINK_LOGIT) model->centre[row % r] = 0, model->scale[row % r] = 1;
        model->intercept[row] = model->centre[row % r];
        form->variance[row] = model->scale[row % r] * model->scale[row % r];
    }
    declare_richer(model, layout);
    return model;
}

/* The linear part of a response's curve, as a model of one state that has no other parameters. */
static cd_linear linear_part(const cd_linear *model, size_t response, double *standard) {
    cd_linear part = *model;
    part.intercept = ((richer_form *)model->richer)->curves + response * curve_length(model);
    part.coefficients = part.intercept + 1;
    part.standard = standard;
    return part;
}

/* The model's `standard` comes to hold the state's own coefficients and the curve's together. */
static bool richer_refresh(cd_linear *model, char *message) {
    richer_form *form = model->richer;
    size_t responses = model->responses, terms = model->terms, curved = form->basis.curved.count;
    for (size_t i = 0; i < responses; i++) {
        cd_linear part = linear_part(model, i, model->step);
        cd_linear_load(&part, 0, 0, model->scale[i]);
        for (size_t term = 0; term < curved; term++)
            form->standard[i * curved + term] = part.intercept[terms + term] / model->scale[i];
        for (size_t row = i; row < model->states * responses; row += responses) {
            cd_linear_load(model, row, model->centre[i], model->scale[i]);
            cblas_daxpy((int)terms, 1, part.standard, 1, model->standard + row * terms, 1);
            if (form->flexible) form->parts[row] = parts_of(shape_numbers(form, row));
        }
    }
    return check_basis(&form->basis, message);
}

/* The terms of some records, and scratch for them. */
typedef struct {
    size_t count, stride;
    cd_matrix curved, spread;
    double *work; /* WORK_ROWS rows */
} richer_terms;

static inline double *work_row(const richer_terms *terms, size_t row) {
    return terms->work + row * terms->stride;
}

/* `room` has the model's extra rows, the first of which is fill_factors()' row 0. */
static richer_terms make_terms(const curve_basis *basis, const double *const *predictors,
                               size_t first, size_t count, double *room, size_t stride) {
    fill_factors(basis, predictors, first, count, room, stride);
    double *curved = room + basis->factors * stride;
    double *spread = curved + basis->curved.count * stride;
    return (richer_terms){count, stride, fill_terms(&basis->curved, room, count, curved, stride),
                          fill_terms(&basis->spread, room, count, spread, stride),
                          spread + basis->spread.count * stride};
}

static richer_terms terms_of_design(const cd_linear *model, const cd_plugin_records *records,
                                    cd_design *design) {
    double *room = design->spare + 2 * model->responses * design->stride;
    memcpy(room, design->terms, design->count * sizeof(double));
    return make_terms(&((const richer_form *)model->richer)->basis,
                      records->column + model->responses, design->first, design->count, room,
                      design->stride);
}

static void combine_into(const richer_terms *terms, size_t row, const double *factors,
                         cd_matrix features) {
    memset(work_row(terms, row), 0, terms->count * sizeof(double));
    cd_matrix_combine((cd_matrix){factors, 1, 0}, features, terms->count, work_row(terms, row), 0);
}

static void find_curve(const richer_form *form, const richer_terms *terms, size_t response) {
    combine_into(terms, ROW_CURVE, form->standard + response * terms->curved.rows, terms->curved);
}

/* h, before it is bounded. */
static void find_log_spread(const richer_form *form, const richer_terms *terms, size_t row) {
    cd_matrix slopes = {terms->spread.values + terms->stride, terms->spread.rows - 1,
                        terms->stride};
    combine_into(terms, ROW_LOG_SPREAD, residuals_of(form, row), slopes);
}

/* The factor that bounds h. Its cube is the derivative of the product. */
CD_INLINE cd_vector spread_bound(cd_vector h) {
    return 1 / cd_vector_sqrt(1 + h * h * (1 / (SPREAD_REACH * SPREAD_REACH)));
}

/* A state and response, at the records of a design. */
typedef struct {
    const cd_linear *model;
    const cd_plugin_records *records;
    cd_design *design;
    richer_terms terms;
    size_t row;
    double log_variance; /* of the standardised response */
} richer_pass;

static void open_row(richer_pass *pass, size_t row) {
    const cd_linear *model = pass->model;
    const richer_form *form = model->richer;
    pass->row = row;
    pass->log_variance = log(form->variance[row]) - 2 * log(model->scale[row % model->responses]);
    cd_design_predict(model, pass->design, row, 1);
    if (form->flexible) find_log_spread(form, &pass->terms, row);
}

typedef struct {
    cd_mask observed;
    cd_vector y, t; /* standardised; they are equal where the record drops out */
} richer_point;

CD_INLINE richer_point point_at(const richer_pass *pass, size_t response, size_t at) {
    const cd_linear *model = pass->model;
    cd_vector y = cd_design_response(pass->design, pass->records, response, at);
    cd_vector t = cd_vector_load(pass->design->spare + at) +
                  cd_vector_load(work_row(&pass->terms, ROW_CURVE) + at);
    cd_mask observed = cd_vector_observed(y);
    y = (y - model->centre[response]) * (1 / model->scale[response]);
    return (richer_point){observed, cd_vector_select(observed, y, t), t};
}

static void add_richer_density(const richer_pass *pass, size_t response, double *out) {
    const richer_form *form = pass->model->richer;
    double level = -0.5 * (LOG_TWO_PI + log(form->variance[pass->row]));
    double shrink = exp(-0.5 * pass->log_variance);
    for (size_t at = 0; at < pass->terms.count; at += CD_LANES) {
        richer_point point = point_at(pass, response, at);
        cd_vector residual = (point.y - point.t) * shrink, density;
        if (form->link == CD_LINK_LOGIT) {
            density = cd_logistic_density(point.y, point.t);
        } else if (!form->flexible) {
            density = level - 0.5 * residual * residual;
        } else {
            cd_vector h = cd_vector_load(work_row(&pass->terms, ROW_LOG_SPREAD) + at);
            cd_vector half = -0.5 * h * spread_bound(h);
            shape_point shape = shape_at(&form->parts[pass->row], residual * cd_vector_exp(half));
            density = level + half + shape.top + cd_vector_log(shape.total);
        }
        cd_vector_store(out + at,
                        cd_vector_load(out + at) + cd_vector_keep(point.observed, density));
    }
}

static void richer_density(const cd_linear *model, const cd_plugin_records *records, double *out) {
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        richer_pass pass = {model, records, &design,
                            .terms = terms_of_design(model, records, &design)};
        for (size_t i = 0; i < model->responses; i++) {
            find_curve(model->richer, &pass.terms, i);
            for (size_t state = 0; state < model->states; state++) {
                open_row(&pass, state * model->responses + i);
                add_richer_density(&pass, i, out + state * CD_PLUGIN_STRIDE + design.first);
            }
        }
    }
}

CD_INLINE void put_work(const richer_pass *pass, size_t row, size_t at, cd_vector value) {
    cd_vector_store(work_row(&pass->terms, row) + at, value);
}

/* Fills the rows of scratch for a vector of records, and returns the score of log v. */
CD_INLINE cd_vector score_flexible(const richer_pass *pass, size_t at, cd_vector residual,
                                   double usual_shrink, cd_vector w) {
    const shape_parts *parts = &((const richer_form *)pass->model->richer)->parts[pass->row];
    cd_vector h = cd_vector_load(work_row(&pass->terms, ROW_LOG_SPREAD) + at);
    cd_vector bound = spread_bound(h), shrink = usual_shrink * cd_vector_exp(-0.5 * h * bound);
    shape_point shape = shape_at(parts, residual * shrink);
    cd_vector pull = {0}, precision = {0}, farness = {0}, whole = 1 / shape.total;
    CD_UNROLL
    for (size_t part = 0; part < PARTS; part++) {
        cd_vector share = shape.share[part] * whole, distance = shape.distance[part];
        cd_vector own = share * distance * parts->shrink[part];
        pull += own;
        farness += share * (distance * distance - 1);
        precision += share * (parts->shrink[part] * parts->shrink[part]);
        put_work(pass, ROW_SCORES + part, at, share);
        put_work(pass, ROW_SCORES + PARTS + part, at, own);
        put_work(pass, ROW_SCORES + 2 * PARTS + part, at, share * (distance * distance - 1));
    }
    /* A record far from every part has a curvature near its score, not its square, so it weighs
     * less. On top of a narrow part the score is small but the curvature large, so that is added.
     */
    cd_vector standard = residual * shrink, score = 0.5 * (pull * standard - 1);
    cd_vector lighter = w / (1 + 0.125 * cd_vector_max(farness, cd_vector_of(0)));
    put_work(pass, ROW_PULL, at, w * pull * shrink);
    put_work(pass, ROW_WEIGHT, at, w * precision * shrink * shrink);
    put_work(pass, ROW_SPREAD_PULL, at, w * score * bound * bound * bound);
    put_work(pass, ROW_SPREAD_WEIGHT, at,
             lighter * score * score + 0.25 * w * precision * standard * standard);
    put_work(pass, ROW_CROSS_WEIGHT, at, lighter * score);
    put_work(pass, ROW_SHAPE_WEIGHT, at, lighter);
    put_work(pass, ROW_RECORD_WEIGHT, at, w);
    return score;
}

static void score_records(const richer_pass *pass, size_t response, const double *weight,
                          double *sums) {
    const richer_form *form = pass->model->richer;
    double precision = exp(-pass->log_variance), shrink = sqrt(precision);
    cd_vector total = {0}, noise = {0};
    for (size_t at = 0; at < pass->terms.count; at += CD_LANES) {
        richer_point point = point_at(pass, response, at);
        cd_vector w = cd_vector_keep(point.observed, cd_vector_load(weight + at));
        cd_vector residual = point.y - point.t;
        total += w;
        if (form->link == CD_LINK_LOGIT) {
            cd_logistic_weights newton = cd_logistic_weigh(point.y, point.t, w);
            put_work(pass, ROW_PULL, at, newton.gradient);
            put_work(pass, ROW_WEIGHT, at, w * cd_logistic_bound(newton.margin, point.t));
            noise += newton.curvature;
        } else if (!form->flexible) {
            put_work(pass, ROW_PULL, at, w * residual * precision);
            put_work(pass, ROW_WEIGHT, at, w * precision);
            noise += w * residual * residual;
        } else {
            noise += w * score_flexible(pass, at, residual, shrink, w);
        }
    }
    sums[form->at.weight] += cd_vector_sum(total);
    sums[form->at.noise] += cd_vector_sum(noise);
}

static void add_dots(const richer_terms *terms, size_t row, cd_matrix features, double *sums) {
    cd_matrix_dots((cd_matrix){work_row(terms, row), 1, 0}, features, terms->count, sums, 0);
}

static void add_row(const richer_terms *terms, const double *from, size_t row) {
    double *to = work_row(terms, row);
    for (size_t at = 0; at < terms->count; at += CD_LANES)
        cd_vector_store(to + at, cd_vector_load(to + at) + cd_vector_load(from + at));
}

static void add_state_sums(const richer_pass *pass, double *sums) {
    const richer_form *form = pass->model->richer;
    const richer_terms *terms = &pass->terms;
    const state_sums *at = &form->at;
    cd_design *design = pass->design;
    cd_matrix linear = cd_design_terms(design, pass->model->terms);
    add_dots(terms, ROW_PULL, linear, sums + at->z);
    cd_design_add_squares(design, linear, work_row(terms, ROW_WEIGHT), sums + at->zz);
    cd_design_add_products(design, linear, work_row(terms, ROW_WEIGHT), terms->curved, false,
                           sums + at->zf);
    add_row(terms, work_row(terms, ROW_PULL), ROW_ALL_PULLS);
    add_row(terms, work_row(terms, ROW_WEIGHT), ROW_ALL_WEIGHTS);
    if (!form->flexible) return;
    cd_matrix scores = {work_row(terms, ROW_SCORES), PART_FIGURES, terms->stride};
    add_dots(terms, ROW_SPREAD_PULL, terms->spread, sums + at->u);
    add_dots(terms, ROW_RECORD_WEIGHT, scores, sums + at->s);
    cd_design_add_squares(design, terms->spread, work_row(terms, ROW_SPREAD_WEIGHT), sums + at->uu);
    cd_design_add_products(design, scores, work_row(terms, ROW_CROSS_WEIGHT), terms->spread, false,
                           sums + at->su);
    cd_design_add_squares(design, scores, work_row(terms, ROW_SHAPE_WEIGHT), sums + at->ss);
}

static void add_response_sums(richer_pass *pass, size_t response, const double *weight,
                              double *statistics) {
    const cd_linear *model = pass->model;
    const richer_terms *terms = &pass->terms;
    find_curve(model->richer, terms, response);
    memset(work_row(terms, ROW_ALL_PULLS), 0, 2 * terms->stride * sizeof(double));
    for (size_t state = 0; state < model->states; state++) {
        open_row(pass, state * model->responses + response);
        double *sums = statistics + state_sums_offset(model, pass->row);
        score_records(pass, response, weight + state * CD_PLUGIN_STRIDE, sums);
        add_state_sums(pass, sums);
    }
    double *sums = statistics + curve_sums_offset(model, response);
    add_dots(terms, ROW_ALL_PULLS, terms->curved, sums);
    cd_design_add_squares(pass->design, terms->curved, work_row(terms, ROW_ALL_WEIGHTS),
                          sums + terms->curved.rows);
}

static void richer_accumulate(const cd_linear *model, const cd_plugin_records *records,
                              const double *weight, double *statistics) {
    cd_design design;
    CD_DESIGN_EACH(model, records, &design) {
        cd_linear_accumulate(model, &design, weight, statistics);
        richer_pass pass = {model, records, &design,
                            .terms = terms_of_design(model, records, &design)};
        for (size_t i = 0; i < model->responses; i++)
            add_response_sums(&pass, i, weight + design.first, statistics);
        double *all = memset(work_row(&pass.terms, ROW_ALL_WEIGHTS), 0, design.count * sizeof *all);
        for (size_t state = 0; state < model->states; state++)
            add_row(&pass.terms, weight + state * CD_PLUGIN_STRIDE + design.first, ROW_ALL_WEIGHTS);
        cd_design_add_products(&design, cd_design_terms(&design, model->terms), all,
                               pass.terms.curved, false,
                               statistics + curve_sums_offset(model, model->responses));
    }
}

/* The terms of one record, in the first lane. `room` has CD_LANES doubles for each extra row. */
static richer_terms terms_of_record(const cd_linear *model, const double *predictors,
                                    double *room) {
    double lanes[model->predictors][CD_LANES];
    const double *columns[model->predictors];
    for (size_t j = 0; j < model->predictors; j++) {
        cd_vector_store(lanes[j], cd_vector_of(predictors[j]));
        columns[j] = lanes[j];
    }
    cd_vector_store(room, cd_vector_of(1));
    return make_terms(&((const richer_form *)model->richer)->basis, columns, 0, CD_LANES, room,
                      CD_LANES);
}

static double curve_of_record(const cd_linear *model, const richer_terms *terms, size_t response,
                              const double *predictors) {
    cd_linear part = linear_part(model, response, NULL);
    find_curve(model->richer, terms, response);
    return cd_linear_at(&part, 0, predictors) +
           model->scale[response] * *work_row(terms, ROW_CURVE);
}

static void curves(const void *self, const double *predictors, double *responses) {
    const cd_linear *model = self;
    memset(responses, 0, model->responses * sizeof *responses);
    if (!model->richer) return;
    double room[model->extra_rows * CD_LANES];
    richer_terms terms = terms_of_record(model, predictors, room);
    for (size_t i = 0; i < model->responses; i++)
        responses[i] = curve_of_record(model, &terms, i, predictors);
}

static void richer_sample(const cd_linear *model, size_t state, const cd_plugin_random *random,
                          double *values) {
    const richer_form *form = model->richer;
    const double *predictors = values + model->responses;
    double room[model->extra_rows * CD_LANES];
    richer_terms terms = terms_of_record(model, predictors, room);
    for (size_t i = 0, row = state * model->responses; i < model->responses; i++, row++) {
        double t =
            cd_linear_at(model, row, predictors) + curve_of_record(model, &terms, i, predictors);
        if (form->link == CD_LINK_LOGIT) {
            values[i] = isnan(t) ? t : random->uniform(random->source) < 1 / (1 + exp(-t));
        } else if (!form->flexible) {
            values[i] = t + sqrt(form->variance[row]) * random->normal(random->source);
        } else {
            find_log_spread(form, &terms, row);
            cd_vector h = cd_vector_load(work_row(&terms, ROW_LOG_SPREAD));
            values[i] = t + sqrt(form->variance[row] * exp((h * spread_bound(h))[0])) *
                                draw_residual(&form->parts[row], random);
        }
    }
}

static cd_plugin_traits richer_traits(const cd_linear *model) {
    const richer_form *form = model->richer;
    cd_plugin_traits traits = cd_linear_traits(form->link);
    traits.roles[2] = CD_PARAMETER_FIXED;
    if (form->link == CD_LINK_IDENTITY && !form->flexible && model->responses == 1)
        traits.roles[CD_LINEAR_PARAMETERS] = CD_PARAMETER_RESIDUAL_COVARIANCE;
    return traits;
}

/* The options that add what is wanted; NULL when that adds nothing. */
static const char *const *richer_options(const void *self, unsigned wanted) {
    const cd_linear *model = self;
    static const char *const both[] = {"curves", "yes", "residuals", "flexible", NULL};
    static const char *const curved[] = {"curves", "yes", NULL};
    const richer_form *form = model->richer;
    if (form && form->basis.curved.count) wanted &= ~(unsigned)CD_RICHER_CURVES;
    if (form && form->flexible) wanted &= ~(unsigned)CD_RICHER_RESIDUALS;
    if (model->predictors > BASIS_PREDICTORS) return NULL;
    if (wanted & CD_RICHER_RESIDUALS) return wanted & CD_RICHER_CURVES ? both : both + 2;
    return wanted & CD_RICHER_CURVES ? curved : NULL;
}

#endif
