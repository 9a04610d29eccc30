/* Whether each library holds what its column says: a ChIP and not its control, this mark and not
 * another, and reads of its own. */
#include "formats/genome/marks.h"
#include "jobs/study/qc_stages.h"

#define CONTROL_EXCESS 1.25 /* of a control's fold over its ChIP's, and over other controls' */
/* Shares of the way from the controls' fold to the best ChIP's, on a logarithmic scale. */
#define LIKE_A_CHIP 0.5
#define LIKE_A_CONTROL 0.25
#define SURE 4.0          /* standard errors */
#define LEAST_RELIEF 0.15 /* of a control that may be a ChIP */
#define RELIEF_RATIO 3.0

#define LEAST_CORRELATION 0.1 /* below this, a correlation says nothing of identity */
#define MARK_MARGIN 1.1
#define ALIKE 0.7
#define NEARLY 0.7 /* of a correlation, which the witnesses' noise may lower */
#define LIKENESS_MARGIN 0.15
#define CLEAR_LEAD 0.35 /* in likeness, with which less than ALIKE will do */
#define BREADTH_MARGIN 0.15

#define COPY_CORRELATION 0.98
#define COPY_SHARE 0.9 /* of the windows that are not empty */

static const char *column_of(const cd_qc_study *study, const cd_qc_library *library) {
    return study->header->columns[library->column].name;
}

/* The library of a sample that has this mark, or NULL. */
static cd_qc_library *find_library(const cd_qc_study *study, size_t sample, size_t mark) {
    const GPtrArray *set = study->by_mark->pdata[mark];
    for (guint i = 0; i < set->len; i++)
        if (((cd_qc_library *)set->pdata[i])->sample == sample) return set->pdata[i];
    return NULL;
}

/* Two samples leave out different bins, so not all windows of one file are equal in both. */
static bool have_same_values(const cd_qc_study *study, const cd_qc_library *first,
                             const cd_qc_library *second) {
    if (!(cd_qc_pair(study, study->plain, first, second) > COPY_CORRELATION)) return false;
    double filled = 0, equal = 0;
    for (guint i = 0; i < study->common->len; i++) {
        size_t w = g_array_index(study->common, size_t, i);
        if (first->values[w] == 0 && second->values[w] == 0) continue;
        filled++;
        equal += first->values[w] == second->values[w];
    }
    return equal > COPY_SHARE * filled;
}

void cd_qc_find_copies(cd_qc_study *study) {
    size_t count = study->count;
    study->copies = g_new0(bool, count *count);
    for (cd_qc_library *a = study->libraries; a < study->libraries + count; a++) {
        for (cd_qc_library *b = study->libraries; b < a; b++) {
            if (!have_same_values(study, a, b)) continue;
            study->copies[a->index * count + b->index] = true;
            study->copies[b->index * count + a->index] = true;
            if (a->mark != b->mark) a->in_two_marks = b->in_two_marks = true;
        }
    }
}

/* --- Controls. --- */

/* A control that seems to be a mark, and the ChIP that has taken its place, if that is known. */
typedef struct {
    const cd_qc_library *control;
    size_t mark;
    cd_qc_library *chip;
    double evidence;
} suspect;

/* A control that is one mark is also enriched at the sites of related ones. A partner settles it.
 */
static void accuse(suspect *found, suspect new) {
    if (!new.chip == !found->chip ? new.evidence > found->evidence : new.chip != NULL) *found = new;
}

static bool is_control(const cd_qc_library *library) {
    return library->control && cd_qc_is_amount(library) && library->mean > 0;
}

/* Whether `other` is a control of another sample, and not one that the two share. */
static bool is_other_control(const cd_qc_study *study, const cd_qc_library *other,
                             const cd_qc_library *control) {
    return other->sample != control->sample && !cd_qc_are_copies(study, other, control);
}

