#include "base/options.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/limits.h"

#define HELP_WIDTH 80
#define HELP_INDENT 28

static bool in_range(const cd_option *option, double value) {
    return value >= option->minimum && value <= option->maximum;
}

/* Reads the number at the front of `text`, and returns what follows it; NULL if there is none. */
static const char *read_number(const char *text, double *value) {
    char *rest;
    *value = g_ascii_strtod(text, &rest);
    return rest != text && isfinite(*value) ? rest : NULL;
}

static const char *read_integer(const cd_option *option, const char *text, int64_t *integer) {
    double value;
    const char *rest = read_number(text, &value);
    if (!rest || value != floor(value) || fabs(value) > CD_MAX_INTEGER || !in_range(option, value))
        return NULL;
    *integer = (int64_t)value;
    return rest;
}

static bool refuse_number(const cd_option *option, const char *what, const char *text) {
    if (option->maximum >= CD_MAX_INTEGER)
        return cd_fail_usage("--%s expects %s of at least %.15g, not '%s'", option->name, what,
                             option->minimum, text);
    return cd_fail_usage("--%s expects %s from %.15g to %.15g, not '%s'", option->name, what,
                         option->minimum, option->maximum, text);
}

static bool set_integer(const cd_option *option, const char *text) {
    const char *rest = read_integer(option, text, option->integer);
    return (rest && !*rest) || refuse_number(option, "a whole number", text);
}

static bool set_real(const cd_option *option, const char *text) {
    const char *rest = read_number(text, option->real);
    return (rest && !*rest && in_range(option, *option->real)) ||
           refuse_number(option, "a number", text);
}

static bool set_range(const cd_option *option, const char *text) {
    cd_range *range = option->range;
    const char *rest = read_integer(option, text, &range->first);
    range->last = range->first;
    if (rest && *rest == '-') rest = read_integer(option, rest + 1, &range->last);
    return (rest && !*rest && range->first <= range->last) ||
           refuse_number(option, "N or a rising range A-B, in whole numbers", text);
}

static const char size_units[] = "KMGT";

static bool set_size(const cd_option *option, const char *text) {
    double value;
    const char *rest = read_number(text, &value);
    const char *unit = rest && *rest ? strchr(size_units, g_ascii_toupper(*rest)) : NULL;
    if (unit) {
        value = ldexp(value, 10 * (int)(unit - size_units + 1));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    if (rest && g_ascii_toupper(*rest) == 'B') rest++;
    if (!rest || *rest || value < 0 || value > CD_MAX_INTEGER)
        return cd_fail_usage("--%s expects a size such as 500M or 2G, not '%s'", option->name,
                             text);
    *option->size = (int64_t)value;
    return true;
}

static bool set_choice(const cd_option *option, const char *text) {
    g_auto(GStrv) choices = g_strsplit(option->value, "|", 0);
    for (int i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(choices[i], text) != 0) continue;
        *option->choice = i;
        return true;
    }
    g_autofree char *list = g_strjoinv(", ", choices);
    return cd_fail_usage("--%s expects one of %s, not '%s'", option->name, list, text);
}

/* -c a -c b means -c a,b; keeping only the last would leave a column unchanged without a word. */
static void set_text(const cd_option *option, const char *text) {
    bool adds = *option->text && g_str_equal(option->value, "COLS");
    g_autofree char *list = adds ? g_strconcat(*option->text, ",", text, NULL) : NULL;
    *option->text = adds ? g_intern_string(list) : text;
}

bool cd_option_set(const cd_option *option, const char *text) {
    if (option->integer) return set_integer(option, text);
    if (option->real) return set_real(option, text);
    if (option->range) return set_range(option, text);
    if (option->size) return set_size(option, text);
    if (option->choice) return set_choice(option, text);
    if (option->flag) *option->flag = true;
    if (option->text) set_text(option, text);
    if (option->texts) {
        if (!*option->texts) *option->texts = g_ptr_array_new();
        g_ptr_array_add(*option->texts, (gpointer)text);
    }
    return true;
}

static char *default_size(int64_t size) {
    char unit[2] = "";
    for (const char *next = size_units; *next && size % 1024 == 0; next++, size /= 1024)
        unit[0] = *next;
    return g_strdup_printf("%" PRId64 "%s", size, unit);
}

static char *default_text(const cd_option *option) {
    if (option->text) return g_strdup(*option->text);
    if (option->integer && in_range(option, (double)*option->integer))
        return g_strdup_printf("%" PRId64, *option->integer);
    if (option->real && in_range(option, *option->real))
        return g_strdup_printf("%g", *option->real);
    if (option->size && *option->size > 0) return default_size(*option->size);
    if (option->range && in_range(option, (double)option->range->first))
        return option->range->first == option->range->last
                   ? g_strdup_printf("%" PRId64, option->range->first)
                   : g_strdup_printf("%" PRId64 "-%" PRId64, option->range->first,
                                     option->range->last);
    if (!option->choice || *option->choice < 0) return NULL;
    g_auto(GStrv) choices = g_strsplit(option->value, "|", 0);
    return *option->choice < (int)g_strv_length(choices) ? g_strdup(choices[*option->choice])
                                                         : NULL;
}

/* Continues the last line of `help`, which is `indent` long. */
static void append_wrapped(GString *help, const char *text, size_t indent) {
    size_t column = indent;
    while (*text) {
        size_t word = strcspn(text, " \n");
        if (column > indent && column + 1 + word > HELP_WIDTH) {
            g_string_append_printf(help, "\n%*s", (int)indent, "");
            column = indent;
        }
        const char *space = column > indent ? " " : "";
        g_string_append_printf(help, "%s%.*s", space, (int)word, text);
        column += strlen(space) + word;
        text += word;
        if (*text == '\n') {
            g_string_append_printf(help, "\n%*s", (int)indent, "");
            column = indent;
        }
        if (*text) text++;
    }
    g_string_append_c(help, '\n');
}

static void append_option(GString *help, const cd_option *option) {
    size_t before = help->len;
    if (option->letter)
        g_string_append_printf(help, "  -%c, --%s", option->letter, option->name);
    else
        g_string_append_printf(help, "      --%s", option->name);
    if (option->value) g_string_append_printf(help, " %s", option->value);
    size_t used = help->len - before;
    if (used + 2 > HELP_INDENT) {
        g_string_append_c(help, '\n');
        used = 0;
    }
    g_string_append_printf(help, "%*s", (int)(HELP_INDENT - used), "");
    g_autofree char *value = default_text(option);
    g_autofree char *text =
        value ? g_strdup_printf("%s (default %s)", option->help, value) : g_strdup(option->help);
    append_wrapped(help, text, HELP_INDENT);
}

char *cd_options_help(const cd_command *command, const GArray *options) {
    GString *help = g_string_new(NULL);
    g_string_printf(help, "chromdom %s: %s\n\nUsage: chromdom %s [OPTION]... %s\n\n", command->name,
                    command->summary, command->name, command->operands);
    append_wrapped(help, command->description, 0);
    g_string_append(help, "\nOptions:\n");
    for (guint i = 0; i < options->len; i++)
        append_option(help, &g_array_index(options, cd_option, i));
    g_string_append_printf(help, "\nExample:\n  %s\n\nSee chromdom-%s(1).\n", command->example,
                           command->name);
    return g_string_free(help, false);
}
