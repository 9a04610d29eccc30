#include <criterion/criterion.h>
#include <glib.h>

#include "formats/genome/marks.h"

static void assert_named(const char *columns, const char *name, cd_mark_group group) {
    g_auto(GStrv) list = g_strsplit(columns, " ", -1);
    for (size_t i = 0; list[i]; i++) {
        cd_known_mark mark = cd_mark_of(list[i]);
        cr_expect_str_eq(mark.name, name, "%s is '%s', not '%s'", list[i], mark.name, name);
        cr_expect_eq(mark.group, group, "%s", list[i]);
    }
}

Test(marks, are_found_inside_names) {
    assert_named("H3K4me3 K562_H3K4me3 h3k4me3.rep1 E003-H3K4me3 K4me3 H1_K4me3 H3_K4me3 H3k04me3 "
                 "wgEncodeBroadHistoneK562H3k4me3StdSig shEZH2_H3K4me3 H3K27M_H3K4me3",
                 "H3K4me3", CD_MARK_PROMOTER);
    assert_named("H3K27Ac h3k27ac.rep1 K27ac H3.3K27ac", "H3K27ac", CD_MARK_ACETYL);
    assert_named("H2AK119ub H2AK119ub1", "H2AK119ub", CD_MARK_POLYCOMB);
    assert_named("H2AZ GM12878_H2A.Z H2AFZ", "H2A.Z", CD_MARK_OPEN);
    assert_named("DNaseI E003-DNase", "DNase", CD_MARK_OPEN);
    assert_named("ATACseq CTCF_KO_ATAC", "ATAC", CD_MARK_OPEN);
    assert_named("Pol2b RNAPolII POLR2A RNAPII", "Pol2", CD_MARK_OPEN);
    assert_named("K562Ctcf HelaCtcf", "CTCF", CD_MARK_INSULATOR);
}

Test(marks, are_not_confused) {
    assert_named("H3K4me1 H3K4me1_3", "H3K4me1", CD_MARK_ENHANCER);
    assert_named("H3K9ac", "H3K9ac", CD_MARK_ACETYL);
    assert_named("H3K9K14ac", "H3K9K14ac", CD_MARK_ACETYL);
    assert_named("H4ac", "H4ac", CD_MARK_ACETYL);
    assert_named("H3K9me3", "H3K9me3", CD_MARK_HETEROCHROMATIN);
    assert_named("H4K20me3", "H4K20me3", CD_MARK_HETEROCHROMATIN);
    assert_named("H4K20me1", "H4K20me1", CD_MARK_OTHER);
    assert_named("H3K4me", "H3K4me", CD_MARK_OTHER);
    assert_named("K562 H1_RPKM rep300 PolIII dataCount H3 H3K27M CHK4me3 \xff", "", CD_MARK_OTHER);
    cr_expect_str_eq(cd_mark_of(NULL).name, "");
}

Test(marks, histone_marks_are_told_from_other_targets) {
    cr_expect(cd_is_histone_mark("E008-H3T11ph") && cd_is_histone_mark("H2A.Z"));
    cr_expect(!cd_is_histone_mark("CTCF") && !cd_is_histone_mark("H3K4me3_input"));
}

Test(marks, controls_are_told_from_conditions_and_ratios) {
    assert_named("Input K562_Input.bam IgG_rep2 WCE control ctrl2 K562_control_rep1 H3K4me3_input "
                 "shEZH2_input HelaControlStdAlnRep1",
                 "control", CD_MARK_CONTROL);
    assert_named("control_H3K27me3 H3K27me3_control H3K27me3_vs_input H3K27me3/IgG "
                 "low_input_H3K27me3",
                 "H3K27me3", CD_MARK_POLYCOMB);
    cr_expect(!cd_is_control("control_FOXA1") && !cd_is_control("trigger"));
    cr_expect(!cd_is_control("FOXA1_over_input") && cd_is_control("input"));
}
