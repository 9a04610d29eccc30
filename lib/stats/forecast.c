#include "stats/forecast.h"

#include "chromdom/normal.h"
#include "stats/quads.h"

/* Each scale of evidence gives two features: its logarithm above a high and above a low floor. */
#define FLOORS 2
#define FEATURES ((size_t)CD_EVIDENCE_SCALES * FLOORS)

/* The parameters of one state. Its own offset comes first among the offsets, then those of the
 * states that answer it most often; all other states share the last. */
#define OFFSETS 16
#define OWN_SLOPES FEATURES
#define FIRST_OFFSET (2 * FEATURES)
#define PARAMETERS (FIRST_OFFSET + OFFSETS)
#define BORROWED (FIRST_OFFSET + 1) /* the parameters that mean the same in every state */

#define RIDGE 1.0 /* the precision of each parameter's prior, in calls */
#define MOST_STEPS 30
#define LEAST_GAIN 0.05  /* of log-likelihood, for another step */
#define NEGLIGIBLE 1e-5F /* a chance that adds nothing to the curvature */

void cd_evidence_start(float *evidence, size_t states, size_t count, const float *probabilities,
                       size_t pitch) {
    size_t quads = cd_forecast_stride(states) / 4;
    for (size_t i = 0; i < count; i++)
        for (size_t q = 0; q < quads; q++) {
            const float *from = probabilities + 4 * q * pitch + i;
            ((cd_quad *)evidence)[i * CD_EVIDENCE_SCALES * quads + q] =
                (cd_quad){from[0], from[pitch], from[2 * pitch], from[3 * pitch]};
        }
}

/* Gives a record what its neighbours on one side have `carried` to it, and carries its own on. */
CD_INLINE void pass_record(cd_quad *record, cd_quad *carried, size_t quads, bool add) {
    /* Neighbours fade by a factor e in 1, 4 and 32 records. The trace keeps sums from underflow. */
    static const float kept[CD_EVIDENCE_SCALES] = {0, 0.368F, 0.779F, 0.969F}, trace = 1e-12F;
    for (size_t q = 0; q < quads; q++) {
        cd_quad own = record[q] + trace;
        CD_UNROLL
        for (size_t scale = 1; scale < CD_EVIDENCE_SCALES; scale++) {
            size_t at = scale * quads + q;
            cd_quad sum = carried[at];
            if (add)
                record[at] += sum;
            else
                record[at] = sum;
            carried[at] = sum * kept[scale] + own * ((1 - kept[scale]) / 2);
        }
    }
}

void cd_evidence_spread(float *evidence, size_t states, size_t count) {
    size_t quads = cd_forecast_stride(states) / 4, size = CD_EVIDENCE_SCALES * quads;
    cd_quad *records = (cd_quad *)evidence, carried[size];
    memset(carried, 0, sizeof carried);
    for (size_t i = 0; i < count; i++) pass_record(records + i * size, carried, quads, false);
    memset(carried, 0, sizeof carried);
    for (size_t i = count; i-- > 0;) pass_record(records + i * size, carried, quads, true);
}

/* A feature of four states. It runs from 0 for no evidence to about 1. */
static inline cd_quad feature_of(const float *evidence, size_t quads, size_t feature, size_t q) {
    static const float octaves[FLOORS] = {3, 8}, folds[FLOORS] = {8, 256};
    cd_quad value = ((const cd_quad *)evidence)[feature / FLOORS * quads + q];
    return cd_quad_octaves(1 + value * folds[feature % FLOORS]) * (1 / octaves[feature % FLOORS]);
}

cd_trials *cd_trials_new(size_t states) {
    cd_trials *trials = g_new(cd_trials, 1);
    *trials =
        (cd_trials){states, g_array_new(false, false, sizeof(cd_trial)),
                    g_array_new(false, false, sizeof(cd_shown)),
                    g_array_new(false, false, (guint)(cd_evidence_size(states) * sizeof(float)))};
    return trials;
}

