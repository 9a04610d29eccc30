/* Tells the formats of annotation apart, and reads those with a line for each transcript. */
#include "formats/genome/transcripts.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/tables/cells.h"

/* Columns, from 0. The start of the body and of the coding region are each followed by the end. */
typedef struct {
    const char *expected;
    size_t needed; /* columns */
    size_t chromosome, strand, body, coding;
    size_t transcript, gene;
    bool bed;
} transcript_columns;

static const transcript_columns bed_columns = {"BED with a strand", 6, 0, 5, 1, 6, 3, 3, true};

bool cd_transcripts_place(cd_genes *genes, const cd_lines *lines, const cd_bed_fields *fields,
                          size_t chromosome_column, size_t strand_column, cd_gene *transcript) {
    if (fields->length[chromosome_column] == 0)
        return cd_lines_fail(lines, "column %zu: expected a chromosome", chromosome_column + 1);
    transcript->line = cd_lines_number(lines);
    transcript->chromosome = cd_names_add(genes->chromosomes, fields->text[chromosome_column]);
    if (transcript->chromosome == CD_MAX_CHROMOSOMES)
        return cd_lines_fail(lines, "the limit is %d chromosomes", CD_MAX_CHROMOSOMES);
    return cd_bed_strand(lines, fields, strand_column, &transcript->strand);
}

static bool holds_coordinate(const cd_bed_fields *fields, size_t column, int64_t *value) {
    return column < fields->count &&
           cd_bed_parse_coordinate(fields->text[column], fields->length[column], value);
}

static bool holds_coordinates(const cd_bed_fields *fields, size_t first, size_t count) {
    int64_t value;
    for (size_t column = first; column < first + count; column++)
        if (!holds_coordinate(fields, column, &value)) return false;
    return true;
}

/* genePred starts with the transcript's name; refGene puts a number before it, and refFlat the
 * gene's name. The extended form has a score and the gene's name after the exons. */
static bool find_genepred(const cd_bed_fields *fields, transcript_columns *found) {
    for (size_t shift = 0; shift < 2; shift++) {
        if (!holds_coordinates(fields, shift + 3, 4) || fields->length[shift + 2] != 1 ||
            !strchr("+-.", fields->text[shift + 2][0]))
            continue;
        size_t gene = shift;
        if (fields->count > shift + 11 && holds_coordinates(fields, shift + 10, 1))
            gene = shift + 11;
        else if (shift == 1 && !holds_coordinates(fields, 0, 1))
            gene = 0;
        *found = (transcript_columns){"genePred", MAX(shift + 7, gene + 1),
                                      shift + 1,  shift + 2,
                                      shift + 3,  shift + 5,
                                      shift,      gene,
                                      false};
        return true;
    }
    return false;
}

static bool find_name_column(const cd_lines *lines, const transcript_columns *format,
                             const char *id, size_t *column) {
    guint64 number;
    if (!id || strcmp(id, "gene_name") == 0 || strcmp(id, "gene_id") == 0)
        *column = format->gene;
    else if (strcmp(id, "transcript_id") == 0)
        *column = format->transcript;
    else if (g_ascii_string_to_unsigned(id, 10, 1, CD_BED_FIELDS, &number, NULL))
        *column = number - 1;
    else
        return cd_fail_usage("%s has no attribute %s; --id takes gene_name, transcript_id or a "
                             "column's number up to %d",
                             cd_lines_name(lines), id, CD_BED_FIELDS);
    return true;
}

static bool read_range(const cd_lines *lines, const cd_bed_fields *fields, size_t column,
                       cd_base_range *range) {
    if (!cd_bed_coordinate(lines, fields, column, &range->start) ||
        !cd_bed_coordinate(lines, fields, column + 1, &range->end))
        return false;
    return range->start <= range->end ||
           cd_lines_fail(lines, "column %zu: the start lies after the end", column + 1);
}

