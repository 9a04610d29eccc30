#include "hmm/model/model.h"

#include "base/error.h"

cd_model *cd_model_new(cd_spec *const *specs, size_t spec_count, size_t states) {
    g_autoptr(cd_model) model = g_new0(cd_model, 1);
    model->states = states;
    model->initial = g_new(double, states);
    model->transition = g_new(double, (states * states));
    for (size_t i = 0; i < states; i++) model->initial[i] = 1 / (double)states;
    for (size_t i = 0; i < states * states; i++) model->transition[i] = 1 / (double)states;
    model->notes = cd_notes_new();
    model->emission_count = spec_count;
    model->emissions = g_new0(cd_emission *, spec_count);
    for (size_t i = 0; i < spec_count; i++) {
        model->emissions[i] = cd_emission_new(specs[i], states);
        if (!model->emissions[i]) return NULL;
    }
    return g_steal_pointer(&model);
}

cd_model *cd_model_copy(const cd_model *model) {
    g_autofree cd_spec **specs = g_new(cd_spec *, model->emission_count);
    for (size_t i = 0; i < model->emission_count; i++) specs[i] = model->emissions[i]->spec;
    g_autoptr(cd_model) copy = cd_model_new(specs, model->emission_count, model->states);
    if (!copy || !cd_model_assign(copy, model)) return NULL;
    cd_notes_free(copy->notes);
    copy->notes = cd_notes_copy(model->notes);
    return g_steal_pointer(&copy);
}

void cd_model_free(cd_model *model) {
    if (!model) return;
    for (size_t i = 0; i < model->emission_count; i++) cd_emission_free(model->emissions[i]);
    g_free(model->emissions);
    g_free(model->initial);
    g_free(model->transition);
    cd_notes_free(model->notes);
    g_free(model);
}

static bool refresh(cd_emission *emission) {
    return cd_emission_refresh(emission) ||
           cd_fail("plugin %s: %s", emission->spec->plugin->name, emission->message);
}

/* A plugin may give other shapes to one spec, once that has the figures of its columns. */
static bool assign_emission(cd_emission *emission, const cd_emission *source) {
    bool same = emission->parameter_count == source->parameter_count;
    for (size_t i = 0; same && i < emission->parameter_count; i++) {
        const cd_plugin_parameter *to = &emission->layout.parameters[i];
        const cd_plugin_parameter *from = &source->layout.parameters[i];
        size_t length = cd_emission_length(emission, to);
        same = strcmp(to->name, from->name) == 0 && length == cd_emission_length(source, from);
        if (same) memcpy(to->values, from->values, length * sizeof(double));
    }
    if (emission->libraries && source->libraries && emission->spec == source->spec)
        memcpy(emission->libraries, source->libraries,
               CD_LIBRARY_NOISE * cd_spec_library_count(source->spec) * sizeof(double));
    return same ? refresh(emission) : cd_fail("the models have different emissions");
}

bool cd_model_assign(cd_model *model, const cd_model *source) {
    size_t states = model->states;
    if (states != source->states || model->emission_count != source->emission_count)
        return cd_fail("the models have different numbers of states or emissions");
    memcpy(model->initial, source->initial, states * sizeof(double));
    memcpy(model->transition, source->transition, states * states * sizeof(double));
    model->distance = source->distance;
    model->mixture = source->mixture;
    for (size_t i = 0; i < model->emission_count; i++)
        if (!assign_emission(model->emissions[i], source->emissions[i])) return false;
    return true;
}

static void reorder_rows(double *values, size_t rows, size_t width, const size_t *order) {
    g_autofree double *old = g_memdup2(values, rows * width * sizeof(double));
    for (size_t row = 0; row < rows; row++)
        memcpy(values + row * width, old + order[row] * width, width * sizeof(double));
}

bool cd_model_reorder(cd_model *model, const size_t *order) {
    size_t states = model->states;
    reorder_rows(model->initial, states, 1, order);
    reorder_rows(model->transition, states, states, order);
    for (size_t from = 0; from < states; from++)
        reorder_rows(model->transition + from * states, states, 1, order);

    for (size_t i = 0; i < model->emission_count; i++) {
        cd_emission *emission = model->emissions[i];
        for (size_t j = 0; j < emission->parameter_count; j++) {
            const cd_plugin_parameter *parameter = &emission->layout.parameters[j];
            size_t width = cd_emission_length(emission, parameter) / states;
            if (!parameter->shared) reorder_rows(parameter->values, states, width, order);
        }
        if (!refresh(emission)) return false;
    }
    return true;
}

size_t cd_model_emission_parameters(const cd_model *model) {
    size_t count = 0;
    for (size_t i = 0; i < model->emission_count; i++)
        count += model->emissions[i]->layout.free_parameters;
    return count;
}

size_t cd_model_free_parameters(const cd_model *model) {
    size_t rows = model->mixture ? 1 : model->states + 1;
    return rows * (model->states - 1) + cd_model_emission_parameters(model);
}

cd_model *cd_model_bind(const cd_stored_model *stored, const cd_header *header) {
    double width = stored->notes->bin_width;
    if (width > 0 && header && header->bin_width && (double)header->bin_width != width)
        return cd_fail_null(
            "the model is for a bin width of %.0f, but the stream's is %" G_GINT64_FORMAT, width,
            header->bin_width);
    size_t states = stored->states, count = stored->emission_count;
    g_autoptr(cd_model) model = g_new(cd_model, 1);
    *model = (cd_model){states,
                        g_memdup2(stored->initial->values, states * sizeof(double)),
                        g_memdup2(stored->transition->values, states * states * sizeof(double)),
                        stored->distance,
                        stored->mixture,
                        count,
                        g_new0(cd_emission *, count),
                        cd_notes_copy(stored->notes)};
    for (size_t i = 0; i < count; i++) {
        model->emissions[i] = cd_emission_bind(&stored->emissions[i], states, header);
        if (model->emissions[i]) continue;
        if (count > 1) cd_fail_context("emission %zu", i + 1);
        return NULL;
    }
    return g_steal_pointer(&model);
}

cd_stored_model *cd_model_store(const cd_model *model) {
    size_t shape[] = {model->states, model->states};
    g_autoptr(cd_stored_model) stored = cd_stored_model_new(model->states, model->emission_count);
    stored->initial = cd_array_new("initial", 1, shape, model->initial);
    stored->transition = cd_array_new("transition", 2, shape, model->transition);
    stored->distance = model->distance;
    stored->mixture = model->mixture;
    cd_notes_free(stored->notes);
    stored->notes = cd_notes_copy(model->notes);
    if (!cd_array_check_finite(stored->initial) || !cd_array_check_finite(stored->transition))
        return NULL;
    for (size_t i = 0; i < model->emission_count; i++)
        if (!cd_emission_store(model->emissions[i], &stored->emissions[i])) return NULL;
    return g_steal_pointer(&stored);
}
