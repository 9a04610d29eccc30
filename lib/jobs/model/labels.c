/* A state takes its label and colour from the user, or else from the model, or else from the
 * built-in rules. Rules look at levels, which say from 0 to 1 how strong a mark is in a state.
 *
 * A column's level in a state is (mean - low) / (high - low), kept within 0 and 1, and a mark's
 * level is the mean over its columns. So levels do not depend on the units, nor on the plugin.
 *
 * low and high start as the extremes over the states. Artifacts and very rare states of genes are
 * then left out, since they would dwarf all others. For bins, low becomes the background state's
 * mean, and high is kept well above it, so that a mark with no state of its own stays low. */
#include "jobs/model/labels.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "formats/text/lines.h"
#include "stream/colors.h"

/* Lists of marks are separated by '|'. A column belongs to a mark that its name starts with. */
#define MARKS_PROMOTER "H3K4me3"
#define MARKS_ACETYL "H3K27ac|H3K9ac|H3K9K14ac|H3K14ac|H3K18ac|H3ac|H4K16ac|H4ac|p300|EP300"
#define MARKS_ENHANCER "H3K4me1|H3K4me2"
#define MARKS_TRANSCRIBED "H3K36me3|H3K79me2|H3K79me3"
#define MARKS_OPEN "DNase|ATAC|FAIRE|H2A.Z|H2AZ|H2AFZ|Pol2|PolII|POLR2A"
#define MARKS_INSULATOR "CTCF|RAD21|SMC3"
#define MARKS_POLYCOMB "H3K27me3|H2AK119ub|EZH2|SUZ12"
#define MARKS_HETEROCHROMATIN "H3K9me3|H3K9me2|H4K20me3"
#define MARKS_CONTROL "WCE|input|IgG|control"
#define MARKS_ACTIVE \
    MARKS_PROMOTER "|" MARKS_ACETYL "|" MARKS_ENHANCER "|" MARKS_TRANSCRIBED "|" MARKS_OPEN
#define MARKS_REPRESSIVE MARKS_POLYCOMB "|" MARKS_HETEROCHROMATIN
#define MARKS_KNOWN MARKS_ACTIVE "|" MARKS_REPRESSIVE "|" MARKS_INSULATOR

#define RARE_GENES 0.005     /* share of a state that sets no scale */
#define LOWEST_PRESENCE 0.15 /* of a 0/1 mark at level 1 */
#define LOWEST_FOLD 2.0      /* of any other mark at level 1, over the background */
#define HIGH 0.5
#define SOME 0.2

typedef struct {
    const char *name, *mark;
    bool binary;
    double low, high;
} mark_column;

typedef struct {
    size_t states, count;
    bool of_bins; /* and not of genes */
    mark_column *columns;
    double *means; /* [state][column] */
    bool *unusual; /* [state]: it sets no scale */
} mark_levels;

static void clear_levels(mark_levels *levels) {
    g_free(levels->columns);
    g_free(levels->means);
    g_free(levels->unusual);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mark_levels, clear_levels)

static double mean_of(const mark_levels *levels, const mark_column *one, size_t state) {
    return levels->means[state * levels->count + (size_t)(one - levels->columns)];
}

static double level_of(const mark_levels *levels, const mark_column *one, size_t state) {
    if (!(one->high > one->low)) return 0;
    return CLAMP((mean_of(levels, one, state) - one->low) / (one->high - one->low), 0, 1);
}

static bool starts_with(const char *text, const char *start, size_t length) {
    return text && g_ascii_strncasecmp(text, start, length) == 0;
}

/* Over those marks of a list that the model has; all 0 when it has none. */
typedef struct {
    size_t count;
    double sum, highest;
} level_summary;

static level_summary summarize(const mark_levels *levels, const char *marks, size_t state) {
    level_summary all = {0};
    while (*marks) {
        size_t length = strcspn(marks, "|"), columns = 0;
        double sum = 0;
        for (const mark_column *one = levels->columns; one < levels->columns + levels->count;
             one++) {
            if (!starts_with(one->name, marks, length) && !starts_with(one->mark, marks, length))
                continue;
            sum += level_of(levels, one, state);
            columns++;
        }
        marks += length + (marks[length] == '|');
        if (!columns) continue;
        all.count++;
        all.sum += sum / (double)columns;
        all.highest = fmax(all.highest, sum / (double)columns);
    }
    return all;
}

static size_t count_marks(const mark_levels *levels, const char *marks) {
    return summarize(levels, marks, 0).count;
}

static double highest_level(const mark_levels *levels, const char *marks, size_t state) {
    return summarize(levels, marks, state).highest;
}

static double mean_level(const mark_levels *levels, const char *marks, size_t state) {
    level_summary all = summarize(levels, marks, state);
    return all.count ? all.sum / (double)all.count : 0;
}

