/* Each library beside its replicates: how enriched it is, how well it agrees, and how deep it is.
 *
 * A library's *peers* are its replicates. One that has none is given the libraries of its mark that
 * it is closest to. Enrichment is compared among peers only, and at the same sites, so that a mark
 * that a whole condition has lost is not taken for a weak ChIP. */
#include "base/message.h"
#include "jobs/study/qc_stages.h"

#define STAND_INS 2
#define ALIKE 0.7  /* the likeness of a library that may stand in for a replicate */
#define UNLIKE 0.5 /* that of one that cannot be a replicate */
#define SURE 3.0   /* standard errors */

/* Good ChIPs differ up to twofold. A sample's mean over its marks differs far less. */
#define WEAK_LIBRARY 0.4
#define WEAK_SIGNAL 0.5
#define WEAK_OUTLIER 0.5 /* where the study's other libraries agree closely */
#define WEAK_ANYWHERE 0.25
#define WEAK_OUTLIER_SIGNAL 0.8
#define OUTLYING 4.0 /* standard deviations */
#define WEAK_AMONG_STRANGERS 0.25
#define WEAK_SAMPLE (2.0 / 3)
#define WEAK_REST 0.75        /* of its libraries that are not weak by themselves */
#define WEAK_MEMBER 0.85      /* a library of a weak sample that is stronger than this is spared */
#define FEWEST_UNREPLICATED 3 /* marks; another cell type may well have less of two */
#define USUAL_SCATTER 0.2     /* of the logarithm of a library's strength */
#define USUAL_SCATTER_WEIGHT 4
#define NO_SIGNAL 0.01    /* the share of the reads above the background */
#define ALL_BUT_LOST 0.05 /* a strength */
#define FAINT_SIGNAL 0.05
#define FEWEST_JUDGED 100 /* windows; fewer may well hold no site */

/* Densities are in fragments a kilobase. A human genome has about 2.7 million kilobases. */
#define SHALLOW 0.1
#define FAIRLY_SHALLOW 0.25 /* for a library whose own density is less than ample */
#define SHALLOW_AMONG_MARKS 0.15
#define AMPLE_DENSITY 2.0
#define LEAST_DENSITY 0.1

typedef enum { SOUND, BELOW_PEERS, BELOW_SPIKE_IN, FLAT, FLAT_OR_LOST, IN_WEAK_SAMPLE } weakness;

typedef struct {
    GPtrArray *peers;
    bool replicated; /* the peers are replicates by the design */
    bool alike;      /* they are, or could be */
    cd_qc_enrichment own;
    double usual_fold, usual_signal; /* of the peers, at the same sites */
    double doubt;                    /* the most that its strength could be, over what it seems */
    weakness weak;
} standing;

static GArray *new_numbers(void) { return g_array_new(false, false, sizeof(double)); }

static void add_number(GArray *numbers, double value) {
    if (!isnan(value)) g_array_append_val(numbers, value);
}

/* A weak library is no measure for others, and nor is a control that two samples share. */
static bool may_be_peer(const cd_qc_study *study, const cd_qc_library *peer,
                        const cd_qc_library *of, const standing *all) {
    return peer != of && !peer->misplaced && !all[peer->index].weak && peer->compared &&
           peer->kind == of->kind && !(of->control && cd_qc_are_copies(study, peer, of));
}

