#include "formats/signal/signal_file.h"

#include <fcntl.h>
#include <htslib/hfile.h>
#include <htslib/sam.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/signal/bigwig_reader.h"

#define PEEK_ALL ((size_t)1 << 20) /* more than htslib's buffer holds */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(hFILE, hclose_abruptly)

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
    return file->lines && cd_text_signal_start(file);
}

cd_signal_file *cd_signal_file_open(const char *path, cd_bed_layout layout) {
    hts_set_log_level(HTS_LOG_OFF); /* every failure gets one line of ours */
    bool is_input = cd_path_is_standard(path);
    g_autoptr(cd_signal_file) file = g_new0(cd_signal_file, 1);
    file->name = g_strdup(cd_input_name(path));
    file->names = cd_names_new();
    file->lengths = g_array_new(false, false, sizeof(int64_t));
    file->layout = layout;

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

size_t cd_signal_file_look_up(cd_signal_file *file, const char *name) {
    if (!has_room_for(file, name)) return CD_NONE;
    file->last_chromosome = cd_names_add(file->names, name);
    file->last_name = cd_names_at(file->names, file->last_chromosome);
    return file->last_chromosome;
}
