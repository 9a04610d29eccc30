/* The file's first line is: states, marks, an order letter, log-likelihood, iterations. Then come
 *
 *     probinit STATE P    transitionprobs FROM TO P    emissionprobs STATE INDEX MARK VALUE P
 *
 * with states from 1, mark indices from 0, and a line for each VALUE, 0 and 1. */
#include "formats/chromhmm/chromhmm_model.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "formats/chromhmm/chromhmm_table.h"

typedef struct {
    cd_lines *lines;
    GPtrArray *split;
    char **fields; /* of the current line */
    size_t field_count;
    size_t states, marks;
    json_t *initial, *transition, *columns;
    json_t *emission[2]; /* of the values 0 and 1; null marks what the file has not given yet */
} model_text;

static cd_read next_fields(model_text *text) {
    cd_read read = cd_chromhmm_fields(text->lines, text->split);
    text->fields = (char **)text->split->pdata;
    text->field_count = text->split->len;
    return read;
}

static bool number_at(const model_text *text, size_t field, double *value) {
    return field < text->field_count &&
           cd_number_parse(text->fields[field], strlen(text->fields[field]), value) &&
           isfinite(*value);
}

static bool whole_at(const model_text *text, size_t field, const char *what, size_t least,
                     size_t most, size_t *value) {
    double number;
    if (!number_at(text, field, &number) || number < (double)least || number > (double)most ||
        number != floor(number))
        return cd_lines_fail(text->lines, "expected %s from %zu to %zu in field %zu", what, least,
                             most, field + 1);
    *value = (size_t)number;
    return true;
}

static json_t *unset_row(size_t count) {
    json_t *row = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(row, json_null());
    return row;
}

/* Rows are made when a line names them, so that a short file cannot claim much memory. */
static json_t *row_of(json_t *matrix, size_t state, size_t length) {
    if (json_is_null(json_array_get(matrix, state - 1)))
        json_array_set_new(matrix, state - 1, unset_row(length));
    return json_array_get(matrix, state - 1);
}

static bool set_probability(const model_text *text, json_t *row, size_t index) {
    double value;
    /* Sums in floating point leave ChromHMM's own values a rounding error above 1. */
    if (!number_at(text, text->field_count - 1, &value) || value < 0 || value > 1 + 1e-9)
        return cd_lines_fail(text->lines, "expected a probability, not '%.40s'",
                             text->fields[text->field_count - 1]);
    if (!json_is_null(json_array_get(row, index)))
        return cd_lines_fail(text->lines, "this probability was already given");
    return json_array_set_new(row, index, json_real(MIN(value, 1))) == 0;
}

static bool read_emission(const model_text *text, size_t state) {
    size_t mark = 0, value = 0;
    if (!whole_at(text, 2, "a mark's index", 0, text->marks - 1, &mark) ||
        !whole_at(text, 4, "a value", 0, 1, &value))
        return false;
    const char *name = text->fields[3];
    const char *known = json_string_value(json_array_get(text->columns, mark));
    if (known && strcmp(known, name) != 0)
        return cd_lines_fail(text->lines, "mark %zu was %s before, and is %s here", mark, known,
                             name);
    if (!known && json_array_set_new(text->columns, mark, json_string(name)) != 0)
        return cd_lines_fail(text->lines, "the mark's name is not UTF-8");
    return set_probability(text, row_of(text->emission[value], state, text->marks), mark);
}

static bool read_parameter(const model_text *text) {
    const char *kind = text->fields[0];
    size_t fields = g_ascii_strcasecmp(kind, "probinit") == 0          ? 3
                    : g_ascii_strcasecmp(kind, "transitionprobs") == 0 ? 4
                    : g_ascii_strcasecmp(kind, "emissionprobs") == 0   ? 6
                                                                       : 0;
    if (fields == 0)
        return cd_lines_fail(
            text->lines, "expected probinit, transitionprobs or emissionprobs, not '%.40s'", kind);
    if (fields != text->field_count)
        return cd_lines_fail(text->lines, "expected %zu fields in a line of %s", fields, kind);
    size_t state = 0, to = 0;
    if (!whole_at(text, 1, "a state", 1, text->states, &state)) return false;
    if (fields == 3) return set_probability(text, text->initial, state - 1);
    if (fields == 6) return read_emission(text, state);
    return whole_at(text, 2, "a state", 1, text->states, &to) &&
           set_probability(text, row_of(text->transition, state, text->states), to - 1);
}

static bool is_complete(const json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++)
        if (!is_complete(json_array_get(values, i))) return false;
    return !json_is_null(values);
}

static double cell_of(const json_t *matrix, size_t row, size_t column) {
    return json_number_value(json_array_get(json_array_get(matrix, row), column));
}

static bool check_whole(const model_text *text) {
    const char *name = cd_lines_name(text->lines);
    const char *lacking = !is_complete(text->initial)      ? "probinit"
                          : !is_complete(text->transition) ? "transitionprobs"
                          : !is_complete(text->emission[0]) || !is_complete(text->emission[1])
                              ? "emissionprobs"
                              : NULL;
    if (lacking)
        return cd_fail("%s lacks some %s lines of a model with %zu states and %zu marks", name,
                       lacking, text->states, text->marks);
    for (size_t state = 0; state < text->states; state++)
        for (size_t mark = 0; mark < text->marks; mark++)
            if (fabs(cell_of(text->emission[0], state, mark) +
                     cell_of(text->emission[1], state, mark) - 1) > 1e-6)
                return cd_fail("%s: the two emissionprobs of %s in state %zu do not sum to 1", name,
                               json_string_value(json_array_get(text->columns, mark)), state + 1);
    return true;
}

