/* Persistence counts the states without the fits; see state_count.h. BIC is log L - parameters *
 * ln(records) / 2, and larger is better. Replicates choose the most states that they agree on.
 *
 * For the held-out likelihood every fifth stretch of records is set aside, in ten parts. The choice
 * is the fewest states whose held-out likelihood is within one standard error of the best, taken
 * from the parts' paired differences. That model is then refitted on all the records.
 *
 * By either likelihood, a fit that rests on a floor is taken only if all do. */
#include "jobs/model/selection.h"

#include <math.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "jobs/model/agreement.h"
#include "jobs/model/libraries.h"
#include "jobs/model/model_file.h"
#include "jobs/model/state_count.h"

#define PARTS 10
#define ONE_IN 5
#define FEWEST_COUNTED 1000 /* records; in fewer, chance hides even a clear persistence */
#define FEWEST_RECORDS (2 * ONE_IN * PARTS)
/* A fit is worse than another if it is lower by more than fits are left short of their optimum. */
#define WORSE 0.1
#define WORSE_PER_RECORD 1e-5

typedef struct {
    cd_model *model;
    cd_notes *row;    /* in the table of fits */
    const char *path; /* or NULL */
    double parts[PARTS];
} candidate_fit;

typedef struct {
    const cd_selection *selection;
    GPtrArray *parts; /* of cd_data: those held out, then the rest; or NULL */
    GArray *fits;     /* of candidate_fit, by rising states */
    GPtrArray *table;
} candidate_list;

static void clear_candidate(gpointer pointer) { cd_model_free(((candidate_fit *)pointer)->model); }

static void clear_candidates(candidate_list *list) {
    if (list->parts) g_ptr_array_unref(list->parts);
    if (list->fits) g_array_unref(list->fits);
    if (list->table) g_ptr_array_unref(list->table);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(candidate_list, clear_candidates)

static candidate_fit *first_fit(const candidate_list *list) {
    return &g_array_index(list->fits, candidate_fit, 0);
}

static candidate_fit *last_fit(const candidate_list *list) {
    return first_fit(list) + list->fits->len - 1;
}

/* One stretch in `one_in` is held out. */
static GPtrArray *split(const cd_data *data, size_t one_in, size_t memory) {
    size_t records = data->count, length = CD_PAGE_RECORDS;
    if (records < FEWEST_RECORDS)
        return cd_fail_null("holding records out needs at least %d of them", FEWEST_RECORDS);
    while (length * FEWEST_RECORDS > records) length /= 2;
    size_t stretches = (records + length - 1) / length;
    g_autofree bool *keep = g_new(bool, stretches);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)cd_data_free);
    for (size_t part = 0; part <= PARTS; part++) {
        for (size_t s = 0; s < stretches; s++)
            keep[s] = (s % one_in == one_in / 2 ? s / one_in % PARTS : PARTS) == part;
        size_t share = part < PARTS ? memory / one_in / PARTS : memory - memory / one_in;
        cd_data *subset = cd_data_subset(data, length, keep, share);
        if (!subset) return NULL;
        g_ptr_array_add(parts, subset);
    }
    return g_steal_pointer(&parts);
}

static bool begin(candidate_list *list, const cd_selection *selection, size_t one_in) {
    *list =
        (candidate_list){selection, .fits = g_array_new(false, false, sizeof(candidate_fit)),
                         .table = g_ptr_array_new_with_free_func((GDestroyNotify)cd_notes_free)};
    g_array_set_clear_func(list->fits, clear_candidate);
    if (selection->criterion == CD_BY_REPLICATES)
        return cd_require_replicates(selection->source->header);
    return selection->criterion != CD_BY_HELD_OUT ||
           (list->parts = split(selection->data, one_in, selection->memory));
}

