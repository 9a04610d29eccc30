/* A site that lies between two states, or that no state fits, may be put in one by a deep library
 * and in the other by a shallow one. Its marks are then the same in both, so they are asked too.
 *
 * Each library gives a level for the region, and its variance. With Y the library's reads there, E
 * those of the local background and e its efficiency, the level is the fold 1 + (Y / E - 1) / e. If
 * all have the fold f, and g = 1 + e (f - 1), the variance is
 *
 *     (noise g / E + (SPREAD g)^2) / e^2.
 *
 * Under a family with no background, each library is first standardised over all its records, so
 * that its scale does not matter. The level is then the mean of the region's n records, and its
 * variance that of a record about its state's mean, times 1 / n + SPREAD^2.
 *
 * The groups' weighted means are compared inside each stratum, and the strata are weighted in turn,
 * as by Cochran, Mantel and Haenszel. The relabellings calibrate the result, so these variances
 * need only rank the regions well. */
#include <math.h>

#include "base/message.h"
#include "jobs/study/diff_stages.h"
#include "stats/moments.h"

#define SPREAD 0.2 /* between libraries, however many reads they have */
#define LEAST_EFFICIENCY 1e-3
#define IMBALANCE 1.5 /* between the groups' means over the genome, which draws a warning */
#define DRIVING 3.0   /* standard errors by which a mark differs, for it to be named */

/* Of one mark in one sample. Its level is (its mean over the region - centre) / scale, where the
 * mean is in units of the background if it has one. The scale is 0 if there is no such library. */
typedef struct {
    double centre, scale;
    double depth, efficiency, noise;
} library_scale;

struct cd_diff_marks {
    const cd_header *header;
    const cd_diff_plan *plan;
    size_t samples, count, states;
    GArray *columns; /* size_t: the marks, and then the background if `has_background` */
    bool has_background;
    library_scale *libraries; /* [mark][sample] */
    bool *enriched;           /* [mark]: it has folds over the background */
    cd_moments *moments;      /* [mark][sample][state], of the others */
    double *variance;         /* [mark]: of their standardised records about the states' means */
};

static const cd_column *column_of(const cd_diff_marks *marks, size_t mark) {
    return &marks->header->columns[g_array_index(marks->columns, size_t, mark)];
}

static void find_libraries(cd_diff_marks *marks, size_t mark) {
    const cd_column *column = column_of(marks, mark);
    const cd_array *depth = cd_arrays_find(column->per_sample, CD_DEPTH);
    const cd_array *efficiency = cd_arrays_find(column->per_sample, CD_EFFICIENCY);
    const cd_array *noise = cd_arrays_find(column->per_sample, CD_NOISE);
    marks->enriched[mark] = marks->has_background && depth && efficiency && noise;
    for (size_t s = 0; marks->enriched[mark] && s < marks->samples; s++) {
        size_t sample = marks->plan->samples[s];
        double d = cd_array_at(depth, sample);
        double e = fmax(cd_array_at(efficiency, sample), LEAST_EFFICIENCY);
        if (d > 0 && cd_array_at(noise, sample) > 0)
            marks->libraries[mark * marks->samples + s] =
                (library_scale){d * (1 - e), d * e, d, e, cd_array_at(noise, sample)};
    }
}

static bool add_moments(cd_block *block, void *context) {
    cd_diff_marks *marks = context;
    size_t sample = 0;
    while (marks->plan->samples[sample] != block->sample) sample++;
    for (size_t m = 0; m < marks->count; m++) {
        if (marks->enriched[m]) continue;
        const double *states =
            cd_block_numbers(block, cd_header_role(marks->header, CD_ROLE_STATE));
        const double *values = cd_block_numbers(block, g_array_index(marks->columns, size_t, m));
        cd_moments *moments = marks->moments + (m * marks->samples + sample) * marks->states;
        for (size_t i = 0, end; i < block->count; i = end) {
            for (end = i + 1; end < block->count && states[end] == states[i];) end++;
            if (states[i] <= (double)marks->states)
                cd_moments_merge(&moments[(size_t)states[i] - 1],
                                 cd_moments_of(values + i, end - i));
        }
    }
    return true;
}

