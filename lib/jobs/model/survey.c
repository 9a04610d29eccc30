#include "jobs/model/survey.h"

#include <math.h>

#include "base/error.h"
#include "base/random.h"
#include "formats/genome/chromosomes.h"
#include "formats/genome/marks.h"
#include "jobs/model/plugin_traits.h"
#include "stream/size_factors.h"

#define MOST_LANDMARKS 2048
#define FEWEST_LANDMARKS 256 /* however many marks there are */
#define MOST_AMOUNTS 16384   /* over all marks */
#define MOST_ROWS (4 * MOST_LANDMARKS)

#define PROFILED_RECORDS 100000
#define WINDOW_READS 20.0
#define WINDOW_VALUES 4.0 /* above 0, of a track */
#define MOST_BINS 1024.0  /* in a window */

/* Scores from reads have a long upper tail. Small values without one may be logarithms. */
#define SKEWED 0.5
#define LONG_TAIL 1.0
#define LEAST_VARIATION 0.3
#define LARGEST_DOUBTFUL 100

/* --- Choosing the marks. --- */

typedef struct {
    bool wanted, barred;
    bool needs_name; /* it is a regression's response, such as expression */
    bool of_counts;  /* by its family */
    bool modelled;
    double least, most, count, positive, sum, squares, cubes; /* of its amounts */
    bool fractional;
} column_profile;

/* A family that has predictors and is no regression may be one of shares of them, such as
 * methylated reads of all. */
static void note_uses(column_profile *profiles, cd_spec *spec, const cd_header *header) {
    bool possible = !spec->plugin->use_libraries &&
                    (spec->plugin->support != CD_SUPPORT_BINARY || spec->setup.predictors);
    g_autoptr(cd_emission) emission = possible ? cd_emission_new(spec, 1) : NULL;
    cd_error_clear(); /* the fit will say why there is none */
    cd_plugin_traits traits = emission ? cd_traits_of(emission) : (cd_plugin_traits){0};
    bool modelled = traits.depth == CD_DEPTH_MODELLED, regression = traits.link != CD_LINK_NONE;
    bool wanted =
        emission &&
        (modelled || (traits.depth == CD_DEPTH_IGNORED && (regression || !spec->setup.predictors)));
    for (size_t c = 0; c < spec->setup.responses + spec->setup.predictors; c++) {
        size_t column = cd_header_find(header, spec->columns[c].name);
        if (column == CD_NONE) continue;
        bool response = c < spec->setup.responses;
        profiles[column].wanted = true;
        profiles[column].barred |= !wanted || header->columns[column].attributes.peaks;
        profiles[column].needs_name |= response && regression;
        profiles[column].of_counts |= response && spec->plugin->support == CD_SUPPORT_COUNT;
        profiles[column].modelled |= modelled && spec->columns[c].library_size;
    }
}

static void add_to_profile(column_profile *profile, const double *values, size_t count,
                           const cd_function *function) {
    column_profile own = *profile;
    for (size_t i = 0; i < count; i++) {
        double x = function ? function->undo(values[i]) : values[i];
        if (isnan(x)) continue;
        own.least = MIN(own.least, x);
        own.most = MAX(own.most, x);
        own.fractional =
            own.fractional || !(fabs(x) < 1e15) || fabs(x - (double)(int64_t)(x + 0.5)) > 1e-6;
        own.count++;
        own.positive += x > 0;
        own.sum += x;
        own.squares += x * x;
        own.cubes += x * x * x;
    }
    *profile = own;
}

static void find_profiles(const cd_source *source, column_profile *profiles) {
    double values[CD_BLOCK_RECORDS];
    size_t step = source->count / PROFILED_RECORDS + 1;
    for (size_t c = 0; c < source->header->column_count; c++) {
        const cd_function *function =
            cd_function_named(source->header->columns[c].attributes.function);
        for (size_t b = 0; profiles[c].wanted && !profiles[c].barred && b < source->block_count;
             b += step) {
            cd_source_gather_blocks(source, c, b, 1, values);
            add_to_profile(&profiles[c], values, cd_source_block_size(source, b), function);
        }
    }
}

