/* Output files that appear whole or not at all, and temporary files that leave no trace. */
#ifndef CD_BASE_OUTPUT_H
#define CD_BASE_OUTPUT_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct cd_output cd_output;

/* Names the files that cd_output_open() must not replace, beside standard input. It borrows the
 * list, which ends with NULL. */
void cd_output_set_inputs(const char *const *paths);

/* Fails as wrong usage when the two are one file. Either may be NULL. */
bool cd_output_spare(const char *output, const char *input);

/* NULL or "-" is standard output. Devices and pipes are written directly. */
cd_output *cd_output_open(const char *path);
cd_output *cd_output_open_in_place(const char *path); /* may replace one of the inputs */
FILE *cd_output_file(const cd_output *output);

/* False, with a message, once any write to the file has failed. */
bool cd_output_check(const cd_output *output);

/* Checks every write and gives the file its name. Freeing without this discards the file, and an
 * older one of that name stays. */
bool cd_output_commit(cd_output *output);
void cd_output_free(cd_output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_output, cd_output_free)

/* Files in one folder, none of which gets its name until all are whole. The folder is made if need
 * be. It owns its outputs, each of which may be written until the next is added. */
typedef struct cd_folder cd_folder;

cd_folder *cd_folder_open(const char *path);
cd_output *cd_folder_add(cd_folder *folder, const char *name);
bool cd_folder_commit(cd_folder *folder);
void cd_folder_free(cd_folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_folder, cd_folder_free)

/* Removes unfinished outputs; safe in a signal handler. */
void cd_output_discard_all(void);

/* A descriptor of a nameless file in TMPDIR, or -1 after cd_fail(). */
int cd_temporary_open(void);
bool cd_temporary_write(int descriptor, const void *bytes, size_t size, size_t offset);
bool cd_temporary_read(int descriptor, void *bytes, size_t size, size_t offset);

#endif
