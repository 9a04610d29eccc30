/* Training data is known again by its checks, and keeps its factors. Any other sample is matched
 * with the landmarks; see stats/scale_match.c. Its factor stays 1 unless it differs beyond chance.
 */
#include "jobs/model/sample_scales.h"

#include <math.h>

#include "stats/scale_match.h"
#include "stream/size_factors.h"

#define SAME_CHECKS 0.9 /* the share that must agree; text may have rounded the values */
#define ERRORS 3.0
#define ROUNDING 0.003

/* Ratios. */
#define ALIKE 1.3         /* a doubt about less than this leaves the sample as it is */
#define SAME_RECORDS 1.02 /* too little to matter */
#define OTHER_RECORDS 1.1 /* as much as two sets of genes differ by in one sample */
#define MOST_CONTRAST 8.0 /* between the ratios of the background and of the enriched records */
#define PROPORTIONAL 0.15 /* the same, as a share of the log ratio, in what may be logarithms */

#define FEWEST_ROWS 8
#define FEWEST_WHOLE 50  /* rows of a sample that is more than a small part */
#define WHOLE_PAIRED 0.1 /* likewise, as shares of the landmarks */
#define WHOLE_UNPAIRED 0.4

bool cd_scales_differ(double difference, double error) {
    return fabs(difference) > fmax(ERRORS * error, ROUNDING);
}

static const cd_landmark_sample *trained_at(const cd_survey *survey, size_t index) {
    return &g_array_index(survey->landmarks->samples, cd_landmark_sample, index);
}

static void take_factors(const cd_landmark_sample *trained, cd_sample_scale *scales) {
    for (size_t m = 0; m < trained->size_factors->count; m++)
        if (isnan(scales[m].factor))
            scales[m].factor =
                trained->size_factors->values[m] > 0 ? trained->size_factors->values[m] : 1;
}

static bool has_name(const cd_survey *survey, size_t sample, const cd_landmark_sample *trained) {
    return *trained->name &&
           g_str_equal(trained->name, cd_names_at(survey->header->samples, sample));
}

/* Libraries may have been cut to one size, so no other training sample must have the same. */
static const cd_landmark_sample *find_by_sizes(const cd_survey *survey, size_t sample) {
    const cd_landmark_sample *found = NULL;
    for (guint t = 0; t < survey->landmarks->samples->len; t++) {
        const cd_array *sizes = trained_at(survey, t)->library_sizes;
        bool same = true;
        for (size_t m = 0; m < sizes->count; m++)
            same &= sizes->values[m] > 0 &&
                    sizes->values[m] == cd_survey_listed(survey, m, CD_LIBRARY_SIZE, sample);
        if (same && found) return NULL;
        if (same) found = trained_at(survey, t);
    }
    return found;
}

bool cd_sample_scales_recall(const cd_survey *survey, cd_sample_scale *scales) {
    size_t marks = survey->landmarks->marks->len;
    bool all = true;
    for (size_t s = 0; s < cd_names_count(survey->header->samples); s++, scales += marks) {
        for (size_t m = 0; m < marks; m++) {
            const cd_landmark_mark *mark = cd_landmarks_mark(survey->landmarks, m);
            double spiked = cd_survey_listed(survey, m, CD_SPIKE_IN, s) / mark->spike_in;
            bool left = !survey->columns[m]->len ||
                        (mark->modelled && !isnan(cd_survey_listed(survey, m, CD_LIBRARY_SIZE, s)));
            scales[m] = (cd_sample_scale){.factor = left                             ? 1
                                                    : spiked > 0 && isfinite(spiked) ? spiked
                                                                                     : NAN};
        }
        const cd_landmark_sample *trained = find_by_sizes(survey, s);
        if (trained) take_factors(trained, scales);
        for (size_t m = 0; m < marks; m++) all &= !isnan(scales[m].factor);
    }
    return all;
}

