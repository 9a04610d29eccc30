/* A table of samples and what is known of them, such as their condition. */
#ifndef CD_FORMATS_DESIGN_H
#define CD_FORMATS_DESIGN_H

#include "stream/design.h"

/* Gives the header's samples the table's columns, in place of their own of the same names, so
 * that a sample with no row has no level of them. The table has a column of samples, or is a whole
 * sheet, or is two columns with no header: sample and condition. A name that no sample has stands
 * for the only one that begins with it, as E003 does for E003_core. What finds no match on either
 * side is reported, and no match at all is an error.
 */
bool cd_design_read(const char *path, cd_header *header);

/* The same for a design that has been read from `name`; it is a header with no columns. */
bool cd_design_apply(const cd_header *design, const char *name, cd_header *header);

#endif
