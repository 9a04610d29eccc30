#include "stats/cubic.h"

#define PRODUCTS_PREDICTORS 10 /* give 285 terms */
#define POWERS_PREDICTORS 200
#define RECORDS_PER_PRODUCT 20
/* Of terms at once; more training rows are thinned evenly. */
#define MOST_VALUES ((size_t)1 << 25)

typedef struct {
    const cd_formula *formula;
    bool products;
    size_t terms;
    double *centre; /* [predictor]; powers about it are far less collinear */
} cubic_form;

/* Writes the terms of one record, `stride` apart. x[0] is 1, and the predictors follow. */
static void put_terms(const cubic_form *form, const double *x, double *out, size_t stride) {
    for (size_t i = 1; i <= form->formula->predictor_count; i++)
        for (size_t j = 0; j <= i; j += form->products ? 1 : i)
            for (size_t k = 0; k <= j; k += form->products ? 1 : i, out += stride)
                *out = x[i] * x[j] * x[k];
}

/* Every `step`th of some rows, as a formula of its own. */
typedef struct {
    cd_formula formula;
    cd_rows rows;
    double *values; /* [response, then term][row] */
} expanded_rows;

static void clear_expanded(expanded_rows *part) {
    g_free((void *)part->formula.predictors);
    g_free((void *)part->rows.index);
    g_free(part->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(expanded_rows, clear_expanded)

/* Leaves the responses at 0. */
static expanded_rows expand(const cubic_form *form, cd_rows rows, size_t step) {
    size_t count = (rows.count + step - 1) / step, predictors = form->formula->predictor_count;
    double *values = g_new0(double, ((1 + form->terms) * count));
    const double **columns = g_new(const double *, form->terms);
    for (size_t term = 0; term < form->terms; term++) columns[term] = values + (1 + term) * count;
    uint32_t *index = g_new(uint32_t, count);
    double x[1 + POWERS_PREDICTORS] = {1};
    for (size_t i = 0; i < count; i++) {
        index[i] = (uint32_t)i;
        for (size_t j = 0; j < predictors; j++)
            x[1 + j] = form->formula->predictors[j][rows.index[i * step]] - form->centre[j];
        put_terms(form, x, values + count + i, count);
    }
    return (expanded_rows){
        {values, form->terms, columns, form->formula->link}, {count, index, NULL}, values};
}

static cd_least_squares *fit_cubic(const cubic_form *form, cd_rows training) {
    size_t step = 1 + training.count * form->terms / MOST_VALUES;
    g_auto(expanded_rows) part = expand(form, training, step);
    for (size_t i = 0; i < part.rows.count; i++)
        part.values[i] = form->formula->response[training.index[i * step]];
    return cd_least_squares_fit(&part.formula, part.rows);
}

double *cd_cubic_predict(const cd_formula *formula, cd_rows training, cd_rows wanted) {
    size_t p = formula->predictor_count, all = (p + 1) * (p + 2) * (p + 3) / 6 - 1;
    bool products = p <= PRODUCTS_PREDICTORS && all * RECORDS_PER_PRODUCT <= training.count;
    g_autofree double *centre = g_new0(double, p);
    cubic_form form = {formula, products, products ? all : 3 * p, centre};
    double *expected = g_new(double, wanted.count);
    for (size_t i = 0; i < wanted.count; i++) expected[i] = NAN;
    if (form.terms == 0 || p > POWERS_PREDICTORS || training.count <= form.terms) return expected;

    for (size_t j = 0; j < p; j++)
        for (size_t i = 0; i < training.count; i++)
            centre[j] += formula->predictors[j][training.index[i]] / (double)training.count;
    g_autoptr(cd_least_squares) fit = fit_cubic(&form, training);
    for (size_t first = 0, most = MOST_VALUES / form.terms; first < wanted.count; first += most) {
        cd_rows rows = {MIN(most, wanted.count - first), wanted.index + first, NULL};
        g_auto(expanded_rows) part = expand(&form, rows, 1);
        g_autofree double *values =
            cd_least_squares_predict(&part.formula, part.rows, fit->coefficients);
        memcpy(expected + first, values, rows.count * sizeof *values);
    }
    return expected;
}
