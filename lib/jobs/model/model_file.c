#include "jobs/model/model_file.h"

#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "base/output.h"
#include "formats/chromhmm/chromhmm_model.h"
#include "formats/text/stream_or_text.h"
#include "hmm/model/plugins.h"

static json_t *read_stream(cd_reader *reader, const char *path) {
    /* A pipe is read to its end, so that its writer finishes and its failure is seen. */
    g_autoptr(cd_block) block = cd_block_new();
    bool standard = strcmp(path, "-") == 0;
    cd_read status =
        standard || !g_file_test(path, G_FILE_TEST_IS_REGULAR) ? CD_READ_OK : CD_READ_END;
    while (status == CD_READ_OK) status = cd_reader_next(reader, block);
    if (status == CD_READ_FAILED) return NULL;
    json_t *model = cd_reader_header(reader)->model;
    if (model) return json_incref(model);
    return cd_fail_null("%s: the stream holds no model", standard ? "standard input" : path);
}

static json_t *read_json(cd_lines *lines) {
    g_autoptr(GString) text = g_string_new("");
    char *line;
    size_t length;
    cd_read status;
    while ((status = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        if (text->len + length > CD_MAX_HEADER)
            return cd_fail_null("%s: a model may have at most %d bytes", cd_lines_name(lines),
                                CD_MAX_HEADER);
        g_string_append_c(g_string_append_len(text, line, (gssize)length), '\n');
    }
    if (status == CD_READ_FAILED) return NULL;
    json_error_t error;
    json_t *json = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, &error);
    if (json) return json;
    return cd_fail_null("%s, line %d: not a model in JSON: %s", cd_lines_name(lines), error.line,
                        error.text);
}

/* ChromHMM's file starts with its number of states. */
static json_t *read_text(cd_lines *lines) {
    char *text;
    size_t size, at = 0;
    cd_read status = cd_lines_peek(lines, 4096, &text, &size);
    if (status == CD_READ_FAILED) return NULL;
    if (status == CD_READ_END)
        return cd_fail_null("%s is empty, where a model was expected", cd_lines_name(lines));
    while (at + 1 < size && g_ascii_isspace(text[at])) at++;
    return g_ascii_isdigit(text[at]) ? cd_chromhmm_model_read_lines(lines) : read_json(lines);
}

json_t *cd_model_file_read(const char *path) {
    g_autoptr(cd_reader) stream = NULL;
    g_autoptr(cd_lines) text = NULL;
    if (!cd_stream_or_text_open(path, &stream, &text)) return NULL;
    return stream ? read_stream(stream, path) : read_text(text);
}

json_t *cd_model_file_choose(const char *path, const cd_header *header) {
    if (path) return cd_model_file_read(path);
    if (header && header->model) return json_incref(header->model);
    return cd_fail_null("the stream holds no model; run chromdom train first, or give --model");
}

cd_model *cd_model_file_bind(const json_t *json, const char *path, const cd_header *header) {
    cd_model *model = cd_model_from_json(json, header);
    if (!model) cd_fail_context("%s", path ? path : "the stream's model");
    return model;
}

cd_model *cd_model_file_open(const char *path, const cd_header *header,
                             const GPtrArray *plugin_paths) {
    if (!cd_plugins_load_all(plugin_paths)) return NULL;
    g_autoptr(json_t) json = cd_model_file_choose(path, header);
    return json ? cd_model_file_bind(json, path, header) : NULL;
}

static bool is_nested(const json_t *json) {
    for (size_t i = 0; i < json_array_size(json); i++)
        if (json_is_array(json_array_get(json, i)) || json_is_object(json_array_get(json, i)))
            return true;
    return json_object_size(json) > 0;
}

/* Jansson's own layout has a line for each number, and writes 0.1 with seventeen digits. */
static void print_json(const json_t *json, int indent, FILE *file) {
    if (json_is_real(json)) {
        char text[CD_NUMBER_TEXT];
        fwrite(text, 1, cd_number_format(json_real_value(json), text), file);
        return;
    }
    size_t count = json_array_size(json) + json_object_size(json);
    if (!count) {
        json_dumpf(json, file, JSON_ENCODE_ANY);
        return;
    }
    bool nested = is_nested(json);
    void *member = json_object_iter((json_t *)json);
    fputc(json_is_array(json) ? '[' : '{', file);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next((json_t *)json, member)) {
        if (i) fputs(nested ? "," : ", ", file);
        if (nested) fprintf(file, "\n%*s", indent + 2, "");
        if (member) {
            g_autoptr(json_t) key = json_string(json_object_iter_key(member));
            print_json(key, 0, file);
            fputs(": ", file);
        }
        print_json(member ? json_object_iter_value(member) : json_array_get(json, i), indent + 2,
                   file);
    }
    if (nested) fprintf(file, "\n%*s", indent, "");
    fputc(json_is_array(json) ? ']' : '}', file);
}

bool cd_model_file_save(const json_t *model, const char *path) {
    g_autoptr(cd_output) output = cd_output_open(path);
    if (!output) return false;
    print_json(model, 0, cd_output_file(output));
    fputc('\n', cd_output_file(output));
    return cd_output_commit(output);
}
