/* libBigWig seeks in its file, opens it by name and reports no error on closing it. So the track is
 * built in a temporary file, checked for the magic number that is written last, and then copied. */
#include "formats/bigwig_writer.h"

#include <bigWig.h>
#include <float.h>
#include <math.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/track_writer.h"

/* Readers need no zoom levels, and the library takes quadratic time for them in the contigs. */
enum { ZOOM_LEVELS = 10, MOST_ZOOMED_CONTIGS = 20000, BUFFER_SIZE = 1 << 17 };

/* The chromosomes that have values, in the order of their records, as the index requires. */
typedef struct {
    const cd_header *header;
    GPtrArray *names;
    GArray *lengths; /* uint32_t */
    size_t last;     /* index into the header's chromosomes */
} chromosome_list;

static bool list_chromosome(const cd_stretch *stretch, void *context) {
    chromosome_list *list = context;
    const char *name = cd_names_at(list->header->chromosomes, stretch->chromosome);
    double known = (double)g_array_index(list->header->lengths, int64_t, stretch->chromosome);
    double length = MAX(known, stretch->end);
    if (length > UINT32_MAX)
        return cd_fail("%s is longer than bigWig's limit of 2^32 bases; use --format bedgraph",
                       name);
    if (fabs(stretch->value) > FLT_MAX)
        return cd_fail("%g at %s:%.0f is too large for bigWig; use --format bedgraph",
                       stretch->value, name, stretch->start);
    if (stretch->chromosome != list->last) {
        g_ptr_array_add(list->names, (char *)name);
        g_array_set_size(list->lengths, list->names->len);
        list->last = stretch->chromosome;
    }
    g_array_index(list->lengths, uint32_t, list->lengths->len - 1) = (uint32_t)length;
    return true;
}

/* Readers refuse a query on a chromosome that the file does not list. */
static void list_empty_chromosomes(chromosome_list *list) {
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < list->names->len; i++) g_hash_table_add(listed, list->names->pdata[i]);
    for (size_t i = 0; i < list->header->lengths->len; i++) {
        const char *name = cd_names_at(list->header->chromosomes, i);
        int64_t known = g_array_index(list->header->lengths, int64_t, i);
        if (known == 0 || known > UINT32_MAX || g_hash_table_contains(listed, name)) continue;
        uint32_t length = (uint32_t)known;
        g_ptr_array_add(list->names, (char *)name);
        g_array_append_val(list->lengths, length);
    }
}

static bool fail_building(void) {
    return cd_fail("cannot build the bigWig file in %s; is that disk full?", g_get_tmp_dir());
}

typedef struct {
    bigWigFile_t *file;
    size_t chromosome; /* the header's index of the current one */
    uint32_t begun;    /* chromosomes */
} building;

static bool add_stretch(const cd_stretch *stretch, void *context) {
    building *track = context;
    uint32_t start = (uint32_t)stretch->start, end = (uint32_t)stretch->end;
    float value = (float)stretch->value;
    if (stretch->chromosome == track->chromosome)
        return bwAppendIntervals(track->file, &start, &end, &value, 1) == 0 || fail_building();
    track->chromosome = stretch->chromosome;
    /* The library finds a name by scanning its list, which takes half a minute for 100,000
     * contigs. So it gets the first name that makes it begin a section, and then the true index. */
    const char *name = track->file->cl->chrom[track->begun == 1];
    if (bwAddIntervals(track->file, &name, &start, &end, &value, 1) != 0) return fail_building();
    track->file->writeBuffer->tid = track->begun++;
    return true;
}

static bool start_file(bigWigFile_t *file, const chromosome_list *list) {
    if (bwCreateHdr(file, list->names->len > MOST_ZOOMED_CONTIGS ? 0 : ZOOM_LEVELS) != 0)
        return false;
    file->cl = bwCreateChromList((const char *const *)list->names->pdata,
                                 (const void *)list->lengths->data, list->names->len);
    return file->cl && bwWriteHdr(file) == 0;
}

static bool build(int descriptor, const chromosome_list *list, cd_source *source, size_t column) {
    g_autofree char *path = g_strdup_printf("/dev/fd/%d", descriptor);
    building track = {bwOpen(path, NULL, "w"), CD_NONE, 0};
    if (!track.file) return fail_building();
    bool built = (start_file(track.file, list) || fail_building()) &&
                 cd_stretches_each(source, column, true, add_stretch, &track);
    bwClose(track.file);
    return built;
}

static bool copy_if_whole(int descriptor, cd_output *output) {
    off_t end = lseek(descriptor, 0, SEEK_END);
    uint32_t magic = 0;
    if (end < 8 || pread(descriptor, &magic, sizeof magic, end - 4) < 0 || magic != BIGWIG_MAGIC)
        return fail_building();
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (size_t offset = 0; offset < (size_t)end; offset += BUFFER_SIZE) {
        g_string_set_size(bytes, MIN((size_t)end - offset, BUFFER_SIZE));
        if (!cd_temporary_read(descriptor, bytes->str, bytes->len, offset) ||
            !cd_text_flush(bytes, output))
            return false;
    }
    return true;
}

bool cd_bigwig_write(cd_source *source, size_t first_sequence, size_t count, size_t column,
                     cd_output *output) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) lengths = g_array_new(false, false, sizeof(uint32_t));
    chromosome_list list = {source->header, names, lengths, CD_NONE};
    cd_source_seek(source, first_sequence, count);
    if (!cd_stretches_each(source, column, true, list_chromosome, &list)) return false;
    if (names->len == 0)
        return cd_fail("%s has no values, and a bigWig file cannot be empty",
                       source->header->columns[column].name);
    list_empty_chromosomes(&list);

    int descriptor = cd_temporary_open();
    if (descriptor < 0) return false;
    cd_source_seek(source, first_sequence, count);
    bool written = build(descriptor, &list, source, column) && copy_if_whole(descriptor, output);
    close(descriptor);
    return written;
}
