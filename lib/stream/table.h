/* A whole stream in memory, for analyses that need all records at once. Only the columns that are
 * asked for are unpacked, each into one array that lives as long as the table. */
#ifndef CD_STREAM_TABLE_H
#define CD_STREAM_TABLE_H

#include "stream/writer.h"

typedef struct {
    size_t sample, chromosome;
    size_t first, count; /* records */
} cd_sequence;

typedef struct {
    cd_header *header;
    size_t count; /* records */
    size_t sequence_count;
    cd_sequence *sequences;
    /* private: */
    GPtrArray *blocks;
    GArray *wholes;
} cd_table;

cd_table *cd_table_read(const char *path); /* NULL or "-": standard input */
cd_table *cd_table_new(const cd_header *header);
void cd_table_append(cd_table *table, cd_block *block); /* copies; before any column is asked for */
void cd_table_free(cd_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_table, cd_table_free)

/* None of these may run on several threads at once. */
const double *cd_table_numbers(cd_table *table, size_t column);
double *cd_table_edit_numbers(cd_table *table, size_t column);
const char *const *cd_table_texts(cd_table *table, size_t column);
double *cd_table_positions(cd_table *table); /* see cd_block_positions; g_free it; NULL if none */

/* Adds a column to the table and its header, or replaces the one of that name. It starts missing.
 */
double *cd_table_put_numbers(cd_table *table, const char *name, cd_type type, cd_role role);
void cd_table_put_texts(cd_table *table, const char *name, cd_role role, const char *const *texts);

/* Fills `block` with the table's block number `index`, edits included; false past the last. */
bool cd_table_block(cd_table *table, size_t index, cd_block *block);
bool cd_table_write(cd_table *table, const cd_call *call);

#endif
