#include "jobs/model/kinds.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"

/* Poisson counts have about one 2 for every two pairs of neighbouring 1s, however their rate
 * varies. So this many pairs with no 2 are calls. */
#define PAIRS_OF_CALLS 40
#define LONG_TAIL 1.0 /* skewness */

/* What the values of one column in one sample can be. */
typedef enum {
    NOTHING, /* only zeros */
    CALLS,
    PEAKS,
    COUNTS,
    FRACTIONS, /* none below 0 */
    SIGNED,
    CALLS_OR_COUNTS,
    COUNTS_OR_TRACK, /* whole numbers that came as a track */
} reading;

#define ANY(first, second) (1U << (first) | 1U << (second))

typedef struct {
    double count, sum, squares, cubes;
} power_sums;

/* Of one column in one sample. It starts as zeros. */
typedef struct {
    double least, most; /* with 0 among them */
    bool fractional;
    size_t pairs;
    const char *example;        /* interned: the first fraction or negative value, and its place */
    size_t chromosome;          /* the latest */
    power_sums latest, earlier; /* the latter of the chromosomes that have any signal */
} value_tally;

typedef struct {
    bool watched, is_called, is_summed;
    const cd_spec *spec; /* in decode, if its kind is to be checked */
    unsigned readings;   /* of all samples, as bits; at the end */
    bool long_tail;      /* likewise */
} watched_column;

struct cd_kinds {
    cd_header *header;
    size_t count; /* of columns; the header may gain more */
    watched_column *columns;
    value_tally *tallies;                         /* [sample][column] */
    const cd_notes *notes;                        /* in decode, the model's */
    bool was_binned, was_imported, was_binarized; /* by the history */
    bool has_counts, has_long_tail;               /* in any column; at the end */
};

static value_tally *tally_at(const cd_kinds *self, size_t sample, size_t column) {
    return &self->tallies[sample * self->count + column];
}

static size_t response_at(const cd_kinds *self, const cd_spec *spec, size_t response) {
    return cd_header_find(self->header, spec->columns[response].name);
}

static bool is_track_family(const char *plugin) { return g_str_equal(plugin, "track"); }

/* --- Telling the kinds apart. --- */

static void read_history(cd_kinds *self) {
    const cd_header *header = self->header;
    for (guint step = 0; step < header->history->len; step++) {
        bool binarized = cd_history_step_ran(header, step, "binarize");
        self->was_binarized |= binarized;
        self->was_binned |= !binarized && cd_history_step_ran(header, step, "bin");
        self->was_imported |= cd_history_step_ran(header, step, "import");
    }
}

/* Only bin's library sizes prove reads: cat and import also give some to calls among counts. */
static reading read_tally(const cd_kinds *self, size_t sample, size_t index) {
    const cd_column *column = &self->header->columns[index];
    const value_tally *tally = tally_at(self, sample, index);
    if (column->attributes.peaks) return PEAKS;
    if (tally->least < 0) return SIGNED;
    if (tally->fractional) return FRACTIONS;
    if (tally->most > 1) return column->type == CD_REAL ? COUNTS_OR_TRACK : COUNTS;
    if (tally->most == 0) return NOTHING;
    bool has_depth = column->type == CD_INTEGER && cd_column_library_sizes(column);
    if (has_depth && !self->was_binarized && !self->was_imported) return COUNTS;
    if (tally->pairs >= PAIRS_OF_CALLS || (!has_depth && self->was_binarized)) return CALLS;
    return has_depth ? COUNTS : CALLS_OR_COUNTS;
}

static void end_chromosome(value_tally *tally) {
    power_sums *all = &tally->earlier, own = tally->latest;
    if (own.sum > 0)
        *all = (power_sums){all->count + own.count, all->sum + own.sum, all->squares + own.squares,
                            all->cubes + own.cubes};
    tally->latest = (power_sums){0};
}

/* One by one, so that it does not matter where the blocks end. */
static void add_powers(power_sums *sums, const double *values, size_t count) {
    power_sums own = *sums;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        if (x >= 0)
            own = (power_sums){own.count + 1, own.sum + x, own.squares + x * x,
                               own.cubes + x * x * x};
    }
    *sums = own;
}

static double skewness(power_sums sums) {
    double mean = sums.sum / sums.count, variance = sums.squares / sums.count - mean * mean;
    if (!(variance > 1e-6 * mean * mean)) return 0;
    return (sums.cubes / sums.count - mean * (3 * variance + mean * mean)) / pow(variance, 1.5);
}