static bool is_above(const cd_qc_enrichment *first, const cd_qc_enrichment *second) {
    return log(first->fold / second->fold / CONTROL_EXCESS) >
           SURE * hypot(first->error, second->error);
}

/* Of a mark's ChIPs that are below a control and below `most`, the one in its sample, or else the
 * only one; or NULL. `found` is by the libraries' index. */
static cd_qc_library *flat_chip(const GPtrArray *chips, const cd_qc_library *control,
                                const cd_qc_enrichment *found, double most) {
    cd_qc_library *flat = NULL;
    size_t count = 0;
    for (guint i = 0; i < chips->len; i++) {
        cd_qc_library *chip = chips->pdata[i];
        const cd_qc_enrichment *own = &found[chip->index];
        if (!cd_qc_is_chip(chip) || chip->misplaced || !(own->fold < most) ||
            !is_above(&found[control->index], own))
            continue;
        if (chip->sample == control->sample) return chip;
        flat = chip;
        count++;
    }
    return count == 1 ? flat : NULL;
}

/* Controls may be enriched at a mark's sites, since open chromatin is easier to sequence; but then
 * so are the others. A false one stands nearer to the ChIPs than to any of them. Less will do where
 * its own sample's ChIP looks like a control. */
static void suspect_by_sites(const cd_qc_study *study, size_t mark, const GPtrArray *controls,
                             suspect *worst) {
    const GPtrArray *chips = study->by_mark->pdata[mark];
    g_autofree cd_qc_site *sites = g_new(cd_qc_site, study->windows);
    g_autofree cd_qc_enrichment *found = g_new0(cd_qc_enrichment, study->count);
    cd_qc_find_sites(study, chips, sites);
    double best = 0;
    for (const cd_qc_library *each = study->libraries; each < study->libraries + study->count;
         each++) {
        if (!is_control(each) && each->mark != mark) continue;
        found[each->index] = cd_qc_local_enrichment(study, each, sites);
        if (cd_qc_is_chip(each)) best = fmax(best, found[each->index].fold);
    }
    for (guint c = 0; c < controls->len; c++) {
        const cd_qc_library *control = controls->pdata[c];
        const cd_qc_enrichment *own = &found[control->index];
        double lowest = NAN, highest = NAN;
        for (guint i = 0; i < controls->len; i++) {
            const cd_qc_library *other = controls->pdata[i];
            if (other->misplaced || !is_other_control(study, other, control)) continue;
            lowest = fmin(lowest, found[other->index].fold);
            highest = fmax(highest, found[other->index].fold);
        }
        if (control->misplaced || !(own->fold > CONTROL_EXCESS * lowest)) continue;
        cd_qc_enrichment usual = {.fold = fmax(highest, 1)};
        double way = fmax(best, own->fold) / usual.fold;
        bool clear = is_above(own, &usual) && own->fold > usual.fold * pow(way, LIKE_A_CHIP);
        cd_qc_library *chip =
            flat_chip(chips, control, found, usual.fold * pow(way, LIKE_A_CONTROL));
        double evidence = own->fold / (chip ? found[chip->index].fold : best);
        if (clear || (chip && chip->sample == control->sample))
            accuse(worst, (suspect){control, mark, chip, evidence});
    }
}

/* Where no other sample shows the sites, it remains that a ChIP has all the unevenness of its
 * control, and its own besides. Only the flattest ChIP can be a control. */
static void suspect_by_relief(const cd_qc_study *study, const cd_qc_library *control,
                              suspect *found) {
    double relief = cd_qc_relief(study, control);
    for (size_t l = 0; relief > LEAST_RELIEF && l < study->count; l++) {
        cd_qc_library *chip = &study->libraries[l];
        if (chip->sample != control->sample || !cd_qc_is_chip(chip) || chip->misplaced) continue;
        double own = cd_qc_relief(study, chip);
        if (relief > RELIEF_RATIO * own)
            accuse(found, (suspect){control, chip->mark, chip, relief - own});
    }
}

