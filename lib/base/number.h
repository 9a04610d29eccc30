/* Numbers as text, whatever the locale, and their common divisor. */
#ifndef CD_BASE_NUMBER_H
#define CD_BASE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CD_NUMBER_TEXT 40 /* bytes that cd_number_format() may write */

/* Writes the shortest text that reads back as `value`, and a NUL; returns its length. Whole numbers
 * up to 2^53 have no point or exponent. NaN is "NA", and the infinities "Inf" and "-Inf". */
size_t cd_number_format(double value, char *text);

/* Reads all `length` bytes as one decimal number, correctly rounded. False, with no cd_fail(), when
 * they are anything else. The text need not end in a NUL. */
bool cd_number_parse(const char *text, size_t length, double *value);

/* The greatest one, of numbers that are not negative. */
static inline int64_t cd_common_divisor(int64_t a, int64_t b) {
    return b ? cd_common_divisor(b, a % b) : a;
}

#endif
