/* In each state, a mixture of normal components with independent columns:
 *
 *     f(x) = sum over components j of weight[j] N(x; mean[j], variance[j]).
 *
 * An update is one EM step: each record's weight in a state is shared among the components by their
 * posterior probabilities, and each component is then fitted as a row of chromdom/normals.h. */
#include "chromdom/normals.h"

#define MOST_COMPONENTS 16 /* and the most rows that are worked on at once */

typedef struct {
    cd_normals normals; /* a row for each state and component */
    size_t states, components;
    double *weight, *log_weight; /* [state][component] */
    double *first_mean;          /* as `create` left the means */
} mixture;

/* Sets a state's components side by side, with the mean and variance that its first one has. */
static void split(mixture *self, size_t state) {
    size_t count = self->components, columns = self->normals.columns;
    double *mean = self->normals.mean + state * count * columns;
    double *variance = self->normals.variance + state * count * columns;
    double between = count > 1 ? 0.5 : 0; /* the share of the variance that lies between them */
    double step = count > 1 ? sqrt(between * 12 / (double)(count * count - 1)) : 0;
    for (size_t j = count; j--;) {
        self->weight[state * count + j] = 1 / (double)count;
        double place = step * ((double)j - (double)(count - 1) / 2);
        for (size_t c = 0; c < columns; c++) {
            mean[j * columns + c] = mean[c] + place * sqrt(variance[c]);
            variance[j * columns + c] = (1 - between) * variance[c];
        }
    }
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    char *end;
    const char *text = cd_plugin_option(setup, "components", "2");
    size_t count = strtoul(text, &end, 10), columns = setup->responses;
    if (*end || count < 1 || count > MOST_COMPONENTS) {
        cd_family_refuse(message, "components must be 1 to %d, not '%s'", MOST_COMPONENTS, text);
        return NULL;
    }
    size_t rows = setup->states * count;
    mixture *self = CD_FAMILY_NEW(mixture, message, CD_NORMALS_ARRAYS(mixture, rows, columns),
                                  CD_FAMILY_ARRAY(mixture, weight, rows),
                                  CD_FAMILY_ARRAY(mixture, log_weight, rows),
                                  CD_FAMILY_ARRAY(mixture, first_mean, rows * columns));
    if (!self) return NULL;
    self->states = setup->states;
    self->components = count;
    cd_normals_start(&self->normals, setup, rows);
    for (size_t state = 0; state < self->states; state++) split(self, state);
    memcpy(self->first_mean, self->normals.mean, rows * columns * sizeof(double));

    layout->parameters[0] = cd_family_parameter("weight", self->weight, count, CD_DOMAIN_SIMPLEX);
    layout->parameters[1] = cd_family_parameter("mean", self->normals.mean, count, CD_DOMAIN_REAL);
    layout->parameters[2] =
        cd_family_parameter("variance", self->normals.variance, count, CD_DOMAIN_POSITIVE);
    layout->parameters[1].shape[1] = layout->parameters[2].shape[1] = columns;
    layout->free_parameters = rows * (2 * columns + 1) - self->states;
    layout->statistics = rows * (CD_NORMALS_MOMENTS * columns + 1);
    layout->iterative = true;
    return self;
}

static bool refresh(void *instance, char *message) {
    mixture *self = instance;
    for (size_t row = 0; row < self->normals.rows; row++)
        self->log_weight[row] = log(self->weight[row]);
    return cd_normals_refresh(&self->normals, message);
}

/* States are worked on in batches that fill the rows on the stack. */
typedef struct {
    size_t state, states, row, rows;
    size_t moments_at; /* in the statistics: [column][power][row], then each row's weight */
} batch;

static batch batch_of(const mixture *self, size_t state) {
    size_t most = MOST_COMPONENTS / self->components, first = state - state % most;
    size_t states = self->states - first < most ? self->states - first : most;
    size_t row = first * self->components;
    return (batch){first, states, row, states * self->components,
                   row * (CD_NORMALS_MOMENTS * self->normals.columns + 1)};
}

static size_t weights_at(const mixture *self, batch part) {
    return part.moments_at + part.rows * CD_NORMALS_MOMENTS * self->normals.columns;
}

static void joint_densities(const mixture *self, batch part, const cd_plugin_records *records,
                            double *rows) {
    for (size_t row = 0; row < part.rows; row++)
        for (size_t i = 0; i < records->count; i += CD_LANES)
            cd_vector_store(rows + row * CD_PLUGIN_STRIDE + i,
                            cd_vector_of(self->log_weight[part.row + row]));
    cd_normals_density(&self->normals, part.row, part.rows, records, rows);
}

/* Replaces a vector of each component's logarithms by densities over the largest; gives their sum.
 */
CD_INLINE cd_vector exponentiate(double *rows, size_t components, cd_vector *largest) {
    cd_vector sum = {0};
    *largest = cd_vector_load(rows);
    for (size_t j = 1; j < components; j++)
        *largest = cd_vector_max(*largest, cd_vector_load(rows + j * CD_PLUGIN_STRIDE));
    for (size_t j = 0; j < components; j++, rows += CD_PLUGIN_STRIDE) {
        cd_vector below = cd_vector_load(rows) - *largest; /* NaN when all are impossible */
        cd_vector share = cd_vector_exp(cd_vector_max(below, cd_vector_of(-300)));
        cd_vector_store(rows, share);
        sum += share;
    }
    return sum;
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const mixture *self = instance;
    _Alignas(64) double rows[MOST_COMPONENTS * CD_PLUGIN_STRIDE];
    for (size_t state = 0; state < self->states; state++, out += CD_PLUGIN_STRIDE) {
        batch part = batch_of(self, state);
        if (state == part.state) joint_densities(self, part, records, rows);
        double *own = rows + (state - part.state) * self->components * CD_PLUGIN_STRIDE;
        for (size_t i = 0; i < records->count; i += CD_LANES) {
            cd_vector largest, sum = exponentiate(own + i, self->components, &largest);
            cd_vector_store(out + i, cd_vector_load(out + i) + largest + cd_vector_log(sum));
        }
    }
}

