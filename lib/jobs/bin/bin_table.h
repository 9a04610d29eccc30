/* Counts by bin, while reads come in any order. */
#ifndef CD_JOBS_BIN_TABLE_H
#define CD_JOBS_BIN_TABLE_H

#include "jobs/bin/bin_library.h"
#include "jobs/bin/bin_stages.h"

GPtrArray *cd_bin_table_new(void);
void cd_bin_table_add(GPtrArray *table, size_t chromosome, int64_t bin);

/* Moves the counts to `held`, and puts their sections, by bin, in `index`. A section starts at a
 * multiple of CD_BLOCK_RECORDS, and may run on past its chromosome with zeros. */
bool cd_bin_table_hold(GPtrArray *table, cd_source *held, cd_bin_index *index);

/* A table for each of many groups of cells would take too much memory. So the bins of their reads
 * wait in blocks, which may go to a temporary file, and the groups are counted one by one. */
typedef struct {
    size_t chromosome;
    int64_t bin;
} cd_waiting_read;

typedef struct {
    cd_bin_library library;
    uint64_t kept;
    GArray *reads, *blocks; /* the latest reads, and the numbers of the blocks that have the rest */
} cd_waiting_part;

GArray *cd_waiting_parts_new(size_t count);
bool cd_waiting_part_put_away(cd_waiting_part *part,
                              cd_source *waiting); /* as many reads as fill blocks */
void cd_waiting_part_count(const cd_waiting_part *part, const cd_source *waiting, GPtrArray *table);

#endif
