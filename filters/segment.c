#include "jobs/domains/segment.h"

static cd_segment_settings settings = {.table = CD_SEGMENT_STREAM};

static const cd_option options[] = {
    {"significant", 0, NULL, "keep only the runs that lrt called significant",
     .flag = &settings.significant},
    {"members", 0, NULL, "list each run's genes, in a column named genes",
     .flag = &settings.members},
    {"means", 0, NULL, "add each run's mean of the signal columns", .flag = &settings.means},
    {"columns", 'c', "COLS", "the columns for --means, which this implies, or for --table marks",
     .text = &settings.columns},
    {"by", 0, "COL", "the column of states, in place of state", .text = &settings.by},
    {"id", 0, "COL", "the column that names the genes", .text = &settings.id},
    {"table", 0, CD_SEGMENT_TABLES, "print a summary for each state, in place of the stream",
     .choice = &settings.table},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.table == CD_SEGMENT_STREAM ? CD_OUTPUT_STREAM : CD_OUTPUT_TEXT;
}

static bool run(const cd_call *call) { return cd_segment(call, &settings); }

static const cd_command command = {
    .name = "segment",
    .summary = "one record for each run of one state",
    .operands = "[STREAM]",
    .description = "Reads decoded genes or bins, and writes a stream with one record for each run "
                   "of one state: its start, end, state, label and size, its first and last genes, "
                   "the results of lrt, and the mean confidence of a consensus.",
    .example = "chromdom segment --significant decoded.crs | chromdom view --format bed",
    .options = options,
    .most_operands = 1,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
