/* Counts as enrichment over a local background. In state k, a bin's count of mark m is
 *
 *     y ~ Poisson(g B c),   c = depth * (1 + efficiency * (fold[k][m] - 1)).
 *
 * B is the bin's background, and depth and efficiency are those of the mark's library in the bin's
 * sample. The factor g is gamma with mean 1 and variance 1 / r, the dispersion. All marks of a bin
 * share it, so it takes up what they have in common there, on which independent counts would spend
 * whole states. The dispersion is not fitted. In real data the shared factor drifts along the
 * chromosome, so over a run of bins it varies far more than it does from one bin to the next. The
 * likeliest dispersion sees only the latter, and leaves the drift to states of background.
 *
 * Real reads say less than Poisson reads would. So each library's likelihood is raised to the power
 * w = 1 / noise, which is a quasi-likelihood. With n the sum of w y over the marks and C that of
 * w c, g integrates out to
 *
 *     log f = sum of w (y ln(B c) - ln y!) + ln Gamma(r + n) - ln Gamma(r) + r ln r
 *             - (r + n) ln(r + B C).
 *
 * With w = 1 this is the negative multinomial. EM takes E[g] = (r + n) / (r + B C); its M step is
 * in enrichment-fit.h. */
#include "chromdom/gamma.h"
#include "enrichment-fit.h"

#ifndef OF_TRACKS
#define OF_TRACKS false /* track.c is this family for values in unknown units */
#endif

#define DISPERSION "1"
#define LEAST_DISPERSION 1e-4
#define MOST_DISPERSION 100.0

typedef struct {
    enrichment_fit fit; /* until the host gives libraries, one sample stands for all */
    size_t states, marks, stream_samples;
    bool has_libraries;
    double *background; /* [mark] */
    double *unit;       /* [mark]: of a track, the value of one read; only for drawing */
    double dispersion;
    double *ones, *zeros, *spare; /* [mark] */
    /* From the parameters: */
    double *power;        /* [sample][mark]: w, or 0 for a library that is lacking */
    double *slope, *rate; /* [sample][state][mark]: w ln c, and w c */
    double *total_rate;   /* [sample][state]: C */
    double size, constant;
    cd_factorials factorials;
} enrichment;

static void describe(enrichment *self, cd_plugin_layout *layout) {
    size_t marks = self->marks, samples = self->stream_samples;
    cd_plugin_parameter *next = layout->parameters;
    *next++ = cd_family_parameter("fold", self->fit.fold, marks, CD_DOMAIN_POSITIVE);
    *next++ = cd_family_parameter("background", self->background, marks, CD_DOMAIN_POSITIVE);
    *next++ = cd_family_parameter("dispersion", &self->dispersion, 0, CD_DOMAIN_POSITIVE);
    *next = cd_family_parameter("spike_in_scale", self->fit.spike_in_scale, marks,
                                CD_DOMAIN_NONNEGATIVE);
    next->optional = next[-1].optional = true;
    if (OF_TRACKS) *++next = cd_family_parameter("unit", self->unit, marks, CD_DOMAIN_POSITIVE);
    for (; next > layout->parameters; next--) next->shared = true;
    layout->free_parameters = (self->states + 2 * (samples - 1)) * marks;
    layout->statistics = samples * self->states * cell_size(marks);
    layout->iterative = true;
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    const char *text = cd_plugin_option(setup, "dispersion", DISPERSION);
    char *end;
    double dispersion = strtod(text, &end);
    if (*end || !(dispersion >= LEAST_DISPERSION && dispersion <= MOST_DISPERSION)) {
        cd_family_refuse(message, "dispersion must be from %g to %g, not '%s'", LEAST_DISPERSION,
                         MOST_DISPERSION, text);
        return NULL;
    }
    size_t marks = setup->responses, cells = setup->samples * setup->states;
    enrichment *self = CD_FAMILY_NEW(
        enrichment, message, CD_FAMILY_ARRAY(enrichment, fit.fold, setup->states * marks),
        CD_FAMILY_ARRAY(enrichment, fit.libraries.efficiency, marks),
        CD_FAMILY_ARRAY(enrichment, fit.spike_in_scale, marks),
        CD_FAMILY_ARRAY(enrichment, fit.expansion, cells),
        CD_FAMILY_ARRAY(enrichment, background, marks), CD_FAMILY_ARRAY(enrichment, ones, marks),
        CD_FAMILY_ARRAY(enrichment, zeros, marks), CD_FAMILY_ARRAY(enrichment, spare, marks),
        CD_FAMILY_ARRAY(enrichment, unit, marks),
        CD_FAMILY_ARRAY(enrichment, power, setup->samples * marks),
        CD_FAMILY_ARRAY(enrichment, slope, cells * marks),
        CD_FAMILY_ARRAY(enrichment, rate, cells * marks),
        CD_FAMILY_ARRAY(enrichment, total_rate, cells));
    if (!self) return NULL;
    self->fit.states = self->states = setup->states;
    self->fit.marks = self->marks = marks;
    self->fit.samples = 1;
    self->stream_samples = setup->samples;
    self->dispersion = dispersion;
    self->fit.libraries = (cd_plugin_libraries){self->background, self->fit.libraries.efficiency,
                                                self->ones, self->zeros};
    for (size_t i = 0; i < self->states * marks; i++) self->fit.fold[i] = 1;
    for (size_t m = 0; m < marks; m++) {
        self->background[m] = fmax(cd_column_centre(&setup->columns[m]), CD_FAMILY_RARE);
        self->fit.libraries.efficiency[m] = self->ones[m] = self->unit[m] = 1;
    }
    cd_factorials_fill(&self->factorials);
    describe(self, layout);
    return self;
}

