#include "jobs/study/consensus.h"

static cd_consensus_settings settings;

static const cd_option options[] = {
    {"by", 0, "COL", "the column of the design that makes the groups (default condition)",
     .text = &settings.by},
    {"design", 0, "FILE", "a table of sample and condition, for a stream with no design",
     .text = &settings.design, .reads = CD_INPUT_FILE},
    {"per-sample", 0, NULL, "write each sample's own states with their confidence",
     .flag = &settings.per_sample},
    {"table", 0, NULL, "print how well each state replicates, in place of the stream",
     .flag = &settings.table},
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.table ? CD_OUTPUT_TEXT : CD_OUTPUT_STREAM;
}

static bool run(const cd_call *call) { return cd_consensus(call, &settings); }

static const cd_command command = {
    .name = "consensus",
    .summary = "one segmentation for each group of replicates, with its confidence",
    .operands = "[STREAM]",
    .description = "Reads a decoded stream, and writes one with a sample for each condition. Each "
                   "record has a state, a label and a confidence: the chance that a further "
                   "replicate would show that state there.",
    .example = "chromdom consensus study.crs | chromdom segment | chromdom view",
    .options = options,
    .most_operands = 1,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
