/* The file that join adds to a stream: a table, a list or BED, and which of them it is. */
#ifndef CD_JOBS_JOIN_FILE_H
#define CD_JOBS_JOIN_FILE_H

#include "jobs/records/join.h"

typedef struct {
    const char *path, *name; /* the name is for messages */
    cd_join_format format;   /* never auto */
    /* NULL for a BED file. A stream's samples are a column "sample"; a text table has a column of
     * line numbers, named "". */
    cd_source *rows;
    bool titled;       /* the columns' names come from a header line */
    size_t unassigned; /* see cd_typed */
} cd_join_file;

cd_join_file *cd_join_file_read(const char *path, const cd_join_settings *settings);
void cd_join_file_free(cd_join_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_join_file, cd_join_file_free)

#endif
