/* Most inputs are text, in which changing bytes seldom makes a sound number of another size. So
 * some mutations put an extreme number in place of one that is there. */
#include <glib.h>
#include <stdbool.h>

#include "base/random.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const char extremes[] =
    "0 1 -1 2 255 256 1024 1025 65536 2147483647 2147483648 4294967296 1099511627775 1099511627776 "
    "9007199254740992 9223372036854775807 18446744073709551616 0.5 0.9999999999999999 1e-17 "
    "1e-100 1e-320 1e15 1e100 -1e100 1e308 -1e308 Inf -Inf NA null";

static bool is_in_number(uint8_t byte) { return byte && strchr("0123456789.-", byte); }

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    static char **numbers;
    if (!numbers) numbers = g_strsplit(extremes, " ", 0);
    cd_random random = {seed};
    size_t first = 1 + cd_random_below(&random, size); /* the first byte picks the line */
    while (first < size && !g_ascii_isdigit(bytes[first])) first++;
    if (first >= size || cd_random_below(&random, 3)) return LLVMFuzzerMutate(bytes, size, room);

    size_t end = first;
    while (first > 1 && is_in_number(bytes[first - 1])) first--;
    while (end < size && is_in_number(bytes[end])) end++;
    const char *number = numbers[cd_random_below(&random, g_strv_length(numbers))];
    size_t length = strlen(number), new_size = size - (end - first) + length;
    if (new_size > room) return LLVMFuzzerMutate(bytes, size, room);
    memmove(bytes + first + length, bytes + end, size - end);
    memcpy(bytes + first, number, length); // NOLINT: part of a text, with no NUL
    return new_size;
}