static const char *find_example(const cd_header *header, cd_block *block, const double *values,
                                bool negative) {
    size_t row = 0, start = cd_header_role(header, CD_ROLE_START);
    while (row + 1 < block->count &&
           !(negative ? values[row] < 0 : values[row] > floor(values[row])))
        row++;
    g_autofree char *text =
        start == CD_NONE ? g_strdup_printf("%.10g", values[row])
                         : g_strdup_printf("%.10g at %s:%.0f", values[row],
                                           cd_names_at(header->chromosomes, block->chromosome),
                                           cd_block_numbers(block, start)[row]);
    return g_intern_string(text);
}

static void add_values(const cd_kinds *self, cd_block *block, size_t column) {
    value_tally *tally = tally_at(self, block->sample, column);
    bool settled = self->header->columns[column].type == CD_INTEGER
                       ? tally->most > 1
                       : tally->fractional && !self->columns[column].is_summed;
    if (settled || tally->least < 0) return;
    const double *values = cd_block_numbers(block, column);
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, block->count);
    if (extent.minimum < 0 || (!extent.whole && !tally->fractional))
        tally->example = find_example(self->header, block, values, extent.minimum < 0);
    tally->least = fmin(tally->least, extent.minimum);
    tally->most = fmax(tally->most, extent.maximum);
    tally->fractional |= !extent.whole;
    for (size_t i = 1; extent.maximum == 1 && tally->pairs < PAIRS_OF_CALLS && i < block->count;
         i++)
        tally->pairs += values[i - 1] == 1 && values[i] == 1;
    if (!self->columns[column].is_summed) return;
    if (block->chromosome != tally->chromosome) end_chromosome(tally);
    tally->chromosome = block->chromosome;
    add_powers(&tally->latest, values, block->count);
}

/* Mild skew still makes a track if bin read it as one, or if it stands beside long tails; but not
 * of shares such as methylation. */
static bool is_track(const cd_kinds *self, size_t column) {
    bool above_one = false;
    for (size_t sample = 0; sample < cd_names_count(self->header->samples); sample++)
        above_one |= tally_at(self, sample, column)->most > 1;
    return !self->header->columns[column].attributes.function &&
           (self->columns[column].long_tail ||
            (above_one && (self->has_long_tail || (self->was_binned && !self->was_imported))));
}

cd_value_kind cd_kinds_of_column(const cd_kinds *self, size_t column) {
    unsigned readings = self->columns[column].readings;
    if (readings & 1U << PEAKS) return CD_VALUES_PEAKS;
    if (readings & 1U << SIGNED) return CD_VALUES_OTHER;
    if (readings & 1U << FRACTIONS)
        return is_track(self, column) ? CD_VALUES_TRACK : CD_VALUES_OTHER;
    if (readings & 1U << COUNTS_OR_TRACK && self->has_long_tail && is_track(self, column))
        return CD_VALUES_TRACK;
    if (readings & ANY(COUNTS, COUNTS_OR_TRACK)) return CD_VALUES_COUNTS;
    return self->has_counts && !(readings & 1U << CALLS) ? CD_VALUES_COUNTS : CD_VALUES_CALLS;
}

/* --- Holding them against the emissions. --- */

#define OWN_MODEL "for these values run chromdom train, with no -e"

/* What the family needs and what to do, or NULL if it suits. A regression on a coverage may well
 * have counts of 0 and 1, and nothing is known of what other families of real values can take. */
static const char *objection(const cd_spec *spec, reading found) {
    const cd_plugin *plugin = spec->plugin;
    bool marks = found == CALLS || found == PEAKS, real = found == FRACTIONS || found == SIGNED;
    if (plugin->support == CD_SUPPORT_BINARY && found == COUNTS)
        return "0 or 1; run binarize first";
    if (plugin->support == CD_SUPPORT_BINARY)
        return real ? "0 or 1; run chromdom bin on peaks called from them, or " OWN_MODEL : NULL;
    if (plugin->support == CD_SUPPORT_COUNT) {
        bool of_reads = !spec->setup.predictors || g_str_equal(plugin->name, "negbin");
        return real || (marks && of_reads) ? "counts; run chromdom bin on the reads and do not "
                                             "binarize or scale them, or " OWN_MODEL
                                           : NULL;
    }
    if (is_track_family(plugin->name))
        return marks || found == COUNTS || found == SIGNED
                   ? "fold changes, p-values or coverage, none below 0; run chromdom bin on such "
                     "tracks, or " OWN_MODEL
                   : NULL;
    return marks && g_str_has_prefix(plugin->name, "gaussian")
               ? "values that vary within a state; " OWN_MODEL
               : NULL;
}

/* The least and the greatest of the model's means; infinities if it states none. */
static cd_extent model_means(const cd_kinds *self, size_t column) {
    const cd_array *means =
        self->notes ? cd_arrays_find(self->notes->means, self->header->columns[column].name) : NULL;
    return means ? CD_SIMD_PICK(cd_packing_extent)(means->values, means->count)
                 : (cd_extent){INFINITY, -INFINITY, .whole = false};
}

