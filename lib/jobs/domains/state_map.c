#include "jobs/domains/state_map.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "base/order.h"
#include "formats/genome/chromosomes.h"
#include "stats/jackknife.h"

#define BLOCK_BASES 1000000
#define FEWEST_BLOCKS 20
#define MOST_BLOCKS (1 << 20)
#define MOST_BASES ((int64_t)1 << 52)

void cd_state_map_free(cd_state_map *map) {
    if (!map) return;
    g_ptr_array_unref(map->runs);
    g_free(map->chromosomes);
    g_free(map->blocks);
    g_free(map);
}

/* --- Reading. Runs have their chromosome's coordinates, and a state's class is 1 more. --- */

typedef struct {
    size_t chromosome, first, end; /* the last two among its sample's runs */
    int64_t offset;                /* of the chromosome on the axis, once that is known */
} read_sequence;

typedef struct {
    const cd_header *header;
    cd_state_map *map;
    GPtrArray *sequences; /* a GArray of read_sequence for each sample */
    int64_t *covered;     /* bases, for each sample */
    int64_t divisor;      /* of all starts, which is the width where the stream states none */
    bool used[CD_MAX_STATES + 2];
} map_reader;

static GPtrArray *new_arrays(size_t count, guint element_size) {
    GPtrArray *arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (count-- > 0) g_ptr_array_add(arrays, g_array_new(false, false, element_size));
    return arrays;
}

static void add_run(GArray *runs, int64_t end, size_t class) {
    cd_map_run run = {(uint64_t)end & (2 * MOST_BASES - 1), class & 0x7ff}; /* both fit */
    g_array_append_val(runs, run);
}

bool cd_map_runs_add(GArray *runs, size_t first, const cd_run *run, const cd_header *header) {
    if (!run->state && !isnan(run->value))
        return cd_fail("a record has the state %g, but states are whole numbers from 1 to %d",
                       run->value, CD_MAX_STATES);
    const cd_map_run *last =
        runs->len > first ? &g_array_index(runs, cd_map_run, runs->len - 1) : NULL;
    int64_t start = (int64_t)run->start, end = (int64_t)run->end;
    int64_t reached = last ? (int64_t)last->end : 0;
    if (start < reached)
        return cd_fail("records overlap at %s:%" PRId64 ", so they are no segmentation",
                       cd_names_at(header->chromosomes, run->chromosome), start);
    if (end <= start) return true;

    size_t class = CD_CLASS_UNASSIGNED + run->state;
    if (start > reached) add_run(runs, start, CD_CLASS_ABSENT);
    if (last && start == reached && last->class == class) g_array_set_size(runs, runs->len - 1);
    add_run(runs, end, class);
    return true;
}

void cd_map_runs_close(GArray *runs) { add_run(runs, MOST_BASES, CD_CLASS_ABSENT); }

static bool take_run(const cd_run *run, void *context) {
    map_reader *self = context;
    GArray *runs = self->map->runs->pdata[run->sample];
    GArray *sequences = self->sequences->pdata[run->sample];
    if (run->boundary == CD_RUN_SEQUENCE)
        g_array_append_val(sequences, ((read_sequence){run->chromosome, runs->len, runs->len, 0}));
    read_sequence *sequence = &g_array_index(sequences, read_sequence, sequences->len - 1);
    if (!cd_map_runs_add(runs, sequence->first, run, self->header)) return false;
    int64_t start = (int64_t)run->start, end = (int64_t)run->end;
    if (end <= start) return true;

    if (!self->header->bin_width) self->divisor = cd_common_divisor(start, self->divisor);
    sequence->end = runs->len;
    self->used[CD_CLASS_UNASSIGNED + run->state] = true;
    self->covered[run->sample] += end - start;
    cd_base_range *extent = &self->map->chromosomes[run->chromosome];
    extent->end = MAX(extent->end, end);
    return self->covered[run->sample] <= MOST_BASES || cd_fail("the limit is 2^52 bases");
}

bool cd_state_map_check(const cd_header *header) {
    if (cd_header_require_role(header, CD_ROLE_STATE) == CD_NONE ||
        cd_header_require_role(header, CD_ROLE_START) == CD_NONE)
        return false;
    bool genes = header->kind == CD_KIND_SEGMENTS || cd_header_has(header, CD_ROLE_TSS) ||
                 cd_header_has(header, CD_ROLE_STRAND);
    return header->bin_width || !genes ||
           cd_fail("the records are genes, and no segmentation of the genome; decode bins, or "
                   "see chromdom describe and chromdom predict");
}

/* --- Laying out the axis --- */

