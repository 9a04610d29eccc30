/* A plugin of ABI 1's first header, whose descriptor has other bytes behind it. With -DLATER they
 * belong to it, as in a header far ahead of ours: optional members left at zero, then ones that are
 * set. Without, they are no part of it, and the host must not read them. */
#define chromdom_plugin first_plugin
#include "../abi1/unit-normal.c" // NOLINT(bugprone-suspicious-include)
#undef chromdom_plugin

struct {
    cd_plugin first;
#ifdef LATER
    void *unset[64];
#endif
    unsigned char set[512];
} chromdom_plugin;

__attribute__((constructor)) static void fill(void) {
    chromdom_plugin.first = first_plugin;
    memset(chromdom_plugin.set, 0x55, sizeof chromdom_plugin.set);
#ifdef LATER
    chromdom_plugin.first.size = sizeof chromdom_plugin;
#endif
}
