/* The one-to-one assignment of rows to columns with the largest total gain. */
#ifndef CD_STATS_ASSIGNMENT_H
#define CD_STATS_ASSIGNMENT_H

#include <stddef.h>

/* `gains` is size x size, by row, and finite. Sets `rows` to the row that each column takes. */
void cd_assignment_solve(const double *gains, size_t size, size_t *rows);

#endif
