/* Finds and loads emission plugins. A loaded plugin stays for the life of the process. Any thread
 * may call these. The descriptors that they give have every member of this release's header,
 * whichever header the plugin was built with. They refuse to go on with OpenBLAS's serial build. */
#ifndef CD_HMM_PLUGINS_H
#define CD_HMM_PLUGINS_H

#include <glib.h>

#include "chromdom/plugin.h"

/* Among those loaded by path, then in CHROMDOM_PLUGIN_PATH, then in emissions/ beside the running
 * program; in the widest build that cd_simd_level() allows. Refuses a name that is a path. */
const cd_plugin *cd_plugins_find(const char *name);

/* Loads exactly these files; the list may be NULL. Each plugin's name then resolves to its file. */
bool cd_plugins_load_all(const GPtrArray *paths);

/* For a word that the user typed: a path if it has a slash or ends in ".so", otherwise a name. */
const cd_plugin *cd_plugins_open(const char *name_or_path);

/* The file that the search would load, or NULL without cd_fail(); g_free it. */
char *cd_plugins_locate(const char *name);

/* The names that the search would find, sorted; g_strfreev them. */
char **cd_plugins_names(void);

#endif
