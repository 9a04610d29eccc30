/* The libFuzzer program. A target is a table, targets/NAME, which FUZZ_TARGET names. Each line is
 *
 *     SEED FORM PIPE
 *
 * An input's first byte picks a line, and the rest stands for the @ in PIPE, which then runs
 * through the real filters. FORM says how the bytes are given: see `forms`. SEED is a file that
 * make-seeds writes; it starts the corpus, and lends its name to the fuzzed file.
 *
 * Beside the sanitizers' checks, a filter that fails must say why and leave no output, and a stream
 * that it writes must read back. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "hmm/model/plugins.h"
#include "stream/codec.h"
#include "stream/source.h"
#include "wrap.h"

/* A few bytes can rightly ask for billions of bins. Such runs end as on a full disk. */
#define LARGEST_OUTPUT (192 << 10)
#define MOST_OPTIONS 32
#define MOST_WORDS 32

typedef struct {
    const char *name;
    void (*write)(const char *path, const uint8_t *bytes, size_t size); /* NULL: an argument */
    bool names_files; /* so it is kept inside the working folder */
} form;

static const form forms[] = {{"file", fuzz_write_plain, false},
                             {"sealed", fuzz_write_sealed, false},
                             {"bgzf", fuzz_write_bgzf, false},
                             {"sheet", fuzz_write_plain, true},
                             {"word", NULL, true}};

static GHashTable *commands;
static GPtrArray *lines; /* the words of each */

int fuzz_enroll(const cd_command *command, int argc G_GNUC_UNUSED, char **argv G_GNUC_UNUSED) {
    if (!commands) commands = g_hash_table_new(g_str_hash, g_str_equal);
    return g_hash_table_insert(commands, (char *)command->name,
                               g_memdup2(command, sizeof *command));
}

/* A filter that runs out of memory calls _exit(), which libFuzzer would not notice. */
void __wrap__exit(int status G_GNUC_UNUSED) { abort(); } // NOLINT: the linker's name

/* GLib's own abandons its table whenever that grows, which a long run would report as a leak. */
const char *g_intern_string(const char *string) {
    static GStringChunk *strings;
    static GMutex mutex;
    if (!string) return NULL;
    g_mutex_lock(&mutex);
    if (!strings) strings = g_string_chunk_new(1 << 16);
    const char *interned = g_string_chunk_insert_const(strings, string);
    g_mutex_unlock(&mutex);
    return interned;
}

static cd_piece target_of(const cd_option *option) {
    if (option->flag) return (cd_piece){option->flag, sizeof(bool)};
    if (option->text) return (cd_piece){option->text, sizeof(char *)};
    if (option->texts) return (cd_piece){option->texts, sizeof(void *)};
    if (option->choice) return (cd_piece){option->choice, sizeof(int)};
    if (option->real) return (cd_piece){option->real, sizeof(double)};
    if (option->range) return (cd_piece){option->range, sizeof(cd_range)};
    return (cd_piece){option->size ? option->size : option->integer, sizeof(int64_t)};
}

/* A filter's settings are static, so they are put back for its next run. */
static int run_afresh(const cd_command *command, char **argv) {
    cd_range defaults[MOST_OPTIONS]; /* the widest kind of value */
    const cd_option *options = command->options;
    size_t count = 0;
    for (; options[count].name; count++)
        memcpy(&defaults[count], target_of(&options[count]).bytes, target_of(&options[count]).size);
    cd_error_clear();
    optind = 0;
    int status = cd_command_main(command, (int)g_strv_length(argv), argv);
    for (size_t i = 0; i < count; i++) {
        if (options[i].texts && *options[i].texts) g_ptr_array_unref(*options[i].texts);
        memcpy((void *)target_of(&options[i]).bytes, &defaults[i], target_of(&options[i]).size);
    }
    return status;
}

static void limit_files(rlim_t size) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void check_output(void) {
    FILE *file = fopen("output", "rb");
    g_assert(file);
    bool is_stream = getc(file) == (unsigned char)CD_STREAM_MAGIC[0];
    fclose(file);
    if (!is_stream) return;
    g_autoptr(cd_source) source = cd_source_open("output");
    if (!source || !cd_source_each(source, NULL, NULL)) g_error("%s", cd_error_message());
}

/* Runs the words up to a "|", and steps past them. */
static bool run_stage(char ***words, char *fuzzed, bool piped) {
    const cd_command *command = g_hash_table_lookup(commands, **words);
    g_assert(command);
    char *argv[MOST_WORDS] = {0}, **next = argv;
    for (; **words && !g_str_equal(**words, "|"); ++*words)
        *next++ = g_str_equal(**words, "@") ? fuzzed : **words;
    if (**words) ++*words;
    *next++ = "-t1";
    *next++ = "-ooutput";
    *next = piped ? "piped" : NULL;

    limit_files(LARGEST_OUTPUT);
    int status = run_afresh(command, argv);
    limit_files(RLIM_INFINITY);
    if (status != 0) {
        g_assert(cd_error_message() && access("output", F_OK) != 0);
        return false;
    }
    g_assert(!cd_error_message());
    check_output();
    return rename("output", "piped") == 0;
}

static const form *form_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (g_str_equal(forms[i].name, name)) return &forms[i];
    g_error("no form '%s'", name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0) return 0;
    char **words = lines->pdata[bytes[0] % lines->len];
    const form *how = form_named(words[1]);
    bytes++, size--;
    if (how->names_files && memchr(bytes, '/', size)) return 0;
    g_autofree char *fuzzed =
        how->write ? g_strconcat("fuzzed-", words[0], NULL) : g_strndup((const char *)bytes, size);
    if (how->write) how->write(fuzzed, bytes, size);
    words += 2;
    for (bool piped = false; *words && run_stage(&words, fuzzed, piped);) piped = true;
    return 0;
}

int LLVMFuzzerInitialize(int *argc G_GNUC_UNUSED, char ***argv G_GNUC_UNUSED) {
    g_autofree char *text = NULL;
    const char *target = g_getenv("FUZZ_TARGET");
    if (!target || !g_file_get_contents(target, &text, NULL, NULL))
        g_error("FUZZ_TARGET must name a file in tests/fuzz/targets");
    g_auto(GStrv) rows = g_strsplit(text, "\n", -1);
    lines = g_ptr_array_new();
    for (char **row = rows, **words; *row; row++)
        if (g_shell_parse_argv(*row, NULL, &words, NULL)) g_ptr_array_add(lines, words);

    /* libFuzzer counts only the code that is loaded when it starts. */
    g_auto(GStrv) plugins = cd_plugins_names();
    for (char **name = plugins; *name; name++) cd_plugins_find(*name);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    signal(SIGTRAP, __wrap__exit); /* how GLib dies */
    unlink("output");              /* from a run that crashed */
    return 0;
}
