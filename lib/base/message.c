#include "base/message.h"

#include <stdio.h>
#include <unistd.h>

static GMutex lock;
static const char *name = "";
static bool silent, on_terminal, line_open;
static gint64 next_progress = G_MAXINT64;

static gint64 progress_interval(void) { return on_terminal ? 200000 : 60 * G_USEC_PER_SEC; }

void cd_message_setup(const char *filter, bool quiet) {
    name = filter;
    silent = quiet;
    on_terminal = isatty(STDERR_FILENO);
    next_progress = g_get_monotonic_time() + MAX(G_USEC_PER_SEC, progress_interval());
}

/* One write for each line, so that the stages of a pipe do not interleave. Text from users' files
 * may hold control characters, which must not reach a terminal. */
static void print(const char *kind, const char *text, bool stays_open) {
    g_autofree char *clean = g_strdup(text);
    for (char *at = clean; *at; at++)
        if (g_ascii_iscntrl(*at) && *at != '\n' && *at != '\t') *at = '?';
    g_mutex_lock(&lock);
    g_autofree char *line = g_strconcat(line_open ? "\r\033[K" : "", "chromdom ", name, ": ", kind,
                                        clean, stays_open ? "" : "\n", NULL);
    fputs(line, stderr);
    line_open = stays_open;
    g_mutex_unlock(&lock);
}

#define PRINT(kind, stays_open)                                  \
    va_list arguments;                                           \
    va_start(arguments, format);                                 \
    g_autofree char *text = g_strdup_vprintf(format, arguments); \
    va_end(arguments);                                           \
    print(kind, text, stays_open)

void cd_say(const char *format, ...) {
    if (silent) return;
    PRINT("", false);
}

void cd_warn(const char *format, ...) { PRINT("warning: ", false); }

void cd_message_error(const char *text) { print("error: ", text, false); }

static bool progress_is_due(void) {
    gint64 now = g_get_monotonic_time();
    g_mutex_lock(&lock);
    bool due = now >= next_progress;
    if (due) next_progress = now + progress_interval();
    g_mutex_unlock(&lock);
    return due;
}

void cd_progress(const char *format, ...) {
    if (silent || !progress_is_due()) return;
    PRINT("", on_terminal);
}

void cd_progress_end(void) {
    g_mutex_lock(&lock);
    if (line_open) fputs("\r\033[K", stderr);
    line_open = false;
    g_mutex_unlock(&lock);
}
