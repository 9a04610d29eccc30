/* The two loops of a family that looks counts up in tables. Here the states lie across the vector
 * lanes, so that one record's look-up is a plain load, and the host's rows are transposed.
 *
 * Tables have rows of `cd_lookup_width(states)` doubles. The family gives an inline function of one
 * record, for `vectors` vectors of states from `state` on, and the loops are compiled around it. */
#ifndef CHROMDOM_LOOKUP_H
#define CHROMDOM_LOOKUP_H

#include "family.h"
#include "gamma.h"
#include "matrix.h"

typedef struct {
    const void *self;
    const cd_plugin_records *records;
    double *statistics; /* when accumulating */
    size_t state, vectors;
} cd_lookup;

/* Adds the record's log-density to `lanes`, or its statistics with the weights in `lanes`. */
typedef void cd_lookup_record(cd_lookup lookup, size_t record, cd_vector *lanes);

static inline size_t cd_lookup_width(size_t states) { return cd_family_round(states, CD_LANES); }

CD_INLINE void cd_lookup_slab(cd_lookup_record *visit, cd_lookup lookup, size_t vectors,
                              size_t left, const double *weight, double *out) {
    lookup.vectors = vectors;
    for (size_t first = 0; first < lookup.records->count; first += CD_LANES) {
        cd_vector squares[CD_MATRIX_ROWS][CD_LANES];
        for (size_t v = 0; weight && v < vectors; v++) {
            CD_UNROLL
            for (size_t lane = 0; lane < CD_LANES; lane++) {
                size_t row = v * CD_LANES + lane;
                squares[v][lane] = row < left
                                       ? cd_vector_load(weight + row * CD_PLUGIN_STRIDE + first)
                                       : cd_vector_of(0);
            }
            cd_vector_transpose(squares[v]);
        }
        for (size_t record = 0; record < CD_LANES; record++) {
            cd_vector lanes[CD_MATRIX_ROWS];
            CD_UNROLL
            for (size_t v = 0; v < vectors; v++)
                lanes[v] = weight ? squares[v][record] : cd_vector_of(0);
            visit(lookup, first + record, lanes);
            CD_UNROLL
            for (size_t v = 0; v < vectors; v++)
                if (!weight) squares[v][record] = lanes[v];
        }
        for (size_t v = 0; !weight && v < vectors; v++) {
            cd_vector_transpose(squares[v]);
            CD_UNROLL
            for (size_t lane = 0; lane < CD_LANES; lane++) {
                if (v * CD_LANES + lane >= left) break;
                double *to = out + (v * CD_LANES + lane) * CD_PLUGIN_STRIDE + first;
                cd_vector_store(to, cd_vector_load(to) + squares[v][lane]);
            }
        }
    }
}

/* A whole `log_density`. */
CD_INLINE void cd_lookup_density(cd_lookup_record *visit, const void *self, size_t states,
                                 const cd_plugin_records *records, double *out) {
    for (size_t state = 0; state < states; state += CD_MATRIX_ROWS * CD_LANES) {
        cd_lookup lookup = {.self = self, .records = records, .state = state};
#define CD_SLAB(vectors) \
    cd_lookup_slab(visit, lookup, vectors, states - state, NULL, out + state * CD_PLUGIN_STRIDE)
        CD_MATRIX_CASES(cd_lookup_width(states - state) / CD_LANES, CD_SLAB)
#undef CD_SLAB
    }
}

/* A whole `accumulate`. */
CD_INLINE void cd_lookup_accumulate(cd_lookup_record *visit, const void *self, size_t states,
                                    const cd_plugin_records *records, const double *weight,
                                    double *statistics) {
    if (!weight) __builtin_unreachable(); /* lets the compiler drop the density's half */
    for (size_t state = 0; state < states; state += CD_MATRIX_ROWS * CD_LANES) {
        cd_lookup lookup = {self, records, statistics, state, 0};
#define CD_SLAB(vectors) \
    cd_lookup_slab(visit, lookup, vectors, states - state, weight + state * CD_PLUGIN_STRIDE, NULL)
        CD_MATRIX_CASES(cd_lookup_width(states - state) / CD_LANES, CD_SLAB)
#undef CD_SLAB
    }
}

/* A table of R(x; a) - ln x! (see chromdom/gamma.h), with an a for each state. It has a row for
 * each small count, then a row of a, which the family fills in, and one of C(a). */
#define CD_RISING_A CD_SMALL_COUNTS
#define CD_RISING_ERROR (CD_SMALL_COUNTS + 1)
#define CD_RISING_ROWS (CD_SMALL_COUNTS + 2)

static inline void cd_rising_fill(double *table, size_t width) {
    const double *a = table + CD_RISING_A * width;
    for (size_t state = 0; state < width; state++)
        table[CD_RISING_ERROR * width + state] = cd_stirling_error(a[state]);
    for (size_t state = 0; state < width; state += CD_LANES) {
        cd_vector inverse = 1 / cd_vector_load(a + state), sum = {0};
        for (size_t x = 0; x < CD_SMALL_COUNTS; x++) {
            cd_vector_store(table + x * width + state, sum);
            sum += cd_vector_log((1 + (double)x * inverse) * (1 / (double)(x + 1)));
        }
    }
}

/* One vector of the table's values at any count; `table` points at the vector's first state. */
CD_INLINE cd_vector cd_rising_at(const double *table, size_t width, double count) {
    if (__builtin_expect(count < CD_SMALL_COUNTS, true))
        return cd_vector_load(table + (size_t)(int64_t)count * width);
    cd_vector x = cd_vector_of(count);
    return cd_vector_rising(x, cd_vector_load(table + CD_RISING_A * width),
                            cd_vector_load(table + CD_RISING_ERROR * width)) -
           cd_vector_log_factorial(x);
}

#endif
