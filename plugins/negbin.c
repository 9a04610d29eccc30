/* Independent negative binomial counts with mean m and variance m + dispersion * m^2. Here m is the
 * state's mean times the record's exposure (negbin-exposure.h). With r = 1 / dispersion and R from
 * chromdom/gamma.h,
 *
 *     log f(x) = [R(x; r) - ln x!] + x [ln m - ln(1 + m / r)] - r ln(1 + m / r).
 *
 * The first part is looked up by count. The rest is a line in x, which is looked up by the class
 * of the exposure, or worked out for a record that has none. With zero inflation z, a count is 0
 * with probability z and otherwise as above. The statistics are histograms (negbin-fit.h). */
#include "chromdom/lookup.h"
#include "negbin-exposure.h"
#include "negbin-fit.h"

/* Rows by state. A zero has a line of its own, for its inflation and because 0 ln 0 is 0. */
enum { SLOPE, INTERCEPT, LINE_ROWS };
enum { LOG_MEAN, MEAN_OVER_SIZE, INFLATION, LOG_KEPT, SHAPE_ROWS };

typedef struct {
    double *rising; /* a table of chromdom/lookup.h */
    double *shape;  /* [SHAPE_ROWS][state] */
    double *lines;  /* [class][x > 0][LINE_ROWS][state] */
    cd_histogram counts, levels;
    size_t counts_at;             /* in the statistics: [slot][state] */
    size_t classes_at, levels_at; /* [class or slot][EXPOSURE_SUMS][state] */
} negbin_mark;

typedef struct {
    size_t states, width, mark_count;
    bool inflated;
    bool by_record; /* a record's class depends on more than its sample, or it may have none */
    double *mean, *dispersion, *inflation; /* [state][mark] */
    exposures exposures;
    negbin_mark *marks;
    double *tables;
} negbin;

static bool has_one_exposure(const negbin *self) {
    return !self->by_record && self->exposures.depths == 1;
}

static size_t table_rows(size_t classes) {
    return CD_RISING_ROWS + SHAPE_ROWS + classes * 2 * LINE_ROWS;
}

static size_t plan_marks(negbin *self) {
    size_t statistics = 0, classes = count_classes(&self->exposures), rows = table_rows(classes);
    for (size_t m = 0; m < self->mark_count; m++) {
        negbin_mark *mark = &self->marks[m];
        mark->rising = self->tables + m * rows * self->width;
        mark->shape = mark->rising + CD_RISING_ROWS * self->width;
        mark->lines = mark->shape + SHAPE_ROWS * self->width;
        mark->counts = cd_histogram_plan(self->exposures.setup->columns[m].maximum, true);
        if (self->by_record)
            mark->levels = cd_histogram_plan(highest_level(&self->exposures, m), false);
        mark->counts_at = statistics;
        mark->classes_at = statistics + mark->counts.slots * self->width;
        mark->levels_at = mark->classes_at + classes * EXPOSURE_SUMS * self->width;
        statistics = mark->levels_at + mark->levels.slots * EXPOSURE_SUMS * self->width;
    }
    return statistics;
}

static void describe(negbin *self, cd_plugin_layout *layout) {
    const cd_plugin_setup *setup = self->exposures.setup;
    size_t marks = self->mark_count;
    cd_plugin_parameter *next = layout->parameters;
    *next++ = cd_family_parameter("mean", self->mean, marks, CD_DOMAIN_NONNEGATIVE);
    *next++ = cd_family_parameter("dispersion", self->dispersion, marks, CD_DOMAIN_NONNEGATIVE);
    if (self->inflated)
        *next++ =
            cd_family_parameter("zero_inflation", self->inflation, marks, CD_DOMAIN_PROBABILITY);
    layout->free_parameters = (size_t)(next - layout->parameters) * self->states * marks;

    cd_plugin_parameter *fixed = next;
    if (self->exposures.by_depth)
        *next++ = cd_family_parameter("library_size", self->exposures.reference,
                                      marks + setup->predictors, CD_DOMAIN_NONNEGATIVE);
    if (setup->predictors)
        *next++ = cd_family_parameter("control_mean", self->exposures.control_mean,
                                      setup->predictors, CD_DOMAIN_NONNEGATIVE);
    for (; fixed < next; fixed++) fixed->shared = fixed->optional = true;
    layout->statistics = plan_marks(self);
    layout->iterative = self->inflated;
}

