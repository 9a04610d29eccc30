#include "jobs/model/label_rules.h"

#include <math.h>

/* Steps of a mark's strength, or for genes of its level. */
#define FULL 0.75
#define MOST 0.5
#define CLEAR (1.0 / 3)
#define SOME 0.2
#define FAINT 0.1

#define LISTED_MARKS 3 /* in a plain label */
#define LISTED_NAME 40 /* characters of each */

/* What one state has of each group of marks. */
typedef struct {
    const cd_pooled_mark *strongest[CD_MARK_GROUPS]; /* NULL when the model lacks the group */
    double strength[CD_MARK_GROUPS];
    double h3k4me1;      /* its strength */
    bool mostly_h3k4me3; /* the model has H3K4me1, and its fold is the lower */
} state_profile;

static state_profile profile_of(const cd_mark_folds *folds, size_t state) {
    state_profile profile = {0};
    const cd_pooled_mark *h3k4me1 = NULL;
    for (cd_pooled_mark *mark = folds->marks; mark < folds->marks + folds->count; mark++) {
        double strength = mark->strengths[state];
        if (strcmp(mark->name, "H3K4me1") == 0) h3k4me1 = mark;
        if (profile.strongest[mark->group] && strength <= profile.strength[mark->group]) continue;
        profile.strongest[mark->group] = mark;
        profile.strength[mark->group] = strength;
    }
    const cd_pooled_mark *h3k4me3 = profile.strongest[CD_MARK_PROMOTER];
    profile.h3k4me1 = h3k4me1 ? h3k4me1->strengths[state] : 0;
    profile.mostly_h3k4me3 = h3k4me1 && h3k4me3 && h3k4me3->folds[state] > h3k4me1->folds[state];
    return profile;
}

/* Calls and amounts need different bounds. Promoters differ tenfold in the height of their H3K4me3,
 * while a call is the same for all. A broad mark is called in only part of its domain, while its
 * amount rises a little wherever chromatin is open. */
static bool reaches(const state_profile *profile, cd_mark_group group, double as_call,
                    double as_amount) {
    const cd_pooled_mark *mark = profile->strongest[group];
    return mark &&
           profile->strength[group] >= (mark->scale == CD_SCALE_CALLS ? as_call : as_amount);
}

/* Enhancers have some H3K4me3 too, but more H3K4me1. */
static bool is_promoter(const state_profile *profile) {
    return reaches(profile, CD_MARK_PROMOTER, MOST, profile->mostly_h3k4me3 ? CLEAR / 2 : CLEAR);
}

static bool is_poised(const state_profile *profile) {
    return profile->strength[CD_MARK_POLYCOMB] >= MOST && profile->strength[CD_MARK_ACETYL] < MOST;
}

static bool lacks_acetyl(const state_profile *profile) {
    return profile->strongest[CD_MARK_ACETYL] && profile->strength[CD_MARK_ACETYL] < SOME;
}

/* H3K4me1 gives way to H3K4me3 at the TSS itself. A flank needs such a state to be the flank of. */
static bool is_flank(const cd_mark_folds *folds, const state_profile *profile) {
    double balance = profile->h3k4me1 / profile->strength[CD_MARK_PROMOTER];
    if (balance < FULL) return false;
    for (size_t state = 0; state < folds->states; state++) {
        state_profile other = profile_of(folds, state);
        if (!folds->artifact[state] && is_promoter(&other) && !is_poised(&other) &&
            other.h3k4me1 / other.strength[CD_MARK_PROMOTER] < FULL * balance)
            return true;
    }
    return false;
}

/* The names that rest on H3K4me3, or on two marks together. NULL if none fits. */
static const char *label_of_combination(const cd_mark_folds *folds, const state_profile *profile) {
    const double *has = profile->strength;
    bool transcribed = reaches(profile, CD_MARK_TRANSCRIBED, CLEAR, MOST);
    if (is_poised(profile) && reaches(profile, CD_MARK_PROMOTER, CLEAR, FAINT)) return "bivalent";
    if (reaches(profile, CD_MARK_HETEROCHROMATIN, CLEAR, MOST) && has[CD_MARK_ACETYL] < MOST) {
        if (transcribed) return "znf-repeats";
        if (has[CD_MARK_HETEROCHROMATIN] >= FULL * has[CD_MARK_PROMOTER]) return NULL;
    }
    if (is_promoter(profile)) {
        if (lacks_acetyl(profile) && has[CD_MARK_PROMOTER] < FULL) return "weak-promoter";
        return is_flank(folds, profile) ? "promoter-flank" : "promoter";
    }
    if (is_poised(profile) && has[CD_MARK_ENHANCER] >= MOST) return "bivalent-enhancer";
    if (transcribed && has[CD_MARK_POLYCOMB] < MOST &&
        fmax(has[CD_MARK_ENHANCER], has[CD_MARK_ACETYL]) >= CLEAR)
        return "genic-enhancer";
    return NULL;
}

