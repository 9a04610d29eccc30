#include "hmm/labels/label_rules.h"

#define HIGH 0.5
#define SOME 0.2

static const char *weak_label(const cd_levels *levels, size_t state) {
    static const struct {
        const char *marks, *label;
    } choices[] = {{CD_MARKS_PROMOTER, "weak-promoter"},
                   {CD_MARKS_ENHANCER "|" CD_MARKS_ACETYL, "weak-enhancer"},
                   {CD_MARKS_TRANSCRIBED, "weak-transcribed"},
                   {CD_MARKS_POLYCOMB, "weak-polycomb"},
                   {CD_MARKS_HETEROCHROMATIN, "heterochromatin"},
                   {CD_MARKS_INSULATOR, "insulator"},
                   {CD_MARKS_OPEN, "open"}};
    const char *label = "quiescent";
    double highest = SOME;
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        double level = cd_levels_highest(levels, choices[i].marks, state);
        if (level <= highest) continue;
        highest = level;
        label = choices[i].label;
    }
    return label;
}

const char *cd_label_of_bins(const cd_levels *levels, size_t state) {
    double promoter = cd_levels_highest(levels, CD_MARKS_PROMOTER, state);
    double enhancer = cd_levels_highest(levels, CD_MARKS_ENHANCER, state);
    double acetyl = cd_levels_highest(levels, CD_MARKS_ACETYL, state);
    double transcribed = cd_levels_highest(levels, CD_MARKS_TRANSCRIBED, state);
    double polycomb = cd_levels_highest(levels, CD_MARKS_POLYCOMB, state);
    double heterochromatin = cd_levels_highest(levels, CD_MARKS_HETEROCHROMATIN, state);
    bool repressed = polycomb >= HIGH && acetyl < HIGH;

    if (cd_levels_is_artifact(levels, state)) return "artifact";
    if (repressed && promoter >= SOME) return "bivalent";
    if (promoter >= HIGH)
        return cd_levels_highest(levels, "H3K4me1", state) > promoter ? "promoter-flank"
                                                                      : "promoter";
    if (repressed && enhancer >= HIGH) return "bivalent-enhancer";
    if (transcribed >= HIGH && MAX(enhancer, acetyl) >= HIGH) return "genic-enhancer";
    if (acetyl >= HIGH) return "enhancer";
    if (cd_levels_highest(levels, CD_MARKS_INSULATOR, state) >= HIGH && enhancer < HIGH)
        return "insulator";
    if (enhancer >= HIGH)
        return acetyl < SOME && cd_levels_count(levels, CD_MARKS_ACETYL) ? "weak-enhancer"
                                                                         : "enhancer";
    if (transcribed >= HIGH) return heterochromatin >= HIGH ? "znf-repeats" : "transcribed";
    if (MAX(polycomb, heterochromatin) >= HIGH)
        return polycomb >= heterochromatin ? "polycomb" : "heterochromatin";
    return weak_label(levels, state);
}

static double activity_of(const cd_levels *levels, size_t state) {
    if (cd_levels_count(levels, CD_MARKS_ACTIVE))
        return cd_levels_mean(levels, CD_MARKS_ACTIVE, state);
    return 1 - cd_levels_mean(levels, CD_MARKS_REPRESSIVE, state);
}

static double balance_of(const cd_levels *levels, size_t state) {
    return activity_of(levels, state) - cd_levels_mean(levels, CD_MARKS_POLYCOMB, state) / 2;
}

const char *cd_label_of_genes(const cd_levels *levels, size_t state, size_t states) {
    bool most_active = true;
    for (size_t other = 0; other < states; other++)
        if (balance_of(levels, other) > balance_of(levels, state)) most_active = false;
    if (most_active) return "active";
    if (states == 2) return "non-active";

    double activity = activity_of(levels, state);
    double polycomb = cd_levels_mean(levels, CD_MARKS_POLYCOMB, state);
    if (activity >= HIGH && polycomb < HIGH) return "active";
    bool bare = activity < SOME && polycomb < HIGH && cd_levels_count(levels, CD_MARKS_ACTIVE);
    return bare ? "null" : "non-active";
}
