#include "jobs/domains/comparison.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"
#include "formats/genome/pairs.h"
#include "hmm/model/plugins.h"
#include "jobs/domains/reverse_model.h"
#include "stats/assignment.h"
#include "stream/runs.h"

void cd_comparison_clear(cd_comparison *job) {
    if (job->to.source != job->from.source) g_clear_pointer(&job->to.source, cd_source_free);
    g_clear_pointer(&job->from.source, cd_source_free);
    g_free(job->from.codes);
    g_free(job->to.codes);
    cd_names_free(job->names);
    g_clear_pointer(&job->pairs, g_array_unref);
}

static const cd_column *column_of(const cd_labelling *own) {
    return &own->source->header->columns[own->column];
}

static bool check_settings(const cd_call *call, const cd_compare_settings *settings) {
    if (settings->match && settings->no_match)
        return cd_fail_usage("give --match or --no-match, not both");
    if (settings->stream && settings->table != CD_COMPARE_AGREEMENT)
        return cd_fail_usage("give --stream or --table, not both");
    return call->operand_count < 2 || !cd_path_is_standard(call->operands[0]) ||
           !cd_path_is_standard(call->operands[1]) ||
           cd_fail_usage("only one stream can be standard input");
}

static bool find_column(cd_labelling *own, const char *name) {
    const cd_header *header = own->source->header;
    own->column =
        name ? cd_header_require(header, name) : cd_header_require_role(header, CD_ROLE_STATE);
    return own->column != CD_NONE || cd_fail_context("%s", own->source->name);
}

static bool find_columns(cd_labelling *first, cd_labelling *second,
                         const cd_compare_settings *settings) {
    const char *by = settings->by;
    if (!by && !settings->samples && first->source == second->source &&
        cd_header_find(first->source->header, "true_state") != CD_NONE)
        return find_column(first, "true_state") && find_column(second, NULL);
    if (!by) return find_column(first, NULL) && find_column(second, NULL);

    g_auto(GStrv) names = g_strsplit(by, ",", -1);
    size_t count = g_strv_length(names);
    if (count != 1 && count != 2) return cd_fail_usage("--by takes one column, or FIRST,SECOND");
    if (!find_column(first, g_strstrip(names[0])) ||
        !find_column(second, g_strstrip(names[count - 1])))
        return false;
    return (column_of(first)->type == CD_TEXT) == (column_of(second)->type == CD_TEXT) ||
           cd_fail("one of %s and %s is text, and the other numbers", names[0], names[count - 1]);
}

static size_t find_sample(const cd_labelling *own, char *name) {
    size_t sample = cd_names_find(own->source->header->samples, g_strstrip(name));
    if (sample == CD_NONE) cd_fail("%s has no sample '%s'", own->source->name, name);
    return sample;
}

static bool choose_samples(cd_labelling *first, cd_labelling *second, const char *list) {
    if (list) {
        g_auto(GStrv) names = g_strsplit(list, ",", -1);
        if (g_strv_length(names) != 2) return cd_fail_usage("--samples takes FIRST,SECOND");
        first->sample = find_sample(first, names[0]);
        second->sample = find_sample(second, names[1]);
        return first->sample != CD_NONE && second->sample != CD_NONE;
    }
    if (first->source != second->source || first->column != second->column) return true;
    first->sample = 0;
    second->sample = 1;
    return cd_names_count(first->source->header->samples) == 2 ||
           cd_fail_usage("say what to compare: two streams (- is standard input), two columns "
                         "with --by FIRST,SECOND, or two samples with --samples FIRST,SECOND");
}

static const char *sample_name(const cd_labelling *own) {
    const cd_names *samples = own->source->header->samples;
    if (own->sample != CD_NONE) return cd_names_at(samples, own->sample);
    return cd_names_count(samples) == 1 ? cd_names_at(samples, 0) : "";
}

static bool set_names(cd_comparison *job, const char *first, const char *second) {
    job->from.name = g_intern_string(first);
    job->to.name = g_intern_string(second);
    return job->from.name != job->to.name;
}

