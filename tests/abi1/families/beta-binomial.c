/* y methylated reads among n, written METHYLATED~COVERAGE: binomial, with a chance that is beta
 * distributed with mean p. With s = 1 / dispersion and R from chromdom/gamma.h,
 *
 *     log f(y) = ln C(n, y) + y ln p + (n - y) ln(1 - p) + R(y; p s) + R(n - y; (1 - p) s) - R(n;
 * s).
 *
 * So y, n - y and n each have a table, and their histograms are the statistics. */
#include "chromdom/climb.h"
#include "chromdom/histogram.h"
#include "chromdom/lookup.h"

enum { HITS, MISSES, TRIALS, PARTS };

#define LOG_SHARE CD_RISING_ROWS /* a last row of each table: ln p, ln(1 - p) and 0 */
#define TABLE_ROWS (CD_RISING_ROWS + 1)

/* The statistics of a site, which is a pair of columns: a row with the weight of impossible
 * records, then a histogram for each part. */
typedef struct {
    cd_histogram histogram;
    size_t at;
} site;

typedef struct {
    const cd_plugin_setup *setup;
    size_t width, site_count;
    double *probability, *dispersion; /* [state][site] */
    double *tables;                   /* [site][part][TABLE_ROWS][state] */
    site *sites;
} beta_binomial;

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    size_t sites = setup->responses, cells = setup->states * sites;
    size_t width = cd_lookup_width(setup->states);
    if (setup->predictors != sites) {
        cd_family_refuse(message,
                         "each column needs its coverage, as in beta-binomial:METHYLATED~COVERAGE");
        return NULL;
    }
    beta_binomial *self =
        CD_FAMILY_NEW(beta_binomial, message, CD_FAMILY_ARRAY(beta_binomial, probability, cells),
                      CD_FAMILY_ARRAY(beta_binomial, dispersion, cells),
                      CD_FAMILY_ARRAY(beta_binomial, tables, sites * PARTS * TABLE_ROWS * width),
                      CD_FAMILY_ARRAY(beta_binomial, sites, sites * CD_DOUBLES(site)));
    if (!self) return NULL;
    self->setup = setup;
    self->width = width;
    self->site_count = sites;
    for (size_t i = 0; i < cells; i++) self->probability[i] = self->dispersion[i] = 0.5;
    for (size_t s = 0; s < sites; s++) {
        self->sites[s] =
            (site){cd_histogram_plan(setup->columns[sites + s].maximum, true), layout->statistics};
        layout->statistics += (1 + PARTS * self->sites[s].histogram.slots) * width;
    }
    layout->parameters[0] =
        cd_family_parameter("probability", self->probability, sites, CD_DOMAIN_PROBABILITY);
    layout->parameters[1] =
        cd_family_parameter("dispersion", self->dispersion, sites, CD_DOMAIN_NONNEGATIVE);
    layout->free_parameters = 2 * cells;
    return self;
}

static double *table_of(const beta_binomial *self, size_t s, size_t part) {
    return self->tables + (s * PARTS + part) * TABLE_ROWS * self->width;
}

static size_t histogram_at(const beta_binomial *self, size_t s, size_t part) {
    return self->sites[s].at + (1 + part * self->sites[s].histogram.slots) * self->width;
}

static double share_of(double probability, size_t part) {
    return part == HITS ? probability : part == MISSES ? 1 - probability : 1;
}

/* The beta distribution's two shapes, or their sum. */
static double shape_of(const beta_binomial *self, size_t cell, size_t part) {
    double size = 1 / cd_family_clamp(self->dispersion[cell], 1e-100, 1e100);
    return fmax(share_of(self->probability[cell], part) * size, 1e-200);
}

static bool refresh(void *instance, CD_UNUSED char *message) {
    beta_binomial *self = instance;
    for (size_t s = 0; s < self->site_count; s++) {
        for (size_t part = 0; part < PARTS; part++) {
            double *table = table_of(self, s, part);
            for (size_t lane = 0; lane < self->width; lane++) {
                size_t cell = (lane < self->setup->states ? lane : 0) * self->site_count + s;
                table[CD_RISING_A * self->width + lane] = shape_of(self, cell, part);
                table[LOG_SHARE * self->width + lane] =
                    log(share_of(self->probability[cell], part));
            }
            cd_rising_fill(table, self->width);
        }
    }
    return true;
}

typedef enum { MISSING, IMPOSSIBLE, SOUND } reading;

CD_INLINE reading read_site(cd_lookup lookup, size_t record, size_t s, double *counts) {
    const beta_binomial *self = lookup.self;
    counts[HITS] = lookup.records->column[s][record];
    counts[TRIALS] = lookup.records->column[self->site_count + s][record];
    counts[MISSES] = counts[TRIALS] - counts[HITS];
    if (isnan(counts[MISSES])) return MISSING;
    bool in_range = counts[MISSES] >= 0 && counts[TRIALS] <= 0x1p53;
    return in_range && counts[TRIALS] == (double)(int64_t)counts[TRIALS] ? SOUND : IMPOSSIBLE;
}

