/* Reads, pairs, fragments, peaks and bedGraph: the signal formats that start like BED. */
#include <htslib/sam.h>

#include "base/error.h"
#include "base/number.h"
#include "formats/signal/signal_file.h"

#define UNKNOWN_QUALITY 255 /* as in SAM */

typedef struct {
    cd_signal_file *file;
    const cd_signal_sink *sink;
    cd_bed_fields fields;
    uint64_t reads, reversed;
    double bases; /* in all reads */
} reader;

static bool read_place(reader *state, size_t column, size_t *chromosome, int64_t *start,
                       int64_t *end) {
    if (!cd_bed_interval(state->file->lines, &state->fields, column, start, end)) return false;
    *chromosome = cd_signal_file_chromosome(state->file, state->fields.text[column]);
    return *chromosome != CD_NONE;
}

static bool read_alignment(reader *state, size_t column, cd_alignment *alignment) {
    if (!read_place(state, column, &alignment->chromosome, &alignment->start, &alignment->end))
        return false;
    alignment->end = MAX(alignment->end, alignment->start + 1);
    return true;
}

/* bedtools writes the mapping quality as the score. */
static unsigned quality_in(const cd_bed_fields *fields, size_t column) {
    int64_t score;
    bool given = column < fields->count &&
                 cd_bed_parse_coordinate(fields->text[column], fields->length[column], &score);
    return given ? (unsigned)MIN(score, UNKNOWN_QUALITY) : UNKNOWN_QUALITY;
}

/* bedtools ends the names of mates in /1 and /2. */
static bool is_second_mate(const cd_bed_fields *fields) {
    return fields->length[3] >= 2 && g_str_equal(fields->text[3] + fields->length[3] - 2, "/2");
}

static bool take_read(reader *state) {
    const cd_bed_fields *fields = &state->fields;
    cd_alignment alignment = {.quality = quality_in(fields, 4)};
    char strand;
    size_t strand_column = fields->count == 4 && strpbrk(fields->text[3], "+-") ? 3 : 5;
    if (!read_alignment(state, 0, &alignment) ||
        !cd_bed_strand(state->file->lines, fields, strand_column, &strand))
        return false;
    if (strand == '.')
        return cd_lines_fail(state->file->lines,
                             "column 6: a read needs a strand, + or -; for intervals with none, "
                             "give --format fragments or --format peaks");
    if (strand == '-') alignment.flag |= BAM_FREVERSE;
    if (is_second_mate(fields)) alignment.flag |= BAM_FPAIRED | BAM_FREAD2;
    state->reads++;
    state->reversed += strand == '-';
    state->bases += (double)(alignment.end - alignment.start);
    return state->sink->alignment(state->sink->context, &alignment);
}

/* A line is one fragment; the count that single-cell files give after it is of its duplicates. */
static bool take_fragment(reader *state) {
    cd_alignment alignment = {.quality = UNKNOWN_QUALITY};
    if (!read_alignment(state, 0, &alignment)) return false;
    alignment.fragment_start = alignment.start;
    alignment.fragment_length = alignment.end - alignment.start;
    return state->sink->alignment(state->sink->context, &alignment);
}

static bool read_mate(reader *state, size_t which, cd_alignment *mate) {
    const cd_bed_fields *fields = &state->fields;
    *mate = (cd_alignment){.chromosome = CD_NONE,
                           .flag = BAM_FPAIRED | (which ? BAM_FREAD2 : BAM_FREAD1),
                           .quality = quality_in(fields, 7)};
    if (g_str_equal(fields->text[3 * which], ".")) return true;
    char strand;
    if (!read_alignment(state, 3 * which, mate) ||
        !cd_bed_strand(state->file->lines, fields, 8 + which, &strand))
        return false;
    if (strand == '-' || (strand == '.' && which)) mate->flag |= BAM_FREVERSE;
    return true;
}

