/* What qc measures in its windows: correlations, enriched sites, and enrichment at them. */
#include <cblas.h>
#include <gsl/gsl_statistics_double.h>

#include "jobs/study/qc_stages.h"

#define CHUNK 256 /* windows in one product */
#define BEYOND_A_PEAK 8
#define FAR (CD_QC_STRETCH / 2)
#define STRATUM 256 /* windows: longer than most domains, and shorter than most gains */

#define SITE_ROUNDS 2
#define SITE_Z 3.5 /* standard deviations above the background */
#define PEAK_FOLD 2.0
#define DOMAIN_FOLD 1.5
#define GAIN_FOLD 1.4F
static const size_t domain_reaches[] = {4, 12}; /* windows to each side */

double cd_qc_median(GArray *numbers) {
    return numbers->len ? gsl_stats_median((double *)(void *)numbers->data, 1, numbers->len) : NAN;
}

/* --- Correlations. --- */

/* A library that covers under half as much as the fullest is left out, so as not to shrink what all
 * the others are compared in. So are the sex chromosomes, unless they are most of the data: samples
 * of one sex would look like replicates. */
void cd_qc_find_common_windows(cd_qc_study *study) {
    size_t most = 0, all = 0, autosomal = 0;
    for (size_t l = 0; l < study->count; l++) most = MAX(most, study->libraries[l].covered);
    g_autofree bool *lacking = g_new0(bool, study->windows);
    for (size_t l = 0; l < study->count; l++) {
        cd_qc_library *library = &study->libraries[l];
        library->compared =
            2 * library->covered >= most && (library->mean > 0 || !cd_qc_is_amount(library));
        for (size_t w = 0; library->compared && w < study->windows; w++)
            lacking[w] |= isnan(library->values[w]);
    }
    for (size_t w = 0; w < study->windows; w++) {
        lacking[w] |= study->bins[w] == 0;
        all += !lacking[w];
        autosomal += !lacking[w] && study->autosomal[w];
    }
    for (size_t w = 0; w < study->windows; w++)
        if (!lacking[w] && (study->autosomal[w] || 2 * autosomal < all))
            g_array_append_val(study->common, w);
    for (size_t l = 0; l < study->count; l++)
        study->libraries[l].compared &= study->common->len >= CD_QC_FEWEST_COMMON;
}

/* The count that is added before the logarithm is the library's mean, so depth leaves the shape of
 * the profile as it is. Over the background, a gain and a hole are both near 0. */
static double profile_at(const cd_qc_study *study, const cd_qc_library *library, size_t common,
                         bool over_background) {
    size_t w = g_array_index(study->common, size_t, common);
    float bins = study->bins[w], value = library->values[w] / bins;
    if (!cd_qc_is_amount(library)) return value;
    float expected = over_background ? (float)library->level * library->background[w] / bins : 0;
    float added = (float)library->mean;
    return logf((fmaxf(value, 0) + added) / (expected + added));
}

double *cd_qc_correlate(const cd_qc_study *study, const GPtrArray *set, bool over_background,
                        size_t part, size_t parts) {
    size_t size = set->len, used = 0;
    double *products = g_new0(double, MAX(size * size, 1));
    g_autofree double *chunk = g_new(double, size *CHUNK), *sums = g_new0(double, size);
    for (size_t next = part * CD_QC_STRETCH; size && next < study->common->len;) {
        size_t places[CHUNK], count = 0;
        while (count < CHUNK && next < study->common->len) {
            places[count++] = next++;
            if (next % CD_QC_STRETCH == 0) next += (parts - 1) * CD_QC_STRETCH;
        }
        for (size_t l = 0; l < size; l++) {
            const cd_qc_library *library = set->pdata[l];
            double origin = library->compared ? profile_at(study, library, 0, over_background) : 0;
            for (size_t i = 0; i < count; i++)
                sums[l] += chunk[l * CHUNK + i] =
                    library->compared
                        ? profile_at(study, library, places[i], over_background) - origin
                        : 0;
        }
        cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, (int)size, (int)count, 1, chunk, CHUNK,
                    1, products, (int)size);
        used += count;
    }
    g_autofree double *spreads = g_new(double, size);
    for (size_t a = 0; a < size; a++) {
        double squares = products[a * size + a] - sums[a] * sums[a] / (double)used;
        spreads[a] = squares > 0 ? sqrt(squares) : NAN;
        for (size_t b = 0; b <= a; b++) {
            double shared = products[a * size + b] - sums[a] * sums[b] / (double)used;
            double correlation = shared / spreads[a] / spreads[b];
            products[a * size + b] = products[b * size + a] = CLAMP(correlation, -1, 1);
        }
    }
    return products;
}