/* A Gaussian that was itself fitted to peaks or calls is poor, but it is that data's own model. */
static bool was_fitted_to_marks(const cd_kinds *self, const cd_spec *spec, size_t column) {
    cd_extent means = model_means(self, column);
    return g_str_has_prefix(spec->plugin->name, "gaussian") && means.minimum <= means.maximum &&
           self->notes->on_floor == CD_YES && means.minimum > -1e-6 && means.maximum < 1 + 1e-6;
}

/* A flag may stand among a Gaussian's measurements. */
static bool is_flag(const cd_kinds *self, const cd_spec *spec, size_t sample, reading found) {
    bool may_be = found == CALLS && g_str_has_prefix(spec->plugin->name, "gaussian");
    for (size_t c = 0; may_be && c < spec->setup.responses; c++)
        if (tally_at(self, sample, response_at(self, spec, c))->example ||
            tally_at(self, sample, response_at(self, spec, c))->most > 1)
            return true;
    return false;
}

static bool check_sample(const cd_kinds *self, const cd_spec *spec, size_t sample, size_t column) {
    static const char *const names[] = {
        [CALLS] = "0/1 calls", [PEAKS] = "peaks", [COUNTS] = "counts of reads"};
    reading found = read_tally(self, sample, column);
    const char *needed = objection(spec, found);
    if (needed && (was_fitted_to_marks(self, spec, column) || is_flag(self, spec, sample, found)))
        return true;
    if (!needed && found == COUNTS && model_means(self, column).minimum < -1e-6)
        needed = "the logarithms or z-scores that it was fitted to; run chromdom scale first";
    if (!needed) return true;
    bool named = found != PEAKS && cd_names_count(self->header->samples) > 1;
    return cd_fail("column '%s' holds %s%s%s, but %s needs %s", self->header->columns[column].name,
                   found == FRACTIONS || found == SIGNED ? tally_at(self, sample, column)->example
                                                         : names[found],
                   named ? " in " : "", named ? cd_names_at(self->header->samples, sample) : "",
                   spec->plugin->name, needed);
}

static bool check_column(const cd_kinds *self, const cd_spec *spec, size_t column) {
    for (size_t sample = 0; spec && sample < cd_names_count(self->header->samples); sample++)
        if (!check_sample(self, spec, sample, column)) return false;
    return true;
}

/* --- Preparing them. --- */

/* Only train and decode give a track its library sizes, and they leave their model beside them. */
static bool has_means(const cd_header *header, size_t column) {
    const cd_stored_model *model = header->model;
    if (!cd_column_library_sizes(&header->columns[column])) return false;
    for (size_t e = 0; model && e < model->emission_count; e++)
        if (is_track_family(model->emissions[e].plugin) &&
            g_strv_contains((const char *const *)model->emissions[e].columns,
                            header->columns[column].name))
            return true;
    return false;
}

static void put_means(const cd_kinds *self, size_t column, cd_plugin_column *bound) {
    if (has_means(self->header, column)) return;
    size_t samples = cd_names_count(self->header->samples);
    double *means = cd_header_put_per_sample(self->header, column, CD_LIBRARY_SIZE);
    for (size_t sample = 0; sample < samples; sample++) {
        power_sums sums = tally_at(self, sample, column)->earlier;
        means[sample] = sums.count > 0 ? fmin(sums.sum / sums.count, G_MAXDOUBLE) : 0;
    }
    g_free((void *)bound->library_size);
    bound->library_size = g_memdup2(means, samples * sizeof *means);
}

static void call_peaks(cd_block *block, size_t column) {
    const double *shares = cd_block_numbers(block, column);
    uint8_t calls[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < block->count; i++)
        calls[i] = isnan(shares[i]) ? UINT8_MAX : shares[i] > 0;
    cd_block_put_packed(block, column,
                        &(cd_packed){CD_PACK_UINT8, block->count, block->count, calls});
}

/* --- Watching a source. --- */

/* Fractions are refused at once, before the engine does so with less to say. */
static bool see_block(cd_block *block, void *context) {
    const cd_kinds *self = context;
    for (size_t i = 0; i < self->count; i++) {
        const watched_column *column = &self->columns[i];
        if (column->is_called) call_peaks(block, i);
        if (!column->watched) continue;
        add_values(self, block, i);
        reading found = read_tally(self, block->sample, i);
        if (column->spec && (found == FRACTIONS || found == SIGNED) &&
            !check_sample(self, column->spec, block->sample, i))
            return false;
    }
    return true;
}

