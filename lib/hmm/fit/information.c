/* The supplemented EM algorithm (Meng and Rubin 1991). By Fisher's identity an iteration M is, near
 * the maximum, M(x) = x + A * score(x), with a block of A for each emission and for the chain. So
 * the observed information is A^-1 (I - M'), and the covariance is (I - M')^-1 A. The targets' part
 * of it needs only their own block of A, and M' comes from differences of whole iterations, so any
 * plugin can stand beside them without giving its derivatives.
 *
 * The targets move along the columns of A's root R, where they are uncorrelated and have one scale
 * however ill-conditioned they are. With D = diag(R, units of the others), the covariance is
 * D (D - M' D)^-1 A. The same matrix turns M(x) - x into Newton's step to the maximum. */
#include "hmm/fit/information.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_permute_vector.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "hmm/model/freedoms.h"

#define MOST_PARAMETERS 8192
#define TARGET_STEP 1e-3 /* in errors with known states */
#define OTHER_STEP 1e-5  /* in the parameter's unit */
#define UNMOVED 1e-6     /* diagonal of I - M' for a parameter that no update changes */
#define LEAST_RATIO 0.9  /* unknown states can only add variance; less than this is no maximum */

static bool check_count(size_t count) {
    return count <= MOST_PARAMETERS ||
           cd_fail("standard errors for %zu parameters are out of reach; the limit is %d", count,
                   MOST_PARAMETERS);
}

cd_targets *cd_targets_new(size_t count) {
    if (!check_count(count)) return NULL;
    cd_targets *targets = g_new(cd_targets, 1);
    *targets = (cd_targets){count, g_new0(double *, count), g_new0(double, (count * count)),
                            g_new0(double, (count * count)), 0};
    return targets;
}

void cd_targets_free(cd_targets *targets) {
    if (!targets) return;
    g_free(targets->values);
    g_free(targets->root);
    g_free(targets->covariance);
    g_free(targets);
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
    const cd_freedom *freedoms; /* the targets, then the others; rows are in their units */
} probe;

static double root_at(const cd_targets *targets, size_t row, size_t column) {
    return targets->root[row * targets->count + column];
}

/* The targets' units are their errors with known states. With one state the others cannot matter.
 */
static GArray *list_freedoms(const cd_model *model, const cd_targets *targets,
                             bool (*counts)(const cd_plugin_parameter *parameter)) {
    GArray *list = g_array_new(false, false, sizeof(cd_freedom));
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < targets->count; i++) {
        double error = cblas_dnrm2((int)targets->count, targets->root + i * targets->count, 1);
        cd_freedom target = {targets->values[i], .unit = error > 0 ? error : 1};
        g_array_append_val(list, target);
        g_hash_table_add(taken, target.value);
    }
    g_autoptr(GArray) others = cd_freedoms_list(model, counts);
    for (guint i = 0; model->states > 1 && i < others->len; i++)
        if (!g_hash_table_contains(taken, g_array_index(others, cd_freedom, i).value))
            g_array_append_val(list, g_array_index(others, cd_freedom, i));
    return list;
}

/* Takes one step in a direction; false if there is none to take. */
static bool move(const probe *self, size_t direction) {
    const cd_targets *targets = self->targets;
    const cd_freedom *freedom = &self->freedoms[direction];
    if (direction < targets->count) {
        if (root_at(targets, direction, direction) == 0) return false;
        for (size_t i = 0; i < targets->count; i++)
            *targets->values[i] += TARGET_STEP * root_at(targets, i, direction);
    } else {
        *freedom->value += OTHER_STEP * freedom->unit;
        if (freedom->partner) *freedom->partner += freedom->sign * OTHER_STEP * freedom->unit;
    }
    cd_chain_tie(self->model);
    char message[CD_PLUGIN_MESSAGE];
    for (size_t e = 0; e < self->model->emission_count; e++)
        if (!cd_emission_refresh(self->model->emissions[e], message)) return false;
    return true;
}