static negbin *allocate(const cd_plugin_setup *setup, bool by_depth, char *message) {
    size_t marks = setup->responses, cells = setup->states * marks;
    size_t width = cd_lookup_width(setup->states), depths = count_depths(setup, by_depth);
    size_t controls = count_controls(setup, depths);
    negbin *self = CD_FAMILY_NEW(
        negbin, message, CD_FAMILY_ARRAY(negbin, mean, cells),
        CD_FAMILY_ARRAY(negbin, dispersion, cells), CD_FAMILY_ARRAY(negbin, inflation, cells),
        CD_FAMILY_ARRAY(negbin, exposures.reference, marks + setup->predictors),
        CD_FAMILY_ARRAY(negbin, exposures.control_mean, setup->predictors),
        CD_FAMILY_ARRAY(negbin, exposures.unit, marks),
        CD_FAMILY_ARRAY(negbin, exposures.level, depths * marks),
        CD_FAMILY_ARRAY(negbin, exposures.usual, depths * marks),
        CD_FAMILY_ARRAY(negbin, marks, marks * CD_DOUBLES(negbin_mark)),
        CD_FAMILY_ARRAY(negbin, tables, marks * table_rows(depths * controls) * width));
    if (!self) return NULL;
    self->states = setup->states;
    self->width = width;
    self->mark_count = marks;
    self->by_record = setup->predictors || !controls;
    self->exposures.setup = setup;
    self->exposures.by_depth = by_depth;
    self->exposures.depths = depths;
    self->exposures.controls = controls;
    return self;
}

static double overall_mean(const negbin *self, size_t cell) {
    const cd_plugin_column *column = &self->exposures.setup->columns[cell % self->mark_count];
    return fmax(cd_column_centre(column), CD_FAMILY_RARE);
}

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    bool inflated = false, by_depth = true;
    if (!cd_family_switch(setup, "zero-inflation", &inflated, message) ||
        !cd_family_switch(setup, "depth", &by_depth, message))
        return NULL;
    if (setup->predictors > 1 && setup->predictors != setup->responses) {
        cd_family_refuse(message, "give one control, or one for each of the %zu marks, not %zu",
                         setup->responses, setup->predictors);
        return NULL;
    }
    negbin *self = allocate(setup, by_depth, message);
    if (!self) return NULL;
    self->inflated = inflated;
    for (size_t i = 0; i < self->states * self->mark_count; i++) {
        self->mean[i] = overall_mean(self, i);
        self->dispersion[i] = 0.5;
        self->inflation[i] = inflated ? 0.1 : 0;
    }
    exposures_start(&self->exposures);
    describe(self, layout);
    return self;
}

/* The line through the log-densities of a vector of states, at zero or at the other counts. */
CD_INLINE void find_line(const negbin *self, const negbin_mark *mark, size_t state, double exposure,
                         double log_exposure, bool is_zero, cd_vector *line) {
    const double *shape = mark->shape + state;
    size_t width = self->width;
    cd_vector t = cd_vector_log1p(exposure * cd_vector_load(shape + MEAN_OVER_SIZE * width));
    cd_vector plain = -t * cd_vector_load(mark->rising + CD_RISING_A * width + state);
    if (is_zero) {
        line[SLOPE] = cd_vector_of(0);
        line[INTERCEPT] =
            self->inflated ? inflate_zero(plain, cd_vector_load(shape + INFLATION * width)) : plain;
    } else {
        line[SLOPE] = cd_vector_load(shape + LOG_MEAN * width) + log_exposure - t;
        line[INTERCEPT] = plain + cd_vector_load(shape + LOG_KEPT * width);
    }
}

