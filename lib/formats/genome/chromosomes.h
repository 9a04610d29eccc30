/* Chromosome names of one source, matched with those of another.
 *
 * Equal names always match. Otherwise names match when they differ only in a "chr" prefix, in
 * letter case, or as M and MT do, and no other name on either side could be meant. The `source`
 * arguments name files in messages, as in "genes.gtf" or "the stream". */
#ifndef CD_FORMATS_CHROMOSOMES_H
#define CD_FORMATS_CHROMOSOMES_H

#include <stdbool.h>

#include "base/names.h"

/* For each of `names`, its index in `known` or CD_NONE; g_free it. Says so when names were matched
 * across spellings. Fails, with a name from each side, when both have names and none match. The
 * caller counts what it loses on the chromosomes that match nothing. */
size_t *cd_chromosomes_match(const cd_names *names, const char *source, const cd_names *known,
                             const char *known_source);

/* The same for names that turn up one by one. */
typedef struct cd_chromosome_matcher cd_chromosome_matcher;

/* Borrows its arguments; `known` must not change meanwhile. */
cd_chromosome_matcher *cd_chromosome_matcher_new(const char *source, const cd_names *known,
                                                 const char *known_source);
void cd_chromosome_matcher_free(cd_chromosome_matcher *matcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_chromosome_matcher, cd_chromosome_matcher_free)

/* Tells all of the source's names before the first look-up, for a source that lists them. */
void cd_chromosome_matcher_expect(cd_chromosome_matcher *matcher, const cd_names *names);

/* The index in `known`, or CD_NONE. Cheap enough for every line of a file. */
size_t cd_chromosome_matcher_find(cd_chromosome_matcher *matcher, const char *name);

/* Says and fails as cd_chromosomes_match() does. It also fails when two names that were not
 * expected fell on one chromosome, since they may be two genomes'. */
bool cd_chromosome_matcher_finish(const cd_chromosome_matcher *matcher);

/* Fails when a chromosome has two lengths, which means two assemblies. 0 is an unknown length. */
bool cd_chromosomes_check_length(const char *name, int64_t length, const char *source,
                                 int64_t known_length, const char *known_source);

/* What all spellings of a name have in common; g_free it. Models keep hashes of it. */
char *cd_chromosome_key(const char *name);

/* Whether the name is that of a mitochondrion's or a plastid's genome, which has no histones. */
bool cd_chromosome_is_organelle(const char *name);

/* Orders names as people do: chr2 before chr10, and the numbered before chrX. */
int cd_chromosomes_compare(const char *first, const char *second);

/* Reads a file of names and lengths (chrom.sizes, a FASTA index) into empty `names` and `lengths`,
 * an array of int64_t, such as a header's. */
bool cd_chromosomes_read_sizes(const char *path, cd_names *names, GArray *lengths);

/* Of two names in one file that are spellings of each other. They need not be one chromosome: a
 * spike-in genome's 1 may stand beside chr1. */
void cd_chromosomes_warn_of_spellings(const cd_names *names, const char *source);

#endif
