/* The contract between chromdom and an emission plugin; see chromdom-plugin(7).
 *
 * A plugin is a shared object that exports one constant, `chromdom_plugin`. It has no mutable
 * globals, takes no symbol from the host, prints nothing and never exits.
 *
 * Threads: a call that takes `const void *self` may run on many threads at once; any other call
 * has the instance to itself. Separate instances may be used from separate threads.
 *
 * Ownership: the plugin owns its instance and its parameter arrays. All else is the host's. The
 * setup outlives the instance; records, weights and statistics last for one call.
 *
 * Growth: a plugin and a host of different releases work together, whichever is the newer. No
 * member is ever moved, removed or given another meaning.
 *
 *  - The descriptor grows at its end, and `size` tells how much of it a plugin has. The host reads
 *    what is absent as zero, and ignores what it does not know. So every new member is optional.
 *  - The setup, the records and the random variates grow at their ends. Only the host makes them,
 *    so a plugin keeps the pointer, and never copies the struct. They carry no size: each new
 * member comes with a new function in the descriptor, and a plugin learns that its host has the
 * member by being called through that function. A plugin that cannot work without the member says
 * so in `create`, which is all that an older host will call.
 *  - The column and the parameter never grow, since arrays of them are indexed. More about each
 *    column comes as another array in the setup, and more about each record as one in the records.
 *  - The layout and the traits never grow, since a plugin writes them into the host's memory. Nor
 *    do the libraries. More about an instance comes from a new function in the descriptor.
 *  - An enumeration grows at its end. The host refuses a support, a domain or a link that it does
 *    not know, at the point where it needs one, and takes nothing from an unknown role or depth. */
#ifndef CHROMDOM_PLUGIN_H
#define CHROMDOM_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CD_PLUGIN_ABI 1
#define CD_PLUGIN_MESSAGE 512  /* bytes in every `message` buffer */
#define CD_PLUGIN_BLOCK 512    /* most records in one call */
#define CD_PLUGIN_STRIDE 520   /* between per-state rows; a power of two would collide in caches */
#define CD_PLUGIN_PARAMETERS 8 /* most parameter arrays */

/* One input column. The figures describe its observed values in the training data; when a stored
 * model is only applied, `observed` is 0, the mean 0 and the variance 1. */
typedef struct {
    const char *name;
    double observed, mean, variance, minimum, maximum;
    const double *library_size; /* reads behind the column in each sample; NULL when unknown */
} cd_plugin_column;

/* From `PLUGIN:RESPONSES~PREDICTORS:KEY=VALUE`. The density is of the responses alone. */
typedef struct {
    size_t states, samples;
    size_t responses, predictors;
    const cd_plugin_column *columns; /* responses, then predictors */
    const char *const *options;      /* key, value, ..., NULL; only keys that the plugin lists */
} cd_plugin_setup;

/* Records whose order means nothing. `count` is a multiple of 8, at most CD_PLUGIN_BLOCK, and
 * every array of doubles is aligned to 64 bytes. The host pads with records of weight 0, whose
 * values are missing or copies of real ones. */
typedef struct {
    size_t count;
    const double *const *column; /* [column][record]; finite, or NaN where missing */
    const bool *has_missing;     /* [column]; false promises that there is no NaN */
    const uint32_t *sample;      /* [record]; NULL when the setup has one sample */

    /* The records of chromdom 0.1.0 end here. */

    /* After `use_libraries`: [record], its local background in percent of its sample's usual one.
     * It is NaN for a record that holds no information, which must drop out. */
    const double *background;
} cd_plugin_records;

/* The sequencing libraries behind the responses, as the host has measured them. Each array is
 * [sample][response], and belongs to the host. They describe a stream, and are no part of a stored
 * model. The updates may change the first two, and so may `refresh`. */
typedef struct {
    double *depth;       /* reads in a bin of usual background; 0 for a library that is lacking */
    double *efficiency;  /* how far its marks stand out, where the model's usual library has 1 */
    const double *noise; /* how many of its reads say as much as one Poisson read; see `suits` */
    const double *spike_in; /* proportional to its reads of foreign chromatin; 0 when unknown */
} cd_plugin_libraries;

/* The values that a parameter may take. The host checks them on loading, and keeps to them when it
 * extrapolates between iterations. */
typedef enum {
    CD_DOMAIN_REAL,
    CD_DOMAIN_POSITIVE,
    CD_DOMAIN_NONNEGATIVE,
    CD_DOMAIN_PROBABILITY,
    CD_DOMAIN_SIMPLEX /* probabilities that sum to 1 along the last axis */
} cd_plugin_domain;

/* A named row-major array. The host saves, loads, reorders and prints it. */
typedef struct {
    const char *name;
    double *values;
    size_t shape[3]; /* axes after the state axis; unused ones are 0 */
    cd_plugin_domain domain;
    bool shared;   /* has no state axis */
    bool optional; /* a model file may leave it out, and the value from `create` stands */
} cd_plugin_parameter;

