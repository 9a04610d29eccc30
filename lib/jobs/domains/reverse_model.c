/* A model notes the number and the likelihood of the records that it was fitted to. The side that
 * gives both again is those records, by whatever files and pipes the model came to it. */
#include "jobs/domains/reverse_model.h"

#include <math.h>

#include "hmm/fit/fit.h"
#include "jobs/model/background.h"

/* For each record. It allows for values that were rounded on their way through text. */
#define LIKELIHOOD_TOLERANCE 1e-5

/* A side's own records, and a model bound to them. */
typedef struct {
    cd_source *records;
    cd_model *model;
    cd_data *data;
} bound_side;

static void bound_side_clear(bound_side *self) {
    g_clear_pointer(&self->data, cd_data_free);
    g_clear_pointer(&self->model, cd_model_free);
    g_clear_pointer(&self->records, cd_source_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bound_side, bound_side_clear)

bool cd_reverse_model_applies(const cd_header *header) {
    return header->model && isfinite(header->model->notes->log_likelihood) &&
           !cd_records_are_bins(header) && cd_header_background(header) == CD_NONE;
}

static void keep_named(cd_source *held, char **names) {
    for (; *names; names++)
        cd_source_keep(held, &(size_t){cd_header_find(held->header, *names)}, 1);
}

void cd_reverse_model_keep(cd_source *held) {
    const cd_stored_model *model = held->header->model;
    for (size_t e = 0; cd_reverse_model_applies(held->header) && e < model->emission_count; e++) {
        keep_named(held, model->emissions[e].columns);
        keep_named(held, model->emissions[e].predictors);
    }
}

static bool belongs(const cd_reverse_side *side, size_t sample) {
    return side->sample == CD_NONE || side->sample == sample;
}

static size_t count_records(const cd_reverse_side *side) {
    size_t count = 0;
    for (size_t s = 0; s < side->source->sequence_count; s++)
        if (belongs(side, side->source->sequences[s].sample))
            count += side->source->sequences[s].count;
    return count;
}

static bool bind_side(bound_side *self, const cd_reverse_side *side, const cd_stored_model *model) {
    self->records = cd_source_new(side->source->header, CD_ANALYSIS_MEMORY);
    cd_reverse_model_keep(self->records);
    g_autoptr(cd_block) block = cd_block_new();
    for (size_t b = 0; cd_source_block(side->source, b, block); b++)
        if (belongs(side, block->sample) && !cd_source_append(self->records, block)) return false;
    self->model = cd_model_bind(model, self->records->header);
    self->data = self->model ? cd_data_of_source(self->model, self->records) : NULL;
    return self->data != NULL;
}

static bool was_fitted_to(const bound_side *side, const cd_notes *notes, bool *answer) {
    double likelihood;
    if (!cd_engine_likelihood(side->model, side->data, &likelihood)) return false;
    *answer = (double)side->records->count == notes->records &&
              fabs(likelihood - notes->log_likelihood) <= LIKELIHOOD_TOLERANCE * notes->records;
    return true;
}

static cd_stored_model *fit_alike(const bound_side *side, uint64_t seed) {
    cd_fit_settings settings = cd_fit_defaults(side->model->states);
    settings.distance = side->model->distance;
    settings.mixture = side->model->mixture;
    settings.seed = seed;
    g_autoptr(cd_model) model = cd_fit(side->data, &settings);
    return model ? cd_model_store(model) : NULL;
}

/* By the method that gave the side its states. Other samples of its source are left in state 0. */
static bool decode_side(cd_reverse_side *side, const cd_stored_model *model) {
    g_auto(bound_side) bound = {0};
    if (!bind_side(&bound, side, model)) return false;
    const cd_header *header = side->source->header;
    const char *method = header->columns[cd_header_role(header, CD_ROLE_STATE)].attributes.method;
    size_t first = 0;
    for (const cd_sequence *sequence = side->source->sequences; !belongs(side, sequence->sample);
         sequence++)
        first += sequence->count;
    side->states = g_new0(uint16_t, side->source->count);
    return g_strcmp0(method, "posterior") == 0
               ? cd_engine_posteriors(bound.model, bound.data, side->states + first, NULL)
               : cd_engine_viterbi(bound.model, bound.data, side->states + first);
}

bool cd_reverse_model_decode(cd_reverse_side sides[2], uint64_t seed, size_t *fitted) {
    *fitted = CD_NONE;
    const cd_stored_model *model = sides[0].source->header->model;
    if ((double)count_records(&sides[0]) != model->notes->records &&
        (double)count_records(&sides[1]) != model->notes->records)
        return true;
    g_auto(bound_side) first = {0};
    g_auto(bound_side) second = {0};
    bool to_first, to_second;
    if (!bind_side(&first, &sides[0], model) || !bind_side(&second, &sides[1], model) ||
        !was_fitted_to(&first, model->notes, &to_first) ||
        !was_fitted_to(&second, model->notes, &to_second))
        return false;
    if (to_first == to_second) return true;
    *fitted = to_second;
    g_autoptr(cd_stored_model) reverse = fit_alike(to_first ? &second : &first, seed);
    return reverse && decode_side(&sides[0], reverse) && decode_side(&sides[1], reverse);
}
