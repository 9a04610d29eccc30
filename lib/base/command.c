#include "base/command.h"

#include <dlfcn.h>
#include <getopt.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/blas.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/simd.h"

#define HELP_WIDTH 80
#define HELP_INDENT 28
#define FIRST_LONG_CODE 256
#define SPACE_OF_A_THREAD ((rlim_t)300 << 20)

static struct {
    const char *output;
    int64_t threads, seed;
    bool quiet, help, version;
} common = {.seed = 1};

static const cd_option common_options[] = {
    {"output", 'o', "FILE", "write to FILE, whole or not at all", .text = &common.output,
     .unrecorded = true},
    {"threads", 't', "N", "threads (default: the CPUs that this process may use)",
     .integer = &common.threads, .minimum = 1, .maximum = CD_MAX_THREADS, .unrecorded = true},
    {"seed", 0, "N", "seed of random draws", .integer = &common.seed, .maximum = CD_MAX_INTEGER},
    {"quiet", 'q', NULL, "print only warnings and errors", .flag = &common.quiet,
     .unrecorded = true},
    {"help", 'h', NULL, "print this help", .flag = &common.help},
    {"version", 0, NULL, "print the version", .flag = &common.version},
};

/* --- The value of an option --- */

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

static const char *read_range(const cd_option *option, const char *text, cd_range *range) {
    const char *rest = read_integer(option, text, &range->first);
    range->last = range->first;
    if (rest && *rest == '-') rest = read_integer(option, rest + 1, &range->last);
    return range->first <= range->last ? rest : NULL;
}

