#include "formats/tables/ids.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/message.h"
#include "base/number.h"
#include "formats/genome/genes.h"
#include "formats/tables/titles.h"

#define SEVERAL (CD_NONE - 1)

/* The length of an id without its version. Nkx2.1 looks the same, which only costs it a match when
 * it is absent and Nkx2 is there. */
static size_t stem_length(const char *id) {
    const char *point = strrchr(id, '.');
    if (!point || !g_ascii_isalpha(*id) || !g_ascii_isdigit(point[-1]) || !point[1] ||
        point[1 + strspn(point + 1, "0123456789")])
        return strlen(id);
    return (size_t)(point - id);
}

/* Only in Ensembl and RefSeq are two versions surely one gene: AC004556.1 and .3 are two. */
static bool versions_agree(const char *first, const char *second) {
    const char *version = first + stem_length(first), *other = second + stem_length(second);
    return !*version || !*other || strcmp(version, other) == 0 ||
           g_ascii_strncasecmp(first, "ENS", 3) == 0 || first[2] == '_';
}

static char *loose_form(const char *id, bool any_case) {
    double value;
    if (strpbrk(id, ".+") && cd_number_parse(id, strlen(id), &value) && value == floor(value)) {
        char text[CD_NUMBER_TEXT];
        return g_strndup(text, cd_number_format(value, text));
    }
    return any_case ? g_ascii_strdown(id, (gssize)stem_length(id)) : g_strndup(id, stem_length(id));
}

/* For each loose form, the one id that has it, from 1; or SEVERAL. */
static GHashTable *index_by_form(const cd_names *ids, bool any_case) {
    GHashTable *owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < cd_names_count(ids); i++) {
        char *form = loose_form(cd_names_at(ids, i), any_case);
        size_t owner = g_hash_table_contains(owners, form) ? SEVERAL : i + 1;
        g_hash_table_insert(owners, form, GSIZE_TO_POINTER(owner));
    }
    return owners;
}

/* Gives a partner to those of `ids` that have none yet, and returns how many got one. */
static size_t match_loosely(const cd_names *ids, const cd_names *known, bool any_case,
                            size_t *partners) {
    g_autoptr(GHashTable) theirs = index_by_form(known, any_case), ours = NULL;
    size_t matched = 0;
    for (size_t i = 0; i < cd_names_count(ids); i++) {
        if (partners[i] != CD_NONE) continue;
        g_autofree char *form = loose_form(cd_names_at(ids, i), any_case);
        size_t owner = GPOINTER_TO_SIZE(g_hash_table_lookup(theirs, form));
        if (!owner) continue;
        if (!ours) ours = index_by_form(ids, any_case);
        if (owner == SEVERAL || GPOINTER_TO_SIZE(g_hash_table_lookup(ours, form)) == SEVERAL) {
            partners[i] = SEVERAL;
        } else if (versions_agree(cd_names_at(ids, i), cd_names_at(known, owner - 1))) {
            partners[i] = owner - 1;
            matched++;
        }
    }
    return matched;
}

static size_t *find_partners(const cd_names *ids, const cd_names *known, cd_id_match *match) {
    size_t count = cd_names_count(ids), *partners = g_new(size_t, count);
    for (size_t i = 0; i < count; i++) {
        partners[i] = cd_names_find(known, cd_names_at(ids, i));
        match->found += partners[i] != CD_NONE;
    }
    if (match->found == MIN(count, cd_names_count(known))) return partners;
    match->by_version = match_loosely(ids, known, false, partners);
    match->by_case = match_loosely(ids, known, true, partners);
    match->found += match->by_version + match->by_case;
    for (size_t i = 0; i < count; i++) {
        match->ambiguous += partners[i] == SEVERAL;
        if (partners[i] == SEVERAL) partners[i] = CD_NONE;
    }
    return partners;
}

char **cd_ids_of(cd_source *table, size_t column) {
    char **ids = g_new0(char *, table->count + 1);
    if (table->header->columns[column].type == CD_TEXT) {
        const char *const *texts = cd_source_texts(table, column);
        for (size_t i = 0; i < table->count; i++) ids[i] = g_strdup(texts[i]);
        return ids;
    }
    const double *numbers = cd_source_numbers(table, column);
    for (size_t i = 0; i < table->count; i++) {
        char text[CD_NUMBER_TEXT] = "";
        if (!isnan(numbers[i])) cd_number_format(numbers[i], text);
        ids[i] = g_strdup(text);
    }
    return ids;
}

static cd_id_match *match_column(cd_source *table, size_t column, const cd_names *known) {
    cd_id_match *match = g_new(cd_id_match, 1);
    *match = (cd_id_match){.column = column, .index = g_new(size_t, table->count)};
    g_auto(GStrv) texts = cd_ids_of(table, column);
    g_autoptr(cd_names) ids = cd_names_new();
    for (size_t i = 0; i < table->count; i++)
        match->index[i] = *texts[i] ? cd_names_add(ids, texts[i]) : CD_NONE;
    g_autofree size_t *partners = find_partners(ids, known, match);
    for (size_t i = 0; i < table->count; i++)
        if (match->index[i] != CD_NONE) match->index[i] = partners[match->index[i]];
    return match;
}

