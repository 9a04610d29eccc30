/* How strong each mark is in each state, from 0 to 1: what the rules for labels look at. */
#ifndef CD_HMM_LEVELS_H
#define CD_HMM_LEVELS_H

#include "hmm/model/model.h"

/* Lists of marks are separated by '|'. A column belongs to a mark that its name starts with. */
#define CD_MARKS_PROMOTER "H3K4me3"
#define CD_MARKS_ACETYL "H3K27ac|H3K9ac|H3K9K14ac|H3K14ac|H3K18ac|H3ac|H4K16ac|H4ac|p300|EP300"
#define CD_MARKS_ENHANCER "H3K4me1|H3K4me2"
#define CD_MARKS_TRANSCRIBED "H3K36me3|H3K79me2|H3K79me3"
#define CD_MARKS_OPEN "DNase|ATAC|FAIRE|H2A.Z|H2AZ|H2AFZ|Pol2|PolII|POLR2A"
#define CD_MARKS_INSULATOR "CTCF|RAD21|SMC3"
#define CD_MARKS_POLYCOMB "H3K27me3|H2AK119ub|EZH2|SUZ12"
#define CD_MARKS_HETEROCHROMATIN "H3K9me3|H3K9me2|H4K20me3"
#define CD_MARKS_CONTROL "WCE|input|IgG|control"
#define CD_MARKS_ACTIVE                                                                  \
    CD_MARKS_PROMOTER "|" CD_MARKS_ACETYL "|" CD_MARKS_ENHANCER "|" CD_MARKS_TRANSCRIBED \
                      "|" CD_MARKS_OPEN
#define CD_MARKS_REPRESSIVE CD_MARKS_POLYCOMB "|" CD_MARKS_HETEROCHROMATIN
#define CD_MARKS_KNOWN CD_MARKS_ACTIVE "|" CD_MARKS_REPRESSIVE "|" CD_MARKS_INSULATOR

typedef struct cd_levels cd_levels;

/* Borrows names from the model and the header. */
cd_levels *cd_levels_new(const cd_model *model, const cd_header *header, bool of_bins);
void cd_levels_free(cd_levels *levels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_levels, cd_levels_free)

size_t cd_levels_count(const cd_levels *levels, const char *marks); /* that the model has */

/* Over those of the marks that the model has; 0 when it has none. States count from 0. */
double cd_levels_highest(const cd_levels *levels, const char *marks, size_t state);
double cd_levels_mean(const cd_levels *levels, const char *marks, size_t state);

/* Whether a state of bins is high in everything at once, as collapsed repeats are. */
bool cd_levels_is_artifact(const cd_levels *levels, size_t state);

#endif
