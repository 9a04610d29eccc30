/* An output is written to a nameless file in its folder, so that even SIGKILL leaves nothing
 * behind. Network file systems have no such files; there it has a hidden name, which the signal
 * handlers remove. Either way a rename puts it in place. */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/compressor.h"
#include "base/error.h"

#define BUFFER_SIZE (64 << 10)
#define PIPE_SIZE (1 << 20)
#define MOST_OPEN 128 /* of a folder's files; further ones wait under hidden names */
#define MOST_LINKS 40 /* in a chain, as in Linux */
#define WATCH_NANOSECONDS 100000000

struct cd_output {
    char *name; /* for messages */
    cd_output_kind kind;

    /* Where the name leads. */
    char *target;  /* after symbolic links; NULL for standard output */
    int inherited; /* the descriptor that it names, or -1 */
    bool exists;
    struct stat status; /* zeros unless it exists */
    bool direct;        /* it is written as it stands, and not replaced */
    cd_compression compression;

    /* While it is open. */
    FILE *file;
    char *buffer;
    FILE *compressor; /* which writes to `file` */
    char *working;    /* opens the unfinished file */
    bool nameless, watched;
    bool whole; /* all of it has been given, and no write has failed */
};

typedef struct {
    cd_input_kind kind;
    char path[];
} protected_input;

static GSList *protected_inputs, *declared_outputs;

static bool fail_to_write(const cd_output *output) {
    return cd_fail_errno("cannot write %s", output->name);
}

/* --- Where a name leads --- */

/* /dev/stdout, /dev/fd/N and their like lead to a link in /proc that stands for an open file. */
static bool names_descriptor(cd_output *output, const char *folder) {
    g_autofree char *real = realpath(folder, NULL);
    if (!real || !g_pattern_match_simple("/proc/*/fd", real)) return false;
    g_autofree char *self = realpath("/proc/self", NULL);
    if (self && g_str_has_prefix(real, self) && real[strlen(self)] == '/')
        output->inherited = (int)strtol(strrchr(output->target, '/') + 1, NULL, 10);
    return true;
}

/* Unlike realpath(), this also reaches a file that does not exist yet. */
static void follow_links(cd_output *output) {
    char next[PATH_MAX];
    for (int links = 0; links < MOST_LINKS; links++) {
        size_t length = strlen(output->target);
        while (output->kind == CD_OUTPUT_FOLDER && length > 1 && output->target[length - 1] == '/')
            output->target[--length] = '\0';
        ssize_t size = readlink(output->target, next, sizeof next - 1);
        if (size < 0) return;
        next[size] = '\0';
        g_autofree char *folder = g_path_get_dirname(output->target);
        if (names_descriptor(output, folder)) {
            output->direct = true;
            return;
        }
        g_free(output->target);
        output->target = *next == '/' ? g_strdup(next) : g_build_filename(folder, next, NULL);
    }
}

static bool choose_compression(cd_output *output) {
    output->compression = cd_compression_of_name(output->name);
    if (!output->compression) output->compression = cd_compression_of_name(output->target);
    if (!output->compression || output->kind == CD_OUTPUT_FOLDER) return true;
    if (output->kind == CD_OUTPUT_STREAM || output->kind == CD_OUTPUT_BINARY)
        return cd_fail_usage("%s is named as compressed text, but %s has its own compression; give "
                             "the output another ending",
                             output->name,
                             output->kind == CD_OUTPUT_STREAM ? "a stream (.crs)" : "this format");
    return output->compression != CD_COMPRESSION_OTHER ||
           cd_fail_usage("%s: text can be compressed only as .gz, .bgz or .zst", output->name);
}

