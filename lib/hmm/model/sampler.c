/* Variances are scaled without knowing the family. A draw x becomes c + k (x - c). With no
 * predictors c is the state's mean, and k = sqrt(scale). Otherwise the mean is unknown, and c is
 * the average of x and n - 1 further draws. The variance is then 1 / n + k^2 (1 - 1 / n) times the
 * old one, which gives k; a normal response stays normal. */
#include "hmm/model/sampler.h"

#include <math.h>

#include "base/error.h"
#include "base/variates.h"

/* Tries `likely` first: chains mostly stay where they are. */
static size_t choose(const double *probabilities, size_t count, size_t likely, cd_random *random) {
    double left = cd_random_uniform(random) - probabilities[likely];
    size_t chosen = likely;
    for (size_t i = 0; left >= 0 && i < count; i++) {
        if (i == likely || probabilities[i] == 0) continue;
        chosen = i;
        left -= probabilities[i];
    }
    return chosen;
}

size_t cd_sampler_state(const cd_model *model, size_t previous, double gap, cd_random *random) {
    size_t states = model->states;
    if (previous == CD_NONE) return choose(model->initial, states, 0, random);
    if (model->distance > 0 && cd_random_uniform(random) < exp(-gap / model->distance))
        return previous;
    return choose(model->transition + previous * states, states, previous, random);
}

static void average_draws(const cd_emission *emission, size_t state, size_t sample, size_t draws,
                          const cd_plugin_random *variates, const double *first, double *average) {
    size_t responses = emission->setup.responses, count = responses + emission->setup.predictors;
    double values[count];
    memcpy(values, first, sizeof values);
    memset(average, 0, responses * sizeof(double));
    for (size_t draw = 0; draw < draws; draw++) {
        if (draw) emission->spec->plugin->sample(emission->self, state, sample, variates, values);
        for (size_t i = 0; i < responses; i++) average[i] += values[i] / (double)draws;
    }
}

void cd_sampler_values(const cd_emission *emission, size_t state, size_t sample,
                       double variance_scale, cd_random *random, double *values) {
    const cd_plugin *plugin = emission->spec->plugin;
    cd_plugin_random variates = cd_variates_plugin(random);
    plugin->sample(emission->self, state, sample, &variates, values);
    if (variance_scale == 1 || plugin->support != CD_SUPPORT_REAL) return;

    double centre[emission->setup.responses], stretch = sqrt(variance_scale);
    if (emission->setup.predictors) {
        double draws = ceil(1 / variance_scale) + 1;
        average_draws(emission, state, sample, (size_t)draws, &variates, values, centre);
        stretch = sqrt((draws * variance_scale - 1) / (draws - 1));
    } else {
        plugin->mean(emission->self, state, centre);
    }
    for (size_t i = 0; i < emission->setup.responses; i++)
        values[i] = centre[i] + stretch * (values[i] - centre[i]);
}

static bool is_ready(const cd_plugin_setup *setup, GHashTable *undrawn) {
    for (size_t i = 0; i < setup->predictors; i++)
        if (g_hash_table_contains(undrawn, setup->columns[setup->responses + i].name)) return false;
    return true;
}

size_t *cd_sampler_order(const cd_model *model) {
    size_t count = model->emission_count;
    g_autofree size_t *order = g_new(size_t, count);
    g_autoptr(GHashTable) undrawn = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        order[i] = i;
        const cd_plugin_setup *setup = &model->emissions[i]->setup;
        for (size_t c = 0; c < setup->responses; c++)
            if (!g_hash_table_add(undrawn, (void *)setup->columns[c].name))
                return cd_fail_null("two emissions would draw column '%s'", setup->columns[c].name);
    }
    for (size_t done = 0; done < count; done++) {
        size_t next = done;
        while (next < count && !is_ready(&model->emissions[order[next]]->setup, undrawn)) next++;
        if (next == count) return cd_fail_null("the emissions predict each other in a circle");
        size_t chosen = order[next];
        order[next] = order[done];
        order[done] = chosen;
        const cd_plugin_setup *setup = &model->emissions[chosen]->setup;
        for (size_t c = 0; c < setup->responses; c++)
            g_hash_table_remove(undrawn, setup->columns[c].name);
    }
    return g_steal_pointer(&order);
}
