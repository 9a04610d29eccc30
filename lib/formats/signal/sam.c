/* SAM text. It comes through formats/text/lines rather than htslib, so that a file with no header
 * works, a cut one is noticed, and messages name the line. */
#include "base/limits.h"
#include "formats/signal/alignment.h"

enum {
    FLAG = 1,
    CHROMOSOME,
    START,
    QUALITY,
    CIGAR,
    MATE_CHROMOSOME,
    MATE_START,
    TEMPLATE_LENGTH,
    BASES,
    BASE_QUALITIES,
    FIELDS
};

typedef struct {
    uint32_t *operations;
    size_t capacity;
} cigar_buffer;

/* SAM has no quoting, and its qualities may start with '"', so no table's splitter would do. The
 * tags, or NULL, come after the fields. */
static size_t split(char *line, char **fields) {
    size_t count = 0;
    while (line && count < FIELDS) {
        fields[count++] = line;
        if ((line = strchr(line, '\t'))) *line++ = '\0'; /* much faster than strsep() */
    }
    fields[count] = line;
    return count;
}

bool cd_sam_recognise(const char *line) {
    return g_regex_match_simple("^@(HD|SQ|RG|PG|CO)\t|"
                                "^[^\t]+\t\\d+\t[^\t]+\t\\d+\t\\d+\t(\\*|(\\d+[MIDNSHP=X])++)\t",
                                line, G_REGEX_RAW, 0);
}

static bool read_integer(const cd_signal_file *file, char *const *fields, size_t column,
                         int64_t minimum, int64_t maximum, int64_t *value) {
    char *end;
    *value = strtoll(fields[column], &end, 10);
    if (end != fields[column] && !*end && *value >= minimum && *value <= maximum) return true;
    return cd_lines_fail(file->lines,
                         "column %zu: expected a whole number from %" PRId64 " to %" PRId64
                         ", not '%.40s'",
                         column + 1, minimum, maximum, fields[column]);
}

static bool read_cigar(const cd_signal_file *file, const char *text, cigar_buffer *buffer,
                       bam1_core_t *core) {
    char *end;
    ssize_t count = sam_parse_cigar(text, &end, &buffer->operations, &buffer->capacity);
    core->n_cigar = (uint32_t)count;
    return (count >= 0 && !*end && end != text) ||
           cd_lines_fail(file->lines, "column 6: expected a CIGAR, not '%.40s'", text);
}

static bool read_chromosome(cd_signal_file *file, const char *name, bam1_core_t *core) {
    if (g_str_equal(name, "*")) return true;
    size_t chromosome = cd_signal_file_chromosome(file, name);
    if (chromosome == CD_NONE) return false;
    core->tid = (int32_t)chromosome;
    return file->lengths->len == 0 || chromosome < file->lengths->len ||
           cd_lines_fail(file->lines, "the header has no chromosome '%s'", name);
}

static bool take_record(cd_signal_file *file, char *line, cigar_buffer *buffer,
                        const cd_signal_sink *sink) {
    char *fields[FIELDS + 1];
    if (split(line, fields) < FIELDS)
        return cd_lines_fail(file->lines, "expected the 11 columns of SAM; is the file cut short?");
    if (!g_str_equal(fields[BASE_QUALITIES], "*") &&
        strlen(fields[BASE_QUALITIES]) != strlen(fields[BASES]))
        return cd_lines_fail(file->lines,
                             "expected a quality for each base; is the file cut short?");

    const int64_t far = CD_MAX_COORDINATE;
    int64_t flag, start, quality, mate_start;
    bam1_core_t core = {.tid = -1};
    if (!read_integer(file, fields, FLAG, 0, UINT16_MAX, &flag) ||
        !read_chromosome(file, fields[CHROMOSOME], &core) ||
        !read_integer(file, fields, START, 0, far, &start) ||
        !read_integer(file, fields, QUALITY, 0, UINT8_MAX, &quality) ||
        !read_cigar(file, fields[CIGAR], buffer, &core) ||
        !read_integer(file, fields, MATE_START, 0, far, &mate_start) ||
        !read_integer(file, fields, TEMPLATE_LENGTH, -far, far, &core.isize))
        return false;

    core.pos = start - 1;
    core.flag = (uint16_t)flag;
    core.qual = (uint8_t)quality;
    core.mpos = mate_start - 1;
    bool mate_here = g_str_equal(fields[MATE_CHROMOSOME], "=") ||
                     g_str_equal(fields[MATE_CHROMOSOME], fields[CHROMOSOME]);
    core.mtid = mate_here ? core.tid : -1;
    return cd_alignment_give(sink, &core, buffer->operations, CD_REST_SAM_TAGS, fields[FIELDS],
                             NULL);
}

/* A read may be named "track" or "#1", so only blank lines are passed over. */
static cd_read next_line(cd_signal_file *file, char **line) {
    if ((*line = g_steal_pointer(&file->held))) return CD_READ_OK;
    size_t length = 0;
    cd_read status = CD_READ_OK;
    while (status == CD_READ_OK && length == 0) status = cd_lines_next(file->lines, line, &length);
    return status;
}

static bool read_file(cd_signal_file *file, const cd_signal_sink *sink) {
    cigar_buffer buffer = {0};
    char *line;
    cd_read status;
    while ((status = next_line(file, &line)) == CD_READ_OK)
        if (!take_record(file, line, &buffer, sink)) break;
    free(buffer.operations);
    return status == CD_READ_END;
}

static bool declare_chromosome(cd_signal_file *file, char *line) {
    const char *name = NULL;
    gint64 length = 0;
    for (const char *tag; (tag = strsep(&line, "\t"));) {
        if (g_str_has_prefix(tag, "SN:")) name = tag + 3;
        if (g_str_has_prefix(tag, "LN:"))
            g_ascii_string_to_signed(tag + 3, 10, 1, INT64_MAX, &length, NULL);
    }
    if (!name || length == 0)
        return cd_lines_fail(file->lines, "expected a name (SN) and a length (LN) after @SQ");
    return cd_signal_file_declare(file, name, length);
}

bool cd_sam_start(cd_signal_file *file) {
    file->kind = CD_SIGNAL_READS;
    file->read = read_file;
    char *line;
    cd_read status;
    while ((status = next_line(file, &line)) == CD_READ_OK && line[0] == '@')
        if (g_str_has_prefix(line, "@SQ\t") && !declare_chromosome(file, line)) return false;
    if (status == CD_READ_OK) file->held = line;
    return status != CD_READ_FAILED;
}
