#include "jobs/model/plugins.h"

static bool check;

static const cd_option options[] = {
    {"check", 0, NULL, "test the plugins on simulated records", .flag = &check},
    {0},
};

static bool run(const cd_call *call) { return cd_plugins(call, check); }

static const cd_command command = {
    .name = "plugins",
    .summary = "list and check emission plugins",
    .operands = "[NAME|PATH]...",
    .description =
        "Lists the plugins given, or all in CHROMDOM_PLUGIN_PATH and the installed folder. "
        "With --check it tests that their densities are normalised, their updates never "
        "lower the likelihood, sampled parameters are recovered, models round-trip and "
        "missing values drop out. Options may follow a plugin, as in gaussian:covariance=full.",
    .example = "chromdom plugins --check poisson",
    .options = options,
    .most_operands = SIZE_MAX,
    .reads = CD_INPUT_PLUGIN,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
