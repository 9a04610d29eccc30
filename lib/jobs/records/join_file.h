/* The file that join adds to a stream, and the steps that its kinds share. */
#ifndef CD_JOBS_JOIN_FILE_H
#define CD_JOBS_JOIN_FILE_H

#include "jobs/records/join.h"

typedef struct {
    const char *path, *name; /* the name is for messages */
    cd_join_format format;   /* never auto */
    /* NULL for a BED file. A stream's samples are a column "sample"; a text table has a column of
     * line numbers, named "". */
    cd_table *rows;
    bool titled;    /* the columns' names come from a header line */
    size_t tallies; /* see cd_typed */
} cd_join_file;

cd_join_file *cd_join_file_read(const char *path, const cd_join_settings *settings);
void cd_join_file_free(cd_join_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_join_file, cd_join_file_free)

/* The name of the 0/1 column that a list or a BED file adds; g_free it. NULL if it is taken. */
char *cd_join_flag_name(const cd_join_file *file, const cd_header *header,
                        const cd_join_settings *settings);

/* Gives the role of signal to those of the columns from `first` on that --signal names. */
bool cd_join_mark_signal(cd_header *header, size_t first, const cd_join_settings *settings);

/* Adds the file's columns, but for its key and sample. `rows` has each record's row, or CD_NONE. */
bool cd_join_columns(cd_table *stream, const cd_join_file *file, size_t key, size_t sample,
                     const size_t *rows, const cd_join_settings *settings);

/* The block itself when all of its records are `kept`; otherwise those records, in `part`. */
cd_block *cd_join_kept(cd_block *block, const bool *kept, cd_block *part);

bool cd_join_overlap(const cd_call *call, const char *stream, const cd_join_file *file,
                     const cd_join_settings *settings);

#endif
