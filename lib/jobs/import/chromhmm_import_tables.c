/* The header needs every file's cell, chromosome and totals. So the files are first parsed into a
 * spool, each on one thread, and then written out in order. */
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/chromhmm/chromhmm_table.h"
#include "formats/genome/chromosomes.h"
#include "jobs/import/chromhmm_import.h"

typedef struct spooled {
    cd_spool *spool;
    cd_chromhmm_table *table;
    GArray *blocks; /* size_t, indices into the spool */
    struct spooled *control;
} spooled;

static void spooled_clear(spooled *file) {
    cd_chromhmm_table_free(file->table);
    g_clear_pointer(&file->blocks, g_array_unref);
}

static bool spool_block(cd_block *block, void *context) {
    spooled *file = context;
    for (size_t i = 0; i < block->column_count; i++) cd_block_packed(block, i); /* while unlocked */
    bool put;
#pragma omp critical(chromhmm_spool)
    {
        size_t index = cd_spool_count(file->spool);
        g_array_append_val(file->blocks, index);
        put = cd_spool_put(file->spool, block);
    }
    return put;
}

static bool read_files(const GPtrArray *paths, cd_lines *first, cd_spool *spool, spooled *files) {
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < paths->len; i++) {
        if (cd_error_message()) continue;
        g_autoptr(cd_lines) opened = i > 0 ? cd_lines_open(paths->pdata[i]) : NULL;
        cd_lines *lines = i > 0 ? opened : first;
        files[i].spool = spool;
        files[i].blocks = g_array_new(false, false, sizeof(size_t));
        if (lines) files[i].table = cd_chromhmm_table_read(lines, spool_block, &files[i]);
    }
    return !cd_error_message();
}

static int compare_places(const cd_chromhmm_table *first, const cd_chromhmm_table *second) {
    int order = strcmp(first->cell, second->cell);
    if (order == 0) order = cd_chromosomes_compare(first->chromosome, second->chromosome);
    return order ? order : strcmp(first->chromosome, second->chromosome);
}

/* A control comes right after its signal. */
static int compare_files(const void *first, const void *second) {
    const cd_chromhmm_table *a = ((const spooled *)first)->table;
    const cd_chromhmm_table *b = ((const spooled *)second)->table;
    int order = compare_places(a, b);
    return order ? order : (int)a->kind - (int)b->kind;
}

static bool pair_controls(spooled *files, size_t count, GPtrArray *sequences) {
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

static bool fits_first(const spooled *file, const spooled *first) {
    if (file->table->kind != first->table->kind)
        return cd_fail("one of %s and %s has calls, and the other counts", first->table->file,
                       file->table->file);
    if (!file->control != !first->control)
        return cd_fail("only one of %s and %s has a control", first->table->file,
                       file->table->file);
    return has_same_marks(file->table, first->table) &&
           (!file->control || has_same_marks(file->control->table, first->control->table));
}

static size_t add_columns(cd_header *header, const cd_chromhmm_table *table) {
    size_t first = header->column_count;
    bool control = table->kind == CD_TABLE_CONTROL;
    for (size_t i = 0; i < cd_names_count(table->marks); i++) {
        const char *mark = cd_names_at(table->marks, i);
        g_autofree char *name = control && cd_names_count(table->marks) == 1
                                    ? g_strdup("control")
                                    : g_strconcat(control ? "control_" : "", mark, NULL);
        if (cd_header_find(header, name) != CD_NONE) {
            cd_fail("%s: a mark cannot be named %s", table->file, name);
            return CD_NONE;
        }
        cd_header_put(header, name, CD_INTEGER, control ? CD_ROLE_CONTROL : CD_ROLE_SIGNAL);
    }
    return first;
}

/* A control file has a column for each mark, or a single one that serves them all. */
static bool define_columns(cd_header *header, const spooled *first) {
    size_t signals = add_columns(header, first->table);
    if (signals == CD_NONE || !first->control) return signals != CD_NONE;
    const cd_chromhmm_table *control = first->control->table;
    bool shared = cd_names_count(control->marks) == 1;
    size_t controls = add_columns(header, control);
    if (controls == CD_NONE || (!shared && !has_marks_of(control, first->table))) return false;
    for (cd_column *column = header->columns + signals; column < header->columns + controls;
         column++) {
        size_t own = controls + (shared ? 0 : cd_names_find(control->marks, column->name));
        column->attributes.control = g_intern_string(header->columns[own].name);
    }
    return true;
}

/* The column of a file's mark, in a header whose columns from `offset` on are those of `first`. */
static size_t column_of(const spooled *file, size_t mark, const spooled *first, size_t offset) {
    return offset + cd_names_find(first->table->marks, cd_names_at(file->table->marks, mark));
}

static void add_totals(cd_header *header, const char *cell, const spooled *file,
                       const spooled *first, size_t offset) {
    size_t sample = cd_names_find(header->samples, cell),
           marks = cd_names_count(file->table->marks);
    for (size_t mark = 0; mark < marks; mark++) {
        size_t column = column_of(file, mark, first, offset);
        cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE)[sample] +=
            (double)file->table->totals[mark];
    }
    if (file->control) add_totals(header, cell, file->control, first->control, offset + marks);
}