static void use_libraries(void *instance, const cd_plugin_libraries *libraries) {
    enrichment *self = instance;
    self->fit.libraries = *libraries;
    self->fit.samples = self->stream_samples;
    self->has_libraries = true;
}

/* ln Gamma(x) for positive x: Stirling's series at x + GAMMA_SHIFT, less
 * the logarithm of the product p = x (x + 1) ... (x + GAMMA_SHIFT - 1). */
#define GAMMA_SHIFT 8

CD_INLINE cd_vector log_gamma(cd_vector x) {
    cd_vector p = x;
    CD_UNROLL
    for (int j = 1; j < GAMMA_SHIFT; j++) p *= x + j;
    cd_vector z = x + GAMMA_SHIFT, inverse = 1 / z, s = inverse * inverse;
    cd_vector series = 1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680 - s / 1188)));
    return (z - 0.5) * cd_vector_log(z) - z + CD_LOG_ROOT_TWO_PI + series * inverse -
           cd_vector_log(p);
}

static bool refresh(void *instance, char *message) {
    enrichment *self = instance;
    size_t marks = self->marks;
    follow_spike_ins(&self->fit);
    for (size_t row = 0; row < self->fit.samples * self->states; row++) {
        self->total_rate[row] = 0;
        for (size_t m = 0, library = row / self->states * marks; m < marks; m++, library++) {
            double depth = self->fit.libraries.depth[library];
            double power = self->power[library] =
                depth > 0 ? 1 / self->fit.libraries.noise[library] : 0;
            double rate = depth * gain(self->fit.fold[row % self->states * marks + m],
                                       self->fit.libraries.efficiency[library]);
            if (depth > 0 && !(rate > 1e-100 && rate < 1e30))
                return cd_family_refuse(message, "a \"fold\" or \"background\" is out of range");
            self->slope[row * marks + m] =
                depth > 0 ? power * log(OF_TRACKS ? power * rate : rate) : 0;
            self->total_rate[row] += self->rate[row * marks + m] = power * rate;
        }
    }
    self->fit.size = self->size =
        1 / cd_family_clamp(self->dispersion, LEAST_DISPERSION, MOST_DISPERSION);
    self->constant = self->size * log(self->size) - log_gamma(cd_vector_of(self->size))[0];
    return true;
}

/* Records go in groups of vectors, in which each lane keeps to one sample. */
#define WIDE CD_LANES
#define EACH(j) \
    CD_UNROLL   \
    for (size_t j = 0; j < wide; j++)

typedef struct {
    const enrichment *self;
    const cd_plugin_records *records;
    size_t first;
    size_t sample[CD_LANES];
    bool one_sample;
    bool ragged; /* a count that matters is missing */
    cd_mask informative[WIDE];
    cd_vector background[WIDE], reads[WIDE]; /* B, and n */
} record_group;

/* table[sample * stride] for each lane. */
CD_INLINE cd_vector by_sample(const record_group *group, const double *table, size_t stride) {
    cd_vector value = cd_vector_of(table[group->sample[0] * stride]);
    if (group->one_sample) return value;
    CD_UNROLL
    for (size_t lane = 1; lane < CD_LANES; lane++)
        value[lane] = table[group->sample[lane] * stride];
    return value;
}

