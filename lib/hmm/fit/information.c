/* The supplemented EM algorithm (Meng and Rubin 1991). By Fisher's identity an iteration M is, near
 * the maximum, M(x) = x + A * score(x), with a block of A for each emission and for the chain. So
 * the observed information is A^-1 (I - M'), and the covariance is (I - M')^-1 A. The targets' part
 * of it needs only their own block of A, and M' comes from differences of whole iterations, so any
 * plugin can stand beside them without giving its derivatives.
 *
 * The targets move along the columns of A's root R, where they are uncorrelated and have one scale
 * however ill-conditioned they are. With D = diag(R, units of the others), the covariance is
 * D (D - M' D)^-1 A. The same matrix turns M(x) - x into Newton's step to the maximum.
 *
 * It does so for the iteration without a stretch too (omission.h), whose M(x) - x is A times that
 * stretch's score, with the sign turned. The steps are the jackknife's shifts with no refit, and
 * the sum of their squares is the sandwich estimate of the covariance. They need no A, and so hold
 * for any family whose update is smooth. */
#include "hmm/fit/information.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_permute_vector.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/fit/omission.h"

#define MOST_PARAMETERS 8192
#define TARGET_STEP 1e-3 /* in errors with known states */
#define OTHER_STEP 1e-5  /* in the parameter's unit */
#define UNMOVED 1e-6     /* diagonal of I - M' for a parameter that no update changes */
#define LEAST_RATIO 0.9  /* unknown states can only add variance; less than this is no maximum */
#define BOUNDARY 1e-7    /* a probability below this is 0 for all purposes */

static bool check_count(size_t count) {
    return count <= MOST_PARAMETERS ||
           cd_fail("standard errors for %zu parameters are out of reach; the limit is %d", count,
                   MOST_PARAMETERS);
}

cd_targets *cd_targets_new(size_t count, const cd_stretches *stretches) {
    if (!check_count(count)) return NULL;
    cd_targets *targets = g_new(cd_targets, 1);
    *targets = (cd_targets){.count = count,
                            .values = g_new0(double *, count),
                            .root = g_new0(double, (count * count)),
                            .canonical = g_new0(bool, count),
                            .stretches = stretches,
                            .covariance = g_new0(double, (count * count)),
                            .shifts = g_new0(double, (count * stretches->count))};
    return targets;
}

void cd_targets_free(cd_targets *targets) {
    if (!targets) return;
    g_free(targets->values);
    g_free(targets->root);
    g_free(targets->canonical);
    g_free(targets->covariance);
    g_free(targets->shifts);
    g_free(targets);
}

/* A direction in which the parameters can move, both ways, and stay valid. */
typedef struct {
    double *value;   /* into the model */
    double *partner; /* moves with it, to keep a sum or a symmetry; or NULL */
    double sign;     /* of the partner's move */
    double unit;     /* a move that is large for this parameter */
} free_direction;

static void add_freedom(GArray *list, free_direction freedom) {
    if (freedom.unit > 0) g_array_append_val(list, freedom);
}

/* In each row the largest probability pays for the moves of the others. */
static void add_simplices(GArray *list, double *values, size_t length, size_t width) {
    for (double *row = values; row < values + length; row += width) {
        size_t largest = 0;
        for (size_t i = 0; i < width; i++)
            if (row[i] > row[largest]) largest = i;
        for (size_t i = 0; i < width; i++)
            if (i != largest && row[i] > BOUNDARY)
                add_freedom(list, (free_direction){row + i, row + largest, -1, row[i]});
    }
}

static bool are_covariances(const double *values, size_t length, size_t side) {
    for (const double *matrix = values; matrix < values + length; matrix += side * side)
        for (size_t i = 0; i < side; i++)
            for (size_t j = 0; j <= i; j++)
                if (matrix[i * side + j] != matrix[j * side + i] || matrix[i * side + i] <= 0)
                    return false;
    return true;
}

static void add_covariances(GArray *list, double *values, size_t length, size_t side) {
    for (double *matrix = values; matrix < values + length; matrix += side * side)
        for (size_t i = 0; i < side; i++)
            for (size_t j = 0; j <= i; j++)
                add_freedom(list, (free_direction){
                                      matrix + i * side + j, i == j ? NULL : matrix + j * side + i,
                                      1, sqrt(matrix[i * side + i] * matrix[j * side + j])});
}

