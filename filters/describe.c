#include "jobs/summary/describe.h"

static cd_describe_settings settings;

static const cd_option options[] = {
    {"columns", 'c', "COLS", "columns to describe (default: the signal columns)",
     .text = &settings.columns},
    {"by", 0, "COL",
     "split each state by a column of text or of 0 and 1, by sample or by condition",
     .text = &settings.by},
    {"table", 0, CD_DESCRIBE_TABLES, "the table to print", .choice = &settings.table},
    {0},
};

static bool run(const cd_call *call) { return cd_describe(call, &settings); }

static const cd_command command = {
    .name = "describe",
    .summary = "summarise and compare columns state by state",
    .operands = "[STREAM]",
    .description = "Reads a decoded stream and prints one table: each column's mean, variance and "
                   "quartiles by state; correlations by state; tests of the differences in either; "
                   "neighbours' differences by distance; or Gaussian beside Poisson fits.",
    .example = "chromdom describe -c rpkm --table differences decoded.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
