#include "jobs/import/chromhmm_import.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/order.h"
#include "base/pipeline.h"
#include "formats/chromhmm/chromhmm_segments.h"
#include "formats/chromhmm/chromhmm_table.h"
#include "formats/genome/bed.h"
#include "formats/genome/chromosomes.h"
#include "formats/signal/design.h"

#define MOST_BINS ((int64_t)1 << 31) /* in a sample: 400 billion bases at the usual width */

/* Empties `block` for bins of the header's width from `start` on. The last ends at `end`. */
static void start_bins(cd_block *block, const cd_header *header, size_t sample, size_t chromosome,
                       int64_t start, int64_t end) {
    int64_t width = header->bin_width, count = (end - start + width - 1) / width;
    cd_block_reset(block, sample, chromosome, (size_t)count);
    cd_block_put_bins(block, (double)start, (double)width, (double)end);
}

/* Tables of bins. The header needs every file's cell, chromosome and totals, so the files are first
 * parsed and held, each by one thread, and then written out in order. */

typedef struct {
    const GPtrArray *paths;
    cd_lines *first; /* the first of the paths, already open */
    size_t next_path;
    GArray *files; /* held_table */
    cd_source *held;
} table_set;

typedef struct held_table {
    size_t path;
    cd_chromhmm_table *table;
    cd_source *held; /* the set's */
    GArray *blocks;  /* size_t, indices of held blocks */
    struct held_table *control;
} held_table;

static void clear_held_table(void *file) {
    cd_chromhmm_table_free(((held_table *)file)->table);
    g_clear_pointer(&((held_table *)file)->blocks, g_array_unref);
}

static void *new_table_slot(G_GNUC_UNUSED void *set) { return g_new0(held_table, 1); }

static void free_table_slot(void *file) {
    clear_held_table(file);
    g_free(file);
}

static bool take_path(void *context, void *file, bool *ended) {
    table_set *set = context;
    *ended = set->next_path == set->paths->len;
    *(held_table *)file = (held_table){.path = set->next_path++, .held = set->held};
    return true;
}

/* A file may be too large to wait for its turn, so its blocks do not. */
static bool hold_block(cd_block *block, void *context) {
    static GMutex holding;
    held_table *file = context;
    for (size_t i = 0; i < block->column_count; i++) cd_block_packed(block, i); /* while unlocked */
    G_GNUC_UNUSED g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&holding);
    g_array_append_val(file->blocks, file->held->block_count);
    return cd_source_append(file->held, block);
}

static bool parse_table(void *context, void *slot) {
    const table_set *set = context;
    held_table *file = slot;
    g_autoptr(cd_lines) opened =
        file->path > 0 ? cd_lines_open(set->paths->pdata[file->path]) : NULL;
    cd_lines *lines = file->path > 0 ? opened : set->first;
    file->blocks = g_array_new(false, false, sizeof(size_t));
    return lines && (file->table = cd_chromhmm_table_read(lines, hold_block, file));
}

static bool list_table(void *set, void *file) {
    g_array_append_vals(((table_set *)set)->files, file, 1);
    *(held_table *)file = (held_table){0};
    return true;
}

static int compare_places(const cd_chromhmm_table *first, const cd_chromhmm_table *second) {
    int order = strcmp(first->cell, second->cell);
    return order ? order : cd_chromosomes_compare(first->chromosome, second->chromosome);
}

/* A control comes right after its signal. */
static int compare_files(const void *first, const void *second) {
    const cd_chromhmm_table *a = ((const held_table *)first)->table;
    const cd_chromhmm_table *b = ((const held_table *)second)->table;
    int order = compare_places(a, b);
    return order ? order : (int)a->kind - (int)b->kind;
}