/* The sides are named by the first thing that tells them apart: samples, files or columns. */
static bool name_sides(cd_comparison *job, const char *list) {
    const cd_labelling *first = &job->from, *second = &job->to;
    if (list) {
        g_auto(GStrv) names = g_strsplit(list, ",", -1);
        return (g_strv_length(names) == 2 && *g_strstrip(names[0]) && *g_strstrip(names[1]) &&
                !strpbrk(list, "\t\r\n") && set_names(job, names[0], names[1])) ||
               cd_fail_usage("--names takes two different names, as FIRST,SECOND");
    }
    const char *own = sample_name(first), *other = sample_name(second);
    if (set_names(job, *own ? own : first->source->name, *other ? other : second->source->name) ||
        set_names(job, first->source->name, second->source->name))
        return true;
    if (strcmp(column_of(first)->name, column_of(second)->name) != 0)
        set_names(job, column_of(first)->name, column_of(second)->name);
    return true;
}

static bool label_same_records(const cd_labelling *first, const cd_labelling *second) {
    return first->source == second->source && first->sample == second->sample;
}

static GArray *pair_records(const cd_labelling *from, const cd_labelling *to) {
    cd_source *first = from->source, *second = to->source;
    if (first == second && from->sample == CD_NONE) {
        GArray *all = g_array_new(false, false, sizeof(cd_pair_run));
        return g_array_append_vals(all, &(cd_pair_run){.count = first->count}, 1);
    }
    size_t count = cd_names_count(from->source->header->samples);
    g_autofree size_t *partners =
        from->sample == CD_NONE ? cd_pairs_samples(first, second) : g_new(size_t, count);
    for (size_t i = 0; from->sample != CD_NONE && i < count; i++)
        partners[i] = i == from->sample ? to->sample : CD_NONE;
    g_autofree size_t *matches = NULL;
    return partners ? cd_pairs_find(first, second, partners, &matches) : NULL;
}

static bool code_block(const cd_labelling *own, cd_block *block, cd_names *names,
                       cd_state_code *codes) {
    const cd_packed *packed = cd_block_packed(block, own->column);
    if (packed->packing == CD_PACK_UINT8) { /* the usual case, in which every value is sound */
        const uint8_t *bytes = packed->bytes;
#pragma omp simd
        for (size_t i = 0; i < packed->count; i++)
            codes[i] = bytes[i] == UINT8_MAX ? CD_CODE_MISSING : bytes[i];
        return true;
    }
    const char *const *texts = names ? cd_block_texts(block, own->column) : NULL;
    const double *numbers = names ? NULL : cd_block_numbers(block, own->column);
    for (size_t i = 0; i < block->count; i++) {
        double value = !texts ? numbers[i]
                       : cd_column_text_is_missing(column_of(own), texts[i])
                           ? NAN
                           : (double)cd_names_add(names, texts[i]);
        codes[i] = value >= 0 && value <= CD_MAX_STATES ? (cd_state_code)value : CD_CODE_MISSING;
        if (!isnan(value) && (codes[i] == CD_CODE_MISSING || codes[i] != value))
            return cd_fail("%s: column %s is no labelling: expected whole numbers up to %d, or at "
                           "most as many names",
                           own->source->name, column_of(own)->name, CD_MAX_STATES);
    }
    return true;
}

/* Finds the codes of a labelling, over the records of its own stream, and their labels. */
static bool read_labelling(cd_labelling *own, cd_names *names) {
    size_t label = cd_runs_column(own->source->header, own->column, CD_ROLE_LABEL);
    for (cd_state_code code = 0; code < CD_CODES; code++) own->unmatched[code] = code;
    bool seen[CD_CODES] = {[CD_CODE_MISSING] = true};
    cd_state_code *codes = own->codes = g_new(cd_state_code, own->source->count + 1);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t index = 0; cd_source_block(own->source, index, block);
         index++, codes += block->count) {
        if (!code_block(own, block, names, codes)) return false;
        for (size_t i = 0; label != CD_NONE && i < block->count; i++) {
            if (seen[codes[i]]) continue;
            seen[codes[i]] = true;
            const char *text = cd_block_texts(block, label)[i];
            if (text[0] != '\0') own->labels[codes[i]] = g_intern_string(text);
        }
    }
    return true;
}

