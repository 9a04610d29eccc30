#include <math.h>

#include "base/order.h"
#include "jobs/study/diff_stages.h"
#include "stream/results.h"

#define UNCHANGED "unchanged"

typedef struct {
    const cd_diff_plan *plan;
    cd_panel *panel;
    const cd_diff_region *regions;
    const cd_diff_piece *pieces;
    size_t count;        /* regions */
    const double *sizes; /* as in cd_diff_found */
    size_t *chromosomes; /* for each of the panel's, its index in the output */
    const char **kinds;  /* [from][to]: the names of changes, interned when first needed */
} diff_printer;

static const char *label_or_number(const cd_panel *panel, size_t state) {
    g_autofree char *number = g_strdup_printf("%zu", state + 1);
    return panel->labels[state] ?: g_intern_string(number);
}

static const char *kind_of_change(const diff_printer *self, size_t from, size_t to) {
    const char **kind = &self->kinds[from * self->panel->states + to];
    if (*kind) return *kind;
    g_autofree char *text = g_strconcat(label_or_number(self->panel, from), "_to_",
                                        label_or_number(self->panel, to), NULL);
    return *kind = g_intern_string(text);
}

/* The streams. Both have these columns, after those that place a record. */

enum {
    FROM,
    TO,
    FROM_LABEL,
    TO_LABEL,
    CHANGE,
    SIZE,
    DIFFERENCE,
    SCORE,
    Q,
    MARKS,
    REGION,
    CONTRAST,
    ADDED
};

static const struct {
    const char *name;
    cd_type type;
} added[ADDED] = {{"from", CD_INTEGER},    {"to", CD_INTEGER},     {"from_label", CD_TEXT},
                  {"to_label", CD_TEXT},   {"change", CD_TEXT},    {"size", CD_INTEGER},
                  {"difference", CD_REAL}, {"score", CD_REAL},     {"q", CD_REAL},
                  {"marks", CD_TEXT},      {"region", CD_INTEGER}, {"contrast", CD_TEXT}};

/* What a record says. Without a region it has only a kind of change. */
typedef struct {
    const cd_diff_region *region;
    size_t from, to;
    const char *change;
} change_record;

/* One nameless sample stands for the contrast, and the records have no states. */
static void finish_header(cd_header *header) {
    cd_header_keep_samples(header, NULL, 0);
    g_array_set_size(header->design, 0);
    cd_names_add(header->samples, "");
    cd_header_set_model(header, NULL);
    if (header->kind == CD_KIND_SEGMENTS) header->kind = CD_KIND_ROWS;
    if (header->kind == CD_KIND_ROWS) header->bin_width = 0;
    size_t id = cd_header_role(header, CD_ROLE_ID);
    for (size_t i = 0; i < ADDED; i++) {
        if (id != CD_NONE && g_str_equal(header->columns[id].name, added[i].name))
            cd_header_rename(header, id, "id");
        cd_header_put(header, added[i].name, added[i].type,
                      i == CHANGE ? CD_ROLE_LABEL : CD_ROLE_OTHER);
    }
}

static double number_in(const diff_printer *self, const change_record *record, size_t column) {
    const cd_diff_region *region = record->region;
    if (!region) return NAN;
    return (double[]){[FROM] = (double)record->from + 1,
                      [TO] = (double)record->to + 1,
                      [SIZE] = region->size,
                      [DIFFERENCE] = round(region->difference * 1e3) / 1e3,
                      [SCORE] = round(region->score * 1e3) / 1e3,
                      [Q] = region->q,
                      [REGION] = (double)(region - self->regions) + 1}[column];
}

static const char *text_in(const diff_printer *self, const change_record *record, size_t column) {
    if (column == CHANGE) return record->change;
    if (!record->region) return "";
    if (column == MARKS) return record->region->drivers;
    return self->panel->labels[column == FROM_LABEL ? record->from : record->to] ?: "";
}

static void put_changes(const diff_printer *self, const change_record *records, cd_block *block) {
    size_t first = block->column_count;
    const char *texts[CD_TILE_ROWS];
    g_autofree char *contrast =
        g_strconcat(self->plan->names[0], "_to_", self->plan->names[1], NULL);
    for (size_t c = 0; c < ADDED; c++) {
        double *numbers = added[c].type == CD_TEXT ? NULL : cd_block_put_numbers(block, first + c);
        for (size_t i = 0; i < block->count; i++) {
            if (numbers)
                numbers[i] = number_in(self, &records[i], c);
            else
                texts[i] = c == CONTRAST ? contrast : text_in(self, &records[i], c);
        }
        if (!numbers) cd_block_put_texts(block, first + c, texts);
    }
}

