#include "formats/text/file_names.h"

#include <glib.h>
#include <stdbool.h>

char *cd_file_title(const char *path) {
    g_autoptr(GRegex) endings = g_regex_new(
        "(?<=.)(\\.(bam|cram|sam|bed|bedpe|tagAlign|(narrow|broad|gapped)Peak|bedGraph|bdg|bg|wig|"
        "bigWig|bw|tsv|csv|crs|grp|txt|gz|bgz|zst))+$",
        G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autofree char *base = g_path_get_basename(path);
    return g_regex_replace_literal(endings, base, -1, 0, "", 0, NULL);
}

const char *cd_file_split_name(const char *argument, char **name) {
    const char *equals = strchr(argument, '=');
    bool named = equals && equals != argument && !g_file_test(argument, G_FILE_TEST_EXISTS) &&
                 !g_strstr_len(argument, equals - argument, "/");
    *name = named ? g_strndup(argument, (size_t)(equals - argument)) : NULL;
    return named ? equals + 1 : argument;
}
