#include "report/svg.h"

#include <math.h>

#define TILE_GAP 14
#define KEY_STEPS 20

cd_svg *cd_svg_new(double width, double height) {
    cd_svg *svg = g_new(cd_svg, 1);
    *svg = (cd_svg){width, height, .body = g_string_new("")};
    return svg;
}

void cd_svg_free(cd_svg *svg) {
    if (!svg) return;
    g_string_free(svg->body, true);
    g_free(svg);
}

static void close_shape(cd_svg *svg, const char *element, const char *tip) {
    if (tip)
        cd_markup(svg->body, "><title>%s</title></%s>", tip, element);
    else
        g_string_append(svg->body, "/>");
}

static void open_rect(cd_svg *svg, cd_box box) {
    g_string_append_printf(svg->body, "<rect x='%.5g' y='%.5g' width='%.4g' height='%.4g' ", box.x,
                           box.y, fmax(box.width, 0), fmax(box.height, 0));
}

void cd_svg_rect(cd_svg *svg, cd_box box, uint32_t color, const char *tip) {
    open_rect(svg, box);
    g_string_append_printf(svg->body, "fill='#%06x'", color);
    close_shape(svg, "rect", tip);
}

void cd_svg_frame(cd_svg *svg, cd_box box, uint32_t color) {
    open_rect(svg, box);
    g_string_append_printf(svg->body, "fill='none' stroke='#%06x'/>", color);
}

void cd_svg_line(cd_svg *svg, cd_point from, cd_point to, uint32_t color, double width,
                 bool dashed) {
    cd_svg_stroke(svg, CD_TEXT_OF("M%.1f %.1fL%.1f %.1f", from.x, from.y, to.x, to.y), color, width,
                  dashed);
}

void cd_svg_dot(cd_svg *svg, double x, double y, uint32_t color, bool hollow, const char *tip) {
    g_string_append_printf(svg->body,
                           "<circle cx='%.1f' cy='%.1f' r='3.2' fill='#%06x' stroke='#%06x'", x, y,
                           hollow ? 0xffffff : color, color);
    close_shape(svg, "circle", tip);
}

void cd_svg_stroke(cd_svg *svg, const char *path, uint32_t color, double width, bool dashed) {
    if (!*path) return;
    g_string_append_printf(svg->body,
                           "<path d='%s' fill='none' stroke='#%06x' stroke-width='%.3g'%s/>", path,
                           color, width, dashed ? " stroke-dasharray='5 3'" : "");
}

void cd_svg_text(cd_svg *svg, double x, double y, const char *text, cd_font font) {
    GString *out = svg->body;
    g_string_append_printf(out, "<text x='%.1f' y='%.1f' dy='.35em'", x, y);
    if (font.anchor)
        g_string_append_printf(out, " text-anchor='%s'",
                               font.anchor == CD_RIGHT ? "end" : "middle");
    if (font.size != 0) g_string_append_printf(out, " font-size='%.3g'", font.size);
    if (font.color) g_string_append_printf(out, " fill='#%06x'", font.color);
    if (font.bold) g_string_append(out, " font-weight='bold'");
    if (font.italic) g_string_append(out, " font-style='italic'");
    if (font.angle != 0)
        g_string_append_printf(out, " transform='rotate(%g %.1f %.1f)'", font.angle, x, y);
    cd_markup(out, ">%s</text>", text);
}

double cd_svg_text_width(const char *text) {
    double width = 0;
    for (const char *at = text; *at; at++) {
        if ((*at & 0xc0) == 0x80) continue;
        if (strchr(" ,.-:;()ijlftr", *at))
            width += 3.7;
        else
            width += g_ascii_isupper(*at) || *at == 'm' || *at == 'w' || (*at & 0x80) ? 9.2 : 6.8;
    }
    return width;
}

