#include "jobs/study/qc.h"

static cd_qc_settings settings;

static const cd_option options[] = {
    {"columns", 'c', "COLS", "columns to check (default: the signal columns and their controls)",
     .text = &settings.columns},
    {"design", 0, "FILE", "a table of sample and condition, for a stream that has no design",
     .text = &settings.design, .reads = CD_INPUT_FILE},
    {"table", 0, CD_QC_TABLES, "the table to print", .choice = &settings.table},
    {0},
};

static bool run(const cd_call *call) { return cd_qc(call, &settings); }

static const cd_command command = {
    .name = "qc",
    .summary = "measure each library, and flag the weak, shallow and swapped",
    .operands = "[STREAM]",
    .description = "Reads a stream of bins and prints a row for each library: its fragments, "
                   "duplicates, fragment length, enrichment, share of signal in enriched bins and "
                   "agreement with its replicates, and a flag that says what is wrong with it. "
                   "Other tables give the correlations and principal components of all libraries.",
    .example = "chromdom qc study.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
