#include "hmm/fit/richer.h"

#include "base/error.h"

/* The gain in log-likelihood that ends the fit. The shape of the residuals creeps on long after the
 * coefficients have settled. */
#define TOLERANCE 1e-3

static const char *const *richer_options(const cd_emission *emission, unsigned wanted) {
    const cd_plugin *plugin = emission->spec->plugin;
    return plugin->richer ? plugin->richer(emission->self, wanted) : NULL;
}

bool cd_model_has_richer(const cd_model *model, unsigned wanted) {
    for (size_t e = 0; e < model->emission_count; e++)
        if (richer_options(model->emissions[e], wanted)) return true;
    return false;
}

cd_data *cd_data_richer(const cd_data *data, unsigned wanted) {
    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func((GDestroyNotify)cd_spec_unref);
    for (guint e = 0; e < data->specs->len; e++) {
        g_autoptr(cd_emission) plain = cd_emission_new(data->specs->pdata[e], 1);
        if (!plain) return NULL;
        const char *const *options = richer_options(plain, wanted);
        g_ptr_array_add(specs, options ? cd_spec_with_options(plain->spec, options)
                                       : cd_spec_ref(plain->spec));
    }
    return cd_data_under(data, g_steal_pointer(&specs));
}

static bool start_emission(cd_emission *emission, const cd_emission *plain) {
    for (size_t i = 0; i < emission->parameter_count; i++) {
        const cd_plugin_parameter *to = &emission->layout.parameters[i];
        const cd_plugin_parameter *from = cd_emission_parameter(plain, to->name);
        size_t length = cd_emission_length(emission, to);
        if (from && cd_emission_length(plain, from) == length)
            memcpy(to->values, from->values, length * sizeof(double));
    }
    return cd_emission_refresh(emission) ||
           cd_fail("plugin %s: %s", emission->spec->plugin->name, emission->message);
}

cd_model *cd_fit_richer(const cd_model *fitted, const cd_data *data, unsigned wanted,
                        cd_data **records) {
    size_t states = fitted->states;
    g_autoptr(cd_data) view = cd_data_richer(data, wanted);
    g_autoptr(cd_model) start =
        view ? cd_model_new((cd_spec **)view->specs->pdata, view->specs->len, states) : NULL;
    if (!start) return NULL;
    memcpy(start->initial, fitted->initial, states * sizeof(double));
    memcpy(start->transition, fitted->transition, states * states * sizeof(double));
    start->mixture = fitted->mixture;
    for (size_t e = 0; e < start->emission_count; e++)
        if (!start_emission(start->emissions[e], fitted->emissions[e])) return NULL;

    cd_fit_settings settings = cd_fit_defaults(states);
    settings.initial = start;
    settings.distance = fitted->distance;
    settings.mixture = fitted->mixture;
    settings.tolerance = TOLERANCE * MAX(1, (double)data->count / 20000);
    /* The first update may settle a basis, which no later step must extrapolate. */
    cd_fit_settings once = settings;
    once.most_iterations = 1;
    g_autoptr(cd_model) settled = cd_fit(view, &once);
    settings.initial = settled;
    cd_model *model = settled ? cd_fit(view, &settings) : NULL;
    if (model && records) *records = g_steal_pointer(&view);
    return model;
}