size_t cd_trials_add(cd_trials *trials, size_t calls, double weight) {
    cd_trial trial = {trials->shown->len, calls, weight};
    g_array_append_val(trials->trials, trial);
    g_array_set_size(trials->shown, (guint)(trial.first + calls));
    g_array_set_size(trials->evidence, (guint)(trial.first + calls));
    return trial.first;
}

void cd_trials_set_call(cd_trials *trials, size_t call, cd_shown shown, const float *evidence) {
    size_t size = cd_evidence_size(trials->states);
    g_array_index(trials->shown, cd_shown, call) = shown;
    memcpy((float *)trials->evidence->data + call * size, evidence, size * sizeof *evidence);
}

void cd_trials_append(cd_trials *trials, const cd_trials *more) {
    for (guint i = 0; i < more->trials->len; i++) {
        cd_trial trial = g_array_index(more->trials, cd_trial, i);
        trial.first += trials->shown->len;
        g_array_append_val(trials->trials, trial);
    }
    g_array_append_vals(trials->shown, more->shown->data, more->shown->len);
    g_array_append_vals(trials->evidence, more->evidence->data, more->evidence->len);
}

void cd_trials_free(cd_trials *trials) {
    if (!trials) return;
    g_array_unref(trials->trials);
    g_array_unref(trials->shown);
    g_array_unref(trials->evidence);
    g_free(trials);
}

/* The logit of one shown state, ready to apply. */
typedef struct {
    float slopes[2 * FEATURES];
    float *offsets; /* for each state, with ln c */
} state_logit;

struct cd_forecast {
    size_t states;
    state_logit logits[];
};

static void clear_forecast(void *self) {
    cd_forecast *forecast = self;
    for (size_t s = 0; s < forecast->states; s++) g_free(forecast->logits[s].offsets);
}

cd_forecast *cd_forecast_ref(cd_forecast *forecast) { return g_rc_box_acquire(forecast); }

void cd_forecast_unref(cd_forecast *forecast) {
    if (forecast) g_rc_box_release_full(forecast, clear_forecast);
}

void cd_forecast_apply(const cd_forecast *forecast, size_t state, const float *evidence,
                       float *chances) {
    const state_logit *logit = &forecast->logits[state];
    size_t quads = cd_forecast_stride(forecast->states) / 4;
    cd_quad *scores = (cd_quad *)chances, own = {0};
    for (size_t q = 0; q < quads; q++) {
        cd_quad score = ((const cd_quad *)logit->offsets)[q];
        CD_UNROLL
        for (size_t f = 0; f < FEATURES; f++)
            score += feature_of(evidence, quads, f, q) * logit->slopes[f];
        scores[q] = score;
    }
    CD_UNROLL
    for (size_t f = 0; f < FEATURES; f++)
        own += feature_of(evidence, quads, f, state / 4) * logit->slopes[OWN_SLOPES + f];
    chances[state] += own[state % 4];
    cd_quad_softmax(scores, quads);
}

/* Fitting. */

typedef struct {
    const cd_trial *trial;
    size_t call;
} trial_call;

typedef struct {
    const cd_trials *trials;
    cd_forecast *forecast;
    size_t state;
    GArray *calls;   /* trial_call: those that show the state */
    double weight;   /* of them all */
    double *answers; /* the weight with which each state answers them; later its share, c */
    uint8_t *offset; /* which of the offsets each state has */
    double parameters[PARAMETERS];
} state_fit;

/* Adds `weight` to `answers`, shared out among the states of the trial's other typical calls.
 * False if there are none. */
static bool add_answers(const cd_trials *trials, trial_call own, double weight, double *answers) {
    const cd_shown *shown = (const cd_shown *)trials->shown->data;
    size_t first = own.trial->first, end = first + own.trial->count, count = 0;
    for (size_t call = first; call < end; call++) count += call != own.call && shown[call].typical;
    for (size_t call = first; call < end; call++)
        if (call != own.call && shown[call].typical)
            answers[shown[call].state] += weight / (double)count;
    return count > 0;
}

