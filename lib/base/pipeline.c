/* No thread belongs to a stage. Each writes the oldest item if that is ready, or else reads an item
 * and works on it, so an item mostly stays in one processor's cache. */
#include "base/pipeline.h"

#include <omp.h>

#include "base/error.h"

typedef struct {
    void *slot;
    enum { ITEM_BUSY, ITEM_READY, ITEM_FAILED } status;
    cd_failure failure;
} pipeline_item;

typedef struct {
    const cd_pipeline *stages;
    void *context;

    GMutex lock; /* over the rest; it is released while a stage runs */
    GCond changed;
    pipeline_item *items; /* a ring, of which those from `written` up to `taken` are in use */
    size_t capacity, taken, written;
    GPtrArray *spare_slots;
    bool reading, writing;
    bool closed; /* nothing more is to be read */
    bool failed; /* nothing more is to be written */

    /* Each belongs to the thread in its stage. A read may leave its failure to the next read. */
    cd_failure read_failure, first_failure;
} pipeline_state;

static pipeline_item *item_at(const pipeline_state *self, size_t number) {
    return &self->items[number % self->capacity];
}

static bool can_read(const pipeline_state *self) {
    return !self->reading && !self->closed && self->taken - self->written < self->capacity;
}

static bool can_write(const pipeline_state *self) {
    return !self->writing && self->written < self->taken &&
           item_at(self, self->written)->status != ITEM_BUSY;
}

static bool is_finished(const pipeline_state *self) {
    return self->failed || (self->closed && self->written == self->taken);
}

/* Returns the item if it is to be worked on. */
static pipeline_item *read_item(pipeline_state *self) {
    GPtrArray *spare = self->spare_slots;
    pipeline_item *item = item_at(self, self->taken++);
    *item =
        (pipeline_item){.slot = spare->len ? g_ptr_array_steal_index(spare, spare->len - 1) : NULL};
    self->reading = true;
    g_mutex_unlock(&self->lock);
    cd_error_redirect(&self->read_failure);
    if (!item->slot) item->slot = self->stages->new_slot(self->context);
    bool ended = false, sound = self->stages->read(self->context, item->slot, &ended);
    g_mutex_lock(&self->lock);
    self->reading = false;
    self->closed |= ended || !sound;
    if (!sound) {
        item->status = ITEM_FAILED;
        item->failure = self->read_failure;
        self->read_failure.message = NULL;
    } else if (ended) {
        g_ptr_array_add(spare, item->slot);
        self->taken--;
    }
    return sound && !ended ? item : NULL;
}

static void work_on_item(pipeline_state *self, pipeline_item *item) {
    g_mutex_unlock(&self->lock);
    cd_error_redirect(&item->failure);
    bool sound = self->stages->work(self->context, item->slot);
    g_mutex_lock(&self->lock);
    item->status = sound ? ITEM_READY : ITEM_FAILED;
    self->closed |= !sound;
}

/* A failure to read or to work takes effect here, when its item's turn has come. */
static void write_item(pipeline_state *self) {
    pipeline_item *item = item_at(self, self->written);
    self->writing = true;
    g_mutex_unlock(&self->lock);
    self->first_failure = item->failure;
    cd_error_redirect(&self->first_failure);
    bool sound = item->status == ITEM_READY && self->stages->write(self->context, item->slot);
    g_mutex_lock(&self->lock);
    self->writing = false;
    self->failed = !sound;
    g_ptr_array_add(self->spare_slots, item->slot);
    self->written++;
}

/* Does what there is to do, of the kinds allowed, until the pipeline has finished. */
static void run_stages(pipeline_state *self, bool reads, bool writes) {
    cd_failure *before = cd_error_redirect(NULL); /* each stage names its own */
    g_mutex_lock(&self->lock);
    while (!is_finished(self)) {
        if (writes && can_write(self)) {
            if (can_read(self)) g_cond_signal(&self->changed);
            write_item(self);
        } else if (reads && can_read(self)) {
            pipeline_item *item = read_item(self);
            if (can_read(self)) g_cond_signal(&self->changed);
            if (item) work_on_item(self, item);
        } else {
            g_cond_wait(&self->changed, &self->lock);
            continue;
        }
        if (!reads || !writes) g_cond_signal(&self->changed); /* the other thread may be due */
    }
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
    cd_error_redirect(before);
}

static gpointer run_writes(gpointer self) {
    omp_set_num_threads(1); /* a new thread would start a team of its own */
    run_stages(self, false, true);
    return NULL;
}

/* It replaces what a helper thread of a later item's work may have left. */
static void raise_failure(const cd_failure *failure) {
    cd_error_clear();
    (failure->usage ? cd_fail_usage : cd_fail)("%s", failure->message);
}

static size_t pipeline_threads(const cd_pipeline *pipeline) {
    size_t threads = omp_in_parallel() ? 1 : (size_t)omp_get_max_threads();
    return pipeline->most_threads ? MIN(threads, pipeline->most_threads) : threads;
}

bool cd_pipeline_run(const cd_pipeline *pipeline, void *context) {
    size_t threads = pipeline_threads(pipeline);
    size_t per_thread = pipeline->slots_per_thread ? pipeline->slots_per_thread : 2;
    pipeline_state self = {.stages = pipeline, .context = context};
    self.capacity = pipeline->work_is_parallel ? 2 : threads * per_thread;
    self.items = g_new(pipeline_item, self.capacity);
    self.spare_slots = g_ptr_array_new_with_free_func(pipeline->free_slot);
    g_mutex_init(&self.lock);
    g_cond_init(&self.changed);

    if (threads > 1 && !pipeline->work_is_parallel) {
#pragma omp parallel num_threads((int)threads)
        run_stages(&self, true, true);
    } else {
        GThread *writer = threads > 1 ? g_thread_try_new("write", run_writes, &self, NULL) : NULL;
        run_stages(&self, true, !writer);
        if (writer) g_thread_join(writer);
    }

    if (self.failed && self.first_failure.message) raise_failure(&self.first_failure);
    for (size_t i = self.written; i < self.taken; i++) {
        pipeline->free_slot(item_at(&self, i)->slot);
        g_free(item_at(&self, i)->failure.message);
    }
    g_free(self.read_failure.message);
    g_free(self.first_failure.message);
    g_cond_clear(&self.changed);
    g_mutex_clear(&self.lock);
    g_ptr_array_unref(self.spare_slots);
    g_free(self.items);
    return !self.failed;
}
