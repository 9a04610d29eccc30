#include "jobs/enrichment/enrich.h"
#include "base/limits.h"

static cd_enrich_settings settings = {
    .alternative = -1, .min_size = 5, .fdr = 0.05, .similarity = 0.35, .flank = 2000};

static const cd_option options[] = {
    {"by", 0, "COL", "the column whose values are the groups (default: state, or else change)",
     .text = &settings.by},
    {"significant", 0, NULL, "count only significant domains for their group",
     .flag = &settings.significant},

    {"terms", 0, "FILE", "annotation: GAF, GMT, or a table of genes and terms",
     .texts = &settings.from.terms, .reads = CD_INPUT_FILE},
    {"set", 0, "FILE", "a list of genes, as one term", .texts = &settings.from.sets,
     .reads = CD_INPUT_FILE},
    {"columns", 'c', "COLS", "columns of 0 and 1, each as one term",
     .text = &settings.from.columns},
    {"names", 0, "FILE", "the terms' names: a table or an OBO file", .text = &settings.from.names,
     .reads = CD_INPUT_FILE},
    {"ontology", 0, "FILE", "an OBO file; each term's genes also count for its ancestors",
     .text = &settings.from.ontology, .reads = CD_INPUT_FILE},
    {"id", 0, "COL", "the column that names the genes (default: the one that matches best)",
     .text = &settings.from.id},
    {"background", 0, "all|annotated", "compare with all genes, or with those that have a term",
     .choice = &settings.background},
    {"min-size", 0, "N", "test only terms with at least N of the genes",
     .integer = &settings.min_size, .minimum = 1, .maximum = 1e9},
    {"max-size", 0, "N", "test only terms with at most N of the genes",
     .integer = &settings.max_size, .minimum = 1, .maximum = 1e9},
    {"min-per-group", 0, "N", "test only terms with at least N genes in every group",
     .integer = &settings.min_per_group, .minimum = 1, .maximum = 1e9},
    {"alternative", 0, "greater|less|two-sided",
     "look for enrichment, depletion or either (default: greater for terms, else two-sided)",
     .choice = &settings.alternative},
    {"test", 0, "fisher|chisq", "the gene-wise test, printed beside the rotation test",
     .choice = &settings.test},
    {"correction", 0, "bh|bonferroni", "the correction for multiple testing",
     .choice = &settings.correction},
    {"fdr", 0, "Q", "terms with q up to Q are significant, and are clustered",
     .real = &settings.fdr, .minimum = 0, .maximum = 1},
    {"similarity", 0, "KAPPA", "terms at least this alike share a cluster",
     .real = &settings.similarity, .minimum = 0, .maximum = 1},
    {"top", 0, "N", "print only the best term of each group's first N clusters",
     .integer = &settings.top, .minimum = 1, .maximum = 1e9},

    {"bed", 0, "[NAME=]FILE", "intervals, or a folder of such files, for fold enrichment",
     .texts = &settings.beds, .reads = CD_INPUT_FILE},
    {"anchors", 0, "FILE", "positions or genes, for fold enrichment around them",
     .text = &settings.anchors, .reads = CD_INPUT_FILE},
    {"flank", 0, "BASES", "how far to look on each side of an anchor", .integer = &settings.flank,
     .minimum = 0, .maximum = (double)CD_MAX_COORDINATE},
    {"step", 0, "BASES", "distance between offsets (default: the bin width, or 200)",
     .integer = &settings.step, .minimum = 1, .maximum = (double)CD_MAX_COORDINATE},
    {0},
};

static bool run(const cd_call *call) { return cd_enrich(call, &settings); }

static const cd_command command = {
    .name = "enrich",
    .summary = "what each state is enriched in",
    .operands = "[STREAM]",
    .description = "Reads a decoded stream and prints a table. For genes, it tests terms or gene "
                   "sets, allowing for neighbours that share both state and function. For bins or "
                   "segments, it tests the fold enrichment in intervals or around anchors.",
    .example = "chromdom enrich --terms terms.gmt --top 3 decoded.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