/* BEDPE has no flags: mates on opposite strands of one chromosome make a proper pair. */
static bool take_pair(reader *state) {
    cd_alignment mates[2];
    if (!cd_bed_require(state->file->lines, &state->fields, 6, "the places of two mates") ||
        !read_mate(state, 0, &mates[0]) || !read_mate(state, 1, &mates[1]))
        return false;
    bool proper = mates[0].chromosome == mates[1].chromosome &&
                  ((mates[0].flag ^ mates[1].flag) & BAM_FREVERSE);
    int64_t start = MIN(mates[0].start, mates[1].start), end = MAX(mates[0].end, mates[1].end);
    for (size_t i = 0; i < 2; i++) {
        if (mates[1 - i].chromosome == CD_NONE) mates[i].flag |= BAM_FMUNMAP;
        mates[i].fragment_start = start;
        mates[i].fragment_length = proper ? end - start : 0;
        if (!state->sink->alignment(state->sink->context, &mates[i])) return false;
    }
    return true;
}

static bool take_stretch(reader *state) {
    size_t chromosome;
    cd_stretch stretch = {.value = 1};
    return read_place(state, 0, &chromosome, &stretch.start, &stretch.end) &&
           (state->file->kind == CD_SIGNAL_PEAKS ||
            cd_signal_file_value(state->file, &state->fields, 3, &stretch.value)) &&
           state->sink->stretch(state->sink->context, chromosome, &stretch);
}

/* Otherwise one bad value or strand in the first line would turn a track or reads into peaks. */
static bool confirm_peak(const reader *state) {
    const cd_bed_fields *fields = &state->fields;
    double value;
    bool valued = fields->count == 4 && cd_number_parse(fields->text[3], fields->length[3], &value);
    bool stranded =
        fields->count == 6 && fields->length[5] == 1 && strchr("+-", fields->text[5][0]);
    return !(valued || stranded) ||
           cd_lines_fail(
               state->file->lines,
               "this line has a %s, but the first has none; mend that line, or give --format peaks",
               valued ? "value in column 4" : "strand in column 6");
}

static bool take_peak(reader *state) {
    return (!state->file->guessed || confirm_peak(state)) && take_stretch(state);
}

static const struct {
    const char *format;
    cd_signal_kind kind;
    size_t fields;
    bool (*take)(reader *state);
} layouts[] = {
    [CD_LAYOUT_READS] = {"BED", CD_SIGNAL_READS, 6, take_read},
    [CD_LAYOUT_FRAGMENTS] = {"fragments", CD_SIGNAL_READS, 3, take_fragment},
    [CD_LAYOUT_BEDPE] = {"BEDPE", CD_SIGNAL_READS, 10, take_pair},
    [CD_LAYOUT_PEAKS] = {"peaks", CD_SIGNAL_PEAKS, 6, take_peak},
    [CD_LAYOUT_BEDGRAPH] = {"bedGraph", CD_SIGNAL_TRACK, 5, take_stretch},
};

/* Genes have strands too, and HOMER and others put every peak on the plus strand. */
static bool confirm_reads(const reader *state) {
    enum { ENOUGH = 50, LONG_FOR_READS = 1000, LONG_FOR_ONE_STRAND = 151 };
    double longest = state->reversed > 0 ? LONG_FOR_READS : LONG_FOR_ONE_STRAND;
    if (state->reads < ENOUGH || state->bases <= (double)state->reads * longest) return true;
    return cd_fail("%s has strands, as reads do, but its intervals are long%s; give "
                   "--format peaks, fragments or reads",
                   state->file->name, state->reversed > 0 ? "" : " and all on +");
}

static bool read_file(cd_signal_file *file, const cd_signal_sink *sink) {
    reader state = {.file = file, .sink = sink};
    cd_read status;
    while ((status = cd_signal_file_fields(file, layouts[file->layout].fields, &state.fields)) ==
           CD_READ_OK)
        if (!layouts[file->layout].take(&state)) return false;
    return status == CD_READ_END && (!file->guessed || confirm_reads(&state));
}

bool cd_bed_signal_start(cd_signal_file *file) {
    file->format = layouts[file->layout].format;
    file->kind = layouts[file->layout].kind;
    file->read = read_file;
    return true;
}
