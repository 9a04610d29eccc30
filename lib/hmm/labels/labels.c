#include "hmm/labels/labels.h"

#include "base/error.h"
#include "hmm/labels/label_choices.h"
#include "hmm/labels/label_rules.h"

/* Intervals with no name, strand or TSS are bins, even when they came from a table. */
static bool describes_bins(const cd_model *model, const cd_header *header) {
    if (!header) return json_number_value(json_object_get(model->notes, "bin_width")) > 0;
    if (header->kind != CD_KIND_ROWS) return true;
    return cd_header_role(header, CD_ROLE_START) != CD_NONE &&
           cd_header_role(header, CD_ROLE_TSS) == CD_NONE &&
           cd_header_role(header, CD_ROLE_STRAND) == CD_NONE &&
           cd_header_role(header, CD_ROLE_ID) == CD_NONE;
}

/* The states of a regression differ in how marks act, and not in which are there. */
static bool marks_can_name(const cd_model *model, const cd_levels *levels, bool of_bins) {
    for (size_t i = 0; i < model->emission_count; i++)
        if (model->emissions[i]->spec->plugin->takes_predictors &&
            model->emissions[i]->setup.predictors && !of_bins)
            return false;
    const char *marks = of_bins ? CD_MARKS_KNOWN : CD_MARKS_ACTIVE "|" CD_MARKS_REPRESSIVE;
    return model->states > 1 && cd_levels_count(levels, marks);
}

static bool check_stored(const cd_model *model, const char *key) {
    const json_t *stored = json_object_get(model->notes, key);
    return !stored || json_array_size(stored) == model->states ||
           cd_fail("the model's \"%s\" must be a list with one for each of its %zu states", key,
                   model->states);
}

static const char *stored_text(const cd_model *model, const char *key, size_t state) {
    const char *text = json_string_value(json_array_get(json_object_get(model->notes, key), state));
    return text ? text : "";
}

/* A stored colour that only followed from the stored label gives way along with that label. */
static bool keep_stored(const cd_model *model, size_t state, cd_label_choice *choice) {
    const char *label = stored_text(model, "labels", state);
    const char *color = stored_text(model, "colors", state);
    if (*color && !choice->has_color) {
        if (!cd_color_parse(color, &choice->color))
            return cd_fail("the model's colour '%s' is not of the form #rrggbb", color);
        choice->has_color = !choice->label || choice->color != cd_color_of_label(label, state + 1);
    }
    if (choice->label || !*label) return true;
    choice->label = g_strdup(label);
    return cd_label_is_valid(label) ||
           cd_fail("the model's label of state %zu must be one line of plain text", state + 1);
}

static void apply_rules(const cd_model *model, const cd_levels *levels, bool of_bins,
                        cd_label_choice *choices) {
    bool by_marks = marks_can_name(model, levels, of_bins);
    for (size_t state = 0; state < model->states; state++) {
        if (choices[state].label) continue;
        choices[state].by_rule = true;
        if (!by_marks)
            choices[state].label = g_strdup_printf("state-%zu", state + 1);
        else if (of_bins)
            choices[state].label = g_strdup(cd_label_of_bins(levels, state));
        else
            choices[state].label = g_strdup(cd_label_of_genes(levels, state, model->states));
    }
}

static json_t *distinct_label(const cd_label_choice *choices, size_t states, size_t state) {
    size_t alike = 0, number = 0;
    for (size_t other = 0; other < states; other++) {
        alike += strcmp(choices[other].label, choices[state].label) == 0;
        if (other == state) number = alike;
    }
    if (alike == 1 || !choices[state].by_rule) return json_string(choices[state].label);
    return json_sprintf("%s-%zu", choices[state].label, number);
}

static void store(cd_model *model, const cd_label_choice *choices) {
    json_t *labels = json_array(), *colors = json_array();
    for (size_t state = 0; state < model->states; state++) {
        const cd_label_choice *choice = &choices[state];
        uint32_t color =
            choice->has_color ? choice->color : cd_color_of_label(choice->label, state + 1);
        json_array_append_new(labels, distinct_label(choices, model->states, state));
        json_array_append_new(colors, json_sprintf("#%06x", color));
    }
    json_object_set_new(model->notes, "labels", labels);
    json_object_set_new(model->notes, "colors", colors);
}

bool cd_labels_assign(cd_model *model, const cd_header *header, const char *override) {
    if (!check_stored(model, "labels") || !check_stored(model, "colors")) return false;
    bool of_bins = describes_bins(model, header);
    g_autoptr(cd_levels) levels = cd_levels_new(model, header, of_bins);
    g_autofree cd_label_choice *choices = g_new0(cd_label_choice, model->states);

    bool ok = !override || cd_label_choices_read(override, levels, choices, model->states);
    for (size_t state = 0; ok && state < model->states; state++)
        ok = keep_stored(model, state, &choices[state]);
    if (ok) {
        apply_rules(model, levels, of_bins, choices);
        store(model, choices);
    }
    for (size_t state = 0; state < model->states; state++) g_free(choices[state].label);
    return ok;
}

bool cd_labels_inherit(cd_model *model, const cd_model *initial, const cd_header *header) {
    static const char *const keys[] = {"labels", "colors"};
    g_autoptr(cd_model) by_rule = cd_model_copy(initial);
    if (!by_rule) return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) json_object_del(by_rule->notes, keys[i]);
    if (!cd_labels_assign(by_rule, header, NULL)) return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        json_t *stored = json_object_get(initial->notes, keys[i]);
        if (stored && !json_equal(stored, json_object_get(by_rule->notes, keys[i])))
            json_object_set(model->notes, keys[i], stored);
    }
    return true;
}
