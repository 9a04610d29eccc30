#include "jobs/transform/neighbourhood.h"

#include "jobs/transform/transform.h"
#include "stats/moving_sum.h"

struct cd_neighbourhood {
    cd_source *source;
    size_t count; /* columns; one more is gathered after them, the bins' starts */
    size_t *columns;
    int64_t reach;
    size_t sample, chromosome; /* whose sums these are */
    size_t capacity;           /* records */
    double **values, **sums;
    uint32_t **sizes;
};

cd_neighbourhood *cd_neighbourhood_new(cd_source *source, const size_t *columns, size_t count,
                                       int64_t reach) {
    cd_neighbourhood *around = g_new(cd_neighbourhood, 1);
    *around = (cd_neighbourhood){.source = source,
                                 .count = count,
                                 .columns = g_new(size_t, count + 1),
                                 .reach = reach,
                                 .sample = CD_NONE,
                                 .values = g_new0(double *, count + 1),
                                 .sums = g_new0(double *, count + 1),
                                 .sizes = g_new0(uint32_t *, count + 1)};
    for (size_t i = 0; i < count; i++) around->columns[i] = columns[i];
    around->columns[count] = cd_header_role(source->header, CD_ROLE_START);
    return around;
}

static void resize(cd_neighbourhood *around, size_t capacity) {
    around->capacity = capacity;
    for (size_t i = 0; i <= around->count; i++) {
        around->values[i] = g_renew(double, around->values[i], capacity);
        if (i == around->count) break;
        around->sums[i] = g_renew(double, around->sums[i], capacity);
        around->sizes[i] = g_renew(uint32_t, around->sizes[i], capacity);
    }
}

void cd_neighbourhood_free(cd_neighbourhood *around) {
    if (!around) return;
    resize(around, 0);
    g_free(around->columns);
    g_free(around->values);
    g_free(around->sums);
    g_free(around->sizes);
    g_free(around);
}

void cd_neighbourhood_follow(cd_neighbourhood *around) {
    cd_source *source = around->source;
    const cd_sequence *sequence = &source->sequences[source->sequence];
    bool known = sequence->sample == around->sample && sequence->chromosome == around->chromosome;
    if (known || around->count == 0) return;
    around->sample = sequence->sample;
    around->chromosome = sequence->chromosome;
    size_t records = sequence->count;
    if (records > around->capacity) resize(around, records);
    bool bins = source->header->kind == CD_KIND_BINS;
    for (size_t i = 0; i < around->count + bins; i++)
        cd_source_gather(source, around->columns[i], source->sequence, 1, around->values[i]);
    double *places = around->values[around->count];
    for (size_t i = 0; !bins && i < records; i++) places[i] = (double)i;
    double reach = (double)around->reach * (bins ? (double)source->header->bin_width : 1);
#pragma omp parallel for if (around->count > 1 && records * around->count >= CD_THREADED_CELLS)
    for (size_t i = 0; i < around->count; i++)
        cd_moving_sum(around->values[i], places, records, reach, around->sums[i], around->sizes[i]);
}

const double *cd_neighbourhood_sums(const cd_neighbourhood *around, size_t index) {
    return around->sums[index] + around->source->offset;
}

const uint32_t *cd_neighbourhood_sizes(const cd_neighbourhood *around, size_t index) {
    return around->sizes[index] + around->source->offset;
}
