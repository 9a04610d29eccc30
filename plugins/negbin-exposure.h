/* What a negative binomial's mean is multiplied by in one record: its exposure.
 *
 * A column's depth in a sample is its library size over the model's reference size, or 1 when
 * either is unknown. With no control, the exposure of a mark is its depth. With a control count c,
 * it is
 *
 *     depth of the mark * (c + 1) / (depth of the control * control_mean + 1).
 *
 * It is kept as unit[mark] * level, where the lowest level is 1. Then a histogram of levels has the
 * same slots under any reference, and in a single sample the levels are whole numbers.
 *
 * Most records share a few exposures. So each pair of a depth and a small whole control is a class,
 * whose work is done once. */
#ifndef PLUGINS_NEGBIN_EXPOSURE_H
#define PLUGINS_NEGBIN_EXPOSURE_H

#include "chromdom/family.h"

#define MOST_CLASSES 512
#define MOST_CONTROLS 64
#define NO_CLASS SIZE_MAX

typedef struct {
    const cd_plugin_setup *setup;
    bool by_depth;
    size_t depths;        /* the samples, or 1 when their depths cannot differ */
    size_t controls;      /* the classes of each depth; 0 when there are too many depths */
    double *reference;    /* parameter [column] */
    double *control_mean; /* parameter [control] */
    double *unit;         /* [mark] */
    double *level;        /* [depth][mark], where the control is 0 */
    double *usual;        /* [depth][mark]: what stands in for a missing control */
} exposures;

static size_t count_depths(const cd_plugin_setup *setup, bool by_depth) {
    for (size_t c = 0; by_depth && c < setup->responses + setup->predictors; c++)
        if (setup->columns[c].library_size) return setup->samples;
    return 1;
}

static size_t count_controls(const cd_plugin_setup *setup, size_t depths) {
    double largest = 0;
    for (size_t c = 0; c < setup->predictors; c++)
        largest = fmax(largest, setup->columns[setup->responses + c].maximum);
    size_t wanted = (size_t)fmin(largest + 1, MOST_CONTROLS), room = MOST_CLASSES / depths;
    return wanted < room ? wanted : room;
}

static size_t count_classes(const exposures *self) { return self->depths * self->controls; }

/* The column of a mark's control: one serves all marks, or each has its own. */
static size_t control_of(const cd_plugin_setup *setup, size_t mark) {
    return setup->responses + (setup->predictors > 1 ? mark : 0);
}

/* False where the mark before has the same control, and so the same class. */
static inline bool has_own_control(const exposures *self, size_t mark) {
    return mark == 0 || self->setup->predictors > 1;
}

/* Of the samples that have reads in a column. */
typedef struct {
    double mean, ratio; /* of the largest to the smallest */
} library_sizes;

static library_sizes library_sizes_of(const exposures *self, size_t column) {
    const double *sizes = self->by_depth ? self->setup->columns[column].library_size : NULL;
    double sum = 0, count = 0, least = INFINITY, most = 0;
    for (size_t sample = 0; sizes && sample < self->setup->samples; sample++) {
        if (!(sizes[sample] > 0)) continue;
        sum += sizes[sample];
        count++;
        least = fmin(least, sizes[sample]);
        most = fmax(most, sizes[sample]);
    }
    return count > 0 ? (library_sizes){sum / count, most / least} : (library_sizes){0, 1};
}

static void exposures_start(exposures *self) {
    const cd_plugin_setup *setup = self->setup;
    for (size_t c = 0; c < setup->responses + setup->predictors; c++)
        self->reference[c] = library_sizes_of(self, c).mean;
    for (size_t c = 0; c < setup->predictors; c++)
        self->control_mean[c] = fmax(cd_column_centre(&setup->columns[setup->responses + c]), 0);
}

static double highest_level(const exposures *self, size_t mark) {
    double level = library_sizes_of(self, mark).ratio;
    if (!self->setup->predictors) return level;
    size_t control = control_of(self->setup, mark);
    double ratio = library_sizes_of(self, control).ratio;
    return level * ratio * (ratio * fmax(self->setup->columns[control].maximum, 0) + 1);
}

/* A sample with no reads counts as one of average depth: its zeros then tell what they can. */
static double depth_of(const exposures *self, size_t column, size_t sample, double average) {
    if (average == 0 || self->reference[column] == 0) return 1;
    double size = self->setup->columns[column].library_size[sample];
    return (size > 0 ? size : average) / self->reference[column];
}

static void exposures_refresh(exposures *self, size_t mark) {
    const cd_plugin_setup *setup = self->setup;
    size_t marks = setup->responses, control = control_of(setup, mark);
    double average = library_sizes_of(self, mark).mean;
    double control_average = setup->predictors ? library_sizes_of(self, control).mean : 0;
    self->unit[mark] = INFINITY;
    for (size_t sample = 0, at = mark; sample < self->depths; sample++, at += marks) {
        if (setup->predictors)
            self->usual[at] = self->control_mean[control - marks] *
                              depth_of(self, control, sample, control_average);
        self->level[at] = depth_of(self, mark, sample, average) / (self->usual[at] + 1);
        self->unit[mark] = fmin(self->unit[mark], self->level[at]);
    }
    for (size_t sample = 0; sample < self->depths; sample++)
        self->level[sample * marks + mark] /= self->unit[mark];
}

/* A negative control counts as 0. */
static inline double level_at(const exposures *self, size_t depth, size_t mark, double control) {
    size_t at = depth * self->setup->responses + mark;
    if (isnan(control)) control = self->usual[at];
    return self->level[at] * ((control > 0 ? control : 0) + 1);
}

static inline size_t depth_in(const exposures *self, const cd_plugin_records *records,
                              size_t record) {
    return self->depths > 1 ? records->sample[record] : 0;
}

static inline double control_in(const exposures *self, const cd_plugin_records *records,
                                size_t record, size_t mark) {
    return self->setup->predictors ? records->column[control_of(self->setup, mark)][record] : 0;
}

static inline double level_in(const exposures *self, const cd_plugin_records *records,
                              size_t record, size_t mark) {
    return level_at(self, depth_in(self, records, record), mark,
                    control_in(self, records, record, mark));
}

static inline size_t class_in(const exposures *self, const cd_plugin_records *records,
                              size_t record, size_t mark) {
    double control = control_in(self, records, record, mark);
    if (!(control >= 0 && control < MOST_CONTROLS)) return NO_CLASS;
    int whole = (int)control;
    if (whole != control || (size_t)whole >= self->controls) return NO_CLASS;
    return depth_in(self, records, record) * self->controls + (size_t)whole;
}

static double level_of_class(const exposures *self, size_t class, size_t mark) {
    return level_at(self, class / self->controls, mark, (double)(class % self->controls));
}

#endif
