#include "formats/tracks/track_writer.h"

#include <bigWig.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "stream/colors.h"
#include "stream/runs.h"

enum { FLUSH_SIZE = 1 << 16 };

/* A step of a graph: records that touch end to start and have the same value. */
typedef struct {
    size_t chromosome;
    double start, end, value;
} graph_step;

typedef bool graph_visit(const graph_step *step, void *context);

static bool fits_graph(const cd_header *header, size_t column, const graph_step *last,
                       const graph_step *next) {
    const char *chromosome = cd_names_at(header->chromosomes, next->chromosome);
    if (isinf(next->value))
        return cd_fail("%s is infinite at %s:%.0f, which no track can show",
                       header->columns[column].name, chromosome, next->start);
    if (next->chromosome == last->chromosome && next->start < last->end)
        return cd_fail("records overlap at %s:%.0f, and a graph has one value for a base; use "
                       "--format bed",
                       chromosome, next->start);
    return true;
}

/* Visits the steps of a column in a source of one sample, leaving out missing values. Values must
 * be finite and records must not overlap, as browsers require. */
static bool each_step(cd_source *source, size_t column, graph_visit *visit, void *context) {
    const cd_header *header = source->header;
    g_autoptr(cd_block) block = cd_block_new();
    graph_step open = {.chromosome = CD_NONE};
    cd_read read;
    while ((read = cd_source_next(source, block)) == CD_READ_OK) {
        const double *starts = cd_block_numbers(block, cd_header_role(header, CD_ROLE_START));
        const double *ends = cd_block_numbers(block, cd_header_role(header, CD_ROLE_END));
        const double *values = cd_block_numbers(block, column);
        for (size_t i = 0; i < block->count; i++) {
            if (values[i] == open.value && starts[i] == open.end &&
                block->chromosome == open.chromosome) {
                open.end = ends[i];
                continue;
            }
            if (isnan(values[i]) || starts[i] == ends[i]) continue;
            graph_step next = {block->chromosome, starts[i], ends[i], values[i]};
            if (!fits_graph(header, column, &open, &next)) return false;
            if (open.chromosome != CD_NONE && !visit(&open, context)) return false;
            open = next;
        }
    }
    return read == CD_READ_END && (open.chromosome == CD_NONE || visit(&open, context));
}

/* Track lines have no escapes, so what would end the value or the line is replaced. */
static void append_setting(GString *text, const char *key, const char *value) {
    g_autofree char *safe = g_strdelimit(g_strdup(value), "\"\\\t\r\n", '_');
    g_string_append_printf(text, " %s=\"%s\"", key, safe);
}

bool cd_track_line_write(const char *name, const char *description, const char *settings,
                         cd_output *output) {
    g_autoptr(GString) text = g_string_new("track");
    append_setting(text, "name", name);
    if (description) append_setting(text, "description", description);
    g_string_append_printf(text, "%s%s\n", *settings ? " " : "", settings);
    return cd_text_flush(text, output);
}

typedef struct {
    const cd_header *header;
    cd_output *output;
    GString *text;
    cd_states_style style;
    GPtrArray *colors; /* "r,g,b" by state, made when first needed */
} track_text;

static void append_number(GString *text, const char *before, double value) {
    char digits[CD_NUMBER_TEXT];
    size_t length = cd_number_format(value, digits);
    for (; *before; before++) g_string_append_c(text, *before);
    g_string_append_len(text, digits, (gssize)length);
}

static void begin_line(const track_text *track, size_t chromosome, double start, double end) {
    cd_row_style_escape(CD_ROW_BED, cd_names_at(track->header->chromosomes, chromosome),
                        track->text);
    append_number(track->text, "\t", start);
    append_number(track->text, "\t", end);
}

static bool end_line(const track_text *track) {
    g_string_append_c(track->text, '\n');
    return track->text->len < FLUSH_SIZE || cd_text_flush(track->text, track->output);
}

static bool write_graph_line(const graph_step *step, void *context) {
    const track_text *track = context;
    begin_line(track, step->chromosome, step->start, step->end);
    append_number(track->text, "\t", step->value);
    return end_line(track);
}

bool cd_bedgraph_write(cd_source *source, size_t column, cd_output *output) {
    g_autoptr(GString) text = g_string_new(NULL);
    track_text track = {.header = source->header, .output = output, .text = text};
    return each_step(source, column, write_graph_line, &track) && cd_text_flush(text, output);
}

/* The model knows the states; or else, if they were imported, their column does. */
size_t cd_states_known(const cd_header *header) {
    size_t state = cd_header_role(header, CD_ROLE_STATE);
    return header->model      ? header->model->states
           : state == CD_NONE ? 0
                              : header->columns[state].attributes.states;
}

