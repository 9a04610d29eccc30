#include "jobs/import/import.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/order.h"
#include "formats/genome/chromosomes.h"
#include "formats/signal/design.h"
#include "formats/signal/sheet.h"
#include "jobs/import/chromhmm_import.h"
#include "jobs/import/import_bins.h"
#include "jobs/import/import_plan.h"
#include "jobs/import/sorter.h"
#include "stream/library_sizes.h"

enum { KEPT, UNPLACED, REPEATED, COMMENTS, UNASSIGNED, REASONS };

/* A row's key is its sample, its chromosome and its place in the block, from the top bits down. */
#define ROW_BITS 16
#define CHROMOSOME_BITS 24

typedef struct {
    cd_import_plan *plan;
    cd_sorter *sorter;
    cd_names *chromosomes; /* in order of arrival */
    cd_block *records, *part;
    const bool *repeated; /* for the rows still to come; or NULL */
    GArray *totals;       /* cd_count_total, by sample and then by column */
    cd_import_bins *bins; /* NULL when the records cannot be bins */
    bool states;          /* the state column holds only states so far */
    uint64_t counts[REASONS];
} importer;

static void clear_importer(importer *self) {
    cd_sorter_free(self->sorter);
    cd_names_free(self->chromosomes);
    cd_block_free(self->records);
    cd_block_free(self->part);
    g_array_unref(self->totals);
    g_free(self->bins);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(importer, clear_importer)

static void add_totals(importer *self, cd_block *block) {
    size_t columns = block->column_count;
    if (self->totals->len < (block->sample + 1) * columns)
        g_array_set_size(self->totals, (guint)((block->sample + 1) * columns));
    cd_count_total *totals = (cd_count_total *)self->totals->data + block->sample * columns;
    for (size_t column = 0; column < columns; column++)
        if (cd_block_packed(block, column)->packing < CD_PACK_STRINGS)
            cd_count_total_add(&totals[column], cd_block_numbers(block, column), block->count);
}

/* Passes on the rows of one sequence. */
static bool put_part(importer *self, const uint64_t *keys, size_t count) {
    cd_block *block = self->records;
    if (count < block->count) {
        uint32_t rows[CD_BLOCK_RECORDS];
        for (size_t i = 0; i < count; i++) rows[i] = keys[i] & ((1 << ROW_BITS) - 1);
        block = self->part;
        cd_block_reset(block, 0, 0, count);
        for (size_t i = 0; i < self->records->column_count; i++)
            cd_block_put_from(block, i, self->records, i, rows);
    }
    block->sample = *keys >> (ROW_BITS + CHROMOSOME_BITS);
    block->chromosome = *keys >> ROW_BITS & ((1 << CHROMOSOME_BITS) - 1);
    if (self->plan->sample != CD_NONE) add_totals(self, block);
    if (self->bins) cd_import_bins_see(self->bins, block);
    self->counts[KEPT] += count;
    return cd_sorter_put(self->sorter, block);
}

/* Numbers the texts of a column, which mostly repeat the row above. */
typedef struct {
    const char *const *texts; /* NULL when the table has no such column */
    cd_names *names;
    bool lists;
    const char *last;
    uint64_t index;
} text_numbering;

static inline uint64_t number_text(text_numbering *self, size_t row) {
    const char *text = self->texts ? self->texts[row] : "";
    if (text == self->last) return self->index;
    g_autofree char *first = self->lists ? g_strndup(text, strcspn(text, ";")) : NULL;
    self->last = text;
    return self->index = cd_names_add(self->names, first ? first : text);
}

/* Makes the keys of the rows that stay, and returns their number, or CD_NONE after cd_fail(). */
static size_t make_keys(importer *self, cd_block *rows, const bool *unplaced, uint64_t *keys) {
    const cd_import_plan *plan = self->plan;
    text_numbering samples = {.texts = cd_block_texts_or_null(rows, plan->sample),
                              plan->header->samples};
    text_numbering sequences = {
        .texts = cd_block_texts_or_null(rows, plan->sequence), self->chromosomes, plan->exons};
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (self->repeated && *self->repeated++) {
            self->counts[REPEATED]++;
        } else if (unplaced[i] || (sequences.texts && !*sequences.texts[i])) {
            self->counts[UNPLACED]++;
        } else if (samples.texts && !*samples.texts[i]) {
            cd_fail("%s, line %.0f: the row has no sample", plan->typed->name,
                    cd_block_numbers(rows, plan->typed->count)[i]);
            return CD_NONE;
        } else {
            uint64_t sequence =
                number_text(&samples, i) << CHROMOSOME_BITS | number_text(&sequences, i);
            keys[count++] = sequence << ROW_BITS | i;
        }
    }
    if (cd_names_count(samples.names) <= CD_MAX_SAMPLES &&
        cd_names_count(sequences.names) <= CD_MAX_CHROMOSOMES)
        return count;
    cd_fail("%s has more than %d samples or %d sequences", plan->typed->name, CD_MAX_SAMPLES,
            CD_MAX_CHROMOSOMES);
    return CD_NONE;
}

