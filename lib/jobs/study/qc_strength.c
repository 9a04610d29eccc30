/* Each library beside its replicates: how enriched it is, how well it agrees, and how deep it is.
 *
 * A library's *peers* are its replicates. One that has none is given the libraries of its mark that
 * it is closest to. Enrichment is compared among peers only, and at the same sites, so that a mark
 * that a whole condition has lost is not taken for a weak ChIP. */
#include "base/message.h"
#include "jobs/study/qc_stages.h"

#define STAND_INS 2
#define ALIKE 0.8  /* the likeness of a library that may stand in for a replicate */
#define UNLIKE 0.5 /* that of one that cannot be a replicate */
#define SURE 3.0   /* standard errors */

/* Good ChIPs differ up to twofold. A sample's mean over its marks differs far less. */
#define WEAK_LIBRARY 0.4
#define WEAK_SIGNAL 0.5
#define WEAK_AMONG_STRANGERS 0.25
#define WEAK_SAMPLE (2.0 / 3)
#define WEAK_MEMBER 0.85  /* a library of a weak sample that is stronger than this is spared */
#define USUAL_SCATTER 0.2 /* of the logarithm of a library's strength */
#define USUAL_SCATTER_WEIGHT 4
#define NO_SIGNAL 0.01 /* the share of the reads above the background */

/* Densities are in fragments a kilobase. A human genome has about 2.7 million kilobases. */
#define SHALLOW 0.1
#define FAIRLY_SHALLOW 0.25
#define AMPLE_DENSITY 2.0
#define LEAST_DENSITY 0.1
#define USUAL_WIDTH 200

typedef struct {
    GPtrArray *peers;
    bool replicated; /* the peers are replicates by the design */
    bool alike;      /* they are, or could be */
    cd_qc_enrichment own;
    double usual_fold, usual_signal; /* of the peers, at the same sites */
    double doubt;                    /* the most that its strength could be, over what it seems */
    bool weak;
} standing;

static GArray *new_numbers(void) { return g_array_new(false, false, sizeof(double)); }

static void add_number(GArray *numbers, double value) {
    if (!isnan(value)) g_array_append_val(numbers, value);
}

static bool may_be_peer(const cd_qc_library *peer, const cd_qc_library *of) {
    return peer != of && !peer->misplaced && peer->mean > 0 && peer->kind == of->kind &&
           !(of->control && peer->mean == of->mean); /* a control that they share */
}

static void find_peers(const cd_qc_study *study, const cd_qc_library *library, standing *found) {
    const GPtrArray *all = study->by_mark->pdata[library->mark];
    found->peers = g_ptr_array_new();
    for (guint i = 0; library->condition != CD_NONE && i < all->len; i++) {
        cd_qc_library *other = all->pdata[i];
        if (other != library && other->condition == library->condition && !other->misplaced &&
            other->kind == library->kind &&
            (!cd_qc_is_amount(library) || may_be_peer(other, library)))
            g_ptr_array_add(found->peers, other);
    }
    found->alike = found->replicated = found->peers->len > 0;
    while (!found->replicated && found->peers->len < STAND_INS) {
        cd_qc_library *closest = NULL;
        double most = -INFINITY;
        for (guint i = 0; i < all->len; i++) {
            cd_qc_library *other = all->pdata[i];
            double value = cd_qc_pair(study, study->over_background, library, other);
            if (other == library || other->misplaced || other->kind != library->kind ||
                !(value > most) || g_ptr_array_find(found->peers, other, NULL))
                continue;
            most = value;
            closest = other;
        }
        if (!closest) break;
        bool alike = cd_qc_likeness(study, library, closest) > ALIKE;
        if (found->alike && !alike) break;
        if (!found->peers->len) found->alike = alike;
        g_ptr_array_add(found->peers, closest);
    }
}

static void measure_agreement(const cd_qc_study *study, cd_qc_library *library,
                              const standing *own) {
    g_autoptr(GArray) values = new_numbers();
    for (guint i = 0; i < own->peers->len && (own->replicated || library->condition == CD_NONE);
         i++)
        add_number(values, cd_qc_pair(study, study->plain, library, own->peers->pdata[i]));
    library->agreement = cd_qc_median(values);
}

