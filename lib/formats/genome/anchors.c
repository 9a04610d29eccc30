#include "formats/genome/anchors.h"

#include "base/error.h"
#include "base/order.h"
#include "formats/genome/bed.h"
#include "formats/genome/chromosomes.h"
#include "formats/genome/genes.h"
#include "formats/genome/intervals.h"

enum { BED_NAME = 3, BED_STRAND = 5 };
enum { KEPT, ELSEWHERE, PAST, REASONS };

/* A point is read as an interval of one base. */
static bool read_anchor(const cd_lines *lines, const cd_bed_fields *fields, cd_anchor *anchor) {
    int64_t start, end;
    size_t strand_column = BED_STRAND;
    if (fields->count < 3 || (fields->count == 3 && !g_ascii_isdigit(*fields->text[2]))) {
        if (!cd_bed_require(lines, fields, 2, "chromosome and position") ||
            !cd_bed_coordinate(lines, fields, 1, &start))
            return false;
        end = start + 1;
        strand_column = 2;
    } else if (!cd_bed_interval(lines, fields, 0, &start, &end)) {
        return false;
    } else if (fields->count == BED_NAME + 1 && cd_bed_parse_strand(fields->text[BED_NAME])) {
        strand_column = BED_NAME;
    }
    char strand;
    if (!cd_bed_strand(lines, fields, strand_column, &strand)) return false;
    anchor->position = strand == '+'   ? start
                       : strand == '-' ? MAX(start, end - 1)
                                       : (start + end) / 2;
    anchor->direction = strand == '-' ? -1 : 1;
    return true;
}

static int compare_anchors(const void *left, const void *right) {
    const cd_anchor *a = left, *b = right;
    if (a->chromosome != b->chromosome) return a->chromosome < b->chromosome ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static int reason_for(const cd_anchor *anchor, const cd_header *header) {
    if (anchor->chromosome == CD_NONE) return ELSEWHERE;
    int64_t length = g_array_index(header->lengths, int64_t, anchor->chromosome);
    return length > 0 && anchor->position >= length ? PAST : KEPT;
}

static GArray *read_positions(const char *path, cd_header *header) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    if (!lines) return NULL;
    const char *source = cd_lines_name(lines);
    g_autoptr(cd_chromosome_matcher) matcher =
        cd_chromosome_matcher_new(source, header->chromosomes, "the stream");
    g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(cd_anchor));
    uint64_t counts[REASONS] = {0};
    cd_bed_fields fields;
    cd_read read;
    while ((read = cd_bed_next(lines, BED_STRAND + 1, &fields)) == CD_READ_OK) {
        cd_anchor anchor = {.chromosome = cd_chromosome_matcher_find(matcher, fields.text[0])};
        if (!read_anchor(lines, &fields, &anchor)) return NULL;
        int reason = reason_for(&anchor, header);
        counts[reason]++;
        if (reason == KEPT) g_array_append_val(anchors, anchor);
    }
    if (read == CD_READ_FAILED || !cd_chromosome_matcher_finish(matcher) ||
        !cd_intervals_check_assembly(source, "anchors", counts[PAST], counts[KEPT]))
        return NULL;
    if (anchors->len == 0) return cd_fail_null("%s holds no anchors", source);
    const char *reasons[REASONS] = {"anchors kept", "on other chromosomes",
                                    "past a chromosome's end"};
    cd_header_report(header, source, reasons, counts, REASONS);
    g_array_sort(anchors, compare_anchors);
    return g_steal_pointer(&anchors);
}

static GArray *read_gene_starts(const char *path, cd_header *header) {
    g_autoptr(cd_genes) genes = cd_genes_read(path, &(cd_gene_choice){0});
    if (!genes || !cd_genes_match(genes, header)) return NULL;
    GArray *anchors = g_array_new(FALSE, FALSE, sizeof(cd_anchor));
    for (const cd_gene *gene = genes->list; gene < genes->list + genes->count; gene++) {
        cd_anchor anchor = {gene->chromosome, cd_gene_tss(gene), gene->strand == '+' ? 1 : -1};
        g_array_append_val(anchors, anchor);
    }
    cd_genes_report(genes, header);
    return anchors;
}

GArray *cd_anchors_read(const char *path, cd_header *header) {
    bool holds_genes = g_regex_match_simple("\\.(gtf|gff3?)(\\.(gz|bgz|zst))?$", path,
                                            G_REGEX_RAW | G_REGEX_CASELESS, 0);
    return holds_genes ? read_gene_starts(path, header) : read_positions(path, header);
}

size_t cd_anchors_before(const GArray *anchors, size_t chromosome, int64_t position) {
    const cd_anchor *all = (const void *)anchors->data;
    size_t first = CD_COUNT_UP_TO(all, anchors->len, chromosome, (int64_t)chromosome - 1);
    size_t end = CD_COUNT_UP_TO(all, anchors->len, chromosome, (int64_t)chromosome);
    return first + CD_COUNT_UP_TO(all + first, end - first, position, position - 1);
}
