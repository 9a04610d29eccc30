/* Whether libraries stand in the right conditions.
 *
 * The distance of two libraries of a mark is minus the logarithm of their correlation. Noise and a
 * weak ChIP lower all of a library's correlations by one factor, which adds a term of its own to
 * its distances. What is left tells the libraries of two conditions apart, if anything does; see
 * stats/bipartition.h. A swap is claimed only when they fall clearly into two groups, and those are
 * not the conditions. */
#include "base/message.h"
#include "jobs/study/qc_stages.h"
#include "stats/bipartition.h"
#include "stats/moments.h"

#define LEAST_CORRELATION 0.05
/* The least share by which correlations between the groups are below those within them. */
#define LEAST_GAP 0.03
#define LEAST_PLAIN_GAP 0.06
/* The least difference of those correlations. Of a faint mark's, any flaw is a large share. */
#define LEAST_DIFFERENCE 0.02
#define UNEQUAL_RELIEF 0.4
#define LEAST_EXPLAINED 0.8
#define PARTS 16 /* of the genome, in which the gap is measured again */
#define SURE 3.0 /* standard errors */
/* Among this many libraries chance seldom gives so close a fit, and a few places are enough. */
#define MANY 6
#define CLOSE_FIT 0.95
#define FAIRLY_SURE 1.5
#define RELATED 0.3

typedef enum { UNCLEAR, CONFIRMED, REGROUPED } verdict;

/* The libraries of one mark in two conditions. A side is true for the second condition. */
typedef struct {
    GPtrArray *set;
    bool *sides; /* as they are found */
    verdict verdict;
    bool either_way; /* half of them moved, so it may as well be the other half */
} grouping;

typedef struct {
    cd_qc_study *study;
    size_t conditions[2];
    grouping *marks;
} pair_check;

static cd_qc_library *member(const grouping *group, size_t i) { return group->set->pdata[i]; }

static bool has_moved(const pair_check *self, const grouping *group, size_t i) {
    return member(group, i)->condition != self->conditions[group->sides[i]];
}

/* A library that resembles none of its mark has nothing to tell. Nor has a shared control. */
static bool is_telling(const cd_qc_study *study, const cd_qc_library *library) {
    const GPtrArray *set = study->by_mark->pdata[library->mark];
    bool any = false;
    for (guint i = 0; i < set->len; i++) {
        const cd_qc_library *other = set->pdata[i];
        if (other == library) continue;
        if (library->control && cd_qc_are_copies(study, other, library)) return false;
        any |= cd_qc_pair(study, study->plain, library, other) > 2 * LEAST_CORRELATION;
    }
    return any && !library->misplaced;
}

static void to_distances(double *correlations, size_t count) {
    for (size_t i = 0; i < count * count; i++)
        correlations[i] = -log(fmax(correlations[i], LEAST_CORRELATION));
    cd_distances_center(correlations, count);
}

/* Whether the gap is more than a few places of the genome could give by chance. */
static bool gap_is_sure(const cd_qc_study *study, const grouping *group, bool over_background,
                        double errors) {
    double gaps[PARTS];
    if (study->common->len < PARTS * CD_QC_STRETCH) return false;
    for (size_t part = 0; part < PARTS; part++) {
        g_autofree double *distances =
            cd_qc_correlate(study, group->set, over_background, part, PARTS);
        to_distances(distances, group->set->len);
        gaps[part] = cd_bipartition_fit_of(distances, group->set->len, group->sides).gap;
    }
    cd_moments found = cd_moments_of(gaps, PARTS);
    return found.mean > errors * sqrt(found.squares / (PARTS - 1) / PARTS);
}

/* The column of the design, such as a batch or a donor, whose levels make just these groups; or
 * NULL. Replicates' numbers are no such cause. */
static const char *cause_of(const cd_header *header, const grouping *group) {
    for (guint f = 0; f < header->design->len; f++) {
        const cd_factor *factor = &g_array_index(header->design, cd_factor, f);
        bool fits = g_ascii_strncasecmp(factor->name, "rep", 3) != 0;
        for (size_t a = 0; fits && a < group->set->len; a++) {
            const char *level = factor->levels->pdata[member(group, a)->sample];
            for (size_t b = 0; b < a; b++)
                fits &= *level && (level == factor->levels->pdata[member(group, b)->sample]) ==
                                      (group->sides[a] == group->sides[b]);
        }
        if (fits) return factor->name;
    }
    return NULL;
}

/* Weak ChIPs resemble each other a little, wherever they come from. */
static bool differ_in_strength(const cd_qc_study *study, const grouping *group) {
    double least[2] = {INFINITY, INFINITY}, most[2] = {0};
    if (!cd_qc_is_chip(member(group, 0))) return false;
    for (size_t i = 0; i < group->set->len; i++) {
        double relief = cd_qc_relief(study, member(group, i));
        least[group->sides[i]] = fmin(least[group->sides[i]], relief);
        most[group->sides[i]] = fmax(most[group->sides[i]], relief);
    }
    return most[0] < UNEQUAL_RELIEF * least[1] || most[1] < UNEQUAL_RELIEF * least[0];
}

