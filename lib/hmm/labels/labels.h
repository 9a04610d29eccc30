/* Names and colours for a model's states; see chromdom-labels(7). */
#ifndef CD_HMM_LABELS_H
#define CD_HMM_LABELS_H

#include "hmm/labels/levels.h"

typedef struct {
    char *label;  /* owned; NULL while undecided */
    bool by_rule; /* several states may have it, and are then numbered */
    bool has_color;
    uint32_t color;
} cd_label_choice;

typedef struct {
    cd_model *model;
    bool of_bins; /* and not of genes */
    cd_levels *levels;
    cd_label_choice *choices; /* [state] */
} cd_labels;

/* Every state starts undecided, and the caller may fill in any of the choices. The header tells
 * genes from bins, and gives the columns' marks. Both arguments are borrowed. */
cd_labels *cd_labels_new(cd_model *model, const cd_header *header);
void cd_labels_free(cd_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_labels, cd_labels_free)

/* Takes what is still undecided from the model's notes, or else from the built-in rules, and puts
 * all labels and colours in those notes. */
bool cd_labels_finish(cd_labels *labels);

/* Whether text can stand as a label in a table or a BED file. */
bool cd_label_is_valid(const char *label);

/* Passes on the labels and colours of the model that a fit started from, if someone chose them.
 * Those that only followed from the rules are left to be found again. */
bool cd_labels_inherit(cd_model *model, const cd_model *initial, const cd_header *header);

#endif
