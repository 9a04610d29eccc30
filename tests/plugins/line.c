/* A stranger's regression of one response, which shares no code and no names with the built-in
 * ones. Its errors are Student's t with 4 degrees of freedom, or with -DCOUNTS Poisson under a log
 * link.
 *
 * It is built against ABI 1's first header and so declares no traits, unless -DDECLARED is given.
 * Then the environment variable CLAIM may name a false one. Two options spoil it in other ways:
 * step=0.5 makes half of each update, and bend=0.001 adds that times t^2 to the linear predictor t.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef DECLARED
#include "../../lib/chromdom/plugin.h"
#else
#include "../abi1/plugin.h"
#endif

#ifdef COUNTS
#define IS_COUNT true
#else
#define IS_COUNT false
#endif

enum { MOST = 8, TERMS = MOST + 1 };

typedef struct {
    size_t states, count;
    double step, bend;
    double width[MOST], slopes[MOST * MOST], level[MOST];
} line;

/* The normal equations of one step, with the gradient in the last column. */
typedef struct {
    double weight, squares, equations[TERMS][TERMS + 1];
} line_sums;

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    if (setup->responses != 1 || !setup->predictors || setup->predictors > MOST ||
        setup->states > MOST) {
        snprintf(message, CD_PLUGIN_MESSAGE, "takes one response, and a few predictors and states");
        return NULL;
    }
    line *self = calloc(1, sizeof *self);
    *self = (line){setup->states, setup->predictors,
                   .step = strtod(cd_plugin_option(setup, "step", "1"), NULL),
                   .bend = strtod(cd_plugin_option(setup, "bend", "0"), NULL)};
    for (size_t state = 0; state < self->states; state++) {
        self->level[state] = IS_COUNT ? log(setup->columns[0].mean + 1) : setup->columns[0].mean;
        self->width[state] = sqrt(setup->columns[0].variance);
    }
    layout->parameters[0] = (cd_plugin_parameter){"slopes", self->slopes, .shape = {self->count}};
    layout->parameters[1] = (cd_plugin_parameter){"level", .values = self->level};
    if (!IS_COUNT)
        layout->parameters[2] =
            (cd_plugin_parameter){"width", self->width, .domain = CD_DOMAIN_POSITIVE};
    layout->free_parameters = self->states * (self->count + 1 + !IS_COUNT);
    layout->statistics = self->states * sizeof(line_sums) / sizeof(double);
    layout->iterative = true;
    return self;
}

/* `values` holds the response, then the predictors. */
static double mean_at(const line *self, size_t state, const double *values) {
    double t = self->level[state];
    for (size_t j = 0; j < self->count; j++)
        t += self->slopes[state * self->count + j] * values[1 + j];
    t += self->bend * t * t;
    return IS_COUNT ? exp(t) : t;
}

/* False when a value is missing. */
static bool gather(const line *self, const cd_plugin_records *records, size_t i, double *values) {
    double sum = 0;
    for (size_t c = 0; c <= self->count; c++) sum += values[c] = records->column[c][i];
    return !isnan(sum);
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const line *self = instance;
    double values[TERMS] = {0};
    for (size_t i = 0; i < records->count; i++) {
        if (!gather(self, records, i, values)) continue;
        for (size_t state = 0; state < self->states; state++) {
            double y = values[0], mean = mean_at(self, state, values);
            double z = (y - mean) / self->width[state];
            int sign;
            out[state * CD_PLUGIN_STRIDE + i] +=
                IS_COUNT ? y * log(mean) - mean - lgamma_r(y + 1, &sign)
                         : log(0.375 / self->width[state]) - 2.5 * log1p(z * z / 4);
        }
    }
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const line *self = instance;
    double x[TERMS] = {0};
    for (size_t i = 0; i < records->count; i++) {
        for (size_t state = 0; state < self->states && gather(self, records, i, x); state++) {
            line_sums *sums = (line_sums *)statistics + state;
            double w = weight[state * CD_PLUGIN_STRIDE + i], mean = mean_at(self, state, x);
            double miss = x[0] - mean,
                   u = IS_COUNT ? w : w * 5 / (4 + pow(miss / self->width[state], 2));
            x[0] = 1;
            sums->weight += w;
            sums->squares += u * miss * miss;
            for (size_t a = 0; a <= self->count; a++) {
                sums->equations[a][TERMS] += u * miss * x[a];
                for (size_t b = 0; b <= self->count; b++)
                    sums->equations[a][b] += u * (IS_COUNT ? mean : 1) * x[a] * x[b];
            }
        }
    }
}