static void fill_lines(const negbin *self, size_t m, size_t class) {
    const negbin_mark *mark = &self->marks[m];
    double exposure = self->exposures.unit[m] * level_of_class(&self->exposures, class, m);
    for (size_t positive = 0; positive < 2; positive++) {
        double *rows = mark->lines + (class * 2 + positive) * LINE_ROWS * self->width;
        for (size_t state = 0; state < self->width; state += CD_LANES) {
            cd_vector line[LINE_ROWS];
            find_line(self, mark, state, exposure, log(exposure), !positive, line);
            cd_vector_store(rows + SLOPE * self->width + state, line[SLOPE]);
            cd_vector_store(rows + INTERCEPT * self->width + state, line[INTERCEPT]);
        }
    }
}

CD_INLINE const double *line_of(const negbin *self, size_t m, size_t class, double x) {
    return self->marks[m].lines + (class * 2 + (x > 0)) * LINE_ROWS * self->width;
}

CD_INLINE cd_vector along_line(const double *line, size_t width, double x) {
    return x * cd_vector_load(line + SLOPE * width) + cd_vector_load(line + INTERCEPT * width);
}

/* With one exposure, the small counts' rows of the table take in the line too. */
static void fold_lines(const negbin *self, size_t m) {
    size_t width = self->width;
    for (size_t x = 0; x < CD_SMALL_COUNTS; x++) {
        double *row = self->marks[m].rising + x * width;
        const double *line = line_of(self, m, 0, (double)x);
        for (size_t state = 0; state < width; state += CD_LANES)
            cd_vector_store(row + state, cd_vector_load(row + state) +
                                             along_line(line + state, width, (double)x));
    }
}

static double size_of(const negbin *self, size_t cell) {
    return 1 / cd_family_clamp(self->dispersion[cell], 1e-100, 1e100);
}

static bool refresh(void *instance, char *message) {
    negbin *self = instance;
    size_t width = self->width;
    for (size_t m = 0; m < self->mark_count; m++) {
        negbin_mark *mark = &self->marks[m];
        exposures_refresh(&self->exposures, m);
        if (!(fabs(log(self->exposures.unit[m])) < 100))
            return cd_family_refuse(message,
                                    "\"library_size\" or \"control_mean\" is out of range");
        for (size_t lane = 0; lane < width; lane++) {
            size_t cell = (lane < self->states ? lane : 0) * self->mark_count + m;
            if (self->mean[cell] > 1e30)
                return cd_family_refuse(message, "a \"mean\" is too large");
            mark->rising[CD_RISING_A * width + lane] = size_of(self, cell);
            mark->shape[LOG_MEAN * width + lane] = log(self->mean[cell]);
            mark->shape[MEAN_OVER_SIZE * width + lane] = self->mean[cell] / size_of(self, cell);
            mark->shape[INFLATION * width + lane] = self->inflation[cell];
            mark->shape[LOG_KEPT * width + lane] = log1p(-self->inflation[cell]);
        }
        cd_rising_fill(mark->rising, width);
        for (size_t class = 0; class < count_classes(&self->exposures); class ++)
            fill_lines(self, m, class);
        if (has_one_exposure(self)) fold_lines(self, m);
    }
    return true;
}

CD_INLINE void add_class_line(cd_lookup lookup, size_t m, size_t class, double x, bool folded,
                              cd_vector *sum) {
    const negbin *self = lookup.self;
    size_t width = self->width;
    const double *rising = self->marks[m].rising + lookup.state;
    const double *line = line_of(self, m, class, x) + lookup.state;
    if (__builtin_expect(x < CD_SMALL_COUNTS, true)) {
        rising += (size_t)(int64_t)x * width;
        CD_UNROLL
        for (size_t v = 0; v < lookup.vectors; v++) {
            cd_vector looked_up = cd_vector_load(rising + v * CD_LANES);
            sum[v] += folded ? looked_up : looked_up + along_line(line + v * CD_LANES, width, x);
        }
    } else if (!isnan(x)) {
        CD_UNROLL
        for (size_t v = 0; v < lookup.vectors; v++)
            sum[v] += cd_rising_at(rising + v * CD_LANES, width, x) +
                      along_line(line + v * CD_LANES, width, x);
    }
}

