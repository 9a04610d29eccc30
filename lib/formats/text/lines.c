/* Bytes are read, decompressed if they are gzip, bgzip or zstd, and then cut into lines. ISA-L does
 * the inflating, since libdeflate needs a whole member in memory. */
#include "formats/text/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/output.h"

#define INPUT_SIZE ((size_t)128 << 10)
#define MAGIC_SIZE 16
#define READ_SIZE ((size_t)256 << 10) /* small enough to be parsed while it is in the cache */
#define UTF16_SIZE ((size_t)256 << 20)

struct cd_lines {
    char *name;
    int descriptor;
    enum { PLAIN, GZIP, ZSTD } compression;
    uint8_t *input;
    size_t decoded, filled; /* input[decoded..filled) is still to be decoded */
    bool drained;           /* the descriptor has no more */
    bool inside;            /* a gzip member or zstd frame is unfinished */

    ZSTD_DCtx *zstd;
    struct inflate_state *gzip;
    struct isal_gzip_header member;
    bool in_member_header;
    bool blocked; /* bgzip, which closes with an empty member */

    char *text;
    size_t next, size, capacity; /* text[next..size) lies ahead, with every line ending a '\n' */
    size_t number;
    bool ended;        /* the file has no more than is in `text` */
    bool after_return; /* the last byte read was '\r' */
};

static bool read_fully(cd_lines *lines, void *bytes, size_t capacity, size_t *size) {
    while (*size < capacity && !lines->drained) {
        ssize_t got = read(lines->descriptor, (char *)bytes + *size, capacity - *size);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return cd_fail_errno("cannot read %s", lines->name);
        lines->drained = got == 0;
        *size += (size_t)got;
    }
    return true;
}

static void recognise(cd_lines *lines) {
    if (lines->filled >= 2 && memcmp(lines->input, "\x1f\x8b", 2) == 0) {
        lines->compression = GZIP;
        lines->blocked = lines->filled >= MAGIC_SIZE && lines->input[3] & 4 &&
                         memcmp(lines->input + 12, "BC\2\0", 4) == 0;
        lines->gzip = g_new0(struct inflate_state, 1);
        isal_inflate_init(lines->gzip);
    } else if (lines->filled >= 4 && memcmp(lines->input, "\x28\xb5\x2f\xfd", 4) == 0) {
        lines->compression = ZSTD;
        lines->zstd = ZSTD_createDCtx();
    }
}

static bool step_gzip(cd_lines *lines, ZSTD_outBuffer *output) {
    struct inflate_state *gzip = lines->gzip;
    if (!lines->inside) {
        isal_inflate_reset(gzip);
        isal_gzip_header_init(&lines->member);
        gzip->crc_flag = ISAL_GZIP_NO_HDR_VER;
        lines->inside = lines->in_member_header = true;
    }
    gzip->next_in = lines->input + lines->decoded;
    gzip->avail_in = (uint32_t)(lines->filled - lines->decoded);
    gzip->next_out = (uint8_t *)output->dst + output->pos;
    gzip->avail_out = (uint32_t)MIN(output->size - output->pos, INT32_MAX);
    int status =
        lines->in_member_header ? isal_read_gzip_header(gzip, &lines->member) : isal_inflate(gzip);
    if (status == ISAL_DECOMP_OK) lines->in_member_header = false;
    lines->decoded = lines->filled - gzip->avail_in;
    output->pos = (size_t)(gzip->next_out - (uint8_t *)output->dst);
    lines->inside = gzip->block_state != ISAL_BLOCK_FINISH;
    return status >= 0;
}

static bool step_zstd(cd_lines *lines, ZSTD_outBuffer *output) {
    ZSTD_inBuffer input = {lines->input, lines->filled, lines->decoded};
    size_t status = ZSTD_decompressStream(lines->zstd, output, &input);
    lines->decoded = input.pos;
    lines->inside = status != 0;
    return !ZSTD_isError(status);
}

static bool fail_short(const cd_lines *lines) {
    return cd_fail("%s is cut short; copy or download it again", lines->name);
}

static bool decompress(cd_lines *lines, ZSTD_outBuffer *output) {
    while (output->pos < output->size) {
        if (lines->decoded == lines->filled) {
            lines->decoded = lines->filled = 0;
            if (!read_fully(lines, lines->input, INPUT_SIZE, &lines->filled)) return false;
        }
        if (lines->filled == 0 && !lines->inside)
            return !lines->blocked || lines->gzip->total_out == 0 || fail_short(lines);
        size_t before = output->pos;
        if (!(lines->compression == GZIP ? step_gzip(lines, output) : step_zstd(lines, output)))
            return cd_fail("%s is damaged and cannot be decompressed", lines->name);
        if (lines->filled == 0 && lines->inside && output->pos == before) return fail_short(lines);
    }
    return true;
}

/* Gives fewer bytes than `capacity` only at the end. A file that is cut short fails. */
static bool read_bytes(cd_lines *lines, char *bytes, size_t capacity, size_t *size) {
    if (lines->compression == PLAIN) {
        *size = MIN(capacity, lines->filled - lines->decoded);
        memcpy(bytes, lines->input + lines->decoded, *size);
        lines->decoded += *size;
        return read_fully(lines, bytes, capacity, size);
    }
    ZSTD_outBuffer output = {bytes, capacity, 0};
    bool sound = decompress(lines, &output);
    *size = output.pos;
    return sound;
}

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
    if (!read_bytes(lines, lines->text + lines->size, wanted, &got)) return false;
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
    lines->descriptor = descriptor;
    lines->input = g_malloc(MAX(INPUT_SIZE, size));
    lines->filled = size;
    if (size) memcpy(lines->input, seen, size);
    if (!read_fully(lines, lines->input, MAGIC_SIZE, &lines->filled)) return NULL;
    recognise(lines);
    return read_start(lines) ? g_steal_pointer(&lines) : NULL;
}

/* A descriptor for the caller to close, or -1 after cd_fail(). */
static int open_input(const char *path, const char **name) {
    *name = cd_input_name(path);
    int descriptor =
        cd_path_is_standard(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) cd_fail_errno("cannot open %s", *name);
    return descriptor;
}

cd_lines *cd_lines_open(const char *path) {
    const char *name;
    int descriptor = open_input(path, &name);
    return descriptor < 0 ? NULL : cd_lines_open_descriptor(descriptor, name, NULL, 0);
}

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
    const char *name;
    int descriptor = open_input(path, &name);
    if (descriptor < 0) return false;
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

void cd_lines_free(cd_lines *lines) {
    if (!lines) return;
    if (lines->descriptor != STDIN_FILENO) close(lines->descriptor);
    ZSTD_freeDCtx(lines->zstd);
    g_free(lines->gzip);
    g_free(lines->input);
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
