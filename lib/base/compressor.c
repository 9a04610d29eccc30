/* Text is gathered into blocks of one size, so the compressed bytes do not depend on how the writes
 * were divided. In BGZF (section 4.1 of the SAM specification) each block is a gzip member that
 * states its own size, and an empty member marks the end. In zstd all blocks make one frame. */
#include "base/compressor.h"

#include <errno.h>
#include <glib.h>
#include <libdeflate.h>
#include <stdint.h>
#include <string.h>
#include <zstd.h>

#define TEXT_SIZE 0xff00    /* as in bgzip: so much fits in a member even if it does not shrink */
#define MEMBER_SIZE 0x10000 /* the most that BGZF allows */
#define DEFLATE_LEVEL 5

typedef struct {
    FILE *sink;
    const bool *whole;
    struct libdeflate_compressor *deflate;
    ZSTD_CCtx *zstd;
    size_t filled;
    char text[TEXT_SIZE], packed[MEMBER_SIZE];
} compressor;

cd_compression cd_compression_of_name(const char *path) {
    static const char *const others[] = {".xz", ".bz2", ".zip", ".lz4", ".lzma", ".7z"};
    const char *dot = strrchr(path, '.');
    g_autofree char *ending = g_ascii_strdown(dot ? dot : "", -1);
    if (g_str_equal(ending, ".gz") || g_str_equal(ending, ".bgz")) return CD_COMPRESSION_BGZF;
    if (g_str_equal(ending, ".zst")) return CD_COMPRESSION_ZSTD;
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (g_str_equal(ending, others[i])) return CD_COMPRESSION_OTHER;
    return CD_COMPRESSION_NONE;
}

static bool write_bgzf_member(compressor *self, size_t text_size) {
    static const char start[16] = "\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02";
    uint32_t trailer[] = {libdeflate_crc32(0, self->text, text_size), (uint32_t)text_size};
    uint16_t last_byte;
    size_t overhead = sizeof start + sizeof last_byte + sizeof trailer, size = 2;
    if (text_size > 0)
        size = libdeflate_deflate_compress(self->deflate, self->text, text_size, self->packed,
                                           MEMBER_SIZE - overhead);
    else
        memcpy(self->packed, (char[]){3, 0}, size); /* readers compare the end marker's bytes */
    g_assert(size > 0);
    last_byte = (uint16_t)(overhead + size - 1);
    fwrite(start, sizeof start, 1, self->sink);
    fwrite(&last_byte, sizeof last_byte, 1, self->sink);
    fwrite(self->packed, 1, size, self->sink);
    fwrite(trailer, sizeof trailer, 1, self->sink);
    return !ferror(self->sink);
}

static bool write_zstd(compressor *self, size_t text_size) {
    ZSTD_inBuffer text = {self->text, text_size, 0};
    size_t left;
    do {
        ZSTD_outBuffer packed = {self->packed, sizeof self->packed, 0};
        left = ZSTD_compressStream2(self->zstd, &packed, &text,
                                    text_size ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(left)) {
            errno = ENOMEM;
            return false;
        }
        fwrite(self->packed, 1, packed.pos, self->sink);
    } while (text_size ? text.pos < text_size : left > 0);
    return !ferror(self->sink);
}

/* An empty block ends the data. */
static bool compress_block(compressor *self) {
    size_t text_size = self->filled;
    self->filled = 0;
    return self->zstd ? write_zstd(self, text_size) : write_bgzf_member(self, text_size);
}

static ssize_t gather_text(void *cookie, const char *bytes, size_t size) {
    compressor *self = cookie;
    for (size_t done = 0; done < size;) {
        size_t step = MIN(size - done, TEXT_SIZE - self->filled);
        memcpy(self->text + self->filled, bytes + done, step);
        self->filled += step;
        done += step;
        if (self->filled == TEXT_SIZE && !compress_block(self)) return 0;
    }
    return (ssize_t)size;
}

static int close_compressor(void *cookie) {
    g_autofree compressor *self = cookie;
    bool ended =
        *self->whole && (self->filled == 0 || compress_block(self)) && compress_block(self);
    libdeflate_free_compressor(self->deflate);
    ZSTD_freeCCtx(self->zstd);
    return ended ? 0 : EOF;
}

FILE *cd_compressor_open(FILE *sink, cd_compression method, const bool *whole) {
    compressor *self = g_new0(compressor, 1);
    self->sink = sink;
    self->whole = whole;
    if (method == CD_COMPRESSION_BGZF)
        self->deflate = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    else if ((self->zstd = ZSTD_createCCtx()))
        ZSTD_CCtx_setParameter(self->zstd, ZSTD_c_checksumFlag, 1);
    cookie_io_functions_t functions = {.write = gather_text, .close = close_compressor};
    FILE *file = self->deflate || self->zstd ? fopencookie(self, "w", functions) : NULL;
    if (file) return file;
    close_compressor(self);
    errno = ENOMEM;
    return NULL;
}
