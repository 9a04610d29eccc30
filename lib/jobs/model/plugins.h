/* chromdom plugins: lists or checks the plugins that the operands name, or all that are installed.
 */
#ifndef CD_JOBS_PLUGINS_H
#define CD_JOBS_PLUGINS_H

#include "base/command.h"

/* Writes the whole table, and then fails if any plugin did. */
bool cd_plugins(const cd_call *call, bool check);

#endif
