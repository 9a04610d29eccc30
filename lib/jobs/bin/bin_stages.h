/* The stages of `bin`, in the order in which bin.c runs them, and what they hand on.
 *
 * The stream's header holds the totals of every file, so all files are read before it is written.
 * Meanwhile their values wait in `held`, a source of blocks with no header. Only a bigWig, which is
 * ordered and indexed already, is read while the stream's blocks are made. */
#ifndef CD_JOBS_BIN_STAGES_H
#define CD_JOBS_BIN_STAGES_H

#include "formats/genome/chromosomes.h"
#include "formats/genome/intervals.h"
#include "formats/signal/bigwig_reader.h"
#include "formats/signal/cell_groups.h"
#include "formats/signal/sheet.h"
#include "jobs/bin/bin.h"
#include "stream/source.h"

/* --- bin_plan.c: which files make which column of which sample. --- */

/* Where values wait to be written: for each of the genome's chromosomes, a GArray of
 * cd_signal_section in order, or NULL. */
typedef GPtrArray cd_bin_index;

cd_bin_index *cd_bin_index_new(void);
GArray *cd_bin_index_on(cd_bin_index *index, size_t chromosome); /* made if need be */

/* Appends the block to `held`, as the chromosome's next section. */
bool cd_bin_index_hold(cd_bin_index *index, size_t chromosome, int64_t start, int64_t end,
                       cd_block *block, cd_source *held);

/* The chromosome's sections that end after `position`. */
const cd_signal_section *cd_bin_index_from(const cd_bin_index *index, size_t chromosome,
                                           int64_t position, size_t *count);

typedef struct {
    const char *path; /* the sheet's */
    cd_bed_layout layout;
    cd_signal_kind kind;
    cd_signal_file *file; /* NULL while closed: there may be more files than descriptors */
    bool is_pipe, is_read;
    GArray *places;      /* for each of the file's chromosomes, the genome's or CD_NONE */
    cd_bin_index *track; /* of peaks or a track, by base */
} cd_bin_input;

typedef struct cd_bin_group cd_bin_group;

/* Which cells of a whole group make one of its parts. */
typedef struct {
    cd_bin_group *whole;
    size_t origin, group, mark; /* as in cd_single_cell */
    const char *sample;         /* interned */
} cd_bin_part;

/* Replicates: the files behind one column of a sample. Samples that share a control share this. */
struct cd_bin_group {
    GPtrArray *inputs;
    cd_signal_kind kind;
    uint64_t library_size;
    double duplicates, fragment_length;
    cd_bin_index *counts; /* of reads, by bin */
    GPtrArray *parts;     /* with --cells, the groups that get its reads; owned */
    cd_bin_part of;       /* of such a part; otherwise zeros */
};

void cd_bin_group_free(void *data);

typedef struct {
    const char *name; /* interned */
    bool is_control;
    size_t control; /* a column, or CD_NONE */
    cd_signal_kind kind;
    cd_bin_group *groups[]; /* for each sample; NULL where it lacks the mark */
} cd_bin_column;

typedef struct {
    cd_names *samples;
    GPtrArray *columns, *inputs; /* own what they point to */
    GHashTable *groups;          /* likewise, under keys that tell their inputs */
    const GArray *sheet;
    cd_header *design;     /* it may have more samples than those above */
    cd_cell_groups *cells; /* or NULL */
} cd_bin_plan;

static inline cd_bin_column *cd_bin_column_at(const cd_bin_plan *plan, size_t index) {
    return plan->columns->pdata[index];
}

/* Fills an empty sheet from --sheet or the operands, and from --control. Returns the design. */
cd_header *cd_bin_sheet_fill(const cd_call *call, const cd_bin_settings *settings, GArray *sheet);

/* The sheet must outlast the plan, which takes over the design. */
cd_bin_plan *cd_bin_plan_new(const GArray *sheet, cd_header *design,
                             const cd_bin_settings *settings);
void cd_bin_plan_free(cd_bin_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_bin_plan, cd_bin_plan_free)

/* Opens the file unless it is open. Closing leaves a pipe open until it has been read. */
bool cd_bin_input_open(cd_bin_input *input);
void cd_bin_input_close(cd_bin_input *input);

/* --- bin_cells.c: groups of single cells. --- */

/* Reads --cells, reports on it to `counts`, and replaces the plan's samples with their groups. */
bool cd_bin_plan_divide(cd_bin_plan *plan, const cd_bin_settings *settings, cd_header *counts);

/* Tells which parts of a group get the reads of a barcode. */
typedef struct cd_bin_dealer cd_bin_dealer;
typedef struct {
    size_t part, next;
} cd_bin_share;

cd_bin_dealer *cd_bin_dealer_new(const cd_cell_groups *cells, const cd_bin_group *whole);
void cd_bin_dealer_free(cd_bin_dealer *dealer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_bin_dealer, cd_bin_dealer_free)

/* The first share, and the one that a share calls its next; or NULL. */
const cd_bin_share *cd_bin_dealer_find(cd_bin_dealer *dealer, cd_barcode barcode);
const cd_bin_share *cd_bin_dealer_next(const cd_bin_dealer *dealer, size_t number);

