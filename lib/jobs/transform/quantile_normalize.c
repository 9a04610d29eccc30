/* A value of mean rank r among n gets the quantile at p = (r - 1/2) / n: of the standard normal, or
 * of a reference's m values, interpolated at rank p m + 1/2 (R's quantile type 5). So a column with
 * no ties takes exactly the values of a reference that is as long.
 *
 * Columns with few distinct values are counted in one pass. The others are sorted, as many at a
 * time as fit in memory, and their scores are held until they are written. */
#include "jobs/transform/quantile_normalize.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <omp.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/variates.h"
#include "jobs/transform/transform.h"
#include "stats/ranks.h"

#define SORT_MEMORY ((size_t)1 << 30)
#define SORT_BYTES_PER_VALUE 24

/* A reference's distinct values, ascending, each with the highest rank that has it. */
typedef struct {
    GArray *values, *last_ranks; /* double, uint32_t */
    size_t cursor;               /* ranks are asked for in ascending order */
} reference_values;

typedef struct {
    size_t index;                  /* in the stream */
    reference_values reference;    /* empty for normal scores */
    cd_value_counts *value_counts; /* NULL when the column must be sorted */
    size_t next_block;             /* of its held scores */
} ranked_column;

static void ranked_column_clear(ranked_column *column) {
    g_clear_pointer(&column->reference.values, g_array_unref);
    g_clear_pointer(&column->reference.last_ranks, g_array_unref);
    cd_value_counts_free(column->value_counts);
}

static double value_at_rank(reference_values *of, double rank) {
    const uint32_t *last_ranks = (const void *)of->last_ranks->data;
    const double *values = (const void *)of->values->data;
    rank = CLAMP(rank, 1, last_ranks[of->last_ranks->len - 1]);
    if (of->cursor > 0 && last_ranks[of->cursor - 1] >= floor(rank)) of->cursor = 0;
    while (last_ranks[of->cursor] < floor(rank)) of->cursor++;
    double beyond = rank - last_ranks[of->cursor], low = values[of->cursor];
    return beyond > 0 ? low + beyond * (values[of->cursor + 1] - low) : low;
}

static double score_rank(double value G_GNUC_UNUSED, double rank, size_t ties G_GNUC_UNUSED,
                         size_t total, void *context) {
    reference_values *reference = context;
    if (!reference->values) return gsl_cdf_ugaussian_Pinv((rank - 0.5) / (double)total);
    double size = g_array_index(reference->last_ranks, uint32_t, reference->last_ranks->len - 1);
    return value_at_rank(reference, (rank - 0.5) * size / (double)total + 0.5);
}

static double note_value(double value, double rank, size_t ties, size_t total G_GNUC_UNUSED,
                         void *context) {
    reference_values *reference = context;
    uint32_t last_rank = (uint32_t)(rank + (double)(ties - 1) / 2);
    g_array_append_val(reference->values, value);
    g_array_append_val(reference->last_ranks, last_rank);
    return value;
}

static bool rank_reference(cd_source *source, size_t column, reference_values *reference) {
    g_autofree double *values = g_new(double, source->count);
    cd_source_gather(source, column, 0, source->sequence_count, values);
    reference->values = g_array_new(false, false, sizeof(double));
    reference->last_ranks = g_array_new(false, false, sizeof(uint32_t));
    cd_ranks_replace(values, source->count, note_value, reference);
    const char *name = source->header->columns[column].name;
    size_t count = reference->values->len;
    if (count == 0) return cd_fail("%s has no values", name);
    double range = g_array_index(reference->values, double, count - 1) -
                   g_array_index(reference->values, double, 0);
    return isfinite(range) || cd_fail("%s has infinite values", name);
}

static bool check_size(size_t records) {
    return records <= CD_MOST_RANKED || cd_fail("more than 2^32 records cannot be ranked together");
}

static bool read_reference(const char *path, const cd_header *header, GArray *columns) {
    g_autoptr(cd_source) source = cd_source_open(path);
    if (!source) return false;
    ranked_column *ranked = (ranked_column *)columns->data;
    g_autofree size_t *own = g_new(size_t, columns->len);
    for (size_t k = 0; k < columns->len; k++) {
        own[k] = cd_header_require_number(source->header, header->columns[ranked[k].index].name);
        if (own[k] == CD_NONE) return cd_fail_context("%s", path);
    }
    cd_source_keep(source, own, columns->len);
    if (!cd_source_hold(source, CD_SOURCE_MEMORY) || !check_size(source->count)) return false;
    for (size_t k = 0; k < columns->len; k++)
        if (!rank_reference(source, own[k], &ranked[k].reference))
            return cd_fail_context("%s", path);
    return true;
}

/* The records that are held, a sample's or all, are ranked together. */
typedef struct {
    const cd_quantile_settings *settings;
    uint64_t seed;
    cd_source *source;
    size_t sequences_before; /* in the stream, so that each sample has its own jitter */
    ranked_column *columns;
    size_t column_count;
    cd_source *scores; /* blocks of one column each */
} ranking;

