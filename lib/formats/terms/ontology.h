/* What is known of terms beside their genes: names from a table, and names and parents from OBO. */
#ifndef CD_FORMATS_ONTOLOGY_H
#define CD_FORMATS_ONTOLOGY_H

#include "base/names.h"
#include "stats/sets.h"

typedef struct {
    cd_names *ids;
    GPtrArray *names; /* for each id; NULL where it has none */
    cd_sets *parents; /* by is_a and part_of; an alt_id has its term. NULL for a table */
} cd_ontology;

/* A table's ids are in the column that holds most of `wanted`. Fails when the file has none of
 * them. */
cd_ontology *cd_ontology_read(const char *path, const cd_names *wanted);
void cd_ontology_free(cd_ontology *ontology);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_ontology, cd_ontology_free)

#endif
