/* A file that a user may give either as a stream or as text, such as a model or a table. */
#ifndef CD_FORMATS_STREAM_OR_TEXT_H
#define CD_FORMATS_STREAM_OR_TEXT_H

#include "formats/text/lines.h"
#include "stream/source.h"

/* Opens one of the two, which the caller frees, and leaves the other alone. The file may be a pipe,
 * or "-" for standard input. */
bool cd_stream_or_text_open(const char *path, cd_source **stream, cd_lines **text);

#endif
