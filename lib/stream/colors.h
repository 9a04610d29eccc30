/* The colours of states, as 0xRRGGBB; see chromdom-labels(7). Needs no model and no plugin. */
#ifndef CD_STREAM_COLORS_H
#define CD_STREAM_COLORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The customary colour of a label such as "enhancer" or "enhancer-2". Any other label, and NULL,
 * gets a colour by its state, which counts from 1. */
uint32_t cd_color_of_label(const char *label, size_t state);

/* The same, from a palette that colour-blind readers can tell apart. */
uint32_t cd_color_safe(const char *label, size_t state);

/* The state's entry in a list of colours, which may be NULL; otherwise cd_color_of_label(). */
uint32_t cd_color_of_state(char *const *colors, const char *label, size_t state);

/* From "#rrggbb" or "r,g,b". False, with no cd_fail(), for anything else. */
bool cd_color_parse(const char *text, uint32_t *color);

#endif
