/* Conditions are parsed into a tree, which is then tested on a block of records at a time.
 *
 *     any        = all {"or" all}
 *     all        = factor {"and" factor}
 *     factor     = "not" factor | "(" any ")" | comparison
 *     comparison = column [operator value | ["not"] "in" "(" value {"," value} ")"]  */
#include "jobs/records/condition.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "formats/genome/chromosomes.h"
#include "stream/design.h"

/* A comparison accepts a set of outcomes. */
enum { LESS = 1, EQUAL = 2, GREATER = 4 };

typedef struct {
    enum {
        OPERAND_COLUMN,
        OPERAND_SAMPLE,
        OPERAND_FACTOR,
        OPERAND_SEQUENCE,
        OPERAND_CONSTANT
    } kind;
    bool is_text;
    size_t column; /* or factor */
    double number;
    char *text;
} operand;

struct cd_condition {
    enum { ALL, ANY, NOT, COMPARES, MATCHES, IS_MISSING } kind;
    GPtrArray *parts; /* conditions, of the first three kinds */
    operand left, right;
    unsigned outcomes; /* of COMPARES */
};

enum { DEEPEST = 100 };

#define SYMBOLS "()<>=!~&|,"
#define QUOTES "'\"`"

typedef struct {
    const cd_header *header;
    const char *at;
    size_t depth;
} parser;

static cd_condition *condition_new(unsigned kind) {
    cd_condition *condition = g_new0(cd_condition, 1);
    condition->kind = kind;
    condition->parts = g_ptr_array_new_with_free_func((GDestroyNotify)cd_condition_free);
    return condition;
}

void cd_condition_free(cd_condition *condition) {
    if (!condition) return;
    g_ptr_array_unref(condition->parts);
    g_free(condition->right.text);
    g_free(condition);
}

static bool add_part(cd_condition *whole, cd_condition *part) {
    if (part) g_ptr_array_add(whole->parts, part);
    return part != NULL;
}

static cd_condition *negated(cd_condition *part) {
    g_autoptr(cd_condition) negation = condition_new(NOT);
    return add_part(negation, part) ? g_steal_pointer(&negation) : NULL;
}

static size_t word_length(const char *text) { return strcspn(text, SYMBOLS QUOTES " \t\r\n"); }

/* Moves past a symbol, or a whole keyword in any letter case, if it comes next. */
static bool accept(parser *self, const char *token) {
    while (g_ascii_isspace(*self->at)) self->at++;
    size_t length = strlen(token);
    if (g_ascii_strncasecmp(self->at, token, length) != 0) return false;
    if (g_ascii_isalpha(*token) && word_length(self->at) != length) return false;
    self->at += length;
    return true;
}

static void *expected(const parser *self, const char *what) {
    if (!*self->at) return cd_fail_usage_null("expected %s at the end", what);
    return cd_fail_usage_null("expected %s at '%.20s'", what, self->at);
}

/* A bare word, whose `quote` is 0, or what stands between quotes. */
static char *take_word(parser *self, const char *what, char *quote) {
    accept(self, "");
    *quote = (char)(*self->at && strchr(QUOTES, *self->at) ? *self->at : 0);
    const char *first = self->at + (*quote != 0);
    const char *end = *quote ? strchr(first, *quote) : first + word_length(first);
    if (!end) return expected(self, "a closing quote");
    if (end == self->at) return expected(self, what);
    self->at = end + (*quote != 0);
    return g_strndup(first, (size_t)(end - first));
}

static bool find_column(const cd_header *header, const char *name, operand *side) {
    size_t column = cd_header_find(header, name);
    if (column != CD_NONE)
        *side =
            (operand){OPERAND_COLUMN, header->columns[column].type == CD_TEXT, .column = column};
    else if (g_strcmp0(name, header->sequence_name) == 0)
        *side = (operand){OPERAND_SEQUENCE, .is_text = true};
    else if (strcmp(name, "sample") == 0)
        *side = (operand){OPERAND_SAMPLE, .is_text = true};
    else
        return false;
    return true;
}

