#include "base/number.h"

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/limits.h"

/* Text to double, correctly rounded. A number is digits x 10^exponent.
 *
 * When both factors are exact doubles, one multiplication or division rounds correctly. Longer
 * digits, as pandas writes them, are divided by a power of five in integers, and the remainder is
 * kept in the lowest bit so that the one rounding that follows sees it. The rest goes to strtod. */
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

/* Double to the shortest text that reads back as it.
 *
 * Every decimal within half a unit in the last place of m x 2^e reads back as that double. Scale by
 * the power of ten that makes the unit at least 1 and less than 10. The interval then holds at most
 * one multiple of ten, which is the shortest answer if it is there; otherwise the integer nearest
 * to the middle is. The scaling is done in fixed point with an error below 2^-56, and the rare case
 * that is too close to call goes to printf, as do subnormal and huge numbers. */
#define MOST_PLACES 324
#define DOUBT ((uint64_t)1 << 12) /* in units of 2^-64 */

typedef unsigned __int128 wide;

typedef struct {
    uint64_t digits;
    int exponent; /* of ten */
} decimal;

/* 10^k is about leading[k] x 2^(bits[k] - 127). */
static wide leading[MOST_PLACES + 1];
static int bits[MOST_PLACES + 1];

__attribute__((constructor)) static void tabulate_powers(void) {
    leading[0] = (wide)1 << 127;
    for (int k = 1; k <= MOST_PLACES; k++) {
        wide next = (leading[k - 1] >> 3) * 5;
        int shift = !(next >> 127);
        leading[k] = next << shift;
        bits[k] = bits[k - 1] + 4 - shift;
    }
}

static inline bool is_nearly_whole(wide fixed) { return (uint64_t)fixed + DOUBT < 2 * DOUBT; }

static inline decimal without_zeros(decimal number) {
    static const uint64_t steps[] = {100000000, 10000, 100, 10};
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        bool divides = number.digits % steps[i] == 0;
        number.digits = divides ? number.digits / steps[i] : number.digits;
        number.exponent += divides ? 8 >> i : 0;
    }
    return number;
}

static inline bool find_shortest(double size, decimal *number) {
    uint64_t pattern;
    memcpy(&pattern, &size, sizeof pattern);
    int exponent = (int)(pattern >> 52) - 1075;
    if (exponent >= 0 || exponent == -1075) return false;
    uint64_t fraction = pattern & (((uint64_t)1 << 52) - 1);
    uint64_t mantissa = fraction | (uint64_t)1 << 52;

    int places = (-exponent * 315653 >> 20) + 1;                  /* 315653 / 2^20 is log10(2) */
    wide unit = leading[places] >> (3 - bits[places] - exponent); /* 124 bits after the point */
    wide middle = ((wide)mantissa * (uint64_t)(unit >> 64) << 4) +
                  ((wide)mantissa * (uint64_t)unit >> 60); /* 64 bits after the point */
    wide high = middle + (unit >> 61);
    wide low = middle - (unit >> (fraction ? 61 : 62)); /* doubles are denser below a power of 2 */
    if (is_nearly_whole(low) || is_nearly_whole(high)) return false;

    uint64_t below = (uint64_t)(low >> 64), tenth = (uint64_t)(high >> 64) / 10;
    if (tenth * 10 > below) {
        *number = without_zeros((decimal){tenth, 1 - places});
        return true;
    }
    wide rounded = middle + ((wide)1 << 63);
    *number = (decimal){(uint64_t)(rounded >> 64), -places};
    return !is_nearly_whole(rounded) && number->digits > below;
}

static size_t format_by_library(double value, char *text) {
    for (int precision = isnormal(value) ? 15 : 1;; precision++) {
        char format[16];
        g_snprintf(format, sizeof format, "%%.%dg", precision);
        g_ascii_formatd(text, CD_NUMBER_TEXT, format, value);
        if (precision == 17 || g_ascii_strtod(text, NULL) == value) return strlen(text);
    }
}

/* Eight digits, one to a byte, with the first in the lowest: halves, then pairs, then singles. */
static inline uint64_t spread_digits(uint64_t number) {
    uint64_t halves = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (halves * 10486 >> 20) & 0x7f0000007f;
    uint64_t pairs = hundreds | (halves - 100 * hundreds) << 16;
    uint64_t firsts = (pairs * 103 >> 10) & 0x000f000f000f000f;
    return firsts | (pairs - 10 * firsts) << 8;
}

static inline char *write_spread(char *at, uint64_t spread, int skipped) {
    uint64_t characters = (spread | 0x3030303030303030) >> 8 * skipped;
    memcpy(at, &characters, sizeof characters);
    return at + 8 - skipped;
}

/* May scribble on up to seven bytes past the end that it returns. */
static inline char *write_integer(char *at, uint64_t number) {
    const uint64_t group = 100000000;
    uint64_t top = number < group           ? number
                   : number < group * group ? number / group
                                            : number / group / group;
    uint64_t spread = spread_digits(top);
    at = write_spread(at, spread, __builtin_ctzll(spread | (uint64_t)1 << 56) / 8);
    if (number >= group * group) at = write_spread(at, spread_digits(number / group % group), 0);
    return number >= group ? write_spread(at, spread_digits(number % group), 0) : at;
}

/* Like %g: with an exponent only below 0.0001. The number is no integer. */
static inline char *write_decimal(char *at, decimal number) {
    char digits[40] = {0};
    int count = (int)(write_integer(digits, number.digits) - digits);
    int whole = count + number.exponent; /* digits before the point */
    if (whole <= 0 && whole > -4) {
        memcpy(at, "0.00000", 8);
        memcpy(at + 2 - whole, digits, 24);
        return at + 2 - whole + count;
    }
    int point = MAX(whole, 1);
    memcpy(at, digits, 16);
    at[point] = '.';
    memcpy(at + point + 1, digits + point, 16);
    at += count + (count > point);
    if (whole > 0) return at;
    memcpy(at, "e-0", 4);
    return write_integer(at + (whole > -9 ? 3 : 2), (uint64_t)(1 - whole));
}

size_t cd_number_format(double value, char *text) {
    if (!isfinite(value))
        return g_strlcpy(text, isnan(value) ? "NA" : value > 0 ? "Inf" : "-Inf", CD_NUMBER_TEXT);
    double size = fabs(value);
    *text = '-';
    char *at = text + (value < 0);
    decimal number;
    if (size <= CD_MAX_INTEGER && (double)(int64_t)size == size)
        at = write_integer(at, (uint64_t)(int64_t)size);
    else if (find_shortest(size, &number))
        at = write_decimal(at, number);
    else
        return format_by_library(value, text);
    *at = '\0';
    return (size_t)(at - text);
}
