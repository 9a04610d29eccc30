/* The directions in which a model's parameters can move, each both ways, and stay valid. */
#ifndef CD_HMM_FREEDOMS_H
#define CD_HMM_FREEDOMS_H

#include "hmm/model/model.h"

typedef struct {
    double *value;   /* into the model */
    double *partner; /* moves with it, to keep a sum or a symmetry; or NULL */
    double sign;     /* of the partner's move */
    double unit;     /* a move that is large for this parameter */
} cd_freedom;

/* An array of cd_freedom, for the chain and the emission parameters that `counts` accepts. Values
 * on the boundary of their domain are left out. */
GArray *cd_freedoms_list(const cd_model *model,
                         bool (*counts)(const cd_plugin_parameter *parameter));

#endif
