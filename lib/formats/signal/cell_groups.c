#include "formats/signal/cell_groups.h"

#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/signal/sheet_rows.h"

#define BARCODE_TITLES                                                                         \
    "barcode|barcodes|cell_barcode|cb|cell_name|cell_names|cellname|cellnames|cell_id|cellid|" \
    "cell|cells|obs_names|index"
#define GROUP_TITLES                                                                            \
    "group|cell_type|celltype|cell_types|annotation|predicted_id|predictedgroup|label|cluster|" \
    "clusters|seurat_clusters|leiden|louvain|ident|idents"

/* The columns that are kept, since a table may have dozens. Each of those from SAMPLE on names the
 * cells' samples only if its values are theirs. */
enum { BARCODE, GROUP, MARK, SAMPLE, KEPT = SAMPLE + 5 };
static const char *const titles[KEPT] = {
    [MARK] = "mark|target|antibody|modality|assay",
    [SAMPLE] = "sample|sample_name|sample_id|sampleid",
    "orig_ident",
    "library|library_id|dataset",
    "batch",
    "donor",
};

typedef struct {
    const char *cells[KEPT];
    size_t line;
} cell_row;

typedef struct {
    cd_cell_groups *result;
    const cd_names *samples, *marks;
    GArray *rows;
    size_t columns[KEPT];
    size_t sample, mark; /* the kept columns that name them, or CD_NONE */
    bool one_tag, tags_name_samples;
} cell_reader;

void cd_cell_groups_free(cd_cell_groups *groups) {
    if (!groups) return;
    g_array_unref(groups->cells);
    cd_names_free(groups->groups);
    cd_names_free(groups->origins);
    g_string_chunk_free(groups->texts);
    g_free(groups);
}

static cd_barcode whole(const char *text) { return (cd_barcode){text, strlen(text)}; }

static size_t column_of_bases(const cd_sheet_row *row) {
    for (size_t i = 0; i < row->width; i++)
        if (cd_barcode_bases(whole(row->cells[i])).length) return i;
    return CD_NONE;
}

static bool is_header(const cd_sheet_row *top, const cd_sheet_row *next, const char *by) {
    return column_of_bases(top) == CD_NONE &&
           (by || !*top->cells[0] || column_of_bases(next) != CD_NONE ||
            cd_sheet_title_find(top, BARCODE_TITLES "|" GROUP_TITLES) != CD_NONE);
}

/* The only titled column that has no other use; failing that, the only one beside the barcodes. */
static size_t only_other(const size_t *columns, const cd_sheet_row *header) {
    for (size_t used = SAMPLE + 1; used > 0; used = used > 1 ? 1 : 0) {
        size_t found = CD_NONE, count = 0;
        for (size_t i = 0; i < header->width; i++) {
            bool is_free = *header->cells[i];
            for (size_t k = 0; k < used; k++) is_free &= columns[k] != i;
            if (is_free) found = i;
            count += is_free;
        }
        if (count == 1) return found;
    }
    return CD_NONE;
}

static bool lay_out_titled(cell_reader *self, const cd_sheet_row *header, const cd_sheet_row *first,
                           const char *by) {
    size_t *columns = self->columns, titled = cd_sheet_title_find(header, BARCODE_TITLES);
    size_t with_bases = column_of_bases(first);
    bool title_holds =
        titled != CD_NONE &&
        (with_bases == CD_NONE || cd_barcode_bases(whole(cd_sheet_cell(first, titled))).length);
    columns[BARCODE] = title_holds ? titled : with_bases != CD_NONE ? with_bases : 0;
    for (size_t k = MARK; k < KEPT; k++) columns[k] = cd_sheet_title_find(header, titles[k]);
    g_autofree char *wanted = by ? g_strdelimit(g_ascii_strdown(by, -1), " -.", '_') : NULL;
    columns[GROUP] = cd_sheet_title_find(header, wanted ?: GROUP_TITLES);
    if (columns[GROUP] == CD_NONE && !by) columns[GROUP] = only_other(columns, header);
    if (columns[GROUP] == CD_NONE) {
        g_autofree char *list = g_strjoinv(", ", header->cells + !*header->cells[0]);
        return cd_fail("%s: choose the column of the cells' groups with --by; it has %.400s",
                       self->result->name, list);
    }
    for (size_t k = MARK; k < KEPT; k++)
        if (columns[k] == columns[GROUP]) columns[k] = CD_NONE;
    if (!by && header->width > 2)
        cd_say("%s: the groups are those of column '%s'; --by chooses another", self->result->name,
               header->cells[columns[GROUP]]);
    return true;
}

