#include <criterion/criterion.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/chromosomes.h"

static void be_quiet(void) { cd_message_setup("test", true); }

TestSuite(chromosomes, .init = be_quiet);

static cd_names *names_of(const char *words) {
    cd_names *names = cd_names_new();
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    for (size_t i = 0; list[i]; i++) cd_names_add(names, list[i]);
    return names;
}

/* `expected` has the known name that each name matches, or "-". */
static void assert_matches(const char *words, const char *known_words, const char *expected) {
    g_autoptr(cd_names) names = names_of(words), known = names_of(known_words);
    g_autofree size_t *matches = cd_chromosomes_match(names, "one", known, "other");
    cr_assert_not_null(matches);
    g_autoptr(GString) found = g_string_new(NULL);
    for (size_t i = 0; i < cd_names_count(names); i++)
        g_string_append_printf(found, "%s%s", i ? " " : "",
                               matches[i] == CD_NONE ? "-" : cd_names_at(known, matches[i]));
    cr_assert_str_eq(found->str, expected);
}

Test(chromosomes, spellings_match_both_ways) {
    assert_matches("chr1 chrX chrM chrUn", "MT X 1", "1 X MT -");
    assert_matches("1 MT 2l", "Chr1 chrM chr2L", "Chr1 chrM chr2L");
}

Test(chromosomes, an_ambiguous_name_matches_only_its_equal) {
    assert_matches("1 chr1 2", "chr1 chr2", "- chr1 chr2");
    assert_matches("Chr1 1 2", "chr1 1 chr2", "- 1 chr2");
}

Test(chromosomes, an_empty_side_is_no_error) {
    assert_matches("", "chr1", "");
    assert_matches("chr1", "", "-");
}

Test(chromosomes, no_match_shows_a_name_from_each_side) {
    g_autoptr(cd_names) names = names_of("NC_01 NC_02"), known = names_of("chr1 chr2");
    cr_assert_null(cd_chromosomes_match(names, "one", known, "other"));
    cr_assert_str_eq(
        cd_error_message(),
        "no chromosome names match: one has names like 'NC_01', and other like 'chr1'");
}

Test(chromosomes, people_order) {
    const char *const names[] = {"chr1", "2", "chr2", "chr10", "chrM", "chrX"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(names); j++) {
            int order = cd_chromosomes_compare(names[i], names[j]);
            cr_assert_eq((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
}
