/* A 0/1 column from overlap with the intervals of a BED file, block by block. */
#include <inttypes.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/intervals.h"
#include "jobs/records/join_file.h"

typedef struct {
    const cd_header *header; /* with the new column last */
    const cd_intervals *intervals;
    bool around_tss, drop;
    int64_t flank;
    cd_block *part;
    uint64_t records, overlapping;
} overlap_job;

/* The windows of tss-window: on the minus strand they mirror those of the plus strand. */
static void find_sites(const overlap_job *job, cd_block *block, double *starts, double *ends) {
    size_t strand = cd_header_role(job->header, CD_ROLE_STRAND);
    const char *const *strands = strand == CD_NONE ? NULL : cd_block_texts(block, strand);
    cd_block_positions(block, job->header, starts);
    for (size_t i = 0; i < block->count; i++) {
        starts[i] += job->flank > 0 && strands && *strands[i] == '-';
        ends[i] = starts[i] + (job->flank == 0);
    }
}

static cd_block *flag_block(cd_block *block, void *context) {
    overlap_job *job = context;
    double site_starts[CD_BLOCK_RECORDS], site_ends[CD_BLOCK_RECORDS];
    const double *starts = site_starts, *ends = site_ends;
    if (job->around_tss) {
        find_sites(job, block, site_starts, site_ends);
    } else {
        starts = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_START));
        ends = cd_block_numbers(block, cd_header_role(job->header, CD_ROLE_END));
    }
    bool overlaps[CD_BLOCK_RECORDS];
    double *flags = cd_block_put_numbers(block, job->header->column_count - 1);
    for (size_t i = 0; i < block->count; i++) {
        overlaps[i] = cd_intervals_overlap(job->intervals, block->chromosome,
                                           MAX((int64_t)starts[i] - job->flank, 0),
                                           (int64_t)ends[i] + job->flank) > 0;
        flags[i] = overlaps[i];
        job->overlapping += overlaps[i];
    }
    job->records += block->count;
    return job->drop ? cd_join_kept(block, overlaps, job->part) : block;
}

static bool is_around_tss(const cd_header *header, int region) {
    if (region != CD_REGION_AUTO) return region == CD_REGION_TSS;
    return cd_header_role(header, CD_ROLE_TSS) != CD_NONE ||
           cd_header_role(header, CD_ROLE_STRAND) != CD_NONE;
}

bool cd_join_overlap(const cd_call *call, const char *stream, const cd_join_file *file,
                     const cd_join_settings *settings) {
    g_autoptr(cd_reader) reader = cd_reader_open(stream);
    if (!reader) return false;
    g_autoptr(cd_header) header = cd_header_copy(cd_reader_header(reader));
    if (cd_header_require_role(header, CD_ROLE_START) == CD_NONE) return false;
    g_autofree char *name = cd_join_flag_name(file, header, settings);
    g_autoptr(cd_intervals) intervals = name ? cd_intervals_read_for(file->path, header) : NULL;
    if (!intervals) return false;
    size_t column = cd_header_put(header, name, CD_INTEGER, CD_ROLE_OTHER);
    if (!cd_join_mark_signal(header, column, settings)) return false;

    g_autoptr(cd_block) part = cd_block_new();
    overlap_job job = {header, intervals, .around_tss = is_around_tss(header, settings->region),
                       .drop = settings->unmatched == CD_UNMATCHED_DROP, .part = part};
    job.flank = settings->flank >= 0 ? settings->flank : job.around_tss ? CD_JOIN_FLANK : 0;
    if (!cd_writer_map(call, header, reader, flag_block, &job)) return false;
    cd_say("%s is 1 for %" PRIu64 " of %" PRIu64 " records, by overlap within %" PRId64
           " bases of the %s%s",
           name, job.overlapping, job.records, job.flank, job.around_tss ? "TSS" : "record",
           job.drop ? "; the others are dropped" : "");
    return true;
}