/* An output that is not open yet. */
static cd_output *locate(const char *path, cd_output_kind kind) {
    g_autoptr(cd_output) output = g_new(cd_output, 1);
    bool standard = cd_path_is_standard(path);
    *output = (cd_output){.name = g_strdup(standard ? "standard output" : path),
                          .kind = kind,
                          .target = standard ? NULL : g_strdup(path),
                          .inherited = standard ? STDOUT_FILENO : -1};
    struct stat *status = &output->status;
    output->exists = (standard ? fstat(STDOUT_FILENO, status) : stat(path, status)) == 0;
    if (!output->exists && (errno != ENOENT || standard || !*path)) {
        fail_to_write(output);
        return NULL;
    }
    output->direct = standard || (output->exists && !S_ISREG(status->st_mode));
    if (!standard) follow_links(output);
    return standard || choose_compression(output) ? g_steal_pointer(&output) : NULL;
}

/* --- Inputs, which no output may replace --- */

static bool same_file(const struct stat *first, const struct stat *second) {
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static bool leads_to(const char *path, const struct stat *file) {
    struct stat status;
    return stat(path, &status) == 0 && same_file(&status, file);
}

static bool folder_holds(const char *path, const struct stat *file) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) return false;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *member = g_build_filename(path, name, NULL);
        if (*name != '.' && leads_to(member, file)) return true;
    }
    return false;
}

static bool holds_stream(const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    char start[sizeof CD_STREAM_MAGIC - 1];
    bool is_stream = fread(start, sizeof start, 1, file) == 1 &&
                     memcmp(start, CD_STREAM_MAGIC, sizeof start) == 0;
    fclose(file);
    return is_stream;
}

static bool may_replace(const cd_output *output, cd_input_kind input) {
    if (output->direct) return false;
    if (output->kind == CD_OUTPUT_STREAM)
        return input == CD_INPUT_RECORDS && holds_stream(output->target);
    return output->kind == CD_OUTPUT_MODEL && input == CD_INPUT_MODEL &&
           !holds_stream(output->target);
}

static bool check_input(const cd_output *output, const protected_input *input) {
    const struct stat *file = &output->status;
    if (!S_ISREG(file->st_mode)) return true;
    /* An empty file in an input folder has most likely just been made for this output. */
    bool is_input =
        leads_to(input->path, file) || (file->st_size > 0 && folder_holds(input->path, file));
    return !is_input || may_replace(output, input->kind) ||
           cd_fail_usage("%s is an input; give the output another name", output->name);
}

static bool check_inputs(const cd_output *output) {
    for (const GSList *input = protected_inputs; input; input = input->next)
        if (!check_input(output, input->data)) return false;
    return true;
}

/* The path in an option's value or an operand; NULL if there is none. */
static char *path_of_input(const char *input, cd_input_kind kind) {
    if (kind == CD_INPUT_PLUGIN) {
        g_autofree char *plugin = g_strndup(input, strcspn(input, ":"));
        bool is_path = strchr(plugin, '/') || g_str_has_suffix(plugin, ".so");
        return is_path ? g_steal_pointer(&plugin) : NULL;
    }
    const char *equals = strchr(input, '=');
    if (equals && access(input, F_OK) != 0) input = equals + 1;
    return g_strdup(cd_path_is_standard(input) ? "/dev/stdin" : input);
}

bool cd_output_protect(const char *input, cd_input_kind kind) {
    g_autofree char *path = path_of_input(input, kind);
    if (!path) return true;
    protected_input *added = g_malloc(sizeof *added + strlen(path) + 1);
    added->kind = kind;
    g_stpcpy(added->path, path);
    protected_inputs = g_slist_prepend(protected_inputs, added);
    for (const GSList *output = declared_outputs; output; output = output->next)
        if (!check_input(output->data, added)) return false;
    return true;
}

/* --- Unfinished files --- */

/* What a failure or a signal removes, newest first. Any thread may be in the handler, so the list
 * only grows: a hidden name is never used again, and a folder that has files in it stays. */
typedef struct unfinished_path {
    struct unfinished_path *next;
    char path[];
} unfinished_path;

static _Atomic(unfinished_path *) unfinished_paths;

static void note_unfinished(const char *path) {
    unfinished_path *item = g_malloc(sizeof *item + strlen(path) + 1);
    g_stpcpy(item->path, path);
    item->next = unfinished_paths;
    while (!atomic_compare_exchange_weak(&unfinished_paths, &item->next, item)) continue;
}

