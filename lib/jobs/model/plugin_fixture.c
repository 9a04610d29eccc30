#include "jobs/model/plugin_fixture.h"

#include <math.h>

#include "base/error.h"
#include "base/variates.h"
#include "hmm/engine/batch.h"

#define STATES CD_FIXTURE_STATES
#define MOST_COUNT CD_FIXTURE_MOST_COUNT
#define RECORDS 3072
#define GRID 4096

/* The columns, weights and densities are the rows of one array. */
cd_weighted_records *cd_weighted_records_new(const cd_emission *emission, size_t count) {
    size_t columns = emission->setup.responses + emission->setup.predictors;
    size_t states = emission->setup.states, row_count = columns + 2 * states;
    double **rows = g_new(double *, row_count), *values = cd_doubles_new(row_count * count);
    for (size_t row = 0; row < row_count; row++) rows[row] = values + row * count;
    cd_weighted_records *weighted = g_new(cd_weighted_records, 1);
    *weighted = (cd_weighted_records){count,
                                      columns,
                                      states,
                                      rows,
                                      rows + columns,
                                      rows + columns + states,
                                      g_new0(uint32_t, count),
                                      CD_PLUGIN_BLOCK};
    return weighted;
}

void cd_weighted_records_free(cd_weighted_records *weighted) {
    if (!weighted) return;
    g_aligned_free(weighted->column[0]);
    g_free(weighted->column);
    g_free(weighted->sample);
    g_free(weighted);
}

void cd_weighted_records_describe(const cd_weighted_records *weighted, cd_spec *spec) {
    for (size_t c = 0; c < weighted->columns; c++)
        cd_column_see(&spec->columns[c], weighted->column[c], weighted->count, true);
}

/* `column` and `has_missing` are room for the block to point at. */
static cd_plugin_records block_at(const cd_weighted_records *weighted, const cd_emission *emission,
                                  size_t first, const double **column, bool *has_missing) {
    size_t count = MIN(weighted->block, weighted->count - first);
    for (size_t c = 0; c < weighted->columns; c++) {
        column[c] = weighted->column[c] + first;
        has_missing[c] = false;
        for (size_t i = 0; i < count; i++) has_missing[c] |= isnan(column[c][i]);
    }
    return (cd_plugin_records){count, column, has_missing,
                               emission->setup.samples > 1 ? weighted->sample + first : NULL, NULL};
}

/* The output starts above zero, to catch a plugin that stores its density and does not add it. */
#define EARLIER_DENSITY 1.0

bool cd_weighted_records_score(cd_weighted_records *weighted, const cd_emission *emission,
                               double *likelihood) {
    g_autoptr(cd_doubles) out = cd_doubles_new(weighted->states * CD_PLUGIN_STRIDE);
    const double *column[weighted->columns];
    bool has_missing[weighted->columns];
    *likelihood = 0;
    for (size_t first = 0; first < weighted->count; first += weighted->block) {
        cd_plugin_records records = block_at(weighted, emission, first, column, has_missing);
        for (size_t i = 0; i < weighted->states * CD_PLUGIN_STRIDE; i++) out[i] = EARLIER_DENSITY;
        emission->spec->plugin->log_density(emission->self, &records, out);
        for (size_t state = 0; state < weighted->states; state++) {
            for (size_t i = 0; i < records.count; i++) {
                double density = out[state * CD_PLUGIN_STRIDE + i] - EARLIER_DENSITY;
                if (!(density < INFINITY))
                    return cd_fail("the log-density is %s at %g",
                                   isnan(density) ? "NaN" : "infinite", column[0][i]);
                weighted->density[state][first + i] = density;
                double weight = weighted->weight[state][first + i];
                if (weight > 0) *likelihood += weight * density;
            }
        }
    }
    return true;
}

