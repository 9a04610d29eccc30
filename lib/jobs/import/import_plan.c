#include "jobs/import/import_plan.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/number.h"
#include "formats/tables/titles.h"

#define NAMES_SHOWN 12
#define FAR_FROM_START 10000 /* no record this far along has its TSS at base 0 or 1 */

static const char *title_of(const cd_import_plan *plan, size_t column) {
    return cd_names_at(plan->typed->titles, column);
}

static bool is_titled(const cd_import_plan *plan, size_t column, const char *title) {
    return column != CD_NONE && g_ascii_strcasecmp(title_of(plan, column), title) == 0;
}

static size_t find_title(const cd_import_plan *plan, const char *title) {
    return cd_titles_find_name(plan->typed->titles, title);
}

/* `column` is CD_NONE when the option was not given. */
static bool find_named(const cd_import_plan *plan, const char *name, size_t *column) {
    *column = name ? find_title(plan, name) : CD_NONE;
    if (!name || *column != CD_NONE) return true;
    g_free(cd_typed_choose(plan->typed, name)); /* its message lists the columns */
    return cd_fail("%s has no column '%s'", plan->typed->name, name);
}

/* The titles, less those of columns whose use the user has settled. */
static cd_names *open_titles(const cd_import_plan *plan) {
    cd_names *titles = cd_names_new();
    for (size_t i = 0; i < plan->typed->count; i++) {
        bool settled =
            i == plan->id || i == plan->sequence || (plan->signal && plan->signal[i]) ||
            (plan->typed->named_as_text[i] && cd_title_meaning(title_of(plan, i)) != CD_TITLE_ID);
        g_autofree char *blank = g_strdup_printf("\r%zu", i);
        cd_names_add(titles, settled ? blank : title_of(plan, i));
    }
    return titles;
}

static void find_coordinates(cd_import_plan *plan, const cd_names *titles) {
    plan->start = plan->end = plan->tss = CD_NONE;
    if (plan->sequence == CD_NONE) plan->sequence = cd_titles_find(titles, CD_TITLE_CHROMOSOME);
    size_t start = cd_titles_find(titles, CD_TITLE_START),
           tss = cd_titles_find(titles, CD_TITLE_TSS);
    plan->placed = plan->sequence != CD_NONE && (start != CD_NONE || tss != CD_NONE);
    if (!plan->placed && plan->sequence != CD_NONE &&
        cd_title_meaning(title_of(plan, plan->sequence)) == CD_TITLE_CHROMOSOME)
        cd_warn("%s has chromosomes but no column named start or tss, so its rows stay in the "
                "file's order",
                plan->typed->name);
    if (!plan->placed) return;
    plan->start = start;
    if (start != CD_NONE) plan->end = cd_titles_find(titles, CD_TITLE_END);
    if (start == CD_NONE || !(is_titled(plan, tss, "pos") || is_titled(plan, tss, "position")))
        plan->tss = tss;
    if (start != CD_NONE && plan->end == CD_NONE)
        cd_say("%s has no end column, so each record covers one base", plan->typed->name);
}

/* Bins such as 1-200, 201-400 and 401-600, which BED would have as 0-200 and so on. */
static bool has_one_based_bins(const cd_import_plan *plan) {
    const cd_delimited *file = plan->typed->file;
    size_t rows = plan->end == CD_NONE ? 0 : cd_delimited_first_rows(file), whole = 0;
    double width = 0;
    for (size_t i = 0; i < rows; i++) {
        double before = cd_delimited_first_number(file, i, plan->start) - 1;
        double length = cd_delimited_first_number(file, i, plan->end) - before;
        if (i == 0) width = length;
        if (!(width > 2) || fmod(before, width) != 0 || length > width) return false;
        whole += length == width;
    }
    return whole > 1;
}

