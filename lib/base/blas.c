#include "base/blas.h"

#include <dlfcn.h>

#include "base/error.h"

bool cd_blas_check(void *scope) {
    int (*threading)(void) = dlsym(scope, "openblas_get_parallel");
    return !threading || threading() != 0 ||
           cd_fail(
               "this OpenBLAS is the serial build, which gives wrong numbers when threads call "
               "it; install libopenblas0-pthread (Debian, Ubuntu) or 'libopenblas=*=*pthreads*' "
               "(conda) in its place");
}