/* What `create` tells the host about the instance. It arrives zeroed. */
typedef struct {
    cd_plugin_parameter parameters[CD_PLUGIN_PARAMETERS]; /* ends at the first NULL name */
    size_t free_parameters; /* over all states, for BIC and degrees of freedom */
    size_t statistics;      /* doubles that `accumulate` adds to */
    size_t totals;          /* doubles that `add_totals` adds to */
    bool iterative;         /* `update` only improves, so a start needs several rounds */
} cd_plugin_layout;

/* Random variates from the host's seeded generator. Pass `source` as the first argument. */
typedef struct {
    void *source;
    double (*uniform)(void *source); /* in (0, 1) */
    double (*normal)(void *source);
    double (*gamma)(void *source, double shape); /* scale 1 */
    double (*poisson)(void *source, double mean);
    double (*binomial)(void *source, double trials, double probability);
} cd_plugin_random;

/* The values that responses may take; the host refuses other data. */
typedef enum { CD_SUPPORT_REAL, CD_SUPPORT_COUNT, CD_SUPPORT_BINARY } cd_plugin_support;

/* The kinds of values that a column of bins may hold, as bits. */
typedef enum {
    CD_BINS_CALLS = 1,  /* 0 or 1, for a mark that is absent or present */
    CD_BINS_PEAKS = 2,  /* the share that peaks cover; a binary family gets them as calls */
    CD_BINS_COUNTS = 4, /* of reads */
    CD_BINS_TRACKS = 8, /* fold changes, p-values or coverage, none below 0 */
    CD_BINS_OTHER = 16  /* log ratios, z-scores, methylation and the like */
} cd_plugin_bins;

typedef enum {
    CD_UPDATE_DONE,
    CD_UPDATE_ON_FLOOR, /* a state is degenerate and held at a bound: such a fit loses to others */
    CD_UPDATE_FAILED    /* the data allow no fit; `message` says why */
} cd_plugin_outcome;

/* What a family makes of unequal library sizes. The host scales samples for the first. */
typedef enum {
    CD_DEPTH_IGNORED,  /* it takes more reads for more signal */
    CD_DEPTH_MODELLED, /* its densities allow for each sample's library size */
    CD_DEPTH_WAIVED,   /* it could allow for them, but an option told it not to */
    CD_DEPTH_FITTED    /* it fits each library's depth, and needs no sizes */
} cd_plugin_depth;

/* In a regression, a response's mean depends on nothing but the linear predictor of its state,
 * t = intercept + coefficients . predictors, with the descriptor's `curves` if it has any. The link
 * says how. */
typedef enum {
    CD_LINK_NONE,     /* the family is no regression */
    CD_LINK_IDENTITY, /* the mean, or the centre of symmetric errors, is t */
    CD_LINK_LOGIT,    /* the mean of a 0/1 response is 1 / (1 + exp(-t)) */
    CD_LINK_LOG       /* the mean is exp(t) */
} cd_plugin_link;

/* What a parameter of a regression means, and the axes that it has after the state's. A regression
 * must have the first two. Those from the predictors' mean to the descriptive are optional
 * parameters, and no part of the density. */
typedef enum {
    CD_PARAMETER_OTHER,
    CD_PARAMETER_INTERCEPT,           /* [response] */
    CD_PARAMETER_COEFFICIENTS,        /* [response][predictor], in the columns' own units */
    CD_PARAMETER_RESIDUAL_COVARIANCE, /* [response][response]; for one response, its variance */
    CD_PARAMETER_PREDICTOR_MEAN,      /* [predictor], over the state's records at the last update */
    CD_PARAMETER_PREDICTOR_COVARIANCE, /* [predictor][predictor], likewise */
    CD_PARAMETER_DESCRIPTIVE,          /* of any shape */
    CD_PARAMETER_FIXED /* of any shape: constants of the density, which updates leave alone */
} cd_plugin_role;

/* What a richer form of a regression may add, as bits. Its intercepts and coefficients estimate
 * what the plain form's do wherever that form is true. */
typedef enum {
    CD_RICHER_CURVES = 1,    /* curved terms that all states share */
    CD_RICHER_RESIDUALS = 2, /* residuals of unequal variance, and of any shape with mean 0 */
    CD_RICHER_ALL = 3
} cd_plugin_richness;

/* What the host must know of an instance to do more than fit it. It arrives zeroed.
 * `chromdom plugins --check` holds these claims against the family's behaviour. */
typedef struct {
    cd_plugin_depth depth;
    cd_plugin_link link;
    cd_plugin_role roles[CD_PLUGIN_PARAMETERS]; /* of the layout's parameters, in their order */
    /* The errors are the link's usual ones: normal with the residual covariance, Bernoulli, or
     * Poisson. Near the maximum an update is one whole step of Newton's method, in which a missing
     * normal response counts as its expectation. The host's standard errors rest on both. */
    bool canonical;
} cd_plugin_traits;