/* `found` has the enrichment of the library and its peers at the same sites, by their index. */
static void record(cd_qc_library *library, standing *own, const cd_qc_enrichment *found) {
    g_autoptr(GArray) folds = new_numbers(), signals = new_numbers();
    for (guint i = 0; i < own->peers->len; i++) {
        const cd_qc_library *peer = own->peers->pdata[i];
        add_number(folds, log(fmax(found[peer->index].fold - 1, 1e-3)));
        add_number(signals, log(fmax(found[peer->index].signal, 1e-6)));
    }
    own->own = found[library->index];
    own->usual_fold = 1 + exp(cd_qc_median(folds));
    own->usual_signal = exp(cd_qc_median(signals));
    library->enrichment = own->own.fold;
    library->share_in_enriched = own->own.reads;
    library->share_enriched = own->own.genome;
    if (!(own->usual_signal > NO_SIGNAL) || isnan(own->own.fold)) return;
    double excess = fmax(own->own.fold - 1, 1e-3);
    library->strength = excess / (own->usual_fold - 1);
    own->doubt = fmax((1 + excess) * exp(SURE * own->own.error) - 1, excess) / excess;
}

/* Replicates share their sites, which are then found once for all of them. */
static void measure_chip(const cd_qc_study *study, cd_qc_library *library, standing *all,
                         cd_qc_enrichment *found, bool *done, bool **of_samples) {
    standing *own = &all[library->index];
    g_autoptr(GPtrArray) set = g_ptr_array_copy(own->peers, NULL, NULL);
    if (!library->misplaced || !set->len) g_ptr_array_add(set, library);
    g_autofree bool *sites = g_new(bool, study->windows);
    cd_qc_find_sites(study, set, sites);
    if (library->misplaced) g_ptr_array_add(set, library);
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *each = set->pdata[i];
        found[each->index] = cd_qc_enrichment_at(study, each, sites, true);
    }
    for (guint i = 0; i < set->len; i++) {
        cd_qc_library *each = set->pdata[i];
        if (each != library && (!own->replicated || library->misplaced)) continue;
        record(each, &all[each->index], found);
        done[each->index] = true;
        for (size_t w = 0; w < study->windows; w++) of_samples[each->sample][w] |= sites[w];
    }
}

/* A control is measured at the sites of all of its sample's marks. */
static void measure_all(cd_qc_study *study, standing *all) {
    size_t samples = cd_names_count(study->header->samples);
    g_autofree cd_qc_enrichment *found = g_new(cd_qc_enrichment, study->count);
    g_autofree bool *done = g_new0(bool, study->count);
    g_autofree bool *sites = g_new0(bool, samples * study->windows + 1);
    g_autofree bool **of_samples = g_new(bool *, samples);
    for (size_t s = 0; s < samples; s++) of_samples[s] = sites + s * study->windows;
    for (size_t l = 0; l < study->count; l++) find_peers(study, &study->libraries[l], &all[l]);
    for (size_t l = 0; l < study->count; l++) {
        cd_qc_library *library = &study->libraries[l];
        measure_agreement(study, library, &all[l]);
        if (library->kind == CD_QC_CALLS) library->share_enriched = library->mean;
        if (cd_qc_is_chip(library) && !done[l])
            measure_chip(study, library, all, found, done, of_samples);
    }
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++) {
        if (!each->control || !cd_qc_is_amount(each) || !(each->mean > 0)) continue;
        cd_qc_enrichment own = cd_qc_enrichment_at(study, each, of_samples[each->sample], true);
        each->enrichment = own.fold;
        each->share_in_enriched = own.reads;
        each->share_enriched = own.genome;
    }
}

/* --- Weak libraries. --- */

/* The spike-in's reads for each read of background: the ChIP's efficiency, whatever the cells hold.
 * NaN with no spike-in. */
static double efficiency_of(const cd_qc_study *study, const cd_qc_library *library) {
    const cd_column *column = &study->header->columns[library->column];
    double spike_in = cd_array_at(cd_arrays_find(column->per_sample, CD_SPIKE_IN), library->sample);
    return spike_in > 0 ? spike_in / library->level : NAN;
}

/* A library's efficiency and enrichment less 1, over those of its mark in other conditions. */
typedef struct {
    double efficiency, strength, usual_signal;
} contrast;

