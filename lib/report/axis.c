#include "report/axis.h"

#include <math.h>

#define LARGEST_SHOWN 1e150 /* so that no range overflows */

static bool is_log(const cd_axis *axis) { return axis->scale >= CD_AXIS_LOG; }

static double transformed(const cd_axis *axis, double value) {
    return is_log(axis) ? log10(value) : value;
}

cd_axis cd_axis_empty(cd_axis_scale scale) { return (cd_axis){scale, INFINITY, -INFINITY}; }

bool cd_axis_cover(cd_axis *axis, double value) {
    double place = transformed(axis, value);
    if (!(fabs(place) < LARGEST_SHOWN)) return false;
    axis->low = fmin(axis->low, place);
    axis->high = fmax(axis->high, place);
    return true;
}

void cd_axis_pad(cd_axis *axis) {
    if (axis->low > axis->high) axis->low = axis->high = 0;
    double range = axis->high - axis->low, size = fmax(fabs(axis->low), fabs(axis->high));
    double margin =
        range > fmax(1e-11 * size, 1 / LARGEST_SHOWN) ? range / 25 : fmax(size / 100, 0.6);
    if (axis->low != 0 || is_log(axis)) axis->low -= margin;
    axis->high += margin;
}

double cd_axis_share(const cd_axis *axis, double value) {
    return fmin(fmax((transformed(axis, value) - axis->low) / (axis->high - axis->low), 0), 1);
}

static double round_step(double rough) {
    double power = pow(10, floor(log10(rough))), ratio = rough / power;
    return power * (ratio > 7 ? 10 : ratio > 3.2 ? 5 : ratio > 1.5 ? 2 : 1);
}

/* With as many digits as tell it from its neighbours. */
static cd_phrase linear_label(const cd_axis *axis, double value, double step) {
    double size = fmax(fabs(axis->low), fabs(axis->high));
    if (value == 0) return cd_phrase_of("0");
    if (axis->scale == CD_AXIS_POSITION) {
        if (size < 1e3) return cd_phrase_bases(value);
        return size < 1e6 ? cd_phrase_of("%.9g kb", value / 1e3)
                          : cd_phrase_of("%.12g Mb", value / 1e6);
    }
    if (size >= 5000 && size < 100 * step) return cd_phrase_compact(value);
    return step >= 1 ? cd_phrase_number(value) : cd_phrase_of("%.12g", value);
}

static void add_log_ticks(cd_ticks *ticks, const cd_axis *axis, double wanted) {
    double range = axis->high - axis->low;
    int step = (int)ceil(range / fmin(2 * wanted, 12));
    for (int power = (int)floor(axis->low); power <= axis->high; power++) {
        for (int factor = 1; factor < 10 && power % step == 0; factor++) {
            bool shown = factor == 1 || (range < 2.2 && factor == 3) || range < 0.45;
            double value = factor * pow(10, power);
            if (!shown || log10(value) < axis->low || log10(value) > axis->high) continue;
            ticks->values[ticks->count] = value;
            ticks->labels[ticks->count++] =
                axis->scale == CD_AXIS_LOG ? cd_phrase_compact(value) : cd_phrase_bases(value);
        }
    }
}

cd_ticks cd_axis_ticks(const cd_axis *axis, double wanted) {
    cd_ticks ticks = {0};
    wanted = CLAMP(wanted, 2, 10);
    if (is_log(axis)) {
        add_log_ticks(&ticks, axis, wanted);
        return ticks;
    }
    double step = round_step((axis->high - axis->low) / wanted);
    if (axis->scale != CD_AXIS_LINEAR) step = fmax(step, 1);
    for (; ticks.count < CD_MOST_TICKS; ticks.count++) {
        double value = (ceil(axis->low / step) + (double)ticks.count) * step;
        if (!(value <= axis->high)) break;
        ticks.values[ticks.count] = value;
        ticks.labels[ticks.count] = linear_label(axis, value, step);
    }
    return ticks;
}

void cd_axis_draw_ruler(const cd_axis *axis, cd_svg *svg, double x, double y, double width) {
    cd_svg_line(svg, (cd_point){x, y}, (cd_point){x + width, y}, CD_RULE, 1, false);
    cd_ticks ticks = cd_axis_ticks(axis, width / (axis->scale == CD_AXIS_WHOLE ? 50 : 65));
    for (size_t i = 0; i < ticks.count; i++) {
        double at = x + width * cd_axis_share(axis, ticks.values[i]);
        double half = cd_svg_text_width(ticks.labels[i].text) * 0.46;
        cd_svg_line(svg, (cd_point){at, y}, (cd_point){at, y + 4}, CD_RULE, 1, false);
        cd_svg_text(svg, fmin(at, svg->width - half), y + 13, ticks.labels[i].text,
                    (cd_font){.anchor = CD_CENTER, .size = 11, .color = CD_MUTED});
    }
}
