/* A ratio of means, or the median of the records' ratios, takes more of one state for more depth.
 * So records are compared only with their like.
 *
 * The reference is cut into a few classes, by a mixture of Gaussians on y = log(x + c), where a
 * small c keeps zeros in bounds. The sample is divided by its scale and classified too, with the
 * classes' shares left free. A pair then weighs r r' in a class, the product of its two sides'
 * probabilities, so one that has changed its class drops out. With no pairs each side weighs r.
 *
 * Each class has a ratio of weighted means, which unlike a mean of logarithms is not biased by few
 * reads. The scale moves by their average, weighted by precision, until that is 1. The starts align
 * the two sides' low, middle and high quantiles, so a sample times any number gets the same answer
 * times that number.
 *
 * The standard error is the sandwich estimate: that of the average, over its slope in the scale. */
#include "stats/scale_match.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"

#define CLASSES ((size_t)4)
#define FIT_ROUNDS 12
#define LEAST_VARIANCE 0.02 /* of a class, as a share of the mark's */
#define MOST_ROUNDS 40
#define STRIDE 1.4     /* each step falls short, since the classes follow the scale a little */
#define TOLERANCE 1e-3 /* of a step */
#define FARTHEST 2.0   /* from its start; no scale makes zeros match amounts */
#define PROBE 0.1      /* the change of scale that shows the slope */
#define LEAST_SLOPE 0.1
#define FEW_READS 4.0  /* times the Poisson variance; such noise also misplaces a record */
#define UNRELATED 0.05 /* the share of pairs that may be in any two classes */

#define SAME_RATIO 0.003 /* the rounding of both sides */
#define LEAST_EXACT 4    /* pairs */
#define ENOUGH_READS 10  /* for a pair's own ratio to say anything */
#define FLATTER 2.0      /* a ratio of the two sides' contrasts */
#define PEAKS 20.0       /* an enrichment that noise does not give */
#define LEAST_KEPT 0.15  /* of the logarithm of an enrichment */
#define RIVAL_RATIO 0.4
#define RIVAL_SCORE 0.05 /* for each record */

enum { LOW, MIDDLE, HIGH, TOP, QUANTILES, STARTS = TOP };

struct cd_scale_reference {
    const double *amounts;
    size_t records, marks;
    const bool *counts;
    double *offset, *cap;     /* [mark]: c, and the most that an amount counts for */
    double *mean, *precision; /* [mark][class], of y */
    double *log_precision;    /* likewise */
    double share[CLASSES];
    double *memberships; /* [record][class] */
};

typedef struct {
    double quantile[QUANTILES], offset; /* the offset is 0 if no amount is above 0 */
} mark_spread;

/* Of the records that are listed in `rows`, or of all. */
static mark_spread spread_of(const double *amounts, size_t marks, const uint32_t *rows,
                             size_t records) {
    static const double shares[QUANTILES] = {0.1, 0.5, 0.95, 0.98};
    g_autofree double *sorted = g_new(double, records + 1);
    size_t count = 0;
    for (size_t i = 0; i < records; i++) {
        sorted[count] = amounts[(rows ? rows[i] : i) * marks];
        if (!isnan(sorted[count])) count++;
    }
    mark_spread spread = {0};
    if (!count) return spread;
    qsort(sorted, count, sizeof *sorted, cd_order_numbers);
    for (size_t q = 0; q < QUANTILES; q++)
        spread.quantile[q] = sorted[(size_t)(shares[q] * (double)count)];
    if (spread.quantile[TOP] == 0) spread.quantile[TOP] = sorted[count - 1];
    for (size_t i = 0; i < count; i++)
        spread.offset += 0.02 * fmin(sorted[i], spread.quantile[TOP]) / (double)count;
    spread.offset += 0.1 * spread.quantile[MIDDLE];
    return spread;
}

/* Gives each record's probabilities of the classes, moves `share` to their means, and returns the
 * log-likelihood. */
