/* The user's own labels and colours, from --labels; see chromdom-labels(7). */
#ifndef CD_HMM_LABEL_CHOICES_H
#define CD_HMM_LABEL_CHOICES_H

#include "hmm/labels/levels.h"

typedef struct {
    char *label;  /* owned; NULL while undecided */
    bool by_rule; /* several states may have it, and are then numbered */
    bool has_color;
    uint32_t color;
} cd_label_choice;

/* Fills those of `choices`, one for each state, that `value` speaks of. */
bool cd_label_choices_read(const char *value, const cd_levels *levels, cd_label_choice *choices,
                           size_t states);

/* Whether text can stand as a label in a table or a BED file. */
bool cd_label_is_valid(const char *label);

#endif
