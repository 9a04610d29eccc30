/* Tracks in which neighbouring records of one value become one line: bedGraph, and BED of states.
 */
#ifndef CD_FORMATS_TRACK_WRITER_H
#define CD_FORMATS_TRACK_WRITER_H

#include "formats/tables/row_writer.h"

/* A step of a graph: records that touch end to start and have the same value. */
typedef struct {
    size_t chromosome;
    double start, end, value;
} cd_graph_step;

typedef bool cd_graph_visit(const cd_graph_step *step, void *context);

/* Visits the steps of a column in a source of one sample, leaving out missing values. Values must
 * be finite and records must not overlap, as browsers require. */
bool cd_graph_each(cd_source *source, size_t column, cd_graph_visit *visit, void *context);

/* `description` may be NULL; `settings` follow as they are. */
bool cd_track_line_write(const char *name, const char *description, const char *settings,
                         cd_output *output);

bool cd_bedgraph_write(cd_source *source, size_t column, cd_output *output);

typedef enum {
    CD_STATES_SEGMENTS, /* BED4, with names like E3 */
    CD_STATES_NUMBERED, /* coloured BED9, with names like 3 */
    CD_STATES_LABELLED  /* coloured BED9, with names like 3_promoter */
} cd_states_style;

bool cd_states_write(cd_source *source, cd_states_style style, cd_output *output);

/* The number of states, from the model or an imported segmentation; 0 when neither tells. */
size_t cd_states_known(const cd_header *header);

#endif
