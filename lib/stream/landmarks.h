/* What a model remembers of the scale of its training data; see chromdom-model(5).
 *
 * A landmark is a gene, or a window of bins, that was picked by a hash of its place. So the same
 * ones are picked from any sample and from any part of one, and like is compared with like. */
#ifndef CD_STREAM_LANDMARKS_H
#define CD_STREAM_LANDMARKS_H

#include <stdint.h>

#include "stream/arrays.h"

/* A column, or all of the windows that tss-window made of one. Texts are interned. */
typedef struct {
    const char *name;
    char **columns;
    const char *function; /* that the columns are of an amount; or NULL */
    bool counts;          /* the amounts are whole numbers */
    bool doubtful;        /* they could be logarithms or percentages */
    bool modelled;        /* its family goes by library sizes, where a stream has them */
    double spike_in;      /* at a size factor of 1; 0 when unknown */
    uint16_t *codes;      /* [landmark]: the sum of its amounts, at a size factor of 1 */
} cd_landmark_mark;

/* A training sample, so that it is known again, and any part of it. */
typedef struct {
    const char *name;
    cd_array *size_factors, *library_sizes; /* [mark]; a size is 0 when unknown */
    uint8_t *checks; /* [landmark]: a hash of its first record's amounts; 0 if all are 0 */
} cd_landmark_sample;

/* Models share it by counting references, and nobody changes it once it is filled in. */
typedef struct {
    int64_t span;      /* bases in a window; 1 for genes and other rows */
    uint32_t limit;    /* the highest key that is picked */
    size_t count;      /* of landmarks */
    uint32_t *keys;    /* [landmark], ascending */
    uint16_t *records; /* [landmark] */
    GArray *marks;     /* cd_landmark_mark */
    GArray *samples;   /* cd_landmark_sample */
} cd_landmarks;

/* The last two pass over NULL. */
cd_landmarks *cd_landmarks_new(void);
cd_landmarks *cd_landmarks_ref(cd_landmarks *landmarks);
void cd_landmarks_unref(cd_landmarks *landmarks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_landmarks, cd_landmarks_unref)

static inline cd_landmark_mark *cd_landmarks_mark(const cd_landmarks *landmarks, size_t mark) {
    return &g_array_index(landmarks->marks, cd_landmark_mark, mark);
}

/* An amount to a part in a thousand. NaN, and what is no amount, comes back as NaN. */
uint16_t cd_landmark_code(double amount);
double cd_landmark_amount(uint16_t code);

#endif
