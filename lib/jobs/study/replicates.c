#include "jobs/study/replicates.h"

#include <math.h>

#include "base/message.h"
#include "base/order.h"
#include "base/pipeline.h"
#include "base/random.h"

/* Stretches. */

/* A tile belongs to one stretch, and may be the neighbour of another. */
typedef struct cd_shared_tile {
    cd_tile *tile;
} shared_tile;

typedef struct {
    cd_panel *panel;
    const cd_stretch_job *job;
    shared_tile *last, *next; /* the last of the stretch before, and the one after that; or NULL */
} stretch_walk;

typedef struct {
    cd_stretch stretch;
    GDestroyNotify free_result;
} stretch_slot;

static void clear_tile(void *shared) { cd_tile_free(((shared_tile *)shared)->tile); }

static void release_tile(shared_tile *shared) {
    if (shared) g_atomic_rc_box_release_full(shared, clear_tile);
}

static shared_tile *read_tile(cd_panel *panel) {
    shared_tile *shared = g_atomic_rc_box_new(shared_tile);
    shared->tile = cd_tile_new(panel);
    if (cd_panel_next(panel, shared->tile)) return shared;
    release_tile(shared);
    return NULL;
}

static bool are_neighbours(const shared_tile *first, const shared_tile *second) {
    return first && second && first->tile->chromosome == second->tile->chromosome;
}

static void *new_slot(void *context) {
    const stretch_walk *walk = context;
    size_t states = walk->panel->states, rows = CD_STRETCH_ROWS + 2 * (size_t)CD_EVIDENCE_REACH;
    stretch_slot *slot = g_new0(stretch_slot, 1);
    slot->free_result = walk->job->free_result;
    slot->stretch.panel = walk->panel;
    slot->stretch.posteriors = g_new0(float, (cd_forecast_stride(states) * CD_TILE_ROWS));
    slot->stretch.evidence = g_new(float, (cd_evidence_size(states) * rows));
    return slot;
}

static void empty_slot(stretch_slot *slot) {
    for (size_t i = 0; i < G_N_ELEMENTS(slot->stretch.shared); i++)
        release_tile(g_steal_pointer(&slot->stretch.shared[i]));
    g_clear_pointer(&slot->stretch.result, slot->free_result);
    slot->stretch.rows = slot->stretch.tile_count = 0;
}

static void free_slot(void *slot) {
    empty_slot(slot);
    g_free(((cd_stretch *)slot)->posteriors);
    g_free(((cd_stretch *)slot)->evidence);
    g_free(slot);
}

static bool read_stretch(void *context, void *slot, bool *ended) {
    stretch_walk *walk = context;
    cd_stretch *stretch = slot;
    empty_slot(slot);
    if ((*ended = !walk->next)) return true;
    if (are_neighbours(walk->last, walk->next)) stretch->shared[0] = g_steal_pointer(&walk->last);
    release_tile(walk->last);
    shared_tile *own;
    do {
        own = stretch->shared[stretch->tile_count + 1] = walk->next;
        stretch->tiles[stretch->tile_count++] = own->tile;
        stretch->rows += own->tile->count;
        walk->next = read_tile(walk->panel);
    } while (stretch->tile_count < CD_STRETCH_TILES && are_neighbours(own, walk->next));
    if (are_neighbours(own, walk->next))
        stretch->shared[stretch->tile_count + 1] = g_atomic_rc_box_acquire(walk->next);
    walk->last = g_atomic_rc_box_acquire(own);
    cd_progress("%zu records compared", own->tile->first + own->tile->count);
    return true;
}

static bool work_on_stretch(void *context, void *slot) {
    const cd_stretch_job *job = ((stretch_walk *)context)->job;
    job->work(job->context, slot);
    return true;
}

static bool write_stretch(void *context, void *slot) {
    const cd_stretch_job *job = ((stretch_walk *)context)->job;
    return job->write(job->context, slot);
}

bool cd_stretches_each(cd_panel *panel, const cd_stretch_job *job) {
    static const cd_pipeline stages = {.new_slot = new_slot,
                                       .free_slot = free_slot,
                                       .read = read_stretch,
                                       .work = work_on_stretch,
                                       .write = write_stretch};
    cd_panel_rewind(panel);
    stretch_walk walk = {panel, job, .next = read_tile(panel)};
    bool done = cd_pipeline_run(&stages, &walk);
    release_tile(walk.last);
    release_tile(walk.next);
    return done;
}

