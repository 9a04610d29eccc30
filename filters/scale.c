#include "jobs/transform/scale.h"

static cd_scale_settings settings = {.multiplier = 1};

static const cd_option options[] = {
    {"columns", 'c', "COLS", "the columns to change (default: the signal columns)",
     .text = &settings.columns},
    {"smooth", 0, "N", "the mean of each record and the N on either side",
     .integer = &settings.smooth, .minimum = 1, .maximum = 1e6},
    {"multiply", 0, "X", "multiply by X", .real = &settings.multiplier, .minimum = -1e300,
     .maximum = 1e300},
    {"log", 0, NULL, "natural logarithm", .flag = &settings.functions[CD_SCALE_LOG]},
    {"log2", 0, NULL, "logarithm to base 2", .flag = &settings.functions[CD_SCALE_LOG2]},
    {"log1p", 0, NULL, "natural logarithm of 1 + x", .flag = &settings.functions[CD_SCALE_LOG1P]},
    {"sqrt", 0, NULL, "square root", .flag = &settings.functions[CD_SCALE_SQRT]},
    {"asinh", 0, NULL, "inverse hyperbolic sine", .flag = &settings.functions[CD_SCALE_ASINH]},
    {"z", 0, NULL, "give each column mean 0 and standard deviation 1, in each sample",
     .flag = &settings.z},
    {"row-z", 0, NULL, "the same for each record, across the columns", .flag = &settings.row_z},
    {"pooled", 0, NULL, "with --z, take all samples together", .flag = &settings.pooled},
    {"undefined", 0, "error|missing", "what a value with no result gives, such as 0 under --log",
     .choice = &settings.undefined},
    {0},
};

static bool run(const cd_call *call) { return cd_scale(call, &settings); }

static const cd_command command = {
    .name = "scale",
    .summary = "do arithmetic on columns",
    .operands = "[STREAM]",
    .description =
        "Reads a stream and writes it with the columns changed. The steps run in this order: "
        "--smooth, --multiply, one function, --z, --row-z. Missing values stay missing.",
    .example = "chromdom scale --log1p -c rpkm genes.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
