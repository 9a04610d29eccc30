/* The values of a column in a sample leave some kinds possible, and a family must suit one of them.
 * Both are sets of cd_plugin_bins. */
#include "jobs/model/kinds.h"

#include <math.h>

#include "base/error.h"
#include "base/message.h"

/* Poisson counts have about one 2 for every two pairs of neighbouring 1s, however their rate
 * varies. So this many pairs with no 2 are calls. */
#define PAIRS_OF_CALLS 40
#define LONG_TAIL 1.0 /* skewness */

#define MARKS (CD_BINS_CALLS | CD_BINS_PEAKS)
#define ANY_KIND (MARKS | CD_BINS_COUNTS | CD_BINS_TRACKS | CD_BINS_OTHER)

/* Of one column in one sample. It starts as zeros. */
typedef struct {
    double least, most; /* with 0 among them */
    bool fractional;
    size_t pairs;
    const char *example; /* interned: the first fraction or negative value, and its place */
    double count, sum, squares, cubes; /* of the values above 0, while a family is to be chosen */
} value_tally;

typedef struct {
    bool watched, is_called, is_summed;
    const cd_spec *spec; /* that it is to be checked against */
} watched_column;

struct cd_kinds {
    const cd_header *header;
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

/* --- Telling the kinds apart. --- */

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
    value_tally *kept = tally_at(self, block->sample, column), own = *kept;
    bool is_summed = self->columns[column].is_summed;
    bool settled = self->header->columns[column].type == CD_INTEGER ? own.most > 1
                                                                    : own.fractional && !is_summed;
    if (settled || own.least < 0) return;
    const double *values = cd_block_numbers(block, column);
    cd_extent extent = CD_SIMD_PICK(cd_packing_extent)(values, block->count);
    if (extent.minimum < 0 || (!extent.whole && !own.fractional))
        own.example = find_example(self->header, block, values, extent.minimum < 0);
    own.least = fmin(own.least, extent.minimum);
    own.most = fmax(own.most, extent.maximum);
    own.fractional |= !extent.whole;
    for (size_t i = 1; extent.maximum == 1 && own.pairs < PAIRS_OF_CALLS && i < block->count; i++)
        own.pairs += values[i - 1] == 1 && values[i] == 1;
    for (size_t i = 0; is_summed && i < block->count; i++) {
        double x = values[i] > 0 ? values[i] : 0;
        own.count += x > 0;
        own.sum += x;
        own.squares += x * x;
        own.cubes += x * x * x;
    }
    *kept = own;
}

/* Only bin's library sizes prove reads: cat and import also give some to calls among counts. */
static unsigned possible_kinds(const cd_kinds *self, size_t sample, size_t index) {
    const cd_column *column = &self->header->columns[index];
    const value_tally *tally = tally_at(self, sample, index);
    if (column->attributes.peaks) return CD_BINS_PEAKS;
    if (tally->least < 0) return CD_BINS_OTHER;
    if (tally->fractional) return CD_BINS_TRACKS | CD_BINS_OTHER;
    if (tally->most == 0) return ANY_KIND;
    unsigned whole =
        column->type == CD_REAL ? CD_BINS_COUNTS | CD_BINS_TRACKS | CD_BINS_OTHER : CD_BINS_COUNTS;
    if (tally->most > 1) return whole;
    bool has_depth = column->type == CD_INTEGER && cd_column_library_sizes(column);
    if (has_depth && !self->was_binarized && !self->was_imported) return CD_BINS_COUNTS;
    if (tally->pairs >= PAIRS_OF_CALLS || (!has_depth && self->was_binarized)) return CD_BINS_CALLS;
    return has_depth ? CD_BINS_COUNTS : ANY_KIND;
}

static bool has_long_tail(const value_tally *own) {
    double mean = own->sum / own->count, variance = own->squares / own->count - mean * mean;
    return own->fractional && own->least == 0 && variance > 1e-6 * mean * mean &&
           own->cubes / own->count - mean * (3 * variance + mean * mean) >=
               LONG_TAIL * pow(variance, 1.5);
}

/* A column that is in doubt goes with those beside it. Mild skew also makes a track if bin read it
 * as one; but never of shares such as methylation. */
