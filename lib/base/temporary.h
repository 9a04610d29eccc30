/* Temporary files that leave no trace. */
#ifndef CD_BASE_TEMPORARY_H
#define CD_BASE_TEMPORARY_H

#include <stdbool.h>
#include <stddef.h>

/* A descriptor of a nameless file in TMPDIR, or -1 after cd_fail(). */
int cd_temporary_open(void);
bool cd_temporary_write(int descriptor, const void *bytes, size_t size, size_t offset);
bool cd_temporary_read(int descriptor, void *bytes, size_t size, size_t offset);

#endif
