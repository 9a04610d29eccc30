/* For tests/races. GLib makes its locks of bare futexes, which ThreadSanitizer cannot see. The
 * linker sends our calls through these wrappers, which tell it of each lock and hand-over. */
#include <glib.h>

// NOLINTBEGIN: the names are the linker's and the sanitizer's
void __tsan_acquire(void *address), __tsan_release(void *address);

#define WRAPPER(name)               \
    __typeof__(name) __real_##name; \
    __typeof__(name) __wrap_##name

WRAPPER(g_mutex_lock);
void __wrap_g_mutex_lock(GMutex *lock) {
    __real_g_mutex_lock(lock);
    __tsan_acquire(lock);
}

WRAPPER(g_mutex_unlock);
void __wrap_g_mutex_unlock(GMutex *lock) {
    __tsan_release(lock);
    __real_g_mutex_unlock(lock);
}

WRAPPER(g_cond_wait);
void __wrap_g_cond_wait(GCond *condition, GMutex *lock) {
    __tsan_release(lock);
    __real_g_cond_wait(condition, lock);
    __tsan_acquire(lock);
}

WRAPPER(g_async_queue_push);
void __wrap_g_async_queue_push(GAsyncQueue *queue, gpointer item) {
    __tsan_release(queue);
    __real_g_async_queue_push(queue, item);
}

WRAPPER(g_async_queue_pop);
gpointer __wrap_g_async_queue_pop(GAsyncQueue *queue) {
    gpointer item = __real_g_async_queue_pop(queue);
    __tsan_acquire(queue);
    return item;
}

WRAPPER(g_async_queue_try_pop);
gpointer __wrap_g_async_queue_try_pop(GAsyncQueue *queue) {
    gpointer item = __real_g_async_queue_try_pop(queue);
    if (item) __tsan_acquire(queue);
    return item;
}
// NOLINTEND
