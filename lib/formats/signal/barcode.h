/* The cell barcode of a read, and the copies of a fragment. Few reads are asked for them, so they
 * are looked for only then. */
#ifndef CD_FORMATS_BARCODE_H
#define CD_FORMATS_BARCODE_H

#include "formats/signal/signal_file.h"

/* Part of a longer text, with no NUL at its end. */
typedef struct {
    const char *text;
    size_t length;
} cd_barcode;

/* The tag CB, or column 4 of a line. Its length is 0 when there is none. */
cd_barcode cd_alignment_barcode(const cd_alignment *read);

/* Column 5 of a fragment's line, if that is a whole number; otherwise 0. */
uint64_t cd_alignment_copies(const cd_alignment *read);

/* The part of a text from its first run of eight bases to the end of its last; of length 0 if there
 * is no such run, as in the name of a read or a sample. */
cd_barcode cd_barcode_bases(cd_barcode barcode);

#endif