/* Takes the model, and fills its row. One that has no rival needs no agreement. */
static bool add_candidate(candidate_list *list, cd_model *model, const char *path, bool alone) {
    if (!model) return false;
    cd_notes *row = cd_notes_copy(model->notes);
    g_ptr_array_add(list->table, row);
    g_array_append_val(list->fits, ((candidate_fit){model, row, .path = path}));
    g_clear_pointer(&row->unknown, g_free);
    if (alone) cd_arrays_clear(&row->means);
    row->states = (double)model->states;
    if (list->parts) row->held_out = 0;
    for (size_t part = 0; list->parts && part < PARTS; part++) {
        double *own = &last_fit(list)->parts[part];
        if (!cd_engine_likelihood(model, list->parts->pdata[part], own)) return false;
        row->held_out += *own;
    }
    const cd_selection *selection = list->selection;
    if (alone || !cd_has_replicates(selection->source->header)) return true;
    return cd_replicate_agreement(selection->source, model, &row->agreement) &&
           (selection->criterion != CD_BY_REPLICATES || !isnan(row->agreement) ||
            cd_fail("no two replicates have all of the marks in the same bins"));
}

static bool beats(const cd_notes *fit, double value, const cd_notes *other, double other_value) {
    bool on_floor = fit->on_floor == CD_YES;
    return on_floor == (other->on_floor == CD_YES) ? value > other_value : !on_floor;
}

static candidate_fit *best_by_bic(candidate_fit *first, candidate_fit *last) {
    candidate_fit *best = first;
    for (candidate_fit *fit = first; fit <= last; fit++)
        if (beats(fit->row, fit->row->bic, best->row, best->row->bic)) best = fit;
    return best;
}

static double standard_error(const candidate_fit *a, const candidate_fit *b) {
    double mean = (a->row->held_out - b->row->held_out) / PARTS, squares = 0;
    for (size_t part = 0; part < PARTS; part++)
        squares += pow(a->parts[part] - b->parts[part] - mean, 2);
    return sqrt(PARTS * squares / (PARTS - 1));
}

static candidate_fit *best_by_held_out(const candidate_list *list) {
    candidate_fit *best = first_fit(list);
    for (candidate_fit *fit = best; fit <= last_fit(list); fit++)
        if (beats(fit->row, fit->row->held_out, best->row, best->row->held_out)) best = fit;
    for (candidate_fit *fit = first_fit(list); fit < best; fit++)
        if (fit->row->on_floor == best->row->on_floor &&
            best->row->held_out - fit->row->held_out <= standard_error(best, fit))
            return fit;
    return best;
}

/* NULL if they support none. */
static candidate_fit *most_supported(const candidate_list *list) {
    for (guint i = list->fits->len; i-- > 0;)
        if (first_fit(list)[i].row->agreement >= CD_SUPPORTED) return first_fit(list) + i;
    return NULL;
}

/* The first with at least that many states, or else the last. */
static candidate_fit *fit_with(const candidate_list *list, size_t states) {
    candidate_fit *fit = first_fit(list);
    while (fit < last_fit(list) && fit->model->states < states) fit++;
    return fit;
}

/* A family may have room for several modes in one state, so groups that do not persist become
 * states only as far as BIC agrees. `shown` gets the count, which may lie outside the range. */
static candidate_fit *best_by_persistence(const candidate_list *list, size_t *shown) {
    const cd_selection *selection = list->selection;
    const cd_header *header = selection->source->header;
    g_auto(cd_state_count) count = cd_count_states(
        selection->data, last_fit(list)->model->states,
        !cd_records_are_bins(header) && selection->data->has_positions, selection->seed);
    for (candidate_fit *fit = first_fit(list); fit <= last_fit(list); fit++) {
        if (fit->model->states == 1) continue;
        fit->row->persistence = cd_array_at(count.persistence, fit->model->states - 2);
        fit->row->needed = cd_array_at(count.needed, fit->model->states - 2);
    }
    if (count.other_copies)
        cd_say("%zu of %zu records lie in long stretches where all marks are raised or lowered, as "
               "by copy number; they are fitted, but left out of the count of states",
               count.other_copies, count.records);
    if (count.lowest < count.highest)
        cd_say("the count of states is not sharp: random starts gave %zu to %zu, and their median "
               "is used",
               count.lowest, count.highest);
    *shown = count.persistent;
    candidate_fit *persistent = fit_with(list, count.persistent);
    candidate_fit *best = best_by_bic(persistent, fit_with(list, count.apart));
    if (best == persistent) return best;
    *shown = best->model->states;
    cd_say("%zu states show, though only %zu by persistence: %s", *shown, count.persistent,
           count.regresses ? "the predictors have states of their own, whose regressions differ"
                           : "their values have valleys between them");
    return best;
}