static contrast against_others(const cd_qc_study *study, const cd_qc_library *library,
                               const standing *all) {
    const GPtrArray *set = study->by_mark->pdata[library->mark];
    g_autoptr(GArray) efficiencies = new_numbers(), signals = new_numbers();
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *other = set->pdata[i];
        if (!may_be_peer(other, library) ||
            (other->condition == library->condition && other->condition != CD_NONE))
            continue;
        add_number(efficiencies, efficiency_of(study, other));
        add_number(signals, all[other->index].own.signal);
    }
    double usual = cd_qc_median(signals);
    return (contrast){efficiency_of(study, library) / cd_qc_median(efficiencies),
                      all[library->index].own.signal / usual, usual};
}

static void flag_weak(cd_qc_library *library, standing *own, const char *more) {
    cd_qc_flag(library, "weak: enriched %.1f-fold where %s %.1f-fold%s", own->own.fold,
               own->replicated ? "its replicates are" : "the closest libraries are",
               own->usual_fold, more);
    own->weak = true;
}

/* A library that has signal, but elsewhere than replicates that agree with each other. */
static bool is_foreign(const cd_qc_study *study, const cd_qc_library *library,
                       const standing *own) {
    if (!own->replicated || own->peers->len < 2) return false;
    cd_qc_library *const *peers = (cd_qc_library *const *)own->peers->pdata;
    if (!(cd_qc_likeness(study, library, peers[0]) < UNLIKE &&
          cd_qc_likeness(study, library, peers[1]) < UNLIKE &&
          cd_qc_likeness(study, peers[0], peers[1]) > ALIKE))
        return false;
    return !cd_qc_is_amount(library) ||
           cd_qc_relief(study, library) >
               fmin(cd_qc_relief(study, peers[0]), cd_qc_relief(study, peers[1])) / 2;
}

/* A ChIP with no replicate in a condition of its own may have lost the mark, unless its spike-in
 * says otherwise. So may one that has no design, but then only a spike-in excuses it. */
static void judge_library(const cd_qc_study *study, cd_qc_library *library, standing *all) {
    standing *own = &all[library->index];
    contrast others = against_others(study, library, all);
    bool may_be_lost =
        !own->replicated &&
        (isnan(others.efficiency) ? library->condition != CD_NONE && others.usual_signal > NO_SIGNAL
                                  : others.efficiency > WEAK_SAMPLE);
    double signal = own->own.signal * own->doubt / own->usual_signal;
    if (!may_be_lost && library->strength * own->doubt < WEAK_LIBRARY &&
        signal < (own->alike ? WEAK_SIGNAL : WEAK_AMONG_STRANGERS)) {
        flag_weak(library, own, "");
    } else if (others.efficiency < WEAK_LIBRARY && others.strength < WEAK_SIGNAL) {
        cd_qc_flag(library,
                   "weak: it has %.0f%% of the signal of other samples, and %.0f%% of "
                   "their spike-in",
                   100 * fmax(others.strength, 0), 100 * others.efficiency);
        own->weak = true;
    } else if (own->own.signal < NO_SIGNAL && !(own->usual_signal > NO_SIGNAL && own->alike) &&
               !may_be_lost && !(own->replicated && others.usual_signal > NO_SIGNAL)) {
        cd_qc_flag(library, "weak: it is enriched almost nowhere, like a control");
        own->weak = true;
    }
}

/* The logarithms of the strengths of a sample's libraries that are not yet flagged. */
static GArray *strengths_of(const cd_qc_study *study, const standing *all, size_t sample,
                            size_t *flagged) {
    GArray *values = new_numbers();
    *flagged = 0;
    for (size_t l = 0; l < study->count; l++) {
        const cd_qc_library *library = &study->libraries[l];
        if (library->sample != sample || library->misplaced || !all[l].alike) continue;
        *flagged += all[l].weak;
        if (!all[l].weak) add_number(values, log(library->strength));
    }
    return values;
}

static double mean_of(const GArray *values) {
    double sum = 0;
    for (guint i = 0; i < values->len; i++) sum += g_array_index(values, double, i);
    return sum / values->len;
}

/* Poor chromatin weakens all ChIPs of a sample. That shows in their mean, where it is too little to
 * tell in any one. The mean is held against the scatter within this study's samples. */
