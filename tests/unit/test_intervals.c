#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "formats/genome/bed.h"
#include "formats/genome/intervals.h"

static cd_intervals *read_text(const char *text) {
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    cr_assert(g_file_set_contents(path, text, -1, NULL));
    cd_intervals *set = cd_intervals_read(path);
    unlink(path);
    return set;
}

Test(intervals, overlap_equals_a_count_of_bases) {
    enum { LENGTH = 120, LONGEST = 12 };
    cd_random random = {1};
    bool covered[LENGTH + LONGEST] = {0};
    g_autoptr(GString) text = g_string_new("");
    for (int line = 0; line < 20; line++) {
        size_t start = cd_random_below(&random, LENGTH), size = cd_random_below(&random, LONGEST);
        memset(covered + start, true, size);
        g_string_append_printf(text, "a\t%zu\t%zu\nb\t0\t500\n", start, start + size);
    }
    g_autoptr(cd_intervals) set = read_text(text->str);
    for (int start = 0; start < LENGTH; start++)
        for (int end = start, bases = 0; end < LENGTH + LONGEST; bases += covered[end++])
            cr_assert_eq(cd_intervals_overlap(set, 0, start, end), bases);
    cr_assert_eq(cd_intervals_overlap(set, 1, -50, 900), 500);
    cr_assert_eq(cd_intervals_overlap(set, 2, 0, 900), 0);
}

static int64_t coordinate(const char *text) {
    int64_t value;
    return cd_bed_parse_coordinate(text, strlen(text), &value) ? value : -1;
}

Test(intervals, coordinates_are_whole_and_within_the_limit) {
    cr_assert_eq(coordinate("1e+05"), 100000);
    cr_assert_eq(coordinate("100000.0"), 100000);
    cr_assert_eq(coordinate("1099511627776"), 1LL << 40);
    const char *wrong[] = {"", "-1", "1.5", "12.000", "12,000", "1099511627777", "NaN", "1e400"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) cr_assert_eq(coordinate(wrong[i]), -1);
}

Test(intervals, a_chromosome_may_start_like_a_browser_line) {
    g_autoptr(cd_intervals) set = read_text("track type=bed\ntrack1 0 5\nbrowser hide all\n");
    cr_assert_eq(cd_names_count(cd_intervals_chromosomes(set)), 1);
    cr_assert_eq(cd_intervals_overlap(set, 0, 0, 9), 5);
}
