#include "jobs/summary/report.h"

static cd_report_settings settings;

static const cd_option options[] = {
    {"title", 0, "TEXT", "the page's heading", .text = &settings.title},
    {"gene", 0, "NAME", "show the locus around this gene; may be repeated, or a comma list",
     .texts = &settings.genes},
    {"region", 0, "CHROM:START-END", "show this locus; may be repeated",
     .texts = &settings.regions},
    {"genes", 0, "FILE", "an annotation, to name the genes in loci of bins",
     .text = &settings.annotation, .reads = CD_INPUT_FILE},
    {"columns", 'c', "COLS",
     "columns to show in loci (default: the model's, then the other signals)",
     .text = &settings.columns},
    {"colors", 0, CD_REPORT_COLORS,
     "states' colours: safe for colour-blind readers, or as in browser tracks",
     .choice = &settings.colors},
    {0},
};

static bool run(const cd_call *call) { return cd_report(call, &settings); }

static const cd_command command = {
    .name = "report",
    .summary = "draw a decoded stream and result tables as one web page",
    .operands = "[STREAM] [TABLE...]",
    .description =
        "Reads a decoded stream, and any tables that other filters printed, such as qc, diff, "
        "describe, regress or enrich, and writes one HTML page that needs "
        "no network: the states, the genome, loci, domains, and a figure for each table.",
    .example = "chromdom report decoded.crs --region chr1:1-500,000 -o report.html",
    .options = options,
    .most_operands = SIZE_MAX,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
