#include "formats/chromhmm/chromhmm_segments.h"

#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/genome/bed.h"
#include "stream/colors.h"

#define BY_LINE_TITLE "MaxState "

cd_segmentation *cd_segmentation_new(void) {
    cd_segmentation *segmentation = g_new(cd_segmentation, 1);
    *segmentation =
        (cd_segmentation){.samples = cd_names_new(),
                          .chromosomes = cd_names_new(),
                          .segments = g_array_new(false, false, sizeof(cd_state_segment)),
                          .labels = g_ptr_array_new_with_free_func(g_free),
                          .colors = g_ptr_array_new_with_free_func(g_free),
                          .unnumbered = cd_names_new()};
    g_ptr_array_set_size(segmentation->labels, CD_MAX_STATES);
    g_ptr_array_set_size(segmentation->colors, CD_MAX_STATES);
    return segmentation;
}

void cd_segmentation_free(cd_segmentation *segmentation) {
    if (!segmentation) return;
    cd_names_free(segmentation->samples);
    cd_names_free(segmentation->chromosomes);
    cd_names_free(segmentation->unnumbered);
    g_array_unref(segmentation->segments);
    g_ptr_array_unref(segmentation->labels);
    g_ptr_array_unref(segmentation->colors);
    g_free(segmentation);
}

/* Cuts the number of states off a title such as K562_10. */
static char *cell_of_title(cd_segmentation *segmentation, char *title) {
    char *last = strrchr(title, '_');
    guint64 states;
    if (last && last > title &&
        g_ascii_string_to_unsigned(last + 1, 10, 1, CD_MAX_STATES, &states, NULL)) {
        segmentation->states = MAX(segmentation->states, states);
        *last = '\0';
    }
    return title;
}

static char *cell_of_file(cd_segmentation *segmentation, const char *path) {
    if (strcmp(path, "standard input") == 0 || g_str_has_prefix(path, "/dev/")) return g_strdup("");
    g_autofree char *base = g_path_get_basename(path);
    char *name = g_utf8_make_valid(base, -1), *end;
    if ((end = g_strrstr(name, "_segments")) || (end = g_strrstr(name, "_dense"))) {
        *end = '\0';
        return cell_of_title(segmentation, name);
    }
    if ((end = g_strrstr(name, ".bed"))) *end = '\0';
    return name;
}

/* NULL for other lines. */
static char *cell_of_track_line(cd_segmentation *segmentation, const char *line) {
    if (!g_str_has_prefix(line, "track") || !g_ascii_isspace(line[5])) return NULL;
    const char *name = strstr(line, "name=");
    if (!name) return NULL;
    name += strlen("name=");
    const char *ends = *name == '"' ? "\"" : " \t";
    name += *name == '"';
    return cell_of_title(segmentation, g_utf8_make_valid(name, (gssize)strcspn(name, ends)));
}

/* "3", "E3", "U3" or "3_Promoter" give 3, and the label after the number; anything else gives 0. */
static uint64_t state_number(const char *name, const char **label) {
    const char *digits = name + (*name == 'E' || *name == 'U' || *name == 'T');
    char *end = NULL;
    uint64_t state = g_ascii_isdigit(*digits) ? g_ascii_strtoull(digits, &end, 10) : 0;
    bool numbered = end && (!*end || *end == '_' || *end == ' ');
    *label = !numbered ? name : *end ? end + 1 : "";
    return numbered ? (state ? state : UINT64_MAX) : 0;
}

static bool read_state(cd_segmentation *segmentation, cd_lines *lines, const char *name,
                       uint32_t *result) {
    const char *label;
    uint64_t state = state_number(name, &label);
    segmentation->numbered |= state > 0;
    if (state == 0) state = cd_names_add(segmentation->unnumbered, name) + 1;
    if (segmentation->numbered && cd_names_count(segmentation->unnumbered) > 0)
        return cd_lines_fail(lines, "some states have a number, such as E3, but '%.40s' has none",
                             cd_names_at(segmentation->unnumbered, 0));
    if (state > CD_MAX_STATES)
        return cd_lines_fail(lines, "expected one of the states 1 to %d, not '%.40s'",
                             CD_MAX_STATES, name);
    char **known = (char **)&segmentation->labels->pdata[state - 1];
    if (*label && *known && strcmp(label, *known) != 0)
        return cd_lines_fail(lines, "this state is %.40s here and was %.40s before", label, *known);
    if (*label && !*known) *known = g_strdup(label);
    segmentation->states = MAX(segmentation->states, state);
    *result = (uint32_t)state;
    return true;
}

