/* BAM and CRAM. htslib reads the headers, CRAM, and the parts of a file that an index points to.
 *
 * A whole BAM file is read here. Its blocks of BGZF, which is gzip in pieces, are inflated on all
 * threads, and the fixed fields and CIGAR of each record are read where they lie. htslib would copy
 * every record, and it computes checksums more slowly. */
#include <glib/gstdio.h>
#include <htslib/bgzf.h>
#include <htslib/cram.h>
#include <htslib/hfile.h>
#include <htslib/hts_endian.h>
#include <isa-l/crc.h> /* three times as fast as libdeflate's */
#include <libdeflate.h>
#include <omp.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/pipeline.h"
#include "formats/signal/alignment.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bam1_t, bam_destroy1)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hts_idx_t, hts_idx_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hts_itr_t, hts_itr_destroy)

/* Offsets in a record, from section 4.2 of the SAM specification. */
enum {
    SIZE_BYTES = 4,
    CHROMOSOME = 4,
    START = 8,
    NAME_LENGTH = 12,
    QUALITY = 13,
    CIGAR_COUNT = 16,
    FLAG = 18,
    BASE_COUNT = 20,
    MATE_CHROMOSOME = 24,
    MATE_START = 28,
    TEMPLATE_LENGTH = 32,
    NAME = 36
};

enum {
    BLOCK_LIMIT = 65536, /* bytes, packed or inflated */
    BLOCK_HEADER = 18,
    BLOCK_TRAILER = 8, /* CRC-32, then the inflated size */
    BATCH_BLOCKS = 4,
    SLOTS_A_THREAD = 4,
    MOST_THREADS = 16 /* more would outrun the one that takes the records */
};

typedef struct {
    size_t count, sizes[BATCH_BLOCKS]; /* of the packed blocks */
    size_t plain_size;
    struct libdeflate_decompressor *inflater;
    uint8_t packed[BATCH_BLOCKS * BLOCK_LIMIT], plain[BATCH_BLOCKS * BLOCK_LIMIT];
} bgzf_batch;

typedef struct {
    const cd_signal_file *file;
    const cd_signal_sink *sink;
    bool last_block_empty;  /* as the one that marks the end is */
    GByteArray *unfinished; /* the start of a record that the last batch ended in */
    size_t count;           /* records */
} bam_decoder;

static bool fail_record(const bam_decoder *state) {
    return cd_fail("%s is damaged: record %zu is no BAM record", state->file->name,
                   state->count + 1);
}

static size_t record_size(const uint8_t *record) { return (size_t)le_to_u32(record) + SIZE_BYTES; }

static bool parse_record(bam_decoder *state, const uint8_t *record, size_t size) {
    if (size < NAME) return fail_record(state);
    bam1_core_t core = {.tid = le_to_i32(record + CHROMOSOME),
                        .pos = le_to_i32(record + START),
                        .qual = record[QUALITY],
                        .n_cigar = le_to_u16(record + CIGAR_COUNT),
                        .flag = le_to_u16(record + FLAG),
                        .mtid = le_to_i32(record + MATE_CHROMOSOME),
                        .mpos = le_to_i32(record + MATE_START),
                        .isize = le_to_i32(record + TEMPLATE_LENGTH)};
    size_t cigar = NAME + (size_t)record[NAME_LENGTH], bases = le_to_u32(record + BASE_COUNT);
    size_t tags = cigar + 4 * (size_t)core.n_cigar + (bases + 1) / 2 + bases;
    if (tags > size || core.tid < -1 || core.tid >= (int64_t)state->file->lengths->len)
        return fail_record(state);
    state->count++;
    return cd_alignment_give(state->sink, &core, record + cigar, CD_REST_BAM_TAGS, record + tags,
                             record + size);
}

/* Moves bytes to the unfinished record until it has `goal` of them; false when they run out. */
static bool top_up(GByteArray *unfinished, size_t goal, const uint8_t **bytes, const uint8_t *end) {
    if (unfinished->len >= goal) return true;
    size_t moved = MIN(goal - unfinished->len, (size_t)(end - *bytes));
    g_byte_array_append(unfinished, *bytes, (guint)moved);
    *bytes += moved;
    return unfinished->len == goal;
}

