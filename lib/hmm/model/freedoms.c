#include "hmm/model/freedoms.h"

#include <math.h>

#define BOUNDARY 1e-7 /* a probability below this is 0 for all purposes */

static void add(GArray *list, cd_freedom freedom) {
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
                add(list, (cd_freedom){row + i, row + largest, -1, row[i]});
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
                add(list, (cd_freedom){matrix + i * side + j, i == j ? NULL : matrix + j * side + i,
                                       1, sqrt(matrix[i * side + i] * matrix[j * side + j])});
}

/* A real value has no scale of its own, so it takes that of its differences between states. */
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
    size_t stride = parameter->shared ? length : length / emission->setup.states;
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
        add(list, (cd_freedom){values + i, .unit = unit});
    }
}

GArray *cd_freedoms_list(const cd_model *model,
                         bool (*counts)(const cd_plugin_parameter *parameter)) {
    GArray *list = g_array_new(false, false, sizeof(cd_freedom));
    size_t states = model->states;
    add_simplices(list, model->initial, states, states);
    if (!model->mixture) add_simplices(list, model->transition, states * states, states);
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        for (size_t i = 0; i < emission->parameter_count; i++)
            if (counts(&emission->layout.parameters[i]))
                add_parameter(list, emission, &emission->layout.parameters[i]);
    }
    return list;
}
