#include "stats/r2_draws.h"

#include "base/random.h"

cd_r2_pool *cd_r2_pool_new(const cd_formula *formula, cd_rows rows) {
    size_t width = formula->predictor_count + 2;
    cd_r2_pool *pool = g_malloc(sizeof *pool + rows.count * width * sizeof(double));
    *pool = (cd_r2_pool){.count = rows.count, .width = width};
    double *values = pool->values;
    for (size_t i = 0; i < rows.count; i++) values[i * width] = 1;
    for (size_t j = 1; j < width; j++) {
        const double *column = j + 1 < width ? formula->predictors[j - 1] : formula->response;
        double mean = 0;
        for (size_t i = 0; i < rows.count; i++) mean += column[rows.index[i]] / (double)rows.count;
        for (size_t i = 0; i < rows.count; i++)
            values[i * width + j] = column[rows.index[i]] - mean;
        pool->centre = mean;
    }
    return pool;
}

double cd_r2_of(const cd_r2_pool *pool, const uint32_t *records, size_t count) {
    double r2[CD_SUBSET_DRAWS];
    CD_SIMD_PICK(cd_subset_r2)(pool, records, 0, &count, 1, r2);
    return r2[0];
}

/* Copies of the records for the draws from `first` on, each with a random choice at its front. */
static uint32_t *shuffled(const uint32_t *records, size_t count, size_t chosen, uint64_t seed,
                          size_t first) {
    uint32_t *lists = g_new(uint32_t, (CD_SUBSET_DRAWS * count));
    for (size_t i = 0; i < CD_SUBSET_DRAWS; i++) {
        cd_random random = cd_random_stream(seed, first + i);
        memcpy(lists + i * count, records, count * sizeof *records);
        cd_random_shuffle(&random, lists + i * count, count, chosen);
    }
    return lists;
}

void cd_r2_draw_sets(const cd_r2_pool *pool, const size_t *sizes, size_t size_count, uint64_t seed,
                     size_t draws, double *r2) {
    g_autofree uint32_t *all = g_new(uint32_t, pool->count);
    for (size_t i = 0; i < pool->count; i++) all[i] = (uint32_t)i;
#pragma omp parallel for schedule(dynamic)
    for (size_t first = 0; first < draws; first += CD_SUBSET_DRAWS) {
        g_autofree uint32_t *lists = shuffled(all, pool->count, sizes[size_count - 1], seed, first);
        g_autofree double *found = g_new(double, (size_count * CD_SUBSET_DRAWS));
        CD_SIMD_PICK(cd_subset_r2)(pool, lists, pool->count, sizes, size_count, found);
        for (size_t size = 0; size < size_count; size++)
            memcpy(r2 + size * draws + first, found + size * CD_SUBSET_DRAWS,
                   MIN(CD_SUBSET_DRAWS, draws - first) * sizeof *found);
    }
}

void cd_r2_draw_splits(const cd_r2_pool *pool, const uint32_t *records, size_t count, size_t chosen,
                       uint64_t seed, size_t draws, double *differences) {
    size_t fewer = MIN(chosen, count - chosen), more = count - fewer;
#pragma omp parallel for schedule(dynamic)
    for (size_t first = 0; first < draws; first += CD_SUBSET_DRAWS) {
        g_autofree uint32_t *lists = shuffled(records, count, fewer, seed, first);
        double small[CD_SUBSET_DRAWS], large[CD_SUBSET_DRAWS];
        CD_SIMD_PICK(cd_subset_r2)(pool, lists, count, &fewer, 1, small);
        CD_SIMD_PICK(cd_subset_r2)(pool, lists + fewer, count, &more, 1, large);
        for (size_t i = 0; i < CD_SUBSET_DRAWS && first + i < draws; i++)
            differences[first + i] = fewer == chosen ? small[i] - large[i] : large[i] - small[i];
    }
}
