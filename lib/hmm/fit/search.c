/* Successive halving: many starts run briefly, and the worse half is dropped after each round. On
 * large data the early rounds run on a small subsample and the later ones on a larger, and only the
 * best start is fitted to all the records. In between, split and merge tries to better the best. */
#include "hmm/fit/search.h"

#include <math.h>

#include "base/random.h"
#include "hmm/fit/split_merge.h"

#define SUBSAMPLE_RECORDS_PER_STATE 3072
#define FEWEST_SUBSAMPLE_RECORDS 32768
#define SUBSAMPLE_GROWTH 6 /* of the subsample, from the first to the second */
#define FIRST_ROUND 9      /* iterations */
#define PROPOSALS_KEPT 4   /* of split and merge, after a third of a round */
#define RUNNERS_UP 2
#define STUCK 1.25 /* k-means that end this far above most others' sum of squares are not run */
#define SAME_OPTIMUM 1e-5 /* log-likelihood for each record */

#define STRETCH 128      /* records that a subsample keeps together */
#define STRATUM_STEP 3.0 /* in signal and in rate, from one stratum to the next */
#define FEWEST_DRAWN 4
#define LARGEST_SQUARE 100.0 /* so that a few wild values do not take the whole draw */
#define LEAST_WEIGHT 0.01    /* of a value at its mean, or missing */

/* A subsample is a small part of large data, for trying starts on.
 *
 * Most of a genome is quiet, and optima differ in how they divide the rare records that are not. So
 * stretches of records are put in strata by their summed squared z-scores, the strata with more
 * signal are drawn more densely, and each is weighted by the inverse of its rate. Within a stratum
 * the draw is at equal steps, so that no sample or chromosome is passed over. */
typedef struct {
    cd_problem weighted; /* its log-likelihood estimates that of all the records */
    cd_problem plain;    /* the same records as one part, in which the rare ones are common */
    GPtrArray *data;     /* of cd_data: the parts of both; NULL until it is drawn */
} subsample;

