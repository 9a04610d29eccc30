#include "formats/tables/titles.h"

#include <stdbool.h>
#include <string.h>

/* Patterns for titles in lower case with '_' between words, best first. */
static const char *const *const patterns[CD_TITLES] = {
    [CD_TITLE_SAMPLE] = (const char *const[]){"sample", NULL},
    [CD_TITLE_CHROMOSOME] =
        (const char *const[]){"chrom", "chr", "chromosome", "seqnames", "seqname", "seqid",
                              "chromosome_name", "chromosome_scaffold_name", "contig", "scaffold",
                              NULL},
    [CD_TITLE_START] =
        (const char *const[]){"start", "chromstart", "chrom_start", "txstart", "tx_start",
                              "gene_start", "start_position", "gene_start_bp", "bin_start",
                              "start_bp", "start_pos", "region_start", "peak_start",
                              "promoter_start", "transcript_start", "window_start", "begin", NULL},
    [CD_TITLE_END] = (const char *const[]){"end", "stop", "chromend", "chrom_end", "txend",
                                           "tx_end", "gene_end", "end_position", "gene_end_bp",
                                           "bin_end", "end_bp", "end_pos", "region_end", "peak_end",
                                           "promoter_end", "transcript_end", "window_end", NULL},
    [CD_TITLE_TSS] = (const char *const[]){"tss", "tss_pos", "tss_position",
                                           "transcription_start_site*", "position", "pos", NULL},
    [CD_TITLE_STRAND] = (const char *const[]){"strand", NULL},
    [CD_TITLE_ID] =
        (const char *const[]){"id", "symbol", "*_symbol", "genesymbol", "name", "gene",
                              "*gene_name", "genename", "genes", "*gene_id", "geneid", "ensembl*",
                              "refseq*", "entrez*", "transcript", "accession", "*_id", NULL},
    [CD_TITLE_STATE] = (const char *const[]){"state", NULL},
    [CD_TITLE_LABEL] = (const char *const[]){"label", NULL},
    [CD_TITLE_BOOKKEEPING] =
        (const char *const[]){"row", "unnamed_0", "true_state", "cluster", "*input_state",
                              "*input_background", "input_posterior_*", NULL},
    [CD_TITLE_EXTENT] = (const char *const[]){"width", "length", "gene_length", NULL},
    [CD_TITLE_DECODED] = (const char *const[]){"posterior_*", "domain", "size", "lambda", "p_chisq",
                                               "q_chisq", "score", "p", "q", "significant", NULL},
};

static char *plain_form(const char *title) {
    char *plain = g_malloc(strlen(title) + 1), *at = plain;
    bool gap = false;
    for (; *title; title++) {
        bool letter = g_ascii_isalnum(*title) || *title & 0x80;
        if (letter && gap && at > plain) *at++ = '_';
        if (letter) *at++ = g_ascii_tolower(*title);
        gap = !letter;
    }
    *at = '\0';
    return plain;
}

static bool matches(const char *pattern, const char *plain) {
    size_t last = strlen(pattern) - 1;
    if (*pattern == '*') return g_str_has_suffix(plain, pattern + 1);
    return pattern[last] == '*' ? strncmp(pattern, plain, last) == 0 : strcmp(pattern, plain) == 0;
}

static size_t rank_of(const char *plain, cd_title meaning) {
    for (size_t rank = 0; patterns[meaning][rank]; rank++)
        if (matches(patterns[meaning][rank], plain)) return rank;
    return CD_NONE;
}

cd_title cd_title_meaning(const char *title) {
    g_autofree char *plain = plain_form(title);
    for (cd_title meaning = CD_TITLE_SAMPLE; meaning < CD_TITLES; meaning++)
        if (rank_of(plain, meaning) != CD_NONE) return meaning;
    return CD_TITLE_UNKNOWN;
}

size_t cd_titles_find(const cd_names *titles, cd_title meaning) {
    size_t best = cd_names_find(titles, patterns[meaning][0]), best_rank = CD_NONE;
    if (best != CD_NONE) return best;
    for (size_t i = 0; i < cd_names_count(titles); i++) {
        g_autofree char *plain = plain_form(cd_names_at(titles, i));
        size_t rank = rank_of(plain, meaning);
        if (rank >= best_rank) continue;
        best = i;
        best_rank = rank;
    }
    return best;
}

size_t cd_titles_find_name(const cd_names *titles, const char *name) {
    size_t found = cd_names_find(titles, name);
    for (size_t i = 0; found == CD_NONE && i < cd_names_count(titles); i++)
        if (g_ascii_strcasecmp(cd_names_at(titles, i), name) == 0) found = i;
    return found;
}