double cd_svg_widest_name(const cd_names *names, size_t most_characters) {
    double widest = 0;
    for (size_t i = 0; i < cd_names_count(names); i++) {
        cd_phrase name = cd_phrase_cut(cd_names_at(names, i), most_characters);
        widest = fmax(widest, cd_svg_text_width(name.text));
    }
    return widest;
}

cd_svg *cd_svg_tile(cd_svg *whole, cd_svg *part) {
    if (!part) return whole;
    if (!whole) whole = cd_svg_new(0, 0);
    cd_point at = whole->next_tile;
    if (at.x > 0 && at.x + part->width > CD_SVG_FULL) at = (cd_point){0, whole->height + TILE_GAP};
    g_string_append_printf(whole->body, "<g transform='translate(%.0f %.0f)'>%s</g>\n", at.x, at.y,
                           part->body->str);
    whole->width = fmax(whole->width, at.x + part->width);
    whole->height = fmax(whole->height, at.y + part->height);
    whole->next_tile = (cd_point){at.x + part->width + TILE_GAP, at.y};
    cd_svg_free(part);
    return whole;
}

void cd_svg_legend(cd_svg *svg, const char *const *names, const uint32_t *colors, size_t count) {
    double x = 8, y = svg->height + 16;
    for (size_t i = 0; i < count; i++) {
        cd_phrase name = cd_phrase_cut(names[i], 40);
        double width = cd_svg_text_width(name.text) + 34;
        if (i && x + width > svg->width + 16) {
            x = 8;
            y += 19;
        }
        cd_svg_rect(svg, (cd_box){x, y - 6, 12, 12}, colors[i], NULL);
        cd_svg_text(svg, x + 17, y, name.text, (cd_font){0});
        x += width;
    }
    if (count) svg->height = y + 10;
}

void cd_svg_footnote(cd_svg *svg, const char *text) {
    svg->height += 22;
    svg->width = fmax(svg->width, cd_svg_text_width(text));
    cd_svg_text(svg, 8, svg->height - 9, text, (cd_font){.size = 11, .color = CD_MUTED});
}

uint32_t cd_svg_blend(uint32_t from, uint32_t to, double share) {
    uint32_t color = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double low = from >> shift & 255, high = to >> shift & 255;
        color |= (uint32_t)lround(low + (high - low) * share) << shift;
    }
    return color;
}

uint32_t cd_svg_pale(uint32_t color) { return cd_svg_blend(color, 0xffffff, 0.6); }

/* Stops from ColorBrewer's BuPu and RdBu, which darken steadily and so also work in grey. */
uint32_t cd_svg_shade(double shade, bool diverging) {
    static const uint32_t rising[] = {0xf7f9fc, 0xbfd3e6, 0x8c96c6, 0x88419d, 0x4d004b};
    static const uint32_t both[] = {0x2166ac, 0x92c5de, 0xf7f7f7, 0xf4a582, 0xb2182b};
    if (isnan(shade)) return 0xd9d4cc;
    const uint32_t *stops = diverging ? both : rising;
    double place = CLAMP(diverging ? (shade + 1) / 2 : shade, 0, 1) * 4;
    size_t stop = MIN((size_t)place, 3);
    return cd_svg_blend(stops[stop], stops[stop + 1], place - (double)stop);
}

void cd_svg_shade_key(cd_svg *svg, double x, double y, bool diverging, const char *low,
                      const char *high) {
    cd_font font = {.size = 11, .color = CD_MUTED};
    cd_svg_text(svg, x, y, low, font);
    x += cd_svg_text_width(low) + 4;
    for (int step = 0; step < KEY_STEPS; step++) {
        double share = step / (KEY_STEPS - 1.0);
        cd_svg_rect(svg, (cd_box){x + 4 * step, y - 5, 4.5, 10},
                    cd_svg_shade(diverging ? 2 * share - 1 : share, diverging), NULL);
    }
    x += 4 * KEY_STEPS + 6;
    cd_svg_text(svg, x, y, high, font);
    svg->width = fmax(svg->width, x + cd_svg_text_width(high));
    svg->height = fmax(svg->height, y + 10);
}