static bool represses(cd_mark_group group) {
    return group == CD_MARK_POLYCOMB || group == CD_MARK_HETEROCHROMATIN;
}

/* Open chromatin and CTCF are found at enhancers too, so they lead only where those marks do not.
 */
static cd_mark_group leading_group(const state_profile *profile) {
    const double *has = profile->strength;
    double enhancer = fmax(has[CD_MARK_ENHANCER], has[CD_MARK_ACETYL]), highest = 0;
    cd_mark_group leader = CD_MARK_OTHER;
    for (cd_mark_group group = CD_MARK_PROMOTER; group < CD_MARK_CONTROL; group++) {
        if (group == CD_MARK_INSULATOR && enhancer >= MOST) continue;
        if (group == CD_MARK_OPEN && fmax(enhancer, has[CD_MARK_INSULATOR]) >= CLEAR) continue;
        if (has[group] <= highest) continue;
        highest = has[group];
        leader = group;
    }
    return leader;
}

/* An active and a repressive mark are about as strong, or an unknown one is all that is clear. */
static bool is_contested(const state_profile *profile, cd_mark_group leader) {
    const double *has = profile->strength;
    double rival = has[leader] < CLEAR ? MOST * has[leader] : FULL * fmin(has[leader], 1);
    for (cd_mark_group group = CD_MARK_PROMOTER; group < CD_MARK_CONTROL; group++)
        if (represses(group) != represses(leader) && has[group] >= rival) return true;
    return has[leader] < CLEAR && has[CD_MARK_OTHER] > has[leader] / MOST;
}

static double fold_over_average(const state_profile *profile, cd_mark_group group, size_t state) {
    const cd_pooled_mark *mark = profile->strongest[group];
    return profile->strength[group] > 0 ? cd_fold(mark->scale, mark->means[state], mark->average)
                                        : 0;
}

/* The foot of a promoter is faint beside its summit, but is no weak domain of some broad mark. */
static bool is_promoter_foot(const state_profile *profile, cd_mark_group leader, size_t state) {
    return (leader == CD_MARK_TRANSCRIBED || represses(leader)) &&
           profile->strength[leader] < CLEAR &&
           fold_over_average(profile, CD_MARK_PROMOTER, state) >
               2 * fold_over_average(profile, leader, state);
}

/* Acetylation with nothing known of H3K4 may as well be a promoter's. */
static const char *label_of_enhancer(const state_profile *profile, double strength) {
    if (strength < FAINT) return NULL;
    if (!profile->strongest[CD_MARK_PROMOTER] && profile->strength[CD_MARK_ENHANCER] < FAINT)
        return NULL;
    return strength < CLEAR || lacks_acetyl(profile) ? "weak-enhancer" : "enhancer";
}

/* The height of a broad mark depends on the experiment. So an amount is weak when another domain
 * has twice as much, and not when it is low. */
static bool is_weak_domain(const cd_mark_folds *folds, const state_profile *profile,
                           cd_mark_group group) {
    if (!reaches(profile, group, CLEAR, SOME)) return true;
    if (profile->strongest[group]->scale == CD_SCALE_CALLS) return false;
    for (size_t state = 0; state < folds->states; state++) {
        state_profile other = profile_of(folds, state);
        if (!folds->artifact[state] && other.strength[group] > 2 * profile->strength[group] &&
            !label_of_combination(folds, &other))
            return true;
    }
    return false;
}

/* NULL if the marks support no name. */
static const char *label_of_leader(const cd_mark_folds *folds, const state_profile *profile,
                                   size_t state) {
    cd_mark_group leader = leading_group(profile);
    if (leader == CD_MARK_OTHER || is_contested(profile, leader) ||
        is_promoter_foot(profile, leader, state))
        return NULL;
    double strength = profile->strength[leader];
    switch (leader) {
    case CD_MARK_PROMOTER: return reaches(profile, leader, SOME, FAINT) ? "weak-promoter" : NULL;
    case CD_MARK_TRANSCRIBED:
        return is_weak_domain(folds, profile, leader) ? "weak-transcribed" : "transcribed";
    case CD_MARK_POLYCOMB:
        return is_weak_domain(folds, profile, leader) ? "weak-polycomb" : "polycomb";
    case CD_MARK_HETEROCHROMATIN:
        return strength >= CLEAR || fold_over_average(profile, leader, state) >= 1.5
                   ? "heterochromatin"
                   : NULL;
    case CD_MARK_INSULATOR: return strength >= SOME ? "insulator" : NULL;
    case CD_MARK_OPEN: return strength >= SOME ? "open" : NULL;
    default: return label_of_enhancer(profile, strength);
    }
}