/* Whether another sample has a control of its own. */
static bool has_witness(const cd_qc_study *study, const cd_qc_library *control,
                        const GPtrArray *controls) {
    for (guint c = 0; c < controls->len; c++)
        if (is_other_control(study, controls->pdata[c], control)) return true;
    return false;
}

/* A background that followed a ChIP would hide the marks that go with it. The replicates' mean
 * takes its place, or else all other samples', or else a flat one. */
static void replace_background(const cd_qc_study *study, const cd_qc_library *control,
                               const bool *spoiled) {
    size_t samples = cd_names_count(study->header->samples);
    g_autofree bool *donors = g_new0(bool, samples);
    bool any = false;
    for (int strict = 1; strict >= 0 && !any; strict--)
        for (const cd_qc_library *each = study->libraries; each < study->libraries + study->count;
             each++)
            any |= donors[each->sample] =
                !spoiled[each->sample] && (!strict || each->condition == control->condition);
    for (size_t w = 0; w < study->windows; w++) {
        float sum = 0, count = 0;
        for (size_t s = 0; s < samples; s++) {
            if (!donors[s] || isnan(study->backgrounds[s][w])) continue;
            sum += study->backgrounds[s][w];
            count++;
        }
        control->background[w] = count > 0 ? sum / count : study->bins[w];
    }
}

/* Whether a control has the very same values as a ChIP of its own sample. */
static bool has_twin(const cd_qc_study *study, const cd_qc_library *control) {
    for (const cd_qc_library *each = study->libraries; each < study->libraries + study->count;
         each++)
        if (each->sample == control->sample && cd_qc_is_chip(each) &&
            cd_qc_are_copies(study, each, control))
            return true;
    return false;
}

/* Flags the control that is most surely a ChIP, in all samples that share it; false if none is. */
static bool find_false_control(const cd_qc_study *study, const GPtrArray *controls, bool *spoiled) {
    suspect worst = {0};
    for (guint m = 0; controls->len && m < study->by_mark->len; m++)
        if (((GPtrArray *)study->by_mark->pdata[m])->len > 1)
            suspect_by_sites(study, m, controls, &worst);
    for (guint c = 0; c < controls->len; c++) {
        const cd_qc_library *control = controls->pdata[c];
        if (!control->misplaced && !has_witness(study, control, controls))
            suspect_by_relief(study, control, &worst);
    }
    if (!worst.control) return false;
    for (guint c = 0; c < controls->len; c++) {
        cd_qc_library *control = controls->pdata[c];
        if (control != worst.control && !cd_qc_are_copies(study, control, worst.control)) continue;
        cd_qc_flag(control, "swapped%s%s: it resembles %s more than a control",
                   worst.chip ? " with " : "", worst.chip ? worst.chip->name : "",
                   cd_names_at(study->marks, worst.mark));
        spoiled[control->sample] = control->misplaced = true;
    }
    if (worst.chip) {
        cd_qc_flag(worst.chip, "swapped with %s: it is less enriched than that control",
                   worst.control->name);
        worst.chip->misplaced = true;
    }
    return true;
}

/* One at a time, since a false control is no measure for the others. One that is a copy of its own
 * sample's ChIP is flagged as that. */
void cd_qc_check_controls(cd_qc_study *study) {
    g_autoptr(GPtrArray) controls = g_ptr_array_new();
    g_autofree bool *spoiled = g_new0(bool, cd_names_count(study->header->samples));
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++) {
        if (!is_control(each)) continue;
        if (has_twin(study, each))
            spoiled[each->sample] = true;
        else
            g_ptr_array_add(controls, each);
    }
    while (find_false_control(study, controls, spoiled)) continue;
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++)
        if (is_control(each) && spoiled[each->sample]) replace_background(study, each, spoiled);
}

/* --- Marks. --- */

/* Whether a library can show what its mark looks like to another. In a table of one sample, the
 * other columns of a mark can. */