static bool pair_controls(held_table *files, size_t count, GPtrArray *sequences) {
    for (size_t i = 0; i < count; i++) {
        const cd_chromhmm_table *table = files[i].table, *before = i ? files[i - 1].table : NULL;
        bool repeats = before && compare_places(before, table) == 0;
        if (repeats && (table->kind != CD_TABLE_CONTROL || before->kind != CD_TABLE_SIGNAL))
            return cd_fail("%s and %s both hold %s of %s", before->file, table->file,
                           table->chromosome, table->cell);
        if (table->kind != CD_TABLE_CONTROL)
            g_ptr_array_add(sequences, &files[i]);
        else if (!repeats)
            return cd_fail("%s is a control with no signal file", table->file);
        else if (before->bins == table->bins)
            files[i - 1].control = &files[i];
        else
            return cd_fail("%s and %s differ in their numbers of bins", before->file, table->file);
    }
    return true;
}

static bool has_marks_of(const cd_chromhmm_table *table, const cd_chromhmm_table *other) {
    for (size_t i = 0; i < cd_names_count(other->marks); i++)
        if (cd_names_find(table->marks, cd_names_at(other->marks, i)) == CD_NONE)
            return cd_fail("%s lacks the mark %s, which %s has", table->file,
                           cd_names_at(other->marks, i), other->file);
    return true;
}

static bool has_same_marks(const cd_chromhmm_table *table, const cd_chromhmm_table *other) {
    return has_marks_of(table, other) && has_marks_of(other, table);
}

static bool fits_first(const held_table *file, const held_table *first) {
    if (file->table->kind != first->table->kind)
        return cd_fail("one of %s and %s has calls, and the other counts", first->table->file,
                       file->table->file);
    if (!file->control != !first->control)
        return cd_fail("only one of %s and %s has a control", first->table->file,
                       file->table->file);
    return has_same_marks(file->table, first->table) &&
           (!file->control || has_same_marks(file->control->table, first->control->table));
}

static bool add_columns(cd_header *header, const cd_chromhmm_table *table) {
    bool control = table->kind == CD_TABLE_CONTROL;
    for (size_t i = 0; i < cd_names_count(table->marks); i++) {
        const char *mark = cd_names_at(table->marks, i);
        g_autofree char *name = control && cd_names_count(table->marks) == 1
                                    ? g_strdup("control")
                                    : g_strconcat(control ? "control_" : "", mark, NULL);
        if (cd_header_find(header, name) != CD_NONE)
            return cd_fail("%s: a mark cannot be named %s", table->file, name);
        cd_header_put(header, name, CD_INTEGER, control ? CD_ROLE_CONTROL : CD_ROLE_SIGNAL);
    }
    return true;
}

/* A control file has a column for each mark, or a single one that serves them all. */
static bool define_columns(cd_header *header, const held_table *first) {
    if (!add_columns(header, first->table)) return false;
    if (!first->control) return true;
    const cd_chromhmm_table *control = first->control->table;
    bool shared = cd_names_count(control->marks) == 1;
    size_t controls = header->column_count;
    if (!add_columns(header, control) || (!shared && !has_marks_of(control, first->table)))
        return false;
    for (cd_column *column = header->columns + 2; column < header->columns + controls; column++) {
        size_t own = controls + (shared ? 0 : cd_names_find(control->marks, column->name));
        column->attributes.control = g_intern_string(header->columns[own].name);
    }
    return true;
}

/* The header's columns from `offset` on are the marks of `first`. */
static void add_totals(cd_header *header, const held_table *file, const held_table *first,
                       size_t offset) {
    size_t sample = cd_names_find(header->samples, file->table->cell);
    size_t marks = cd_names_count(file->table->marks);
    for (size_t mark = 0; mark < marks; mark++) {
        size_t column =
            offset + cd_names_find(first->table->marks, cd_names_at(file->table->marks, mark));
        cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE)[sample] +=
            file->table->totals[mark];
    }
    if (file->control) add_totals(header, file->control, first->control, offset + marks);
}