/* Moves `to` from the second stream's records to the first's; returns how many have a pair. */
static size_t align(cd_comparison *job) {
    const GArray *pairs = job->pairs;
    size_t count = job->from.source->count;
    g_autofree cd_state_code *theirs = job->to.codes;
    cd_state_code *codes = job->to.codes = g_new(cd_state_code, count);
    for (size_t i = 0; i < count; i++) codes[i] = CD_CODE_MISSING;
    size_t paired = 0;
    for (size_t i = 0; i < pairs->len; i++) {
        cd_pair_run run = g_array_index(pairs, cd_pair_run, i);
        memcpy(codes + run.first, theirs + run.second, run.count * sizeof *codes);
        paired += run.count;
    }
    return paired;
}

static size_t count_records(const cd_labelling *own) {
    size_t count = 0;
    for (size_t i = 0; i < own->source->sequence_count; i++)
        if (own->sample == CD_NONE || own->source->sequences[i].sample == own->sample)
            count += own->source->sequences[i].count;
    return count;
}

size_t *cd_comparison_counts(const cd_comparison *job) {
    size_t *counts = g_new0(size_t, (size_t)CD_CODES * CD_CODES);
    for (size_t i = 0; i < job->from.source->count; i++)
        counts[job->from.codes[i] * CD_CODES + job->to.codes[i]]++;
    for (size_t code = 0; code < CD_CODES; code++) {
        size_t *unchanged = &counts[code * CD_CODES + code];
        *unchanged = *unchanged + job->moved_in[code] - job->moved_out[code];
    }
    return counts;
}

cd_margins cd_margins_of(const size_t *counts) {
    cd_margins sums = {0};
    for (size_t from = 0; from < CD_CODE_MISSING; from++) {
        for (size_t to = 0; to < CD_CODE_MISSING; to++) {
            sums.from[from] += counts[from * CD_CODES + to];
            sums.to[to] += counts[from * CD_CODES + to];
        }
        sums.all += sums.from[from];
        sums.agreeing += counts[from * CD_CODES + from];
    }
    return sums;
}

/* The codes in use along one side of `counts`, in order; returns their number. */
static size_t codes_in_use(const size_t *counts, size_t stride, size_t other_stride,
                           cd_state_code *codes) {
    size_t found = 0;
    for (cd_state_code code = 0; code < CD_CODE_MISSING; code++) {
        size_t other = 0;
        while (other < CD_CODES && counts[code * stride + other * other_stride] == 0) other++;
        if (other < CD_CODES) codes[found++] = code;
    }
    return found;
}

/* States that find no partner take the lowest numbers that the first labelling does not use. */
static void add_spare_codes(cd_state_code *codes, size_t count, size_t wanted) {
    bool used[CD_CODES] = {0};
    for (size_t i = 0; i < count; i++) used[codes[i]] = true;
    for (cd_state_code code = 1; count < wanted; code++)
        if (!used[code % CD_CODE_MISSING]) codes[count++] = code % CD_CODE_MISSING;
}

/* What it is worth to take state `to` for `from`. Ties are broken by less than one record's worth,
 * and alike for both sides: first for the numbers as they are, and then for the higher kappa. */
static double gain_of(const size_t *counts, const cd_margins *sums, size_t from, size_t to) {
    if (sums->from[from] == 0 || sums->to[to] == 0) return 0;
    double all = (double)sums->all;
    double chance = (double)sums->from[from] / all * ((double)sums->to[to] / all);
    return (double)counts[from * CD_CODES + to] + (from == to ? 0x1p-11 : 0) - 0x1p-12 * chance;
}

