/* The bytes of a file that may be compressed with gzip, bgzip or zstd. */
#ifndef CD_FORMATS_UNZIP_H
#define CD_FORMATS_UNZIP_H

#include <glib.h>
#include <stdbool.h>

typedef struct cd_unzip cd_unzip;

/* Takes the descriptor, of which `size` bytes have already been read into `seen`. `name` is for
 * messages and must outlive the result. */
cd_unzip *cd_unzip_open(int descriptor, const char *name, const void *seen, size_t size);
void cd_unzip_free(cd_unzip *unzip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_unzip, cd_unzip_free)

/* Gives fewer bytes than `capacity` only at the end. A file that is cut short fails. */
bool cd_unzip_read(cd_unzip *unzip, char *bytes, size_t capacity, size_t *size);

#endif
