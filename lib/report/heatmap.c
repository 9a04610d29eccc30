#include "report/heatmap.h"

#include <math.h>

#define MOST_NAMES 100 /* of rows, and of columns */
#define SWATCH 14.0
#define LONGEST_NAME 34
#define MOST_TIPS 1500

typedef struct {
    cd_names *names;
    uint32_t colors[MOST_NAMES];
    bool has_swatches;
} heatmap_axis;

typedef struct {
    size_t row, column;
    double shade;
    char text[16];
} heatmap_cell;

struct cd_heatmap {
    heatmap_axis rows, columns;
    GArray *cells;
    bool cut;
};

typedef struct {
    cd_box grid;
    double cell_width, cell_height;
    bool slanted; /* the names of the columns */
} heatmap_layout;

cd_heatmap *cd_heatmap_new(void) {
    cd_heatmap *map = g_new0(cd_heatmap, 1);
    map->rows.names = cd_names_new();
    map->columns.names = cd_names_new();
    map->cells = g_array_new(false, false, sizeof(heatmap_cell));
    return map;
}

static size_t find_or_add(heatmap_axis *one, const char *name, uint32_t color) {
    size_t index = cd_names_find(one->names, name);
    if (index != CD_NONE || cd_names_count(one->names) == MOST_NAMES) return index;
    index = cd_names_add(one->names, name);
    one->colors[index] = color;
    one->has_swatches |= color != CD_NO_SWATCH;
    return index;
}

void cd_heatmap_row(cd_heatmap *map, const char *name, uint32_t color) {
    find_or_add(&map->rows, name, color);
}

void cd_heatmap_column(cd_heatmap *map, const char *name, uint32_t color) {
    find_or_add(&map->columns, name, color);
}

void cd_heatmap_set(cd_heatmap *map, const char *row, const char *column, double shade,
                    const char *text) {
    heatmap_cell added = {find_or_add(&map->rows, row, CD_NO_SWATCH),
                          find_or_add(&map->columns, column, CD_NO_SWATCH), shade, ""};
    g_strlcpy(added.text, text, sizeof added.text);
    if (added.row == CD_NONE || added.column == CD_NONE)
        map->cut = true;
    else
        g_array_append_val(map->cells, added);
}

static cd_phrase name_of(const heatmap_axis *one, size_t index) {
    return cd_phrase_cut(cd_names_at(one->names, index), LONGEST_NAME);
}

static heatmap_layout lay_out(const cd_heatmap *map, cd_heatmap_style style) {
    double rows = (double)cd_names_count(map->rows.names);
    double columns = (double)cd_names_count(map->columns.names);
    double left = ceil(CD_SVG_WIDEST_FONT * cd_svg_widest_name(map->rows.names, LONGEST_NAME)) +
                  10 + (map->rows.has_swatches ? SWATCH : 0);
    double widest = cd_svg_widest_name(map->columns.names, LONGEST_NAME),
           room = (style.width > 0 ? style.width : CD_SVG_FULL) - left;
    heatmap_layout at = {.slanted = widest + 6 > fmin(room / columns, 84)};
    if (at.slanted) room -= fmax(widest * M_SQRT1_2 - 14, 0);
    at.cell_width = CLAMP(floor(room / columns), 4, at.slanted ? 56 : fmax(widest + 10, 56));
    at.cell_height = rows > 30 ? 14 : rows > 6 ? 25 : 38;
    if (style.square) at.cell_height = fmin(at.cell_width, 38);
    double top = (style.title ? 24 : 0) + (map->columns.has_swatches ? SWATCH : 0) +
                 (at.slanted ? ceil(widest * M_SQRT1_2) + 16 : 22);
    at.grid = (cd_box){left, top, columns * at.cell_width, rows * at.cell_height};
    return at;
}

/* Where names would touch, only every so many are written. */
static void draw_row_names(cd_svg *svg, const heatmap_axis *rows, const heatmap_layout *at) {
    size_t step = (size_t)ceil(13 / at->cell_height);
    double right = at->grid.x - (rows->has_swatches ? SWATCH : 0);
    for (size_t i = 0; i < cd_names_count(rows->names); i += step) {
        double y = at->grid.y + (double)i * at->cell_height;
        cd_svg_text(svg, right - 6, y + at->cell_height / 2, name_of(rows, i).text,
                    (cd_font){.anchor = CD_RIGHT});
        if (rows->colors[i] != CD_NO_SWATCH)
            cd_svg_rect(svg, (cd_box){right, y, SWATCH - 4, at->cell_height - 1}, rows->colors[i],
                        NULL);
    }
}

