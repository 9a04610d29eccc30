#include "base/error.h"
#include "base/message.h"
#include "formats/signal/design.h"
#include "jobs/study/diff_stages.h"

static void choose_regions(const cd_diff_plan *plan, double fdr, cd_header *header,
                           cd_diff_found *found) {
    cd_diff_region *regions = (cd_diff_region *)found->regions->data;
    size_t kept = 0, all = found->regions->len;
    for (size_t i = 0; i < all; i++)
        if (!cd_diff_is_tested(plan) || regions[i].q <= fdr) regions[kept++] = regions[i];
    g_array_set_size(found->regions, (guint)kept);
    cd_header_report(header, "records", (const char *[]){"compared", "with no state in one group"},
                     (uint64_t[]){found->compared, found->lacking}, 2);
    const char *reasons[] = {cd_diff_is_tested(plan) ? "significant" : "untested", "above --fdr"};
    cd_header_report(header, "regions", reasons, (uint64_t[]){kept, all - kept}, 2);
}

bool cd_diff(const cd_call *call, const cd_diff_settings *settings) {
    if (settings->records && settings->table != CD_DIFF_NO_TABLE)
        return cd_fail_usage("give --records or --table, not both");
    g_autoptr(cd_source) source = cd_source_open(call->input);
    if (!source || cd_header_require_role(source->header, CD_ROLE_STATE) == CD_NONE ||
        (settings->design && !cd_design_read(settings->design, source->header)))
        return false;
    g_autoptr(cd_diff_plan) plan = cd_diff_plan_new(source->header, settings, call->seed);
    if (!plan) return false;

    cd_panel_request request = {plan->samples, plan->contrast->samples,
                                .plugins = settings->plugins};
    g_autoptr(cd_diff_marks) marks = cd_diff_marks_new(source->header, plan, &request);
    if (marks && !cd_diff_marks_check(marks)) return false;
    g_autoptr(cd_panel) panel = cd_panel_read(source, &request);
    if (!panel) return false;
    if (!panel->follows_marks) g_clear_pointer(&marks, cd_diff_marks_free);
    if (marks)
        cd_diff_marks_finish(marks, panel);
    else
        cd_say("there are no marks to check the states against, so libraries that are weaker in "
               "one group can pass for changes");

    g_autoptr(GArray) regions = g_array_new(false, false, sizeof(cd_diff_region));
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(cd_diff_piece));
    g_autofree bool *reached = g_new0(bool, cd_names_count(panel->header->chromosomes));
    g_autofree double *sizes = g_new0(double, 2 * panel->states);
    cd_diff_found found = {
        .regions = regions, .pieces = pieces, .reached = reached, .sizes = sizes};
    if (!cd_diff_regions_find(panel, plan->contrast, marks, &found)) return false;
    if (found.compared == 0 && found.lacking > 0)
        return cd_fail("no record has a state in both %s and %s", plan->names[0], plan->names[1]);
    choose_regions(plan, settings->fdr, panel->header, &found);
    return cd_diff_write(call, settings, plan, panel, &found);
}