static void judge_samples(cd_qc_study *study, standing *all) {
    size_t samples = cd_names_count(study->header->samples), flagged;
    double freedom = USUAL_SCATTER_WEIGHT, squares = freedom * USUAL_SCATTER * USUAL_SCATTER;
    for (size_t s = 0; s < samples; s++) {
        g_autoptr(GArray) values = strengths_of(study, all, s, &flagged);
        double mean = mean_of(values);
        for (guint i = 0; i < values->len; i++) {
            squares +=
                pow(fmin(fabs(g_array_index(values, double, i) - mean), -log(WEAK_SAMPLE)), 2);
            freedom += i > 0;
        }
    }
    for (size_t s = 0; s < samples; s++) {
        g_autoptr(GArray) values = strengths_of(study, all, s, &flagged);
        double mean = mean_of(values), error = sqrt(squares / freedom / values->len);
        if (values->len + flagged < 2 || !(fmax(mean, cd_qc_median(values)) < log(WEAK_SAMPLE)) ||
            (mean > -SURE * error && flagged < values->len))
            continue;
        for (size_t l = 0; l < study->count; l++) {
            cd_qc_library *library = &study->libraries[l];
            if (library->sample == s && !library->misplaced && !all[l].weak && all[l].alike &&
                library->strength < WEAK_MEMBER)
                flag_weak(library, &all[l], ", and so is the sample as a whole");
        }
    }
}

void cd_qc_check_strength(cd_qc_study *study) {
    g_autofree standing *all = g_new0(standing, study->count);
    for (size_t l = 0; l < study->count; l++) all[l].own.signal = NAN;
    measure_all(study, all);
    for (size_t l = 0; l < study->count; l++) {
        cd_qc_library *library = &study->libraries[l];
        if (library->misplaced || library->control) continue;
        if ((library->misplaced = is_foreign(study, library, &all[l])))
            cd_qc_flag(library,
                       "swapped: it is unlike its replicates, and like no other condition");
        else if (cd_qc_is_chip(library))
            judge_library(study, library, all);
    }
    judge_samples(study, all);
    for (size_t l = 0; l < study->count; l++) g_ptr_array_unref(all[l].peers);
}

/* --- Shallow libraries. --- */

/* The median depth of the other libraries of a mark, in all or in the library's condition. */
static double usual_depth(const cd_qc_study *study, const cd_qc_library *library, bool within) {
    const GPtrArray *set = study->by_mark->pdata[library->mark];
    g_autoptr(GArray) depths = new_numbers();
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *other = set->pdata[i];
        if (other != library && other->kind == CD_QC_COUNTS &&
            (!within || other->condition == library->condition))
            add_number(depths, other->mean);
    }
    return cd_qc_median(depths);
}

static double depth_of_other_marks(const cd_qc_study *study, const cd_qc_library *library) {
    g_autoptr(GArray) depths = new_numbers();
    for (size_t l = 0; l < study->count; l++)
        if (l != library->index && study->libraries[l].kind == CD_QC_COUNTS &&
            !study->libraries[l].control)
            add_number(depths, study->libraries[l].mean);
    return cd_qc_median(depths);
}

/* A control needs fewer reads, since it is smoothed over kilobases; and an IgG yields few. Where a
 * mark is lost, CUT&Tag yields few too, so a library must be below its own condition as well. */
void cd_qc_check_depth(cd_qc_study *study) {
    double per_kilobase = 1000.0 / (double)(study->header->bin_width ?: USUAL_WIDTH);
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++) {
        if (each->kind != CD_QC_COUNTS) continue;
        double density = each->mean * per_kilobase;
        double usual = fmin(usual_depth(study, each, false), usual_depth(study, each, true));
        bool alone = isnan(usual) && !each->control;
        double share = each->mean / (alone ? depth_of_other_marks(study, each) : usual);
        bool scant = density < AMPLE_DENSITY;
        if (each->fragments == 0)
            cd_qc_flag(each, "shallow: it has no fragments");
        else if (alone ? scant && share < SHALLOW
                       : share < (scant && !each->control ? FAIRLY_SHALLOW : SHALLOW))
            cd_qc_flag(each, "shallow: it has %.2g%% of the fragments of the other %s", 100 * share,
                       alone ? "marks" : "libraries of its kind");
        else if (density < LEAST_DENSITY && !each->control)
            cd_qc_flag(each, "shallow: it has %.2g fragments a kilobase", density);
    }
}