static double classify(const cd_scale_reference *self, const double *y, size_t records,
                       double *share, double *memberships) {
    double prior[CLASSES], likelihood = 0;
    for (size_t k = 0; k < CLASSES; k++) prior[k] = log(share[k] + 1e-9), share[k] = 0;
    for (size_t i = 0; i < records; i++, y += self->marks, memberships += CLASSES) {
        double score[CLASSES], most = -INFINITY, sum = 0;
        memcpy(score, prior, sizeof score);
        for (size_t m = 0; m < self->marks; m++) {
            for (size_t k = 0, at = m * CLASSES; !isnan(y[m]) && k < CLASSES; k++, at++) {
                double away = y[m] - self->mean[at];
                score[k] += 0.5 * (self->log_precision[at] - away * away * self->precision[at]);
            }
        }
        for (size_t k = 0; k < CLASSES; k++) most = MAX(most, score[k]);
        for (size_t k = 0; k < CLASSES; k++) sum += score[k] = exp(score[k] - most);
        for (size_t k = 0; k < CLASSES; k++) {
            memberships[k] = score[k] / sum;
            share[k] += memberships[k] / (double)records;
        }
        likelihood += most + log(sum);
    }
    return likelihood;
}

/* Fits the classes to their members. Returns the [mark][class] with the largest sum of squares. */
static size_t describe_classes(cd_scale_reference *self, const double *y) {
    size_t widest = 0;
    double most = 0;
    for (size_t m = 0; m < self->marks; m++) {
        double sums[3][CLASSES] = {{0}}, all[3] = {1e-9};
        for (size_t i = 0; i < self->records; i++) {
            double value = y[i * self->marks + m];
            for (size_t k = 0; !isnan(value) && k < CLASSES; k++) {
                double weight = self->memberships[i * CLASSES + k];
                sums[0][k] += weight;
                sums[1][k] += weight * value;
                sums[2][k] += weight * value * value;
            }
        }
        for (size_t at = 0; at < 3 * CLASSES; at++)
            all[at / CLASSES] += sums[at / CLASSES][at % CLASSES];
        double least = LEAST_VARIANCE * fmax(all[2] / all[0] - pow(all[1] / all[0], 2), 1e-3);
        for (size_t k = 0, at = m * CLASSES; k < CLASSES; k++, at++) {
            double weight = sums[0][k] + 1e-9;
            self->mean[at] = sums[1][k] / weight;
            double squares = fmax(sums[2][k] - sums[1][k] * self->mean[at], 0);
            self->precision[at] = 1 / (squares / weight + least);
            self->log_precision[at] = log(self->precision[at]);
            if (squares > most) most = squares, widest = at;
        }
    }
    return widest;
}

/* EM, from classes that were made by cutting the widest one at its mean. */
static void fit_classes(cd_scale_reference *self, const double *y) {
    for (size_t i = 0; i < self->records; i++) self->memberships[i * CLASSES] = 1;
    self->share[0] = 1;
    for (size_t added = 1; added < CLASSES; added++) {
        size_t widest = describe_classes(self, y), cut = widest % CLASSES;
        for (size_t i = 0; i < self->records; i++) {
            double *own = self->memberships + i * CLASSES;
            if (own[cut] == 0 || !(y[i * self->marks + widest / CLASSES] > self->mean[widest]))
                continue;
            own[cut] = 0;
            own[added] = 1;
        }
        self->share[added] = self->share[cut] /= 2;
    }
    for (int round = 0; round < FIT_ROUNDS; round++) {
        describe_classes(self, y);
        classify(self, y, self->records, self->share, self->memberships);
    }
}

cd_scale_reference *cd_scale_reference_new(const double *amounts, size_t records, size_t marks,
                                           const bool *counts) {
    cd_scale_reference *self = g_new(cd_scale_reference, 1);
    *self = (cd_scale_reference){amounts,
                                 records,
                                 marks,
                                 counts,
                                 g_new(double, marks),
                                 g_new(double, marks),
                                 g_new(double, (marks * CLASSES)),
                                 g_new(double, (marks * CLASSES)),
                                 g_new(double, (marks * CLASSES)),
                                 .memberships = g_new0(double, (records * CLASSES))};
    for (size_t m = 0; m < marks; m++) {
        mark_spread spread = spread_of(amounts + m, marks, NULL, records);
        self->offset[m] = spread.offset > 0 ? fmax(spread.offset, counts[m] ? 0.5 : 0) : NAN;
        self->cap[m] = spread.quantile[TOP];
    }
    g_autofree double *y = g_new(double, (records * marks));
    for (size_t at = 0; at < records * marks; at++)
        y[at] = log(amounts[at] + self->offset[at % marks]);
    fit_classes(self, y);
    return self;
}

void cd_scale_reference_free(cd_scale_reference *self) {
    if (!self) return;
    g_free(self->offset);
    g_free(self->cap);
    g_free(self->mean);
    g_free(self->precision);
    g_free(self->log_precision);
    g_free(self->memberships);
    g_free(self);
}

