/* The M step: the states' folds, and the libraries' depths and efficiencies.
 *
 * Given the shared factor g of enrichment.c the counts are Poisson. So take a cell, which is one
 * sample in one state. With Y a library's reads there, X its exposure (the sum of E[g] B), both
 * over its noise, and c = depth * gain(fold, efficiency), the expected log-likelihood is
 *
 *     sum over marks of (Y ln(t c) - X t c) + r W ln t - r t G,
 *
 * where W is the cell's weight and G its sum of E[g]. Plain EM has t = 1, and crawls, since g has
 * already taken up most of any error in the overall level. But any t gives a bound that EM may
 * climb (parameter-expanded EM). So each round moves every state's level and
 * every sample's with t at its best, and then each single parameter with t fixed.
 *
 * Many sets of parameters give the same c. We take the one in which the background state has folds
 * of 1, and each mark's libraries have a mean efficiency of 1. */
#ifndef PLUGINS_ENRICHMENT_FIT_H
#define PLUGINS_ENRICHMENT_FIT_H

#include "chromdom/climb.h"

#define LEAST_FOLD 1e-3
#define MOST_FOLD 1e9
#define LEAST_EFFICIENCY 0.01
#define MOST_EFFICIENCY 100.0
#define FIT_ROUNDS 2

/* A cell's statistics: W and G, then Y for each mark, then X. The last two are not yet over the
 * noise. */
enum { WEIGHT, FACTORS, FIRST_MARK };
enum { READS, EXPOSURE, MARK_SUMS };

static inline size_t cell_size(size_t marks) { return FIRST_MARK + MARK_SUMS * marks; }

typedef struct {
    size_t states, samples, marks;
    double size;                   /* r */
    double *fold;                  /* [state][mark] */
    cd_plugin_libraries libraries; /* [sample][mark] */
    double *spike_in_scale;        /* [mark]: depth * efficiency / spike-in; 0 while unknown */
    /* During an update: */
    const double *cells;        /* [sample][state] */
    double *expansion;          /* [sample][state]: t */
    size_t state, sample, mark; /* whose parameter is being fitted */
    double unit;                /* makes the log-likelihood one for each read */
} enrichment_fit;

/* A library's reads in a state, over those in the background state. A library that is stronger than
 * the model's would take a depleted state below 0, were it not for the bound. */
static inline double gain(double fold, double efficiency) {
    double linear = 1 + efficiency * (fold - 1), least = (fold < 1 ? fold : 1) / 4;
    return linear > least ? linear : least;
}

static inline const double *cell_of(const enrichment_fit *fit, size_t sample, size_t state) {
    return fit->cells + (sample * fit->states + state) * cell_size(fit->marks);
}

/* Y or X; 0 for a library that is lacking. */
static inline double sum_of(const enrichment_fit *fit, size_t sample, size_t state, size_t mark,
                            size_t which) {
    size_t library = sample * fit->marks + mark;
    if (!(fit->libraries.depth[library] > 0)) return 0;
    return cell_of(fit, sample, state)[FIRST_MARK + which * fit->marks + mark] /
           fit->libraries.noise[library];
}

/* Y and X t, of the mark that is being fitted. */
static inline double reads_in(const enrichment_fit *fit, size_t sample, size_t state) {
    return sum_of(fit, sample, state, fit->mark, READS);
}

static inline double exposure_in(const enrichment_fit *fit, size_t sample, size_t state) {
    return sum_of(fit, sample, state, fit->mark, EXPOSURE) *
           fit->expansion[sample * fit->states + state];
}

static double state_weight(const enrichment_fit *fit, size_t state) {
    double weight = 0;
    for (size_t s = 0; s < fit->samples; s++) weight += cell_of(fit, s, state)[WEIGHT];
    return weight;
}

static bool has_spike_in(const enrichment_fit *fit, size_t library) {
    return fit->libraries.spike_in[library] > 0 && fit->libraries.depth[library] > 0;
}