CD_INLINE void add_own_line(cd_lookup lookup, size_t m, size_t record, double x, cd_vector *sum) {
    const negbin *self = lookup.self;
    const negbin_mark *mark = &self->marks[m];
    double exposure =
        self->exposures.unit[m] * level_in(&self->exposures, lookup.records, record, m);
    double log_exposure = x > 0 ? log(exposure) : 0;
    CD_UNROLL
    for (size_t v = 0; v < lookup.vectors; v++) {
        size_t state = lookup.state + v * CD_LANES;
        cd_vector line[LINE_ROWS];
        find_line(self, mark, state, exposure, log_exposure, x == 0, line);
        sum[v] +=
            cd_rising_at(mark->rising + state, self->width, x) + x * line[SLOPE] + line[INTERCEPT];
    }
}

CD_INLINE void density_by_count(cd_lookup lookup, size_t record, cd_vector *sum) {
    const negbin *self = lookup.self;
    for (size_t m = 0; m < self->mark_count; m++)
        add_class_line(lookup, m, 0, lookup.records->column[m][record], true, sum);
}

CD_INLINE void density_by_sample(cd_lookup lookup, size_t record, cd_vector *sum) {
    const negbin *self = lookup.self;
    size_t class = lookup.records->sample[record];
    for (size_t m = 0; m < self->mark_count; m++)
        add_class_line(lookup, m, class, lookup.records->column[m][record], false, sum);
}

CD_INLINE void density_by_record(cd_lookup lookup, size_t record, cd_vector *sum) {
    const negbin *self = lookup.self;
    for (size_t m = 0, class = 0; m < self->mark_count; m++) {
        if (has_own_control(&self->exposures, m))
            class = class_in(&self->exposures, lookup.records, record, m);
        double x = lookup.records->column[m][record];
        if (__builtin_expect(class != NO_CLASS, true))
            add_class_line(lookup, m, class, x, false, sum);
        else if (!isnan(x))
            add_own_line(lookup, m, record, x, sum);
    }
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const negbin *self = instance;
    if (self->by_record)
        cd_lookup_density(density_by_record, self, self->states, records, out);
    else if (has_one_exposure(self))
        cd_lookup_density(density_by_count, self, self->states, records, out);
    else
        cd_lookup_density(density_by_sample, self, self->states, records, out);
}

/* Adds a record to the histogram of each mark's counts, and maybe to the sums at its exposure. */
CD_INLINE void add_record(cd_lookup lookup, size_t record, bool by_sample, bool by_record,
                          const cd_vector *weight) {
    const negbin *self = lookup.self;
    const double *const *column = lookup.records->column;
    double *statistics = lookup.statistics + lookup.state;
    size_t width = self->width, stride = EXPOSURE_SUMS * width, vectors = lookup.vectors;
    size_t class = by_sample ? lookup.records->sample[record] : 0;
    for (size_t m = 0; m < self->mark_count; m++) {
        if (by_record && has_own_control(&self->exposures, m))
            class = class_in(&self->exposures, lookup.records, record, m);
        double x = column[m][record];
        if (isnan(x)) continue;
        const negbin_mark *mark = &self->marks[m];
        cd_histogram_add(&mark->counts, x, statistics + mark->counts_at, width, vectors, weight);
        size_t kind = x > 0 ? OTHERS : ZEROS;
        if (by_sample || (by_record && class != NO_CLASS)) {
            double *sums = statistics + mark->classes_at + class * stride;
            cd_row_add(sums + kind * width, 1, vectors, weight);
            cd_row_add(sums + READS * width, x, vectors, weight);
        } else if (by_record) {
            double *sums = statistics + mark->levels_at;
            cd_shares shares;
            cd_histogram_share(&mark->levels, level_in(&self->exposures, lookup.records, record, m),
                               &shares);
            cd_shares_add(&shares, sums + kind * width, stride, 1, vectors, weight);
            cd_shares_add(&shares, sums + READS * width, stride, x, vectors, weight);
        }
    }
}

CD_INLINE void add_by_count(cd_lookup lookup, size_t record, cd_vector *weight) {
    add_record(lookup, record, false, false, weight);
}

CD_INLINE void add_by_sample(cd_lookup lookup, size_t record, cd_vector *weight) {
    add_record(lookup, record, true, false, weight);
}