static char *find_failed_fit(const candidate_list *list) {
    for (const candidate_fit *fit = first_fit(list); fit <= last_fit(list); fit++) {
        double margin = fmax(WORSE, WORSE_PER_RECORD * fit->row->records);
        for (const candidate_fit *smaller = fit; smaller-- > first_fit(list);)
            if (smaller->row->on_floor != CD_YES &&
                fit->row->log_likelihood < smaller->row->log_likelihood - margin)
                return g_strdup_printf(
                    "%zu states fit worse than %zu, so the search missed their best fit. Run train "
                    "again with %s",
                    fit->model->states, smaller->model->states,
                    fit->row->converged == CD_NO ? "a higher --max-iter, and --restarts 50"
                                                 : "--restarts 50, or more");
    }
    return NULL;
}

/* In few records a low count proves nothing, so it stands only if BIC agrees. Otherwise `best`
 * becomes BIC's, and the objection is returned. */
static char *doubt_few_records(const candidate_list *list, candidate_fit **best) {
    candidate_fit *counted = *best;
    if (list->selection->criterion != CD_BY_PERSISTENCE ||
        list->selection->data->count >= FEWEST_COUNTED ||
        (*best = best_by_bic(counted, last_fit(list))) == counted)
        return NULL;
    return g_strdup_printf("%zu records are too few to count them, and BIC takes %zu where the "
                           "count gives %zu. If the emission suits the data, run train with "
                           "--criterion bic",
                           list->selection->data->count, (*best)->model->states,
                           counted->model->states);
}

/* Why no number of states was found, and what to run; or NULL. `shown` is the number that the
 * criterion points to. */
static char *find_objection(const candidate_list *list, size_t shown) {
    char *failed = find_failed_fit(list);
    if (failed) return failed;
    size_t fewest = first_fit(list)->model->states, most = last_fit(list)->model->states;
    cd_criterion criterion = list->selection->criterion;
    bool counted = criterion == CD_BY_PERSISTENCE;
    if (shown <= fewest && fewest > 1)
        return g_strdup_printf(
            "the best is %zu, %s the start of the range. Run train with -k 1-%zu", shown,
            shown < fewest ? "before" : "at", most);
    if (shown < most) return NULL;
    return g_strdup_printf(
        "the best is %zu, %s the end of the range. Run train with -k %zu-%zu%s", shown,
        shown > most ? "past" : "at", fewest, MIN(counted ? shown + 3 : 2 * most, CD_MAX_STATES),
        counted || criterion == CD_BY_REPLICATES
            ? ""
            : ", or without --criterion, since a likelihood spends states on any misfit");
}

