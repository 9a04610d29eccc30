/* Files of chromosome sizes. Apart from chromosomes.c, so that matching names links no reader. */
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/genome/bed.h"
#include "formats/genome/chromosomes.h"
#include "formats/tables/delimited.h"

/* UCSC's chromInfo table, and tables saved from R, name their columns. */
static bool is_title(const char *length_text) {
    static const char *const titles[] = {"size", "length", "seqlengths", "len", "bp"};
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        if (g_ascii_strcasecmp(length_text, titles[i]) == 0) return true;
    return false;
}

static bool add_size(const cd_delimited *table, const cd_row *row, cd_names *names,
                     GArray *lengths) {
    const cd_lines *lines = cd_delimited_lines(table);
    if (row->count < 2 || !row->cells[0][0])
        return cd_lines_fail(lines, "expected a chromosome's name and then its length");
    const char *name = row->cells[0], *text = row->cells[1];
    if (lengths->len == 0 && is_title(text)) return true;

    int64_t length;
    if (!cd_bed_parse_coordinate(text, strlen(text), &length) || length == 0)
        return cd_lines_fail(lines, "column 2: expected a length from 1 to 2^40, not '%.40s'",
                             text);
    if (strlen(name) > CD_MAX_NAME || lengths->len == CD_MAX_CHROMOSOMES)
        return cd_lines_fail(lines, "the limits are %d chromosomes, and %d bytes in a name",
                             CD_MAX_CHROMOSOMES, CD_MAX_NAME);

    size_t index = cd_names_add(names, name);
    if (index == lengths->len) g_array_append_val(lengths, length);
    return g_array_index(lengths, int64_t, index) == length ||
           cd_lines_fail(lines, "%s is listed again, with another length", name);
}

bool cd_chromosomes_read_sizes(const char *path, cd_names *names, GArray *lengths) {
    g_autoptr(cd_delimited) table = cd_delimited_open(path);
    if (!table) return false;
    cd_row row;
    cd_read status;
    while ((status = cd_delimited_next(table, &row)) == CD_READ_OK)
        if (!add_size(table, &row, names, lengths)) return false;
    if (status == CD_READ_FAILED) return false;
    return lengths->len > 0 || cd_fail("%s lists no chromosomes", path);
}
