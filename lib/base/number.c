/* Text to double, correctly rounded. A number is digits x 10^exponent.
 *
 * When both factors are exact doubles, one multiplication or division rounds correctly. Longer
 * digits, as pandas writes them, are divided by a power of five in integers, and the remainder is
 * kept in the lowest bit so that the one rounding that follows sees it. The rest goes to strtod. */
#include "base/number.h"

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define EXACT_DIGITS 19 /* so many fit in 64 bits */
#define EXACT_TENS 22   /* 10^22 is a double */

static const double tens[EXACT_TENS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                            1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                            1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static inline const char *read_digits(const char *at, const char *end, uint64_t *digits) {
    uint64_t sum = *digits;
    for (; at < end && (unsigned)(*at - '0') < 10; at++) sum = sum * 10 + (unsigned)(*at - '0');
    *digits = sum;
    return at;
}

static bool read_exponent(const char *at, const char *end, int64_t *exponent) {
    if (*at != 'e' && *at != 'E') return false;
    bool negative = ++at < end && *at == '-';
    if (at < end && (negative || *at == '+')) at++;
    uint64_t digits = 0;
    if (at == end || read_digits(at, end, &digits) != end) return false;
    if (end - at > 9) digits = INT32_MAX; /* it may have wrapped; strtod will see the text */
    *exponent += negative ? -(int64_t)digits : (int64_t)digits;
    return true;
}

static size_t significant_digits(const char *at, const char *end) {
    while (at < end && (*at == '0' || *at == '.')) at++;
    return (size_t)(end - at) - (memchr(at, '.', (size_t)(end - at)) != NULL);
}

static double divide_long(uint64_t digits, int places) {
    int ten_bits;
    uint64_t five = (uint64_t)(frexp(tens[places], &ten_bits) * 0x1p64); /* its top bit is set */
    int shift = __builtin_clzll(digits);
    unsigned __int128 dividend = (unsigned __int128)(digits << shift) << 62;
    uint64_t quotient = (uint64_t)(dividend / five);
    quotient |= (unsigned __int128)quotient * five != dividend;
    uint64_t scale_bits = (uint64_t)(1023 + 2 - shift - ten_bits) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (double)(int64_t)quotient * scale;
}

static bool parse_by_library(const char *text, size_t length, double *value) {
    g_autofree char *copy = g_strndup(text, length);
    *value = g_ascii_strtod(copy, NULL);
    return isfinite(*value);
}

bool cd_number_parse(const char *text, size_t length, double *value) {
    if (length == 0) return false;
    const char *end = text + length;
    bool negative = *text == '-';
    const char *first = text + (negative || *text == '+');
    uint64_t digits = 0;
    const char *at = read_digits(first, end, &digits);
    size_t count = (size_t)(at - first);
    int64_t exponent = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &digits);
        exponent = fraction - at;
        count += (size_t)(at - fraction);
    }
    if (count == 0 || (at < end && !read_exponent(at, end, &exponent))) return false;

    bool long_digits = digits > (uint64_t)1 << 53;
    if ((count > EXACT_DIGITS && significant_digits(first, at) > EXACT_DIGITS) ||
        exponent < -EXACT_TENS || exponent > (long_digits ? 0 : EXACT_TENS))
        return parse_by_library(text, length, value);
    double size = long_digits    ? divide_long(digits, (int)-exponent)
                  : exponent < 0 ? (double)(int64_t)digits / tens[-exponent]
                                 : (double)(int64_t)digits * tens[exponent];
    *value = negative ? -size : size;
    return true;
}
