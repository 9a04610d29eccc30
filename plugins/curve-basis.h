/* The terms from which a regression makes its curves, and the logarithm of its variance.
 *
 * A term is a product of up to three factors. Most factors are predictors, standardised and then
 * held inside the range of the training data and within a few standard deviations. So a cubic in
 * them levels off where the data end, and one wild record has little leverage. What a predictor
 * loses by this, its excess, is a term too, and gives the far tail a slope of its own.
 *
 * A cubic cannot follow a mark whose effect is a switch, as that of H3K4me3 is, and states would be
 * spent on what it misses. So each predictor also has five smooth steps, which are cubic in pieces.
 *
 * A full cubic in many predictors would have too many terms. The cubic is then in the leading
 * principal components, which for the windows of a few marks are those marks' levels and shapes. */
#ifndef CHROMDOM_CURVE_BASIS_H
#define CHROMDOM_CURVE_BASIS_H

#include "chromdom/linear.h"

#define BASIS_REACH 4.0 /* standard deviations */
#define FULL_CUBIC 5    /* predictors, up to which it is in the predictors themselves */
#define OWN_PRODUCTS 10 /* up to which each pair of them has a term, and each its steps */
#define OWN_POWERS 24   /* up to which each has its square, cube and excess */
#define BASIS_PREDICTORS 200
#define BASIS_TERMS 160     /* is more than any number of predictors gives */
#define RECORDS_PER_TERM 20 /* with fewer, the later kinds of terms stay at 0 */
#define STEPS ((size_t)5)
#define STEP_SPACING 0.7 /* standard deviations; a step rises over twice as many */
#define POWER_ITERATIONS 200

/* The rows of the basis, each of which has a number for every predictor. */
enum { BASIS_CENTRE, BASIS_SCALE, BASIS_LOW, BASIS_HIGH, BASIS_LOADINGS };

typedef struct {
    size_t count, fitted; /* the first `fitted` are those that the training records can bear */
    uint16_t factors[BASIS_TERMS][3];
} term_list;

/* Factor 0 is the constant 1. The bounded predictors, the components, the excesses and the steps
 * follow. */
typedef struct {
    size_t predictors, components, excesses, steps, factors;
    double *rows;             /* [BASIS_LOADINGS + components][predictor] */
    term_list curved, spread; /* the first term of the spread is the constant */
} curve_basis;

static inline double *basis_row(const curve_basis *basis, size_t row) {
    return basis->rows + row * basis->predictors;
}

static void add_term(term_list *list, size_t a, size_t b, size_t c) {
    memcpy(list->factors[list->count++], (uint16_t[]){(uint16_t)a, (uint16_t)b, (uint16_t)c},
           sizeof *list->factors);
}

/* Each of `count` factors from `first` on, to the power 1, 2 or 3. */
static void add_powers(term_list *list, size_t first, size_t count, int power) {
    for (size_t i = first; i < first + count; i++)
        add_term(list, i, power > 1 ? i : 0, power > 2 ? i : 0);
}

/* The products of two or of three of them, but for the powers. */
static void add_products(term_list *list, size_t first, size_t count, int degree) {
    for (size_t i = first; i < first + count; i++)
        for (size_t j = first; j <= i; j++) {
            if (degree == 2 && j < i) add_term(list, i, j, 0);
            for (size_t k = first; degree == 3 && k <= j && k < i; k++) add_term(list, i, j, k);
        }
}

/* Ends a kind of terms, which is fitted whole or not at all. */
static void end_kind(term_list *list, double records) {
    if ((double)list->count * RECORDS_PER_TERM <= records) list->fitted = list->count;
}

static void list_curved_terms(curve_basis *basis, double records) {
    size_t p = basis->predictors, own = basis->excesses, components = basis->components;
    size_t first = components ? 1 + p : 1, count = components ? components : p;
    term_list *list = &basis->curved;
    for (int degree = 2; degree <= 3; degree++) {
        add_powers(list, 1, own, degree);
        add_powers(list, 1 + p, components, degree);
        end_kind(list, records);
    }
    add_powers(list, 1 + p + components, own, 1);
    end_kind(list, records);
    add_products(list, 1, p <= OWN_PRODUCTS ? p : 0, 2);
    add_products(list, 1 + p, p <= OWN_PRODUCTS ? 0 : components, 2);
    end_kind(list, records);
    add_powers(list, basis->factors - basis->steps, basis->steps, 1);
    end_kind(list, records);
    add_products(list, first, count, 3);
    end_kind(list, records);
}

