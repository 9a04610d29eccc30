/* Lines of BED and its relatives (bedGraph, peaks, GTF, genePred), split in place. */
#ifndef CD_FORMATS_BED_H
#define CD_FORMATS_BED_H

#include "formats/text/lines.h"

#define CD_BED_FIELDS 16

/* Fields end in a NUL and point into the line. Messages count columns from 1, and code from 0. */
typedef struct {
    size_t count;
    char *text[CD_BED_FIELDS];
    size_t length[CD_BED_FIELDS];
    const char *end; /* of the line, with the fields that were not split off */
} cd_bed_fields;

/* Splits off the first `most` fields with cd_split_line(): at tabs or, in a line with none, at runs
 * of spaces. Empty fields at the end are dropped. False for a line with no data: blank, "#",
 * "track" and "browser" lines, and column titles such as "chrom start end". */
bool cd_bed_split(char *line, size_t length, size_t most, cd_bed_fields *fields);

/* Before the first line is read: fails on R's row numbers, which would pass for chromosomes. */
bool cd_bed_check_top(cd_lines *lines);

/* Splits the next line that has data, checking the top of the file on the way. */
cd_read cd_bed_next(cd_lines *lines, size_t most, cd_bed_fields *fields);

/* These fail with the file, line and column. `expected` is as in "chromosome, start and end". */
bool cd_bed_require(const cd_lines *lines, const cd_bed_fields *fields, size_t count,
                    const char *expected);

/* A whole number from 0 to CD_MAX_COORDINATE, also when written as 1e+05 or 100000.0. */
bool cd_bed_coordinate(const cd_lines *lines, const cd_bed_fields *fields, size_t column,
                       int64_t *value);

/* A chromosome's name in `column`, and start <= end in the two columns after it. */
bool cd_bed_interval(const cd_lines *lines, const cd_bed_fields *fields, size_t column,
                     int64_t *start, int64_t *end);

/* Gives '+', '-', or '.' where the column is absent, empty, ".", "*", "?" or "NA". */
bool cd_bed_strand(const cd_lines *lines, const cd_bed_fields *fields, size_t column, char *strand);

/* For telling formats apart; these never call cd_fail(). */
bool cd_bed_parse_coordinate(const char *text, size_t length, int64_t *value);
char cd_bed_parse_strand(const char *text); /* as above, or 0 for anything else */

#endif