/* A spike-in fixes the reads that one fold adds, which are depth times efficiency. */
static double efficiency_at(const enrichment_fit *fit, size_t library, double depth) {
    double scale = has_spike_in(fit, library) ? fit->spike_in_scale[library % fit->marks] : 0;
    return scale > 0 ? scale * fit->libraries.spike_in[library] / depth
                     : fit->libraries.efficiency[library];
}

static void follow_spike_ins(const enrichment_fit *fit) {
    for (size_t i = 0; i < fit->samples * fit->marks; i++)
        fit->libraries.efficiency[i] = efficiency_at(fit, i, fit->libraries.depth[i]);
}

/* One step in the logarithm of a parameter, from its value or from a guess if that is better. */
static double improve(enrichment_fit *fit, double (*likelihood)(void *, const double *),
                      double value, double guess, double least, double most) {
    cd_climb climb = {likelihood, fit, 1, .low = {log(fmin(least, value))},
                      .high = {log(fmax(most, value))}};
    cd_climb_start(&climb, &(double){log(value)});
    if (guess != value) cd_climb_try(&climb, &(double){log(fmax(guess, least))});
    cd_climb_along(&climb, &(double){1});
    return isfinite(climb.height) ? exp(climb.point[0]) : value;
}

static double scaled_fold(double fold, double factor) {
    return cd_family_clamp(fold * factor, fmin(fold, LEAST_FOLD), fmax(fold, MOST_FOLD));
}

/* A cell's log-likelihood at its best t, which is noted, with all folds and all depths scaled. */
static double expand_cell(const enrichment_fit *fit, size_t sample, size_t state, double folds,
                          double depths) {
    const double *cell = cell_of(fit, sample, state);
    double *expansion = &fit->expansion[sample * fit->states + state];
    *expansion = 1;
    if (cell[WEIGHT] < CD_FAMILY_EMPTY) return 0;
    double shape = fit->size * cell[WEIGHT], rate = fit->size * cell[FACTORS], sum = 0;
    for (size_t m = 0, library = sample * fit->marks; m < fit->marks; m++, library++) {
        double depth = fit->libraries.depth[library] * depths;
        if (!(depth > 0)) continue;
        double mean = depth * gain(scaled_fold(fit->fold[state * fit->marks + m], folds),
                                   efficiency_at(fit, library, depth));
        double reads = sum_of(fit, sample, state, m, READS);
        sum += reads * log(mean);
        shape += reads;
        rate += sum_of(fit, sample, state, m, EXPOSURE) * mean;
    }
    *expansion = shape / rate;
    return (sum + shape * log(*expansion)) * fit->unit;
}

static double likelihood_of_state_level(void *context, const double *point) {
    const enrichment_fit *fit = context;
    double factor = exp(*point), sum = 0;
    for (size_t s = 0; s < fit->samples; s++) sum += expand_cell(fit, s, fit->state, factor, 1);
    return sum;
}

static double likelihood_of_sample_level(void *context, const double *point) {
    const enrichment_fit *fit = context;
    double factor = exp(*point), sum = 0;
    for (size_t k = 0; k < fit->states; k++) sum += expand_cell(fit, fit->sample, k, 1, factor);
    return sum;
}

static void fit_levels(enrichment_fit *fit, bool with_folds) {
    for (fit->state = 0; with_folds && fit->state < fit->states; fit->state++) {
        if (state_weight(fit, fit->state) < CD_FAMILY_EMPTY) continue;
        double factor = improve(fit, likelihood_of_state_level, 1, 1, 1e-3, 1e3);
        double *folds = fit->fold + fit->state * fit->marks;
        for (size_t m = 0; m < fit->marks; m++) folds[m] = scaled_fold(folds[m], factor);
    }
    for (fit->sample = 0; fit->sample < fit->samples; fit->sample++) {
        double factor = improve(fit, likelihood_of_sample_level, 1, 1, 1e-3, 1e3);
        for (size_t m = 0; m < fit->marks; m++)
            fit->libraries.depth[fit->sample * fit->marks + m] *= factor;
        likelihood_of_sample_level(fit, &(double){0}); /* sets t */
    }
    follow_spike_ins(fit);
}