CD_INLINE void add_by_sample(const record_group *group, double *table, size_t stride,
                             cd_vector value) {
    if (group->one_sample) table[group->sample[0] * stride] += cd_vector_sum(value);
    for (size_t lane = 0; !group->one_sample && lane < CD_LANES; lane++)
        table[group->sample[lane] * stride] += value[lane];
}

CD_INLINE cd_vector stated(const record_group *group, size_t m, size_t j) {
    return cd_vector_load(group->records->column[m] + group->first + j * CD_LANES);
}

CD_INLINE cd_vector count_of(const record_group *group, size_t m, size_t j) {
    return cd_vector_max(stated(group, m, j), cd_vector_of(0)); /* 0 where it is missing */
}

CD_INLINE bool starts_wide_group(const enrichment *self, const cd_plugin_records *records,
                                 size_t first) {
    return first + WIDE * CD_LANES <= records->count &&
           (self->fit.samples == 1 ||
            memcmp(records->sample + first, records->sample + first + CD_LANES,
                   sizeof(uint32_t[WIDE - 1][CD_LANES])) == 0);
}

CD_INLINE void load_group(record_group *group, size_t first, size_t wide) {
    const enrichment *self = group->self;
    const cd_plugin_records *records = group->records;
    group->first = first;
    group->one_sample = true;
    for (size_t lane = 0; lane < CD_LANES; lane++) {
        group->sample[lane] = self->fit.samples > 1 ? records->sample[first + lane] : 0;
        group->one_sample &= group->sample[lane] == group->sample[0];
    }
    EACH(j) {
        cd_vector percent = self->has_libraries
                                ? cd_vector_load(records->background + first + j * CD_LANES)
                                : cd_vector_of(100);
        group->informative[j] = percent > 0;
        group->background[j] = cd_vector_max(percent * 0.01, cd_vector_of(CD_FAMILY_RARE));
        group->reads[j] = (cd_vector){0};
    }
    cd_mask ragged = {0};
    for (size_t m = 0; m < self->marks; m++) {
        cd_vector power = by_sample(group, self->power + m, self->marks);
        EACH(j) group->reads[j] += power * count_of(group, m, j);
        if (!records->has_missing[m]) continue;
        EACH(j)
        ragged |= ~cd_vector_observed(stated(group, m, j)) & group->informative[j] & (power > 0);
    }
    group->ragged = cd_mask_any(ragged);
}

/* r + B C in a state. */
CD_INLINE void find_scales(const record_group *group, size_t state, size_t wide,
                           cd_vector *scales) {
    const enrichment *self = group->self;
    cd_vector total = by_sample(group, self->total_rate + state, self->states);
    EACH(j) scales[j] = group->ragged ? (cd_vector){0} : total;
    for (size_t m = 0; group->ragged && m < self->marks; m++) {
        cd_vector rate =
            by_sample(group, self->rate + state * self->marks + m, self->states * self->marks);
        EACH(j) scales[j] += cd_vector_keep(cd_vector_observed(stated(group, m, j)), rate);
    }
    EACH(j) scales[j] = self->size + group->background[j] * scales[j];
}

/* The part of the log-density that all states share. A track has no counts but w y, whose means are
 * w B c. */
CD_INLINE void find_shared_part(const record_group *group, size_t wide, cd_vector *shared) {
    const enrichment *self = group->self;
    EACH(j)
    shared[j] = group->reads[j] * cd_vector_log(group->background[j]) +
                log_gamma(self->size + group->reads[j]) + self->constant;
    for (size_t m = 0; m < self->marks; m++) {
        cd_vector power = by_sample(group, self->power + m, self->marks);
        if (OF_TRACKS) {
            EACH(j) {
                cd_vector reads = power * count_of(group, m, j);
                shared[j] -= cd_vector_keep(reads > 0, log_gamma(1 + reads));
            }
            continue;
        }
        double factorials[WIDE * CD_LANES] = {0};
        cd_factorials_subtract(&self->factorials, group->records->column[m] + group->first,
                               wide * CD_LANES, factorials);
        EACH(j) shared[j] += power * cd_vector_load(factorials + j * CD_LANES);
    }
}

