/* Where enrich and permute find their sets of genes. */
#ifndef CD_JOBS_TERM_SOURCES_H
#define CD_JOBS_TERM_SOURCES_H

#include "formats/terms/terms.h"

/* The options of the same names; any may be NULL. */
typedef struct {
    GPtrArray *terms, *sets; /* of paths */
    const char *columns, *names, *ontology, *id;
} cd_term_sources;

static inline bool cd_term_sources_given(const cd_term_sources *sources) {
    return sources->terms || sources->sets || sources->columns;
}

/* The result borrows the stream, which is held. */
cd_terms *cd_term_sources_read(const cd_term_sources *sources, cd_source *stream);

#endif