/* Only on the left of a comparison, so that a factor's name stays a plain word on the right. */
static bool find_factor(const cd_header *header, const char *name, operand *side) {
    for (size_t f = 0; f < header->design->len; f++) {
        if (g_ascii_strcasecmp(cd_design_factor(header, f), name) != 0) continue;
        *side = (operand){OPERAND_FACTOR, .is_text = true, .column = f};
        return true;
    }
    return false;
}

/* So that chrom==1 finds chr1. A name that the stream lacks stays, since != may well name one. */
static char *spelling_in_stream(const cd_header *header, const char *name) {
    if (cd_names_find(header->chromosomes, name) != CD_NONE) return g_strdup(name);
    g_autoptr(cd_chromosome_matcher) matcher =
        cd_chromosome_matcher_new("--where", header->chromosomes, "the stream");
    size_t found = cd_chromosome_matcher_find(matcher, name);
    bool matched = found != CD_NONE && cd_chromosome_matcher_finish(matcher);
    return g_strdup(matched ? cd_names_at(header->chromosomes, found) : name);
}

static bool is_ordering(unsigned outcomes) {
    return outcomes != EQUAL && outcomes != (LESS | GREATER);
}

static bool read_value(const parser *self, cd_condition *test, const char *word, char quote) {
    const operand *left = &test->left;
    double number = NAN;
    bool is_number = cd_number_parse(word, strlen(word), &number) && !isnan(number);
    operand column;
    bool may_be_column = quote == '`' || (!quote && !is_number && test->kind == COMPARES);
    if (may_be_column && find_column(self->header, word, &column) &&
        column.is_text == left->is_text) {
        test->right = column;
        return true;
    }
    if (quote == '`' || (!left->is_text && !is_number))
        return cd_fail("expected %s, not '%s'",
                       left->is_text ? "a column of text" : "a number or a column of numbers",
                       word);
    if (left->is_text && is_number && !quote && is_ordering(test->outcomes))
        return cd_fail("the column holds text, which cannot be more or less than the number %s",
                       word);
    bool chromosome = left->kind == OPERAND_SEQUENCE && test->kind == COMPARES;
    test->right =
        (operand){OPERAND_CONSTANT, left->is_text, .number = number,
                  .text = chromosome ? spelling_in_stream(self->header, word) : g_strdup(word)};
    return true;
}

static cd_condition *parse_value(parser *self, operand left, unsigned kind, unsigned outcomes) {
    char quote;
    g_autofree char *word = take_word(self, "a value", &quote);
    if (!word) return NULL;
    g_autoptr(cd_condition) test = condition_new(kind);
    test->left = left;
    test->outcomes = outcomes;
    if (kind == MATCHES && !left.is_text) return cd_fail_null("~ matches text, not numbers");
    if (kind == COMPARES && !is_ordering(outcomes) && (quote ? !*word : !strcmp(word, "NA"))) {
        test->kind = IS_MISSING;
        return outcomes == EQUAL ? g_steal_pointer(&test) : negated(g_steal_pointer(&test));
    }
    return read_value(self, test, word, quote) ? g_steal_pointer(&test) : NULL;
}

static cd_condition *parse_list(parser *self, operand left) {
    if (!accept(self, "(")) return expected(self, "'('");
    g_autoptr(cd_condition) any = condition_new(ANY);
    do {
        if (!add_part(any, parse_value(self, left, COMPARES, EQUAL))) return NULL;
    } while (accept(self, ","));
    return accept(self, ")") ? g_steal_pointer(&any) : expected(self, "',' or ')'");
}

/* A column of numbers alone, such as `significant`, is true where it is not 0. */
static cd_condition *parse_flag(const parser *self, operand left) {
    if (left.is_text) return expected(self, "a comparison");
    cd_condition *test = condition_new(COMPARES);
    test->left = left;
    test->right.kind = OPERAND_CONSTANT;
    test->outcomes = LESS | GREATER;
    return test;
}