void cd_output_discard_all(void) {
    for (const unfinished_path *item = unfinished_paths; item; item = item->next)
        if (unlink(item->path) != 0) rmdir(item->path);
}

static char *hidden_name(const char *target) {
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *unique = g_uuid_string_random();
    char *path = g_strdup_printf("%s/.chromdom-%s", folder, unique);
    note_unfinished(path);
    return path;
}

/* Only root can keep the owner. If the group cannot be kept either, the new group gets no more
 * rights than its members had as others. */
static void copy_permissions(int descriptor, const struct stat *old) {
    mode_t mode = old->st_mode & 0777;
    struct stat new;
    if (fstat(descriptor, &new) == 0 && new.st_gid != old->st_gid &&
        fchown(descriptor, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG | mode << 3;
    fchmod(descriptor, mode);
    G_GNUC_UNUSED int refused = fchown(descriptor, old->st_uid, (gid_t)-1);
}

static int open_unfinished(cd_output *output) {
    if (output->exists && access(output->target, W_OK) != 0) return -1;
    g_autofree char *folder = g_path_get_dirname(output->target);
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    output->nameless = descriptor >= 0;
    if (output->nameless) {
        output->working = g_strdup_printf("/proc/self/fd/%d", descriptor);
    } else {
        output->working = hidden_name(output->target);
        descriptor = open(output->working, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    }
    if (descriptor >= 0 && output->exists) copy_permissions(descriptor, &output->status);
    return descriptor;
}

/* --- Testing an output before the work starts --- */

static int folder_error(const char *path) {
    struct stat status;
    g_autofree char *parent = g_path_get_dirname(path);
    if (lstat(path, &status) != 0)
        return errno == ENOENT && !g_str_equal(parent, path) ? folder_error(parent) : errno;
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) return ENOTDIR;
    return access(path, W_OK | X_OK) == 0 ? 0 : errno;
}

/* In a folder such as /tmp, only the owner may replace a file, whoever may write to it. */
static bool is_kept_by_sticky_bit(const cd_output *output) {
    g_autofree char *path = g_path_get_dirname(output->target);
    struct stat folder;
    uid_t user = geteuid();
    return output->exists && user != 0 && user != output->status.st_uid &&
           stat(path, &folder) == 0 && folder.st_mode & S_ISVTX && user != folder.st_uid;
}

/* The errno that writing would meet, or 0. */
static int writing_error(cd_output *output) {
    if (output->kind == CD_OUTPUT_FOLDER && output->target) return folder_error(output->target);
    if (output->inherited >= 0)
        return (fcntl(output->inherited, F_GETFL) & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    if (S_ISDIR(output->status.st_mode) || g_str_has_suffix(output->target, "/")) return EISDIR;
    if (output->direct) return access(output->target, W_OK) == 0 ? 0 : errno;
    int descriptor = open_unfinished(output);
    if (descriptor < 0) return errno;
    close(descriptor);
    if (!output->nameless) unlink(output->working);
    g_clear_pointer(&output->working, g_free);
    return is_kept_by_sticky_bit(output) ? EPERM : 0;
}

/* Two outputs may share a device, such as /dev/null or a terminal, but not a descriptor. A model
 * may replace its own checkpoint. */
static bool outputs_clash(const cd_output *first, const cd_output *second) {
    if (first->kind == CD_OUTPUT_MODEL && second->kind == CD_OUTPUT_MODEL && !first->direct &&
        !second->direct)
        return false;
    if (first->inherited >= 0 && first->inherited == second->inherited) return true;
    if (first->exists || second->exists)
        return same_file(&first->status, &second->status) && !S_ISCHR(first->status.st_mode);
    g_autofree char *name = g_path_get_basename(first->target);
    g_autofree char *other_name = g_path_get_basename(second->target);
    g_autofree char *folder = g_path_get_dirname(first->target);
    g_autofree char *other_folder = g_path_get_dirname(second->target);
    struct stat status;
    return g_str_equal(name, other_name) && stat(folder, &status) == 0 &&
           leads_to(other_folder, &status);
}

bool cd_output_declare(const char *path, cd_output_kind kind) {
    g_autoptr(cd_output) output = locate(path, kind);
    if (!output || !check_inputs(output)) return false;
    for (const GSList *other = declared_outputs; other; other = other->next)
        if (outputs_clash(output, other->data))
            return cd_fail_usage("two outputs cannot both go to %s", output->name);
    errno = writing_error(output);
    if (errno) return fail_to_write(output);
    declared_outputs = g_slist_prepend(declared_outputs, g_steal_pointer(&output));
    return true;
}

/* --- Noticing that the reader has gone --- */

static atomic_int watched_descriptor = -1;

/* It acts only when it finds the pipe closed twice, so that a command that is about to end anyway
 * keeps its own message and status. */
static void look_at_pipe(int signal_number G_GNUC_UNUSED) {
    static atomic_bool was_closed;
    int saved_errno = errno;
    struct pollfd pipe = {.fd = watched_descriptor};
    bool closed = poll(&pipe, 1, 0) > 0 && pipe.revents & (POLLERR | POLLHUP);
    if (atomic_exchange(&was_closed, closed) && closed) raise(SIGPIPE);
    errno = saved_errno;
}

/* One timer serves the process for good. A thread would do too, but with a second thread the C
 * library takes locks in every allocation. If it cannot start, the next write finds the closed
 * pipe. */
static void start_watcher(void) {
    static bool started;
    if (started) return;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = look_at_pipe, .sa_flags = SA_RESTART},
              NULL);
    struct sigevent tick = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    struct timespec period = {.tv_nsec = WATCH_NANOSECONDS};
    timer_t timer;
    started = timer_create(CLOCK_MONOTONIC, &tick, &timer) == 0 &&
              timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL) == 0;
}

