/* The statistics of `permute` that ask how well a regression explains sets of genes. */
#ifndef CD_JOBS_PERMUTE_R2_H
#define CD_JOBS_PERMUTE_R2_H

#include "jobs/domains/permute.h"

bool cd_permute_r2(cd_permutation *job);            /* against random sets of the same size */
bool cd_permute_r2_difference(cd_permutation *job); /* between the states inside a set */

#endif
