#include "jobs/domains/permute.h"

static cd_permute_settings settings = {.draws = 1000};

static const cd_option options[] = {
    {"stat", 0, "variance|kappa|r2|r2-difference", "the statistic", .choice = &settings.statistic},
    {"columns", 'c', "COLS",
     "columns whose variance is tested (default: the signal columns); for r2, columns of 0 and 1, "
     "each as one set",
     .text = &settings.from.columns},
    {"terms", 0, "FILE", "annotation: GAF, GMT, or a table of genes and terms",
     .texts = &settings.from.terms, .reads = CD_INPUT_FILE},
    {"set", 0, "FILE", "a list of genes; may be repeated", .texts = &settings.from.sets,
     .reads = CD_INPUT_FILE},
    {"emission", 'e', "SPEC", "the regression, if not the model's, such as 'regression:rpkm~H3*'",
     .text = &settings.emission, .reads = CD_INPUT_PLUGIN},
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {"names", 0, "FILE", "the terms' names: a table or an OBO file", .text = &settings.from.names,
     .reads = CD_INPUT_FILE},
    {"ontology", 0, "FILE", "an OBO file; each term's genes also count for its ancestors",
     .text = &settings.from.ontology, .reads = CD_INPUT_FILE},
    {"id", 0, "COL", "the column that names the genes (default: the one that matches best)",
     .text = &settings.from.id},
    {"draws", 'n', "N", "draws from the null hypothesis", .integer = &settings.draws, .minimum = 1,
     .maximum = 1e7},
    {"table", 0, "tests|null", "print the tests, or every draw", .choice = &settings.table},
    {0},
};

static bool run(const cd_call *call) { return cd_permute(call, &settings); }

static const cd_command command = {
    .name = "permute",
    .summary = "resampling tests",
    .operands = "[STREAM]",
    .description =
        "Compares a statistic with its values under random draws, and prints name, "
        "observed, expected and p, and the same for the papers' null. variance and kappa read the "
        "output of lrt, and ask "
        "whether significant domains are more alike inside than other neighbours of their "
        "state: in the values of columns, or in their genes' terms. r2 asks whether a "
        "regression explains a set of genes better or worse than it does other genes, and "
        "r2-difference whether it explains the set's states equally.",
    .example = "chromdom permute --stat kappa --terms terms.gmt decoded.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