static void find_means(mark_levels *levels, const cd_model *model, const cd_header *header) {
    for (size_t e = 0; e < model->emission_count; e++)
        levels->count += model->emissions[e]->setup.responses;
    levels->columns = g_new0(mark_column, levels->count);
    levels->means = g_new(double, (levels->states * levels->count));
    for (size_t e = 0, next = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        const cd_plugin *plugin = emission->spec->plugin;
        for (size_t state = 0; state < levels->states; state++)
            plugin->mean(emission->self, state, levels->means + state * levels->count + next);
        for (size_t c = 0; c < emission->setup.responses; c++) {
            mark_column *one = &levels->columns[next++];
            one->name = emission->setup.columns[c].name;
            one->mark = header->columns[cd_header_find(header, one->name)].attributes.mark;
            one->binary = plugin->support == CD_SUPPORT_BINARY;
        }
    }
}

static void find_extremes(mark_levels *levels) {
    for (mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        one->low = INFINITY;
        one->high = -INFINITY;
        for (size_t state = 0; state < levels->states; state++) {
            if (levels->unusual[state]) continue;
            one->low = fmin(one->low, mean_of(levels, one, state));
            one->high = fmax(one->high, mean_of(levels, one, state));
        }
    }
}

/* Marks that exclude each other are all there, and so is the control. With few states the one
 * state that holds every signal would look the same, so it takes five. */
static bool looks_like_artifact(const mark_levels *levels, size_t state) {
    const char *exclusive[] = {MARKS_PROMOTER, MARKS_TRANSCRIBED, MARKS_POLYCOMB,
                               MARKS_HETEROCHROMATIN, MARKS_CONTROL};
    size_t present = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(exclusive); i++) {
        level_summary group = summarize(levels, exclusive[i], state);
        if (group.count && group.highest < 0.5) return false;
        present += group.count > 0;
    }
    return levels->states >= 5 && present >= 3;
}

static size_t find_background(const mark_levels *levels) {
    size_t background = 0;
    double lowest = INFINITY;
    for (size_t state = 0; state < levels->states; state++) {
        double sum = 0;
        for (size_t i = 0; i < levels->count; i++)
            sum += level_of(levels, &levels->columns[i], state);
        if (sum >= lowest) continue;
        lowest = sum;
        background = state;
    }
    return background;
}

static void measure_from_background(mark_levels *levels, const cd_model *model) {
    size_t background = find_background(levels);
    bool is_most = cd_array_at(model->notes->occupancy, background) > 0.5;
    for (mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        if (is_most || level_of(levels, one, background) < 0.5)
            one->low = mean_of(levels, one, background);
        one->high = fmax(one->high, one->binary ? LOWEST_PRESENCE : LOWEST_FOLD * one->low);
    }
}

/* Intervals with no name, strand or TSS are bins, even when they came from a table. */
static bool describes_bins(const cd_header *header) {
    if (header->kind != CD_KIND_ROWS) return true;
    return cd_header_has(header, CD_ROLE_START) && !cd_header_has(header, CD_ROLE_TSS) &&
           !cd_header_has(header, CD_ROLE_STRAND) && !cd_header_has(header, CD_ROLE_ID);
}

static mark_levels levels_of(const cd_model *model, const cd_header *header) {
    mark_levels levels = {model->states, .of_bins = describes_bins(header),
                          .unusual = g_new0(bool, model->states)};
    find_means(&levels, model, header);
    find_extremes(&levels);
    for (size_t state = 0; state < model->states; state++) {
        double share = cd_array_at(model->notes->occupancy, state); /* NaN if it is not known */
        levels.unusual[state] = levels.of_bins
                                    ? !(share > 0.02) && looks_like_artifact(&levels, state)
                                    : share < RARE_GENES;
    }
    find_extremes(&levels);
    if (levels.of_bins) measure_from_background(&levels, model);
    return levels;
}

/* The built-in rules. They need at least two states, and differ for bins and for genes. */

static const char *weak_label(const mark_levels *levels, size_t state) {
    static const struct {
        const char *marks, *label;
    } choices[] = {{MARKS_PROMOTER, "weak-promoter"},
                   {MARKS_ENHANCER "|" MARKS_ACETYL, "weak-enhancer"},
                   {MARKS_TRANSCRIBED, "weak-transcribed"},
                   {MARKS_POLYCOMB, "weak-polycomb"},
                   {MARKS_HETEROCHROMATIN, "heterochromatin"},
                   {MARKS_INSULATOR, "insulator"},
                   {MARKS_OPEN, "open"}};
    const char *label = "quiescent";
    double highest = SOME;
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        double level = highest_level(levels, choices[i].marks, state);
        if (level <= highest) continue;
        highest = level;
        label = choices[i].label;
    }
    return label;
}

