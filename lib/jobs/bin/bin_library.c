#include "jobs/bin/bin_library.h"

#include <math.h>
#include <string.h>

#include "formats/signal/barcode.h"

enum { MOST_PLACES = 1 << 15, MOST_SINGLES = 1 << 18, LESS_FOR_CELLS = 4 };

cd_bin_library cd_bin_library_start(bool of_cells) {
    size_t less = of_cells ? LESS_FOR_CELLS : 1;
    return (cd_bin_library){.places = cd_distinct_start(MOST_PLACES / less),
                            .singles = cd_strand_sample_start(MOST_SINGLES / less),
                            .of_cells = of_cells};
}

void cd_bin_library_clear(cd_bin_library *library) {
    cd_distinct_clear(&library->places);
    cd_strand_sample_clear(&library->singles);
    g_clear_pointer(&library->lengths, g_free);
}

/* Fragments of two cells are no duplicates. But column 4 may also name the read. */
void cd_bin_library_sample(cd_bin_library *library, uint64_t key, const cd_alignment *read) {
    cd_barcode barcode = cd_alignment_barcode(read);
    bool is_cell = library->of_cells || read->rest_kind != CD_REST_COLUMNS ||
                   (cd_barcode_bases(barcode).length && !memchr(barcode.text, ':', barcode.length));
    uint32_t hash = 0;
    for (size_t i = 0; is_cell && i < barcode.length; i++)
        hash = (hash ^ (uint8_t)barcode.text[i]) * 16777619U; /* as in FNV-1a */
    cd_distinct_add(&library->places, key ^ hash, cd_alignment_copies(read));
}

void cd_bin_library_lengthen(cd_bin_library *library, size_t length) {
    size_t count = MIN(2 * length, CD_LONGEST_FRAGMENT) + 1, old = library->length_count;
    library->lengths = g_renew(uint64_t, library->lengths, count);
    memset(library->lengths + old, 0, (count - old) * sizeof *library->lengths);
    library->length_count = count;
}

/* A file that counts copies has merged its duplicates already. */
double cd_bin_library_duplicates(cd_bin_library *library) {
    double fragments = (double)library->fragments, copies = cd_distinct_copies(&library->places);
    double share = copies > 1 ? 1 - 1 / copies
                              : 1 - cd_distinct_count(&library->places, fragments) /
                                        (fragments + (double)library->flagged);
    return round(share * 1e6) / 1e6;
}

/* The length of the fragment that has `rank` others before it. */
static double length_at(const cd_bin_library *library, uint64_t rank) {
    size_t length = 0;
    for (uint64_t passed = 0; (passed += library->lengths[length]) <= rank;) length++;
    return (double)length;
}

/* A paired library has some single reads too, and a few pairs tell more than those. */
double cd_bin_library_fragment_length(cd_bin_library *library) {
    uint64_t whole = 0;
    for (size_t length = 0; length < library->length_count; length++)
        whole += library->lengths[length];
    if (10 * whole <= library->fragments) return cd_strand_sample_length(&library->singles);
    return (length_at(library, (whole - 1) / 2) + length_at(library, whole / 2)) / 2;
}
