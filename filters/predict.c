#include "jobs/regression/predict.h"

#include "jobs/model/model_depth.h"

static cd_predict_settings settings = {.table = CD_PREDICT_DEFAULT};

static const cd_option options[] = {
    {"model", 0, "FILE", "use this model in place of the stream's", .text = &settings.model,
     .reads = CD_INPUT_FILE},
    {"method", 0, CD_PREDICT_METHOD_NAMES,
     "average the states by the gate's probabilities, take its likeliest state, or average them "
     "by their shares",
     .choice = &settings.method},
    {"folds", 0, "N", "cross-validate, training afresh for each of N folds",
     .integer = &settings.folds, .minimum = 2, .maximum = 1000},
    {"repeats", 0, "N", "deal the folds N times, and give the mean and the spread (default 3)",
     .integer = &settings.repeats, .minimum = 1, .maximum = 1000},
    {"gate", 0, "weighted|assigned",
     "with --folds, describe each state by all training records, weighted by their posteriors, or "
     "by those assigned to it",
     .choice = &settings.gate},
    {"table", 0, "predictions|accuracy",
     "the table to print (default: predictions, or accuracy with --folds)",
     .choice = &settings.table},
    CD_DEPTH_OPTION(&settings.depth),
    {"plugin", 0, "PATH", "load a plugin that the model names", .texts = &settings.plugins,
     .reads = CD_INPUT_FILE},
    {0},
};

static bool run(const cd_call *call) { return cd_predict(call, &settings); }

static const cd_command command = {
    .name = "predict",
    .summary = "responses from a regression model, and their cross-validation",
    .operands = "[STREAM]",
    .description = "Prints each record's predicted response. A Gaussian gate on the predictors "
                   "weighs the states, so the stream needs no response, and any that it has is not "
                   "read. With --folds it prints how well held-out responses are predicted, beside "
                   "a single regression, a cubic one, and the model with curves.",
    .example =
        "chromdom train -k 2 -e 'regression:rpkm~H3*' genes.crs | chromdom predict --folds 5",
    .options = options,
    .most_operands = 1,
    .writes = CD_OUTPUT_TEXT,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
