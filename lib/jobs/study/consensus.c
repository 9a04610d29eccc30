/* The replicates' forecasts are pooled into the chance of each state in a further replicate. The
 * consensus is the likeliest of the states that they show, and its confidence is that chance.
 *
 * The panel gives all samples at once, and a stream wants one after another. So the results are
 * held, a block for each tile and written sample, until all are known. */
#include "jobs/study/consensus.h"

#include <math.h>

#include "formats/signal/design.h"
#include "jobs/domains/segment.h"
#include "jobs/study/replicate_groups.h"
#include "stream/results.h"

#define HELD_MEMORY ((size_t)128 << 20)
#define NO_CONFIDENCE UINT16_MAX

/* The columns that follow the panel's. */
enum { STATE, LABEL, CONFIDENCE, AGREEING };

/* What is written of one row of a group, or of a single sample. */
typedef struct {
    uint16_t state;
    uint16_t confidence; /* in steps */
    uint32_t agreeing;
} verdict;

/* For the table, of one state in one written sample. */
typedef struct {
    double records, rated, confidence; /* the last is a sum over the rated records */
} state_tally;

typedef struct {
    const cd_consensus_settings *settings;
    cd_source *source;
    cd_replicate_groups *study;
    size_t outputs; /* written samples: the groups, or the panel's samples */
    size_t *order;  /* of those, as they are written */
    cd_header *header;
    cd_source *held;
    cd_block *block;
    state_tally *tallies; /* [output][state] */
    double *answers;      /* [output][state shown][state in another replicate] */
} consensus_job;

