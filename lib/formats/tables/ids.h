/* The ids in a file: matched with a stream's, and searched for those that repeat.
 *
 * Equal ids always match. Otherwise ids match when they differ only in a version (ENSG01.7 and
 * ENSG01), in letter case, or as numbers do (1e+05 and 100000), and no other id on either side
 * could be meant. Symbols that a spreadsheet turned into dates are never guessed. */
#ifndef CD_FORMATS_IDS_H
#define CD_FORMATS_IDS_H

#include "stream/source.h"

typedef struct {
    size_t column;              /* of the stream, whose ids were used */
    size_t *index;              /* for each record, its id's index in the file's ids, or CD_NONE */
    size_t found;               /* of the file's ids, those that some record matched */
    size_t by_version, by_case; /* of those, the ones that were not equal */
    size_t ambiguous;           /* the stream's ids that could have meant several */
} cd_id_match;

/* Silently matches `known`, the ids in a file, with the stream's `column`. With NULL it takes the
 * column that matches most. Fails only when the stream has no such column. */
cd_id_match *cd_ids_try(cd_source *table, const char *column, const cd_names *known);
void cd_id_match_free(cd_id_match *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_id_match, cd_id_match_free)

/* Says what was not plain about the match with that file, and fails, with an id from each
 * side, when nothing matches. The caller reports the counts. */
bool cd_ids_accept(const cd_id_match *match, cd_source *table, const cd_names *known,
                   const char *file_name);

/* A column of text or numbers as text, with "" for missing; g_strfreev it. */
char **cd_ids_of(cd_source *table, size_t column);

/* What to do with the rows of a table that share an id. */
#define CD_REPEAT_RULES "error|first|last|drop"
typedef enum {
    CD_REPEAT_ERROR,
    CD_REPEAT_FIRST,
    CD_REPEAT_LAST,
    CD_REPEAT_DROP,
    CD_REPEAT_ALL
} cd_repeat_rule;

/* A flag for each row that `rule` leaves out; g_free it. Ids repeat only within a sample, when
 * `sample_column` is not CD_NONE, and missing ids never do. */
bool *cd_repeats_find(cd_source *table, size_t id_column, size_t sample_column, cd_repeat_rule rule,
                      const char *file_name);

#endif
