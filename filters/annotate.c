#include "jobs/study/annotate.h"
#include "base/limits.h"

static cd_annotate_settings settings = {.flank = 2000};

static const cd_option options[] = {
    {"genes", 0, "FILE", "the genes, as GTF, GFF3, BED or genePred", .text = &settings.genes,
     .reads = CD_INPUT_FILE},
    {"per", 0, CD_ANNOTATE_UNITS, "write a record for each gene, or for each region",
     .choice = &settings.per},
    {"flank", 0, "N", "a region within N bases of a TSS lies on that gene's promoter",
     .integer = &settings.flank, .maximum = CD_MAX_COORDINATE},
    CD_GENE_OPTIONS(settings.choice),
    {0},
};

static bool run(const cd_call *call) { return cd_annotate(call, &settings); }

static const cd_command command = {
    .name = "annotate",
    .summary = "join states or regions with genes",
    .operands = "--genes FILE [STREAM]",
    .description =
        "Reads a segmentation, and writes each gene with the state at its TSS and each state's "
        "share of its body. Or reads regions, such as those of diff, and adds each one's nearest "
        "and overlapping genes. With --per gene it writes every gene with the region that lies on "
        "it, as enrich --terms needs.",
    .example =
        "chromdom train -k 3 bins.crs | chromdom decode | chromdom annotate --genes genes.gtf",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