static void check_states(importer *self, cd_block *rows) {
    size_t column = self->plan->state;
    if (column == CD_NONE || cd_block_packed(rows, column)->packing >= CD_PACK_STRINGS) return;
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(cd_block_numbers(rows, column), rows->count);
    self->states &= extent.minimum >= 1 && extent.maximum <= CD_MAX_STATES;
}

static bool take_rows(cd_block *rows, void *context) {
    importer *self = context;
    bool unplaced[CD_BLOCK_RECORDS], in_order = true;
    uint64_t keys[CD_BLOCK_RECORDS];
    if (!cd_import_place(self->plan, rows, self->records, unplaced)) return false;
    check_states(self, rows);
    size_t count = make_keys(self, rows, unplaced, keys);
    if (count == CD_NONE) return false;
    for (size_t i = 1; i < count; i++) in_order &= keys[i - 1] < keys[i];
    if (!in_order) qsort(keys, count, sizeof *keys, cd_order_integers);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && keys[end] >> ROW_BITS == keys[first] >> ROW_BITS) end++;
        if (!put_part(self, keys + first, end - first)) return false;
    }
    return true;
}

static bool take_without_repeats(importer *self, cd_repeat_rule rule) {
    const cd_import_plan *plan = self->plan;
    if (plan->id == CD_NONE) return cd_fail_usage("--repeated needs ids; name them with --id COL");
    g_autoptr(cd_source) table = cd_typed_table(plan->typed);
    if (!table) return false;
    g_autofree bool *repeated =
        cd_repeats_find(table, plan->id, plan->sample, rule, plan->typed->name);
    if (!repeated) return false;
    self->repeated = repeated;
    g_autoptr(cd_block) rows = cd_block_new();
    for (size_t i = 0; cd_source_block(table, i, rows); i++)
        if (!take_rows(rows, self)) return false;
    return true;
}

static int compare_chromosomes(const void *first, const void *second) {
    return cd_chromosomes_compare(*(const char *const *)first, *(const char *const *)second);
}

/* Chromosomes go in their natural order, so that the order of the rows makes no difference. Other
 * sequences stay as they came. Returns each one's index in the header. */
static size_t *name_sequences(const importer *self) {
    cd_header *header = self->plan->header;
    size_t count = cd_names_count(self->chromosomes), *renumbered = g_new(size_t, count + 1);
    g_autofree const char **names = g_new(const char *, count + 1);
    for (size_t i = 0; i < count; i++) names[i] = cd_names_at(self->chromosomes, i);
    if (self->plan->placed) qsort(names, count, sizeof *names, compare_chromosomes);
    for (size_t i = 0; i < count; i++)
        renumbered[cd_names_find(self->chromosomes, names[i])] =
            cd_header_add_chromosome(header, names[i], 0);
    return renumbered;
}

static void set_library_sizes(const importer *self) {
    cd_header *header = self->plan->header;
    size_t samples = cd_names_count(header->samples), columns = header->column_count;
    for (size_t i = 0; samples > 1 && i < columns; i++)
        if (cd_column_may_be_counts(&header->columns[i]))
            cd_library_sizes_put(header, i, (cd_count_total *)self->totals->data + i, columns);
}

static bool finish_header(importer *self) {
    const cd_import_plan *plan = self->plan;
    cd_header *header = plan->header;
    if (!self->counts[KEPT] && self->counts[UNPLACED])
        return cd_fail("no row of %s has all of its coordinates", plan->typed->name);
    self->counts[COMMENTS] = plan->typed->comments;
    self->counts[UNASSIGNED] = plan->typed->unassigned;
    const char *const reasons[REASONS] = {"kept", "without coordinates", "with a repeated id",
                                          "comment lines", CD_UNASSIGNED_REASON};
    cd_header_report(header, plan->typed->name, reasons, self->counts, REASONS);
    cd_import_plan_finish(self->plan, self->states);
    if (!self->counts[KEPT]) cd_names_add(header->samples, "");
    if (plan->placed) cd_chromosomes_warn_of_spellings(self->chromosomes, plan->typed->name);

    g_autofree size_t *renumbered = name_sequences(self);
    if (!cd_sorter_sort(self->sorter, renumbered)) return false;
    header->bin_width = self->bins ? cd_sorter_bin_width(self->sorter) : 0;
    if (header->bin_width) {
        header->kind = CD_KIND_BINS;
        cd_say("the records are bins of %" G_GINT64_FORMAT " bases", header->bin_width);
        cd_import_bins_describe(self->bins, plan);
    }
    set_library_sizes(self);
    cd_import_plan_say(plan);
    cd_header_adopt_tests(header);
    return true;
}

