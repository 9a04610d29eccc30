#include "formats/genome/intervals.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/order.h"
#include "formats/genome/bed.h"
#include "formats/genome/chromosomes.h"
#include "formats/text/file_names.h"

typedef struct {
    GArray *intervals; /* cd_interval */
    uint64_t lines;
} chromosome_set;

struct cd_intervals {
    char *source;
    cd_names *names;
    GArray *sets;  /* chromosome_set, for each of the names */
    size_t *place; /* once matched, the index in `names` of each of a header's chromosomes */
    size_t place_count;
};

static void clear_set(void *set) { g_array_unref(((chromosome_set *)set)->intervals); }

void cd_intervals_free(cd_intervals *set) {
    if (!set) return;
    g_free(set->source);
    cd_names_free(set->names);
    g_array_unref(set->sets);
    g_free(set->place);
    g_free(set);
}

static bool add_line(cd_intervals *set, const cd_lines *lines, const cd_bed_fields *fields) {
    cd_interval interval = {0};
    if (!cd_bed_interval(lines, fields, 0, &interval.start, &interval.end)) return false;
    size_t index = cd_names_add(set->names, fields->text[0]);
    if (index == CD_MAX_CHROMOSOMES)
        return cd_lines_fail(lines, "the limit is %d chromosomes", CD_MAX_CHROMOSOMES);
    if (index == set->sets->len) {
        chromosome_set empty = {g_array_new(false, false, sizeof(cd_interval)), 0};
        g_array_append_val(set->sets, empty);
    }
    chromosome_set *own = &g_array_index(set->sets, chromosome_set, index);
    own->lines++;
    if (interval.start < interval.end) g_array_append_val(own->intervals, interval);
    return true;
}

static void merge(GArray *array) {
    if (array->len == 0) return;
    g_array_sort(array, cd_order_integers);
    cd_interval *intervals = (cd_interval *)array->data, *last = intervals;
    for (size_t i = 1; i < array->len; i++) {
        if (intervals[i].start <= last->end) {
            last->end = MAX(last->end, intervals[i].end);
        } else {
            intervals[i].before = last->before + last->end - last->start;
            *++last = intervals[i];
        }
    }
    g_array_set_size(array, (guint)(last - intervals + 1));
}

cd_intervals *cd_intervals_read(const char *path) {
    g_autoptr(cd_lines) lines = cd_lines_open(path);
    if (!lines) return NULL;
    g_autoptr(cd_intervals) set = g_new0(cd_intervals, 1);
    set->source = g_strdup(cd_lines_name(lines));
    set->names = cd_names_new();
    set->sets = g_array_new(false, false, sizeof(chromosome_set));
    g_array_set_clear_func(set->sets, clear_set);

    cd_bed_fields fields;
    cd_read status;
    while ((status = cd_bed_next(lines, 3, &fields)) == CD_READ_OK)
        if (!add_line(set, lines, &fields)) return NULL;
    if (status == CD_READ_FAILED) return NULL;
    for (size_t i = 0; i < set->sets->len; i++)
        merge(g_array_index(set->sets, chromosome_set, i).intervals);
    return g_steal_pointer(&set);
}

const cd_names *cd_intervals_chromosomes(const cd_intervals *set) { return set->names; }

/* Between two assemblies of one species, only a few in a thousand fall past the ends. */
bool cd_intervals_check_assembly(const char *source, const char *things, uint64_t past,
                                 uint64_t within) {
    enum { ALWAYS_ALLOWED = 2, ONE_IN = 1000 };
    if (past <= within && (past <= ALWAYS_ALLOWED || past * ONE_IN <= within)) return true;
    return cd_fail("%s: %" PRIu64 " of %" PRIu64 " %s lie past the end of their chromosome; "
                   "is the file from another assembly?",
                   source, past, past + within, things);
}