static bool is_witness(const cd_qc_study *study, const cd_qc_library *witness,
                       const cd_qc_library *of) {
    return witness != of && !witness->control && !witness->misplaced && !witness->in_two_marks &&
           (witness->sample != of->sample || cd_names_count(study->header->samples) == 1) &&
           !cd_qc_are_copies(study, witness, of);
}

/* A library's median correlation with the witnesses of a mark, and the closest of them. */
typedef struct {
    double correlation;
    size_t witnesses;
    const cd_qc_library *closest;
} resemblance;

static resemblance resemblance_to(const cd_qc_study *study, const cd_qc_library *library,
                                  size_t mark) {
    const GPtrArray *set = study->by_mark->pdata[mark];
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(double));
    resemblance found = {0};
    double best = -INFINITY;
    for (guint i = 0; i < set->len; i++) {
        double value = cd_qc_pair(study, study->over_background, library, set->pdata[i]);
        if (isnan(value) || !is_witness(study, set->pdata[i], library)) continue;
        g_array_append_val(values, value);
        if (value > best) found.closest = set->pdata[i];
        best = fmax(best, value);
    }
    found.witnesses = values->len;
    found.correlation = cd_qc_median(values);
    return found;
}

/* The usual correlation of two libraries of a mark, without those of one library's sample. */
static double cohesion_of(const cd_qc_study *study, size_t mark, const cd_qc_library *without) {
    const GPtrArray *set = study->by_mark->pdata[mark];
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(double));
    for (guint a = 0; a < set->len; a++) {
        for (guint b = 0; b < a && is_witness(study, set->pdata[a], without); b++) {
            double value = cd_qc_pair(study, study->over_background, set->pdata[a], set->pdata[b]);
            if (!isnan(value) && is_witness(study, set->pdata[b], without))
                g_array_append_val(values, value);
        }
    }
    return cd_qc_median(values);
}

/* Over the root of a mark's cohesion, a correlation no longer depends on how noisy that mark's
 * libraries are. NaN with fewer than two witnesses. */
static double fit_to(const cd_qc_study *study, const resemblance *to, const cd_qc_library *library,
                     size_t mark) {
    double cohesion = cohesion_of(study, mark, library);
    return to[library->index * study->by_mark->len + mark].correlation /
           sqrt(cohesion < LEAST_CORRELATION ? LEAST_CORRELATION : cohesion);
}

/* Whether most of the other samples that have both marks see no clear exchange. Medians
 * over a mark's witnesses can mislead where cell types differ much, since one may fall on a
 * library's own type and the next on another. Within one sample the type is the same. */
static bool labels_are_upheld(const cd_qc_study *study, cd_qc_library *const *pair) {
    const GPtrArray *set = study->by_mark->pdata[pair[0]->mark];
    const double *r = study->over_background;
    int votes = 0;
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *first = set->pdata[i];
        const cd_qc_library *second = find_library(study, first->sample, pair[1]->mark);
        if (first->sample == pair[0]->sample || !second || !is_witness(study, first, pair[0]) ||
            !is_witness(study, second, pair[1]))
            continue;
        double kept = cd_qc_pair(study, r, pair[0], first) * cd_qc_pair(study, r, pair[1], second);
        double crossed =
            cd_qc_pair(study, r, pair[0], second) * cd_qc_pair(study, r, pair[1], first);
        kept *= MARK_MARGIN * MARK_MARGIN;
        votes += (kept > crossed) - (kept < crossed);
    }
    return votes > 0;
}

/* Noise lowers all of a library's correlations by one factor. Each library and each mark stands on
 * both sides of this comparison, so those factors cancel. Each of the two must also suit the
 * other's place by itself. */
