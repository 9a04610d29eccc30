/* Stands in for the function by which OpenBLAS tells how it was built: 0 is serial, 1 has threads
 * of its own, and 2 has OpenMP's. */
#include <stdlib.h>

int openblas_get_parallel(void) {
    const char *build = getenv("OPENBLAS_BUILD");
    return build ? *build - '0' : 0;
}
