/* The ordered pipeline: items are read in order, worked on by all threads, and written in order.
 *
 * An item lives in a slot, which holds its buffers and any working space. Slots are made only as
 * they are needed and are used again, so their number bounds the memory. A thread with nothing to
 * do sleeps. With one thread, or inside a parallel region, the caller runs the stages in turn on a
 * single slot.
 *
 * One thread reads at a time, and one writes at a time, so each of those stages may keep state in
 * the context without a lock. But a read, a write and many calls of `work` overlap.
 *
 * A stage fails by returning false after cd_fail(). Every item before the first that fails is
 * written, none after it is, and its message is the one that stands, whatever the number of
 * threads.
 */
#ifndef CD_BASE_PIPELINE_H
#define CD_BASE_PIPELINE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *(*new_slot)(void *context); /* called as a part of reading */
    void (*free_slot)(void *slot);

    /* Puts the next item in the slot, or sets `*ended` if there is none. */
    bool (*read)(void *context, void *slot, bool *ended);
    bool (*work)(void *context, void *slot);
    bool (*write)(void *context, void *slot);

    size_t most_threads;     /* 0 for no limit but --threads */
    size_t slots_per_thread; /* 0 for two; more keep threads busy behind a slow item */

    /* Set this if `work` has parallel regions of its own. The caller then reads and works, and one
     * more thread writes the item before. There are two slots, so a read may wait for something
     * that the write of the item just before it hands back. */
    bool work_is_parallel;
} cd_pipeline;

bool cd_pipeline_run(const cd_pipeline *pipeline, void *context);

#endif