static void list_spread_terms(curve_basis *basis, double records) {
    size_t p = basis->predictors, components = basis->components;
    term_list *list = &basis->spread;
    if (p <= OWN_POWERS)
        add_powers(list, 1, p, 1);
    else
        add_powers(list, 1 + p, components, 1);
    end_kind(list, records);
    add_powers(list, components ? 1 + p : 1, components ? components : p, 2);
    end_kind(list, records);
}

/* All but the rows. A stored model that is only applied counts as having records enough. */
static void plan_basis(curve_basis *basis, const cd_plugin_setup *setup, bool curves, bool spread) {
    size_t p = setup->predictors, components = p <= FULL_CUBIC ? 0 : p <= OWN_POWERS ? 4 : 6;
    size_t excesses = curves && p <= OWN_POWERS ? p : 0;
    size_t steps = curves ? STEPS * (p <= OWN_PRODUCTS ? p : components) : 0;
    *basis = (curve_basis){p, components, excesses, steps,
                           .factors = 1 + p + components + excesses + steps};
    double records = INFINITY;
    for (size_t c = 0; c < setup->responses + p; c++)
        if (setup->columns[c].observed > 0) records = fmin(records, setup->columns[c].observed);
    add_term(&basis->spread, 0, 0, 0);
    basis->spread.fitted = 1;
    if (curves) list_curved_terms(basis, records);
    if (spread) list_spread_terms(basis, records / (double)setup->states);
}

static void set_bounds(curve_basis *basis, const cd_linear *model) {
    for (size_t j = 0, c = model->responses; j < basis->predictors; j++, c++) {
        const cd_plugin_column *column = &model->setup->columns[c];
        double centre = model->centre[c], reach = BASIS_REACH * model->scale[c];
        bool seen = column->observed > 0;
        basis_row(basis, BASIS_CENTRE)[j] = centre;
        basis_row(basis, BASIS_SCALE)[j] = model->scale[c];
        basis_row(basis, BASIS_LOW)[j] = fmax(centre - reach, seen ? column->minimum : -INFINITY);
        basis_row(basis, BASIS_HIGH)[j] = fmin(centre + reach, seen ? column->maximum : INFINITY);
    }
}

static bool check_basis(const curve_basis *basis, char *message) {
    for (size_t j = 0; j < basis->predictors; j++)
        if (!(basis_row(basis, BASIS_SCALE)[j] > 0) ||
            basis_row(basis, BASIS_LOW)[j] > basis_row(basis, BASIS_HIGH)[j])
            return cd_family_refuse(message,
                                    "\"basis\" gives predictor %zu a scale that is not positive, "
                                    "or a lower bound above its upper one",
                                    j + 1);
    return true;
}

/* Finds the components by the power method, unless that has been done, and gives each a variance of
 * 1. They depend on no response and no state, so all fits of one data set have the same. */
static void find_components(curve_basis *basis, cd_linear *model, const double *totals) {
    int p = (int)basis->predictors, terms = p + 1;
    if (!basis->components || cblas_dnrm2(p, basis_row(basis, BASIS_LOADINGS), 1) > 0) return;
    double *covariance = model->factor, *image = model->step;
    for (int i = 0; i < p; i++)
        for (int j = 0; j <= i; j++) {
            const double *row = totals + (ptrdiff_t)(i + 1) * terms;
            double mean = totals[(ptrdiff_t)(j + 1) * terms] / totals[0];
            covariance[i * p + j] = (row[j + 1] - row[0] * mean) / totals[0];
        }
    for (size_t component = 0; component < basis->components; component++) {
        double *loadings = basis_row(basis, BASIS_LOADINGS + component), variance = 0;
        for (int j = 0; j < p; j++) loadings[j] = cos((j + 1.0) * (double)(component + 1));
        for (int iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
            cblas_dsymv(CblasRowMajor, CblasLower, p, 1, covariance, p, loadings, 1, 0, image, 1);
            variance = fmax(cblas_dnrm2(p, image, 1), CD_NORMAL_TOLERANCE);
            for (int j = 0; j < p; j++) loadings[j] = image[j] / variance;
        }
        cblas_dsyr(CblasRowMajor, CblasLower, p, -variance, loadings, 1, covariance, p);
        cblas_dscal(p, 1 / sqrt(variance), loadings, 1);
    }
}

