#include "jobs/domains/evaluate.h"

static cd_evaluate_settings settings;

static const cd_option options[] = {
    {"genes", 0, "FILE", "genes as GTF, GFF3, BED or genePred: how well the states find their TSSs",
     .text = &settings.genes, .reads = CD_INPUT_FILE},
    {"bed", 0, "[NAME=]FILE", "intervals, or a folder of such files: how well the states find them",
     .texts = &settings.beds, .reads = CD_INPUT_FILE},
    {"signal", 0, "STREAM", "bins of libraries that the model never saw: how much is explained",
     .text = &settings.signal, .reads = CD_INPUT_FILE},
    {"expression", 0, "FILE", "a table of the genes' expression: how much is explained",
     .text = &settings.expression, .reads = CD_INPUT_FILE},
    {"column", 0, "[SAMPLE=]COL", "that table's column for a sample, or for all (default: by name)",
     .texts = &settings.columns},
    CD_TABLE_OPTIONS(settings.hints),
    {0},
};

static bool run(const cd_call *call) { return cd_evaluate(call, &settings); }

static const cd_command command = {
    .name = "evaluate",
    .summary = "score a segmentation against outside evidence",
    .operands = "[STREAM]",
    .description = "Reads bins or segments with states, from any method, and prints how well they "
                   "find TSSs and other intervals, explain expression and unseen libraries, and "
                   "agree between replicates, and how fragmented they are. Whatever is fitted is "
                   "scored on other parts of the genome, and each score has a 95% interval.",
    .example =
        "chromdom train -k 4 bins.crs | chromdom decode | chromdom evaluate --genes genes.gtf",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
