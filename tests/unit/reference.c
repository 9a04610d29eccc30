#include "reference.h"

#include <criterion/criterion.h>
#include <math.h>

#include "base/error.h"
#include "base/variates.h"

static double *parameter(const example *self, const char *name) {
    return cd_emission_parameter(self->model->emissions[0], name)->values;
}

static void fill_row(double *row, size_t own, const recipe *how, cd_random *random) {
    size_t states = how->states;
    double sum = 0;
    for (size_t j = 0; j < states; j++) {
        double draw = cd_random_uniform(random);
        switch (how->chain) {
        case CHAIN_DENSE: row[j] = draw + (j == own ? 3 : 0); break;
        case CHAIN_ZEROS: row[j] = j == own ? 2 : draw < 0.5 ? 0 : draw; break;
        case CHAIN_STICKY: row[j] = j == own ? 1 : 1e-5 * draw; break;
        case CHAIN_IDENTITY: row[j] = j == own; break;
        case CHAIN_CYCLE: row[j] = j == (own + 1) % states; break;
        }
        sum += row[j];
    }
    for (size_t j = 0; j < states; j++) row[j] /= sum;
}

static void make_model(example *self, cd_spec *spec, cd_random *random) {
    size_t states = self->how.states;
    cd_model *model = self->model = cd_model_new(&spec, 1, states);
    model->distance = self->how.distance;
    model->mixture = self->how.mixture;
    fill_row(model->initial, 0, &(recipe){.states = states}, random);
    for (size_t k = 0; k < states; k++) {
        fill_row(model->transition + k * states, k, &self->how, random);
        if (model->mixture)
            memcpy(model->transition + k * states, model->initial, states * sizeof(double));
        parameter(self, self->how.counts ? "rate" : "mean")[k] =
            1 + (double)k * self->how.separation;
        if (!self->how.counts) parameter(self, "variance")[k] = 1;
    }
    cr_assert(cd_emission_refresh(model->emissions[0]), "%s", model->emissions[0]->message);
}

static void draw_records(example *self, cd_random *random) {
    const recipe *how = &self->how;
    cd_plugin_random variates = cd_variates_plugin(random);
    for (size_t i = 0, state = 0; i < how->records; i++) {
        bool starts =
            i == 0 || (how->sequence_length && !cd_random_below(random, how->sequence_length));
        self->gaps[i] = starts                       ? NAN
                        : cd_random_below(random, 8) ? (double)cd_random_below(random, 1000)
                                                     : 0;
        double left = cd_random_uniform(random);
        size_t next = 0;
        while (next + 1 < how->states &&
               (left -= exp(reference_log_move(self, i, state, next))) > 0)
            next++;
        self->truth[i] = (uint16_t)(state = next);
        double mean = 1 + (double)state * how->separation;
        self->values[i] =
            how->counts ? variates.poisson(random, mean) : mean + variates.normal(random);
        if (cd_random_uniform(random) < how->outliers)
            self->values[i] = how->counts || cd_random_below(random, 2) ? 2000 : -2000;
        if (cd_random_uniform(random) < how->missing) self->values[i] = NAN;
    }
}

static void append_records(example *self) {
    g_autoptr(cd_block) block = cd_block_new();
    double position = 0;
    for (size_t first = 0, sequence = 0, count; first < self->how.records; first += count) {
        sequence += isnan(self->gaps[first]) ? 1 : 0;
        for (count = 1; count < 5000 && first + count < self->how.records &&
                        !isnan(self->gaps[first + count]);)
            count++;
        cd_block_reset(block, 0, sequence, count);
        double *positions = cd_block_put_numbers(block, 0);
        for (size_t i = 0; i < count; i++)
            positions[i] = position =
                isnan(self->gaps[first + i]) ? 0 : position + self->gaps[first + i];
        memcpy(cd_block_put_numbers(block, 1), self->values + first, count * sizeof(double));
        cr_assert(cd_data_append(self->data, block), "%s", cd_error_message());
    }
    cr_assert(cd_data_finish(self->data));
}

example *example_new(recipe how) {
    example *self = g_new(example, 1);
    *self = (example){how, cd_header_new(CD_KIND_ROWS), .values = g_new(double, how.records),
                      .gaps = g_new(double, how.records), .truth = g_new(uint16_t, how.records)};
    cd_names_add(self->header->samples, "");
    cd_header_put(self->header, "tss", CD_INTEGER, CD_ROLE_TSS);
    cd_header_put(self->header, "x", CD_REAL, CD_ROLE_SIGNAL);
    g_autoptr(cd_spec) spec = cd_spec_parse(how.counts ? "poisson" : "gaussian", self->header);
    cr_assert(spec, "%s", cd_error_message());
    cd_random random = cd_random_stream(how.seed, 0);
    make_model(self, spec, &random);
    draw_records(self, &random);
    self->data = cd_data_new(self->header, &spec, 1, how.seed % 2 ? SIZE_MAX : 20000);
    append_records(self);
    return self;
}