/* Each is 0 where its variable is 0, which suits the records that drop out. */
static void fill_steps(size_t steps, const double *variables, size_t count, double *out,
                       size_t stride) {
    for (size_t step = 0; step < steps; step++) {
        const double *variable = variables + step / STEPS * stride;
        double middle = (double)(step % STEPS) - (STEPS - 1) / 2.0;
        double at_zero = cd_family_clamp(-middle, -1, 1);
        for (size_t at = 0; at < count; at += CD_LANES) {
            cd_vector u = cd_vector_load(variable + at) * (1 / STEP_SPACING) - middle;
            u = cd_vector_min(cd_vector_max(u, cd_vector_of(-1)), cd_vector_of(1));
            cd_vector_store(out + step * stride + at, u * (1.5 - 0.5 * u * u) - at_zero);
        }
    }
}

/* Writes the factors of `count` records from `first` on, as rows `stride` apart. Row 0 must hold 1,
 * or 0 for a record that drops out, whose factors are then all 0. */
static void fill_factors(const curve_basis *basis, const double *const *predictors, size_t first,
                         size_t count, double *factors, size_t stride) {
    size_t p = basis->predictors, components = basis->components;
    double *scores = factors + (1 + p) * stride, *excesses = scores + components * stride;
    for (size_t j = 0; j < p; j++) {
        double centre = basis_row(basis, BASIS_CENTRE)[j];
        double shrink = 1 / basis_row(basis, BASIS_SCALE)[j];
        cd_vector low = cd_vector_of(basis_row(basis, BASIS_LOW)[j]);
        cd_vector high = cd_vector_of(basis_row(basis, BASIS_HIGH)[j]);
        for (size_t at = 0; at < count; at += CD_LANES) {
            cd_mask used = cd_vector_load(factors + at) != 0;
            cd_vector x = cd_vector_load(predictors[j] + first + at);
            cd_vector held = cd_vector_min(cd_vector_max(x, low), high);
            cd_vector_store(factors + (1 + j) * stride + at,
                            cd_vector_keep(used, (held - centre) * shrink));
            if (basis->excesses)
                cd_vector_store(excesses + j * stride + at,
                                cd_vector_keep(used, (x - held) * shrink));
        }
    }
    memset(scores, 0, components * stride * sizeof(double));
    cd_matrix_combine((cd_matrix){basis_row(basis, BASIS_LOADINGS), components, p},
                      (cd_matrix){factors + stride, p, stride}, count, scores, stride);
    cd_vector reach = cd_vector_of(BASIS_REACH);
    for (double *row = scores; row < excesses; row += stride)
        for (size_t at = 0; at < count; at += CD_LANES)
            cd_vector_store(row + at,
                            cd_vector_min(cd_vector_max(cd_vector_load(row + at), -reach), reach));
    fill_steps(basis->steps, p <= OWN_PRODUCTS ? factors + stride : scores, count,
               excesses + basis->excesses * stride, stride);
}

static cd_matrix fill_terms(const term_list *list, const double *factors, size_t count, double *out,
                            size_t stride) {
    for (size_t term = 0; term < list->count; term++) {
        const uint16_t *of = list->factors[term];
        const double *a = factors + of[0] * stride, *b = factors + of[1] * stride;
        const double *c = factors + of[2] * stride;
        for (size_t at = 0; at < count; at += CD_LANES)
            cd_vector_store(out + term * stride + at, cd_vector_load(a + at) *
                                                          cd_vector_load(b + at) *
                                                          cd_vector_load(c + at));
    }
    return (cd_matrix){out, list->count, stride};
}

#endif