static void find_peers(const cd_qc_study *study, const cd_qc_library *library, standing *all) {
    const GPtrArray *set = study->by_mark->pdata[library->mark];
    standing *found = &all[library->index];
    g_ptr_array_set_size(found->peers, 0);
    for (guint i = 0; library->condition != CD_NONE && i < set->len; i++) {
        cd_qc_library *other = set->pdata[i];
        if (other->condition == library->condition && may_be_peer(study, other, library, all))
            g_ptr_array_add(found->peers, other);
    }
    found->alike = found->replicated = found->peers->len > 0;
    while (!found->replicated && found->peers->len < STAND_INS) {
        cd_qc_library *closest = NULL;
        double most = -INFINITY;
        for (guint i = 0; i < set->len; i++) {
            cd_qc_library *other = set->pdata[i];
            double value = cd_qc_pair(study, study->over_background, library, other);
            if (!may_be_peer(study, other, library, all) || !(value > most) ||
                g_ptr_array_find(found->peers, other, NULL))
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
    library->strength = NAN;
    if (!(own->usual_signal > NO_SIGNAL) || isnan(own->own.fold)) return;
    double excess = fmax(own->own.fold - 1, 1e-3);
    library->strength = excess / (own->usual_fold - 1);
    own->doubt = fmax((1 + excess) * exp(SURE * own->own.error) - 1, excess) / excess;
}

static double most_signal(const cd_qc_study *study, const GPtrArray *set, const cd_qc_site *sites) {
    double most = 0;
    for (guint i = 0; i < set->len; i++)
        most = fmax(most, cd_qc_enrichment_at(study, set->pdata[i], sites).signal);
    return most;
}

/* A deep library that failed can drown the faint domains of its replicates in their sum. Where the
 * sum shows little, the sites are those of the one library that shows far more alone. */
static void choose_sites(const cd_qc_study *study, const GPtrArray *set, cd_qc_site *sites) {
    cd_qc_find_sites(study, set, sites);
    double pooled = most_signal(study, set, sites), best = 2 * fmax(pooled, NO_SIGNAL);
    g_autofree cd_qc_site *own = g_new(cd_qc_site, study->windows);
    for (guint i = 0; pooled < FAINT_SIGNAL && set->len > 1 && i < set->len; i++) {
        GPtrArray alone = {set->pdata + i, 1};
        cd_qc_find_sites(study, &alone, own);
        double signal = most_signal(study, &alone, own);
        if (signal > best) memcpy(sites, own, study->windows * sizeof *sites);
        best = fmax(best, signal);
    }
}

/* Replicates share their sites, which are then found once for all of them. */
static void measure_chip(const cd_qc_study *study, cd_qc_library *library, standing *all,
                         cd_qc_enrichment *found, bool *done, cd_qc_site **of_samples) {
    standing *own = &all[library->index];
    g_autoptr(GPtrArray) set = g_ptr_array_copy(own->peers, NULL, NULL);
    bool apart = set->len && (library->misplaced || own->weak || !library->compared);
    if (!apart) g_ptr_array_add(set, library);
    g_autofree cd_qc_site *sites = g_new(cd_qc_site, study->windows);
    choose_sites(study, set, sites);
    if (apart) g_ptr_array_add(set, library);
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *each = set->pdata[i];
        found[each->index] = cd_qc_enrichment_at(study, each, sites);
    }
    for (guint i = 0; i < set->len; i++) {
        cd_qc_library *each = set->pdata[i];
        if (each != library && (!own->replicated || apart)) continue;
        record(each, &all[each->index], found);
        done[each->index] = true;
        for (size_t w = 0; w < study->windows; w++)
            of_samples[each->sample][w].enriched |= sites[w].enriched;
    }
}

/* A control is measured at the sites of all of its sample's marks. */
static void measure_all(cd_qc_study *study, standing *all) {
    size_t samples = cd_names_count(study->header->samples);
    g_autofree cd_qc_enrichment *found = g_new(cd_qc_enrichment, study->count);
    g_autofree bool *done = g_new0(bool, study->count);
    g_autofree cd_qc_site *sites = g_new0(cd_qc_site, samples * study->windows + 1);
    g_autofree cd_qc_site **of_samples = g_new(cd_qc_site *, samples);
    for (size_t s = 0; s < samples; s++) of_samples[s] = sites + s * study->windows;
    for (size_t l = 0; l < study->count; l++) find_peers(study, &study->libraries[l], all);
    for (size_t l = 0; l < study->count; l++) {
        cd_qc_library *library = &study->libraries[l];
        if (library->kind == CD_QC_CALLS) library->share_enriched = library->mean;
        if (cd_qc_is_chip(library) && !done[l])
            measure_chip(study, library, all, found, done, of_samples);
    }
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++) {
        if (!each->control || !cd_qc_is_amount(each) || !(each->mean > 0)) continue;
        cd_qc_enrichment own = cd_qc_enrichment_at(study, each, of_samples[each->sample]);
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
        if (!may_be_peer(study, other, library, all) ||
            (other->condition == library->condition && other->condition != CD_NONE))
            continue;
        add_number(efficiencies, efficiency_of(study, other));
        add_number(signals, all[other->index].own.signal);
    }
    double usual = cd_qc_median(signals);
    return (contrast){efficiency_of(study, library) / cd_qc_median(efficiencies),
                      all[library->index].own.signal / usual, usual};
}

/* The share of a library's reads that stand above the background at sites of its own. */
static double signal_alone(const cd_qc_study *study, const cd_qc_library *library) {
    GPtrArray alone = {(void **)&library, 1};
    g_autofree cd_qc_site *sites = g_new(cd_qc_site, study->windows);
    cd_qc_find_sites(study, &alone, sites);
    return most_signal(study, &alone, sites);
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
    return !cd_qc_is_amount(library) || signal_alone(study, library) > FAINT_SIGNAL;
}

/* A ChIP with no replicate in its condition may have lost the mark, unless its spike-in says
 * otherwise. With no design, only a spike-in speaks for that. */
static bool may_have_lost_mark(const cd_qc_library *library, const standing *own, contrast others) {
    if (own->replicated) return false;
    if (!isnan(others.efficiency)) return others.efficiency > WEAK_SAMPLE;
    return library->condition != CD_NONE && others.usual_signal > NO_SIGNAL;
}