/* A real value has no scale of its own, so it takes that of its differences between states, or
 * from its fellows if the states share it. */
static double spread_of(const double *values, size_t length, size_t stride, size_t at) {
    double spread = 1e-3 * fabs(values[at]);
    for (size_t i = at % stride; i < length; i += stride)
        spread = fmax(spread, fabs(values[i] - values[at]));
    return spread;
}

static void add_parameter(GArray *list, const cd_emission *emission,
                          const cd_plugin_parameter *parameter) {
    double *values = parameter->values;
    size_t length = cd_emission_length(emission, parameter), shape[CD_ARRAY_AXES];
    size_t axes = cd_emission_shape(emission, parameter, shape), last = axes ? shape[axes - 1] : 1;
    size_t stride = parameter->shared ? 1 : length / emission->setup.states;
    if (parameter->domain == CD_DOMAIN_SIMPLEX) {
        add_simplices(list, values, length, last);
        return;
    }
    if (parameter->shape[1] && shape[axes - 2] == last && are_covariances(values, length, last)) {
        add_covariances(list, values, length, last);
        return;
    }
    for (size_t i = 0; i < length; i++) {
        double unit = values[i];
        if (parameter->domain == CD_DOMAIN_REAL) unit = spread_of(values, length, stride, i);
        if (parameter->domain == CD_DOMAIN_PROBABILITY) unit = fmin(unit, 1 - unit) - BOUNDARY;
        add_freedom(list, (free_direction){values + i, .unit = unit});
    }
}

/* Of the chain and the emissions. Values on the boundary of their domain are left out. */
static GArray *list_all_freedoms(const cd_model *model, GHashTable *descriptive) {
    GArray *list = g_array_new(false, false, sizeof(free_direction));
    size_t states = model->states;
    add_simplices(list, model->initial, states, states);
    if (!model->mixture) add_simplices(list, model->transition, states * states, states);
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        for (size_t i = 0; i < emission->parameter_count; i++)
            if (!g_hash_table_contains(descriptive, &emission->layout.parameters[i]))
                add_parameter(list, emission, &emission->layout.parameters[i]);
    }
    return list;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_matrix, gsl_matrix_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_permutation, gsl_permutation_free)

typedef struct {
    cd_model *model;
    const cd_model *fitted; /* a copy that stays as it is */
    const cd_problem *problem;
    cd_expectation *sums;
    const cd_targets *targets;
    size_t count;
    const free_direction *freedoms; /* the targets, then the others; rows are in their units */
} differencing;

static double root_at(const cd_targets *targets, size_t row, size_t column) {
    return targets->root[row * targets->count + column];
}

/* The targets' units are their errors with known states. With one state the others cannot
 * matter to canonical targets. */
static GArray *list_freedoms(const cd_model *model, const cd_targets *targets,
                             GHashTable *descriptive) {
    GArray *list = g_array_new(false, false, sizeof(free_direction));
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    bool others_matter = model->states > 1;
    for (size_t i = 0; i < targets->count; i++) {
        others_matter |= !targets->canonical[i];
        double error = cblas_dnrm2((int)targets->count, targets->root + i * targets->count, 1);
        free_direction target = {targets->values[i], .unit = error > 0 ? error : 1};
        g_array_append_val(list, target);
        g_hash_table_add(taken, target.value);
    }
    g_autoptr(GArray) others = list_all_freedoms(model, descriptive);
    for (guint i = 0; others_matter && i < others->len; i++)
        if (!g_hash_table_contains(taken, g_array_index(others, free_direction, i).value))
            g_array_append_val(list, g_array_index(others, free_direction, i));
    return list;
}

/* Takes one step in a direction; false if there is none to take. */
static bool move(const differencing *self, size_t direction) {
    const cd_targets *targets = self->targets;
    const free_direction *freedom = &self->freedoms[direction];
    if (direction < targets->count) {
        if (root_at(targets, direction, direction) == 0) return false;
        for (size_t i = 0; i < targets->count; i++)
            *targets->values[i] += TARGET_STEP * root_at(targets, i, direction);
    } else {
        *freedom->value += OTHER_STEP * freedom->unit;
        if (freedom->partner) *freedom->partner += freedom->sign * OTHER_STEP * freedom->unit;
    }
    cd_chain_tie(self->model);
    for (size_t e = 0; e < self->model->emission_count; e++)
        if (!cd_emission_refresh(self->model->emissions[e])) return false;
    return true;
}

