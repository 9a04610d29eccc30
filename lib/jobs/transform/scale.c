/* A z-score is (x - mean) / s with s^2 = sum (x - mean)^2 / (n - 1), as R's scale() has it. Values
 * that are all equal have no s, and score 0. */
#include "jobs/transform/scale.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "jobs/transform/transform.h"
#include "stats/moments.h"

enum { TABULATED = 1024 }; /* whole numbers below this are looked up, for most data are counts */

static double identity(double value) { return value; }

static const struct {
    const char *name;
    double (*apply)(double);
} functions[] = {{"--log", log},     {"--log2", log2},
                 {"--log1p", log1p}, {"--sqrt", sqrt},
                 {"--asinh", asinh}, [CD_SCALE_FUNCTIONS] = {"scaling", identity}};

static void standardize(double *values, size_t count, cd_moments of) {
    double spread = of.squares > 0 ? sqrt(of.squares / (of.count - 1)) : 1;
    for (size_t i = 0; i < count; i++) values[i] = (values[i] - of.mean) / spread;
}

typedef struct {
    double *values; /* in the current block */
    cd_moments moments;
    uint64_t undefined;
    double first_undefined;
} column_work;

typedef struct {
    const cd_scale_settings *settings;
    const cd_header *header;
    const cd_columns *columns;
    cd_neighbourhood *around;
    size_t function;
    double table[TABULATED];
    column_work *work;
    bool measuring; /* the first of the two passes of --z */
    uint64_t flat_rows;
} scaling;

static void smooth(const scaling *self, size_t index, double *values, size_t count) {
    const double *sums = cd_neighbourhood_sums(self->around, index);
    const uint32_t *sizes = cd_neighbourhood_sizes(self->around, index);
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i])) values[i] = isnan(sums[i]) ? INFINITY : sums[i] / sizes[i];
}

static void apply_function(const scaling *self, column_work *work, size_t count) {
    double (*apply)(double) = functions[self->function].apply;
    double multiplier = self->settings->multiplier, *values = work->values;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        bool tabulated = value >= 0 && value < TABULATED && value == (int)value;
        values[i] = tabulated ? self->table[(int)value] : apply(value * multiplier);
        if (isfinite(values[i]) || isnan(value)) continue;
        if (work->undefined++ == 0) work->first_undefined = value;
        values[i] = NAN;
    }
}

static void change_column(const scaling *self, cd_block *block, size_t index) {
    column_work *work = &self->work[index];
    uint64_t counted = work->undefined;
    work->values = cd_block_edit_numbers(block, self->columns->index[index]);
    if (self->around) smooth(self, index, work->values, block->count);
    apply_function(self, work, block->count);
    if (self->measuring) {
        cd_moments_merge(&work->moments, cd_moments_of(work->values, block->count));
    } else if (self->settings->z) {
        work->undefined = counted;
        standardize(work->values, block->count, work->moments);
    }
}

static const char *name_of(const scaling *self, size_t index) {
    return self->header->columns[self->columns->index[index]].name;
}

static bool standardize_rows(scaling *self, size_t count) {
    size_t width = self->columns->count;
    g_autofree double *row = g_new(double, width);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < width; k++) row[k] = self->work[k].values[i];
        cd_moments of = cd_moments_of(row, width);
        if (!isfinite(of.squares)) return cd_fail("a record's values are too large for --row-z");
        self->flat_rows += of.count > 0 && of.squares == 0;
        standardize(row, width, of);
        for (size_t k = 0; k < width; k++) self->work[k].values[i] = row[k];
    }
    return true;
}

static bool change_block(cd_block *block, void *context) {
    scaling *self = context;
    size_t width = self->columns->count;
    if (self->around) cd_neighbourhood_follow(self->around);
#pragma omp parallel for if (block->count * width >= CD_THREADED_CELLS)
    for (size_t k = 0; k < width; k++) change_column(self, block, k);
    for (size_t k = 0; k < width && self->settings->undefined == CD_UNDEFINED_ERROR; k++)
        if (self->work[k].undefined > 0)
            return cd_fail("%s has the value %g, for which %s has no finite result; %sselect such "
                           "records away, or give --undefined missing",
                           name_of(self, k), self->work[k].first_undefined,
                           functions[self->function].name,
                           self->work[k].first_undefined == 0 ? "use --log1p, " : "");
    return self->measuring || !self->settings->row_z || standardize_rows(self, block->count);
}

