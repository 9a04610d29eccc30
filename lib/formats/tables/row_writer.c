#include "formats/tables/row_writer.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

cd_layout *cd_layout_new(const cd_header *header, cd_dialect dialect) {
    cd_layout *layout = g_new(cd_layout, 1);
    *layout = (cd_layout){header, dialect, g_array_new(false, false, sizeof(cd_field))};
    return layout;
}

void cd_layout_free(cd_layout *layout) {
    if (layout) g_array_unref(layout->fields);
    g_free(layout);
}

void cd_layout_add(cd_layout *layout, cd_field field) { g_array_append_val(layout->fields, field); }

void cd_layout_add_column(cd_layout *layout, size_t column, const char *missing) {
    cd_layout_add(layout, (cd_field){column == CD_NONE ? CD_FIELD_CONSTANT : CD_FIELD_COLUMN,
                                     column, missing});
}

static char separator_of(cd_dialect dialect) { return dialect == CD_DIALECT_CSV ? ',' : '\t'; }

/* A lone sign, such as a strand, and a signed number are harmless in a spreadsheet. */
static bool starts_like_formula(const char *value) {
    if (*value == '\t' || *value == '\r') return true;
    while (*value == ' ') value++;
    if (*value == '=' || *value == '@') return true;
    double number;
    return (*value == '+' || *value == '-') && value[1] &&
           !cd_number_parse(value, strlen(value), &number);
}

static size_t escaped_size(const char *value) { return 2 * strlen(value) + 3; }

static char *put_escaped(char *at, cd_dialect dialect, const char *value) {
    if (dialect == CD_DIALECT_BED) {
        for (; *value; value++) *at++ = (char)(g_ascii_isspace(*value) ? '_' : *value);
        return at;
    }
    bool csv = dialect == CD_DIALECT_CSV, formula = csv && starts_like_formula(value);
    /* Some spreadsheets split CSV at semicolons or tabs, where a formula could hide too. */
    if (!formula && *value != '"' && !strpbrk(value, csv ? ",;\"\t\r\n" : "\t\r\n"))
        return stpcpy(at, value);
    *at++ = '"';
    if (formula) *at++ = '\'';
    for (; *value; value++) {
        if (*value == '"') *at++ = '"';
        *at++ = *value;
    }
    *at++ = '"';
    return at;
}

/* Returns the text's end, with room after it. close_text() then gives the text its new length. */
static char *reserve(GString *text, size_t room) {
    size_t length = text->len;
    if (length + room >= text->allocated_len)
        g_string_truncate(g_string_set_size(text, length + room), length);
    return text->str + length;
}

static void close_text(GString *text, char *end) {
    *end = '\0';
    text->len = (size_t)(end - text->str);
}

void cd_dialect_escape(cd_dialect dialect, const char *value, GString *text) {
    close_text(text, put_escaped(reserve(text, escaped_size(value)), dialect, value));
}

void cd_layout_titles(const cd_layout *layout, GString *text) {
    const cd_header *header = layout->header;
    for (size_t i = 0; i < layout->fields->len; i++) {
        const cd_field *field = &g_array_index(layout->fields, cd_field, i);
        const char *title = field->kind == CD_FIELD_SAMPLE ? "sample"
                            : field->kind == CD_FIELD_SEQUENCE
                                ? header->sequence_name
                                : header->columns[field->column].name;
        if (i > 0) g_string_append_c(text, separator_of(layout->dialect));
        cd_dialect_escape(layout->dialect, title, text);
    }
    g_string_append_c(text, '\n');
}

/* A field's values in one block: numbers, texts, or the same text for every record. */
typedef struct {
    const double *numbers;
    const char *const *texts;
    const char *fallback;
} field_values;

static field_values values_of(const cd_layout *layout, const cd_field *field, cd_block *block,
                              GString **escaped) {
    const cd_header *header = layout->header;
    field_values values = {.fallback = field->fallback};
    if (field->kind == CD_FIELD_CONSTANT) return values;
    if (field->kind == CD_FIELD_COLUMN) {
        if (header->columns[field->column].type == CD_TEXT)
            values.texts = cd_block_texts(block, field->column);
        else
            values.numbers = cd_block_numbers(block, field->column);
        return values;
    }
    bool sample = field->kind == CD_FIELD_SAMPLE;
    const char *name = sample ? cd_names_at(header->samples, block->sample)
                              : cd_names_at(header->chromosomes, block->chromosome);
    if (!escaped[sample]->len)
        cd_dialect_escape(layout->dialect, *name ? name : field->fallback, escaped[sample]);
    return (field_values){.fallback = escaped[sample]->str};
}