cd_plugin_bins cd_kinds_of_column(const cd_kinds *self, size_t column) {
    unsigned kinds = ANY_KIND;
    bool long_tail = false, above_one = false;
    for (size_t sample = 0; sample < cd_names_count(self->header->samples); sample++) {
        unsigned own = possible_kinds(self, sample, column);
        kinds = kinds & own ?: MAX(kinds, own); /* where they disagree, the check will say so */
        long_tail |= has_long_tail(tally_at(self, sample, column));
        above_one |= tally_at(self, sample, column)->most > 1;
    }
    if (kinds == ANY_KIND) return self->has_counts ? CD_BINS_COUNTS : CD_BINS_CALLS;
    bool by_bin = self->was_binned && !self->was_imported && !(kinds & CD_BINS_COUNTS);
    if (kinds & CD_BINS_TRACKS && !self->header->columns[column].attributes.function &&
        (long_tail || (above_one && (self->has_long_tail || by_bin))))
        return CD_BINS_TRACKS;
    kinds &= ~(unsigned)CD_BINS_TRACKS;
    return kinds & CD_BINS_COUNTS ? CD_BINS_COUNTS : (cd_plugin_bins)kinds;
}

/* --- Holding them against the emissions. --- */

static uint64_t suited_kinds(const cd_plugin *plugin) {
    static const unsigned allowed[] = {[CD_SUPPORT_REAL] = ANY_KIND,
                                       [CD_SUPPORT_COUNT] = CD_BINS_COUNTS | CD_BINS_CALLS,
                                       [CD_SUPPORT_BINARY] = MARKS};
    return plugin->suits ?: allowed[plugin->support];
}

#define OWN_MODEL "for these values run chromdom train, with no -e"

/* What a family needs, and what to do. */
static const char *advice(uint64_t suited, unsigned found) {
    if (suited & CD_BINS_OTHER) return "values that vary within a state; " OWN_MODEL;
    if (suited & CD_BINS_COUNTS)
        return "counts; run chromdom bin on the reads and do not binarize or scale them, "
               "or " OWN_MODEL;
    if (suited & CD_BINS_TRACKS)
        return "fold changes, p-values or coverage, none below 0; run chromdom bin on such "
               "tracks, or " OWN_MODEL;
    return found & CD_BINS_COUNTS
               ? "0 or 1; run binarize first"
               : "0 or 1; run chromdom bin on peaks called from them, or " OWN_MODEL;
}

/* The least and the greatest of the model's means; NaN if it states none. */
static cd_extent model_means(const cd_kinds *self, size_t column) {
    const cd_array *means =
        self->notes ? cd_arrays_find(self->notes->means, self->header->columns[column].name) : NULL;
    return means ? CD_SIMD_PICK(cd_packing_extent)(means->values, means->count)
                 : (cd_extent){NAN, NAN, .whole = false};
}

/* A family of real values takes calls or peaks after all if its model was fitted to such, and it
 * takes a flag among its measurements. */
static bool is_excused(const cd_kinds *self, size_t sample, size_t column) {
    const cd_spec *spec = self->columns[column].spec;
    cd_extent means = model_means(self, column);
    bool excused =
        means.minimum > -1e-6 && means.maximum < 1 + 1e-6 && self->notes->on_floor == CD_YES;
    for (size_t c = 0; !self->header->columns[column].attributes.peaks && c < spec->setup.responses;
         c++) {
        size_t other = response_at(self, spec, c);
        excused |= other != CD_NONE && !(possible_kinds(self, sample, other) & MARKS);
    }
    return excused;
}

static bool check_sample(const cd_kinds *self, size_t sample, size_t column) {
    const cd_plugin *plugin = self->columns[column].spec->plugin;
    unsigned found = possible_kinds(self, sample, column);
    const char *needed = found & suited_kinds(plugin) ? NULL : advice(suited_kinds(plugin), found);
    if (found == CD_BINS_COUNTS && model_means(self, column).minimum < -1e-6)
        needed = "the logarithms or z-scores that it was fitted to; run chromdom scale first";
    if (!needed ||
        (found & MARKS && plugin->support == CD_SUPPORT_REAL && is_excused(self, sample, column)))
        return true;
    bool named = found != CD_BINS_PEAKS && cd_names_count(self->header->samples) > 1;
    return cd_fail("column '%s' holds %s%s%s, but %s needs %s", self->header->columns[column].name,
                   found == CD_BINS_PEAKS   ? "peaks"
                   : found == CD_BINS_CALLS ? "0/1 calls"
                   : found & CD_BINS_COUNTS ? "counts of reads"
                                            : tally_at(self, sample, column)->example,
                   named ? " in " : "", named ? cd_names_at(self->header->samples, sample) : "",
                   plugin->name, needed);
}