/* The command's only output, if that is a pipe; some shells make their pipes of sockets. */
static const cd_output *only_pipe(void) {
    if (!declared_outputs || declared_outputs->next) return NULL;
    const cd_output *output = declared_outputs->data;
    mode_t type = output->status.st_mode;
    return S_ISFIFO(type) || S_ISSOCK(type) ? output : NULL;
}

void cd_output_watch_reader(void) {
    if (!only_pipe()) return;
    watched_descriptor = only_pipe()->inherited; /* a named pipe is watched once it is open */
    start_watcher();
}

void cd_output_forget_files(void) {
    watched_descriptor = -1;
    g_clear_slist(&protected_inputs, g_free);
    g_clear_slist(&declared_outputs, (GDestroyNotify)cd_output_free);
}

/* --- Writing --- */

static bool open_file(cd_output *output) {
    int descriptor = output->inherited >= 0 ? fcntl(output->inherited, F_DUPFD_CLOEXEC, 0)
                     : output->direct       ? open(output->target, O_WRONLY | O_APPEND | O_CLOEXEC)
                                            : open_unfinished(output);
    if (descriptor < 0 || !(output->file = fdopen(descriptor, "wb"))) return false;
    output->buffer = g_malloc(BUFFER_SIZE);
    setvbuf(output->file, output->buffer, _IOFBF, BUFFER_SIZE);
    fcntl(descriptor, F_SETPIPE_SZ, PIPE_SIZE); /* fewer switches between stages; may be refused */
    output->watched = only_pipe() && same_file(&only_pipe()->status, &output->status);
    if (output->watched) watched_descriptor = descriptor;
    return !output->compression || (output->compressor = cd_compressor_open(
                                        output->file, output->compression, &output->whole));
}

/* An output that was not declared, such as a file in a folder, is text. */
static cd_output_kind declared_kind(const char *path) {
    for (const GSList *item = declared_outputs; item; item = item->next) {
        const cd_output *declared = item->data;
        if (cd_path_is_standard(path) ? !declared->target : g_str_equal(declared->name, path))
            return declared->kind;
    }
    return CD_OUTPUT_TEXT;
}

cd_output *cd_output_open(const char *path) {
    g_autoptr(cd_output) output = locate(path, declared_kind(path));
    bool opened = output && check_inputs(output) && (open_file(output) || fail_to_write(output));
    return opened ? g_steal_pointer(&output) : NULL;
}

