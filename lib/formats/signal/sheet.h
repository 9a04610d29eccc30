/* Sample sheets: which file holds which mark of which sample.
 *
 * ChromHMM's table has no header, and its columns are cell, mark, file and perhaps a control file.
 * A sheet with a header has `mark` and `file`, and perhaps `sample`, `control`, `format` and a
 * spike-in, in any order and among other columns, which are the samples' design. */
#ifndef CD_FORMATS_SHEET_H
#define CD_FORMATS_SHEET_H

#include "formats/signal/signal_file.h"
#include "stream/header.h"

typedef struct {
    char *sample, *mark;
    char *path;
    bool is_control;
    cd_bed_layout layout;
    double spike_in;     /* as in CD_SPIKE_IN */
    double spike_factor; /* 0 unless the spike-in was given so */
} cd_sheet_entry;

/* An empty array of cd_sheet_entry, which owns their texts. */
GArray *cd_sheet_new(void);
void cd_sheet_add(GArray *sheet, cd_sheet_entry entry); /* copies the texts */

/* Adds a file's entries, each once, with paths taken from the sheet's folder. ChromHMM's table
 * comes out with its marks in string order, as ChromHMM has them. Returns a header that has only
 * the samples and their design. */
cd_header *cd_sheet_read(const char *path, GArray *sheet);

/* The same for a sheet that only gives the spike-ins of a table. It must have a header, but needs
 * no marks and no files, and those that it names need not exist. */
cd_header *cd_sheet_read_spike_ins(const char *path, GArray *sheet);

/* Writes the entries, or those of one sample, as a sheet that reads back as the same. A NULL path
 * is standard output. */
bool cd_sheet_write(const char *path, const GArray *sheet, const cd_header *design,
                    const char *sample);

/* Gives the header's counts their CD_SPIKE_IN lists, and returns how many libraries have one. An
 * entry with no mark stands for every mark of its sample. */
size_t cd_sheet_put_spike_ins(const GArray *sheet, cd_header *header);

#endif
