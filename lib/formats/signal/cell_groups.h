/* Which single cells make which group, from a table as Seurat, Signac, ArchR, Scanpy and Loupe
 * write it. Barcodes recur between libraries, so a cell may belong to one sample or mark, which a
 * column names, or a tag around its barcode as in A1#AAACGAAT-1. */
#ifndef CD_FORMATS_CELL_GROUPS_H
#define CD_FORMATS_CELL_GROUPS_H

#include "formats/signal/barcode.h"

typedef struct {
    const char *barcode; /* as written, less a last -1 */
    const char *bare;    /* without its tag as well; NULL unless that tells the same cell */
    size_t origin, mark; /* CD_NONE for all */
    size_t group, line;
} cd_single_cell;

typedef struct {
    const char *name; /* of the file; interned */
    GArray *cells;    /* cd_single_cell */
    cd_names *groups;
    /* The samples that the cells come from: those given, unless the table splits the only one. */
    cd_names *origins;
    bool splits;
    GStringChunk *texts;
} cd_cell_groups;

/* `by` is the title of the groups' column, or NULL. What is left out is reported to `counts`. */
cd_cell_groups *cd_cell_groups_read(const char *path, const char *by, const cd_names *samples,
                                    const cd_names *marks, cd_header *counts);
void cd_cell_groups_free(cd_cell_groups *groups);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_cell_groups, cd_cell_groups_free)

/* The length without the -1 that Cell Ranger puts after the bases, and other tools leave out. */
static inline size_t cd_barcode_plain_length(cd_barcode barcode) {
    if (barcode.length < 3) return barcode.length;
    const char *last = barcode.text + barcode.length - 3;
    bool has_well = g_ascii_isupper(last[0]) && last[1] == '-' && last[2] == '1';
    return barcode.length - (has_well ? 2 : 0);
}

#endif
