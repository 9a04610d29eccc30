#include "jobs/model/user_labels.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/text/lines.h"
#include "hmm/labels/labels.h"
#include "stream/colors.h"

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
    const cd_levels *levels;
    cd_label_choice *choices;
    size_t states;
} label_file;

/* NULL when the line does not match. */
static GMatchInfo *match(const char *pattern, const char *line) {
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    return g_regex_match(regex, line, 0, &found) ? g_steal_pointer(&found) : NULL;
}

static bool choose(const label_file *file, const GMatchInfo *line, cd_label_choice *choice) {
    g_autofree char *color = g_match_info_fetch_named(line, "color");
    choice->label = g_match_info_fetch_named(line, "label");
    choice->has_color = color && *color;
    if (!cd_label_is_valid(choice->label))
        return cd_lines_fail(file->lines, "a label must be plain text in UTF-8");
    if (choice->has_color && !cd_color_parse(color, &choice->color))
        return cd_lines_fail(file->lines, "'%s' is no colour; write #rrggbb or r,g,b", color);
    return true;
}

static bool read_state(const label_file *file, const GMatchInfo *line) {
    g_autofree char *text = g_match_info_fetch_named(line, "state");
    guint64 state;
    if (!g_ascii_string_to_unsigned(text, 10, 1, file->states, &state, NULL))
        return cd_lines_fail(file->lines, "the model has states 1 to %zu, and no state %s",
                             file->states, text);
    cd_label_choice *choice = &file->choices[state - 1];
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
    if (!cd_levels_count(file->levels, marks))
        cd_warn("%s: no column of the model starts with %s, so its level is 0",
                cd_lines_name(file->lines), marks);
    for (size_t state = 0; state < file->states; state++) {
        double level = cd_levels_highest(file->levels, marks, state);
        bool holds = level == bound ? sign[1] == '=' : (level > bound) == (sign[0] == '>');
        failed[state] |= !holds;
    }
    return true;
}

static bool read_rule(const label_file *file, const GMatchInfo *line) {
    g_autofree char *conditions = g_match_info_fetch_named(line, "conditions");
    g_autofree bool *failed = g_new0(bool, file->states);
    g_autoptr(GMatchInfo) condition = match(CONDITION, conditions);
    do {
        if (!test_condition(file, condition, failed)) return false;
    } while (g_match_info_next(condition, NULL));
    for (size_t state = 0; state < file->states; state++) {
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

static bool read_list(const char *value, cd_label_choice *choices, size_t states) {
    g_auto(GStrv) labels = g_strsplit(value, ",", -1);
    if (g_strv_length(labels) != states)
        return cd_fail_usage("--labels: '%s' is neither a file nor a list of %zu labels, one for "
                             "each state",
                             value, states);
    for (size_t state = 0; state < states; state++) {
        if (!*g_strstrip(labels[state])) continue;
        if (!cd_label_is_valid(labels[state]))
            return cd_fail_usage("--labels: label %zu must be plain text in UTF-8", state + 1);
        choices[state].label = g_strdup(labels[state]);
    }
    return true;
}

static bool read_file(const char *path, cd_labels *labels) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    if (!lines) return false;
    label_file file = {lines, labels->levels, labels->choices, labels->model->states};
    char *line;
    size_t length;
    cd_read status;
    while ((status = cd_lines_next(lines, &line, &length)) == CD_READ_OK)
        if (!read_line(&file, line, length)) return false;
    return status == CD_READ_END && (cd_lines_number(lines) || cd_fail("%s is empty", path));
}

bool cd_label_states(cd_model *model, const cd_header *header, const char *value) {
    g_autoptr(cd_labels) labels = cd_labels_new(model, header);
    if (!labels) return false;
    if (value && !(g_file_test(value, G_FILE_TEST_EXISTS)
                       ? read_file(value, labels)
                       : read_list(value, labels->choices, model->states)))
        return false;
    return cd_labels_finish(labels);
}