static bool lay_out_bare(cell_reader *self, const cd_sheet_row *first, const char *by) {
    for (size_t k = 0; k < KEPT; k++) self->columns[k] = CD_NONE;
    size_t barcode = column_of_bases(first) == 1 ? 1 : 0;
    self->columns[BARCODE] = barcode;
    self->columns[GROUP] = barcode && first->width == 2 ? 0 : barcode + 1;
    self->columns[SAMPLE + 1] = barcode + 2;
    return !by || cd_fail("%s has no header, so --by cannot choose a column", self->result->name);
}

static void keep_row(cell_reader *self, const cd_sheet_row *row) {
    cell_row kept = {.line = row->line};
    GStringChunk *texts = self->result->texts;
    for (size_t k = 0; k < KEPT; k++) {
        const char *cell = cd_sheet_cell(row, self->columns[k]);
        kept.cells[k] = k == BARCODE ? g_string_chunk_insert(texts, cell)
                                     : g_string_chunk_insert_const(texts, cell);
    }
    g_array_append_val(self->rows, kept);
}

static bool lay_out(cell_reader *self, cd_sheet_row *top, const cd_sheet_row *next,
                    const char *by) {
    if (!is_header(top, next, by)) {
        if (!lay_out_bare(self, top, by)) return false;
        keep_row(self, top);
        return true;
    }
    if (next->width != top->width + 1) return lay_out_titled(self, top, next, by);
    /* R gives its row names no title. */
    g_autofree char **cells = g_new(char *, top->width + 2);
    cells[0] = "";
    memcpy(cells + 1, top->cells, (top->width + 1) * sizeof *cells);
    return lay_out_titled(self, &(cd_sheet_row){.cells = cells, .width = top->width + 1}, next, by);
}

static bool read_rows(cell_reader *self, cd_delimited *table, const char *by) {
    g_auto(GStrv) top_cells = NULL;
    cd_sheet_row top = {0};
    bool laid_out = false;
    cd_row read;
    cd_read status;
    while ((status = cd_delimited_next(table, &read)) == CD_READ_OK) {
        cd_sheet_row row = {read.cells, cd_row_width(&read),
                            .line = cd_lines_number(cd_delimited_lines(table))};
        if (!top_cells && row.width == 1) continue;
        if (!top_cells) {
            top = row;
            top.cells = top_cells = g_new0(char *, row.width + 1);
            for (size_t i = 0; i < row.width; i++) top_cells[i] = g_strdup(row.cells[i]);
            continue;
        }
        if (!laid_out && !lay_out(self, &top, &row, by)) return false;
        laid_out = true;
        keep_row(self, &row);
    }
    return status == CD_READ_END && (laid_out || !top_cells || lay_out(self, &top, &top, by));
}

static const cell_row *row_at(const cell_reader *self, size_t index) {
    return &g_array_index(self->rows, cell_row, index);
}

static bool names_any(const cell_reader *self, size_t column, const cd_names *names) {
    for (guint i = 0; i < self->rows->len; i++) {
        const char *cell = row_at(self, i)->cells[column];
        if (*cell && cd_names_find(names, cell) != CD_NONE) return true;
    }
    return false;
}

/* A column called sample that names none of ours splits the only one, as in a pooled library. */
static bool find_origins(cell_reader *self) {
    cd_cell_groups *result = self->result;
    self->mark = names_any(self, MARK, self->marks) ? MARK : CD_NONE;
    self->sample = CD_NONE;
    for (size_t k = KEPT; k-- > SAMPLE;)
        if (names_any(self, k, self->samples)) self->sample = k;
    g_autoptr(cd_names) own = cd_names_new();
    for (guint i = 0; self->sample == CD_NONE && i < self->rows->len; i++)
        if (*row_at(self, i)->cells[SAMPLE]) cd_names_add(own, row_at(self, i)->cells[SAMPLE]);
    result->splits = cd_names_count(own) > 1;
    if (cd_names_count(own) && cd_names_count(self->samples) > 1)
        return cd_fail("%s names none of the sheet's samples: it has %s, and the sheet has %s",
                       result->name, cd_names_at(own, 0), cd_names_at(self->samples, 0));
    if (result->splits) self->sample = SAMPLE;
    const cd_names *origins = result->splits ? own : self->samples;
    for (size_t i = 0; i < cd_names_count(origins); i++)
        cd_names_add(result->origins, cd_names_at(origins, i));
    return true;
}

/* Returns what stands around the bases and the number of their well, and sets `bare` to those. */
static char *split_tag(const char *barcode, cd_barcode *bare) {
    *bare = cd_barcode_bases(whole(barcode));
    if (bare->length == 0) {
        const char *mark = strrchr(barcode, '#');
        *bare = whole(mark ? mark + 1 : barcode);
    }
    const char *after = bare->text + bare->length;
    size_t digits = *after == '-' ? strspn(after + 1, "0123456789") : 0;
    if (digits && !g_ascii_isalpha(after[1 + digits])) bare->length += 1 + digits;
    return g_strdup_printf("%.*s%s", (int)(bare->text - barcode), barcode,
                           bare->text + bare->length);
}