static double variance_of(const column_profile *own) {
    return own->squares / own->count - pow(own->sum / own->count, 2);
}

static double skewness_of(const column_profile *own) {
    double mean = own->sum / own->count, variance = variance_of(own);
    return (own->cubes / own->count - mean * (3 * variance + mean * mean)) / pow(variance, 1.5);
}

/* Values up to 1 are calls or shares. Above that a column needs the name of a mark, or else records
 * that are placed or named, and the look of reads. */
static bool rises_with_depth(const cd_header *header, const cd_column *column,
                             const column_profile *own, bool any_amounts) {
    if (!own->wanted || own->barred || own->least < 0 || !isfinite(own->cubes) ||
        (column->attributes.function && !cd_function_named(column->attributes.function)))
        return false;
    if (own->most <= (any_amounts && own->fractional ? 0 : 1)) return false;
    if (column->attributes.mark || *cd_mark_of(column->name).name) return true;
    if (own->needs_name) return false;
    return any_amounts ||
           ((cd_header_has_positions(header) || cd_header_has(header, CD_ROLE_ID)) &&
            (own->of_counts || cd_column_library_sizes(column) || skewness_of(own) > SKEWED));
}

static void add_mark(cd_landmarks *plan, cd_names *names, const cd_column *column,
                     const column_profile *own) {
    const char *name = column->attributes.mark ?: column->name,
               *function = column->attributes.function;
    g_autofree char *group = g_strconcat(name, "\t", function, NULL);
    size_t index = cd_names_add(names, group);
    if (index == plan->marks->len)
        g_array_append_vals(plan->marks,
                            &(cd_landmark_mark){g_intern_string(name), g_new0(char *, 1), function,
                                                .counts = true, .doubtful = true},
                            1);
    cd_landmark_mark *mark = cd_landmarks_mark(plan, index);
    size_t count = g_strv_length(mark->columns);
    mark->columns = g_renew(char *, mark->columns, count + 2);
    mark->columns[count] = g_strdup(column->name);
    mark->columns[count + 1] = NULL;
    mark->counts &= !own->fractional;
    mark->modelled |= own->modelled;
    mark->doubtful &= own->fractional && !function && !column->attributes.mark &&
                      !cd_column_library_sizes(column) && own->most <= LARGEST_DOUBTFUL &&
                      (skewness_of(own) < LONG_TAIL ||
                       sqrt(variance_of(own)) < LEAST_VARIATION * own->sum / own->count);
}

cd_landmarks *cd_survey_plan(const cd_source *source, const GPtrArray *specs, bool any_amounts) {
    const cd_header *header = source->header;
    g_autofree column_profile *profiles = g_new0(column_profile, header->column_count);
    for (guint e = 0; e < specs->len; e++) note_uses(profiles, specs->pdata[e], header);
    find_profiles(source, profiles);
    g_autoptr(cd_landmarks) plan = cd_landmarks_new();
    g_autoptr(cd_names) names = cd_names_new();
    double bins = 1, records = 0; /* of a window, and of the largest sample */
    for (size_t c = 0; c < header->column_count; c++) {
        const column_profile *own = &profiles[c];
        if (!rises_with_depth(header, &header->columns[c], own, any_amounts)) continue;
        add_mark(plan, names, &header->columns[c], own);
        bins = fmax(bins, own->count * (own->fractional ? WINDOW_VALUES / own->positive
                                                        : WINDOW_READS / own->sum));
    }
    if (!plan->marks->len) return NULL;
    for (size_t s = 0, end; s < source->sequence_count; s = end) {
        end = s + cd_source_sample_span(source, s);
        const cd_sequence *last = &source->sequences[end - 1];
        records = fmax(records, (double)(last->first + last->count - source->sequences[s].first));
    }
    bool windows = header->kind == CD_KIND_BINS && header->bin_width > 0;
    bins = windows ? ceil(fmin(bins, fmin(MOST_BINS, records / FEWEST_LANDMARKS))) : 1;
    plan->span = windows ? (int64_t)bins * header->bin_width : 1;
    double wanted =
        CLAMP(MOST_AMOUNTS / (double)plan->marks->len, FEWEST_LANDMARKS, MOST_LANDMARKS);
    plan->limit = (uint32_t)(UINT32_MAX * fmin(wanted * bins / records, 1));
    return g_steal_pointer(&plan);
}

