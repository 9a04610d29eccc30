#include "jobs/import/import.h"
#include "base/limits.h"

static cd_import_settings settings = {.repeated = CD_REPEAT_ALL};

static const cd_option options[] = {
    {"format", 0, CD_IMPORT_FORMATS, "what to read; a folder is ChromHMM's",
     .choice = &settings.format},
    {"id", 0, "COL", "the column that names the records", .text = &settings.id},
    {"sequence", 0, "COL", "the column that parts the records into sequences, as chrom does",
     .text = &settings.sequence},
    {"signal", 0, "COLS", "the columns that other filters use by default",
     .text = &settings.signal},
    {"sheet", 0, "FILE", "the spike-ins of a table of counts, by sample and mark",
     .text = &settings.sheet, .reads = CD_INPUT_FILE},
    {"design", 0, "FILE", "a table of the samples, with their condition and other columns",
     .text = &settings.design, .reads = CD_INPUT_FILE},
    {"coordinates", 0, CD_IMPORT_ORIGINS, "as in BED, or as in GTF", .choice = &settings.origin},
    {"repeated", 0, CD_REPEAT_RULES "|all", "which rows of a repeated id to keep",
     .choice = &settings.repeated},
    CD_TABLE_OPTIONS(settings.hints),
    {"width", 0, "N", "the width of ChromHMM's bins, if it is not 200", .integer = &settings.width,
     .minimum = 1, .maximum = CD_MAX_COORDINATE},
    {0},
};

static bool run(const cd_call *call) { return cd_import(call, &settings); }

static const cd_command command = {
    .name = "import",
    .summary = "make a stream of a table or of ChromHMM's files",
    .operands = "[TABLE | FOLDER | FILE...]",
    .description = "Reads a TSV or CSV table with a header line, and writes its rows as records, "
                   "sorted by position. It knows columns such as chrom, start, end, tss, strand, "
                   "sample and gene by their names; the other numbers are signal. A table with no "
                   "coordinates is one sequence, in the order of the file.",
    .example = "chromdom import genes.tsv -o genes.crs",
    .options = options,
    .most_operands = SIZE_MAX,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
