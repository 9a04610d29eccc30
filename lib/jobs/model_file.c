#include "jobs/model_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "base/output.h"
#include "formats/chromhmm_model.h"
#include "hmm/plugins.h"
#include "stream/codec.h"

/* A descriptor whose first byte has been read, to learn the format. It may be a pipe. */
typedef struct {
    int descriptor;
    char first;
    bool replayed;
} peeked;

static ssize_t read_peeked(void *cookie, char *bytes, size_t size) {
    peeked *input = cookie;
    if (input->replayed) return read(input->descriptor, bytes, size);
    input->replayed = true;
    *bytes = input->first;
    return 1;
}

static json_t *read_stream(peeked *input, const char *name) {
    FILE *file = fopencookie(input, "r", (cookie_io_functions_t){.read = read_peeked});
    g_autoptr(cd_reader) reader = cd_reader_open_file(file, name);
    if (!reader) return NULL;
    /* A pipe is read to its end, so that its writer finishes and its failure is seen. */
    g_autoptr(cd_block) block = cd_block_new();
    cd_read status = lseek(input->descriptor, 0, SEEK_CUR) < 0 ? CD_READ_OK : CD_READ_END;
    while (status == CD_READ_OK) status = cd_reader_next(reader, block);
    if (status == CD_READ_FAILED) return NULL;
    json_t *model = cd_reader_header(reader)->model;
    return model ? json_incref(model) : cd_fail_null("%s: the stream holds no model", name);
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
static json_t *read_text(const peeked *input, const char *name) {
    g_autoptr(cd_lines) lines =
        cd_lines_open_descriptor(dup(input->descriptor), name, &input->first, 1);
    char *text;
    size_t size, at = 0;
    cd_read status = lines ? cd_lines_peek(lines, 4096, &text, &size) : CD_READ_FAILED;
    if (status == CD_READ_FAILED) return NULL;
    if (status == CD_READ_END) return read_json(lines);
    while (at + 1 < size && g_ascii_isspace(text[at])) at++;
    return g_ascii_isdigit(text[at]) ? cd_chromhmm_model_read_lines(lines) : read_json(lines);
}

static json_t *read_any(peeked *input, const char *name) {
    ssize_t size = read(input->descriptor, &input->first, 1);
    if (size > 0)
        return input->first == CD_STREAM_MAGIC[0] ? read_stream(input, name)
                                                  : read_text(input, name);
    if (size < 0) cd_fail_errno("cannot read %s", name);
    return cd_fail_null("%s is empty, where a model was expected", name);
}

json_t *cd_model_file_read(const char *path) {
    bool standard = strcmp(path, "-") == 0;
    peeked input = {.descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC)};
    if (input.descriptor < 0) {
        cd_fail_errno("cannot open %s", path);
        return NULL;
    }
    json_t *json = read_any(&input, standard ? "standard input" : path);
    close(input.descriptor);
    return json;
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
