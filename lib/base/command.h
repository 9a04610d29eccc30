/* The shape of every filter: one option table drives parsing, range checks and --help. */
#ifndef CD_BASE_COMMAND_H
#define CD_BASE_COMMAND_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/output.h"

typedef struct {
    int64_t first, last;
} cd_range;

/* Exactly one target is set, and it gives the option its type. What the target holds beforehand is
 * the default; --help shows it when it is a value that the option accepts. */
typedef struct {
    const char *name;  /* "states", for --states */
    char letter;       /* 'k', or 0 */
    const char *value; /* "N" in --help; for a choice, "viterbi|posterior" */
    const char *help;
    bool *flag;
    const char **text;
    GPtrArray **texts; /* a repeatable option; stays NULL when never given */
    int *choice;       /* index into `value` */
    int64_t *integer;
    double *real;
    int64_t *size;           /* bytes, as 300M or 2G */
    cd_range *range;         /* N or A-B */
    double minimum, maximum; /* of an integer, real or range */
    bool unrecorded;         /* changes no result, so it stays out of the stream's history */

    /* An option that names files says so, and cd_command_main() then sees to it that no output
     * replaces an input, and that every output can be written. */
    cd_input_kind reads;
    const char *keywords;  /* values that name no file, such as "kmeans|random" */
    cd_output_kind writes; /* a second output, beside -o */
} cd_option;

/* Stores `text` in the option's target, or fails as wrong usage. */
bool cd_option_set(const cd_option *option, const char *text);

/* What every filter is given. -t has already been applied to OpenMP, and -q to the messages. */
typedef struct {
    const char *const *operands;
    size_t operand_count;
    const char *input;  /* the first operand; NULL for standard input */
    const char *output; /* NULL for standard output */
    uint64_t seed;
    const char *command; /* as recorded in the stream's history */
} cd_call;

typedef struct {
    const char *name;
    const char *summary;      /* one line, in lower case */
    const char *operands;     /* for the usage line, such as "[STREAM]" */
    const char *description;  /* what it reads and writes; --help wraps it */
    const char *example;      /* one command line */
    const cd_option *options; /* ends with {0}; or NULL */
    size_t fewest_operands, most_operands;
    cd_input_kind reads;   /* the operands, if they are not CD_INPUT_RECORDS */
    cd_output_kind writes; /* what -o gets; where the options decide that, `choose_output` says */
    cd_output_kind (*choose_output)(const cd_call *call);
    bool (*run)(const cd_call *call);
} cd_command;

/* Parses the arguments, runs the command, reports any failure and returns the exit status. */
int cd_command_main(const cd_command *command, int argc, char **argv);

#endif
