/* Which files make which column of which sample. */
#ifndef CD_JOBS_BIN_PLAN_H
#define CD_JOBS_BIN_PLAN_H

#include "formats/signal/bigwig_reader.h"
#include "jobs/bin/bin.h"

/* Where values wait to be written: for each of the genome's chromosomes, a GArray of
 * cd_signal_section in order, or NULL. */
typedef GPtrArray cd_bin_index;

cd_bin_index *cd_bin_index_new(void);
void cd_bin_index_set(cd_bin_index *index, size_t chromosome, GArray *sections); /* takes them */

/* The chromosome's sections that end after `position`. */
const cd_signal_section *cd_bin_index_from(const cd_bin_index *index, size_t chromosome,
                                           int64_t position, size_t *count);

typedef struct {
    char *path;
    cd_bed_layout layout;
    cd_signal_kind kind;
    cd_signal_file *file; /* NULL while closed: there may be more files than descriptors */
    bool is_pipe, is_read;
    GArray *places;        /* for each of the file's chromosomes, the genome's or CD_NONE */
    cd_bin_index *track;   /* of peaks or a track, by base */
    size_t *bigwig_places; /* for each of the genome's chromosomes, the bigWig's */
} cd_bin_input;

/* Replicates: the files behind one column of a sample. Samples that share a control share this. */
typedef struct {
    GPtrArray *inputs;
    cd_signal_kind kind;
    uint64_t library_size;
    cd_bin_index *counts; /* of reads, by bin */
} cd_bin_group;

typedef struct {
    char *name;
    bool is_control;
    size_t control; /* a column, or CD_NONE */
    cd_signal_kind kind;
    cd_bin_group **groups; /* for each sample; NULL where it lacks the mark */
} cd_bin_column;

typedef struct {
    cd_names *samples;
    GPtrArray *columns, *groups, *inputs; /* own what they point to */
} cd_bin_plan;

cd_bin_plan *cd_bin_plan_new(const cd_call *call, const cd_bin_settings *settings);
void cd_bin_plan_free(cd_bin_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_bin_plan, cd_bin_plan_free)

/* Opens the file unless it is open. Closing leaves a pipe open until it has been read. */
bool cd_bin_input_open(cd_bin_input *input);
void cd_bin_input_close(cd_bin_input *input);

#endif