static double evidence_of_exchange(const cd_qc_study *study, const resemblance *to,
                                   cd_qc_library *const *pair) {
    double product = 1;
    for (size_t i = 0; i < 2; i++) {
        const resemblance *own = to + pair[i]->index * study->by_mark->len;
        double kept = own[pair[i]->mark].correlation, crossed = own[pair[1 - i]->mark].correlation;
        if (!(crossed > LEAST_CORRELATION && crossed > NEARLY * kept)) return 0;
        product *= crossed / fmax(kept, LEAST_CORRELATION * LEAST_CORRELATION);
    }
    for (size_t i = 0; i < 2 && product > 1; i++)
        if (fit_to(study, to, pair[i], pair[1 - i]->mark) <
            fit_to(study, to, pair[i], pair[i]->mark))
            return 0;
    return labels_are_upheld(study, pair) ? 0 : sqrt(product);
}

static bool may_be_other_mark(const cd_qc_library *library) {
    return library->compared && !library->control && !library->misplaced;
}

/* 1 for a mark that comes in broad domains, -1 for one of narrow peaks, and otherwise 0. */
static int usual_breadth(const cd_qc_study *study, const cd_qc_library *library) {
    cd_mark_group group = cd_mark_of(column_of(study, library)).group;
    bool narrow = group == CD_MARK_PROMOTER || group == CD_MARK_ACETYL || group == CD_MARK_OPEN ||
                  group == CD_MARK_INSULATOR;
    bool broad = group == CD_MARK_TRANSCRIBED || group == CD_MARK_POLYCOMB ||
                 group == CD_MARK_HETEROCHROMATIN;
    return broad - narrow;
}

/* With one witness, either of the two samples may be the wrong one. That can be settled between a
 * narrow mark and a broad one. Returns whether it flagged the pair. */
static bool flag_exchange(const cd_qc_study *study, const resemblance *to,
                          cd_qc_library *const *pair) {
    size_t marks = study->by_mark->len;
    bool settled = to[pair[0]->index * marks + pair[1]->mark].witnesses > 1 ||
                   to[pair[1]->index * marks + pair[0]->mark].witnesses > 1;
    int expected = (usual_breadth(study, pair[0]) - usual_breadth(study, pair[1])) / 2;
    if (!settled && expected) {
        double fit = expected * (cd_qc_breadth(study, pair[0]) - cd_qc_breadth(study, pair[1]));
        if (fit > BREADTH_MARGIN) return false;
        settled = fit < -BREADTH_MARGIN;
    }
    for (size_t i = 0; i < 2; i++)
        cd_qc_flag(pair[i], "swapped with %s%s: it resembles %s", pair[1 - i]->name,
                   settled ? "" : ", here or in the other sample",
                   to[pair[i]->index * marks + pair[1 - i]->mark].closest->name);
    return true;
}

static void find_exchange(const cd_qc_study *study, const resemblance *to, size_t first, size_t end,
                          bool *moved) {
    g_autofree bool *paired = g_new0(bool, end);
    for (;;) {
        cd_qc_library *best[2] = {0};
        double most = MARK_MARGIN;
        for (cd_qc_library *a = study->libraries + first; a < study->libraries + end; a++) {
            for (cd_qc_library *b = a + 1; b < study->libraries + end; b++) {
                if (!may_be_other_mark(a) || !may_be_other_mark(b) || paired[a->index] ||
                    paired[b->index])
                    continue;
                double evidence = evidence_of_exchange(study, to, (cd_qc_library *[]){a, b});
                if (!(evidence > most)) continue;
                most = evidence;
                best[0] = a;
                best[1] = b;
            }
        }
        if (!best[0]) return;
        paired[best[0]->index] = paired[best[1]->index] = true;
        moved[best[0]->index] = moved[best[1]->index] = flag_exchange(study, to, best);
    }
}

/* Whether a library is more like another mark than its own in most samples that have both. Its own
 * may be known only from another cell type, and any one sample may hold its partner in a swap. */
