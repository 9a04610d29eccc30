/* The chromosomes that `bin` bins, and which of their bins are wanted.
 *
 * They are those of --sizes, or else all that any file names. One that no header gives a length
 * ends with the last bin that a record or region reaches. */
#ifndef CD_JOBS_BIN_GENOME_H
#define CD_JOBS_BIN_GENOME_H

#include "formats/genome/chromosomes.h"
#include "formats/genome/intervals.h"
#include "jobs/bin/bin_plan.h"

typedef struct {
    char *name;
    int64_t length; /* 0 when unknown */
    int64_t bins;
    bool provisional; /* so far only the regions or the blacklist have named it */
} cd_bin_chromosome;

typedef struct {
    const cd_bin_settings *settings;
    GArray *chromosomes;
    cd_header *known; /* their names and lengths for matching, and the counts that files report */
    char *source;     /* the first file to name any */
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

#endif
