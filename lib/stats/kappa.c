/* kappa = (P - E) / (1 - E), where P is the share of pairs of raters who agree on a subject, and E
 * the share expected by chance. For n raters and N subjects (Fleiss 1971):
 *
 *     P = (sum of n(i, j)^2 - N n) / (N n (n - 1))        E = sum over j of (total(j) / (N n))^2
 *
 * With the categories "member" and "not", and c(i) raters saying "member", the sum of squares is
 * N n^2 - 2 n sum c + 2 sum c^2. So only the items that some set holds need a visit. */
#include "stats/kappa.h"

#include <math.h>

double cd_kappa_fleiss(const cd_ratings *ratings) {
    double votes = ratings->raters * ratings->subjects, chance = 0;
    if (ratings->raters < 2) return NAN;
    for (size_t j = 0; j < ratings->category_count; j++)
        chance += pow(ratings->totals[j] / votes, 2);
    double agreement = (ratings->squares - votes) / (votes * (ratings->raters - 1));
    return chance < 1 ? (agreement - chance) / (1 - chance) : NAN;
}

double cd_kappa_of_two_sets(double a, double b, double shared, double total) {
    if (a == shared && b == shared) return 1;
    return 2 * (shared * total - a * b) / (a * (total - b) + b * (total - a));
}

/* Clears the tally by whichever is less work. */
static void clear_tally(const uint32_t *members, size_t count, uint32_t *tally, size_t universe) {
    if (universe < 16 * count)
        memset(tally, 0, universe * sizeof *tally);
    else
        for (size_t i = 0; i < count; i++) tally[members[i]] = 0;
}

double cd_kappa_of_sets(const cd_sets *sets, size_t first, size_t count, uint32_t *tally) {
    const uint32_t *members = cd_sets_members(sets, first);
    size_t member_count = sets->first[first + count] - sets->first[first], pairs = 0;
    for (size_t i = 0; i < member_count; i++) pairs += tally[members[i]]++;
    clear_tally(members, member_count, tally, sets->universe);

    double raters = 0, subjects = (double)sets->universe, sum = (double)member_count;
    for (size_t set = first; set < first + count; set++) raters += cd_sets_size(sets, set) > 0;
    double sum_of_squares = sum + 2 * (double)pairs;
    cd_ratings ratings = {
        .raters = raters,
        .subjects = subjects,
        .squares = subjects * raters * raters - 2 * raters * sum + 2 * sum_of_squares,
        .category_count = 2,
        .totals = (double[]){sum, subjects * raters - sum},
    };
    return cd_kappa_fleiss(&ratings);
}
