/* Size factors: what a sample's values are divided by before the stream's model sees them. They are
 * a list of each column, and the values in the stream stay as they are. A column that holds a
 * function of an amount, such as its logarithm, has the amount divided. */
#ifndef CD_STREAM_SIZE_FACTORS_H
#define CD_STREAM_SIZE_FACTORS_H

#include "stream/header.h"

#define CD_SIZE_FACTOR "size_factor"

/* 1 where the column states none. */
double cd_size_factor(const cd_column *column, size_t sample);
void cd_size_factors_forget(cd_header *header);

/* A function of chromdom scale. */
typedef struct {
    const char *name;
    double (*apply)(double), (*undo)(double);
} cd_function;

/* From a column's attribute. NULL for NULL, and for a name that is not known. */
const cd_function *cd_function_named(const char *name);

/* Divides some of a column's values. With a `remainder` they are counts, and stay whole: it starts
 * at 0, and carries the rounding error from call to call. */
void cd_divide_column(const cd_column *column, double factor, double *values, size_t count,
                      double *remainder);

#endif
