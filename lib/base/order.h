/* Rising orders, for qsort() and GLib's sorts. */
#ifndef CD_BASE_ORDER_H
#define CD_BASE_ORDER_H

#include <string.h>

/* Of doubles, none of them NaN. */
static inline int cd_order_numbers(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* Of pointers to text, by bytes, and so alike in every locale. */
static inline int cd_order_texts(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

#endif