static cd_condition *parse_comparison(parser *self) {
    static const struct {
        const char *symbol;
        unsigned outcomes;
    } operators[] = {{"<=", LESS | EQUAL},   {">=", GREATER | EQUAL},
                     {"!=", LESS | GREATER}, {"==", EQUAL},
                     {"=", EQUAL},           {"<", LESS},
                     {">", GREATER}};
    char quote;
    g_autofree char *name = take_word(self, "a column", &quote);
    operand left;
    if (!name) return NULL;
    if (!find_column(self->header, name, &left) && !find_factor(self->header, name, &left)) {
        cd_header_require(self->header, name);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
        if (accept(self, operators[i].symbol))
            return parse_value(self, left, COMPARES, operators[i].outcomes);
    if (accept(self, "~")) return parse_value(self, left, MATCHES, EQUAL);
    if (accept(self, "!~")) return negated(parse_value(self, left, MATCHES, EQUAL));
    if (accept(self, "in")) return parse_list(self, left);
    if (!accept(self, "not")) return parse_flag(self, left);
    return accept(self, "in") ? negated(parse_list(self, left)) : expected(self, "'in'");
}

static cd_condition *parse_chain(parser *self, unsigned kind);

static cd_condition *parse_group(parser *self) {
    g_autoptr(cd_condition) inner = parse_chain(self, ANY);
    if (!inner) return NULL;
    return accept(self, ")") ? g_steal_pointer(&inner) : expected(self, "'and', 'or' or ')'");
}

static cd_condition *parse_factor(parser *self) {
    if (self->depth == DEEPEST) return expected(self, "less nesting");
    self->depth++;
    cd_condition *factor = accept(self, "not") || accept(self, "!") ? negated(parse_factor(self))
                           : accept(self, "(")                      ? parse_group(self)
                                                                    : parse_comparison(self);
    self->depth--;
    return factor;
}

static cd_condition *parse_chain(parser *self, unsigned kind) {
    static const char *const joins[][3] = {[ALL] = {"and", "&&", "&"}, [ANY] = {"or", "||", "|"}};
    const char *const *join = joins[kind];
    g_autoptr(cd_condition) chain = condition_new(kind);
    do {
        if (!add_part(chain, kind == ANY ? parse_chain(self, ALL) : parse_factor(self)))
            return NULL;
    } while (accept(self, join[0]) || accept(self, join[1]) || accept(self, join[2]));
    return chain->parts->len == 1 ? g_ptr_array_steal_index(chain->parts, 0)
                                  : g_steal_pointer(&chain);
}

cd_condition *cd_condition_parse(const GPtrArray *texts, const cd_header *header) {
    g_autoptr(cd_condition) all = condition_new(ALL);
    for (size_t i = 0; texts && i < texts->len; i++) {
        parser self = {header, texts->pdata[i], 0};
        if (add_part(all, parse_chain(&self, ANY))) {
            if (!*self.at) continue;
            expected(&self, "a comparison, 'and' or 'or'");
        }
        return cd_fail_context_null("--where '%.60s'", (const char *)texts->pdata[i]);
    }
    return g_steal_pointer(&all);
}

/* Records to be tested; with no block, one record of which only the sample is known. */
typedef struct {
    const cd_header *header;
    cd_block *block;
    size_t sample, count;
} records;

static bool is_known(const operand *side, const records *these) {
    return these->block || side->kind == OPERAND_SAMPLE || side->kind == OPERAND_FACTOR ||
           side->kind == OPERAND_CONSTANT;
}

/* Either a text for each record, or one for all. */
typedef struct {
    const char *const *each;
    const char *all;
} texts;

static texts texts_of(const operand *side, const records *these) {
    const cd_header *header = these->header;
    switch (side->kind) {
    case OPERAND_COLUMN: return (texts){.each = cd_block_texts(these->block, side->column)};
    case OPERAND_SAMPLE: return (texts){.all = cd_names_at(header->samples, these->sample)};
    case OPERAND_FACTOR:
        return (texts){
            .all = cd_header_level(header, cd_design_factor(header, side->column), these->sample)};
    case OPERAND_SEQUENCE:
        return (texts){.all = cd_names_at(header->chromosomes, these->block->chromosome)};
    default: return (texts){.all = side->text};
    }
}

static uint8_t test_text(const cd_condition *test, const char *left, const char *right) {
    if (test->kind == IS_MISSING) return *left ? CD_FALSE : CD_TRUE;
    if (!*left || !*right) return CD_UNKNOWN;
    int order = test->kind == MATCHES ? fnmatch(right, left, 0) : strcmp(left, right);
    unsigned outcome = order < 0 ? LESS : order > 0 ? GREATER : EQUAL;
    return outcome & test->outcomes ? CD_TRUE : CD_FALSE;
}

/* Labels repeat as the very same pointer, so a run of one is tested once. */
static void test_texts(const cd_condition *test, const records *these, uint8_t *truths) {
    texts left = texts_of(&test->left, these);
    texts right = test->kind == IS_MISSING ? (texts){.all = ""} : texts_of(&test->right, these);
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
    if (test->kind == IS_MISSING) {
        for (size_t i = 0; i < count; i++) truths[i] = isnan(left[i]) ? CD_TRUE : CD_FALSE;
        return;
    }
    /* By outcome; a missing value gives none of the three. A table spares unpredictable branches.
     */
    uint8_t verdicts[GREATER + 1] = {CD_UNKNOWN};
    for (unsigned outcome = LESS; outcome <= GREATER; outcome *= 2)
        verdicts[outcome] = outcome & test->outcomes ? CD_TRUE : CD_FALSE;
    size_t step = test->right.kind == OPERAND_COLUMN;
    const double *right =
        step ? cd_block_numbers(these->block, test->right.column) : &test->right.number;
    for (size_t i = 0; i < count; i++, right += step)
        truths[i] = verdicts[(left[i] < *right) * LESS + (left[i] == *right) * EQUAL +
                             (left[i] > *right) * GREATER];
}

static void test_any_kind(const cd_condition *condition, const records *these, uint8_t *truths);

static void test_parts(const cd_condition *condition, const records *these, uint8_t *truths) {
    size_t count = these->count;
    g_autofree uint8_t *part = g_malloc(count);
    bool any = condition->kind == ANY;
    memset(truths, any ? CD_FALSE : CD_TRUE, count);
    for (size_t k = 0; k < condition->parts->len; k++) {
        test_any_kind(condition->parts->pdata[k], these, part);
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            uint8_t low = MIN(truths[i], part[i]), high = MAX(truths[i], part[i]);
            truths[i] = any ? high : low;
        }
    }
    if (condition->kind == NOT)
        for (size_t i = 0; i < count; i++) truths[i] = CD_TRUE - truths[i];
}