/* M(x) - x at the model's present parameters. */
static bool find_change(const probe *self, double *change) {
    for (size_t i = 0; i < self->count; i++) change[i] = *self->freedoms[i].value;
    bool on_floor;
    if (!cd_problem_expect(self->problem, self->model, false, self->sums) ||
        !cd_problem_maximize(self->problem, self->sums, self->model, &on_floor))
        return false;
    for (size_t i = 0; i < self->count; i++)
        change[i] = (*self->freedoms[i].value - change[i]) / self->freedoms[i].unit;
    return true;
}

/* Fills `slopes` with D - M' D, and `at_fit` with M(x) - x. What cannot move, or is never updated,
 * is cut loose from the rest. */
static bool differentiate(const probe *self, gsl_matrix *slopes, double *at_fit) {
    if (!find_change(self, at_fit) || !cd_model_assign(self->model, self->fitted)) return false;
    g_autofree double *moved = g_new(double, self->count);
    g_autofree bool *held = g_new(bool, self->count);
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
    for (size_t j = 0; j < self->count; j++) {
        for (size_t i = 0; held[j] && i < self->count; i++) gsl_matrix_set(slopes, j, i, i == j);
        if (held[j]) at_fit[j] = 0;
    }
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

/* The columns of A, then M(x) - x. */
static gsl_matrix *make_sides(const probe *self, const gsl_matrix *root, const double *at_fit) {
    size_t count = self->targets->count;
    gsl_matrix *sides = gsl_matrix_calloc(self->count, count + 1);
    gsl_matrix_view known = gsl_matrix_submatrix(sides, 0, 0, count, count);
    gsl_blas_dgemm(CblasNoTrans, CblasTrans, 1, root, root, 0, &known.matrix);
    for (size_t i = 0; i < self->count; i++) {
        cblas_dscal((int)count, 1 / self->freedoms[i].unit, gsl_matrix_ptr(sides, i, 0), 1);
        gsl_matrix_set(sides, i, count, at_fit[i]);
    }
    return sides;
}

/* `solved` holds the covariance, then Newton's step. */
static void take_result(const probe *self, const gsl_matrix *solved, cd_targets *targets) {
    size_t count = targets->count;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            bool held = root_at(targets, i, i) == 0 || root_at(targets, j, j) == 0;
            targets->covariance[i * count + j] =
                held ? NAN : (gsl_matrix_get(solved, i, j) + gsl_matrix_get(solved, j, i)) / 2;
        }
        if (root_at(targets, i, i) == 0) continue;
        double variance = gsl_matrix_get(solved, i, i), unit = self->freedoms[i].unit;
        bool sound = isfinite(variance) && variance >= LEAST_RATIO * unit * unit;
        double drift = sound ? fabs(gsl_matrix_get(solved, i, count)) / sqrt(variance) : INFINITY;
        targets->drift = fmax(targets->drift, drift);
    }
}

bool cd_information_invert(cd_model *model, const cd_problem *problem,
                           bool (*counts)(const cd_plugin_parameter *parameter),
                           cd_targets *targets) {
    gsl_set_error_handler_off();
    g_autoptr(GArray) freedoms = list_freedoms(model, targets, counts);
    g_autoptr(cd_model) fitted = cd_model_copy(model);
    if (!fitted || !check_count(freedoms->len)) return false;
    g_autoptr(cd_expectation) sums = cd_expectation_new(model);
    probe self = {
        model, fitted, problem, sums, targets, freedoms->len, (cd_freedom *)freedoms->data};

    g_autofree double *at_fit = g_new(double, self.count);
    g_autofree double *cells = g_new0(double, (self.count * self.count));
    gsl_matrix_view slopes = gsl_matrix_view_array(cells, self.count, self.count);
    if (!differentiate(&self, &slopes.matrix, at_fit)) return false;
    cd_progress_end();

    size_t count = targets->count;
    gsl_matrix_view root = gsl_matrix_view_array(targets->root, count, count);
    g_autoptr(gsl_matrix) sides = make_sides(&self, &root.matrix, at_fit);
    solve(&slopes.matrix, sides);
    g_autoptr(gsl_matrix) solved = gsl_matrix_alloc(count, count + 1);
    gsl_matrix_view top = gsl_matrix_submatrix(sides, 0, 0, count, count + 1);
    gsl_blas_dgemm(CblasNoTrans, CblasNoTrans, 1, &root.matrix, &top.matrix, 0, solved);
    take_result(&self, solved, targets);
    return true;
}