/* The longest of the names that stands in the tag as a word. */
static size_t name_in(const char *tag, const cd_names *names) {
    size_t found = CD_NONE, longest = 0;
    for (size_t i = 0; *tag && i < cd_names_count(names); i++) {
        const char *name = cd_names_at(names, i);
        size_t length = strlen(name);
        for (const char *at = tag; length > longest && (at = strstr(at, name)); at++) {
            if ((at > tag && g_ascii_isalnum(at[-1])) || g_ascii_isalnum(at[length])) continue;
            found = i;
            longest = length;
        }
    }
    return found;
}

static void survey_tags(cell_reader *self) {
    g_autofree char *first = NULL;
    self->one_tag = true;
    for (guint i = 0; i < self->rows->len; i++) {
        cd_barcode bare;
        g_autofree char *tag = split_tag(row_at(self, i)->cells[BARCODE], &bare);
        if (!first) first = g_strdup(tag);
        self->one_tag &= g_str_equal(tag, first);
        self->tags_name_samples |= name_in(tag, self->result->origins) != CD_NONE;
    }
}

static const char *keep_plain(const cell_reader *self, cd_barcode barcode) {
    return g_string_chunk_insert_len(self->result->texts, barcode.text,
                                     (gssize)cd_barcode_plain_length(barcode));
}

enum { TAKEN, NO_BARCODE, NO_GROUP, OTHER_SAMPLE, OTHER_MARK, FATES };

/* A tag may be dropped only where it is known which library it stands for. */
static size_t take_cell(cell_reader *self, const cell_row *row) {
    cd_cell_groups *result = self->result;
    const char *group = row->cells[GROUP];
    if (!*row->cells[BARCODE]) return NO_BARCODE;
    if (!*group || g_str_equal(group, "NA") || g_str_equal(group, "<NA>")) return NO_GROUP;
    cd_barcode bare;
    g_autofree char *tag = split_tag(row->cells[BARCODE], &bare);
    cd_single_cell cell = {.line = row->line};
    cell.origin = self->sample == CD_NONE
                      ? name_in(tag, result->origins)
                      : cd_names_find(result->origins, row->cells[self->sample]);
    cell.mark = self->mark == CD_NONE ? name_in(tag, self->marks)
                                      : cd_names_find(self->marks, row->cells[MARK]);
    if ((self->sample != CD_NONE || self->tags_name_samples) && cell.origin == CD_NONE)
        return OTHER_SAMPLE;
    if (self->mark != CD_NONE && cell.mark == CD_NONE) return OTHER_MARK;
    bool has_library = cell.origin != CD_NONE
                           ? !result->splits
                           : cell.mark != CD_NONE && cd_names_count(self->samples) == 1;
    cell.barcode = keep_plain(self, whole(row->cells[BARCODE]));
    if (*tag && (self->one_tag || has_library)) cell.bare = keep_plain(self, bare);
    g_autofree char *valid = g_utf8_make_valid(group, -1);
    cell.group = cd_names_add(result->groups, valid);
    g_array_append_val(result->cells, cell);
    return TAKEN;
}

cd_cell_groups *cd_cell_groups_read(const char *path, const char *by, const cd_names *samples,
                                    const cd_names *marks, cd_header *counts) {
    g_autoptr(cd_delimited) table = cd_delimited_open(path);
    if (!table) return NULL;
    g_autoptr(cd_cell_groups) result = g_new(cd_cell_groups, 1);
    *result = (cd_cell_groups){g_intern_string(cd_lines_name(cd_delimited_lines(table))),
                               g_array_new(false, false, sizeof(cd_single_cell)), cd_names_new(),
                               cd_names_new(), .texts = g_string_chunk_new(1 << 16)};
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(cell_row));
    cell_reader self = {result, samples, marks, .rows = rows};
    if (!read_rows(&self, table, by) || !find_origins(&self)) return NULL;
    uint64_t fates[FATES] = {0};
    survey_tags(&self);
    for (guint i = 0; i < rows->len; i++) fates[take_cell(&self, row_at(&self, i))]++;
    if (fates[TAKEN] == 0)
        return cd_fail_null("%s lists no cells; expected rows of a barcode and its group",
                            result->name);
    static const char *const reasons[FATES] = {"cells", "without a barcode", "in no group",
                                               "of other samples", "of other marks"};
    cd_header_report(counts, result->name, reasons, fates, FATES);
    return g_steal_pointer(&result);
}