/* Colours are only decoration, so a state whose colour is not "r,g,b" goes without. */
static void note_color(cd_segmentation *segmentation, uint32_t state, const char *text) {
    uint32_t rgb;
    if (!segmentation->colors->pdata[state - 1] && cd_color_parse(text, &rgb))
        segmentation->colors->pdata[state - 1] = g_strdup_printf("#%06x", rgb);
}

static bool add_segment(cd_segmentation *segmentation, cd_lines *lines, const cd_bed_fields *fields,
                        const char *cell) {
    cd_state_segment segment;
    if (fields->count >= 12)
        return cd_lines_fail(lines, "this is an expanded track; give the segments or dense file");
    if (!cd_bed_require(lines, fields, 4, "chromosome, start, end and state") ||
        !cd_bed_interval(lines, fields, 0, &segment.start, &segment.end) ||
        !read_state(segmentation, lines, fields->text[3], &segment.state))
        return false;
    if (fields->count >= 9) note_color(segmentation, segment.state, fields->text[8]);
    segment.sample = (uint32_t)cd_names_add(segmentation->samples, cell);
    segment.chromosome = (uint32_t)cd_names_add(segmentation->chromosomes, fields->text[0]);
    if (segment.start < segment.end) g_array_append_val(segmentation->segments, segment);
    return true;
}

bool cd_segmentation_is_by_line(cd_lines *lines) {
    char *text;
    size_t size;
    if (cd_lines_peek(lines, 1 << 16, &text, &size) != CD_READ_OK) return false;
    const char *second = (char *)memchr(text, '\n', size) + 1;
    return (size_t)(text + size - second) > strlen(BY_LINE_TITLE) &&
           memcmp(second, BY_LINE_TITLE, strlen(BY_LINE_TITLE)) == 0;
}

static bool read_by_line(cd_segmentation *segmentation, cd_lines *lines, int64_t width) {
    char *line;
    size_t length;
    cd_bed_fields fields;
    if (cd_lines_next(lines, &line, &length) != CD_READ_OK) return false;
    if (!cd_bed_split(line, length, 3, &fields) || fields.count != 2)
        return cd_lines_fail(lines, "expected a cell and a chromosome");
    cd_state_segment segment = {(uint32_t)cd_names_add(segmentation->samples, fields.text[0]),
                                (uint32_t)cd_names_add(segmentation->chromosomes, fields.text[1]),
                                .state = 0};
    size_t blank = 0; /* lines since the last state; they would move all later bins */
    cd_read read = cd_lines_next(lines, &line, &length);
    while (read == CD_READ_OK && (read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        guint64 state;
        if (!*g_strstrip(line)) {
            blank++;
            continue;
        }
        if (blank) return cd_lines_fail(lines, "expected a state on the line before this one");
        if (!g_ascii_string_to_unsigned(line, 10, 1, CD_MAX_STATES, &state, NULL))
            return cd_lines_fail(lines, "expected one of the states 1 to %d, not '%.40s'",
                                 CD_MAX_STATES, line);
        if (segment.end > CD_MAX_COORDINATE - width)
            return cd_lines_fail(lines, "this bin ends past 2^40");
        if (state != segment.state) {
            if (segment.state) g_array_append_val(segmentation->segments, segment);
            segment.start = segment.end;
            if (!read_state(segmentation, lines, line, &segment.state)) return false;
        }
        segment.end += width;
    }
    if (segment.state) g_array_append_val(segmentation->segments, segment);
    return read == CD_READ_END;
}

bool cd_segmentation_read(cd_segmentation *segmentation, cd_lines *lines, int64_t width) {
    if (cd_segmentation_is_by_line(lines)) return read_by_line(segmentation, lines, width);
    if (cd_error_message()) return false; /* the look ahead failed */
    g_autofree char *cell = cell_of_file(segmentation, cd_lines_name(lines));
    char *line;
    size_t length;
    cd_read read;
    while ((read = cd_lines_next(lines, &line, &length)) == CD_READ_OK) {
        cd_bed_fields fields;
        char *track_cell = cell_of_track_line(segmentation, line);
        if (track_cell) {
            g_free(cell);
            cell = track_cell;
        } else if (cd_bed_split(line, length, 12, &fields) &&
                   !add_segment(segmentation, lines, &fields, cell)) {
            return false;
        }
    }
    return read == CD_READ_END;
}
