#include "jobs/model/train.h"

#include "jobs/model/model_depth.h"

#include "base/limits.h"
#include "jobs/model/selection.h"

static cd_train_settings settings = {
    .init = "kmeans", .most_iterations = 1000, .tolerance = -1, .memory = 4LL << 30};

static const cd_option options[] = {
    {"states", 'k', "N|A-B", "number of states, or a range to choose from",
     .range = &settings.states, .minimum = 1, .maximum = CD_MAX_STATES},
    {"emission", 'e', "SPEC",
     "PLUGIN[:COLS][:KEY=VALUE]...; several multiply (default: by the values of the signal "
     "columns)",
     .texts = &settings.emissions, .reads = CD_INPUT_PLUGIN},
    {"distance", 0, "D|auto",
     "let transitions depend on the gap between records, on a scale of D bases",
     .text = &settings.distance},
    {"mixture", 0, NULL, "draw each record's state independently", .flag = &settings.mixture},
    {"criterion", 0, CD_CRITERIA, "how to choose within a range of states",
     .choice = &settings.criterion},
    {"among", 0, "FILE", "fit nothing, and choose among these models; give it once for each",
     .texts = &settings.among, .reads = CD_INPUT_MODEL},
    {"init", 0, "kmeans|random|FILE", "where to start; FILE is a model of ours or of ChromHMM",
     .text = &settings.init, .reads = CD_INPUT_MODEL, .keywords = "kmeans|random"},
    {"restarts", 0, "N",
     "run N starts to their end (default: try several briefly, and finish the best)",
     .integer = &settings.restarts, .minimum = 1, .maximum = 100000},
    {"max-iter", 0, "N", "most passes over the data for one start",
     .integer = &settings.most_iterations, .maximum = 1e9},
    {"tolerance", 0, "X",
     "stop when six passes gain less log-likelihood than this; 0 runs exactly --max-iter plain "
     "ones (default: 1e-4, and more past 100,000 records)",
     .real = &settings.tolerance, .maximum = 1e15},
    CD_DEPTH_OPTION(&settings.depth),
    {"labels", 0, "LIST|FILE", "name the states, in place of the rules", .text = &settings.labels,
     .reads = CD_INPUT_FILE},
    {"plugin", 0, "PATH", "load a plugin that an --init model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {"save", 0, "FILE", "also write the model to FILE", .text = &settings.save, .unrecorded = true,
     .writes = CD_OUTPUT_MODEL},
    {"checkpoint", 0, "FILE", "keep the model so far in FILE, to resume from with --init",
     .text = &settings.checkpoint, .unrecorded = true, .writes = CD_OUTPUT_MODEL},
    {"memory", 0, "SIZE", "records beyond this go to TMPDIR", .size = &settings.memory,
     .unrecorded = true},
    {0},
};

static bool run(const cd_call *call) { return cd_train(call, &settings); }

static const cd_command command = {
    .name = "train",
    .summary = "fit a hidden Markov model",
    .operands = "[STREAM]",
    .description = "Reads a stream, fits one model to all its sequences, and writes the same "
                   "records with the model in the header.",
    .example =
        "chromdom train -k 3 -e 'gaussian:H3*' --save fitted.json genes.crs | chromdom decode",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_STREAM,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
