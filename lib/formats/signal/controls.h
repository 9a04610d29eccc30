/* Controls that are known only by their columns' names, such as Input or ES_IgG. */
#ifndef CD_FORMATS_CONTROLS_H
#define CD_FORMATS_CONTROLS_H

#include "stream/header.h"

/* Makes controls of the columns that `controls` flags, and says so. Each mark that has none, or
 * each such mark of counts, gets the one whose name is most like its own. `remedy` is what a user
 * gives to keep one as a mark. */
void cd_controls_adopt(cd_header *header, const bool *controls, bool only_counts,
                       const char *remedy);

#endif