/* A region stands for its nearest gene, even where more ids would match those that it overlaps. */
static bool may_hold_ids(const cd_column *column) {
    if (g_strcmp0(column->attributes.region, CD_OVERLAP) == 0) return false;
    if (column->role != CD_ROLE_OTHER) return column->role == CD_ROLE_ID;
    cd_title meaning = cd_title_meaning(column->name);
    return meaning == CD_TITLE_ID || (meaning == CD_TITLE_UNKNOWN && column->type == CD_TEXT);
}

cd_id_match *cd_ids_try(cd_source *table, const char *column, const cd_names *known) {
    const cd_header *header = table->header;
    if (column) {
        size_t index = cd_header_require(header, column);
        return index == CD_NONE ? NULL : match_column(table, index, known);
    }
    cd_id_match *best = NULL;
    for (size_t i = 0; i < header->column_count; i++) {
        if (!may_hold_ids(&header->columns[i])) continue;
        g_autoptr(cd_id_match) match = match_column(table, i, known);
        if (best && match->found + (header->columns[i].role == CD_ROLE_ID) <= best->found) continue;
        cd_id_match_free(best);
        best = g_steal_pointer(&match);
    }
    return best ? best
                : cd_fail_null("the records have no ids; tss-window gives genes theirs, and "
                               "import takes them from --id COL");
}

void cd_id_match_free(cd_id_match *match) {
    if (match) g_free(match->index);
    g_free(match);
}

static void warn_of_dates(const cd_names *known, const char *file_name) {
    g_autoptr(GRegex) date = g_regex_new(
        "^(\\d\\d?[-. ]+(Feb|Mar|Apr|Sep|Oct|Nov|Dec)(-\\d+)?|(Feb|Mar|Apr|Sep|Oct|Nov|Dec)-\\d\\d|"
        "\\d{4}-\\d\\d-\\d\\d.*|\\d\\d?/\\d\\d?/\\d{2,4})$",
        G_REGEX_RAW, 0, NULL);
    size_t count = 0;
    const char *example = NULL;
    for (size_t i = 0; i < cd_names_count(known); i++) {
        const char *id = cd_names_at(known, i);
        if (strpbrk(id, "-/ ") && g_regex_match(date, id, 0, NULL) && !count++) example = id;
    }
    if (count)
        cd_warn("%s: %zu ids look like dates that a spreadsheet made of symbols, such as '%s'; "
                "they are not guessed",
                file_name, count, example);
}

static bool fail_unmatched(cd_source *table, size_t column, const cd_names *known,
                           const char *file_name) {
    g_auto(GStrv) ids = cd_ids_of(table, column);
    size_t first = 0;
    while (first + 1 < table->count && !*ids[first]) first++;
    return cd_fail("no id of %s, such as '%.80s', matches the stream's '%s', such as '%.80s'",
                   file_name, cd_names_at(known, 0), table->header->columns[column].name,
                   ids[first]);
}

bool cd_ids_accept(const cd_id_match *match, cd_source *table, const cd_names *known,
                   const char *file_name) {
    if (cd_names_count(known) == 0) return cd_fail("%s holds no ids", file_name);

    if (match->ambiguous)
        cd_warn("%s: %zu ids stay unmatched, being ambiguous without their version or letter case",
                file_name, match->ambiguous);
    if (!match->found && table->count)
        return fail_unmatched(table, match->column, known, file_name);

    if (match->by_version)
        cd_say("%s: %zu ids matched without their version", file_name, match->by_version);
    if (match->by_case)
        cd_say("%s: %zu ids matched in other letter case", file_name, match->by_case);
    warn_of_dates(known, file_name);
    return true;
}

static bool *fail_repeated(cd_source *table, size_t id_column, const char *id, size_t first,
                           size_t second, const char *file_name) {
    size_t line_column = cd_header_find(table->header, ""); /* see cd_typed_table() */
    const double *lines = line_column == CD_NONE ? NULL : cd_source_numbers(table, line_column);
    return cd_fail_null(
        "%s, %s %zu and %zu: '%.80s' is repeated in column '%s'; say which row to "
        "keep with --repeated first, last or drop",
        file_name, lines ? "lines" : "records", lines ? (size_t)lines[first] : first + 1,
        lines ? (size_t)lines[second] : second + 1, id, table->header->columns[id_column].name);
}

bool *cd_repeats_find(cd_source *table, size_t id_column, size_t sample_column, cd_repeat_rule rule,
                      const char *file_name) {
    g_auto(GStrv) ids = cd_ids_of(table, id_column);
    const char *const *samples =
        sample_column == CD_NONE ? NULL : cd_source_texts(table, sample_column);
    g_autoptr(cd_names) keys = cd_names_new();
    g_autofree size_t *latest = g_new(size_t, table->count + 1); /* row, for each key */
    g_autofree bool *left_out = g_new0(bool, table->count + 1);
    for (size_t row = 0; row < table->count; row++) {
        if (!*ids[row]) continue;
        g_autofree char *text = g_strjoin("\r", ids[row], samples ? samples[row] : NULL, NULL);
        size_t known = cd_names_count(keys), key = cd_names_add(keys, text);
        if (key < known) {
            if (rule == CD_REPEAT_ERROR)
                return fail_repeated(table, id_column, ids[row], latest[key], row, file_name);
            left_out[latest[key]] |= rule == CD_REPEAT_LAST || rule == CD_REPEAT_DROP;
            left_out[row] = rule == CD_REPEAT_FIRST || rule == CD_REPEAT_DROP;
        }
        latest[key] = row;
    }
    return g_steal_pointer(&left_out);
}