static void clear_job(consensus_job *job) {
    cd_replicate_groups_free(job->study);
    cd_source_free(job->source);
    g_free(job->order);
    cd_header_free(job->header);
    cd_source_free(job->held);
    cd_block_free(job->block);
    g_free(job->tallies);
    g_free(job->answers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(consensus_job, clear_job)

/* The header. */

static size_t stream_sample(const consensus_job *job, size_t place) {
    return cd_replicate_groups_sample(job->study, place);
}

static void name_by_groups(const consensus_job *job) {
    const cd_header *input = job->source->header;
    cd_header *header = job->header;
    cd_header_keep_samples(header, NULL, 0);
    g_array_set_size(header->design, 0);
    for (size_t g = 0; g < job->study->count; g++)
        cd_names_add(header->samples, job->study->groups[g].name);
    for (size_t f = 0; f < input->design->len; f++) {
        const char *factor = cd_design_factor(input, f);
        for (size_t g = 0; g < job->study->count; g++) {
            const cd_replicates *group = &job->study->groups[g];
            const char *level = cd_header_level(input, factor, stream_sample(job, group->first));
            bool shared = *level;
            for (size_t s = group->first; s < group->first + group->count; s++)
                shared &= cd_header_level(input, factor, stream_sample(job, s)) == level;
            if (shared) cd_header_set_level(header, factor, g, level);
        }
    }
}

static int compare_places(const void *first, const void *second, void *job) {
    size_t a = stream_sample(job, *(const size_t *)first);
    size_t b = stream_sample(job, *(const size_t *)second);
    return (a > b) - (a < b);
}

static void name_samples(consensus_job *job) {
    job->outputs = job->settings->per_sample ? job->study->samples->len : job->study->count;
    job->order = g_new(size_t, job->outputs);
    for (size_t i = 0; i < job->outputs; i++) job->order[i] = i;
    job->header = cd_header_without_columns(job->study->panel->header);
    if (!job->settings->per_sample) {
        name_by_groups(job);
        return;
    }
    g_qsort_with_data(job->order, (int)job->outputs, sizeof(size_t), compare_places, job);
    g_autofree size_t *kept = g_new(size_t, job->outputs);
    for (size_t i = 0; i < job->outputs; i++) kept[i] = stream_sample(job, job->order[i]);
    cd_header_keep_samples(job->header, kept, job->outputs);
}

static size_t put_bare(cd_header *header, const cd_column *column, const char *name) {
    cd_column bare = *column;
    bare.per_sample = (cd_arrays){0};
    return cd_header_put_as(header, &bare, name, bare.role);
}

/* A column that names the records gives way to ours of the same name. */
static void plan_columns(const consensus_job *job) {
    static const char *const own[] = {"state", "label", CD_CONFIDENCE, "agreeing", NULL};
    const cd_header *input = job->source->header, *places = job->study->panel->header;
    cd_header *header = job->header;
    for (size_t c = 0; c < places->column_count; c++) {
        const char *name = places->columns[c].name;
        g_autofree char *unique =
            g_strconcat(g_strv_contains(own, name) ? "input_" : "", name, NULL);
        put_bare(header, &places->columns[c], unique);
    }
    size_t state =
        put_bare(header, &input->columns[cd_header_role(input, CD_ROLE_STATE)], own[STATE]);
    if (!job->settings->per_sample) header->columns[state].attributes.method = NULL;
    cd_header_put(header, own[LABEL], CD_TEXT, CD_ROLE_LABEL);
    cd_header_put(header, own[CONFIDENCE], CD_REAL, CD_ROLE_OTHER);
    cd_header_put(header, own[AGREEING], CD_INTEGER, CD_ROLE_OTHER);
    for (size_t c = state + LABEL; c < header->column_count; c++)
        header->columns[c].attributes.derived = g_intern_string(CD_CONSENSUS);
}

/* Verdicts. */

/* Leaves the opinions on each row in `sums`. */
static void sum_forecasts(const cd_replicates *group, cd_stretch *stretch, size_t states,
                          float *sums) {
    size_t stride = cd_forecast_stride(states), size = cd_evidence_size(states);
    float chances[stride];
    memset(sums, 0, stretch->rows * sizeof chances);
    for (size_t s = group->first; group->forecast && s < group->first + group->count; s++) {
        float weight = group->pool ? group->pool->weights[s - group->first] : 1;
        const float *evidence = cd_stretch_evidence(stretch, s);
        for (size_t row = 0; row < stretch->rows; row++) {
            size_t state = cd_stretch_state(stretch, s, row);
            if (state == CD_NO_STATE) continue;
            cd_forecast_apply(group->forecast, state, evidence + row * size, chances);
            cd_opinion_add(sums + row * stride, chances, states, weight);
        }
    }
}

/* The states that a group shows in one row. */
typedef struct {
    size_t calls, distinct;
    uint16_t *states; /* the distinct ones */
    uint32_t *votes;  /* for each of the panel's states */
} row_votes;

static void count_votes(const cd_replicates *group, const cd_stretch *stretch, size_t row,
                        row_votes *count) {
    while (count->distinct > 0) count->votes[count->states[--count->distinct]] = 0;
    count->calls = 0;
    for (size_t s = group->first; s < group->first + group->count; s++) {
        size_t state = cd_stretch_state(stretch, s, row);
        if (state == CD_NO_STATE) continue;
        if (count->votes[state]++ == 0) count->states[count->distinct++] = (uint16_t)state;
        count->calls++;
    }
}

static size_t likeliest(const row_votes *count, const float *chances) {
    size_t best = CD_NO_STATE;
    for (size_t i = 0; i < count->distinct; i++) {
        size_t state = count->states[i];
        if (i == 0 || chances[state] > chances[best] ||
            (chances[state] == chances[best] && state < best))
            best = state;
    }
    return best;
}

/* As in Laplace's rule of succession, one hit and one miss are added to the trials that the chance
 * was learnt from, so that a few cannot make a state certain. Neither does rounding. */
static uint16_t steps_of(double chance, double trials) {
    double tempered = (chance * trials + 1) / (trials + 2);
    return (uint16_t)MIN(tempered * CD_CONFIDENCE_STEPS + 0.5, CD_CONFIDENCE_STEPS - 1);
}

static verdict verdict_on(const cd_replicates *group, size_t state, const row_votes *count,
                          const float *chances) {
    if (state == CD_NO_STATE) return (verdict){CD_NO_STATE, NO_CONFIDENCE, 0};
    return (verdict){(uint16_t)state,
                     group->forecast ? steps_of(chances[state], (double)group->trials)
                                     : NO_CONFIDENCE,
                     count->votes[state]};
}

/* The stretch's result is a verdict for each [output][row]. */
static void judge_stretch(void *context, cd_stretch *stretch) {
    const consensus_job *job = context;
    size_t states = job->study->panel->states, stride = cd_forecast_stride(states),
           rows = stretch->rows;
    verdict *verdicts = stretch->result = g_new(verdict, (job->outputs * rows));
    g_autofree float *sums = g_new(float, (rows * stride));
    g_autofree uint16_t *shown = g_new(uint16_t, states);
    g_autofree uint32_t *votes = g_new0(uint32_t, states);
    row_votes count = {.states = shown, .votes = votes};
    for (size_t g = 0; g < job->study->count; g++) {
        const cd_replicates *group = &job->study->groups[g];
        sum_forecasts(group, stretch, states, sums);
        for (size_t row = 0; row < rows; row++) {
            float *chances = sums + row * stride;
            count_votes(group, stretch, row, &count);
            if (group->forecast && count.calls > 0)
                cd_opinion_pool_apply(group->pool, states, count.calls, chances);
            if (!job->settings->per_sample) {
                verdicts[g * rows + row] =
                    verdict_on(group, likeliest(&count, chances), &count, chances);
                continue;
            }
            for (size_t s = group->first; s < group->first + group->count; s++)
                verdicts[s * rows + row] =
                    verdict_on(group, cd_stretch_state(stretch, s, row), &count, chances);
        }
    }
}

/* The stream. */

/* Held blocks have whole numbers where the confidence and the label will be, which pack small. */
static bool hold_verdicts(void *context, cd_stretch *stretch) {
    consensus_job *job = context;
    size_t first = job->study->panel->header->column_count;
    for (size_t t = 0; t < stretch->tile_count; t++)
        for (size_t i = 0; i < job->outputs; i++) {
            const verdict *own =
                (verdict *)stretch->result + job->order[i] * stretch->rows + t * CD_TILE_ROWS;
            cd_tile_start_block(job->study->panel, stretch->tiles[t], i, job->block);
            double *states = cd_block_put_numbers(job->block, first + STATE);
            cd_block_put_series(job->block, first + LABEL, 0, 0, 0);
            double *steps = cd_block_put_numbers(job->block, first + CONFIDENCE);
            double *agreeing = cd_block_put_numbers(job->block, first + AGREEING);
            for (size_t row = 0; row < job->block->count; row++) {
                states[row] = own[row].state == CD_NO_STATE ? NAN : (double)(own[row].state + 1);
                steps[row] =
                    own[row].confidence == NO_CONFIDENCE ? NAN : (double)own[row].confidence;
                agreeing[row] = own[row].agreeing;
            }
            if (!cd_source_append(job->held, job->block)) return false;
        }
    return true;
}

static void finish_block(const consensus_job *job, const char *const *labels) {
    size_t first = job->study->panel->header->column_count, none = job->study->panel->states;
    const double *states = cd_block_numbers(job->block, first + STATE);
    double *confidences = cd_block_edit_numbers(job->block, first + CONFIDENCE);
    uint16_t codes[CD_TILE_ROWS];
    for (size_t row = 0; row < job->block->count; row++) {
        codes[row] = (uint16_t)(isnan(states[row]) ? none : (size_t)states[row] - 1);
        confidences[row] /= CD_CONFIDENCE_STEPS;
    }
    cd_block_put_levels(job->block, first + LABEL, labels, none + 1, codes);
}

static bool write_stream(const cd_call *call, consensus_job *job) {
    plan_columns(job);
    job->held = cd_source_new(NULL, HELD_MEMORY);
    job->held->compress = true;
    if (!cd_stretches_each(job->study->panel,
                           &(cd_stretch_job){judge_stretch, hold_verdicts, g_free, job}))
        return false;
    size_t states = job->study->panel->states;
    g_autofree const char **labels = g_new(const char *, states + 1);
    for (size_t k = 0; k < states; k++) labels[k] = job->study->panel->labels[k] ?: "";
    labels[states] = CD_NO_DATA;
    g_autoptr(cd_writer) writer = cd_writer_open(call, job->header);
    if (!writer) return false;
    for (size_t i = 0; i < job->outputs; i++)
        for (size_t index = i; cd_source_block(job->held, index, job->block);
             index += job->outputs) {
            finish_block(job, labels);
            if (!cd_writer_put(writer, job->block)) return false;
        }
    return cd_writer_finish(writer);
}

/* The table. */

static void tally_answers(const consensus_job *job, const cd_stretch *stretch) {
    size_t states = job->study->panel->states;
    g_autofree uint16_t *shown = g_new(uint16_t, states);
    g_autofree uint32_t *votes = g_new0(uint32_t, states);
    row_votes count = {.states = shown, .votes = votes};
    for (size_t g = 0; g < job->study->count; g++)
        for (size_t row = 0; row < stretch->rows; row++) {
            const cd_replicates *group = &job->study->groups[g];
            count_votes(group, stretch, row, &count);
            for (size_t s = group->first; count.calls > 1 && s < group->first + group->count; s++) {
                size_t own = cd_stretch_state(stretch, s, row);
                size_t output = job->settings->per_sample ? s : g;
                for (size_t i = 0; own != CD_NO_STATE && i < count.distinct; i++)
                    job->answers[(output * states + own) * states + shown[i]] +=
                        (double)(votes[shown[i]] - (shown[i] == own)) / (double)(count.calls - 1);
            }
        }
}

static bool tally_verdicts(void *context, cd_stretch *stretch) {
    const consensus_job *job = context;
    const verdict *own = stretch->result;
    for (size_t output = 0; output < job->outputs; output++)
        for (size_t row = 0; row < stretch->rows; row++, own++) {
            if (own->state == CD_NO_STATE) continue;
            state_tally *tally = &job->tallies[output * job->study->panel->states + own->state];
            tally->records++;
            if (own->confidence == NO_CONFIDENCE) continue;
            tally->rated++;
            tally->confidence += own->confidence;
        }
    tally_answers(job, stretch);
    return true;
}

static void print_rates(cd_results *results, state_tally tally, double same, double calls) {
    CD_RESULTS_NUMBERS(results, tally.records, tally.confidence / tally.rated / CD_CONFIDENCE_STEPS,
                       same / calls);
}

static void print_sample(const consensus_job *job, cd_results *results, size_t index) {
    size_t states = job->study->panel->states, output = job->order[index];
    const char *name = cd_names_at(job->header->samples, index);
    state_tally all = {0};
    double all_same = 0, all_calls = 0;
    for (size_t k = 0; k < states; k++) {
        state_tally tally = job->tallies[output * states + k];
        const double *answers = job->answers + (output * states + k) * states;
        double calls = 0, most = 0;
        size_t rival = CD_NONE;
        for (size_t other = 0; other < states; other++) {
            calls += answers[other];
            if (other != k && answers[other] > most) most = answers[rival = other];
        }
        if (tally.records == 0 && calls == 0) continue;
        cd_results_text(results, name);
        cd_results_count(results, k + 1);
        cd_results_text(results, job->study->panel->labels[k]);
        print_rates(results, tally, answers[k], calls);
        cd_results_number(results, rival == CD_NONE ? NAN : (double)(rival + 1));
        cd_results_text(results, rival == CD_NONE ? NULL : job->study->panel->labels[rival]);
        cd_results_number(results, most / calls);
        all = (state_tally){all.records + tally.records, all.rated + tally.rated,
                            all.confidence + tally.confidence};
        all_same += answers[k];
        all_calls += calls;
    }
    cd_results_text(results, name);
    cd_results_text(results, "all");
    cd_results_text(results, NULL);
    print_rates(results, all, all_same, all_calls);
    CD_RESULTS_NUMBERS(results, NAN, NAN, NAN);
}

static bool print_table(const cd_call *call, consensus_job *job) {
    size_t states = job->study->panel->states;
    job->tallies = g_new0(state_tally, (job->outputs * states));
    job->answers = g_new0(double, (job->outputs * states * states));
    if (!cd_stretches_each(job->study->panel,
                           &(cd_stretch_job){judge_stretch, tally_verdicts, g_free, job}))
        return false;
    g_autoptr(cd_results) results =
        cd_results_open(call->output, "sample\tstate\tlabel\trecords\tconfidence\treplicated\t"
                                      "confused_with\tconfused_label\tconfused");
    if (!results) return false;
    for (size_t i = 0; i < job->outputs; i++) print_sample(job, results, i);
    return cd_results_finish(results);
}

bool cd_consensus(const cd_call *call, const cd_consensus_settings *settings) {
    g_auto(consensus_job) job = {settings, cd_source_open(call->input), .block = cd_block_new()};
    if (!job.source || (settings->design && !cd_design_read(settings->design, job.source->header)))
        return false;
    job.study = cd_replicate_groups_read(job.source, settings->by, settings->plugins, call->seed);
    if (!job.study) return false;
    name_samples(&job);
    return settings->table ? print_table(call, &job) : write_stream(call, &job);
}
