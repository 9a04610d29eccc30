/* Reading one option's value, and describing it. */
#ifndef CD_BASE_OPTIONS_H
#define CD_BASE_OPTIONS_H

#include "base/command.h"

/* Stores `text` in the option's target, or fails as wrong usage. */
bool cd_option_set(const cd_option *option, const char *text);

/* The --help text for a command with these options (of cd_option); g_free it. */
char *cd_options_help(const cd_command *command, const GArray *options);

#endif
