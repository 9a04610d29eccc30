#include "jobs/transform/binarize.h"

static cd_binarize_settings settings = {.threshold = 1e-4, .flank = 5, .pseudocount = 1};

static const cd_option options[] = {
    {"columns", 'c', "COLS", "the columns to change (default: the signal columns)",
     .text = &settings.columns},
    {"threshold", 0, "P", "the Poisson tail probability that a call must fall below",
     .real = &settings.threshold, .minimum = 1e-300, .maximum = 1},
    {"strict", 0, NULL, "test P(X >= count), one count stricter than ChromHMM's P(X > count)",
     .flag = &settings.strict},
    {"fold", 0, "X", "also require X times the expected count", .real = &settings.fold,
     .maximum = 1e9},
    {"min-count", 0, "N", "also require this count", .integer = &settings.least_count,
     .maximum = 1e9},
    {"control", 0, "COL", "use this column as every signal's control", .text = &settings.control},
    {"no-control", 0, NULL, "ignore the signals' controls", .flag = &settings.no_control},
    {"control-flank", 0, "N", "bins on either side over which a control is summed",
     .integer = &settings.flank, .maximum = 1e6},
    {"pseudocount", 0, "X", "added to every bin of a control", .real = &settings.pseudocount,
     .maximum = 1e9},
    {0},
};

static bool run(const cd_call *call) { return cd_binarize(call, &settings); }

static const cd_command command = {
    .name = "binarize",
    .summary = "turn counts into 0/1 calls by a Poisson test",
    .operands = "[STREAM]",
    .description = "Reads a stream of counts and writes it with 1 where a count is unlikely under "
                   "the sample's background, and 0 elsewhere, by ChromHMM's rule. The background "
                   "is the column's mean, or follows its control where it has one. A column of "
                   "peaks is 1 wherever a peak overlaps the bin.",
    .example = "chromdom binarize bins.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
