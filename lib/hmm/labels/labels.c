/* The built-in rules name a state from the levels of its marks. They need at least two states, and
 * differ for bins and for genes. */
#include "hmm/labels/labels.h"

#include "base/error.h"
#include "base/limits.h"
#include "stream/colors.h"

#define HIGH 0.5
#define SOME 0.2

static const char *weak_label(const cd_levels *levels, size_t state) {
    static const struct {
        const char *marks, *label;
    } choices[] = {{CD_MARKS_PROMOTER, "weak-promoter"},
                   {CD_MARKS_ENHANCER "|" CD_MARKS_ACETYL, "weak-enhancer"},
                   {CD_MARKS_TRANSCRIBED, "weak-transcribed"},
                   {CD_MARKS_POLYCOMB, "weak-polycomb"},
                   {CD_MARKS_HETEROCHROMATIN, "heterochromatin"},
                   {CD_MARKS_INSULATOR, "insulator"},
                   {CD_MARKS_OPEN, "open"}};
    const char *label = "quiescent";
    double highest = SOME;
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        double level = cd_levels_highest(levels, choices[i].marks, state);
        if (level <= highest) continue;
        highest = level;
        label = choices[i].label;
    }
    return label;
}

static const char *label_of_bins(const cd_levels *levels, size_t state) {
    double promoter = cd_levels_highest(levels, CD_MARKS_PROMOTER, state);
    double enhancer = cd_levels_highest(levels, CD_MARKS_ENHANCER, state);
    double acetyl = cd_levels_highest(levels, CD_MARKS_ACETYL, state);
    double transcribed = cd_levels_highest(levels, CD_MARKS_TRANSCRIBED, state);
    double polycomb = cd_levels_highest(levels, CD_MARKS_POLYCOMB, state);
    double heterochromatin = cd_levels_highest(levels, CD_MARKS_HETEROCHROMATIN, state);
    bool repressed = polycomb >= HIGH && acetyl < HIGH;

    if (cd_levels_is_artifact(levels, state)) return "artifact";
    if (repressed && promoter >= SOME) return "bivalent";
    if (promoter >= HIGH)
        return cd_levels_highest(levels, "H3K4me1", state) > promoter ? "promoter-flank"
                                                                      : "promoter";
    if (repressed && enhancer >= HIGH) return "bivalent-enhancer";
    if (transcribed >= HIGH && MAX(enhancer, acetyl) >= HIGH) return "genic-enhancer";
    if (acetyl >= HIGH) return "enhancer";
    if (cd_levels_highest(levels, CD_MARKS_INSULATOR, state) >= HIGH && enhancer < HIGH)
        return "insulator";
    if (enhancer >= HIGH)
        return acetyl < SOME && cd_levels_count(levels, CD_MARKS_ACETYL) ? "weak-enhancer"
                                                                         : "enhancer";
    if (transcribed >= HIGH) return heterochromatin >= HIGH ? "znf-repeats" : "transcribed";
    if (MAX(polycomb, heterochromatin) >= HIGH)
        return polycomb >= heterochromatin ? "polycomb" : "heterochromatin";
    return weak_label(levels, state);
}

static double activity_of(const cd_levels *levels, size_t state) {
    if (cd_levels_count(levels, CD_MARKS_ACTIVE))
        return cd_levels_mean(levels, CD_MARKS_ACTIVE, state);
    return 1 - cd_levels_mean(levels, CD_MARKS_REPRESSIVE, state);
}

static double balance_of(const cd_levels *levels, size_t state) {
    return activity_of(levels, state) - cd_levels_mean(levels, CD_MARKS_POLYCOMB, state) / 2;
}

static const char *label_of_genes(const cd_levels *levels, size_t state, size_t states) {
    bool most_active = true;
    for (size_t other = 0; other < states; other++)
        if (balance_of(levels, other) > balance_of(levels, state)) most_active = false;
    if (most_active) return "active";
    if (states == 2) return "non-active";

    double activity = activity_of(levels, state);
    double polycomb = cd_levels_mean(levels, CD_MARKS_POLYCOMB, state);
    if (activity >= HIGH && polycomb < HIGH) return "active";
    bool bare = activity < SOME && polycomb < HIGH && cd_levels_count(levels, CD_MARKS_ACTIVE);
    return bare ? "null" : "non-active";
}

/* Intervals with no name, strand or TSS are bins, even when they came from a table. */
static bool describes_bins(const cd_header *header) {
    if (header->kind != CD_KIND_ROWS) return true;
    return cd_header_role(header, CD_ROLE_START) != CD_NONE &&
           cd_header_role(header, CD_ROLE_TSS) == CD_NONE &&
           cd_header_role(header, CD_ROLE_STRAND) == CD_NONE &&
           cd_header_role(header, CD_ROLE_ID) == CD_NONE;
}

/* The states of a regression differ in how marks act, and not in which are there. */
static bool marks_can_name(const cd_model *model, const cd_levels *levels, bool of_bins) {
    for (size_t i = 0; i < model->emission_count; i++)
        if (model->emissions[i]->setup.predictors && !of_bins) return false;
    const char *marks = of_bins ? CD_MARKS_KNOWN : CD_MARKS_ACTIVE "|" CD_MARKS_REPRESSIVE;
    return model->states > 1 && cd_levels_count(levels, marks);
}

bool cd_label_is_valid(const char *label) {
    if (!label || !*label || strlen(label) > CD_MAX_NAME) return false;
    for (const char *at = label; *at; at++)
        if (g_ascii_iscntrl(*at)) return false;
    return g_utf8_validate(label, -1, NULL);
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
            choices[state].label = g_strdup(label_of_bins(levels, state));
        else
            choices[state].label = g_strdup(label_of_genes(levels, state, model->states));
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

cd_labels *cd_labels_new(cd_model *model, const cd_header *header) {
    if (!check_stored(model, model->notes->labels, "labels") ||
        !check_stored(model, model->notes->colors, "colors"))
        return NULL;
    bool of_bins = describes_bins(header);
    cd_labels *labels = g_new(cd_labels, 1);
    *labels = (cd_labels){model, of_bins, cd_levels_new(model, header, of_bins),
                          g_new0(cd_label_choice, model->states)};
    return labels;
}

void cd_labels_free(cd_labels *labels) {
    if (!labels) return;
    for (size_t state = 0; state < labels->model->states; state++)
        g_free(labels->choices[state].label);
    g_free(labels->choices);
    cd_levels_free(labels->levels);
    g_free(labels);
}

bool cd_labels_finish(cd_labels *labels) {
    for (size_t state = 0; state < labels->model->states; state++)
        if (!keep_stored(labels->model, state, &labels->choices[state])) return false;
    apply_rules(labels->model, labels->levels, labels->of_bins, labels->choices);
    store(labels->model, labels->choices);
    return true;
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
    g_autoptr(cd_labels) labels = cd_labels_new(by_rule, header);
    if (!labels || !cd_labels_finish(labels)) return false;
    inherit(&model->notes->labels, initial->notes->labels, by_rule->notes->labels);
    inherit(&model->notes->colors, initial->notes->colors, by_rule->notes->colors);
    return true;
}
