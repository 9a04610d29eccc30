/* Files of chromosome sizes. Apart from chromosomes.c, so that matching names links no reader. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "formats/chromosomes.h"
#include "formats/lines.h"

#define SEPARATORS " \t,;\""

/* UCSC's chromInfo table, and tables saved from R, name their columns. */
static bool is_title(const char *length_text) {
    static const char *const titles[] = {"size", "length", "seqlengths", "len", "bp"};
    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        if (g_ascii_strcasecmp(length_text, titles[i]) == 0) return true;
    return false;
}

static bool add_size(const cd_lines *lines, char *line, cd_names *names, GArray *lengths) {
    char *rest;
    const char *name = strtok_r(line, SEPARATORS, &rest);
    if (!name || name[0] == '#') return true;
    const char *text = strtok_r(NULL, SEPARATORS, &rest);
    if (!text) return cd_lines_fail(lines, "expected a chromosome's name and then its length");
    if (lengths->len == 0 && is_title(text)) return true;

    double value;
    if (!cd_number_parse(text, strlen(text), &value) || value != floor(value) || value < 1 ||
        value > CD_MAX_COORDINATE)
        return cd_lines_fail(lines, "column 2: expected a length from 1 to 2^40, not '%.40s'",
                             text);
    if (strlen(name) > CD_MAX_NAME || lengths->len == CD_MAX_CHROMOSOMES)
        return cd_lines_fail(lines, "the limits are %d chromosomes, and %d bytes in a name",
                             CD_MAX_CHROMOSOMES, CD_MAX_NAME);

    int64_t length = (int64_t)value;
    size_t index = cd_names_add(names, name);
    if (index == lengths->len) g_array_append_val(lengths, length);
    return g_array_index(lengths, int64_t, index) == length ||
           cd_lines_fail(lines, "%s is listed again, with another length", name);
}

bool cd_chromosomes_read_sizes(const char *path, cd_names *names, GArray *lengths) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    if (!lines) return false;
    char *line;
    size_t size;
    cd_read status;
    while ((status = cd_lines_next(lines, &line, &size)) == CD_READ_OK)
        if (!add_size(lines, line, names, lengths)) return false;
    if (status == CD_READ_FAILED) return false;
    return lengths->len > 0 || cd_fail("%s lists no chromosomes", cd_lines_name(lines));
}