const float *cd_stretch_evidence(cd_stretch *stretch, size_t sample) {
    size_t states = stretch->panel->states, size = cd_evidence_size(states), rows = 0;
    for (size_t i = 0; i < stretch->tile_count + 2; i++) {
        if (!stretch->shared[i]) continue;
        const cd_tile *tile = stretch->shared[i]->tile;
        size_t first = i == 0 ? tile->count - CD_EVIDENCE_REACH : 0;
        size_t end = i > stretch->tile_count ? MIN(tile->count, CD_EVIDENCE_REACH) : tile->count;
        cd_tile_posteriors(stretch->panel, tile, sample, stretch->posteriors);
        cd_evidence_start(stretch->evidence + rows * size, states, end - first,
                          stretch->posteriors + first, CD_TILE_ROWS);
        rows += end - first;
    }
    cd_evidence_spread(stretch->evidence, states, rows);
    return stretch->evidence + (stretch->shared[0] ? CD_EVIDENCE_REACH * size : 0);
}

/* Learning. A large genome is sampled, so that each state gives about as many trials. Rows where
 * the replicates differ teach the most, and are taken more often. Weights undo both choices. */

#define SPLIT_PREFERENCE 4

/* A replicate is weak if its doubt is so many times the group's median; good ones stay below 1.4.
 * A median below the least doubt counts as that. */
#define WEAK_DOUBT 1.5
#define LEAST_DOUBT 0.002

/* Limits on calls times states, before that preference. */
#define MOST_CELLS 1.5e6
#define LEAST_CELLS 3e5
#define ALL_GROUPS_CELLS 6e6

typedef struct {
    const cd_panel *panel;
    const cd_replicates *groups;
    size_t count;
    uint64_t seed;
    double *rates;     /* [group][state]: what a call adds to the chance that its row is taken */
    GPtrArray *trials; /* cd_trials for each group */
} trial_draw;

static GPtrArray *new_trials(size_t groups, size_t states) {
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)cd_trials_free);
    while (all->len < groups) g_ptr_array_add(all, cd_trials_new(states));
    return all;
}

static double *choose_rates(const cd_panel *panel, const cd_replicates *groups, size_t count) {
    size_t states = panel->states;
    double *rates = g_new(double, (count * states));
    double cells = CLAMP(ALL_GROUPS_CELLS / (double)count, LEAST_CELLS, MOST_CELLS);
    for (size_t g = 0; g < count; g++)
        for (size_t k = 0; k < states; k++) {
            double calls = 0, rows = cells / (double)(states * states * groups[g].count);
            for (size_t s = groups[g].first; s < groups[g].first + groups[g].count; s++)
                calls += panel->sizes[s * states + k];
            rates[g * states + k] = rows / fmax(calls, 1);
        }
    return rates;
}

/* The chance that a row is taken, and the number of its calls. */
static double chance_of_row(const cd_stretch *stretch, const cd_replicates *group,
                            const double *rates, size_t row, size_t *calls) {
    double chance = 0;
    size_t previous = CD_NO_STATE;
    bool split = false, answered = false;
    for (size_t s = group->first; s < group->first + group->count; s++) {
        size_t state = cd_stretch_state(stretch, s, row);
        if (state == CD_NO_STATE) continue;
        split |= (*calls)++ > 0 && state != previous;
        answered |= group->complete[s - group->first];
        chance += rates[previous = state];
    }
    return *calls < 2 || !answered ? 0 : MIN(1, split ? SPLIT_PREFERENCE * chance : chance);
}

static void draw_from_group(const trial_draw *draw, cd_stretch *stretch, size_t index) {
    const cd_replicates *group = &draw->groups[index];
    cd_trials *trials = ((GPtrArray *)stretch->result)->pdata[index];
    size_t states = draw->panel->states, taken = 0;
    const cd_tile *tile = stretch->tiles[0];
    uint64_t place = g_str_hash(cd_names_at(draw->panel->header->chromosomes, tile->chromosome));
    cd_random random = cd_random_stream(draw->seed, (place << 32) + (uint64_t)tile->start[0]);
    size_t rows[CD_STRETCH_ROWS], next_call[CD_STRETCH_ROWS];
    for (size_t row = 0; row < stretch->rows; row++) {
        size_t calls = 0;
        double chance = chance_of_row(stretch, group, draw->rates + index * states, row, &calls);
        if (cd_random_uniform(&random) >= chance) continue;
        rows[taken] = row;
        next_call[taken++] = cd_trials_add(trials, calls, 1 / chance);
    }
    for (size_t s = group->first; taken > 0 && s < group->first + group->count; s++) {
        const float *evidence = cd_stretch_evidence(stretch, s);
        for (size_t i = 0; i < taken; i++) {
            size_t state = cd_stretch_state(stretch, s, rows[i]);
            if (state == CD_NO_STATE) continue;
            cd_trials_set_call(trials, next_call[i]++,
                               (cd_shown){(uint32_t)(s - group->first), (uint16_t)state,
                                          group->complete[s - group->first]},
                               evidence + rows[i] * cd_evidence_size(states));
        }
    }
}