void cd_weighted_records_accumulate(const cd_weighted_records *weighted,
                                    const cd_emission *emission, double *statistics,
                                    double *totals) {
    const cd_plugin *plugin = emission->spec->plugin;
    g_autoptr(cd_doubles) weight = cd_doubles_new(weighted->states * CD_PLUGIN_STRIDE);
    const double *column[weighted->columns];
    bool has_missing[weighted->columns];
    for (size_t first = 0; first < weighted->count; first += weighted->block) {
        cd_plugin_records records = block_at(weighted, emission, first, column, has_missing);
        _Alignas(64) double summed[CD_PLUGIN_BLOCK] = {0};
        for (size_t state = 0; state < weighted->states; state++)
            for (size_t i = 0; i < records.count; i++)
                summed[i] += weight[state * CD_PLUGIN_STRIDE + i] =
                    weighted->weight[state][first + i];
        plugin->accumulate(emission->self, &records, weight, statistics);
        if (totals && plugin->add_totals)
            plugin->add_totals(emission->self, &records, summed, totals);
    }
}

bool cd_weighted_records_update(const cd_weighted_records *weighted, cd_emission *emission,
                                cd_plugin_outcome *outcome) {
    g_autoptr(cd_doubles) statistics = cd_doubles_new(emission->layout.statistics);
    g_autoptr(cd_doubles) totals = cd_doubles_new(emission->layout.totals);
    cd_weighted_records_accumulate(weighted, emission, statistics, totals);
    *emission->message = '\0';
    cd_plugin_outcome result =
        emission->spec->plugin->update(emission->self, statistics, totals, emission->message);
    if (outcome) *outcome = result;
    if (result == CD_UPDATE_FAILED) return cd_fail("the update failed: %s", emission->message);
    return cd_emission_refresh(emission) || cd_fail("after an update, %s", emission->message);
}

cd_header *cd_fixture_header(void) {
    cd_header *header = cd_header_new(CD_KIND_ROWS);
    cd_names_add(header->samples, "shallow");
    cd_names_add(header->samples, "deep");
    const char *const names[] = {"y1", "y2", "x1", "x2"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        size_t column = cd_header_put(header, names[i], CD_REAL, CD_ROLE_SIGNAL);
        double *sizes = cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE);
        sizes[0] = 1000000;
        sizes[1] = 1500000 + 200000 * (double)i;
    }
    return header;
}

/* Records with samples and predictors, whose responses are still 0. Record i has weight 1 in state
 * i % STATES. */
static cd_weighted_records *blank_records(cd_fixture *fixture, size_t count) {
    cd_weighted_records *records = cd_weighted_records_new(fixture->emission, count);
    for (size_t i = 0; i < count; i++) {
        records->sample[i] = (uint32_t)cd_random_below(&fixture->random, 2);
        records->weight[i % STATES][i] = 1;
        for (size_t c = fixture->emission->setup.responses; c < records->columns; c++)
            records->column[c][i] =
                MOST_COUNT + (double)cd_random_below(&fixture->random, MOST_COUNT + 1);
    }
    return records;
}

/* Skewed, heavy-tailed or overdispersed, so that no parameter of a richer family ends on a bound.
 * `shared` makes a record's responses correlate. */
static double invent_value(cd_plugin_support support, double level, double shared,
                           cd_random *random) {
    cd_plugin_random draw = cd_variates_plugin(random);
    if (support == CD_SUPPORT_BINARY) return draw.uniform(random) < 0.15 + 0.2 * level;
    if (support == CD_SUPPORT_REAL)
        return 30 + 3 * level + 2 * shared + draw.normal(random) / sqrt(shared);
    if (draw.uniform(random) < 0.15) return 0;
    return fmin(draw.poisson(random, (3 + 4 * level) * shared), MOST_COUNT);
}

static void invent_records(cd_fixture *fixture) {
    const cd_emission *emission = fixture->emission;
    cd_weighted_records *records = fixture->records = blank_records(fixture, RECORDS);
    cd_plugin_random draw = cd_variates_plugin(&fixture->random);
    for (size_t i = 0; i < records->count; i++) {
        double shared = draw.gamma(draw.source, 3) / 3;
        for (size_t c = 0; c < records->columns; c++) {
            double level = (double)(i % STATES + c);
            if (c < emission->setup.responses)
                records->column[c][i] =
                    invent_value(emission->spec->plugin->support, level, shared, &fixture->random);
            if (i >= records->count / 2 && draw.uniform(draw.source) < 0.1)
                records->column[c][i] = NAN;
        }
        for (size_t state = 0; state < STATES; state++)
            records->weight[state][i] =
                (records->weight[state][i] + 0.01) * 2 * draw.uniform(draw.source);
    }
}

