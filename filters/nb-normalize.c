#include "jobs/transform/nb_normalize.h"

static cd_nb_normalize_settings settings = {.trim = 3, .table = CD_NB_NORMALIZE_STREAM};

static const cd_option options[] = {
    {"reference", 0, "FILE", "take this stream's scale, in place of one that the samples share",
     .text = &settings.reference, .reads = CD_INPUT_FILE},
    {"columns", 'c', "COLS", "the columns to normalize, if not all signals",
     .text = &settings.columns},
    {"trim", 0, "SD",
     "leave records out of the fit whose log ratio lies this far from the median; 0 uses all",
     .real = &settings.trim, .minimum = 0, .maximum = 1000},
    {"table", 0, CD_NB_NORMALIZE_TABLES, "print the fits or their data, in place of the stream",
     .choice = &settings.table},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.table == CD_NB_NORMALIZE_STREAM ? CD_OUTPUT_STREAM : CD_OUTPUT_TEXT;
}

static bool run(const cd_call *call) { return cd_nb_normalize(call, &settings); }

static const cd_command command = {
    .name = "nb-normalize",
    .summary = "put samples on one scale",
    .operands = "[STREAM]",
    .description = "Reads genes or bins, finds each mark's depth against the other samples, or a "
                   "reference, by "
                   "negative-binomial regression on the records that did not change, and writes "
                   "the stream with each mark divided by its depth. Counts stay whole.",
    .example = "chromdom cat genes.crs other.crs | chromdom nb-normalize -c 'H3*' -o both.crs",
    .options = options,
    .most_operands = 1,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