static void draw_trials(void *context, cd_stretch *stretch) {
    const trial_draw *draw = context;
    stretch->result = new_trials(draw->count, draw->panel->states);
    for (size_t g = 0; g < draw->count; g++) draw_from_group(draw, stretch, g);
}

static bool keep_trials(void *context, cd_stretch *stretch) {
    const trial_draw *draw = context;
    for (size_t g = 0; g < draw->count; g++)
        cd_trials_append(draw->trials->pdata[g], ((GPtrArray *)stretch->result)->pdata[g]);
    return true;
}

/* A replicate's doubt is the mean share of its posteriors outside the likeliest state. It is NaN
 * for one that is not typical. */
static double *measure_doubts(const cd_trials *trials, size_t replicates) {
    double *doubts = g_new0(double, replicates);
    g_autofree double *rows = g_new0(double, replicates);
    for (guint i = 0; i < trials->trials->len; i++) {
        const cd_trial *trial = &g_array_index(trials->trials, cd_trial, i);
        for (size_t call = trial->first; call < trial->first + trial->count; call++) {
            cd_shown shown = g_array_index(trials->shown, cd_shown, call);
            if (!shown.typical) continue;
            const float *posteriors = cd_trials_evidence(trials, call);
            float most = 0, sum = 0;
            for (size_t k = 0; k < trials->states; k++)
                sum += posteriors[k], most = MAX(most, posteriors[k]);
            doubts[shown.replicate] += trial->weight * (sum - most);
            rows[shown.replicate] += trial->weight;
        }
    }
    for (size_t r = 0; r < replicates; r++) doubts[r] /= rows[r];
    return doubts;
}

/* A weak replicate misses faint states. If it were foretold too, the consensus would follow it. */
static void set_weak_aside(const cd_replicates *group, cd_trials *trials) {
    g_autofree double *doubts = measure_doubts(trials, group->count);
    g_autoptr(GArray) known = g_array_new(false, false, sizeof(double));
    for (size_t r = 0; r < group->count; r++)
        if (!isnan(doubts[r])) g_array_append_val(known, doubts[r]);
    g_array_sort(known, cd_order_numbers);
    double usual = fmax(g_array_index(known, double, (known->len - 1) / 2), LEAST_DOUBT);
    for (size_t r = 0; r < group->count; r++)
        if (doubts[r] > WEAK_DOUBT * usual)
            cd_say("%s is %.1f times as unsure of its states as its replicates; the confidence is "
                   "for a replicate like them",
                   group->names[r], doubts[r] / usual);
    for (guint i = 0; i < trials->trials->len; i++) {
        cd_trial *trial = &g_array_index(trials->trials, cd_trial, i);
        cd_shown *shown = &g_array_index(trials->shown, cd_shown, trial->first);
        bool answered = false;
        for (size_t r = 0; r < trial->count; r++)
            answered |= shown[r].typical = doubts[shown[r].replicate] <= WEAK_DOUBT * usual;
        if (!answered) trial->weight = 0;
    }
}

bool cd_replicates_learn(cd_panel *panel, cd_replicates *groups, size_t count, uint64_t seed) {
    g_autofree double *rates = choose_rates(panel, groups, count);
    g_autoptr(GPtrArray) trials = new_trials(count, panel->states);
    trial_draw draw = {panel, groups, count, seed, rates, trials};
    cd_stretch_job job = {draw_trials, keep_trials, (GDestroyNotify)g_ptr_array_unref, &draw};
    if (!cd_stretches_each(panel, &job)) return false;

    size_t replicated = 0;
    for (size_t g = 0; g < count; g++) {
        cd_trials *own = trials->pdata[g];
        if ((groups[g].trials = own->trials->len) == 0) continue;
        set_weak_aside(&groups[g], own);
        groups[g].forecast = cd_forecast_fit(own);
        groups[g].pool = cd_opinion_pool_fit(own, groups[g].count, groups[g].forecast);
        replicated++;
    }
    if (replicated == 0 || replicated == count) return true;

    g_autoptr(cd_trials) all = cd_trials_new(panel->states);
    while (trials->len > 0) {
        g_autoptr(cd_trials) own = g_ptr_array_steal_index(trials, trials->len - 1);
        cd_trials_append(all, own);
    }
    cd_forecast *shared = cd_forecast_fit(all);
    for (cd_replicates *group = groups; group < groups + count; group++) {
        if (group->forecast) continue;
        group->forecast = cd_forecast_ref(shared);
        group->trials = all->trials->len;
    }
    cd_forecast_unref(shared);
    return true;
}

void cd_replicates_clear(cd_replicates *group) {
    cd_forecast_unref(group->forecast);
    g_free(group->pool);
}
