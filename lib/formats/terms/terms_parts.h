/* What terms.c, which reads annotations, shares with ontology.c. */
#ifndef CD_FORMATS_TERMS_PARTS_H
#define CD_FORMATS_TERMS_PARTS_H

#include "formats/terms/terms.h"

struct cd_terms {
    cd_source *table;
    const char *id;
    cd_names *ids;
    GPtrArray *names; /* for each id; NULL where it has none */
    GArray *pairs;    /* cd_membership: a term and a record */
};

cd_terms *cd_terms_new(cd_source *table, const char *id);

/* Returns the term's index. A name, if given, replaces the one that it had. */
uint32_t cd_terms_add(cd_terms *terms, const char *id, const char *name);
void cd_terms_add_pair(cd_terms *terms, size_t term, size_t member);

/* A set for each term, from `pairs` of cd_membership. */
cd_sets *cd_terms_sets(const cd_terms *terms, const GArray *pairs, size_t universe);

/* Names the terms from an OBO file or a table. */
bool cd_terms_take_names(cd_terms *terms, const char *path);

/* Names the terms from an OBO file, and adds each term's records to its ancestors. */
bool cd_terms_take_ontology(cd_terms *terms, const char *path);

#endif
