/* A TSV or CSV table as blocks of numbers and text, parsed on threads. */
#ifndef CD_FORMATS_TYPED_H
#define CD_FORMATS_TYPED_H

#include "formats/tables/delimited.h"
#include "stream/source.h"

/* What the user can say of a table where it is ambiguous. */
typedef struct {
    const char *names; /* of the columns, when there is no header line */
    const char *text;  /* COLS that hold text, whatever they look like */
    int decimal;       /* a cd_decimal; unknown leaves it to the file */
} cd_table_hints;

// clang-format off
#define CD_TABLE_OPTIONS(hints) \
    {"names", 0, "LIST", "the columns' names, for a table with no header line", \
     .text = &(hints).names}, \
    {"text", 0, "COLS", "read these columns as text", .text = &(hints).text}, \
    {"decimal", 0, "auto|point|comma", "the decimal mark", .choice = &(hints).decimal}
// clang-format on

typedef struct {
    cd_delimited *file;
    const char *name;
    const cd_names *titles;
    size_t count; /* columns */
    cd_decimal decimal;
    /* For each column. The caller may change `holds` before reading; where it is unknown, the first
     * value settles it. Ids start as text, so that 007 stays 007. */
    cd_holds *holds;
    bool *fractional, *named_as_text;
    size_t comments;   /* lines passed over below the header */
    size_t unassigned; /* rows passed over, such as __no_feature, that count reads of no gene */
} cd_typed;

#define CD_UNASSIGNED_REASON "rows of unassigned reads"

/* Takes the file, and reads its header; NULL gives NULL. */
cd_typed *cd_typed_open(cd_delimited *file, const cd_table_hints *hints);
void cd_typed_free(cd_typed *typed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_typed, cd_typed_free)

/* A flag for each column that COLS names, or for none when `list` is NULL; g_free it. */
bool *cd_typed_choose(const cd_typed *typed, const char *list);

/* Calls `visit` on the rows in order, one call at a time. A block has the table's columns, and then
 * one with the rows' line numbers. */
bool cd_typed_read(cd_typed *typed, cd_block_visit *visit, void *context);
cd_type cd_typed_type(const cd_typed *typed, size_t column); /* final once all is read */

/* A column that proves to be text holds missing numbers in the blocks before its first value.
 * This makes those text too. */
void cd_typed_retype(cd_block *block, const cd_header *header);

/* Reads all rows into one sequence. The column of line numbers is named "". */
cd_source *cd_typed_table(cd_typed *typed);

#endif
