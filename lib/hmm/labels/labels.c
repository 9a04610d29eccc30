#include "hmm/labels/labels.h"

#include "base/error.h"
#include "hmm/labels/label_choices.h"
#include "hmm/labels/label_rules.h"

/* Intervals with no name, strand or TSS are bins, even when they came from a table. */
static bool describes_bins(const cd_model *model, const cd_header *header) {
    if (!header) return model->notes->bin_width > 0;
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

static bool check_stored(const cd_model *model, char **stored, const char *key) {
    return !stored || g_strv_length(stored) == model->states ||
           cd_fail("the model's \"%s\" must be a list with one for each of its %zu states", key,
                   model->states);
}

/* A stored colour that only followed from the stored label gives way along with that label. */
static bool keep_stored(const cd_model *model, size_t state, cd_label_choice *choice) {
    const char *label = cd_text_of_state(model->notes->labels, state) ?: "";
    const char *color = cd_text_of_state(model->notes->colors, state) ?: "";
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

static char *distinct_label(const cd_label_choice *choices, size_t states, size_t state) {
    size_t alike = 0, number = 0;
    for (size_t other = 0; other < states; other++) {
        alike += strcmp(choices[other].label, choices[state].label) == 0;
        if (other == state) number = alike;
    }
    if (alike == 1 || !choices[state].by_rule) return g_strdup(choices[state].label);
    return g_strdup_printf("%s-%zu", choices[state].label, number);
}

static void replace(char ***texts, char **others) {
    g_strfreev(*texts);
    *texts = others;
}

static void store(cd_model *model, const cd_label_choice *choices) {
    char **labels = g_new0(char *, model->states + 1), **colors = g_new0(char *, model->states + 1);
    for (size_t state = 0; state < model->states; state++) {
        const cd_label_choice *choice = &choices[state];
        uint32_t color =
            choice->has_color ? choice->color : cd_color_of_label(choice->label, state + 1);
        labels[state] = distinct_label(choices, model->states, state);
        colors[state] = g_strdup_printf("#%06x", color);
    }
    replace(&model->notes->labels, labels);
    replace(&model->notes->colors, colors);
}

bool cd_labels_assign(cd_model *model, const cd_header *header, const char *override) {
    if (!check_stored(model, model->notes->labels, "labels") ||
        !check_stored(model, model->notes->colors, "colors"))
        return false;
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

static void inherit(char ***texts, char **stored, char **by_rule) {
    if (stored && !g_strv_equal((const char **)stored, (const char **)by_rule))
        replace(texts, g_strdupv(stored));
}

bool cd_labels_inherit(cd_model *model, const cd_model *initial, const cd_header *header) {
    g_autoptr(cd_model) by_rule = cd_model_copy(initial);
    if (!by_rule) return false;
    replace(&by_rule->notes->labels, NULL);
    replace(&by_rule->notes->colors, NULL);
    if (!cd_labels_assign(by_rule, header, NULL)) return false;
    inherit(&model->notes->labels, initial->notes->labels, by_rule->notes->labels);
    inherit(&model->notes->colors, initial->notes->colors, by_rule->notes->colors);
    return true;
}
