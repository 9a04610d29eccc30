#include "formats/text/stream_or_text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "stream/codec.h"

/* A pipe cannot go back, so the byte that told its format is handed on with the rest. */
typedef struct {
    int descriptor;
    bool started;
} peeked;

static ssize_t read_peeked(void *cookie, char *bytes, size_t size) {
    peeked *file = cookie;
    if (file->started) return read(file->descriptor, bytes, size);
    file->started = true;
    *bytes = *CD_STREAM_MAGIC;
    return 1;
}

static int close_peeked(void *cookie) {
    g_autofree peeked *file = cookie;
    return close(file->descriptor);
}

bool cd_stream_or_text_open(const char *path, cd_source **stream, cd_lines **text) {
    bool standard = strcmp(path, "-") == 0;
    const char *name = standard ? "standard input" : path;
    int descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return cd_fail_errno("cannot open %s", name);
    char first = 0;
    bool any = read(descriptor, &first, 1) == 1; /* an error recurs on the next read */
    if (first != *CD_STREAM_MAGIC) {
        *text = cd_lines_open_descriptor(descriptor, name, &first, any);
        return *text != NULL;
    }
    peeked *file = g_memdup2(&(peeked){descriptor, false}, sizeof *file);
    cookie_io_functions_t calls = {.read = read_peeked, .close = close_peeked};
    *stream = cd_source_open_file(fopencookie(file, "rb", calls), name);
    return *stream != NULL;
}
