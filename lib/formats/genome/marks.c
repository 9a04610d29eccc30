/* A histone mark is read by the Brno nomenclature (histone, residue, modification), so that every
 * one is recognised, and none is taken for another that starts alike. Other targets have a list. */
#include "formats/genome/marks.h"

#include <glib.h>
#include <string.h>

typedef struct {
    const char *name;
    cd_mark_group group;
} known_mark;

/* Acetylation anywhere on a histone is CD_MARK_ACETYL. */
static const known_mark modifications[] = {
    {"H3K4me3", CD_MARK_PROMOTER},        {"H3K4me1", CD_MARK_ENHANCER},
    {"H3K4me2", CD_MARK_ENHANCER},        {"H3K36me3", CD_MARK_TRANSCRIBED},
    {"H3K79me1", CD_MARK_TRANSCRIBED},    {"H3K79me2", CD_MARK_TRANSCRIBED},
    {"H3K79me3", CD_MARK_TRANSCRIBED},    {"H2BK120ub", CD_MARK_TRANSCRIBED},
    {"H3K27me3", CD_MARK_POLYCOMB},       {"H2AK119ub", CD_MARK_POLYCOMB},
    {"H3K9me3", CD_MARK_HETEROCHROMATIN}, {"H3K9me2", CD_MARK_HETEROCHROMATIN},
    {"H4K20me3", CD_MARK_HETEROCHROMATIN}};

static const struct {
    const char *pattern;
    cd_known_mark mark;
} targets[] = {
    {"H2A[._]?F?Z", {"H2A.Z", CD_MARK_OPEN, true}},
    {"H2A[._]?F?X", {"H2A.X", CD_MARK_OTHER, true}},
    {"H3\\.3(?!\\d)", {"H3.3", CD_MARK_OTHER, true}},
    {"DNase", {"DNase", CD_MARK_OPEN, false}},
    {"ATAC", {"ATAC", CD_MARK_OPEN, false}},
    {"FAIRE", {"FAIRE", CD_MARK_OPEN, false}},
    {"(?:RNA)?Pol[._-]?(?:2|II(?!I)|R2A)|RNAP(?:2|II(?!I))", {"Pol2", CD_MARK_OPEN, false}},
    {"E?p300", {"p300", CD_MARK_ACETYL, false}},
    {"CTCF", {"CTCF", CD_MARK_INSULATOR, false}},
    {"RAD21", {"RAD21", CD_MARK_INSULATOR, false}},
    {"SMC3", {"SMC3", CD_MARK_INSULATOR, false}},
    {"EZH2", {"EZH2", CD_MARK_POLYCOMB, false}},
    {"SUZ12", {"SUZ12", CD_MARK_POLYCOMB, false}}};

/* A word starts after anything but a letter, or at a capital as in wgEncodeHelaCtcf. */
#define WORD "(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"
#define MODIFICATION "(me[123]?|ac|ub|ph|cr|la|bu)"
#define HISTONE_MARK "(H2A|H2B|H3|H4)(?:\\.[123])?[._-]?((?:[KRST]\\d{1,3}){1,3})" MODIFICATION
#define WHOLE_HISTONE WORD "(H2A|H2B|H3|H4)()(ac)"
#define SHORT_MARK WORD "()(K0?(?:4|9|27|36|79))(me[123]|ac)" /* of H3, as in K27ac */

#define CONTROL WORD "(?:input|IgG|WCE)"
#define NO_CONTROL "/|" WORD "(?:vs|over|minus|log2|ratio|fold|norm|subtract|low)"
/* "control" also names a condition, so it counts only when no more than a replicate follows. */
#define PLAIN_CONTROL WORD "(?:control|ctrl)(?:[^a-z]|replicate|rep|std|aln|bam|bw|[a-z]\\d)*$"

enum {
    HISTONE_PATTERNS = 3,
    PATTERN_CONTROL = 3,
    PATTERN_NO_CONTROL,
    PATTERN_PLAIN,
    FIXED_PATTERNS
};

static GRegex *compile(const char *pattern) {
    return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
}

/* The fixed patterns, then those of the targets. They are compiled once, and kept. */
static GRegex *const *patterns(void) {
    static GRegex *all[FIXED_PATTERNS + G_N_ELEMENTS(targets)];
    static gsize ready;
    if (!g_once_init_enter(&ready)) return all;
    const char *fixed[FIXED_PATTERNS] = {HISTONE_MARK, WHOLE_HISTONE, SHORT_MARK,
                                         CONTROL,      NO_CONTROL,    PLAIN_CONTROL};
    for (size_t i = 0; i < FIXED_PATTERNS; i++) all[i] = compile(fixed[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autofree char *pattern = g_strdup_printf(WORD "(?:%s)", targets[i].pattern);
        all[FIXED_PATTERNS + i] = compile(pattern);
    }
    g_once_init_leave(&ready, 1);
    return all;
}

static bool has(size_t pattern, const char *column) {
    return g_regex_match(patterns()[pattern], column, 0, NULL);
}

/* The groups of `found` are the histone, the residues and the modification. */
static cd_known_mark spell_histone_mark(const GMatchInfo *found) {
    g_auto(GStrv) parts = g_match_info_fetch_all(found);
    g_autoptr(GString) name = g_string_ascii_up(g_string_new(*parts[1] ? parts[1] : "H3"));
    for (const char *at = parts[2]; *at; at++) /* ENCODE wrote H3k04me3 */
        if (*at != '0' || g_ascii_isdigit(at[-1])) g_string_append_c(name, g_ascii_toupper(*at));
    for (const char *at = parts[3]; *at; at++) g_string_append_c(name, g_ascii_tolower(*at));

    cd_known_mark mark = {.histone = true};
    g_strlcpy(mark.name, name->str, sizeof mark.name);
    if (g_str_has_suffix(mark.name, "ac")) mark.group = CD_MARK_ACETYL;
    for (size_t i = 0; i < G_N_ELEMENTS(modifications); i++)
        if (strcmp(mark.name, modifications[i].name) == 0) mark.group = modifications[i].group;
    return mark;
}

/* Of several targets the last is taken, since the others tend to name a mutant: CTCF_KO_ATAC. */
static cd_known_mark find_target(const char *column) {
    cd_known_mark mark = {0};
    int last = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autoptr(GMatchInfo) found = NULL;
        int start;
        if (!g_regex_match(patterns()[FIXED_PATTERNS + i], column, 0, &found)) continue;
        if (!g_match_info_fetch_pos(found, 0, &start, NULL) || start <= last) continue;
        last = start;
        mark = targets[i].mark;
    }
    return mark;
}

static cd_known_mark find_mark(const char *column) {
    for (size_t i = 0; i < HISTONE_PATTERNS; i++) {
        g_autoptr(GMatchInfo) found = NULL;
        if (g_regex_match(patterns()[i], column, 0, &found)) return spell_histone_mark(found);
    }
    return find_target(column);
}

cd_known_mark cd_mark_of(const char *column) {
    if (!column) return (cd_known_mark){0};
    cd_known_mark mark = find_mark(column);
    bool control = has(PATTERN_CONTROL, column) ? !has(PATTERN_NO_CONTROL, column)
                                                : !*mark.name && has(PATTERN_PLAIN, column);
    return control ? (cd_known_mark){"control", CD_MARK_CONTROL, false} : mark;
}
