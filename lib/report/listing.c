#include "report/listing.h"

#include <math.h>

#include "formats/tables/delimited.h"

#define MOST_CELLS 8000000

static void add_row(cd_listing *listing, const cd_delimited *table, const cd_row *row) {
    for (size_t i = 0; i < cd_names_count(listing->titles); i++) {
        const char *text = row->cells[i];
        /* "null" is the label of a state, so only the filters' own mark means missing. */
        cd_listing_cell cell = {
            strcmp(text, "NA") == 0 ? "" : g_string_chunk_insert(listing->texts, text), NAN};
        if (!cd_delimited_number(table, text, &cell.number)) cell.number = NAN;
        g_array_append_val(listing->cells, cell);
    }
    listing->rows++;
}

cd_listing *cd_listing_read(const char *path) {
    g_autoptr(cd_delimited) table = cd_delimited_open(path);
    const cd_names *titles = table ? cd_delimited_header(table) : NULL;
    if (!titles) return NULL;
    g_autoptr(cd_listing) listing = g_new(cd_listing, 1);
    *listing = (cd_listing){.name = g_path_get_basename(path),
                            .titles = cd_names_new(),
                            .misread = g_hash_table_new(NULL, NULL),
                            .cells = g_array_new(false, false, sizeof(cd_listing_cell)),
                            .texts = g_string_chunk_new(1 << 16)};
    for (size_t i = 0; i < cd_names_count(titles); i++)
        cd_names_add(listing->titles, cd_names_at(titles, i));
    cd_row row;
    cd_read status;
    for (; (status = cd_delimited_next(table, &row)) == CD_READ_OK; listing->all_rows++)
        if (listing->cells->len < MOST_CELLS) add_row(listing, table, &row);
    return status == CD_READ_END ? g_steal_pointer(&listing) : NULL;
}

void cd_listing_free(cd_listing *listing) {
    if (!listing) return;
    g_free(listing->name);
    cd_names_free(listing->titles);
    g_hash_table_unref(listing->misread);
    g_array_unref(listing->cells);
    g_string_chunk_free(listing->texts);
    g_free(listing);
}

static size_t find_title(const cd_listing *listing, const char *title) {
    for (size_t i = 0; i < cd_names_count(listing->titles); i++)
        if (g_ascii_strcasecmp(cd_names_at(listing->titles, i), title) == 0) return i;
    return CD_NONE;
}

bool cd_listing_has(const cd_listing *listing, const char *titles) {
    g_auto(GStrv) wanted = g_strsplit(titles, " ", -1);
    for (char **title = wanted; *title; title++)
        if (find_title(listing, *title) == CD_NONE) return false;
    return true;
}

cd_listing_cell cd_listing_at(const cd_listing *listing, size_t row, size_t column) {
    if (column == CD_NONE) return (cd_listing_cell){"", NAN};
    return g_array_index(listing->cells, cd_listing_cell,
                         row * cd_names_count(listing->titles) + column);
}

const char *cd_listing_text(const cd_listing *listing, size_t row, const char *title) {
    return cd_listing_at(listing, row, find_title(listing, title)).text;
}

double cd_listing_number(const cd_listing *listing, size_t row, const char *title) {
    cd_listing_cell cell = cd_listing_at(listing, row, find_title(listing, title));
    if (*cell.text && isnan(cell.number)) g_hash_table_add(listing->misread, (char *)cell.text);
    return cell.number;
}