/* Strength swings widely with the background of a very good ChIP. So the share of the reads that
 * are signal must have fallen too. `outlying` is the strength that the study's scatter rules out. A
 * single peer may be the exception itself, and then the other conditions must bear it out. */
static bool is_below_peers(const cd_qc_library *library, const standing *own, contrast others,
                           double outlying) {
    double strength = library->strength * own->doubt, signal = fmax(own->own.signal, 0);
    signal = signal * own->doubt / (1 + signal * (own->doubt - 1)) / own->usual_signal;
    if (!own->alike) return strength < WEAK_LIBRARY && signal < WEAK_AMONG_STRANGERS;
    if (own->peers->len == 1 && others.strength > WEAK_SAMPLE && strength > WEAK_ANYWHERE)
        return false;
    return (strength < WEAK_LIBRARY && signal < WEAK_SIGNAL) ||
           (strength < CLAMP(outlying, WEAK_ANYWHERE, WEAK_OUTLIER) &&
            signal < WEAK_OUTLIER_SIGNAL);
}

static weakness weakness_of(const cd_qc_study *study, const cd_qc_library *library,
                            const standing *all, double outlying) {
    if (library->covered < FEWEST_JUDGED) return SOUND;
    const standing *own = &all[library->index];
    contrast others = against_others(study, library, all);
    if (may_have_lost_mark(library, own, others))
        return isnan(others.efficiency) && library->strength * own->doubt < ALL_BUT_LOST
                   ? FLAT_OR_LOST
                   : SOUND;
    if (is_below_peers(library, own, others, outlying)) return BELOW_PEERS;
    if (others.efficiency < WEAK_LIBRARY && others.strength < WEAK_SIGNAL) return BELOW_SPIKE_IN;
    bool shown_elsewhere =
        own->replicated && fmax(own->usual_signal, others.usual_signal) > NO_SIGNAL;
    return own->own.signal < NO_SIGNAL && !shown_elsewhere ? FLAT : SOUND;
}

static size_t count_weak(const cd_qc_study *study, const standing *all) {
    size_t count = 0;
    for (size_t l = 0; l < study->count; l++) count += all[l].weak != SOUND;
    return count;
}

static void judge_libraries(const cd_qc_study *study, standing *all, double outlying) {
    g_autofree weakness *found = g_new0(weakness, study->count);
    for (size_t l = 0; l < study->count; l++)
        if (cd_qc_is_chip(&study->libraries[l]) && !study->libraries[l].misplaced && !all[l].weak)
            found[l] = weakness_of(study, &study->libraries[l], all, outlying);
    for (size_t l = 0; l < study->count; l++) all[l].weak = all[l].weak ?: found[l];
}

/* The logarithms of the strengths of a sample's libraries. Of those that are weak by themselves it
 * takes only the ones above `least`, and counts the others. */
static GArray *strengths_of(const cd_qc_study *study, const standing *all, size_t sample,
                            double least, size_t *left_out) {
    GArray *values = new_numbers();
    *left_out = 0;
    for (size_t l = 0; l < study->count; l++) {
        const cd_qc_library *library = &study->libraries[l];
        if (library->sample != sample || library->misplaced || !all[l].alike) continue;
        if (!all[l].weak || library->strength > least)
            add_number(values, log(library->strength));
        else
            ++*left_out;
    }
    return values;
}

static double mean_of(const GArray *values) {
    double sum = 0;
    for (guint i = 0; i < values->len; i++) sum += g_array_index(values, double, i);
    return sum / values->len;
}

/* The standard deviation of a log strength within a sample. A small study leans on the usual. */
static double scatter_of(const cd_qc_study *study, const standing *all) {
    double freedom = USUAL_SCATTER_WEIGHT, squares = freedom * USUAL_SCATTER * USUAL_SCATTER;
    for (size_t s = 0, flagged; s < cd_names_count(study->header->samples); s++) {
        g_autoptr(GArray) values = strengths_of(study, all, s, INFINITY, &flagged);
        double mean = mean_of(values);
        for (guint i = 0; i < values->len; i++) {
            double departure = fabs(g_array_index(values, double, i) - mean);
            squares += pow(fmin(departure, -log(WEAK_OUTLIER)), 2);
            freedom += i > 0;
        }
    }
    return sqrt(squares / freedom);
}

/* Poor chromatin weakens all ChIPs of a sample. That shows in their mean, where it is too little to
 * tell in any one. A ChIP that is far weaker than the rest has failed for reasons of its own. */
