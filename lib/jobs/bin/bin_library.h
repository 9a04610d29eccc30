/* What `bin` measures of a library while it counts it: see CD_DUPLICATES and CD_FRAGMENT_LENGTH.
 * Most reads cost two multiplications, and only a sample of them more. */
#ifndef CD_JOBS_BIN_LIBRARY_H
#define CD_JOBS_BIN_LIBRARY_H

#include <htslib/sam.h>

#include "formats/signal/signal_file.h"
#include "stats/distinct.h"
#include "stats/strand_shift.h"

/* Mates further apart than this are no fragment of chromatin, whatever the aligner said. The limit
 * also bounds how far from a region an index must be asked for reads. */
#define CD_LONGEST_FRAGMENT 10000

typedef struct {
    uint64_t fragments, flagged; /* the first are those that are not flagged */
    cd_distinct places;
    cd_strand_sample singles;
    uint64_t *lengths; /* how many whole fragments have each length */
    size_t length_count;
    bool of_cells;
} cd_bin_library;

/* Groups of cells are many and are measured at once, so they keep smaller samples. */
cd_bin_library cd_bin_library_start(bool of_cells);
void cd_bin_library_clear(cd_bin_library *library);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_bin_library, cd_bin_library_clear)

double cd_bin_library_duplicates(cd_bin_library *library);
double cd_bin_library_fragment_length(cd_bin_library *library);

/* These two are for cd_bin_library_add(). */
void cd_bin_library_sample(cd_bin_library *library, uint64_t key, const cd_alignment *read);
void cd_bin_library_lengthen(cd_bin_library *library, size_t length);

/* Takes the one read that stands for a fragment. `chromosome` is a hash of its name. */
static inline void cd_bin_library_add(cd_bin_library *library, uint64_t chromosome,
                                      const cd_alignment *read) {
    if (read->flag & BAM_FDUP) {
        library->flagged++;
        return;
    }
    library->fragments++;
    uint64_t place, length = (uint64_t)read->fragment_length;
    if (length > 0 && length <= CD_LONGEST_FRAGMENT) {
        if (length >= library->length_count) cd_bin_library_lengthen(library, length);
        library->lengths[length]++;
        place = (uint64_t)read->fragment_start << 16 | length << 1;
    } else {
        int64_t reverse = (read->flag & BAM_FREVERSE) != 0, bases = read->end - read->start;
        int64_t end = read->start + reverse * (bases - 1);
        uint32_t window = cd_strand_window(chromosome, end);
        if (window <= library->singles.limit)
            cd_strand_sample_add(&library->singles, window, end, reverse, bases);
        place = (uint64_t)end << 16 | (uint64_t)reverse;
    }
    uint64_t key = (chromosome + place) * 0xbf58476d1ce4e5b9U;
    if (key <= library->places.limit) cd_bin_library_sample(library, key, read);
}

#endif
