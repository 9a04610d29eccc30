/* What the intervals of a file like BED stand for. The format does not say, and counting peaks as
 * reads gives nonsense without a sign; so a guess is checked against the rest of the file. */
#include <string.h>

#include "formats/signal/signal_file.h"
#include "formats/tables/delimited.h"

bool cd_bed_layout_parse(const char *word, cd_bed_layout *layout) {
    g_auto(GStrv) words = g_strsplit(CD_BED_LAYOUTS, "|", -1);
    for (int i = 0; words[i]; i++) {
        *layout = (cd_bed_layout)i;
        if (!word[0] || g_ascii_strcasecmp(word, words[i]) == 0) return true;
    }
    return false;
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool field_matches(const cd_bed_fields *fields, size_t column, const char *pattern) {
    return column < fields->count && matches(pattern, fields->text[column]);
}

/* Also a number with a decimal comma, so that it is refused rather than taken for a name. */
static bool looks_like_value(const char *text) {
    return matches("^[-+]?(inf|[.,]?\\d[-+\\d.,e]*)$", text) || cd_cell_is_missing(text);
}

static bool is_stranded(const cd_bed_fields *fields) {
    return field_matches(fields, 5, "^[-+]$") ||
           (fields->count == 4 && field_matches(fields, 3, "^[-+]$"));
}

static bool is_bedpe(const cd_bed_fields *fields) {
    if (!field_matches(fields, 4, "^(-1|\\d[\\d.e+]*)$") ||
        !field_matches(fields, 5, "^(-1|\\d[\\d.e+]*)$"))
        return false;
    return g_str_equal(fields->text[0], fields->text[3]) ||
           field_matches(fields, 3, "^(chr|\\.$)") || field_matches(fields, 8, "^[-+]$") ||
           field_matches(fields, 9, "^[-+]$");
}

static bool has_barcode(const cd_bed_fields *fields) {
    return fields->count >= 5 && field_matches(fields, 3, "[ACGTN]{8}") &&
           field_matches(fields, 4, "^\\d+$");
}

/* narrowPeak, broadPeak and gappedPeak. */
static bool has_peak_columns(const cd_bed_fields *fields) {
    return (fields->count == 9 || fields->count == 10 || fields->count == 15) &&
           field_matches(fields, 5, "^\\.$");
}

cd_bed_layout cd_bed_layout_guess(const char *name, const cd_bed_fields *fields, bool *guessed) {
    g_autofree char *base = g_path_get_basename(name);
    *guessed = false;
    if (matches("\\.(narrow|broad|gapped|region)Peak(\\.b?gz|\\.zst)?$", base))
        return CD_LAYOUT_PEAKS;
    if (matches("\\.(bedGraph|bdg|bg)(\\.b?gz|\\.zst)?$", base)) return CD_LAYOUT_BEDGRAPH;
    /* MACS gives the name BEDPE to three columns of fragments. */
    if (matches("\\.bedpe(\\.b?gz|\\.zst)?$", base))
        return fields->count >= 6 ? CD_LAYOUT_BEDPE : CD_LAYOUT_FRAGMENTS;
    if (is_bedpe(fields)) return CD_LAYOUT_BEDPE;
    if (has_peak_columns(fields)) return CD_LAYOUT_PEAKS;

    bool named_peaks = matches("peak", base),
         named_fragments = matches("frag(ment)?s?([^a-z]|$)", base);
    if (named_fragments && !named_peaks && fields->count != 4) return CD_LAYOUT_FRAGMENTS;
    if (is_stranded(fields)) {
        *guessed = true;
        return CD_LAYOUT_READS;
    }
    if (has_barcode(fields)) return CD_LAYOUT_FRAGMENTS;
    if (named_peaks && !named_fragments) return CD_LAYOUT_PEAKS;
    if (fields->count == 4 && looks_like_value(fields->text[3])) return CD_LAYOUT_BEDGRAPH;
    if (named_fragments && !named_peaks) return CD_LAYOUT_FRAGMENTS;
    *guessed = true;
    return CD_LAYOUT_PEAKS;
}