CD_INLINE void add_by_record(cd_lookup lookup, size_t record, cd_vector *weight) {
    add_record(lookup, record, false, true, weight);
}

static void accumulate(const void *instance, const cd_plugin_records *records, const double *weight,
                       double *statistics) {
    const negbin *self = instance;
    if (self->by_record)
        cd_lookup_accumulate(add_by_record, self, self->states, records, weight, statistics);
    else if (has_one_exposure(self))
        cd_lookup_accumulate(add_by_count, self, self->states, records, weight, statistics);
    else
        cd_lookup_accumulate(add_by_sample, self, self->states, records, weight, statistics);
}

/* `statistics` points at the state's lane. */
static void read_fit(const negbin *self, size_t m, const double *statistics, negbin_fit *fit) {
    const negbin_mark *mark = &self->marks[m];
    double unit = self->exposures.unit[m], zeros = statistics[mark->counts_at];
    cd_tally_read(&fit->counts, &mark->counts, statistics + mark->counts_at, self->width);
    if (has_one_exposure(self))
        add_exposure(fit, unit, (double[]){zeros, fit->counts.weight - zeros, fit->counts.sum}, 1);
    size_t stride = EXPOSURE_SUMS * self->width;
    for (size_t class = 0; class < count_classes(&self->exposures); class ++)
        add_exposure(fit, unit * level_of_class(&self->exposures, class, m),
                     statistics + mark->classes_at + class * stride, self->width);
    for (size_t slot = 0; slot < mark->levels.slots; slot++)
        add_exposure(fit, unit * cd_histogram_value(&mark->levels, slot),
                     statistics + mark->levels_at + slot * stride, self->width);
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, CD_UNUSED char *message) {
    negbin *self = instance;
    for (size_t i = 0; i < self->states * self->mark_count; i++) {
        negbin_fit fit = {.inflated = self->inflated};
        read_fit(self, i % self->mark_count, statistics + i / self->mark_count, &fit);
        if (fit.counts.weight < CD_FAMILY_EMPTY) continue;
        negbin_cell cell =
            fit_cell(&fit, (negbin_cell){self->mean[i], self->dispersion[i], self->inflation[i]});
        self->mean[i] = cell.mean;
        self->dispersion[i] = cell.dispersion;
        self->inflation[i] = cell.inflation;
    }
    return CD_UPDATE_DONE;
}

static void sample(const void *instance, size_t state, size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const negbin *self = instance;
    const exposures *exposed = &self->exposures;
    for (size_t m = 0, cell = state * self->mark_count; m < self->mark_count; m++, cell++) {
        double control = exposed->setup->predictors ? values[control_of(exposed->setup, m)] : 0;
        double level = level_at(exposed, exposed->depths > 1 ? sample_index : 0, m, control);
        double rate = self->mean[cell] * exposed->unit[m] * level, size = size_of(self, cell);
        if (self->inflated && random->uniform(random->source) < self->inflation[cell]) rate = 0;
        values[m] =
            random->poisson(random->source, rate * random->gamma(random->source, size) / size);
    }
}

static void mean(const void *instance, size_t state, double *responses) {
    const negbin *self = instance;
    for (size_t m = 0, cell = state * self->mark_count; m < self->mark_count; m++, cell++)
        responses[m] = (1 - self->inflation[cell]) * self->mean[cell];
}

static void randomize(void *instance, const cd_plugin_random *random) {
    negbin *self = instance;
    for (size_t i = 0; i < self->states * self->mark_count; i++) {
        self->mean[i] = overall_mean(self, i) * random->gamma(random->source, 1);
        self->dispersion[i] = random->uniform(random->source);
    }
}

static void declare_traits(const void *instance, cd_plugin_traits *traits) {
    const negbin *self = instance;
    traits->depth = self->exposures.by_depth ? CD_DEPTH_MODELLED : CD_DEPTH_WAIVED;
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION,
    .name = "negbin",
    .summary = "overdispersed counts, with depth, controls and zero inflation",
    .options = "zero-inflation depth",
    .support = CD_SUPPORT_COUNT,
    .takes_predictors = true,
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
    .suits = CD_BINS_COUNTS,
};
