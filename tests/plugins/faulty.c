/* A sound plugin with the one fault that the environment variable FAULT names. */
#define chromdom_plugin sound_plugin
#include "../abi1/unit-normal.c" // NOLINT(bugprone-suspicious-include)
#undef chromdom_plugin

cd_plugin chromdom_plugin;

static bool has(const char *fault) {
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void *faulty_create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    void *self = create(setup, layout, message);
    if (has("no-values")) layout->parameters[0].values = NULL;
    if (self && has("unlisted")) layout->parameters[0].name = NULL;
    return self;
}

static void faulty_density(const void *instance, const cd_plugin_records *records, double *out) {
    size_t states = ((const normal *)instance)->states;
    if (has("stores")) memset(out, 0, states * CD_PLUGIN_STRIDE * sizeof(double));
    log_density(instance, records, out);
    bool nan = has("nan"), unnormalised = has("unnormalised"), missing = has("missing");
    for (size_t state = 0; state < states; state++, out += CD_PLUGIN_STRIDE) {
        for (size_t i = 0; i < records->count; i++) {
            if (nan) out[i] = NAN;
            if (isnan(records->column[0][i]) ? missing : unnormalised) out[i] -= 0.01;
        }
    }
}

static void faulty_accumulate(const void *instance, const cd_plugin_records *records,
                              const double *weight, double *sums) {
    if (has("resets")) memset(sums, 0, 2 * ((const normal *)instance)->states * sizeof(double));
    accumulate(instance, records, weight, sums);
}

static cd_plugin_outcome faulty_update(void *instance, const double *sums, const double *totals,
                                       char *message) {
    normal *self = instance;
    if (has("idle")) return CD_UPDATE_DONE;
    if (has("gives-up")) {
        snprintf(message, CD_PLUGIN_MESSAGE, "no fit today");
        return CD_UPDATE_FAILED;
    }
    double before = self->mean[0];
    if (has("forgets")) self->mean[self->states / 2] = 0;
    update(instance, sums, totals, message);
    if (has("overshoots")) self->mean[0] += 1.5 * (self->mean[0] - before);
    return CD_UPDATE_DONE;
}

static void faulty_sample(const void *instance, size_t state, size_t sample_index,
                          const cd_plugin_random *random, double *values) {
    sample(instance, state, sample_index, random, values);
    if (has("biased")) *values += 0.2;
    if (has("draws-nan")) *values = NAN;
}

static void faulty_randomize(void *instance, const cd_plugin_random *random) {
    ((normal *)instance)->mean[0] = has("bad-start") ? INFINITY : random->normal(random->source);
}

__attribute__((constructor)) static void spoil(void) {
    chromdom_plugin = sound_plugin;
    chromdom_plugin.name = has("name") ? "../faulty" : "faulty";
    chromdom_plugin.abi += has("abi");
    chromdom_plugin.size -= has("size") ? 8 : 0;
    chromdom_plugin.create = faulty_create;
    chromdom_plugin.log_density = faulty_density;
    chromdom_plugin.accumulate = faulty_accumulate;
    chromdom_plugin.update = has("no-update") ? NULL : faulty_update;
    chromdom_plugin.sample = faulty_sample;
    chromdom_plugin.randomize = faulty_randomize;
}
