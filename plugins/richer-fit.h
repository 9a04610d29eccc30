/* The update of a regression's richer form; see richer.h. It steps in two blocks at once:
 *
 *  - a, b and g go to the maximum of a quadratic that lies under the log-likelihood: EM's for a
 *    mixture of normals, and Jaakkola and Jordan's for the logit.
 *  - v, h and the shape take a damped step whose curvature is the square of their scores (Berndt,
 *    Hall, Hall and Hausman 1974). EM would take thousands for a mixture's overlapping parts.
 *
 * At a sharp edge of the residuals that step can overshoot, and the host then halves it.
 *
 * Weak normal priors hold what the data leave open, such as the square of a 0/1 predictor. The
 * intercepts, the slopes and v have none. */
#ifndef CHROMDOM_RICHER_FIT_H
#define CHROMDOM_RICHER_FIT_H

#include "richer.h"

/* Precisions of the priors. That of a curved term is the number of terms, so that the whole curve
 * is expected to vary about as much as the response does. */
#define SPREAD_PRIOR 10.0
#define SHAPE_PRIOR 4.0
#define ALIKE_PRIOR 25.0 /* of a state's shape, about the mean of the states' shapes */

#define DAMPING 0.5 /* whole steps swing to and fro, since the means move at the same time */
#define LONGEST_SHAPE_STEP 0.5
#define SEPARATED 1e-2 /* a logit's curvature, relative to the bound's, that shows separation */

static void find_mean_shape(const cd_linear *model, size_t response, double *mean) {
    memset(mean, 0, SHAPE_NUMBERS * sizeof *mean);
    for (size_t state = 0; state < model->states; state++)
        cblas_daxpy(SHAPE_NUMBERS, 1 / (double)model->states,
                    shape_numbers(model->richer, state * model->responses + response), 1, mean, 1);
}

static double log_prior(const void *self) {
    const cd_linear *model = self;
    const richer_form *form = model->richer;
    if (!form) return 0;
    int curved = (int)form->basis.curved.count, slopes = (int)form->basis.spread.count - 1;
    double squares =
        curved * cblas_ddot((int)model->responses * curved, form->standard, 1, form->standard, 1);
    for (size_t row = 0; form->flexible && row < model->states * model->responses; row++) {
        const double *spread = residuals_of(form, row), *shape = shape_numbers(form, row);
        double mean[SHAPE_NUMBERS];
        find_mean_shape(model, row % model->responses, mean);
        squares += SPREAD_PRIOR * cblas_ddot(slopes, spread, 1, spread, 1);
        for (size_t i = 0; i < SHAPE_NUMBERS; i++)
            squares += SHAPE_PRIOR * pow(shape[i], 2) + ALIKE_PRIOR * pow(shape[i] - mean[i], 2);
    }
    return -squares / 2;
}

/* The records of a state that have the response; 0 when the state is left alone. */
static double row_weight(const cd_linear *model, size_t row, const double *statistics,
                         const double *totals) {
    const richer_form *form = model->richer;
    double weight = statistics[state_sums_offset(model, row) + form->at.weight];
    return weight > CD_LINEAR_EMPTY * totals[0] ? weight : 0;
}

/* A state's part of `solved`: the factor L of its sum z z', then L^-1 z, then L^-1 z f' by term. */
static double *solved_of(const cd_linear *model, size_t state) {
    return ((richer_form *)model->richer)->solved +
           state * model->terms * (curve_length(model) + 1);
}

/* Takes a state's own terms out of the curve's normal equations. */
static void eliminate_state(cd_linear *model, size_t state, const double *sums) {
    richer_form *form = model->richer;
    size_t terms = model->terms, all = form->basis.curved.count, fitted = form->basis.curved.fitted;
    double *factor = solved_of(model, state), *pull = factor + terms * terms, *cross = pull + terms;
    memcpy(factor, sums + form->at.zz, terms * terms * sizeof(double));
    cd_normal_factor(factor, terms, 0);
    memcpy(pull, sums + form->at.z, terms * sizeof(double));
    cd_normal_half_solve(factor, terms, terms, false, pull);
    for (size_t i = 0; i < fitted; i++) {
        double *own = cross + i * terms;
        cblas_dcopy((int)terms, sums + form->at.zf + i, (int)all, own, 1);
        cd_normal_half_solve(factor, terms, terms, false, own);
        form->step[i] -= cblas_ddot((int)terms, own, 1, pull, 1);
        cblas_dgemv(CblasRowMajor, CblasNoTrans, (int)i + 1, (int)terms, -1, cross, (int)terms, own,
                    1, 1, form->matrix + i * fitted, 1);
    }
}

