/* The C library is the reference: strtod rounds correctly, and printf's digits are exact. */
#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "base/number.h"

static void expect_text(double value, const char *expected) {
    char text[CD_NUMBER_TEXT];
    cr_expect_eq(cd_number_format(value, text), strlen(expected));
    cr_expect_str_eq(text, expected);
}

Test(number, writes_known_values) {
    expect_text(0, "0");
    expect_text(-100000, "-100000");
    expect_text(9007199254740992.0, "9007199254740992");
    expect_text(0.1 + 0.2, "0.30000000000000004");
    expect_text(5023.946796, "5023.946796");
    expect_text(0.0001, "0.0001");
    expect_text(-0.000015, "-1.5e-05");
    expect_text(1e-10, "1e-10");
    expect_text(1e300, "1e+300");
    expect_text(5e-324, "5e-324");
    expect_text(NAN, "NA");
    expect_text(-INFINITY, "-Inf");
}

Test(number, refuses_other_text) {
    const char *texts[] = {"", "-", ".", "e5", "1e", "1e+", "1.2.3", "12,5", "0x10", " 1", "1e999"};
    double value;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        cr_expect_not(cd_number_parse(texts[i], strlen(texts[i]), &value), "%s", texts[i]);
    cr_expect(cd_number_parse("12345", 2, &value) && value == 12);
}

Test(number, reads_what_strtod_reads) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 100000; trial++) {
        char text[64];
        int length = 0, digits = g_rand_int_range(random, 1, 24);
        int point = g_rand_int_range(random, 0, 30), zeros = trial % 7 ? 0 : 5;
        if (trial % 3 == 0) text[length++] = '-';
        for (int i = 0; i < digits; i++) {
            if (i == point) text[length++] = '.';
            text[length++] = (char)('0' + (i < zeros ? 0 : g_rand_int_range(random, 0, 10)));
        }
        text[length] = '\0';
        if (trial % 4 == 0) length += sprintf(text + length, "e%d", trial % 61 - 30);
        double value;
        if (!cd_number_parse(text, (size_t)length, &value) || value != strtod(text, NULL))
            cr_assert_fail("%s", text);
    }
}

static double draw_double(GRand *random, int trial) {
    double uniform = g_rand_double(random);
    switch (trial % 4) {
    case 0: return ldexp(1 + uniform, g_rand_int_range(random, -1022, 40));
    case 1: return round(uniform * 1e8) / 1e4;
    case 2: return ldexp(1, -g_rand_int_range(random, 0, 1022));
    default: return (float)(uniform * 100);
    }
}

Test(number, writes_the_fewest_digits_that_read_back) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int trial = 0; trial < 50000; trial++) {
        double value = draw_double(random, trial);
        char text[CD_NUMBER_TEXT], expected[CD_NUMBER_TEXT];
        size_t length = cd_number_format(value, text);
        for (int precision = 15; precision <= 17; precision++) {
            snprintf(expected, sizeof expected, "%.*g", precision, value);
            if (strtod(expected, NULL) == value) break;
        }
        /* Just above a power of two, a shorter text than the nearest one can read back. */
        bool shorter = trial % 4 == 2 && length < strlen(expected) && strtod(text, NULL) == value;
        if (strcmp(text, expected) != 0 && !shorter) cr_assert_fail("%s for %s", text, expected);
    }
}
