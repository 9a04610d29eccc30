/* Sums the libraries in windows, one sample at a time.
 *
 * The size of the genome is not known until the stream ends. So all stretches are kept at first,
 * and whenever they are too many, every other one is dropped from all samples alike. */
#include "formats/genome/marks.h"
#include "jobs/model/background.h"
#include "jobs/study/qc_stages.h"
#include "stream/library_sizes.h"

#define WINDOW_LENGTH 1000
#define USUAL_WIDTH 200
#define MOST_VALUES (16 << 20) /* over all libraries, unless that leaves too few stretches */
#define FEWEST_STRETCHES 512
#define MOST_STRETCHES 4096

/* Each sample has a row of windows for each column, and then one for its background. */
typedef struct {
    int64_t number; /* along its chromosome */
    size_t chromosome;
    float bins[CD_QC_STRETCH];
    float rows[][CD_QC_STRETCH];
} stretch;

typedef struct {
    cd_source *source;
    const cd_columns *columns;
    size_t rows, most_stretches;
    int64_t width, window_bins, step;
    GHashTable *stretches;
    cd_qc_library *libraries; /* [sample][column], whether or not the sample has it */
} gatherer;

static guint hash_stretch(const void *key) {
    const stretch *self = key;
    return (guint)self->number * 31U + (guint)self->chromosome * 2654435761U;
}

