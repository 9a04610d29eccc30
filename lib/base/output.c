/* An output is written to a nameless file in its folder, so that even SIGKILL leaves nothing
 * behind. Network file systems have no such files; there it has a hidden name, which the signal
 * handlers remove. Either way a rename puts it in place. */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

#define BUFFER_SIZE (64 << 10)
#define PIPE_SIZE (1 << 20)
#define MOST_OPEN 128 /* of a folder's files; further ones wait under hidden names */

struct cd_output {
    FILE *file;
    char *name;    /* for messages */
    char *target;  /* NULL when written directly */
    char *working; /* opens the unfinished file */
    bool nameless;
    char *buffer;
};

/* What a signal handler removes, newest first. Any thread may be in the handler, so the list only
 * grows: a hidden name is never used again, and a folder that has files in it stays. */
typedef struct litter {
    struct litter *next;
    char path[];
} litter;

static _Atomic(litter *) litter_list;

static void note_litter(const char *path) {
    litter *item = g_malloc(sizeof *item + strlen(path) + 1);
    g_stpcpy(item->path, path);
    item->next = litter_list;
    while (!atomic_compare_exchange_weak(&litter_list, &item->next, item)) continue;
}

void cd_output_discard_all(void) {
    for (const litter *item = litter_list; item; item = item->next)
        if (unlink(item->path) != 0) rmdir(item->path);
}

static char *hidden_name(const char *target) {
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *unique = g_uuid_string_random();
    char *path = g_strdup_printf("%s/.chromdom-%s", folder, unique);
    note_litter(path);
    return path;
}

static int open_unfinished(cd_output *output) {
    g_autofree char *folder = g_path_get_dirname(output->target);
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    output->nameless = descriptor >= 0;
    if (output->nameless) {
        output->working = g_strdup_printf("/proc/self/fd/%d", descriptor);
        return descriptor;
    }
    output->working = hidden_name(output->target);
    return open(output->working, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
}

static bool is_standard_output(const char *path) {
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static int open_descriptor(cd_output *output, const char *path) {
    if (is_standard_output(path)) return dup(STDOUT_FILENO);
    struct stat old;
    if (stat(path, &old) != 0) {
        output->target = g_strdup(path);
        return open_unfinished(output);
    }
    if (!S_ISREG(old.st_mode)) return open(path, O_WRONLY | O_CLOEXEC);
    /* Replace the file behind a link, keep its permissions, and respect them. */
    output->target = realpath(path, NULL);
    if (!output->target || access(path, W_OK) != 0) return -1;
    int descriptor = open_unfinished(output);
    if (descriptor >= 0) fchmod(descriptor, old.st_mode & 0777);
    return descriptor;
}

static const char *const *inputs;

void cd_output_set_inputs(const char *const *paths) { inputs = paths; }

bool cd_output_spare(const char *output, const char *input) {
    struct stat in, out;
    bool same = input && !is_standard_output(output) && stat(output, &out) == 0 &&
                S_ISREG(out.st_mode) && stat(input, &in) == 0 && in.st_dev == out.st_dev &&
                in.st_ino == out.st_ino;
    return !same || cd_fail_usage("%s is an input; give the output another name", output);
}

cd_output *cd_output_open(const char *path) {
    for (const char *const *input = inputs; input && *input; input++)
        if (!cd_output_spare(path, *input)) return NULL;
    return cd_output_spare(path, "/dev/stdin") ? cd_output_open_in_place(path) : NULL;
}

cd_output *cd_output_open_in_place(const char *path) {
    g_autoptr(cd_output) output = g_new0(cd_output, 1);
    output->name = g_strdup(is_standard_output(path) ? "standard output" : path);
    int descriptor = open_descriptor(output, path);
    if (descriptor < 0 || !(output->file = fdopen(descriptor, "wb"))) {
        cd_fail_errno("cannot write %s", output->name);
        return NULL;
    }
    output->buffer = g_malloc(BUFFER_SIZE);
    setvbuf(output->file, output->buffer, _IOFBF, BUFFER_SIZE);
    fcntl(descriptor, F_SETPIPE_SZ, PIPE_SIZE); /* fewer switches between stages; may be refused */
    return g_steal_pointer(&output);
}

FILE *cd_output_file(const cd_output *output) { return output->file; }

bool cd_output_check(const cd_output *output) {
    return !ferror(output->file) || cd_fail_errno("cannot write %s", output->name);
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
    fflush(output->file);
    if (!cd_output_check(output)) return false;
    if ((output->nameless && !give_hidden_name(output)) ||
        fclose(g_steal_pointer(&output->file)) != 0)
        return cd_fail_errno("cannot write %s", output->name);
    g_clear_pointer(&output->buffer, g_free);
    return true;
}

bool cd_output_commit(cd_output *output) {
    return close_file(output) && (!output->target || rename(output->working, output->target) == 0 ||
                                  cd_fail_errno("cannot write %s", output->name));
}

void cd_output_free(cd_output *output) {
    if (!output) return;
    if (output->file) fclose(output->file);
    if (output->working && !output->nameless) unlink(output->working);
    g_free(output->buffer);
    g_free(output->working);
    g_free(output->target);
    g_free(output->name);
    g_free(output);
}

struct cd_folder {
    char *path;
    bool is_new;
    GPtrArray *outputs;
};

cd_folder *cd_folder_open(const char *path) {
    bool is_new = !g_file_test(path, G_FILE_TEST_EXISTS);
    if (is_new) note_litter(path);
    if (g_mkdir_with_parents(path, 0777) != 0) {
        cd_fail_errno("cannot make the folder %s", path);
        return NULL;
    }
    cd_folder *folder = g_new(cd_folder, 1);
    *folder = (cd_folder){g_strdup(path), is_new,
                          g_ptr_array_new_with_free_func((GDestroyNotify)cd_output_free)};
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
    if (folder->is_new) rmdir(folder->path); /* if it is empty */
    g_free(folder->path);
    g_free(folder);
}

int cd_temporary_open(void) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "chromdom-XXXXXX", NULL);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        cd_fail_errno("cannot make a temporary file in %s (TMPDIR)", g_get_tmp_dir());
    else
        unlink(path);
    return descriptor;
}

bool cd_temporary_write(int descriptor, const void *bytes, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t step =
            pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (step < 0)
            return cd_fail_errno("cannot write a temporary file in %s (TMPDIR)", g_get_tmp_dir());
        done += (size_t)step;
    }
    return true;
}

bool cd_temporary_read(int descriptor, void *bytes, size_t size, size_t offset) {
    errno = EIO;
    return pread(descriptor, bytes, size, (off_t)offset) == (ssize_t)size ||
           cd_fail_errno("cannot read back a temporary file");
}