static char **colors_known(const cd_header *header) {
    return header->model ? header->model->notes->colors
                         : header->columns[cd_header_role(header, CD_ROLE_STATE)].attributes.colors;
}

static const char *color_of(const track_text *track, size_t state, const char *label) {
    if (state >= track->colors->len) g_ptr_array_set_size(track->colors, (int)state + 1);
    char **known = (char **)&track->colors->pdata[state];
    if (*known) return *known;
    uint32_t rgb = cd_color_of_state(colors_known(track->header), label, state);
    return *known = g_strdup_printf("%u,%u,%u", rgb >> 16, rgb >> 8 & 255, rgb & 255);
}

/* False for a label that only repeats the state's number, as "3", "E3" and "state3" do. */
static bool says_more(const char *label, size_t state) {
    const char *digits = g_str_has_prefix(label, "state") ? label + 5 : label + (*label == 'E');
    digits += *digits == '_' || *digits == ' ' || *digits == '-';
    char *end;
    return *label && (g_ascii_strtoull(digits, &end, 10) != state || *end);
}

static bool write_state_line(const cd_run *run, void *context) {
    const track_text *track = context;
    size_t state = run->state;
    if (!state) return true;
    begin_line(track, run->chromosome, run->start, run->end);
    append_number(track->text, track->style == CD_STATES_SEGMENTS ? "\tE" : "\t", run->value);
    if (track->style == CD_STATES_SEGMENTS) return end_line(track);
    if (track->style == CD_STATES_LABELLED && says_more(run->label, state)) {
        g_string_append_c(track->text, '_');
        cd_row_style_escape(CD_ROW_BED, run->label, track->text);
    }
    append_number(track->text, "\t0\t.\t", run->start);
    append_number(track->text, "\t", run->end);
    g_string_append_c(track->text, '\t');
    g_string_append(track->text, color_of(track, state, run->label));
    return end_line(track);
}

bool cd_states_write(cd_source *source, cd_states_style style, cd_output *output) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) colors = g_ptr_array_new_with_free_func(g_free);
    track_text track = {source->header, output, text, style, colors};
    cd_run_scan scan = {cd_header_role(source->header, CD_ROLE_STATE), write_state_line,
                        .context = &track, .touching = true};
    return cd_runs_each(source, scan) && cd_text_flush(text, output);
}

/* --- bigWig --- */

/* Readers need no zoom levels, and the library takes quadratic time for them in the contigs. */
enum { ZOOM_LEVELS = 10, MOST_ZOOMED_CONTIGS = 20000 };

/* The chromosomes that have values, in the order of their records, as the index requires. */
typedef struct {
    const cd_header *header;
    GPtrArray *names;
    GArray *lengths; /* uint32_t */
    size_t last;     /* index into the header's chromosomes */
} chromosome_list;

static bool list_chromosome(const graph_step *step, void *context) {
    chromosome_list *list = context;
    const char *name = cd_names_at(list->header->chromosomes, step->chromosome);
    double known = (double)g_array_index(list->header->lengths, int64_t, step->chromosome);
    double length = MAX(known, step->end);
    if (length > UINT32_MAX)
        return cd_fail("%s is longer than bigWig's limit of 2^32 bases; use --format bedgraph",
                       name);
    if (fabs(step->value) > FLT_MAX)
        return cd_fail("%g at %s:%.0f is too large for bigWig; use --format bedgraph", step->value,
                       name, step->start);
    if (step->chromosome != list->last) {
        g_ptr_array_add(list->names, (char *)name);
        g_array_set_size(list->lengths, list->names->len);
        list->last = step->chromosome;
    }
    g_array_index(list->lengths, uint32_t, list->lengths->len - 1) = (uint32_t)length;
    return true;
}

/* Readers refuse a query on a chromosome that the file does not list. */
static void list_empty_chromosomes(chromosome_list *list) {
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < list->names->len; i++) g_hash_table_add(listed, list->names->pdata[i]);
    for (size_t i = 0; i < list->header->lengths->len; i++) {
        const char *name = cd_names_at(list->header->chromosomes, i);
        int64_t known = g_array_index(list->header->lengths, int64_t, i);
        if (known == 0 || known > UINT32_MAX || g_hash_table_contains(listed, name)) continue;
        uint32_t length = (uint32_t)known;
        g_ptr_array_add(list->names, (char *)name);
        g_array_append_val(list->lengths, length);
    }
}

