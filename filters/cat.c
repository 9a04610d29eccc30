#include "jobs/records/cat.h"

static cd_cat_settings settings;

static const cd_option options[] = {
    {"stack", 0, NULL, "put the samples' columns side by side on the same records",
     .flag = &settings.stack},
    {"fill", 0, NULL, "accept streams that lack some columns, which are then missing",
     .flag = &settings.fill},
    {"design", 0, "FILE", "a table of the samples, with their condition and other columns",
     .text = &settings.design, .reads = CD_INPUT_FILE},
    {0},
};

static bool run(const cd_call *call) { return cd_cat(call, &settings); }

static const cd_command command = {
    .name = "cat",
    .summary = "put samples together",
    .operands = "[NAME=]STREAM...",
    .description =
        "Reads streams and writes one that holds all their samples, one after another. Columns are "
        "matched by name. A sample with no name takes NAME, or else its file's.",
    .example = "chromdom cat ES=genes.crs NPC=other.crs",
    .options = options,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
