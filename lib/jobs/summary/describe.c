#include "jobs/summary/describe.h"

#include <gsl/gsl_errno.h>

bool cd_describe(const cd_call *call, const cd_describe_settings *settings) {
    static bool (*const tables[])(const cd_strata *, const char *) = {
        cd_describe_summary,      cd_describe_differences,
        cd_describe_correlations, cd_describe_correlation_differences,
        cd_describe_neighbors,    cd_describe_families,
        cd_describe_histogram};
    gsl_set_error_handler_off();
    g_autoptr(cd_strata) strata = cd_strata_read(call->input, settings->columns, settings->by);
    return strata && tables[settings->table](strata, call->output);
}
