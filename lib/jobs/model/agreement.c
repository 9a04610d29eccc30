/* A model with one state too many cuts a real state in two by its noise. Replicates then agree on
 * the two halves together, but on which half a bin has only by chance. The share of all bins that
 * agree would hide that, so states are taken a pair at a time. Memory is that of one chromosome of
 * one set of replicates. */
#include "jobs/model/agreement.h"

#include <math.h>

#include "base/error.h"
#include "jobs/model/decoding.h"
#include "stream/design.h"

typedef struct {
    double start;
    uint16_t state;
} decoded_bin;

typedef struct {
    size_t set, chromosome, sequence;
} replicate_sequence;

typedef struct {
    size_t start;    /* column */
    GArray *needed;  /* size_t: the columns that a bin must have */
    GPtrArray *seen; /* a GArray of decoded_bin for each replicate so far */
} replicate_bins;

/* Each sample's set of replicates, or CD_NONE if it is alone. NULL if all are. */
static size_t *replicate_sets(const cd_header *header) {
    if (header->kind != CD_KIND_BINS || cd_header_role(header, CD_ROLE_START) == CD_NONE ||
        !cd_design_has(header, CD_CONDITION))
        return NULL;
    size_t samples = cd_names_count(header->samples), replicates = 0;
    g_autofree size_t *sets = g_new(size_t, samples), *sizes = g_new0(size_t, samples);
    cd_names_free(cd_design_replicates(header, sets));
    for (size_t s = 0; s < samples; s++)
        if (sets[s] != CD_NONE) sizes[sets[s]]++;
    for (size_t s = 0; s < samples; s++) {
        if (sets[s] != CD_NONE && sizes[sets[s]] < 2) sets[s] = CD_NONE;
        replicates += sets[s] != CD_NONE;
    }
    return replicates ? g_steal_pointer(&sets) : NULL;
}

bool cd_has_replicates(const cd_header *header) {
    g_autofree size_t *sets = replicate_sets(header);
    return sets != NULL;
}

bool cd_require_replicates(const cd_header *header) {
    if (header->kind != CD_KIND_BINS)
        return cd_fail("replicates are compared bin by bin, and these records are not bins");
    g_autofree size_t *sets = g_new(size_t, cd_names_count(header->samples) + 1);
    g_autoptr(cd_names) names = cd_design_replicates(header, sets);
    return names &&
           (cd_has_replicates(header) || cd_fail("no two samples have the same " CD_CONDITION
                                                 ", so there are no replicates to compare"));
}

static int by_set_and_chromosome(const void *left, const void *right) {
    const replicate_sequence *a = left, *b = right;
    if (a->set != b->set) return a->set < b->set ? -1 : 1;
    return (a->chromosome > b->chromosome) - (a->chromosome < b->chromosome);
}

static GArray *sequences_of_replicates(const cd_source *source) {
    g_autofree size_t *sets = replicate_sets(source->header);
    GArray *list = g_array_new(false, false, sizeof(replicate_sequence));
    for (size_t s = 0; s < source->sequence_count; s++) {
        replicate_sequence own = {sets[source->sequences[s].sample],
                                  source->sequences[s].chromosome, s};
        if (own.set != CD_NONE) g_array_append_val(list, own);
    }
    g_array_sort(list, by_set_and_chromosome);
    return list;
}

/* A replicate that lacks a mark cannot be expected to tell that mark's states. */
static GArray *needed_columns(const cd_header *header, const cd_model *model) {
    GArray *needed = g_array_new(false, false, sizeof(size_t));
    for (size_t e = 0; e < model->emission_count; e++) {
        const cd_emission *emission = model->emissions[e];
        for (size_t c = 0; c < emission->setup.responses + (emission->libraries ? 1 : 0); c++) {
            size_t column = c < emission->setup.responses
                                ? cd_header_find(header, emission->setup.columns[c].name)
                                : cd_header_background(header);
            if (column != CD_NONE) g_array_append_val(needed, column);
        }
    }
    return needed;
}

static bool keep_bins(void *context, cd_block *block, cd_decoded found) {
    const replicate_bins *self = context;
    bool lacking[CD_BLOCK_RECORDS] = {0};
    for (guint c = 0; c < self->needed->len; c++) {
        const double *values = cd_block_numbers(block, g_array_index(self->needed, size_t, c));
        for (size_t i = 0; i < block->count; i++) lacking[i] |= isnan(values[i]) != 0;
    }
    const double *starts = cd_block_numbers(block, self->start);
    decoded_bin bins[CD_BLOCK_RECORDS];
    guint count = 0;
    for (size_t i = 0; i < block->count; i++)
        if (!lacking[i]) bins[count++] = (decoded_bin){starts[i], found.states[i]};
    g_array_append_vals(self->seen->pdata[self->seen->len - 1], bins, count);
    return true;
}

static void count_pairs(const GArray *first, const GArray *second, size_t states, double *table) {
    for (guint i = 0, j = 0; i < first->len && j < second->len;) {
        decoded_bin a = g_array_index(first, decoded_bin, i);
        decoded_bin b = g_array_index(second, decoded_bin, j);
        if (a.start == b.start) table[a.state * states + b.state]++;
        i += a.start <= b.start;
        j += b.start <= a.start;
    }
}

/* Neither replicate is the first, so the table of each pair is made symmetric. */
static double least_kappa(const double *table, size_t states) {
    double least = 1;
    for (size_t a = 0; a < states; a++) {
        for (size_t b = 0; b < a; b++) {
            double both_a = table[a * states + a], both_b = table[b * states + b];
            double mixed = (table[a * states + b] + table[b * states + a]) / 2;
            double margins = (both_a + mixed) * (both_b + mixed);
            least = fmin(least, margins > 0 ? (both_a * both_b - mixed * mixed) / margins : 0);
        }
    }
    return least;
}

bool cd_replicate_agreement(cd_source *source, const cd_model *model, double *agreement) {
    g_autoptr(GArray) sequences = sequences_of_replicates(source);
    g_autoptr(GArray) needed = needed_columns(source->header, model);
    g_autoptr(GPtrArray) seen = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    replicate_bins bins = {cd_header_role(source->header, CD_ROLE_START), needed, seen};
    cd_decoding decoding = {model, .visit = keep_bins, .context = &bins};
    size_t states = model->states;
    g_autofree double *table = g_new0(double, (states * states));
    for (guint s = 0; s < sequences->len; s++) {
        const replicate_sequence *own = &g_array_index(sequences, replicate_sequence, s);
        if (s > 0 && by_set_and_chromosome(own - 1, own) != 0) g_ptr_array_set_size(seen, 0);
        g_ptr_array_add(seen, g_array_new(false, false, sizeof(decoded_bin)));
        cd_source_seek(source, own->sequence, 1);
        if (!cd_decoding_run(source, &decoding)) return false;
        for (guint other = 0; other + 1 < seen->len; other++)
            count_pairs(seen->pdata[other], seen->pdata[seen->len - 1], states, table);
    }
    cd_source_rewind(source);
    double compared = 0;
    for (size_t i = 0; i < states * states; i++) compared += table[i];
    *agreement = compared > 0 ? least_kappa(table, states) : NAN;
    return true;
}