/* M(x) - x at the model's present parameters. */
static bool find_change(const differencing *self, double *change) {
    for (size_t i = 0; i < self->count; i++) change[i] = *self->freedoms[i].value;
    bool on_floor;
    if (!cd_problem_expect(self->problem, self->model, false, self->sums) ||
        !cd_problem_maximize(self->problem, self->sums, self->model, &on_floor))
        return false;
    for (size_t i = 0; i < self->count; i++)
        change[i] = (*self->freedoms[i].value - change[i]) / self->freedoms[i].unit;
    return true;
}

/* Fills `slopes` with D - M' D, from `at_fit`, which is M(x) - x. What cannot move, or is never
 * updated, is marked as held, and cut loose from the rest. */
static bool differentiate(const differencing *self, const double *at_fit, gsl_matrix *slopes,
                          bool *held) {
    g_autofree double *moved = g_new(double, self->count);
    for (size_t j = 0; j < self->count; j++) {
        cd_progress("standard errors: parameter %zu of %zu", j + 1, self->count);
        bool is_target = j < self->targets->count;
        held[j] = !move(self, j);
        if (!held[j] && !find_change(self, moved)) return false;
        for (size_t i = 0; !held[j] && i < self->count; i++)
            gsl_matrix_set(slopes, i, j,
                           (at_fit[i] - moved[i]) / (is_target ? TARGET_STEP : OTHER_STEP));
        held[j] |= !is_target && fabs(gsl_matrix_get(slopes, j, j)) < UNMOVED;
        if (!cd_model_assign(self->model, self->fitted)) return false;
    }
    for (size_t j = 0; j < self->count; j++)
        for (size_t i = 0; held[j] && i < self->count; i++) gsl_matrix_set(slopes, j, i, i == j);
    return true;
}

/* Replaces `sides` by slopes^-1 sides. A singular matrix leaves infinities or NaN. */
static void solve(gsl_matrix *slopes, gsl_matrix *sides) {
    g_autoptr(gsl_permutation) order = gsl_permutation_alloc(slopes->size1);
    int sign;
    gsl_linalg_LU_decomp(slopes, order, &sign);
    for (size_t j = 0; j < sides->size2; j++) {
        gsl_vector_view column = gsl_matrix_column(sides, j);
        gsl_permute_vector(order, &column.vector);
    }
    gsl_blas_dtrsm(CblasLeft, CblasLower, CblasNoTrans, CblasUnit, 1, slopes, sides);
    gsl_blas_dtrsm(CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, 1, slopes, sides);
}

/* The sides of the equations are the columns of A, then M(x) - x, and then what leaving out each
 * stretch adds to that. */
static size_t stretch_column(const cd_targets *targets, size_t stretch) {
    return targets->count + 1 + stretch;
}

static void put_known(const differencing *self, const gsl_matrix *root, const double *at_fit,
                      gsl_matrix *sides) {
    size_t count = self->targets->count;
    gsl_matrix_view known = gsl_matrix_submatrix(sides, 0, 0, count, count);
    gsl_blas_dgemm(CblasNoTrans, CblasTrans, 1, root, root, 0, &known.matrix);
    for (size_t i = 0; i < self->count; i++) {
        cblas_dscal((int)count, 1 / self->freedoms[i].unit, gsl_matrix_ptr(sides, i, 0), 1);
        gsl_matrix_set(sides, i, count, at_fit[i]);
    }
}

static bool put_omissions(const differencing *self, const double *at_fit, gsl_matrix *sides) {
    const cd_stretches *stretches = self->targets->stretches;
    if (stretches->count < 2) return true;
    g_autoptr(cd_omission) omission = cd_omission_new(self->problem, self->fitted, stretches);
    if (!omission) return false;
    g_autofree double *fitted = g_new(double, self->count);
    for (size_t i = 0; i < self->count; i++) fitted[i] = *self->freedoms[i].value;
    for (size_t stretch = 0; stretch < stretches->count; stretch++) {
        if (!cd_omission_iterate(omission, stretch, self->model)) return false;
        for (size_t i = 0; i < self->count; i++) {
            double change = (*self->freedoms[i].value - fitted[i]) / self->freedoms[i].unit;
            gsl_matrix_set(sides, i, stretch_column(self->targets, stretch), change - at_fit[i]);
        }
    }
    return cd_model_assign(self->model, self->fitted);
}

