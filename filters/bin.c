#include "jobs/bin/bin.h"
#include "base/limits.h"
#include "formats/signal/signal_file.h"

static cd_bin_settings settings = {.width = 200, .shift = 100, .preset = CD_BIN_FRAGMENTS};

static const cd_option options[] = {
    {"sheet", 0, "FILE", "a table of sample, mark, file, and perhaps control, condition and more",
     .text = &settings.sheet, .reads = CD_INPUT_FILE},
    {"control", 0, "[MARK=]FILE", "reads of a control, for one mark or for all others",
     .texts = &settings.controls, .reads = CD_INPUT_FILE},
    {"sample", 0, "NAME", "the files' sample, or the only one to take from the sheet",
     .text = &settings.sample},
    {"cells", 0, "FILE", "a table of cell barcodes and their groups, which become samples",
     .text = &settings.cells, .reads = CD_INPUT_FILE},
    {"by", 0, "COL", "the column of --cells that holds the groups", .text = &settings.by},
    {"list", 0, NULL, "print each input's sample, mark, file, role and design, and bin nothing",
     .flag = &settings.list},
    {"width", 0, "N", "bases in a bin", .integer = &settings.width, .minimum = 1,
     .maximum = CD_MAX_COORDINATE},
    {"shift", 0, "N", "bases from a single read's 5' end to its fragment's middle",
     .integer = &settings.shift, .minimum = -CD_BIN_MOST_SHIFT, .maximum = CD_BIN_MOST_SHIFT},
    {"sizes", 0, "FILE", "the chromosomes to bin, and their lengths", .text = &settings.sizes,
     .reads = CD_INPUT_FILE},
    {"regions", 0, "BED", "keep only the bins that overlap these", .text = &settings.regions,
     .reads = CD_INPUT_FILE},
    {"blacklist", 0, "BED", "make the bins that overlap these missing", .text = &settings.blacklist,
     .reads = CD_INPUT_FILE},
    {"min-mapq", 0, "N", "leave out reads of lower mapping quality", .integer = &settings.min_mapq,
     .maximum = 255},
    {"keep-duplicates", 0, NULL, "count reads that are flagged as duplicates",
     .flag = &settings.keep_duplicates},
    {"preset", 0, CD_BIN_PRESETS, "count each fragment once, or as another tool does",
     .choice = &settings.preset},
    {"format", 0, CD_BED_LAYOUTS, "what the lines of files like BED stand for",
     .choice = &settings.layout},
    {"uncovered", 0, "zero|missing", "the value of bases that a track leaves out",
     .choice = &settings.uncovered},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.list ? CD_OUTPUT_TEXT : CD_OUTPUT_STREAM;
}

static bool run(const cd_call *call) { return cd_bin(call, &settings); }

static const cd_command command = {
    .name = "bin",
    .summary = "reads, peaks or tracks to fixed bins",
    .operands = "[[NAME=]FILE...]",
    .description =
        "Reads BAM, CRAM, SAM, BED, tagAlign, BEDPE, fragments, peaks, bedGraph, wig or bigWig, "
        "and writes a stream of bins with a column for each NAME. Reads give the number of "
        "fragments whose middle lies in a bin, a track its mean, and peaks the share that they "
        "cover. Files with one NAME are replicates.",
    .example = "chromdom bin K4=H3K4me3.bam K27=H3K27me3.bam -o counts.crs",
    .options = options,
    .most_operands = SIZE_MAX,
    .reads = CD_INPUT_FILE,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