/* Groups that differ in strength are believed only where two libraries have changed places, and
 * each has joined a majority. */
static verdict find_groups(const pair_check *self, grouping *group, bool over_background) {
    const cd_qc_study *study = self->study;
    size_t count = group->set->len, arrived = 0;
    g_autofree double *distances = g_new(double, count *count);
    double sum = 0;
    for (size_t i = 0; i < count * count; i++)
        sum += distances[i] =
            cd_qc_pair(study, over_background ? study->over_background : study->plain,
                       member(group, i / count), member(group, i % count));
    double mean_correlation = (sum / (double)count - 1) / (double)(count - 1);
    for (size_t i = 0; i < count; i++)
        group->sides[i] = member(group, i)->condition == self->conditions[1];
    to_distances(distances, count);
    size_t moved = cd_bipartition_improve(distances, count, group->sides);
    cd_bipartition_fit fit = cd_bipartition_fit_of(distances, count, group->sides);
    if (!(fit.gap > (over_background ? LEAST_GAP : LEAST_PLAIN_GAP) &&
          fit.gap * mean_correlation > LEAST_DIFFERENCE && fit.explained > LEAST_EXPLAINED) ||
        moved > MAX(2, count / 4))
        return UNCLEAR;
    if (!moved) return CONFIRMED;
    group->either_way = 2 * moved == count;
    for (size_t i = 0; i < count; i++) arrived += group->sides[i] && has_moved(self, group, i);
    bool exchanged = 2 * arrived == moved && !group->either_way;
    double errors = exchanged && count >= MANY && fit.explained > CLOSE_FIT ? FAIRLY_SURE : SURE;
    return (exchanged || !differ_in_strength(study, group)) &&
                   gap_is_sure(study, group, over_background, errors)
               ? REGROUPED
               : UNCLEAR;
}

/* What sets a lone library apart passes for its noise. Any groups would then be those within the
 * other condition. */
static bool has_two_of_each(const pair_check *self, const grouping *group) {
    size_t first = 0;
    for (size_t i = 0; i < group->set->len; i++)
        first += member(group, i)->condition == self->conditions[0];
    return first >= 2 && group->set->len - first >= 2;
}

/* Plain counts hold the cells' copy numbers, which are the best of fingerprints. Folds over the
 * background are less swayed by the ChIPs' strength, so a smaller gap counts there. */
static void judge(const pair_check *self, grouping *group) {
    const cd_qc_study *study = self->study;
    if (!has_two_of_each(self, group)) return;
    group->verdict = find_groups(self, group, false);
    if (group->verdict == UNCLEAR && cd_qc_is_chip(member(group, 0)))
        group->verdict = find_groups(self, group, true);
    if (group->verdict != REGROUPED) return;
    const char *cause = cause_of(study->header, group);
    if (!cause) return;
    cd_say("the libraries of %s in %s and %s group by %s, and not by condition",
           cd_names_at(study->marks, member(group, 0)->mark),
           cd_names_at(study->conditions, self->conditions[0]),
           cd_names_at(study->conditions, self->conditions[1]), cause);
    group->verdict = UNCLEAR;
}

/* Marks that go together change together, and all share copy numbers with the controls. So a mark
 * whose conditions are confirmed can tell which of another's two groups is which condition. */
static void orient(const pair_check *self, grouping *group) {
    const cd_qc_study *study = self->study;
    double closest = RELATED, concordance = 0;
    for (const grouping *other = self->marks; other < self->marks + study->by_mark->len; other++) {
        if (other->verdict != CONFIRMED) continue;
        bool controls = member(group, 0)->control || member(other, 0)->control;
        const double *matrix = controls ? study->plain : study->over_background;
        double sums[2][2] = {0}, pairs[2][2] = {0}, means[2][2];
        for (size_t a = 0; a < group->set->len; a++) {
            for (size_t b = 0; b < other->set->len; b++) {
                sums[group->sides[a]][other->sides[b]] +=
                    cd_qc_pair(study, matrix, member(group, a), member(other, b));
                pairs[group->sides[a]][other->sides[b]]++;
            }
        }
        for (size_t i = 0; i < 4; i++)
            means[i / 2][i % 2] = sums[i / 2][i % 2] / pairs[i / 2][i % 2];
        double along = means[0][0] * means[1][1], across = means[0][1] * means[1][0];
        double related = fmin(fmin(means[0][0], means[1][1]), fmin(means[0][1], means[1][0]));
        if (!(related > closest) || fabs(log(along / across)) < LEAST_GAP) continue;
        closest = related;
        concordance = along - across;
    }
    for (size_t i = 0; concordance < 0 && i < group->set->len; i++)
        group->sides[i] = !group->sides[i];
    group->either_way = concordance == 0;
}

