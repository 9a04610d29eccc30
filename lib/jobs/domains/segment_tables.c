/* Domains summed up by state, as in Tables 1 to 4 and Figure 3 of Larson and Yuan (2010). */
#include <math.h>

#include "base/limits.h"
#include "jobs/domains/segment.h"
#include "stream/results.h"

typedef struct {
    char *label;
    size_t runs, records; /* all of them */
    size_t domains, domain_records;
    GArray *sizes; /* size_t: the number of domains of each size */
    size_t largest_chromosome;
    double largest_start, largest_end;
    char *largest_first, *largest_last;
    cd_moments *moments;
} tally;

enum { ALL_STATES = 0 };

typedef struct {
    const cd_segment_settings *settings;
    const cd_header *header;
    const cd_domain_columns *columns;
    size_t value_count;
    cd_results *results;
    size_t sample;
    tally *tallies[CD_MAX_STATES + 1]; /* of this sample, by state; NULL where there is no run */
} tabulator;

static void free_tally(tally *own) {
    g_free(own->label);
    g_array_unref(own->sizes);
    g_free(own->largest_first);
    g_free(own->largest_last);
    g_free(own->moments);
    g_free(own);
}

static void clear_tallies(tabulator *job) {
    for (size_t state = 0; state <= CD_MAX_STATES; state++)
        g_clear_pointer(&job->tallies[state], free_tally);
}

static tally *tally_of(tabulator *job, size_t state, const char *label) {
    if (job->tallies[state]) return job->tallies[state];
    tally *own = job->tallies[state] = g_new0(tally, 1);
    own->label = g_strdup(label);
    own->sizes = g_array_new(false, true, sizeof(size_t));
    own->moments = g_new0(cd_moments, job->value_count);
    return own;
}

static void note_largest(tally *own, const cd_domain *domain) {
    g_array_set_size(own->sizes, (guint)domain->size + 1);
    own->largest_chromosome = domain->chromosome;
    own->largest_start = domain->start;
    own->largest_end = domain->end;
    g_free(own->largest_first);
    g_free(own->largest_last);
    own->largest_first = g_strdup(domain->first_id->str);
    own->largest_last = g_strdup(domain->last_id->str);
}

static void count_run(const tabulator *job, tally *own, const cd_domain *domain) {
    own->runs++;
    own->records += domain->size;
    if (!cd_segment_keeps(job->settings, domain)) return;
    own->domains++;
    own->domain_records += domain->size;
    if (domain->size >= own->sizes->len) note_largest(own, domain);
    g_array_index(own->sizes, size_t, domain->size)++;
    for (size_t i = 0; i < job->value_count; i++)
        cd_moments_merge(&own->moments[i], domain->moments[i]);
}

/* The size of the domain with this rank, from 0. */
static double size_at(const tally *own, size_t rank) {
    for (size_t size = 0, seen = 0; size < own->sizes->len; size++)
        if ((seen += g_array_index(own->sizes, size_t, size)) > rank) return (double)size;
    return NAN;
}

static void start_row(const tabulator *job, size_t state) {
    cd_results_text(job->results, cd_names_at(job->header->samples, job->sample));
    if (state == ALL_STATES)
        cd_results_text(job->results, "all");
    else
        cd_results_count(job->results, state);
    cd_results_text(job->results, job->tallies[state]->label);
}

static char *place_of_largest(const tabulator *job, const tally *own) {
    if (own->domains == 0) return NULL;
    const char *chromosome = cd_names_at(job->header->chromosomes, own->largest_chromosome);
    if (job->columns->start == CD_NONE) return g_strdup(chromosome);
    return g_strdup_printf("%s:%.0f-%.0f", chromosome, own->largest_start + 1, own->largest_end);
}

static void print_state(const tabulator *job, size_t state) {
    const tally *own = job->tallies[state];
    cd_results *results = job->results;
    start_row(job, state);
    cd_results_count(results, own->runs);
    cd_results_count(results, own->records);
    cd_results_count(results, own->domains);
    cd_results_count(results, own->domain_records);
    cd_results_number(results, size_at(own, 0));
    cd_results_number(results,
                      (size_at(own, (own->domains - 1) / 2) + size_at(own, own->domains / 2)) / 2);
    cd_results_number(results, (double)own->domain_records / (double)own->domains);
    cd_results_number(results, size_at(own, own->domains - 1));
    g_autofree char *place = place_of_largest(job, own);
    cd_results_text(results, place);
    cd_results_text(results, own->largest_first);
    cd_results_text(results, own->largest_last);
}

static void print_sizes(const tabulator *job, size_t state) {
    const GArray *sizes = job->tallies[state]->sizes;
    for (size_t size = 1; size < sizes->len; size++) {
        if (g_array_index(sizes, size_t, size) == 0) continue;
        start_row(job, state);
        cd_results_count(job->results, size);
        cd_results_count(job->results, g_array_index(sizes, size_t, size));
    }
}

static void print_marks(const tabulator *job, size_t state) {
    for (size_t i = 0; i < job->value_count; i++) {
        cd_moments moments = job->tallies[state]->moments[i];
        start_row(job, state);
        cd_results_text(job->results, job->header->columns[job->columns->values->index[i]].name);
        cd_results_count(job->results, (size_t)moments.count);
        cd_results_number(job->results, moments.count > 0 ? moments.mean : NAN);
        cd_results_number(job->results,
                          moments.count > 1 ? moments.squares / (moments.count - 1) : NAN);
    }
}

static const struct {
    const char *titles;
    void (*print)(const tabulator *job, size_t state);
} tables[] = {
    [CD_SEGMENT_STATES] = {"sample\tstate\tlabel\truns\trecords\tdomains\tdomain_records\t"
                           "smallest_size\tmedian_size\tmean_size\tlargest_size\tlargest\t"
                           "first_gene\tlast_gene",
                           print_state},
    [CD_SEGMENT_SIZES] = {"sample\tstate\tlabel\tsize\tdomains", print_sizes},
    [CD_SEGMENT_MARKS] = {"sample\tstate\tlabel\tcolumn\trecords\tmean\tvariance", print_marks},
};

static void print_sample(tabulator *job) {
    if (!job->tallies[ALL_STATES]) return;
    for (size_t state = 1; state <= CD_MAX_STATES; state++)
        if (job->tallies[state]) tables[job->settings->table].print(job, state);
    if (job->settings->table == CD_SEGMENT_STATES) print_state(job, ALL_STATES);
    clear_tallies(job);
}

static bool add_run(const cd_domain *domain, void *context) {
    tabulator *job = context;
    if (domain->sample != job->sample) print_sample(job);
    job->sample = domain->sample;
    count_run(job, tally_of(job, domain->state, domain->label->str), domain);
    count_run(job, tally_of(job, ALL_STATES, ""), domain);
    return true;
}

bool cd_segment_tabulate(const cd_call *call, const cd_segment_settings *settings,
                         cd_reader *reader, const cd_domain_columns *columns) {
    g_autoptr(cd_results) results = cd_results_open(call->output, tables[settings->table].titles);
    if (!results) return false;
    tabulator job = {
        .settings = settings,
        .header = cd_reader_header(reader),
        .columns = columns,
        .value_count = columns->values ? columns->values->count : 0,
        .results = results,
    };
    bool sound = cd_domain_scan(reader, columns, add_run, &job);
    if (sound) print_sample(&job);
    clear_tallies(&job);
    return sound && cd_results_finish(results);
}
