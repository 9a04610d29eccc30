#include "jobs/model/weighted_records.h"

#include <math.h>

#include "base/error.h"
#include "hmm/engine/batch.h"

static double **new_rows(size_t rows, size_t count) {
    double **list = g_new(double *, rows), *values = cd_doubles_new(rows * count);
    for (size_t row = 0; row < rows; row++) list[row] = values + row * count;
    return list;
}

static void free_rows(double **list) {
    g_aligned_free(list[0]);
    g_free(list);
}

cd_weighted_records *cd_weighted_records_new(const cd_emission *emission, size_t count) {
    size_t columns = emission->setup.responses + emission->setup.predictors;
    size_t states = emission->setup.states;
    cd_weighted_records *weighted = g_new(cd_weighted_records, 1);
    *weighted = (cd_weighted_records){.count = count,
                                      .columns = columns,
                                      .states = states,
                                      .column = new_rows(columns, count),
                                      .weight = new_rows(states, count),
                                      .density = new_rows(states, count),
                                      .sample = g_new0(uint32_t, count),
                                      .block = CD_PLUGIN_BLOCK};
    return weighted;
}

void cd_weighted_records_free(cd_weighted_records *weighted) {
    if (!weighted) return;
    free_rows(weighted->column);
    free_rows(weighted->weight);
    free_rows(weighted->density);
    g_free(weighted->sample);
    g_free(weighted);
}

void cd_weighted_records_describe(const cd_weighted_records *weighted, cd_spec *spec) {
    for (size_t c = 0; c < weighted->columns; c++) {
        cd_plugin_column *column = &spec->columns[c];
        *column = (cd_plugin_column){.name = column->name, .library_size = column->library_size};
        cd_column_see(column, weighted->column[c], weighted->count);
    }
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
                               emission->setup.samples > 1 ? weighted->sample + first : NULL};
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

/* `totals` may be NULL. */
static void add_sums(const cd_weighted_records *weighted, const cd_emission *emission,
                     double *statistics, double *totals) {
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

void cd_weighted_records_accumulate(const cd_weighted_records *weighted,
                                    const cd_emission *emission, double *statistics) {
    add_sums(weighted, emission, statistics, NULL);
}

bool cd_weighted_records_update(const cd_weighted_records *weighted, cd_emission *emission,
                                cd_plugin_outcome *outcome) {
    g_autoptr(cd_doubles) statistics = cd_doubles_new(emission->layout.statistics);
    g_autoptr(cd_doubles) totals = cd_doubles_new(emission->layout.totals);
    add_sums(weighted, emission, statistics, totals);
    char message[CD_PLUGIN_MESSAGE] = "";
    cd_plugin_outcome result =
        emission->spec->plugin->update(emission->self, statistics, totals, message);
    if (outcome) *outcome = result;
    if (result == CD_UPDATE_FAILED) return cd_fail("the update failed: %s", message);
    return cd_emission_refresh(emission, message) || cd_fail("after an update, %s", message);
}