/* Renumbers the states of `to` so that the most records agree, and says so if any moves. */
static void match_states(cd_comparison *job) {
    g_autofree size_t *counts = cd_comparison_counts(job);
    cd_state_code from[CD_CODES], to[CD_CODES];
    size_t from_count = codes_in_use(counts, CD_CODES, 1, from);
    size_t to_count = codes_in_use(counts, 1, CD_CODES, to), size = MAX(from_count, to_count);
    add_spare_codes(from, from_count, size);

    cd_margins sums = cd_margins_of(counts);
    /* Of matchings that still tie, the solver's choice must not depend on which side is first. */
    bool turned =
        memcmp(job->from.codes, job->to.codes, job->from.source->count * sizeof *job->to.codes) > 0;
    g_autofree double *gains = g_new0(double, size *size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < to_count; j++)
            gains[turned ? j * size + i : i * size + j] = gain_of(counts, &sums, from[i], to[j]);
    size_t solved[CD_CODES], rows[CD_CODES] = {0};
    cd_assignment_solve(gains, size, solved);
    for (size_t i = 0; i < size; i++) rows[turned ? solved[i] : i] = turned ? i : solved[i];
    /* A state with no partner keeps its number, if that is free or held by another such state. */
    for (size_t j = 0; j < to_count; j++) {
        for (size_t other = 0; sums.from[from[rows[j]]] == 0 && other < size; other++) {
            size_t row = rows[other];
            if (from[row] != to[j] || sums.from[from[row]] > 0) continue;
            rows[other] = rows[j];
            rows[j] = row;
        }
    }

    cd_state_code renumbered[CD_CODES] = {[CD_CODE_MISSING] = CD_CODE_MISSING};
    const char *labels[CD_CODES] = {0};
    g_autoptr(GString) moves = g_string_new("");
    for (size_t j = 0; j < to_count; j++) {
        cd_state_code code = renumbered[to[j]] = from[rows[j]];
        labels[code] = job->to.labels[to[j]];
        job->to.unmatched[code] = to[j];
        if (code != to[j])
            g_string_append_printf(moves, "%s%d as %d", moves->len ? ", " : "", to[j], code);
    }
    memcpy((void *)job->to.labels, (void *)labels, sizeof labels);
    for (size_t i = 0; i < job->from.source->count; i++)
        job->to.codes[i] = renumbered[job->to.codes[i]];
    if (moves->len)
        cd_say("matched the states of %s to those of %s, taking %s", job->to.name, job->from.name,
               moves->str);
}

/* State numbers mean the same only under one model. Tables with no model are taken as numbered. */
static bool needs_matching(const cd_labelling *first, const cd_labelling *second) {
    const cd_stored_model *own = first->source->header->model;
    const cd_stored_model *other = second->source->header->model;
    if (column_of(first)->type == CD_TEXT || (!own && !other)) return false;
    return strcmp(column_of(first)->name, column_of(second)->name) != 0 ||
           !cd_stored_model_same_emissions(own, other);
}

/* Whether a record is compared, or why not. */
enum { COMPARED, ONLY_FIRST, ONLY_SECOND, STATELESS, NOT_SIGNIFICANT, REASONS };

/* Makes `to` missing for the records that are not compared, and reports why. `significant` is lrt's
 * column, or CD_NONE to compare all domains. */
static bool narrow(cd_comparison *job, size_t significant, size_t paired) {
    static const char *const reasons[REASONS] = {"compared", "only in the first",
                                                 "only in the second", "without a state",
                                                 "outside significant domains"};
    size_t theirs = count_records(&job->to);
    uint64_t counts[REASONS] = {[ONLY_FIRST] = count_records(&job->from) - paired,
                                [ONLY_SECOND] = theirs - MIN(theirs, paired)};
    const cd_state_code *from = job->from.codes;
    cd_state_code *to = job->to.codes;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0; cd_source_block(job->from.source, b, block); b++) {
        size_t count = block->count, known = 0;
#pragma omp simd reduction(+ : known)
        for (size_t i = 0; i < count; i++) {
            to[i] = from[i] == CD_CODE_MISSING ? CD_CODE_MISSING : to[i];
            known += to[i] != CD_CODE_MISSING;
        }
        counts[COMPARED] += known;
        const double *calls = cd_block_numbers_or_null(block, significant);
        for (size_t i = 0; calls && i < count; i++) {
            if (calls[i] == 1) continue;
            counts[NOT_SIGNIFICANT] += to[i] != CD_CODE_MISSING;
            to[i] = CD_CODE_MISSING;
        }
        from += count;
        to += count;
    }
    counts[COMPARED] -= counts[NOT_SIGNIFICANT];
    counts[STATELESS] = paired - counts[COMPARED] - counts[NOT_SIGNIFICANT];
    if (counts[STATELESS] == paired)
        return cd_fail("no record has a state in both %s and %s", job->from.name, job->to.name);
    g_autofree char *title = g_strdup_printf("%s against %s", job->from.name, job->to.name);
    cd_header_report(job->from.source->header, title, reasons, counts, REASONS);
    return true;
}