static bool describe_tables(cd_header *header, const GPtrArray *sequences) {
    const held_table *first = sequences->pdata[0];
    if (!define_columns(header, first)) return false;
    for (size_t i = 0; i < sequences->len; i++)
        cd_names_add(header->samples, ((const held_table *)sequences->pdata[i])->table->cell);
    uint64_t counts[] = {0, sequences->len};
    for (size_t i = 0; i < sequences->len; i++) {
        const held_table *file = sequences->pdata[i];
        if (!fits_first(file, first)) return false;
        if (file->table->bins > (size_t)(CD_MAX_COORDINATE / header->bin_width))
            return cd_fail("%s passes the largest coordinate, 2^40", file->table->file);
        cd_header_add_chromosome(header, file->table->chromosome, 0);
        if (file->table->kind == CD_TABLE_SIGNAL) add_totals(header, file, first, 2);
        counts[0] += file->table->bins;
    }
    cd_header_report(header,
                     first->table->kind == CD_TABLE_BINARY ? "binary files" : "signal files",
                     (const char *[]){"bins", "sequences"}, counts, 2);
    return true;
}

/* Adds the marks of one of a file's blocks to `bins`, which borrows them from `rows`. */
static void put_marks(cd_block *bins, const held_table *file, const held_table *first, size_t index,
                      cd_block *rows) {
    cd_source_block(file->held, g_array_index(file->blocks, size_t, index), rows);
    for (size_t i = 0; i < cd_names_count(first->table->marks); i++)
        cd_block_put_from(bins, bins->column_count, rows,
                          cd_names_find(file->table->marks, cd_names_at(first->table->marks, i)),
                          NULL);
}

static bool write_tables(const cd_call *call, const cd_header *header, const GPtrArray *sequences) {
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) bins = cd_block_new(), signal = cd_block_new(), control = cd_block_new();
    const held_table *first = sequences->pdata[0];
    for (size_t s = 0; s < sequences->len; s++) {
        const held_table *file = sequences->pdata[s];
        size_t sample = cd_names_find(header->samples, file->table->cell);
        size_t chromosome = cd_names_find(header->chromosomes, file->table->chromosome);
        int64_t start = 0;
        for (size_t i = 0; i < file->blocks->len; i++) {
            size_t count = cd_source_block_size(file->held, g_array_index(file->blocks, size_t, i));
            int64_t end = start + (int64_t)count * header->bin_width;
            start_bins(bins, header, sample, chromosome, start, end);
            put_marks(bins, file, first, i, signal);
            if (file->control) put_marks(bins, file->control, first->control, i, control);
            if (!cd_writer_put(writer, bins)) return false;
            start = end;
        }
    }
    return cd_writer_finish(writer);
}

static bool import_tables(const cd_call *call, const GPtrArray *paths, cd_lines *first,
                          const char *design, cd_header *header) {
    static const cd_pipeline stages = {.new_slot = new_table_slot,
                                       .free_slot = free_table_slot,
                                       .read = take_path,
                                       .work = parse_table,
                                       .write = list_table,
                                       .slots_per_thread = 64};
    g_autoptr(cd_source) held = cd_source_new(NULL, CD_SOURCE_MEMORY);
    held->compress = true;
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(held_table));
    g_array_set_clear_func(files, clear_held_table);
    table_set set = {.paths = paths, .first = first, .files = files, .held = held};
    if (!cd_pipeline_run(&stages, &set)) return false;
    g_array_sort(files, compare_files);
    g_autoptr(GPtrArray) sequences = g_ptr_array_new();
    return pair_controls((void *)files->data, files->len, sequences) &&
           describe_tables(header, sequences) && (!design || cd_design_read(design, header)) &&
           write_tables(call, header, sequences);
}

/* Segments go back to the bins behind them, so that they compare with any other labelling. */

