#include "jobs/records/condition.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

/* Records to be tested; with no block, one record of which only the sample is known. */
typedef struct {
    const cd_header *header;
    cd_block *block;
    size_t sample, count;
} records;

static bool is_known(const cd_term *term, const records *these) {
    return these->block || term->kind == CD_TERM_SAMPLE || term->kind == CD_TERM_CONSTANT;
}

/* Either a text for each record, or one for all. */
typedef struct {
    const char *const *each;
    const char *all;
} texts;

static texts texts_of(const cd_term *term, const records *these) {
    const cd_header *header = these->header;
    switch (term->kind) {
    case CD_TERM_COLUMN: return (texts){.each = cd_block_texts(these->block, term->column)};
    case CD_TERM_SAMPLE: return (texts){.all = cd_names_at(header->samples, these->sample)};
    case CD_TERM_SEQUENCE:
        return (texts){.all = cd_names_at(header->chromosomes, these->block->chromosome)};
    default: return (texts){.all = term->text};
    }
}

static uint8_t test_text(const cd_condition *test, const char *left, const char *right) {
    if (test->kind == CD_IS_MISSING) return *left ? CD_FALSE : CD_TRUE;
    if (!*left || !*right) return CD_UNKNOWN;
    int order = test->kind == CD_MATCHES ? fnmatch(right, left, 0) : strcmp(left, right);
    unsigned outcome = order < 0 ? CD_LESS : order > 0 ? CD_GREATER : CD_EQUAL;
    return outcome & test->outcomes ? CD_TRUE : CD_FALSE;
}

/* Labels repeat as the very same pointer, so a run of one is tested once. */
static void test_texts(const cd_condition *test, const records *these, uint8_t *truths) {
    texts left = texts_of(&test->left, these);
    texts right = test->kind == CD_IS_MISSING ? (texts){.all = ""} : texts_of(&test->right, these);
    if (!left.each && !right.each) {
        memset(truths, test_text(test, left.all, right.all), these->count);
        return;
    }
    for (size_t i = 0; i < these->count; i++) {
        bool repeats = i > 0 && !right.each && left.each[i] == left.each[i - 1];
        truths[i] = repeats ? truths[i - 1]
                            : test_text(test, left.each ? left.each[i] : left.all,
                                        right.each ? right.each[i] : right.all);
    }
}

static void test_numbers(const cd_condition *test, const records *these, uint8_t *restrict truths) {
    const double *left = cd_block_numbers(these->block, test->left.column);
    size_t count = these->count;
    if (test->kind == CD_IS_MISSING) {
        for (size_t i = 0; i < count; i++) truths[i] = isnan(left[i]) ? CD_TRUE : CD_FALSE;
        return;
    }
    /* By outcome; a missing value gives none of the three. A table spares unpredictable branches.
     */
    uint8_t verdicts[CD_GREATER + 1] = {CD_UNKNOWN};
    for (unsigned outcome = CD_LESS; outcome <= CD_GREATER; outcome *= 2)
        verdicts[outcome] = outcome & test->outcomes ? CD_TRUE : CD_FALSE;
    size_t step = test->right.kind == CD_TERM_COLUMN;
    const double *right =
        step ? cd_block_numbers(these->block, test->right.column) : &test->right.number;
    for (size_t i = 0; i < count; i++, right += step)
        truths[i] = verdicts[(left[i] < *right) * CD_LESS + (left[i] == *right) * CD_EQUAL +
                             (left[i] > *right) * CD_GREATER];
}

static void test_any_kind(const cd_condition *condition, const records *these, uint8_t *truths);

static void test_parts(const cd_condition *condition, const records *these, uint8_t *truths) {
    size_t count = these->count;
    g_autofree uint8_t *part = g_malloc(count);
    bool any = condition->kind == CD_ANY;
    memset(truths, any ? CD_FALSE : CD_TRUE, count);
    for (size_t k = 0; k < condition->parts->len; k++) {
        test_any_kind(condition->parts->pdata[k], these, part);
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            uint8_t low = MIN(truths[i], part[i]), high = MAX(truths[i], part[i]);
            truths[i] = any ? high : low;
        }
    }
    if (condition->kind == CD_NOT)
        for (size_t i = 0; i < count; i++) truths[i] = CD_TRUE - truths[i];
}

static void test_any_kind(const cd_condition *condition, const records *these, uint8_t *truths) {
    if (condition->kind <= CD_NOT)
        test_parts(condition, these, truths);
    else if (!is_known(&condition->left, these) ||
             (condition->kind != CD_IS_MISSING && !is_known(&condition->right, these)))
        memset(truths, CD_UNKNOWN, these->count);
    else if (condition->left.is_text)
        test_texts(condition, these, truths);
    else
        test_numbers(condition, these, truths);
}

void cd_condition_test(const cd_condition *condition, const cd_header *header, cd_block *block,
                       uint8_t *truths) {
    test_any_kind(condition, &(records){header, block, block->sample, block->count}, truths);
}

bool cd_condition_excludes(const cd_condition *condition, const cd_header *header, size_t sample) {
    uint8_t truth;
    test_any_kind(condition, &(records){header, NULL, sample, 1}, &truth);
    return truth == CD_FALSE;
}
