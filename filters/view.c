#include "jobs/records/view.h"

static cd_view_settings settings;

static cd_option options[] = {
    {"format", 0, NULL, "what to write", .choice = &settings.format},
    {"columns", 'c', "COLS",
     "the columns of a table, those after the sixth of BED, or the values of a track",
     .text = &settings.columns},
    {"sample", 0, "NAME", "write only this sample", .text = &settings.sample},
    {"track-name", 0, "NAME", "begin with a track line of this name", .text = &settings.track_name},
    {"no-header", 0, NULL, "leave out the first line of tsv and csv", .flag = &settings.no_header},
    {0},
};

static cd_output_kind choose_output(const cd_call *call) {
    return cd_view_output_kind(call, &settings);
}

static bool run(const cd_call *call) { return cd_view(call, &settings); }

static const cd_command command = {
    .name = "view",
    .summary = "write a stream as a table, a browser track or ChromHMM's files",
    .operands = "[STREAM]",
    .description = "Reads a stream and writes its records as text or as a track, or its model or "
                   "header as JSON. With -o FOLDER/, a track format writes a file for each sample; "
                   "in a single file, each sample has its own track line.",
    .example = "chromdom view --format dense decoded.crs -o states.bed",
    .options = options,
    .most_operands = 1,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) {
    options->value = cd_view_format_names();
    return cd_command_main(&command, argc, argv);
}
