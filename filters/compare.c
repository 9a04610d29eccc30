#include "jobs/domains/compare.h"

static cd_compare_settings settings;

static const cd_option options[] = {
    {"by", 0, "COL[,COL]", "the columns of the two labellings, in place of state",
     .text = &settings.by},
    {"samples", 0, "FIRST,SECOND", "the two samples to compare", .text = &settings.samples},
    {"names", 0, "FIRST,SECOND",
     "what to call the two sides (default: their samples, files or columns)",
     .text = &settings.names},
    {"significant", 0, NULL, "compare only the first labelling's significant domains",
     .flag = &settings.significant},
    {"match", 0, NULL,
     "renumber the second's states to agree best with the first's; the default for two models",
     .flag = &settings.match},
    {"no-match", 0, NULL, "take the states as they are numbered", .flag = &settings.no_match},
    {"one-way", 0, NULL,
     "count every change under a model of one side, unconfirmed by a model of the other",
     .flag = &settings.one_way},
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {"table", 0, CD_COMPARE_TABLES, "the table to print", .choice = &settings.table},
    {"stream", 0, NULL, "pass the first stream on, with each record's kind of change",
     .flag = &settings.stream},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.stream ? CD_OUTPUT_STREAM : CD_OUTPUT_TEXT;
}

/* --stream passes on the records of FIRST, so the output may not replace SECOND. */
static bool run(const cd_call *call) {
    return (call->operand_count < 2 || cd_output_protect(call->operands[1], CD_INPUT_FILE)) &&
           cd_compare(call, &settings);
}

static const cd_command command = {
    .name = "compare",
    .summary = "agreement and changes between two labellings of the same records",
    .operands = "[FIRST [SECOND]]",
    .description = "Reads two decoded streams, or two columns or samples of one, and prints how "
                   "well their states agree, which states turn into which, or what became of each "
                   "domain of the first. Changes are a count and no test, since replicates differ "
                   "too; chromdom diff tests them.",
    .example = "chromdom cluster -k 3 -c 'H3*' decoded.crs | chromdom compare --by state,cluster",
    .options = options,
    .most_operands = 2,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