/* Makes shares of the answers, with one more call that is answered as the average call is. */
static void smooth_answers(state_fit *fits, size_t states) {
    double total = 1, same = 0.5;
    for (size_t s = 0; s < states; s++) total += fits[s].weight, same += fits[s].answers[s];
    for (state_fit *fit = fits; fit < fits + states; fit++) {
        double calls = fit->calls->len, scale = calls > 0 ? calls / fit->weight : 0;
        for (size_t k = 0; k < states; k++) {
            double share = (fits[k].weight + 1 / (double)states) / total;
            double usual = k == fit->state ? same / total : (1 - same / total) * share;
            fit->answers[k] = (fit->answers[k] * scale + usual) / (calls + 1);
        }
    }
}

static void assign_offsets(state_fit *fit, size_t states) {
    memset(fit->offset, OFFSETS - 1, states);
    fit->offset[fit->state] = 0;
    for (size_t offset = 1; offset < MIN(OFFSETS - 1, states); offset++) {
        size_t best = states;
        for (size_t k = 0; k < states; k++)
            if (fit->offset[k] == OFFSETS - 1 &&
                (best == states || fit->answers[k] > fit->answers[best]))
                best = k;
        fit->offset[best] = (uint8_t)offset;
    }
}

static void load_parameters(const state_fit *fit) {
    state_logit *logit = &fit->forecast->logits[fit->state];
    size_t states = fit->trials->states;
    for (size_t f = 0; f < FIRST_OFFSET; f++) logit->slopes[f] = (float)fit->parameters[f];
    for (size_t k = 0; k < cd_forecast_stride(states); k++)
        logit->offsets[k] =
            k < states
                ? (float)(log(fit->answers[k]) + fit->parameters[FIRST_OFFSET + fit->offset[k]])
                : CD_QUAD_NEVER;
}

/* The log-posterior at some parameters, with its gradient and the lower triangle of its curvature.
 */
typedef struct {
    double value, gradient[PARAMETERS], curvature[PARAMETERS][PARAMETERS];
} expansion;

/* `answers` holds the share of the other calls that show each state. */
static void expand_call(const state_fit *fit, const float *evidence, const double *answers,
                        double weight, expansion *sum) {
    size_t states = fit->trials->states, stride = cd_forecast_stride(states);
    float chances[stride];
    cd_forecast_apply(fit->forecast, fit->state, evidence, chances);
    double mean[PARAMETERS] = {0};
    for (size_t k = 0; k < states; k++) {
        if (chances[k] < NEGLIGIBLE && answers[k] == 0) continue;
        double chance = chances[k], x[2 * FEATURES], miss = weight * (answers[k] - chance);
        for (size_t f = 0; f < FEATURES; f++)
            x[f] = x[OWN_SLOPES + f] = feature_of(evidence, stride / 4, f, k / 4)[k % 4];
        size_t slopes = k == fit->state ? 2 * FEATURES : FEATURES;
        size_t offset = FIRST_OFFSET + fit->offset[k];
        if (answers[k] > 0) sum->value += weight * answers[k] * log(chance);
        sum->gradient[offset] += miss;
        sum->curvature[offset][offset] += weight * chance;
        mean[offset] += chance;
        for (size_t i = 0; i < slopes; i++) {
            double part = weight * chance * x[i];
            sum->gradient[i] += miss * x[i];
            mean[i] += chance * x[i];
            sum->curvature[offset][i] += part;
#pragma omp simd
            for (size_t j = 0; j <= i; j++) sum->curvature[i][j] += part * x[j];
        }
    }
    for (size_t i = 0; i < PARAMETERS; i++) {
        if (mean[i] == 0) continue;
#pragma omp simd
        for (size_t j = 0; j <= i; j++) sum->curvature[i][j] -= weight * mean[i] * mean[j];
    }
}

