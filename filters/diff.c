#include "jobs/study/diff.h"

static cd_diff_settings settings = {.fdr = 0.05, .relabellings = 50, .table = CD_DIFF_NO_TABLE};

static const cd_option options[] = {
    {"contrast", 0, "FROM,TO", "the two groups; needed where there are more",
     .text = &settings.contrast},
    {"by", 0, "COL", "the design's column that makes the groups (default condition)",
     .text = &settings.by},
    {"design", 0, "FILE", "a table of sample, condition and more, for a stream with no design",
     .text = &settings.design, .reads = CD_INPUT_FILE},
    {"block", 0, "COLS|none",
     "the design's columns that pair or batch the samples (default: batch, donor and the like)",
     .text = &settings.blocks},
    {"fdr", 0, "X", "false discovery rate at which a region is significant", .real = &settings.fdr,
     .maximum = 1},
    {"draws", 'n', "N", "the most relabellings of the samples", .integer = &settings.relabellings,
     .minimum = 1, .maximum = 1000},
    {"records", 0, NULL, "write every bin or gene with its change, in place of the regions",
     .flag = &settings.records},
    {"table", 0, CD_DIFF_TABLES, "print each state's gains and losses, or each kind of change",
     .choice = &settings.table},
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.table == CD_DIFF_NO_TABLE ? CD_OUTPUT_STREAM : CD_OUTPUT_TEXT;
}

static bool run(const cd_call *call) { return cd_diff(call, &settings); }

static const cd_command command = {
    .name = "diff",
    .summary = "regions whose state differs between two groups of samples",
    .operands = "[STREAM]",
    .description = "Reads a decoded stream of bins, genes or segments with replicates of two "
                   "conditions, and writes a stream of the significant regions, with the states "
                   "from and to, a score, a q-value and the marks that drive the change.",
    .example = "chromdom diff --contrast healthy,tumour study.crs | chromdom view",
    .options = options,
    .most_operands = 1,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
