#include "base/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "base/output.h"

typedef struct {
    void *bytes; /* NULL when in the file */
    size_t size, offset;
} piece;

struct cd_store {
    GArray *pieces;
    size_t memory_left, file_size;
    int file; /* -1 until a piece needs it */
};

static piece *piece_at(const cd_store *store, size_t index) {
    return &g_array_index(store->pieces, piece, index);
}

cd_store *cd_store_new(size_t memory) {
    cd_store *store = g_new(cd_store, 1);
    *store = (cd_store){g_array_new(false, false, sizeof(piece)), memory, 0, -1};
    return store;
}

void cd_store_free(cd_store *store) {
    if (!store) return;
    for (size_t i = 0; i < store->pieces->len; i++) g_aligned_free(piece_at(store, i)->bytes);
    g_array_unref(store->pieces);
    if (store->file >= 0) close(store->file);
    g_free(store);
}

void *cd_store_room(size_t size) { return g_aligned_alloc(size / 64 + 1, 64, 64); }

static bool open_temporary_file(cd_store *store) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "chromdom-XXXXXX", NULL);
    store->file = mkostemp(path, O_CLOEXEC);
    if (store->file < 0)
        return cd_fail_errno("cannot make a temporary file in %s (TMPDIR)", g_get_tmp_dir());
    unlink(path);
    return true;
}

static bool append_to_file(cd_store *store, const char *bytes, size_t size) {
    if (store->file < 0 && !open_temporary_file(store)) return false;
    for (const char *end = bytes + size; bytes < end;) {
        ssize_t step = write(store->file, bytes, (size_t)(end - bytes));
        if (step < 0)
            return cd_fail_errno("cannot write a temporary file in %s (TMPDIR)", g_get_tmp_dir());
        bytes += step;
        store->file_size += (size_t)step;
    }
    return true;
}

bool cd_store_add(cd_store *store, void *bytes, size_t size) {
    piece added = {bytes, size, store->file_size};
    bool stored = true;
    if (size <= store->memory_left) {
        store->memory_left -= size;
    } else {
        stored = append_to_file(store, bytes, size);
        g_clear_pointer(&added.bytes, g_aligned_free);
    }
    if (stored) g_array_append_val(store->pieces, added);
    return stored;
}

size_t cd_store_size(const cd_store *store, size_t index) { return piece_at(store, index)->size; }

const void *cd_store_peek(const cd_store *store, size_t index) {
    return piece_at(store, index)->bytes;
}

void cd_store_die(void) {
    cd_fail("a temporary file is damaged"); /* unless reading it has failed */
    cd_message_error(cd_error_message());
    cd_output_discard_all();
    _exit(EXIT_FAILURE);
}

void cd_store_read(const cd_store *store, size_t index, size_t offset, size_t size, void *bytes) {
    off_t start = (off_t)(piece_at(store, index)->offset + offset);
    errno = EIO;
    if (pread(store->file, bytes, size, start) == (ssize_t)size) return;
    cd_fail_errno("cannot read back a temporary file");
    cd_store_die();
}
