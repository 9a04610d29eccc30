/* The scanner of runs, against its rule applied to one record after another. */
#include <criterion/criterion.h>
#include <math.h>

#include "base/random.h"
#include "stream/runs.h"

#define RECORDS 30000

enum { START, END, STATE, DOMAIN, Q, LABEL };

typedef struct {
    cd_kind kind;
    bool numbered, touching;
    size_t chromosomes[RECORDS];
    double columns[LABEL][RECORDS];
    size_t next, gathered; /* the record that the next run must start at, and records seen */
    size_t runs;
} planted_runs;

static bool one_in(cd_random *random, double chances) {
    return cd_random_uniform(random) * chances < 1;
}

/* Events are rare in every other 5,000 records, so that runs span blocks and columns pack as
 * series. Domain numbers rise in steps of `stride`, which chooses their packing. */
static void plant(planted_runs *own, uint64_t seed, double stride) {
    cd_random random = cd_random_stream(seed, 0);
    double start = 0, state = 1, domain = 1;
    for (size_t i = 0, chromosome = 0; i < RECORDS; i++) {
        double rarity = i / 5000 % 2 ? 3000 : 12;
        chromosome += i % 11000 == 10999;
        start += one_in(&random, rarity) ? 30 : 10;
        if (one_in(&random, rarity)) state = one_in(&random, 4) ? NAN : 1 + (double)(i % 3 * 200);
        if (one_in(&random, rarity)) domain += stride;
        const double cells[LABEL] = {start, start + 10, state, domain, 1 / domain};
        own->chromosomes[i] = chromosome;
        for (size_t c = 0; c < LABEL; c++) own->columns[c][i] = cells[c];
    }
}

static const char *label_of(double state) { return state == 1 ? "first" : "another"; }

static cd_source *source_of(const planted_runs *own, size_t block_size) {
    g_autoptr(cd_header) header = cd_header_new(own->kind);
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    cd_header_put(header, "state", CD_INTEGER, CD_ROLE_STATE);
    cd_header_put(header, "domain", CD_INTEGER, own->numbered ? CD_ROLE_DOMAIN : CD_ROLE_OTHER);
    cd_header_put(header, "q", CD_REAL, CD_ROLE_Q);
    cd_header_put(header, "label", CD_TEXT, CD_ROLE_LABEL);
    cd_source *source = cd_source_new(header, 0);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t first = 0, count; first < RECORDS; first += count) {
        count = 1;
        while (count < MIN(block_size, RECORDS - first) &&
               own->chromosomes[first + count] == own->chromosomes[first])
            count++;
        cd_block_reset(block, 0, own->chromosomes[first], count);
        for (size_t c = 0; c < LABEL; c++)
            memcpy(cd_block_put_numbers(block, c), own->columns[c] + first, count * sizeof(double));
        const char *labels[CD_BLOCK_RECORDS];
        for (size_t i = 0; i < count; i++) labels[i] = label_of(own->columns[STATE][first + i]);
        cd_block_put_texts(block, LABEL, labels);
        cr_assert(cd_source_append(source, block));
    }
    return source;
}

static size_t state_at(const planted_runs *own, size_t i) {
    return isnan(own->columns[STATE][i]) ? 0 : (size_t)own->columns[STATE][i];
}

/* What parts record i from the one before it, or -1. */
static int boundary_at(const planted_runs *own, size_t i) {
    if (i == 0 || i == RECORDS || own->chromosomes[i] != own->chromosomes[i - 1])
        return CD_RUN_SEQUENCE;
    if ((own->kind == CD_KIND_BINS || own->touching) &&
        own->columns[START][i] != own->columns[END][i - 1])
        return CD_RUN_GAP;
    if (state_at(own, i) != state_at(own, i - 1)) return CD_RUN_STATE;
    bool renumbered = own->columns[DOMAIN][i] != own->columns[DOMAIN][i - 1];
    return renumbered || own->kind == CD_KIND_SEGMENTS ? CD_RUN_DOMAIN : -1;
}

static void count_records(const cd_run *run, cd_block *block, size_t first, size_t end,
                          void *context) {
    planted_runs *own = context;
    if (run->first + run->count == own->gathered &&
        cd_block_numbers(block, START)[first] == own->columns[START][own->gathered])
        own->gathered += end - first;
}

static bool is_next_run(const cd_run *run, void *context) {
    planted_runs *own = context;
    size_t first = own->next, sequence = first < 10999 ? 0 : first < 21999 ? 10999 : 21999;
    do own->next++;
    while (boundary_at(own, own->next) < 0);
    own->runs++;
    return run->first == first && run->count == own->next - first && run->size == run->count &&
           run->offset == first - sequence && run->chromosome == own->chromosomes[first] &&
           (int)run->boundary == boundary_at(own, first) && run->state == state_at(own, first) &&
           run->start == own->columns[START][first] &&
           run->end == own->columns[END][own->next - 1] &&
           strcmp(run->label, label_of(own->columns[STATE][first])) == 0 &&
           cd_run_result(run, CD_ROLE_Q) == own->columns[Q][first] &&
           isnan(cd_run_result(run, CD_ROLE_SCORE)) && own->gathered == own->next;
}

Test(runs, follow_the_rule_in_any_kind_packing_and_size_of_block) {
    static const size_t block_sizes[] = {1, 7, 1000, CD_BLOCK_RECORDS};
    static const double strides[] = {1, 1000, 1e7};
    for (size_t i = 0; i < 48; i++) {
        g_autofree planted_runs *own = g_new0(planted_runs, 1);
        own->kind = (cd_kind)(i / 4 % 3);
        own->numbered = i / 12 % 2;
        own->touching = i / 24;
        plant(own, i, strides[i % 3]);
        g_autoptr(cd_source) source = source_of(own, block_sizes[i % 4]);
        cd_run_scan scan = {STATE, is_next_run, count_records, own, own->touching};
        cr_assert(cd_runs_each(source, scan), "case %zu, run %zu", i, own->runs);
        cr_assert_eq(own->next, RECORDS);
    }
}
