#include "jobs/model/derived.h"

#include "base/message.h"

static bool is_stale(const cd_column *column, const char *filter) {
    const char *maker = column->attributes.derived;
    return maker && (strcmp(filter, "lrt") != 0 || strcmp(maker, "lrt") == 0);
}

cd_derived *cd_derived_new(const cd_header *input, const char *filter) {
    cd_derived *derived = g_new(cd_derived, 1);
    *derived = (cd_derived){cd_header_without_columns(input),
                            g_array_new(false, false, sizeof(size_t)),
                            filter,
                            cd_block_new(),
                            CD_NONE,
                            CD_NONE};
    for (size_t i = 0; i < input->column_count; i++) {
        if (is_stale(&input->columns[i], filter)) continue;
        cd_header_put_like(derived->header, &input->columns[i]);
        g_array_append_val(derived->kept, i);
    }
    if (strcmp(filter, "decode") == 0) cd_header_disown_tests(derived->header); /* imported ones */
    return derived;
}

void cd_derived_free(cd_derived *derived) {
    if (!derived) return;
    cd_header_free(derived->header);
    g_array_unref(derived->kept);
    cd_block_free(derived->block);
    g_free(derived);
}

void cd_derived_make_way(cd_header *header, const char *wanted) {
    size_t column = cd_header_find(header, wanted);
    if (column == CD_NONE) return;
    g_autoptr(GString) name = g_string_new(header->columns[column].name);
    while (cd_header_find(header, name->str) != CD_NONE) g_string_prepend(name, "input_");
    cd_say("the input's own column '%s' is now '%s'", header->columns[column].name, name->str);
    cd_header_rename(header, column, name->str);
}

size_t cd_derived_add(cd_derived *derived, const char *name, cd_type type, cd_role role) {
    cd_derived_make_way(derived->header, name);
    size_t column = cd_header_put(derived->header, name, type, role);
    derived->header->columns[column].attributes.derived = g_intern_string(derived->filter);
    return column;
}

void cd_derived_pass_background(cd_derived *derived, const cd_header *input) {
    derived->input_background = cd_header_background(input);
    derived->background = cd_derived_add(derived, CD_BACKGROUND, CD_INTEGER, CD_ROLE_OTHER);
    derived->header->columns[derived->background].attributes.derived =
        g_intern_string(CD_BACKGROUND);
}

cd_block *cd_derived_block(cd_derived *derived, cd_block *input) {
    cd_block_reset(derived->block, input->sample, input->chromosome, input->count);
    for (guint i = 0; i < derived->kept->len; i++)
        cd_block_put_from(derived->block, i, input, g_array_index(derived->kept, size_t, i), NULL);
    if (derived->background != CD_NONE)
        cd_block_put_from(derived->block, derived->background, input, derived->input_background,
                          NULL);
    return derived->block;
}