/* How many standard errors Newton's step would move a target. */
static double drift_of(const differencing *self, const gsl_matrix *solved, size_t target) {
    const cd_targets *targets = self->targets;
    double unit = self->freedoms[target].unit, error = sqrt(gsl_matrix_get(solved, target, target));
    size_t stretches = targets->stretches->count;
    if (!targets->canonical[target])
        error = fmax(cblas_dnrm2((int)stretches, targets->shifts + target * stretches, 1), unit);
    double drift = fabs(gsl_matrix_get(solved, target, targets->count)) / error;
    return isfinite(error) && isfinite(drift) && error >= sqrt(LEAST_RATIO) * unit ? drift
                                                                                   : INFINITY;
}

/* `solved` holds the covariance, Newton's step, and the shifts. */
static void take_result(const differencing *self, const gsl_matrix *solved, cd_targets *targets) {
    size_t count = targets->count, stretches = targets->stretches->count;
    for (size_t i = 0; i < count; i++) {
        bool held = root_at(targets, i, i) == 0;
        for (size_t j = 0; j < count; j++) {
            bool known = !held && root_at(targets, j, j) != 0 && targets->canonical[i] &&
                         targets->canonical[j];
            targets->covariance[i * count + j] =
                known ? (gsl_matrix_get(solved, i, j) + gsl_matrix_get(solved, j, i)) / 2 : NAN;
        }
        for (size_t stretch = 0; stretch < stretches; stretch++)
            targets->shifts[i * stretches + stretch] =
                held ? NAN : gsl_matrix_get(solved, i, stretch_column(targets, stretch));
        if (!held) targets->drift = fmax(targets->drift, drift_of(self, solved, i));
    }
}

bool cd_information_invert(cd_model *model, const cd_data *data, GHashTable *descriptive,
                           cd_targets *targets) {
    gsl_set_error_handler_off();
    g_autoptr(GArray) freedoms = list_freedoms(model, targets, descriptive);
    g_autoptr(cd_model) fitted = cd_model_copy(model);
    g_auto(cd_problem) problem = {0};
    if (!fitted || !cd_problem_add(&problem, data, 1) || !check_count(freedoms->len)) return false;
    g_autoptr(cd_expectation) sums = cd_expectation_new(model);
    differencing self = {
        model, fitted, &problem, sums, targets, freedoms->len, (free_direction *)freedoms->data};

    g_autofree double *at_fit = g_new(double, self.count);
    g_autofree bool *held = g_new(bool, self.count);
    g_autofree double *cells = g_new0(double, (self.count * self.count));
    gsl_matrix_view slopes = gsl_matrix_view_array(cells, self.count, self.count);
    if (!find_change(&self, at_fit) || !cd_model_assign(model, fitted) ||
        !differentiate(&self, at_fit, &slopes.matrix, held))
        return false;
    cd_progress_end();

    size_t count = targets->count, columns = stretch_column(targets, targets->stretches->count);
    gsl_matrix_view root = gsl_matrix_view_array(targets->root, count, count);
    g_autoptr(gsl_matrix) sides = gsl_matrix_calloc(self.count, columns);
    put_known(&self, &root.matrix, at_fit, sides);
    if (!put_omissions(&self, at_fit, sides)) return false;
    for (size_t i = 0; i < self.count; i++)
        if (held[i]) memset(gsl_matrix_ptr(sides, i, 0), 0, columns * sizeof(double));
    solve(&slopes.matrix, sides);
    g_autoptr(gsl_matrix) solved = gsl_matrix_alloc(count, columns);
    gsl_matrix_view top = gsl_matrix_submatrix(sides, 0, 0, count, columns);
    gsl_blas_dgemm(CblasNoTrans, CblasNoTrans, 1, &root.matrix, &top.matrix, 0, solved);
    take_result(&self, solved, targets);
    return true;
}