/* `found` has the landmark of each row, or CD_NONE. With no checks to go by, a name will do. */
static const cd_landmark_sample *find_by_checks(const cd_survey *survey, size_t sample,
                                                const size_t *found) {
    const cd_landmark_sample *best = NULL;
    double most = 0;
    for (guint t = 0; t < survey->landmarks->samples->len; t++) {
        const cd_landmark_sample *trained = trained_at(survey, t);
        double same = 0, checked = 0;
        for (guint i = 0; i < survey->rows[sample]->len; i++) {
            uint8_t own = cd_survey_row_at(survey, sample, i)->check;
            if (found[i] == CD_NONE || !own) continue;
            checked++;
            same += own == trained->checks[found[i]];
        }
        double score = same + 0.5 * has_name(survey, sample, trained);
        bool likely =
            checked ? same >= SAME_CHECKS * checked : survey->rows[sample]->len < FEWEST_ROWS;
        if (likely && score > most) best = trained, most = score;
    }
    return best;
}

/* A sample's rows, as they are matched. */
typedef struct {
    size_t count;
    double *amounts;    /* [row][mark] */
    uint32_t *partners; /* NULL unless they are the landmarks themselves */
    bool is_part;
} matched_rows;

/* Windows that lack some of their bins are left out. A mark with a value below 0 holds no amounts.
 */
static matched_rows choose_rows(const cd_survey *survey, size_t sample, const size_t *found) {
    const cd_landmarks *landmarks = survey->landmarks;
    size_t marks = landmarks->marks->len, count = survey->rows[sample]->len, paired = 0, others = 0;
    int64_t full = MAX(landmarks->span / MAX(survey->header->bin_width, 1), 1);
    g_autofree bool *usable = g_new(bool, count + 1), *negative = g_new0(bool, marks);
    for (size_t i = 0; i < count; i++) {
        const cd_survey_row *row = cd_survey_row_at(survey, sample, i);
        usable[i] = row->records == (found[i] == CD_NONE ? full : landmarks->records[found[i]]);
        *(found[i] == CD_NONE ? &others : &paired) += usable[i];
        for (size_t m = 0; m < marks; m++) negative[m] |= row->amounts[m] < 0;
    }
    bool in_pairs =
        paired >= others || 2 * paired >= landmarks->count || paired >= 4 * FEWEST_WHOLE;
    matched_rows rows = {0, g_new(double, count *marks + 1),
                         .partners = in_pairs ? g_new(uint32_t, count + 1) : NULL};
    for (size_t i = 0; i < count; i++) {
        if (!usable[i] || (in_pairs && found[i] == CD_NONE)) continue;
        for (size_t m = 0; m < marks; m++)
            rows.amounts[rows.count * marks + m] =
                negative[m] ? NAN : cd_survey_row_at(survey, sample, i)->amounts[m];
        if (in_pairs) rows.partners[rows.count] = (uint32_t)found[i];
        rows.count++;
    }
    if (!in_pairs && rows.count < FEWEST_ROWS)
        rows.count = 0; /* not even an exact ratio can show */
    rows.is_part =
        (double)rows.count <
        fmax(FEWEST_WHOLE, (double)landmarks->count * (in_pairs ? WHOLE_PAIRED : WHOLE_UNPAIRED));
    return rows;
}

static cd_sample_scale judge(const cd_scale_match *match, const matched_rows *rows,
                             const cd_landmark_mark *mark, double typical) {
    cd_sample_scale one = {CD_VERDICT_SURE, 1, isnan(match->error) ? 0 : match->error, .low = 1};
    cd_sample_scale scale = {CD_VERDICT_SURE, exp(match->ratio), match->error, exp(match->low),
                             exp(match->high)};
    double size = fabs(match->ratio), contrast = fabs(match->high - match->low);
    if (match->exact) return cd_scales_differ(size, 0) ? scale : one;
    if (rows->is_part) one.verdict = CD_VERDICT_UNMEASURED;
    if (rows->count < FEWEST_ROWS) return one;
    if (!rows->is_part && (contrast > log(MOST_CONTRAST) || match->lost)) {
        scale.verdict = CD_VERDICT_CONTRAST;
        return fmax(size, fmin(fabs(match->low), fabs(match->high))) < log(ALIKE) ? one : scale;
    }
    bool differs = rows->is_part ? cd_scales_differ(fdim(size, log(ALIKE)), match->error)
                   : !rows->partners
                       ? cd_scales_differ(fdim(size, log(OTHER_RECORDS)), match->error)
                       : cd_scales_differ(size, match->error) && size > log(SAME_RECORDS);
    if (!differs) return one;
    if (match->has_rival) scale.verdict = CD_VERDICT_RIVAL;
    if (match->stays) scale.verdict = CD_VERDICT_STAYS, scale.low = 1;
    if (rows->is_part) scale.verdict = CD_VERDICT_PART;
    if (mark->doubtful && contrast > PROPORTIONAL * size) {
        scale.verdict = CD_VERDICT_DOUBTFUL;
        size *= fmax(typical, 1); /* the difference of the values, if they are logarithms */
    }
    return scale.verdict != CD_VERDICT_SURE && size < log(ALIKE) ? one : scale;
}

