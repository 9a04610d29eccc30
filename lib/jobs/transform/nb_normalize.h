/* chromdom nb-normalize: puts each mark of each sample on a common scale, or a reference's. */
#ifndef CD_JOBS_NB_NORMALIZE_H
#define CD_JOBS_NB_NORMALIZE_H

#include "base/command.h"

#define CD_NB_NORMALIZE_TABLES "fit|pairs"
enum { CD_NB_NORMALIZE_STREAM = -1, CD_NB_NORMALIZE_FIT, CD_NB_NORMALIZE_PAIRS };

typedef struct {
    const char *reference, *columns;
    double trim;
    int table;
} cd_nb_normalize_settings;

bool cd_nb_normalize(const cd_call *call, const cd_nb_normalize_settings *settings);

#endif