/* One sample against the reference. A ratio of NaN leaves its mark out. */
typedef struct {
    const cd_scale_reference *reference;
    const double *amounts;
    size_t records;
    const uint32_t *partners;
    double *y, *memberships;
    double share[CLASSES];
} matching;

/* Classifies the sample at these ratios, and says how well it fits. */
static double place_sample(matching *self, const double *ratios) {
    const cd_scale_reference *reference = self->reference;
    for (size_t m = 0; m < reference->marks; m++) {
        double inverse = exp(-ratios[m]);
        for (size_t at = m; at < self->records * reference->marks; at += reference->marks)
            self->y[at] = logf((float)(self->amounts[at] * inverse + reference->offset[m]));
    }
    return classify(reference, self->y, self->records, self->share, self->memberships);
}

/* The score of pairs for being in one class, over that by chance. */
static double agreement(const matching *self) {
    double score = 0;
    for (size_t i = 0; self->partners && i < self->records; i++) {
        const double *other = self->reference->memberships + self->partners[i] * CLASSES;
        double odds = UNRELATED;
        for (size_t k = 0; k < CLASSES; k++)
            odds += self->memberships[i * CLASSES + k] * other[k] / (self->share[k] + 1e-9);
        score += log(odds);
    }
    return score;
}

/* What a mark's classes are compared by: a pair, or a record of either side. */
typedef struct {
    double amount[2], weight[2][CLASSES]; /* the sample's, and the reference's */
} scale_term;

static size_t count_terms(const matching *self) {
    return self->records + (self->partners ? 0 : self->reference->records);
}

static inline scale_term term_at(const matching *self, size_t mark, double inverse, size_t index) {
    const cd_scale_reference *reference = self->reference;
    bool has[2] = {index < self->records, self->partners || index >= self->records};
    size_t other = self->partners ? self->partners[index] : index - self->records;
    double own = has[0] ? self->amounts[index * reference->marks + mark] * inverse : 0;
    double theirs = has[1] ? reference->amounts[other * reference->marks + mark] : 0;
    if (isnan(own + theirs)) return (scale_term){0};
    scale_term term = {
        .amount = {MIN(own, reference->cap[mark]), MIN(theirs, reference->cap[mark])}};
    for (size_t k = 0; k < CLASSES; k++) {
        double weight = (has[0] ? self->memberships[index * CLASSES + k] : 1) *
                        (has[1] ? reference->memberships[other * CLASSES + k] : 1);
        term.weight[0][k] = has[0] ? weight : 0;
        term.weight[1][k] = has[1] ? weight : 0;
    }
    return term;
}

/* The classes' average ratio, once the sample is divided by `ratio`; and its `error` if asked. */
static double remaining_ratio(const matching *self, size_t mark, double ratio, double *error) {
    double inverse = exp(-ratio), offset = self->reference->offset[mark];
    double weights[2][CLASSES] = {{0}}, means[2][CLASSES] = {{0}}, precision[CLASSES];
    for (size_t i = 0; i < count_terms(self); i++) {
        scale_term term = term_at(self, mark, inverse, i);
        for (size_t side = 0; side < 2; side++) {
            for (size_t k = 0; k < CLASSES; k++) {
                weights[side][k] += term.weight[side][k];
                means[side][k] += term.weight[side][k] * term.amount[side];
            }
        }
    }
    double sum = 0, total = 0, squares = 0;
    for (size_t k = 0; k < CLASSES; k++) {
        for (size_t side = 0; side < 2; side++) means[side][k] /= weights[side][k] += 1e-9;
        double variance = 1 / self->reference->precision[mark * CLASSES + k];
        if (self->reference->counts[mark])
            variance += FEW_READS * fmax(inverse, 1) / (means[1][k] + offset);
        total += precision[k] = 1 / (variance * (1 / weights[0][k] + 1 / weights[1][k]));
        sum += precision[k] * log((means[0][k] + offset) / (means[1][k] + offset));
    }
    for (size_t i = 0; error && i < count_terms(self); i++) {
        scale_term term = term_at(self, mark, inverse, i);
        double influence = 0;
        for (size_t side = 0; side < 2; side++)
            for (size_t k = 0; k < CLASSES; k++)
                influence += (side ? -1 : 1) * precision[k] * term.weight[side][k] /
                             weights[side][k] * (term.amount[side] - means[side][k]) /
                             (means[side][k] + offset);
        squares += influence * influence;
    }
    if (error) *error = sqrt(squares) / total;
    return sum / total;
}

