#include "jobs/bin/bin_layout.h"

static cd_bin_piece *piece_with_room(cd_bin_layout *layout, size_t chromosome) {
    GArray *pieces = layout->pieces;
    cd_bin_piece *last = pieces->len ? &g_array_index(pieces, cd_bin_piece, pieces->len - 1) : NULL;
    if (last && last->chromosome == chromosome && last->count < CD_BLOCK_RECORDS) return last;
    cd_bin_piece piece = {chromosome, layout->spans->len, 0, 0};
    g_array_append_val(pieces, piece);
    return &g_array_index(pieces, cd_bin_piece, pieces->len - 1);
}

static void add_bins(cd_bin_layout *layout, size_t chromosome, size_t in_header, int64_t first,
                     int64_t end) {
    while (first < end) {
        cd_bin_piece *piece = piece_with_room(layout, in_header);
        cd_bin_span span = {chromosome, first,
                            MIN((size_t)(end - first), CD_BLOCK_RECORDS - piece->count)};
        g_array_append_val(layout->spans, span);
        piece->span_count++;
        piece->count += span.count;
        first += (int64_t)span.count;
    }
}

static void add_chromosome(cd_bin_layout *layout, const cd_bin_genome *genome, size_t chromosome,
                           cd_header *header) {
    const cd_bin_chromosome *own = cd_bin_genome_at(genome, chromosome);
    if (own->length == 0 && own->bins == 0) return;
    size_t in_header = cd_header_add_chromosome(header, own->name, own->length);
    if (!genome->regions) {
        add_bins(layout, chromosome, in_header, 0, own->bins);
        return;
    }
    size_t count;
    const cd_interval *regions = cd_intervals_on(genome->regions, chromosome, &count);
    int64_t width = genome->settings->width, reached = 0;
    for (size_t i = 0; i < count && (own->length == 0 || regions[i].start < own->length); i++) {
        int64_t first = MAX(regions[i].start / width, reached);
        reached = MIN((regions[i].end + width - 1) / width, own->bins);
        add_bins(layout, chromosome, in_header, first, reached);
    }
}

/* Those with a length keep the order of their list. The others came in the order of some file's
 * records, which must not show. */
static int compare_chromosomes(const void *first, const void *second, void *genome) {
    size_t i = *(const size_t *)first, j = *(const size_t *)second;
    const cd_bin_chromosome *a = cd_bin_genome_at(genome, i), *b = cd_bin_genome_at(genome, j);
    if ((a->length == 0) != (b->length == 0)) return a->length == 0 ? 1 : -1;
    return a->length == 0 ? cd_chromosomes_compare(a->name, b->name) : (i > j) - (i < j);
}

cd_bin_layout *cd_bin_layout_new(const cd_bin_genome *genome, cd_header *header) {
    cd_bin_layout *layout = g_new(cd_bin_layout, 1);
    *layout = (cd_bin_layout){g_array_new(false, false, sizeof(cd_bin_piece)),
                              g_array_new(false, false, sizeof(cd_bin_span))};
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(size_t));
    for (size_t i = 0; i < genome->chromosomes->len; i++) g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_chromosomes, (void *)genome);
    for (guint i = 0; i < order->len; i++)
        add_chromosome(layout, genome, g_array_index(order, size_t, i), header);
    return layout;
}

void cd_bin_layout_free(cd_bin_layout *layout) {
    if (!layout) return;
    g_array_unref(layout->pieces);
    g_array_unref(layout->spans);
    g_free(layout);
}