/* Turns one state's joint densities into its components' weights, and adds those to `totals`. */
static void share_weight(size_t components, size_t count, const double *weight, double *rows,
                         double *totals) {
    cd_vector sums[MOST_COMPONENTS] = {{0}};
    for (size_t i = 0; i < count; i += CD_LANES) {
        cd_vector largest;
        cd_vector scale = cd_vector_load(weight + i) / exponentiate(rows + i, components, &largest);
        for (size_t j = 0; j < components; j++) {
            cd_vector share = scale * cd_vector_load(rows + j * CD_PLUGIN_STRIDE + i);
            cd_vector_store(rows + j * CD_PLUGIN_STRIDE + i, share);
            sums[j] += share;
        }
    }
    for (size_t j = 0; j < components; j++) totals[j] += cd_vector_sum(sums[j]);
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const mixture *self = instance;
    _Alignas(64) double rows[MOST_COMPONENTS * CD_PLUGIN_STRIDE];
    for (size_t state = 0; state < self->states;) {
        batch part = batch_of(self, state);
        joint_densities(self, part, records, rows);
        for (size_t row = 0; row < part.rows; row += self->components, state++)
            share_weight(self->components, records->count, weight + state * CD_PLUGIN_STRIDE,
                         rows + row * CD_PLUGIN_STRIDE, statistics + weights_at(self, part) + row);
        cd_normals_accumulate(&self->normals, part.rows, records, rows,
                              statistics + part.moments_at);
    }
}

/* Twice the bound that EM raises, but for the weights' part and a constant. */
static double bound(const mixture *self, size_t state, const double *moments, size_t stride) {
    const cd_normals *normals = &self->normals;
    double sum = 0;
    for (size_t j = 0, at = state * self->components * normals->columns; j < self->components;
         j++) {
        for (size_t c = 0; c < normals->columns; c++, at++) {
            const double *own = moments + c * CD_NORMALS_MOMENTS * stride + j;
            double shift = normals->mean[at] - normals->centre[c];
            double squares = own[2 * stride] - 2 * shift * own[stride] + shift * shift * own[0];
            sum -= own[0] * log(normals->variance[at]) + squares / normals->variance[at];
        }
    }
    return sum;
}

/* The components from `create` are the same in every state, and one of them would take all of a
 * narrow state that lies to one side. So the first update fits the state as a whole and splits
 * that. False when this is not sure to gain. */
static bool start_state(mixture *self, size_t state, const double *moments, size_t stride) {
    size_t count = CD_NORMALS_MOMENTS * self->normals.columns;
    double pooled[count], before = bound(self, state, moments, stride);
    for (size_t i = 0; i < count; i++) {
        pooled[i] = 0;
        for (size_t j = 0; j < self->components; j++) pooled[i] += moments[i * stride + j];
    }
    cd_plugin_outcome ignored;
    cd_normals_fit(&self->normals, state * self->components, pooled, 1, &ignored);
    split(self, state);
    return bound(self, state, moments, stride) > before;
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, CD_UNUSED char *message) {
    mixture *self = instance;
    size_t count = self->components, cells = self->normals.rows * self->normals.columns;
    bool starting = self->states > 1 && count > 1;
    for (size_t i = 0; i < cells; i++) starting &= self->normals.mean[i] == self->first_mean[i];
    cd_plugin_outcome outcome = CD_UPDATE_DONE;
    for (size_t state = 0, row = 0; state < self->states; state++, row += count) {
        batch part = batch_of(self, state);
        const double *moments = statistics + part.moments_at + (row - part.row);
        const double *weights = statistics + weights_at(self, part) + (row - part.row);
        double total = 0;
        for (size_t j = 0; j < count; j++) total += weights[j];
        if (total < CD_FAMILY_EMPTY) continue;
        if (starting && start_state(self, state, moments, part.rows)) continue;
        for (size_t j = 0; j < count; j++) {
            self->weight[row + j] = weights[j] / total;
            cd_normals_fit(&self->normals, row + j, moments + j, part.rows, &outcome);
        }
    }
    return outcome;
}

static void sample(const void *instance, size_t state, CD_UNUSED size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const mixture *self = instance;
    size_t row = state * self->components, last = row + self->components - 1;
    double left = random->uniform(random->source);
    while (row < last && left >= self->weight[row]) left -= self->weight[row++];
    cd_normals_sample(&self->normals, row, random, values);
}

static void mean(const void *instance, size_t state, double *responses) {
    const mixture *self = instance;
    size_t columns = self->normals.columns;
    memset(responses, 0, columns * sizeof(double));
    for (size_t row = state * self->components; row < (state + 1) * self->components; row++)
        for (size_t c = 0; c < columns; c++)
            responses[c] += self->weight[row] * self->normals.mean[row * columns + c];
}

static void randomize(void *instance, const cd_plugin_random *random) {
    cd_normals_randomize(&((mixture *)instance)->normals, random);
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "gaussian-mixture",
    .summary = "skewed or heavy-tailed values, as a mixture of normals in each state",
    .options = "components",
    .support = CD_SUPPORT_REAL,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
    .randomize = randomize,
    .suits = CD_BINS_COUNTS | CD_BINS_TRACKS | CD_BINS_OTHER,
};
