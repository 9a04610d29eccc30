/* Most of a genome is quiet, and optima differ in how they divide the rare records that are not. So
 * stretches of records are put in strata by their summed squared z-scores, the livelier strata are
 * drawn more densely, and each is weighted by the inverse of its rate. Within a stratum the draw is
 * at equal steps, so that no sample or chromosome is passed over. */
#include "hmm/fit/sample.h"

#include <math.h>

#include "base/random.h"

#define STRETCH 128      /* records that a sample keeps together */
#define STRATUM_STEP 3.0 /* in liveliness and in rate, from one stratum to the next */
#define FEWEST_DRAWN 4
#define LARGEST_SQUARE 100.0 /* so that a few wild values do not take the whole draw */
#define LEAST_WEIGHT 0.01    /* of a value at its mean, or missing */

static void weigh_column(const cd_page *page, size_t source, const cd_plugin_column *column,
                         double *weights) {
    double values[CD_PAGE_RECORDS], mean = column->mean;
    double precision = column->variance > 0 ? 1 / column->variance : 0;
    cd_page_read(page, source, 0, page->count, values);
    for (size_t s = 0; s < page->count / STRETCH; s++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
        for (size_t i = s * STRETCH; i < (s + 1) * STRETCH; i++) {
            double square = (values[i] - mean) * (values[i] - mean) * precision;
            square = square > LEAST_WEIGHT ? square : LEAST_WEIGHT;
            sum += square < LARGEST_SQUARE ? square : LARGEST_SQUARE;
        }
        weights[s] += sum;
    }
}

static bool weigh_page(const cd_problem *problem, size_t index, double *weights) {
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = cd_data_page(problem->parts[0], index, room);
    for (size_t e = 0; page && e < problem->spec_count; e++) {
        const cd_plugin_setup *setup = &problem->specs[e]->setup;
        for (size_t c = 0; c < setup->responses; c++)
            weigh_column(page, cd_data_column(problem->parts[0], setup->columns[c].name),
                         &setup->columns[c], weights);
    }
    return page != NULL;
}

/* Gives each stretch its stratum, the second of which is that of the average stretch. */
static bool stratify(const cd_problem *problem, size_t stretches, uint8_t *strata) {
    size_t in_page = CD_PAGE_RECORDS / STRETCH;
    g_autofree double *weights = g_new0(double, cd_round_up(stretches, in_page));
    bool done = true;
#pragma omp parallel for reduction(&& : done)
    for (size_t first = 0; first < stretches; first += in_page)
        done = done && weigh_page(problem, first / in_page, weights + first);
    double mean = 0;
    for (size_t s = 0; s < stretches; s++) mean += weights[s] / (double)stretches;
    for (size_t s = 0; done && s < stretches; s++) {
        double stratum = 1 + round(log(weights[s] / mean) / log(STRATUM_STEP));
        strata[s] = (uint8_t)CLAMP(stratum, 0, CD_PROBLEM_PARTS - 1);
    }
    return done;
}

static void keep_evenly(const uint8_t *strata, size_t stretches, size_t stratum, size_t size,
                        size_t drawn, cd_random *random, bool *keep) {
    size_t credit = cd_random_below(random, size);
    for (size_t s = 0; s < stretches; s++) {
        if (strata[s] == stratum) credit += drawn;
        keep[s] = credit >= size;
        if (keep[s]) credit -= size;
    }
}

static bool add_part(cd_sample *sample, cd_problem *to, const cd_data *all, const bool *keep,
                     double weight) {
    cd_data *part = cd_data_subset(all, STRETCH, keep, SIZE_MAX);
    if (part) g_ptr_array_add(sample->data, part);
    return part && cd_problem_add(to, part, weight);
}

cd_sample *cd_sample_draw(const cd_problem *problem, size_t records, uint64_t seed) {
    size_t stretches = (problem->records + STRETCH - 1) / STRETCH, sizes[CD_PROBLEM_PARTS] = {0};
    g_autofree uint8_t *strata = g_new(uint8_t, stretches);
    if (!stratify(problem, stretches, strata)) return NULL;
    for (size_t s = 0; s < stretches; s++) sizes[strata[s]]++;
    double claims = 0;
    for (size_t j = 0; j < CD_PROBLEM_PARTS; j++)
        claims += (double)sizes[j] * pow(STRATUM_STEP, (double)j);

    g_autoptr(cd_sample) sample = g_new(cd_sample, 1);
    *sample = (cd_sample){cd_problem_new(NULL, problem->specs, problem->spec_count),
                          cd_problem_new(NULL, problem->specs, problem->spec_count),
                          g_ptr_array_new_with_free_func((GDestroyNotify)cd_data_free)};
    g_autofree bool *keep = g_new(bool, stretches), *kept = g_new0(bool, stretches);
    cd_random random = cd_random_stream(seed, records);
    for (size_t j = 0; j < CD_PROBLEM_PARTS; j++) {
        if (!sizes[j]) continue;
        double size = (double)sizes[j],
               rate = (double)records / STRETCH * pow(STRATUM_STEP, (double)j) / claims;
        double drawn = fmin(size, fmax(round(size * rate), FEWEST_DRAWN));
        keep_evenly(strata, stretches, j, sizes[j], (size_t)drawn, &random, keep);
        if (!add_part(sample, sample->weighted, problem->parts[0], keep, size / drawn)) return NULL;
        for (size_t s = 0; s < stretches; s++) kept[s] |= keep[s];
    }
    return add_part(sample, sample->plain, problem->parts[0], kept, 1) ? g_steal_pointer(&sample)
                                                                       : NULL;
}

void cd_sample_free(cd_sample *sample) {
    if (!sample) return;
    cd_problem_free(sample->weighted);
    cd_problem_free(sample->plain);
    g_ptr_array_unref(sample->data);
    g_free(sample);
}
