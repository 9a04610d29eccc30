/*     any        = all {"or" all}
 *     all        = factor {"and" factor}
 *     factor     = "not" factor | "(" any ")" | comparison
 *     comparison = column [operator value | ["not"] "in" "(" value {"," value} ")"]  */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "formats/genome/chromosomes.h"
#include "jobs/records/condition.h"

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
    g_autoptr(cd_condition) negation = condition_new(CD_NOT);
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
    if (*self->at)
        cd_fail_usage("expected %s at '%.20s'", what, self->at);
    else
        cd_fail_usage("expected %s at the end", what);
    return NULL;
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

static bool find_column(const cd_header *header, const char *name, cd_term *term) {
    size_t column = cd_header_find(header, name);
    if (column != CD_NONE)
        *term =
            (cd_term){CD_TERM_COLUMN, header->columns[column].type == CD_TEXT, .column = column};
    else if (g_strcmp0(name, header->sequence_name) == 0)
        *term = (cd_term){CD_TERM_SEQUENCE, .is_text = true};
    else if (strcmp(name, "sample") == 0)
        *term = (cd_term){CD_TERM_SAMPLE, .is_text = true};
    else
        return false;
    return true;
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
    return outcomes != CD_EQUAL && outcomes != (CD_LESS | CD_GREATER);
}

static bool read_value(const parser *self, cd_condition *test, const char *word, char quote) {
    const cd_term *left = &test->left;
    double number = NAN;
    bool is_number = cd_number_parse(word, strlen(word), &number) && !isnan(number);
    cd_term column;
    bool may_be_column = quote == '`' || (!quote && !is_number && test->kind == CD_COMPARES);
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
    bool chromosome = left->kind == CD_TERM_SEQUENCE && test->kind == CD_COMPARES;
    test->right =
        (cd_term){CD_TERM_CONSTANT, left->is_text, .number = number,
                  .text = chromosome ? spelling_in_stream(self->header, word) : g_strdup(word)};
    return true;
}

static cd_condition *parse_value(parser *self, cd_term left, unsigned kind, unsigned outcomes) {
    char quote;
    g_autofree char *word = take_word(self, "a value", &quote);
    if (!word) return NULL;
    g_autoptr(cd_condition) test = condition_new(kind);
    test->left = left;
    test->outcomes = outcomes;
    if (kind == CD_MATCHES && !left.is_text) return cd_fail_null("~ matches text, not numbers");
    if (kind == CD_COMPARES && !is_ordering(outcomes) && (quote ? !*word : !strcmp(word, "NA"))) {
        test->kind = CD_IS_MISSING;
        return outcomes == CD_EQUAL ? g_steal_pointer(&test) : negated(g_steal_pointer(&test));
    }
    return read_value(self, test, word, quote) ? g_steal_pointer(&test) : NULL;
}

static cd_condition *parse_list(parser *self, cd_term left) {
    if (!accept(self, "(")) return expected(self, "'('");
    g_autoptr(cd_condition) any = condition_new(CD_ANY);
    do {
        if (!add_part(any, parse_value(self, left, CD_COMPARES, CD_EQUAL))) return NULL;
    } while (accept(self, ","));
    return accept(self, ")") ? g_steal_pointer(&any) : expected(self, "',' or ')'");
}

/* A column of numbers alone, such as `significant`, is true where it is not 0. */
static cd_condition *parse_flag(const parser *self, cd_term left) {
    if (left.is_text) return expected(self, "a comparison");
    cd_condition *test = condition_new(CD_COMPARES);
    test->left = left;
    test->right.kind = CD_TERM_CONSTANT;
    test->outcomes = CD_LESS | CD_GREATER;
    return test;
}

static cd_condition *parse_comparison(parser *self) {
    static const struct {
        const char *symbol;
        unsigned outcomes;
    } operators[] = {{"<=", CD_LESS | CD_EQUAL},
                     {">=", CD_GREATER | CD_EQUAL},
                     {"!=", CD_LESS | CD_GREATER},
                     {"==", CD_EQUAL},
                     {"=", CD_EQUAL},
                     {"<", CD_LESS},
                     {">", CD_GREATER}};
    char quote;
    g_autofree char *name = take_word(self, "a column", &quote);
    cd_term left;
    if (!name) return NULL;
    if (!find_column(self->header, name, &left)) {
        cd_header_require(self->header, name);
        return NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
        if (accept(self, operators[i].symbol))
            return parse_value(self, left, CD_COMPARES, operators[i].outcomes);
    if (accept(self, "~")) return parse_value(self, left, CD_MATCHES, CD_EQUAL);
    if (accept(self, "!~")) return negated(parse_value(self, left, CD_MATCHES, CD_EQUAL));
    if (accept(self, "in")) return parse_list(self, left);
    if (!accept(self, "not")) return parse_flag(self, left);
    return accept(self, "in") ? negated(parse_list(self, left)) : expected(self, "'in'");
}

static cd_condition *parse_chain(parser *self, unsigned kind);

static cd_condition *parse_group(parser *self) {
    g_autoptr(cd_condition) inner = parse_chain(self, CD_ANY);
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
    static const char *const joins[][3] = {
        [CD_ALL] = {"and", "&&", "&"}, [CD_ANY] = {"or", "||", "|"}};
    const char *const *join = joins[kind];
    g_autoptr(cd_condition) chain = condition_new(kind);
    do {
        if (!add_part(chain, kind == CD_ANY ? parse_chain(self, CD_ALL) : parse_factor(self)))
            return NULL;
    } while (accept(self, join[0]) || accept(self, join[1]) || accept(self, join[2]));
    return chain->parts->len == 1 ? g_ptr_array_steal_index(chain->parts, 0)
                                  : g_steal_pointer(&chain);
}

cd_condition *cd_condition_parse(const GPtrArray *texts, const cd_header *header) {
    g_autoptr(cd_condition) all = condition_new(CD_ALL);
    for (size_t i = 0; texts && i < texts->len; i++) {
        parser self = {header, texts->pdata[i], 0};
        if (add_part(all, parse_chain(&self, CD_ANY))) {
            if (!*self.at) continue;
            expected(&self, "a comparison, 'and' or 'or'");
        }
        cd_fail_context("--where '%.60s'", (const char *)texts->pdata[i]);
        return NULL;
    }
    return g_steal_pointer(&all);
}