cd_diff_marks *cd_diff_marks_new(const cd_header *header, const cd_diff_plan *plan,
                                 cd_panel_request *request) {
    g_autoptr(GArray) columns = cd_panel_marks(header);
    size_t count = columns->len, background = cd_header_background(header);
    if (count == 0) return NULL;
    if (background != CD_NONE) g_array_append_val(columns, background);
    size_t samples = plan->contrast->samples, states = header->model->states;
    cd_diff_marks *marks = g_new(cd_diff_marks, 1);
    *marks = (cd_diff_marks){header,
                             plan,
                             samples,
                             count,
                             states,
                             g_steal_pointer(&columns),
                             background != CD_NONE,
                             g_new0(library_scale, (count * samples)),
                             g_new(bool, count),
                             g_new0(cd_moments, (count * samples * states)),
                             g_new0(double, count)};
    for (size_t m = 0; m < count; m++) find_libraries(marks, m);
    request->columns = (const size_t *)marks->columns->data;
    request->column_count = marks->columns->len;
    request->visit = add_moments;
    request->context = marks;
    return marks;
}

void cd_diff_marks_free(cd_diff_marks *marks) {
    if (!marks) return;
    g_array_unref(marks->columns);
    g_free(marks->libraries);
    g_free(marks->enriched);
    g_free(marks->moments);
    g_free(marks->variance);
    g_free(marks);
}

/* States may fit a mark exactly, so its variance has a floor. */
static void standardise(cd_diff_marks *marks, size_t mark) {
    double count = 0, squares = 0;
    for (size_t s = 0, at = mark * marks->samples; s < marks->samples; s++, at++) {
        cd_moments all = {0};
        double within = 0;
        for (size_t k = 0; k < marks->states; k++) {
            cd_moments_merge(&all, marks->moments[at * marks->states + k]);
            within += marks->moments[at * marks->states + k].squares;
        }
        if (all.count == 0) continue;
        double scale = all.squares > 0 ? sqrt(all.squares / all.count) : 1;
        marks->libraries[at] = (library_scale){all.mean, scale, .depth = 1};
        count += all.count;
        squares += within / (scale * scale);
    }
    marks->variance[mark] = fmax(squares / fmax(count, 1), 1e-9);
}

/* How many times as high the mark is in the second group as in the first, over the whole genome. It
 * is 1 unless all libraries of one are above all of the other, and above 0. */
static double find_imbalance(const cd_diff_marks *marks, size_t mark) {
    cd_moments means[2] = {{0}};
    double least[2] = {INFINITY, INFINITY}, most[2] = {0};
    for (size_t s = 0; s < marks->samples; s++) {
        const library_scale *own = &marks->libraries[mark * marks->samples + s];
        if (own->scale == 0) continue;
        size_t side = marks->plan->contrast->second[s];
        cd_moments_merge(&means[side], cd_moments_of(&own->centre, 1));
        least[side] = fmin(least[side], own->centre);
        most[side] = fmax(most[side], own->centre);
    }
    bool apart = least[0] > most[1] || least[1] > most[0];
    return apart && least[0] > 0 && least[1] > 0 ? means[1].mean / means[0].mean : 1;
}

void cd_diff_marks_finish(cd_diff_marks *marks) {
    double worst = IMBALANCE;
    size_t worst_mark = CD_NONE, higher = 0;
    for (size_t m = 0; m < marks->count; m++) {
        if (marks->enriched[m]) continue;
        standardise(marks, m);
        double ratio = find_imbalance(marks, m);
        if (!(isfinite(ratio) && ratio > 0 && fmax(ratio, 1 / ratio) > worst)) continue;
        worst = fmax(ratio, 1 / ratio);
        worst_mark = m;
        higher = ratio > 1;
    }
    if (worst_mark != CD_NONE)
        cd_warn("%s is %.2g times as high in %s over the whole genome. If its libraries are deeper "
                "or better, this model's states differ for that reason alone; train's default for "
                "raw counts allows for it",
                column_of(marks, worst_mark)->name, worst, marks->plan->names[higher]);
}

/* The sums are [mark][sample][2]: of the values, and of the backgrounds or the records. */
size_t cd_diff_marks_size(const cd_diff_marks *marks) { return 2 * marks->count * marks->samples; }