/* Where the records are too few to measure, library sizes may still show a difference. */
static void doubt_by_sizes(const cd_survey *survey, size_t sample, size_t mark,
                           cd_sample_scale *scale) {
    double sum = 0, count = 0;
    for (guint t = 0; t < survey->landmarks->samples->len; t++) {
        const cd_landmark_sample *trained = trained_at(survey, t);
        sum += trained->library_sizes->values[mark] / trained->size_factors->values[mark];
        count += trained->library_sizes->values[mark] > 0;
    }
    double ratio = cd_survey_listed(survey, mark, CD_LIBRARY_SIZE, sample) * count / sum;
    if (ratio > 0 && isfinite(ratio) && fabs(log(ratio)) > log(ALIKE))
        *scale = (cd_sample_scale){CD_VERDICT_PART, ratio, 0, ratio, ratio};
}

/* The landmarks, as the matching takes them. */
typedef struct {
    double *amounts, *typical; /* [landmark][mark], and each mark's mean */
    bool *counts;
    cd_scale_reference *reference;
} landmark_table;

static void fill_table(landmark_table *self, const cd_landmarks *landmarks) {
    size_t marks = landmarks->marks->len;
    *self = (landmark_table){g_new(double, (landmarks->count * marks)), g_new0(double, marks),
                             .counts = g_new(bool, marks)};
    for (size_t m = 0; m < marks; m++) {
        const cd_landmark_mark *mark = cd_landmarks_mark(landmarks, m);
        self->counts[m] = mark->counts;
        for (size_t i = 0; i < landmarks->count; i++) {
            double amount = self->amounts[i * marks + m] = cd_landmark_amount(mark->codes[i]);
            if (amount > 0)
                self->typical[m] +=
                    amount / MAX(landmarks->records[i], 1) / (double)landmarks->count;
        }
    }
    self->reference = cd_scale_reference_new(self->amounts, landmarks->count, marks, self->counts);
}

static void measure_sample(const cd_survey *survey, landmark_table *table, size_t sample,
                           cd_sample_scale *scales) {
    size_t marks = survey->landmarks->marks->len, count = survey->rows[sample]->len;
    g_autofree size_t *found = g_new(size_t, count + 1);
    for (size_t i = 0; i < count; i++)
        found[i] = cd_landmarks_find(survey->landmarks, cd_survey_row_at(survey, sample, i)->key);
    const cd_landmark_sample *trained = find_by_checks(survey, sample, found);
    if (trained) take_factors(trained, scales);
    bool known = true;
    for (size_t m = 0; m < marks; m++) known &= !isnan(scales[m].factor);
    if (known) return;
#pragma omp critical(landmark_table)
    if (!table->reference) fill_table(table, survey->landmarks);
    matched_rows rows = choose_rows(survey, sample, found);
    g_autofree cd_scale_match *matches = g_new(cd_scale_match, marks);
    cd_scale_match_find(table->reference, rows.amounts, rows.count, rows.partners, matches);
    for (size_t m = 0; m < marks; m++) {
        if (!isnan(scales[m].factor)) continue;
        scales[m] =
            judge(&matches[m], &rows, cd_landmarks_mark(survey->landmarks, m), table->typical[m]);
        if (scales[m].verdict == CD_VERDICT_UNMEASURED && rows.count < FEWEST_WHOLE)
            doubt_by_sizes(survey, sample, m, &scales[m]);
    }
    g_free(rows.amounts);
    g_free(rows.partners);
}

void cd_sample_scales_measure(const cd_survey *survey, cd_sample_scale *scales) {
    size_t samples = cd_names_count(survey->header->samples);
    landmark_table table = {0};
#pragma omp parallel for schedule(dynamic) if (samples > 2)
    for (size_t s = 0; s < samples; s++)
        measure_sample(survey, &table, s, scales + s * survey->landmarks->marks->len);
    cd_scale_reference_free(table.reference);
    g_free(table.amounts);
    g_free(table.typical);
    g_free(table.counts);
}
