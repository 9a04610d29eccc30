/* SQUAREM (Varadhan and Roland 2008). With r = x1 - x0 and v = x2 - 2 x1 + x0, the step to
 * x0 + 2 s r + s^2 v, s = |r| / |v|, lands on the limit of a sequence that converges at one steady
 * rate.
 *
 * It is taken on scales where any value is valid: logarithms of positive parameters, and roots of
 * probabilities. Parameters in the data's own units move with the rest but do not choose s, which
 * thus does not depend on those units. */
#include "hmm/fit/extrapolate.h"

#include <math.h>

#include "hmm/fit/problem.h"

/* One array of parameters, in the three iterates and in the result. */
typedef struct {
    double *values[4];
    size_t length, row; /* a row is a simplex */
    cd_plugin_domain domain;
    bool steers;
} part;

static double to_free(cd_plugin_domain domain, double value) {
    switch (domain) {
    case CD_DOMAIN_REAL: return value;
    case CD_DOMAIN_POSITIVE: return log(value);
    case CD_DOMAIN_PROBABILITY: return asin(sqrt(value));
    default: return sqrt(value);
    }
}

static double from_free(cd_plugin_domain domain, double value) {
    switch (domain) {
    case CD_DOMAIN_REAL: return value;
    case CD_DOMAIN_POSITIVE: return exp(value);
    case CD_DOMAIN_PROBABILITY: return sin(value) * sin(value);
    default: return value * value;
    }
}

static size_t last_axis(const cd_plugin_parameter *parameter, size_t states) {
    size_t length = parameter->shared ? 1 : states;
    for (size_t axis = 0; axis < 3 && parameter->shape[axis]; axis++)
        length = parameter->shape[axis];
    return length;
}

static GArray *list_parts(cd_model *const models[4]) {
    const cd_model *model = models[0];
    size_t states = model->states;
    GArray *parts = g_array_new(false, false, sizeof(part));
    part chain[] = {{{0}, states, states, CD_DOMAIN_SIMPLEX, false},
                    {{0}, states * states, states, CD_DOMAIN_SIMPLEX, true}};
    for (size_t m = 0; m < 4; m++) {
        chain[0].values[m] = models[m]->initial;
        chain[1].values[m] = models[m]->transition;
    }
    g_array_append_vals(parts, chain, 2);
    for (size_t e = 0; e < model->emission_count; e++) {
        for (size_t p = 0; p < model->emissions[e]->parameter_count; p++) {
            const cd_plugin_parameter *parameter = &model->emissions[e]->layout.parameters[p];
            part array = {{0},
                          cd_emission_length(model->emissions[e], parameter),
                          last_axis(parameter, states),
                          parameter->domain,
                          parameter->domain != CD_DOMAIN_REAL};
            for (size_t m = 0; m < 4; m++)
                array.values[m] = models[m]->emissions[e]->layout.parameters[p].values;
            g_array_append_val(parts, array);
        }
    }
    return parts;
}

typedef struct {
    double start, r, v;
} path;

static path path_of(const part *array, size_t i) {
    double x[3];
    for (size_t m = 0; m < 3; m++) x[m] = to_free(array->domain, array->values[m][i]);
    return (path){x[0], x[1] - x[0], (x[2] - x[1]) - (x[1] - x[0])};
}

static double natural_length(const GArray *parts) {
    double r = 0, v = 0;
    for (guint p = 0; p < parts->len; p++) {
        const part *array = &g_array_index(parts, part, p);
        for (size_t i = 0; array->steers && i < array->length; i++) {
            path way = path_of(array, i);
            r += way.r * way.r;
            v += way.v * way.v;
        }
    }
    return r > 0 ? sqrt(r / v) : 1;
}

static void leap(const part *array, double length) {
    double *out = array->values[3];
    for (size_t i = 0; i < array->length; i++) {
        path way = path_of(array, i);
        out[i] = way.r == 0 && way.v == 0
                     ? array->values[2][i]
                     : from_free(array->domain, way.start + length * (2 * way.r + length * way.v));
    }
    for (size_t i = 0; array->domain == CD_DOMAIN_SIMPLEX && i < array->length; i += array->row)
        cd_chain_normalize(out + i, array->row);
}

bool cd_extrapolate(cd_model *const iterates[3], double *length, cd_model *out) {
    g_autoptr(GArray) parts =
        list_parts((cd_model *[]){iterates[0], iterates[1], iterates[2], out});
    *length = fmin(*length, natural_length(parts));
    if (*length <= 1) return false;
    for (guint p = 0; p < parts->len; p++) leap(&g_array_index(parts, part, p), *length);
    char message[CD_PLUGIN_MESSAGE];
    for (size_t e = 0; e < out->emission_count; e++)
        if (!cd_emission_refresh(out->emissions[e], message)) return false;
    return true;
}
