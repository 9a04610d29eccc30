/* An emission plugin for chromdom: independent Student-t columns, which shrug off outliers.
 *
 *     cc -O2 -shared -fPIC $(pkg-config --cflags chromdom) student-t.c -o student-t.so -lm
 *     chromdom plugins --check ./student-t.so
 *     chromdom train -k 3 -e './student-t.so:H3*:df=4' genes.crs |
 *       chromdom decode --plugin ./student-t.so
 *
 * With z = (x - location) / scale, f(x) is proportional to (1 + z^2 / df)^(-(df + 1) / 2). That is
 * a normal whose precision is multiplied by a gamma variable u, so an EM step is a normal fit in
 * which each record also counts by its expected u, (df + 1) / (df + z^2). */
#include <chromdom/family.h>

typedef struct {
    const cd_plugin_setup *setup;
    size_t columns, cells;
    double df, constant;
    double *location, *scale; /* [state][column] */
} student;

/* For each state and column, with d = x - location. */
typedef struct {
    double weight, u, u_d, u_d_squared;
} sums;

static void *create(const cd_plugin_setup *setup, cd_plugin_layout *layout, char *message) {
    char *end;
    double df = strtod(cd_plugin_option(setup, "df", "4"), &end);
    if (*end || !(df >= 1 && df <= 300)) {
        cd_family_refuse(message, "df must be a number from 1 to 300");
        return NULL;
    }
    size_t columns = setup->responses, cells = setup->states * columns;
    student *self = CD_FAMILY_NEW(student, message, CD_FAMILY_ARRAY(student, location, cells),
                                  CD_FAMILY_ARRAY(student, scale, cells));
    if (!self) return NULL;
    double constant = log(tgamma((df + 1) / 2) / tgamma(df / 2) / sqrt(df * acos(-1)));
    *self = (student){setup, columns, cells, df, constant, self->location, self->scale};
    for (size_t i = 0; i < cells; i++) {
        self->location[i] = cd_column_centre(&setup->columns[i % columns]);
        self->scale[i] = sqrt(cd_column_spread(&setup->columns[i % columns]));
    }
    layout->parameters[0] =
        cd_family_parameter("location", self->location, columns, CD_DOMAIN_REAL);
    layout->parameters[1] = cd_family_parameter("scale", self->scale, columns, CD_DOMAIN_POSITIVE);
    layout->free_parameters = 2 * cells;
    layout->statistics = cells * CD_DOUBLES(sums);
    layout->iterative = true;
    return self;
}

static void log_density(const void *instance, const cd_plugin_records *records, double *out) {
    const student *self = instance;
    for (size_t i = 0; i < self->cells; i++) {
        const double *x = records->column[i % self->columns];
        double *density = out + i / self->columns * CD_PLUGIN_STRIDE;
        double peak = self->constant - log(self->scale[i]);
        for (size_t r = 0; r < records->count; r++) {
            double z = (x[r] - self->location[i]) / self->scale[i];
            if (!isnan(x[r])) density[r] += peak - (self->df + 1) / 2 * log1p(z * z / self->df);
        }
    }
}

static void accumulate(const void *instance, const cd_plugin_records *records,
                       const double *weights, double *statistics) {
    const student *self = instance;
    for (size_t i = 0; i < self->cells; i++) {
        const double *x = records->column[i % self->columns];
        const double *weight = weights + i / self->columns * CD_PLUGIN_STRIDE;
        sums *sum = (sums *)statistics + i;
        for (size_t r = 0; r < records->count; r++) {
            if (isnan(x[r])) continue;
            double d = x[r] - self->location[i], z = d / self->scale[i];
            double u = weight[r] * (self->df + 1) / (self->df + z * z);
            sum->weight += weight[r];
            sum->u += u;
            sum->u_d += u * d;
            sum->u_d_squared += u * d * d;
        }
    }
}

static cd_plugin_outcome update(void *instance, const double *statistics,
                                CD_UNUSED const double *totals, CD_UNUSED char *message) {
    student *self = instance;
    cd_plugin_outcome outcome = CD_UPDATE_DONE;
    for (size_t i = 0; i < self->cells; i++) {
        const sums *sum = (const sums *)statistics + i;
        if (sum->weight < CD_FAMILY_EMPTY) continue;
        double shift = sum->u_d / sum->u;
        double variance = (sum->u_d_squared - shift * sum->u_d) / sum->weight;
        self->location[i] += shift;
        self->scale[i] =
            sqrt(cd_column_floor(&self->setup->columns[i % self->columns], variance, &outcome));
    }
    return outcome;
}

static void sample(const void *instance, size_t state, CD_UNUSED size_t sample_index,
                   const cd_plugin_random *random, double *values) {
    const student *self = instance;
    for (size_t c = 0, i = state * self->columns; c < self->columns; c++, i++) {
        double u = random->gamma(random->source, self->df / 2) / (self->df / 2);
        values[c] = self->location[i] + self->scale[i] * random->normal(random->source) / sqrt(u);
    }
}

static void mean(const void *instance, size_t state, double *responses) {
    const student *self = instance;
    memcpy(responses, self->location + state * self->columns, self->columns * sizeof(double));
}

CD_PLUGIN = {
    CD_PLUGIN_VERSION, .name = "student-t",        .summary = "heavy-tailed values",
    .options = "df",   .support = CD_SUPPORT_REAL, .create = create,
    .destroy = free,   .log_density = log_density, .accumulate = accumulate,
    .update = update,  .sample = sample,           .mean = mean,
};
