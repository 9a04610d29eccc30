/* The owner of a command's outputs. Files appear whole or not at all, none replaces an input, and
 * text is compressed when its file's name says so.
 *
 * A path of NULL or "-" is standard output. Devices, pipes and open descriptors such as /dev/stderr
 * are written directly, and never truncated. A symbolic link is followed. */
#ifndef CD_BASE_OUTPUT_H
#define CD_BASE_OUTPUT_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* The first bytes of a stream, by which the one input that may be replaced is known. */
#define CD_STREAM_MAGIC "\211CRS\r\n\032\n"

typedef enum {
    CD_OUTPUT_TEXT = 1,
    CD_OUTPUT_MODEL, /* text too */
    CD_OUTPUT_STREAM,
    CD_OUTPUT_BINARY, /* such as bigWig */
    CD_OUTPUT_FOLDER
} cd_output_kind;

/* Each input may be FILE, NAME=FILE, a folder of files, or "-" for standard input. */
typedef enum {
    CD_INPUT_FILE = 1, /* is never replaced */
    CD_INPUT_PLUGIN,   /* PLUGIN[:...], which names a file if PLUGIN is a path */
    CD_INPUT_RECORDS,  /* if it is a stream, a CD_OUTPUT_STREAM may replace it */
    CD_INPUT_MODEL     /* unless it is a stream, a CD_OUTPUT_MODEL may replace it */
} cd_input_kind;

static inline bool cd_path_is_standard(const char *path) { return !path || g_str_equal(path, "-"); }

/* What messages call an input. */
static inline const char *cd_input_name(const char *path) {
    return cd_path_is_standard(path) ? "standard input" : path;
}

/* --- Declaring. cd_command_main() does this from the option table, before the command runs. --- */

/* Forgets the files of the command before. */
void cd_output_forget_files(void);

/* Fails as wrong usage if an output would replace the input, whether it is declared earlier or
 * opened later. A job calls this, from one thread, for files that only it knows of, such as those
 * that a sample sheet lists. */
bool cd_output_protect(const char *input, cd_input_kind kind);

/* Fails if the output could not be written, would replace an input, or is one file with an output
 * declared before. It leaves no trace, and opens no pipe or device. */
bool cd_output_declare(const char *path, cd_output_kind kind);

/* If the command has a single output and that is a pipe, the process from now on ends by SIGPIPE
 * soon after the reader has gone, even while it writes nothing. A command with a second output is
 * left to finish that. */
void cd_output_watch_reader(void);

/* Removes unfinished outputs and the folders made for them; safe in a signal handler. */
void cd_output_discard_all(void);

/* --- Writing. --- */

typedef struct cd_output cd_output;

cd_output *cd_output_open(const char *path);
FILE *cd_output_file(const cd_output *output); /* has no descriptor if it is compressed */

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

#endif
