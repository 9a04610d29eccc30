#include "jobs/regression/regress.h"

#include "jobs/model/model_depth.h"

static cd_regress_settings settings = {.table = CD_REGRESS_DEFAULT};

static const cd_option options[] = {
    {"table", 0, "summary|coefficients|differences|marginal|tests",
     "the table to print (default: summary, or tests with --add or --drop)",
     .choice = &settings.table},
    {"add", 0, "COLS", "refit with these predictors as well, and test them", .text = &settings.add},
    {"drop", 0, "COLS", "test whether these predictors are needed", .text = &settings.drop},
    {"errors", 0, "robust|stretches|information",
     "robust (default) leaves out stretches of the genome, and holds the model against a flexible "
     "form of itself; stretches does only the first; information trusts the model",
     .choice = &settings.errors},
    {"emission", 'e', "SPEC",
     "a regression to fit inside the states of any model, such as 'regression:rpkm~H3*'",
     .text = &settings.emission, .reads = CD_INPUT_PLUGIN},
    {"model", 0, "FILE", "use this model in place of the stream's", .text = &settings.model,
     .reads = CD_INPUT_FILE},
    CD_DEPTH_OPTION(&settings.depth),
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static bool run(const cd_call *call) { return cd_regress(call, &settings); }

static const cd_command command = {
    .name = "regress",
    .summary = "tables of the regression in each state",
    .operands = "[STREAM]",
    .description =
        "Reads a stream with a regression model, and prints R squared by state, coefficients, "
        "their differences between states, each predictor alone, or tests of columns. Intervals "
        "and p-values allow for uncertain states, for neighbours that resemble each other, and for "
        "curves and uneven residuals. Beside them, columns named conditional treat each gene's "
        "decoded state as known, as lm in R would.",
    .example = "chromdom train -k 2 -e 'regression:rpkm~H3*' genes.crs | chromdom decode | "
               "chromdom regress",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
