/* Terms, or gene sets, as sets of a table's records. */
#ifndef CD_FORMATS_TERMS_H
#define CD_FORMATS_TERMS_H

#include "stats/sets.h"
#include "stream/source.h"

/* Where enrich and permute find their terms: the options of the same names. Any may be NULL. */
typedef struct {
    GPtrArray *terms;     /* GAF or GMT files, or tables of genes and terms in either order */
    GPtrArray *sets;      /* lists of genes, each one term that is called after its file */
    const char *columns;  /* of 0 and 1, each one term that is called after its column */
    const char *names;    /* a table or an OBO file with the terms' names */
    const char *ontology; /* an OBO file; each term's genes then count for its ancestors too */
    const char *id; /* the column that files' genes are matched with; or the best for each file */
} cd_term_sources;

static inline bool cd_term_sources_given(const cd_term_sources *sources) {
    return sources->terms || sources->sets || sources->columns;
}

typedef struct cd_terms cd_terms;

/* Says how many genes of each file matched, and fails when none did. The result borrows the
 * stream, which is held. */
cd_terms *cd_terms_read(const cd_term_sources *sources, cd_source *stream);
void cd_terms_free(cd_terms *terms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_terms, cd_terms_free)

/* The terms of each record; the caller frees them. */
cd_sets *cd_terms_of_records(const cd_terms *terms);
const char *cd_terms_id(const cd_terms *terms, size_t term);
const char *cd_terms_name(const cd_terms *terms, size_t term); /* NULL when it has none */

#endif