CD_INLINE void add_densities(record_group *group, size_t first, size_t wide, double *out) {
    const enrichment *self = group->self;
    load_group(group, first, wide);
    cd_vector shared[WIDE], sum[WIDE], scales[WIDE];
    find_shared_part(group, wide, shared);
    for (size_t k = 0; k < self->states; k++) {
        find_scales(group, k, wide, scales);
        EACH(j) sum[j] = shared[j] - (self->size + group->reads[j]) * cd_vector_log(scales[j]);
        for (size_t m = 0; m < self->marks; m++) {
            cd_vector slope =
                by_sample(group, self->slope + k * self->marks + m, self->states * self->marks);
            EACH(j) sum[j] += slope * count_of(group, m, j);
        }
        EACH(j) {
            double *to = out + k * CD_PLUGIN_STRIDE + first + j * CD_LANES;
            cd_vector_store(to, cd_vector_load(to) + cd_vector_keep(group->informative[j], sum[j]));
        }
    }
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    record_group group = {.self = instance, .records = records};
    for (size_t first = 0; first < records->count;) {
        bool wide = starts_wide_group(instance, records, first);
        if (wide)
            add_densities(&group, first, WIDE, out);
        else
            add_densities(&group, first, 1, out);
        first += wide ? WIDE * CD_LANES : CD_LANES;
    }
}

CD_INLINE void add_statistics(record_group *group, size_t first, size_t wide, const double *weight,
                              double *statistics) {
    const enrichment *self = group->self;
    size_t marks = self->marks, stride = self->states * cell_size(marks);
    load_group(group, first, wide);
    for (size_t k = 0; k < self->states; k++, statistics += cell_size(marks)) {
        cd_vector weights[WIDE], exposures[WIDE], total = {0}, factors = {0}, whole = {0};
        find_scales(group, k, wide, exposures);
        EACH(j) {
            total += weights[j] =
                cd_vector_keep(group->informative[j], cd_vector_load(weight + k * CD_PLUGIN_STRIDE +
                                                                     first + j * CD_LANES));
            factors += exposures[j] = weights[j] * (self->size + group->reads[j]) / exposures[j];
            whole += exposures[j] *= group->background[j];
        }
        add_by_sample(group, statistics + WEIGHT, stride, total);
        add_by_sample(group, statistics + FACTORS, stride, factors);
        for (size_t m = 0; m < marks; m++) {
            cd_vector reads = {0}, exposure = group->ragged ? (cd_vector){0} : whole;
            EACH(j) reads += weights[j] * count_of(group, m, j);
            for (size_t j = 0; group->ragged && j < wide; j++)
                exposure += cd_vector_keep(cd_vector_observed(stated(group, m, j)), exposures[j]);
            add_by_sample(group, statistics + FIRST_MARK + READS * marks + m, stride, reads);
            add_by_sample(group, statistics + FIRST_MARK + EXPOSURE * marks + m, stride, exposure);
        }
    }
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    record_group group = {.self = instance, .records = records};
    for (size_t first = 0; first < records->count;) {
        bool wide = starts_wide_group(instance, records, first);
        if (wide)
            add_statistics(&group, first, WIDE, weight, statistics);
        else
            add_statistics(&group, first, 1, weight, statistics);
        first += wide ? WIDE * CD_LANES : CD_LANES;
    }
}

/* Effective reads in a bin of usual background, on average over the libraries of a mark. */
static double usual_reads(const enrichment *self, size_t mark) {
    double sum = 0, count = 0;
    for (size_t i = mark; i < self->fit.samples * self->marks; i += self->marks) {
        sum += self->fit.libraries.depth[i] / self->fit.libraries.noise[i];
        count += self->fit.libraries.depth[i] > 0;
    }
    return sum / count;
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, CD_UNUSED char *message) {
    enrichment *self = instance;
    fit_all(&self->fit, statistics, true);
    size_t background = background_state(&self->fit, self->fit.expansion);
    for (size_t m = 0; m < self->marks; m++) {
        double depth = rescale_mark(&self->fit, m, background);
        if (depth > 0) self->background[m] = depth;
        if (depth > 0 && OF_TRACKS) self->unit[m] = depth / usual_reads(self, m);
    }
    return CD_UPDATE_DONE;
}

/* A scale for spike-ins that the model lacks is fitted, so that they still count among the samples
 * at hand. But it is not kept. */
static void update_libraries(void *instance, const double *statistics,
                             CD_UNUSED const double *totals) {
    const enrichment *self = instance;
    enrichment_fit fit = self->fit;
    fit.spike_in_scale = memcpy(self->spare, fit.spike_in_scale, self->marks * sizeof(double));
    fit_all(&fit, statistics, false);
}

/* Sites of one kind differ in strength by a factor of two or so, and a long site repeats that
 * evidence in every bin. So the likelihood would rather split a common state into a weaker and a
 * stronger one than find a rare state. Two states are *alike* as far as no mark's excess over the
 * background differs by more than that, and most of what their split gains is taken off again. */
