#include "formats/signal/bgzf.h"

#include <htslib/hts_endian.h>
#include <isa-l/crc.h> /* three times as fast as libdeflate's */
#include <libdeflate.h>
#include <omp.h>
#include <string.h>

#include "base/error.h"

enum {
    BLOCK_LIMIT = 65536, /* bytes, packed or inflated */
    BLOCK_HEADER = 18,
    BLOCK_TRAILER = 8, /* CRC-32, then the inflated size */
    BATCH_BLOCKS = 4,
    SLOTS_A_THREAD = 4,
    MOST_THREADS = 16 /* more would outrun the one that consumes */
};

typedef struct {
    size_t number; /* in the order of the file */
    size_t count;  /* blocks */
    size_t sizes[BATCH_BLOCKS];
    uint8_t bytes[BATCH_BLOCKS * BLOCK_LIMIT];
} batch;

/* An inflated batch. There are several slots a thread, so none waits for a slower one's turn. */
typedef struct {
    bool ready;
    size_t size;
    uint8_t bytes[BATCH_BLOCKS * BLOCK_LIMIT];
} slot;

typedef struct {
    hFILE *input;
    const char *name;
    cd_bgzf_consumer *consume;
    void *context;

    GMutex input_lock;
    size_t batches_taken;
    bool ended, last_block_empty;

    GMutex slot_lock; /* over the rest */
    GCond slot_freed;
    slot *slots;
    size_t slot_count, batches_consumed;
    bool consuming, failed;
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
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&shared->input_lock);
    work->number = shared->batches_taken++;
    work->count = 0;
    uint8_t *block = work->bytes;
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
                          const batch *work, slot *result) {
    const uint8_t *block = work->bytes;
    result->size = 0;
    for (size_t i = 0; i < work->count; block += work->sizes[i++]) {
        const uint8_t *trailer = block + work->sizes[i] - BLOCK_TRAILER;
        uint8_t *plain = result->bytes + result->size;
        size_t size = le_to_u32(trailer + 4);
        if (size > BLOCK_LIMIT ||
            libdeflate_deflate_decompress(inflater, block + BLOCK_HEADER,
                                          work->sizes[i] - BLOCK_HEADER - BLOCK_TRAILER, plain,
                                          size, NULL) != LIBDEFLATE_SUCCESS ||
            crc32_gzip_refl(0, plain, size) != le_to_u32(trailer))
            return fail_damaged(shared);
        result->size += size;
    }
    return true;
}

/* NULL once anything has failed. */
static slot *claim_slot(relay *shared, size_t number) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&shared->slot_lock);
    while (!shared->failed && number >= shared->batches_consumed + shared->slot_count)
        g_cond_wait(&shared->slot_freed, &shared->slot_lock);
    return shared->failed ? NULL : &shared->slots[number % shared->slot_count];
}

/* Consumes all that is ready in order, unless another thread is at it and will come to this too. */
static bool deliver(relay *shared, slot *result) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&shared->slot_lock);
    result->ready = true;
    while (!shared->consuming && !shared->failed) {
        slot *next = &shared->slots[shared->batches_consumed % shared->slot_count];
        if (!next->ready) break;
        shared->consuming = true;
        g_mutex_unlock(&shared->slot_lock);
        bool consumed = shared->consume(shared->context, next->bytes, next->size);
        g_mutex_lock(&shared->slot_lock);
        if (!consumed) return false;
        shared->consuming = next->ready = false;
        shared->batches_consumed++;
        g_cond_broadcast(&shared->slot_freed);
    }
    return true;
}

static bool work_through(relay *shared, struct libdeflate_decompressor *inflater) {
    g_autofree batch *work = g_new(batch, 1);
    while (take_batch(shared, work)) {
        if (work->count == 0) return true;
        slot *result = claim_slot(shared, work->number);
        if (!result || !inflate_batch(shared, inflater, work, result) || !deliver(shared, result))
            break;
    }
    return false;
}

static void run_thread(relay *shared) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool sound = work_through(shared, inflater);
    libdeflate_free_decompressor(inflater);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(&shared->slot_lock);
    shared->failed |= !sound;
    g_cond_broadcast(&shared->slot_freed);
}

bool cd_bgzf_read(hFILE *input, const char *name, cd_bgzf_consumer *consume, void *context) {
    int threads = MIN(omp_get_max_threads(), MOST_THREADS);
    relay shared = {.input = input, .name = name, .consume = consume, .context = context};
    shared.slot_count = (size_t)threads * SLOTS_A_THREAD;
    shared.slots = g_new(slot, shared.slot_count);
    for (size_t i = 0; i < shared.slot_count; i++) shared.slots[i].ready = false;
    g_mutex_init(&shared.input_lock);
    g_mutex_init(&shared.slot_lock);
    g_cond_init(&shared.slot_freed);
#pragma omp parallel num_threads(threads)
    run_thread(&shared);
    g_cond_clear(&shared.slot_freed);
    g_mutex_clear(&shared.slot_lock);
    g_mutex_clear(&shared.input_lock);
    g_free(shared.slots);
    return !shared.failed;
}