/* Gives the curve the linear part that cancels its terms' own, and leaves that in `part`. */
static void store_curve(cd_linear *model, size_t response, const double *statistics,
                        const double *totals, cd_linear *part) {
    const richer_form *form = model->richer;
    size_t terms = model->terms, curved = form->basis.curved.count;
    const double *standard = form->standard + response * curved;
    const double *cross = statistics + curve_sums_offset(model, model->responses);
    double *pull = part->standard + terms;
    for (size_t term = 0; term < terms; term++)
        pull[term] = -cblas_ddot((int)curved, cross + term * curved, 1, standard, 1);
    cd_normal_step(totals, pull, terms, 0, model->factor, part->standard);
    cd_linear_store(part, 0, 0, model->scale[response]);
    for (size_t term = 0; term < curved; term++)
        part->intercept[terms + term] = standard[term] * model->scale[response];
}

static void fit_means(cd_linear *model, size_t response, const double *statistics,
                      const double *totals) {
    richer_form *form = model->richer;
    size_t terms = model->terms, all = form->basis.curved.count, fitted = form->basis.curved.fitted;
    const double *sums = statistics + curve_sums_offset(model, response);
    double *standard = form->standard + response * all;
    for (size_t i = 0; i < fitted; i++) {
        memcpy(form->matrix + i * fitted, sums + all + i * all, (i + 1) * sizeof(double));
        form->matrix[i * fitted + i] += (double)all;
        form->step[i] = sums[i] - (double)all * standard[i];
    }
    for (size_t state = 0, row = response; state < model->states; state++, row += model->responses)
        if (row_weight(model, row, statistics, totals) > 0)
            eliminate_state(model, state, statistics + state_sums_offset(model, row));
    if (fitted) cd_normal_step(form->matrix, form->step, fitted, 0, form->matrix, form->step);
    cblas_daxpy((int)fitted, 1, form->step, 1, standard, 1);
    cd_linear part = linear_part(model, response, model->step);
    store_curve(model, response, statistics, totals, &part);

    for (size_t state = 0, row = response; state < model->states;
         state++, row += model->responses) {
        if (row_weight(model, row, statistics, totals) == 0) continue;
        double *factor = solved_of(model, state), *step = factor + terms * terms;
        for (size_t i = 0; i < fitted; i++)
            cblas_daxpy((int)terms, -form->step[i], step + (1 + i) * terms, 1, step, 1);
        cd_normal_half_solve(factor, terms, terms, true, step);
        for (size_t term = 0; term < terms; term++)
            model->standard[row * terms + term] += step[term] - part.standard[term];
        cd_linear_store(model, row, model->centre[response], model->scale[response]);
    }
}

