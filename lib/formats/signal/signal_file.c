#include "formats/signal/signal_file.h"

#include <fcntl.h>
#include <htslib/hfile.h>
#include <htslib/sam.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "formats/signal/bigwig_reader.h"
#include "formats/tables/cells.h"

#define PEEK_ALL ((size_t)1 << 20) /* more than htslib's buffer holds */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hFILE, hclose_abruptly)

/* What a track line says of the lines below it. */
static void heed_track_line(cd_signal_file *file, const char *line) {
    if (file->layout != CD_LAYOUT_AUTO || !g_str_has_prefix(line, "track")) return;
    if (strcasestr(line, "type=bedGraph")) file->layout = CD_LAYOUT_BEDGRAPH;
    if (strcasestr(line, "type=narrowPeak") || strcasestr(line, "type=broadPeak"))
        file->layout = CD_LAYOUT_PEAKS;
}

/* bigWigToWig starts a wig so when its first section is like bedGraph. */
static bool is_wig_comment(const char *line) { return g_str_has_prefix(line, "#bedGraph section"); }

static bool start_text(cd_signal_file *file) {
    if (!cd_bed_check_top(file->lines)) return false;
    size_t length;
    cd_read status;
    while ((status = cd_lines_next(file->lines, &file->held, &length)) == CD_READ_OK) {
        if (cd_sam_recognise(file->held)) return cd_sam_start(file);
        g_autofree char *copy = g_strdup(file->held);
        cd_bed_fields fields;
        if (cd_bed_split(copy, length, CD_BED_FIELDS, &fields))
            return cd_wig_recognise(fields.text[0]) ? cd_wig_start(file)
                                                    : cd_bed_signal_start(file, &fields);
        if (is_wig_comment(file->held)) return cd_wig_start(file);
        heed_track_line(file, file->held);
    }
    file->held = NULL;
    if (status == CD_READ_FAILED) return false;
    /* An empty file may be a peak caller's true result; an empty pipe is a command that failed. */
    return file->path || cd_lines_number(file->lines) > 0 || cd_fail("%s is empty", file->name);
}

/* Why a format that is often given by mistake is of no use; NULL for all others. */
static const char *objection_to(const char *name, const htsFormat *format, const char *seen,
                                size_t size) {
    /* htslib takes any five or six columns of numbers for a text index, so those go by name. */
    if (format->format == bai || format->format == csi || format->format == tbi ||
        g_str_has_suffix(name, ".crai") || g_str_has_suffix(name, ".fai"))
        return "is an index; give the file that it belongs to";
    if (format->format == fastq_format || format->format == fasta_format)
        return "holds sequences; align them to a genome first";
    if (format->category == variant_data) return "holds variants, not reads, peaks or a track";
    if (size >= 4 && memcmp(seen, "\xeb\xf2\x89\x87", 4) == 0)
        return "is a bigBed; turn it into BED with bigBedToBed";
    return NULL;
}

static bool start_bigwig(cd_signal_file *file, int descriptor) {
    if (lseek(descriptor, 0, SEEK_CUR) < 0)
        return cd_fail("%s is a bigWig, which cannot come through a pipe; give its path",
                       file->name);
    file->format = "bigWig";
    file->kind = CD_SIGNAL_TRACK;
    file->bigwig = cd_bigwig_open(dup(descriptor), file);
    return file->bigwig != NULL;
}

/* htslib gets a descriptor and never a path, since it would fetch one that looks like a URL. */
static bool start(cd_signal_file *file, int descriptor) {
    g_autoptr(hFILE) input = hdopen(descriptor, "r");
    g_autofree char *seen = g_malloc(PEEK_ALL);
    ssize_t size = input ? hpeek(input, seen, PEEK_ALL) : -1;
    if (size < 0) return cd_fail_errno("cannot read %s", file->name);
    if (size >= 4 && memcmp(seen, CD_BIGWIG_MAGIC, 4) == 0) return start_bigwig(file, descriptor);

    htsFormat format = {0};
    hts_detect_format(input, &format); /* what it cannot make out is tried as text */
    if (format.format == bam || format.format == cram) {
        file->hts = hts_hopen(input, "input", "r");
        if (!file->hts) return cd_fail("%s is cut short or damaged", file->name);
        input = NULL;
        return cd_bam_start(file);
    }
    const char *objection = objection_to(file->name, &format, seen, (size_t)size);
    if (objection) return cd_fail("%s %s", file->name, objection);
    file->lines = cd_lines_open_descriptor(dup(descriptor), file->name, seen, (size_t)size);
    return file->lines && start_text(file);
}

