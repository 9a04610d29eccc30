/* A survey of a stream: each sample's amounts at the landmarks of a model; see stream/landmarks.h.
 * It also chooses the marks and the windows of a new model's landmarks. */
#ifndef CD_JOBS_SURVEY_H
#define CD_JOBS_SURVEY_H

#include "stream/source.h"

/* For cd_specs and a held source: the marks whose amounts rise with sequencing depth, the span and
 * the limit, but no landmarks yet. NULL if there is no such mark. With `any_amounts`, a column
 * needs no sign that it comes from sequencing. */
cd_landmarks *cd_survey_plan(const cd_source *source, const GPtrArray *specs, bool any_amounts);

typedef struct {
    uint32_t key;
    uint16_t records;
    uint8_t check;
    float amounts[]; /* [mark] */
} cd_survey_row;

typedef struct {
    const cd_landmarks *landmarks;
    const cd_header *header;
    GArray **columns; /* [mark]: size_t; empty if the stream lacks one, or has another function */
    GArray **rows;    /* [sample]: cd_survey_row, in order of key once the survey has run */
    bool *seen;       /* [sample]: it has records */
    /* private: */
    uint32_t *limits; /* [sample]: the highest key that is kept, unless it is a landmark's */
    size_t sample, chromosome, offset; /* of the block last seen, and the record after it */
} cd_survey;

/* Borrows its arguments. */
cd_survey *cd_survey_new(const cd_landmarks *landmarks, const cd_header *header);
void cd_survey_free(cd_survey *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_survey, cd_survey_free)

/* Goes through the whole source, which can be read afterwards as if it had not. */
bool cd_survey_run(cd_survey *self, cd_source *source);

/* A mark's first column, or NULL; and a sample's entry in one of its lists, or NaN. */
const cd_column *cd_survey_column(const cd_survey *self, size_t mark);
double cd_survey_listed(const cd_survey *self, size_t mark, const char *list, size_t sample);

cd_survey_row *cd_survey_row_at(const cd_survey *self, size_t sample, size_t index);

/* The index of the landmark with this key, or CD_NONE. */
size_t cd_landmarks_find(const cd_landmarks *landmarks, uint32_t key);

#endif