/* The largest of 1 Mb, 500 kb, 200 kb, 100 kb and so on that gives enough blocks, in whole bins. */
static int64_t choose_block_size(int64_t covered, int64_t width) {
    int64_t size = BLOCK_BASES;
    for (int step = 0; size > width && covered / size < FEWEST_BLOCKS; step++)
        size = step % 3 == 1 ? size * 2 / 5 : size / 2;
    while (covered / size > MOST_BLOCKS) size *= 10;
    return MAX(size / width, 1) * width;
}

static int compare_chromosomes(const void *first, const void *second, void *names) {
    return cd_chromosomes_compare(cd_names_at(names, *(const size_t *)first),
                                  cd_names_at(names, *(const size_t *)second));
}

/* Each starts a block, and absent bases part it from the one before. */
static bool place_chromosomes(cd_state_map *map, cd_names *names, int64_t block_size) {
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(size_t));
    for (size_t i = 0; i < cd_names_count(names); i++)
        if (map->chromosomes[i].end > 0) g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_chromosomes, names);
    for (size_t i = 0; i < order->len; i++) {
        cd_base_range *place = &map->chromosomes[g_array_index(order, size_t, i)];
        *place = (cd_base_range){map->length, map->length + place->end};
        map->length = (place->end / block_size + 1) * block_size;
        if (map->length > MOST_BASES) return cd_fail("the limit is 2^52 bases");
    }
    return true;
}

static int compare_sequences(const void *first, const void *second) {
    return cd_order_integers(&((const read_sequence *)first)->offset,
                             &((const read_sequence *)second)->offset);
}

/* Moves a sample's runs to the axis, and adds the ranges that they cover to `covered`. */
static bool place_runs(const map_reader *self, size_t sample, const size_t *classes,
                       GArray *covered) {
    cd_state_map *map = self->map;
    GArray *sequences = self->sequences->pdata[sample];
    read_sequence *list = (read_sequence *)sequences->data;
    for (size_t i = 0; i < sequences->len; i++)
        list[i].offset = map->chromosomes[list[i].chromosome].start;
    g_array_sort(sequences, compare_sequences);

    g_autoptr(GArray) read = map->runs->pdata[sample];
    GArray *runs = map->runs->pdata[sample] =
        g_array_sized_new(false, false, sizeof(cd_map_run), read->len + sequences->len + 1);
    int64_t reached = 0;
    for (size_t s = 0; s < sequences->len; s++) {
        if (list[s].first == list[s].end) continue;
        if (list[s].offset < reached)
            return cd_fail("a sample has %s twice",
                           cd_names_at(self->header->chromosomes, list[s].chromosome));
        if (list[s].offset > reached) add_run(runs, reached = list[s].offset, CD_CLASS_ABSENT);
        bool touches = false;
        for (size_t i = list[s].first; i < list[s].end; i++) {
            cd_map_run run = g_array_index(read, cd_map_run, i);
            cd_base_range range = {reached, list[s].offset + (int64_t)run.end};
            add_run(runs, reached = range.end, classes[run.class]);
            if (run.class != CD_CLASS_ABSENT && touches)
                g_array_index(covered, cd_base_range, covered->len - 1).end = range.end;
            else if (run.class != CD_CLASS_ABSENT)
                g_array_append_val(covered, range);
            touches = run.class != CD_CLASS_ABSENT;
        }
    }
    add_run(runs, map->length + 1, CD_CLASS_ABSENT);
    return true;
}

/* Stretches cover about equally many bases, and as a rule hold blocks of both folds. */
static void cut_blocks(cd_state_map *map, GArray *covered, int64_t block_size) {
    g_array_sort(covered, cd_order_integers);
    GArray *blocks = g_array_new(false, false, sizeof(cd_map_block));
    g_autoptr(GArray) before = g_array_new(false, false, sizeof(double)); /* bases, for each */
    double bases = 0;
    int64_t at = 0, block_end = 0;
    for (size_t i = 0; i < covered->len; i++) {
        cd_base_range range = g_array_index(covered, cd_base_range, i);
        for (at = MAX(at, range.start); at < range.end; at = MIN(range.end, block_end)) {
            if (at >= block_end) {
                block_end = (at / block_size + 1) * block_size;
                g_array_append_val(blocks, (cd_map_block){.end = block_end});
                g_array_append_val(before, bases);
            }
            bases += (double)(MIN(range.end, block_end) - at);
        }
    }
    map->block_count = blocks->len;
    map->blocks = (cd_map_block *)g_array_free(blocks, false);
    map->blocks[map->block_count - 1].end = map->length;

    double wanted = (double)CLAMP(map->block_count / 2, 1, CD_MAX_STRETCHES), last = -1;
    for (size_t i = 0; i < map->block_count; i++) {
        double part = floor(g_array_index(before, double, i) * wanted / bases);
        map->stretches += part != last;
        map->blocks[i].stretch = map->stretches - 1;
        last = part;
    }
}