bool cd_intervals_match(cd_intervals *set, cd_header *header) {
    g_autofree size_t *matches =
        cd_chromosomes_match(set->names, set->source, header->chromosomes, "the stream");
    if (!matches && set->sets->len > 0) return false;
    set->place_count = cd_names_count(header->chromosomes);
    set->place = g_renew(size_t, set->place, set->place_count + 1);
    for (size_t i = 0; i < set->place_count; i++) set->place[i] = CD_NONE;

    enum { KEPT, ELSEWHERE, PAST };
    static const char *const reasons[] = {"intervals kept", "on other chromosomes",
                                          "past a chromosome's end"};
    uint64_t counts[G_N_ELEMENTS(reasons)] = {0};
    for (size_t i = 0; i < set->sets->len; i++) {
        const chromosome_set *own = &g_array_index(set->sets, chromosome_set, i);
        if (matches[i] == CD_NONE) {
            counts[ELSEWHERE] += own->lines;
            continue;
        }
        set->place[matches[i]] = i;
        int64_t length = g_array_index(header->lengths, int64_t, matches[i]);
        size_t count;
        const cd_interval *intervals = cd_intervals_on(set, matches[i], &count);
        size_t past = length > 0 ? count - CD_COUNT_UP_TO(intervals, count, start, length - 1) : 0;
        counts[PAST] += past;
        counts[KEPT] += own->lines - past;
    }
    if (!cd_intervals_check_assembly(set->source, "intervals", counts[PAST], counts[KEPT]))
        return false;
    cd_header_report(header, set->source, reasons, counts, G_N_ELEMENTS(reasons));
    return true;
}

cd_intervals *cd_intervals_read_for(const char *path, cd_header *header) {
    g_autoptr(cd_intervals) set = cd_intervals_read(path);
    return set && cd_intervals_match(set, header) ? g_steal_pointer(&set) : NULL;
}

const cd_interval *cd_intervals_on(const cd_intervals *set, size_t chromosome, size_t *count) {
    if (set->place) chromosome = chromosome < set->place_count ? set->place[chromosome] : CD_NONE;
    *count = 0;
    if (chromosome >= set->sets->len) return NULL;
    const GArray *intervals = g_array_index(set->sets, chromosome_set, chromosome).intervals;
    *count = intervals->len;
    return (const cd_interval *)intervals->data;
}

static int64_t bases_before(const cd_interval *intervals, size_t count, int64_t position) {
    size_t started = CD_COUNT_UP_TO(intervals, count, start, position - 1);
    if (started == 0) return 0;
    const cd_interval *last = &intervals[started - 1];
    return last->before + MIN(position, last->end) - last->start;
}

int64_t cd_intervals_overlap(const cd_intervals *set, size_t chromosome, int64_t start,
                             int64_t end) {
    size_t count;
    const cd_interval *intervals = cd_intervals_on(set, chromosome, &count);
    if (end <= start) return 0;
    return bases_before(intervals, count, end) - bases_before(intervals, count, start);
}

/* Takes the name, which may be NULL. */
static bool add_file(const char *path, char *name, cd_header *header, GPtrArray *names,
                     GPtrArray *sets) {
    if (!name) name = cd_file_title(path);
    bool taken = g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
    g_ptr_array_add(names, name);
    if (taken) return cd_fail_usage("two files would be called '%s'; give each as NAME=FILE", name);
    cd_intervals *set = cd_intervals_read_for(path, header);
    if (set) g_ptr_array_add(sets, set);
    return set != NULL;
}

static bool add_folder(const char *path, cd_header *header, GPtrArray *names, GPtrArray *sets) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder) return cd_fail_errno("cannot read %s", path);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.' && !g_str_has_suffix(name, ".tbi") && !g_str_has_suffix(name, ".csi"))
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    if (files->len == 0) return cd_fail("the folder %s holds no files", path);
    g_ptr_array_sort(files, cd_order_texts);
    for (size_t i = 0; i < files->len; i++)
        if (!add_file(files->pdata[i], NULL, header, names, sets)) return false;
    return true;
}

bool cd_intervals_read_named(const GPtrArray *arguments, cd_header *header, GPtrArray *names,
                             GPtrArray *sets) {
    for (size_t i = 0; i < arguments->len; i++) {
        char *name = NULL;
        const char *path = arguments->pdata[i];
        bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
        if (!is_folder) path = cd_file_split_name(path, &name);
        if (!(is_folder ? add_folder(path, header, names, sets)
                        : add_file(path, name, header, names, sets)))
            return false;
    }
    return true;
}