/* The first instance only shows that the plugin accepts the spec, and what the records must hold.
 */
cd_fixture *cd_fixture_new(cd_spec *spec, cd_random random) {
    g_autoptr(cd_emission) undescribed = cd_emission_new(spec, STATES);
    if (!undescribed) return NULL;
    g_autoptr(cd_fixture) fixture = g_new(cd_fixture, 1);
    *fixture = (cd_fixture){.emission = undescribed, .random = random};
    invent_records(fixture);
    cd_weighted_records_describe(fixture->records, spec);
    fixture->model = cd_model_new(&spec, 1, STATES);
    if (!fixture->model) return NULL;
    fixture->emission = fixture->model->emissions[0];
    return g_steal_pointer(&fixture);
}

void cd_fixture_free(cd_fixture *fixture) {
    if (!fixture) return;
    cd_weighted_records_free(fixture->records);
    cd_model_free(fixture->model);
    g_free(fixture);
}

cd_weighted_records *cd_fixture_draw(cd_fixture *fixture, const cd_emission *emission,
                                     size_t count) {
    g_autoptr(cd_weighted_records) records = blank_records(fixture, count);
    cd_plugin_random variates = cd_variates_plugin(&fixture->random);
    double values[records->columns];
    for (size_t i = 0; i < records->count; i++) {
        for (size_t c = 0; c < records->columns; c++) values[c] = records->column[c][i];
        emission->spec->plugin->sample(emission->self, i % STATES, records->sample[i], &variates,
                                       values);
        for (size_t c = 0; c < emission->setup.responses; c++) {
            cd_extent drawn = CD_SIMD_PICK(cd_packing_extent)(values + c, 1);
            if (drawn.missing || !cd_support_allows(emission->spec->plugin->support, drawn))
                return cd_fail_null("`sample` draws %g, which is outside the support", values[c]);
            records->column[c][i] = values[c];
        }
    }
    return g_steal_pointer(&records);
}

/* A point for integrating a response, and its width. Real values are spread as a sinh, which is
 * fine near the centre and reaches far into heavy tails. */
static double grid_point(cd_plugin_support support, double centre, size_t i, double *width) {
    if (support == CD_SUPPORT_REAL) {
        const double step = 50.0 / GRID;
        double t = ((double)i + 0.5 - GRID / 2.0) * step;
        *width = cosh(t) * step;
        return centre + sinh(t);
    }
    *width = support == CD_SUPPORT_COUNT || i < 2;
    return (double)i * *width;
}

bool cd_fixture_integrate(const cd_emission *emission, cd_fixture_record record,
                          cd_fixture_integrals *integrals) {
    g_autoptr(cd_weighted_records) grid = cd_weighted_records_new(emission, GRID + 8);
    cd_plugin_support support = emission->spec->plugin->support;
    double *y = grid->column[record.response], centre = record.values[record.response];
    double width[GRID], likelihood;
    for (size_t i = 0; i < grid->count; i++) {
        grid->sample[i] = (uint32_t)record.sample;
        for (size_t c = 0; c < grid->columns; c++) grid->column[c][i] = record.values[c];
        y[i] = i < GRID ? grid_point(support, centre, i, &width[i]) : NAN;
    }
    if (!cd_weighted_records_score(grid, emission, &likelihood)) return false;
    const double *density = grid->density[record.state];
    *integrals = (cd_fixture_integrals){.marginal = exp(density[GRID])};
    for (size_t i = 0; i < GRID; i++) {
        double share = width[i] * exp(density[i]);
        integrals->total += share;
        integrals->mean += share * y[i];
        integrals->squares += share * (y[i] - centre) * (y[i] - centre);
    }
    return true;
}
