/* Rising orders, for qsort() and GLib's sorts, and the search of what is in order. */
#ifndef CD_BASE_ORDER_H
#define CD_BASE_ORDER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Of doubles, none of them NaN. */
static inline int cd_order_numbers(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* Of int64_t, and so of structs that begin with one, as intervals do with their start. */
static inline int cd_order_integers(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* Of pointers to text, by bytes, and so alike in every locale. */
static inline int cd_order_texts(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

/* How many of the items have a value of at most `limit` in a member that rises, which is an
 * int64_t or an index. */
#define CD_COUNT_UP_TO(items, count, member, limit) \
    cd_count_up_to(items, count, sizeof *(items), offsetof(__typeof__(*(items)), member), limit)

static inline size_t cd_count_up_to(const void *items, size_t count, size_t size, size_t offset,
                                    int64_t limit) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (*(const int64_t *)((const char *)items + middle * size + offset) <= limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
