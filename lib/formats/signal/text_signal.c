/* The signal formats whose lines split like BED's: reads, pairs, fragments, peaks, bedGraph and
 * wig.
 *
 * A file like BED does not say what its intervals stand for, and counting peaks as reads gives
 * nonsense without a sign. So its layout is guessed, and a guess is checked against the rest. */
#include <htslib/sam.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "formats/signal/signal_file.h"
#include "formats/tables/cells.h"

#define UNKNOWN_QUALITY 255 /* as in SAM */

/* A fixedStep or variableStep line, which holds until the next. */
typedef struct {
    bool fixed;
    size_t chromosome;
    int64_t start, step, span; /* start counts from 1 */
} wig_declaration;

typedef struct {
    cd_signal_file *file;
    const cd_signal_sink *sink;
    cd_bed_fields fields;
    uint64_t reads, reversed;
    double bases; /* in all reads */
    wig_declaration wig;
} text_reader;

bool cd_bed_layout_parse(const char *word, cd_bed_layout *layout) {
    g_auto(GStrv) words = g_strsplit(CD_BED_LAYOUTS, "|", -1);
    for (int i = 0; words[i]; i++) {
        *layout = (cd_bed_layout)i;
        if (!word[0] || g_ascii_strcasecmp(word, words[i]) == 0) return true;
    }
    return false;
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool field_matches(const cd_bed_fields *fields, size_t column, const char *pattern) {
    return column < fields->count && matches(pattern, fields->text[column]);
}

/* Also a number with a decimal comma, so that it is refused rather than taken for a name. */
static bool looks_like_value(const char *text) {
    return matches("^[-+]?(inf|[.,]?\\d[-+\\d.,e]*)$", text) || cd_cell_is_missing(text);
}

static bool is_stranded(const cd_bed_fields *fields) {
    return field_matches(fields, 5, "^[-+]$") ||
           (fields->count == 4 && field_matches(fields, 3, "^[-+]$"));
}

static bool is_bedpe(const cd_bed_fields *fields) {
    if (!field_matches(fields, 4, "^(-1|\\d[\\d.e+]*)$") ||
        !field_matches(fields, 5, "^(-1|\\d[\\d.e+]*)$"))
        return false;
    return g_str_equal(fields->text[0], fields->text[3]) ||
           field_matches(fields, 3, "^(chr|\\.$)") || field_matches(fields, 8, "^[-+]$") ||
           field_matches(fields, 9, "^[-+]$");
}

static bool has_barcode(const cd_bed_fields *fields) {
    return fields->count >= 5 && field_matches(fields, 3, "[ACGTN]{8}") &&
           field_matches(fields, 4, "^\\d+$");
}

/* narrowPeak, broadPeak and gappedPeak. */
static bool has_peak_columns(const cd_bed_fields *fields) {
    return (fields->count == 9 || fields->count == 10 || fields->count == 15) &&
           field_matches(fields, 5, "^\\.$");
}

/* The layout that a file's name and its first line of data point to. */
static cd_bed_layout guess_layout(const char *name, const cd_bed_fields *fields, bool *guessed) {
    g_autofree char *base = g_path_get_basename(name);
    *guessed = false;
    if (matches("\\.(narrow|broad|gapped|region)Peak(\\.b?gz|\\.zst)?$", base))
        return CD_LAYOUT_PEAKS;
    if (matches("\\.(bedGraph|bdg|bg)(\\.b?gz|\\.zst)?$", base)) return CD_LAYOUT_BEDGRAPH;
    /* MACS gives the name BEDPE to three columns of fragments. */
    if (matches("\\.bedpe(\\.b?gz|\\.zst)?$", base))
        return fields->count >= 6 ? CD_LAYOUT_BEDPE : CD_LAYOUT_FRAGMENTS;
    if (is_bedpe(fields)) return CD_LAYOUT_BEDPE;
    if (has_peak_columns(fields)) return CD_LAYOUT_PEAKS;

    bool named_peaks = matches("peak", base),
         named_fragments = matches("frag(ment)?s?([^a-z]|$)", base);
    if (named_fragments && !named_peaks && fields->count != 4) return CD_LAYOUT_FRAGMENTS;
    if (is_stranded(fields)) {
        *guessed = true;
        return CD_LAYOUT_READS;
    }
    if (has_barcode(fields)) return CD_LAYOUT_FRAGMENTS;
    if (named_peaks && !named_fragments) return CD_LAYOUT_PEAKS;
    if (fields->count == 4 && looks_like_value(fields->text[3])) return CD_LAYOUT_BEDGRAPH;
    if (named_fragments && !named_peaks) return CD_LAYOUT_FRAGMENTS;
    *guessed = true;
    return CD_LAYOUT_PEAKS;
}

static bool read_place(text_reader *state, size_t column, size_t *chromosome, int64_t *start,
                       int64_t *end) {
    if (!cd_bed_interval(state->file->lines, &state->fields, column, start, end)) return false;
    *chromosome = cd_signal_file_chromosome(state->file, state->fields.text[column]);
    return *chromosome != CD_NONE;
}

static bool read_alignment(text_reader *state, size_t column, cd_alignment *alignment) {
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

static bool take_read(text_reader *state) {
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
    alignment.flag = (unsigned)(strand == '-') * BAM_FREVERSE; /* a branch would be mispredicted */
    if (is_second_mate(fields)) alignment.flag |= BAM_FPAIRED | BAM_FREAD2;
    if (state->sink->barcodes && strand_column > 3) {
        alignment.rest_kind = CD_REST_NAME;
        alignment.rest = fields->text[3];
        alignment.rest_end = fields->text[3] + fields->length[3];
    }
    state->reads++;
    state->reversed += strand == '-';
    state->bases += (double)(alignment.end - alignment.start);
    return state->sink->alignment(state->sink->context, &alignment);
}

/* A line is one fragment; the count that single-cell files give after it is of its duplicates. */
static bool take_fragment(text_reader *state) {
    cd_alignment alignment = {.quality = UNKNOWN_QUALITY};
    if (!read_alignment(state, 0, &alignment)) return false;
    alignment.rest_kind = CD_REST_COLUMNS;
    alignment.rest = state->fields.text[2] + state->fields.length[2];
    alignment.rest_end = state->fields.end;
    alignment.fragment_start = alignment.start;
    alignment.fragment_length = alignment.end - alignment.start;
    return state->sink->alignment(state->sink->context, &alignment);
}

static bool read_mate(text_reader *state, size_t which, cd_alignment *mate) {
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
static bool take_pair(text_reader *state) {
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

/* A track's value is its line's last field; NA, NaN, Inf and "." are NaN. */
static bool read_value(const text_reader *state, size_t column, double *value) {
    const cd_bed_fields *fields = &state->fields;
    if (fields->count != column + 1)
        return cd_lines_fail(state->file->lines, "expected %zu column%s, the last with the value",
                             column + 1, column ? "s" : "");
    const char *text = fields->text[column];
    if (cd_number_parse(text, fields->length[column], value) && isfinite(*value)) return true;
    *value = NAN;
    return cd_cell_is_missing(text) || g_str_equal(text, ".") ||
           g_ascii_strcasecmp(text + strspn(text, "+-"), "inf") == 0 ||
           cd_lines_fail(state->file->lines, "column %zu: expected a number, not '%.40s'",
                         column + 1, text);
}

static bool take_interval(text_reader *state) {
    size_t chromosome;
    cd_signal_interval interval = {.value = 1};
    return read_place(state, 0, &chromosome, &interval.start, &interval.end) &&
           (state->file->kind == CD_SIGNAL_PEAKS || read_value(state, 3, &interval.value)) &&
           state->sink->interval(state->sink->context, chromosome, &interval);
}

/* Otherwise one bad value or strand in the first line would turn a track or reads into peaks. */
static bool confirm_peak(const text_reader *state) {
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

static bool take_peak(text_reader *state) {
    return (!state->file->guessed || confirm_peak(state)) && take_interval(state);
}

static bool is_declaration(const char *word) {
    return g_str_has_prefix(word, "fixedStep") || g_str_has_prefix(word, "variableStep");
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

static bool take_step(text_reader *state) {
    const cd_lines *lines = state->file->lines;
    wig_declaration *current = &state->wig;
    if (current->chromosome == CD_NONE)
        return cd_lines_fail(lines, "expected fixedStep or variableStep");
    if (!current->fixed && !cd_bed_coordinate(lines, &state->fields, 0, &current->start))
        return false;
    if (current->start < 1 || current->start > CD_MAX_COORDINATE)
        return cd_lines_fail(lines, "positions in wig run from 1 to 2^40");
    cd_signal_interval interval = {current->start - 1, current->start - 1 + current->span, NAN};
    current->start += current->step;
    return read_value(state, current->fixed ? 0 : 1, &interval.value) &&
           state->sink->interval(state->sink->context, current->chromosome, &interval);
}

/* bigWigToWig puts lines like bedGraph's among the steps. */
static bool take_wig(text_reader *state) {
    if (is_declaration(state->fields.text[0]))
        return read_declaration(state->file, &state->fields, &state->wig);
    return state->fields.count == 4 ? take_interval(state) : take_step(state);
}

static const struct {
    cd_signal_kind kind;
    size_t fields;
    bool (*take)(text_reader *state);
} layouts[] = {
    [CD_LAYOUT_READS] = {CD_SIGNAL_READS, 6, take_read},
    [CD_LAYOUT_FRAGMENTS] = {CD_SIGNAL_READS, 3, take_fragment},
    [CD_LAYOUT_BEDPE] = {CD_SIGNAL_READS, 10, take_pair},
    [CD_LAYOUT_PEAKS] = {CD_SIGNAL_PEAKS, 6, take_peak},
    [CD_LAYOUT_BEDGRAPH] = {CD_SIGNAL_TRACK, 5, take_interval},
    [CD_LAYOUT_WIG] = {CD_SIGNAL_TRACK, CD_BED_FIELDS, take_wig},
};

/* Genes have strands too, and HOMER and others put every peak on the plus strand. */
static bool confirm_reads(const text_reader *state) {
    enum { ENOUGH = 50, LONG_FOR_READS = 1000, LONG_FOR_ONE_STRAND = 151 };
    double longest = state->reversed > 0 ? LONG_FOR_READS : LONG_FOR_ONE_STRAND;
    if (state->reads < ENOUGH || state->bases <= (double)state->reads * longest) return true;
    return cd_fail("%s has strands, as reads do, but its intervals are long%s; give "
                   "--format peaks, fragments or reads",
                   state->file->name, state->reversed > 0 ? "" : " and all on +");
}

static cd_read next_fields(cd_signal_file *file, cd_bed_fields *fields) {
    size_t most = layouts[file->layout].fields;
    char *held = g_steal_pointer(&file->held);
    if (held && cd_bed_split(held, strlen(held), most, fields)) return CD_READ_OK;
    if (cd_lines_number(file->lines) % 65536 == 0)
        cd_progress("%s: %zu lines", file->name, cd_lines_number(file->lines));
    return cd_bed_next(file->lines, most, fields);
}

static bool read_file(cd_signal_file *file, const cd_signal_sink *sink) {
    text_reader state = {.file = file, .sink = sink, .wig.chromosome = CD_NONE};
    cd_read status;
    while ((status = next_fields(file, &state.fields)) == CD_READ_OK)
        if (!layouts[file->layout].take(&state)) return false;
    return status == CD_READ_END && (!file->guessed || confirm_reads(&state));
}

/* What a track line says of the lines below it. */
static void heed_track_line(cd_signal_file *file, const char *line) {
    if (file->layout != CD_LAYOUT_AUTO || !g_str_has_prefix(line, "track")) return;
    if (strcasestr(line, "type=bedGraph")) file->layout = CD_LAYOUT_BEDGRAPH;
    if (strcasestr(line, "type=narrowPeak") || strcasestr(line, "type=broadPeak"))
        file->layout = CD_LAYOUT_PEAKS;
}

static bool start_layout(cd_signal_file *file, cd_bed_layout layout) {
    file->layout = layout;
    file->kind = layouts[layout].kind;
    file->read = read_file;
    return true;
}

bool cd_text_signal_start(cd_signal_file *file) {
    if (!cd_bed_check_top(file->lines)) return false;
    size_t length;
    cd_read status;
    while ((status = cd_lines_next(file->lines, &file->held, &length)) == CD_READ_OK) {
        if (cd_sam_recognise(file->held)) return cd_sam_start(file);
        /* bigWigToWig starts a wig so when its first section is like bedGraph. */
        if (g_str_has_prefix(file->held, "#bedGraph section"))
            return start_layout(file, CD_LAYOUT_WIG);
        g_autofree char *copy = g_strdup(file->held);
        cd_bed_fields fields;
        if (cd_bed_split(copy, length, CD_BED_FIELDS, &fields)) {
            if (is_declaration(fields.text[0])) return start_layout(file, CD_LAYOUT_WIG);
            if (file->layout != CD_LAYOUT_AUTO) return start_layout(file, file->layout);
            return start_layout(file, guess_layout(file->name, &fields, &file->guessed));
        }
        heed_track_line(file, file->held);
    }
    if (status == CD_READ_FAILED) return false;
    /* An empty file may be a peak caller's true result; an empty pipe is a command that failed. */
    return file->path || cd_lines_number(file->lines) > 0 || cd_fail("%s is empty", file->name);
}
