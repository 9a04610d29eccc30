#include "jobs/transform/quantile_normalize.h"

static cd_quantile_settings settings;

static const cd_option options[] = {
    {"columns", 'c', "COLS", "the columns to change (default: the signal columns)",
     .text = &settings.columns},
    {"jitter", 0, "SD", "break ties with normal noise of this standard deviation",
     .real = &settings.jitter, .maximum = 1e100},
    {"reference", 0, "FILE", "take the quantiles of this stream's columns of the same names",
     .text = &settings.reference, .reads = CD_INPUT_FILE},
    {"pooled", 0, NULL, "rank all samples together, which keeps their differences",
     .flag = &settings.pooled},
    {0},
};

static bool run(const cd_call *call) { return cd_quantile_normalize(call, &settings); }

static const cd_command command = {
    .name = "quantile-normalize",
    .summary = "replace values by normal scores, or by the quantiles of a reference",
    .operands = "[STREAM]",
    .description = "Reads a stream and writes it with each value replaced by the standard normal "
                   "quantile at (rank - 1/2) / n. Each column of each sample is ranked on its own. "
                   "Ties share their mean rank, and missing values stay missing.",
    .example = "chromdom quantile-normalize -c 'H3*' genes.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
