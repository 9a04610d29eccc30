#include "formats/genome/chromosomes.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"

struct cd_chromosome_matcher {
    const char *source, *known_source;
    const cd_names *known;
    GHashTable *known_by_key, *expected_by_key; /* index + 1, or 0 for a key that two names share */
    cd_names *seen;
    GArray *matches; /* size_t for each name seen */
    size_t last;     /* the name seen last, which in a sorted file is nearly always the next too */
};

static const char *without_prefix(const char *name) {
    return g_ascii_strncasecmp(name, "chr", 3) == 0 && name[3] ? name + 3 : name;
}

char *cd_chromosome_key(const char *name) {
    const char *bare = without_prefix(name);
    return g_ascii_strup(g_ascii_strcasecmp(bare, "M") == 0 ? "MT" : bare, -1);
}

bool cd_chromosome_is_organelle(const char *name) {
    static const char *const keys[] = {"MT",
                                       "MTDNA",
                                       "MITO",
                                       "MITOCHONDRIA",
                                       "MITOCHONDRION",
                                       "MITOCHONDRION_GENOME",
                                       "DMEL_MITOCHONDRION_GENOME",
                                       "NC_012920.1",
                                       "NC_005089.1",
                                       "PT",
                                       "PLTD",
                                       "CHLOROPLAST",
                                       NULL};
    g_autofree char *key = cd_chromosome_key(name);
    return g_strv_contains(keys, key);
}

static GHashTable *index_by_key(const cd_names *names) {
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < cd_names_count(names); i++) {
        char *key = cd_chromosome_key(cd_names_at(names, i));
        size_t entry = g_hash_table_contains(table, key) ? 0 : i + 1;
        g_hash_table_insert(table, key, GSIZE_TO_POINTER(entry));
    }
    return table;
}

cd_chromosome_matcher *cd_chromosome_matcher_new(const char *source, const cd_names *known,
                                                 const char *known_source) {
    cd_chromosome_matcher *matcher = g_new(cd_chromosome_matcher, 1);
    *matcher = (cd_chromosome_matcher){.source = source,
                                       .known_source = known_source,
                                       .known = known,
                                       .seen = cd_names_new(),
                                       .matches = g_array_new(false, false, sizeof(size_t)),
                                       .last = CD_NONE};
    return matcher;
}

void cd_chromosome_matcher_free(cd_chromosome_matcher *matcher) {
    if (!matcher) return;
    g_clear_pointer(&matcher->known_by_key, g_hash_table_unref);
    g_clear_pointer(&matcher->expected_by_key, g_hash_table_unref);
    cd_names_free(matcher->seen);
    g_array_unref(matcher->matches);
    g_free(matcher);
}

void cd_chromosome_matcher_expect(cd_chromosome_matcher *matcher, const cd_names *names) {
    matcher->expected_by_key = index_by_key(names);
}

static size_t look_up(cd_chromosome_matcher *matcher, const char *name) {
    size_t equal = cd_names_find(matcher->known, name);
    if (equal != CD_NONE) return equal;

    g_autofree char *key = cd_chromosome_key(name);
    if (matcher->expected_by_key && !g_hash_table_lookup(matcher->expected_by_key, key))
        return CD_NONE;
    if (!matcher->known_by_key) matcher->known_by_key = index_by_key(matcher->known);
    size_t entry = GPOINTER_TO_SIZE(g_hash_table_lookup(matcher->known_by_key, key));
    return entry ? entry - 1 : CD_NONE;
}

size_t cd_chromosome_matcher_find(cd_chromosome_matcher *matcher, const char *name) {
    if (matcher->last == CD_NONE || strcmp(name, cd_names_at(matcher->seen, matcher->last)) != 0) {
        matcher->last = cd_names_add(matcher->seen, name);
        if (matcher->last == matcher->matches->len) {
            size_t match = look_up(matcher, name);
            g_array_append_val(matcher->matches, match);
        }
    }
    return g_array_index(matcher->matches, size_t, matcher->last);
}

bool cd_chromosome_matcher_finish(const cd_chromosome_matcher *matcher) {
    size_t known_count = cd_names_count(matcher->known);
    if (matcher->matches->len == 0 || known_count == 0) return true;

    g_autofree const char **taken_by = g_new0(const char *, known_count);
    size_t matched = 0, respelled = CD_NONE;
    for (size_t i = 0; i < matcher->matches->len; i++) {
        size_t match = g_array_index(matcher->matches, size_t, i);
        if (match == CD_NONE) continue;
        const char *name = cd_names_at(matcher->seen, i);
        const char *known_name = cd_names_at(matcher->known, match);
        if (taken_by[match])
            return cd_fail("%s has both '%s' and '%s', and either could be '%s' of %s; give each "
                           "chromosome one name",
                           matcher->source, taken_by[match], name, known_name,
                           matcher->known_source);
        taken_by[match] = name;
        matched++;
        if (respelled == CD_NONE && strcmp(name, known_name) != 0) respelled = match;
    }
    if (matched == 0)
        return cd_fail("no chromosome names match: %s has names like '%s', and %s like '%s'",
                       matcher->source, cd_names_at(matcher->seen, 0), matcher->known_source,
                       cd_names_at(matcher->known, 0));
    if (respelled != CD_NONE)
        cd_say("%s: matched chromosome names with those of %s, such as '%s' with '%s'",
               matcher->source, matcher->known_source, taken_by[respelled],
               cd_names_at(matcher->known, respelled));
    return true;
}

void cd_chromosomes_warn_of_spellings(const cd_names *names, const char *source) {
    g_autoptr(cd_names) keys = cd_names_new();
    for (size_t i = 0; i < cd_names_count(names); i++) {
        g_autofree char *key = cd_chromosome_key(cd_names_at(names, i));
        size_t first = cd_names_add(keys, key);
        if (first == i) continue;
        cd_warn("%s has both '%s' and '%s', which stay two chromosomes; if they are one, give it "
                "one name",
                source, cd_names_at(names, first), cd_names_at(names, i));
        return;
    }
}

size_t *cd_chromosomes_match(const cd_names *names, const char *source, const cd_names *known,
                             const char *known_source) {
    g_autoptr(cd_chromosome_matcher) matcher =
        cd_chromosome_matcher_new(source, known, known_source);
    cd_chromosome_matcher_expect(matcher, names);
    size_t count = cd_names_count(names);
    g_autofree size_t *matches = g_new(size_t, count + 1); /* never NULL, which means failure */
    for (size_t i = 0; i < count; i++)
        matches[i] = cd_chromosome_matcher_find(matcher, cd_names_at(names, i));
    return cd_chromosome_matcher_finish(matcher) ? g_steal_pointer(&matches) : NULL;
}

bool cd_chromosomes_check_length(const char *name, int64_t length, const char *source,
                                 int64_t known_length, const char *known_source) {
    if (length == known_length || length == 0 || known_length == 0) return true;
    return cd_fail("%s has %" PRId64 " bases in %s but %" PRId64
                   " in %s; these are different assemblies",
                   name, length, source, known_length, known_source);
}

int cd_chromosomes_compare(const char *first, const char *second) {
    int order = strverscmp(without_prefix(first), without_prefix(second));
    return order ? order : strcmp(first, second);
}