/* Rows may stand in the order of their TSSs, and their regions' starts then in none. */
static int compare_regions(const void *first, const void *second) {
    const cd_diff_region *a = first, *b = second;
    if (a->chromosome != b->chromosome) return a->chromosome < b->chromosome ? -1 : 1;
    return cd_order_numbers(&a->start, &b->start);
}

static bool write_regions(const diff_printer *self, const cd_call *call) {
    g_autoptr(cd_header) header = cd_header_without_columns(self->panel->header);
    header->kind = CD_KIND_ROWS;
    size_t start = cd_header_put(header, "start", CD_INTEGER, CD_ROLE_START);
    size_t end = cd_header_put(header, "end", CD_INTEGER, CD_ROLE_END);
    finish_header(header);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new();
    change_record records[CD_TILE_ROWS];
    for (size_t first = 0, count; first < self->count; first += count) {
        const cd_diff_region *regions = self->regions + first;
        for (count = 0; count < MIN(CD_TILE_ROWS, self->count - first) &&
                        regions[count].chromosome == regions->chromosome;
             count++) {
            const cd_diff_region *own = &regions[count];
            records[count] =
                (change_record){own, own->from, own->to, kind_of_change(self, own->from, own->to)};
        }
        cd_block_reset(block, 0, self->chromosomes[regions->chromosome], count);
        double *starts = cd_block_put_numbers(block, start),
               *ends = cd_block_put_numbers(block, end);
        for (size_t i = 0; i < count; i++) starts[i] = regions[i].start, ends[i] = regions[i].end;
        put_changes(self, records, block);
        if (!cd_writer_put(writer, block)) return false;
    }
    return cd_writer_finish(writer);
}

/* The piece that holds a row, or NULL. Rows come in order, and so do `*region` and `*piece`. */
static const cd_diff_piece *find_piece(const diff_printer *self, size_t row, size_t *region,
                                       size_t *piece) {
    for (; *region < self->count; ++*region) {
        const cd_diff_region *own = &self->regions[*region];
        for (*piece = MAX(*piece, own->first_piece); *piece < own->first_piece + own->pieces;
             ++*piece) {
            const cd_diff_piece *next = &self->pieces[*piece];
            if (row < next->first + next->count) return row >= next->first ? next : NULL;
        }
    }
    return NULL;
}

static void keep_changed(const change_record *records, cd_block *all, cd_block *changed) {
    uint32_t rows[CD_TILE_ROWS];
    size_t count = 0;
    for (uint32_t i = 0; i < all->count; i++)
        if (records[i].region) rows[count++] = i;
    cd_block_reset(changed, all->sample, all->chromosome, count);
    for (size_t c = 0; count > 0 && c < all->column_count; c++)
        cd_block_put_from(changed, c, all, c, rows);
}

static bool write_records(const diff_printer *self, const cd_call *call, bool all) {
    cd_panel *panel = self->panel;
    g_autoptr(cd_header) header = cd_header_copy(panel->header);
    finish_header(header);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    g_autoptr(cd_block) block = cd_block_new(), changed = cd_block_new();
    g_autoptr(cd_tile) tile = cd_tile_new(panel);
    change_record records[CD_TILE_ROWS];
    size_t region = 0, next_piece = 0;
    for (cd_panel_rewind(panel); cd_panel_next(panel, tile);) {
        for (size_t i = 0; i < tile->count; i++) {
            const cd_diff_piece *piece = find_piece(self, tile->first + i, &region, &next_piece);
            bool compared = cd_diff_is_compared(self->plan->contrast, tile, i);
            records[i] = piece ? (change_record){&self->regions[region], piece->from, piece->to,
                                                 kind_of_change(self, piece->from, piece->to)}
                               : (change_record){.change = compared ? UNCHANGED : ""};
        }
        cd_tile_start_block(panel, tile, 0, block);
        block->chromosome = self->chromosomes[tile->chromosome];
        put_changes(self, records, block);
        if (!all) keep_changed(records, block, changed);
        if (!cd_writer_put(writer, all ? block : changed)) return false;
    }
    return cd_writer_finish(writer);
}

/* The tables. */

typedef struct {
    double regions, records, bases;
} change_total;

/* As [from][to]; g_free it. A region counts once, under its main change. */
static change_total *sum_changes(const diff_printer *self) {
    size_t states = self->panel->states;
    change_total *totals = g_new0(change_total, (states * states));
    for (const cd_diff_region *own = self->regions; own < self->regions + self->count; own++) {
        totals[own->from * states + own->to].regions++;
        for (size_t i = 0; i < own->pieces; i++) {
            const cd_diff_piece *piece = &self->pieces[own->first_piece + i];
            totals[piece->from * states + piece->to].records += piece->size;
            totals[piece->from * states + piece->to].bases += piece->bases;
        }
    }
    return totals;
}

