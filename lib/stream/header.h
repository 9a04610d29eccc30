/* What a stream says about itself; see chromdom-stream(5). Coordinates are zero-based, half-open.
 *
 * A record's sample and chromosome belong to its block and are no columns. A sequence is a run of
 * blocks with the same sample and chromosome. Records stand in order of position inside it, and a
 * sample's sequences stand together. */
#ifndef CD_STREAM_HEADER_H
#define CD_STREAM_HEADER_H

#include "base/names.h"
#include "stream/model.h"

/* Both kinds of number are doubles in memory, with NaN for missing. Missing text is "". */
typedef enum { CD_INTEGER, CD_REAL, CD_TEXT } cd_type;

typedef enum {
    CD_ROLE_OTHER,   /* annotation, and what filters add: p-values, posteriors */
    CD_ROLE_SIGNAL,  /* a number that COLS defaults to */
    CD_ROLE_CONTROL, /* counts of a control, which a signal's attributes name */
    /* At most one column has each role from here on. These are lrt's results, which it repeats on
     * every record of a run: */
    CD_ROLE_DOMAIN, /* the run's number */
    CD_ROLE_DOMAIN_SIZE,
    CD_ROLE_LAMBDA,
    CD_ROLE_P_CHISQ,
    CD_ROLE_Q_CHISQ,
    CD_ROLE_SCORE,
    CD_ROLE_Q,
    CD_ROLE_SIGNIFICANT,
    /* These say where and what a record is, and are no measurements: */
    CD_ROLE_START,  /* "start": an integer, never missing */
    CD_ROLE_END,    /* "end": likewise; present whenever start is */
    CD_ROLE_TSS,    /* "tss": likewise; the position of a gene */
    CD_ROLE_STRAND, /* "strand": text, "+", "-" or missing */
    CD_ROLE_ID,     /* names the record: text or an integer */
    CD_ROLE_STATE,  /* "state": an integer from 1 to CD_MAX_STATES, or missing */
    CD_ROLE_LABEL   /* "label": text */
} cd_role;

#define CD_TEST_ROLES (CD_ROLE_SIGNIFICANT - CD_ROLE_DOMAIN + 1)

static inline bool cd_role_is_unique(cd_role role) { return role >= CD_ROLE_DOMAIN; }
static inline bool cd_role_is_test(cd_role role) {
    return role >= CD_ROLE_DOMAIN && role <= CD_ROLE_SIGNIFICANT;
}

/* The name that lrt gives to the column with one of its roles. */
const char *cd_test_column_name(cd_role role);

/* What holds for a column in all samples. Texts are interned (g_intern_string), or NULL. */
typedef struct {
    const char *control;       /* the name of its control's column */
    bool peaks;                /* it holds the shares that peaks cover */
    const char *function;      /* such as "asinh": the values are that function of an amount */
    const char *mark, *region; /* of a window */
    double offset;             /* of a window's middle from its anchor, 5' to 3'; otherwise NaN */
    const char *derived;       /* the filter that made it from the model */
    const char *method;        /* of decoded states: "viterbi" or "posterior" */
    size_t states;             /* of imported states: how many there are; otherwise 0 */
    char **colors;             /* of imported states, as in cd_notes; owned */
    const char *unknown;       /* private: the other attributes, which are passed on */
} cd_attributes;

typedef struct {
    char *name;
    cd_type type;
    cd_role role;
    cd_attributes attributes;
    /* Lists with a number for each sample, which describe the library behind the column. Filters
     * carry them whatever their names, through the functions for samples below. */
    cd_arrays per_sample;
} cd_column;

/* The list of the reads in each library, with 0 where a sample lacks it. */
#define CD_LIBRARY_SIZE "library_size"

/* The list of numbers that are proportional to the true depths of a mark's libraries, as spike-ins
 * tell them, with 0 where there is none. */
#define CD_SPIKE_IN "spike_in"

/* What bin measures of each library of reads, controls included. Both are NaN where they are
 * unknown, which is written as null, and a stream may lack either list.
 * - The share of the otherwise usable fragments that repeat another, from 0 to 1. Flagged
 *   duplicates are among them, whether or not they were counted.
 * - The fragments' length in bases: the median of pairs, or an estimate for single reads. */
#define CD_DUPLICATES "duplicates"
#define CD_FRAGMENT_LENGTH "fragment_length"

/* The lists that train and decode measure along with the background; see cd_plugin_libraries. */
#define CD_DEPTH "depth"
#define CD_EFFICIENCY "efficiency"
#define CD_NOISE "noise"

/* The name of the local background's column, and what its attributes say that it is derived by. */
#define CD_BACKGROUND "background"

/* The label of a bin that holds no information. It has no state, and this names none. */
#define CD_NO_DATA "no-data"

const double *cd_column_library_sizes(const cd_column *column); /* NULL when they are unknown */

/* Whether a column's text is missing or, as a label, stands for no state. */
bool cd_column_text_is_missing(const cd_column *column, const char *text);

/* One column of the samples' design, such as their condition. */
typedef struct {
    const char *name;  /* interned */
    GPtrArray *levels; /* an interned text for each sample; "" is unknown */
} cd_factor;

/* How many records of a source a command kept, or dropped for one reason. Texts are interned. */
typedef struct {
    const char *source, *reason;
    uint64_t count;
} cd_reported_count;

