/* The stages of diff, in the order in which diff.c runs them. */
#ifndef CD_JOBS_DIFF_STAGES_H
#define CD_JOBS_DIFF_STAGES_H

#include "jobs/study/diff.h"
#include "jobs/study/panel.h"
#include "stats/contrast.h"

/* --- diff_plan.c: from the design to the groups, their blocks and the relabellings. --- */

typedef struct {
    const char *names[2]; /* of the groups; interned */
    size_t *samples;      /* the stream's, in the order of the contrast's */
    cd_contrast *contrast;
} cd_diff_plan;

/* Says what it compares, and warns if that cannot be tested. */
cd_diff_plan *cd_diff_plan_new(const cd_header *header, const cd_diff_settings *settings,
                               uint64_t seed);
void cd_diff_plan_free(cd_diff_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_diff_plan, cd_diff_plan_free)

static inline bool cd_diff_is_tested(const cd_diff_plan *plan) {
    return plan->contrast->labellings > 1;
}

/* --- diff_libraries.c: the marks' libraries, over the whole genome. --- */

typedef struct cd_diff_marks cd_diff_marks;

/* Has the panel carry the model's marks, and show them to it. NULL if the stream has none. */
cd_diff_marks *cd_diff_marks_new(const cd_header *header, const cd_diff_plan *plan,
                                 cd_panel_request *request);
void cd_diff_marks_free(cd_diff_marks *marks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_diff_marks, cd_diff_marks_free)

bool cd_diff_marks_check(const cd_diff_marks *marks); /* fails if one group has lost a mark */
void cd_diff_marks_finish(cd_diff_marks *marks, cd_panel *panel); /* once the panel has been read */

/* --- diff_marks.c: how far the marks themselves differ over a region. --- */

#define CD_DIFF_LEAST_MARK 3.0 /* standard errors by which a mark differs, for it to count */

/* A region's sums are so many doubles, which start as 0 and can be added up. */
size_t cd_diff_marks_size(const cd_diff_marks *marks);
void cd_diff_marks_add(const cd_diff_marks *marks, const cd_tile *tile, size_t first, size_t end,
                       double *sums);

/* Where the sums are one gene's, its place. Otherwise the tile is NULL. */
typedef struct {
    const cd_tile *tile;
    size_t row;
} cd_diff_gene;

/* The standard errors by which the mark that differs most does so, under a labelling. Unless it is
 * NULL, `drivers` gets the marks that differ, as in "H3K27ac up,H3K27me3 down". */
double cd_diff_marks_judge(const cd_diff_marks *marks, const double *sums, size_t labelling,
                           cd_diff_gene gene, GString *drivers);

/* --- diff_regions.c: the regions under each labelling, and the q-values of the true one's. --- */

/* Neighbouring rows that changed alike. States count from 0. */
typedef struct {
    size_t first, count; /* rows of the panel */
    uint16_t from, to;
    double size, bases;
    double difference; /* summed */
} cd_diff_piece;

typedef struct {
    double start, end;
    size_t chromosome;
    size_t first_piece, pieces;
    uint16_t from, to; /* the change with the most evidence */
    double size, difference, score;
    double q;            /* NaN if there was no test */
    const char *drivers; /* interned */
} cd_diff_region;

typedef struct {
    GArray *regions, *pieces;   /* both in the order of the panel's rows */
    bool *reached;              /* [chromosome]: some record of it was compared */
    double *sizes;              /* [group][state]: compared records, summed over the samples */
    uint64_t compared, lacking; /* records; the latter have no state in one group */
} cd_diff_found;

/* Named rows are written one by one, so each is a region by itself and has a q of its own. */
static inline bool cd_diff_tests_genes(const cd_header *header) {
    return header->kind == CD_KIND_ROWS && cd_header_has(header, CD_ROLE_ID);
}

/* Whether a row has a state in some sample of each group. */
bool cd_diff_is_compared(const cd_contrast *contrast, const cd_tile *tile, size_t row);

/* `marks` may be NULL. The caller owns the arrays, and zeroes them. */
bool cd_diff_regions_find(cd_panel *panel, const cd_contrast *contrast, const cd_diff_marks *marks,
                          cd_diff_found *found);

/* --- diff_output.c: the streams and the tables, of regions that have been chosen. --- */

bool cd_diff_write(const cd_call *call, const cd_diff_settings *settings, const cd_diff_plan *plan,
                   cd_panel *panel, cd_diff_found *found);

#endif