#define ALIKE 2.0
#define UNLIKE 3.0
#define NO_EXCESS 0.25 /* a smaller one is as good as none */
#define DISCOUNT 0.75

static double excess_of(double fold) { return fabs(log(fold)) < log(1 + NO_EXCESS) ? 0 : fold - 1; }

/* The greatest ratio of a mark's excess in `a` to that in `b`, or 1. */
static double greatest_ratio(const enrichment *self, size_t a, size_t b) {
    double greatest = 1;
    for (size_t m = 0; m < self->marks; m++) {
        double own = 1 + excess_of(self->fit.fold[a * self->marks + m]);
        double other = 1 + excess_of(self->fit.fold[b * self->marks + m]), base = fmin(other, 1);
        greatest = fmax(greatest, (own / base - 1 + NO_EXCESS) / (other / base - 1 + NO_EXCESS));
    }
    return greatest;
}

static double x_log_x(double x) { return x > 0 ? x * log(x) : 0; }

/* The log-likelihood that the marks' shares of the reads gain by differing between two states. */
static double gain_of_split(const enrichment_fit *fit, size_t a, size_t b) {
    double sum = 0;
    for (size_t s = 0; s < fit->samples; s++) {
        double all_a = 0, all_b = 0;
        for (size_t m = 0; m < fit->marks; m++) {
            double in_a = sum_of(fit, s, a, m, READS), in_b = sum_of(fit, s, b, m, READS);
            sum += x_log_x(in_a) + x_log_x(in_b) - x_log_x(in_a + in_b);
            all_a += in_a;
            all_b += in_b;
        }
        sum -= x_log_x(all_a) + x_log_x(all_b) - x_log_x(all_a + all_b);
    }
    return sum;
}

static double penalty(const void *instance, const double *statistics) {
    const enrichment *self = instance;
    enrichment_fit fit = self->fit;
    fit.cells = statistics;
    double sum = 0;
    for (size_t a = 1; a < self->states; a++) {
        size_t nearest = 0;
        double least = UNLIKE;
        for (size_t b = 0; b < a; b++) {
            double ratio = greatest_ratio(self, a, b) * greatest_ratio(self, b, a);
            if (ratio < least) nearest = b;
            least = fmin(least, ratio);
        }
        if (least < UNLIKE)
            sum += fmin((UNLIKE - least) / (UNLIKE - ALIKE), 1) * gain_of_split(&fit, a, nearest);
    }
    return DISCOUNT * sum;
}

static void sample(const void *instance, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const enrichment *self = instance;
    size_t library = self->fit.samples > 1 ? sample_index * self->marks : 0;
    double factor = random->gamma(random->source, self->size) / self->size;
    const cd_plugin_libraries *own = &self->fit.libraries;
    for (size_t m = 0; m < self->marks; m++, library++) {
        double unit = OF_TRACKS && self->has_libraries ? own->noise[library] : self->unit[m];
        double rate = factor * own->depth[library] *
                      gain(self->fit.fold[state * self->marks + m], own->efficiency[library]);
        values[m] = unit * random->poisson(random->source, rate / unit);
    }
}

static void mean(const void *instance, size_t state, double *responses) {
    const enrichment *self = instance;
    for (size_t m = 0; m < self->marks; m++)
        responses[m] = self->background[m] * self->fit.fold[state * self->marks + m];
}

static void randomize(void *instance, const cd_plugin_random *random) {
    enrichment *self = instance;
    for (size_t i = 0; i < self->states * self->marks; i++)
        self->fit.fold[i] = exp(random->normal(random->source));
}

static void declare_traits(CD_UNUSED const void *instance, cd_plugin_traits *traits) {
    traits->depth = CD_DEPTH_FITTED;
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = OF_TRACKS ? "track" : "enrichment",
    .summary =
        OF_TRACKS
            ? "fold changes, p-values and coverage, as counts in unknown units"
            : "counts as folds over a local background, with each library's depth and efficiency",
    .options = "dispersion",
    .support = CD_SUPPORT_COUNT,
    .create = create,
    .destroy = free,
    .refresh = refresh,
    .log_density = log_density,
    .accumulate = accumulate,
    .update = update,
    .sample = sample,
    .mean = mean,
    .randomize = randomize,
    .traits = declare_traits,
    .use_libraries = use_libraries,
    .update_libraries = update_libraries,
    .penalty = penalty,
    .suits = OF_TRACKS ? CD_BINS_TRACKS : CD_BINS_COUNTS,
};