static bool fail_building(void) { return cd_fail("libBigWig could not build the track"); }

/* libBigWig seeks in its file, reports no error on closing it, and frees memory twice when a write
 * fails. So it is given a file in memory, where none can, and that is then copied out. Unlike
 * open_memstream(), it can be read back, as the library does for the zoom levels. */
typedef struct {
    GString *bytes;
    size_t at;
} memory_file;

static ssize_t memory_read(void *cookie, char *bytes, size_t size) {
    memory_file *file = cookie;
    if (file->at >= file->bytes->len) return 0;
    size = MIN(size, file->bytes->len - file->at);
    memcpy(bytes, file->bytes->str + file->at, size);
    file->at += size;
    return (ssize_t)size;
}

static ssize_t memory_write(void *cookie, const char *bytes, size_t size) {
    memory_file *file = cookie;
    while (file->bytes->len < file->at) g_string_append_c(file->bytes, '\0');
    g_string_overwrite_len(file->bytes, file->at, bytes, (gssize)size);
    file->at += size;
    return (ssize_t)size;
}

static int memory_seek(void *cookie, off64_t *offset, int whence) {
    memory_file *file = cookie;
    *offset += (off64_t)(whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file->at : file->bytes->len);
    file->at = (size_t)*offset;
    return 0;
}

static bigWigFile_t *open_in_memory(memory_file *memory) {
    bigWigFile_t *file = bwOpen("/dev/null", NULL, "w");
    if (!file) return NULL;
    fclose(file->URL->x.fp);
    cookie_io_functions_t functions = {memory_read, memory_write, memory_seek, NULL};
    file->URL->x.fp = fopencookie(memory, "w+", functions);
    return file;
}

typedef struct {
    bigWigFile_t *file;
    size_t chromosome; /* the header's index of the current one */
    uint32_t begun;    /* chromosomes */
} bigwig_builder;

static bool add_step(const graph_step *step, void *context) {
    bigwig_builder *track = context;
    uint32_t start = (uint32_t)step->start, end = (uint32_t)step->end;
    float value = (float)step->value;
    if (step->chromosome == track->chromosome)
        return bwAppendIntervals(track->file, &start, &end, &value, 1) == 0 || fail_building();
    track->chromosome = step->chromosome;
    /* The library finds a name by scanning its list, which takes half a minute for 100,000
     * contigs. So it gets the first name that makes it begin a section, and then the true index. */
    const char *name = track->file->cl->chrom[track->begun == 1];
    if (bwAddIntervals(track->file, &name, &start, &end, &value, 1) != 0) return fail_building();
    track->file->writeBuffer->tid = track->begun++;
    return true;
}

static bool start_file(bigWigFile_t *file, const chromosome_list *list) {
    if (bwCreateHdr(file, list->names->len > MOST_ZOOMED_CONTIGS ? 0 : ZOOM_LEVELS) != 0)
        return false;
    file->cl = bwCreateChromList((const char *const *)list->names->pdata,
                                 (const void *)list->lengths->data, list->names->len);
    return file->cl && bwWriteHdr(file) == 0;
}

static bool build(GString *bytes, const chromosome_list *list, cd_source *source, size_t column) {
    memory_file memory = {bytes, 0};
    bigwig_builder track = {open_in_memory(&memory), CD_NONE, 0};
    if (!track.file) return fail_building();
    bool built = (start_file(track.file, list) || fail_building()) &&
                 each_step(source, column, add_step, &track);
    bwClose(track.file);
    return built;
}

/* The magic number at the end is written last. */
static bool check_whole(const GString *bytes) {
    const uint32_t magic = BIGWIG_MAGIC;
    return (bytes->len > sizeof magic &&
            memcmp(bytes->str + bytes->len - sizeof magic, &magic, sizeof magic) == 0) ||
           fail_building();
}

bool cd_bigwig_write(cd_source *source, size_t first_sequence, size_t count, size_t column,
                     cd_output *output) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) lengths = g_array_new(false, false, sizeof(uint32_t));
    chromosome_list list = {source->header, names, lengths, CD_NONE};
    cd_source_seek(source, first_sequence, count);
    if (!each_step(source, column, list_chromosome, &list)) return false;
    if (names->len == 0)
        return cd_fail("%s has no values, and a bigWig file cannot be empty",
                       source->header->columns[column].name);
    list_empty_chromosomes(&list);

    g_autoptr(GString) bytes = g_string_new(NULL);
    cd_source_seek(source, first_sequence, count);
    return build(bytes, &list, source, column) && check_whole(bytes) &&
           cd_text_flush(bytes, output);
}