/* The covariance of two profiles, when either is moved along by `lag` windows. */
static double lagged_covariance(const float *first, const float *second, size_t count, size_t lag) {
    double sum = 0;
    for (size_t i = lag; i < count; i++)
        sum += first[i] * second[i - lag] + first[i - lag] * second[i];
    return sum / 2 / (double)(count - lag);
}

static float *centered_profile(const cd_qc_study *study, const cd_qc_library *library) {
    size_t count = study->common->len;
    float *profile = g_new(float, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += profile[i] = (float)profile_at(study, library, i, true);
    for (size_t i = 0; i < count; i++) profile[i] -= (float)(sum / (double)count);
    return profile;
}

/* Neighbouring windows share their chromatin and not their noise, so covariances between a window
 * and the next are those of the chromatin alone. */
double cd_qc_likeness(const cd_qc_study *study, const cd_qc_library *first,
                      const cd_qc_library *second) {
    if (!first->compared || !second->compared) return NAN;
    size_t count = study->common->len;
    g_autofree float *a = centered_profile(study, first), *b = centered_profile(study, second);
    double aa = lagged_covariance(a, a, count, 1), bb = lagged_covariance(b, b, count, 1);
    return aa > 0 && bb > 0 ? lagged_covariance(a, b, count, 1) / sqrt(aa * bb) : NAN;
}

double cd_qc_breadth(const cd_qc_study *study, const cd_qc_library *library) {
    size_t count = study->common->len;
    g_autofree float *profile = centered_profile(study, library);
    double near = lagged_covariance(profile, profile, count, 1);
    return near > 0 ? lagged_covariance(profile, profile, count, BEYOND_A_PEAK) / near : NAN;
}

double cd_qc_relief(const cd_qc_study *study, const cd_qc_library *library) {
    double sum = 0, count = 0;
    for (size_t w = 0; w < study->windows; w++) {
        if (w % CD_QC_STRETCH >= FAR) continue;
        double here = library->values[w] / study->bins[w];
        double near = library->values[w + 1] / study->bins[w + 1];
        double beside_far = library->values[w + FAR - 1] / study->bins[w + FAR - 1];
        double far = library->values[w + FAR] / study->bins[w + FAR];
        double product = (here - far) * (near - beside_far) / 2;
        sum += isnan(product) ? 0 : product;
        count += !isnan(product);
    }
    return sum / count / (library->mean * library->mean);
}

/* --- Enrichment. --- */

/* Gains are left out of the fold. A sample whose background missed one would seem weak. */
cd_qc_enrichment cd_qc_enrichment_at(const cd_qc_study *study, const cd_qc_library *library,
                                     const cd_qc_site *sites) {
    double reads[2] = {0}, exposure[2] = {0}, all_reads[2] = {0}, bins[2] = {0};
    for (size_t w = 0; w < study->windows; w++) {
        if (isnan(library->values[w])) continue;
        bool at = sites[w].enriched;
        all_reads[at] += library->values[w];
        bins[at] += study->bins[w];
        if (sites[w].gained) continue;
        reads[at] += library->values[w];
        exposure[at] += library->background[w];
    }
    double noise = library->noise, level = fmax(reads[0], noise) / exposure[0];
    return (cd_qc_enrichment){
        .fold = reads[1] / exposure[1] / level,
        .error = sqrt(noise / fmax(reads[0], noise) + noise / fmax(reads[1], noise)),
        .reads = all_reads[1] / (all_reads[0] + all_reads[1]),
        .genome = bins[1] / (bins[0] + bins[1]),
        .signal = (reads[1] - level * exposure[1]) / (reads[0] + reads[1])};
}

/* Mantel and Haenszel's ratio of two rates. */
cd_qc_enrichment cd_qc_local_enrichment(const cd_qc_study *study, const cd_qc_library *library,
                                        const cd_qc_site *sites) {
    double weighted[2] = {0}, variance = 0;
    for (size_t first = 0; first < study->windows; first += STRATUM) {
        double reads[2] = {0}, bins[2] = {0};
        for (size_t w = first; w < MIN(first + STRATUM, study->windows); w++) {
            if (isnan(library->values[w])) continue;
            reads[sites[w].enriched] += library->values[w];
            bins[sites[w].enriched] += study->bins[w];
        }
        double share = bins[1] > 0 ? bins[1] / (bins[0] + bins[1]) : 0;
        weighted[0] += reads[0] * share;
        weighted[1] += reads[1] * (1 - share);
        variance += (reads[0] + reads[1]) * share * (1 - share) * library->noise;
    }
    return (cd_qc_enrichment){.fold = weighted[1] / weighted[0],
                              .error = sqrt(variance / weighted[0] / weighted[1])};
}

/* Running totals over the windows, of reads and of those that the background would give. Both are
 * effective reads: divided by their library's noise. */
typedef struct {
    double reads, expected;
} totals;

/* The reads that are both this fold and z standard deviations above the expected. */
static double threshold_over(double expected, double fold, double z) {
    double root = sqrt(expected) + z / 2;
    return fmax(fold * expected, root * root);
}

static bool is_raised(const totals *running, size_t first, size_t end, double fold, double z) {
    return running[end].reads - running[first].reads >
           threshold_over(running[end].expected - running[first].expected, fold, z);
}

/* A domain is raised on both sides of the window. */
static bool is_in_domain(const totals *running, size_t w, size_t windows) {
    for (size_t i = 0; i < G_N_ELEMENTS(domain_reaches); i++) {
        size_t first = w - MIN(w, domain_reaches[i]), end = MIN(w + 1 + domain_reaches[i], windows);
        size_t near = domain_reaches[i] / 2;
        if (is_raised(running, first, end, DOMAIN_FOLD, SITE_Z) &&
            is_raised(running, w - MIN(w, near), w, DOMAIN_FOLD, 0) &&
            is_raised(running, w + 1, MIN(w + 1 + near, windows), DOMAIN_FOLD, 0))
            return true;
    }
    return false;
}

static double level_outside(const cd_qc_study *study, const cd_qc_library *library,
                            const cd_qc_site *sites) {
    double reads = 0, exposure = 0;
    for (size_t w = 0; w < study->windows; w++) {
        if (sites[w].enriched || isnan(library->values[w])) continue;
        reads += library->values[w];
        exposure += library->background[w];
    }
    return reads > 0 ? reads / exposure : library->level;
}

static void find_gains(const cd_qc_study *study, const GPtrArray *set, cd_qc_site *sites) {
    for (size_t w = 0; w < study->windows; w++) {
        float excess = 0;
        for (guint l = 0; l < set->len; l++) {
            float background = ((const cd_qc_library *)set->pdata[l])->background[w];
            excess += isnan(background) ? 0 : background - GAIN_FOLD * study->bins[w];
        }
        sites[w].gained = excess > 0;
    }
}

/* Sites are chosen by the sum of the reads. Given that sum, libraries of equal strength share a
 * window's reads as they share all others, so the choice favours none of them, however deep. As in
 * MACS, a site must stand above both the local background and the usual one. */
void cd_qc_find_sites(const cd_qc_study *study, const GPtrArray *set, cd_qc_site *sites) {
    g_autofree totals *running = g_new(totals, study->windows + 1);
    find_gains(study, set, sites);
    for (int round = 0; round < SITE_ROUNDS; round++) {
        memset(running, 0, (study->windows + 1) * sizeof *running);
        for (guint l = 0; l < set->len; l++) {
            const cd_qc_library *library = set->pdata[l];
            if (!cd_qc_is_chip(library)) continue;
            double level = round ? level_outside(study, library, sites) : library->level;
            double weight = 1 / library->noise;
            for (size_t w = 0; w < study->windows; w++) {
                if (isnan(library->values[w])) continue;
                running[w + 1].reads += library->values[w] * weight;
                running[w + 1].expected +=
                    level * weight * MAX(library->background[w], study->bins[w]);
            }
        }
        /* A peak counts as the least that makes one, or the gap between two would be a domain. */
        for (size_t w = 0; w < study->windows; w++) {
            double peak = threshold_over(running[w + 1].expected, PEAK_FOLD, SITE_Z);
            sites[w].enriched = running[w + 1].reads > peak;
            running[w + 1].reads = running[w].reads + fmin(running[w + 1].reads, peak);
            running[w + 1].expected += running[w].expected;
        }
        for (size_t w = 0; w < study->windows; w++)
            sites[w].enriched = sites[w].enriched || is_in_domain(running, w, study->windows);
    }
}
