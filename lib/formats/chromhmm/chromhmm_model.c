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

/* The file's four tables, each with a row for each state. */
enum { INITIAL, TRANSITION, ABSENT, PRESENT, TABLES };

typedef struct {
    cd_lines *lines;
    GPtrArray *fields; /* of the current line */
    size_t states, marks;
    const char **columns; /* interned */
    /* From a cell's number to its probability. Whole tables are made only at the end, so that a
     * short file cannot claim much memory. */
    GHashTable *given[TABLES];
} model_text;

static bool number_at(const model_text *text, size_t field, double *value) {
    const char *digits = field < text->fields->len ? text->fields->pdata[field] : "";
    return cd_number_parse(digits, strlen(digits), value) && isfinite(*value);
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

static size_t width_of(const model_text *text, size_t table) {
    return table == INITIAL ? 1 : table == TRANSITION ? text->states : text->marks;
}

static bool set_probability(const model_text *text, size_t table, size_t state, size_t index) {
    size_t last = text->fields->len - 1;
    double value;
    /* Sums in floating point leave ChromHMM's own values a rounding error above 1. */
    if (!number_at(text, last, &value) || value < 0 || value > 1 + 1e-9)
        return cd_lines_fail(text->lines, "expected a probability, not '%.40s'",
                             (char *)text->fields->pdata[last]);
    value = MIN(value, 1);
    size_t cell = (state - 1) * width_of(text, table) + index;
    return g_hash_table_insert(text->given[table], GSIZE_TO_POINTER(cell),
                               g_memdup2(&value, sizeof value)) ||
           cd_lines_fail(text->lines, "this probability was already given");
}

static bool read_emission(const model_text *text, size_t state) {
    size_t mark = 0, value = 0;
    if (!whole_at(text, 2, "a mark's index", 0, text->marks - 1, &mark) ||
        !whole_at(text, 4, "a value", 0, 1, &value))
        return false;
    const char *name = text->fields->pdata[3];
    const char *known = text->columns[mark];
    if (known && strcmp(known, name) != 0)
        return cd_lines_fail(text->lines, "mark %zu was %s before, and is %s here", mark, known,
                             name);
    if (!g_utf8_validate(name, -1, NULL))
        return cd_lines_fail(text->lines, "the mark's name is not UTF-8");
    if (!known) text->columns[mark] = g_intern_string(name);
    return set_probability(text, ABSENT + value, state, mark);
}

static bool read_parameter(const model_text *text) {
    const char *kind = text->fields->pdata[0];
    size_t fields = g_ascii_strcasecmp(kind, "probinit") == 0          ? 3
                    : g_ascii_strcasecmp(kind, "transitionprobs") == 0 ? 4
                    : g_ascii_strcasecmp(kind, "emissionprobs") == 0   ? 6
                                                                       : 0;
    if (fields == 0)
        return cd_lines_fail(
            text->lines, "expected probinit, transitionprobs or emissionprobs, not '%.40s'", kind);
    if (fields != text->fields->len)
        return cd_lines_fail(text->lines, "expected %zu fields in a line of %s", fields, kind);
    size_t state = 0, to = 0;
    if (!whole_at(text, 1, "a state", 1, text->states, &state)) return false;
    if (fields == 3) return set_probability(text, INITIAL, state, 0);
    if (fields == 6) return read_emission(text, state);
    return whole_at(text, 2, "a state", 1, text->states, &to) &&
           set_probability(text, TRANSITION, state, to - 1);
}

static cd_array *table_of(const model_text *text, size_t table, const char *name) {
    size_t shape[] = {text->states, width_of(text, table)};
    cd_array *array = cd_array_new(name, table == INITIAL ? 1 : 2, shape, NULL);
    for (size_t i = 0; i < array->count; i++)
        array->values[i] = *(double *)g_hash_table_lookup(text->given[table], GSIZE_TO_POINTER(i));
    return array;
}

static cd_stored_model *make_model(const model_text *text) {
    static const char *const kinds[TABLES] = {"probinit", "transitionprobs", "emissionprobs",
                                              "emissionprobs"};
    const char *name = cd_lines_name(text->lines);
    for (size_t table = 0; table < TABLES; table++)
        if (g_hash_table_size(text->given[table]) < text->states * width_of(text, table))
            return cd_fail_null("%s lacks some %s lines of a model with %zu states and %zu marks",
                                name, kinds[table], text->states, text->marks);
    g_autoptr(cd_stored_model) model = cd_stored_model_new(text->states, 1);
    model->initial = table_of(text, INITIAL, "initial");
    model->transition = table_of(text, TRANSITION, "transition");
    *model->emissions = (cd_stored_emission){.plugin = g_strdup("bernoulli"),
                                             .columns = g_strdupv((char **)text->columns),
                                             .predictors = g_new0(char *, 1),
                                             .options = g_new0(char *, 1)};
    const cd_array *present =
        cd_arrays_put(&model->emissions->parameters, table_of(text, PRESENT, "probability"));
    g_autofree cd_array *absent = table_of(text, ABSENT, "");
    for (size_t i = 0; i < present->count; i++)
        if (fabs(absent->values[i] + present->values[i] - 1) > 1e-6)
            return cd_fail_null("%s: the two emissionprobs of %s in state %zu do not sum to 1",
                                name, text->columns[i % text->marks], i / text->marks + 1);
    if (cd_array_normalize(model->initial) && cd_array_normalize(model->transition))
        return g_steal_pointer(&model);
    return cd_fail_context_null("%s", name);
}

static bool read_first_line(model_text *text) {
    double number;
    cd_read read = cd_chromhmm_fields(text->lines, text->fields);
    if (read == CD_READ_FAILED) return false;
    if (read == CD_READ_END || !number_at(text, 0, &number))
        return cd_fail("%s is no model: expected JSON, or ChromHMM's model_K.txt",
                       cd_lines_name(text->lines));
    return whole_at(text, 0, "a number of states", 1, CD_MAX_STATES, &text->states) &&
           whole_at(text, 1, "a number of marks", 1, CD_MAX_COLUMNS, &text->marks);
}

cd_stored_model *cd_chromhmm_model_read_lines(cd_lines *lines) {
    g_autoptr(GPtrArray) fields = g_ptr_array_new();
    model_text text = {.lines = lines, .fields = fields};
    if (!read_first_line(&text)) return NULL;
    text.columns = g_new0(const char *, text.marks + 1);
    for (size_t table = 0; table < TABLES; table++)
        text.given[table] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    cd_read read;
    while ((read = cd_chromhmm_fields(lines, fields)) == CD_READ_OK && read_parameter(&text))
        continue;
    cd_stored_model *model = read == CD_READ_END ? make_model(&text) : NULL;
    for (size_t table = 0; table < TABLES; table++) g_hash_table_unref(text.given[table]);
    g_free(text.columns);
    return model;
}

static bool check_emission(const cd_stored_emission *emission, size_t states) {
    if (strcmp(emission->plugin, "bernoulli") != 0)
        return cd_fail("ChromHMM's models have only bernoulli emissions, and this one has %s",
                       emission->plugin);
    const cd_array *probability = cd_arrays_find(emission->parameters, "probability");
    size_t count = g_strv_length(emission->columns);
    for (size_t i = 0; i < count; i++)
        if (strpbrk(emission->columns[i], "\t\r\n"))
            return cd_fail("the model's column %zu has no name that ChromHMM can read", i + 1);
    return cd_array_require(probability, "probability", 2, (size_t[]){states, count});
}

static void end_with(FILE *file, double value) {
    char digits[CD_NUMBER_TEXT];
    cd_number_format(value, digits);
    fprintf(file, "\t%s\n", digits);
}

static void write_emissions(FILE *file, const cd_stored_model *model, size_t state) {
    for (size_t e = 0, mark = 0; e < model->emission_count; e++) {
        const cd_array *table = cd_arrays_find(model->emissions[e].parameters, "probability");
        const double *present = table->values + state * table->shape[1];
        for (char **name = model->emissions[e].columns; *name; name++, present++, mark++) {
            for (int value = 0; value < 2; value++) {
                fprintf(file, "emissionprobs\t%zu\t%zu\t%s\t%d", state + 1, mark, *name, value);
                end_with(file, value ? *present : 1 - *present);
            }
        }
    }
}

bool cd_chromhmm_model_write(const cd_stored_model *model, FILE *file) {
    size_t states = model->states, marks = 0;
    if (model->distance > 0)
        return cd_fail("ChromHMM's models have no transitions that depend on distance");
    for (size_t i = 0; i < model->emission_count; i++) {
        if (!check_emission(&model->emissions[i], states)) return false;
        marks += g_strv_length(model->emissions[i].columns);
    }

    char likelihood[CD_NUMBER_TEXT];
    const cd_notes *notes = model->notes;
    cd_number_format(isnan(notes->log_likelihood) ? 0 : notes->log_likelihood, likelihood);
    fprintf(file, "%zu\t%zu\tE\t%s", states, marks, likelihood);
    end_with(file, isnan(notes->iterations) ? 0 : notes->iterations);
    for (size_t state = 0; state < states; state++) {
        fprintf(file, "probinit\t%zu", state + 1);
        end_with(file, model->initial->values[state]);
    }
    for (size_t from = 0; from < states; from++)
        for (size_t to = 0; to < states; to++) {
            fprintf(file, "transitionprobs\t%zu\t%zu", from + 1, to + 1);
            end_with(file, model->transition->values[from * states + to]);
        }
    for (size_t state = 0; state < states; state++) write_emissions(file, model, state);
    return true;
}
