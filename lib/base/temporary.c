#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"

int cd_temporary_open(void) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "chromdom-XXXXXX", NULL);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        cd_fail_errno("cannot make a temporary file in %s (TMPDIR)", g_get_tmp_dir());
    else
        unlink(path);
    return descriptor;
}

bool cd_temporary_write(int descriptor, const void *bytes, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t step =
            pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (step < 0)
            return cd_fail_errno("cannot write a temporary file in %s (TMPDIR)", g_get_tmp_dir());
        done += (size_t)step;
    }
    return true;
}

bool cd_temporary_read(int descriptor, void *bytes, size_t size, size_t offset) {
    errno = EIO;
    return pread(descriptor, bytes, size, (off_t)offset) == (ssize_t)size ||
           cd_fail_errno("cannot read back a temporary file");
}
