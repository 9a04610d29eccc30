#include "formats/signal/barcode.h"

#include <htslib/hts_endian.h>
#include <string.h>

#define FEWEST_BASES 8

static size_t size_of_type(char type) {
    switch (type) {
    case 'A':
    case 'c':
    case 'C': return 1;
    case 's':
    case 'S': return 2;
    case 'i':
    case 'I':
    case 'f': return 4;
    default: return 8;
    }
}

/* Each tag is two letters, a type and a value; see section 4.2.4 of the SAM specification. */
static cd_barcode in_bam_tags(const char *at, const char *end) {
    enum { TYPE = 2, VALUE = 3, ARRAY_HEADER = 5 };
    while (end - at > VALUE) {
        const char *value = at + VALUE;
        size_t left = (size_t)(end - value), size = size_of_type(at[TYPE]);
        if (at[TYPE] == 'Z' || at[TYPE] == 'H') size = strnlen(value, left) + 1;
        if (at[TYPE] == 'B' && left >= ARRAY_HEADER)
            size = ARRAY_HEADER + size_of_type(*value) * le_to_u32((const uint8_t *)value + 1);
        if (size > left) break;
        if (memcmp(at, "CBZ", VALUE) == 0) return (cd_barcode){value, size - 1};
        at = value + size;
    }
    return (cd_barcode){"", 0};
}

static cd_barcode in_sam_tags(const char *at) {
    static const char tag[] = "CB:Z:";
    for (; at; at = strchr(at, '\t'), at = at ? at + 1 : NULL)
        if (strncmp(at, tag, strlen(tag)) == 0)
            return (cd_barcode){at + strlen(tag), strcspn(at + strlen(tag), "\t")};
    return (cd_barcode){"", 0};
}

static bool is_between_cells(char letter) {
    return letter == '\0' || letter == '\t' || letter == ' ' || letter == '"';
}

/* The rest of a line starts with what splitting has left of the cell before it. */
static cd_barcode next_cell(const char **at, const char *end) {
    while (*at < end && is_between_cells(**at)) ++*at;
    const char *first = *at, *tab = memchr(first, '\t', (size_t)(end - first));
    const char *last = *at = tab ?: memchr(first, ' ', (size_t)(end - first)) ?: end;
    while (last > first && is_between_cells(last[-1])) last--;
    return (cd_barcode){first, (size_t)(last - first)};
}

cd_barcode cd_alignment_barcode(const cd_alignment *read) {
    const char *at = read->rest;
    switch (read->rest_kind) {
    case CD_REST_BAM_TAGS: return in_bam_tags(at, read->rest_end);
    case CD_REST_SAM_TAGS: return in_sam_tags(at);
    case CD_REST_NAME:
    case CD_REST_COLUMNS: return next_cell(&at, read->rest_end);
    default: return (cd_barcode){"", 0};
    }
}

uint64_t cd_alignment_copies(const cd_alignment *read) {
    if (read->rest_kind != CD_REST_COLUMNS) return 0;
    const char *at = read->rest;
    next_cell(&at, read->rest_end);
    cd_barcode cell = next_cell(&at, read->rest_end);
    uint64_t copies = 0;
    for (size_t i = 0; i < cell.length; i++) {
        if (!g_ascii_isdigit(cell.text[i]) || copies > UINT32_MAX) return 0;
        copies = 10 * copies + (uint64_t)(cell.text[i] - '0');
    }
    return copies;
}

cd_barcode cd_barcode_bases(cd_barcode barcode) {
    size_t first = 0, end = 0;
    for (size_t i = 0, run = 0; i < barcode.length; i++) {
        char letter = barcode.text[i];
        bool is_base =
            (letter == 'A') | (letter == 'C') | (letter == 'G') | (letter == 'T') | (letter == 'N');
        run = (run + 1) * is_base;
        if (run < FEWEST_BASES) continue;
        if (end == 0) first = i + 1 - run;
        end = i + 1;
    }
    return (cd_barcode){barcode.text + first, end - first};
}