static bool set_number(const cd_option *option, const char *text) {
    const char *rest = option->integer ? read_integer(option, text, option->integer)
                       : option->range ? read_range(option, text, option->range)
                                       : read_number(text, option->real);
    if (rest && !*rest && (!option->real || in_range(option, *option->real))) return true;
    const char *what = option->integer ? "a whole number"
                       : option->range ? "N or a rising range A-B, in whole numbers"
                                       : "a number";
    if (option->maximum >= CD_MAX_INTEGER)
        return cd_fail_usage("--%s expects %s of at least %.15g, not '%s'", option->name, what,
                             option->minimum, text);
    return cd_fail_usage("--%s expects %s from %.15g to %.15g, not '%s'", option->name, what,
                         option->minimum, option->maximum, text);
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
    if (option->integer || option->range || option->real) return set_number(option, text);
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

/* --- Help --- */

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

static char *help_text(const cd_command *command, const cd_option *options) {
    GString *help = g_string_new(NULL);
    g_string_printf(help, "chromdom %s: %s\n\nUsage: chromdom %s [OPTION]... %s\n\n", command->name,
                    command->summary, command->name, command->operands);
    append_wrapped(help, command->description, 0);
    g_string_append(help, "\nOptions:\n");
    for (const cd_option *option = options; option->name; option++) append_option(help, option);
    g_string_append_printf(help, "\nExample:\n  %s\n\nSee chromdom-%s(1).\n", command->example,
                           command->name);
    return g_string_free(help, false);
}

/* --- The command line --- */

/* Appends a word as a shell would need it. */
static void record_word(GString *history, const char *word) {
    g_autofree char *valid = g_utf8_make_valid(word, -1);
    bool plain = *valid && strspn(valid, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%") ==
                               strlen(valid);
    g_autofree char *quoted = plain ? NULL : g_shell_quote(valid);
    g_string_append_printf(history, " %s", plain ? valid : quoted);
}

static const cd_option *option_of_code(const cd_option *options, int code) {
    for (int i = 0; options[i].name; i++)
        if (code == FIRST_LONG_CODE + i || (code && code == options[i].letter)) return &options[i];
    return NULL;
}

static bool refuse_option(const cd_option *options, int code, char **argv) {
    const cd_option *option = option_of_code(options, optopt);
    if (option)
        return cd_fail_usage(code == ':' ? "--%s needs a value" : "--%s takes no value",
                             option->name);
    if (optopt) return cd_fail_usage("unknown option -%c; try --help", optopt);
    return cd_fail_usage("unknown option %s; try --help", argv[optind - 1]);
}

static bool read_options(const cd_option *options, int argc, char **argv, GString *history) {
    g_autoptr(GArray) longs = g_array_new(true, false, sizeof(struct option));
    g_autoptr(GString) shorts = g_string_new(":");
    for (const cd_option *option = options; option->name; option++) {
        struct option added = {option->name, !option->flag, NULL,
                               FIRST_LONG_CODE + (int)longs->len};
        g_array_append_val(longs, added);
        if (option->letter)
            g_string_append_printf(shorts, "%c%s", option->letter, option->flag ? "" : ":");
    }
    for (int code;
         (code = getopt_long(argc, argv, shorts->str, (void *)longs->data, NULL)) != -1;) {
        const cd_option *option = option_of_code(options, code);
        if (!option) return refuse_option(options, code, argv);
        if (!cd_option_set(option, optarg)) return false;
        if (option->unrecorded) continue;
        if (code < FIRST_LONG_CODE)
            g_string_append_printf(history, " -%c", code);
        else
            g_string_append_printf(history, " --%s", option->name);
        if (!option->flag) record_word(history, optarg);
    }
    return true;
}

/* --- Running --- */

static bool print_text(const char *text) {
    g_autoptr(cd_output) output = cd_output_open(NULL);
    if (!output) return false;
    fputs(text, cd_output_file(output));
    return cd_output_commit(output);
}

static void die_of_signal(int number) {
    cd_output_discard_all(); // NOLINT(bugprone-signal-handler): it only unlinks
    signal(number, SIG_DFL);
    raise(number);
}

/* GLib raises its one fatal error when an allocation fails. Nothing here may allocate. */
static void die_of_memory(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
                          const char *message G_GNUC_UNUSED, gpointer name) {
    fprintf(stderr, "chromdom %s: error: out of memory\n", (const char *)name);
    cd_output_discard_all();
    _exit(EXIT_FAILURE);
}

/* Under ulimit -v, which some schedulers set, each thread needs room for its stack, its heap and a
 * buffer of OpenBLAS, which would wait for that room for ever. */
static int thread_count(void) {
    rlim_t wanted = (rlim_t)(common.threads ? common.threads : omp_get_max_threads());
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    return (int)CLAMP(space.rlim_cur / SPACE_OF_A_THREAD, 1, wanted);
}

static bool prepare_process(const cd_command *command) {
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
                      die_of_memory, (gpointer)command->name);
    json_set_alloc_funcs(g_malloc, g_free);
    const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        if (signal(fatal[i], die_of_signal) == SIG_IGN) signal(fatal[i], SIG_IGN); /* nohup */
    signal(SIGPIPE, die_of_signal); /* `| head` ends a pipe quietly, whatever the parent set */
    signal(SIGXFSZ, SIG_IGN);       /* a file size limit is reported like a full disk */
    omp_set_num_threads(thread_count());
    omp_set_max_active_levels(1);
    const char *simd = getenv("CHROMDOM_SIMD");
    return !simd || !*simd || cd_simd_choose(simd) || cd_fail_context("CHROMDOM_SIMD");
}

static bool declare_file(const cd_option *option, const char *value) {
    g_auto(GStrv) keywords = g_strsplit(option->keywords ?: "", "|", 0);
    if (!value || g_strv_contains((const char *const *)keywords, value)) return true;
    return option->reads ? cd_output_protect(value, option->reads)
                         : cd_output_declare(value, option->writes);
}

static bool declare_option_files(const cd_option *option) {
    if (!option->reads && !option->writes) return true;
    if (option->text) return declare_file(option, *option->text);
    for (guint i = 0; *option->texts && i < (*option->texts)->len; i++)
        if (!declare_file(option, (*option->texts)->pdata[i])) return false;
    return true;
}

static bool declare_files(const cd_command *command, const cd_call *call) {
    if (!cd_output_protect("-", CD_INPUT_RECORDS)) return false;
    for (size_t i = 0; i < call->operand_count; i++)
        if (!cd_output_protect(call->operands[i], command->reads ?: CD_INPUT_RECORDS)) return false;
    for (const cd_option *option = command->options; option && option->name; option++)
        if (!declare_option_files(option)) return false;
    return cd_output_declare(call->output, command->writes ?: command->choose_output(call));
}

static bool run(const cd_command *command, int argc, char **argv) {
    GArray *all = g_array_new(true, false, sizeof(cd_option)); /* it ends with {0} */
    for (const cd_option *option = command->options; option && option->name; option++)
        g_array_append_vals(all, option, 1);
    g_array_append_vals(all, common_options, G_N_ELEMENTS(common_options));
    g_autofree cd_option *options = (cd_option *)g_array_free(all, false);
    g_autofree char *help = help_text(command, options); /* while defaults still stand */
    g_autoptr(GString) history = g_string_new("chromdom");
    record_word(history, command->name);
    if (!read_options(options, argc, argv, history)) return false;
    if (common.help) return print_text(help);
    if (common.version) return print_text(PACKAGE_STRING "\n");

    size_t count = (size_t)(argc - optind);
    const char *const *operands = (const char *const *)argv + optind;
    if (count < command->fewest_operands)
        return cd_fail_usage("expected %s; try --help", command->operands);
    if (count > command->most_operands)
        return cd_fail_usage("unexpected argument '%s'; try --help",
                             operands[command->most_operands]);
    for (size_t i = 0; i < count; i++) record_word(history, operands[i]);

    cd_message_setup(command->name, common.quiet);
    cd_call call = {operands,    count, operands[0], common.output, (uint64_t)common.seed,
                    history->str};
    if (!cd_blas_check(RTLD_DEFAULT) || !prepare_process(command) || !declare_files(command, &call))
        return false;
    cd_output_watch_reader();
    return command->run(&call);
}

int cd_command_main(const cd_command *command, int argc, char **argv) {
    cd_message_setup(command->name, false);
    bool done = run(command, argc, argv);
    cd_output_forget_files();
    cd_progress_end();
    if (done) return EXIT_SUCCESS;
    cd_output_discard_all();
    cd_message_error(cd_error_message() ? cd_error_message() : "failed for an unknown reason");
    return cd_error_is_usage() ? 2 : EXIT_FAILURE;
}
