/* A filter for the tests. It says things of a stream's samples that no other filter knows about, so
 * that the tests can see them carried along.
 *
 * Sample NAME gets the level "of NAME" of the factor `tissue`, and the level "one" of `lab`. Each
 * signal column gets the list `yield`, with the code of the last letter of each sample's name. */
#include <string.h>

#include "stream/source.h"

static const char *conditions;

static const cd_option options[] = {
    {"conditions", 0, "LIST", "the samples' levels of the factor condition", .text = &conditions},
    {0},
};

static bool run(const cd_call *call) {
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source) return false;
    cd_header *header = source->header;
    for (size_t sample = 0; sample < cd_names_count(header->samples); sample++) {
        g_autofree char *level = g_strconcat("of ", cd_names_at(header->samples, sample), NULL);
        cd_header_set_level(header, "tissue", sample, level);
        cd_header_set_level(header, "lab", sample, "one");
        for (size_t i = 0; i < header->column_count; i++)
            if (header->columns[i].role == CD_ROLE_SIGNAL)
                cd_header_put_per_sample(header, i, "yield")[sample] = level[strlen(level) - 1];
    }
    g_auto(GStrv) levels = g_strsplit(conditions ?: "", ",", (int)cd_names_count(header->samples));
    for (size_t sample = 0; levels[sample]; sample++)
        cd_header_set_level(header, "condition", sample, levels[sample]);
    return cd_source_map(call, header, source, NULL, NULL);
}

int main(int argc, char **argv) {
    static const cd_command command = {.name = "describe-samples",
                                       .summary = "give the samples a design",
                                       .operands = "[STREAM]",
                                       .description = "Reads a stream and writes it.",
                                       .example = "describe-samples bins.crs",
                                       .options = options,
                                       .most_operands = 1,
                                       .writes = CD_OUTPUT_STREAM,
                                       .run = run};
    return cd_command_main(&command, argc, argv);
}