static void print_state(const diff_printer *self, cd_results *results, size_t state) {
    cd_results_count(results, state + 1);
    cd_results_text(results, self->panel->labels[state]);
}

static void print_contrast(const diff_printer *self, cd_results *results) {
    cd_results_text(results, self->plan->names[0]);
    cd_results_text(results, self->plan->names[1]);
    cd_results_text(results, cd_diff_is_tested(self->plan) ? "yes" : "no");
}

static void print_changes(const diff_printer *self, const change_total *totals,
                          cd_results *results) {
    size_t states = self->panel->states;
    for (size_t i = 0; i < states * states; i++) {
        if (totals[i].records == 0) continue;
        print_state(self, results, i / states);
        print_state(self, results, i % states);
        CD_RESULTS_NUMBERS(results, totals[i].regions, round(totals[i].records), totals[i].bases);
        print_contrast(self, results);
    }
}

static void add_total(change_total *sum, change_total part) {
    *sum = (change_total){sum->regions + part.regions, sum->records + part.records,
                          sum->bases + part.bases};
}

static void print_states(const diff_printer *self, const change_total *totals,
                         cd_results *results) {
    const cd_panel *panel = self->panel;
    for (size_t k = 0; k < panel->states; k++) {
        change_total lost = {0}, gained = {0};
        for (size_t other = 0; other < panel->states; other++) {
            add_total(&lost, totals[k * panel->states + other]);
            add_total(&gained, totals[other * panel->states + k]);
        }
        double sizes[2] = {self->sizes[k], self->sizes[panel->states + k]}, samples[2] = {0};
        for (size_t s = 0; s < panel->samples; s++) samples[self->plan->contrast->second[s]]++;
        print_state(self, results, k);
        CD_RESULTS_NUMBERS(results, round(sizes[0] / samples[0]), round(sizes[1] / samples[1]),
                           round(lost.records), round(gained.records),
                           round(gained.records) - round(lost.records), lost.bases, gained.bases,
                           lost.regions, gained.regions);
        print_contrast(self, results);
    }
}

static bool print_table(const diff_printer *self, int table, const char *path) {
    g_autofree char *titles = g_strconcat(
        table == CD_DIFF_STATES ? "state\tlabel\tin_first\tin_second\tlost\tgained\tnet\t"
                                  "lost_bases\tgained_bases\tlost_regions\tgained_regions"
                                : "from\tfrom_label\tto\tto_label\tregions\trecords\tbases",
        "\tfirst\tsecond\ttested", NULL);
    g_autoptr(cd_results) results = cd_results_open(path, titles);
    if (!results) return false;
    g_autofree change_total *totals = sum_changes(self);
    (table == CD_DIFF_STATES ? print_states : print_changes)(self, totals, results);
    return cd_results_finish(results);
}

/* A chromosome with no region has not changed, so one that was not compared leaves the header.
 * Returns the new indices. */
static size_t *keep_compared(cd_header *header, const cd_diff_found *found, bool all) {
    g_autoptr(cd_names) names = header->chromosomes;
    g_autoptr(GArray) lengths = header->lengths;
    header->chromosomes = cd_names_new();
    header->lengths = g_array_new(false, true, sizeof(int64_t));
    size_t *indices = g_new0(size_t, cd_names_count(names));
    for (size_t c = 0; c < cd_names_count(names); c++)
        if (all || found->reached[c] || found->compared == 0)
            indices[c] = cd_header_add_chromosome(header, cd_names_at(names, c),
                                                  g_array_index(lengths, int64_t, c));
    return indices;
}

bool cd_diff_write(const cd_call *call, const cd_diff_settings *settings, const cd_diff_plan *plan,
                   cd_panel *panel, cd_diff_found *found) {
    bool by_record = settings->records || cd_diff_tests_genes(panel->header);
    if (!by_record) g_array_sort(found->regions, compare_regions);
    g_autofree const char **kinds = g_new0(const char *, (panel->states * panel->states));
    g_autofree size_t *chromosomes = keep_compared(panel->header, found, settings->records);
    diff_printer self = {plan,
                         panel,
                         (const cd_diff_region *)found->regions->data,
                         (const cd_diff_piece *)found->pieces->data,
                         found->regions->len,
                         found->sizes,
                         chromosomes,
                         kinds};
    if (settings->table != CD_DIFF_NO_TABLE)
        return print_table(&self, settings->table, call->output);
    return by_record ? write_records(&self, call, settings->records) : write_regions(&self, call);
}