static bool check_all(const cd_kinds *self) {
    for (size_t i = 0; i < self->count; i++)
        for (size_t s = 0; self->columns[i].spec && s < cd_names_count(self->header->samples); s++)
            if (!check_sample(self, s, i)) return false;
    return true;
}

bool cd_kinds_accept(cd_kinds *self, const GPtrArray *specs) {
    for (guint e = 0; e < specs->len; e++) {
        const cd_spec *spec = specs->pdata[e];
        for (size_t c = 0, column; c < spec->setup.responses; c++)
            if ((column = response_at(self, spec, c)) != CD_NONE) self->columns[column].spec = spec;
    }
    return check_all(self);
}

/* --- Watching a source. --- */

static void call_peaks(cd_block *block, size_t column) {
    const double *shares = cd_block_numbers(block, column);
    uint8_t calls[CD_BLOCK_RECORDS];
    for (size_t i = 0; i < block->count; i++)
        calls[i] = isnan(shares[i]) ? UINT8_MAX : shares[i] > 0;
    cd_block_put_packed(block, column,
                        &(cd_packed){CD_PACK_UINT8, block->count, block->count, calls});
}

/* Fractions are refused at once, before the engine does so with less to say. */
static bool see_block(cd_block *block, void *context) {
    const cd_kinds *self = context;
    for (size_t i = 0; i < self->count; i++) {
        const watched_column *column = &self->columns[i];
        if (column->is_called) call_peaks(block, i);
        if (column->watched) add_values(self, block, i);
        if (column->spec && tally_at(self, block->sample, i)->example &&
            !check_sample(self, block->sample, i))
            return false;
    }
    return true;
}

static bool finish(void *context) {
    cd_kinds *self = context;
    for (size_t i = 0; i < self->count * cd_names_count(self->header->samples); i++) {
        self->has_counts |=
            possible_kinds(self, i / self->count, i % self->count) == CD_BINS_COUNTS;
        self->has_long_tail |= has_long_tail(&self->tallies[i]);
    }
    return check_all(self);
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
    own->is_summed = column->type == CD_REAL && !spec;
}

cd_kinds *cd_kinds_watch(cd_source *source, const GPtrArray *specs, const bool *candidates) {
    const cd_header *header = source->header;
    if (header->kind != CD_KIND_BINS) return NULL;
    cd_kinds *self = g_new(cd_kinds, 1);
    *self = (cd_kinds){
        header, header->column_count, g_new0(watched_column, header->column_count),
        .tallies = g_new0(value_tally, (cd_names_count(header->samples) * header->column_count))};
    for (guint step = 0; step < header->history->len; step++) {
        bool binarized = cd_history_step_ran(header, step, "binarize");
        self->was_binarized |= binarized;
        self->was_binned |= !binarized && cd_history_step_ran(header, step, "bin");
        self->was_imported |= cd_history_step_ran(header, step, "import");
    }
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

bool cd_kinds_check(cd_source *source, const cd_model *model, bool trained_on_it) {
    g_autoptr(GPtrArray) specs = g_ptr_array_new();
    for (size_t e = 0; e < model->emission_count; e++)
        g_ptr_array_add(specs, model->emissions[e]->spec);
    cd_kinds *self = cd_kinds_watch(source, specs, NULL);
    if (!self) return true;
    self->notes = model->notes;
    for (size_t i = 0; trained_on_it && i < self->count; i++) self->columns[i].watched = false;
    if (!trained_on_it && !cd_kinds_accept(self, specs)) return false; /* so far, only peaks */
    if (!source->held) return true;
    if (!cd_source_each(source, see_block, self) || !finish(self)) return false;
    cd_source_rewind(source);
    return true;
}