static bool finish_record(bam_decoder *state, const uint8_t **bytes, const uint8_t *end) {
    GByteArray *unfinished = state->unfinished;
    if (!top_up(unfinished, SIZE_BYTES, bytes, end)) return true;
    size_t size = record_size(unfinished->data);
    if (size > CD_MAX_LINE) return fail_record(state);
    if (!top_up(unfinished, size, bytes, end)) return true;
    bool taken = parse_record(state, unfinished->data, size);
    g_byte_array_set_size(unfinished, 0);
    return taken;
}

static bool parse_bytes(bam_decoder *state, const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    if (state->unfinished->len > 0 && !finish_record(state, &bytes, end)) return false;
    while (end - bytes >= SIZE_BYTES && record_size(bytes) <= (size_t)(end - bytes)) {
        if (!parse_record(state, bytes, record_size(bytes))) return false;
        bytes += record_size(bytes);
    }
    g_byte_array_append(state->unfinished, bytes, (guint)(end - bytes));
    cd_progress("%s: %zu records", state->file->name, state->count);
    return true;
}

static bool fail_cut(const cd_signal_file *file) {
    return cd_fail("%s is cut short; copy or make it again", file->name);
}

static bool fail_block(const cd_signal_file *file) {
    return cd_fail("%s is damaged: a block does not decompress as it should", file->name);
}

static bool is_block_header(const uint8_t *header) {
    return memcmp(header, "\x1f\x8b\x08\x04", 4) == 0 &&
           memcmp(header + 10, "\x06\0BC\x02\0", 6) == 0;
}

/* `size` is 0 at the end of the file. */
static bool read_block(bam_decoder *state, uint8_t *block, size_t *size) {
    const cd_signal_file *file = state->file;
    hFILE *input = file->hts->fp.bgzf->fp;
    *size = 0;
    ssize_t got = hread(input, block, BLOCK_HEADER);
    if (got < 0) return cd_fail_errno("cannot read %s", file->name);
    if (got == 0 && state->last_block_empty) return true;
    if (got < BLOCK_HEADER) return fail_cut(file);

    size_t whole = (size_t)le_to_u16(block + 16) + 1;
    if (!is_block_header(block) || whole < BLOCK_HEADER + BLOCK_TRAILER) return fail_block(file);
    got = hread(input, block + BLOCK_HEADER, whole - BLOCK_HEADER);
    if (got < 0) return cd_fail_errno("cannot read %s", file->name);
    if ((size_t)got < whole - BLOCK_HEADER) return fail_cut(file);
    state->last_block_empty = le_to_u32(block + whole - 4) == 0;
    *size = whole;
    return true;
}

static void *new_batch(void *context G_GNUC_UNUSED) {
    bgzf_batch *batch = g_new(bgzf_batch, 1);
    batch->inflater = libdeflate_alloc_decompressor();
    return batch;
}

static void free_batch(void *batch) {
    libdeflate_free_decompressor(((bgzf_batch *)batch)->inflater);
    g_free(batch);
}

static bool read_batch(void *context, void *slot, bool *ended) {
    bgzf_batch *batch = slot;
    uint8_t *block = batch->packed;
    for (batch->count = 0; batch->count < BATCH_BLOCKS; block += batch->sizes[batch->count++]) {
        if (!read_block(context, block, &batch->sizes[batch->count])) return false;
        if (batch->sizes[batch->count] == 0) break;
    }
    *ended = batch->count == 0;
    return true;
}

static bool inflate_batch(void *context, void *slot) {
    bgzf_batch *batch = slot;
    const uint8_t *block = batch->packed;
    batch->plain_size = 0;
    for (size_t i = 0; i < batch->count; block += batch->sizes[i++]) {
        const uint8_t *trailer = block + batch->sizes[i] - BLOCK_TRAILER;
        uint8_t *plain = batch->plain + batch->plain_size;
        size_t size = le_to_u32(trailer + 4);
        if (size > BLOCK_LIMIT ||
            libdeflate_deflate_decompress(batch->inflater, block + BLOCK_HEADER,
                                          batch->sizes[i] - BLOCK_HEADER - BLOCK_TRAILER, plain,
                                          size, NULL) != LIBDEFLATE_SUCCESS ||
            crc32_gzip_refl(0, plain, size) != le_to_u32(trailer))
            return fail_block(((bam_decoder *)context)->file);
        batch->plain_size += size;
    }
    return true;
}

