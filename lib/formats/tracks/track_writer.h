/* Tracks in which neighbouring records of one value become one interval: bedGraph, bigWig, and BED
 * of states. */
#ifndef CD_FORMATS_TRACK_WRITER_H
#define CD_FORMATS_TRACK_WRITER_H

#include "formats/tables/row_writer.h"

/* `description` may be NULL; `settings` follow as they are. */
bool cd_track_line_write(const char *name, const char *description, const char *settings,
                         cd_output *output);

bool cd_bedgraph_write(cd_source *source, size_t column, cd_output *output);

/* Writes `count` sequences of a held source. A chromosome of unknown length ends with its data. */
bool cd_bigwig_write(cd_source *source, size_t first_sequence, size_t count, size_t column,
                     cd_output *output);

typedef enum {
    CD_STATES_SEGMENTS, /* BED4, with names like E3 */
    CD_STATES_NUMBERED, /* coloured BED9, with names like 3 */
    CD_STATES_LABELLED  /* coloured BED9, with names like 3_promoter */
} cd_states_style;

bool cd_states_write(cd_source *source, cd_states_style style, cd_output *output);

/* The number of states, from the model or an imported segmentation; 0 when neither tells. */
size_t cd_states_known(const cd_header *header);

#endif