static cd_block *map_block(cd_block *block, void *context) {
    return change_block(block, context) ? block : NULL;
}

static bool measure(scaling *self, cd_source *source) {
    for (size_t k = 0; k < self->columns->count; k++) self->work[k].moments = (cd_moments){0};
    self->measuring = true;
    if (!cd_source_each(source, change_block, self)) return false;
    self->measuring = false;
    const char *sample = self->settings->pooled
                             ? ""
                             : cd_names_at(self->header->samples, source->sequences[0].sample);
    for (size_t k = 0; k < self->columns->count; k++) {
        cd_moments of = self->work[k].moments;
        if (!isfinite(of.squares)) return cd_fail("%s is too large for --z", name_of(self, k));
        if (of.count > 0 && of.squares == 0)
            cd_warn("%s is constant%s%s, so its z-scores are 0", name_of(self, k),
                    *sample ? " in " : "", sample);
    }
    cd_source_rewind(source);
    return true;
}

static bool write_records(scaling *self, cd_source *source, cd_writer *writer) {
    const cd_scale_settings *settings = self->settings;
    if (!settings->z && !settings->smooth)
        return cd_source_map_into(writer, source, map_block, self);
    if (settings->pooled) source->least_held = SIZE_MAX;
    cd_read read;
    while ((read = cd_source_hold_sample(source, CD_SOURCE_MEMORY)) == CD_READ_OK)
        if ((settings->z && !measure(self, source)) ||
            !cd_source_map_into(writer, source, map_block, self))
            return false;
    return read == CD_READ_END;
}

static void say_counts(const scaling *self) {
    for (size_t k = 0; k < self->columns->count; k++)
        if (self->work[k].undefined > 0)
            cd_say("%s: %" PRIu64 " values with no finite result are now missing", name_of(self, k),
                   self->work[k].undefined);
    if (self->flat_rows > 0)
        cd_say("%" PRIu64 " records have no spread across the columns, so their z-scores are 0",
               self->flat_rows);
}

static bool choose_function(scaling *self) {
    self->function = CD_SCALE_FUNCTIONS;
    for (size_t i = 0; i < CD_SCALE_FUNCTIONS; i++) {
        if (!self->settings->functions[i]) continue;
        if (self->function != CD_SCALE_FUNCTIONS)
            return cd_fail_usage("give only one of %s and %s", functions[self->function].name,
                                 functions[i].name);
        self->function = i;
    }
    for (int i = 0; i < TABULATED; i++)
        self->table[i] = functions[self->function].apply(i * self->settings->multiplier);
    return true;
}

/* So that labels can speak of the values as they were. */
static void note_function(const scaling *self, cd_header *header, const cd_columns *columns) {
    if (self->function == CD_SCALE_FUNCTIONS || self->settings->z || self->settings->row_z) return;
    for (size_t i = 0; i < columns->count; i++)
        header->columns[columns->index[i]].attributes.function =
            g_intern_string(functions[self->function].name + strlen("--"));
}

bool cd_scale(const cd_call *call, const cd_scale_settings *settings) {
    scaling self = {.settings = settings};
    if (!choose_function(&self)) return false;
    bool only_smooths = self.function == CD_SCALE_FUNCTIONS && settings->multiplier == 1 &&
                        !settings->z && !settings->row_z;
    if (only_smooths && !settings->smooth) return cd_fail_usage("nothing to do; try --help");
    if (settings->pooled && !settings->z) return cd_fail_usage("--pooled goes with --z");

    g_autoptr(cd_source) source = cd_source_open(call->input);
    g_autofree cd_columns *columns =
        source ? cd_transform_columns(source->header, settings->columns) : NULL;
    if (!columns) return false;
    if (settings->row_z && columns->count < 2) return cd_fail("--row-z needs two columns or more");
    g_autoptr(cd_header) header =
        cd_transform_header(source->header, columns, CD_REAL, only_smooths);
    note_function(&self, header, columns);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;

    g_auto(cd_neighbourhood) around = {source, columns->index, columns->count,
                                       .reach = settings->smooth};
    g_autofree column_work *work = g_new0(column_work, columns->count);
    self.header = header;
    self.columns = columns;
    self.around = settings->smooth ? &around : NULL;
    self.work = work;
    if (!write_records(&self, source, writer)) return false;
    say_counts(&self);
    return cd_writer_finish(writer);
}