/* The program that wrote the table, if its titles show one that counts bases from 1. */
static const char *one_based_writer(const cd_import_plan *plan) {
    if (plan->exons) return "featureCounts";
    if (is_titled(plan, plan->sequence, "seqnames") && find_title(plan, "width") != CD_NONE)
        return "GenomicRanges";
    if (is_titled(plan, plan->start, "start_position") ||
        is_titled(plan, plan->start, "Gene start (bp)"))
        return "BioMart";
    if (find_title(plan, "abs_summit") != CD_NONE) return "MACS";
    return NULL;
}

static void find_origin(cd_import_plan *plan, int origin) {
    plan->exons = is_titled(plan, plan->sequence, "Chr") && plan->end != CD_NONE &&
                  find_title(plan, "Geneid") != CD_NONE && find_title(plan, "Length") != CD_NONE;
    const char *writer = origin == CD_ORIGIN_AUTO && plan->placed ? one_based_writer(plan) : NULL;
    plan->one_based = origin == CD_ORIGIN_ONE || writer;
    if (writer)
        cd_say("%s: reading coordinates as one-based, as %s writes them", plan->typed->name,
               writer);
    if (origin != CD_ORIGIN_AUTO || !plan->placed || writer || !has_one_based_bins(plan)) return;
    plan->one_based = true;
    cd_say("%s: reading coordinates as one-based, since its bins are", plan->typed->name);
}

/* Measurements titled "sample", as beside "control", would scatter the rows over as many samples as
 * they have values. Numbered samples stand together, or take turns for each gene or place. */
static bool check_samples(const cd_import_plan *plan) {
    const cd_delimited *file = plan->typed->file;
    if (plan->sample == CD_NONE || cd_delimited_holds(file, plan->sample) != CD_HOLDS_NUMBERS)
        return true;
    size_t rows = cd_delimited_first_rows(file), changes = 0, steps = 0;
    for (size_t i = 1; i < rows; i++) {
        double step = cd_delimited_first_number(file, i, plan->sample) -
                      cd_delimited_first_number(file, i - 1, plan->sample);
        changes += step != 0;
        steps += step == 1;
    }
    if (5 * changes <= rows + 5 || 2 * steps + 1 >= changes) return true;
    return cd_fail("%s: column '%s' should name samples, but its numbers look like measurements; "
                   "rename it, or give the samples names",
                   plan->typed->name, title_of(plan, plan->sample));
}

static void find_id(cd_import_plan *plan, const cd_names *titles) {
    if (plan->id != CD_NONE) return;
    plan->id = cd_titles_find(titles, CD_TITLE_ID);
    if (plan->id == CD_NONE && plan->typed->holds[0] == CD_HOLDS_TEXT && plan->sequence != 0 &&
        !plan->typed->named_as_text[0] && cd_title_meaning(title_of(plan, 0)) == CD_TITLE_UNKNOWN &&
        !(plan->signal && plan->signal[0]))
        plan->id = 0;
    if (plan->id != CD_NONE)
        cd_say("%s: the ids are in column '%s'; --id takes another", plan->typed->name,
               title_of(plan, plan->id));
}

static void settle_holds(cd_import_plan *plan) {
    cd_holds *holds = plan->typed->holds;
    for (size_t i = 0; i < plan->typed->count; i++) {
        if (i == plan->sample || i == plan->sequence || i == plan->strand || i == plan->id ||
            (i == plan->label && plan->state != CD_NONE))
            holds[i] = CD_HOLDS_TEXT;
        else if (i == plan->start || i == plan->end)
            holds[i] = plan->exons ? CD_HOLDS_TEXT : CD_HOLDS_NUMBERS;
        else if (i == plan->tss || (plan->signal && plan->signal[i]))
            holds[i] = CD_HOLDS_NUMBERS;
    }
}

static bool add_column(cd_import_plan *plan, size_t source, const char *name, cd_type type,
                       cd_role role) {
    cd_header *header = plan->header;
    if (cd_header_find(header, name) != CD_NONE || g_strcmp0(name, header->sequence_name) == 0)
        return cd_fail("%s: two columns would be named '%s'; rename one", plan->typed->name, name);
    plan->sources[cd_header_put(header, name, type, role)] = source;
    return true;
}

