#include "base/limits.h"
#include "jobs/windows/tss_window.h"

static cd_tss_window_settings settings = {.flank = 2000, .max_masked = 0.5};

static const cd_option options[] = {
    {"genes", 0, "FILE", "the genes, as GTF, GFF3, BED or genePred", .text = &settings.genes,
     .reads = CD_INPUT_FILE},
    {"flank", 0, "N", "bases on each side of the TSS", .integer = &settings.flank, .minimum = 1,
     .maximum = CD_MAX_COORDINATE},
    {"step", 0, "N", "cut the flanks into windows of N bases, from 5' to 3'",
     .integer = &settings.step, .minimum = 1, .maximum = CD_MAX_COORDINATE},
    {"region", 0, "COLS=REGION", "average these columns over the body, cds or tes; repeatable",
     .texts = &settings.regions},
    {"columns", 'c', "COLS", "the columns to average, if not all signals",
     .text = &settings.columns},
    {"mask", 0, "BED", "drop the genes that these intervals, such as repeats, mostly cover",
     .text = &settings.mask, .reads = CD_INPUT_FILE},
    {"max-masked", 0, "SHARE", "the most of any of a gene's regions that may be masked",
     .real = &settings.max_masked, .minimum = 0, .maximum = 1},
    CD_GENE_OPTIONS(settings.choice),
    {"no-merge", 0, NULL,
     "keep a record for each name, even where the names are those of transcripts",
     .flag = &settings.no_merge},
    {0},
};

static bool run(const cd_call *call) { return cd_tss_window(call, &settings); }

static const cd_command command = {
    .name = "tss-window",
    .summary = "from bins to one record for each gene",
    .operands = "--genes FILE [STREAM]",
    .description = "Reads bins, and writes one record for each gene, in order of TSS: its start, "
                   "end, name, strand and tss, and the mean of each signal around the TSS or over "
                   "another region. A gene spans all of its transcripts.",
    .example = "chromdom tss-window --genes genes.gtf --region H3K36me3=body bins.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