static bool has_decoded_states(const cd_labelling *own) {
    return column_of(own)->role >= CD_ROLE_STATE && cd_reverse_model_applies(own->source->header) &&
           cd_header_has(own->source->header, CD_ROLE_STATE);
}

/* Gives the first's state to each record that the reverse model finds unchanged, and says so. */
static void drop_unconfirmed(cd_comparison *job, const cd_reverse_side *sides, size_t fitted) {
    size_t changed = 0, dropped = 0;
    for (size_t p = 0; p < job->pairs->len; p++) {
        cd_pair_run run = g_array_index(job->pairs, cd_pair_run, p);
        for (size_t i = run.first, j = run.second; i < run.first + run.count; i++, j++) {
            cd_state_code from = job->from.codes[i], *to = &job->to.codes[i];
            if (*to == CD_CODE_MISSING || *to == from) continue;
            changed++;
            if (sides[0].states[i] != sides[1].states[j]) continue;
            dropped++;
            job->moved_out[from] += fitted == 1;
            job->moved_in[*to] += fitted == 1;
            job->from.labels[*to] = job->from.labels[*to] ?: job->to.labels[*to];
            *to = from;
            job->to.labels[from] = job->to.labels[from] ?: job->from.labels[from];
        }
    }
    const char *names[] = {job->from.name, job->to.name};
    cd_say(
        "the model was fitted to %s alone; %zu of its %zu changes vanish under one fitted to %s, "
        "and count as unchanged",
        names[fitted], dropped, changed, names[!fitted]);
}

/* Under a model of only one side, a change must also show under a model of the other. The changed
 * records are then the same, whichever side the model was fitted to. */
static void confirm_changes(cd_comparison *job, uint64_t seed) {
    const cd_labelling *first = &job->from, *second = &job->to;
    if (label_same_records(first, second) || !has_decoded_states(first) ||
        !has_decoded_states(second) ||
        !cd_stored_model_same_emissions(first->source->header->model,
                                        second->source->header->model))
        return;
    cd_reverse_side sides[] = {{first->source, .sample = first->sample},
                               {second->source, .sample = second->sample}};
    size_t fitted;
    bool decoded = cd_reverse_model_decode(sides, seed, &fitted);
    if (decoded && fitted != CD_NONE) drop_unconfirmed(job, sides, fitted);
    g_free(sides[0].states);
    g_free(sides[1].states);
    if (decoded) return;
    /* The labellings are sound, though their marks have been dropped or their plugin is away. */
    cd_warn("if the model was fitted to only one of %s and %s, the changes depend on which; that "
            "cannot be checked: %s",
            first->name, second->name, cd_error_message());
    cd_error_clear();
}

static void say_changes(const cd_comparison *job) {
    size_t changed = 0;
    const cd_state_code *from = job->from.codes, *to = job->to.codes;
#pragma omp simd reduction(+ : changed)
    for (size_t i = 0; i < job->from.source->count; i++)
        changed += (to[i] != CD_CODE_MISSING) & (to[i] != from[i]);
    if (changed > 0 && !label_same_records(&job->from, &job->to))
        cd_say("%zu change%s from %s to %s. That is a count and no test, since replicates differ "
               "too; chromdom diff tests conditions that have replicates",
               changed, changed == 1 ? "" : "s", job->from.name, job->to.name);
}

