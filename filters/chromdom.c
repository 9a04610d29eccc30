/* The front command: `chromdom NAME` becomes the filter of that name. It links only the C library,
 * so that it adds next to nothing to each stage's start. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: chromdom FILTER [OPTION]... [FILE]...\n"
    "Finds chromatin states and domains with hidden Markov models. Filters pass one\n"
    "record stream from each to the next.\n"
    "\nIn and out:\n"
    "  import              a table or ChromHMM's files to a stream\n"
    "  bin                 reads, peaks or tracks to fixed bins\n"
    "  view                a stream to text or a browser track\n"
    "  report              one self-contained HTML page\n"
    "\nPreparing:\n"
    "  qc                  measure each library, and flag bad ones\n"
    "  tss-window          bins to one record per gene\n"
    "  select              choose rows and columns\n"
    "  join                add columns by id, list or overlap\n"
    "  cat                 put samples together\n"
    "  scale               logarithms, z-scores and other arithmetic\n"
    "  quantile-normalize  ranks to normal scores or to a reference\n"
    "  nb-normalize        samples onto one scale\n"
    "  binarize            counts to 0/1 by a Poisson test\n"
    "\nModelling:\n"
    "  cluster             k-means and the gap statistic\n"
    "  train               fit a model\n"
    "  decode              add each record's state\n"
    "  simulate            draw records from a model\n"
    "  predict             predict a response, or cross-validate\n"
    "  plugins             list and check emission plugins\n"
    "\nTesting and summing up:\n"
    "  lrt                 test each run of one state\n"
    "  segment             one record per run\n"
    "  permute             resampling tests\n"
    "  describe            columns by state\n"
    "  regress             the tables of a regression model\n"
    "  enrich              terms and annotations by state\n"
    "  compare             two labellings of the same records\n"
    "  evaluate            score a segmentation against outside evidence\n"
    "\nConditions and replicates:\n"
    "  diff                regions whose state differs between groups\n"
    "  consensus           one segmentation for each group, with confidence\n"
    "  annotate            states or regions joined with genes\n"
    "\nExample:\n"
    "  chromdom import --signal 'H3*' genes.tsv | chromdom train -k 3 |\n"
    "    chromdom decode | chromdom lrt | chromdom segment --significant |\n"
    "    chromdom view\n"
    "\nSee chromdom FILTER --help, and chromdom(1).\n";

static int print(const char *text) {
    return fputs(text, stdout) >= 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns only if there is no such filter. */
static void execute_beside(const char *folder, char **argv) {
    char self[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self)) return;
    *strrchr(self, '/') = '\0';
    if (snprintf(path, sizeof path, "%s/%s/%s", self, folder, argv[0]) < (int)sizeof path)
        execv(path, argv);
}

static int execute(char **argv) {
    /* The stages of a pipe share the cores, so idle threads must sleep; and BLAS is called from our
     * own threads. Both libraries read these as they load. */
    setenv("OMP_WAIT_POLICY", "passive", 0);
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    char outside[NAME_MAX];
    errno = ENOENT;
    if (!strchr(argv[0], '/') &&
        snprintf(outside, sizeof outside, "chromdom-%s", argv[0]) < (int)sizeof outside) {
        execute_beside(CD_FILTER_FOLDER, argv);
        execute_beside("../libexec/chromdom", argv); /* in a build tree */
        execvp(outside, argv);
    }
    if (errno != ENOENT && errno != EACCES) {
        fprintf(stderr, "chromdom: cannot run %s: %s\n", argv[0], strerror(errno));
        return EXIT_FAILURE;
    }
    fprintf(stderr, "chromdom: '%s' is not a filter; try chromdom --help\n", argv[0]);
    return 2;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(help, stderr);
        return 2;
    }
    if (strcmp(argv[1], "--version") == 0) return print(PACKAGE_STRING "\n");
    if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 &&
        strcmp(argv[1], "help") != 0)
        return execute(argv + 1);
    return argc == 2 ? print(help) : execute((char *[]){argv[2], "--help", NULL});
}