static bool count_values(cd_block *block, void *context) {
    ranking *self = context;
#pragma omp parallel for if (block->count * self->column_count >= CD_THREADED_CELLS)
    for (size_t k = 0; k < self->column_count; k++) {
        ranked_column *column = &self->columns[k];
        if (column->value_counts &&
            !cd_value_counts_add(column->value_counts, cd_block_numbers(block, column->index),
                                 block->count))
            g_clear_pointer(&column->value_counts, cd_value_counts_free);
    }
    return true;
}

static bool hold_scores(const ranking *self, ranked_column *column, const double *values) {
    column->next_block = self->scores->block_count;
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0; b < self->source->block_count; b++, values += block->count) {
        cd_block_reset(block, 0, 0, cd_source_block_size(self->source, b));
        memcpy(cd_block_put_numbers(block, 0), values, block->count * sizeof *values);
        if (!cd_source_append(self->scores, block)) return false;
    }
    return true;
}

static bool sort_column(const ranking *self, ranked_column *column) {
    const cd_source *source = self->source;
    g_autofree double *values = g_new(double, source->count);
    cd_source_gather(source, column->index, 0, source->sequence_count, values);
    cd_random random =
        cd_random_stream(self->seed, self->sequences_before * CD_MAX_COLUMNS + column->index);
    gsl_rng generator = cd_variates_gsl(&random);
    for (size_t i = 0; self->settings->jitter > 0 && i < source->count; i++)
        values[i] += gsl_ran_gaussian_ziggurat(&generator, self->settings->jitter);
    cd_ranks_replace(values, source->count, score_rank, &column->reference);
    bool held;
#pragma omp critical(cd_quantile_scores)
    held = hold_scores(self, column, values);
    return held;
}

static bool score_columns(const ranking *self) {
    size_t records = self->source->count, fitting = SORT_MEMORY / SORT_BYTES_PER_VALUE / records;
    int threads = (int)CLAMP(fitting, 1, (size_t)omp_get_max_threads());
    if (records * self->column_count < CD_THREADED_CELLS) threads = 1;
    bool sound = true;
#pragma omp parallel for schedule(dynamic) num_threads(threads) reduction(&& : sound)
    for (size_t k = 0; k < self->column_count; k++) {
        ranked_column *column = &self->columns[k];
        if (column->value_counts)
            cd_value_counts_score(column->value_counts, score_rank, &column->reference);
        else
            sound = sound && check_size(records) && sort_column(self, column);
    }
    return sound;
}

static cd_block *replace_block(cd_block *block, void *context) {
    ranking *self = context;
#pragma omp parallel for if (block->count * self->column_count >= CD_THREADED_CELLS)
    for (size_t k = 0; k < self->column_count; k++) {
        const ranked_column *column = &self->columns[k];
        if (column->value_counts)
            cd_value_counts_replace(column->value_counts,
                                    cd_block_edit_numbers(block, column->index), block->count);
    }
    g_autoptr(cd_block) scores = cd_block_new();
    for (size_t k = 0; k < self->column_count; k++) {
        ranked_column *column = &self->columns[k];
        if (column->value_counts) continue;
        cd_source_block(self->scores, column->next_block++, scores);
        cd_block_put_packed(block, column->index, cd_block_packed(scores, 0));
    }
    return block;
}

static bool write_ranked(ranking self, cd_writer *writer) {
    g_autoptr(cd_source) scores = cd_source_new(NULL, CD_SOURCE_MEMORY);
    self.scores = scores;
    for (size_t k = 0; k < self.column_count; k++) {
        cd_value_counts_free(self.columns[k].value_counts);
        self.columns[k].value_counts = self.settings->jitter > 0 ? NULL : cd_value_counts_new();
    }
    if (!cd_source_each(self.source, count_values, &self) || !score_columns(&self)) return false;
    cd_source_rewind(self.source);
    return cd_source_map_into(writer, self.source, replace_block, &self);
}

bool cd_quantile_normalize(const cd_call *call, const cd_quantile_settings *settings) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    g_autofree cd_columns *chosen =
        source ? cd_transform_columns(source->header, settings->columns) : NULL;
    if (!chosen) return false;
    g_autoptr(GArray) columns = g_array_new(false, true, sizeof(ranked_column));
    g_array_set_clear_func(columns, (GDestroyNotify)ranked_column_clear);
    for (size_t k = 0; k < chosen->count; k++)
        g_array_append_vals(columns, &(ranked_column){.index = chosen->index[k]}, 1);
    if (settings->reference && !read_reference(settings->reference, source->header, columns))
        return false;

    g_autoptr(cd_header) header = cd_transform_header(source->header, chosen, CD_REAL, false);
    g_autoptr(cd_writer) writer = cd_writer_open(call, header);
    if (!writer) return false;
    if (settings->pooled) source->least_held = SIZE_MAX;
    ranking self = {settings, call->seed, source, .columns = (void *)columns->data,
                    .column_count = columns->len};
    cd_read read;
    while ((read = cd_source_hold_sample(source, CD_SOURCE_MEMORY)) == CD_READ_OK) {
        if (!write_ranked(self, writer)) return false;
        self.sequences_before += source->sequence_count;
    }
    return read == CD_READ_END && cd_writer_finish(writer);
}