void example_free(example *self) {
    cd_data_free(self->data);
    cd_model_free(self->model);
    cd_header_free(self->header);
    g_free(self->values);
    g_free(self->gaps);
    g_free(self->truth);
    g_free(self);
}

double reference_log_density(const example *self, size_t record, size_t state) {
    double x = self->values[record], mean = 1 + (double)state * self->how.separation;
    if (isnan(x)) return 0;
    return self->how.counts ? x * log(mean) - mean - lgamma(x + 1)
                            : -0.5 * (log(2 * M_PI) + (x - mean) * (x - mean));
}

static bool starts_afresh(const example *self, size_t record) {
    return isnan(self->gaps[record]) || self->how.mixture;
}

static double weight(const example *self, size_t record) {
    return self->how.distance > 0 ? -expm1(-self->gaps[record] / self->how.distance) : 1;
}

static double through(const example *self, size_t record, size_t from, size_t to) {
    return weight(self, record) * self->model->transition[from * self->how.states + to];
}

double reference_log_move(const example *self, size_t record, size_t from, size_t to) {
    if (starts_afresh(self, record)) return log(self->model->initial[to]);
    return log((from == to ? 1 - weight(self, record) : 0) + through(self, record, from, to));
}

double reference_share_through(const example *self, size_t record, size_t from, size_t to) {
    if (starts_afresh(self, record) || through(self, record, from, to) == 0) return 0;
    return through(self, record, from, to) / exp(reference_log_move(self, record, from, to));
}

double reference_path_score(const example *self, const uint16_t *path) {
    double score = 0;
    for (size_t i = 0; i < self->how.records; i++)
        score += reference_log_move(self, i, i ? path[i - 1] : 0, path[i]) +
                 reference_log_density(self, i, path[i]);
    return score;
}

static double log_add(double a, double b) {
    return a == -INFINITY ? b : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* Fills [record + 1][state], each row scaled to 0 under `add`, and returns the total taken out. */
static double run_forward(const example *self, double (*add)(double, double), double *forward) {
    size_t states = self->how.states;
    double total = 0;
    for (size_t k = 0; k < states; k++) forward[k] = k ? -INFINITY : 0;
    for (size_t i = 0; i < self->how.records; i++) {
        double *before = forward + i * states, *after = before + states, sum = -INFINITY;
        for (size_t to = 0; to < states; to++) {
            after[to] = -INFINITY;
            for (size_t from = 0; from < states; from++)
                after[to] = add(after[to], before[from] + reference_log_move(self, i, from, to));
            sum = add(sum, after[to] += reference_log_density(self, i, to));
        }
        for (size_t k = 0; k < states; k++) after[k] -= sum;
        total += sum;
    }
    return total;
}

double reference_best_score(const example *self) {
    g_autofree double *forward = g_new(double, (self->how.records + 1) * self->how.states);
    return run_forward(self, fmax, forward);
}

double reference_forward_backward(const example *self, double *posteriors, double *moves) {
    size_t states = self->how.states, records = self->how.records;
    g_autofree double *forward = g_new(double, (records + 1) * states);
    g_autofree double *later = g_new0(double, states), *earlier = g_new(double, states);
    g_autofree double *pairs = g_new(double, states *states);
    double log_likelihood = run_forward(self, log_add, forward);
    memset(moves, 0, states * states * sizeof *moves);
    memset(posteriors, 0, states * records * sizeof *posteriors);
    for (size_t i = records; i-- > 0;) {
        double sum = -INFINITY;
        for (size_t from = 0; from < states; from++) {
            earlier[from] = -INFINITY;
            for (size_t to = 0; to < states; to++) {
                double rest = reference_log_move(self, i, from, to) +
                              reference_log_density(self, i, to) + later[to];
                earlier[from] = log_add(earlier[from], rest);
                pairs[from * states + to] = forward[i * states + from] + rest;
            }
            sum = log_add(sum, forward[i * states + from] + earlier[from]);
        }
        for (size_t pair = 0; pair < states * states; pair++) {
            double probability = exp(pairs[pair] - sum);
            posteriors[pair % states * records + i] += probability;
            moves[pair] +=
                probability * reference_share_through(self, i, pair / states, pair % states);
        }
        for (size_t k = 0; k < states; k++) later[k] = earlier[k] - sum;
    }
    return log_likelihood;
}