CD_INLINE void record_density(cd_lookup lookup, size_t record, cd_vector *sum) {
    const beta_binomial *self = lookup.self;
    for (size_t s = 0; s < self->site_count; s++) {
        double counts[PARTS];
        reading found = read_site(lookup, record, s, counts);
        for (size_t v = 0; found == IMPOSSIBLE && v < lookup.vectors; v++)
            sum[v] -= (double)INFINITY;
        for (size_t part = 0; found == SOUND && part < PARTS; part++) {
            const double *table = table_of(self, s, part) + lookup.state;
            for (size_t v = 0; v < lookup.vectors; v++, table += CD_LANES) {
                cd_vector x = cd_vector_of(counts[part]);
                cd_vector rising = cd_rising_at(table, self->width, counts[part]);
                sum[v] +=
                    (part == TRIALS ? -rising : rising) +
                    cd_vector_keep(x > 0, x * cd_vector_load(table + LOG_SHARE * self->width));
            }
        }
    }
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const beta_binomial *self = instance;
    cd_lookup_density(record_density, self, self->setup->states, records, out);
}

CD_INLINE void add_record(cd_lookup lookup, size_t record, cd_vector *weight) {
    const beta_binomial *self = lookup.self;
    double *statistics = lookup.statistics + lookup.state;
    for (size_t s = 0; s < self->site_count; s++) {
        double counts[PARTS];
        reading found = read_site(lookup, record, s, counts);
        if (found == IMPOSSIBLE)
            cd_row_add(statistics + self->sites[s].at, 1, lookup.vectors, weight);
        for (size_t part = 0; found == SOUND && part < PARTS; part++)
            cd_histogram_add(&self->sites[s].histogram, counts[part],
                             statistics + histogram_at(self, s, part), self->width, lookup.vectors,
                             weight);
    }
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const beta_binomial *self = instance;
    cd_lookup_accumulate(add_record, self, self->setup->states, records, weight, statistics);
}

/* Of logit p and ln(dispersion). */
static double expected_likelihood(void *context, const double *point) {
    const cd_tally *tallies = context;
    double hit = cd_expit(point[0]), miss = cd_expit(-point[0]), size = exp(-point[1]);
    return (tallies[HITS].sum * log(hit) + cd_tally_rising(&tallies[HITS], hit * size) +
            tallies[MISSES].sum * log(miss) + cd_tally_rising(&tallies[MISSES], miss * size) -
            cd_tally_rising(&tallies[TRIALS], size)) /
           tallies[TRIALS].weight;
}

static void fit_cell(beta_binomial *self, size_t cell, cd_tally *tallies) {
    double edge = -cd_logit(CD_FAMILY_RARE);
    cd_climb climb = {.function = expected_likelihood,
                      .context = tallies,
                      .axes = 2,
                      .low = {-edge, log(1e-8)},
                      .high = {edge, log(1e4)}};
    double point[] = {cd_logit(self->probability[cell]), log(self->dispersion[cell])};
    cd_climb_start(&climb, point);
    point[0] = log(tallies[HITS].sum / tallies[MISSES].sum);
    cd_climb_try(&climb, point);
    cd_climb_run(&climb);
    self->probability[cell] = cd_expit(climb.point[0]);
    self->dispersion[cell] = exp(climb.point[1]);
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, char *message) {
    beta_binomial *self = instance;
    for (size_t cell = 0; cell < self->setup->states * self->site_count; cell++) {
        size_t s = cell % self->site_count;
        const double *lane = statistics + cell / self->site_count;
        if (lane[self->sites[s].at] > 0) {
            cd_family_refuse(message, "the coverage '%s' must be a whole number, and at least '%s'",
                             self->setup->columns[self->site_count + s].name,
                             self->setup->columns[s].name);
            return CD_UPDATE_FAILED;
        }
        cd_tally tallies[PARTS];
        for (size_t part = 0; part < PARTS; part++)
            cd_tally_read(&tallies[part], &self->sites[s].histogram,
                          lane + histogram_at(self, s, part), self->width);
        if (tallies[TRIALS].sum >= CD_FAMILY_EMPTY) fit_cell(self, cell, tallies);
    }
    return CD_UPDATE_DONE;
}

static double draw_chance(const beta_binomial *self, size_t cell, const cd_plugin_random *random) {
    double hit = random->gamma(random->source, shape_of(self, cell, HITS));
    double miss = random->gamma(random->source, shape_of(self, cell, MISSES));
    if (hit + miss > 0) return hit / (hit + miss);
    return random->uniform(random->source) < self->probability[cell]; /* both underflowed */
}

static void sample(const void *instance, size_t state, CD_UNUSED size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const beta_binomial *self = instance;
    for (size_t s = 0; s < self->site_count; s++) {
        double trials = values[self->site_count + s];
        double chance = draw_chance(self, state * self->site_count + s, random);
        values[s] = trials >= 0 ? random->binomial(random->source, floor(trials), chance) : NAN;
    }
}

/* For each read: coverage says nothing about a state. */
static void mean(const void *instance, size_t state, double *responses) {
    const beta_binomial *self = instance;
    memcpy(responses, self->probability + state * self->site_count,
           self->site_count * sizeof(double));
}

static void randomize(void *instance, const cd_plugin_random *random) {
    beta_binomial *self = instance;
    for (size_t i = 0; i < self->setup->states * self->site_count; i++) {
        self->probability[i] = random->uniform(random->source);
        self->dispersion[i] = random->uniform(random->source);
    }
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "beta-binomial",
    .summary = "methylated reads out of their coverage",
    .support = CD_SUPPORT_COUNT,
    .takes_predictors = true,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
    .randomize = randomize,
};
