/* Callers of OpenBLAS's serial build share its buffers with no lock, and get wrong numbers when
 * they are on several threads. */
#ifndef CD_BASE_BLAS_H
#define CD_BASE_BLAS_H

#include <stdbool.h>

/* Fails if that build is loaded. `scope` is where dlsym() looks for it. */
bool cd_blas_check(void *scope);

#endif
