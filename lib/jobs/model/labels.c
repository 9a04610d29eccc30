/* A state takes its label and colour from the user, or else from the model, or else from the
 * built-in rules. This file reads the user's choices, and settles which of the three wins. */
#include "jobs/model/labels.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/text/lines.h"
#include "jobs/model/label_rules.h"
#include "stream/colors.h"

typedef struct {
    char *label;  /* owned; NULL while undecided */
    bool by_rule; /* several states may have it, and are then numbered */
    bool has_color;
    uint32_t color;
} label_choice;

static void clear_choice(void *choice) { g_free(((label_choice *)choice)->label); }

/* Whether text can stand as a label in a table or a BED file. */
static bool is_valid_label(const char *label) {
    if (!*label || strlen(label) > CD_MAX_NAME) return false;
    for (const char *at = label; *at; at++)
        if (g_ascii_iscntrl(*at)) return false;
    return g_utf8_validate(label, -1, NULL);
}

/* The user's choices, from --labels. */

/* Patterns work on bytes, where \s or a line break could match part of a letter in UTF-8. */
#define GAP "[ \\t,;\"]"
#define LABEL_AND_COLOR                                       \
    "(?<label>(?![#,; \\t])[^\\t\"<>]*?[^ \\t,;\"<>])(?:" GAP \
    "+(?<color>#\\w*|\\d+, ?\\d+, ?\\d+))?"
#define CONDITION "([^ \\t,;\"<>]+) *([<>]=?) *(\\d*\\.?\\d+)"
#define STATE_LINE "^" GAP "*(?i:E|U|state[- ]?)?(?<state>\\d+)" GAP "+" LABEL_AND_COLOR GAP "*$"
#define RULE_LINE "^" GAP "*" LABEL_AND_COLOR "(?<conditions>(?:" GAP "+" CONDITION ")+)" GAP "*$"
#define IGNORED_LINE "^" GAP "*(#(?!N/A|[A-Z/0]+[!?]).*|(?i:state" GAP "+(label|name).*))?$"

typedef struct {
    cd_lines *lines;
    const cd_mark_levels *levels;
    label_choice *choices; /* [state] */
} label_file;

/* NULL when the line does not match. */
static GMatchInfo *match(const char *pattern, const char *line) {
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    return g_regex_match(regex, line, 0, &found) ? g_steal_pointer(&found) : NULL;
}

static bool choose(const label_file *file, const GMatchInfo *line, label_choice *choice) {
    g_autofree char *color = g_match_info_fetch_named(line, "color");
    choice->label = g_match_info_fetch_named(line, "label");
    choice->has_color = color && *color;
    if (!is_valid_label(choice->label))
        return cd_lines_fail(file->lines, "a label must be plain text in UTF-8");
    if (choice->has_color && !cd_color_parse(color, &choice->color))
        return cd_lines_fail(file->lines, "'%s' is no colour; write #rrggbb or r,g,b", color);
    return true;
}

static bool read_state(const label_file *file, const GMatchInfo *line) {
    g_autofree char *text = g_match_info_fetch_named(line, "state");
    guint64 state;
    if (!g_ascii_string_to_unsigned(text, 10, 1, file->levels->states, &state, NULL))
        return cd_lines_fail(file->lines, "the model has states 1 to %zu, and no state %s",
                             file->levels->states, text);
    label_choice *choice = &file->choices[state - 1];
    if (choice->label && !choice->by_rule)
        return cd_lines_fail(file->lines, "state %s has a label already", text);
    g_free(choice->label);
    choice->by_rule = false;
    return choose(file, line, choice);
}

/* Sets failed[state] where the condition does not hold. */
static bool test_condition(const label_file *file, const GMatchInfo *condition, bool *failed) {
    g_auto(GStrv) parts = g_match_info_fetch_all(condition);
    const char *marks = parts[1], *sign = parts[2];
    double bound = g_ascii_strtod(parts[3], NULL);
    if (bound > 1) return cd_lines_fail(file->lines, "levels run from 0 to 1, not to %s", parts[3]);
    if (isnan(cd_named_level(file->levels, marks, 0)))
        cd_warn("%s: no column of the model starts with %s, so its level is 0",
                cd_lines_name(file->lines), marks);
    for (size_t state = 0; state < file->levels->states; state++) {
        double level = fmax(0, cd_named_level(file->levels, marks, state));
        bool holds = level == bound ? sign[1] == '=' : (level > bound) == (sign[0] == '>');
        failed[state] |= !holds;
    }
    return true;
}

static bool read_rule(const label_file *file, const GMatchInfo *line) {
    g_autofree char *conditions = g_match_info_fetch_named(line, "conditions");
    g_autofree bool *failed = g_new0(bool, file->levels->states);
    g_autoptr(GMatchInfo) condition = match(CONDITION, conditions);
    do {
        if (!test_condition(file, condition, failed)) return false;
    } while (g_match_info_next(condition, NULL));
    for (size_t state = 0; state < file->levels->states; state++) {
        if (failed[state] || file->choices[state].label) continue;
        file->choices[state].by_rule = true;
        if (!choose(file, line, &file->choices[state])) return false;
    }
    return true;
}

static bool read_line(const label_file *file, const char *line, size_t length) {
    if (length > 4 * CD_MAX_NAME) return cd_lines_fail(file->lines, "too long for a label");
    g_autoptr(GMatchInfo) ignored = match(IGNORED_LINE, line);
    if (ignored) return true;
    g_autoptr(GMatchInfo) rule = match(RULE_LINE, line);
    if (rule) return read_rule(file, rule);
    g_autoptr(GMatchInfo) state = match(STATE_LINE, line);
    if (state) return read_state(file, state);
    return cd_lines_fail(file->lines, "expected 'STATE LABEL [COLOUR]', or a rule such as "
                                      "'LABEL [COLOUR] H3K4me3>0.5'");
}

