#include "jobs/domains/lrt.h"

static cd_lrt_settings settings = {.fdr = 0.01, .shuffles = 1000};

static const cd_option options[] = {
    {"fdr", 0, "X", "false discovery rate at which a run is significant", .real = &settings.fdr,
     .maximum = 1},
    {"test", 0, CD_LRT_TESTS,
     "auto is local for genes and background for bins; shuffle and the published chisq call too "
     "many",
     .choice = &settings.test},
    {"draws", 'n', "N", "shuffles of the local or the shuffle test", .integer = &settings.shuffles,
     .minimum = 1, .maximum = 1e9},
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static bool run(const cd_call *call) { return cd_lrt(call, &settings); }

static const cd_command command = {
    .name = "lrt",
    .summary = "test each run of one state",
    .operands = "[STREAM]",
    .description = "Reads a decoded stream, and writes it with each run's results on its records: "
                   "domain, size, lambda, p_chisq, q_chisq, score, q and significant.",
    .example = "chromdom lrt --fdr 0.05 decoded.crs | chromdom segment --significant",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
