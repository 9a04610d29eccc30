/* A range of numbers, and round values to mark along it. */
#ifndef CD_REPORT_AXIS_H
#define CD_REPORT_AXIS_H

#include <stdbool.h>

#include "report/svg.h"

#define CD_MOST_TICKS 24

typedef enum {
    CD_AXIS_LINEAR,
    CD_AXIS_WHOLE,    /* ticks only at whole numbers */
    CD_AXIS_POSITION, /* whole, and written in bp, kb or Mb */
    CD_AXIS_LOG,
    CD_AXIS_LOG_BASES
} cd_axis_scale;

typedef struct {
    cd_axis_scale scale;
    double low, high; /* on a log scale, of the logarithms */
} cd_axis;

typedef struct {
    size_t count;
    double values[CD_MOST_TICKS];
    cd_phrase labels[CD_MOST_TICKS];
} cd_ticks;

cd_axis cd_axis_empty(cd_axis_scale scale);
bool cd_axis_cover(cd_axis *axis, double value); /* false if it cannot show the value */
void cd_axis_pad(cd_axis *axis); /* a margin, but at 0; the range is then not empty */
double cd_axis_share(const cd_axis *axis, double value); /* from 0 at low to 1 at high, clamped */
cd_ticks cd_axis_ticks(const cd_axis *axis, double wanted);

/* A level line with ticks and their labels under it, which take 20 pixels. */
void cd_axis_draw_ruler(const cd_axis *axis, cd_svg *svg, double x, double y, double width);

#endif
