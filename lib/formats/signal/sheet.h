/* Sample sheets: which file holds which mark of which sample.
 *
 * ChromHMM's table has no header, and its columns are cell, mark, file and perhaps a control file.
 * A sheet with a header has `mark` and `file`, and perhaps `sample`, `control` and `format`, in any
 * order and among other columns. */
#ifndef CD_FORMATS_SHEET_H
#define CD_FORMATS_SHEET_H

#include "formats/signal/signal_file.h"

typedef struct {
    char *sample, *mark;
    char *path;
    bool is_control;
    cd_bed_layout layout;
} cd_sheet_entry;

/* An empty array of cd_sheet_entry, which owns their texts. */
GArray *cd_sheet_new(void);
void cd_sheet_add(GArray *sheet, cd_sheet_entry entry); /* copies the texts */

/* Adds a file's entries, each once, with paths taken from the sheet's folder. ChromHMM's table
 * comes out with its marks in string order, as ChromHMM has them. */
bool cd_sheet_read(const char *path, GArray *sheet);

#endif