static int compare_stretches(const void *first, const void *second) {
    const stretch *a = *(stretch *const *)first, *b = *(stretch *const *)second;
    if (a->chromosome != b->chromosome) return a->chromosome < b->chromosome ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static gboolean same_stretch(const void *first, const void *second) {
    return compare_stretches(&first, &second) == 0;
}

/* The chromosome takes part, or every small contig would keep its first stretch. */
static bool is_kept(const gatherer *self, const stretch *each) {
    return (each->number + (int64_t)each->chromosome) % self->step == 0;
}

static gboolean is_dropped(void *key, void *value G_GNUC_UNUSED, void *self) {
    return !is_kept(self, key);
}

/* NULL if it is not kept. */
static stretch *stretch_at(gatherer *self, const stretch *place) {
    stretch *found = g_hash_table_lookup(self->stretches, place);
    if (found) return found;
    if (g_hash_table_size(self->stretches) >= self->most_stretches && self->step < INT32_MAX) {
        self->step *= 2;
        g_hash_table_foreach_remove(self->stretches, is_dropped, self);
    }
    if (!is_kept(self, place)) return NULL;
    found = g_malloc(sizeof *found + self->rows * sizeof *found->rows);
    *found = *place;
    for (size_t row = 0; row < self->rows; row++)
        for (size_t w = 0; w < CD_QC_STRETCH; w++) found->rows[row][w] = NAN;
    g_hash_table_add(self->stretches, found);
    return found;
}

/* The sums of one sample in the stretch at hand, which may run over several blocks. */
typedef struct {
    stretch *place; /* with the bins that were met */
    size_t sample;
    double (*sums)[CD_QC_STRETCH], (*used)[CD_QC_STRETCH]; /* by row */
    bool any;
} stretch_sums;

/* A window with at least half of its bins is scaled up to all of them. */
static void close_stretch(gatherer *self, stretch_sums *open) {
    size_t rows = self->columns->count + 1;
    stretch *kept = open->any ? stretch_at(self, open->place) : NULL;
    for (size_t w = 0; kept && w < CD_QC_STRETCH; w++) {
        if (kept->bins[w] == 0) kept->bins[w] = open->place->bins[w];
        for (size_t row = 0; row < rows; row++) {
            double used = open->used[row][w];
            if (used > 0 && 2 * used >= kept->bins[w])
                kept->rows[open->sample * rows + row][w] =
                    (float)(open->sums[row][w] * kept->bins[w] / used);
        }
    }
    memset(open->sums, 0, rows * sizeof *open->sums);
    memset(open->used, 0, rows * sizeof *open->used);
    memset(open->place->bins, 0, sizeof open->place->bins);
    open->any = false;
}

/* Adds records of a block that all lie in the open stretch, in the given windows of it. */
static void add_records(const gatherer *self, stretch_sums *open, cd_block *block, size_t first,
                        size_t end, const uint8_t *windows, size_t background) {
    const double *percent = cd_block_numbers_or_null(block, background);
    size_t columns = self->columns->count;
    for (size_t i = first; i < end; i++) {
        open->place->bins[windows[i]]++;
        if (percent && isnan(percent[i])) continue;
        open->sums[columns][windows[i]] += percent ? percent[i] / 100 : 1;
        open->used[columns][windows[i]]++;
        open->any = true;
    }
    for (size_t c = 0; open->any && c < columns; c++) {
        const double *values = cd_block_numbers(block, self->columns->index[c]);
        for (size_t i = first; i < end; i++) {
            if (!(fabs(values[i]) <= 0x1p53) || (percent && isnan(percent[i]))) continue;
            open->sums[c][windows[i]] += values[i];
            open->used[c][windows[i]]++;
        }
    }
}

static void sum_sample(gatherer *self, size_t background) {
    cd_source *source = self->source;
    size_t start = cd_header_role(source->header, CD_ROLE_START), rows = self->columns->count + 1;
    g_autofree stretch *place = g_new0(stretch, 1);
    g_autofree void *sums = g_new0(double, 2 * rows * CD_QC_STRETCH);
    stretch_sums open = {place, source->sequences[0].sample, .sums = sums};
    open.used = open.sums + rows;
    g_autoptr(cd_block) block = cd_block_new();
    uint8_t windows[CD_BLOCK_RECORDS];
    int64_t window_length = self->window_bins * self->width, length = window_length * CD_QC_STRETCH;
    for (cd_source_rewind(source); cd_source_next(source, block) == CD_READ_OK;) {
        const double *starts = cd_block_numbers_or_null(block, start);
#define START(i) (starts ? (int64_t)starts[i] : (int64_t)(source->offset + (i)) * self->width)
        for (size_t first = 0, end = 0; first < block->count; first = end) {
            int64_t number = START(first) / length, origin = number * length;
            if (number != place->number || block->chromosome != place->chromosome)
                close_stretch(self, &open);
            place->number = number;
            place->chromosome = block->chromosome;
            for (end++; end < block->count && START(end) >= origin && START(end) - origin < length;)
                end++;
            if (!is_kept(self, place)) continue;
            for (size_t i = first; i < end; i++)
                windows[i] = (uint8_t)(MAX(START(i) - origin, 0) / window_length);
            add_records(self, &open, block, first, end, windows, background);
        }
#undef START
    }
    close_stretch(self, &open);
}

static cd_qc_values kind_of(const cd_source *source, cd_qc_library *library) {
    const cd_column *column = &source->header->columns[library->column];
    const double *sizes = cd_column_library_sizes(column);
    if (column->attributes.peaks) return CD_QC_CALLS;
    if (column->attributes.function) return CD_QC_SCORES;
    if (sizes && column->type == CD_INTEGER) {
        library->fragments = sizes[library->sample];
        return CD_QC_COUNTS;
    }
    cd_count_total total = {0};
    double values[CD_BLOCK_RECORDS];
    for (size_t b = 0; b < source->block_count; b++) {
        cd_source_gather_blocks(source, library->column, b, 1, values);
        cd_count_total_add(&total, values, cd_source_block_size(source, b));
    }
    if (total.least < 0) return CD_QC_SCORES;
    if (column->type != CD_INTEGER) return CD_QC_TRACK;
    if (total.most <= 1) return CD_QC_CALLS;
    library->fragments = total.sum;
    return CD_QC_COUNTS;
}

/* A sample with no ChIP has no background, and all of its bins count. */
static bool gather_sample(gatherer *self) {
    const cd_header *header = self->source->header;
    size_t sample = self->source->sequences[0].sample, count = self->columns->count, marks = 0;
    cd_qc_library *libraries = self->libraries + sample * count;
    g_autofree size_t *columns = g_new(size_t, count);
    g_autofree cd_qc_library **chips = g_new(cd_qc_library *, count);
    g_autofree bool *is_track = g_new0(bool, header->column_count + 1);
    for (cd_qc_library *each = libraries; each < libraries + count; each++) {
        const cd_column *column = &header->columns[self->columns->index[each - libraries]];
        *each = (cd_qc_library){.sample = sample,
                                .column = (size_t)(column - header->columns),
                                .noise = 1,
                                .fragments = NAN};
        each->control = column->role == CD_ROLE_CONTROL || cd_is_control(column->name);
        each->kind = kind_of(self->source, each);
        is_track[each->column] = each->kind == CD_QC_TRACK;
        if (each->control || !cd_qc_is_amount(each)) continue;
        chips[marks] = each;
        columns[marks++] = each->column;
    }
    bool measured = false;
    if (marks) {
        g_autoptr(cd_background) found =
            cd_background_measure(self->source, columns, marks, is_track, CD_SOURCE_MEMORY);
        if (!found) return false;
        for (size_t m = 0; m < marks; m++) {
            cd_library_summary summary = found->libraries[sample * marks + m];
            chips[m]->level = summary.level;
            chips[m]->noise = summary.noise > 0 ? summary.noise : 1;
        }
        measured = found->samples[sample].bins[CD_BIN_USED] > 0;
    }
    sum_sample(self, measured ? cd_header_background(header) : CD_NONE);
    return true;
}

static float *join_row(const GPtrArray *stretches, size_t row) {
    float *values = g_new(float, MAX((size_t)stretches->len * CD_QC_STRETCH, 1));
    for (size_t i = 0; i < stretches->len; i++) {
        const stretch *each = stretches->pdata[i];
        memcpy(values + i * CD_QC_STRETCH, row == CD_NONE ? each->bins : each->rows[row],
               sizeof each->bins);
    }
    return values;
}

static bool is_sex_chromosome(const char *name) {
    if (g_ascii_strncasecmp(name, "chr", 3) == 0) name += 3;
    return *name && !name[1] && strchr("XYZWxyzw", *name);
}

/* False if the sample lacks the library. */
static bool find_mean(const cd_qc_study *study, cd_qc_library *library) {
    double sum = 0, bins = 0;
    for (size_t w = 0; w < study->windows; w++) {
        if (isnan(library->values[w])) continue;
        sum += library->values[w];
        bins += study->bins[w];
        library->covered++;
    }
    library->mean = sum / bins;
    if (!(library->level > 0)) library->level = library->mean;
    return bins > 0 || library->fragments > 0;
}

static void hand_over(const gatherer *self, cd_qc_study *study) {
    g_autoptr(GPtrArray) stretches = g_ptr_array_new();
    GHashTableIter next;
    g_hash_table_iter_init(&next, self->stretches);
    for (void *each; g_hash_table_iter_next(&next, &each, NULL);) g_ptr_array_add(stretches, each);
    g_ptr_array_sort(stretches, compare_stretches);
    study->windows = (size_t)stretches->len * CD_QC_STRETCH;
    study->bins = join_row(stretches, CD_NONE);
    study->autosomal = g_new(bool, study->windows);
    for (size_t w = 0; w < study->windows; w++) {
        const stretch *each = stretches->pdata[w / CD_QC_STRETCH];
        study->autosomal[w] =
            !is_sex_chromosome(cd_names_at(study->header->chromosomes, each->chromosome));
    }
    size_t samples = cd_names_count(study->header->samples), columns = self->columns->count;
    study->libraries = g_new(cd_qc_library, samples * columns);
    for (size_t s = 0; s < samples; s++) {
        study->backgrounds[s] = join_row(stretches, s * (columns + 1) + columns);
        for (size_t c = 0; c < columns; c++) {
            cd_qc_library library = self->libraries[s * columns + c];
            library.index = study->count;
            library.values = join_row(stretches, s * (columns + 1) + c);
            library.background = study->backgrounds[s];
            if (find_mean(study, &library))
                study->libraries[study->count++] = library;
            else
                g_free(library.values);
        }
    }
}

bool cd_qc_gather(cd_qc_study *study, cd_source *source, const cd_columns *columns) {
    const cd_header *header = source->header;
    size_t samples = cd_names_count(header->samples), rows = samples * (columns->count + 1);
    g_autoptr(GHashTable) stretches =
        g_hash_table_new_full(hash_stretch, same_stretch, g_free, NULL);
    g_autofree cd_qc_library *libraries = g_new0(cd_qc_library, samples * columns->count);
    int64_t width = study->bin_width = header->bin_width ?: USUAL_WIDTH;
    gatherer self = {source,
                     columns,
                     rows,
                     .most_stretches = CLAMP(MOST_VALUES / CD_QC_STRETCH / MAX(rows, 1),
                                             FEWEST_STRETCHES, MOST_STRETCHES),
                     .width = width,
                     .window_bins = MAX((WINDOW_LENGTH + width / 2) / width, 1),
                     .step = 1,
                     .stretches = stretches,
                     .libraries = libraries};
    cd_source_keep(source, columns->index, columns->count);
    for (size_t c = 0; c < columns->count; c++) {
        const char *control = header->columns[columns->index[c]].attributes.control;
        if (control) cd_source_keep(source, &(size_t){cd_header_find(header, control)}, 1);
    }
    cd_read status;
    while ((status = cd_source_hold_sample(source, CD_SOURCE_MEMORY)) == CD_READ_OK)
        if (!gather_sample(&self)) return false;
    if (status != CD_READ_END) return false;
    hand_over(&self, study);
    return true;
}
