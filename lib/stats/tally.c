/* The quantile p of n values lies at rank p (n - 1), counted from 0, and is interpolated linearly
 * between ranks. Each rank is found by selection in linear time, with no sort. */
#include "stats/tally.h"

#include <glib.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>

#include "base/order.h"

static void list_counted_values(cd_tally *tally) {
    tally->capacity = tally->count + 16;
    tally->values = g_new(double, tally->capacity);
    double *next = tally->values;
    for (size_t value = 0; value < tally->time_count; value++)
        for (size_t i = 0; i < tally->times[value]; i++) *next++ = (double)value;
    g_clear_pointer(&tally->times, g_free);
    tally->time_count = 0;
}

void cd_tally_add_slowly(cd_tally *tally, double value) {
    if (!tally->values && value >= 0 && value < (double)tally->limit && value == floor(value)) {
        size_t size = 2 * (size_t)value + 2;
        tally->times = g_renew(size_t, tally->times, size);
        while (tally->time_count < size) tally->times[tally->time_count++] = 0;
        tally->times[(size_t)value]++;
        tally->count++;
        return;
    }
    if (!tally->values) list_counted_values(tally);
    if (tally->count == tally->capacity) {
        tally->capacity *= 2;
        tally->values = g_renew(double, tally->values, tally->capacity);
    }
    tally->values[tally->count++] = value;
}

static double counted_at(const cd_tally *tally, size_t rank) {
    size_t value = 0;
    for (size_t seen = tally->times[0]; seen <= rank; seen += tally->times[value]) value++;
    return (double)value;
}

/* Ranks must be asked for in ascending order: `settled` values at the front are known to be the
 * smallest, and are not looked at again. */
static double quantile(cd_tally *tally, double share, size_t *settled) {
    double place = share * (double)(tally->count - 1), low, high;
    size_t rank = (size_t)place, next = (size_t)ceil(place);
    if (tally->values) {
        double *values = tally->values;
        low = gsl_stats_select(values + *settled, 1, tally->count - *settled, rank - *settled);
        high = next > rank ? gsl_stats_min(values + next, 1, tally->count - next) : low;
        *settled = rank;
    } else {
        low = counted_at(tally, rank);
        high = counted_at(tally, next);
    }
    return low + (high - low) * (place - (double)rank);
}

/* The sum of (value - center) to the power 1 or 2. */
static double sum_about(const cd_tally *tally, double center, int power) {
    double sum = 0;
    size_t length = tally->values ? tally->count : tally->time_count;
    for (size_t i = 0; i < length; i++) {
        double away = (tally->values ? tally->values[i] : (double)i) - center;
        sum += (tally->values ? 1 : (double)tally->times[i]) * (power == 1 ? away : away * away);
    }
    return sum;
}

cd_tally_summary cd_tally_summarize(cd_tally *tally) {
    cd_tally_summary summary = {NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    if (!tally->count) return summary;
    if (tally->values) {
        gsl_stats_minmax(&summary.minimum, &summary.maximum, tally->values, 1, tally->count);
    } else {
        summary.minimum = counted_at(tally, 0);
        summary.maximum = counted_at(tally, tally->count - 1);
    }
    size_t settled = 0;
    summary.lower_quartile = quantile(tally, 0.25, &settled);
    summary.median = quantile(tally, 0.5, &settled);
    summary.upper_quartile = quantile(tally, 0.75, &settled);
    double count = (double)tally->count;
    summary.mean = summary.median + sum_about(tally, summary.median, 1) / count;
    if (count > 1) summary.variance = sum_about(tally, summary.mean, 2) / (count - 1);
    return summary;
}

cd_tally_entry *cd_tally_entries(cd_tally *tally, size_t *count) {
    cd_tally_entry *entries =
        g_new(cd_tally_entry, tally->values ? tally->count : tally->time_count);
    *count = 0;
    for (size_t value = 0; value < tally->time_count; value++)
        if (tally->times[value])
            entries[(*count)++] = (cd_tally_entry){(double)value, (double)tally->times[value]};
    if (!tally->values) return entries;
    qsort(tally->values, tally->count, sizeof *tally->values, cd_order_numbers);
    for (size_t i = 0; i < tally->count; i++) {
        if (!i || tally->values[i] != tally->values[i - 1])
            entries[(*count)++] = (cd_tally_entry){tally->values[i], 0};
        entries[*count - 1].times++;
    }
    return entries;
}

void cd_tally_clear(cd_tally *tally) {
    g_free(tally->times);
    g_free(tally->values);
    *tally = (cd_tally){.limit = tally->limit};
}
