#include "jobs/model/model_file.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/output.h"
#include "formats/chromhmm/chromhmm_model.h"
#include "formats/text/lines.h"
#include "hmm/model/plugins.h"
#include "stream/source.h"

static cd_stored_model *read_stream(cd_source *source, const char *path) {
    /* A pipe is read to its end, so that its writer finishes and its failure is seen. */
    if ((cd_path_is_standard(path) || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) &&
        !cd_source_each(source, NULL, NULL))
        return NULL;
    cd_stored_model *model = source->header->model;
    if (model) return cd_stored_model_ref(model);
    return cd_fail_null("%s: the stream holds no model", source->name);
}

static cd_stored_model *read_json(cd_lines *lines) {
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
    return cd_stored_model_parse(text->str, text->len, cd_lines_name(lines));
}

/* ChromHMM's file starts with its number of states. */
static cd_stored_model *read_text(cd_lines *lines) {
    char *text;
    size_t size, at = 0;
    cd_read status = cd_lines_peek(lines, 4096, &text, &size);
    if (status == CD_READ_FAILED) return NULL;
    if (status == CD_READ_END)
        return cd_fail_null("%s is empty, where a model was expected", cd_lines_name(lines));
    while (at + 1 < size && g_ascii_isspace(text[at])) at++;
    return g_ascii_isdigit(text[at]) ? cd_chromhmm_model_read_lines(lines) : read_json(lines);
}

static cd_stored_model *read_file(const char *path) {
    g_autoptr(cd_source) source = NULL;
    g_autoptr(cd_lines) text = NULL;
    if (!cd_stream_or_text_open(path, &source, &text)) return NULL;
    return source ? read_stream(source, path) : read_text(text);
}

cd_stored_model *cd_model_file_choose(const char *path, const cd_header *header,
                                      const GPtrArray *plugin_paths) {
    if (!cd_plugins_load_all(plugin_paths)) return NULL;
    if (path) return read_file(path);
    if (header && header->model) return cd_stored_model_ref(header->model);
    return cd_fail_null("the stream holds no model; run chromdom train first, or give --model");
}

cd_model *cd_model_file_bind(const cd_stored_model *stored, const char *path,
                             const cd_header *header) {
    cd_model *model = cd_model_bind(stored, header);
    if (!model) return cd_fail_context_null("%s", path ?: "the stream's model");
    for (size_t e = 0; header && e < stored->emission_count; e++)
        for (char **name = stored->emissions[e].columns; *name; name++)
            if (cd_header_find(header, *name) == CD_NONE)
                cd_warn("the stream has no %s, so its states rest on the model's other marks",
                        *name);
    return model;
}

cd_model *cd_model_file_open(const char *path, const cd_header *header,
                             const GPtrArray *plugin_paths) {
    g_autoptr(cd_stored_model) stored = cd_model_file_choose(path, header, plugin_paths);
    return stored ? cd_model_file_bind(stored, path, header) : NULL;
}

bool cd_model_file_save(const cd_stored_model *model, const char *path) {
    g_autoptr(cd_output) output = cd_output_open(path);
    if (!output) return false;
    cd_stored_model_print(model, cd_output_file(output));
    return cd_output_commit(output);
}
