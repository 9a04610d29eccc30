/* chromdom evaluate: scores a segmentation against outside evidence and between replicates. */
#ifndef CD_JOBS_EVALUATE_H
#define CD_JOBS_EVALUATE_H

#include "formats/tables/typed.h"

typedef struct {
    const char *genes, *expression, *signal; /* files, or NULL */
    GPtrArray *beds;                         /* [NAME=]FILE; or NULL */
    GPtrArray *columns;                      /* [SAMPLE=]COLUMN of the expression; or NULL */
    cd_table_hints hints;
} cd_evaluate_settings;

bool cd_evaluate(const cd_call *call, const cd_evaluate_settings *settings);

#endif