static void print_fits(const candidate_list *list, const cd_notes *verdict, size_t states) {
    static const struct {
        const char *title;
        size_t offset;
        int width, digits;
    } columns[] = {{"states", offsetof(cd_notes, states), 7, 0},
                   {"log_likelihood", offsetof(cd_notes, log_likelihood), 16, 2},
                   {"parameters", offsetof(cd_notes, free_parameters), 10, 0},
                   {"bic", offsetof(cd_notes, bic), 16, 2},
                   {"held_out", offsetof(cd_notes, held_out), 16, 2},
                   {"persistence", offsetof(cd_notes, persistence), 11, 3},
                   {"needed", offsetof(cd_notes, needed), 6, 3},
                   {"agreement", offsetof(cd_notes, agreement), 9, 2}};
    guint count = list->table->len;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i <= count; i++) {
        GString *line = g_string_new("");
        for (size_t c = 0; c < G_N_ELEMENTS(columns); c++) {
            bool known = false;
            double value = NAN;
            for (guint row = 0; row < count; row++) {
                double own = G_STRUCT_MEMBER(double, list->table->pdata[row], columns[c].offset);
                known |= !isnan(own);
                if (row + 1 == i) value = own;
            }
            if (known && isfinite(value))
                g_string_append_printf(line, " %*.*f", columns[c].width, columns[c].digits, value);
            else if (known)
                g_string_append_printf(line, " %*s", columns[c].width,
                                       i == 0         ? columns[c].title
                                       : isinf(value) ? "-Inf"
                                                      : "NA");
        }
        const cd_notes *fit = i ? list->table->pdata[i - 1] : NULL;
        if (fit && fit->on_floor == CD_YES) g_string_append(line, "  on a floor");
        if (fit && fit->states == (double)states)
            g_string_append(line, verdict->none_found ? "  passed on; none found" : "  chosen");
        g_ptr_array_add(lines, g_string_free(line, false));
    }
    g_ptr_array_add(lines, NULL);
    g_autofree char *text = g_strjoinv("\n", (char **)lines->pdata);
    cd_say("fits%s:\n%s",
           list->parts && !first_fit(list)->path ? " to four fifths of the records" : "", text);
}

static void print_verdict(const candidate_list *list, const cd_notes *verdict, size_t states) {
    print_fits(list, verdict, states);
    const candidate_fit *supported = most_supported(list);
    if (supported)
        cd_say("replicates support %zu state%s%s", supported->model->states,
               supported->model->states == 1 ? "" : "s",
               supported == last_fit(list) ? ", and maybe more" : "");
    else if (!isnan(first_fit(list)->row->agreement))
        cd_say("replicates support none of these models");
    if (verdict->none_found)
        cd_warn("no number of states was found: %s. The model with %zu is passed on",
                verdict->none_found, states);
}

static const char *criterion_name(cd_criterion criterion) {
    g_auto(GStrv) names = g_strsplit(CD_CRITERIA, "|", -1);
    return g_intern_string(names[criterion]);
}

/* Sets the verdict's notes, and prints them. */
static candidate_fit *choose(const candidate_list *list, cd_notes *verdict) {
    candidate_fit *best = first_fit(list);
    if (list->fits->len == 1) return best;
    size_t shown = 0;
    switch (list->selection->criterion) {
    case CD_BY_PERSISTENCE: best = best_by_persistence(list, &shown); break;
    case CD_BY_BIC: best = best_by_bic(best, last_fit(list)); break;
    case CD_BY_HELD_OUT: best = best_by_held_out(list); break;
    case CD_BY_REPLICATES: best = most_supported(list) ?: best; break;
    }
    g_autofree char *objection = doubt_few_records(list, &best);
    if (!objection) objection = find_objection(list, shown ?: best->model->states);
    verdict->none_found = g_intern_string(objection);
    verdict->criterion = criterion_name(list->selection->criterion);
    print_verdict(list, verdict, best->model->states);
    return best;
}

static cd_model *with_verdict(cd_model *model, const candidate_list *list,
                              const cd_notes *verdict) {
    if (!model) return NULL;
    if (model->notes->fits) g_ptr_array_unref(model->notes->fits);
    model->notes->fits = g_ptr_array_ref(list->table);
    model->notes->criterion = verdict->criterion;
    model->notes->none_found = verdict->none_found;
    return model;
}

