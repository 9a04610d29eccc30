#include "formats/text/unzip.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"

#define INPUT_SIZE ((size_t)128 << 10)
#define MAGIC_SIZE 16

typedef enum { PLAIN, GZIP, ZSTD } compression;

struct cd_unzip {
    int descriptor;
    const char *name;
    compression compression;
    uint8_t *input;
    size_t next, size; /* input[next..size) is still to be decoded */
    bool drained;      /* the descriptor has no more */
    bool inside;       /* a gzip member or zstd frame is unfinished */

    ZSTD_DCtx *zstd;
    struct inflate_state *gzip;
    struct isal_gzip_header member;
    bool in_member_header;
    bool blocked; /* bgzip, which closes with an empty member */
};

static bool read_fully(cd_unzip *unzip, void *bytes, size_t capacity, size_t *size) {
    while (*size < capacity && !unzip->drained) {
        ssize_t got = read(unzip->descriptor, (char *)bytes + *size, capacity - *size);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return cd_fail_errno("cannot read %s", unzip->name);
        unzip->drained = got == 0;
        *size += (size_t)got;
    }
    return true;
}

static void recognise(cd_unzip *unzip) {
    if (unzip->size >= 2 && memcmp(unzip->input, "\x1f\x8b", 2) == 0) {
        unzip->compression = GZIP;
        unzip->blocked = unzip->size >= MAGIC_SIZE && unzip->input[3] & 4 &&
                         memcmp(unzip->input + 12, "BC\2\0", 4) == 0;
        unzip->gzip = g_new0(struct inflate_state, 1);
        isal_inflate_init(unzip->gzip);
    } else if (unzip->size >= 4 && memcmp(unzip->input, "\x28\xb5\x2f\xfd", 4) == 0) {
        unzip->compression = ZSTD;
        unzip->zstd = ZSTD_createDCtx();
    }
}

cd_unzip *cd_unzip_open(int descriptor, const char *name, const void *seen, size_t size) {
    g_autoptr(cd_unzip) unzip = g_new(cd_unzip, 1);
    *unzip = (cd_unzip){.descriptor = descriptor, .name = name, .size = size};
    unzip->input = g_malloc(MAX(INPUT_SIZE, size));
    if (size) memcpy(unzip->input, seen, size);
    if (!read_fully(unzip, unzip->input, MAGIC_SIZE, &unzip->size)) return NULL;
    recognise(unzip);
    return g_steal_pointer(&unzip);
}

void cd_unzip_free(cd_unzip *unzip) {
    if (!unzip) return;
    if (unzip->descriptor != STDIN_FILENO) close(unzip->descriptor);
    ZSTD_freeDCtx(unzip->zstd);
    g_free(unzip->gzip);
    g_free(unzip->input);
    g_free(unzip);
}

static bool step_gzip(cd_unzip *unzip, ZSTD_outBuffer *output) {
    struct inflate_state *gzip = unzip->gzip;
    if (!unzip->inside) {
        isal_inflate_reset(gzip);
        isal_gzip_header_init(&unzip->member);
        gzip->crc_flag = ISAL_GZIP_NO_HDR_VER;
        unzip->inside = unzip->in_member_header = true;
    }
    gzip->next_in = unzip->input + unzip->next;
    gzip->avail_in = (uint32_t)(unzip->size - unzip->next);
    gzip->next_out = (uint8_t *)output->dst + output->pos;
    gzip->avail_out = (uint32_t)MIN(output->size - output->pos, INT32_MAX);
    int status =
        unzip->in_member_header ? isal_read_gzip_header(gzip, &unzip->member) : isal_inflate(gzip);
    if (status == ISAL_DECOMP_OK) unzip->in_member_header = false;
    unzip->next = unzip->size - gzip->avail_in;
    output->pos = (size_t)(gzip->next_out - (uint8_t *)output->dst);
    unzip->inside = gzip->block_state != ISAL_BLOCK_FINISH;
    return status >= 0;
}

static bool step_zstd(cd_unzip *unzip, ZSTD_outBuffer *output) {
    ZSTD_inBuffer input = {unzip->input, unzip->size, unzip->next};
    size_t status = ZSTD_decompressStream(unzip->zstd, output, &input);
    unzip->next = input.pos;
    unzip->inside = status != 0;
    return !ZSTD_isError(status);
}

static bool fail_short(const cd_unzip *unzip) {
    return cd_fail("%s is cut short; copy or download it again", unzip->name);
}

static bool decompress(cd_unzip *unzip, ZSTD_outBuffer *output) {
    while (output->pos < output->size) {
        if (unzip->next == unzip->size) {
            unzip->next = unzip->size = 0;
            if (!read_fully(unzip, unzip->input, INPUT_SIZE, &unzip->size)) return false;
        }
        if (unzip->size == 0 && !unzip->inside)
            return !unzip->blocked || unzip->gzip->total_out == 0 || fail_short(unzip);
        size_t before = output->pos;
        if (!(unzip->compression == GZIP ? step_gzip(unzip, output) : step_zstd(unzip, output)))
            return cd_fail("%s is damaged and cannot be decompressed", unzip->name);
        if (unzip->size == 0 && unzip->inside && output->pos == before) return fail_short(unzip);
    }
    return true;
}

bool cd_unzip_read(cd_unzip *unzip, char *bytes, size_t capacity, size_t *size) {
    if (unzip->compression == PLAIN) {
        *size = MIN(capacity, unzip->size - unzip->next);
        memcpy(bytes, unzip->input + unzip->next, *size);
        unzip->next += *size;
        return read_fully(unzip, bytes, capacity, size);
    }
    ZSTD_outBuffer output = {bytes, capacity, 0};
    bool sound = decompress(unzip, &output);
    *size = output.pos;
    return sound;
}
