/* Points every unit test at the plugins of the build tree that the test program stands in. */
#include <glib.h>

__attribute__((constructor)) static void use_built_plugins(void) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_canonicalize_filename("../../libexec/chromdom/emissions", program);
    g_setenv("CHROMDOM_PLUGIN_PATH", folder, TRUE);
}