static double poisson_part(const enrichment_fit *fit, size_t sample, size_t state, double mean) {
    double exposure = exposure_in(fit, sample, state);
    return exposure > 0 ? (reads_in(fit, sample, state) * log(mean) - exposure * mean) * fit->unit
                        : 0;
}

static double likelihood_of_fold(void *context, const double *point) {
    const enrichment_fit *fit = context;
    double fold = exp(*point), sum = 0;
    for (size_t s = 0, i = fit->mark; s < fit->samples; s++, i += fit->marks)
        sum += poisson_part(fit, s, fit->state,
                            fit->libraries.depth[i] * gain(fold, fit->libraries.efficiency[i]));
    return sum;
}

static void fit_fold(enrichment_fit *fit) {
    double excess = 0, slope = 0, *fold = &fit->fold[fit->state * fit->marks + fit->mark];
    for (size_t s = 0, i = fit->mark; s < fit->samples; s++, i += fit->marks) {
        double expected = exposure_in(fit, s, fit->state) * fit->libraries.depth[i];
        excess += reads_in(fit, s, fit->state) - expected;
        slope += expected * fit->libraries.efficiency[i];
    }
    if (slope < CD_FAMILY_EMPTY) return;
    *fold = improve(fit, likelihood_of_fold, *fold, 1 + excess / slope, LEAST_FOLD, MOST_FOLD);
}

static double library_likelihood(const enrichment_fit *fit, size_t sample, double depth,
                                 double efficiency) {
    double sum = 0;
    for (size_t k = 0; k < fit->states; k++)
        sum += poisson_part(fit, sample, k,
                            depth * gain(fit->fold[k * fit->marks + fit->mark], efficiency));
    return sum;
}

/* 0 for a library that has no records. */
static double best_depth(const enrichment_fit *fit, double efficiency) {
    double reads = 0, exposure = 0;
    for (size_t k = 0; k < fit->states; k++) {
        reads += reads_in(fit, fit->sample, k);
        exposure += exposure_in(fit, fit->sample, k) *
                    gain(fit->fold[k * fit->marks + fit->mark], efficiency);
    }
    return exposure > CD_FAMILY_EMPTY ? fmax(reads / exposure, CD_FAMILY_RARE) : 0;
}

static double likelihood_of_efficiency(void *context, const double *point) {
    const enrichment_fit *fit = context;
    double efficiency = exp(*point);
    return library_likelihood(fit, fit->sample, best_depth(fit, efficiency), efficiency);
}

static double likelihood_of_depth(void *context, const double *point) {
    const enrichment_fit *fit = context;
    double depth = exp(*point);
    return library_likelihood(fit, fit->sample, depth,
                              efficiency_at(fit, fit->sample * fit->marks + fit->mark, depth));
}

static void fit_library(enrichment_fit *fit) {
    size_t library = fit->sample * fit->marks + fit->mark;
    double *depth = &fit->libraries.depth[library];
    double *efficiency = &fit->libraries.efficiency[library];
    if (best_depth(fit, *efficiency) == 0) return;
    if (has_spike_in(fit, library)) {
        *depth = improve(fit, likelihood_of_depth, *depth, *depth, CD_FAMILY_RARE, 1e18);
        *efficiency = efficiency_at(fit, library, *depth);
    } else {
        *efficiency = improve(fit, likelihood_of_efficiency, *efficiency, *efficiency,
                              LEAST_EFFICIENCY, MOST_EFFICIENCY);
        *depth = best_depth(fit, *efficiency);
    }
}

static double likelihood_of_scale(void *context, const double *point) {
    const enrichment_fit *fit = context;
    double scale = exp(*point), sum = 0;
    for (size_t s = 0, i = fit->mark; s < fit->samples; s++, i += fit->marks) {
        double depth = fit->libraries.depth[i];
        if (has_spike_in(fit, i))
            sum += library_likelihood(fit, s, depth, scale * fit->libraries.spike_in[i] / depth);
    }
    return sum;
}

