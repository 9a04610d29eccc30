#include "jobs/model/cluster.h"
#include "base/limits.h"

static cd_cluster_settings settings = {
    .clusters = {1, 8}, .draws = 1000, .restarts = 20, .sample = 200000};

static const cd_option options[] = {
    {"clusters", 'k', "N|A-B", "label with N clusters, or print the gap statistic of A to B",
     .range = &settings.clusters, .minimum = 1, .maximum = CD_MAX_STATES},
    {"columns", 'c', "COLS", "columns to cluster on (default: the signal columns)",
     .text = &settings.columns},
    {"draws", 'n', "N", "reference sets for the gap statistic", .integer = &settings.draws,
     .minimum = 2, .maximum = 1e5},
    {"null", 0, "uniform|permuted", "draw reference sets over the columns' ranges, or shuffle each",
     .choice = &settings.null},
    {"rule", 0, CD_CLUSTER_RULES,
     "choose k by valleys of density, by the gap's standard error, or by the largest gap",
     .choice = &settings.rule},
    {"restarts", 0, "N", "starts of k-means, of which the best is kept",
     .integer = &settings.restarts, .minimum = 1, .maximum = 1e5},
    {"sample", 0, "N", "find the centres from at most N random records",
     .integer = &settings.sample, .minimum = 1, .maximum = 1e9},
    {0},
};

static cd_output_kind choose_output(const cd_call *call G_GNUC_UNUSED) {
    return settings.clusters.first == settings.clusters.last ? CD_OUTPUT_STREAM : CD_OUTPUT_TEXT;
}

static bool run(const cd_call *call) { return cd_cluster(call, &settings); }

static const cd_command command = {
    .name = "cluster",
    .summary = "k-means labels, and the gap statistic",
    .operands = "[STREAM]",
    .description = "With one number of clusters, passes the stream on with a column cluster. With "
                   "a range, prints the gap statistic of each number as a table, and chooses the "
                   "most clusters that have valleys between them. Columns count as "
                   "they are; scale --z gives them equal weight.",
    .example = "chromdom cluster -k 1-8 -c 'H3*' genes.crs",
    .options = options,
    .most_operands = 1,
    .choose_output = choose_output,
    .run = run,
};

int main(int argc, char **argv) { return cd_command_main(&command, argc, argv); }