static void expand(const state_fit *fit, const double *prior, expansion *sum) {
    *sum = (expansion){0};
    load_parameters(fit);
    double answers[fit->trials->states];
    for (guint i = 0; i < fit->calls->len; i++) {
        trial_call own = g_array_index(fit->calls, trial_call, i);
        memset(answers, 0, sizeof answers);
        add_answers(fit->trials, own, 1, answers);
        expand_call(fit, cd_trials_evidence(fit->trials, own.call), answers,
                    own.trial->weight * fit->calls->len / fit->weight, sum);
    }
    for (size_t i = 0; i < PARAMETERS; i++) {
        double distance = fit->parameters[i] - prior[i];
        sum->value -= RIDGE * distance * distance / 2;
        sum->gradient[i] -= RIDGE * distance;
        sum->curvature[i][i] += RIDGE;
    }
}

/* Newton's method. A step that loses is halved. */
static void climb(state_fit *fit, const double *prior) {
    double best = -INFINITY, step[PARAMETERS] = {0};
    for (int i = 0; i < MOST_STEPS; i++) {
        expansion at;
        expand(fit, prior, &at);
        if (at.value < best) {
            for (size_t j = 0; j < PARAMETERS; j++) fit->parameters[j] -= step[j] /= 2;
            continue;
        }
        best = at.value;
        cd_normal_step(*at.curvature, at.gradient, PARAMETERS, 0, *at.curvature, step);
        double gain = 0;
        for (size_t j = 0; j < PARAMETERS; j++) {
            gain += step[j] * at.gradient[j] / 2;
            fit->parameters[j] += step[j];
        }
        if (gain < LEAST_GAIN) break;
    }
    load_parameters(fit);
}

static void climb_all(state_fit *fits, size_t states, const double *prior) {
#pragma omp parallel for schedule(dynamic)
    for (size_t s = 0; s < states; s++) climb(&fits[s], prior);
}

/* The states' average parameters, in which a state with few calls has little say. */
static void average_parameters(const state_fit *fits, size_t states, double *average) {
    double total = 0;
    for (const state_fit *fit = fits; fit < fits + states; fit++) {
        double say = fit->calls->len / (fit->calls->len + 1000.0);
        total += say;
        for (size_t i = 0; i < BORROWED; i++) average[i] += say * fit->parameters[i];
    }
    for (size_t i = 0; i < BORROWED; i++) average[i] /= total;
}

cd_forecast *cd_forecast_fit(const cd_trials *trials) {
    size_t states = trials->states;
    cd_forecast *forecast = g_rc_box_alloc(sizeof *forecast + states * sizeof(state_logit));
    forecast->states = states;
    g_autofree state_fit *fits = g_new(state_fit, states);
    g_autofree double *answers = g_new0(double, (states * states));
    g_autofree uint8_t *offsets = g_new(uint8_t, (states * states));
    for (size_t s = 0; s < states; s++) {
        forecast->logits[s].offsets = g_new(float, cd_forecast_stride(states));
        fits[s] = (state_fit){trials,
                              forecast,
                              s,
                              g_array_new(false, false, sizeof(trial_call)),
                              .answers = answers + s * states,
                              .offset = offsets + s * states};
    }
    for (guint i = 0; i < trials->trials->len; i++) {
        const cd_trial *trial = &g_array_index(trials->trials, cd_trial, i);
        for (trial_call own = {trial, trial->first}; own.call < trial->first + trial->count;
             own.call++) {
            state_fit *fit = &fits[g_array_index(trials->shown, cd_shown, own.call).state];
            if (!add_answers(trials, own, trial->weight, fit->answers)) continue;
            g_array_append_val(fit->calls, own);
            fit->weight += trial->weight;
        }
    }
    smooth_answers(fits, states);
    for (size_t s = 0; s < states; s++) assign_offsets(&fits[s], states);

    double prior[PARAMETERS] = {0};
    climb_all(fits, states, prior);
    average_parameters(fits, states, prior);
    climb_all(fits, states, prior);
    for (size_t s = 0; s < states; s++) g_array_unref(fits[s].calls);
    return forecast;
}
