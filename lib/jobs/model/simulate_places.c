#include "jobs/model/simulate_places.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"

enum { START, END };

static size_t length_of(const cd_places *places, size_t sequence) {
    return places->records / places->sequences + (sequence < places->records % places->sequences);
}

cd_header *cd_places_header(const cd_places *places) {
    double step = places->width ? (double)places->width : places->spacing;
    if ((double)length_of(places, 0) * step > CD_MAX_COORDINATE)
        return cd_fail_null("a sequence would pass %lld bases; give more --sequences",
                            CD_MAX_COORDINATE);
    cd_header *header = cd_header_new(places->width ? CD_KIND_BINS : CD_KIND_ROWS);
    header->bin_width = places->width;
    cd_names_add(header->samples, "");
    if (step > 0) {
        cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
        cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    } else {
        g_free(header->sequence_name);
        header->sequence_name = places->sequences > 1 ? g_strdup("sequence") : NULL;
    }
    for (size_t i = 0; i < places->sequences; i++) {
        char name[32] = "";
        if (header->sequence_name)
            g_snprintf(name, sizeof name, "%s%zu", step > 0 ? "chr" : "", i + 1);
        cd_header_add_chromosome(header, name, (int64_t)length_of(places, i) * places->width);
    }
    return header;
}

static void put_bins(const cd_places *places, cd_block *block) {
    double width = (double)places->width, first = (double)places->done * width;
    double last = first + (double)(block->count - 1) * width;
    cd_block_put_series(block, START, first, width, last);
    cd_block_put_series(block, END, first + width, width, last + width);
}

/* A Poisson process, in whole bases. */
static void put_points(cd_places *places, cd_block *block) {
    double *starts = cd_block_put_numbers(block, START), *ends = cd_block_put_numbers(block, END);
    for (size_t i = 0; i < block->count; i++) {
        places->position -= places->spacing * log(cd_random_uniform(&places->random));
        starts[i] = floor(places->position);
        ends[i] = starts[i] + 1;
    }
}

cd_read cd_places_next(cd_places *places, cd_block *block) {
    if (places->done == length_of(places, places->sequence)) {
        places->sequence++;
        places->done = 0;
        places->position = 0;
    }
    if (places->sequence >= MIN(places->sequences, places->records)) return CD_READ_END;
    size_t count = MIN(length_of(places, places->sequence) - places->done, CD_BLOCK_RECORDS);
    cd_block_reset(block, 0, places->sequence, count);
    if (places->width)
        put_bins(places, block);
    else if (places->spacing > 0)
        put_points(places, block);
    places->done += count;
    return CD_READ_OK;
}