/* --- Gathering the amounts. --- */

static void find_columns(const cd_landmark_mark *mark, const cd_header *header, GArray *columns) {
    for (char **name = mark->columns; *name; name++) {
        size_t index = cd_header_find(header, *name);
        const cd_column *column = index == CD_NONE ? NULL : &header->columns[index];
        /* A table of logarithms does not say that it is one, so no function is no other function.
         */
        if (!column || column->type == CD_TEXT || column->attributes.peaks ||
            (mark->function && column->type == CD_INTEGER) ||
            (column->attributes.function && column->attributes.function != mark->function)) {
            g_array_set_size(columns, 0);
            return;
        }
        g_array_append_val(columns, index);
    }
}

cd_survey *cd_survey_new(const cd_landmarks *landmarks, const cd_header *header) {
    size_t marks = landmarks->marks->len, samples = cd_names_count(header->samples);
    cd_survey *self = g_new(cd_survey, 1);
    *self = (cd_survey){landmarks,
                        header,
                        g_new(GArray *, marks),
                        g_new(GArray *, samples),
                        g_new0(bool, samples),
                        g_new(uint32_t, samples),
                        .sample = CD_NONE};
    for (size_t m = 0; m < marks; m++) {
        self->columns[m] = g_array_new(false, false, sizeof(size_t));
        find_columns(cd_landmarks_mark(landmarks, m), header, self->columns[m]);
    }
    for (size_t s = 0; s < samples; s++) {
        self->rows[s] =
            g_array_new(false, true, (guint)(sizeof(cd_survey_row) + marks * sizeof(float)));
        self->limits[s] = landmarks->limit;
    }
    return self;
}

void cd_survey_free(cd_survey *self) {
    if (!self) return;
    for (size_t m = 0; m < self->landmarks->marks->len; m++) g_array_unref(self->columns[m]);
    for (size_t s = 0; s < cd_names_count(self->header->samples); s++) g_array_unref(self->rows[s]);
    g_free(self->columns);
    g_free(self->rows);
    g_free(self->seen);
    g_free(self->limits);
    g_free(self);
}

const cd_column *cd_survey_column(const cd_survey *self, size_t mark) {
    const GArray *columns = self->columns[mark];
    return columns->len ? &self->header->columns[g_array_index(columns, size_t, 0)] : NULL;
}

double cd_survey_listed(const cd_survey *self, size_t mark, const char *list, size_t sample) {
    const cd_column *column = cd_survey_column(self, mark);
    return column ? cd_array_at(cd_arrays_find(column->per_sample, list), sample) : NAN;
}

cd_survey_row *cd_survey_row_at(const cd_survey *self, size_t sample, size_t index) {
    GArray *rows = self->rows[sample];
    return (void *)(rows->data + index * g_array_get_element_size(rows));
}

static int compare_keys(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

size_t cd_landmarks_find(const cd_landmarks *landmarks, uint32_t key) {
    const uint32_t *found = landmarks->count ? bsearch(&key, landmarks->keys, landmarks->count,
                                                       sizeof key, compare_keys)
                                             : NULL;
    return found ? (size_t)(found - landmarks->keys) : CD_NONE;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    return cd_random_next(&(cd_random){hash ^ value});
}

/* FNV-1a. A model keeps its keys, so this must never change. */
static uint64_t hash_text(const char *text) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *text; text++) hash = (hash ^ (uint8_t)*text) * 0x100000001b3U;
    return hash;
}

static bool is_picked(const cd_survey *self, uint32_t key) {
    return key <= self->limits[self->sample] ||
           (key <= self->landmarks->limit && cd_landmarks_find(self->landmarks, key) != CD_NONE);
}