cd_model *cd_select_in_range(const cd_selection *selection, const cd_fit_settings *settings,
                             size_t fewest, size_t most) {
    g_auto(candidate_list) list = {0};
    if (!begin(&list, selection, ONE_IN)) return NULL;
    const cd_data *fitted = list.parts ? list.parts->pdata[PARTS] : selection->data;
    cd_fit_settings each = *settings;
    for (each.states = fewest; each.states <= most; each.states++)
        if (!add_candidate(&list, cd_fit(fitted, &each), NULL, fewest == most)) return NULL;

    cd_notes verdict = {0};
    candidate_fit *best = choose(&list, &verdict);
    each.initial = best->model;
    each.states = best->model->states;
    each.distance = best->model->distance;
    return with_verdict(list.parts ? cd_fit(selection->data, &each) : g_steal_pointer(&best->model),
                        &list, &verdict);
}

static bool check_rival(const cd_stored_model *model, const cd_stored_model *first) {
    const cd_notes *notes = model->notes;
    bool whole = !isnan(notes->log_likelihood + notes->bic + notes->records) && notes->occupancy &&
                 notes->occupancy->count == model->states;
    for (size_t e = 0; e < model->emission_count; e++)
        for (char **name = model->emissions[e].columns; *name; name++)
            whole &= !isnan(cd_array_at(cd_arrays_find(notes->means, *name), model->states - 1));
    if (!whole)
        return cd_fail("the model has no record of its fit; --among takes those that train wrote");
    bool same = model->emission_count == first->emission_count;
    for (size_t e = 0; same && e < model->emission_count; e++) {
        const cd_stored_emission *a = &model->emissions[e], *b = &first->emissions[e];
        same = g_str_equal(a->plugin, b->plugin) &&
               g_strv_equal((const char **)a->columns, (const char **)b->columns) &&
               g_strv_equal((const char **)a->predictors, (const char **)b->predictors);
    }
    return (same && notes->records == first->notes->records) ||
           cd_fail("the model has other emissions than the first, or was fitted to other records");
}

/* With the libraries that suit it, which the header then holds too. */
static cd_model *bind_candidate(const cd_selection *selection, const cd_stored_model *stored,
                                const char *path) {
    const cd_header *header = selection->source->header;
    g_autoptr(cd_model) model = cd_model_file_bind(stored, path, header);
    if (!model || !selection->background) return g_steal_pointer(&model);
    if (!cd_libraries_fit(selection->source, selection->background, model, selection->memory))
        return NULL;
    return cd_model_file_bind(stored, path, header);
}

cd_model *cd_select_among(const cd_selection *selection, const GPtrArray *paths) {
    g_autoptr(GPtrArray) models =
        g_ptr_array_new_with_free_func((GDestroyNotify)cd_stored_model_unref);
    const cd_stored_model *likeliest[CD_MAX_STATES + 1] = {0};
    const char *its_path[CD_MAX_STATES + 1];
    for (guint i = 0; i < paths->len; i++) {
        cd_stored_model *own =
            cd_model_file_choose(paths->pdata[i], selection->source->header, NULL);
        if (!own) return NULL;
        g_ptr_array_add(models, own);
        if (!check_rival(own, models->pdata[0]))
            return cd_fail_context_null("%s", (const char *)paths->pdata[i]);
        const cd_notes *rival = likeliest[own->states] ? likeliest[own->states]->notes : NULL;
        if (rival && !beats(own->notes, own->notes->log_likelihood, rival, rival->log_likelihood))
            continue;
        likeliest[own->states] = own;
        its_path[own->states] = paths->pdata[i];
    }
    g_auto(candidate_list) list = {0};
    if (!begin(&list, selection, 1)) return NULL;
    for (size_t k = 1; k <= CD_MAX_STATES; k++)
        if (likeliest[k] &&
            !add_candidate(&list, bind_candidate(selection, likeliest[k], its_path[k]), its_path[k],
                           false))
            return NULL;
    cd_notes verdict = {0};
    candidate_fit *best = choose(&list, &verdict);
    cd_say("the model is that of %s", best->path);
    return with_verdict(g_steal_pointer(&best->model), &list, &verdict);
}