static bool are_near(const double *ratios, const double *others, size_t marks) {
    bool near = true;
    for (size_t m = 0; m < marks; m++) near &= !(fabs(ratios[m] - others[m]) > PROBE);
    return near;
}

/* Moves the ratios of the marks that are not exact to their solution, and returns its score. It
 * gives up on coming near a `known` solution, if there is one. */
static double settle_ratios(matching *self, const cd_scale_match *matches, const double *known,
                            double *ratios) {
    memcpy(self->share, self->reference->share, sizeof self->share);
    g_autofree double *starts = g_memdup2(ratios, self->reference->marks * sizeof *ratios);
    double score = 0, longest = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && longest > TOLERANCE; round++) {
        if (known && are_near(ratios, known, self->reference->marks)) return -INFINITY;
        score = place_sample(self, ratios);
        longest = 0;
        for (size_t m = 0; m < self->reference->marks; m++) {
            if (matches[m].exact || isnan(ratios[m])) continue;
            double step = STRIDE * remaining_ratio(self, m, ratios[m], NULL);
            step = CLAMP(ratios[m] + step, starts[m] - FARTHEST, starts[m] + FARTHEST) - ratios[m];
            ratios[m] += step;
            longest = fmax(longest, fabs(step));
        }
    }
    return (score + agreement(self)) / (double)self->records;
}

/* The slope is taken with all marks moved at once, which is the least, since the classes then
 * follow the most. */
static void find_errors(matching *self, double *ratios, cd_scale_match *matches) {
    size_t marks = self->reference->marks;
    for (int round = 0; round < 3; round++) place_sample(self, ratios);
    for (size_t m = 0; m < marks; m++) {
        if (matches[m].exact || isnan(ratios[m])) continue;
        matches[m].ratio = ratios[m];
        remaining_ratio(self, m, ratios[m], &matches[m].error);
        ratios[m] += PROBE;
    }
    for (int round = 0; round < 3; round++) place_sample(self, ratios);
    for (size_t m = 0; m < marks; m++)
        if (!matches[m].exact && !isnan(ratios[m]))
            matches[m].error /=
                fmax(-remaining_ratio(self, m, ratios[m], NULL) / PROBE, LEAST_SLOPE);
}

/* The pairs' own ratios, which are infinite where one side is 0. */
static size_t list_ratios(const matching *self, size_t mark, double least, double *ratios) {
    size_t count = 0, marks = self->reference->marks;
    for (size_t i = 0; self->partners && i < self->records; i++) {
        double own = self->amounts[i * marks + mark];
        double other = self->reference->amounts[self->partners[i] * marks + mark];
        if (own + other > 2 * least) ratios[count++] = log(own / other);
    }
    return count;
}

static size_t count_near(const double *ratios, size_t count, double centre, double reach) {
    size_t near = 0;
    for (size_t i = 0; i < count; i++) near += fabs(ratios[i] - centre) <= reach;
    return near;
}

static void seek_exact_ratio(const matching *self, size_t mark, cd_scale_match *match) {
    size_t count = list_ratios(self, mark, 0, self->y);
    qsort(self->y, count, sizeof *self->y, cd_order_numbers);
    size_t near = count ? count_near(self->y, count, self->y[count / 2], SAME_RATIO) : 0;
    if (near < LEAST_EXACT || 3 * near < 2 * count) return;
    *match = (cd_scale_match){.exact = true};
    for (size_t i = 0; i < count; i++)
        if (fabs(self->y[i] - self->y[count / 2]) <= SAME_RATIO)
            match->ratio += self->y[i] / (double)near;
}

/* A count is uncertain by a read of the shallower side, so both quantiles have that added. */
static void judge_match(const matching *self, size_t mark, const mark_spread spreads[2],
                        cd_scale_match *match) {
    bool counts = self->reference->counts[mark];
    double inverse = exp(-match->ratio);
    double offset = fmax(self->reference->offset[mark] / 4, counts ? fmax(inverse, 1) : 0);
    for (size_t q = LOW; q <= HIGH; q += HIGH - LOW)
        *(q == LOW ? &match->low : &match->high) =
            match->ratio +
            log((spreads[0].quantile[q] * inverse + offset) / (spreads[1].quantile[q] + offset));
    size_t count = list_ratios(self, mark, counts ? ENOUGH_READS : 0, self->y);
    double reach = fabs(match->ratio) / 4;
    size_t kept = count_near(self->y, count, 0, reach);
    match->stays = kept >= LEAST_EXACT && 6 * kept > self->records &&
                   kept > 2 * count_near(self->y, count, match->ratio, reach);
}

