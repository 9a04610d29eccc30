#include "formats/terms/annotation.h"

#include <string.h>

#include "base/error.h"
#include "formats/tables/delimited.h"

enum { GAF_ID = 1, GAF_SYMBOL, GAF_QUALIFIER, GAF_TERM, GAF_ASPECT = 8, GAF_NEEDED };

static cd_entry *last_entry(const cd_annotation *file) {
    return &g_array_index(file->entries, cd_entry, file->entries->len - 1);
}

static uint32_t add_word(cd_annotation *file, size_t side, const char *word) {
    /* Files come sorted by gene or by term, so this spares half of the look-ups. */
    uint32_t last = file->entries->len > 0 ? last_entry(file)->cell[side] : CD_NO_CELL;
    if (last != CD_NO_CELL && strcmp(cd_names_at(file->words[side], last), word) == 0) return last;
    return cd_cell_is_missing(word) ? CD_NO_CELL : (uint32_t)cd_names_add(file->words[side], word);
}

static void add_row(cd_annotation *file, char **cells, size_t count) {
    while (count > 1 && *cells[count - 1] == '\0') count--;
    cd_entry entry = {{add_word(file, 0, cells[0]),
                       count > 1 ? add_word(file, 1, cells[1]) : CD_NO_CELL, CD_NO_CELL}};
    if (count < CD_SIDES) g_array_append_val(file->entries, entry);
    for (size_t i = CD_SIDES - 1; i < count; i++) {
        entry.cell[CD_SIDES - 1] = add_word(file, CD_SIDES - 1, cells[i]);
        g_array_append_val(file->entries, entry);
    }
    file->rows++;
    file->width = MAX(file->width, count);
}

static bool is_negated(const char *qualifier) {
    g_auto(GStrv) words = g_strsplit(qualifier, "|", -1);
    for (char **word = words; *word; word++)
        if (g_ascii_strcasecmp(g_strstrip(*word), "NOT") == 0) return true;
    return false;
}

/* GAF has no quoting, and its free text holds stray quotes; so it is not read as a table. */
static bool read_gaf(cd_annotation *file, cd_lines *lines) {
    char *line;
    size_t length;
    cd_read read;
    while ((read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        const char *first = line + strspn(line, " \t\"");
        if (*first == '\0' || *first == '!' || *first == '#') continue;
        char *cells[GAF_NEEDED];
        size_t lengths[GAF_NEEDED];
        size_t count = cd_split_line(line, length, '\t', GAF_NEEDED, cells, lengths);
        if (count < GAF_NEEDED)
            return cd_lines_fail(
                lines, "expected GAF's 15 or 17 tab-separated columns, but found %zu", count);
        if (is_negated(cells[GAF_QUALIFIER]))
            file->negated++;
        else
            add_row(file, (char *[]){cells[GAF_ID], cells[GAF_SYMBOL], cells[GAF_TERM]}, CD_SIDES);
    }
    return read == CD_READ_END;
}

static bool read_table(cd_annotation *file, cd_lines *lines) {
    g_autoptr(cd_delimited) table = cd_delimited_new(lines);
    if (!table) return false;
    cd_row row;
    cd_read read;
    while ((read = cd_delimited_next(table, &row)) == CD_READ_OK)
        add_row(file, row.cells, row.count);
    return read == CD_READ_END;
}

static bool holds_gaf(const char *text, size_t size) {
    g_autoptr(GRegex) gaf =
        g_regex_new("^(\"?!gaf-version|([^\t\n]*\t){4}[ \"]*[A-Za-z]+:\\d+[ \"]*(\t[^\t\n]*){4}\t)",
                    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    return g_regex_match_full(gaf, text, (gssize)size, 0, 0, NULL, NULL);
}

cd_annotation *cd_annotation_read(const char *path) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    char *text = "";
    size_t size = 0;
    if (!lines || cd_lines_peek(lines, 1 << 16, &text, &size) == CD_READ_FAILED) return NULL;
    g_autoptr(cd_annotation) file = g_new0(cd_annotation, 1);
    file->source = g_strdup(cd_lines_name(lines));
    file->entries = g_array_new(FALSE, FALSE, sizeof(cd_entry));
    for (size_t side = 0; side < CD_SIDES; side++) file->words[side] = cd_names_new();
    if (g_regex_match_simple("\\.gmt(\\.\\w+)?$", path, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        file->format = CD_ANNOTATION_GMT;
    else if (holds_gaf(text, size))
        file->format = CD_ANNOTATION_GAF;
    bool read = file->format == CD_ANNOTATION_GAF ? read_gaf(file, lines)
                                                  : read_table(file, g_steal_pointer(&lines));
    if (read && file->rows == 0) return cd_fail_null("%s names no genes", file->source);
    return read ? g_steal_pointer(&file) : NULL;
}

void cd_annotation_free(cd_annotation *file) {
    if (!file) return;
    g_free(file->source);
    g_array_unref(file->entries);
    for (size_t side = 0; side < CD_SIDES; side++) cd_names_free(file->words[side]);
    g_free(file);
}

static const char *last_word(const cd_annotation *file, size_t side) {
    size_t count = cd_names_count(file->words[side]);
    return count > 0 ? cd_names_at(file->words[side], count - 1) : "";
}

bool cd_annotation_is_numbered(const cd_annotation *file) {
    size_t distinct = cd_names_count(file->words[0]), rows = file->rows;
    return file->width > 1 && rows > 2 && distinct + 1 >= rows &&
           g_ascii_string_to_unsigned(last_word(file, 0), 10, rows - 2, rows, NULL, NULL);
}

static bool holds_accessions(const cd_annotation *file, size_t side) {
    return g_regex_match_simple("^(GO|HP|MP|DOID|PO):\\d", last_word(file, side), G_REGEX_RAW, 0);
}

/* GMT has a row for each term. A wide table with its genes far to the right repeats itself. */
static bool is_shaped_like_gmt(const cd_annotation *file, size_t gene_side) {
    return gene_side == 2 && file->width > CD_SIDES && !cd_annotation_is_numbered(file) &&
           2 * cd_names_count(file->words[0]) > file->rows;
}

size_t cd_annotation_term_side(const cd_annotation *file, size_t gene_side) {
    if (file->format == CD_ANNOTATION_GAF) return 2;
    if (file->format == CD_ANNOTATION_GMT || is_shaped_like_gmt(file, gene_side)) return 0;
    if (file->width > CD_SIDES || (holds_accessions(file, 1) && holds_accessions(file, 2))) {
        cd_fail("%s has %zu columns and is neither GAF nor GMT; keep one column of genes and one "
                "of terms",
                file->source, file->width);
        return CD_NONE;
    }
    size_t first = gene_side == 0, second = gene_side == 2 ? 1 : 2;
    if (file->width < CD_SIDES) return first;
    if (holds_accessions(file, first) != holds_accessions(file, second))
        return holds_accessions(file, first) ? first : second;
    /* A column with a value for every gene is another id of the genes, and not their terms. */
    size_t values = cd_names_count(file->words[first]);
    bool names_genes = values >= cd_names_count(file->words[gene_side]) &&
                       values > cd_names_count(file->words[second]) && gene_side != 2;
    return names_genes || (first == 0 && cd_annotation_is_numbered(file)) ? second : first;
}