static bool read_first_line(model_text *text) {
    double number;
    cd_read read = next_fields(text);
    if (read == CD_READ_FAILED) return false;
    if (read == CD_READ_END || !number_at(text, 0, &number))
        return cd_fail("%s is no model: expected JSON, or ChromHMM's model_K.txt",
                       cd_lines_name(text->lines));
    return whole_at(text, 0, "a number of states", 1, CD_MAX_STATES, &text->states) &&
           whole_at(text, 1, "a number of marks", 1, CD_MAX_COLUMNS, &text->marks);
}

json_t *cd_chromhmm_model_read_lines(cd_lines *lines) {
    g_autoptr(GPtrArray) split = g_ptr_array_new();
    model_text text = {.lines = lines, .split = split};
    if (!read_first_line(&text)) return NULL;
    G_GNUC_UNUSED g_autoptr(json_t) absent = text.emission[0] = unset_row(text.states);
    text.emission[1] = unset_row(text.states);
    text.initial = unset_row(text.states);
    text.transition = unset_row(text.states);
    text.columns = unset_row(text.marks);
    g_autoptr(json_t) model =
        json_pack("{s:i, s:I, s:o, s:o, s:[{s:s, s:o, s:{s:o}}]}", "format", 1, "states",
                  (json_int_t)text.states, "initial", text.initial, "transition", text.transition,
                  "emissions", "plugin", "bernoulli", "columns", text.columns, "parameters",
                  "probability", text.emission[1]);
    cd_read read;
    while ((read = next_fields(&text)) == CD_READ_OK)
        if (!read_parameter(&text)) return NULL;
    return read == CD_READ_END && check_whole(&text) ? g_steal_pointer(&model) : NULL;
}

typedef struct {
    const char *name;
    const json_t *probability; /* by state, then column */
    size_t column;
} model_mark;

static bool has_shape(const json_t *matrix, size_t rows, size_t columns) {
    for (size_t i = 0; i < json_array_size(matrix); i++)
        if (json_array_size(json_array_get(matrix, i)) != columns) return false;
    return json_array_size(matrix) == rows;
}

static bool list_marks(const json_t *emission, size_t states, GArray *marks) {
    const char *plugin = json_string_value(json_object_get(emission, "plugin"));
    if (g_strcmp0(plugin, "bernoulli") != 0)
        return cd_fail("ChromHMM's models have only bernoulli emissions, and this one has %s",
                       plugin ? plugin : "others");
    const json_t *columns = json_object_get(emission, "columns");
    const json_t *probability =
        json_object_get(json_object_get(emission, "parameters"), "probability");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        model_mark mark = {json_string_value(json_array_get(columns, i)), probability, i};
        if (!mark.name || strpbrk(mark.name, "\t\r\n"))
            return cd_fail("the model's column %zu has no name that ChromHMM can read", i + 1);
        g_array_append_val(marks, mark);
    }
    return has_shape(probability, states, json_array_size(columns)) ||
           cd_fail("the model lacks a probability for each state and column");
}

static void end_with(FILE *file, double value) {
    char digits[CD_NUMBER_TEXT];
    cd_number_format(value, digits);
    fprintf(file, "\t%s\n", digits);
}

static void write_emissions(FILE *file, size_t state, const GArray *marks) {
    for (size_t i = 0; i < marks->len; i++) {
        const model_mark *mark = &g_array_index(marks, model_mark, i);
        double present = cell_of(mark->probability, state, mark->column);
        for (int value = 0; value < 2; value++) {
            fprintf(file, "emissionprobs\t%zu\t%zu\t%s\t%d", state + 1, i, mark->name, value);
            end_with(file, value ? present : 1 - present);
        }
    }
}

bool cd_chromhmm_model_write(const json_t *model, FILE *file) {
    const json_t *initial = json_object_get(model, "initial");
    const json_t *transition = json_object_get(model, "transition");
    const json_t *emissions = json_object_get(model, "emissions");
    size_t states = json_array_size(initial);
    if (json_number_value(json_object_get(model, "distance")) > 0)
        return cd_fail("ChromHMM's models have no transitions that depend on distance");
    g_autoptr(GArray) marks = g_array_new(false, false, sizeof(model_mark));
    for (size_t i = 0; i < json_array_size(emissions); i++)
        if (!list_marks(json_array_get(emissions, i), states, marks)) return false;
    if (marks->len == 0 || !has_shape(transition, states, states))
        return cd_fail("the model lacks its emissions or transitions");

    char likelihood[CD_NUMBER_TEXT];
    cd_number_format(json_number_value(json_object_get(model, "log_likelihood")), likelihood);
    fprintf(file, "%zu\t%u\tE\t%s", states, marks->len, likelihood);
    end_with(file, json_number_value(json_object_get(model, "iterations")));
    for (size_t state = 0; state < states; state++) {
        fprintf(file, "probinit\t%zu", state + 1);
        end_with(file, json_number_value(json_array_get(initial, state)));
    }
    for (size_t from = 0; from < states; from++)
        for (size_t to = 0; to < states; to++) {
            fprintf(file, "transitionprobs\t%zu\t%zu", from + 1, to + 1);
            end_with(file, cell_of(transition, from, to));
        }
    for (size_t state = 0; state < states; state++) write_emissions(file, state, marks);
    return true;
}
