/* chromdom plugins. The operands are plugins, by name or path; none means all that are installed.
 */
#ifndef CD_JOBS_PLUGIN_LIST_H
#define CD_JOBS_PLUGIN_LIST_H

#include "base/command.h"

/* Each writes its whole table, and then fails if any plugin did. */
bool cd_plugin_list(const cd_call *call);
bool cd_plugin_check_all(const cd_call *call);

#endif