static cd_plugin_outcome update(void *instance, const double *statistics, const double *totals,
                                char *message) {
    (void)totals, (void)message;
    line *self = instance;
    for (size_t state = 0; state < self->states; state++) {
        line_sums sums = ((const line_sums *)statistics)[state];
        if (sums.weight < 1) continue;
        for (size_t pivot = 0; pivot <= self->count; pivot++) {
            for (size_t a = 0; a <= self->count; a++) {
                double share =
                    a == pivot ? 0 : sums.equations[a][pivot] / sums.equations[pivot][pivot];
                for (size_t b = 0; b <= TERMS; b++)
                    sums.equations[a][b] -= share * sums.equations[pivot][b];
            }
        }
        for (size_t a = 0; a <= self->count; a++)
            *(a ? &self->slopes[state * self->count + a - 1] : &self->level[state]) +=
                self->step * sums.equations[a][TERMS] / sums.equations[a][a];
        self->width[state] = sqrt(sums.squares / sums.weight);
    }
    return CD_UPDATE_DONE;
}

static void sample(const void *instance, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    (void)sample_index;
    const line *self = instance;
    double mean = mean_at(self, state, values);
    values[0] = IS_COUNT ? random->poisson(random->source, mean)
                         : mean + self->width[state] * random->normal(random->source) /
                                      sqrt(random->gamma(random->source, 2) / 2);
}

static void mean(const void *self, size_t state, double *responses) {
    *responses = mean_at(self, state, (double[TERMS]){0});
}

#ifdef DECLARED
static bool claims(const char *claim) {
    const char *chosen = getenv("CLAIM");
    return chosen && strcmp(chosen, claim) == 0;
}

static void declare_traits(const void *instance, cd_plugin_traits *traits) {
    const line *self = instance;
    traits->link = IS_COUNT || claims("log") ? CD_LINK_LOG : CD_LINK_IDENTITY;
    traits->roles[0] = CD_PARAMETER_COEFFICIENTS;
    traits->roles[1] = CD_PARAMETER_INTERCEPT;
    traits->canonical = IS_COUNT && (self->step == 1 || claims("canonical"));
    if (claims("nothing")) *traits = (cd_plugin_traits){0};
    if (claims("later-link")) traits->link = 99;
    if (claims("depth")) traits->depth = CD_DEPTH_MODELLED;
    if (claims("no-intercept")) traits->roles[1] = CD_PARAMETER_OTHER;
    if (claims("shape")) traits->roles[2] = CD_PARAMETER_PREDICTOR_COVARIANCE;
    if (claims("variance")) traits->roles[2] = CD_PARAMETER_RESIDUAL_COVARIANCE;
    if (claims("descriptive")) traits->roles[2] = CD_PARAMETER_DESCRIPTIVE;
    if (claims("normal")) traits->canonical = true;
}
#endif

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "line",
    .summary = "a response that is linear in predictors",
    .options = "step bend",
    .support = IS_COUNT ? CD_SUPPORT_COUNT : CD_SUPPORT_REAL,
    .takes_predictors = true,
    .create = create,
    .destroy = free,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
#ifdef DECLARED
    .traits = declare_traits,
#endif
};