static bool lay_out(const map_reader *self) {
    cd_state_map *map = self->map;
    int64_t most_covered = 0;
    for (size_t i = 0; i < map->samples; i++) most_covered = MAX(most_covered, self->covered[i]);
    if (most_covered == 0) return cd_fail("there are no records to score");
    map->width = self->header->bin_width ?: self->divisor ?: most_covered;
    if (!self->header->bin_width) cd_say("taking the bins to be of %" PRId64 " bases", map->width);
    int64_t block_size = choose_block_size(most_covered, map->width);
    if (!place_chromosomes(map, self->header->chromosomes, block_size)) return false;

    size_t classes[CD_MAX_STATES + 2];
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        if (i <= CD_CLASS_UNASSIGNED || self->used[i]) classes[i] = map->classes++;
    g_autoptr(GArray) covered = g_array_new(false, false, sizeof(cd_base_range));
    for (size_t i = 0; i < map->samples; i++)
        if (!place_runs(self, i, classes, covered)) return false;
    cut_blocks(map, covered, block_size);
    return true;
}

cd_state_map *cd_state_map_read(cd_source *source) {
    const cd_header *header = source->header;
    g_autoptr(cd_state_map) map = g_new0(cd_state_map, 1);
    map->samples = cd_names_count(header->samples);
    map->runs = new_arrays(map->samples, sizeof(cd_map_run));
    map->chromosomes = g_new0(cd_base_range, cd_names_count(header->chromosomes));
    g_autoptr(GPtrArray) sequences = new_arrays(map->samples, sizeof(read_sequence));
    g_autofree int64_t *covered = g_new0(int64_t, map->samples);
    map_reader reader = {header, map, sequences, .covered = covered};
    cd_run_scan scan = {cd_header_role(header, CD_ROLE_STATE), take_run, .context = &reader,
                        .touching = true};
    return cd_runs_each(source, scan) && lay_out(&reader) ? g_steal_pointer(&map) : NULL;
}

/* --- Looking up --- */

cd_base_range cd_state_map_place(const cd_state_map *map, size_t chromosome, cd_base_range range) {
    cd_base_range own = map->chromosomes[chromosome];
    return (cd_base_range){CLAMP(own.start + range.start, own.start, own.end),
                           CLAMP(own.start + range.end, own.start, own.end)};
}

static const cd_map_run *run_at(const GArray *runs, int64_t position) {
    const cd_map_run *run = (const cd_map_run *)runs->data;
    for (size_t count = runs->len; count > 1; count -= count / 2)
        if ((int64_t)run[count / 2 - 1].end <= position) run += count / 2;
    return run;
}

const cd_map_run *cd_state_map_run(const cd_state_map *map, size_t sample, int64_t position) {
    return run_at(map->runs->pdata[sample], position);
}

size_t cd_state_map_block(const cd_state_map *map, int64_t position) {
    return CD_COUNT_UP_TO(map->blocks, map->block_count, end, position);
}

/* The bin that holds a position; or that base alone, if it is absent. */
static cd_base_range bin_at(const cd_state_map *map, size_t sample, int64_t position) {
    const GArray *runs = map->runs->pdata[sample];
    const cd_map_run *run = cd_state_map_run(map, sample, position);
    if (run->class == CD_CLASS_ABSENT) return (cd_base_range){position, position + 1};
    int64_t start = run == (const cd_map_run *)runs->data ? 0 : (int64_t)run[-1].end;
    start = position - (position - start) % map->width;
    return (cd_base_range){start, MIN(start + map->width, (int64_t)run->end)};
}

cd_base_range cd_state_map_bins(const cd_state_map *map, size_t sample, cd_base_range range) {
    if (cd_base_range_is_empty(range)) return range;
    return (cd_base_range){bin_at(map, sample, range.start).start,
                           bin_at(map, sample, range.end - 1).end};
}

void cd_map_runs_count(const GArray *runs, cd_base_range range, double *bases) {
    for (const cd_map_run *run = run_at(runs, range.start); range.start < range.end; run++) {
        int64_t end = MIN((int64_t)run->end, range.end);
        if (run->class != CD_CLASS_ABSENT) bases[run->class] += (double)(end - range.start);
        range.start = end;
    }
}

void cd_state_map_count(const cd_state_map *map, size_t sample, cd_base_range range,
                        double *bases) {
    cd_map_runs_count(map->runs->pdata[sample], range, bases);
}
