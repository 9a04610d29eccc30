/* What a column's name says it measures: K562_H3K4me3, h3k27ac.rep1, E003-DNase or Input_2. Letter
 * case does not matter. chromdom-labels(7) lists the marks. */
#ifndef CD_FORMATS_MARKS_H
#define CD_FORMATS_MARKS_H

#include <stdbool.h>

typedef enum {
    CD_MARK_OTHER, /* nothing is known of it, though it may be a histone mark */
    CD_MARK_PROMOTER,
    CD_MARK_ENHANCER,
    CD_MARK_ACETYL,
    CD_MARK_TRANSCRIBED,
    CD_MARK_OPEN,
    CD_MARK_INSULATOR,
    CD_MARK_POLYCOMB,
    CD_MARK_HETEROCHROMATIN,
    CD_MARK_CONTROL,
    CD_MARK_GROUPS
} cd_mark_group;

typedef struct {
    char name[24]; /* in its usual spelling, such as "H3K4me3"; "" when none is recognised */
    cd_mark_group group;
    bool histone; /* a modification or a variant of one */
} cd_known_mark;

/* `column` may be NULL. H3K4me3_input is a control; H3K4me3_vs_input and control_H3K4me3 are not.
 */
cd_known_mark cd_mark_of(const char *column);

static inline bool cd_is_histone_mark(const char *column) { return cd_mark_of(column).histone; }

static inline bool cd_is_control(const char *column) {
    return cd_mark_of(column).group == CD_MARK_CONTROL;
}

#endif