static const char *label_of_bins(const mark_levels *levels, size_t state) {
    double promoter = highest_level(levels, MARKS_PROMOTER, state);
    double enhancer = highest_level(levels, MARKS_ENHANCER, state);
    double acetyl = highest_level(levels, MARKS_ACETYL, state);
    double transcribed = highest_level(levels, MARKS_TRANSCRIBED, state);
    double polycomb = highest_level(levels, MARKS_POLYCOMB, state);
    double heterochromatin = highest_level(levels, MARKS_HETEROCHROMATIN, state);
    bool repressed = polycomb >= HIGH && acetyl < HIGH;

    if (levels->unusual[state]) return "artifact";
    if (repressed && promoter >= SOME) return "bivalent";
    if (promoter >= HIGH)
        return highest_level(levels, "H3K4me1", state) > promoter ? "promoter-flank" : "promoter";
    if (repressed && enhancer >= HIGH) return "bivalent-enhancer";
    if (transcribed >= HIGH && MAX(enhancer, acetyl) >= HIGH) return "genic-enhancer";
    if (acetyl >= HIGH) return "enhancer";
    if (highest_level(levels, MARKS_INSULATOR, state) >= HIGH && enhancer < HIGH)
        return "insulator";
    if (enhancer >= HIGH)
        return acetyl < SOME && count_marks(levels, MARKS_ACETYL) ? "weak-enhancer" : "enhancer";
    if (transcribed >= HIGH) return heterochromatin >= HIGH ? "znf-repeats" : "transcribed";
    if (MAX(polycomb, heterochromatin) >= HIGH)
        return polycomb >= heterochromatin ? "polycomb" : "heterochromatin";
    return weak_label(levels, state);
}

static double activity_of(const mark_levels *levels, size_t state) {
    if (count_marks(levels, MARKS_ACTIVE)) return mean_level(levels, MARKS_ACTIVE, state);
    return 1 - mean_level(levels, MARKS_REPRESSIVE, state);
}

static double balance_of(const mark_levels *levels, size_t state) {
    return activity_of(levels, state) - mean_level(levels, MARKS_POLYCOMB, state) / 2;
}

static const char *label_of_genes(const mark_levels *levels, size_t state) {
    bool most_active = true;
    for (size_t other = 0; other < levels->states; other++)
        if (balance_of(levels, other) > balance_of(levels, state)) most_active = false;
    if (most_active) return "active";
    if (levels->states == 2) return "non-active";

    double activity = activity_of(levels, state);
    double polycomb = mean_level(levels, MARKS_POLYCOMB, state);
    if (activity >= HIGH && polycomb < HIGH) return "active";
    bool bare = activity < SOME && polycomb < HIGH && count_marks(levels, MARKS_ACTIVE);
    return bare ? "null" : "non-active";
}

/* The states of a regression differ in how marks act, and not in which are there. */
static bool marks_can_name(const cd_model *model, const mark_levels *levels) {
    for (size_t i = 0; i < model->emission_count; i++)
        if (model->emissions[i]->setup.predictors && !levels->of_bins) return false;
    const char *marks = levels->of_bins ? MARKS_KNOWN : MARKS_ACTIVE "|" MARKS_REPRESSIVE;
    return model->states > 1 && count_marks(levels, marks);
}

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
    const mark_levels *levels;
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
    if (!count_marks(file->levels, marks))
        cd_warn("%s: no column of the model starts with %s, so its level is 0",
                cd_lines_name(file->lines), marks);
    for (size_t state = 0; state < file->levels->states; state++) {
        double level = highest_level(file->levels, marks, state);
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

static bool read_file(const char *path, const mark_levels *levels, label_choice *choices) {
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

static void apply_rules(const cd_model *model, const mark_levels *levels, label_choice *choices) {
    bool by_marks = marks_can_name(model, levels);
    for (size_t state = 0; state < model->states; state++) {
        if (choices[state].label) continue;
        choices[state].by_rule = true;
        if (!by_marks)
            choices[state].label = g_strdup_printf("state-%zu", state + 1);
        else if (levels->of_bins)
            choices[state].label = g_strdup(label_of_bins(levels, state));
        else
            choices[state].label = g_strdup(label_of_genes(levels, state));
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
    g_auto(mark_levels) levels = levels_of(model, header);
    g_autoptr(GArray) list = g_array_new(false, true, sizeof(label_choice));
    g_array_set_clear_func(list, clear_choice);
    label_choice *choices = (label_choice *)g_array_set_size(list, (guint)model->states)->data;
    if (value &&
        !(g_file_test(value, G_FILE_TEST_EXISTS) ? read_file(value, &levels, choices)
                                                 : read_list(value, choices, model->states)))
        return false;
    for (size_t state = 0; state < model->states; state++)
        if (!keep_stored(model, state, &choices[state])) return false;
    apply_rules(model, &levels, choices);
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