static int compare_segments(const void *first, const void *second) {
    const cd_state_segment *a = first, *b = second;
    if (a->sample != b->sample) return a->sample < b->sample ? -1 : 1;
    if (a->chromosome != b->chromosome) return a->chromosome < b->chromosome ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static bool same_sequence(const cd_state_segment *first, const cd_state_segment *second) {
    return first->sample == second->sample && first->chromosome == second->chromosome;
}

/* Only a chromosome's last bin may be short. */
static bool check_segments(const cd_segmentation *found, int64_t width) {
    const cd_state_segment *segments = (const void *)found->segments->data;
    size_t count = found->segments->len;
    int64_t bins = 0;
    for (size_t i = 0; i < count; i++) {
        const cd_state_segment *segment = &segments[i];
        const char *chromosome = cd_names_at(found->chromosomes, segment->chromosome);
        bool last = i + 1 == count || !same_sequence(segment, segment + 1);
        if (!last && segment[1].start < segment->end)
            return cd_fail("segments of one sample overlap at %s:%" PRId64, chromosome,
                           segment[1].start);
        if (segment->start % width != 0 || (!last && segment->end % width != 0))
            return cd_fail("the segment %s:%" PRId64 "-%" PRId64 " is not made of bins of %" PRId64
                           " bases; give their width with --width",
                           chromosome, segment->start, segment->end, width);
        if (i > 0 && segment[-1].sample != segment->sample) bins = 0;
        if ((bins += (segment->end - segment->start) / width) > MOST_BINS)
            return cd_fail("a sample's segments cover more than 2^31 bins");
    }
    return true;
}

/* With `numbers`, a state that has no text is given its number; otherwise "". NULL if none has. */
static char **texts_by_state(const GPtrArray *texts, size_t states, bool numbers) {
    g_auto(GStrv) list = g_new0(char *, states + 1);
    bool some = false;
    for (size_t i = 0; i < states; i++) {
        bool given = texts->pdata[i] && g_utf8_validate(texts->pdata[i], -1, NULL);
        list[i] = !given && numbers ? g_strdup_printf("%zu", i + 1)
                                    : g_strdup(given ? texts->pdata[i] : "");
        some |= given;
    }
    return some ? g_steal_pointer(&list) : NULL;
}

static void describe_segments(cd_header *header, const cd_segmentation *found, bool labelled) {
    for (size_t i = 0; i < cd_names_count(found->samples); i++)
        cd_names_add(header->samples, cd_names_at(found->samples, i));
    for (size_t i = 0; i < cd_names_count(found->chromosomes); i++)
        cd_header_add_chromosome(header, cd_names_at(found->chromosomes, i), 0);
    size_t state = cd_header_put(header, "state", CD_INTEGER, CD_ROLE_STATE);
    header->columns[state].attributes.states = found->states;
    header->columns[state].attributes.colors = texts_by_state(found->colors, found->states, false);
    if (labelled) cd_header_put(header, "label", CD_TEXT, CD_ROLE_LABEL);
    cd_header_report(header, "segmentation", (const char *[]){"segments"},
                     (uint64_t[]){found->segments->len}, 1);
}

/* A block takes bins for as long as they touch. The segments are used up on the way. */
static bool write_bins(const cd_call *call, const char *design, cd_header *header,
                       cd_segmentation *found) {
    g_auto(GStrv) labels = texts_by_state(found->labels, found->states, true);
    describe_segments(header, found, labels != NULL);
    if (design && !cd_design_read(design, header)) return false;
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    uint16_t codes[CD_BLOCK_RECORDS]; /* state - 1 */
    cd_state_segment *segment = (void *)found->segments->data,
                     *stop = segment + found->segments->len;
    while (segment < stop) {
        cd_state_segment taken = *segment;
        size_t count = 0;
        do {
            codes[count++] = (uint16_t)(segment->state - 1);
            taken.end = segment->start = MIN(segment->start + header->bin_width, segment->end);
            if (segment->start == segment->end) segment++;
        } while (count < CD_BLOCK_RECORDS && segment < stop && same_sequence(&taken, segment) &&
                 segment->start == taken.end);
        start_bins(block, header, taken.sample, taken.chromosome, taken.start, taken.end);
        double *states = cd_block_put_numbers(block, 2);
        for (size_t i = 0; i < count; i++) states[i] = codes[i] + 1;
        if (labels)
            cd_block_put_levels(block, 3, (const char *const *)labels, found->states, codes);
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}

static bool import_segments(const cd_call *call, const GPtrArray *paths, cd_lines *first,
                            const char *design, cd_header *header) {
    g_autoptr(cd_segmentation) found = cd_segmentation_new();
    if (!cd_segmentation_read(found, first, header->bin_width)) return false;
    for (size_t i = 1; i < paths->len; i++) {
        g_autoptr(cd_lines) lines = cd_lines_open(paths->pdata[i]);
        if (!lines || !cd_segmentation_read(found, lines, header->bin_width)) return false;
    }
    if (found->segments->len == 0) return cd_fail("%s has no segments", cd_lines_name(first));
    g_array_sort(found->segments, compare_segments);
    return check_segments(found, header->bin_width) && write_bins(call, design, header, found);
}

/* Finding the files, and telling tables from segments. */

/* Of the kinds that ChromHMM may have left side by side, the first one present is read. */
static const char *const kinds[][2] = {{"*_binary*", NULL},
                                       {"*_signal*", "*_controlsignal*"},
                                       {"*_segments.bed*", NULL},
                                       {"*_dense.bed*", NULL},
                                       {"*_statebyline*", NULL}};

static size_t kind_of(const char *name) {
    if (*name == '.' || g_str_has_suffix(name, "~") || g_str_has_suffix(name, ".tbi"))
        return CD_NONE;
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        for (size_t i = 0; i < 2 && kinds[kind][i]; i++)
            if (g_pattern_match_simple(kinds[kind][i], name)) return kind;
    return CD_NONE;
}

static bool add_folder(const char *folder, GPtrArray *paths) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing) return cd_fail_errno("cannot read the folder %s", folder);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    size_t best = CD_NONE, first = paths->len;
    for (const char *name; (name = g_dir_read_name(listing));) {
        if (kind_of(name) == CD_NONE) continue;
        best = MIN(best, kind_of(name));
        g_ptr_array_add(names, g_strdup(name));
    }
    if (best == CD_NONE)
        return cd_fail("%s has none of ChromHMM's files: *_binary.txt, *_signal.txt, "
                       "*_segments.bed, *_dense.bed or *_statebyline.txt",
                       folder);
    g_ptr_array_sort(names, cd_order_texts);
    for (size_t i = 0; i < names->len; i++)
        if (kind_of(names->pdata[i]) == best)
            g_ptr_array_add(paths, g_build_filename(folder, names->pdata[i], NULL));
    if (paths->len - first < names->len)
        cd_say("%s has several kinds of file; reading %s", folder, kinds[best][0]);
    return true;
}

