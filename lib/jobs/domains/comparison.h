/* Two labellings, laid side by side on the records of the first. */
#ifndef CD_JOBS_COMPARISON_H
#define CD_JOBS_COMPARISON_H

#include "base/limits.h"
#include "jobs/domains/compare.h"
#include "stream/source.h"

/* A state's number or, when the labellings are text, its index in `names`. */
typedef uint16_t cd_state_code;
#define CD_CODE_MISSING ((cd_state_code)(CD_MAX_STATES + 1))
#define CD_CODES ((cd_state_code)(CD_MAX_STATES + 2))

typedef struct {
    const char *name;                  /* for people; interned */
    cd_source *source;                 /* one may serve both labellings */
    size_t column, sample;             /* the second is the only one compared, or CD_NONE for all */
    cd_state_code *codes;              /* for each record of the first's source */
    const char *labels[CD_CODES];      /* interned; NULL where there is none */
    cd_state_code unmatched[CD_CODES]; /* the code that each state had before it was matched */
} cd_labelling;

typedef struct {
    cd_labelling from, to; /* `to` is missing where a record is not compared */
    cd_names *names;       /* NULL for numbers */
    GArray *pairs;         /* cd_pair_run: where the second's source has each of those records */
    /* A change that is not confirmed has the first's code on both sides. Where the model is the
     * second's, these move it to the second's state in the counts, which so have no direction. */
    size_t moved_out[CD_CODES], moved_in[CD_CODES];
} cd_comparison;

/* Reads the call's streams into a zeroed comparison, and reports what is compared. */
bool cd_comparison_read(cd_comparison *job, const cd_call *call,
                        const cd_compare_settings *settings);
void cd_comparison_clear(cd_comparison *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_comparison, cd_comparison_clear)

/* Records by their two codes, as [from * CD_CODES + to]; g_free it. */
size_t *cd_comparison_counts(const cd_comparison *job);

/* The sums of those counts, over the records that have both codes. */
typedef struct {
    size_t from[CD_CODES], to[CD_CODES], all, agreeing;
} cd_margins;

cd_margins cd_margins_of(const size_t *counts);

#endif
