#include "jobs/domains/lrt_shuffle.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "base/random.h"
#include "stats/pooled_fdr.h"

#define LOWEST_RATIO (-1e100)
#define RUNS_AT_ONCE 2048

void cd_lrt_against_mixture(double *densities, size_t states, const GArray *runs) {
    g_autofree double *log_shares = g_new0(double, states);
    size_t records = 0, decoded = 0;
    for (guint r = 0; r < runs->len; r++) {
        const cd_run *run = &g_array_index(runs, cd_run, r);
        records += run->count;
        if (!run->state) continue;
        decoded += run->count;
        log_shares[run->state - 1] += (double)run->count;
    }
    for (size_t k = 0; k < states; k++) log_shares[k] = log(log_shares[k] / (double)decoded);
#pragma omp parallel for if (records > 65536)
    for (size_t i = 0; i < records; i++) {
        double *row = densities + i * states, top = LOWEST_RATIO, sum = 0;
        for (size_t k = 0; k < states; k++) top = fmax(top, row[k] + log_shares[k]);
        for (size_t k = 0; k < states; k++) sum += exp(row[k] + log_shares[k] - top);
        double mixture = sum > 0 ? top + log(sum) : 0;
        for (size_t k = 0; k < states; k++) row[k] = fmax(row[k] - mixture, LOWEST_RATIO);
    }
}

/* Each sample's records are shuffled over that sample's positions. */
static void shuffle_records(const cd_table *table, cd_random *random, uint32_t *order) {
    for (size_t i = 0; i < table->count; i++) order[i] = (uint32_t)i;
    for (size_t s = 0, first = 0; s < table->sequence_count; s++) {
        const cd_sequence *sequence = &table->sequences[s];
        if (s + 1 < table->sequence_count && sequence[1].sample == sequence->sample) continue;
        size_t count = sequence->first + sequence->count - first;
        cd_random_shuffle(random, order + first, count, count);
        first += count;
    }
}

/* Runs end unpredictably, so this is written without a branch on that. */
static void count_runs(const cd_lrt_null *null, const uint32_t *order, const uint16_t *path,
                       const bool *breaks, const cd_pooled_fdr *pool, uint64_t *tally) {
    static const double kept[] = {1, 0};
    double scores[RUNS_AT_ONCE + 1], sum = 0;
    size_t states = null->model->states, records = null->table->count;
    for (size_t first = 0; first < records; first += RUNS_AT_ONCE) {
        size_t found = 0;
        for (size_t i = first; i < MIN(first + RUNS_AT_ONCE, records); i++) {
            sum += 2 * null->ratios[order[i] * states + path[i]];
            size_t ends = (size_t)(breaks[i + 1] | (path[i + 1] != path[i]));
            scores[found] = sum;
            found += ends;
            sum *= kept[ends];
        }
        cd_pooled_fdr_count(pool, scores, found, tally);
    }
}

bool cd_lrt_shuffle(const cd_lrt_null *null, const double *scores, size_t count, double *q) {
    size_t records = null->table->count;
    if (records > UINT32_MAX)
        return cd_fail("the shuffle test takes at most %u records", UINT32_MAX);
    g_autoptr(cd_pooled_fdr) pool = cd_pooled_fdr_new(scores, count);
    g_autofree bool *breaks = cd_breaks_of_table(null->table);
    bool done = true;
#pragma omp parallel reduction(&& : done)
    {
        g_autofree uint32_t *order = g_new(uint32_t, records + 1);
        g_autofree uint16_t *path = g_new0(uint16_t, records + 1);
        uint64_t *tally = cd_pooled_fdr_tally(pool);
#pragma omp for schedule(dynamic)
        for (size_t draw = 0; draw < null->shuffles; draw++) {
            cd_random random = cd_random_stream(null->seed, draw);
            shuffle_records(null->table, &random, order);
            cd_shuffle shuffle = {null->ratios, order};
            done = done && cd_engine_decode_shuffled(null->model, null->data, &shuffle,
                                                     null->viterbi, path);
            if (done) count_runs(null, order, path, breaks, pool, tally);
            cd_progress("shuffle %zu of %zu", draw + 1, null->shuffles);
        }
        cd_pooled_fdr_merge(pool, tally);
    }
    if (done) cd_pooled_fdr_finish(pool, null->shuffles, scores, count, q);
    return done;
}
