#include "jobs/model/simulate.h"

#include "base/limits.h"
#include "jobs/model/model_depth.h"

static cd_simulate_settings settings = {.records = -1, .variance_scale = 1};

static const cd_option options[] = {
    {"model", 0, "FILE", "the model to draw from, in place of the stream's own",
     .text = &settings.model, .reads = CD_INPUT_FILE},
    {"records", 'n', "N", "make this many new records", .integer = &settings.records, .minimum = 0,
     .maximum = 1e12},
    {"sequences", 0, "N", "with -n: share the records among this many sequences",
     .integer = &settings.sequences, .minimum = 1, .maximum = CD_MAX_CHROMOSOMES},
    {"width", 0, "BASES", "with -n: make bins of this width, in place of the model's bin_width",
     .integer = &settings.width, .minimum = 1, .maximum = CD_MAX_COORDINATE},
    {"spacing", 0, "BASES",
     "with -n: scatter the records with this mean gap, in place of the model's distance",
     .real = &settings.spacing, .minimum = 1, .maximum = CD_MAX_COORDINATE},
    {"redraw-states", 0, NULL, "draw new states even if the stream is decoded",
     .flag = &settings.redraw_states},
    {"variance-scale", 0, "X", "multiply the variances of real values by X",
     .real = &settings.variance_scale, .minimum = 0.01, .maximum = 1e6},
    CD_DEPTH_OPTION(&settings.depth),
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static bool run(const cd_call *call) { return cd_simulate(call, &settings); }

static const cd_command command = {
    .name = "simulate",
    .summary = "draw records from a model",
    .operands = "[STREAM]",
    .description =
        "Writes a stream of values drawn from a model, with their states in true_state. "
        "With -n it makes new records. Otherwise it reads a stream, keeps its positions, "
        "its predictors and, if it is decoded, its states, and replaces the model's columns.",
    .example = "chromdom simulate --model model.json -n 100000 -o simulated.crs",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