static bool describe(cd_header *header, const GPtrArray *sequences) {
    const spooled *first = sequences->pdata[0];
    if (!define_columns(header, first)) return false;
    for (size_t i = 0; i < sequences->len; i++)
        cd_names_add(header->samples, ((const spooled *)sequences->pdata[i])->table->cell);
    uint64_t counts[] = {0, sequences->len};
    for (size_t i = 0; i < sequences->len; i++) {
        const spooled *file = sequences->pdata[i];
        if (!fits_first(file, first)) return false;
        if (file->table->bins > (size_t)(CD_MAX_COORDINATE / header->bin_width))
            return cd_fail("%s passes the largest coordinate, 2^40", file->table->file);
        if (cd_names_find(header->chromosomes, file->table->chromosome) == CD_NONE)
            cd_header_add_chromosome(header, file->table->chromosome, 0);
        if (file->table->kind == CD_TABLE_SIGNAL)
            add_totals(header, file->table->cell, file, first, 2);
        counts[0] += file->table->bins;
    }
    cd_header_report(header,
                     first->table->kind == CD_TABLE_BINARY ? "binary files" : "signal files",
                     (const char *[]){"bins", "sequences"}, counts, 2);
    return true;
}

typedef struct {
    const cd_header *header;
    const spooled *first;
    cd_writer *writer;
    cd_block *bins, *signal, *control;
} assembly;

static void put_marks(cd_block *bins, cd_block *rows, const spooled *file, const spooled *first,
                      size_t offset) {
    for (size_t i = 0; i < cd_names_count(first->table->marks); i++)
        cd_block_put_from(bins, offset + i, rows,
                          cd_names_find(file->table->marks, cd_names_at(first->table->marks, i)),
                          NULL);
}

static bool get_block(const spooled *file, size_t index, cd_block *block) {
    return cd_spool_get(file->spool, g_array_index(file->blocks, size_t, index), block);
}

static bool write_sequence(const assembly *out, const spooled *file) {
    const cd_header *header = out->header;
    size_t sample = cd_names_find(header->samples, file->table->cell);
    size_t chromosome = cd_names_find(header->chromosomes, file->table->chromosome);
    int64_t start = 0;
    for (size_t i = 0; i < file->blocks->len; i++) {
        if (!get_block(file, i, out->signal)) return false;
        int64_t end = start + (int64_t)out->signal->count * header->bin_width;
        cd_chromhmm_import_bins(out->bins, header, sample, chromosome, start, end);
        put_marks(out->bins, out->signal, file, out->first, 2);
        if (file->control) {
            if (!get_block(file->control, i, out->control)) return false;
            put_marks(out->bins, out->control, file->control, out->first->control,
                      out->bins->column_count);
        }
        if (!cd_writer_put(out->writer, out->bins)) return false;
        start = end;
    }
    return true;
}

static bool write_sequences(const cd_call *call, const cd_header *header,
                            const GPtrArray *sequences) {
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    g_autoptr(cd_block) signal = cd_block_new();
    g_autoptr(cd_block) control = cd_block_new();
    g_autoptr(cd_block) bins = cd_block_new();
    assembly out = {header, sequences->pdata[0], writer, bins, signal, control};
    for (size_t i = 0; writer && i < sequences->len; i++)
        if (!write_sequence(&out, sequences->pdata[i])) return false;
    return writer && cd_writer_finish(writer);
}

bool cd_chromhmm_import_tables(const cd_call *call, const GPtrArray *paths, cd_lines *first,
                               cd_header *header) {
    g_autoptr(cd_spool) spool = cd_spool_new(CD_SPOOL_MEMORY);
    g_autoptr(GArray) files = g_array_new(false, true, sizeof(spooled));
    g_array_set_clear_func(files, (GDestroyNotify)spooled_clear);
    g_array_set_size(files, paths->len);
    if (!read_files(paths, first, spool, (void *)files->data)) return false;
    g_array_sort(files, compare_files);
    g_autoptr(GPtrArray) sequences = g_ptr_array_new();
    return pair_controls((void *)files->data, files->len, sequences) &&
           describe(header, sequences) && write_sequences(call, header, sequences);
}
