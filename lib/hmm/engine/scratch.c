/* A pass over a gene table takes less time than fresh memory takes to fault in, so each thread
 * keeps its working memory. */
#include <sys/mman.h>

#include "hmm/engine/span.h"

#define HUGE_PAGE ((size_t)2 << 20)

typedef struct {
    void *bytes[CD_SCRATCH_SLOTS];
    size_t size[CD_SCRATCH_SLOTS];
} scratch;

static void free_scratch(gpointer pointer) {
    scratch *own = pointer;
    for (size_t slot = 0; slot < CD_SCRATCH_SLOTS; slot++) g_aligned_free(own->bytes[slot]);
    g_free(own);
}

void *cd_scratch(cd_scratch_slot slot, size_t size) {
    static GPrivate key = G_PRIVATE_INIT(free_scratch);
    scratch *own = g_private_get(&key);
    if (!own) g_private_set(&key, own = g_new0(scratch, 1));
    if (size > own->size[slot]) {
        size_t unit = size > HUGE_PAGE ? HUGE_PAGE : 4096;
        g_aligned_free(own->bytes[slot]);
        own->size[slot] = cd_round_up(size, unit);
        own->bytes[slot] = g_aligned_alloc(own->size[slot], 1, unit);
        if (unit == HUGE_PAGE) madvise(own->bytes[slot], own->size[slot], MADV_HUGEPAGE);
    }
    return own->bytes[slot];
}