static bool finish(void *context) {
    cd_kinds *self = context;
    for (size_t i = 0; i < self->count; i++) {
        watched_column *column = &self->columns[i];
        for (size_t sample = 0; sample < cd_names_count(self->header->samples); sample++) {
            value_tally *tally = tally_at(self, sample, i);
            end_chromosome(tally);
            column->readings |= 1U << read_tally(self, sample, i);
            column->long_tail |=
                tally->fractional && tally->least == 0 && skewness(tally->earlier) >= LONG_TAIL;
        }
        self->has_counts |= (column->readings & 1U << COUNTS) != 0;
        self->has_long_tail |= column->long_tail;
        if (!check_column(self, column->spec, i)) return false;
    }
    return true;
}

static void free_kinds(void *context) {
    cd_kinds *self = context;
    g_free(self->columns);
    g_free(self->tallies);
    g_free(self);
}

/* A NULL spec is one that is yet to be chosen. */
static void watch_column(cd_kinds *self, size_t index, const cd_spec *spec) {
    if (index == CD_NONE) return;
    const cd_column *column = &self->header->columns[index];
    watched_column *own = &self->columns[index];
    bool binary = spec && spec->plugin->support == CD_SUPPORT_BINARY;
    /* Of whole numbers with no depth, the engine refuses all that a binary family cannot take. */
    own->watched = !column->attributes.peaks &&
                   !(binary && column->type == CD_INTEGER && !cd_column_library_sizes(column));
    own->is_called = column->attributes.peaks && (!spec || binary);
    own->is_summed = column->type == CD_REAL && (!spec || is_track_family(spec->plugin->name));
}

cd_kinds *cd_kinds_watch(cd_source *source, const GPtrArray *specs, const bool *candidates) {
    cd_header *header = source->header;
    if (header->kind != CD_KIND_BINS) return NULL;
    cd_kinds *self = g_new(cd_kinds, 1);
    *self = (cd_kinds){
        header, header->column_count, g_new0(watched_column, header->column_count),
        .tallies = g_new0(value_tally, (cd_names_count(header->samples) * header->column_count))};
    read_history(self);
    for (guint e = 0; e < specs->len; e++) {
        const cd_spec *spec = specs->pdata[e];
        for (size_t c = 0; c < spec->setup.responses; c++)
            watch_column(self, response_at(self, spec, c), spec);
    }
    bool calls = false;
    for (size_t i = 0; i < header->column_count; i++) {
        if (!specs->len && candidates[i]) watch_column(self, i, NULL);
        calls |= self->columns[i].is_called;
    }
    if (calls) cd_say("a bin that a peak touches is called 1, as by binarize");
    source->inspector = (cd_inspector){see_block, finish, free_kinds, self};
    return self;
}

/* Gives the tracks' means to the header and to the specs. */
static void measure_tracks(const cd_kinds *self, const GPtrArray *specs) {
    for (guint e = 0; e < specs->len; e++) {
        cd_spec *spec = specs->pdata[e];
        for (size_t c = 0; is_track_family(spec->plugin->name) && c < spec->setup.responses; c++)
            put_means(self, response_at(self, spec, c), &spec->columns[c]);
    }
}

bool cd_kinds_accept(const cd_kinds *self, const GPtrArray *specs) {
    for (guint e = 0; e < specs->len; e++) {
        const cd_spec *spec = specs->pdata[e];
        for (size_t c = 0; c < spec->setup.responses; c++) {
            size_t column = response_at(self, spec, c);
            if (column != CD_NONE && !check_column(self, spec, column)) return false;
        }
    }
    measure_tracks(self, specs);
    return true;
}

bool cd_kinds_check(cd_source *source, const cd_model *model, bool trained_on_it) {
    g_autoptr(GPtrArray) specs = g_ptr_array_new();
    for (size_t e = 0; e < model->emission_count; e++)
        g_ptr_array_add(specs, model->emissions[e]->spec);
    cd_kinds *self = cd_kinds_watch(source, specs, NULL);
    if (!self) return true;
    self->notes = model->notes;
    bool measures = false;
    for (guint e = 0; e < specs->len; e++) {
        const cd_spec *spec = specs->pdata[e];
        for (size_t c = 0; c < spec->setup.responses; c++) {
            size_t index = response_at(self, spec, c);
            if (index == CD_NONE) continue;
            watched_column *column = &self->columns[index];
            column->is_summed &= !has_means(self->header, index);
            measures |= column->is_summed;
            column->watched &= column->is_summed || !trained_on_it;
            column->spec = trained_on_it ? NULL : spec;
            if (!check_column(self, column->spec, index)) return false; /* for peaks */
        }
    }
    if (source->held) {
        if (!cd_source_each(source, see_block, self) || !finish(self)) return false;
        cd_source_rewind(source);
    } else if (measures && !cd_source_hold(source, CD_SOURCE_MEMORY)) {
        return false;
    }
    if (measures) measure_tracks(self, specs);
    return true;
}
