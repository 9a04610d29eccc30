#include "formats/bgzf.h"

#include <htslib/hts_endian.h>
#include <libdeflate.h>
#include <omp.h>
#include <string.h>

#include "base/error.h"

enum {
    BLOCK_LIMIT = 65536, /* bytes, packed or inflated */
    BLOCK_HEADER = 18,
    BLOCK_TRAILER = 8, /* CRC-32, then the inflated size */
    BATCH_BLOCKS = 8,
    MOST_THREADS = 16 /* more would only queue for their turn */
};

typedef struct {
    size_t number; /* in the order of the file */
    size_t count;  /* blocks */
    size_t sizes[BATCH_BLOCKS];
    uint8_t packed[BATCH_BLOCKS * BLOCK_LIMIT], plain[BATCH_BLOCKS * BLOCK_LIMIT];
    size_t plain_size;
} batch;

typedef struct {
    hFILE *input;
    const char *name;
    cd_bgzf_consumer *consume;
    void *context;

    GMutex input_lock;
    size_t batches_taken;
    bool ended, last_block_empty;

    GMutex turn_lock;
    GCond turn_passed;
    size_t turn;
    bool failed; /* belongs to the thread whose turn it is */
} relay;

static bool fail_cut(const relay *shared) {
    return cd_fail("%s is cut short; copy or make it again", shared->name);
}

static bool fail_damaged(const relay *shared) {
    return cd_fail("%s is damaged: a block does not decompress as it should", shared->name);
}

static bool is_block_header(const uint8_t *header) {
    return memcmp(header, "\x1f\x8b\x08\x04", 4) == 0 &&
           memcmp(header + 10, "\x06\0BC\x02\0", 6) == 0;
}

/* `size` is 0 at the end of the file. */
static bool read_block(relay *shared, uint8_t *block, size_t *size) {
    *size = 0;
    ssize_t got = hread(shared->input, block, BLOCK_HEADER);
    if (got < 0) return cd_fail_errno("cannot read %s", shared->name);
    if (got == 0 && shared->last_block_empty) return true;
    if (got < BLOCK_HEADER) return fail_cut(shared);

    size_t whole = (size_t)le_to_u16(block + 16) + 1;
    if (!is_block_header(block) || whole < BLOCK_HEADER + BLOCK_TRAILER)
        return fail_damaged(shared);
    got = hread(shared->input, block + BLOCK_HEADER, whole - BLOCK_HEADER);
    if (got < 0) return cd_fail_errno("cannot read %s", shared->name);
    if ((size_t)got < whole - BLOCK_HEADER) return fail_cut(shared);
    shared->last_block_empty = le_to_u32(block + whole - 4) == 0;
    *size = whole;
    return true;
}

static bool take_batch(relay *shared, batch *work) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&shared->input_lock);
    work->number = shared->batches_taken++;
    work->count = 0;
    uint8_t *block = work->packed;
    bool sound = true;
    while (!shared->ended && work->count < BATCH_BLOCKS) {
        size_t size;
        sound = read_block(shared, block, &size);
        if (size == 0)
            shared->ended = true;
        else
            work->sizes[work->count++] = size;
        block += size;
    }
    return sound;
}

static bool inflate_batch(const relay *shared, struct libdeflate_decompressor *inflater,
                          batch *work) {
    const uint8_t *block = work->packed;
    work->plain_size = 0;
    for (size_t i = 0; i < work->count; block += work->sizes[i++]) {
        const uint8_t *trailer = block + work->sizes[i] - BLOCK_TRAILER;
        uint8_t *plain = work->plain + work->plain_size;
        size_t size = le_to_u32(trailer + 4);
        if (size > BLOCK_LIMIT ||
            libdeflate_deflate_decompress(inflater, block + BLOCK_HEADER,
                                          work->sizes[i] - BLOCK_HEADER - BLOCK_TRAILER, plain,
                                          size, NULL) != LIBDEFLATE_SUCCESS ||
            libdeflate_crc32(0, plain, size) != le_to_u32(trailer))
            return fail_damaged(shared);
        work->plain_size += size;
    }
    return true;
}

/* Waits for the batch's turn and has it consumed. False once anything has failed. */
static bool deliver(relay *shared, const batch *work, bool sound) {
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&shared->turn_lock);
    while (shared->turn != work->number) g_cond_wait(&shared->turn_passed, &shared->turn_lock);
    shared->failed = shared->failed || !sound ||
                     !shared->consume(shared->context, work->plain, work->plain_size);
    shared->turn++;
    g_cond_broadcast(&shared->turn_passed);
    return !shared->failed;
}

static void work_through(relay *shared) {
    g_autofree batch *work = g_new(batch, 1);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool sound;
    do {
        sound = take_batch(shared, work) && inflate_batch(shared, inflater, work);
    } while (deliver(shared, work, sound) && work->count > 0);
    libdeflate_free_decompressor(inflater);
}

bool cd_bgzf_read(hFILE *input, const char *name, cd_bgzf_consumer *consume, void *context) {
    relay shared = {.input = input, .name = name, .consume = consume, .context = context};
    g_mutex_init(&shared.input_lock);
    g_mutex_init(&shared.turn_lock);
    g_cond_init(&shared.turn_passed);
#pragma omp parallel num_threads(MIN(omp_get_max_threads(), MOST_THREADS))
    work_through(&shared);
    g_cond_clear(&shared.turn_passed);
    g_mutex_clear(&shared.turn_lock);
    g_mutex_clear(&shared.input_lock);
    return !shared.failed;
}