static void judge_sample(const cd_qc_study *study, standing *all, size_t sample, double scatter) {
    size_t flagged;
    g_autoptr(GArray) sound = strengths_of(study, all, sample, INFINITY, &flagged);
    g_autoptr(GArray) values =
        strengths_of(study, all, sample, WEAK_OUTLIER * exp(mean_of(sound)), &flagged);
    double mean = mean_of(values), error = scatter / sqrt(values->len);
    if (!(fmax(mean, cd_qc_median(values)) < log(WEAK_SAMPLE)) || mean_of(sound) > log(WEAK_REST) ||
        (mean > -SURE * error && flagged < values->len))
        return;
    for (size_t l = 0; l < study->count; l++) {
        const cd_qc_library *library = &study->libraries[l];
        if (library->sample == sample && !library->misplaced && !all[l].weak &&
            library->strength < (all[l].alike ? WEAK_MEMBER : WEAK_SAMPLE) &&
            values->len + flagged >= (all[l].replicated ? 2 : FEWEST_UNREPLICATED))
            all[l].weak = IN_WEAK_SAMPLE;
    }
}

static void flag_weak(const cd_qc_study *study, cd_qc_library *library, const standing *all) {
    const standing *own = &all[library->index];
    if (own->weak == BELOW_SPIKE_IN)
        cd_qc_flag(library,
                   "weak: it has less signal than other samples, and %.2g%% of their spike-in",
                   100 * against_others(study, library, all).efficiency);
    else if (own->weak == FLAT_OR_LOST)
        cd_qc_flag(library,
                   "weak, unless its condition has lost the mark: it is enriched almost nowhere");
    else if (own->weak == FLAT || isnan(library->strength))
        cd_qc_flag(library, "weak: it is enriched almost nowhere, like a control");
    else
        cd_qc_flag(library, "weak%s: enriched %.1f-fold where %s %.1f-fold",
                   own->weak == IN_WEAK_SAMPLE ? ", as is the whole sample" : "", own->own.fold,
                   own->replicated ? "its replicates are" : "the closest libraries are",
                   own->usual_fold);
}

/* A library that failed would make its replicates seem strong, and hide a lesser fault among them.
 * So the plainly weak are found first, and all are measured again without them; and once more at
 * the end, so that no measure that is printed leans on a weak library. */
void cd_qc_check_strength(cd_qc_study *study) {
    g_autofree standing *all = g_new(standing, study->count);
    for (size_t l = 0; l < study->count; l++)
        all[l] = (standing){g_ptr_array_new(), .own.signal = NAN};
    measure_all(study, all);
    bool changed = false;
    for (size_t l = 0; l < study->count; l++) {
        cd_qc_library *library = &study->libraries[l];
        measure_agreement(study, library, &all[l]);
        if (library->misplaced || library->control || !is_foreign(study, library, &all[l]))
            continue;
        cd_qc_flag(library, "swapped: it is unlike its replicates, which agree with each other");
        changed = library->misplaced = true;
    }
    if (changed) measure_all(study, all);
    judge_libraries(study, all, 0);
    size_t known = count_weak(study, all);
    if (known) measure_all(study, all);
    double scatter = scatter_of(study, all);
    judge_libraries(study, all, exp(-OUTLYING * scatter));
    for (size_t s = 0; s < cd_names_count(study->header->samples); s++)
        judge_sample(study, all, s, scatter);
    if (count_weak(study, all) > known) measure_all(study, all);
    for (size_t l = 0; l < study->count; l++) {
        cd_qc_library *library = &study->libraries[l];
        if (all[l].weak) flag_weak(study, library, all);
        if (!library->flag && all[l].own.signal < NO_SIGNAL && library->covered >= FEWEST_JUDGED)
            cd_say("%s is enriched almost nowhere; its condition may have lost the mark",
                   library->name);
        g_ptr_array_unref(all[l].peers);
    }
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
    double per_kilobase = 1000.0 / (double)study->bin_width;
    for (cd_qc_library *each = study->libraries; each < study->libraries + study->count; each++) {
        if (each->kind != CD_QC_COUNTS) continue;
        double density = each->mean * per_kilobase;
        double usual = fmin(usual_depth(study, each, false), usual_depth(study, each, true));
        bool alone = isnan(usual) && !each->control;
        double share = each->mean / (alone ? depth_of_other_marks(study, each) : usual);
        bool scant = density < AMPLE_DENSITY;
        if (each->fragments == 0)
            cd_qc_flag(each, "shallow: it has no fragments");
        else if (alone ? scant && share < SHALLOW_AMONG_MARKS
                       : share < (scant && !each->control ? FAIRLY_SHALLOW : SHALLOW))
            cd_qc_flag(each, "shallow: it has %.2g%% of the fragments of the other %s", 100 * share,
                       alone ? "marks" : "libraries of its kind");
        else if (density < LEAST_DENSITY && !each->control)
            cd_qc_flag(each, "shallow: it has %.2g fragments a kilobase", density);
    }
}
