/* Drawing in SVG. Units are pixels from the top left, and colours are 0xRRGGBB. A drawing carries
 * all of its own style, so it looks the same when it is saved from the page. */
#ifndef CD_REPORT_SVG_H
#define CD_REPORT_SVG_H

#include <stdbool.h>
#include <stdint.h>

#include "base/names.h"
#include "report/markup.h"

#define CD_SVG_FULL 1000.0 /* widths of a figure across the page, and of two side by side */
#define CD_SVG_HALF 470.0
#define CD_INK 0x1f2933
#define CD_MUTED 0x66727f
#define CD_RULE 0x9aa5b1
#define CD_FAINT 0xe4e8ec
#define CD_ACCENT 0x0072b2
#define CD_CONTRAST 0xd55e00

typedef struct {
    double x, y;
} cd_point;

typedef struct {
    double width, height;
    GString *body;
    cd_point next_tile;
} cd_svg;

typedef struct {
    double x, y, width, height;
} cd_box;

typedef enum { CD_LEFT, CD_CENTER, CD_RIGHT } cd_text_anchor;

/* Zero gives ink of 12 pixels, level, starting at the point. */
typedef struct {
    cd_text_anchor anchor;
    double size, angle;
    uint32_t color;
    bool bold, italic;
} cd_font;

cd_svg *cd_svg_new(double width, double height);
void cd_svg_free(cd_svg *svg);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cd_svg, cd_svg_free)

/* A tip is shown on hovering, and may be NULL. Text is centred on `y`. */
void cd_svg_rect(cd_svg *svg, cd_box box, uint32_t color, const char *tip);
void cd_svg_frame(cd_svg *svg, cd_box box, uint32_t color);
void cd_svg_line(cd_svg *svg, cd_point from, cd_point to, uint32_t color, double width,
                 bool dashed);
void cd_svg_dot(cd_svg *svg, double x, double y, uint32_t color, bool hollow, const char *tip);
void cd_svg_stroke(cd_svg *svg, const char *path, uint32_t color, double width, bool dashed);
void cd_svg_text(cd_svg *svg, double x, double y, const char *text, cd_font font);
double cd_svg_text_width(const char *text); /* an estimate, at 12 pixels */
double cd_svg_widest_name(const cd_names *names, size_t most_characters); /* each cut to that */

/* What a margin of names allows for: DejaVu Sans, where it stands in for Arial, is this much wider.
 */
#define CD_SVG_WIDEST_FONT 1.15

/* Adds `part` to `whole`, whose parts stand in rows across the page. It takes both, either of
 * which may be NULL, and returns the whole. */
cd_svg *cd_svg_tile(cd_svg *whole, cd_svg *part);

/* Adds a key of coloured squares below all else. */
void cd_svg_legend(cd_svg *svg, const char *const *names, const uint32_t *colors, size_t count);
void cd_svg_footnote(cd_svg *svg, const char *text);

uint32_t cd_svg_blend(uint32_t from, uint32_t to, double share);
uint32_t cd_svg_pale(uint32_t color);

/* From near white at 0 to dark purple at 1; or, diverging, from blue at -1 to red at 1. */
uint32_t cd_svg_shade(double shade, bool diverging);
void cd_svg_shade_key(cd_svg *svg, double x, double y, bool diverging, const char *low,
                      const char *high);

#endif
