/* Wiggle tracks: fixedStep and variableStep, which count from 1, and the lines like bedGraph that
 * bigWigToWig puts among them. */
#include <string.h>

#include "base/limits.h"
#include "formats/signal/signal_file.h"

typedef struct {
    bool fixed;
    size_t chromosome;
    int64_t start, step, span; /* start counts from 1 */
} wig_declaration;

bool cd_wig_recognise(const char *line) {
    return g_str_has_prefix(line, "fixedStep") || g_str_has_prefix(line, "variableStep");
}

static bool read_setting(cd_signal_file *file, const char *word, wig_declaration *current) {
    if (g_str_has_prefix(word, "chrom=")) {
        current->chromosome = cd_signal_file_chromosome(file, word + strlen("chrom="));
        return current->chromosome != CD_NONE;
    }
    int64_t *target = g_str_has_prefix(word, "start=")  ? &current->start
                      : g_str_has_prefix(word, "step=") ? &current->step
                      : g_str_has_prefix(word, "span=") ? &current->span
                                                        : NULL;
    if (!target)
        return cd_lines_fail(file->lines, "expected chrom=, start=, step= or span=, not '%.40s'",
                             word);
    const char *value = strchr(word, '=') + 1;
    return (cd_bed_parse_coordinate(value, strlen(value), target) && *target > 0) ||
           cd_lines_fail(file->lines, "expected a whole number from 1 to 2^40 in '%.40s'", word);
}

static bool read_declaration(cd_signal_file *file, cd_bed_fields *fields,
                             wig_declaration *current) {
    *current = (wig_declaration){
        .fixed = fields->text[0][0] == 'f', .chromosome = CD_NONE, .step = 1, .span = 1};
    for (size_t i = 0; i < fields->count; i++) {
        char *rest = fields->text[i];
        for (const char *word; (word = strsep(&rest, " "));)
            if (word[0] && word != fields->text[0] && !read_setting(file, word, current))
                return false;
    }
    if (current->chromosome == CD_NONE) return cd_lines_fail(file->lines, "expected chrom=");
    return !current->fixed || current->start > 0 || cd_lines_fail(file->lines, "expected start=");
}

static bool read_step(const cd_signal_file *file, const cd_bed_fields *fields,
                      wig_declaration *current, cd_signal_interval *interval) {
    if (current->chromosome == CD_NONE)
        return cd_lines_fail(file->lines, "expected fixedStep or variableStep");
    if (!current->fixed && !cd_bed_coordinate(file->lines, fields, 0, &current->start))
        return false;
    if (current->start < 1 || current->start > CD_MAX_COORDINATE)
        return cd_lines_fail(file->lines, "positions in wig run from 1 to 2^40");
    interval->start = current->start - 1;
    interval->end = interval->start + current->span;
    current->start += current->step;
    return cd_signal_file_value(file, fields, current->fixed ? 0 : 1, &interval->value);
}

static bool take_line(cd_signal_file *file, cd_bed_fields *fields, wig_declaration *current,
                      const cd_signal_sink *sink) {
    if (cd_wig_recognise(fields->text[0])) return read_declaration(file, fields, current);
    cd_signal_interval interval;
    if (fields->count != 4)
        return read_step(file, fields, current, &interval) &&
               sink->interval(sink->context, current->chromosome, &interval);
    size_t chromosome = cd_signal_file_chromosome(file, fields->text[0]);
    return chromosome != CD_NONE &&
           cd_bed_interval(file->lines, fields, 0, &interval.start, &interval.end) &&
           cd_signal_file_value(file, fields, 3, &interval.value) &&
           sink->interval(sink->context, chromosome, &interval);
}

static bool read_file(cd_signal_file *file, const cd_signal_sink *sink) {
    wig_declaration current = {.chromosome = CD_NONE};
    cd_bed_fields fields;
    cd_read status;
    while ((status = cd_signal_file_fields(file, CD_BED_FIELDS, &fields)) == CD_READ_OK)
        if (!take_line(file, &fields, &current, sink)) return false;
    return status == CD_READ_END;
}

bool cd_wig_start(cd_signal_file *file) {
    file->format = "wig";
    file->kind = CD_SIGNAL_TRACK;
    file->read = read_file;
    return true;
}