static bool parse_batch(void *context, void *slot) {
    const bgzf_batch *batch = slot;
    return parse_bytes(context, batch->plain, batch->plain_size);
}

/* Goes on from where htslib, without threads, finished the header. */
static bool decode_bam(const cd_signal_file *file, const cd_signal_sink *sink) {
    static const cd_pipeline stages = {.new_slot = new_batch,
                                       .free_slot = free_batch,
                                       .read = read_batch,
                                       .work = inflate_batch,
                                       .write = parse_batch,
                                       .most_threads = MOST_THREADS,
                                       .slots_per_thread = SLOTS_A_THREAD};
    g_autoptr(GByteArray) unfinished = g_byte_array_new();
    bam_decoder state = {.file = file, .sink = sink, .unfinished = unfinished};
    const BGZF *header = file->hts->fp.bgzf;
    const uint8_t *rest = (uint8_t *)header->uncompressed_block + header->block_offset;
    return parse_bytes(&state, rest, (size_t)(header->block_length - header->block_offset)) &&
           cd_pipeline_run(&stages, &state) &&
           (unfinished->len == 0 || cd_fail("%s is cut short, inside a record", file->name));
}

static bool is_cram(const cd_signal_file *file) {
    return hts_get_format(file->hts)->format == cram;
}

static bool fail_unreadable(const cd_signal_file *file) {
    return cd_fail("%s is cut short or damaged; copy or make it again", file->name);
}

/* No field that we ask of a CRAM depends on its reference. Yet htslib loads the reference for the
 * template lengths of a slice that spans chromosomes, and would download it. So it is handed a
 * blank one, in which every chromosome is a single N. htslib 1.16 then makes some templates of such
 * a slice one base short; a blank of the true lengths would cost a genome of memory. */
static bool use_blank_reference(const cd_signal_file *file) {
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("chromdom-XXXXXX", &error);
    if (!folder) return cd_fail("%s", error->message);
    g_autofree char *fasta = g_build_filename(folder, "blank.fa", NULL);
    g_autofree char *index = g_strconcat(fasta, ".fai", NULL);
    g_autoptr(GString) entries = g_string_new(NULL);
    for (size_t i = 0; i < cd_names_count(file->names); i++)
        g_string_append_printf(entries, "%s\t1\t3\t1\t2\n", cd_names_at(file->names, i));

    bool taken = g_file_set_contents(fasta, ">N\nN\n", -1, NULL) &&
                 g_file_set_contents(index, entries->str, -1, NULL) &&
                 hts_set_opt(file->hts, CRAM_OPT_REFERENCE, fasta) == 0;
    g_unlink(fasta); /* htslib keeps it open */
    g_unlink(index);
    g_rmdir(folder);
    return taken || cd_fail("cannot write in %s, which reading CRAM needs", g_get_tmp_dir());
}

static bool prepare_cram(const cd_signal_file *file, bool tags) {
    int fields = SAM_FLAG | SAM_RNAME | SAM_POS | SAM_MAPQ | SAM_CIGAR | SAM_RNEXT | SAM_PNEXT |
                 SAM_TLEN | (tags ? SAM_AUX : 0);
    if (hts_set_opt(file->hts, CRAM_OPT_REQUIRED_FIELDS, fields) != 0 ||
        hts_set_opt(file->hts, CRAM_OPT_DECODE_MD, 0) != 0)
        return fail_unreadable(file);
    return file->lengths->len == 0 || use_blank_reference(file);
}

