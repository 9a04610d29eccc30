#include "jobs/model/decode.h"

#include "jobs/model/model_depth.h"

static cd_decode_settings settings;

static const cd_option options[] = {
    {"model", 0, "FILE", "a model of ours or of ChromHMM, in place of the stream's",
     .text = &settings.model, .reads = CD_INPUT_FILE},
    {"method", 0, CD_DECODE_METHODS, "the likeliest path, or each record's likeliest state",
     .choice = &settings.method},
    {"posteriors", 0, NULL, "add posterior_1, posterior_2 and so on", .flag = &settings.posteriors},
    CD_DEPTH_OPTION(&settings.depth),
    {"labels", 0, "LIST|FILE", "name the states, in place of the model's labels",
     .text = &settings.labels, .reads = CD_INPUT_FILE},
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static bool run(const cd_call *call) { return cd_decode(call, &settings); }

static const cd_command command = {
    .name = "decode",
    .summary = "add each record's state",
    .operands = "[STREAM]",
    .description = "Reads a stream, and writes it with the columns state (from 1) and label, and "
                   "with the model in its header.",
    .example = "chromdom decode --model model.json genes.crs | chromdom view",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
