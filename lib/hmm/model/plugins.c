#include "hmm/model/plugins.h"

#include <dlfcn.h>

#include "base/blas.h"
#include "base/error.h"
#include "base/order.h"
#include "base/simd.h"

/* The smallest descriptor that was ever released. */
#define FIRST_SIZE offsetof(cd_plugin, traits)

static const char *const endings[CD_SIMD_LEVELS] = {".so", ".avx2.so", ".avx512.so"};

static GData *loaded_by_path; /* by name; GLib locks it */

/* Names come from other people's models, so they must not be able to leave a folder. */
static bool is_name(const char *name) {
    const char *allowed = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_";
    return *name && name[strspn(name, allowed)] == '\0';
}

static char **search_folders(void) {
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    const char *variable = g_getenv("CHROMDOM_PLUGIN_PATH");
    g_auto(GStrv) listed = g_strsplit(variable ? variable : "", ":", -1);
    for (char **folder = listed; *folder; folder++)
        if (**folder) g_strv_builder_add(folders, *folder); /* an empty entry is not "." */

    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (program) {
        g_autofree char *beside = g_path_get_dirname(program);
        g_autofree char *installed = g_build_filename(beside, "emissions", NULL);
        g_strv_builder_add(folders, installed);
    }
    return g_strv_builder_end(folders);
}

char *cd_plugins_locate(const char *name) {
    if (!is_name(name)) return NULL;
    g_auto(GStrv) folders = search_folders();
    for (char **folder = folders; *folder; folder++) {
        for (int level = (int)cd_simd_level(); level >= 0; level--) {
            g_autofree char *path = g_strconcat(*folder, "/", name, endings[level], NULL);
            if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) return g_steal_pointer(&path);
        }
    }
    return NULL;
}

char **cd_plugins_names(void) {
    GPtrArray *names = g_ptr_array_new();
    g_auto(GStrv) folders = search_folders();
    for (char **folder = folders; *folder; folder++) {
        g_autoptr(GDir) listing = g_dir_open(*folder, 0, NULL);
        for (const char *file; listing && (file = g_dir_read_name(listing));) {
            g_autofree char *name = g_strndup(file, strcspn(file, "."));
            g_autofree char *path = cd_plugins_locate(name);
            if (path && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, g_steal_pointer(&name));
        }
    }
    g_ptr_array_sort(names, cd_order_texts);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}

static const char *missing_function(const cd_plugin *plugin) {
    if (!plugin->create) return "create";
    if (!plugin->destroy) return "destroy";
    if (!plugin->log_density) return "log_density";
    if (!plugin->accumulate) return "accumulate";
    if (!plugin->update) return "update";
    if (!plugin->sample) return "sample";
    if (!plugin->mean) return "mean";
    if (plugin->use_libraries && !plugin->update_libraries) return "update_libraries";
    return NULL;
}

static bool check_version(const cd_plugin *exported) {
    if (!exported) return cd_fail("exports no symbol chromdom_plugin; see chromdom-plugin(7)");
    if (exported->abi != CD_PLUGIN_ABI)
        return cd_fail("built for ABI version %u, but this chromdom has version %d; rebuild it",
                       exported->abi, CD_PLUGIN_ABI);
    return exported->size >= FIRST_SIZE ||
           cd_fail("its descriptor has a size of %u bytes, and needs at least %zu; rebuild it",
                   exported->size, FIRST_SIZE);
}

static bool check_members(const cd_plugin *plugin) {
    if (!plugin->name || !is_name(plugin->name))
        return cd_fail("needs a name of letters, digits, '-' and '_'");
    if (plugin->support > CD_SUPPORT_BINARY) return cd_fail("declares an unknown support");
    const char *missing = missing_function(plugin);
    return !missing || cd_fail("lacks the function '%s'", missing);
}

/* The host works with a copy of its own size, in which the members that a plugin lacks are zero. */
static const cd_plugin *read_descriptor(void *library) {
    const cd_plugin *exported = dlsym(library, "chromdom_plugin");
    if (!check_version(exported)) return NULL;
    cd_plugin *copy = g_dataset_get_data(library, "descriptor");
    if (copy) return copy;
    cd_plugin whole = {0};
    memcpy(&whole, exported, MIN(exported->size / sizeof(void *) * sizeof(void *), sizeof whole));
    if (!check_members(&whole)) return NULL;
    copy = g_memdup2(&whole, sizeof whole);
    g_dataset_set_data(library, "descriptor", copy);
    return copy;
}

static const cd_plugin *open_file(const char *path) {
    /* Without a slash, dlopen would search the system's libraries. */
    g_autofree char *file = g_strconcat(strchr(path, '/') ? "" : "./", path, NULL);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library) return cd_fail_null("cannot load plugin %s: %s", path, dlerror());
    const cd_plugin *plugin = cd_blas_check(library) ? read_descriptor(library) : NULL;
    if (plugin) return plugin;
    cd_fail_context("plugin %s", path);
    dlclose(library);
    return NULL;
}

static const cd_plugin *load_by_path(const char *path) {
    const cd_plugin *plugin = open_file(path);
    if (plugin) g_datalist_set_data(&loaded_by_path, plugin->name, (void *)plugin);
    return plugin;
}

bool cd_plugins_load_all(const GPtrArray *paths) {
    for (size_t i = 0; paths && i < paths->len; i++)
        if (!load_by_path(paths->pdata[i])) return false;
    return true;
}

const cd_plugin *cd_plugins_find(const char *name) {
    if (!is_name(name))
        return cd_fail_null("'%s' is no plugin name; a file is loaded with --plugin PATH", name);
    const cd_plugin *plugin = g_datalist_get_data(&loaded_by_path, name);
    if (plugin) return plugin;

    g_autofree char *path = cd_plugins_locate(name);
    if (!path) {
        g_auto(GStrv) names = cd_plugins_names();
        g_autofree char *list = g_strjoinv(", ", names);
        return cd_fail_null("no plugin '%s' (installed: %s); give its path, as --plugin PATH or in "
                            "train's -e, or set CHROMDOM_PLUGIN_PATH",
                            name, *list ? list : "none");
    }
    plugin = open_file(path);
    if (plugin && strcmp(plugin->name, name) != 0)
        return cd_fail_null("plugin %s calls itself '%s'; name the file after it", path,
                            plugin->name);
    return plugin;
}

const cd_plugin *cd_plugins_open(const char *name_or_path) {
    bool is_path = strchr(name_or_path, '/') || g_str_has_suffix(name_or_path, ".so");
    return is_path ? load_by_path(name_or_path) : cd_plugins_find(name_or_path);
}
