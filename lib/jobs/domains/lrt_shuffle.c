/* The shuffle test holds the runs against those that decoding finds in the same records with no
 * spatial order. */
#include "base/error.h"
#include "base/message.h"
#include "base/random.h"
#include "jobs/domains/lrt_stages.h"

#define RUNS_AT_ONCE 2048

/* Shuffles the records of some runs over their positions, but for those with no state. The others
 * are listed at the front of their part of `order`, and then moved out to their places. */
static void shuffle_runs(const cd_tested_run *runs, size_t count, cd_random *random,
                         uint32_t *order) {
    uint32_t *listed = order + runs->first;
    size_t size = 0;
    for (const cd_tested_run *run = runs; run < runs + count; run++)
        for (size_t i = 0; run->state && i < run->count; i++)
            listed[size++] = (uint32_t)(run->first + i);
    cd_random_shuffle(random, listed, size, size);
    for (const cd_tested_run *run = runs + count; run-- > runs;) {
        if (runs->first + size == run->first + run->count) break; /* the rest are in place */
        for (size_t i = run->first + run->count; i-- > run->first;)
            order[i] = run->state ? listed[--size] : (uint32_t)i;
    }
}

/* Scores the runs of a shuffle. They end unpredictably, so this has no branch on that. */
static void count_runs(const cd_run_tests *self, const cd_shuffle *shuffle, const uint16_t *path,
                       const bool *breaks, const cd_observed_scores *observed, uint64_t *reached) {
    static const double kept[] = {1, 0};
    const double *ratios = shuffle->densities;
    const uint32_t *order = shuffle->order;
    double scores[RUNS_AT_ONCE + 1], sum = 0;
    size_t states = self->model->states, records = self->source->count;
    for (size_t first = 0; first < records; first += RUNS_AT_ONCE) {
        size_t found = 0;
        for (size_t i = first; i < MIN(first + RUNS_AT_ONCE, records); i++) {
            sum += 2 * ratios[order[i] * states + path[i]];
            size_t ends = (size_t)(breaks[i + 1] | (path[i + 1] != path[i]));
            scores[found] = sum;
            found += ends;
            sum *= kept[ends];
        }
        cd_fdr_count_nulls(observed, scores, found, reached);
    }
}

/* [record], and one more: whether a run must end before it, whatever the states. */
static bool *find_breaks(const cd_run_tests *self) {
    bool *breaks = g_new0(bool, self->source->count + 1);
    for (const cd_tested_run *run = self->runs; run < self->runs + self->run_count; run++) {
        breaks[run->first] |= run->apart || !run->state;
        breaks[run->first + run->count] = !run->state;
    }
    breaks[self->source->count] = true;
    return breaks;
}

static double *all_ratios(const cd_run_tests *self) {
    size_t states = self->model->states;
    g_autofree double *ratios = g_new0(double, self->source->count *states + 8);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0, first = 0; cd_source_block(self->source, b, block);
         b++, first += block->count)
        if (!cd_lrt_ratios(self, block, ratios + first * states, NULL)) return NULL;
    return g_steal_pointer(&ratios);
}

bool cd_lrt_shuffle_test(const cd_run_tests *self) {
    size_t records = self->source->count, count = self->run_count;
    if (records > UINT32_MAX)
        return cd_fail("the shuffle test takes at most %u records", UINT32_MAX);
    g_autoptr(cd_data) data = cd_data_of_source(self->model, self->source);
    g_autofree double *ratios = data ? all_ratios(self) : NULL;
    if (!ratios) return false;
    g_autofree bool *breaks = find_breaks(self);
    g_autofree cd_observed_scores *observed = cd_fdr_sort_scores(self->scores, count);
    g_autofree uint64_t *reached = g_new0(uint64_t, count + 1);
    const cd_header *header = self->source->header;
    const cd_column *states = &header->columns[cd_header_role(header, CD_ROLE_STATE)];
    bool viterbi = g_strcmp0(states->attributes.method, "posterior") != 0, done = true;
#pragma omp parallel reduction(&& : done)
    {
        g_autofree uint32_t *order = g_new(uint32_t, records + 1);
        g_autofree uint16_t *path = g_new0(uint16_t, records + 1);
        g_autofree uint64_t *own = g_new0(uint64_t, count + 1);
#pragma omp for schedule(dynamic)
        for (size_t draw = 0; draw < self->shuffles; draw++) {
            cd_random random = cd_random_stream(self->seed, draw);
            for (const cd_tested_sample *one = self->samples;
                 one < self->samples + self->sample_count; one++)
                shuffle_runs(self->runs + one->first_run, one->end_run - one->first_run, &random,
                             order);
            cd_shuffle shuffle = {ratios, order};
            done = done && cd_engine_decode_shuffled(self->model, data, &shuffle, viterbi, path);
            if (done) count_runs(self, &shuffle, path, breaks, observed, own);
            cd_progress("shuffle %zu of %zu", draw + 1, self->shuffles);
        }
#pragma omp critical(add_reached)
        for (size_t r = 0; r <= count; r++) reached[r] += own[r];
    }
    if (done) cd_fdr_pooled(observed, reached, self->shuffles, self->scores, count, self->q);
    return done;
}
