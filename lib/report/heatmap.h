/* A matrix of shaded cells, whose rows and columns stand in the order in which they are named.
 * Those past the first hundred are left out, with a note. */
#ifndef CD_REPORT_HEATMAP_H
#define CD_REPORT_HEATMAP_H

#include "report/svg.h"

#define CD_NO_SWATCH UINT32_MAX

typedef struct {
    const char *title;      /* or NULL */
    const char *low, *high; /* ends of the key; NULL for no key */
    bool diverging;
    bool square;  /* cells are as high as they are wide */
    double width; /* to stay within, if cells allow; 0 for the whole page */
} cd_heatmap_style;

typedef struct cd_heatmap cd_heatmap;

cd_heatmap *cd_heatmap_new(void);

/* Optional: fixes the place of a row or column, and gives it a swatch of colour. */
void cd_heatmap_row(cd_heatmap *map, const char *name, uint32_t color);
void cd_heatmap_column(cd_heatmap *map, const char *name, uint32_t color);

/* `shade` is for cd_svg_shade(). `text` is shown in the cell where it fits, and on hovering. */
void cd_heatmap_set(cd_heatmap *map, const char *row, const char *column, double shade,
                    const char *text);

/* Frees the heatmap. NULL when it has no cells. */
cd_svg *cd_heatmap_draw(cd_heatmap *map, cd_heatmap_style style);

#endif
