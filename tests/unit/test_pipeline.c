#include <criterion/criterion.h>
#include <omp.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/pipeline.h"
#include "base/random.h"

enum { READ, WORK, WRITE, STAGES, NEVER = 1000 };

/* Items are the numbers from 0, and the work squares them. */
typedef struct {
    uint64_t seed;
    size_t count, fails_at[STAGES];
    size_t read, written, slots;
    GThread *caller;
    atomic_int live_slots, inside[STAGES];
    atomic_bool overlapped, disordered, left_caller;
} squares;

typedef struct {
    squares *owner;
    size_t number, square;
} square_slot;

static void *new_square(void *context) {
    squares *self = context;
    self->slots++;
    self->live_slots++;
    square_slot *slot = g_new0(square_slot, 1);
    slot->owner = self;
    return slot;
}

static void free_square(void *slot) {
    ((square_slot *)slot)->owner->live_slots--;
    g_free(slot);
}

/* Sleeps at random, so that the threads overtake one another. */
static bool pass_stage(squares *self, int stage, size_t number) {
    if (self->inside[stage]++ > 0 && stage != WORK) self->overlapped = true;
    if (g_thread_self() != self->caller) self->left_caller = true;
    cd_random random = cd_random_stream(self->seed, number * STAGES + (size_t)stage);
    if (cd_random_below(&random, 4) == 0) g_usleep(cd_random_below(&random, 200));
    self->inside[stage]--;
    return number != self->fails_at[stage] || cd_fail("stage %d of item %zu", stage, number);
}

static bool read_number(void *context, void *slot, bool *ended) {
    squares *self = context;
    size_t number = ((square_slot *)slot)->number = self->read++;
    *ended = number == self->count;
    return *ended || pass_stage(self, READ, number);
}

static bool square_number(void *context, void *pointer) {
    square_slot *slot = pointer;
    slot->square = slot->number * slot->number;
    return pass_stage(context, WORK, slot->number);
}

static bool write_square(void *context, void *pointer) {
    squares *self = context;
    const square_slot *slot = pointer;
    if (slot->square != self->written * self->written) self->disordered = true;
    if (!pass_stage(self, WRITE, slot->number)) return false;
    self->written++;
    return true;
}

static const cd_pipeline squaring = {.new_slot = new_square,
                                     .free_slot = free_square,
                                     .read = read_number,
                                     .work = square_number,
                                     .write = write_square};

/* Runs a pipeline of a random shape, and checks what holds whether it fails or not. */
static bool run_squares(squares *self, cd_random *random) {
    size_t threads = 1 + cd_random_below(random, 6);
    omp_set_num_threads((int)threads);
    cd_pipeline pipeline = squaring;
    pipeline.most_threads = cd_random_below(random, 6);
    pipeline.slots_per_thread = cd_random_below(random, 4);
    pipeline.work_is_parallel = cd_random_below(random, 4) == 0;
    if (pipeline.most_threads) threads = MIN(threads, pipeline.most_threads);
    size_t slots = threads * (pipeline.slots_per_thread ? pipeline.slots_per_thread : 2);

    self->caller = g_thread_self();
    cd_error_clear();
    bool done = cd_pipeline_run(&pipeline, self);
    cr_assert(!self->overlapped && !self->disordered);
    cr_assert_leq(self->slots, threads == 1 ? 1 : pipeline.work_is_parallel ? 2 : slots);
    cr_assert_eq(self->live_slots, 0);
    cr_assert(threads > 1 || !self->left_caller);
    return done;
}

Test(pipeline, writes_every_item_in_order_from_few_slots) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        cd_random random = cd_random_stream(seed, NEVER);
        squares self = {seed, seed % 40, .fails_at = {NEVER, NEVER, NEVER}};
        cr_assert(run_squares(&self, &random));
        cr_assert_eq(self.written, self.count);
        cr_assert_eq(self.read, self.count + 1);
    }
}

Test(pipeline, stops_at_the_first_failure_in_the_order_of_the_input) {
    for (uint64_t seed = 0; seed < 400; seed++) {
        cd_random random = cd_random_stream(seed, NEVER);
        squares self = {seed, .count = NEVER};
        int first = READ;
        for (int stage = READ; stage < STAGES; stage++) {
            self.fails_at[stage] = seed % 10 + cd_random_below(&random, 6);
            if (self.fails_at[stage] < self.fails_at[first]) first = stage;
        }
        cr_assert_not(run_squares(&self, &random));
        cr_assert_eq(self.written, self.fails_at[first]);
        cr_assert_leq(self.read, self.written + self.slots);
        g_autofree char *expected = g_strdup_printf("stage %d of item %zu", first, self.written);
        cr_assert_str_eq(cd_error_message(), expected);
    }
}

static bool square_with_a_team(void *context, void *slot) {
    int team = 0;
#pragma omp parallel reduction(+ : team)
    team++;
    return team == 3 && square_number(context, slot);
}

Test(pipeline, leaves_all_threads_to_work_that_is_parallel_itself) {
    omp_set_max_active_levels(1);
    omp_set_num_threads(3);
    cd_pipeline pipeline = squaring;
    pipeline.work = square_with_a_team;
    pipeline.work_is_parallel = true;
    squares self = {1, 20, .fails_at = {NEVER, NEVER, NEVER}, .caller = g_thread_self()};
    cr_assert(cd_pipeline_run(&pipeline, &self));
    cr_assert(self.written == 20 && self.left_caller);
}

Test(pipeline, stays_on_its_thread_inside_a_parallel_region) {
    bool alone = true;
#pragma omp parallel num_threads(2) reduction(&& : alone)
    {
        squares self = {1, 20, .fails_at = {NEVER, NEVER, NEVER}, .caller = g_thread_self()};
        alone = cd_pipeline_run(&squaring, &self) && self.written == 20 && !self.left_caller;
    }
    cr_assert(alone);
}