static bool lay_out(cd_comparison *job, const cd_compare_settings *settings, uint64_t seed) {
    cd_labelling *first = &job->from, *second = &job->to;
    if (!find_columns(first, second, settings) ||
        !choose_samples(first, second, settings->samples) || !name_sides(job, settings->names))
        return false;
    if (column_of(first)->type == CD_TEXT) job->names = cd_names_new();
    if (job->names && settings->match)
        return cd_fail_usage("--match renumbers states, but %s is text", column_of(first)->name);
    size_t significant = cd_runs_column(first->source->header, first->column, CD_ROLE_SIGNIFICANT);
    if (settings->significant && significant == CD_NONE)
        return cd_fail("the runs of %s have not been tested; run chromdom lrt before --significant",
                       first->name);
    if (!read_labelling(first, job->names) || !read_labelling(second, job->names)) return false;

    job->pairs = pair_records(first, second);
    if (!job->pairs) return false;
    size_t paired = align(job);
    if (settings->match || (!settings->no_match && needs_matching(first, second)))
        match_states(job);
    if (!narrow(job, settings->significant ? significant : CD_NONE, paired)) return false;
    if (!settings->one_way && !settings->match) confirm_changes(job, seed);
    say_changes(job);
    return true;
}

/* lrt's results are most of a tested stream, and the tables need only its numbers and calls. The
 * others lose their roles, so that the scanner of runs does not look for them. */
static void keep_tests(cd_source *held) {
    cd_header *header = held->header;
    bool numbered = cd_header_has(header, CD_ROLE_DOMAIN);
    for (size_t i = 0; i < header->column_count; i++) {
        cd_role role = header->columns[i].role;
        if (numbered && role > CD_ROLE_DOMAIN && role < CD_ROLE_SIGNIFICANT)
            header->columns[i].role = CD_ROLE_OTHER;
        else if (cd_role_is_test(role))
            cd_source_keep(held, &i, 1);
    }
}

static void keep_labellings(cd_source *held, const char *by) {
    g_auto(GStrv) names = g_strsplit(by ? by : "true_state", ",", -1);
    for (char **name = names; *name; name++)
        cd_source_keep(held, &(size_t){cd_header_find(held->header, g_strstrip(*name))}, 1);
}

/* Holds the samples that may be compared, and of their columns those that are needed. */
static cd_source *read_stream(const char *path, const cd_compare_settings *settings, bool first) {
    g_autoptr(cd_source) source = cd_source_open(path);
    if (!source) return NULL;
    g_autoptr(cd_source) held = cd_source_new(source->header, CD_ANALYSIS_MEMORY);
    held->name = source->name;
    if (!first || !settings->stream) {
        keep_labellings(held, settings->by);
        keep_tests(held);
        cd_reverse_model_keep(held);
    }
    g_auto(GStrv) samples = settings->samples ? g_strsplit(settings->samples, ",", -1) : NULL;
    for (char **name = samples; name && *name; name++) g_strstrip(*name);
    g_autoptr(cd_block) block = cd_block_new();
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        const char *sample = cd_names_at(source->header->samples, block->sample);
        if (samples && !g_strv_contains((const char *const *)samples, sample)) continue;
        if (!cd_source_append(held, block)) return NULL;
    }
    return read == CD_READ_END ? g_steal_pointer(&held) : NULL;
}

bool cd_comparison_read(cd_comparison *job, const cd_call *call,
                        const cd_compare_settings *settings) {
    if (!check_settings(call, settings) || !cd_plugins_load_all(settings->plugins)) return false;
    job->from.sample = job->to.sample = CD_NONE;
    job->to.source = job->from.source = read_stream(call->input, settings, true);
    if (job->from.source && call->operand_count == 2)
        job->to.source = read_stream(call->operands[1], settings, false);
    return job->to.source && lay_out(job, settings, call->seed);
}