static void clear_subsample(subsample *subset) {
    cd_problem_clear(&subset->weighted);
    cd_problem_clear(&subset->plain);
    if (subset->data) g_ptr_array_unref(subset->data);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(subsample, clear_subsample)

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

static void weigh_page(const cd_data *data, size_t index, double *weights) {
    g_autoptr(GByteArray) room = g_byte_array_new();
    const cd_page *page = cd_data_page(data, index, room);
    for (size_t e = 0; e < data->specs->len; e++) {
        const cd_plugin_setup *setup = cd_data_setup(data, e);
        for (size_t c = 0; c < setup->responses; c++)
            weigh_column(page, cd_data_column(data, e, c), &setup->columns[c], weights);
    }
}

/* Gives each stretch its stratum, the second of which is that of the average stretch. */
static void stratify(const cd_data *data, size_t stretches, uint8_t *strata) {
    size_t in_page = CD_PAGE_RECORDS / STRETCH;
    g_autofree double *weights = g_new0(double, cd_round_up(stretches, in_page));
#pragma omp parallel for
    for (size_t first = 0; first < stretches; first += in_page)
        weigh_page(data, first / in_page, weights + first);
    double mean = 0;
    for (size_t s = 0; s < stretches; s++) mean += weights[s] / (double)stretches;
    for (size_t s = 0; s < stretches; s++) {
        double stratum = 1 + round(log(weights[s] / mean) / log(STRATUM_STEP));
        strata[s] = (uint8_t)CLAMP(stratum, 0, CD_PROBLEM_PARTS - 1);
    }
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

static bool add_part(subsample *subset, cd_problem *to, const cd_data *all, const bool *keep,
                     double weight) {
    cd_data *part = cd_data_subset(all, STRETCH, keep, SIZE_MAX);
    if (part) g_ptr_array_add(subset->data, part);
    return part && cd_problem_add(to, part, weight);
}

/* About `records` of the records of a problem with one part. */
static bool draw_subsample(const cd_problem *problem, size_t records, uint64_t seed,
                           subsample *subset) {
    size_t stretches = (problem->records + STRETCH - 1) / STRETCH, sizes[CD_PROBLEM_PARTS] = {0};
    g_autofree uint8_t *strata = g_new(uint8_t, stretches);
    stratify(problem->parts[0], stretches, strata);
    for (size_t s = 0; s < stretches; s++) sizes[strata[s]]++;
    double claims = 0;
    for (size_t j = 0; j < CD_PROBLEM_PARTS; j++)
        claims += (double)sizes[j] * pow(STRATUM_STEP, (double)j);

    subset->data = g_ptr_array_new_with_free_func((GDestroyNotify)cd_data_free);
    g_autofree bool *keep = g_new(bool, stretches), *kept = g_new0(bool, stretches);
    cd_random random = cd_random_stream(seed, records);
    for (size_t j = 0; j < CD_PROBLEM_PARTS; j++) {
        if (!sizes[j]) continue;
        double size = (double)sizes[j],
               rate = (double)records / STRETCH * pow(STRATUM_STEP, (double)j) / claims;
        double drawn = fmin(size, fmax(round(size * rate), FEWEST_DRAWN));
        keep_evenly(strata, stretches, j, sizes[j], (size_t)drawn, &random, keep);
        if (!add_part(subset, &subset->weighted, problem->parts[0], keep, size / drawn))
            return false;
        for (size_t s = 0; s < stretches; s++) kept[s] |= keep[s];
    }
    return add_part(subset, &subset->plain, problem->parts[0], kept, 1);
}

/* A pool is an array of cd_em. Once it has been ranked, the best comes first. */
static cd_em **fits_of(const GPtrArray *pool) { return (cd_em **)pool->pdata; }

static GPtrArray *pool_new(size_t count) {
    GPtrArray *pool = g_ptr_array_new_with_free_func((GDestroyNotify)cd_em_free);
    g_ptr_array_set_size(pool, (gint)count);
    return pool;
}

/* Fewer starts where each costs more. */
static size_t default_starts(const cd_problem *problem, const cd_fit_settings *settings) {
    size_t states = settings->states;
    if (states == 1 || settings->tolerance == 0) return 1;
    size_t work = problem->records * states * (states + problem->parts[0]->columns);
    if (work > 40000000) return work > 400000000 ? 6 : 12;
    if (cd_problem_has_folds(problem)) return 12; /* its split and merge does more */
    return problem->has_predictors || work < 100000 ? 32 : 24;
}

static void drop_stuck(GPtrArray *pool, const double *squares) {
    for (guint i = pool->len, count = pool->len; i-- > 0;) {
        size_t far_better = 0;
        for (guint j = 0; j < count; j++) far_better += squares[i] > STUCK * squares[j];
        if (2 * far_better > count) g_ptr_array_remove_index(pool, i);
    }
}

/* The starts will be fitted to `problem`, whatever records they are made from. */
static GPtrArray *make_pool(const cd_starts *starts, const cd_problem *problem,
                            const cd_fit_settings *settings) {
    size_t count =
        settings->restarts ? settings->restarts : default_starts(starts->problem, settings);
    g_autoptr(GPtrArray) pool = pool_new(count);
    g_autofree double *squares = g_new(double, count);
    bool done = true;
#pragma omp parallel for schedule(dynamic) if (count > 1) reduction(&& : done)
    for (size_t i = 0; i < count; i++) {
        cd_model *model = done ? cd_starts_make(starts, i, &squares[i]) : NULL;
        if (model) pool->pdata[i] = cd_em_new(problem, model);
        done = model != NULL;
    }
    if (done && !settings->restarts) drop_stuck(pool, squares);
    return done ? g_steal_pointer(&pool) : NULL;
}

static bool run_fits(cd_em **fits, size_t count, size_t iterations,
                     const cd_fit_settings *settings) {
    bool done = true;
#pragma omp parallel for schedule(dynamic) if (count > 1) reduction(&& : done)
    for (size_t i = 0; i < count; i++)
        done = done && cd_em_run(fits[i], MIN(iterations, settings->most_iterations), settings);
    return done;
}

static int better_first(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED) {
    const cd_em *first = *(cd_em *const *)a, *second = *(cd_em *const *)b;
    return cd_em_is_better(second, first) - cd_em_is_better(first, second);
}

static void rank(cd_em **fits, size_t count) {
    g_qsort_with_data(fits, (gint)count, sizeof *fits, better_first, NULL); /* stable */
}

/* Each round takes the better half of the round before to twice as many iterations, until at most
 * `wanted` are left. They end at the front of the pool, and the others stay behind them. */
static bool successive_halving(GPtrArray *pool, size_t wanted, const cd_fit_settings *settings) {
    size_t iterations = FIRST_ROUND;
    for (size_t left = pool->len; left > wanted; left = (left + 1) / 2, iterations *= 2) {
        if (!run_fits(fits_of(pool), left, iterations, settings)) return false;
        rank(fits_of(pool), left);
    }
    return true;
}

static bool run_proposals(GPtrArray *proposals, const cd_fit_settings *settings) {
    if (proposals->len > PROPOSALS_KEPT) {
        if (!run_fits(fits_of(proposals), proposals->len, FIRST_ROUND / 3, settings)) return false;
        rank(fits_of(proposals), proposals->len);
        g_ptr_array_set_size(proposals, PROPOSALS_KEPT);
    }
    if (!run_fits(fits_of(proposals), proposals->len, FIRST_ROUND, settings)) return false;
    rank(fits_of(proposals), proposals->len);
    return true;
}

/* Puts a split and merge of the best fit in front of it, for as long as one does better. */
static bool split_merge(GPtrArray *pool, const cd_starts *starts, const cd_fit_settings *settings) {
    if (settings->states < CD_SPLIT_MERGE_FEWEST_STATES || settings->mixture || pool->len < 2)
        return true;
    for (size_t round = 0; round < settings->states; round++) {
        const cd_em *best = fits_of(pool)[0];
        cd_model *models[CD_SPLIT_MERGE_STARTS] = {0};
        bool made = cd_split_merge(starts, best->model, models);
        g_autoptr(GPtrArray) proposals = pool_new(0);
        for (size_t i = 0; i < CD_SPLIT_MERGE_STARTS; i++)
            if (models[i]) g_ptr_array_add(proposals, cd_em_new(best->problem, models[i]));
        if (!made || !run_proposals(proposals, settings)) return false;
        bool gains = cd_em_is_better(fits_of(proposals)[0], best);
        if (gains) g_ptr_array_insert(pool, 0, g_ptr_array_steal_index(proposals, 0));
        if (gains) continue;
        /* What loses narrowly in a subsample may win in more records. */
        for (gint i = 1; cd_problem_has_folds(best->problem) && i <= RUNNERS_UP; i++)
            g_ptr_array_insert(pool, i, g_ptr_array_steal_index(proposals, 0));
        break;
    }
    return true;
}

/* Runs the first `count` to their end, and takes the best. A state that is collapsing onto a few
 * equal records looks best until it meets its floor, so while the best fit rests on one, those that
 * were dropped are run too. */
static cd_em *finish(GPtrArray *pool, size_t count, const cd_fit_settings *settings) {
    cd_em **fits = fits_of(pool);
    for (size_t finished = 0; finished < pool->len && (!finished || fits[0]->on_floor);) {
        size_t more = MIN(count, pool->len - finished);
        if (!run_fits(fits + finished, more, SIZE_MAX, settings)) return NULL;
        rank(fits, finished += more);
    }
    return g_steal_pointer(&fits[0]);
}

/* Moves the best fits to other records, but not two that are on their way to one optimum. */
static GPtrArray *promote(GPtrArray *pool, size_t wanted, const cd_problem *to, double alike) {
    GPtrArray *promoted = pool_new(0);
    cd_em **fits = fits_of(pool);
    for (guint i = 0; i < pool->len && promoted->len < wanted; i++)
        if (i == 0 ||
            fabs(fits[i]->sums->log_likelihood - fits[i - 1]->sums->log_likelihood) > alike)
            g_ptr_array_add(promoted, cd_em_new(to, g_steal_pointer(&fits[i]->model)));
    return promoted;
}

static cd_em *run_every_start(const cd_starts *starts, const cd_problem *problem,
                              const cd_fit_settings *settings, GArray *outcomes) {
    g_autoptr(GPtrArray) pool = make_pool(starts, problem, settings);
    if (!pool || !run_fits(fits_of(pool), pool->len, SIZE_MAX, settings)) return NULL;
    cd_em **fits = fits_of(pool);
    size_t highest = 0;
    for (size_t i = 0; i < settings->restarts; i++) {
        if (outcomes) g_array_append_val(outcomes, fits[i]->sums->log_likelihood);
        if (cd_em_is_better(fits[i], fits[highest])) highest = i;
    }
    rank(fits, pool->len);
    if (settings->tolerance != 0 && !split_merge(pool, starts, settings)) return NULL;
    cd_em *best = finish(pool, pool->len, settings);
    if (best && outcomes && outcomes->len)
        g_array_index(outcomes, double, highest) = best->sums->log_likelihood;
    return best;
}

static cd_em *search_on_all(const cd_starts *starts, const cd_fit_settings *settings) {
    g_autoptr(GPtrArray) pool = make_pool(starts, starts->problem, settings);
    if (!pool || !successive_halving(pool, 2, settings) || !split_merge(pool, starts, settings))
        return NULL;
    return finish(pool, 2, settings);
}

static cd_em *search_on_subsamples(const cd_starts *starts, const cd_problem *problem,
                                   const subsample *small, const cd_fit_settings *settings) {
    cd_fit_settings unsaved = *settings;
    unsaved.checkpoint = NULL;
    g_autoptr(GPtrArray) on_small = make_pool(starts, &small->weighted, settings);
    size_t survivors = on_small ? MAX((on_small->len + 3) / 4, 2) : 0;
    size_t promoted = survivors + (cd_problem_has_folds(problem) ? 1 : 0);
    if (!on_small || !successive_halving(on_small, survivors, &unsaved) ||
        !split_merge(on_small, starts, &unsaved))
        return NULL;

    size_t records = SUBSAMPLE_GROWTH * small->plain.records;
    g_auto(subsample) large = {0};
    if (problem->records > 2 * records && !draw_subsample(problem, records, settings->seed, &large))
        return NULL;
    g_autoptr(GPtrArray) on_large =
        promote(on_small, promoted, large.data ? &large.weighted : problem,
                SAME_OPTIMUM * (double)problem->records);
    if (!successive_halving(on_large, 1, &unsaved)) return NULL;
    g_autoptr(GPtrArray) on_all = promote(on_large, on_large->len, problem, -1);
    return finish(on_all, 1, settings);
}

/* The given model was made without the columns' figures, so its parameters go into a new one. */
static cd_em *run_given(const cd_problem *problem, const cd_fit_settings *settings) {
    cd_model *model = cd_problem_model(problem, settings->initial->states);
    if (!model) return NULL;
    g_autoptr(cd_em) em = cd_em_new(problem, model);
    if (!cd_model_assign(model, settings->initial)) return NULL;
    model->distance = settings->distance;
    if (settings->mixture && !model->mixture) cd_chain_average(model);
    model->mixture = settings->mixture;
    cd_chain_tie(model);
    return cd_em_run(em, settings->most_iterations, settings) ? g_steal_pointer(&em) : NULL;
}

cd_em *cd_search_starts(const cd_problem *problem, const cd_fit_settings *settings,
                        GArray *outcomes) {
    if (settings->initial) return run_given(problem, settings);
    size_t records = MAX(FEWEST_SUBSAMPLE_RECORDS, SUBSAMPLE_RECORDS_PER_STATE * settings->states);
    g_auto(subsample) small = {0};
    if (problem->records > 3 * records && !draw_subsample(problem, records, settings->seed, &small))
        return NULL;
    g_auto(cd_starts) starts = cd_starts_of(small.data ? &small.plain : problem, settings);
    if (settings->restarts || default_starts(problem, settings) == 1)
        return run_every_start(&starts, problem, settings, outcomes);
    return small.data ? search_on_subsamples(&starts, problem, &small, settings)
                      : search_on_all(&starts, settings);
}