/* Puts the equations of log v, the fitted terms of h and the shape in `matrix` and `step`. */
static void pose_residuals(richer_form *form, size_t row, const double *sums,
                           const double *mean_shape) {
    size_t all = form->basis.spread.count, fitted = form->basis.spread.fitted;
    size_t size = fitted + SHAPE_NUMBERS;
    const state_sums *at = &form->at;
    const double *slopes = residuals_of(form, row), *shape = shape_numbers(form, row);
    for (size_t i = 0; i < fitted; i++) {
        memcpy(form->matrix + i * size, sums + at->uu + i * all, (i + 1) * sizeof(double));
        form->matrix[i * size + i] += i ? SPREAD_PRIOR : 0;
        form->step[i] = i ? sums[at->u + i] - SPREAD_PRIOR * slopes[i - 1] : sums[at->noise];
    }
    double derivatives[SHAPE_NUMBERS][PART_FIGURES], image[PART_FIGURES];
    for (size_t i = 0; i < SHAPE_NUMBERS; i++) {
        double *own = derivatives[i], *out = form->matrix + (fitted + i) * size;
        shape_derivatives(shape, i, own);
        cblas_dgemv(CblasRowMajor, CblasTrans, PART_FIGURES, (int)fitted, 1, sums + at->su,
                    (int)all, own, 1, 0, out, 1);
        cblas_dsymv(CblasRowMajor, CblasLower, PART_FIGURES, 1, sums + at->ss, PART_FIGURES, own, 1,
                    0, image, 1);
        for (size_t j = 0; j <= i; j++)
            out[fitted + j] = cblas_ddot(PART_FIGURES, derivatives[j], 1, image, 1);
        /* The true curvature differs from the scores' square by about the root of their number. */
        out[fitted + i] += SHAPE_PRIOR + ALIKE_PRIOR + sqrt(sums[at->weight]);
        form->step[fitted + i] = cblas_ddot(PART_FIGURES, own, 1, sums + at->s, 1) -
                                 SHAPE_PRIOR * shape[i] - ALIKE_PRIOR * (shape[i] - mean_shape[i]);
    }
}

static void fit_flexible(richer_form *form, size_t row, const double *sums,
                         const double *mean_shape) {
    int fitted = (int)form->basis.spread.fitted;
    double *step = form->step;
    pose_residuals(form, row, sums, mean_shape);
    cd_normal_step(form->matrix, step, (size_t)fitted + SHAPE_NUMBERS, 0, form->matrix, step);
    double length = hypot(cblas_dnrm2(fitted, step, 1),
                          cblas_dnrm2(SHAPE_NUMBERS, step + fitted, 1) / LONGEST_SHAPE_STEP);
    double fraction = DAMPING / fmax(1, length);
    form->variance[row] *= exp(fraction * step[0]);
    cblas_daxpy(fitted - 1, fraction, step + 1, 1, residuals_of(form, row), 1);
    cblas_daxpy(SHAPE_NUMBERS, fraction, step + fitted, 1, shape_numbers(form, row), 1);
}

/* True when the state is degenerate: its variance is on the floor, or its logit is separated. */
static bool fit_residuals(cd_linear *model, size_t row, const double *sums,
                          const double *mean_shape) {
    richer_form *form = model->richer;
    if (form->link == CD_LINK_LOGIT) return sums[form->at.noise] < SEPARATED * sums[form->at.zz];
    double whole = pow(model->scale[row % model->responses], 2), weight = sums[form->at.weight];
    if (form->flexible)
        fit_flexible(form, row, sums, mean_shape);
    else
        form->variance[row] = whole * sums[form->at.noise] / weight;
    form->variance[row] = fmax(form->variance[row], VARIANCE_FLOOR * whole);
    return form->variance[row] == VARIANCE_FLOOR * whole || weight < (double)model->terms + 0.5;
}

static cd_plugin_outcome richer_update(cd_linear *model, const double *statistics,
                                       const double *totals, char *message) {
    richer_form *form = model->richer;
    if (!cd_linear_identified(model, totals, message)) return CD_UPDATE_FAILED;
    for (size_t state = 0; state < model->states; state++)
        cd_linear_open_state(model, state, statistics, totals);
    bool degenerate = false;
    for (size_t i = 0; i < model->responses; i++) {
        double mean_shape[SHAPE_NUMBERS] = {0};
        if (form->flexible) find_mean_shape(model, i, mean_shape);
        fit_means(model, i, statistics, totals);
        for (size_t row = i; row < model->states * model->responses; row += model->responses)
            if (row_weight(model, row, statistics, totals) > 0)
                degenerate |= fit_residuals(model, row, statistics + state_sums_offset(model, row),
                                            mean_shape);
    }
    find_components(&form->basis, model, totals);
    return degenerate ? CD_UPDATE_ON_FLOOR : CD_UPDATE_DONE;
}

#endif