/* A table's first line has two fields; BED has more, or a line for the browser. */
static bool starts_like_bed(cd_lines *lines, bool *bed) {
    char *text;
    size_t size;
    cd_read read = cd_lines_peek(lines, 1 << 16, &text, &size);
    if (read != CD_READ_OK)
        return read == CD_READ_END && cd_fail("%s is empty", cd_lines_name(lines));
    g_autofree char *start = g_strchug(g_strndup(text, size));
    start[strcspn(start, "\n")] = '\0';
    cd_bed_fields fields;
    *bed = !cd_bed_split(start, strlen(start), 3, &fields) || fields.count > 2;
    return true;
}

bool cd_chromhmm_import(const cd_call *call, int64_t width, const char *design) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < call->operand_count; i++) {
        const char *path = call->operands[i];
        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(paths, g_strdup(path));
        else if (!add_folder(path, paths))
            return false;
    }
    if (paths->len == 0) g_ptr_array_add(paths, g_strdup("-"));
    g_autoptr(cd_lines) first = cd_lines_open(paths->pdata[0]);
    bool bed = false;
    if (!first || !starts_like_bed(first, &bed)) return false;

    g_autoptr(cd_header) header = cd_header_new(CD_KIND_BINS);
    header->bin_width = width;
    cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    return bed || cd_segmentation_is_by_line(first)
               ? import_segments(call, paths, first, design, header)
               : import_tables(call, paths, first, design, header);
}