/* For a file in which no barcode was found. */
bool cd_bin_dealer_fail(const cd_bin_dealer *dealer, const cd_cell_groups *cells, const char *file);

/* --- bin_genome.c: the chromosomes, and which of their bins are wanted. --- */

typedef struct {
    const char *name; /* interned */
    int64_t length;   /* 0 when unknown */
    int64_t bins;
    uint64_t hash;    /* of its name */
    bool provisional; /* so far only the regions or the blacklist have named it */
} cd_bin_chromosome;

typedef struct {
    const cd_bin_settings *settings;
    GArray *chromosomes;
    cd_header *known;   /* their names and lengths for matching, and the counts that files report */
    const char *source; /* the first file to name any */
    cd_intervals *regions, *blacklist; /* NULL when not given */
    cd_chromosome_matcher *matcher;    /* of the file being read */
} cd_bin_genome;

cd_bin_genome *cd_bin_genome_new(const cd_bin_settings *settings);
void cd_bin_genome_free(cd_bin_genome *genome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_bin_genome, cd_bin_genome_free)

/* First comes the header of every file, then the regions and the blacklist, then the records. */
bool cd_bin_genome_declare(cd_bin_genome *genome, cd_bin_input *input);
bool cd_bin_genome_restrict(cd_bin_genome *genome);

/* Places the chromosomes that the file's records have named since the last call. */
void cd_bin_genome_extend(cd_bin_genome *genome, cd_bin_input *input);

/* After a file's last record: fails if none of its names matched. */
bool cd_bin_genome_settle(cd_bin_genome *genome, const cd_bin_input *input);

/* The genome's index of one of the file's chromosomes, or CD_NONE. */
static inline size_t cd_bin_genome_place(cd_bin_genome *genome, cd_bin_input *input, size_t own) {
    if (own >= input->places->len) cd_bin_genome_extend(genome, input);
    return g_array_index(input->places, size_t, own);
}

/* The pointer lasts until a chromosome is added. */
static inline cd_bin_chromosome *cd_bin_genome_at(const cd_bin_genome *genome, size_t index) {
    return &g_array_index(genome->chromosomes, cd_bin_chromosome, index);
}

/* Gives a chromosome of unknown length bins up to `end`. Fails when they would be too many. */
bool cd_bin_genome_reach(cd_bin_genome *genome, size_t chromosome, int64_t end);

/* Whether `count` bins from `first` on overlap the set, which may be NULL. */
bool cd_bin_genome_overlaps(const cd_bin_genome *genome, const cd_intervals *set, size_t chromosome,
                            int64_t first, int64_t count);

/* Fails when the genome has too many bins. */
bool cd_bin_genome_check(const cd_bin_genome *genome);

/* --- bin_counts.c: reads to counts. --- */

/* Counts the reads of all the group's files and reports on each. The counts are held as blocks of
 * one column; group->counts finds them, and has no section where all are zero. A group that has
 * parts gives all this to them. */
bool cd_bin_counts_read(cd_bin_group *group, const cd_cell_groups *cells, cd_bin_genome *genome,
                        cd_source *held);

/* --- bin_tracks.c: peaks and tracks to ordered intervals. --- */

/* Reports on the file and, unless it is a bigWig, reads it and sets input->track. */
bool cd_bin_track_read(cd_bin_input *input, cd_bin_genome *genome, cd_source *held);

/* A bigWig's track is there only between these two calls. For other files they do nothing. */
bool cd_bin_track_open(cd_bin_input *input);
void cd_bin_track_close(cd_bin_input *input);

/* Replaces `intervals` with a section's; `block` is scratch. Any thread may call this. */
bool cd_bin_track_load(const cd_bin_input *input, const cd_source *held,
                       const cd_signal_section *section, cd_block *block, GArray *intervals);

/* --- bin_values.c: counts or intervals to a column of a block. --- */

typedef struct {
    size_t chromosome;
    int64_t first; /* bin */
    size_t count;  /* at most CD_BLOCK_RECORDS */
} cd_bin_span;

/* A cursor keeps the sections that it read last, and serves one thread at a time. */
typedef struct cd_bin_cursor cd_bin_cursor;

/* A NULL group gives missing values. Its tracks must be open while the cursor is used. */
cd_bin_cursor *cd_bin_cursor_new(const cd_bin_group *group, const cd_bin_genome *genome,
                                 const cd_source *held);
void cd_bin_cursor_free(cd_bin_cursor *cursor);

/* Puts the spans' values as a column of the block. All columns should share one `scratch`, whose
 * numbers then stay in the cache. */
bool cd_bin_cursor_put(cd_bin_cursor *cursor, const cd_bin_span *spans, size_t span_count,
                       cd_block *scratch, cd_block *block, size_t column);

/* --- bin_output.c: the stream. --- */

bool cd_bin_output_write(const cd_call *call, const cd_bin_plan *plan, const cd_bin_genome *genome,
                         const cd_source *held);

#endif
