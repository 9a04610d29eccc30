/* Failure. A function that can fail returns false (or NULL) after cd_fail(); its callers pass that
 * up, and cd_command_main() prints the message. The first message wins, from any thread.
 *
 * Memory comes from GLib (g_new, g_autofree, g_autoptr). Running out of it ends the program with a
 * message, so allocations go unchecked. */
#ifndef CD_BASE_ERROR_H
#define CD_BASE_ERROR_H

#include <glib.h>
#include <stdbool.h>

/* Each returns false. Messages are one line, in lower case, and say what to do where they can. */
bool cd_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);
bool cd_fail_usage(const char *format, ...) G_GNUC_PRINTF(1, 2);   /* exit status 2 */
bool cd_fail_errno(const char *format, ...) G_GNUC_PRINTF(1, 2);   /* appends errno's text */
bool cd_fail_context(const char *format, ...) G_GNUC_PRINTF(1, 2); /* prefixes "CONTEXT: " */

/* The same for functions that return a pointer. */
#define cd_fail_null(...) (cd_fail(__VA_ARGS__), NULL)
#define cd_fail_usage_null(...) (cd_fail_usage(__VA_ARGS__), NULL)
#define cd_fail_context_null(...) (cd_fail_context(__VA_ARGS__), NULL)

const char *cd_error_message(void); /* NULL when nothing has failed */
bool cd_error_is_usage(void);
void cd_error_clear(void);

/* For base/pipeline, which chooses among the failures of several threads. From this call on, the
 * functions above act on `own` in this thread. Returns the value that undoes the call. */
typedef struct {
    char *message;
    bool usage;
} cd_failure;
cd_failure *cd_error_redirect(cd_failure *own);

#endif
