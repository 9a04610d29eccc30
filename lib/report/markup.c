#include "report/markup.h"

#include <math.h>
#include <string.h>

#include "base/limits.h"

void cd_markup(GString *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(out, text);
}

cd_phrase cd_phrase_of(const char *format, ...) {
    cd_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

static cd_phrase with_commas(double whole) {
    cd_phrase phrase = cd_phrase_of("%.0f", whole);
    size_t length = strlen(phrase.text), first = whole < 0;
    for (size_t digits = length; digits > first + 3; length++) {
        digits -= 3;
        memmove(phrase.text + digits + 1, phrase.text + digits, length - digits + 1);
        phrase.text[digits] = ',';
    }
    return phrase;
}

cd_phrase cd_phrase_number(double value) {
    if (isnan(value)) return cd_phrase_of("–");
    if (fabs(value) >= 999.5 && fabs(value) < CD_MAX_INTEGER) return with_commas(value);
    return cd_phrase_of("%.3g", value + 0.0);
}

cd_phrase cd_phrase_compact(double value) {
    double size = fabs(value);
    if (size < 999.5 || !(size < 999.5e9)) return cd_phrase_number(value);
    if (size < 999.5e3) return cd_phrase_of("%.3gk", value / 1e3);
    return size < 999.5e6 ? cd_phrase_of("%.3gM", value / 1e6) : cd_phrase_of("%.3gG", value / 1e9);
}

cd_phrase cd_phrase_bases(double bases) {
    if (fabs(bases) < 1e3) return cd_phrase_of("%.0f bp", bases);
    if (fabs(bases) < 999.5e3) return cd_phrase_of("%.3g kb", bases / 1e3);
    return cd_phrase_of("%s Mb", CD_NUMBER(bases / 1e6));
}

cd_phrase cd_phrase_cut(const char *text, size_t most_characters) {
    cd_phrase whole = cd_phrase_of("%s", text);
    g_autofree char *valid = g_utf8_make_valid(whole.text, -1);
    if ((size_t)g_utf8_strlen(valid, -1) <= most_characters) return whole;
    *g_utf8_offset_to_pointer(valid, (glong)MAX(most_characters, 1) - 1) = '\0';
    return cd_phrase_of("%s…", valid);
}