cd_signal_file *cd_signal_file_open(const char *path, cd_bed_layout layout) {
    hts_set_log_level(HTS_LOG_OFF); /* every failure gets one line of ours */
    bool is_input = g_str_equal(path, "-");
    g_autoptr(cd_signal_file) file = g_new0(cd_signal_file, 1);
    file->name = g_strdup(is_input ? "standard input" : path);
    file->names = cd_names_new();
    file->lengths = g_array_new(false, false, sizeof(int64_t));
    file->layout = layout;
    file->last_chromosome = CD_NONE;

    int descriptor = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && strstr(path, "://"))
        return cd_fail_null("%s: only local files are read; download it first", path);
    if (descriptor < 0) return cd_fail_errno("cannot open %s", file->name), NULL;
    struct stat status;
    if (!is_input && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        file->path = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    return start(file, descriptor) ? g_steal_pointer(&file) : NULL;
}

void cd_signal_file_free(cd_signal_file *file) {
    if (!file) return;
    if (file->hts) hts_close(file->hts);
    sam_hdr_destroy(file->hts_header);
    cd_bigwig_free(file->bigwig);
    cd_lines_free(file->lines);
    g_array_unref(file->lengths);
    cd_names_free(file->names);
    g_free(file->path);
    g_free(file->name);
    g_free(file);
}

bool cd_signal_file_read(cd_signal_file *file, const cd_signal_sink *sink) {
    return file->kind == CD_SIGNAL_EMPTY || file->read(file, sink);
}

static bool has_room_for(const cd_signal_file *file, const char *name) {
    if (name[0] && strlen(name) <= CD_MAX_NAME && cd_names_count(file->names) < CD_MAX_CHROMOSOMES)
        return true;
    return cd_fail("%s: the limits are %d chromosomes, with names of 1 to %d bytes", file->name,
                   CD_MAX_CHROMOSOMES, CD_MAX_NAME);
}

bool cd_signal_file_declare(cd_signal_file *file, const char *name, int64_t length) {
    if (!has_room_for(file, name)) return false;
    if (length < 0 || length > CD_MAX_COORDINATE)
        return cd_fail("%s: %s is longer than 2^40 bases", file->name, name);
    if (cd_names_add(file->names, name) != file->lengths->len)
        return cd_fail("%s lists the chromosome %s twice", file->name, name);
    g_array_append_val(file->lengths, length);
    return true;
}

cd_read cd_signal_file_fields(cd_signal_file *file, size_t most, cd_bed_fields *fields) {
    char *held = g_steal_pointer(&file->held);
    if (held && cd_bed_split(held, strlen(held), most, fields)) return CD_READ_OK;
    if (cd_lines_number(file->lines) % 65536 == 0)
        cd_progress("%s: %zu lines", file->name, cd_lines_number(file->lines));
    return cd_bed_next(file->lines, most, fields);
}

size_t cd_signal_file_chromosome(cd_signal_file *file, const char *name) {
    size_t last = file->last_chromosome;
    if (last != CD_NONE && g_str_equal(name, cd_names_at(file->names, last))) return last;
    if (!has_room_for(file, name)) return CD_NONE;
    return file->last_chromosome = cd_names_add(file->names, name);
}

bool cd_signal_file_value(const cd_signal_file *file, const cd_bed_fields *fields, size_t column,
                          double *value) {
    if (fields->count != column + 1)
        return cd_lines_fail(file->lines, "expected %zu column%s, the last with the value",
                             column + 1, column ? "s" : "");
    const char *text = fields->text[column];
    if (cd_number_parse(text, fields->length[column], value) && isfinite(*value)) return true;
    *value = NAN;
    return cd_cell_is_missing(text) || g_str_equal(text, ".") ||
           g_ascii_strcasecmp(text + strspn(text, "+-"), "inf") == 0 ||
           cd_lines_fail(file->lines, "column %zu: expected a number, not '%.40s'", column + 1,
                         text);
}