/* A NULL iterator reads every record. */
static bool read_records(cd_signal_file *file, hts_itr_t *iterator, const cd_signal_sink *sink) {
    g_autoptr(bam1_t) record = bam_init1();
    int status;
    for (size_t count = 1;; count++) {
        status = iterator ? sam_itr_next(file->hts, iterator, record)
                          : sam_read1(file->hts, file->hts_header, record);
        if (status < 0) break;
        if (record->core.tid >= (int64_t)file->lengths->len) return fail_unreadable(file);
        if (!cd_alignment_give(sink, &record->core, bam_get_cigar(record), CD_REST_BAM_TAGS,
                               bam_get_aux(record), record->data + record->l_data))
            return false;
        if (count % 65536 == 0) cd_progress("%s: %zu records", file->name, count);
    }
    return status == -1 || fail_unreadable(file);
}

/* An index older than its file may belong to an earlier file of that name, and is passed over. */
static hts_idx_t *load_index(const cd_signal_file *file) {
    GStatBuf data, index;
    if (!file->path || g_stat(file->path, &data) != 0) return NULL;
    const char *dot = strrchr(file->path, '.');
    g_autofree char *stem = dot ? g_strndup(file->path, (size_t)(dot - file->path)) : NULL;
    const char *const stems[] = {file->path, stem}, *const endings[] = {".csi", ".bai", ".crai"};
    for (size_t i = 0; i < G_N_ELEMENTS(stems) && stems[i]; i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(endings); j++) {
            if (is_cram(file) != g_str_equal(endings[j], ".crai")) continue;
            g_autofree char *path = g_strconcat(stems[i], endings[j], NULL);
            if (g_stat(path, &index) == 0 && index.st_mtime >= data.st_mtime)
                return sam_index_load3(file->hts, file->path, path, HTS_IDX_SILENT_FAIL);
        }
    }
    return NULL;
}

static bool read_wanted(cd_signal_file *file, const hts_idx_t *index, const cd_signal_sink *sink) {
    if (sink->wanted->len == 0) return true;
    g_autoptr(GPtrArray) regions = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < sink->wanted->len; i++) {
        const cd_wanted *wanted = &g_array_index(sink->wanted, cd_wanted, i);
        g_ptr_array_add(regions, g_strdup_printf("{%s}:%" PRId64 "-%" PRId64,
                                                 cd_names_at(file->names, wanted->chromosome),
                                                 wanted->start + 1, wanted->end));
    }
    g_autoptr(hts_itr_t) iterator =
        sam_itr_regarray(index, file->hts_header, (char **)regions->pdata, regions->len);
    if (!iterator) return cd_fail("the index of %s does not fit it; make it again", file->name);
    cd_say("%s: reading only around the regions, with its index", file->name);
    return read_records(file, iterator, sink);
}

static bool read_cram(cd_signal_file *file, const cd_signal_sink *sink) {
    /* A pipe's missing end marker shows only when htslib runs without threads. */
    if (file->path && omp_get_max_threads() > 1) hts_set_threads(file->hts, omp_get_max_threads());
    return read_records(file, NULL, sink) &&
           (cram_eof(file->hts->fp.cram) == 1 || fail_unreadable(file));
}

static bool read_file(cd_signal_file *file, const cd_signal_sink *sink) {
    if (is_cram(file) && !prepare_cram(file, sink->barcodes)) return false;
    g_autoptr(hts_idx_t) index = sink->wanted ? load_index(file) : NULL;
    if (index) return read_wanted(file, index, sink);
    if (is_cram(file)) return read_cram(file, sink);
    if (hts_get_format(file->hts)->compression == bgzf) return decode_bam(file, sink);
    return read_records(file, NULL, sink);
}

bool cd_bam_start(cd_signal_file *file) {
    file->kind = CD_SIGNAL_READS;
    file->read = read_file;
    if (file->path && hts_check_EOF(file->hts) <= 0) return fail_cut(file);
    file->hts_header = sam_hdr_read(file->hts);
    if (!file->hts_header) return fail_unreadable(file);
    for (int i = 0; i < sam_hdr_nref(file->hts_header); i++)
        if (!cd_signal_file_declare(file, sam_hdr_tid2name(file->hts_header, i),
                                    sam_hdr_tid2len(file->hts_header, i)))
            return false;
    return true;
}