static bool read_list(const char *value, label_choice *choices, size_t states) {
    g_auto(GStrv) labels = g_strsplit(value, ",", -1);
    if (g_strv_length(labels) != states)
        return cd_fail_usage("--labels: '%s' is neither a file nor a list of %zu labels, one for "
                             "each state",
                             value, states);
    for (size_t state = 0; state < states; state++) {
        if (!*g_strstrip(labels[state])) continue;
        if (!is_valid_label(labels[state]))
            return cd_fail_usage("--labels: label %zu must be plain text in UTF-8", state + 1);
        choices[state].label = g_strdup(labels[state]);
    }
    return true;
}

static bool read_file(const char *path, const cd_mark_levels *levels, label_choice *choices) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    if (!lines) return false;
    label_file file = {lines, levels, choices};
    char *line;
    size_t length;
    cd_read status;
    while ((status = cd_lines_next(lines, &line, &length)) == CD_READ_OK)
        if (!read_line(&file, line, length)) return false;
    return status == CD_READ_END && (cd_lines_number(lines) || cd_fail("%s is empty", path));
}

static bool check_stored(const cd_model *model, char **stored, const char *key) {
    return !stored || g_strv_length(stored) == model->states ||
           cd_fail("the model's \"%s\" must be a list with one for each of its %zu states", key,
                   model->states);
}

/* A stored colour that only followed from the stored label gives way along with that label. */
static bool keep_stored(const cd_model *model, size_t state, label_choice *choice) {
    const char *label = cd_text_of_state(model->notes->labels, state) ?: "";
    const char *color = cd_text_of_state(model->notes->colors, state) ?: "";
    if (*color && !choice->has_color) {
        if (!cd_color_parse(color, &choice->color))
            return cd_fail("the model's colour '%s' is not of the form #rrggbb", color);
        choice->has_color = !choice->label || choice->color != cd_color_of_label(label, state + 1);
    }
    if (choice->label || !*label) return true;
    choice->label = g_strdup(label);
    return is_valid_label(label) ||
           cd_fail("the model's label of state %zu must be one line of plain text", state + 1);
}

/* Intervals with no name, strand or TSS are bins, even when they came from a table. */
static bool describes_bins(const cd_header *header) {
    if (header->kind != CD_KIND_ROWS) return true;
    return cd_header_has(header, CD_ROLE_START) && !cd_header_has(header, CD_ROLE_TSS) &&
           !cd_header_has(header, CD_ROLE_STRAND) && !cd_header_has(header, CD_ROLE_ID);
}

/* `folds` is NULL for genes. The states of a regression on genes differ in how marks act, and not
 * in which are there. */
static void apply_rules(const cd_model *model, const cd_mark_levels *levels,
                        const cd_mark_folds *folds, label_choice *choices) {
    bool by_marks = model->states > 1;
    for (size_t i = 0; i < model->emission_count; i++)
        if (model->emissions[i]->setup.predictors && !folds) by_marks = false;
    for (size_t state = 0; state < model->states; state++) {
        label_choice *choice = &choices[state];
        if (choice->label) continue;
        choice->by_rule = true;
        if (by_marks)
            choice->label =
                folds ? cd_label_of_bins(folds, state) : cd_label_of_genes(levels, state);
        if (!choice->label) choice->label = g_strdup_printf("state-%zu", state + 1);
    }
}

static char *distinct_label(const label_choice *choices, size_t states, size_t state) {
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

static void store(cd_model *model, const label_choice *choices) {
    char **labels = g_new0(char *, model->states + 1), **colors = g_new0(char *, model->states + 1);
    for (size_t state = 0; state < model->states; state++) {
        const label_choice *choice = &choices[state];
        uint32_t color =
            choice->has_color ? choice->color : cd_color_of_label(choice->label, state + 1);
        labels[state] = distinct_label(choices, model->states, state);
        colors[state] = g_strdup_printf("#%06x", color);
    }
    replace(&model->notes->labels, labels);
    replace(&model->notes->colors, colors);
}

bool cd_label_states(cd_model *model, const cd_header *header, const char *value) {
    if (!check_stored(model, model->notes->labels, "labels") ||
        !check_stored(model, model->notes->colors, "colors"))
        return false;
    g_autoptr(cd_mark_levels) levels = cd_mark_levels_new(model, header);
    g_autoptr(cd_mark_folds) folds =
        describes_bins(header) ? cd_mark_folds_new(levels, model) : NULL;
    if (folds)
        cd_mark_levels_for_bins(levels, model, folds->artifact);
    else
        cd_mark_levels_for_genes(levels, model);
    g_autoptr(GArray) list = g_array_new(false, true, sizeof(label_choice));
    g_array_set_clear_func(list, clear_choice);
    label_choice *choices = (label_choice *)g_array_set_size(list, (guint)model->states)->data;
    if (value &&
        !(g_file_test(value, G_FILE_TEST_EXISTS) ? read_file(value, levels, choices)
                                                 : read_list(value, choices, model->states)))
        return false;
    for (size_t state = 0; state < model->states; state++)
        if (!keep_stored(model, state, &choices[state])) return false;
    apply_rules(model, levels, folds, choices);
    store(model, choices);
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
    if (!cd_label_states(by_rule, header, NULL)) return false;
    inherit(&model->notes->labels, initial->notes->labels, by_rule->notes->labels);
    inherit(&model->notes->colors, initial->notes->colors, by_rule->notes->colors);
    return true;
}