void cd_diff_marks_add(const cd_diff_marks *marks, const cd_tile *tile, size_t first, size_t end,
                       double *sums) {
    for (size_t m = 0; m < marks->count; m++) {
        for (size_t s = 0; s < marks->samples; s++, sums += 2) {
            const float *own = tile->values + s * marks->columns->len * CD_TILE_ROWS;
            const float *values = own + m * CD_TILE_ROWS;
            const float *percents = marks->enriched[m] ? own + marks->count * CD_TILE_ROWS : NULL;
            double sum = 0, weight = 0;
            for (size_t i = first; i < end; i++) {
                double each = percents ? 0.01 * percents[i] : 1;
                if (!(each > 0) || !isfinite(values[i])) continue;
                sum += values[i];
                weight += each;
            }
            sums[0] += sum;
            sums[1] += weight;
        }
    }
}

typedef struct {
    double weight, sum;
} weighted_sum;

/* Adds up each stratum's two groups, with the variances that hold at the fold `common`, and returns
 * the mean of all. */
static double add_levels(const cd_diff_marks *marks, size_t mark, const double *sums,
                         const bool *second, double common, weighted_sum *groups) {
    const cd_contrast *contrast = marks->plan->contrast;
    memset(groups, 0, 2 * contrast->strata * sizeof *groups);
    weighted_sum all = {0};
    for (size_t s = 0; s < marks->samples; s++, sums += 2) {
        const library_scale *own = &marks->libraries[mark * marks->samples + s];
        double expected = sums[1] * own->depth, e = own->efficiency, gain = 1 + e * (common - 1);
        if (!(expected > 0)) continue;
        double level = (sums[0] / sums[1] - own->centre) / own->scale;
        double variance =
            marks->enriched[mark]
                ? (own->noise * gain / expected + SPREAD * SPREAD * gain * gain) / (e * e)
                : marks->variance[mark] * (1 / sums[1] + SPREAD * SPREAD);
        weighted_sum *group = &groups[2 * contrast->stratum[s] + second[s]];
        *group = (weighted_sum){group->weight + 1 / variance, group->sum + level / variance};
        all = (weighted_sum){all.weight + 1 / variance, all.sum + level / variance};
    }
    return all.sum / all.weight;
}

static double score_mark(const cd_diff_marks *marks, size_t mark, const double *sums,
                         const bool *second, weighted_sum *groups) {
    sums += 2 * mark * marks->samples;
    double common = add_levels(marks, mark, sums, second, 1, groups);
    if (marks->enriched[mark] && common > 1) add_levels(marks, mark, sums, second, common, groups);
    weighted_sum change = {0};
    for (size_t i = 0; i < marks->plan->contrast->strata; i++, groups += 2) {
        if (groups[0].weight == 0 || groups[1].weight == 0) continue;
        double weight = 1 / (1 / groups[0].weight + 1 / groups[1].weight);
        change.weight += weight;
        change.sum +=
            weight * (groups[1].sum / groups[1].weight - groups[0].sum / groups[0].weight);
    }
    return change.weight > 0 ? change.sum / sqrt(change.weight) : 0;
}

static size_t find_largest(const double *scores, size_t count) {
    size_t largest = 0;
    for (size_t m = 1; m < count; m++)
        if (fabs(scores[m]) > fabs(scores[largest])) largest = m;
    return largest;
}

double cd_diff_marks_judge(const cd_diff_marks *marks, const double *sums, size_t labelling,
                           GString *drivers) {
    const cd_contrast *contrast = marks->plan->contrast;
    g_autofree double *scores = g_new0(double, marks->count);
    g_autofree weighted_sum *groups = g_new(weighted_sum, 2 * contrast->strata);
    for (size_t m = 0; m < marks->count; m++)
        scores[m] =
            score_mark(marks, m, sums, contrast->second + labelling * marks->samples, groups);
    size_t mark = find_largest(scores, marks->count);
    double most = fabs(scores[mark]);
    if (drivers) g_string_truncate(drivers, 0);
    while (drivers && (drivers->len == 0 || fabs(scores[mark]) >= DRIVING)) {
        g_string_append_printf(drivers, "%s%s %s", drivers->len ? "," : "",
                               column_of(marks, mark)->name, scores[mark] > 0 ? "up" : "down");
        scores[mark] = 0;
        mark = find_largest(scores, marks->count);
    }
    return most;
}