static bool samples_bear_out(const cd_qc_study *study, const cd_qc_library *library, size_t mark) {
    const GPtrArray *set = study->by_mark->pdata[library->mark];
    int samples = 0, agreeing = 0;
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *own = set->pdata[i], *other = find_library(study, own->sample, mark);
        if (!other || !is_witness(study, own, library) || !is_witness(study, other, library))
            continue;
        double lead = cd_qc_likeness(study, library, other) - cd_qc_likeness(study, library, own);
        samples += !isnan(lead);
        agreeing += lead > LIKENESS_MARGIN;
    }
    return !samples || 2 * agreeing > samples;
}

/* A library with no partner in its sample may still be another mark's file. Of only two
 * witnesses one may be poor, so they must be far behind. */
static bool find_stray(const cd_qc_study *study, const resemblance *to, cd_qc_library *library) {
    const resemblance *row = to + library->index * study->by_mark->len, own = row[library->mark];
    size_t best = CD_NONE;
    double most = 0, least = own.correlation / (own.witnesses > 2 ? 1 : NEARLY);
    for (size_t m = 0; own.witnesses > 1 && m < study->by_mark->len; m++) {
        if (m == library->mark || !(row[m].correlation > fmax(least, LEAST_CORRELATION))) continue;
        double fit = fit_to(study, to, library, m);
        if (!(fit > fmax(most, MARK_MARGIN * fit_to(study, to, library, library->mark)))) continue;
        double likeness = cd_qc_likeness(study, library, row[m].closest);
        double lead = likeness - cd_qc_likeness(study, library, own.closest);
        if (!(likeness > ALIKE || lead > CLEAR_LEAD) || lead < 0 ||
            !samples_bear_out(study, library, m))
            continue;
        most = fit;
        best = m;
    }
    if (best == CD_NONE) return false;
    cd_qc_flag(library, "swapped: it resembles %s more than %s", cd_names_at(study->marks, best),
               cd_names_at(study->marks, library->mark));
    return true;
}

/* Returns whether it flagged any library. */
static bool find_wrong_marks(cd_qc_study *study) {
    size_t marks = study->by_mark->len;
    g_autofree resemblance *to = g_new(resemblance, study->count * marks);
    for (size_t i = 0; i < study->count * marks; i++)
        to[i] = resemblance_to(study, &study->libraries[i / marks], i % marks);
    g_autofree bool *moved = g_new0(bool, study->count);
    for (size_t first = 0, end = 0; first < study->count; first = end) {
        while (end < study->count && study->libraries[end].sample == study->libraries[first].sample)
            end++;
        find_exchange(study, to, first, end, moved);
    }
    bool any = false;
    for (size_t l = 0; l < study->count; l++) {
        if (!moved[l] && may_be_other_mark(&study->libraries[l]))
            moved[l] = find_stray(study, to, &study->libraries[l]);
        any |= moved[l];
    }
    for (size_t l = 0; l < study->count; l++) study->libraries[l].misplaced |= moved[l];
    return any;
}

/* A library in the wrong place is a false witness, and may hide the one it changed places with. */
void cd_qc_check_marks(cd_qc_study *study) {
    while (find_wrong_marks(study)) continue;
}

/* --- Copies. --- */

/* Samples may share a control. Where one of two copies is known to be in the wrong place, the
 * other is the original. */
void cd_qc_check_copies(cd_qc_study *study) {
    g_autofree const cd_qc_library **twins = g_new0(const cd_qc_library *, study->count);
    for (const cd_qc_library *a = study->libraries; a < study->libraries + study->count; a++)
        for (const cd_qc_library *b = study->libraries; b < study->libraries + study->count; b++)
            if (!twins[a->index] && !(a->control && b->control) &&
                (a->misplaced || !b->misplaced) && a->kind == b->kind &&
                cd_qc_are_copies(study, a, b))
                twins[a->index] = b;
    for (size_t l = 0; l < study->count; l++) {
        if (!twins[l]) continue;
        cd_qc_flag(&study->libraries[l], "copy: it has the same values as %s", twins[l]->name);
        study->libraries[l].misplaced = true;
    }
}