/* Fits a scale where the model knows none, from the one that suits the libraries as they are. */
static void fit_spike_in_scale(enrichment_fit *fit) {
    double signal = 0, spike_ins = 0;
    for (size_t i = fit->mark; i < fit->samples * fit->marks; i += fit->marks) {
        if (!has_spike_in(fit, i)) continue;
        signal += fit->libraries.depth[i] * fit->libraries.efficiency[i];
        spike_ins += fit->libraries.spike_in[i];
    }
    if (spike_ins == 0) return;
    double scale = signal / spike_ins;
    fit->spike_in_scale[fit->mark] = improve(fit, likelihood_of_scale, scale, scale, 1e-99, 1e99);
    follow_spike_ins(fit);
}

/* Fits the libraries, and the folds too if asked. */
static void fit_all(enrichment_fit *fit, const double *statistics, bool with_folds) {
    fit->cells = statistics;
    double reads = 1;
    for (size_t cell = 0; cell < fit->samples * fit->states; cell++) {
        fit->expansion[cell] = 1;
        for (size_t m = 0; m < fit->marks; m++)
            reads += sum_of(fit, cell / fit->states, cell % fit->states, m, READS);
    }
    fit->unit = 1 / reads;
    for (fit->mark = 0; fit->mark < fit->marks; fit->mark++)
        if (fit->spike_in_scale[fit->mark] == 0) fit_spike_in_scale(fit);
    for (int round = 0; round < FIT_ROUNDS; round++) {
        fit_levels(fit, with_folds);
        for (fit->mark = 0; fit->mark < fit->marks; fit->mark++) {
            for (fit->state = 0; with_folds && fit->state < fit->states; fit->state++)
                fit_fold(fit);
            for (fit->sample = 0; fit->sample < fit->samples; fit->sample++) fit_library(fit);
        }
    }
}

/* The state in which no mark stands far above its own geometric mean over the records, among those
 * with at least half of an even share. `highest` is working space for each state. */
static size_t background_state(const enrichment_fit *fit, double *highest) {
    double total = 0;
    for (size_t k = 0; k < fit->states; k++) {
        total += state_weight(fit, k);
        highest[k] = -INFINITY;
    }
    for (size_t m = 0; m < fit->marks; m++) {
        double mean = 0;
        for (size_t k = 0; k < fit->states; k++)
            mean += state_weight(fit, k) / total * log(fit->fold[k * fit->marks + m]);
        for (size_t k = 0; k < fit->states; k++)
            highest[k] = fmax(highest[k], log(fit->fold[k * fit->marks + m]) - mean);
    }
    size_t lowest = 0;
    for (size_t k = 0; k < fit->states; k++) {
        if (2 * (double)fit->states * state_weight(fit, k) < total) highest[k] = INFINITY;
        if (highest[k] < highest[lowest]) lowest = k;
    }
    return lowest;
}

/* Returns the mean depth of the mark's libraries, or 0 when it has none. */
static double rescale_mark(const enrichment_fit *fit, size_t mark, size_t background) {
    double base = fit->fold[background * fit->marks + mark], depths = 0, mean = 0, count = 0;
    double *depth = fit->libraries.depth, *efficiency = fit->libraries.efficiency;
    for (size_t i = mark; i < fit->samples * fit->marks; i += fit->marks) {
        if (!(depth[i] > 0)) continue;
        double raised = gain(base, efficiency[i]);
        depths += depth[i] *= raised;
        mean += efficiency[i] *= base / raised;
        count++;
    }
    if (count == 0) return 0;
    mean /= count;
    for (size_t i = mark; i < fit->samples * fit->marks; i += fit->marks)
        if (depth[i] > 0) efficiency[i] /= mean;
    for (size_t k = 0, i = mark; k < fit->states; k++, i += fit->marks)
        if (state_weight(fit, k) >= CD_FAMILY_EMPTY) fit->fold[i] = gain(fit->fold[i] / base, mean);
    fit->spike_in_scale[mark] *= base / mean;
    return depths / count;
}

#endif