typedef struct {
    const char *command; /* interned */
    GArray *counts;      /* cd_reported_count; those of one source stand together */
} cd_history_step;

typedef enum { CD_KIND_ROWS, CD_KIND_BINS, CD_KIND_SEGMENTS } cd_kind; /* genes are rows */

typedef struct {
    cd_kind kind;
    int64_t bin_width; /* of bins, and of the bins behind segments; otherwise 0 */
    size_t column_count;
    cd_column *columns;
    cd_names *samples;      /* a lone sample may be named "", and is then not shown */
    cd_names *chromosomes;  /* or other sequences; a table with none has one, named "" */
    GArray *lengths;        /* int64_t for each chromosome; 0 when unknown */
    char *sequence_name;    /* title of the chromosome column: "chrom", another, or NULL for none */
    GArray *design;         /* cd_factor */
    cd_stored_model *model; /* a reference; or NULL */
    GArray *history;        /* cd_history_step */
    GArray *counts; /* cd_reported_count, of this command; the writer adds them to the history */
    GHashTable *by_name; /* private */
} cd_header;

/* Has no columns, samples or chromosomes yet; sequence_name is "chrom". */
cd_header *cd_header_new(cd_kind kind);
cd_header *cd_header_copy(const cd_header *header);
cd_header *cd_header_without_columns(const cd_header *header); /* a copy of all else */
void cd_header_free(cd_header *header);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_header, cd_header_free)

/* Adds a column, or redefines the one of that name in its place, and returns its index. Another
 * holder of a unique role loses it. Limits are checked when the header is written. */
size_t cd_header_put(cd_header *header, const char *name, cd_type type, cd_role role);
size_t cd_header_put_like(cd_header *header, const cd_column *column); /* attributes and all */
size_t cd_header_put_as(cd_header *header, const cd_column *column, const char *name, cd_role role);
void cd_header_rename(cd_header *header, size_t column, const char *name); /* to an unused name */
size_t cd_header_add_chromosome(cd_header *header, const char *name, int64_t length);

/* A table with all of lrt's columns beside its states is lrt's output, as view printed it, and the
 * first of these gives them their roles. The second makes ordinary columns of lrt's. */
void cd_header_adopt_tests(cd_header *header);
void cd_header_disown_tests(cd_header *header);

void cd_header_set_model(cd_header *header, cd_stored_model *model); /* a new reference; or NULL */

/* Samples. Add all their names first. Then these give a column a list of zeros to fill, or the list
 * that it has; and set or get a sample's level of a factor, which is interned. Factors are
 * matched whatever their letter case. */
double *cd_header_put_per_sample(cd_header *header, size_t column, const char *name);
void cd_header_set_level(cd_header *header, const char *factor, size_t sample, const char *level);
const char *cd_header_level(const cd_header *header, const char *factor, size_t sample);

/* Keeps only these samples, in this order, with all that is known of them. */
void cd_header_keep_samples(cd_header *header, const size_t *samples, size_t count);

/* Gives the samples from `first` on all that `from` knows of its own: their design, and their
 * entries in the lists of the columns of the same names. */
void cd_header_take_samples(cd_header *header, size_t first, const cd_header *from);

/* For a filter that changes counts. It drops the lists that were measured with the background, so
 * that both are measured anew when a model needs them. */
void cd_header_forget_libraries(cd_header *header);

/* Leaves a column with only the attributes that another has too. */
void cd_attributes_intersect(cd_attributes *attributes, const cd_attributes *other);

/* CD_NONE when there is no such column. */
size_t cd_header_find(const cd_header *header, const char *name);
size_t cd_header_role(const cd_header *header, cd_role role);
size_t cd_header_background(const cd_header *header);
size_t cd_header_segment_size(const cd_header *header); /* of segments: the records in each */

static inline bool cd_header_has(const cd_header *header, cd_role role) {
    return cd_header_role(header, role) != CD_NONE;
}

static inline bool cd_header_has_positions(const cd_header *header) {
    return cd_header_has(header, CD_ROLE_START) || cd_header_has(header, CD_ROLE_TSS);
}

/* The same, but CD_NONE comes with a cd_fail() that lists the columns or the filter to run. */
size_t cd_header_require(const cd_header *header, const char *name);
size_t cd_header_require_number(const cd_header *header, const char *name);
size_t cd_header_require_role(const cd_header *header, cd_role role);

/* Prints "SOURCE: 10 kept, 2 unmapped" and records it for the history. Zero counts are left out,
 * except the first. */
void cd_header_report(cd_header *header, const char *source, const char *const *reasons,
                      const uint64_t *counts, size_t count);

void cd_header_take_history(cd_header *header, const cd_header *from); /* appends it */
bool cd_history_step_ran(const cd_header *header, size_t step, const char *filter);

/* The written form. Parsing checks everything above, so that filters can rely on it. The text has
 * `command` and the counts as a last step of its history; g_free it. */
cd_header *cd_header_parse(const char *text, size_t size);
char *cd_header_text(const cd_header *header, const char *command);
void cd_header_print(const cd_header *header, FILE *file); /* laid out for people */
bool cd_header_equal(const cd_header *first, const cd_header *second);
bool cd_header_check(const cd_header *header);

#endif
