/* Terms, or gene sets, as sets of a table's records. */
#ifndef CD_FORMATS_TERMS_H
#define CD_FORMATS_TERMS_H

#include "stats/sets.h"
#include "stream/source.h"

typedef struct cd_terms cd_terms;

/* Starts with no terms, and borrows its arguments. `id` names the column that files' genes are
 * matched with; NULL takes, for each file, the column that matches best. */
cd_terms *cd_terms_new(cd_source *table, const char *id);
void cd_terms_free(cd_terms *terms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_terms, cd_terms_free)

/* Adds every term of a GAF or GMT file, or of a table of genes and terms in either order, also the
 * terms that hold none of the records. Says how many genes matched, and fails when none did. */
bool cd_terms_add_annotation(cd_terms *terms, const char *path);

/* Adds a list of genes as one term, called after the file. */
bool cd_terms_add_list(cd_terms *terms, const char *path);

/* Adds the records with a 1 in a column of 0 and 1 as one term, called after the column. */
bool cd_terms_add_column(cd_terms *terms, size_t column);

/* These two come after the terms. The first takes names from a table or an OBO file. The second
 * takes an OBO file, and also gives each term's genes to all of its ancestors. */
bool cd_terms_add_names(cd_terms *terms, const char *path);
bool cd_terms_add_ontology(cd_terms *terms, const char *path);

/* The records of each term; the caller frees them. */
cd_sets *cd_terms_records(const cd_terms *terms);
const char *cd_terms_id(const cd_terms *terms, size_t term);
const char *cd_terms_name(const cd_terms *terms, size_t term); /* NULL when it has none */

#endif