FILE *cd_output_file(const cd_output *output) { return output->compressor ?: output->file; }

bool cd_output_check(const cd_output *output) {
    /* Plain text has no end marker, so a reader that has been sent all of it so far may have all
     * that there will be, and may rightly leave. If it has not, the next write fails. */
    if (output->watched && output->kind != CD_OUTPUT_STREAM && !output->compressor)
        watched_descriptor = __fpending(output->file) ? fileno(output->file) : -1;
    return !ferror(cd_output_file(output)) || fail_to_write(output);
}

/* A link cannot replace a file, so the file first gets a hidden name. */
static bool give_hidden_name(cd_output *output) {
    g_autofree char *by_descriptor = output->working;
    output->working = hidden_name(output->target);
    output->nameless = false;
    return linkat(AT_FDCWD, by_descriptor, AT_FDCWD, output->working, AT_SYMLINK_FOLLOW) == 0;
}

/* Leaves the file whole, under its hidden name. */
static bool close_file(cd_output *output) {
    if (!output->file) return true;
    if (output->watched) watched_descriptor = -1;
    output->watched = false;
    output->whole = fflush(cd_output_file(output)) == 0 && !ferror(cd_output_file(output));
    if (!output->whole || (output->compressor && fclose(g_steal_pointer(&output->compressor))) ||
        fflush(output->file) || (output->nameless && !give_hidden_name(output)) ||
        fclose(g_steal_pointer(&output->file)))
        return fail_to_write(output);
    g_clear_pointer(&output->buffer, g_free);
    return true;
}

bool cd_output_commit(cd_output *output) {
    return close_file(output) && (output->direct || rename(output->working, output->target) == 0 ||
                                  fail_to_write(output));
}

void cd_output_free(cd_output *output) {
    if (!output) return;
    if (output->watched) watched_descriptor = -1;
    if (output->compressor) fclose(output->compressor);
    if (output->file) fclose(output->file);
    if (output->working && !output->nameless) unlink(output->working);
    g_free(output->buffer);
    g_free(output->working);
    g_free(output->target);
    g_free(output->name);
    g_free(output);
}

/* --- Folders --- */

struct cd_folder {
    char *path;
    GPtrArray *outputs;
};

static bool make_folders(const char *path) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) return true;
    g_autofree char *parent = g_path_get_dirname(path);
    if (!g_str_equal(parent, path) && !make_folders(parent)) return false;
    if (mkdir(path, 0777) != 0) return errno == EEXIST && g_file_test(path, G_FILE_TEST_IS_DIR);
    note_unfinished(path);
    return true;
}

cd_folder *cd_folder_open(const char *path) {
    g_autoptr(cd_output) place = locate(path, CD_OUTPUT_FOLDER);
    if (!place ||
        !(make_folders(place->target) || cd_fail_errno("cannot make the folder %s", path)))
        return NULL;
    cd_folder *folder = g_new(cd_folder, 1);
    *folder =
        (cd_folder){g_strdup(path), g_ptr_array_new_with_free_func((GDestroyNotify)cd_output_free)};
    return folder;
}

cd_output *cd_folder_add(cd_folder *folder, const char *name) {
    GPtrArray *outputs = folder->outputs;
    if (outputs->len > MOST_OPEN && !close_file(outputs->pdata[outputs->len - 1])) return NULL;
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    cd_output *output = cd_output_open(path);
    if (output) g_ptr_array_add(outputs, output);
    return output;
}

bool cd_folder_commit(cd_folder *folder) {
    for (guint i = 0; i < folder->outputs->len; i++)
        if (!close_file(folder->outputs->pdata[i])) return false;
    for (guint i = 0; i < folder->outputs->len; i++)
        if (!cd_output_commit(folder->outputs->pdata[i])) return false;
    return true;
}

void cd_folder_free(cd_folder *folder) {
    if (!folder) return;
    g_ptr_array_unref(folder->outputs);
    g_free(folder->path);
    g_free(folder);
}
