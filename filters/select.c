#include "jobs/records/select.h"

static cd_select_settings settings;

static const cd_option options[] = {
    {"where", 0, "CONDITION", "keep the records that meet it; may be repeated",
     .texts = &settings.conditions},
    {"columns", 'c', "COLS", "keep only these, with coordinates, ids and controls",
     .text = &settings.columns},
    {"drop", 0, "COLS", "remove these columns", .text = &settings.drop},
    {"shuffle", 0, NULL, "deal each sample's records out over its positions at random",
     .flag = &settings.shuffle},
    {0},
};

static bool run(const cd_call *call) { return cd_select(call, &settings); }

static const cd_command command = {
    .name = "select",
    .summary = "choose records and columns",
    .operands = "[STREAM]",
    .description =
        "Reads a stream and writes the records that meet every condition. A condition compares "
        "columns, chrom, sample or a column of the design with values or each other by < <= > >= "
        "== != ~ (glob) and in "
        "(A,B), and joins comparisons with and, or, not and parentheses. COL==NA finds missing "
        "values; any other comparison with one drops the record.",
    .example = "chromdom select --where 'rpkm>0 and chrom!=chrY' -c 'H3*,rpkm' genes.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