static bool add_table_column(cd_import_plan *plan, size_t i) {
    if (i == plan->sample || i == plan->sequence || i == plan->start || i == plan->end) return true;
    if (i == plan->tss) return add_column(plan, i, "tss", CD_INTEGER, CD_ROLE_TSS);
    if (i == plan->strand) return add_column(plan, i, "strand", CD_TEXT, CD_ROLE_STRAND);
    if (i == plan->id) return add_column(plan, i, title_of(plan, i), CD_TEXT, CD_ROLE_ID);
    const char *name = i == plan->state ? "state" : i == plan->label ? "label" : title_of(plan, i);
    return add_column(plan, i, name, CD_REAL, CD_ROLE_OTHER);
}

static bool lay_out_header(cd_import_plan *plan) {
    cd_header *header = plan->header = cd_header_new(CD_KIND_ROWS);
    plan->sources = g_new(size_t, plan->typed->count + 2);
    const char *sequence = plan->sequence == CD_NONE ? NULL : title_of(plan, plan->sequence);
    if (!sequence || cd_title_meaning(sequence) != CD_TITLE_CHROMOSOME) {
        g_free(header->sequence_name);
        header->sequence_name = g_strdup(sequence);
    }
    if (plan->placed && !(add_column(plan, plan->start, "start", CD_INTEGER, CD_ROLE_START) &&
                          add_column(plan, plan->end, "end", CD_INTEGER, CD_ROLE_END)))
        return false;
    for (size_t i = 0; i < plan->typed->count; i++)
        if (!add_table_column(plan, i)) return false;
    return header->column_count > 0 || cd_fail("%s has no columns of values", plan->typed->name);
}

static bool take_choices(cd_import_plan *plan, const cd_import_settings *settings) {
    if (!find_named(plan, settings->id, &plan->id) ||
        !find_named(plan, settings->sequence, &plan->sequence))
        return false;
    if (plan->id != CD_NONE && plan->id == plan->sequence)
        return cd_fail_usage("--id and --sequence name the same column");
    if (settings->signal) plan->signal = cd_typed_choose(plan->typed, settings->signal);
    return !settings->signal || plan->signal;
}

cd_import_plan *cd_import_plan_new(cd_typed *typed, const cd_import_settings *settings) {
    g_autoptr(cd_import_plan) plan = g_new0(cd_import_plan, 1);
    plan->typed = typed;
    if (!take_choices(plan, settings)) return NULL;
    g_autoptr(cd_names) titles = open_titles(plan);
    plan->sample = cd_titles_find(titles, CD_TITLE_SAMPLE);
    plan->strand = cd_titles_find(titles, CD_TITLE_STRAND);
    plan->state = cd_titles_find(titles, CD_TITLE_STATE);
    plan->label = cd_titles_find(titles, CD_TITLE_LABEL);
    find_coordinates(plan, titles);
    find_origin(plan, settings->origin);
    find_id(plan, titles);
    settle_holds(plan);
    return check_samples(plan) && lay_out_header(plan) ? g_steal_pointer(&plan) : NULL;
}

void cd_import_plan_free(cd_import_plan *plan) {
    if (!plan) return;
    cd_header_free(plan->header);
    g_free(plan->signal);
    g_free(plan->sources);
    g_free(plan);
}

static cd_role role_of(const cd_import_plan *plan, size_t source, cd_type type, bool states) {
    if (source == plan->state && states && type == CD_INTEGER) return CD_ROLE_STATE;
    if (type == CD_TEXT) return source == plan->label ? CD_ROLE_LABEL : CD_ROLE_OTHER;
    if (plan->signal) return plan->signal[source] ? CD_ROLE_SIGNAL : CD_ROLE_OTHER;
    if (is_titled(plan, source, "score") && source + 1 == plan->strand && source > 0 &&
        source - 1 == plan->id)
        return CD_ROLE_OTHER; /* BED's fifth column */
    cd_title meaning = cd_title_meaning(title_of(plan, source));
    bool measured = meaning == CD_TITLE_UNKNOWN || (meaning == CD_TITLE_EXTENT && !plan->placed) ||
                    (meaning == CD_TITLE_DECODED && plan->state == CD_NONE);
    return measured ? CD_ROLE_SIGNAL : CD_ROLE_OTHER;
}