static void test_any_kind(const cd_condition *condition, const records *these, uint8_t *truths) {
    if (condition->kind <= NOT)
        test_parts(condition, these, truths);
    else if (!is_known(&condition->left, these) ||
             (condition->kind != IS_MISSING && !is_known(&condition->right, these)))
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

/* Whether the condition is the same for all records of a sample. */
static bool is_of_samples(const cd_condition *condition, const records *these) {
    for (size_t k = 0; k < condition->parts->len; k++)
        if (!is_of_samples(condition->parts->pdata[k], these)) return false;
    return condition->kind <= NOT ||
           (is_known(&condition->left, these) &&
            (condition->kind == IS_MISSING || is_known(&condition->right, these)));
}

/* A sample whose level is unknown has no record that stays, though nothing is false of it. */
bool cd_condition_excludes(const cd_condition *condition, const cd_header *header, size_t sample) {
    for (size_t k = 0; condition->kind == ALL && k < condition->parts->len; k++)
        if (cd_condition_excludes(condition->parts->pdata[k], header, sample)) return true;
    const records one = {header, NULL, sample, 1};
    uint8_t truth;
    test_any_kind(condition, &one, &truth);
    return truth == CD_FALSE || (truth == CD_UNKNOWN && is_of_samples(condition, &one));
}
