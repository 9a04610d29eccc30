#include "jobs/enrichment/term_sources.h"

#include "stream/columns.h"

static bool add_files(cd_terms *terms, const GPtrArray *paths,
                      bool (*add)(cd_terms *, const char *)) {
    for (size_t i = 0; paths && i < paths->len; i++)
        if (!add(terms, paths->pdata[i])) return false;
    return true;
}

static bool add_columns(cd_terms *terms, const cd_header *header, const char *list) {
    g_autofree cd_columns *columns = cd_columns_choose_numbers(header, list);
    for (size_t i = 0; columns && i < columns->count; i++)
        if (!cd_terms_add_column(terms, columns->index[i])) return false;
    return columns != NULL;
}

cd_terms *cd_term_sources_read(const cd_term_sources *sources, cd_source *stream) {
    g_autoptr(cd_terms) terms = cd_terms_new(stream, sources->id);
    bool read = add_files(terms, sources->terms, cd_terms_add_annotation) &&
                (!sources->ontology || cd_terms_add_ontology(terms, sources->ontology)) &&
                add_files(terms, sources->sets, cd_terms_add_list) &&
                (!sources->columns || add_columns(terms, stream->header, sources->columns)) &&
                (!sources->names || cd_terms_add_names(terms, sources->names));
    return read ? g_steal_pointer(&terms) : NULL;
}