/* Of a sample that is far larger than the training data, ever fewer of the other places are kept.
 */
static void thin_rows(cd_survey *self) {
    GArray *rows = self->rows[self->sample];
    if (rows->len < MOST_ROWS + self->landmarks->count) return;
    self->limits[self->sample] /= 2;
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++) {
        const cd_survey_row *row = cd_survey_row_at(self, self->sample, i);
        if (is_picked(self, row->key))
            memmove(cd_survey_row_at(self, self->sample, kept++), row,
                    g_array_get_element_size(rows));
    }
    g_array_set_size(rows, kept);
}

static void add_record(cd_survey *self, cd_block *block, size_t record, uint32_t key, bool opens) {
    GArray *rows = self->rows[self->sample];
    if (!rows->len || cd_survey_row_at(self, self->sample, rows->len - 1)->key != key) {
        thin_rows(self);
        g_array_set_size(rows, rows->len + 1);
    }
    cd_survey_row *row = cd_survey_row_at(self, self->sample, rows->len - 1);
    uint64_t hash = 0;
    bool informative = false, checked = opens && !row->records;
    for (size_t m = 0; m < self->landmarks->marks->len; m++) {
        const cd_function *function =
            cd_function_named(cd_landmarks_mark(self->landmarks, m)->function);
        double sum = self->columns[m]->len ? 0 : NAN;
        for (guint c = 0; c < self->columns[m]->len; c++) {
            double value =
                cd_block_numbers(block, g_array_index(self->columns[m], size_t, c))[record];
            sum += function ? function->undo(value) : value;
        }
        row->amounts[m] += (float)(fabs(sum) < 1e30 ? sum : NAN);
        if (checked) hash = mix(hash, cd_landmark_code(sum));
        informative |= sum > 0;
    }
    row->key = key;
    if (row->records < UINT16_MAX) row->records++;
    if (checked && informative) row->check = (uint8_t)(1 + hash % UINT8_MAX);
}

/* A record's place is its position, or else its id, or else its number in its sequence. Returns the
 * ids if they are texts. */
static const char *const *find_places(const cd_survey *self, cd_block *block, double *places) {
    const cd_header *header = self->header;
    size_t id = cd_header_role(header, CD_ROLE_ID);
    if (cd_block_positions(block, header, places)) return NULL;
    if (id != CD_NONE && header->columns[id].type == CD_TEXT) return cd_block_texts(block, id);
    const double *numbers = cd_block_numbers_or_null(block, id);
    for (size_t i = 0; i < block->count; i++)
        places[i] = numbers && isfinite(numbers[i]) ? numbers[i] : (double)(self->offset + i);
    return NULL;
}

static bool see_block(cd_block *block, void *context) {
    cd_survey *self = context;
    if (block->sample != self->sample || block->chromosome != self->chromosome) self->offset = 0;
    self->seen[self->sample = block->sample] = true;
    self->chromosome = block->chromosome;
    g_autofree char *name =
        cd_chromosome_key(cd_names_at(self->header->chromosomes, block->chromosome));
    uint64_t chromosome = hash_text(name);
    double places[CD_BLOCK_RECORDS], first = INFINITY, span = (double)self->landmarks->span;
    const char *const *ids = find_places(self, block, places);
    uint32_t key = 0;
    bool picked = false;
    for (size_t i = 0; i < block->count; i++) {
        if (ids || places[i] < first || places[i] >= first + span) {
            int64_t window = ids ? 0 : (int64_t)(places[i] / span);
            first = (double)window * span;
            key = (uint32_t)mix(chromosome, ids ? hash_text(ids[i]) : (uint64_t)window);
            picked = is_picked(self, key);
        }
        if (picked) add_record(self, block, i, key, ids || places[i] == first);
    }
    self->offset += block->count;
    return true;
}

bool cd_survey_run(cd_survey *self, cd_source *source) {
    if (!cd_source_preview(source, see_block, self)) return false;
    for (size_t s = 0; s < cd_names_count(self->header->samples); s++)
        g_array_sort(self->rows[s], compare_keys);
    return true;
}
