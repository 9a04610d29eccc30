#include "formats/genome/bed.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/number.h"
#include "formats/tables/cells.h"

static bool starts_with_word(const char *text, const char *word) {
    size_t length = strlen(word);
    return strncmp(text, word, length) == 0 && (text[length] == '\0' || text[length] == ' ');
}

static bool is_browser_line(const char *first) {
    switch (first[0]) {
    case '#': return true;
    case 't': return starts_with_word(first, "track");
    case 'b': return starts_with_word(first, "browser");
    default: return false;
    }
}

/* R and pandas write titles, which may also be their own: V1 V2 V3. */
static bool is_titles(const cd_bed_fields *fields) {
    if (fields->count < 3 || g_ascii_isdigit(fields->text[1][0])) return false;
    if (strcmp(fields->text[1], "V2") == 0) return strcmp(fields->text[2], "V3") == 0;
    return strcasestr(fields->text[1], "start") && !g_ascii_isdigit(fields->text[2][0]) &&
           (strcasestr(fields->text[2], "end") || strcasestr(fields->text[2], "stop"));
}

bool cd_bed_split(char *line, size_t length, size_t most, cd_bed_fields *fields) {
    char *end = line + length;
    while (end > line && (end[-1] == '\t' || end[-1] == ' ')) end--;
    fields->end = end;
    char separator = memchr(line, '\t', (size_t)(end - line)) ? '\t' : ' ';
    fields->count = cd_split_line(line, (size_t)(end - line), separator, MIN(most, CD_BED_FIELDS),
                                  fields->text, fields->length);
    while (fields->count > 0 && fields->length[fields->count - 1] == 0) fields->count--;
    return fields->count > 0 && !is_browser_line(fields->text[0]) && !is_titles(fields);
}

bool cd_bed_check_top(cd_lines *lines) {
    enum { ENOUGH = 4096 };
    char *text;
    size_t size;
    cd_read status = cd_lines_peek(lines, ENOUGH, &text, &size);
    if (status != CD_READ_OK) return status == CD_READ_END;
    g_autofree char *copy = g_strndup(text, MIN(size, ENOUGH));
    g_auto(GStrv) top = g_strsplit(copy, "\n", 3);
    cd_bed_fields titles, first;
    bool numbered = g_strv_length(top) == 3 &&
                    !cd_bed_split(top[0], strlen(top[0]), CD_BED_FIELDS, &titles) &&
                    is_titles(&titles) && !is_browser_line(titles.text[0]) &&
                    cd_bed_split(top[1], strlen(top[1]), CD_BED_FIELDS, &first) &&
                    first.count == titles.count + 1 && g_ascii_isdigit(first.text[0][0]);
    return !numbered || cd_fail("%s has a column more than its titles, as if its rows were "
                                "numbered; in R, write it with row.names = FALSE",
                                cd_lines_name(lines));
}

cd_read cd_bed_next(cd_lines *lines, size_t most, cd_bed_fields *fields) {
    if (cd_lines_number(lines) == 0 && !cd_bed_check_top(lines)) return CD_READ_FAILED;
    char *line;
    size_t length;
    cd_read status;
    while ((status = cd_lines_next(lines, &line, &length)) == CD_READ_OK)
        if (cd_bed_split(line, length, most, fields)) break;
    return status;
}

bool cd_bed_require(const cd_lines *lines, const cd_bed_fields *fields, size_t count,
                    const char *expected) {
    if (fields->count >= count) return true;
    if (strpbrk(fields->text[0], ",;"))
        return cd_lines_fail(lines, "expected %s separated by tabs, not by commas or semicolons",
                             expected);
    return cd_lines_fail(lines, "expected %zu columns (%s), but found %zu", count, expected,
                         fields->count);
}

bool cd_bed_parse_coordinate(const char *text, size_t length, int64_t *value) {
    enum { SAFE_DIGITS = 12 }; /* any number of this length is within the limit */
    size_t digits = 0, most = MIN(length, SAFE_DIGITS);
    int64_t whole = 0;
    while (digits < most && (unsigned)(text[digits] - '0') < 10)
        whole = 10 * whole + (text[digits++] - '0');
    *value = whole;
    if (digits == length) return length > 0;

    /* 12.000 is twelve thousand in much of Europe, and no program writes twelve that way. */
    if (length - digits == 4 && digits <= 3 && text[digits] == '.' && !strpbrk(text, "eE"))
        return false;
    double real;
    if (!cd_number_parse(text, length, &real) || real != floor(real) || real < 0 ||
        real > CD_MAX_COORDINATE)
        return false;
    *value = (int64_t)real;
    return true;
}

bool cd_bed_coordinate(const cd_lines *lines, const cd_bed_fields *fields, size_t column,
                       int64_t *value) {
    if (column >= fields->count)
        return cd_lines_fail(lines, "column %zu: expected a coordinate, but the line ends",
                             column + 1);
    return cd_bed_parse_coordinate(fields->text[column], fields->length[column], value) ||
           cd_lines_fail(lines, "column %zu: expected a whole number from 0 to 2^40, not '%.40s'",
                         column + 1, fields->text[column]);
}

bool cd_bed_interval(const cd_lines *lines, const cd_bed_fields *fields, size_t column,
                     int64_t *start, int64_t *end) {
    if (!cd_bed_require(lines, fields, column + 3, "chromosome, start and end")) return false;
    if (fields->length[column] == 0 || fields->length[column] > CD_MAX_NAME)
        return cd_lines_fail(lines, "column %zu: expected a chromosome's name, of at most %d bytes",
                             column + 1, CD_MAX_NAME);
    if (!cd_bed_coordinate(lines, fields, column + 1, start) ||
        !cd_bed_coordinate(lines, fields, column + 2, end))
        return false;
    return *start <= *end || cd_lines_fail(lines, "the start, %s, lies after the end, %s",
                                           fields->text[column + 1], fields->text[column + 2]);
}

char cd_bed_parse_strand(const char *text) {
    if ((text[0] == '+' || text[0] == '-') && text[1] == '\0') return text[0];
    if (text[0] == '\0' || (strchr(".*?", text[0]) && text[1] == '\0')) return '.';
    /* Ensembl's BioMart writes 1 and -1. */
    if (strcmp(text, "1") == 0) return '+';
    if (strcmp(text, "-1") == 0) return '-';
    return strcmp(text, "NA") == 0 ? '.' : 0;
}

bool cd_bed_strand(const cd_lines *lines, const cd_bed_fields *fields, size_t column,
                   char *strand) {
    *strand = cd_bed_parse_strand(column < fields->count ? fields->text[column] : "");
    return *strand != 0 ||
           cd_lines_fail(lines, "column %zu: expected a strand, + or -, not '%.40s'", column + 1,
                         fields->text[column]);
}