/* Many BED files keep other things after the sixth column. */
static cd_base_range thick_part(const cd_bed_fields *fields, size_t column, cd_base_range body) {
    cd_base_range thick;
    bool inside = holds_coordinate(fields, column, &thick.start) &&
                  holds_coordinate(fields, column + 1, &thick.end) && body.start <= thick.start &&
                  thick.start <= thick.end && thick.end <= body.end;
    return inside ? thick : (cd_base_range){0};
}

static const char *keep_text(cd_genes *genes, const cd_bed_fields *fields, size_t column) {
    const char *text = column < fields->count ? fields->text[column] : "";
    bool missing = cd_cell_is_missing(text) || strcmp(text, ".") == 0;
    return missing ? NULL : g_string_chunk_insert(genes->texts, text);
}

static const char *keep_name(cd_genes *genes, const cd_bed_fields *fields,
                             const transcript_columns *format, size_t column, const cd_gene *own) {
    const char *name = keep_text(genes, fields, column);
    if (name || column != format->gene) return name;
    g_autofree char *place =
        g_strdup_printf("%s:%" PRId64 "-%" PRId64 ":%c", fields->text[format->chromosome],
                        own->body.start + 1, own->body.end, own->strand);
    return g_string_chunk_insert(genes->texts, place);
}

/* In BED it is the first extra column that holds words, as BED6+1 and BED12+1 have. */
static size_t other_id_column(const cd_bed_fields *fields, const transcript_columns *format,
                              size_t name_column) {
    if (name_column != format->gene) return format->gene;
    if (!format->bed) return format->transcript;
    size_t column = format->needed;
    while (column < fields->count && !g_ascii_isalpha(fields->text[column][0])) column++;
    return column;
}

/* A table that starts as BED does may have the biotype in any further column. */
static bool says_coding(const cd_bed_fields *fields, size_t column) {
    while (column < fields->count && strcmp(fields->text[column], CD_CODING_TYPE) != 0) column++;
    return column < fields->count;
}

static bool add_line(cd_genes *genes, const cd_lines *lines, const cd_bed_fields *fields,
                     const transcript_columns *format, size_t name_column) {
    cd_gene own = {0};
    if (!cd_bed_require(lines, fields, format->needed, format->expected) ||
        !read_range(lines, fields, format->body, &own.body) ||
        !cd_transcripts_place(genes, lines, fields, format->chromosome, format->strand, &own))
        return false;
    if (own.strand == '.')
        return cd_lines_fail(lines, "column %zu: a gene needs a strand, + or -, to have a TSS",
                             format->strand + 1);
    if (cd_base_range_is_empty(own.body))
        return cd_lines_fail(lines, "the start equals the end, but a gene needs a first base; "
                                    "starts count from 0");
    if (format->bed)
        own.coding = thick_part(fields, format->coding, own.body);
    else if (!read_range(lines, fields, format->coding, &own.coding))
        return false;
    if (says_coding(fields, format->needed)) own.type = CD_CODING_TYPE;
    own.name = keep_name(genes, fields, format, name_column, &own);
    own.other_id = keep_text(genes, fields, other_id_column(fields, format, name_column));
    g_array_append_val(genes->records, own);
    return true;
}

bool cd_transcripts_read(cd_genes *genes, cd_lines *lines, cd_bed_fields *fields, const char *id) {
    transcript_columns format = bed_columns;
    if (!find_genepred(fields, &format) && !holds_coordinates(fields, 1, 1)) {
        if (holds_coordinates(fields, 3, 1))
            return cd_transcripts_read_gff(genes, lines, fields, id);
        return cd_bed_require(lines, fields, bed_columns.needed, "BED, GTF, GFF3 or genePred") &&
               cd_lines_fail(lines, "expected genes as BED, GTF, GFF3 or genePred");
    }
    size_t name_column = 0;
    if (!find_name_column(lines, &format, id, &name_column)) return false;
    genes->other_title = format.bed                   ? "other_id"
                         : name_column == format.gene ? "transcript_id"
                                                      : "gene_name";
    cd_read status = CD_READ_OK;
    for (; status == CD_READ_OK; status = cd_bed_next(lines, CD_BED_FIELDS, fields))
        if (!add_line(genes, lines, fields, &format, name_column)) return false;
    return status == CD_READ_END;
}
