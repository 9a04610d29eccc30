/* BAM and CRAM through htslib: headers, indexes, and the records that bam_records.c does not read.
 */
#include <glib/gstdio.h>
#include <htslib/cram.h>
#include <omp.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/signal/alignment.h"
#include "formats/signal/bam_records.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bam1_t, bam_destroy1)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hts_idx_t, hts_idx_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hts_itr_t, hts_itr_destroy)

static bool is_cram(const cd_signal_file *file) {
    return hts_get_format(file->hts)->format == cram;
}

static bool fail_unreadable(const cd_signal_file *file) {
    return cd_fail("%s is cut short or damaged; copy or make it again", file->name);
}

/* No field that we ask of a CRAM depends on its reference. Yet htslib loads the reference for the
 * template lengths of a slice that spans chromosomes, and would download it. So it is handed a
 * blank one, in which every chromosome is a single N. */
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

static bool prepare_cram(const cd_signal_file *file) {
    int fields =
        SAM_FLAG | SAM_RNAME | SAM_POS | SAM_MAPQ | SAM_CIGAR | SAM_RNEXT | SAM_PNEXT | SAM_TLEN;
    if (hts_set_opt(file->hts, CRAM_OPT_REQUIRED_FIELDS, fields) != 0 ||
        hts_set_opt(file->hts, CRAM_OPT_DECODE_MD, 0) != 0)
        return fail_unreadable(file);
    return file->lengths->len == 0 || use_blank_reference(file);
}

static bool take_record(const bam1_t *record, const cd_signal_sink *sink) {
    const bam1_core_t *core = &record->core;
    cd_alignment alignment = {.chromosome = core->tid < 0 ? CD_NONE : (size_t)core->tid,
                              .start = core->pos,
                              .flag = core->flag,
                              .quality = core->qual,
                              .cigar = bam_get_cigar(record),
                              .cigar_count = core->n_cigar};
    cd_alignment_complete(&alignment, core->mtid == core->tid ? core->mpos : -1, core->isize);
    return sink->alignment(sink->context, &alignment);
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
        if (!take_record(record, sink)) return false;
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
    if (is_cram(file) && !prepare_cram(file)) return false;
    g_autoptr(hts_idx_t) index = sink->wanted ? load_index(file) : NULL;
    if (index) return read_wanted(file, index, sink);
    if (is_cram(file)) return read_cram(file, sink);
    if (hts_get_format(file->hts)->compression == bgzf)
        return cd_bam_records_read(file, file->hts->fp.bgzf, sink);
    return read_records(file, NULL, sink);
}

bool cd_bam_start(cd_signal_file *file) {
    file->format = is_cram(file) ? "CRAM" : "BAM";
    file->kind = CD_SIGNAL_READS;
    file->read = read_file;
    if (file->path && hts_check_EOF(file->hts) <= 0)
        return cd_fail("%s is cut short; copy or make it again", file->name);
    file->hts_header = sam_hdr_read(file->hts);
    if (!file->hts_header) return fail_unreadable(file);
    for (int i = 0; i < sam_hdr_nref(file->hts_header); i++)
        if (!cd_signal_file_declare(file, sam_hdr_tid2name(file->hts_header, i),
                                    sam_hdr_tid2len(file->hts_header, i)))
            return false;
    return true;
}