/* A table with no sample column holds the sheet's only sample, whatever that is called. */
static bool put_spike_ins(GArray *sheet, const char *path, cd_header *header) {
    g_autoptr(cd_names) samples = cd_names_new();
    uint64_t counts[3] = {0};
    for (guint i = 0; i < sheet->len; i++) {
        cd_sheet_entry *entry = &g_array_index(sheet, cd_sheet_entry, i);
        cd_names_add(samples, entry->sample);
        if (!*cd_names_at(header->samples, 0)) *entry->sample = '\0';
        counts[cd_names_find(header->samples, entry->sample) == CD_NONE         ? 1
               : *entry->mark && cd_header_find(header, entry->mark) == CD_NONE ? 2
                                                                                : 0]++;
    }
    if (!*cd_names_at(header->samples, 0) && cd_names_count(samples) > 1)
        return cd_fail(
            "%s has several samples, and the table has no column sample to tell which it holds",
            path);
    cd_header_report(header, path,
                     (const char *const[]){"rows kept", "of other samples", "of other marks"},
                     counts, G_N_ELEMENTS(counts));
    return cd_sheet_put_spike_ins(sheet, header) ||
           cd_fail("%s has no spike-in for any counts of the table; its samples and marks must be "
                   "named as the table's samples and columns",
                   path);
}

static bool import_table(const cd_call *call, const cd_import_settings *settings) {
    g_autoptr(GArray) sheet = cd_sheet_new();
    g_autoptr(cd_header) design = NULL;
    if (settings->sheet && !(design = cd_sheet_read_spike_ins(settings->sheet, sheet)))
        return false;
    g_autoptr(cd_typed) typed = cd_typed_open(cd_delimited_open(call->input), &settings->hints);
    g_autoptr(cd_import_plan) plan = typed ? cd_import_plan_new(typed, settings) : NULL;
    if (!plan) return false;
    g_auto(importer) self = {.plan = plan,
                             .sorter = cd_sorter_new(plan->header),
                             .chromosomes = cd_names_new(),
                             .records = cd_block_new(),
                             .part = cd_block_new(),
                             .totals = g_array_new(false, true, sizeof(cd_count_total)),
                             .bins = cd_import_bins_new(plan),
                             .states = true};
    bool read = settings->repeated == CD_REPEAT_ALL
                    ? cd_typed_read(typed, take_rows, &self)
                    : take_without_repeats(&self, (cd_repeat_rule)settings->repeated);
    if (!read || !finish_header(&self)) return false;
    if (settings->sheet && !put_spike_ins(sheet, settings->sheet, plan->header)) return false;
    if (design && design->design->len && !cd_design_apply(design, settings->sheet, plan->header))
        return false;
    if (settings->design && !cd_design_read(settings->design, plan->header)) return false;
    g_autoptr(cd_writer) writer = cd_writer_open(call, plan->header);
    return writer && cd_sorter_write(self.sorter, writer) && cd_writer_finish(writer);
}

bool cd_import(const cd_call *call, const cd_import_settings *settings) {
    if (!call->input && isatty(STDIN_FILENO))
        return cd_fail_usage("expected a table, from a file or a pipe; try --help");
    bool chromhmm = settings->format == CD_IMPORT_CHROMHMM ||
                    (call->input && g_file_test(call->input, G_FILE_TEST_IS_DIR));
    if (chromhmm && settings->sheet)
        return cd_fail_usage(
            "--sheet is only for tables; make one of ChromHMM's files with import and view");
    if (chromhmm)
        return cd_chromhmm_import(call, settings->width ? settings->width : CD_CHROMHMM_WIDTH,
                                  settings->design);
    if (call->operand_count > 1)
        return cd_fail_usage("import reads one table; join and cat put several together");
    if (settings->width) return cd_fail_usage("--width is only for --format chromhmm");
    return import_table(call, settings);
}