static inline char *put_number(char *at, double value, const char *missing) {
    /* Most cells of a genome are single digits, and a call would cost several times as much. */
    if (value >= 0 && value < 10 && value == (int)value && !signbit(value)) {
        *at = (char)('0' + (int)value);
        return at + 1;
    }
    return isnan(value) ? stpcpy(at, missing) : at + cd_number_format(value, at);
}

void cd_layout_rows(const cd_layout *layout, cd_block *block, size_t first, size_t count,
                    GString *text) {
    size_t field_count = layout->fields->len, row_size = 1;
    g_autoptr(GString) sequence = g_string_new(NULL);
    g_autoptr(GString) sample = g_string_new(NULL);
    g_autofree field_values *fields = g_new(field_values, field_count);
    for (size_t i = 0; i < field_count; i++) {
        fields[i] = values_of(layout, &g_array_index(layout->fields, cd_field, i), block,
                              (GString *[]){sequence, sample});
        row_size += strlen(fields[i].fallback) + CD_NUMBER_TEXT + 1;
    }
    char separator = separator_of(layout->dialect);
    for (size_t row = first; row < first + count; row++) {
        char *at = reserve(text, row_size);
        for (const field_values *field = fields; field < fields + field_count; field++) {
            if (field->numbers) {
                at = put_number(at, field->numbers[row], field->fallback);
            } else if (field->texts && *field->texts[row]) {
                close_text(text, at);
                at = reserve(text, row_size + escaped_size(field->texts[row]));
                at = put_escaped(at, layout->dialect, field->texts[row]);
            } else {
                at = stpcpy(at, field->fallback);
            }
            *at++ = separator;
        }
        if (field_count > 0) at--;
        *at++ = '\n';
        close_text(text, at);
    }
}

bool cd_text_flush(GString *text, cd_output *output) {
    fwrite(text->str, 1, text->len, cd_output_file(output));
    g_string_truncate(text, 0);
    return cd_output_check(output);
}

/* Threads take turns to read a batch of blocks, format it unlocked, and write in the same order. */
enum { BATCH_BLOCKS = 64 };

typedef struct {
    cd_source *source;
    cd_output *output;
    GMutex reading, writing;
    GCond turn_passed;
    size_t taken, written; /* batches */
    cd_read read;
    bool unwritable;
} relay;

/* Short sequences are taken several at a time, so that threads seldom wait for one another. */
static size_t take_batch(relay *shared, GPtrArray *blocks, size_t *turn) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&shared->reading);
    size_t count = 0, records = 0;
    while (shared->read == CD_READ_OK && count < BATCH_BLOCKS && records < CD_BLOCK_RECORDS / 2) {
        if (count == blocks->len) g_ptr_array_add(blocks, cd_block_new());
        cd_block *block = blocks->pdata[count];
        shared->read = cd_source_next(shared->source, block);
        if (shared->read != CD_READ_OK) break;
        records += block->count;
        count++;
    }
    if (count > 0) *turn = shared->taken++;
    return count;
}

static bool write_in_turn(relay *shared, size_t turn, GString *text) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&shared->writing);
    while (shared->written != turn) g_cond_wait(&shared->turn_passed, &shared->writing);
    shared->unwritable = shared->unwritable || !cd_text_flush(text, shared->output);
    shared->written++;
    g_cond_broadcast(&shared->turn_passed);
    return !shared->unwritable;
}

static void run_relay(relay *shared, const cd_layout *layout) {
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)cd_block_free);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t count, turn = 0;
    while ((count = take_batch(shared, blocks, &turn)) > 0) {
        for (size_t i = 0; i < count; i++) {
            cd_block *block = blocks->pdata[i];
            cd_layout_rows(layout, block, 0, block->count, text);
        }
        if (!write_in_turn(shared, turn, text)) return;
    }
}

bool cd_layout_write(const cd_layout *layout, cd_source *source, cd_output *output) {
    relay shared = {.source = source, .output = output, .read = CD_READ_OK};
    g_mutex_init(&shared.reading);
    g_mutex_init(&shared.writing);
    g_cond_init(&shared.turn_passed);
#pragma omp parallel
    run_relay(&shared, layout);
    g_mutex_clear(&shared.reading);
    g_mutex_clear(&shared.writing);
    g_cond_clear(&shared.turn_passed);
    return !shared.unwritable && shared.read == CD_READ_END;
}
