/* libBigWig seeks in its file, reports no error on closing it, and frees memory twice when a write
 * fails. So it is given a file in memory, where none can, and that is then copied out. */
#include "formats/tracks/bigwig_writer.h"

#include <bigWig.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/tracks/track_writer.h"

/* Readers need no zoom levels, and the library takes quadratic time for them in the contigs. */
enum { ZOOM_LEVELS = 10, MOST_ZOOMED_CONTIGS = 20000 };

/* The chromosomes that have values, in the order of their records, as the index requires. */
typedef struct {
    const cd_header *header;
    GPtrArray *names;
    GArray *lengths; /* uint32_t */
    size_t last;     /* index into the header's chromosomes */
} chromosome_list;

static bool list_chromosome(const cd_graph_step *step, void *context) {
    chromosome_list *list = context;
    const char *name = cd_names_at(list->header->chromosomes, step->chromosome);
    double known = (double)g_array_index(list->header->lengths, int64_t, step->chromosome);
    double length = MAX(known, step->end);
    if (length > UINT32_MAX)
        return cd_fail("%s is longer than bigWig's limit of 2^32 bases; use --format bedgraph",
                       name);
    if (fabs(step->value) > FLT_MAX)
        return cd_fail("%g at %s:%.0f is too large for bigWig; use --format bedgraph", step->value,
                       name, step->start);
    if (step->chromosome != list->last) {
        g_ptr_array_add(list->names, (char *)name);
        g_array_set_size(list->lengths, list->names->len);
        list->last = step->chromosome;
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

static bool fail_building(void) { return cd_fail("libBigWig could not build the track"); }

/* Unlike open_memstream(), it can be read back, as the library does for the zoom levels. */
typedef struct {
    GString *bytes;
    size_t at;
} memory_file;

static ssize_t memory_read(void *cookie, char *bytes, size_t size) {
    memory_file *file = cookie;
    if (file->at >= file->bytes->len) return 0;
    size = MIN(size, file->bytes->len - file->at);
    memcpy(bytes, file->bytes->str + file->at, size);
    file->at += size;
    return (ssize_t)size;
}

static ssize_t memory_write(void *cookie, const char *bytes, size_t size) {
    memory_file *file = cookie;
    while (file->bytes->len < file->at) g_string_append_c(file->bytes, '\0');
    g_string_overwrite_len(file->bytes, file->at, bytes, (gssize)size);
    file->at += size;
    return (ssize_t)size;
}

static int memory_seek(void *cookie, off64_t *offset, int whence) {
    memory_file *file = cookie;
    *offset += (off64_t)(whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->at : file->bytes->len);
    file->at = (size_t)*offset;
    return 0;
}

static bigWigFile_t *open_in_memory(memory_file *memory) {
    bigWigFile_t *file = bwOpen("/dev/null", NULL, "w");
    if (!file) return NULL;
    fclose(file->URL->x.fp);
    cookie_io_functions_t functions = {memory_read, memory_write, memory_seek, NULL};
    file->URL->x.fp = fopencookie(memory, "w+", functions);
    return file;
}

typedef struct {
    bigWigFile_t *file;
    size_t chromosome; /* the header's index of the current one */
    uint32_t begun;    /* chromosomes */
} building;

static bool add_step(const cd_graph_step *step, void *context) {
    building *track = context;
    uint32_t start = (uint32_t)step->start, end = (uint32_t)step->end;
    float value = (float)step->value;
    if (step->chromosome == track->chromosome)
        return bwAppendIntervals(track->file, &start, &end, &value, 1) == 0 || fail_building();
    track->chromosome = step->chromosome;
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

static bool build(GString *bytes, const chromosome_list *list, cd_source *source, size_t column) {
    memory_file memory = {bytes, 0};
    building track = {open_in_memory(&memory), CD_NONE, 0};
    if (!track.file) return fail_building();
    bool built = (start_file(track.file, list) || fail_building()) &&
                 cd_graph_each(source, column, add_step, &track);
    bwClose(track.file);
    return built;
}

/* The magic number at the end is written last. */
static bool check_whole(const GString *bytes) {
    const uint32_t magic = BIGWIG_MAGIC;
    return (bytes->len > sizeof magic &&
            memcmp(bytes->str + bytes->len - sizeof magic, &magic, sizeof magic) == 0) ||
           fail_building();
}

bool cd_bigwig_write(cd_source *source, size_t first_sequence, size_t count, size_t column,
                     cd_output *output) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) lengths = g_array_new(false, false, sizeof(uint32_t));
    chromosome_list list = {source->header, names, lengths, CD_NONE};
    cd_source_seek(source, first_sequence, count);
    if (!cd_graph_each(source, column, list_chromosome, &list)) return false;
    if (names->len == 0)
        return cd_fail("%s has no values, and a bigWig file cannot be empty",
                       source->header->columns[column].name);
    list_empty_chromosomes(&list);

    g_autoptr(GString) bytes = g_string_new(NULL);
    cd_source_seek(source, first_sequence, count);
    return build(bytes, &list, source, column) && check_whole(bytes) &&
           cd_text_flush(bytes, output);
}