static void say_columns(const cd_import_plan *plan, const char *what, cd_role role) {
    g_autoptr(GString) list = g_string_new(NULL);
    size_t count = 0;
    for (size_t i = 0; i < plan->header->column_count; i++) {
        const cd_column *column = &plan->header->columns[i];
        if (column->role == role && count++ < NAMES_SHOWN)
            g_string_append_printf(list, "%s%s%s", list->len ? ", " : "", column->name,
                                   column->type == CD_TEXT ? " (text)" : "");
    }
    if (count > NAMES_SHOWN) g_string_append_printf(list, " and %zu more", count - NAMES_SHOWN);
    if (count) cd_say("%s: %s", what, list->str);
}

void cd_import_plan_finish(cd_import_plan *plan, bool states) {
    for (size_t i = 0; i < plan->header->column_count; i++) {
        cd_column *column = &plan->header->columns[i];
        if (column->role != CD_ROLE_OTHER) continue;
        column->type = cd_typed_type(plan->typed, plan->sources[i]);
        column->role = role_of(plan, plan->sources[i], column->type, states);
    }
}

void cd_import_plan_say(const cd_import_plan *plan) {
    say_columns(plan, "signal columns", CD_ROLE_SIGNAL);
    say_columns(plan, "other columns", CD_ROLE_OTHER);
}

/* Carrying the plan out. The stream's coordinates are zero-based and half-open. */

static bool refuse(const cd_import_plan *plan, cd_block *rows, size_t row, size_t column,
                   const char *expected) {
    const cd_typed *typed = plan->typed;
    char number[CD_NUMBER_TEXT];
    bool is_text = typed->holds[column] == CD_HOLDS_TEXT;
    if (!is_text) cd_number_format(cd_block_numbers(rows, column)[row], number);
    return cd_fail("%s, line %.0f: column '%s': expected %s but found '%.60s'", typed->name,
                   cd_block_numbers(rows, typed->count)[row], cd_names_at(typed->titles, column),
                   expected, is_text ? cd_block_texts(rows, column)[row] : number);
}

/* The lowest or highest item of a list such as 100;400, over the exons on the gene's first
 * chromosome: featureCounts gives a gene on both X and Y one row. */
static bool read_exons(const char *list, const char *chromosomes, bool highest, double *value) {
    const char *first = chromosomes;
    size_t name_length = strcspn(first, ";");
    for (*value = NAN; *list;) {
        size_t length = strcspn(list, ";"), other_length = strcspn(chromosomes, ";");
        double item;
        if (!cd_number_parse(list, length, &item)) return false;
        if (other_length == name_length && strncmp(chromosomes, first, name_length) == 0)
            *value = highest ? fmax(*value, item) : fmin(*value, item);
        list += length + (list[length] != '\0');
        if (chromosomes[other_length]) chromosomes += other_length + 1;
    }
    return true;
}

static bool read_values(const cd_import_plan *plan, cd_block *rows, size_t column, double *values) {
    if (plan->typed->holds[column] != CD_HOLDS_TEXT) {
        memcpy(values, cd_block_numbers(rows, column), rows->count * sizeof *values);
        return true;
    }
    const char *const *lists = cd_block_texts(rows, column);
    const char *const *chromosomes = cd_block_texts(rows, plan->sequence);
    for (size_t i = 0; i < rows->count; i++)
        if (!read_exons(lists[i], chromosomes[i], column == plan->end, &values[i]))
            return refuse(plan, rows, i, column, "coordinates with semicolons between them");
    return true;
}

