#include "base/command.h"

#include <getopt.h>
#include <jansson.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/message.h"
#include "base/options.h"
#include "base/simd.h"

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

/* Appends a word as a shell would need it. */
static void record_word(GString *history, const char *word) {
    g_autofree char *valid = g_utf8_make_valid(word, -1);
    bool plain = *valid && strspn(valid, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%") ==
                               strlen(valid);
    g_autofree char *quoted = plain ? NULL : g_shell_quote(valid);
    g_string_append_printf(history, " %s", plain ? valid : quoted);
}

static const cd_option *option_of_code(const GArray *options, int code) {
    for (guint i = 0; i < options->len; i++) {
        const cd_option *option = &g_array_index(options, cd_option, i);
        if (code == FIRST_LONG_CODE + (int)i || (code && code == option->letter)) return option;
    }
    return NULL;
}

static bool refuse_option(const GArray *options, int code, char **argv) {
    const cd_option *option = option_of_code(options, optopt);
    if (option)
        return cd_fail_usage(code == ':' ? "--%s needs a value" : "--%s takes no value",
                             option->name);
    if (optopt) return cd_fail_usage("unknown option -%c; try --help", optopt);
    return cd_fail_usage("unknown option %s; try --help", argv[optind - 1]);
}

static bool read_options(const GArray *options, int argc, char **argv, GString *history) {
    g_autofree struct option *longs = g_new0(struct option, options->len + 1);
    g_autoptr(GString) shorts = g_string_new(":");
    for (guint i = 0; i < options->len; i++) {
        const cd_option *option = &g_array_index(options, cd_option, i);
        longs[i] = (struct option){option->name, !option->flag, NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            g_string_append_printf(shorts, "%c%s", option->letter, option->flag ? "" : ":");
    }
    for (int code; (code = getopt_long(argc, argv, shorts->str, longs, NULL)) != -1;) {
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

static bool is_keyword(const cd_option *option, const char *value) {
    g_auto(GStrv) keywords = g_strsplit(option->keywords ? option->keywords : "", "|", 0);
    return g_strv_contains((const char *const *)keywords, value);
}

static bool declare_file(const cd_option *option, const char *value) {
    if (!value || is_keyword(option, value)) return true;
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
        if (!cd_output_protect(call->operands[i],
                               command->reads ? command->reads : CD_INPUT_RECORDS))
            return false;
    for (const cd_option *option = command->options; option && option->name; option++)
        if (!declare_option_files(option)) return false;
    return cd_output_declare(call->output,
                             command->writes ? command->writes : command->choose_output(call));
}

static bool run(const cd_command *command, int argc, char **argv) {
    g_autoptr(GArray) options = g_array_new(false, false, sizeof(cd_option));
    for (const cd_option *option = command->options; option && option->name; option++)
        g_array_append_vals(options, option, 1);
    g_array_append_vals(options, common_options, G_N_ELEMENTS(common_options));
    g_autofree char *help = cd_options_help(command, options); /* while defaults still stand */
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
    if (!prepare_process(command) || !declare_files(command, &call)) return false;
    cd_output_watch_reader();
    return command->run(&call);
}

int cd_command_main(const cd_command *command, int argc, char **argv) {
    cd_message_setup(command->name, false);
    bool done = run(command, argc, argv);
    cd_output_forget_files();
    cd_progress_end();
    if (done) return EXIT_SUCCESS;
    cd_message_error(cd_error_message() ? cd_error_message() : "failed for an unknown reason");
    return cd_error_is_usage() ? 2 : EXIT_FAILURE;
}
