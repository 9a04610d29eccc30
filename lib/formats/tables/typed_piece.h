/* A run of a table's lines, which one thread turns into one block. Private to formats/typed. */
#ifndef CD_FORMATS_TYPED_PIECE_H
#define CD_FORMATS_TYPED_PIECE_H

#include "formats/tables/typed.h"

typedef struct {
    const cd_typed *typed;
    GString *text;
    size_t lines_before, line_count;
    cd_holds *holds; /* the table's when the piece was taken, then with what its own rows settle */

    /* From parsing: */
    cd_block *block;
    bool *fractional;
    size_t comments, tallies;
    size_t total_line; /* of the last row, if it is headed "Total" */
    size_t last_line;
    char *fault; /* on the last line; or NULL */

    /* Working space: */
    cd_splitter *splitter;
    double **numbers;    /* for each column, in the block */
    const char ***texts; /* for each column that has had text */
    GStringChunk *strings;
} cd_piece_of_table;

cd_piece_of_table *cd_piece_new(const cd_typed *typed);
void cd_piece_free(cd_piece_of_table *piece);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_piece_of_table, cd_piece_free)

cd_read cd_piece_take(cd_piece_of_table *piece); /* the table's next lines; one thread at a time */
void cd_piece_parse(cd_piece_of_table *piece);   /* any thread */

#endif
