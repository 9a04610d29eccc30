/* p = (1 + draws at least as extreme) / (1 + draws), which is valid for any number of draws. */
#include "jobs/domains/permute.h"

#include <math.h>

#include "base/error.h"
#include "jobs/domains/permute_r2.h"
#include "stream/results.h"

#define TIE 1e-10 /* values this close, relatively, are equal but for rounding */

static bool (*const statistics[])(cd_permutation *) = {
    [CD_PERMUTE_VARIANCE] = cd_permute_variance,
    [CD_PERMUTE_KAPPA] = cd_permute_kappa,
    [CD_PERMUTE_R2] = cd_permute_r2,
    [CD_PERMUTE_R2_DIFFERENCE] = cd_permute_r2_difference,
};

static double extremity(double value, cd_tail tail) {
    return tail == CD_TAIL_BOTH ? fabs(value) : tail == CD_TAIL_LESS ? -value : value;
}

double cd_permute_expected(const cd_permutation *job) {
    double sum = 0, used = 0;
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        if (isnan(job->draws[draw])) continue;
        sum += job->draws[draw];
        used++;
    }
    return sum / used;
}

double cd_permute_p(const cd_permutation *job, double observed, cd_tail tail) {
    double bar = extremity(observed, tail) - TIE * fabs(observed);
    size_t used = 0, extreme = 0;
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        extreme += extremity(job->draws[draw], tail) >= bar;
        if (!isnan(job->draws[draw])) used++;
    }
    return isnan(observed) ? NAN : (double)(1 + extreme) / (double)(1 + used);
}

static void print_test(const cd_permutation *job, const char *name, double observed, cd_tail tail) {
    cd_results_text(job->results, name);
    cd_results_number(job->results, observed);
    cd_results_number(job->results, cd_permute_expected(job));
    cd_results_number(job->results, cd_permute_p(job, observed, tail));
}

static void print_null(const cd_permutation *job, const char *name, double observed) {
    for (size_t draw = 0; draw < job->draw_count; draw++) {
        cd_results_text(job->results, name);
        cd_results_number(job->results, observed);
        cd_results_count(job->results, draw + 1);
        cd_results_number(job->results, job->draws[draw]);
    }
}

/* Put off until there is a result, so that a failure leaves no header line behind. */
cd_results *cd_permute_results(cd_permutation *job, const char *more_titles) {
    static const char *const titles[] = {[CD_PERMUTE_TESTS] = "name\tobserved\texpected\tp",
                                         [CD_PERMUTE_NULL] = "name\tobserved\tdraw\tvalue"};
    if (job->results) return job->results;
    g_autofree char *all = g_strconcat(titles[job->settings->table], more_titles, NULL);
    return job->results = cd_results_open(job->output, all);
}

bool cd_permute_print(cd_permutation *job, const char *name, double observed, cd_tail tail) {
    if (!cd_permute_results(job, "")) return false;
    if (job->settings->table == CD_PERMUTE_NULL)
        print_null(job, name, observed);
    else
        print_test(job, name, observed, tail);
    return true;
}

bool cd_permute(const cd_call *call, const cd_permute_settings *settings) {
    if ((settings->from.sets || settings->emission) && settings->statistic < CD_PERMUTE_R2)
        return cd_fail_usage("--set and --emission belong to --stat r2 and r2-difference");
    g_autoptr(cd_table) table = cd_table_read(call->input);
    if (!table) return false;
    g_autofree double *draws = g_new(double, (size_t)settings->draws);
    cd_permutation job = {.settings = settings,
                          .seed = call->seed,
                          .table = table,
                          .draw_count = (size_t)settings->draws,
                          .draws = draws,
                          .output = call->output};
    bool done = statistics[settings->statistic](&job) && cd_permute_results(&job, "");
    g_autoptr(cd_results) results = job.results;
    return done && cd_results_finish(results);
}