/* The state's strongest marks, as in H3K27ac+H3K27me3 or weak-H3K4me3. */
static char *plain_label(const cd_mark_folds *folds, size_t state) {
    g_autofree double *strengths = g_new(double, folds->count);
    for (size_t m = 0; m < folds->count; m++)
        strengths[m] =
            folds->marks[m].group == CD_MARK_CONTROL ? 0 : folds->marks[m].strengths[state];
    GString *label = g_string_new(NULL);
    double highest = 0;
    for (size_t listed = 0; listed < LISTED_MARKS; listed++) {
        size_t next = 0;
        for (size_t m = 1; m < folds->count; m++)
            if (strengths[m] > strengths[next]) next = m;
        highest = fmax(highest, fmin(strengths[next], 1));
        if (strengths[next] <= CLEAR * highest) break;
        g_autofree char *valid = g_utf8_make_valid(folds->marks[next].name, -1);
        g_autofree char *name =
            g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), LISTED_NAME));
        g_string_append(label, listed ? "+" : highest < CLEAR ? "weak-" : "");
        g_string_append(label, name);
        strengths[next] = 0;
    }
    if (!label->len) g_string_assign(label, "quiescent");
    return g_string_free(label, false);
}

char *cd_label_of_bins(const cd_mark_folds *folds, size_t state) {
    state_profile profile = profile_of(folds, state);
    bool known = false;
    for (cd_mark_group group = CD_MARK_PROMOTER; group < CD_MARK_CONTROL; group++)
        known |= profile.strongest[group] != NULL;
    if (!known) return NULL;
    if (folds->artifact[state]) return g_strdup("artifact");
    if (folds->empty[state]) return g_strdup(CD_NO_DATA);
    const char *label =
        label_of_combination(folds, &profile) ?: label_of_leader(folds, &profile, state);
    return label ? g_strdup(label) : plain_label(folds, state);
}

/* Genes are named by their levels, since a table of genes has no background. */

#define ACTIVE_GROUPS                                                         \
    (1U << CD_MARK_PROMOTER | 1U << CD_MARK_ENHANCER | 1U << CD_MARK_ACETYL | \
     1U << CD_MARK_TRANSCRIBED | 1U << CD_MARK_OPEN)
#define POLYCOMB_GROUP (1U << CD_MARK_POLYCOMB)
#define REPRESSIVE_GROUPS (POLYCOMB_GROUP | 1U << CD_MARK_HETEROCHROMATIN)

/* Over the marks of some groups, however many columns each has. NaN if there are none. */
static double mean_level(const cd_mark_levels *levels, unsigned groups, size_t state) {
    double sum = 0, marks = 0;
    for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++) {
        if (!(groups & 1U << one->mark.group)) continue;
        sum += cd_column_level(one, state) / (double)one->alike;
        marks += 1 / (double)one->alike;
    }
    return marks > 0 ? sum / marks : NAN;
}

static double activity_of(const cd_mark_levels *levels, size_t state) {
    double activity = mean_level(levels, ACTIVE_GROUPS, state);
    return isnan(activity) ? 1 - mean_level(levels, REPRESSIVE_GROUPS, state) : activity;
}

static double polycomb_of(const cd_mark_levels *levels, size_t state) {
    return fmax(0, mean_level(levels, POLYCOMB_GROUP, state));
}

/* Some state has the most H3K27me3 even where no gene is silenced by it, if only because it has the
 * most reads. To overrule active marks it takes twice that of the least active state, or four times
 * that of any. */
static bool is_silenced(const cd_mark_levels *levels, size_t state) {
    if (polycomb_of(levels, state) < MOST) return false;
    size_t least = 0;
    for (size_t other = 1; other < levels->states; other++)
        if (activity_of(levels, other) < activity_of(levels, least)) least = other;
    for (cd_mark_column *one = levels->columns; one < levels->columns + levels->count; one++)
        for (size_t other = 0; one->mark.group == CD_MARK_POLYCOMB && other < levels->states;
             other++)
            if (cd_fold(one->scale, one->amounts[state], one->amounts[other]) >=
                (other == least ? 2 : 4))
                return true;
    return false;
}

static double balance_of(const cd_mark_levels *levels, size_t state) {
    return activity_of(levels, state) - polycomb_of(levels, state) / 2;
}

char *cd_label_of_genes(const cd_mark_levels *levels, size_t state) {
    double activity = activity_of(levels, state);
    if (isnan(activity)) return NULL;
    bool best = true, far_ahead = true;
    for (size_t other = 0; other < levels->states; other++) {
        best &= balance_of(levels, state) >= balance_of(levels, other);
        far_ahead &= other == state || activity >= activity_of(levels, other) + SOME;
    }
    if (best) return g_strdup("active");
    if (levels->states == 2) return g_strdup("non-active");

    if (far_ahead || (activity >= MOST && !is_silenced(levels, state))) return g_strdup("active");
    bool bare = activity < SOME && polycomb_of(levels, state) < MOST &&
                !isnan(mean_level(levels, ACTIVE_GROUPS, state));
    return g_strdup(bare ? "null" : "non-active");
}