static bool read_coordinates(const cd_import_plan *plan, cd_block *rows, size_t column,
                             double *values) {
    if (!read_values(plan, rows, column, values)) return false;
    double origin = plan->one_based && column != plan->end;
    for (size_t i = 0; i < rows->count; i++) {
        double value = values[i] -= origin;
        if (isnan(value) ||
            (value >= 0 && value <= CD_MAX_COORDINATE - 1 && (double)(int64_t)value == value))
            continue;
        return refuse(plan, rows, i, column,
                      plan->one_based ? "a one-based coordinate, from 1 to below 2^40,"
                                      : "a coordinate, a whole number from 0 to below 2^40,");
    }
    return true;
}

/* An index into "", "+", "-"; or -1. Of a list, the first item counts. */
static int strand_code(const char *text) {
    static const char *const words[] = {"",  "+",   "-",      ".",   "1",       "-1",
                                        "*", "+1",  "\u2212", "?",   "plus",    "minus",
                                        "0", "1.0", "-1.0",   "0.0", "forward", "reverse"};
    size_t length = strcspn(text, ";");
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strlen(words[i]) == length && g_ascii_strncasecmp(text, words[i], length) == 0)
            return (int)(i % 3);
    return -1;
}

static bool put_strands(const cd_import_plan *plan, cd_block *rows, cd_block *records,
                        size_t column) {
    const char *const *texts = cd_block_texts(rows, plan->strand);
    uint16_t codes[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < records->count; i++) {
        int code = strand_code(texts[i]);
        if (code < 0) return refuse(plan, rows, i, plan->strand, "a strand (+, - or .)");
        codes[i] = (uint16_t)code;
    }
    cd_block_put_levels(records, column, (const char *const[]){"", "+", "-"}, 3, codes);
    return true;
}

static bool put_intervals(const cd_import_plan *plan, cd_block *rows, cd_block *records,
                          bool *unplaced) {
    double *starts = cd_block_put_numbers(records, 0), *ends = cd_block_put_numbers(records, 1);
    if (!read_coordinates(plan, rows, plan->start != CD_NONE ? plan->start : plan->tss, starts) ||
        (plan->end != CD_NONE && !read_coordinates(plan, rows, plan->end, ends)))
        return false;
    for (size_t i = 0; i < records->count; i++) {
        if (plan->end == CD_NONE) ends[i] = starts[i] + 1;
        if (ends[i] < starts[i])
            return refuse(plan, rows, i, plan->end, "an end at or after the start");
        unplaced[i] = isnan(starts[i]) || isnan(ends[i]);
    }
    return true;
}

/* A record with no TSS gets its 5' end. */
static bool put_sites(const cd_import_plan *plan, cd_block *rows, cd_block *records,
                      size_t column) {
    double *sites = cd_block_put_numbers(records, column);
    if (!read_coordinates(plan, rows, plan->tss, sites)) return false;
    const double *starts = cd_block_numbers(records, 0), *ends = cd_block_numbers(records, 1);
    size_t strand = cd_header_role(plan->header, CD_ROLE_STRAND);
    const char *const *strands = cd_block_texts_or_null(records, strand);
    for (size_t i = 0; i < records->count; i++) {
        if (sites[i] <= 1 && starts[i] > FAR_FROM_START)
            return refuse(plan, rows, i, plan->tss,
                          "the position of a TSS (name the column in --signal if it is none)");
        if (isnan(sites[i]))
            sites[i] = strands && *strands[i] == '-' ? fmax(starts[i], ends[i] - 1) : starts[i];
    }
    return true;
}

bool cd_import_place(const cd_import_plan *plan, cd_block *rows, cd_block *records,
                     bool *unplaced) {
    cd_block_reset(records, 0, 0, rows->count);
    memset(unplaced, 0, rows->count * sizeof *unplaced);
    if (plan->placed && !put_intervals(plan, rows, records, unplaced)) return false;
    for (size_t i = plan->placed ? 2 : 0; i < plan->header->column_count; i++) {
        if (plan->sources[i] != plan->strand)
            cd_block_put_from(records, i, rows, plan->sources[i], NULL);
        else if (!put_strands(plan, rows, records, i))
            return false;
    }
    return plan->tss == CD_NONE ||
           put_sites(plan, rows, records, cd_header_role(plan->header, CD_ROLE_TSS));
}
