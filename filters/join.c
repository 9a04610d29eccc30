#include "jobs/records/join.h"
#include "base/limits.h"

static cd_join_settings settings = {.flank = -1};

static const cd_option options[] = {
    {"format", 0, CD_JOIN_FORMATS, "what FILE is", .choice = &settings.format},
    {"id", 0, "COL", "the stream's column of ids, if not the one that matches best",
     .text = &settings.id},
    {"key", 0, "COL", "the file's column of ids, likewise", .text = &settings.key},
    {"columns", 'c', "COLS", "the file's columns to add, if not all", .text = &settings.columns},
    {"prefix", 0, "TEXT", "put this before the names of the new columns", .text = &settings.prefix},
    {"name", 0, "COL", "the name of the 0/1 column, if not the file's", .text = &settings.name},
    {"signal", 0, "COLS", "new columns that other filters are to use by default",
     .text = &settings.signal},
    {"repeated", 0, CD_REPEAT_RULES, "which row to keep of an id that the file repeats",
     .choice = &settings.repeated},
    {"unmatched", 0, CD_JOIN_UNMATCHED, "what becomes of records that the file does not have",
     .choice = &settings.unmatched},
    {"region", 0, CD_JOIN_REGIONS, "what must overlap a BED file: of genes, the TSS",
     .choice = &settings.region},
    {"flank", 0, "N", "bases added on each side: 2000 for a TSS, 0 for a body",
     .integer = &settings.flank, .maximum = CD_MAX_COORDINATE},
    CD_TABLE_OPTIONS(settings.hints),
    {0},
};

/* FILE may be a stream too, but its records are not passed on, so the output may not replace it. */
static bool run(const cd_call *call) {
    return cd_output_protect(call->operands[0], CD_INPUT_FILE) && cd_join(call, &settings);
}

static const cd_command command = {
    .name = "join",
    .summary = "add columns by id, from a list of genes, or by overlap with a BED file",
    .operands = "FILE [STREAM]",
    .description = "Reads a stream and adds the columns of FILE, a table or another stream, to the "
                   "records with the same id. A list of genes or a BED file adds one column of 0 "
                   "and 1. The new columns are not signal, so they enter a model only when named.",
    .example = "chromdom join housekeeping.txt genes.crs -o joined.crs",
    .options = options,
    .fewest_operands = 1,
    .most_operands = 2,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
