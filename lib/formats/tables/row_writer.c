#include "formats/tables/row_writer.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/pipeline.h"

cd_layout *cd_layout_new(const cd_header *header, cd_row_style style) {
    cd_layout *layout = g_new(cd_layout, 1);
    *layout = (cd_layout){header, style, g_array_new(false, false, sizeof(cd_field))};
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

static char separator_of(cd_row_style style) { return style == CD_ROW_CSV ? ',' : '\t'; }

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

static char *put_escaped(char *at, cd_row_style style, const char *value) {
    if (style == CD_ROW_BED) {
        for (; *value; value++) *at++ = (char)(g_ascii_isspace(*value) ? '_' : *value);
        return at;
    }
    bool csv = style == CD_ROW_CSV, formula = csv && starts_like_formula(value);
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

void cd_row_style_escape(cd_row_style style, const char *value, GString *text) {
    close_text(text, put_escaped(reserve(text, escaped_size(value)), style, value));
}

void cd_layout_titles(const cd_layout *layout, GString *text) {
    const cd_header *header = layout->header;
    for (size_t i = 0; i < layout->fields->len; i++) {
        const cd_field *field = &g_array_index(layout->fields, cd_field, i);
        const char *title = field->kind == CD_FIELD_SAMPLE ? "sample"
                            : field->kind == CD_FIELD_SEQUENCE
                                ? header->sequence_name
                                : header->columns[field->column].name;
        if (i > 0) g_string_append_c(text, separator_of(layout->style));
        cd_row_style_escape(layout->style, title, text);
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
        cd_row_style_escape(layout->style, *name ? name : field->fallback, escaped[sample]);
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
    char separator = separator_of(layout->style);
    for (size_t row = first; row < first + count; row++) {
        char *at = reserve(text, row_size);
        for (const field_values *field = fields; field < fields + field_count; field++) {
            if (field->numbers) {
                at = put_number(at, field->numbers[row], field->fallback);
            } else if (field->texts && *field->texts[row]) {
                close_text(text, at);
                at = reserve(text, row_size + escaped_size(field->texts[row]));
                at = put_escaped(at, layout->style, field->texts[row]);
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

typedef struct {
    const cd_layout *layout;
    cd_source *source;
    cd_output *output;
    cd_read read; /* the source's last answer */
} text_pass;

/* Short sequences are taken several at a time, so that threads seldom wait for one another. */
enum { BATCH_BLOCKS = 64 };

typedef struct {
    cd_block *blocks[BATCH_BLOCKS]; /* made as they are needed */
    size_t count;
    GString *text;
} text_batch;

static void *new_batch(G_GNUC_UNUSED void *context) {
    text_batch *batch = g_new0(text_batch, 1);
    batch->text = g_string_new(NULL);
    return batch;
}

static void free_batch(void *slot) {
    text_batch *batch = slot;
    for (size_t i = 0; i < BATCH_BLOCKS; i++) cd_block_free(batch->blocks[i]);
    g_string_free(batch->text, TRUE);
    g_free(batch);
}

/* The blocks before a failure make a batch, and are written. */
static bool read_batch(void *context, void *slot, bool *ended) {
    text_pass *pass = context;
    text_batch *batch = slot;
    size_t records = 0;
    batch->count = 0;
    while (pass->read == CD_READ_OK && batch->count < BATCH_BLOCKS &&
           records < CD_BLOCK_RECORDS / 2) {
        cd_block **block = &batch->blocks[batch->count];
        if (!*block) *block = cd_block_new();
        if ((pass->read = cd_source_next(pass->source, *block)) != CD_READ_OK) break;
        records += (*block)->count;
        batch->count++;
    }
    *ended = batch->count == 0 && pass->read == CD_READ_END;
    return batch->count > 0 || *ended;
}

static bool format_batch(void *context, void *slot) {
    const text_pass *pass = context;
    text_batch *batch = slot;
    for (size_t i = 0; i < batch->count; i++)
        cd_layout_rows(pass->layout, batch->blocks[i], 0, batch->blocks[i]->count, batch->text);
    return true;
}

static bool write_batch(void *context, void *slot) {
    return cd_text_flush(((text_batch *)slot)->text, ((text_pass *)context)->output);
}

bool cd_layout_write(const cd_layout *layout, cd_source *source, cd_output *output) {
    static const cd_pipeline stages = {.new_slot = new_batch,
                                       .free_slot = free_batch,
                                       .read = read_batch,
                                       .work = format_batch,
                                       .write = write_batch,
                                       .slots_per_thread = 1}; /* more only touch more memory */
    text_pass pass = {layout, source, output, CD_READ_OK};
    return cd_pipeline_run(&stages, &pass);
}
