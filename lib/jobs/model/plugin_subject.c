#include "jobs/model/plugin_subject.h"

#include <math.h>

#include "base/error.h"
#include "base/variates.h"

#define RECORDS 3072
#define MOST_COUNT 40

static cd_header *new_header(void) {
    cd_header *header = cd_header_new(CD_KIND_ROWS);
    cd_names_add(header->samples, "shallow");
    cd_names_add(header->samples, "deep");
    const char *const names[] = {"y1", "y2", "x1", "x2"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        size_t column = cd_header_put(header, names[i], CD_REAL, CD_ROLE_SIGNAL);
        double *sizes = cd_header_put_per_sample(header, column, CD_LIBRARY_SIZE);
        sizes[0] = 1000000;
        sizes[1] = 1500000 + 200000 * (double)i;
    }
    return header;
}

static cd_model *new_model(const char *text, const char *formula, const cd_header *header) {
    int name_length = (int)strcspn(text, ":");
    g_autofree char *whole =
        g_strdup_printf("%.*s:%s%s", name_length, text, formula, text + name_length);
    g_autoptr(cd_spec) spec = cd_spec_parse(whole, header);
    return spec ? cd_model_new(&spec, 1, CD_SUBJECT_STATES) : NULL;
}

static cd_model *first_accepted(const char *text, bool with_predictors, const cd_header *header) {
    static const char *const plain[] = {"y1,y2", "y1", NULL};
    static const char *const predicted[] = {"y1,y2~x1,x2", "y1~x1,x2", "y1~x1", NULL};
    for (const char *const *formula = with_predictors ? predicted : plain; *formula; formula++) {
        cd_error_clear();
        cd_model *model = new_model(text, *formula, header);
        if (model) return model;
    }
    return NULL;
}

cd_trial *cd_subject_places(cd_subject *subject, size_t count) {
    cd_trial *trial = cd_trial_new(subject->emission, count);
    for (size_t i = 0; i < count; i++) {
        trial->sample[i] = (uint32_t)cd_random_below(&subject->random, 2);
        trial->weight[i % CD_SUBJECT_STATES][i] = 1;
        for (size_t c = subject->emission->setup.responses; c < trial->columns; c++)
            trial->column[c][i] =
                MOST_COUNT + (double)cd_random_below(&subject->random, MOST_COUNT + 1);
    }
    return trial;
}

/* Skewed, heavy-tailed or overdispersed, so that no parameter of a richer family ends on a bound.
 * `shared` makes a record's responses correlate. */
static double invent_value(cd_plugin_support support, double level, double shared,
                           cd_random *random) {
    cd_plugin_random draw = cd_variates_plugin(random);
    if (support == CD_SUPPORT_BINARY) return draw.uniform(random) < 0.15 + 0.2 * level;
    if (support == CD_SUPPORT_REAL)
        return 30 + 3 * level + 2 * shared + draw.normal(random) / sqrt(shared);
    if (draw.uniform(random) < 0.15) return 0;
    return fmin(draw.poisson(random, (3 + 4 * level) * shared), MOST_COUNT);
}

static void invent_records(cd_subject *subject) {
    const cd_emission *emission = subject->emission;
    cd_trial *trial = subject->records = cd_subject_places(subject, RECORDS);
    cd_plugin_random draw = cd_variates_plugin(&subject->random);
    for (size_t i = 0; i < trial->count; i++) {
        double shared = draw.gamma(draw.source, 3) / 3;
        for (size_t c = 0; c < trial->columns; c++) {
            double level = (double)(i % CD_SUBJECT_STATES + c);
            if (c < emission->setup.responses)
                trial->column[c][i] =
                    invent_value(emission->spec->plugin->support, level, shared, &subject->random);
            if (i >= trial->count / 2 && draw.uniform(draw.source) < 0.1) trial->column[c][i] = NAN;
        }
        for (size_t state = 0; state < CD_SUBJECT_STATES; state++)
            trial->weight[state][i] =
                (trial->weight[state][i] + 0.01) * 2 * draw.uniform(draw.source);
    }
}

cd_subject *cd_subject_new(const char *text, bool with_predictors, uint64_t seed) {
    g_autoptr(cd_subject) subject = g_new0(cd_subject, 1);
    subject->random = cd_random_stream(seed, with_predictors);
    subject->header = new_header();
    g_autoptr(cd_model) undescribed = first_accepted(text, with_predictors, subject->header);
    if (!undescribed) return NULL;
    subject->emission = undescribed->emissions[0];
    invent_records(subject);
    cd_trial_describe(subject->records, subject->emission->spec);
    subject->model = cd_model_new(&subject->emission->spec, 1, CD_SUBJECT_STATES);
    if (!subject->model) return NULL;
    subject->emission = subject->model->emissions[0];
    return g_steal_pointer(&subject);
}

void cd_subject_free(cd_subject *subject) {
    if (!subject) return;
    cd_trial_free(subject->records);
    cd_model_free(subject->model);
    cd_header_free(subject->header);
    g_free(subject);
}
