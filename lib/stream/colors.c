#include "stream/colors.h"

#include <glib.h>
#include <string.h>

#include "stream/model.h"

typedef struct {
    const char *label;
    uint32_t customary, safe;
} entry;

/* The customary colours of bins are those of the Roadmap Epigenomics and ENCODE segmentations. The
 * safe ones keep their hues, and part red from green by lightness and blue. */
static const entry entries[] = {
    {"active", 0xd55e00, 0xd55e00},
    {"non-active", 0x0072b2, 0x0072b2},
    {"null", 0xbbbbbb, 0xb0b0b0},
    {"promoter", 0xff0000, 0xcc3311},
    {"promoter-flank", 0xff4500, 0xf08a66},
    {"weak-promoter", 0xff6969, 0xf5bfc9},
    {"bivalent", 0xcd5c5c, 0x882255},
    {"bivalent-enhancer", 0xbdb76b, 0x997700},
    {"enhancer", 0xffc34d, 0xe69f00},
    {"weak-enhancer", 0xffff00, 0xf0e442},
    {"genic-enhancer", 0xc2e105, 0xa6d8b8},
    {"transcribed", 0x008000, 0x009e73},
    {"weak-transcribed", 0x99ff66, 0xbfe3e0},
    {"insulator", 0x0abefe, 0x56b4e9},
    {"open", 0xffff66, 0xddcc77},
    {"polycomb", 0x808080, 0x4d5566},
    {"weak-polycomb", 0xc0c0c0, 0xa3a9b5},
    {"heterochromatin", 0x8a91d0, 0x7b6fd0},
    {"znf-repeats", 0x66cdaa, 0x004488},
    {"artifact", 0x000000, 0x000000},
    {"no-data", 0xfff5ee, 0xf3ece4},
    {"quiescent", 0xffffff, 0xe3e3e3},
};

/* Okabe and Ito's palette, continued with Paul Tol's. */
static const uint32_t numbered[] = {0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00,
                                    0xf0e442, 0x332288, 0x999999, 0x882255, 0x999933, 0x000000};

static const entry *find_entry(const char *label) {
    for (size_t i = 0; label && i < G_N_ELEMENTS(entries); i++) {
        size_t length = strlen(entries[i].label);
        if (g_ascii_strncasecmp(label, entries[i].label, length) != 0) continue;
        const char *rest = label + length;
        if (!*rest || (*rest == '-' && g_ascii_isdigit(rest[1]))) return &entries[i];
    }
    return NULL;
}

static uint32_t color_by_number(size_t state) {
    return numbered[(state ? state - 1 : 0) % G_N_ELEMENTS(numbered)];
}

uint32_t cd_color_of_label(const char *label, size_t state) {
    const entry *found = find_entry(label);
    return found ? found->customary : color_by_number(state);
}

uint32_t cd_color_safe(const char *label, size_t state) {
    const entry *found = find_entry(label);
    return found ? found->safe : color_by_number(state);
}

uint32_t cd_color_of_state(char *const *colors, const char *label, size_t state) {
    const char *text = cd_text_of_state(colors, state - 1);
    uint32_t color;
    return text && cd_color_parse(text, &color) ? color : cd_color_of_label(label, state);
}

bool cd_color_parse(const char *text, uint32_t *color) {
    if (text[0] == '#') {
        *color = (uint32_t)g_ascii_strtoull(text + 1, NULL, 16);
        return strlen(text) == 7 && strspn(text + 1, "0123456789abcdefABCDEF") == 6;
    }
    g_auto(GStrv) parts = g_strsplit(text, ",", 4);
    if (g_strv_length(parts) != 3) return false;
    *color = 0;
    for (size_t i = 0; i < 3; i++) {
        guint64 part;
        if (!g_ascii_string_to_unsigned(g_strstrip(parts[i]), 10, 0, 255, &part, NULL))
            return false;
        *color = *color << 8 | (uint32_t)part;
    }
    return true;
}
