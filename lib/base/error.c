#include "base/error.h"

#include <errno.h>

static GMutex lock;
static cd_failure shared;
static _Thread_local cd_failure *current = &shared;

G_GNUC_PRINTF(3, 0)
static void record(bool is_usage, const char *cause, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_mutex_lock(&lock);
    if (!current->message) *current = (cd_failure){g_strjoin(": ", text, cause, NULL), is_usage};
    g_mutex_unlock(&lock);
}

#define RECORD(is_usage, cause)                 \
    va_list arguments;                          \
    va_start(arguments, format);                \
    record(is_usage, cause, format, arguments); \
    va_end(arguments);                          \
    return false

bool cd_fail(const char *format, ...) { RECORD(false, NULL); }
bool cd_fail_usage(const char *format, ...) { RECORD(true, NULL); }
bool cd_fail_errno(const char *format, ...) { RECORD(false, g_strerror(errno)); }

bool cd_fail_context(const char *format, ...) {
    g_mutex_lock(&lock);
    cd_failure *failure = current->message ? current : &shared; /* a helper thread's */
    g_autofree char *cause = g_steal_pointer(&failure->message);
    bool was_usage = failure->usage;
    g_mutex_unlock(&lock);
    RECORD(was_usage, cause);
}

const char *cd_error_message(void) { return current->message; }

bool cd_error_is_usage(void) { return current->usage; }

void cd_error_clear(void) {
    g_clear_pointer(&current->message, g_free);
    current->usage = false;
}

cd_failure *cd_error_redirect(cd_failure *own) {
    cd_failure *before = current;
    current = own;
    return before;
}
