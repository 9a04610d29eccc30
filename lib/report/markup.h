/* Text for HTML and SVG. Whatever comes from users goes through cd_markup(), and so stays text. */
#ifndef CD_REPORT_MARKUP_H
#define CD_REPORT_MARKUP_H

#include <glib.h>

/* Appends the format as it is, and its arguments escaped. GLib takes no `*` in it. */
void cd_markup(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Short text returned by value, so that it needs no freeing; cut to fit. */
typedef struct {
    char text[400];
} cd_phrase;

cd_phrase cd_phrase_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
cd_phrase cd_phrase_number(double value);  /* 3 significant digits, or 12,345; NaN is a dash */
cd_phrase cd_phrase_compact(double value); /* 0.25, 12k, 3.1M: for ticks and cells */
cd_phrase cd_phrase_bases(double bases);   /* 800 bp, 1.2 kb, 30 Mb */
cd_phrase cd_phrase_cut(const char *text, size_t most_characters); /* ends in an ellipsis */

/* The text of each, which lasts to the end of the statement. */
#define CD_TEXT_OF(...) (cd_phrase_of(__VA_ARGS__).text)
#define CD_NUMBER(value) (cd_phrase_number((double)(value)).text)

#endif
