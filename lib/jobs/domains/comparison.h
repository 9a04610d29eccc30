/* Two labellings laid side by side, on the records of the first. */
#ifndef CD_JOBS_COMPARISON_H
#define CD_JOBS_COMPARISON_H

#include "base/limits.h"
#include "stream/table.h"

/* A state's number or, when the labellings are text, its index in `names`. */
typedef uint16_t cd_code;
#define CD_CODE_MISSING ((cd_code)(CD_MAX_STATES + 1))
#define CD_CODES ((cd_code)(CD_MAX_STATES + 2))

typedef struct {
    cd_code *codes;         /* for each record */
    char *labels[CD_CODES]; /* NULL where there is none */
    cd_code own[CD_CODES];  /* the code that each state had before it was matched */
} cd_labelling;

typedef struct {
    cd_table *table;           /* the first stream */
    size_t sample;             /* the only one compared, or CD_NONE for all */
    cd_labelling from, to;     /* `to` is missing wherever a record is not compared */
    const double *significant; /* for each record; NULL when `from` was not tested */
    cd_names *names;           /* NULL for numbers */
} cd_comparison;

void cd_comparison_clear(cd_comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cd_comparison, cd_comparison_clear)

/* Records by their two codes, as [from * CD_CODES + to]; g_free it. */
size_t *cd_comparison_count(const cd_comparison *comparison);

/* Renumbers the states of `to` so that the most records agree, and says so if any moves. */
void cd_comparison_match(cd_comparison *comparison);

/* Appends a state's number or text; the second gives its label instead where it has one. */
void cd_comparison_append_state(const cd_comparison *comparison, cd_code code, GString *text);
void cd_comparison_append_label(const cd_comparison *comparison, const cd_labelling *side,
                                cd_code code, GString *text);

bool cd_comparison_print(const cd_comparison *comparison, int table, const char *path);

/* The first stream's records, with the columns new_state, new_label, changed and change. */
bool cd_comparison_write(const cd_comparison *comparison, const cd_call *call);

#endif
