/* Notes and progress on standard error, as "chromdom FILTER: ...". */
#ifndef CD_BASE_MESSAGE_H
#define CD_BASE_MESSAGE_H

#include <glib.h>
#include <stdbool.h>

void cd_message_setup(const char *filter, bool quiet);

void cd_say(const char *format, ...) G_GNUC_PRINTF(1, 2);  /* silenced by -q */
void cd_warn(const char *format, ...) G_GNUC_PRINTF(1, 2); /* printed even with -q */
void cd_message_error(const char *text);

/* A line that overwrites itself on a terminal, once the work has taken a second; in a log, a line
 * a minute. Cheap enough to call for every block, from any thread. */
void cd_progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void cd_progress_end(void);

#endif