/* The names of the samples that a library was found among, and that are labelled otherwise. */
static char *company_of(const pair_check *self, const grouping *group, size_t i) {
    GString *names = g_string_new(NULL);
    for (size_t j = 0, named = 0; j < group->set->len && named < 3; j++)
        if (group->sides[j] == group->sides[i] &&
            member(group, j)->condition != member(group, i)->condition)
            g_string_append_printf(
                names, "%s%s", named++ ? ", " : "",
                cd_names_at(self->study->header->samples, member(group, j)->sample));
    return g_string_free(names, false);
}

/* The one library that went the other way, or NULL. */
static const cd_qc_library *partner_of(const pair_check *self, const grouping *group, size_t i) {
    const cd_qc_library *partner = NULL;
    size_t count = 0;
    for (size_t j = 0; j < group->set->len; j++) {
        if (group->sides[j] == group->sides[i] || !has_moved(self, group, j)) continue;
        partner = member(group, j);
        count++;
    }
    return count == 1 ? partner : NULL;
}

static void flag_moved(const pair_check *self, const grouping *group, size_t i,
                       cd_qc_library *library, const char *subject) {
    const cd_qc_study *study = self->study;
    g_autofree char *company = company_of(self, group, i);
    size_t other = self->conditions[library->condition == self->conditions[0]];
    const cd_qc_library *partner = group->either_way ? NULL : partner_of(self, group, i);
    cd_qc_flag(library, "swapped%s%s: %s resembles condition %s (%s) more than its replicates",
               group->either_way ? ", or its replicate is"
               : partner         ? " with "
                                 : "",
               partner ? cd_names_at(study->header->samples, partner->sample) : "", subject,
               cd_names_at(study->conditions, other), company);
    library->misplaced = true;
}

static size_t place_of(const grouping *group, size_t sample) {
    for (size_t i = 0; i < group->set->len; i++)
        if (member(group, i)->sample == sample) return i;
    return CD_NONE;
}

/* A mark that is the same in both conditions cannot show a swap. It goes with its sample, if at
 * least two marks have moved and more than have stayed. */
static void flag_library(const pair_check *self, cd_qc_library *library) {
    const grouping *own = &self->marks[library->mark], *shown = NULL;
    size_t moved = 0, stayed = 0;
    bool own_moved = false, own_stayed = false;
    for (const grouping *each = self->marks; each < self->marks + self->study->by_mark->len;
         each++) {
        size_t i = place_of(each, library->sample);
        if (i == CD_NONE || each->verdict == UNCLEAR) continue;
        bool moves = each->verdict == REGROUPED && (each->either_way || has_moved(self, each, i));
        if (each == own) *(moves ? &own_moved : &own_stayed) = true;
        if (moves && (!shown || each == own)) shown = each;
        if (!member(each, i)->control) ++*(moves ? &moved : &stayed);
    }
    bool whole = moved >= 2 && moved > stayed;
    if (own_moved || (whole && !own_stayed && !library->control))
        flag_moved(self, shown, place_of(shown, library->sample), library,
                   whole ? "the sample" : "it");
}

static bool is_in_pair(const pair_check *self, const cd_qc_library *library) {
    return library->condition == self->conditions[0] || library->condition == self->conditions[1];
}

static void check_pair(pair_check *self, const bool *telling) {
    cd_qc_study *study = self->study;
    size_t marks = study->by_mark->len;
    g_autofree grouping *groups = self->marks = g_new0(grouping, marks);
    bool any = false;
    for (size_t m = 0; m < marks; m++) {
        const GPtrArray *all = study->by_mark->pdata[m];
        groups[m] = (grouping){g_ptr_array_new(), .sides = g_new(bool, all->len)};
        for (guint i = 0; i < all->len; i++) {
            cd_qc_library *library = all->pdata[i];
            if (telling[library->index] && is_in_pair(self, library))
                g_ptr_array_add(groups[m].set, library);
        }
        judge(self, &groups[m]);
        any |= groups[m].verdict == REGROUPED;
    }
    for (size_t m = 0; m < marks; m++)
        if (groups[m].verdict == REGROUPED && groups[m].either_way) orient(self, &groups[m]);
    for (cd_qc_library *each = study->libraries; any && each < study->libraries + study->count;
         each++)
        if (!each->misplaced && is_in_pair(self, each)) flag_library(self, each);
    for (size_t m = 0; m < marks; m++) {
        g_ptr_array_unref(groups[m].set);
        g_free(groups[m].sides);
    }
}

void cd_qc_check_conditions(cd_qc_study *study) {
    g_autofree bool *telling = g_new(bool, study->count);
    for (size_t l = 0; l < study->count; l++) telling[l] = is_telling(study, &study->libraries[l]);
    for (size_t second = 0; second < cd_names_count(study->conditions); second++)
        for (size_t first = 0; first < second; first++)
            check_pair(&(pair_check){study, .conditions = {first, second}}, telling);
}