static void draw_column_names(cd_svg *svg, const heatmap_axis *columns, const heatmap_layout *at) {
    size_t step = (size_t)ceil(17 / at->cell_width);
    double bottom = at->grid.y - (columns->has_swatches ? SWATCH : 0);
    for (size_t i = 0; i < cd_names_count(columns->names); i += step) {
        double x = at->grid.x + (double)i * at->cell_width, middle = x + at->cell_width / 2;
        cd_phrase name = name_of(columns, i);
        cd_svg_text(svg, middle, bottom - (at->slanted ? 7 : 11), name.text,
                    at->slanted ? (cd_font){.angle = -45} : (cd_font){.anchor = CD_CENTER});
        if (at->slanted)
            svg->width = fmax(svg->width, middle + cd_svg_text_width(name.text) * M_SQRT1_2 + 4);
        if (columns->colors[i] != CD_NO_SWATCH)
            cd_svg_rect(svg, (cd_box){x, bottom, at->cell_width - 1, SWATCH - 4},
                        columns->colors[i], NULL);
    }
}

static void draw_cells(cd_svg *svg, const cd_heatmap *map, const heatmap_layout *at,
                       bool diverging) {
    const heatmap_cell *cells = (const heatmap_cell *)map->cells->data;
    double gap = at->cell_width > 12 ? 1 : 0;
    bool with_text = at->cell_height >= 13;
    for (size_t i = 0; i < map->cells->len; i++)
        with_text &= cd_svg_text_width(cells[i].text) * 0.875 + 3 <= at->cell_width;
    for (const heatmap_cell *one = cells; one < cells + map->cells->len; one++) {
        cd_box box = {at->grid.x + (double)one->column * at->cell_width,
                      at->grid.y + (double)one->row * at->cell_height, at->cell_width - gap,
                      at->cell_height - gap};
        cd_phrase tip = cd_phrase_of("%s, %s: %s", name_of(&map->rows, one->row).text,
                                     name_of(&map->columns, one->column).text, one->text);
        cd_svg_rect(svg, box, cd_svg_shade(one->shade, diverging),
                    map->cells->len <= MOST_TIPS ? tip.text : NULL);
        bool dark = fabs(one->shade) > (diverging ? 0.68 : 0.56);
        if (with_text)
            cd_svg_text(svg, box.x + box.width / 2, box.y + box.height / 2, one->text,
                        (cd_font){.anchor = CD_CENTER, .size = 10.5, .color = dark ? 0xffffff : 0});
    }
}

static cd_svg *draw(const cd_heatmap *map, cd_heatmap_style style) {
    heatmap_layout at = lay_out(map, style);
    cd_svg *svg = cd_svg_new(at.grid.x + at.grid.width, at.grid.y + at.grid.height + 2);
    if (style.title) {
        cd_svg_text(svg, 4, 9, style.title, (cd_font){.bold = true});
        svg->width = fmax(svg->width, cd_svg_text_width(style.title) * 1.1 + 4);
    }
    draw_row_names(svg, &map->rows, &at);
    draw_column_names(svg, &map->columns, &at);
    draw_cells(svg, map, &at, style.diverging);
    if (style.low)
        cd_svg_shade_key(svg, at.grid.x, svg->height + 14, style.diverging, style.low, style.high);
    if (map->cut)
        cd_svg_footnote(svg,
                        CD_TEXT_OF("Only the first %d rows and columns are drawn.", MOST_NAMES));
    return svg;
}

cd_svg *cd_heatmap_draw(cd_heatmap *map, cd_heatmap_style style) {
    cd_svg *svg = map->cells->len ? draw(map, style) : NULL;
    cd_names_free(map->rows.names);
    cd_names_free(map->columns.names);
    g_array_free(map->cells, true);
    g_free(map);
    return svg;
}
