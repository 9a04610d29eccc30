/* Lines of a text file, plain or compressed, however it was saved: every reader of text starts
 * here. Byte-order marks and line endings are dealt with, and a file cut short is an error. */
#ifndef CD_FORMATS_LINES_H
#define CD_FORMATS_LINES_H

#include "stream/source.h"

typedef struct cd_lines cd_lines;

cd_lines *cd_lines_open(const char *path); /* NULL or "-": standard input */

/* For a caller that has read the first bytes of a pipe to learn its format. Takes the descriptor.
 */
cd_lines *cd_lines_open_descriptor(int descriptor, const char *name, const void *seen, size_t size);
void cd_lines_free(cd_lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_lines, cd_lines_free)

/* For a file that may be a stream or text, such as a model or a table. Opens one of the two, which
 * the caller frees, and leaves the other alone. The file may be a pipe, or "-". */
bool cd_stream_or_text_open(const char *path, cd_source **stream, cd_lines **text);

/* The line ends in a NUL, may be changed in place, and lasts until the next call. */
cd_read cd_lines_next(cd_lines *lines, char **line, size_t *length);

/* Shows the whole lines ahead without moving on: about `wanted` bytes of them, and at least one
 * line. Each ends in '\n', also the file's last, and holds no '\r' or NUL. They may be changed in
 * place, and last until the next cd_lines_peek() or cd_lines_next(). */
cd_read cd_lines_peek(cd_lines *lines, size_t wanted, char **text, size_t *size);

/* Moves past `size` of the bytes shown, which were `count` lines. */
void cd_lines_skip(cd_lines *lines, size_t size, size_t count);

const char *cd_lines_name(const cd_lines *lines);
size_t cd_lines_number(const cd_lines *lines); /* of the last line, from 1 */

/* cd_fail() with "FILE, line N: " in front. */
bool cd_lines_fail(const cd_lines *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