typedef struct {
    uint32_t abi;  /* CD_PLUGIN_ABI */
    uint32_t size; /* sizeof(cd_plugin) */
    const char *name, *summary;
    const char *options; /* accepted keys, separated by spaces; or NULL */
    cd_plugin_support support;
    bool takes_predictors;

    /* Makes an instance with valid parameters, or returns NULL and fills `message`. */
    void *(*create)(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message);
    void (*destroy)(void *self);

    /* Optional. Follows every change of the parameters, by `create`, `update`, `randomize` or the
     * host: rebuild caches here. False, with a message, rejects the parameters. */
    bool (*refresh)(void *self, char *message);

    /* Adds each record's normalised log-density under each state to
     * out[state * CD_PLUGIN_STRIDE + record]. Missing values drop out. -INFINITY is allowed. */
    void (*log_density)(const void *self, const cd_plugin_records *records, double *out);

    /* Adds sufficient statistics, weighted by weight[state * CD_PLUGIN_STRIDE + record]; a record
     * that stands for many weighs more than 1. The statistics start at zero, are aligned to 64
     * bytes, and must be plain sums: the host adds up partial ones. */
    void (*accumulate)(const void *self, const cd_plugin_records *records, const double *weight,
                       double *statistics);

    /* Optional. Like `accumulate`, with weight[record] summed over the states, for sums that no
     * parameter changes. The host makes them once for a data set and shares them between fits. */
    void (*add_totals)(const void *self, const cd_plugin_records *records, const double *weight,
                       double *totals);

    /* Sets parameters that do not lower the expected log-likelihood. A state with no weight keeps
     * its parameters. */
    cd_plugin_outcome (*update)(void *self, const double *statistics, const double *totals,
                                char *message);

    /* Draws one record's responses into the front of `values`; its predictors follow them. */
    void (*sample)(const void *self, size_t state, size_t sample, const cd_plugin_random *random,
                   double *values);

    /* A typical value of each response in a state: its mean, at average predictors and depth. It
     * orders and labels the states. */
    void (*mean)(const void *self, size_t state, double *responses);

    /* Optional. Draws parameters from a prior, for `train --init random`. */
    void (*randomize)(void *self, const cd_plugin_random *random);

    /* The descriptor of chromdom 0.1.0 ends here. */

    /* Optional. Without it, the host infers the traits from trying the family on simulated records.
     */
    void (*traits)(const void *self, cd_plugin_traits *traits);

    /* Optional, but both or neither: for counts that are modelled over a local background.
     *
     * The first follows `create` when the host has measured a stream's backgrounds and libraries.
     * The plugin copies the struct, whose arrays outlive the instance. Where it is not called,
     * every library is the model's usual one, and the background is flat.
     *
     * The second is like `update`, but changes only the libraries. It fits a stored model to new
     * samples. */
    void (*use_libraries)(void *self, const cd_plugin_libraries *libraries);
    void (*update_libraries)(void *self, const double *statistics, const double *totals);

    /* Optional. What to take off the log-likelihood when fits from different starts are compared,
     * given the statistics under the present parameters. EM itself takes no notice of it. */
    double (*penalty)(const void *self, const double *statistics);

    /* Optional. The cd_plugin_bins that the family suits; the host refuses other bins. With 0 it
     * suits all that its support allows. A family of counts that suits tracks takes them as counts
     * in unknown units: its values may be fractions, and a library's noise may be below 1. */
    uint64_t suits;

    /* Optional. The options, as in the setup, that make a richer form of this regression with what
     * it can add of the cd_plugin_richness in `wanted`; NULL when that is nothing. The host starts
     * that form from the parameters of this one that have the same names and sizes. */
    const char *const *(*richer)(const void *self, unsigned wanted);

    /* Optional. Writes what each response's linear predictor gains, in every state, at one record's
     * predictors. */
    void (*curves)(const void *self, const double *predictors, double *responses);

    /* Optional. The logarithm of a prior density of the parameters, less any constant. Updates and
     * EM then climb its sum with the log-likelihood, and EM shortens an update that overshoots. */
    double (*log_prior)(const void *self);
} cd_plugin;

/* Opens the descriptor: `CD_PLUGIN = {CD_PLUGIN_VERSION, .name = "mine", ...};` */
#define CD_PLUGIN __attribute__((visibility("default"))) const cd_plugin chromdom_plugin
#define CD_PLUGIN_VERSION .abi = CD_PLUGIN_ABI, .size = sizeof(cd_plugin)

/* The value given for an option, or `otherwise`. */
static inline const char *cd_plugin_option(const cd_plugin_setup *setup, const char *key,
                                           const char *otherwise) {
    for (const char *const *pair = setup->options; *pair; pair += 2)
        if (strcmp(pair[0], key) == 0) return pair[1];
    return otherwise;
}

#endif
