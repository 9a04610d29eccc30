#include "formats/text/lines.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/text/unzip.h"
#include "stream/codec.h"

#define READ_SIZE ((size_t)256 << 10) /* small enough to be parsed while it is in the cache */

#define UTF16_SIZE ((size_t)256 << 20)

struct cd_lines {
    char *name;
    cd_unzip *unzip;
    char *text;
    size_t next, size, capacity; /* text[next..size) lies ahead, with every line ending a '\n' */
    size_t number;
    bool ended;        /* the file has no more than is in `text` */
    bool after_return; /* the last byte read was '\r' */
};

static bool starts_with(const cd_lines *lines, const char *magic) {
    return lines->size >= strlen(magic) && memcmp(lines->text, magic, strlen(magic)) == 0;
}

static bool refuse_other_formats(const cd_lines *lines) {
    static const char *const formats[][2] = {
        {"\xfd\x37zXZ", "is compressed with xz; pipe it through xzcat, or use gzip"},
        {"BZh91AY&SY", "is compressed with bzip2; pipe it through bzcat, or use gzip"},
        {"PK\3\4", "is a zip archive or a workbook (.xlsx, .ods); unpack it, or save it as CSV"},
        {"\xd0\xcf\x11\xe0", "is an Excel workbook (.xls); save it as CSV"},
        {CD_STREAM_MAGIC, "is already a chromdom stream, not text; chromdom view makes text of it"},
        {"BAM\1", "is a BAM file, not text; chromdom bin reads those"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (starts_with(lines, formats[i][0])) return cd_fail("%s %s", lines->name, formats[i][1]);
    return true;
}

static bool read_more(cd_lines *lines, size_t wanted) {
    if (lines->size + wanted >= lines->capacity) {
        lines->capacity = (lines->size + wanted) / 2 * 3;
        lines->text = g_realloc(lines->text, lines->capacity);
    }
    size_t got;
    if (!cd_unzip_read(lines->unzip, lines->text + lines->size, wanted, &got)) return false;
    lines->size += got;
    lines->ended = got < wanted;
    return true;
}

/* Makes every line ending from `first` on a '\n'. */
static void unify_endings(cd_lines *lines, size_t first) {
    char *from = lines->text + first, *to = from, *end = lines->text + lines->size;
    while (from < end) {
        if (lines->after_return && *from == '\n') from++;
        char *stop = memchr(from, '\r', (size_t)(end - from));
        size_t length = (size_t)((stop ? stop : end) - from);
        if (to != from) memmove(to, from, length);
        to += length;
        from += length;
        lines->after_return = stop != NULL;
        if (stop) {
            *to++ = '\n';
            from++;
        }
    }
    if (lines->ended && to > lines->text + lines->next && to[-1] != '\n') *to++ = '\n';
    lines->size = (size_t)(to - lines->text);
}

static bool accept_text(cd_lines *lines, size_t first) {
    if (memchr(lines->text + first, '\0', lines->size - first))
        return cd_fail("%s is not a UTF-8 text file: it holds zero bytes", lines->name);
    unify_endings(lines, first);
    return true;
}

/* Excel's "Unicode text". Such files are small, so all of it is converted at once. */
static bool convert_utf16(cd_lines *lines) {
    while (!lines->ended) {
        if (lines->size > UTF16_SIZE)
            return cd_fail("%s is UTF-16 and over %zu MB; save it as UTF-8", lines->name,
                           UTF16_SIZE >> 20);
        if (!read_more(lines, READ_SIZE)) return false;
    }
    char *text =
        g_convert(lines->text, (gssize)lines->size, "UTF-8", "UTF-16", NULL, &lines->size, NULL);
    if (!text) return cd_fail("%s starts as UTF-16 but is not; save it as UTF-8", lines->name);
    g_free(lines->text);
    lines->text = text;
    lines->capacity = lines->size + 1;
    return true;
}

static bool read_start(cd_lines *lines) {
    if (!read_more(lines, READ_SIZE) || !refuse_other_formats(lines)) return false;
    if (starts_with(lines, "\xff\xfe") || starts_with(lines, "\xfe\xff"))
        if (!convert_utf16(lines)) return false;
    if (starts_with(lines, "\xef\xbb\xbf")) lines->next = 3;
    return accept_text(lines, lines->next);
}

static bool refill(cd_lines *lines, size_t wanted) {
    size_t kept = lines->size - lines->next;
    memmove(lines->text, lines->text + lines->next, kept);
    lines->next = 0;
    lines->size = kept;
    return read_more(lines, MAX(wanted, READ_SIZE)) && accept_text(lines, kept);
}

cd_lines *cd_lines_open_descriptor(int descriptor, const char *name, const void *seen,
                                   size_t size) {
    g_autoptr(cd_lines) lines = g_new0(cd_lines, 1);
    lines->name = g_strdup(name);
    lines->unzip = cd_unzip_open(descriptor, lines->name, seen, size);
    return lines->unzip && read_start(lines) ? g_steal_pointer(&lines) : NULL;
}

cd_lines *cd_lines_open(const char *path) {
    if (!path || strcmp(path, "-") == 0)
        return cd_lines_open_descriptor(STDIN_FILENO, "standard input", NULL, 0);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) return cd_lines_open_descriptor(descriptor, path, NULL, 0);
    cd_fail_errno("cannot open %s", path);
    return NULL;
}

void cd_lines_free(cd_lines *lines) {
    if (!lines) return;
    cd_unzip_free(lines->unzip);
    g_free(lines->text);
    g_free(lines->name);
    g_free(lines);
}

/* Reads until a whole line lies ahead, and finds its '\n'. */
static inline cd_read find_ending(cd_lines *lines, char **ending) {
    for (size_t searched = 0;;) {
        size_t ahead = lines->size - lines->next;
        *ending = memchr(lines->text + lines->next + searched, '\n', ahead - searched);
        if (*ending) return CD_READ_OK;
        if (lines->ended) return CD_READ_END;
        if (ahead > CD_MAX_LINE) {
            lines->number++;
            cd_lines_fail(lines, "the line is longer than %d MB", CD_MAX_LINE >> 20);
            return CD_READ_FAILED;
        }
        if (!refill(lines, READ_SIZE)) return CD_READ_FAILED;
        searched = ahead;
    }
}

cd_read cd_lines_next(cd_lines *lines, char **line, size_t *length) {
    char *ending;
    cd_read status = find_ending(lines, &ending);
    if (status != CD_READ_OK) return status;
    *ending = '\0';
    *line = lines->text + lines->next;
    *length = (size_t)(ending - *line);
    cd_lines_skip(lines, *length + 1, 1);
    return CD_READ_OK;
}

cd_read cd_lines_peek(cd_lines *lines, size_t wanted, char **text, size_t *size) {
    size_t ahead = lines->size - lines->next;
    if (ahead < wanted && !lines->ended && !refill(lines, wanted)) return CD_READ_FAILED;
    char *ending;
    cd_read status = find_ending(lines, &ending);
    if (status != CD_READ_OK) return status;
    *text = lines->text + lines->next;
    char *last = memrchr(*text, '\n', MIN(wanted, lines->size - lines->next));
    *size = (size_t)((last ? last : ending) + 1 - *text);
    return CD_READ_OK;
}

void cd_lines_skip(cd_lines *lines, size_t size, size_t count) {
    lines->next += size;
    lines->number += count;
}

const char *cd_lines_name(const cd_lines *lines) { return lines->name; }

size_t cd_lines_number(const cd_lines *lines) { return lines->number; }

bool cd_lines_fail(const cd_lines *lines, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return cd_fail("%s, line %zu: %s", lines->name, lines->number, message);
}
