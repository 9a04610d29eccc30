/* Chores that every emission family has: memory, messages, options and the columns' figures. */
#ifndef CHROMDOM_FAMILY_H
#define CHROMDOM_FAMILY_H

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "plugin.h"

#define CD_UNUSED __attribute__((unused))

/* A state with less weight than this keeps its parameters. */
#define CD_FAMILY_EMPTY 1e-100

/* Fits keep rates and probabilities this far from 0 and 1. At 0 itself EM could never move again,
 * and one read in new data would be impossible. */
#define CD_FAMILY_RARE 1e-12

#define CD_FAMILY_MOST_DOUBLES ((size_t)1 << 28)

/* Fills `message` and returns false. */
__attribute__((format(printf, 2, 3))) static inline bool cd_family_refuse(char *message,
                                                                          const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, CD_PLUGIN_MESSAGE, format, arguments);
    va_end(arguments);
    return false;
}

/* An array of doubles in an instance: where its pointer goes, and its length. */
typedef struct {
    size_t offset, count;
} cd_family_array;

#define CD_DOUBLES(type) ((sizeof(type) + sizeof(double) - 1) / sizeof(double))

#define CD_FAMILY_ARRAY(type, member, count) \
    (cd_family_array) { offsetof(type, member), (count) }

/* `CD_FAMILY_NEW(type, message, CD_FAMILY_ARRAY(type, member, count), ...)` gives a zeroed instance
 * with its arrays, each aligned to 64 bytes. It is one allocation, so `destroy` can be `free`. */
#define CD_FAMILY_NEW(type, message, ...)                         \
    cd_family_new(sizeof(type), (cd_family_array[]){__VA_ARGS__}, \
                  sizeof((cd_family_array[]){__VA_ARGS__}) / sizeof(cd_family_array), message)

static inline size_t cd_family_round(size_t count, size_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static inline void *cd_family_new(size_t size, const cd_family_array *arrays, size_t count,
                                  char *message) {
    size_t head = cd_family_round(size, 64) / sizeof(double), doubles = head;
    for (size_t i = 0; i < count; i++) doubles += cd_family_round(arrays[i].count, 8);
    double *self =
        doubles <= CD_FAMILY_MOST_DOUBLES ? aligned_alloc(64, doubles * sizeof(double)) : NULL;
    if (!self) {
        cd_family_refuse(message, "so many states and columns need too much memory");
        return NULL;
    }
    memset(self, 0, doubles * sizeof(double));
    double *next = self + head;
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)self + arrays[i].offset, &next, sizeof next);
        next += cd_family_round(arrays[i].count, 8);
    }
    return self;
}

/* A parameter with `width` values in each state. */
static inline cd_plugin_parameter cd_family_parameter(const char *name, double *values,
                                                      size_t width, cd_plugin_domain domain) {
    return (cd_plugin_parameter){
        .name = name, .values = values, .shape = {width}, .domain = domain};
}

/* Reads an option that is yes or no into `value`, which holds the default. */
static inline bool cd_family_switch(const cd_plugin_setup *setup, const char *key, bool *value,
                                    char *message) {
    const char *text = cd_plugin_option(setup, key, *value ? "yes" : "no");
    *value = !strcmp(text, "yes") || !strcmp(text, "true") || !strcmp(text, "1");
    return *value || !strcmp(text, "no") || !strcmp(text, "false") || !strcmp(text, "0") ||
           cd_family_refuse(message, "%s must be yes or no, not '%s'", key, text);
}

static inline double cd_family_clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

static inline bool cd_column_is_constant(const cd_plugin_column *column) {
    return column->observed > 0 && column->minimum == column->maximum;
}

/* The column's mean, without the rounding that would make a constant column seem to vary. */
static inline double cd_column_centre(const cd_plugin_column *column) {
    if (cd_column_is_constant(column)) return column->minimum;
    return isfinite(column->mean) ? column->mean : 0;
}

/* The column's variance, or 1 where it has none. */
static inline double cd_column_spread(const cd_plugin_column *column) {
    return column->variance > 0 && !cd_column_is_constant(column) ? column->variance : 1;
}

/* Holds a variance above 1e-8 of its column's, and notes a state that this catches. A constant
 * column weighs the same in every state of every fit, so it marks none as degenerate. */
static inline double cd_column_floor(const cd_plugin_column *column, double variance,
                                     cd_plugin_outcome *outcome) {
    double floor = 1e-8 * cd_column_spread(column);
    if (variance > floor) return variance;
    if (!cd_column_is_constant(column)) *outcome = CD_UPDATE_ON_FLOOR;
    return floor;
}

#endif