/* Quantiles take the noise of few reads for contrast. But however few its reads, a sample that has
 * the mark has more of them where the reference is enriched than where that has background.
 * A mark that is all noise on both sides fails that too, so the sample must also be flatter, or the
 * reference have peaks. */
static void seek_loss(const matching *self, size_t mark, const mark_spread spreads[2],
                      cd_scale_match *match) {
    size_t marks = self->reference->marks;
    double own[2] = {0}, other[2] = {0}, count[2] = {0}; /* background, and enriched */
    for (size_t i = 0; self->partners && i < self->records; i++) {
        double amount = self->amounts[i * marks + mark];
        double theirs = self->reference->amounts[self->partners[i] * marks + mark];
        bool high = theirs > spreads[1].quantile[MIDDLE];
        if (isnan(amount + theirs) || (high && theirs < spreads[1].quantile[HIGH])) continue;
        own[high] += MIN(amount, spreads[0].quantile[TOP]);
        other[high] += MIN(theirs, spreads[1].quantile[TOP]);
        count[high]++;
    }
    if (!(own[0] > 0 && other[0] > 0 && count[1] > 0)) return;
    double enrichment = log(other[1] / count[1] / (other[0] / count[0] + spreads[1].offset));
    double kept = log(own[1] / count[1] / (own[0] / count[0]));
    bool beyond_noise = match->low - match->high > log(FLATTER) || enrichment > log(PEAKS);
    match->lost = beyond_noise && kept < LEAST_KEPT * enrichment;
    if (!match->lost) return;
    match->low = log(own[0] / other[0]);
    match->high = log(own[1] / other[1]);
}

static void search_ratios(matching *self, const mark_spread *spreads, cd_scale_match *matches) {
    size_t marks = self->reference->marks, best = 0;
    g_autofree double *ratios = g_new(double, (STARTS * marks));
    double scores[STARTS];
    for (size_t start = 0; start < STARTS; start++) {
        for (size_t m = 0; m < marks; m++) {
            const mark_spread *own = &spreads[2 * m], *other = own + 1;
            ratios[start * marks + m] = matches[m].exact ? matches[m].ratio
                                        : own->offset > 0 && other->offset > 0
                                            ? log((own->quantile[start] + own->offset) /
                                                  (other->quantile[start] + other->offset))
                                            : NAN;
        }
        scores[start] = settle_ratios(self, matches, start ? ratios + best * marks : NULL,
                                      ratios + start * marks);
        if (scores[start] > scores[best]) best = start;
    }
    for (size_t at = 0; at < STARTS * marks; at++)
        matches[at % marks].has_rival |=
            scores[at / marks] > scores[best] - RIVAL_SCORE &&
            fabs(ratios[at] - ratios[best * marks + at % marks]) > RIVAL_RATIO;
    find_errors(self, ratios + best * marks, matches);
}

void cd_scale_match_find(const cd_scale_reference *reference, const double *amounts, size_t records,
                         const uint32_t *partners, cd_scale_match *matches) {
    size_t marks = reference->marks;
    g_autofree double *y = g_new(double, records *marks + 1);
    g_autofree double *memberships = g_new(double, records *CLASSES + 1);
    matching self = {reference, amounts, records, partners, y, .memberships = memberships};
    bool all_exact = true;
    for (size_t m = 0; m < marks; m++) {
        matches[m] = (cd_scale_match){NAN, .error = NAN};
        seek_exact_ratio(&self, m, &matches[m]);
        all_exact &= matches[m].exact;
    }
    if (all_exact || !records) return;
    g_autofree mark_spread *spreads = g_new(mark_spread, 2 * marks);
    for (size_t m = 0; m < marks; m++) {
        spreads[2 * m] = spread_of(amounts + m, marks, NULL, records);
        spreads[2 * m + 1] = spread_of(reference->amounts + m, marks, partners,
                                       partners ? records : reference->records);
    }
    search_ratios(&self, spreads, matches);
    for (size_t m = 0; m < marks; m++) {
        if (matches[m].exact) continue;
        judge_match(&self, m, spreads + 2 * m, &matches[m]);
        seek_loss(&self, m, spreads + 2 * m, &matches[m]);
    }
}
